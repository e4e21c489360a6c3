"""One of the models that stand side by side: how its numbers are printed, and what its rows say."""

import math
import re
from typing import NamedTuple

from datafree.study.regression import vocabulary as words
from datafree.study.regression.cells import Cell, Form, has_unclear_sign
from datafree.study.regression.columns import Column, is_mostly, numbers_across
from datafree.study.regression.vocabulary import BARS, COUNTS, EFFECTS, FAMILIES_OF_RATIO

_ERRORS = ("interval", "low", "high", "standard_error")
_ENDS = {"interval": ("low", "high"), "quartiles": ("quartiles", "upper")}


class PrintedRow(NamedTuple):
    """What one model's columns hold in one row."""

    keys: dict[str, str]
    state: str  # `estimate`, `reference`, `dash` or `blank`
    garbled: str  # a cell of the estimate that cannot be read


def _ratios_named(texts: list[str]) -> set[str]:
    """The kinds of ratio, such as `odds_ratio`, that some headers or notes name."""
    kinds = {kind for text in texts for kind in words.kinds_named(text)}
    return kinds & FAMILIES_OF_RATIO.keys() - {"ratio"}


def _description(key: str, column: Column, cell: Cell) -> dict[str, str]:
    """Name the numbers in a table's cell that describes subjects, such as `29/386` or `54 (12)`.

    `key` is what the column holds, such as `events` or `mean`. The result is keyed by the tidy
    table's columns. A percentage or a range beside the number is not read.
    """
    names: tuple[str, ...] = _ENDS.get(key, (key,))
    if cell.form is Form.TEXT or (cell.form is Form.PAIR) != (key == "quartiles"):
        return {}
    if cell.form is Form.FRACTION:
        under = words.kinds_named(column.title.partition("/")[2].strip())
        names = key, *[kind for kind in under if kind in COUNTS][:1]
    elif key == "mean" and re.search(r"(?i)\bs\.?d\b", column.title):
        names = "mean", "sd"
    elif key == "median" and cell.numbers[2:] and words.has_kind(column.title, ("quartiles",)):
        names = "median", *_ENDS["quartiles"]
    keys = dict(zip(names, cell.numbers, strict=False))
    if "upper" in keys:
        keys["quartiles"] += f" to {keys.pop('upper')}"
    for name in keys.keys() & {"n", "events", "controls"}:
        keys[name] = re.sub(r"\.(?=\d{3}$)|\.0+$", "", keys[name])  # 1.096 subjects are 1,096.
    return keys


