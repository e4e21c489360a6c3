"""The cells of a table that only spaces separate: lined up by a program, or copied from a PDF."""

import re
from collections.abc import Iterator
from itertools import pairwise

from datafree.study.regression.cells import Form, read_cell
from datafree.study.regression.vocabulary import BARS, EFFECTS, FIT_NAME, has_kind, kinds_named
from datafree.study.tables.headers import Record

LONGEST_LINE = 1000

# A cell is a word with what belongs to it: an interval's other end, brackets and stars.
# For example `1.08 to 1.53`, `0.25 (0.09)**` and `< 2e-16 ***`.
_CELL = re.compile(
    r"(?:[<(\[] ?)?\S+(?: (?:to|[-–±]) \S+)?(?:(?<=[,;]) \S+[)\]]\S*)?"
    r"(?:(?<=[\d*]) (?:\([^()]*\)|\[[^\[\]]*\])\S*)?(?: (?:\*+|\.)(?!\S))?"
)
# Words with single spaces between them, unless they are two numbers.
# `Age at entry` is one phrase, and `0.25 0.09` is two.
_PHRASE = re.compile(r"\S+(?:(?:(?!(?<=[\d)]) -?\d*\.\d+(?!\S)) |(?<=[;,]) +(?=\S+\]))\S+)*")
# A header is one word, with those that cannot stand alone.
# For example `Std. Error`, `z value`, `95% CI` and `Odds Ratio (SE)`.
_HEADER = re.compile(
    r"(?i)(?:(?:std\.?|standard|log|haz\.|(?:un)?adjusted|crude|no\. of|cmp|pr >|wald(?= z)"
    r"|hr(?= se)|(?<![\d.])\[?\d\d ?%|\S*coef\)?(?= (?:lower|upper))) )*[^\s|]\S*"
    r"(?: (?:values?|ratios?|%|\.9\d|\d|(?-i:[IV]+))(?!\S)|(?<=lower|upper) \d\d%"
    r"| \((?!\d\))[^()]*\))*"
)
_ALPHA = re.compile(r" */?(ln)?alpha ")  # a negative binomial fit's dispersion

Tokens = list[re.Match[str]]


def _numbers_at_end(line: str) -> Tokens:
    """Find the numeric cells that end a line of a table whose cells only spaces separate.

    What comes before them is the row's label. A statement, such as `n = 189`, has no such cells.
    """
    numbers: Tokens = []
    is_heading = FIT_NAME.fullmatch(line.strip()) and "." not in line
    if is_heading or re.search(r"\* ?p ?<|^\(Dispersion", line):  # or the key to the stars
        return numbers
    for token in reversed(list(_CELL.finditer(line))):
        form = read_cell(token[0]).form
        if token[0].isdecimal() and re.match(r"[^\W\d] \d+  ", line[max(token.start() - 2, 0) :]):
            return numbers  # It ends a label such as `Quintile 2`.
        if form is Form.TEXT or (form is Form.BLANK and token[0] not in (".", "(.)")):
            return [] if token[0].endswith((":", "=", "’", "'")) else numbers
        numbers.insert(0, token)
    return numbers


def _is_header(line: str) -> bool:
    """Whether a line of text is a regression table's header, like `Estimate Std. Error t value`.

    It must name at least two estimates or bars, and not be a sentence or a row of numbers.
    """
    titles = _HEADER.findall(line)
    named = sum(2 if "(" in title else 1 for title in titles if has_kind(title, EFFECTS + BARS))
    has_numbers = re.search(r"[=~:] |(?<!\S)-?\d*\.\d{2,}\s+-?\d*\.\d", line)
    return named > max(1, len(titles) / 4) and not has_numbers


