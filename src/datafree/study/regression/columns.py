"""What a grid's columns hold, and which of them belong to one model.

A header proposes a column's kind, and the numbers under it decide: an interval holds its estimate,
and a ratio is the exponential of its coefficient.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from datafree.study.regression import vocabulary as words
from datafree.study.regression.cells import NUMERIC, Cell, Form
from datafree.study.regression.vocabulary import BARS, COUNTS, DESCRIPTIONS, EFFECTS, has_kind

# A header that is only a unit or an aside: `(years)`, `%`, `n = 120` and `mg/dl`.
_UNIT = re.compile(r"(?i)[(\[].*[)\]]|\W*|n ?= ?\d.*|\w+/\w+")
_KINDS_OF_FORM = {
    Form.PAIR: ("interval", "quartiles"),
    Form.WITH_ERROR: (*EFFECTS, *COUNTS, "mean", "median"),
    Form.WITH_INTERVAL: (*EFFECTS, "mean", "median"),
    Form.FRACTION: ("events",),
}


def is_mostly(findings: Iterable[bool]) -> bool:
    """Whether more than half of the findings are true.

    Checks on a printed table's rows go by majority, since a few rows may be misprinted.
    """
    counts = Counter(findings)
    return counts[True] > counts[False]


@dataclass(eq=False)
class Column:
    """One column of a table's body."""

    index: int
    titles: list[str]  # from the top
    texts: tuple[str, ...]
    cells: list[Cell]
    kind: str | None = None

    @cached_property
    def form(self) -> Form:
        """The usual form of the cells in a table's column, such as a single number or an interval.

        Reference levels and statistics are single numbers in any column, so cells that have an
        error or an interval get more weight in the vote.
        """
        forms = Counter(cell.form for cell in self.cells if cell.form in (*NUMERIC, Form.TEXT))
        forms[Form.SINGLE] -= sum(cell.values in ([0], [1]) for cell in self.cells) - 1
        forms[Form.WITH_INTERVAL] *= 4
        forms[Form.WITH_ERROR] *= 3
        is_blank = all(cell.form is Form.BLANK for cell in self.cells)
        return Form.BLANK if is_blank else max(forms, key=forms.__getitem__)

    @property
    def title(self) -> str:
        return " ".join(self.titles)

    @property
    def has_decimals(self) -> bool:
        """Whether most of the column's numbers have a decimal point, as counts do not."""
        cells = [cell for cell in self.cells if cell.form is self.form and cell.numbers]
        return is_mostly("." in cell.numbers[0] for cell in cells)

    @property
    def group(self) -> list[str]:
        """The upper headers of a table's column that name its model, outcome or subgroup.

        They show which columns belong together. Headers that name a kind of number, such as `OR`,
        are left out.
        """
        kinds = EFFECTS + BARS + COUNTS + DESCRIPTIONS
        return [title for title in self.titles[:-1] if not has_kind(title, kinds)]

    def named_kind(self) -> str | None:
        """The kind of number, such as `odds_ratio`, that the column's headers say it holds.

        The lowest header that suits the cells decides, but `n` under `Cases` counts the cases.
        """
        suited = _KINDS_OF_FORM.get(self.form, (*EFFECTS, *BARS, *COUNTS, *DESCRIPTIONS, "other"))
        if self.form is Form.WITH_ERROR and self.has_decimals:  # It counts no subjects.
            suited = tuple(kind for kind in suited if kind not in COUNTS)
        firsts = [cell.numbers[0] for cell in self.cells if cell.numbers]
        if is_mostly(bool(re.search(r"\.\d?[1-9]$", first)) for first in firsts):  # percentages
            suited = tuple(kind for kind in suited if kind not in ("n", "events", "controls"))
        titles = [
            title for title in self.titles if words.kinds_named(title) or not _UNIT.fullmatch(title)
        ]
        named = [[k for k in words.kinds_named(each) if k in suited] for each in titles[::-1]]
        lowest, upper, *_ = [own[0] for own in named if own] + ["", ""]
        if (lowest, upper) in (("n", "events"), ("n", "controls"), ("estimate", "standardised")):
            return upper
        # A header that spans its estimates may span their counts too.
        return lowest if any(named[:1]) or (lowest in EFFECTS and self.has_decimals) else None


def numbers_across(*columns: Column) -> list[list[float]]:
    """List each table row's numbers in these columns, skipping rows where a column has none."""
    rows = zip(*(column.cells for column in columns), strict=True)
    return [[x for cell in row for x in cell.values] for row in rows if all(c.numbers for c in row)]


def _is_label(column: Column) -> bool:
    """Whether a column holds the names of terms, levels or fits, and not results."""
    if column.form is Form.TEXT and not column.named_kind():
        return True
    is_named = not column.titles or has_kind(column.titles[-1], ("fit", "term", "level"))
    is_numeric = column.has_decimals or column.form is Form.WITH_ERROR
    return is_named and (column.titles[-1:] == ["Level"] or not is_numeric)


def split_labels(columns: list[Column]) -> tuple[list[Column], list[Column]]:
    """Split a printed table's columns into those that label the rows, and the rest.

    Labels are the names of terms, levels and fits. Columns that the study names as `term` or
    `level` overrule the guess.
    """
    first, *rest = (c for c in columns if c.form is not Form.BLANK or c is columns[0])
    may_number_rows = first.form is Form.SINGLE and not first.titles
    if may_number_rows and rest and has_kind(rest[0].title, ("term",)):
        first, *rest = rest  # R numbers its rows.
    labels = [first, *takewhile(_is_label, rest)]
    others = rest[len(labels) - 1 :]
    if len(labels) > 2:
        labels[1:] = [column for column in labels[1:] if not has_kind(column.title, ("against",))]
    named = {column.kind: column for column in columns if column.kind in ("term", "level")}
    if named:
        term = named.get("term", first)
        labels = list(dict.fromkeys([term, named.get("level", term)]))
    return labels, [column for column in others if column not in labels]


