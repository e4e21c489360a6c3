"""The cells of a table in HTML, LaTeX or Markdown. They keep their indentation."""

import html
import re
from collections.abc import Iterator

from datafree.study.tables.headers import Record

# `\hline`, `\cmidrule(lr){2-3}`, and the `[2pt]` that may follow a row's end.
_LATEX_RULE = re.compile(
    r"\\(hline|(top|mid|bottom)rule|addlinespace|c(line|midrule)(\(\w*\))?\{[^}]*\})"
    r"|^\s*\[-?[\d.]+\w\w\]"
)
# What ends a row: `\\`, `\begin{tabular}{lcc}` and `\end{tabular}`.
_LATEX_BORDER = re.compile(r"\\\\|\\begin\{(?:tabular|longt).*\}|\\end\{(?:tabular|longt)\w*\}")
_AROUND_TABLES = "(//p|//caption|//figcaption|//h1|//h2|//h3|//h4)[not(ancestor::tr or .//p)]"


def html_records(text: str) -> Iterator[Record]:
    """Split the tables of an HTML page into rows of cells, numbered in order.

    Captions, headings and paragraphs around them become rows of one cell. A cell that spans rows or
    columns is padded with blank ones, so that the columns line up.
    """
    from lxml import etree

    page = etree.HTML(text.encode(), etree.HTMLParser(encoding="utf-8"))
    if page is None:
        return
    for raised in page.iter("sup"):
        raised.text = f"^{raised.text or ''}"
    for newline in page.iter("br"):
        newline.tail = f" {newline.tail or ''}"
    free_from: dict[int, int] = {}  # the line at which each column's last cell ends
    for line, row in enumerate(page.xpath(f"//tr|{_AROUND_TABLES}"), start=1):
        cells: list[str] = []
        for cell in row.xpath("td|th") or [row]:
            while free_from.get(len(cells), 0) > line:
                cells.append("")
            spans = (cell.get(key, "") for key in ("rowspan", "colspan"))
            down, across = (int(n) if re.fullmatch("[1-9][0-9]?", n) else 1 for n in spans)
            free_from |= {len(cells) + k: line + down for k in range(across)}
            style = cell.get("style", "") + cell.get("class", "")
            indent = " " if re.search(r"indent(?!: *0)|padding-left: *[1-9]", style) else ""
            words = re.sub(r"[ \t\r\n]+", " ", "".join(cell.itertext())).strip(" ")
            cells += [indent + words] + [""] * (across - 1)
        yield line, cells


def latex_records(text: str) -> Iterator[Record]:
    """Split a LaTeX `tabular` into rows of plain-text cells, each with the line where it starts.

    The text around the table is kept as rows too.
    """
    from pylatexenc.latex2text import LatexNodes2Text

    converter = LatexNodes2Text()

    def plain(cell: str) -> str:
        """Convert one cell from LaTeX to plain text, keeping its indentation."""
        cell = re.sub(r"\\hspace\*?\{[^}]*\}", r"\\quad ", cell.strip())
        try:
            return converter.latex_to_text(cell).replace("\n", " ")
        except Exception:  # The library raises all kinds on macros that lack their arguments.
            return cell

    text = re.sub(r"(?<!\\)%.*|\\label\{[^}]*\}|\\caption\b", "", text)
    line = 1
    for row in _LATEX_BORDER.split(text):
        content = _LATEX_RULE.sub("", row)
        cells = []
        for cell in re.split(r"(?<!\\)&", content):
            # `\multicolumn{2}{c}{Model 1}`
            span = re.match(r"(?s)\s*\\multicolumn\{([1-9][0-9]?)\}\{.*?\}(\{.*)", cell)
            cells += [plain(span[2])] + [""] * (int(span[1]) - 1) if span else [plain(cell)]
        yield line + content.removesuffix(content.lstrip()).count("\n"), cells
        line += row.count("\n")


def markdown_records(lines: list[str]) -> Iterator[Record]:
    """The rows of a Markdown table, split at the `|` signs, which may also frame each row."""
    starts = [line.lstrip().startswith("|") for line in lines if "|" in line]
    is_framed = sum(starts) > 0.8 * len(starts)  # Or else a bar follows an empty first cell.
    for number, line in enumerate(lines, start=1):
        inner = line.strip().removeprefix("|").removesuffix("|") if is_framed else line
        cells = re.split(r"(?<!\\)\|(?![tz]\||[tz]?\))", inner)  # but for those in Pr(>|z|)
        yield number, [html.unescape(cell.removeprefix(" ")) for cell in cells]