def _tables(lines: list[str]) -> Iterator[tuple[int, list[int]]]:
    """Find each regression table in plain text; yield the line indices of its header and rows."""
    filled = [at for at, line in enumerate(lines) if line.strip(" |")]
    numbers = {at: _numbers_at_end(lines[at]) for at in filled}
    rows = {at for at in filled if any(re.search(r"[.,·]\d", each[0]) for each in numbers[at])}
    numbered = list(enumerate(filled))
    starts = [k for k, at in numbered if _is_header(lines[at]) and rows & {*filled[k : k + 5]}]
    if rows and not starts:  # The header names only the models, and stands clear of the labels.
        starts = [k for k, at in numbered[: filled.index(min(rows))] if lines[at][:4].isspace()][
            -1:
        ]
    for start, end in pairwise([*starts, len(filled)]):
        body = []
        for at in filled[start + 1 : end]:
            if not numbers[at] and re.search(r"[=:]( |$)|\* ?p", lines[at]):
                break
            body.append(at)
        while body and not numbers[body[-1]]:
            body.pop()
        if body:
            yield filled[start], body


def _under(titles: Tokens, tokens: Tokens) -> list[str]:
    """Put the cells of a line of plain text into a table's columns, whose headers are `titles`.

    They go in order if there is one for each header, and otherwise each goes to the nearest.
    """
    if len(tokens) == len(titles):
        return [token[0] for token in tokens]
    cells = [""] * len(titles)
    for token in tokens:
        gaps = [max(token.start(), each.start()) - min(token.end(), each.end()) for each in titles]
        cells[gaps.index(min(gaps))] += f" {token[0]}"
    return cells


def _row(line: str, titles: Tokens) -> list[str]:
    """Split a line of a space-separated table into its term, its level, and a cell for each header.

    Numbers that cannot be matched to the headers go into one extra cell at the end, so that the row
    is later reported as unreadable.
    """
    numbers = _numbers_at_end(line)[-len(titles) :]
    label = line[: numbers[0].start()] if numbers else line
    cells = _under(titles, numbers)
    if 0 < len(numbers) < len(titles) and not re.search(r"\S  +\S|^ {8}", line):
        # Nothing shows which cell is missing, but a reference has none after its mark.
        cells = [token[0] for token in numbers]
        if read_cell(cells[-1]).form is not Form.REFERENCE:
            cells = [""] * len(titles) + [" ".join(cells)]
    if len(re.findall(r"(?<!\S)-?\d*\.\d+(?!\S)", label)) > 1:
        cells = [""] * len(titles) + [line]  # It has more numbers than there are headers.
    if stata := re.fullmatch(r" *(.*?)( ?) \| *", label):  # It sets a level further from the bar.
        return ["", stata[1], *cells] if stata[2] else [stata[1], "", *cells]
    term, level, *_ = [*re.split(r"(?<=\S)  +", label, maxsplit=1), ""]
    return [term, level, *cells]


def _split(lines: list[str], header: int, body: list[int]) -> dict[int, list[str]]:
    """Split the header and the rows of a space-separated table into cells, keyed by line index.

    `header` and `body` are indices into `lines`. Each row gets a term, a level, and a cell for each
    column of numbers. An upper header on the line above is included.
    """
    line = lines[header]
    titles = list(_HEADER.finditer(line, line.find(" | ") + 1))
    # The labels have a header if the line starts with one; it runs to the first of a number.
    has_own = line[:3].strip() or line.split()[:1] == ["term"]
    count = 1 if has_own and " | " not in line and len(titles) > 1 else 0
    while 0 < count < len(titles) - 1 and {*kinds_named(titles[count][0])} <= {"term", "level"}:
        count += 1
    name, titles = " ".join(each[0] for each in titles[:count]), titles[count:]
    rows = {header: [name, "", *(each[0] for each in titles)]} if titles else {}
    rows |= {at: _row(lines[at], titles) for at in body if titles}
    above = list(_PHRASE.finditer(lines[header - 1])) if header and titles else []
    if len(above) > 1 and re.fullmatch(r" {8}[^=:]*", lines[header - 1]):
        rows[header - 1] = ["", "", *_under(titles, above)]
    return rows


