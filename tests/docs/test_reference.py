"""The reference names every key that a user can write, and every key of a study's result."""

import re

import pytest
from helpers.manual import ROOT

from datafree.cli import schema_of
from datafree.posterior.combined import CombinedPosterior

STUDY = "study-file regressions regression-tables error-bars several"
PAGES = {
    "study": f"{STUDY} propagate",
    "conditions": "propagate measurements",
    "targets": "constrain propagate measurements",
}


def keys_in(schema):
    if isinstance(schema, list):
        return set().union(*map(keys_in, schema))
    if isinstance(schema, dict):
        return set(schema.get("properties", ())) | keys_in(list(schema.values()))
    return set()


def named_in(pages):
    text = "".join(
        (ROOT / f"docs/reference/{page}.md").read_text("utf-8") for page in pages.split()
    )
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


@pytest.mark.parametrize("kind", PAGES)
def test_every_key_of_an_input_file_is_described(kind):
    assert keys_in(schema_of(kind)) - named_in(f"{PAGES[kind]} {STUDY}") == set()


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
def test_every_key_of_a_result_is_described():
    keys = keys_in(CombinedPosterior.model_json_schema())
    assert {"survival", "restricted_mean", "from"} <= keys
    assert keys - named_in("results several") == set()
