"""The workbook's sheet whose live formulas draw one run of a probabilistic sensitivity analysis."""

from itertools import repeat

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from datafree.experiment.input_space import InputSpace, read_input
from datafree.experiment.inputs import InputEntry
from datafree.fits.survival.follow_up import LIFETIMES, FollowUp
from datafree.posterior.single import NormalForm, Posterior
from datafree.results.cells import Formula, Sheet, digits_of, width_of
from datafree.study.experiments import study_from
from datafree.study.schema import ExperimentSpec

NORMAL, SUM, VALUE = 4, 5, 6  # the rows of the three steps of a draw
MOST_TIME_STEPS = 70  # of a round size, which reach as far as the report's curves
YOURS = "#FFF2CC"  # the colour of the cells that the user may overwrite


def _add_parameters(sheet: Sheet, names: list[str], form: NormalForm, formats: list[str]) -> None:
    """Append the rows that draw the parameters from their normal form, a column for each."""
    last, sums, values = xl_col_to_name(len(names)), [], []
    for j, (name, row_name) in enumerate(zip(names, form.parameters, strict=True)):
        row, own = j + 2, f"{xl_col_to_name(j + 1)}{SUM}"
        step = f"SUMPRODUCT(Cholesky!$B${row}:${last}${row},$B${NORMAL}:${last}${NORMAL})"
        has_sd = np.isfinite(form.covariance[j, j])  # Else its empty cells would count as zeros.
        sums.append(Formula(f"=Estimates!$B${row}+{step}" if has_sd else "=NA()"))
        values.append(Formula(f"={own}" if name == row_name else f"=EXP({own})"))
    sheet.add_heading("parameter", names)
    normals = [Formula("=NORMSINV(RAND())")] * len(names)
    sheet.add_row("standard normal number, z", normals, repeat("0.0000"), bg_color=YOURS)
    sheet.add_row("mean + Cholesky × z", sums, map(digits_of, np.diag(form.covariance) ** 0.5))
    sheet.add_row("value in this run", values, formats)


def _add_curves(sheet: Sheet, spec: ExperimentSpec, names: list[str], title: str) -> None:
    """Append each arm's inputs, and its survival over a column of times, at the drawn parameters.

    Raises a ValueError that says why, if a spreadsheet cannot compute the model.
    """
    from datafree.results.spreadsheet_formula import spreadsheet_formula

    entries = [InputEntry(name, entry, np.zeros(0)) for name, entry in spec.inputs.items()]
    follow_up = FollowUp.of(spec, InputSpace([read_input(entry) for entry in entries]))
    covariates = {name: j for j, name in enumerate(spec.variables) if name != spec.time}
    cells = {name: f"{{arm}}${row}" for row, name in enumerate(covariates, sheet.rows + 3)}
    cells = {f"x_{name}" if name in spec.parameters else name: at for name, at in cells.items()}
    drawn = {name: f"${xl_col_to_name(j)}${VALUE}" for j, name in enumerate(names, 1)}
    cells |= {name: cell for name, cell in drawn.items() if name in spec.parameters}
    fixed = {name: entry.start for name, entry in spec.parameters.items() if name not in names}
    curve = spreadsheet_formula(spec.model.expression or "", cells | {spec.time: "{t}"}, fixed)

    arms = [title + arm.name for arm in follow_up.arms]
    if covariates:
        sheet.add_row()
        sheet.add_heading("input", arms)
    for name, j in covariates.items():
        sheet.add_row(name, [float(arm.x[j]) for arm in follow_up.arms], bg_color=YOURS)
    sheet.add_row()
    sheet.add_heading(spec.inputs[spec.time].label or "time", [f"S(t), {arm}" for arm in arms])
    last, columns = follow_up.times(1)[0], [xl_col_to_name(j + 1) for j in range(len(arms))]
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(last / MOST_TIME_STEPS))
    step = steps[steps >= last / MOST_TIME_STEPS][0]
    for row, time in enumerate(np.arange(0, last + step / 2, step), sheet.rows + 1):
        own = [curve.format(t=f"$A{row}", arm=column) for column in columns]
        survival = [Formula(f"=IF($A{row}>0,MAX(0,MIN(1,{each})),1)") for each in own]
        sheet.add_row(float(f"{time:.12g}"), survival, repeat("0.0000"), {"bg_color": YOURS})


def add_draw_sheet(
    book: Workbook, posterior: Posterior, form: NormalForm, formats: list[str]
) -> str:
    """Add the sheet `Draw`, and return the sentences that say what it holds.

    `formats` are the number formats of the parameters as they were printed.
    """
    names, owners = posterior.parameters, getattr(posterior, "experiments", {"": posterior})
    arms = [arm.name for own in owners.values() if own.survival for arm in own.survival.arms]
    width = width_of([*names, *(f"S(t), {max(owners, key=len)}: {arm}" for arm in arms)])
    sheet = Sheet(book, "Draw", [26, *[width] * max(len(names), LIFETIMES.most_arms)])
    sheet.add_row("F9 draws again. You may overwrite the yellow cells; z = 0 gives the means.")
    sheet.add_row()
    _add_parameters(sheet, names, form, formats)
    holds = "One run of a probabilistic sensitivity analysis, by live formulas."
    if not arms:
        return holds
    try:
        if not {name for own in owners.values() for name in own.parameters} <= set(names):
            raise ValueError("the combination rewrote the experiments' parameters")
        study = study_from(posterior.provenance.settings, "the stored study")
        for (name, spec), own in zip(study.experiments.items(), owners.values(), strict=True):
            if own.survival:
                _add_curves(sheet, spec, names, f"{name}: " if len(owners) > 1 else "")
    except ValueError as error:
        lack = f"It draws the parameters only, with no survival curve: {error}."
        sheet.add_row()
        sheet.add_row(lack)
        return f"{holds} {lack}"
    return (
        f"{holds} It gives each arm's survival S(t) at times that you may change. Beyond the"
        " follow-up, the runs do not cover a wrong choice of curve."
    )
