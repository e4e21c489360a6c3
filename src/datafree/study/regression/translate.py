"""A study with `regression`, rewritten in the keys that any other study has."""

from pathlib import Path
from typing import Any

from pydantic import Field

from datafree.study.documents import Section, check
from datafree.study.priors import StatedCoverage
from datafree.study.regression.lines import RegressionTable
from datafree.study.regression.terms import Keys, Terms
from datafree.support.errors import InputError


class Beside(Section):
    """The keys that the table's reader needs. They are checked in full afterwards."""

    regression: RegressionTable
    coverage: StatedCoverage | None = None
    inputs: dict[Any, Any] = Field(default={})
    parameters: dict[Any, Any] = Field(default={})
    fit: dict[Any, Any] = Field(default={})


def translate(content: Keys, source: str, folder: Path) -> tuple[RegressionTable, Keys]:
    study = {key: item for key, item in content.items() if item not in (None, "")}
    beside = check(Beside, {key: study[key] for key in Beside.model_fields if key in study}, source)
    if "model" in study:
        raise InputError(f"{source}: model: `regression` gives the model; keep one of the two")
    table = beside.regression
    del study["regression"]
    lines = [line.at(f"{source}: regression.{index}") for index, line in enumerate(table.rows)]
    return table, Terms(lines, study).translated(beside.coverage)