class PrintedModel:
    """A model's columns, by the key that each gives, and the notes that explain them."""

    def __init__(self, columns: dict[str, Column], notes: str) -> None:
        """Hold one model's columns of a printed table, and work out how its estimates are written.

        That is whether they are ratios, and whether a number in brackets after one is a standard
        error, a test or a p value. `columns` is keyed by what each holds, such as `ratio`.
        """
        self.columns, self.notes = columns, notes
        self.effect = columns.get("ratio") or columns["estimate"]
        self.is_ratio = "ratio" in columns or self._holds_ratios()
        # The key of a number in brackets after an estimate; None if nothing shows it.
        self.bracket = words.first_named(words.IN_BRACKETS, f"{self.effect.title}\n{notes}")
        if self.effect.form is not Form.WITH_ERROR or self._shows_standard_errors():
            self.bracket = self.bracket or "standard_error"

    def _having(self, *keys: str) -> list[Column]:
        """This model's columns of a printed table that hold any of these `keys`, such as `low`."""
        return [self.columns[key] for key in keys if key in self.columns]

    def _holds_ratios(self) -> bool:
        """Whether a table's estimates are ratios, like odds ratios, though no header says so.

        The main evidence is that their intervals are symmetric in the logarithm, or that their
        tests match their logarithms.
        """
        rows = numbers_across(self.effect, *self._having("interval", "low", "high"))
        intervals = [row for row in rows if len(row) == 3]
        if any(min(row) < 0 for row in intervals or rows):
            return False
        if self.effect.kind == "unnamed" and ([1] in rows or _ratios_named(self.notes.split("\n"))):
            return True
        findings = [
            abs(x * x - low * high) < x * abs(2 * x - low - high)
            for x, low, high in intervals
            if high > 1.5 * low > 0
        ]
        if "standard_error" in self.columns and not findings:
            rows = numbers_across(self.effect, *self._having("standard_error", "t", "z"))
            tests = [(row[0], row[1] * row[2]) for row in rows if len(row) == 3 and row[0] > 0]
            findings = [abs(math.log(x) - product) < abs(x - product) for x, product in tests]
        return is_mostly(findings)

    def _shows_standard_errors(self) -> bool:
        """Whether the bracketed numbers after a printed table's estimates must be standard errors.

        They must if their sizes, the estimates' signs and the significance stars rule out both t
        statistics and p values.
        """
        cells = zip(self.effect.cells, self.effect.texts, strict=True)
        rows = [(*cell.values, "*" in text) for cell, text in cells if cell.form is Form.WITH_ERROR]
        is_no_p = any(error > (0.1 if has_star else 1) for _, error, has_star in rows)
        is_no_test = any(x < 0 or (has_star and error < 1.6) for x, error, has_star in rows)
        return is_no_p and is_no_test and all(error >= 0 for _, error, _ in rows)

    def _family_of_risks(self, ratios: set[str]) -> str:
        """The fit that gave this model's risk ratios; '' if nothing shows that they are of risks.

        `ratios` are the kinds of ratio that the table names. A Poisson fit is the modified one if
        its errors are robust and its ratios are of risks.
        """
        text = f"{self.effect.title}\n{self.notes}"
        named = [name for name, sign in words.FITS_OF_RISKS.items() if re.search(sign, text, re.I)]
        is_poisson = re.search(r"(?i)\bpoisson", text)
        if named and (
            ratios == {"risk_ratio"} or not re.search(r"(?i)\b(logi|cox|linear r)", text)
        ):
            return "risk_ratio" if is_poisson and "log_binomial" in named else named[0]
        if ratios != {"risk_ratio"} or words.OF_RATES.search(text) or "person_time" in self.columns:
            return ""
        is_of_risks = words.OF_RISKS.search(text)
        if is_poisson and words.ROBUST.search(text):
            is_of_risks = is_of_risks or re.search(r"(?i)relative.risk", text)
            return "modified_poisson" if is_of_risks else "modified_poisson or poisson"
        if is_of_risks and not re.search(r"(?i)\blogi", text):
            return "modified_poisson or poisson" if is_poisson else "risk_ratio"
        return ""

    @property
    def family(self) -> str:
        """The families that this model of a printed table may belong to, joined by `or`.

        They are inferred from the headers and notes: odds ratios mean `logistic`, for example. The
        result is '' for a paper's plain coefficients with no hint of a family.
        """
        ratios = _ratios_named([self.effect.title])
        ratios = ratios or (_ratios_named(self.notes.splitlines()) if self.is_ratio else set())
        allowed = FAMILIES_OF_RATIO["ratio"] if self.is_ratio else words.ANY_FAMILY
        allowed = FAMILIES_OF_RATIO[min(ratios)] if len(ratios) == 1 else allowed
        if "risk_ratio" in allowed and (of_risks := self._family_of_risks(ratios)):
            return of_risks
        signs = words.FAMILIES_IN_NOTES
        noted = [name for name, sign in signs.items() if re.search(f"(?i){sign}", self.notes)]
        if "cox" in noted and allowed == "logistic" and "logi" not in self.notes.lower():
            return "logistic or cox"  # Some call a hazard ratio OR.
        signs = {name: sign for name, sign in signs.items() if name in allowed}
        noted = [name for name in noted if name in signs]
        noted = [named] if (named := words.first_named(signs, self.effect.title)) else noted
        # A paper's plain coefficients are of least squares, but a program's may be of any fit.
        titles = [column.title for column in self.columns.values()]
        is_by_program = self.effect.kind == "unnamed" or "std.error" in titles
        is_open = ratios or self.is_ratio or is_by_program or self._having("z", "wald")
        return " or ".join(noted) or (allowed if is_open else "")

    @property
    def coverage(self) -> str:
        """The coverage of the model's intervals, such as `95%`, or '' if the table gives none.

        It is read from a header such as `95% CI` or `2.5 %`, or else from a note.
        """
        low = self.columns.get("low", self.effect).title
        # The lower tail's probability, as in R's `2.5 %` and statsmodels' `[0.025`.
        if tail := re.search(r"(?<![\d.])([0-5](?:\.\d)?) ?%$|\[(0\.0\d+)$", low):
            return f"{100 - 2 * float(tail[1] or 100 * float(tail[2])):g}%"
        header = " ".join(column.title for column in [self.effect, *self._having(*_ERRORS)])
        found = re.search(r"(?<![\d.])([89]\d) ?%", header)
        found = found or re.search(r"(?i)\b([89]\d) ?% ?(c\.?i|conf)", self.notes)
        return f"{found[1]}%" if found else ""

    def _estimate(self, key: str, column: Column, cell: Cell) -> dict[str, str] | None:
        """Name the numbers in a table's cell of an estimate or a bar, by the tidy table's columns.

        For example, `1.29 (1.08–1.53)` gives `ratio`, `low` and `high`. None is returned if the
        cell's form does not suit `key`, which is what its column holds.
        """
        names: tuple[str, ...] = _ENDS.get(key, (key,))
        if key in ("ratio", "estimate"):
            names = ("ratio" if column is self.effect and self.is_ratio else key,)
            names += (self.bracket or "standard_error",) if len(cell.numbers) in (2, 4) else ()
            names += _ENDS["interval"] if cell.form is Form.WITH_INTERVAL else ()
        is_misplaced = (cell.form is Form.PAIR) != (key == "interval")
        if is_misplaced or cell.form in (Form.TEXT, Form.FRACTION):
            return None
        if len(names) != len(cell.numbers):
            return None
        return dict(zip(names, cell.numbers, strict=True))

    def _keys(self, at: int) -> tuple[dict[str, str], str]:
        """Read one model's numbers in row `at` of a printed table, keyed by tidy column names.

        The text of an estimate's or a bar's cell that cannot be read is returned too, or else ''.
        """
        keys: dict[str, str] = {}
        garbled = ""
        for key, column in self.columns.items():
            cell, text = column.cells[at], column.texts[at].strip()
            if key == "p_value":
                is_p = cell.form is Form.SINGLE and 0 <= cell.values[0] <= 1
                own = {key: cell.numbers[0]} if is_p else {}
            elif key not in ("ratio", "estimate", *BARS):
                own = _description(key, column, cell)
            elif key == "estimate" and has_unclear_sign(text):
                own, garbled = {}, text
            elif (estimate := self._estimate(key, column, cell)) is not None:
                own = estimate
            else:
                is_word = not re.search(r"\d", text) and not words.has_kind(text, EFFECTS)
                is_one = key == "interval" and cell.values == [1]
                is_mark = is_one or cell.form in (Form.REFERENCE, Form.BLANK)
                garbled = garbled if is_word or is_mark or key in ("t", "z", "wald") else text
                name = "ratio" if self.is_ratio else "estimate"
                own = {name: cell.numbers[0]} if column is self.effect and cell.numbers else {}
            keys = own | ({"p_value": cell.p_value} if cell.p_value else {}) | keys
        return keys, garbled

    def row(self, at: int) -> PrintedRow:
        """Read one model's numbers in row `at` of a printed table, and say what kind of row it is.

        It is an `estimate`, a `reference` level, a `dash` or `blank`. A ratio of 1 or a coefficient
        of 0 with no bar counts as a reference.
        """
        keys, garbled = self._keys(at)
        forms = {column.cells[at].form for column in self._having("ratio", "estimate", *_ERRORS)}
        nulls = [float(keys[k]) == null for k, null in (("ratio", 1), ("estimate", 0)) if k in keys]
        bars = ["standard_error", "low", "t", "z"]
        # Where p values are the only bars, 1.00 beside one is an estimate.
        if self.effect.form is Form.SINGLE and not self._having(*_ERRORS):
            bars.append("p_value")
        is_fixed = "standard_error" in self.columns and not float(keys.get("standard_error", 1))
        has_bar = keys.keys() & bars and not (is_fixed and "p_value" not in keys)  # as SAS prints
        if garbled or (nulls and (has_bar or not all(nulls))):
            return PrintedRow(keys, "estimate", garbled)
        if nulls or Form.REFERENCE in forms:
            return PrintedRow(as_reference(keys), "reference", "")
        return PrintedRow(keys, "dash" if Form.DASH in forms else "blank", "")


def as_reference(keys: dict[str, str]) -> dict[str, str]:
    """A copy of a tidy row's cells that marks it as a reference level.

    Its estimate and bars are dropped, and its counts are kept.
    """
    kept = {key: text for key, text in keys.items() if key not in ("estimate", *BARS)}
    return kept | {"ratio": "ref"}
