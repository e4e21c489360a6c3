"""Reading a table of coefficients into a tidy table, with a question for whatever is unclear.

A file may be split into cells in several ways, each of which gives a *grid*. A grid's *records* are
its lines' numbers with their cells. The *tidy table* has a row for each coefficient or reference
level, with its fit, its term and its level.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from reprlib import repr as brief

from datafree.study.documents import check
from datafree.study.regression import vocabulary as words
from datafree.study.regression.body import BodyReader
from datafree.study.regression.coefficient_rows import RegressionTable
from datafree.study.regression.grids import read_grids
from datafree.study.regression.grouped_printouts import find_printout
from datafree.study.regression.labels import Known
from datafree.study.regression.layout import GridParts, find_layout, with_terms_down
from datafree.study.regression.notes import read_marks, read_notes
from datafree.study.regression.printed_table import PrintedTable
from datafree.study.regression.printouts import Printout, ask_about_coding, refusal
from datafree.study.regression.questions import Inquiry, Question, TidyRow, grouped
from datafree.study.regression.steps import ask_about_steps
from datafree.study.regression.survival_printouts import SurvivalPrintout, survival_printouts
from datafree.study.regression.tidy import (
    OF_SUBJECTS,
    ROW_KEYS,
    TidyTable,
    checked_row,
    correct,
    tidy_entries,
)
from datafree.study.tables.headers import Record, quoted
from datafree.support.errors import Fault, InputError
from datafree.support.files import user_path

# A short label, and then only numbers of which two or more have decimals: `Age 1.05 (1.01-1.09)`.
_LIKE_A_ROW = re.compile(r"[^=:]{1,60}?(\d[.,·]\d+(?:\W|to){1,6}+\d*[.,·]\d[\W\d]*+(to[\W\d]*+)?)")
NO_ESTIMATES = "no column holds estimates under a header such as `OR (95% CI)`, `HR` or `β (SE)`"


def _problem(entry: TidyRow) -> str | None:
    """Why a tidy row's numbers are unreadable or contradict each other; None if they are sound."""
    if entry.garbled:
        return f"{brief(entry.garbled)} cannot be read"
    try:
        row = checked_row(entry, "")
    except InputError as error:
        return str(error.faults[0]._replace(line=None))
    return row.problem() or row.lopsidedness()


