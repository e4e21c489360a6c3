"""Which rows of one model are the levels of a term, and which are terms of their own."""

import math
import re
from dataclasses import dataclass
from itertools import accumulate, takewhile

from datafree.study.regression import vocabulary as words
from datafree.study.regression.columns import is_mostly
from datafree.study.regression.labels import Known, are_alike, likeness, stem_of
from datafree.study.regression.models import as_reference
from datafree.study.regression.outline import MOST_LEVELS, Heading
from datafree.study.regression.questions import Inquiry, TidyRow

Group = tuple[Heading | None, list[TidyRow]]  # rows that follow each other under one heading

# Two labels, joined by a space, that exhaust a term: `yes no` and `male female`.
_OPPOSITES = re.compile(r"(?i)yes no|no yes|((fe)?males? ?|(wo)?men ?|[fm] ?){2}")
# A label that usually ends a term's levels: `other`, `≥65`, `65+` and `65 and over`.
_LAST_LEVEL = re.compile(r"(?i)others?|both|unknown|missing|[<>≤≥].*|.*(\d\+|over|above|more)")
# The label of a continuous term: `Age (years)` and `Weight, per kg`.
_A_NUMBER = re.compile(r"(?i)(age|bmi)\b\D*|[^\d<>≤≥]*\b(per|continuous)\b.*")


def _running_totals(entries: list[TidyRow]) -> list[float]:
    """The cumulative numbers of subjects in a table's first two rows, first three, and so on.

    A term's levels add up to the sample size, so these show where its levels end. The list stops at
    the first row that has no count.
    """
    counts = (e.number("n") or e.number("events") + e.number("controls") for e in entries)
    return list(accumulate(takewhile(bool, counts)))[1:]


def _has_own_variance(entry: TidyRow) -> bool:
    """Whether a printed ratio's interval looks like that of a floating absolute risk.

    The variance of its logarithm is then about 1 divided by the events in its own row, with no
    share from the reference level.
    """
    low, high = entry.number("low"), entry.number("high")
    events = entry.number("events")
    # A 95% interval is 3.92 standard errors wide.
    return 0 < low < high and 0.8 < (math.log(high / low) / 3.92) ** 2 * events < 1.3


def _pools_others(entry: TidyRow, levels: list[TidyRow]) -> bool:
    """Whether a level in a printed table is the union of other `levels` of its term.

    An example is `AG + GG` beside `AG` and `GG`, which cannot all be in one fit. It is recognised
    by its label, or by counts that are the sum of its neighbours'.
    """
    others = [each for each in levels if each is not entry and not each.is_reference]
    parts = set(re.split(r" ?[+/&,] ?| and | or ", str(entry.level)))
    counts = [key for key in words.COUNTS if entry.number(key)]
    is_listed = len(parts) > 1 and parts <= {each.level for each in others}
    if is_listed or (len(others) > 1 and words.POOLED_LEVEL.fullmatch(str(entry.level))):
        return True
    at = levels.index(entry)
    sides = (levels[:at][::-1], levels[at + 1 :])
    runs = [side[:end] for side in sides for end in range(2, min(len(side), MOST_LEVELS) + 1)]
    return bool(counts) and any(
        all(sum(each.number(key) for each in run) == entry.number(key) for key in counts)
        for run in runs
        if not any(each.is_reference for each in run)
    )


def _make_levels(run: list[TidyRow], term: str, fallback: str) -> None:
    """Relabel consecutive tidy rows, in place, as the levels of one categorical term.

    Each row's label becomes its level. The term is named `term`, or else by the text that all the
    labels start with, or else `fallback`.
    """
    stem = "" if term else stem_of([entry.term for entry in run])
    name = term or stem.strip(" :,_([=") or fallback or f"{run[0].term} etc."
    for entry in run:
        label = found[1] if (found := words.VERSUS.fullmatch(entry.term)) else entry.term
        label = label.removeprefix(stem)
        entry.term, entry.level = name, label.rstrip("])") if stem[-1:] in ("(", "[") else label


