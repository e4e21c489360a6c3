"""The files that `datafree rates` writes, but for its report, and reading `rates.json` back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from datafree.kinetics.outputs import RATES
from datafree.kinetics.rates.columns import Cells
from datafree.kinetics.rates.outcome import STATUSES, RateRow
from datafree.kinetics.rates.uncertainty import ASSUMPTIONS, EA, LN_A, N, RateUncertainty
from datafree.support.errors import InputError
from datafree.support.files import write_csv, write_json
from datafree.support.provenance import provenance


class RateResults(BaseModel):
    """The content of `rates.json`: every row's result, and how it was made."""

    format: Literal[1]
    counts: dict[str, int]
    unread_columns: list[str]
    rows: list[RateRow]
    provenance: dict[str, Any]


def write_rows(path: Path, rows: list[RateRow], unread: list[str], made_by: dict[str, Any]) -> None:
    """Write a `rates.json`, with the table's `unread` columns and the provenance `made_by`."""
    counts = {status: sum(row.status == status for row in rows) for status in STATUSES}
    results = RateResults(
        format=1, counts=counts, unread_columns=unread, rows=rows, provenance=made_by
    )
    write_json(path, results.model_dump())


def read_results(path: Path) -> RateResults:
    """Read a `rates.json`, or raise an `InputError` if it is missing or is something else."""
    try:
        return RateResults.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `datafree rates` writes this file") from None
    except ValidationError:
        raise InputError(f"{path}: not the results of `datafree rates` in format 1") from None


TEMPERATURES = 21
RESULT_COLUMNS = (
    *("row", "status", "reason", "sd_lnA", "sd_Ea"),
    *("corr_lnA_Ea", "corr_lnA_Ea_low", "corr_lnA_Ea_high"),
    *("sd_n", "corr_lnA_n", "corr_n_Ea", "sd_scale", "largest_miss"),
)
COVARIANCE_COLUMNS = (
    *("row", "reaction", "lnA", "n", "Ea", "A_units", "Ea_units"),
    *("var_lnA", "cov_lnA_n", "cov_lnA_Ea", "var_n", "cov_n_Ea", "var_Ea", "T0"),
)
FACTOR_COLUMNS = ("row", "reaction", "T", "k", "factor_joint", "factor_independent")


def _result_cells(outcome: RateRow) -> list[Any]:
    """The cells that `rates.csv` adds to a row of the user's, one for each of `RESULT_COLUMNS`."""
    cells: dict[str, str | float | None]
    cells = {"row": outcome.row, "status": outcome.status, "reason": outcome.reason}
    if band := outcome.reported:
        cells |= {"sd_lnA": band.sd[LN_A], "sd_Ea": band.sd[EA], "sd_n": band.sd[N] or None}
        cells["corr_lnA_Ea"] = band.correlation(LN_A, EA)
        cells |= {"corr_lnA_n": band.correlation(LN_A, N), "corr_n_Ea": band.correlation(N, EA)}
    if joint := outcome.joint:
        cells["corr_lnA_Ea_low"], cells["corr_lnA_Ea_high"] = joint.correlation_range
        cells |= {"sd_scale": joint.sd_scale or None, "largest_miss": max(joint.misses, key=abs)}
    return [cells.get(name) for name in RESULT_COLUMNS]


def results_table(cells: Cells, outcomes: list[RateRow]) -> tuple[list[str], list[list[Any]]]:
    """The header and rows of `rates.csv`: the user's table of rates, with each row's results."""
    own = [f"input_{name}" if name.strip() in RESULT_COLUMNS else name for name in cells.header]
    rows = [given + _result_cells(each) for given, each in zip(cells.rows, outcomes, strict=True)]
    return [*own, *RESULT_COLUMNS], rows


def _covariance_cells(outcome: RateRow, band: RateUncertainty) -> list[Any]:
    """A rate's row of `covariances.csv`: its (ln A, n, Ea), and their covariance's upper half."""
    curve = band.curve
    upper = np.array(band.covariance)[np.triu_indices(3)]
    centre = curve.centre if outcome.rate else [None] * 3
    return [outcome.row, outcome.reaction, *centre, curve.a_units, curve.ea_units, *upper, curve.t0]


def _factor_cells(outcome: RateRow, band: RateUncertainty) -> Iterator[list[Any]]:
    """A rate's rows of `uncertainty_factors.csv`: k and its uncertainty factors over its range."""
    temperatures = band.curve.temperatures_k(TEMPERATURES)
    ln_k = band.curve.gradients(temperatures) @ band.curve.centre if outcome.rate else np.nan
    ln_factors = [band.ln_factor(temperatures, assumption) for assumption in ASSUMPTIONS]
    lines = np.column_stack([temperatures, *np.exp(np.broadcast_arrays(ln_k, *ln_factors))])
    return ([outcome.row, outcome.reaction, *line] for line in lines.tolist())


def write_results(
    folder: Path, cells: Cells, outcomes: list[RateRow], settings: dict[str, Any]
) -> None:
    """Write `rates.json`, and the CSV files of statuses, covariances, factors and samples."""
    results_file, table_file, covariance_file, factors_file, samples_file = (
        folder / name for name in RATES
    )
    bands = [(outcome, outcome.reported) for outcome in outcomes if outcome.reported]
    write_csv(table_file, *results_table(cells, outcomes))
    write_csv(covariance_file, COVARIANCE_COLUMNS, (_covariance_cells(*each) for each in bands))
    write_csv(factors_file, FACTOR_COLUMNS, (row for each in bands for row in _factor_cells(*each)))
    samples = (
        [outcome.row, number, *sample]
        for outcome, band in bands
        if outcome.rate
        for number, sample in enumerate(
            band.samples(settings["seed"], outcome.row, settings["samples"]).tolist(), start=1
        )
    )
    write_csv(samples_file, ("row", "sample", "lnA", "n", "Ea"), samples)
    write_rows(results_file, outcomes, cells.unread, provenance(settings))
