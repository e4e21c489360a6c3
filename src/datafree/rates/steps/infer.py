"""Infer one batch of rows."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.files import load, save
from datafree.randomness import stream
from datafree.rates.fit import Fit
from datafree.rates.inference import Verdict, infer
from datafree.rates.outcome import Outcome


def _verdict(row: int, fit_or_fault: Fit | str, rng: np.random.Generator) -> Verdict:
    if isinstance(fit_or_fault, str):
        return Verdict("invalid", fit_or_fault)
    try:
        with np.errstate(over="raise"):
            return infer(fit_or_fault, rng)
    except (ArithmeticError, ValueError) as error:
        cause = "its bars and its range, T_min to T_max, are too extreme to compute with"
        return Verdict("invalid", f"row {row}: {cause} ({error})")


def run(settings: dict[str, Any], fits_file: Path, outcomes_file: Path) -> None:
    outcomes = []
    for position, (row, reaction, source, fit_or_fault) in load(fits_file):
        verdict = _verdict(row, fit_or_fault, stream(settings["seed"], "rate fit", position))
        outcomes.append(Outcome(row, reaction, source, *verdict))
    save(outcomes_file, outcomes)
