"""The rows of a table's body, as the tidy rows of every fit that they hold."""

from itertools import groupby

from datafree.study.regression import vocabulary as words
from datafree.study.regression.fits import (
    split_recoded,
    split_separate,
    split_stacked,
    unprinted_covariates,
)
from datafree.study.regression.labels import Known
from datafree.study.regression.levels import Group, LevelGrouper
from datafree.study.regression.models import PrintedModel, as_reference
from datafree.study.regression.outline import BodyRow, Heading, labels_of, with_headings
from datafree.study.regression.printed_table import PrintedTable
from datafree.study.regression.questions import Inquiry, TidyRow, grouped

_STATES = ("estimate", "reference", "dash", "blank")


def _may_be_reference(entry: TidyRow, item: BodyRow, has_term: bool) -> bool:
    """Whether a printed table's row that has no estimate may be a term's reference level.

    It may if its label is typical of a level, such as `never`. Where a heading may name its term
    (`has_term`), a dash, counts of subjects or indentation are enough.
    """
    is_indented = bool(item.headings) and not item.headings[-1].is_loose
    is_shown = item.state == "dash" or item.has_counts or is_indented
    return (has_term and is_shown) or bool(words.LIKE_A_LEVEL.fullmatch(entry.term))


class BodyReader:
    """A reader that turns a table's body into tidy rows, one model's columns at a time."""

    def __init__(self, table: PrintedTable, known: Known, inquiry: Inquiry) -> None:
        """Prepare to turn a printed regression table into tidy rows.

        Each row's numbers are read for each of the models that stand side by side. Rows of fit
        statistics are set aside, and the others are given the headings that they stand under.
        `known` is what the study says of the inputs, and `inquiry` collects questions for the user.
        """
        self.table, self.known, self.inquiry = table, known, inquiry
        self.body = table.layout.body
        self.rows = {m: [m.row(at) for at in range(len(self.body))] for m in table.models}
        # A cell beyond the headers shows that its row's cells may not lie under theirs.
        ends = [column.index + 1 for model in self.rows for column in model.columns.values()]
        self.width = max([*ends, *(len(cells) for _, cells in table.layout.header)])
        self.statistics: dict[int, str] = {}  # the key of each, by its index in the body
        items = (self._body_row(at) for at in range(len(self.body)))
        self.items = with_headings([item for item in items if item], table.labels)

    def _body_row(self, at: int) -> BodyRow | None:
        """Classify row `at` of a printed table: an estimate, a reference level, a dash or blank.

        The result also holds the row's labels. It is None for an empty row, and for a statistic of
        the whole fit such as R², which is recorded in `self.statistics` instead.
        """
        rows, labels = [own[at] for own in self.rows.values()], labels_of(self.table.labels, at)
        state = min((row.state for row in rows), key=_STATES.index, default="blank")
        depth, label = labels[-1] if labels else ((0, 0), "")
        named = words.NAMED_REFERENCE.fullmatch(label)
        if named and not named[2] and state != "estimate":
            labels[-1:] = [(depth, named[1])] if named[1] else []
            state = "reference"
        counts = [column for column in self.table.others if column.kind not in words.BARS]
        has_numbers = any(column.cells[at].numbers for column in counts)
        has_bar = any(row.keys.keys() & {"low", "standard_error", "t", "z"} for row in rows)
        key = words.first_named(words.STATISTICS, label, whole=True)
        # `Total`, `N` and `F` may be levels too.
        is_level = has_bar or (state in ("reference", "dash") and (key == "sum" or len(label) < 4))
        if key and not is_level and (has_numbers or key == "test"):
            self.statistics[at] = key
        elif labels or state == "estimate":
            return BodyRow(at, self.body[at][0], labels, state, has_numbers)
        return None

    def _tidy_row(self, model: PrintedModel, item: BodyRow) -> tuple[Heading | None, TidyRow]:
        """Turn one row of a printed table into a row of the tidy table, for one of its models.

        The nearest heading above it that does not name a fit is returned too, since that may be the
        row's term. The row's own label stands as its term until `LevelGrouper` finds the levels.
        """
        layout, row = self.table.layout, self.rows[model][item.at]
        names = [each.label for each in item.headings if each.heads == "a fit"]
        headings = [each for each in item.headings if each.heads != "a fit"]
        label = item.labels[-1][1] if item.labels else ""
        column = item.labels[-1][0][0] if item.labels else 0
        is_of_fits = column and words.has_kind(self.table.labels[column].title, ("fit",))
        if is_of_fits or words.FIT_NAME.fullmatch(label):
            names.append(label)
            label = headings.pop().label if headings else self.table.title or "exposure"
        line = layout.lines_of_columns[model.effect.index] if layout.lines_of_columns else item.line
        entry = TidyRow(line, *self.known.split(label), dict(row.keys), tuple(names) or ("",))
        entry.headings = tuple(each.label for each in headings)
        entry.garbled = "".join(self.body[item.at][1][self.width :]).strip() or row.garbled
        return headings[-1] if headings else None, entry

    def _with_reference(
        self, model: PrintedModel, items: dict[TidyRow, BodyRow], has_term: bool
    ) -> list[TidyRow]:
        """Of a printed table's rows under one heading, keep the estimates and their reference.

        The reference is the row that any of the table's models prints as one, or else the only row
        that looks like a level and has no estimate in any model. Its keys are changed to mark it as
        the reference. `has_term` is whether a heading may name the rows' term.
        """
        states = {entry: self.rows[model][item.at].state for entry, item in items.items()}
        full = {entry for entry in items if states[entry] == "estimate" or entry.garbled}
        marked = {e for e in items.keys() - full if "reference" in (states[e], items[e].state)}
        for state in ("dash", "blank"):
            empty = {entry for entry in items.keys() - full if items[entry].state == state}
            empty = {entry for entry in empty if _may_be_reference(entry, items[entry], has_term)}
            marked = marked or (empty if len(empty) == 1 else set())
        for entry in marked:
            entry.keys = as_reference(entry.keys)
        is_in_another = any(item.state == "estimate" for item in items.values())
        alone = [] if is_in_another else [e for e in items if states[e] == "reference"]
        return [entry for entry in items if entry in full or entry in marked] if full else alone

    def _groups(self, model: PrintedModel) -> list[Group]:
        """Make one model's tidy rows from a printed table, grouped by their heading and their fit.

        The rows of one group are the candidates for being the levels of one term.
        """
        rows = [(*self._tidy_row(model, item), item) for item in self.items]
        order = {fit: at for at, fit in enumerate(grouped([entry for _, entry, _ in rows], "fit"))}
        rows.sort(key=lambda row: order[row[1].fit])
        groups = []
        for (heading, _), group in groupby(rows, lambda row: (row[0], row[1].fit)):
            items = {entry: item for _, entry, item in group}
            has_term = heading.heads != "terms" if heading else bool(self.table.title)
            if entries := self._with_reference(model, items, has_term):
                groups.append((heading, entries))
        return groups

    def _facts(self, model: PrintedModel) -> dict[str, str]:
        """What a printed table states of one model as a whole, by the tidy table's column names.

        That is its family, its intervals' coverage, and any sample size, R² and c statistic.
        """
        facts = {"family": model.family, "coverage": model.coverage}
        if found := words.SUBJECTS.search(model.effect.title):
            facts["points"] = "".join(filter(str.isdecimal, found[1]))
        for at, key in self.statistics.items():
            numbers = model.effect.cells[at].numbers
            if key == "likelihood":
                facts["family"] = facts["family"] or words.ANY_FAMILY
            elif key in ("points", "r_squared", "c_statistic") and len(numbers) == 1:
                facts[key] = numbers[0]
        return facts

    def _with_terms(self, model: PrintedModel) -> list[TidyRow]:
        """Make one model's tidy rows from a printed table, and give each its term and its level.

        A row that has no label raises a question for the user.
        """
        table, groups = self.table, self._groups(model)
        references = [item for item in self.items if item.state == "reference" and item.headings]
        factors = {item.headings[-1].line for item in references}
        says_floated = bool(words.FLOATED.search(model.effect.title + table.notes))
        LevelGrouper(groups, table.title, factors, says_floated, self.known, self.inquiry).assign()
        entries = [entry for _, own in groups for entry in own]
        for entry in entries:
            if "#" in entry.term:  # Stata heads an interaction's levels so.
                entry.term = self.known.split(entry.term)[0]
            if not entry.term:
                entry.term = f"line {entry.line}"
                doubt = "the row has no label. Give it one."
                self.inquiry.ask(entry.line, doubt, ("separate",), [entry])
        return entries

    def _read_model(self, model: PrintedModel, name: str) -> list[TidyRow]:
        """Read the columns of one model in a printed table into finished rows of the tidy table.

        Those columns may hold several fits, such as one for each subgroup or each term. So each row
        is assigned to a fit, usually named after the model's `name`, and gets that fit's family,
        statistics and adjustment.
        """
        table, entries = self.table, self._with_terms(model)
        for entry in entries:
            # A lone model's fits go by their headings, where they have any.
            if len(table.models) > 1 or not entry.fit_parts[0]:
                entry.name_model(name)
        for own in grouped(entries, "fit").values():
            split_stacked(own, self.inquiry)
        for own in grouped(entries, "fit").values():
            split_recoded(own)
        # With several models or notes, nothing shows which note is whose.
        has_one_note = len(table.models) == len(words.ADJUSTED_FOR.findall(table.notes)) == 1
        for fit, own in (fits := grouped(entries, "fit")).items():
            is_one_of_models = len(fits) > 1 and words.FIT_NAME.match(fit)
            header = f"{model.effect.title} {fit}"
            facts = self._facts(model) | {"adjustment": table.adjustment(model, header)}
            if has_one_note and facts["adjustment"] == "adjusted" and not is_one_of_models:
                facts["adjusted_for"] = ", ".join(unprinted_covariates(table.notes, own))
            for entry in own:
                entry.keys |= facts
            split_separate(own, f"{header} {table.title}", table.notes, table.oddity, self.inquiry)
        return entries

    def read(self) -> list[TidyRow]:
        """Read a printed table into tidy rows, for all its models or the one the study chose."""
        names = self.table.names()
        return [e for model in self.table.wanted for e in self._read_model(model, names[model])]
