"""A grid's columns of labels, and the models that stand beside them."""

import re
from itertools import zip_longest

from datafree.study.regression import vocabulary as words
from datafree.study.regression.cells import NUMERIC, decimal_mark, read_cell
from datafree.study.regression.columns import Column, find_models, split_labels
from datafree.study.regression.layout import GridParts
from datafree.study.regression.models import PrintedModel
from datafree.study.regression.outline import clean_label
from datafree.study.regression.questions import Inquiry
from datafree.study.regression.vocabulary import BARS, EFFECTS, SUBJECTS, has_kind
from datafree.study.tables.headers import quoted
from datafree.support.errors import InputError

# The end of a header that is no part of a model's name: `(95% CI)`, `± SE`, or a footnote's mark.
_ABOUT_BARS = re.compile(r"(?i)[(\[,]?\s*(\d\d ?%|\bci\b|± ?se|\(se\)).*|\^\S+|(?<=[\d) ])[a-h]$")
# A footnote's mark in a header: `OR*`, `OR^a` and `OR (95% CI) a`.
_FOOTNOTE = re.compile(rf"{words.MARKS.pattern}|\^\w|(?<=[R) ])[a-h]\b")


def _pick(columns: list[Column], kind: str, title: str) -> Column:
    """Apply one entry of the study's key `columns`, which says what a table's column holds.

    The column whose header or number is `title` is marked as holding `kind`, such as `estimate`,
    and returned. It is an error unless exactly one column matches.
    """
    columns = [column for column in columns if column.titles or any(column.texts)]
    found = [c for n, c in enumerate(columns, 1) if title in (c.title, *c.titles[-1:], str(n))]
    if len(found) != 1:
        raise InputError(
            f"columns.{kind}: {len(found)} columns are headed {title!r}; give the header or the"
            f" number of one of {quoted([column.title for column in columns])}"
        )
    found[0].kind = kind
    return found[0]