class Reading:
    """One attempt to read a file, from one grid of its cells: the tidy rows and the questions."""

    def __init__(
        self, records: list[Record], given: RegressionTable, known: Known, printout: Printout | None
    ) -> None:
        """Try to read a regression table from one way of splitting its file into cells, `records`.

        This finds the tidy rows, the questions for the user, and any problem in each row's numbers.
        `given` holds the study's answers, corrections and chosen columns, `known` what is known of
        the inputs, and `printout` a program's text around the table, if there is any.
        """
        self.records, self.inquiry = records, Inquiry(given.answers)
        self.reasons: dict[int, str] = {}  # why lines gave no row
        self.summarised = known.summarised
        tidy = tidy_entries(records, known)
        self.entries = tidy or []
        read_marks(self.entries, known, self.inquiry)
        if printout:  # Its statements, such as `Time: 17:10`, are no rows.
            whole = printout.asides | {n for n, cells in records if cells[0].strip().endswith(":")}
            records = [(n, ["  ".join(cells)] if n in whole else cells) for n, cells in records]
        if tidy is None and (layout := find_layout(records)):
            self._read_tables(layout, given.columns, known)
            self._read_notes(layout, known, printout)
        self.faults = correct(self.entries, given.corrections)
        self.problems = {entry: _problem(entry) for entry in self.entries}

    def _read_tables(self, layout: GridParts, chosen: dict[str, str], known: Known) -> None:
        """Add the tidy rows of every printed table in a grid to `self.entries`.

        For the user's information, `self.reasons` records why each other line gives no row.
        """
        self.reasons = {line: "was read with the line above" for line, _ in self.records}
        self.reasons |= {line: "is outside the table" for line, _ in layout.notes}
        self.reasons |= {line: "has no estimate" for line, _ in layout.body}
        self.reasons |= {line: "is a header" for line, _ in layout.header}
        for table in self._stacked_tables(layout, chosen):
            self._read_table(table, known)

    def _stacked_tables(self, layout: GridParts, chosen: dict[str, str]) -> Iterator[PrintedTable]:
        """Yield the printed tables that stand under one another in a grid; usually just one.

        The grid is first read whole, since a later header is known by lying in a column of
        estimates. Each part then finds its own columns, which may hold other things. The study's
        `chosen` columns are those of the first part.
        """
        whole = PrintedTable(with_terms_down(layout), chosen, self.inquiry)
        is_turned = whole.layout is not layout  # Its categories ran across the columns.
        headers = {} if is_turned else whole.later_headers()
        if not headers:
            yield whole
            return
        starts = []
        for at, is_alike in headers.items():
            line, cells = layout.body[at]
            doubt = "the header comes again."
            if is_alike and self.inquiry.ask(line, doubt, ("fit", "together")) == "together":
                layout.body[at] = line, cells[:1]
            else:
                starts.append(at)
        for index, part in enumerate(layout.split_at(starts)):
            yield PrintedTable(part, {} if index else chosen, self.inquiry)

    def _read_table(self, table: PrintedTable, known: Known) -> None:
        """Read one printed table into tidy rows, and add them to `self.entries`.

        A fit is renamed if an earlier table of the file has taken its name. The reason why each
        heading, header or statistic gives no row is recorded for the user.
        """
        body = BodyReader(table, known, self.inquiry)
        entries = body.read()
        taken = {entry.fit for entry in self.entries}
        if self.entries and not entries:
            self.inquiry.ask(table.top, "another table starts here, with no estimates.", ("omit",))
        for entry in entries:
            if entry.fit in taken:
                entry.split_off(f"from line {table.top}")
        self.entries += entries
        self.reasons |= {h.line: "is a heading" for item in body.items for h in item.headings}
        self.reasons |= {body.body[at][0]: "is a statistic of the fit" for at in body.statistics}
        self.reasons |= {line: "is a header" for line, _ in table.layout.header}
        if table.unread:
            self.reasons[table.top] += f"; not read: {quoted([c.title for c in table.unread])}"

    def _read_notes(self, layout: GridParts, known: Known, printout: Printout | None) -> None:
        """Use the notes or the printout around a regression table to complete and check its rows.

        A printout adds its family and statistics to the tidy rows. Questions are raised about
        effect coding, splines, notes that name an unsupported kind of fit, and stray lines that
        look like rows.
        """
        ask_about_coding(self.entries, "ChiSq" in str(layout.header), known, self.inquiry)
        if printout:
            last = max(line for line, _ in layout.header + layout.body)
            printout.add_to(self.entries, range(layout.header[-1][0], last + 1), self.inquiry)
            self.reasons |= dict.fromkeys(printout.named, "describes the fit")
        for entry in self.entries:
            if words.SPLINE.search(f"{entry.term}{entry.level or ''}"):
                self.inquiry.ask(entry.line, refusal("a spline or a polynomial"), (), [entry])
                break
        rows = {entry.line for entry in self.entries}  # A variable may be called `Sandwiches`.
        outside = {line for line, _ in layout.notes}
        notes = {}
        for line, cells in self.records:
            is_stray = line in outside or not ("".join(cells[1:]).strip() or line in rows)
            if is_stray and not printout and _LIKE_A_ROW.fullmatch(" ".join(cells)[:200].strip()):
                doubt = f"{brief(cells[0])} looks like a row, but does not lie under the headers."
                self.inquiry.ask(line, f"{doubt} Correct it if you can.", ("omit",))
            if line not in rows and not (printout and line > printout.start):
                notes[line] = (printout or Printout).names.sub("", " ".join(cells))
        read_notes(notes, self.entries, known, self.inquiry)

    def merit(self) -> tuple[bool, int, int]:
        """Score this attempt to read a regression table, to choose how its file splits into cells.

        Higher is better. Scores are compared first by whether any coefficient was read, then by the
        count of usable numbers less the count of doubts, and then by fewer doubts. A doubt is a
        faulty row or an open question.
        """
        sound = [entry for entry in self.entries if not self.problems[entry]]
        usable = [entry for entry in sound if entry.has_bar or entry.is_reference]
        count = sum(len(entry.keys.keys() & set(ROW_KEYS)) for entry in usable)
        doubts = len(self.entries) - len(sound) + len(self.inquiry.questions())
        return any(not entry.is_reference for entry in self.entries), count - doubts, -doubts

    def _is_kept(self, entry: TidyRow, barred: list[TidyRow], is_alone: bool) -> bool:
        """Decide whether a row stays in the tidy table, asking the user about doubtful numbers.

        They are doubtful if they conflict, if the row has no bar though others of its fit do (these
        are `barred`), or if it is a reference level that `is_alone` in its term. If the user
        answers `estimate`, the row is changed to keep only its estimate and its subjects. A paper's
        table of a mixed model may also have rows for its random effects.
        """
        is_mixed = entry.keys.get("grouping") == "mixed" and "random" not in entry.keys
        if is_mixed and words.OF_RANDOM_EFFECTS.search("\n".join([*entry.headings, entry.label])):
            doubt = f"{entry.label!r} may describe the random effects, which go under `groups`."
            if self.inquiry.ask(entry.line, doubt, ("omit", "ordinary"), [entry]) == "omit":
                return False
        problem = self.problems[entry]
        if is_alone and entry.is_reference:
            problem = "is a reference, but its term has no other level"
        is_bare = barred and not (entry.has_bar or entry.is_reference)
        if is_bare and not words.INTERCEPT.fullmatch(entry.term):
            problem = problem or "has no interval, standard error or test"
        if not problem:
            return True
        effect = "estimate" if "estimate" in entry.keys else "ratio"
        has_effect = effect == "estimate" or entry.number(effect) > 0
        is_usable = has_effect or (entry.is_reference and not is_alone)
        answers = ["estimate", "omit"] if is_usable and entry.term else ["omit"]
        if is_bare and not entry.garbled and entry.line > barred[-1].line:
            answers.reverse()  # It is likelier a statistic of the fit.
        doubt = f"{entry.level or entry.term!r}: {problem}. Correct it if you can."
        answer = self.inquiry.ask(entry.line, doubt, answers, [entry])
        if answer == "estimate" and (entry.line, answer) in self.inquiry.used:
            dropped = {*ROW_KEYS} - {effect, *OF_SUBJECTS}
            entry.keys = {key: text for key, text in entry.keys.items() if key not in dropped}
        return answer != "omit"

    def tidy_table(self) -> TidyTable:
        """Finish reading a printed table, and return its tidy table with any open questions.

        Doubtful rows raise their questions here, and may be dropped. The result also lists each
        line of the file that gave no row, with the reason.
        """
        kept = []
        for own in grouped(self.entries, "fit").values():
            barred = [entry for entry in own if entry.has_bar]
            terms = grouped(own, "term")
            kept += [e for e in own if self._is_kept(e, barred, len(terms[e.term]) == 1)]
        ask_about_steps(kept, self.summarised, self.inquiry)
        reasons = self.reasons | {entry.line: "is left out" for entry in self.entries}
        rows = {entry.line for entry in kept}
        texts = {line: " ".join(" ".join(cells).split()) for line, cells in self.records}
        ignored = [
            f"line {line}: {text[:60]!r} {reasons.get(line, 'is no row')}"
            for line, text in texts.items()
            if line not in rows
        ]
        return TidyTable(
            grouped(kept, "fit"), self.inquiry.questions(), ignored, self.entries, self.faults
        )


