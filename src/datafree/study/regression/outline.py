"""The headings that each row of a table stands under, by columns, indentation or order alone."""

import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from datafree.study.regression import vocabulary as words
from datafree.study.regression.columns import Column

LONGEST_LABEL = 300
MOST_LEVELS = 30  # so far from a row is its term's reference looked for

Depth = tuple[int, int]  # a label's column, and its indentation


@dataclass(frozen=True)
class Heading:
    """A label above or beside other rows: a term, a section of terms, or the name of a fit."""

    line: int
    label: str
    depth: Depth
    is_loose: bool  # Its rows are not indented, so nothing shows where they end.
    has_counts: bool
    heads: str  # `levels`, `a column of levels`, `terms` or `a fit`, if the table says which


class BodyRow(NamedTuple):
    """A row of the body, with its labels from the left."""

    at: int  # its index in the body
    line: int
    labels: list[tuple[Depth, str]]
    state: str  # the most that any model has in it: `estimate`, `reference`, `dash` or `blank`
    has_counts: bool
    headings: tuple[Heading, ...] = ()


def clean_label(text: str) -> str:
    """Strip bullets, emphasis and footnote marks from a label in a printed table."""
    text = " ".join(unicodedata.normalize("NFC", text).split())[:LONGEST_LABEL].strip()
    # A spreadsheet's escaping `'`, a bullet, Markdown's `__`, and a footnote like `^a,b`.
    text = re.sub(r"^'(?=[-=+@])|^[-–•·] |^__|__$|\^[a-z,*]+$", "", text)
    return text.strip("*∗†‡§¶‖ᵃᵇᶜᵈᵉᶠ:| ")


def _plain(label: str) -> str:
    """A label without its case or a final point, for comparing it with others."""
    return label.casefold().rstrip(".")


def labels_of(columns: list[Column], at: int) -> list[tuple[Depth, str]]:
    """The labels in row `at` of a printed table's body, from the left, each with its depth.

    A label's depth is its column and its indentation, which show what heading it stands under.
    """
    texts = [column.texts[at] for column in columns]
    indents = [len(re.findall(r"^\s*(?:[-–•·]\s)?", text)[0]) for text in texts]
    return [((k, indents[k]), label) for k, label in enumerate(map(clean_label, texts)) if label]


def _is_heading(
    before: list[BodyRow], item: BodyRow, after: list[BodyRow], above: Heading | None
) -> bool:
    """Whether a row of a printed table is a heading, such as `Smoking` above its levels.

    A row with no estimate may be a heading or a reference level, so its neighbours decide. `item`
    is the row, `before` and `after` are the rows around it, and `above` is the last heading.
    """
    if item.state in ("estimate", "reference") or not after:
        return False
    depth, label = item.labels[-1]
    is_named = words.FIT_NAME.fullmatch(label) or words.STEP.fullmatch(label)
    if is_named or not after[0].labels or after[0].labels[0][0] > depth:
        return True
    if item.labels[1:] or all(words.VERSUS.fullmatch(x) for x in (label, after[0].labels[0][1])):
        return False
    runs = (takewhile(lambda each: each.state != "blank", side) for side in (before[::-1], after))
    has_reference = any(each.state in ("reference", "dash") for run in runs for each in run)
    if above and depth > above.depth and after[0].labels[0][0] >= above.depth:
        return has_reference and item.has_counts and after[0].state == "blank"
    is_level = item.has_counts or words.LIKE_A_LEVEL.fullmatch(label)
    is_among_levels = above and "estimate" in [each.state for each in before[-1:] + after[:1]]
    if item.state == "dash":
        return after[0].state == "reference" and not is_level
    if above and above.is_loose and item.has_counts and not above.has_counts and is_among_levels:
        return False  # It is a level with no events, say.
    return has_reference or not (is_level and is_among_levels)


def _heading(
    item: BodyRow, label: tuple[Depth, str], below: Depth, columns: list[Column]
) -> Heading:
    """Make a `Heading` of a label that stands over other rows of a printed table.

    It records whether the label names a fit, a section of terms or one term with levels, where the
    wording or the column headers say. `below` is the column and indentation of the first label
    under it.
    """
    (depth, text), title = label, columns[below[0]].title
    is_beside = below[0] > depth[0]
    named = words.NAMED_REFERENCE.fullmatch(text)
    is_of_fits = is_beside and words.has_kind(columns[depth[0]].title, ("fit",))
    heads = ""
    if is_of_fits or words.FIT_NAME.fullmatch(text) or words.STRATUM.fullmatch(text):
        heads = "a fit"
    elif words.STEP.fullmatch(text) or text == "covariate":
        heads = "terms"
    elif named:
        heads = "levels"
    elif is_beside and words.has_kind(title, ("level", "term")):
        heads = "a column of levels" if words.has_kind(title, ("level",)) else "terms"
    text = named[1] if named and named[1] else text
    return Heading(
        item.line, text, depth, is_loose=below <= depth, has_counts=item.has_counts, heads=heads
    )


def _still_open(stack: list[Heading], depth: Depth) -> list[Heading]:
    """Those of a printed table's current headings that also cover the next label.

    `stack` holds the headings, outermost first, and `depth` is the label's column and indentation.
    A heading covers labels that lie deeper than it. A loose one, whose rows are not indented, also
    covers those at its own depth.
    """
    return list(takewhile(lambda h: h.depth < depth or (h.depth == depth and h.is_loose), stack))


def _opened(stack: list[Heading], run: list[Heading]) -> list[Heading]:
    """Update the list of headings that a printed table's next rows stand under.

    `stack` holds the headings so far, outermost first, and `run` the new ones just read, each
    nested in the one before. Old headings that the new ones end are dropped.
    """
    run = [replace(each, depth=min(h.depth for h in run[k:])) for k, each in enumerate(run)]
    stack = _still_open(stack, run[0].depth)
    for heading in run:  # Each loose heading takes the place of one like it.
        if heading.is_loose and stack and stack[-1].depth == heading.depth:
            stack.pop()
    return stack + run


def with_headings(items: list[BodyRow], columns: list[Column]) -> list[BodyRow]:
    """Attach to each row of a printed table the headings that it stands under.

    The headings later tell which term and which fit the row belongs to. Rows that are themselves
    headings are left out of the result.
    """
    rows: list[BodyRow] = []
    stack: list[Heading] = []
    run: list[Heading] = []
    for at, item in enumerate(items):
        before, after = items[max(at - MOST_LEVELS, 0) : at], items[at + 1 : at + MOST_LEVELS]
        is_heading = _is_heading(before, item, after, next(reversed(stack + run), None))
        depths = [depth for depth, _ in item.labels]
        if is_heading:
            depths.append(after[0].labels[0][0] if after[0].labels else depths[-1])
        for label, below in zip(item.labels, depths[1:], strict=False):
            # A term may be named again beside each of its levels.
            (column, _), text = label
            is_again = any(h.depth[0] == column and _plain(h.label) == _plain(text) for h in stack)
            if run or is_heading or not is_again:
                run.append(_heading(item, label, below, columns))
        if not is_heading:
            if run or depths:
                stack = _opened(stack, run) if run else _still_open(stack, depths[-1])
            rows.append(item._replace(headings=tuple(stack)))
            run = []
    return rows
