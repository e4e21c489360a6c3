"""`workbook.xlsx`: a posterior, for a model in a spreadsheet."""

from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from xlsxwriter import Workbook

from datafree.posterior.single import NormalForm, Posterior
from datafree.results import words
from datafree.results.cells import Sheet, digits_of, width_of, workbook
from datafree.results.draw_sheet import add_draw_sheet
from datafree.support.arrays import Floats

SAMPLE_ROWS = 1000  # as many runs as a sensitivity analysis usually has; more are slow to write
LINE = 100  # characters in a line of the first sheet
WRAPPED = {"text_wrap": True, "valign": "top"}


def _add_table(
    book: Workbook, title: str, heading: list[str], rows: dict[Any, Any], formats: list[str]
) -> Sheet:
    """Add a sheet with one table, whose `heading` and whose rows' labels stay in view."""
    widths = [width_of(map(str, rows)), *(width_of([name]) for name in heading[1:])]
    sheet = Sheet(book, title, widths)
    sheet.add_heading(heading[0], heading[1:])
    for label, values in rows.items():
        sheet.add_row(label, values, formats, align="right")
    sheet.worksheet.freeze_panes("B2")
    return sheet


def _scale(posterior: Posterior, name: str, row_name: str) -> str:
    """Say on which scale a parameter is in the normal form, which calls it `row_name`."""
    if row_name != name:
        return "natural logarithm: take EXP"
    if (posterior.ratio and name in posterior.coefficients) or name in words.bare_ratios(posterior):
        return f"log {posterior.ratio or 'ratio'}"
    return "as in the model"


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


def _add_normal_form(
    book: Workbook, posterior: Posterior, form: NormalForm, cholesky: Floats
) -> None:
    """Add the sheets of the estimates, their covariance and its Cholesky factor."""
    names, sd = form.parameters, np.sqrt(np.diag(form.covariance))
    smallest = min(sd[sd > 0], default=1.0)
    scales = map(_scale, repeat(posterior), posterior.parameters, names)
    estimates = dict(zip(names, zip(form.mean, sd, scales, strict=True), strict=True))
    heading, formats = ["parameter", "mean", "sd", "scale"], [digits_of(smallest)] * 3
    sheet = _add_table(book, "Estimates", heading, estimates, formats)
    sheet.worksheet.set_column("D:D", 30)
    for title, matrix, power in (("Covariance", form.covariance, 2), ("Cholesky", cholesky, 1)):
        rows, formats = dict(zip(names, matrix, strict=True)), [digits_of(smallest**power)]
        _add_table(book, title, ["parameter", *names], rows, formats * len(names))


def write_workbook(
    path: Path, posterior: Posterior, form: NormalForm, cholesky: Floats, samples: Floats
) -> None:
    """Write a posterior's normal `form`, its `cholesky` factor, some `samples` and a live draw."""
    shown = samples[:SAMPLE_ROWS]
    formats = [digits_of(spread) for spread in np.ptp(np.quantile(shown, [0.3, 0.7], 0), 0)]
    with workbook(path) as book:
        about = Sheet(book, "About", [12, LINE])
        _add_normal_form(book, posterior, form, cholesky)
        runs = dict(enumerate(shown.tolist(), 1))
        _add_table(book, "Samples", ["run", *posterior.parameters], runs, formats)
        draw = add_draw_sheet(book, posterior, form, formats)
        of_samples = (
            f"{len(shown):,} runs, with every parameter as it is in the model, so no EXP is needed."
            f" All {len(samples):,} are in samples.csv."
        )
        about.add_heading(posterior.provenance.settings.get("title") or "Joint posterior")
        for label, text in [
            ("Estimates", "Each parameter's mean, standard deviation (sd) and scale."),
            ("Covariance", "Their variance-covariance matrix, recovered from the published fit."),
            ("Cholesky", "That matrix's lower triangular factor L, so that it equals L × Lᵀ."),
            ("Samples", of_samples),
            ("Draw", f"{draw} If its cells are empty, enable editing."),
            *_remarks(posterior, form),
        ]:
            about.worksheet.set_row(about.rows, min(15 * (1 + len(text) // LINE) + 3, 400))
            about.add_row(label, [text], ["General"], WRAPPED | {"bold": True}, **WRAPPED)
