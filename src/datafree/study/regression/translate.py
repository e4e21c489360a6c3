"""The third stage of reading a table: one fit of it becomes the keys that any other study has."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from datafree.study.documents import Section, check
from datafree.study.printed import Coverage
from datafree.study.priors import StatedCoverage
from datafree.study.regression import tidy
from datafree.study.regression.coefficient_rows import CoefficientRow, RegressionTable
from datafree.study.regression.labels import Known
from datafree.study.regression.questions import Question
from datafree.study.regression.reader import read_tidy_table
from datafree.study.regression.terms import Keys, Terms, kind_of, levels_given, whole_number
from datafree.study.regression.vocabulary import SPLINE, TREND
from datafree.study.tables.headers import listed
from datafree.support.errors import InputError
from datafree.support.files import user_path

MOST_QUESTIONS_SHOWN = 10
NO_RISK_RATIOS = ". Risk ratios of a log-binomial or a modified Poisson fit are not supported"
OTHER_FITS = (
    "An offset or a spline can be written in a `model`, with `inputs` and `parameters`. For any"
    " other, use the same paper's plain fit if it has one, or ask its authors for the covariance."
)
# `log(dose)`, `np.sqrt(dose)` and `I(dose^3)`
_FUNCTION = re.compile(r"(?:np\.)?(?:log\w*|ln|sqrt|exp)\((.+)\)|I\((.+?) ?(?:\^|\*\*) ?[3-9]\)")


class KeysForReader(Section):
    """The keys that the table's reader needs. They are checked in full afterwards."""

    regression: RegressionTable
    coverage: StatedCoverage | None = None
    inputs: dict[Any, Any] = Field(default={})
    parameters: dict[Any, Any] = Field(default={})
    fit: dict[Any, Any] = Field(default={})


def _chosen_fit(table: tidy.TidyTable, wanted: str | None, path: Path) -> str:
    """Choose which of a printed table's fits to use, and return its name.

    It is the one whose name matches `wanted`. Without that, it is the only fit, or the only one
    that is neither unadjusted nor a trend. Otherwise an error lists the fits to pick from.
    """
    names = list(table.fits)
    if wanted:
        found = [name for name in names if name.lower() == wanted.lower()]
        found = found or [name for name in names if wanted.lower() in name.lower()]
    else:
        adjusted = [n for n in names if table.fits[n][0].keys.get("adjustment") != "crude"]
        found = [n for n in adjusted if not TREND.fullmatch(n.rpartition(": ")[2])]
        found = names if len(names) == 1 else found
    if len(found) == 1:
        return found[0]
    cause = f"fit: {len(found)} fits are called {wanted!r}" if wanted else "it holds several fits"
    if not (wanted or found):
        cause = "its terms were fitted one at a time, so they have no joint covariance"
    raise InputError(
        f"{path}: {cause}; pick one of {listed(names)}, as in"
        f" `regression: {{file: {path.name}, fit: {(found or names or ['name'])[-1]!r}}}`"
    )


def _stop_at_questions(questions: list[Question], path: Path) -> None:
    """Raise an error if a printed table has open questions, listing them and how to answer them.

    A question with no possible answers refuses an unsupported kind of fit, and is reported alone.
    """
    if refusals := [question for question in questions if not question.answers]:
        raise InputError(f"{path}: {refusals[0]} {OTHER_FITS}")
    if questions:
        lines = [f"{path}: {question}" for question in questions[:MOST_QUESTIONS_SHOWN]]
        first = questions[0]
        example = f"{{file: {path.name}, answers: {{{first.line}: {first.answers[0]}}}}}"
        raise InputError("\n".join([*lines, f"Answer by line, as in `regression: {example}`."]))


def _completed(study: Keys, facts: dict[str, str], path: Path) -> Keys:
    """Add to a study's keys the `facts` that its regression table states, such as the sample size.

    The study prevails, but it must agree with the table on the family and the coverage.
    """
    plain = ("coverage", "intercept", "points", "adjusted_for")
    stated: Keys = {key: facts[key] for key in plain if key in facts}
    if families := facts.get("family"):
        options = families.split(" or ")
        if "family" not in study and len(options) > 1:
            raise InputError(
                f"{path}: does not say what kind of fit it is; give its `family`, which may be"
                f" {families}{'' if 'logistic' in options else NO_RISK_RATIOS}"
            )
        if kind_of(study.get("family")) not in (None, *map(kind_of, options)):
            raise InputError(
                f"{path}: is of a {families} fit, but `family` is {study['family']}; correct one"
                " of the two"
            )
        # A dispersion that was printed makes the study's `poisson` a quasi-Poisson fit.
        if "dispersion" in facts or "family" not in study:
            study = study | {"family": families}
    own, its = study.get("coverage"), stated.get("coverage")
    check(KeysForReader, {"regression": path.name, "coverage": its}, path)
    if own and its and not Coverage.parse(own).is_like(Coverage.parse(its)):
        raise InputError(f"{path}: its coverage is {its}, but the study's is {own}")
    statistics = {key.removeprefix("total_"): facts[key] for key in tidy.STATISTICS if key in facts}
    fit = statistics | study.get("fit", {})
    return stated | study | ({"fit": fit} if fit else {})


