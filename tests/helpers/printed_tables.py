"""Known fits, printed in a random layout and saved in a random format."""

import csv
import html
import io
import math
import random
from typing import NamedTuple

from openpyxl import Workbook

FACTORS = {
    "Smoking": ["Never", "Former", "Current"],
    "Region": ["Coast", "Highlands", "Lakes", "Capital city"],
    "Sex": ["Female", "Male"],
    "Tumour size (cm)": ["<2", "2–5", ">5"],
    "Diet": ["Mixed", "Sandwiches", "Fish & rice"],
}
NUMBERS = ["Age (years)", "Diabetes", "WBC (×10⁹/L)", "Creatinine", "Waist:hip ratio"]
FORMATS = ["tabs", "commas", "semicolons", "markdown", "html", "latex", "spaces", "sheet"]


class Known(NamedTuple):
    """A row of a known fit. A reference has no numbers."""

    term: str
    level: str | None
    numbers: dict[str, str]


class Printer:
    """One way to print a table, drawn at random."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.format = rng.choice(FORMATS)
        self.is_wide = rng.random() < 0.15
        self.is_ratio = self.is_wide or rng.random() < 0.6
        intervals = ["one cell", "own column", "two columns"]
        errors = ["error column", "error in brackets", "error under"]
        self.bar = rng.choice(
            intervals[:1] if self.is_wide else intervals + errors * (not self.is_ratio)
        )
        self.levels = rng.choice(["indented", "own column", "repeated term"])
        self.names = [f"Model {k + 1}" for k in range(rng.randint(1, 3))]
        self.is_stacked = rng.random() < 0.3 and len(self.names) > 1
        self.has_p, self.has_stars, self.has_counts = (rng.random() < 0.4 for _ in range(3))
        self.effect = rng.choice(
            ["OR", "HR", "Odds ratio"] if self.is_ratio else ["β", "B", "Estimate"]
        )
        self.between = rng.choice(
            ["–", " to ", "; ", " - "] + [", "] * (self.format != "semicolons")
        )
        self.brackets = rng.choice(["()", "[]"])
        self.minus = "−" if self.format == "latex" else rng.choice("-−")
        self.reference = rng.choice(
            ["Ref", "Reference", "—", "1.00 (ref)" if self.is_ratio else "0"]
        )
        factors = rng.sample(sorted(FACTORS), 1 if self.is_wide else rng.randint(1, 3))
        self.terms = factors + ([] if self.is_wide else rng.sample(NUMBERS, rng.randint(0, 3)))
        rng.shuffle(self.terms)
        if self.is_wide:
            self.reference = rng.choice(["Ref", "1.00 (ref)", "1.00"])
        self.fits = {name: list(self._draw_fit()) for name in self.names}

    def _draw_fit(self):
        for term in self.terms:
            for at, level in enumerate(FACTORS.get(term, [None])):
                yield Known(term, level, self._draw_numbers() if at or not level else {})

    def _draw_numbers(self):
        estimate, error = self.rng.gauss(0, 0.7), self.rng.uniform(0.1, 0.5)
        if self.bar.startswith("error"):
            return {"estimate": f"{estimate:.3f}", "standard_error": f"{error:.3f}"}
        values = [estimate + sigmas * error for sigmas in (0, -1.96, 1.96)]
        texts = [f"{math.exp(each) if self.is_ratio else each:.2f}" for each in values]
        return dict(
            zip(["ratio" if self.is_ratio else "estimate", "low", "high"], texts, strict=True)
        )

    def _headers(self):
        return {
            "one cell": [f"{self.effect} (95% CI)"],
            "own column": [self.effect, "95% CI"],
            "two columns": [self.effect, "Lower", "Upper"],
            "error column": [self.effect, "SE"],
        }.get(self.bar, [f"{self.effect} (SE)"]) + ["P value"] * (self.has_p and not self.is_wide)

    def _cells(self, row):
        """The row's cells, and those of the line under it."""
        width = len(self._headers())
        if not row.numbers:
            return [self.reference] + [""] * (width - 1), [""] * width
        value, *bars = (text.replace("-", self.minus) for text in row.numbers.values())
        if self.format == "semicolons":
            value, *bars = (text.replace(".", ",") for text in (value, *bars))
        value += "*" * self.rng.randint(0, 2 * self.has_stars)
        bracketed = self.brackets[0] + self.between.join(bars) + self.brackets[1]
        cells = {
            "own column": [value, self.between.join(bars)],
            "two columns": [value, *bars],
            "error column": [value, *bars],
            "error under": [value],
        }.get(self.bar, [f"{value} {bracketed}"])
        under = [bracketed if self.bar == "error under" else ""] + [""] * (width - 1)
        return cells + ["<0.9".replace(".", "," if self.format == "semicolons" else ".")] * (
            width - len(cells)
        ), under

    def _body(self, fits):
        rows, last = [], None
        for same in zip(*fits, strict=True):
            term, level = same[0][:2]
            printed = [self._cells(row) for row in same]
            counts = [str(self.rng.randint(20, 900))] * self.has_counts
            if self.levels == "indented":
                rows += [[term]] * bool(level and term != last)
                labels = ["\u2003" + level if level else term]
            else:
                labels = [
                    term if term != last or self.levels == "repeated term" else "",
                    level or "",
                ]
            rows.append(labels + counts + [cell for cells, _ in printed for cell in cells])
            under = [cell for _, cells in printed for cell in cells]
            rows += [[""] * len(labels + counts) + under] * any(under)
            last = term
        return rows

    def _grid(self):
        fits = list(self.fits.values())
        if self.is_wide:
            header = [self.terms[0], *FACTORS[self.terms[0]]]
            return [header] + [
                [name] + [self._cells(row)[0][0] for row in fit] for name, fit in self.fits.items()
            ]
        left = ["Variable"] + ["Level"] * (self.levels != "indented") + ["N"] * self.has_counts
        if self.is_stacked:
            parts = ([[name], *self._body([fit])] for name, fit in self.fits.items())
            return [left + self._headers()] + [row for part in parts for row in part]
        spans = [cell for name in self.names for cell in [name] + [""] * (len(self._headers()) - 1)]
        return [[""] * len(left) + spans, left + self._headers() * len(fits), *self._body(fits)]

    def save(self, folder):
        """Write the table into the folder, and return its path."""
        grid = self._grid()
        grid = [row + [""] * (max(map(len, grid)) - len(row)) for row in grid]
        caption = ["Table 2. Predictors of relapse, by multivariable regression"] * (
            self.rng.random() < 0.7
        )
        notes = [f"Values are {self.effect} with their bars, and CI is a confidence interval."]
        if self.format == "sheet":
            book = Workbook()
            for row in [caption, *grid, notes]:
                book.active.append(row)
            book.save(folder / "table.xlsx")
            return folder / "table.xlsx"
        text = getattr(self, f"_as_{self.format}")(caption, grid, notes)
        (folder / "table.txt").write_text(text, encoding="utf-8")
        return folder / "table.txt"

    def _as_tabs(self, caption, grid, notes, separator="\t"):
        stream = io.StringIO()
        csv.writer(stream, delimiter=separator).writerows([caption, *grid, notes])
        return stream.getvalue()

    def _as_commas(self, *parts):
        return self._as_tabs(*parts, separator=",")

    def _as_semicolons(self, *parts):
        return self._as_tabs(*parts, separator=";")

    def _as_markdown(self, caption, grid, notes):
        lines = ["| " + " | ".join(row) + " |" for row in grid]
        return "\n".join(
            [*caption, "", lines[0], "|---" * len(grid[0]) + "|", *lines[1:], "", *notes]
        )

    def _as_html(self, caption, grid, notes):
        rows = "".join(
            "<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>"
            for row in grid
        )
        return f"<table><caption>{''.join(caption)}</caption>{rows}</table><p>{notes[0]}</p>"

    def _as_latex(self, caption, grid, notes):
        signs = {
            "%": r"\%",
            "&": r"\&",
            "\u2003": r"\quad ",
            "–": "--",
            "−": "$-$",
            "β": r"$\beta$",
        }
        lines = [
            " & ".join(cell.translate(str.maketrans(signs)) for cell in row) + r" \\"
            for row in grid
        ]
        start = [rf"\caption{{{''.join(caption)}}}", r"\begin{tabular}{ll}", r"\toprule"]
        return "\n".join([*start, *lines, r"\bottomrule", r"\end{tabular}", *notes])

    def _as_spaces(self, caption, grid, notes):
        widths = [max(map(len, column)) + 3 for column in zip(*grid, strict=True)]
        lines = ["".join(map(str.ljust, row, widths)).replace("\u2003", " ") for row in grid]
        return "\n".join([*caption, *lines, "", *notes])
