"""Read one row of a dose-response table: its dose, its log ratio with an error, and its counts."""

import math
from functools import cached_property

from datafree.dose_response.columns import has_usable_errors
from datafree.dose_response.study import Category
from datafree.study.printed import Coverage, Printed
from datafree.study.regression.cells import Cell, Form, decimal_mark, read_cell
from datafree.study.tables import Row, Table
from datafree.study.tables.delimited import ambiguous_mark
from datafree.support.errors import InputError, UnknownCoverageError

EMPTY = (Form.BLANK, Form.DASH)  # which include `NA` and `NR`
# A ratio is flagged if it is further from its interval's middle than this part of the half-width.
# Profile and exact intervals on a few cases are lopsided by less.
MOST_LOPSIDED = 0.25
# No study has a log ratio, or an error of one, beyond these. They keep the arithmetic finite.
LARGEST_LOG_RATIO, LEAST_ERROR = 30.0, 1e-6


def cause_of(error: InputError, table: Table) -> str:
    """A row's fault as a note gives it: without the file's name, and with its column's header."""
    cause, _, name, line = error.faults[0]
    column = f", column {table.title(name) or name!r}" if name else ""
    return f"row {line}{column}: {cause}"


def _rounding(*numbers: float) -> float:
    """Half a unit in the last decimal place of the finest of some numbers, printed together.

    Zeros at the end do not count, since a spreadsheet drops them.
    """
    return min(0.5, *(Printed.parse(f"{number:.12g}").rounding for number in numbers))


