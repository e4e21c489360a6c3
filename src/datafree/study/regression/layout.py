"""The parts of a grid: its header, its body and the notes around them."""

import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from datafree.study.regression import vocabulary as words
from datafree.study.regression.cells import Cell, Form, read_cell
from datafree.study.regression.columns import is_mostly
from datafree.study.regression.vocabulary import EFFECTS, FAMILIES_OF_RATIO, has_kind, kinds_named
from datafree.study.tables.headers import LONGEST_HEADER, Record


@dataclass
class GridParts:
    """The lines of a grid of cells, sorted into its header, its body and its notes."""

    header: list[Record]
    body: list[Record]
    notes: list[Record]  # the caption too
    lines_of_columns: list[int] | None = None  # where the columns were printed as rows

    def titles(self) -> list[list[str]]:
        """The headers above each column of a printed table, from the top down.

        A header that spans several columns is given to each of them.
        """
        columns = zip_longest(*(cells for _, cells in self.header + self.body), fillvalue="")
        titles = [
            [" ".join(x.split())[:LONGEST_HEADER] for x in own[: len(self.header)]]
            for own in columns
        ]
        for left, own in pairwise(titles[1:]):
            blank = next((depth for depth, title in enumerate(own) if title), len(own))
            own[:blank] = left[:blank]
        return [list(filter(None, own)) for own in titles]

    def split_at(self, headers: list[int]) -> list["GridParts"]:
        """Split the grid into stacked tables, at the rows of its body that are `headers`."""
        tables, header, start = [], self.header, 0
        for at in headers:
            above = "".join(self.body[at - 1][1][1:]).strip() if at > start else ""
            top = at - 1 if above and not re.search(r"[.·]\d", above) else at  # It has two rows.
            tables.append(GridParts(header, self.body[start:top], self.notes))
            header, start = self.body[top : at + 1], at + 1
        tables.append(GridParts(header, self.body[start:], self.notes))
        return [table for table in tables if table.body]


def _starts_as_number(cell: Cell) -> bool:
    """Whether a cell holds a number, even a misprinted one, or marks a reference."""
    if cell.form is Form.TEXT:  # It may be misprinted.
        return "." in "".join(cell.numbers)
    return bool(cell.numbers) or cell.form is Form.REFERENCE


def _has_numbers(cells: list[str]) -> bool:
    """Whether a line of a printed table holds results, and so belongs to its body.

    Headers such as `(1)` and `2.5 %` do not count as results.
    """
    texts = [cell.strip() for cell in cells[1:]]
    if any(has_kind(text, (*EFFECTS, "high")) for text in texts[1:] or texts):
        return any(read_cell(text).form is Form.WITH_INTERVAL for text in texts)
    label = cells[0].strip() or (texts[0] if read_cell(texts[0]).form is Form.TEXT else "")
    has_label = label and not has_kind(label, ("term",))
    numbers = [text for text in texts if _starts_as_number(read_cell(text))]
    return any(re.search(r"^(?!\(\d\))" if has_label else r"[.,·]\d", text) for text in numbers)


def _may_be_reference(cells: list[str]) -> bool:
    """Whether the line after a printed table's last numbers may be a reference level, not a note.

    It may if it has no words beside its label, and has a dash or a short or indented label.
    """
    forms = {read_cell(cell).form for cell in cells[1:]}
    is_short = cells[0][:1].isspace() or len(cells[0].split()) < 4
    return Form.TEXT not in forms and (Form.DASH in forms or (is_short and len(cells) > 1))


def _with_labels_first(records: list[Record]) -> list[Record]:
    """Reorder a printed table's columns so that those of terms and levels come first.

    This is needed only where the header starts with a column of numbers, since the reader expects
    the labels on the left.
    """
    numbers = (*FAMILIES_OF_RATIO, *words.BARS, *words.COUNTS)
    headers = (row for _, row in records if has_kind(row[0], numbers))
    header = next((row for row in headers if any(has_kind(x, ("term",)) for x in row)), [])
    titles = list(enumerate(header))
    labels = [at for kind in ("term", "level") for at, title in titles if has_kind(title, (kind,))]
    order = list(dict.fromkeys([*labels, *range(len(header))]))
    return [(n, [row[at] for at in order] if len(row) == len(order) else row) for n, row in records]


def find_layout(records: list[Record]) -> GridParts | None:
    """Split a printed table's lines into its header, its body, and the notes around them.

    A standard error that is printed in brackets under its estimate is moved into the estimate's
    cell. None is returned if no body with numbers is found.
    """
    records = _with_labels_first(records)
    rows = [cells for _, cells in records]
    wide = [at for at, cells in enumerate(rows) if any(map(str.strip, cells[1:]))]
    if not (numeric := [at for at in wide[1:] if _has_numbers(rows[at])]):
        return None
    above = [at for at in wide if at < numeric[0]]
    named = [at for at in above if not rows[at][0].strip() or any(map(kinds_named, rows[at][1:]))]
    first = last = max(named, default=above[-1])
    # A caption that was split at its commas has no gaps, and is narrower than the header.
    while first - 1 in above and (
        not all(map(str.strip, rows[first - 1])) or len(rows[first - 1]) >= len(rows[last]) > 2
    ):
        first -= 1
    end = numeric[-1] + 1
    notes = records[:first] + records[end:]
    if end < len(rows) and _may_be_reference(rows[end]):
        end += 1
    body: list[Record] = []
    for line, cells in records[last + 1 : end]:
        if body and not cells[0].strip() and all(cell.strip()[:1] in "([" for cell in cells):
            pairs = zip_longest(body[-1][1], cells, fillvalue="")
            body[-1] = body[-1][0], [f"{a} {b}" if b.strip() else a for a, b in pairs]
        elif cells not in rows[first : last + 1]:  # Each page may repeat the header.
            body.append((line, cells))
    return GridParts(records[first : last + 1], body, notes) if body else None


