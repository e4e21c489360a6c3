"""The band on ln k from simulated Arrhenius fits, against that of their own points.

Each fit has 6 to 49 unevenly spread points, and a third fit the exponent n too. Only the range and
the bars, to three digits, are given. The values are not rounded, which would rightly widen a band.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import datafree
from benchmarks import command
from benchmarks.scorer import INDEPENDENT_BARS, Row, band_scores

SIGMAS, NOISE = 2, 0.1


def simulate_fit(number: int, fit_n: bool) -> tuple[Row, np.ndarray, np.ndarray]:
    """A row for a table of rates, temperatures across its range, and the true bar of ln k there."""
    rng = np.random.default_rng(number)

    def gradients(kelvin: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones_like(kelvin), *[np.log(kelvin)] * fit_n, -1 / kelvin])

    low = rng.integers(250, 1200)
    high = round(low * rng.uniform(1.3, 3))
    shape = rng.uniform(0.5, 2, 2)  # Crowded at an end, at both, or in the middle.
    inside = low + (high - low) * rng.beta(*shape, rng.integers(4, 48))
    factor = NOISE * np.linalg.pinv(gradients(np.r_[low, high, inside]))
    bars = [f"{SIGMAS * sd:.2e}" for sd in np.linalg.norm(factor, axis=1)]
    row = {"reaction": number, "A": "1.0000000", "A_error": bars[0], "A_units": "1/s"}
    row |= {"n": "0.0000000", "n_error": bars[1] if fit_n else ""}
    row |= {"Ea": "0.0000000", "Ea_error": bars[-1], "Ea_units": "K", "T_min": low, "T_max": high}
    kelvin = np.linspace(low, high, 21)
    return row, kelvin, SIGMAS * np.linalg.norm(gradients(kelvin) @ factor, axis=1)


def score(number: int) -> Iterator[Row]:
    fit_n = number % 3 == 2
    row, kelvin, true_bars = simulate_fit(number, fit_n)
    with TemporaryDirectory() as folder:
        pd.DataFrame([row]).to_csv(Path(folder, "rates.csv"), index=False)
        [found] = datafree.infer_rates(Path(folder, "rates.csv"), f"{SIGMAS} sigma", cores=1).rows
    name = {"set": "n fitted" if fit_n else "n fixed"}
    if found.status != "consistent":
        yield name | {"verdict": found.status}
        return
    ours, independent = (found.band.ln_factor(kelvin, each) for each in ("joint", "independent"))
    yield name | {"verdict": found.status} | band_scores(ours / true_bars)
    yield name | {"method": INDEPENDENT_BARS} | band_scores(independent / true_bars)


if __name__ == "__main__":
    command.simulated(__doc__, score, 90)
