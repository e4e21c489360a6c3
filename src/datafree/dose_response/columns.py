"""The columns of a dose-response table: dosresmeta's names, and a regression table's headers."""

import re
from collections.abc import Sequence
from functools import lru_cache

from datafree.study.printed import Coverage
from datafree.study.regression.cells import has_unclear_sign
from datafree.study.regression.vocabulary import FAMILIES_OF_RATIO, kinds_named
from datafree.study.tables import Table
from datafree.study.tables.headers import Wanted, loosely, name_and_unit
from datafree.support.errors import InputError

# Each column's other names, as `loosely` writes them.
OTHER_NAMES = {
    "id": ("study", "studyid"),
    "author": ("authors", "firstauthor"),
    "year": (),
    "type": ("studyt", "studytype", "design", "studydesign"),
    "dose": ("exposure",),
    "cases": (),
    "n": (),
    "controls": ("control",),
    "peryears": ("py",),
    "logrr": ("yi",),
    "se": ("sei", "selogrr", "selogor", "seloghr", "selnrr", "logse"),
    "vi": (),
    "rr": ("adjrr",),
    "lb": ("lrr",),
    "ub": ("urr",),
    "estimate": (),  # which does not say whether it is a ratio or its logarithm
    "ci": (),
    "coverage": (),
}
# The column for each kind that a regression table's header may name.
COLUMN_OF_KIND = dict.fromkeys(FAMILIES_OF_RATIO, "rr") | {
    "dose": "dose",
    "events": "cases",
    "n": "n",
    "controls": "controls",
    "person_time": "peryears",
    "log_ratio": "logrr",
    "estimate": "estimate",
    "standard_error": "se",
    "low": "lb",
    "high": "ub",
    "interval": "ci",
}

_COEFFICIENT = re.compile(r"(?i)β|\b(b|beta|coef\w*)\b")


@lru_cache(maxsize=4096)
def _column_named(header: str) -> str | None:
    """Which of the table's columns a header names, if any."""
    bare = loosely(name_and_unit(header)[0])
    named = (name for name, others in OTHER_NAMES.items() if bare in (name, *others))
    by_kind = (COLUMN_OF_KIND.get(kind) for kind in kinds_named(header))
    if "estimate" in kinds_named(header)[:1] and _COEFFICIENT.search(header):
        return "logrr"
    return next(named, None) or next(by_kind, None)


class DoseColumns(Wanted):
    """Finds the columns of a dose-response table. dosresmeta's own name prevails over any other."""

    def positions(self, header: Sequence[str], name: str) -> list[int]:
        """The indices of the columns that hold `name`."""
        found = [index for index, cell in enumerate(header) if _column_named(cell) == name]
        return [index for index in found if loosely(header[index]) == name] or found


COLUMNS = DoseColumns(tuple(OTHER_NAMES))


def has_usable_errors(table: Table) -> bool:
    """Whether the table has standard errors or variances that are plainly those of the log ratios.

    Beside a ratio alone, a column `se` may be either that or the ratio's own, as Stata prints it.
    """
    says_so = re.search(r"(?i)log|ln", table.title("se"))
    return (table.has("se") or table.has("vi")) and (table.has("logrr") or bool(says_so))


def check_columns(table: Table) -> None:
    """Raise an `InputError` unless the table has each study's name, doses, ratios and bars."""
    table.require("author" if table.has("author") else "id", "dose")
    if not (table.has("logrr") or table.has("rr")):
        if table.has("estimate"):
            cause = "may hold ratios or their logarithms; call it rr or logrr"
            raise table.error("estimate", cause)
        table.require("rr")
    # To leave out every negative row would bias the pool, so this stops the whole table.
    for row in table.rows:
        if has_unclear_sign(row.text("logrr")):
            raise row.error("logrr", f"{row.text('logrr')!r} is unclear; give it a minus or none")
    has_intervals = table.has("ci") or (table.has("lb") and table.has("ub"))
    in_brackets = any("(" in row.text("rr") or "[" in row.text("rr") for row in table.rows)
    if not (has_usable_errors(table) or has_intervals or in_brackets):
        if table.has("se"):
            cause = "may be of the ratio or of its logarithm; if of the logarithm, call it se_logrr"
            raise table.error("se", cause)
        raise InputError(f"{table.path}: has no bars; give `logrr` with `se`, or `lb` and `ub`")


def coverage_of(table: Table, given: str | None) -> Coverage | None:
    """What the table's intervals cover, by their headers or else as `given`; None if unsaid."""
    stated = Coverage.of_option(given) if given else None
    for name in ("rr", "logrr", "ci", "lb", "ub"):
        if found := re.search(r"(?<![\d.,])[1-9]\d ?%", table.title(name)):
            if stated and not stated.is_like(Coverage.parse(found[0])):
                raise table.error(name, f"says {found[0]}, but --coverage is {given}")
            return Coverage.parse(found[0])
    return stated
