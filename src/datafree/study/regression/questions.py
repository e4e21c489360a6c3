"""What a table's text cannot settle, and the user's answers to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from datafree.study.regression.vocabulary import BARS

# What each answer means, as a question lists it.
MEANINGS = {
    "levels": "if they are categories of one term, which exclude each other",
    "separate": "if they are separate terms",
    "pooled": "if it does, and so is a fit of its own",
    "together": "if they are the terms of one model",
    "apart": "if each term was fitted on its own",
    "fit": "if another fit starts here",
    "floated": "if it is the reference of floating risks",
    "ordinary": "if the estimates and their errors are ordinary ones",
    "matched": "if it is a conditional logistic fit to matched sets",
    "intercept": "if it is the variance of the intercept between the groups",
    "reference": "if they are against one already",
    "estimate": "to keep only its estimate",
    "omit": "to leave it out",
    "standard_error": "for a standard error",
    "t": "for a t or z",
    "p_value": "for a p value",
    "decimal": "if they are decimal commas",
    "thousands": "if they mark thousands",
    "original": "if they are in the original units, and have yet to be divided by the step",
    "steps": "if the coefficient is per 1 of them as they stand",
}


class Question(str):
    """A sentence that names a line, says what is unclear in it, and lists the possible answers."""

    line: int
    doubt: str  # what is unclear
    answer: str  # the user's, or '' while it is open
    answers: tuple[str, ...]  # none, if a program printed a kind of fit that is not supported
    fits: set[str]  # the names of those that it stops; none if it stops all

    @property
    def place(self) -> str:
        """The place of its answer in a study. The last part tells one line's questions apart."""
        return f"regression.answers.{self.line}.{min(self.answers)}"


@dataclass(eq=False)
class TidyRow:
    """One row of the tidy table, with its numbers as they were printed."""

    line: int
    term: str
    level: str | None
    keys: dict[str, str]
    # The parts of its fit's name. The first is empty if no heading names the fit.
    fit_parts: tuple[str, ...] = ("",)
    garbled: str = ""  # a cell of its estimate that cannot be read
    headings: tuple[str, ...] = ()  # those above it, which may tell fits apart
    # A correction names the row by its line, as `5`, or as `5/2` if it is that line's second.
    address: str = ""
    as_read: dict[str, str] = field(default_factory=dict)  # its cells before any correction
    unit: str = ""  # of its summaries, `original` or `steps`, if its coefficient is per a step

    @property
    def fit(self) -> str:
        """The name of the row's fit, such as `Model 2: Women: per SD`. Equal names are one fit."""
        return ": ".join(self.fit_parts)

    def name_model(self, name: str) -> None:
        """Put the model's `name`, from a printed table's header, first in this row's fit name.

        That tells apart the fits of models that are printed side by side.
        """
        self.fit_parts = (name, *dropwhile(lambda part: not part, self.fit_parts))

    def split_off(self, *qualifiers: str) -> None:
        """Move this row of a tidy table to a separate fit, by adding `qualifiers` to its fit name.

        Rows belong to one fit only if their fit names are equal.
        """
        self.fit_parts += qualifiers

    @property
    def label(self) -> str:
        """The row's term and level, by which a tidy table's other cells refer to it."""
        return " ".join(filter(None, (self.term, self.level)))

    @property
    def is_unadjusted(self) -> bool:
        """Whether the row's fit is crude, or `perhaps crude`: adjusted for little or nothing."""
        return self.keys.get("adjustment", "").endswith("crude")

    @property
    def is_reference(self) -> bool:
        return self.keys.get("ratio") == "ref"

    @property
    def has_bar(self) -> bool:
        return any(key in self.keys for key in BARS)

    def number(self, key: str) -> float:
        """The number in this tidy row's column `key`; zero if it is absent or marks a reference."""
        return float(self.keys.get(key, "ref").replace("ref", "0"))


def grouped(entries: list[TidyRow], attribute: str) -> dict[str, list[TidyRow]]:
    """Group tidy rows by their `fit` or their `term`, keeping their order."""
    groups: dict[str, list[TidyRow]] = {}
    for entry in entries:
        groups.setdefault(getattr(entry, attribute), []).append(entry)
    return groups


@dataclass
class Inquiry:
    """The questions that reading one grid raises, and the user's answers to them."""

    answers: dict[int, list[str]]  # the user's, by line
    used: set[tuple[int, str]] = field(default_factory=set)
    _asked: dict[tuple[int, str], tuple[Question, list[TidyRow]]] = field(default_factory=dict)

    def ask(
        self, line: int, doubt: str, answers: Sequence[str], about: Sequence[TidyRow] = ()
    ) -> str:
        """Get the user's answer to a question about an unclear `line` of a printed table.

        `doubt` says what is unclear, and `answers` are the choices. If the study gives one of them,
        it is marked as used and returned. Otherwise the question stays open, and the first choice
        is returned so that reading can go on. An open question blocks the use of the fits whose
        rows it is `about`, or of all fits if it names no rows.
        """
        answer = next((word for word in self.answers.get(line, ()) if word in answers), "")
        if answer:
            self.used.add((line, answer))
        choices = ", or ".join(f"`{word}` {MEANINGS[word]}" for word in answers)
        question = Question(f"line {line}: {doubt}" + (f" Answer {choices}." if answers else ""))
        question.line, question.doubt = line, doubt
        question.answers, question.answer = tuple(answers), answer
        question, rows = self._asked.setdefault((line, doubt), (question, []))
        rows.extend(about)
        return answer or next(iter(question.answers), "")

    def questions(self) -> list[Question]:
        """All that was asked about a printed table, in order of line, whether answered or not.

        Each question's `fits` is set to the names of the fits that need its answer.
        """
        for question, about in self._asked.values():
            question.fits = {entry.fit for entry in about}
        return sorted((each for each, _ in self._asked.values()), key=lambda each: each.line)
