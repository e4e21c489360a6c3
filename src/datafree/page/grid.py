"""A pasted table as rows of a form: its fits, its cells to correct, its questions and subjects.

An edited cell becomes one of the study's `corrections`, and a choice one of its `answers`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from datafree.page.rows import Field, Key, Row, Typed, fields
from datafree.results.table_words import facts_of
from datafree.study.regression.questions import MEANINGS, Question, TidyRow
from datafree.study.regression.terms import name_of
from datafree.study.regression.tidy import OF_SUBJECTS, ROW_KEYS
from datafree.study.regression.translate import TEXT, chosen_fit, pasted_table
from datafree.study.regression.vocabulary import INTERCEPT
from datafree.study.survival_curves import CURVES
from datafree.support.errors import InputError

PASTED: Key = ("regression", "text")
FIT: Key = ("regression", "fit")
BY_LINE = ANSWERS, CORRECTIONS = ("regression", "answers"), ("regression", "corrections")
MOST_ROWS_OF_ALL_FITS = 40  # that are shown until one fit is chosen
OF_LEVELS = ("n", "events", "dose")
OF_NUMBERS = ("n", "events", "mean", "sd", "median", "quartiles")
ABOUT_SUBJECTS = (
    "Fill in what the paper's first table tells: how many subjects (`n`) and `events` each category"
    " or yes/no term had, and the `mean` and `sd` of each number, or its `median` and `quartiles`"
    " (as in 110 to 140). A row may be left empty."
)


def is_another_table(old: str, new: str) -> bool:
    """Whether a text takes the place of a table, and is no edit of it: most rows are new."""
    before, after = ({line for line in t.split("\n") if re.search(r"\d", line)} for t in (old, new))
    return len(before) > 1 and 2 * len(before & after) < max(min(len(before), len(after)), 1)


def following_lines(typed: Typed, text: str) -> Typed:
    """What was typed, for a table that is now `text`: answers and corrections follow their lines.

    They go with lines that are deleted or replaced together. An edited line keeps its answers
    and its subjects, but its new text prevails over any other correction.
    """
    changes = SequenceMatcher(None, typed.get(PASTED, "").split("\n"), text.split("\n"))
    moved = {
        str(old + offset + 1): (str(new + offset + 1), change == "equal")
        for change, old, old_end, new, new_end in changes.get_opcodes()
        if change == "equal" or old_end - old == new_end - new == 1
        for offset in range(old_end - old)
    }
    kept = {key: value for key, value in typed.items() if key[:2] not in BY_LINE}
    for key in [key for key in typed if key not in kept]:
        line, slash, row = str(key[2]).partition("/")
        line, is_same = moved.get(line, ("", False))
        if line and (is_same or key[:2] == ANSWERS or key[-1] in OF_SUBJECTS):
            kept[*key[:2], line + slash + row, *key[3:]] = typed[key]
    return kept


def _has_subjects(entry: TidyRow) -> bool:
    """Whether a row is a covariate's, and not an intercept or a survival curve's own parameter."""
    is_of_curve = "program" in entry.keys and any(c.parameter_named(entry.term) for c in CURVES)
    return not (is_of_curve or INTERCEPT.fullmatch(entry.term))


def _cells(entry: TidyRow, columns: Sequence[str]) -> tuple[Field, ...]:
    """A tidy row's cells in some columns. Each shows what was read, until it is edited."""
    label = " ".join(entry.as_read.get(key, "") for key in ("term", "level")).strip()
    return tuple(
        Field(
            (*CORRECTIONS, entry.address, key),
            f"{key} of {label}",
            default=entry.as_read.get(key, ""),
        )
        for key in columns
    )


def _header(words: str, columns: Sequence[str]) -> Row:
    return Row("header", words, tuple(Field((key,), key) for key in columns))


