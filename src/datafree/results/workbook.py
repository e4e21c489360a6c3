"""`workbook.xlsx`: a regression's or a survival fit's posterior, for a model in a spreadsheet."""

from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.styles import Alignment

from datafree.posterior.single import NormalForm, Posterior
from datafree.results import words
from datafree.results.cells import (
    HEADING,
    add_heading,
    add_row,
    digits_of,
    new_sheet,
    save,
    width_of,
)
from datafree.results.draw_sheet import add_draw_sheet
from datafree.support.arrays import Floats

SAMPLE_ROWS = 1000  # as many runs as a sensitivity analysis usually has; more are slow to write
LINE = 100  # characters in a line of the first sheet
WRAPPED = Alignment(wrap_text=True, vertical="top")


def _add_table(
    book: Any, title: str, heading: list[str], rows: dict[Any, Any], formats: list[str]
) -> None:
    """Add a sheet with one table, whose `heading` and whose rows' labels stay in view."""
    widths = [width_of(map(str, rows)), *(width_of([name]) for name in heading[1:])]
    sheet = new_sheet(book, title, widths)
    add_heading(sheet, heading[0], heading[1:])
    for label, values in rows.items():
        add_row(sheet, label, values, formats)
    sheet.freeze_panes = "B2"


def _scale(posterior: Posterior, name: str, row_name: str) -> str:
    """Say on which scale a parameter is in the normal form, which calls it `row_name`."""
    if row_name != name:
        return "natural logarithm: take EXP"
    is_of_ratio = posterior.ratio and name in posterior.coefficients
    return f"log {posterior.ratio}" if is_of_ratio else "as in the model"


def _remarks(posterior: Posterior, form: NormalForm) -> list[tuple[str, str]]:
    """The (heading, text) lines on the rows' scale, the verdict, the study and any notes."""
    logarithms = [name for name in form.parameters if name not in posterior.parameters]
    scale = "In Estimates, Covariance and Cholesky, each parameter is on its scale in the model"
    if logarithms:
        scale += f", except for the natural logarithms {', '.join(logarithms)}. Take EXP of those"
    notes = words.rounding_warning(posterior) + words.band_uncertainty_lines(posterior)
    if np.isnan(form.covariance).any():
        notes.append("Draw shows #N/A for a parameter that has no sd: use Samples.")
    return [
        ("Scale", f"{scale}."),
        ("Verdict", posterior.verdict + words.unusual_clause(posterior)),
        *words.experiment_lines(posterior),
        *(("Note", note) for note in posterior.notes + notes),
        ("Made by", f"datafree {posterior.provenance.datafree}. Edit a copy of this file."),
    ]


def write_workbook(
    path: Path, posterior: Posterior, form: NormalForm, cholesky: Floats, samples: Floats
) -> None:
    """Write a posterior's normal `form`, its `cholesky` factor, some `samples` and a live draw."""
    book, names, shown = Workbook(), form.parameters, samples[:SAMPLE_ROWS]
    book.remove(book.active)
    about = new_sheet(book, "About", [12, LINE])
    sd = np.sqrt(np.diag(form.covariance))
    smallest = min(sd[sd > 0], default=1.0)
    scales = map(_scale, repeat(posterior), posterior.parameters, names)
    estimates = dict(zip(names, zip(form.mean, sd, scales, strict=True), strict=True))
    heading = ["parameter", "mean", "sd", "scale"]
    _add_table(book, "Estimates", heading, estimates, [digits_of(smallest)] * 3)
    book["Estimates"].column_dimensions["D"].width = 30
    for cell in book["Estimates"]["D"]:
        cell.alignment = Alignment(horizontal="left", indent=2)
    for title, matrix, power in (("Covariance", form.covariance, 2), ("Cholesky", cholesky, 1)):
        rows, formats = dict(zip(names, matrix, strict=True)), [digits_of(smallest**power)]
        _add_table(book, title, ["parameter", *names], rows, formats * len(names))
    formats = [digits_of(spread) for spread in np.ptp(np.quantile(shown, [0.3, 0.7], 0), 0)]
    runs = dict(enumerate(shown.tolist(), 1))
    _add_table(book, "Samples", ["run", *posterior.parameters], runs, formats)
    draw = add_draw_sheet(book, posterior, form, formats)

    add_heading(about, posterior.provenance.settings.get("title") or "Joint posterior")
    lines = [
        ("Estimates", "Each parameter's mean, standard deviation (sd) and scale."),
        ("Covariance", "Their variance-covariance matrix, as recovered from the published fit."),
        ("Cholesky", "That matrix's lower triangular factor L, so that it equals L × Lᵀ."),
        (
            "Samples",
            f"{len(shown):,} runs, with every parameter as it is in the model, so no EXP is needed."
            f" All {len(samples):,} are in samples.csv.",
        ),
        ("Draw", f"{draw} If its cells are empty, enable editing."),
        *_remarks(posterior, form),
    ]
    for label, text in lines:
        add_row(about, label, [text], alignment=WRAPPED)
        first = about.cell(about.max_row, 1)
        first.font, first.alignment = HEADING["font"], WRAPPED
        about.row_dimensions[first.row].height = min(15 * (1 + len(text) // LINE) + 3, 400)
    save(book, path)