def _encloses(effect: Column, ends: list[Column]) -> bool:
    """Whether the one or two columns `ends` hold intervals around the estimates in `effect`.

    It must be so in most rows. This identifies a printed table's confidence limits, whatever their
    headers say.
    """
    rows = numbers_across(effect, *ends)
    return is_mostly(len(row) == 3 and row[1] <= row[0] <= row[2] for row in rows)


def _counts_a_part(column: Column) -> bool:
    """Whether a column of `n (%)` counts only some of each level's subjects, such as its cases.

    Its percentages are then of each row's own total, and not of one total for all rows.
    """
    cells = [cell.values for cell in column.cells if cell.form is Form.WITH_ERROR]
    totals = [count / percentage for count, percentage in cells if percentage > 0]
    pairs = pairwise(totals)
    return "%" in column.title and is_mostly(not math.isclose(*x, rel_tol=0.2) for x in pairs)


def _name_kinds(columns: list[Column]) -> None:
    """Set the `kind` of each column of a printed table, such as `odds_ratio`, `low` or `events`.

    The headers decide, except that an interval's columns are recognised by enclosing the estimates
    to their left. Where no header names an estimate, decimals with a bar are taken for one.
    """
    for column in columns:
        named = column.named_kind()
        column.kind = column.kind or ("other" if named == "n" and _counts_a_part(column) else named)
    has_named_effect = any(column.kind in EFFECTS for column in columns)
    effects: list[Column] = []
    for at, column in enumerate(columns):
        ends = [column] if column.form is Form.PAIR else columns[at : at + 2]
        spanning = effects[-1].titles if effects else None
        is_open = all(c.kind in (None, "interval", "high") or c.titles == spanning for c in ends)
        has_bar = column.form in (Form.WITH_ERROR, Form.WITH_INTERVAL)
        has_ends = [each.kind for each in columns[at + 1 : at + 3]] == ["low", "high"]
        may_be_unnamed = column.has_decimals and not (column.kind or has_named_effect)
        if is_open and any(_encloses(effect, ends) for effect in effects[-2:]):
            ends[-1].kind = "high"
            column.kind = "low" if len(ends) == 2 else "interval"
        elif (has_bar or has_ends) and may_be_unnamed:
            column.kind = "unnamed"
        if column.kind in EFFECTS:
            effects.append(column)


def _is_exponential(estimate: Column, ratio: Column) -> bool:
    """Whether the column `ratio` is the exponential of the column `estimate`, in most rows."""
    pairs = zip(estimate.cells, ratio.cells, strict=True)
    return is_mostly(
        math.isclose(math.exp(min(b.values[0], 99)), r.values[0], rel_tol=0.06, abs_tol=0.01)
        for b, r in pairs
        if b.numbers and r.numbers
    )


def _effects_of_models(columns: list[Column]) -> list[dict[str, Column]]:
    """Find a printed table's side-by-side models, each as its `estimate` or `ratio` column or both.

    Each column of estimates starts a new model, unless it is the exponential or the logarithm of
    the one before. A β beside a B is marked as standardised, and passed over.
    """
    coefficients = [column for column in columns if column.kind == "estimate"]
    betas = [column for column in coefficients if re.search(r"(?i)(^| )(β|beta)$", column.title)]
    if 2 * len(betas) == len(coefficients):
        for column in betas:
            column.kind = "standardised"  # as β is, beside B
    effects = [column for column in columns if column.kind in EFFECTS]
    models: list[dict[str, Column]] = []
    for column in [each for each in effects if each.kind != "standardised"] or effects:
        key = "ratio" if column.kind in words.FAMILIES_OF_RATIO else "estimate"
        if models and key not in models[-1] and _is_exponential(**models[-1], **{key: column}):
            models[-1][key] = column
        else:
            models.append({key: column})
    return models


def _is_under(effect: Column, other: Column) -> bool:
    """Whether a table's `other` column may belong to the model whose estimates are in `effect`.

    It may if each of its upper headers, such as `Women`, also stands over those estimates.
    """
    return other.group == effect.group[: len(other.group)]


def find_models(columns: list[Column]) -> list[dict[str, Column]]:
    """Group a printed table's columns of numbers into the models that stand side by side.

    Each model maps what a column holds, such as `ratio`, `low` or `events`, to that column. A
    column of counts may serve several models. Each column's `kind` is set on the way.
    """
    _name_kinds(columns)
    models = _effects_of_models(columns)
    firsts = [min(model.values(), key=lambda column: column.index) for model in models]
    ends = [first.index for first in firsts[1:]] + [math.inf]
    for kind in (*BARS, *COUNTS, *DESCRIPTIONS):
        found = [column for column in columns if column.kind == kind]
        # Some stand under headers that are no model's, such as those of a trial's arms.
        has_arms = any(c.group and not any(_is_under(e, c) for e in firsts) for c in found)
        for at, (model, first, end) in enumerate(zip(models, firsts, ends, strict=False)):
            if len(found) == len(models) > 1:
                own = [found[at]]
            elif kind in BARS:  # They follow their estimate, or else lead the first.
                own = [column for column in found if first.index < column.index < end][:1]
                own = own or [c for c in found if c.index < first.index and not at][-1:]
            elif has_arms:
                own = [column for column in found if not column.group]
            else:  # They stand under the model's own header, or under none.
                own = [c for c in found if c.group and _is_under(first, c)]
                own = own or [column for column in found if not column.group]
            if len(own) == 1:
                model[kind] = own[0]
    return models
