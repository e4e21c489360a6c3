"""Infer one batch of rows."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.rates.bands import ArrheniusFit, Stated
from datafree.kinetics.rates.inference import Verdict, infer
from datafree.kinetics.rates.outcome import Entry, RateRow
from datafree.support.files import load, save
from datafree.support.randomness import stream


def _verdict(row: int, fit_or_fault: ArrheniusFit | str, rng: np.random.Generator) -> Verdict:
    if isinstance(fit_or_fault, str):
        return Verdict("invalid", fit_or_fault)
    try:
        with np.errstate(over="raise"):
            return infer(fit_or_fault, rng)
    except (ArithmeticError, ValueError) as error:
        cause = "its bars and its range, T_min to T_max, are too extreme to compute with"
        return Verdict("invalid", f"row {row}: {cause} ({error})")


def infer_rows(seed: int, batch: list[tuple[int, Entry]]) -> list[RateRow]:
    """`batch` holds each entry with its position in the table."""
    outcomes = []
    for position, entry in batch:
        if isinstance(entry.content, Stated):
            verdict = Verdict("evaluated", entry.remark)
        else:
            verdict = _verdict(entry.row, entry.content, stream(seed, "rate fit", position))
        outcomes.append(entry.outcome(*verdict))
    return outcomes


def run(settings: dict[str, Any], fits_file: Path, outcomes_file: Path) -> None:
    save(outcomes_file, infer_rows(settings["seed"], load(fits_file)))
