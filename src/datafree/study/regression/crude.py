"""The crude estimates that a printed table gives beside the coefficients of an adjusted fit.

A crude estimate is that of its term alone in the model. One that is in any doubt is left out.
"""

import math
import re

from datafree.study.documents import Keys, check
from datafree.study.parameters import EstimateSpec
from datafree.study.printed import Coverage
from datafree.study.regression.coefficient_rows import CoefficientRow
from datafree.study.regression.questions import TidyRow, grouped
from datafree.study.regression.standard_errors import largest_skew, parameter_of
from datafree.study.regression.terms import Terms, grouping_of, name_of, sum_over_levels
from datafree.study.regression.tidy import TidyTable, checked_row
from datafree.study.regression.vocabulary import ABOUT_ADJUSTMENT, INTERCEPT
from datafree.support.errors import InputError

# Two fits are of the same subjects if their sample sizes differ by less than this fraction.
SAME_SUBJECTS = 0.05


def _stratum(entry: TidyRow) -> list[str]:
    """The words of a fit's name that tell its subjects or its outcome, such as `women`."""
    parts = entry.fit.removesuffix(f": {entry.term}").split(": ")
    rest = " ".join(ABOUT_ADJUSTMENT.sub(" ", part) for part in parts)
    return re.findall(r"\w+|[<>≤≥+]|[-−](?!\w)", rest.lower())


def _crude_fit(table: TidyTable, own: list[TidyRow]) -> list[TidyRow]:
    """Find the crude rows that go with `own`, the rows of one term in an adjusted fit.

    The result is empty unless just one crude fit has that term in the same stratum. That fit must
    have the same family and levels, and no open question.
    """
    fits = [
        rows
        for rows in (grouped(fit, "term").get(own[0].term) for fit in table.fits.values())
        if rows and rows[0].keys.get("adjustment") == "crude"
        if _stratum(rows[0]) == _stratum(own[0])
    ]
    doubts = [each for each in table.questions if "steps" not in each.answers]  # of estimates
    if len(fits) != 1 or any(fits[0][0].fit in each.fits for each in doubts):
        return []
    terms = grouped(table.fits[fits[0][0].fit], "term")
    is_joint = len(terms) > 2 and any(map(INTERCEPT.fullmatch, terms))
    ours, theirs = (
        {(entry.level, entry.keys.get("family") or "") for entry in rows} for rows in (own, fits[0])
    )
    return fits[0] if ours == theirs and len(own) == len(fits[0]) and not is_joint else []


def _has_same_subjects(first: TidyRow, rows: list[CoefficientRow], terms: Terms) -> bool:
    """Whether a term's crude `rows` count about as many subjects as the adjusted fit, if any.

    `first` is their first tidy row, which holds any sample size of the crude fit.
    """
    adjusted = terms.terms[name_of(first.term)]
    pairs = [
        (first.number("points") or sum_over_levels(rows, "subjects"), terms.subjects),
        tuple(sum(row.subjects or 0 for row in own) for own in (rows, adjusted)),
    ]
    return all(math.isclose(a, b, rel_tol=SAME_SUBJECTS) for a, b in pairs if a and b)


def _estimates(entries: list[TidyRow], terms: Terms) -> dict[TidyRow, Keys]:
    """Turn one term's crude rows into values of a parameter's key `crude`; none if any is bad."""
    stated = entries[0].keys.get("coverage") or terms.study.get("coverage")
    df = None if terms.is_least_squares else math.inf
    estimates = {}
    try:
        rows = [checked_row(entry, "") for entry in entries]
        coverage = Coverage.parse(stated) if stated else None
        skew = 0 if terms.is_least_squares else largest_skew(rows)
        for entry, row in zip(entries, rows, strict=True):
            if not row.is_reference:
                keys = dict(parameter_of(row, coverage, df, skew))
                estimates[entry] = keys | ({"coverage": stated} if "interval" in keys else {})
        specs = [check(EstimateSpec, keys, "") for keys in estimates.values()]
    except (InputError, ValueError):
        return {}
    is_odd = any(row.is_floated for row in rows) or any(s.factor or s.interval for s in specs)
    return estimates if _has_same_subjects(entries[0], rows, terms) and not is_odd else {}


def _as_printed(entry: TidyRow) -> str:
    """A tidy row's estimate with its interval or its standard error, as the text of one cell."""
    keys = entry.keys
    value = keys.get("ratio") or keys["estimate"]
    error = None if "ratio" in keys else keys.get("standard_error")
    bar = f"{keys['low']} to {keys['high']}" if "low" in keys else error
    return f"{value} ({bar})" if bar else value


def add_crude(table: TidyTable, names: dict[TidyRow, str], terms: Terms, parameters: Keys) -> None:
    """Give the `parameters` of an adjusted fit the crude estimates that its table has.

    `names` has the parameter of each of the fit's tidy rows but the references. Those rows get the
    crude estimate's text under `crude`, for the report. Interactions get none. Nor do their terms
    if the interaction is in the crude column too, since they were then not alone in their model.
    """
    is_adjusted = len(terms.terms) > 1 or terms.study.get("adjusted_for")
    if not is_adjusted or any(entry.is_unadjusted for entry in names) or grouping_of(terms.study):
        return
    own = grouped([entry for fit in grouped([*names], "fit") for entry in table.fits[fit]], "term")
    found = {term: rows for term in own if (rows := _crude_fit(table, own[term]))}
    tied = {name_of(part) for row, parts in terms.products if row.term in found for part in parts}
    for term in (term for term in found if name_of(term) in terms.terms.keys() - tied):
        by_level = {entry.level: entry for entry in own[term] if entry in names}
        estimates = _estimates(found[term], terms)
        if by_level.keys() != {entry.level for entry in estimates}:
            continue  # The reference is another one, or a number is bad.
        for entry, keys in estimates.items():
            parameter = parameters[names[by_level[entry.level]]]
            if isinstance(parameter, dict) and "crude" not in parameter:
                parameter["crude"] = keys
                by_level[entry.level].keys["crude"] = _as_printed(entry)