class RowReader:
    """Reads the rows of one table as categories. A row's fault is raised as an `InputError`."""

    def __init__(self, table: Table, coverage: Coverage | None) -> None:
        self.table, self.coverage = table, coverage
        self.estimates = "logrr" if table.has("logrr") else "rr"  # the column that is preferred
        self.has_errors = has_usable_errors(table)

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark in the cells that may hold several numbers."""
        return decimal_mark(row.text(name) for row in self.table.rows for name in ("rr", "ci"))

    def _cell(self, row: Row, name: str) -> Cell:
        """The form and numbers of one cell, which may be like `1.29 (1.08–1.53)` or `Ref.`."""
        return read_cell(row.text(name), self._mark)

    def _number(self, row: Row, name: str) -> float:
        """The one number in a cell; NaN if it is empty, or marks a reference."""
        if self._cell(row, name).form in (*EMPTY, Form.REFERENCE):
            return math.nan
        return row.number(name).value

    def has_estimate(self, row: Row) -> bool:
        """Whether a row has any ratio or log ratio, or a word in its place such as `Ref.`."""
        return any(self._cell(row, name).form not in EMPTY for name in ("logrr", "rr"))

    def _ratio_and_ends(self, row: Row) -> list[float]:
        """A row's ratio, and the two ends of its interval. Any that is missing is NaN."""
        whole, pair = self._cell(row, "rr"), self._cell(row, "ci")
        if whole.form == Form.WITH_INTERVAL and len(whole.values) == 3:
            return whole.values
        if pair.form == Form.PAIR:
            return [self._number(row, "rr"), *pair.values]
        if pair.form not in (*EMPTY, Form.REFERENCE):
            raise row.error("ci", f"{row.text('ci')[:40]!r} is not an interval like 1.08-1.53")
        return [self._number(row, name) for name in ("rr", "lb", "ub")]

    def _multiplier(self, row: Row) -> float:
        """How many standard errors there are in half of a row's interval."""
        if not (own := row.text("coverage") or self.coverage):
            raise UnknownCoverageError(
                f"{self.table.path}: what the intervals cover is never guessed; give --coverage,"
                " like 95%, or add a column 'coverage'",
                "--coverage",
            )
        try:
            return Coverage.parse(own).multiplier()
        except ValueError as error:
            raise row.error("coverage", str(error)) from None

    def _error_of_interval(
        self, row: Row, printed: list[float], are_ratios: bool, notes: list[str]
    ) -> tuple[float, float]:
        """The standard error of a log ratio from its interval, and that error's rounding.

        `printed` has the estimate and the two ends, which are ratios or else their logarithms. A
        lower end that was rounded to zero leaves the upper half. A lopsided interval is kept, with
        one of the `notes`.
        """
        middle, low, high = printed
        shown = f"{middle:.4g} ({low:.4g} to {high:.4g})"
        if not (low <= middle <= high and low < high) or (are_ratios and low < 0):
            raise row.error(self.estimates, f"{shown} is not an estimate within its interval")
        roundings = [_rounding(*printed)] * 3
        if are_ratios:
            ratios = middle, low or middle**2 / high, high
            roundings = [roundings[0] / ratio for ratio in ratios]
            middle, low, high = map(math.log, ratios)
        half, rounding = (high - low) / 2, sum(roundings[1:]) / 2
        if abs(middle - low - half) > MOST_LOPSIDED * half + roundings[0] + rounding:
            notes.append(f"row {row.line}: {shown} is lopsided; check it for a misprint")
        multiplier = self._multiplier(row)
        return half / multiplier, min(rounding, half) / multiplier

    def _standard_error(self, row: Row) -> float:
        """The standard error that a row gives its log ratio, itself or as a variance; else NaN."""
        if not self.has_errors:
            return math.nan
        if self.table.has("se"):
            return self._number(row, "se")
        variance = self._number(row, "vi")
        return math.copysign(abs(variance) ** 0.5, variance)

    def _log_ratio(self, row: Row, notes: list[str]) -> tuple[float, float, float]:
        """A row's log ratio, standard error and that error's rounding; zeros if it has no bar."""
        log_ratio, (ratio, *ends) = self._number(row, "logrr"), self._ratio_and_ends(row)
        if math.isnan(log_ratio):
            if ratio <= 0:
                raise row.error("rr", f"{ratio:g} is not a ratio, which is above zero")
            log_ratio = math.log(ratio)
        error = self._standard_error(row)
        has_interval = any(map(math.isfinite, ends)) and ends not in ([1, 1], [0, 0])
        # Where errors are given, `lower` and `upper` may be the ends of the reference's doses.
        has_interval &= not (self.has_errors and log_ratio == 0)
        if not (has_interval or abs(error) > 0):
            if abs(log_ratio) > 0:
                null = 0 if self.estimates == "logrr" else 1
                raise row.error(self.estimates, f"has no bar, and is not {null} as a reference is")
            return 0.0, 0.0, 0.0
        if not abs(log_ratio) < LARGEST_LOG_RATIO:
            cause = "is empty" if math.isnan(log_ratio) else "is beyond what any study finds"
            raise row.error(self.estimates, cause)
        if abs(error) > 0:
            return log_ratio, error, min(_rounding(log_ratio, error), error)
        # Beside a log ratio the ends may be on either scale. It is at their middle if they are
        # logarithms, and at least 1 below it if they are ratios.
        if self.estimates == "logrr" and not (min(ends) >= 0 and log_ratio < sum(ends) / 2 - 0.5):
            return log_ratio, *self._error_of_interval(row, [log_ratio, *ends], False, notes)
        printed = [ratio if ratio > 0 else math.exp(log_ratio), *ends]
        return log_ratio, *self._error_of_interval(row, printed, True, notes)

    def _count(self, row: Row, name: str, notes: list[str]) -> float:
        """One of a row's counts. If it cannot be read it is missing, and `notes` gets the cause."""
        # A count is a whole number, so the mark in one like 1,250 separates thousands.
        mark = ambiguous_mark(row.text(name))
        digits = row.text(name).replace(mark, "") if mark else ""
        if digits.isdecimal() and mark != self.table.decimal_mark("dose"):
            return float(digits)
        try:
            if (count := self._number(row, name)) < 0:
                raise row.error(name, "is negative")
        except InputError as error:
            notes.append(f"{cause_of(error, self.table)}; that count is taken as missing")
            return math.nan
        return count

    def category(self, row: Row, notes: list[str]) -> Category:
        """Read one row, and append any doubt about it to its study's `notes`."""
        dose = row.number("dose").value
        log_ratio, error, rounding = self._log_ratio(row, notes)
        if error and not LEAST_ERROR < error < LARGEST_LOG_RATIO:
            raise row.error("se", f"{error:g} cannot be the standard error of a log ratio")
        cases, n, controls, person_time = (
            self._count(row, name, notes) for name in ("cases", "n", "controls", "peryears")
        )
        size = next((each for each in (n, cases + controls, person_time) if each > 0), math.nan)
        return Category(row.line, dose, log_ratio, error, rounding, cases, size)
