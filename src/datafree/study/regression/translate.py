"""The third stage of reading a table: one fit of it becomes the keys that any other study has."""

import math
import re
from pathlib import Path
from typing import Any

from pydantic import Field

from datafree.study.documents import Keys, Section, check, without_blanks
from datafree.study.groups import INTERCEPT
from datafree.study.printed import Coverage
from datafree.study.priors import StatedCoverage
from datafree.study.regression import tidy
from datafree.study.regression.coefficient_rows import CoefficientRow, RegressionTable
from datafree.study.regression.crude import add_crude
from datafree.study.regression.labels import Known
from datafree.study.regression.questions import Inquiry, Question, TidyRow
from datafree.study.regression.reader import read_tidy_table
from datafree.study.regression.standard_errors import parameter_of
from datafree.study.regression.steps import WITH_UNIT, apply_steps, ask_about_steps
from datafree.study.regression.terms import (
    Terms,
    grouping_of,
    inputs_of,
    kind_of,
    levels_given,
    merged,
    name_of,
    name_of_family,
    whole_number,
)
from datafree.study.regression.vocabulary import (
    ANY_FAMILY,
    FAMILIES_OF_RATIO,
    FITS_OF_RISKS,
    SPLINE,
    TREND,
)
from datafree.study.survival_curves import curves_named
from datafree.study.survival_keys import curve_of, program_of, renamed, time_of
from datafree.study.tables.headers import quoted
from datafree.support.errors import Fault, InputError
from datafree.support.files import user_path