def _has_interval(text: str) -> bool:
    """Whether a cell holds an interval of decimal numbers, with or without its estimate."""
    cell = read_cell(text)
    return cell.form in (Form.PAIR, Form.WITH_INTERVAL) and "." in cell.numbers[0]


def _is_reference(text: str = "", after: str = "") -> bool:
    """Whether a printed table's cell marks a reference level, as `ref` or a lone 1.00 does.

    A 1.00 is an estimate if the next cell, `after`, holds an interval.
    """
    cell = read_cell(text)
    is_one = cell.values == [1] and read_cell(after).form is not Form.PAIR
    return is_one or cell.form is Form.REFERENCE


def _has_categories_across(layout: GridParts) -> bool:
    """Whether a printed table is transposed, with a row for each model and a column for each level.

    Tables of quintiles often are. The signs are a column headed as the intercept, a column that is
    the reference in most rows, or rows labelled as models under headers that look like levels.
    """
    rows = [
        cells
        for _, cells in layout.body
        if has_kind(cells[0], FAMILIES_OF_RATIO.keys() - {"ratio"})
        or any(map(_has_interval, cells[1:]))
        if not has_kind(cells[0], (*words.DESCRIPTIONS, "interval"))
    ]
    titles = layout.titles()
    if any(words.INTERCEPT.fullmatch(title) for own in titles[1:] for title in own):
        return True
    for at, own in enumerate(titles[1:], start=1):
        is_category = own and {*kinds_named(own[-1])} <= {*EFFECTS, "against"}
        if is_category and is_mostly(_is_reference(*cells[at : at + 2]) for cells in rows):
            return True
    levels = [own for own in titles[1:] if any(map(words.LIKE_A_LEVEL.fullmatch, own))]
    are_models = [words.FIT_NAME.fullmatch(cells[0].strip()) for cells in rows]
    return len(levels) > 1 and bool(rows) and all(are_models)


def _heads_models(cells: list[str], above: list[str], titles: list[list[str]]) -> bool:
    """Whether a row of a transposed table is a heading, naming an exposure or a stratum.

    In such a table the levels run across the columns, and the other rows are models. Beside a
    heading there may be only a p value, or the limits of the categories. `above` is the row before,
    and `titles` are the columns' headers.
    """
    filled = [own for text, own in zip(cells[1:], titles[1:], strict=False) if text.strip()]
    if all(has_kind(" ".join(own[-1:]), ("p_value",)) for own in filled):
        return not (filled and words.first_named(words.STATISTICS, cells[0].strip(), whole=True))
    is_first = not above or any(read_cell(text).form is Form.WITH_INTERVAL for text in above)
    return is_first and any(text.strip().startswith((">", "≥")) for text in cells[1:])


def with_terms_down(layout: GridParts) -> GridParts:
    """Transpose a printed table whose levels run across the columns, so that they become rows.

    The reader expects that arrangement. A table that has it already is returned as it is.
    """
    if not _has_categories_across(layout):
        return layout
    top, titles = layout.header[-1][0], layout.titles()
    headings, rows, heading = [""], [], ""
    for (_, above), (line, cells) in pairwise([(top, []), *layout.body]):
        if not _heads_models(cells, above, titles):
            headings.append(heading)
            rows.append((line, cells + [""] * len(titles)))
        else:
            heading = cells[0]
    # An estimate and its interval may have a column each, under one category.
    body: dict[tuple[str, ...], list[str]] = {}
    for at, own in enumerate(titles[1:], start=1):
        named = [title for title in own if not words.SUBJECTS.fullmatch(title)]
        names = tuple(title for title in named if not has_kind(title, (*EFFECTS, "interval")))
        left = body.get(names, [""] * len(rows))
        body[names] = [f"{text} {row[at]}" for text, (_, row) in zip(left, rows, strict=True)]
    if not any(body):
        return layout
    labels = [[names[0], names[-1]] if names[1:] else [*names, ""] for names in body]
    # A trend is of the same term as the categories before it.
    labels = [own[::-1] if own[1:] == [""] and words.TREND.match(own[0]) else own for own in labels]
    return GridParts(
        header=[
            (top, ["", *headings]),
            (top, [" ".join(titles[0]), "Level", *(r[0] for _, r in rows)]),
        ],
        body=[
            (top, own + cells) for own, cells in zip(labels, body.values(), strict=True) if own[1:]
        ],
        notes=layout.notes + layout.header,
        lines_of_columns=[top, top, *(line for line, _ in rows)],
    )
