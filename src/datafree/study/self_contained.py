"""The check that a study is all in its own text: it names no file, and brings no code."""

from typing import Any

from datafree.support.errors import InputError

NO_FILE = "the page opens no file that a study names"
NO_CODE = "the page takes only a formula or differential equations, and runs no code of a study's"
BY_COMMAND = "run this study with `datafree run`"
# These name files, or hold experiments that may.
ALWAYS_FILES = ("experiments", "data", "error_bars")
PLAIN_MODELS = ("expression", "ode")


def check_self_contained(content: dict[str, Any], source: str) -> None:
    """Refuse a study that would have a file read or code run. Call it before any other check."""
    model, table = content.get("model"), content.get("regression")
    for key in model if isinstance(model, dict) else ():
        if key not in PLAIN_MODELS:
            raise InputError.at(source, f"model.{key}", f"{NO_CODE}; {BY_COMMAND}")
    if isinstance(table, str) or (isinstance(table, dict) and "file" in table):
        raise InputError.at(source, "regression", f"{NO_FILE}; paste or upload the table itself")
    if isinstance(content.get("similar_subjects"), str):
        cause = f"{NO_FILE}; list each input's values, as in `{{age: [31, 45, …]}}`"
        raise InputError.at(source, "similar_subjects", cause)
    for key, given in content.items():
        if key in ALWAYS_FILES or (key == "input_correlations" and isinstance(given, str)):
            raise InputError.at(source, key, f"{NO_FILE}; {BY_COMMAND}")