class PrintedTable:
    """The columns of one grid, sorted into labels, models and those that are not read."""

    def __init__(self, layout: GridParts, chosen: dict[str, str], inquiry: Inquiry) -> None:
        """Sort a printed regression table's columns into row labels and side-by-side models.

        The user is asked about any bracketed number whose meaning the table does not state.
        `chosen` is the study's key `columns`, which says what some columns hold. If it names one
        model's estimates, only that model is wanted.
        """
        self.layout, self.top = layout, layout.header[-1][0]
        self.notes = "\n".join(" ".join(cells) for _, cells in layout.notes)
        columns = self._columns(inquiry)
        picked = {kind: _pick(columns, kind, title) for kind, title in chosen.items()}
        self.labels, self.others = split_labels(columns)
        if self.labels[1:] and any(re.search(r"\bPr? ?>", column.title) for column in self.others):
            self.labels[-1].titles = self.labels[-1].titles or ["Level"]  # as Stata and SAS print
        rest = {k: c for k, c in picked.items() if c in self.others and k not in EFFECTS}
        self.models = [PrintedModel(own | rest, self.notes) for own in find_models(self.others)]
        effects = {column for kind, column in picked.items() if kind in EFFECTS}
        self.wanted = [m for m in self.models if effects <= set(m.columns.values())]
        used = {column for model in self.models for column in model.columns.values()}
        self.unread = [column for column in self.others if column not in used]
        # The labels' header names their term, unless it is a word such as `Variable`.
        is_plain = any(has_kind(c.title, ("term", "fit", "estimate")) for c in self.labels)
        self.title = "" if is_plain else clean_label(self.labels[0].title)
        for model in self.wanted:
            doubt = "nothing says what the number after each estimate is."
            answers = ("standard_error", "t", "p_value")
            model.bracket = model.bracket or inquiry.ask(self.top, doubt, answers)

    def _columns(self, inquiry: Inquiry) -> list[Column]:
        """Parse the cells of a printed table's body, and return them as columns with their headers.

        The user is asked if it is unclear whether commas mark decimals or thousands.
        """
        titles = self.layout.titles()
        rows = [cells + [""] * (len(titles) - len(cells)) for _, cells in self.layout.body]
        mark = decimal_mark(cell for cells in rows for cell in cells[1:])
        if not mark:
            answer = inquiry.ask(self.top, "the commas are ambiguous.", ("decimal", "thousands"))
            mark = "," if answer == "decimal" else "."
        return [
            Column(at, titles[at], texts, [read_cell(text, mark) for text in texts])
            for at, texts in enumerate(zip_longest(*rows))
        ]

    def later_headers(self) -> dict[int, bool]:
        """Find header rows in a printed table's body, where another table may be stacked below.

        The result maps each such row's index in the body to whether it names the same kinds of
        estimate, such as odds ratios, as the top header does.
        """
        effects = [model.effect for model in self.models]
        numeric = [at for each in effects for at, cell in enumerate(each.cells) if cell.numbers]
        found = {}
        for at in range(min(numeric, default=0), max(numeric, default=0)):
            texts = [effect.texts[at].strip() for effect in effects]
            is_named = any(
                has_kind(text, EFFECTS + BARS) or words.first_named(words.STATISTICS, text, True)
                for text in texts
            )
            if is_named and not any(re.search(r"[.·]\d", c.texts[at]) for c in self.others):
                found[at] = all(
                    words.kinds_named(text)[:1] == (effect.kind,)
                    for text, effect in zip(texts, effects, strict=True)
                )
        return found

    def _heading_of(self, model: PrintedModel) -> str:
        """Make a name, such as `Model 2` or `men`, for one of the models in a printed table.

        It is the model's column headers, without those that all models share and without words like
        `OR (95% CI)`.
        """
        titles = model.effect.titles
        titles = [t for t in titles if any(t not in m.effect.titles for m in self.models)] or titles
        parts = [_ABOUT_BARS.sub("", SUBJECTS.sub("", title).strip()).strip() for title in titles]
        # `OR (men)` and `men, OR` both give `men`.
        parts = [clean_label(re.sub(r"^[OHR]R \((.*)\)$|,? (I?R|O|H)R$", r"\1", x)) for x in parts]
        return ": ".join([x for x in parts if x and not has_kind(x, EFFECTS)] or parts[-1:])

    def names(self) -> dict[PrintedModel, str]:
        """A unique name for each of a printed table's models, by which the user can pick a fit.

        Names come from the column headers. One that is empty or repeated gets the model's number.
        """
        names = [self._heading_of(model) for model in self.models]
        return {
            model: name if name and names.count(name) == 1 else f"{name} column {number}".strip()
            for number, (model, name) in enumerate(zip(self.models, names, strict=True), start=1)
        }

    @property
    def oddity(self) -> str:
        """A sign in a printed table's layout that its rows may not be the terms of one joint fit.

        It is a phrase for a question to the user, or '' if there is no such sign.
        """
        usual = ("other", *EFFECTS, *BARS)
        if odd := [c for c in self.unread if c.form in NUMERIC and c.kind not in usual]:
            return f"the column {odd[0].title!r} belongs to no model"
        return self.title and f"the rows are headed {self.title!r}"

    def adjustment(self, model: PrintedModel, header: str) -> str:
        """Whether a fit in a printed table is `crude` or `adjusted` for covariates; '' if unstated.

        It is judged by the fit's own `header`, the headers beside it, the caption and the notes. A
        fit that looks crude is `perhaps crude` if a note may give it covariates all the same.
        """
        effects = [each.effect for each in self.models]
        beside = " ".join(each.title for each in effects if each.group == model.effect.group)
        caption = " ".join(" ".join(cells) for line, cells in self.layout.notes if line < self.top)
        if words.ADJUSTED.search(header):
            return "adjusted"
        is_plain = not re.search(r"(?i)\b(?!odds|hazard|ratio|conf|interval)[a-z]{4}", header)
        name = re.search(r"(?i)\bmodel ?(\d|I\b|A\b)", header)
        is_noted = name and re.search(f"(?i)model ?{name[1]}{words.IS_CRUDE}", self.notes)
        is_said = words.CRUDE.search(header) or is_noted
        if is_said or (is_plain and words.ADJUSTED.search(beside)):
            marks = [re.escape(mark.lstrip("^")) for mark in _FOOTNOTE.findall(model.effect.title)]
            note = rf"(?im)(^|[.;] )\^?({'|'.join(marks)})(?!\*)([^.;\n]*\W)?(adjust|controll)"
            has_note = marks and (not is_said or re.search(note, self.notes))
            return "perhaps crude" if has_note or words.ALL_ADJUSTED.search(self.notes) else "crude"
        if words.CRUDE.search(caption) and not words.ADJUSTED.search(f"{caption} {beside}"):
            return "crude"
        is_later = re.search(r"(?i)model ?(?!1\b)\d", header)
        return "adjusted" if is_later or words.ADJUSTED_FOR.search(self.notes) else ""