@dataclass
class LevelGrouper:
    """A sorter of one model's rows into terms and levels. A row's `term` starts as its label."""

    groups: list[Group]
    title: str  # the header of the labels, unless it is a word such as `Variable`
    factors: set[int]  # the lines of the headings that have a reference in any model
    says_floated: bool
    known: Known
    inquiry: Inquiry

    def assign(self) -> None:
        """Decide which rows of a printed regression table are the levels of a categorical term.

        Each tidy row's `term` and `level` are set in place, one heading's rows at a time.
        """
        self.totals = [_running_totals(rows) for _, rows in self.groups]
        for heading, entries in self.groups:
            rows = [e for e in entries if not (e.level or words.INTERCEPT.fullmatch(e.term))]
            # A heading over all the rows and their intercept names the outcome.
            is_first = entries is self.groups[0][1] or entries[0] not in rows
            is_outcome = rows != entries and is_first
            is_outcome = is_outcome and not any(entry.is_reference for entry in rows)
            if heading and heading.heads != "terms" and not (is_outcome or entries[0].level):
                self._assign_group(rows, heading.label, heading)
            elif rows:
                self._assign_group(
                    rows, self.title if len(self.groups) == 1 or not heading else "", None
                )

    def _assign_group(self, rows: list[TidyRow], term: str, heading: Heading | None) -> None:
        """Set the term and the level of the rows under one heading of a printed regression table.

        The rows are cut into consecutive runs, each of which is one term: a single row, or the
        levels of a categorical term. `term` is the name that the heading offers for the first run.
        A row for a trend across the levels is moved to a fit of its own.
        """
        self._find_barred_reference(rows, term)
        references = sum(entry.is_reference for entry in rows)
        for entry in [e for e in rows if words.TREND.fullmatch(e.term) or not e.term]:
            if term or references:  # A trend over a term's levels is a fit of its own.
                names = [term, entry.term] if term and self.groups[1:] else [entry.term]
                if len(rows) > 1:
                    entry.split_off(*names)
                entry.term = f"{term} {entry.term}".strip()
                rows.remove(entry)
        if not rows:
            return
        is_mixed = any(_A_NUMBER.fullmatch(entry.term) for entry in rows) or references > 1
        if heading:
            has_levels = references or self._has_levels(heading, rows)
            is_firm = not (heading.is_loose or is_mixed)
        else:
            has_levels, is_firm = references, False
        term = term if has_levels and not _A_NUMBER.fullmatch(rows[0].term) else ""
        runs = [rows if term and is_firm else rows[:1]]
        for entry in rows[len(runs[0]) :]:
            if self._continues(rows, runs[-1], entry, "" if runs[1:] else term):
                runs[-1].append(entry)
            else:
                runs.append([entry])
        for run, name in zip(runs, [term] + [""] * len(runs), strict=False):
            if run[1:] or (name and (heading or run[0].is_reference)):
                _make_levels(run, name, "" if runs[1:] else self.title or "exposure")
                self._split_pooled(run)

    def _split_pooled(self, levels: list[TidyRow]) -> None:
        """Move a level that is the union of others, like `AG + GG`, to a separate fit.

        Overlapping levels of a term cannot have been in one regression. The user is asked to
        confirm each case.
        """
        for entry in [e for e in levels if not e.is_reference and _pools_others(e, levels)]:
            doubt = f"{entry.level!r} may pool other levels of {entry.term!r}."
            if self.inquiry.ask(entry.line, doubt, ("pooled", "levels"), levels) == "pooled":
                entry.split_off(str(entry.level))

    def _find_barred_reference(self, rows: list[TidyRow], term: str) -> None:
        """Mark a row of a printed table as the reference level although it has an interval.

        That is a ratio printed as 1.00 (1.00–1.00), or the reference of floating absolute risks,
        where every level has an interval. The row is changed in place; in doubt, the user is asked.
        """
        if len(rows) < 2 or any(entry.is_reference for entry in rows):
            return
        first = next((e for e in rows if e.number("ratio") == 1 and "low" in e.keys), None)
        if not first or "p_value" in first.keys or words.LIKE_A_TERM.fullmatch(first.term):
            return
        is_level = words.LIKE_A_LEVEL.fullmatch(first.term)
        if first.number("low") == first.number("high"):
            first.keys = as_reference(first.keys) if is_level else first.keys
        elif self.says_floated or all(map(_has_own_variance, rows)):
            first.keys["ratio"] = "ref"
        elif first is rows[0] and (term or is_level):
            doubt = f"{first.term!r} has a ratio of 1 and an interval."
            if self.inquiry.ask(first.line, doubt, ("ordinary", "floated"), rows) == "floated":
                first.keys["ratio"] = "ref"

    def _has_levels(self, heading: Heading, rows: list[TidyRow]) -> bool:
        """Whether the rows under a printed table's heading are a term's levels, or separate terms.

        It is for rows among which no reference level is printed. The labels and the study's inputs
        decide; if they cannot, a question is put to the user.
        """
        labels = [entry.term for entry in rows]
        is_stated = heading.heads == "levels" or self.known.categories(heading.label)
        # Where other terms print their reference, a column of levels may hold terms too.
        is_in_column = heading.heads == "a column of levels" and not self.factors
        # Without indentation, rows that follow another heading's may be beyond this one's reach.
        first = next(own for each, own in self.groups if each == heading)
        is_within = rows[0] in first or not heading.is_loose
        if is_within and (is_stated or is_in_column or heading.line in self.factors):
            return True
        like_levels = [bool(words.LIKE_A_LEVEL.fullmatch(label)) for label in labels]
        if len(rows) == 1:
            return like_levels[0] or bool(words.VERSUS.fullmatch(labels[0]))
        chance = likeness(*labels[:2])
        if chance == "certain" or (chance and words.VERSUS.fullmatch(labels[0])):
            return True
        # Terms come again under the heading of each fit, and levels seldom do.
        others = {e.level or e.term for _, own in self.groups if rows[0] not in own for e in own}
        is_repeated = is_mostly(label in others for label in labels) and not is_mostly(like_levels)
        if is_repeated or None not in map(self.known.categories, labels):
            return False
        is_section = bool(self.factors or words.SECTION.search(heading.label))
        is_section = is_section or any(map(words.LIKE_A_TERM.fullmatch, labels))
        is_factor = any(like_levels) or words.FACTOR.search(heading.label) or chance
        answers = ["levels", "separate"]
        if not (all(like_levels) or (is_factor and not is_section)):
            answers.reverse()
        doubt = f"the rows under {heading.label!r} have no reference."
        return self.inquiry.ask(heading.line, doubt, answers, rows) == "levels"

    def _counted_levels(self, rows: list[TidyRow]) -> list[TidyRow]:
        """Find where a term's levels end in a printed table, by their counts of subjects.

        The result is the leading `rows` whose counts add up to the study's sample size, or to a
        running total under another heading. It is empty if none do.
        """
        pairs = zip(self.groups, self.totals, strict=True)
        others = {total for (_, own), totals in pairs if rows[0] not in own for total in totals}
        totals = enumerate(_running_totals(rows), start=2)
        count = max((k for k, n in totals if n in others or n == self.known.points), default=0)
        return rows[:count]

    def _continues(
        self, rows: list[TidyRow], run: list[TidyRow], entry: TidyRow, term: str
    ) -> bool:
        """Whether a printed table's row `entry` is one more level of the term just above it.

        `run` holds that term's rows so far, and `term` is its name if a heading or a header gives
        one. `rows` are all those under the heading. If the labels, the counts and the study's
        inputs do not settle it, a question is put to the user.
        """
        label, last = entry.term, run[-1].term
        has_reference = any(each.is_reference for each in run)
        rest = rows[rows.index(entry) :]
        awaits_reference = not has_reference and any(each.is_reference for each in rest)
        if entry.is_reference:
            return not has_reference and bool(term or are_alike(label, last))
        if listed := self.known.categories(term):
            return label in listed
        if has_reference and not run[1:] and (term or run[0] is rows[0]):
            return True
        if self.known.categories(label) is not None or "mean" in entry.keys:
            return False
        chance = likeness(last, label)
        if has_reference or term:
            if counted := self._counted_levels(rows[rows.index(run[0]) :]):
                return entry in counted
            if chance == "certain" or are_alike(last, label):
                return True
            if _OPPOSITES.fullmatch(f"{last} {label}") and not run[1:]:
                return True
            is_whole = _OPPOSITES.fullmatch(" ".join(each.term for each in run))
            if is_whole or (words.LIKE_A_TERM.fullmatch(label) and not awaits_reference):
                return False
            may_have_ended = _LAST_LEVEL.fullmatch(last) or (run[1:] and run[-1].is_reference)
            chance = "possible" if may_have_ended else "likely"
            is_alone = term == self.title and len(self.groups) == 1 and rows[0].is_reference
            is_unfinished = awaits_reference and term != self.title
            if chance == "likely" and term and (is_alone or is_unfinished):
                return True
        elif (awaits_reference or run[1:]) and are_alike(last, label) and chance == "likely":
            return True
        if chance in (None, "certain"):
            return bool(chance)
        answers = ("levels", "separate") if chance == "likely" else ("separate", "levels")
        doubt = f"{last!r} and {label!r} may be levels of one term."
        return self.inquiry.ask(entry.line, doubt, answers, [entry]) == "levels"