def _read_fit(path: Path, given: RegressionTable, study: Keys) -> tuple[list[CoefficientRow], Keys]:
    """Read the fit that a study wants from its regression table's file.

    The result is that fit's validated rows, and the study's keys with what the table states added,
    such as the family and the sample size. Open questions about that fit raise an error.
    """
    inputs = {str(name): levels_given(entry) for name, entry in study.get("inputs", {}).items()}
    points = whole_number(study.get("points"))
    table = read_tidy_table(path, given, Known(inputs, points))
    _stop_at_questions([each for each in table.questions if not (each.fits or each.answers)], path)
    name = _chosen_fit(table, given.fit, path)
    relevant = [each for each in table.questions if name in each.fits or not each.fits]
    _stop_at_questions(relevant, path)
    entries = table.fits[name]
    facts = {
        key: text
        for entry in entries
        for key, text in entry.keys.items()
        if key in tidy.FIT_KEYS and text
    }
    is_alone = len({entry.term for entry in entries}) == 1
    if is_alone and facts.get("adjustment") == "adjusted" and "adjusted_for" not in study | facts:
        raise InputError(f"{path}: its estimates are adjusted; say for what, in `adjusted_for`")
    shown = {
        "title": f"{name!r} of {path.name}",
        "cells": tidy.filled_cells(entries, ("term", "level", *tidy.ROW_KEYS)),
    }
    rows = [tidy.checked_row(entry, f"{path}: line {entry.line}") for entry in entries]
    return rows, _completed(study, facts, path) | {"table_read": shown}


def _check_terms(rows: list[CoefficientRow], study: Keys) -> None:
    """Refuse rows that would give a wrong model, such as a spline's or a ratio with no family.

    Columns that are tied to each other must not be taken for separate inputs.
    """
    terms, kind = {row.term for row in rows}, kind_of(study.get("family"))
    for row in rows:
        alike = [term for term in terms - {row.term} if term.lower() == row.term.lower()]
        if alike and row.level:
            raise row.error(f"differs from the term {alike[0]!r} only in case; write them alike")
        if SPLINE.search(f"{row.term}{row.level or ''}"):
            raise row.error("is a column of a spline or a polynomial; write its terms in a `model`")
        if (inner := _FUNCTION.fullmatch(row.term)) and {*inner.groups()} & terms:
            raise row.error("is one of several functions of an input; write them in a `model`")
        if row.ratio and not row.is_reference and "family" not in study:
            raise row.error("is a ratio, so say what fit gave it, such as `family: logistic`")
        if row.z is not None and "family" not in study:
            raise row.error("has a z, so say what fit gave it, such as `family: logistic`")
        if row.level and study.get("intercept") == "none" and kind != "cox":
            raise row.error("is a level in a fit without an intercept; write that in a `model`")


def translate(content: Keys, source: str, folder: Path) -> tuple[RegressionTable, Keys]:
    """Replace a study's key `regression` by the model, inputs and parameters that it stands for.

    Returns that key, validated, and the study's new content.
    """
    study = {key: item for key, item in content.items() if item not in (None, "", "~", "null")}
    needed = {key: content[key] for key in KeysForReader.model_fields if key in content}
    table = check(KeysForReader, needed, source).regression
    if "model" in study:
        raise InputError(f"{source}: model: `regression` gives the model; keep one of the two")
    del study["regression"]
    rows = [row.at(f"{source}: regression.{index}") for index, row in enumerate(table.rows)]
    if table.file:
        rows, study = _read_fit(folder / user_path(table.file), table, study)
    _check_terms(rows, study)
    coverage = Coverage.parse(study["coverage"]) if "coverage" in study else None
    return table, Terms(rows, study).translated(coverage)