MOST_QUESTIONS_SHOWN = 10
TEXT = "regression.text"  # what messages call a table that the study holds
RISK_RATIOS = ". `risk_ratio` is a log-binomial or a modified Poisson fit of a yes/no outcome"
OTHER_FITS = (
    "An offset or a spline can be written in a `model`, with `inputs` and `parameters`. A mixed"
    " model with one grouping factor, or matched sets, can be typed as rows, with `groups`. For any"
    " other, use the same paper's plain fit if it has one, or ask its authors for the covariance."
)
OTHER_CURVES = (
    "With `family: survival`, any curve that was fitted to right-censored times by plain maximum"
    " likelihood can be written as a `model`. For any other fit, ask for its covariance."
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


def _is_of_distribution(facts: dict[str, str], name: object) -> bool:
    """Whether a table's `facts` state a survival curve that a distribution's `name` may mean."""
    curves = curves_named(program_of(facts), str(name))
    return any(each in curves for each in curves_named(program_of(facts), facts["distribution"]))


def _asking_for(key: str, cause: str, source: str, how: str = "") -> InputError:
    """An error about the table `source`, which the user settles by the study's `key`.

    The `cause` has the table as its subject, as in "holds several fits". `how` is appended for the
    terminal alone, since the page has a field for the key.
    """
    return InputError(f"{source}: {cause}{how}", Fault(f"the table {cause}", source, key))


def chosen_fit(table: tidy.TidyTable, given: RegressionTable, source: str) -> str:
    """Choose which of a printed table's fits to use, and return its name.

    It is the one whose name matches `given.fit`. Without that, it is the only fit, or the only one
    that is neither unadjusted nor a trend. Otherwise an error lists the fits to pick from.
    """
    names, wanted = list(table.fits), given.fit
    if wanted:
        found = [name for name in names if name.lower() == wanted.lower()]
        facts = {name: own[0].keys for name, own in table.fits.items()}
        if curves := [name for name in names if "distribution" in facts[name]]:
            found = [name for name in curves if _is_of_distribution(facts[name], wanted)] or found
        else:
            found = found or [name for name in names if wanted.lower() in name.lower()]
    else:
        adjusted = [n for n in names if not table.fits[n][0].is_unadjusted]
        found = [n for n in adjusted if not TREND.fullmatch(n.rpartition(": ")[2])]
        found = names if len(names) == 1 else found
    if len(found) == 1:
        return found[0]
    if wanted:
        cause = f"does not suit `fit`, since {len(found)} fits are called {wanted!r}"
    elif found:
        cause = "holds several fits"
    else:
        cause = "has terms that were fitted one at a time, and so have no joint covariance"
    example = given.example(f"fit: {(found or names or ['name'])[-1]!r}")
    how = f" of {quoted(names)}, as in {example}"
    raise _asking_for("regression.fit", f"{cause}; pick one", source, how)


def _stop_at_questions(
    questions: list[Question], given: RegressionTable, source: str, advice: str = OTHER_FITS
) -> None:
    """Raise an error if a printed table has open questions, listing them and how to answer them.

    A question with no possible answers refuses an unsupported kind of fit, and is reported alone.
    """
    if refusal := next((question for question in questions if not question.answers), None):
        raise InputError.at(source, "", f"{refusal.doubt} {advice}", refusal.line)
    if shown := questions[:MOST_QUESTIONS_SHOWN]:
        example = given.example(f"answers: {{{shown[0].line}: {shown[0].answers[0]}}}")
        lines = [*(f"{source}: {each}" for each in shown), f"Answer by line, as in {example}."]
        keys = dict.fromkeys(each.place for each in shown)
        faults = [Fault("is still needed", source, key) for key in keys]
        raise InputError("\n".join(lines), *faults)


def _family(study: Keys, facts: dict[str, str], source: str) -> str:
    """The family of a study whose table states one or several in its `facts`.

    The study's own must be among them. The table prevails where it only says more: a dispersion
    makes `poisson` a quasi-Poisson fit, and a note may tell which fit a `risk_ratio` is.
    """
    families, own = facts["family"], name_of_family(study)
    options = families.split(" or ")
    if "family" not in study and len(options) > 1:
        cause = f"does not say what kind of fit it is; give its `family`, which may be {families}"
        raise _asking_for(
            "family", cause + (RISK_RATIOS if options[0] == "risk_ratio" else ""), source
        )
    of_risks = [each for each in options if each in FITS_OF_RISKS]
    if "family" not in study or (own == "risk_ratio" and of_risks):
        return (of_risks or options)[0]
    options += ["survival"] if families == ANY_FAMILY else []
    if families == "risk_ratio":  # Some call a ratio of rates or hazards so.
        options = FAMILIES_OF_RATIO[families].split(" or ")
    options += FITS_OF_RISKS if "risk_ratio" in options else ()
    is_alike = own not in FITS_OF_RISKS and kind_of(own) in map(kind_of, options)
    if own and not (own in options or is_alike):
        cause = f"is of a {families} fit, but `family` is {study['family']}"
        raise _asking_for("family", f"{cause}; correct one of the two", source)
    return families if "dispersion" in facts else study["family"]


def _completed(study: Keys, facts: dict[str, str], source: str) -> Keys:
    """Add to a study's keys the `facts` that its regression table states, such as the sample size.

    The study prevails, but it must agree with the table on the family and the coverage.
    """
    plain = ("coverage", "intercept", "points", "adjusted_for", *tidy.SURVIVAL)
    stated: Keys = {key: facts[key] for key in plain if key in facts}
    if "program" in facts and program_of(facts | study) != program_of(facts):
        cause = f"is by {facts['program']}, but `program` is {study['program']}"
        raise _asking_for("program", cause, source)
    if "distribution" in facts and "distribution" in study:
        if not _is_of_distribution(facts, study["distribution"]):
            cause = f"is of {facts['distribution']}, but `distribution` is {study['distribution']}"
            raise _asking_for("distribution", f"{cause}; correct one of the two", source)
        study = study | {"distribution": facts["distribution"]}
    if "family" in facts:
        study = study | {"family": _family(study, facts, source)}
    groups: Keys = {"count": facts["groups"]} if "groups" in facts else {}
    groups |= {"matched": True} if facts.get("grouping") == "matched" else {}
    if groups or "random" in facts:
        study = study | {"groups": merged(groups, study.get("groups"))}
    if grouping_of(study):  # These two then have other meanings.
        facts = {key: facts[key] for key in facts.keys() - {"r_squared", "c_statistic"}}
    own, its = study.get("coverage"), stated.get("coverage")
    check(KeysForReader, {"regression": source, "coverage": its}, source)
    if own and its and not Coverage.parse(own).is_like(Coverage.parse(its)):
        raise _asking_for("coverage", f"has {its} intervals, but `coverage` is {own}", source)
    statistics = {key.removeprefix("total_"): facts[key] for key in tidy.STATISTICS if key in facts}
    fit = statistics | study.get("fit", {})
    return stated | study | ({"fit": fit} if fit else {})


def _with_lists(keys: Keys, names: dict[TidyRow, str], source: str) -> Keys:
    """Add to a study's `keys` the random effects and the correlations that its tidy rows list.

    `names` has the parameter of each row that is not a reference.
    """
    by_label = {"intercept": INTERCEPT} | {entry.label: name for entry, name in names.items()}
    found: dict[str, list[list[str]]] = {}
    for key in tidy.LISTS:
        cells = dict.fromkeys(entry.keys.get(key, "") for entry in names)
        for *labels, number in tidy.from_cell(";".join(cells)):
            if len(labels) != (1 if key == "random" else 2) or not {*labels} <= {*by_label}:
                example = "term level = 0.5" if key == "random" else "term & term level = 0.5"
                cause = f"{' & '.join(labels) or number!r} does not name rows as in `{example}`"
                raise InputError.at(source, key, cause)
            found.setdefault(key, []).append([*map(by_label.__getitem__, labels), number])
    if "random" in found:
        groups: Keys = {"random": {own[0]: own[1] for own in found["random"]}}
        groups |= {"correlations": pairs} if (pairs := found.get("random_correlations")) else {}
        keys = keys | {"groups": merged(groups, keys["groups"])}
    return ({"correlations": found["correlations"]} if "correlations" in found else {}) | keys


def _summarised(study: Keys) -> frozenset[str]:
    """The names of those `inputs` of a study that have a mean, or another number with a unit."""
    inputs = inputs_of(study).items()
    return frozenset(name for name, own in inputs if isinstance(own, dict) and WITH_UNIT & {*own})


def _read_printed(given: RegressionTable, study: Keys, folder: Path, source: str) -> tidy.TidyTable:
    """Read a study's printed table, with the help of what the study says of the fit's inputs."""
    inputs = {str(name): levels_given(entry) for name, entry in study.get("inputs", {}).items()}
    points = whole_number(study.get("points"))
    family, grouping = name_of_family(study), grouping_of(study)
    known = Known(inputs, points, family=family, grouping=grouping, summarised=_summarised(study))
    return read_tidy_table(given, folder, source, known)


def pasted_table(content: Keys) -> tuple[RegressionTable, tidy.TidyTable]:
    """Read the table whose `text` a study holds, though the study may be unfinished.

    Returns the key `regression`, validated, and the tidy table that a run of the study would use.
    """
    needed = {key: content[key] for key in ("regression", "inputs") if key in content}
    given = check(KeysForReader, needed, "").regression
    return given, _read_printed(given, without_blanks(content), Path(), TEXT)


def _check_typed_counts(
    entries: list[TidyRow], subjects: int | None, given: RegressionTable, source: str
) -> None:
    """Refuse a corrected `n` that is over the fit's number of `subjects`.

    A printed one may count subjects who were left out of the fit, and is then not used.
    """
    for entry in entries:
        is_typed = "n" in given.corrections.get(entry.address, {})
        if is_typed and subjects and entry.number("n") > subjects:
            field = f"regression.corrections.{entry.address}.n"
            raise InputError.at(source, field, f"is more than the fit's {subjects} subjects")


def _translated_table(given: RegressionTable, study: Keys, folder: Path, source: str) -> Keys:
    """Read the fit that a study wants from its printed table, as the study's new keys.

    What the table states is added, such as the family, the sample size and crude estimates. Open
    questions about that fit raise an error. `source` names the table.
    """
    table = _read_printed(given, study, folder, source)
    table.check_edits(source)
    _stop_at_questions([q for q in table.questions if not (q.fits or q.answers)], given, source)
    name = chosen_fit(table, given, source)
    relevant = [each for each in table.questions if name in each.fits or not each.fits]
    entries = table.fits[name]
    advice = OTHER_CURVES if "program" in entries[0].keys else OTHER_FITS
    _stop_at_questions(relevant, given, source, advice)
    facts = {
        key: text
        for entry in entries
        for key, text in entry.keys.items()
        if key in tidy.FIT_KEYS and text
    }
    is_alone = len({entry.term for entry in entries}) == 1
    if is_alone and facts.get("adjustment") == "adjusted" and "adjusted_for" not in study | facts:
        cause = "has adjusted estimates; say for what, in `adjusted_for`"
        raise _asking_for("adjusted_for", cause, source)
    rows = [tidy.checked_row(entry, source) for entry in entries]
    terms, keys = _translated_rows(rows, _completed(study, facts, source), source)
    pairs = zip(entries, rows, strict=True)
    _check_typed_counts(entries, terms.subjects, given, source)
    names = {e: terms.names[row.term, row.level] for e, row in pairs if not row.is_reference}
    add_crude(table, names, terms, keys["parameters"])
    title = f"{name!r} of {Path(given.file).name if given.file else 'the pasted table'}"
    shown = {
        "title": title + apply_steps(keys, entries, source),
        "cells": tidy.filled_cells(entries, ("term", "level", *tidy.ROW_KEYS, "crude")),
    }
    return _with_lists(keys, names, source) | {"table_read": shown}


def _check_terms(rows: list[CoefficientRow], study: Keys) -> None:
    """Refuse rows that would give a wrong model, such as a spline's or a ratio with no family.

    Columns that are tied to each other must not be taken for separate inputs.
    """
    terms = {row.term for row in rows}
    is_relative = kind_of(study.get("family")) == "cox" or grouping_of(study) == "matched"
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
        if row.level and study.get("intercept") == "none" and not is_relative:
            raise row.error("is a level in a fit without an intercept; write that in a `model`")


def _survival_rows(
    rows: list[CoefficientRow], study: Keys, coverage: Coverage | None, source: object
) -> tuple[Terms, Keys]:
    """Sort a survival fit's rows into the curve's own parameters and its covariates' terms.

    Those terms are returned with the study's new keys, whose `model` is the curve's formula.
    """
    labels = dict.fromkeys([*(row.term for row in rows), *map(str, study.get("parameters", {}))])
    curve, time = curve_of(study, list(labels), source), time_of(study)
    study = renamed(study, curve, source)
    own: dict[str, CoefficientRow] = {}
    for row in rows:
        name = curve.parameter_named(row.term)
        if name in own or name_of(row.term) == time or (row.is_intercept and not name):
            raise row.error(f"has a name that the curve, {curve.formula('', time)}, cannot take")
        if name and (problem := row.problem()):
            raise row.error(problem)
        own |= {name: row} if name else {}
    terms = Terms([row for row in rows if not curve.parameter_named(row.term)], study)
    keys = terms.translated(coverage)
    covariates = dict.fromkeys(name for name, _ in terms.variables)
    if unused := terms.given.keys() - {time, *covariates}:
        cause = f"is no covariate of the fit, which has {', '.join(covariates) or 'none'}"
        raise InputError.at(source, f"inputs.{min(unused)}", cause)
    if "intercept" not in study:
        del keys["intercept"]
    for name, row in own.items():
        # flexsurv's intervals of rates, scales and shapes are not symmetric.
        printed = parameter_of(row, None if curve.program == "flexsurv" else coverage, math.inf, 0)
        keys["parameters"][name] = merged(dict(printed), study["parameters"].get(name))
        terms.names[row.term, row.level] = name
    order = [terms.names[row.term, row.level] for row in rows if not row.is_reference]
    keys["parameters"] = dict.fromkeys(order) | keys["parameters"]
    keys["inputs"] = {time: None} | keys["inputs"]
    return terms, keys | {"model": curve.formula(keys["model"], time)}


def _translated_rows(rows: list[CoefficientRow], study: Keys, source: object) -> tuple[Terms, Keys]:
    """Sort one fit's rows into terms, and return those with the study's new keys."""
    _check_terms(rows, study)
    coverage = Coverage.parse(study["coverage"]) if "coverage" in study else None
    if name_of_family(study) == "survival" or "distribution" in study:
        return _survival_rows(rows, study, coverage, source)
    terms = Terms(rows, study)
    return terms, terms.translated(coverage)


def _translated_typed(given: RegressionTable, study: Keys, source: str) -> Keys:
    """Turn typed rows into the study's new keys. In a question, the first row is line 1."""
    rows = [row.at(f"{source}: regression.{index}") for index, row in enumerate(given.rows)]
    entries = [
        TidyRow(line, row.term, row.level, row.model_dump(include=WITH_UNIT, exclude_none=True))
        for line, row in enumerate(rows, start=1)
    ]
    ask_about_steps(entries, _summarised(study), inquiry := Inquiry(given.answers))
    _stop_at_questions([each for each in inquiry.questions() if not each.answer], given, source)
    keys = _translated_rows(rows, study, source)[1]
    if units := apply_steps(keys, entries, source):
        cells = tidy.filled_cells(entries, ("term", "level"))
        keys["table_read"] = {"title": f"of the typed rows{units}", "cells": cells}
    return keys


def translate(content: Keys, source: str, folder: Path) -> tuple[RegressionTable, Keys]:
    """Replace a study's key `regression` by the model, inputs and parameters that it stands for.

    Returns that key, validated, and the study's new content.
    """
    study = without_blanks(content)
    needed = {key: content[key] for key in KeysForReader.model_fields if key in content}
    table = check(KeysForReader, needed, source).regression
    if "model" in study:
        raise InputError.at(source, "model", "`regression` gives the model; keep one of the two")
    del study["regression"]
    if study.keys() & {"distribution", "program"}:
        study.setdefault("family", "survival")
    if not table.rows:
        name = str(folder / user_path(table.file)) if table.file else f"{source}: {TEXT}"
        return table, _translated_table(table, study, folder, name)
    return table, _translated_typed(table, study, source)
