"""YAML files checked against a pydantic model, with messages that name the key."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from datafree.errors import InputError


class Section(BaseModel):
    """A mapping that takes no key but its own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = list(cls.model_fields)
        for key in given:
            if key not in known:
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return {key: item for key, item in given.items() if not _is_blank(item)}


Checked = TypeVar("Checked", bound=Section)


def _is_blank(item: Any) -> bool:
    return item is None or (isinstance(item, str) and item in ("", "~", "null"))


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text, so `1e-8` reaches the check and `2.50` keeps its last digit."""
    try:
        content = YAML(typ="base", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"{path}: {where}not valid YAML: {problem}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`")
    return content


def _describe(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        cause = "is missing"
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected keys with values, like {{key: value}}, not {problem['input']!r}"
    else:
        cause = f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r}"
    return f"{key}: {cause}" if key else cause


def check(kind: type[Checked], content: Any, source: str | Path) -> Checked:
    """Validate `content`, or raise an `InputError` with a line for each problem."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        lines = (f"{source}: {_describe(problem)}" for problem in error.errors())
        raise InputError("\n".join(lines)) from None