def _unused_answers(
    answers: set[tuple[int, str]], questions: list[Question], table: TidyTable
) -> Iterator[str]:
    """Say which of a user's answers about a printed table fit no question, or are contradicted.

    `answers` are the (line, word) pairs that were not used in reading the `table`, and `questions`
    are those that it raises when no answers are given.
    """
    joined = {b.line for own in table.fits.values() for a, b in pairwise(own) if a.term == b.term}
    for line, word in sorted(answers):
        if not any(each.line == line and word in each.answers for each in questions):
            yield f"no question on line {line} has the answer {word!r}"
        elif word == ("separate" if line in joined else "levels"):
            yield f"another one contradicts {word!r} on line {line}"


def _best_reading(
    source: str,
    grids: list[list[Record]],
    printout: Printout | None,
    given: RegressionTable,
    known: Known,
) -> TidyTable:
    """Read the best of a file's `grids` as a tidy table, with the study's answers applied.

    Each way of splitting the file into cells is tried, and the one that yields the most usable
    numbers with the fewest doubts is kept. That choice ignores the answers and corrections, so
    that they apply to the grid that the user saw.
    """
    if printout and printout.variables:
        inputs: dict[str, list[str]] = {name: [] for name in printout.variables}
        known = replace(known, inputs=inputs | known.inputs, is_formula=True)
    readings = []
    cause = printout and (refusal(kind) if (kind := printout.unsupported) else printout.advice)
    unanswered = given.model_copy(update={"answers": {}, "corrections": {}})
    for records in grids[::-1] if printout else grids:  # Of equal ones, the first is taken.
        try:
            readings.append(Reading(records, unanswered, known, printout))
        except InputError as error:
            cause = cause or str(error)
    best = max(readings, key=Reading.merit, default=None)
    if not (best and best.merit()[0]):
        raise InputError.at(source, "", cause or NO_ESTIMATES)
    if not (given.answers or given.corrections):
        return best.tidy_table()
    answered = Reading(best.records, given, known, printout)
    table = answered.tidy_table()
    answers = {(line, word) for line, own in given.answers.items() for word in own}
    # One answer may have settled another's question.
    unused = _unused_answers(answers - answered.inquiry.used, best.tidy_table().questions, table)
    table.faults += [Fault(cause, field="answers") for cause in unused]
    return table