class Grid:
    """A pasted table as it is read, with the user's answers and corrections."""

    def __init__(self, content: dict[str, Any], typed: Typed) -> None:
        """Read the table in a study's `content`, or raise an `InputError` if it has no row."""
        answers: dict[str | int, list[str]] = {}
        corrections: dict[str | int, dict[str | int, str]] = {}
        for key, value in typed.items():
            if key[:2] == ANSWERS:
                answers.setdefault(key[2], []).append(value)
            elif key[:2] == CORRECTIONS:
                corrections.setdefault(key[2], {})[key[-1]] = value.strip()
        edited = content["regression"] | {"answers": answers, "corrections": corrections}
        self.given, self.table = pasted_table(content | {"regression": edited})
        self.typed, self.fit, self.entries = typed, None, self.table.entries[:MOST_ROWS_OF_ALL_FITS]
        with suppress(InputError):  # The study's check asks for the choice.
            self.fit = chosen_fit(self.table, self.given, TEXT)
            self.entries = [entry for entry in self.table.entries if entry.fit == self.fit]

    def edits(self) -> dict[str, Any]:
        """The study's `answers` and `corrections`: those that the table has a use for, as it is."""
        answers: dict[str, list[str]] = {}
        for question in (each for each in self.table.asked if each.answer):
            answers.setdefault(str(question.line), []).append(question.answer)
        typed = self.given.corrections
        corrections = {
            e.address: typed[e.address] for e in self.table.entries if e.address in typed
        }
        return {k: v for k, v in {"answers": answers, "corrections": corrections}.items() if v}

    def _question(self, question: Question) -> Row:
        """A question with its answers to choose from. A line may have several questions."""
        line = (*ANSWERS, str(question.line))
        given = (k for k, word in self.typed.items() if k[:3] == line and word in question.answers)
        options = tuple((word, f"{word}, {MEANINGS[word]}") for word in question.answers)
        key = next(given, (*line, min(question.answers)))
        answer = Field(key, f"Answer on line {question.line}", "radio", options)
        return Row(
            "question", f"Line {question.line}: {question.doubt}", (answer,), (question.place,)
        )

    def estimates(self) -> Iterator[Row]:
        """Yield the choice of fit, and the rows that were read, with each question at its line."""
        yield Row("heading", "What was read")
        if len(self.table.fits) > 1 or self.given.fit:
            usual = "" if self.given.fit else self.fit or ""  # the only one that is adjusted
            names = (("", usual), *((name, name) for name in self.table.fits if name != usual))
            yield fields(Field(FIT, "Which fit", "list", names))
        filled = {key for entry in self.entries for key in entry.as_read} - {*OF_SUBJECTS}
        columns = ["term", "level", *(key for key in ROW_KEYS if key in filled)]
        asked = [each for each in self.table.asked if each.answers]
        for name in dict.fromkeys(entry.fit for entry in self.entries):
            own = [entry for entry in self.entries if entry.fit == name]
            yield Row("aside", facts_of(name, own[0]))
            yield _header("line", columns)._replace(owner=name)
            rows = [
                (e.line, Row("cells", str(e.line), _cells(e, columns), (f"{TEXT}.{e.line}",)))
                for e in own
            ]
            rows += [(q.line, self._question(q)) for q in asked if name in q.fits or not q.fits]
            yield from (row for _, row in sorted(rows, key=lambda pair: pair[0]))
        if self.fit is None and len(self.entries) < len(self.table.entries):
            yield Row("aside", "Choose a fit to see all its rows.")
        if self.table.ignored:
            yield Row("folded", "\n".join(["Lines that gave no row", *self.table.ignored]))

    def subjects(self) -> Iterator[Row]:
        """Yield a row for each covariate or category of the chosen fit, for its subjects."""
        entries = list(filter(_has_subjects, self.entries)) if self.fit is not None else []
        wanted = {
            key for e in entries for key in (*(OF_LEVELS if e.level else OF_NUMBERS), *e.as_read)
        }
        if columns := [key for key in OF_SUBJECTS if key in wanted]:
            yield Row("aside", ABOUT_SUBJECTS)
            yield _header("term", columns)
        for entry in entries:
            places = f"inputs.{name_of(entry.term)}", f"{TEXT}.{entry.line}"
            yield Row(
                "cells",
                entry.term + (f": {entry.level}" if entry.level else ""),
                _cells(entry, columns),
                places,
            )