def _plain_lines(lines: list[str]) -> list[str]:
    """Remove the quirks of R's, Stata's and SAS's printouts, so that their lines split at spaces.

    Row numbers and rows of a dispersion go, an omitted coefficient becomes a dash, and a label that
    was broken over two lines is joined. The number of lines stays the same.
    """
    lines = [line.expandtabs() if len(line) < LONGEST_LINE else "" for line in lines]
    has_alpha = any(re.search(r"(?i)negative ?binomial", line) for line in lines)
    is_numbered = False
    for at, line in enumerate(lines):
        line = re.sub(r"(?<= )NA\b|[01] +\((omitted|empty)\)", " -", line)  # what a fit dropped
        line = re.sub(r"(?<=[\d.]) *e([-+]) *(?=\d)", r"e\1", line)  # A tibble lines these up.
        line = line.replace("     Limits     ", " Lower    Upper ")  # SAS has one header for both.
        if re.match(r".*<dbl>|Scale +0 ", line) or (has_alpha and _ALPHA.match(line)):
            line = ""
        if is_numbered:  # R numbers the rows of a data frame.
            line = re.sub(r"^ *\d+ +", "", line)
        is_numbered |= bool(re.match(r" +term ", line))
        if at and (broken := re.fullmatch(r" *(\S+#) *\| *", lines[at - 1])):
            lines[at - 1], line = "", broken[1] + line.lstrip()  # Stata breaks a long interaction.
        lines[at] = line
    return lines


def spaced_records(printed: list[str]) -> Iterator[Record]:
    """Make a grid of cells from a regression table whose cells only spaces separate.

    Each row is split into its label and the numbers that end it, so the columns need not line up.
    Other lines stay whole. A table that a program wrapped, because it was too wide for the page, is
    joined again.
    """
    lines = _plain_lines(printed)
    grid = {at: [line] for at, line in enumerate(printed) if line.strip(" |")}
    first: list[int] = []
    for header, body in _tables(lines):
        rows = _split(lines, header, body)
        known = grid[first[0]] if first else rows.get(header, [])
        new = [k for k, cell in enumerate(rows.get(header, [])) if k > 1 and cell not in known]
        if not new:
            # What is no row within a table is no heading either.
            grid |= {at: [""] for at in range(header, body[-1]) if at in grid} | rows
            first = first or [header, *body]
        elif [grid[at][0].strip() for at in first[1:]] == [rows[at][0].strip() for at in body]:
            for at, cells in zip(first, rows.values(), strict=False):
                grid[at] = grid[at] + [cells[k] for k in new if k < len(cells)]
    yield from ((at + 1, cells) for at, cells in grid.items())


def aligned_records(lines: list[str]) -> Iterator[Record]:
    """Make a grid of cells from a plain-text table whose columns are lined up with spaces.

    The lines that hold numbers show where the columns lie. Each phrase of every line then goes to
    the nearest column.
    """
    phrases = [list(_PHRASE.finditer(line[:LONGEST_LINE].expandtabs())) for line in lines]
    forms = [{read_cell(each[0]).form for each in own[1:]} for own in phrases]
    wordy = {Form.TEXT, Form.BLANK}
    rows = [own for own, found in zip(phrases, forms, strict=True) if found - wordy]
    columns: list[list[int]] = []
    for start, end in sorted(each.span() for own in rows for each in own):
        if not columns or start > columns[-1][1]:
            columns.append([start, end])
        columns[-1][1] = max(columns[-1][1], end)
    for number, own in enumerate(phrases if columns else [], start=1):
        cells = [""] * len(columns)
        for each in own:
            gaps = [max(each.start(), start) - min(each.end(), end) for start, end in columns]
            at = gaps.index(min(gaps)) if each.start() else 0
            cells[at] += " " * (1 if at or cells[0] else each.start()) + each[0]
        yield number, cells