def _survival_fits(
    source: str, printouts: list[SurvivalPrintout], given: RegressionTable, known: Known
) -> TidyTable:
    """Read a file's survival printouts as one tidy table, with a fit named for each distribution.

    Each one's questions stop only its own fit.
    """
    whole, answers = TidyTable({}, [], [], []), dict(given.answers)
    for printout in printouts:
        lines = [n for n in answers if n <= len(printout.lines) or printout is printouts[-1]]
        own = given.model_copy(update={"answers": {line: answers.pop(line) for line in lines}})
        table = _best_reading(source, [printout.records], printout, own, known)
        entries = [entry for rows in table.fits.values() for entry in rows]
        name = printout.distribution
        if not name or sum(other.distribution == name for other in printouts) > 1:
            name = f"{name} from line {printout.start + 1}".strip()
        for entry in table.entries:
            entry.fit_parts = (name,)
        for question in table.asked:
            question.fits = {name}
        whole.fits[name] = entries
        whole.asked += table.asked
        whole.ignored += table.ignored
        whole.entries += table.entries
        whole.faults += table.faults
    return whole


def read_tidy_table(given: RegressionTable, folder: Path, source: str, known: Known) -> TidyTable:
    """Read a printed regression table as a tidy table, with the study's answers and corrections.

    Any `file` is relative to `folder`, and `source` names the table in messages.
    """
    lines, grids = read_grids(given.text or folder / user_path(str(given.file)), source)
    if printouts := list(survival_printouts(lines)):
        table = _survival_fits(source, printouts, given, known)
    else:
        table = _best_reading(source, grids, find_printout(lines), given, known)
    for address in sorted(given.corrections.keys() - {entry.address for entry in table.entries}):
        table.faults.append(Fault(f"the table has no row {address!r}", field="corrections"))
    return table


def read_table(
    path: str | os.PathLike[str], answers: Mapping[int, str | Sequence[str]] | None = None
) -> TidyTable:
    """Read a table of coefficients, as a paper or a program printed it.

    The file may be text, CSV, Markdown, HTML, LaTeX or a workbook. `answers` gives a word, or a
    list of them, for the line of each question that you have settled.
    """
    given = check(RegressionTable, {"file": os.fspath(path), "answers": answers}, str(path))
    table = read_tidy_table(given, Path(), str(user_path(path)), Known({}))
    table.check_edits(str(path))
    return table
