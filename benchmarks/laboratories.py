"""Simulated laboratories: how often the combined band holds the true curve, and what it costs.

Each laboratory prints its range, its count and its fit, with bars to two digits.
"""

import argparse
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from datafree.pipeline.combine import combine
from datafree.pipeline.local import run_experiments, run_study
from datafree.study.experiments import study_from

# The sds of the offsets and tilts are these many times a point's typical noise, log-uniformly.
SYSTEMATIC = (0.3, 4.0)
SCORED_POINTS = 9


class Family(NamedTuple):
    model: str
    noise: str
    function: Any  # on the scale of the fit
    truth: tuple[float, float]
    span: tuple[float, float]
    scatter: float
    gain: bool = False  # whether an offset multiplies the curve


FAMILIES = {
    "Arrhenius": Family(
        "a * exp(-b / x)",
        "lognormal",
        lambda x, a, b: np.log(a) - b / x,
        (1e3, 7e3),
        (900, 2500),
        0.06,
    ),
    "line": Family("a + b * x", "additive", lambda x, a, b: a + b * x, (2, 1), (0, 10), 0.25),
    "decay": Family(
        "a * exp(-b * x)",
        "additive",
        lambda x, a, b: a * np.exp(-b * x),
        (10, 0.3),
        (0, 6),
        0.2,
        True,
    ),
}


def laboratory(family: Family, sizes: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    low, high = np.interp([rng.uniform(0, 0.4), rng.uniform(0.6, 1)], [0, 1], family.span)
    x = np.append([low, high], rng.uniform(low, high, rng.integers(6, 39)))
    f = family.function(x, *family.truth)
    offset, tilt = sizes * rng.standard_normal(2)
    error = (offset + tilt * (x - x.mean()) / x.std()) * (f / f.mean() if family.gain else 1)
    noise = family.scatter * np.exp(0.4 * rng.standard_normal()) * rng.standard_normal(len(x))
    with np.errstate(invalid="ignore"):  # A trial step may make a pre-factor negative.
        theta, covariance = curve_fit(family.function, x, f + error + noise, family.truth)
    printed = zip("ab", theta, np.sqrt(np.diag(covariance)), strict=True)
    return {
        "model": family.model,
        "noise": family.noise,
        "inputs": {"x": {"range": [low, high]}},
        "points": len(x),
        "parameters": {
            name: {"value": f"{value:.5e}", "standard_error": f"{bar:.1e}"}
            for name, value, bar in printed
        },
    }


def simulated(family: Family, count: int, biased: bool, rng: np.random.Generator) -> dict[str, Any]:
    sizes = biased * family.scatter * np.exp(rng.uniform(*np.log(SYSTEMATIC), 2)) * [1, 0.5]
    return {"experiments": {f"lab{i}": laboratory(family, sizes, rng) for i in range(count)}}


def score(index: int) -> dict[str, Any]:
    """One set, by default and as a plain product. The two share their chains."""
    name, count, biased = list(FAMILIES)[index % 3], 2 + index % 5, bool(index % 2)
    family = FAMILIES[name]
    content = simulated(family, count, biased, np.random.default_rng(index)) | {"chains": 2}
    ranges = np.array([each["inputs"]["x"]["range"] for each in content["experiments"].values()])
    x = np.linspace(ranges.min(), ranges.max(), SCORED_POINTS)[:, None]
    truth = family.function(x[:, 0], *family.truth)
    row = {"family": name, "laboratories": count, "systematic errors": biased}
    stages = run_experiments(study_from(content))
    for label, keys in (("default", {}), ("plain", {"systematic": "none"})):
        samples = combine(study_from(content | keys), *stages).samples
        row[f"{label} withheld"] = samples is None
        if samples is not None:
            low, high = np.quantile(family.function(x, *samples.T), (0.05, 0.95), axis=1)
            row[f"{label} holds"] = np.mean((low < truth) & (truth < high))
            row[f"{label} width"] = np.median(high - low)
    return row


def coverage(sets: int) -> None:
    table = pd.DataFrame(map(score, range(sets)))
    table["width ratio"] = table["default width"] / table["plain width"]
    shown = {"default holds": "mean", "default withheld": "sum"}
    shown |= {"plain holds": "mean", "plain withheld": "sum", "width ratio": "median"}
    for by in ([], ["laboratories"], ["family"]):
        groups = table.groupby(["systematic errors", *by])
        summary = groups.agg(shown).assign(sets=groups.size(), se=groups["default holds"].sem())
        print(summary.round(3).to_string(), end="\n\n")


def cpu_seconds(content: dict[str, Any]) -> float:
    start = time.process_time()
    assert run_study(study_from(content)).samples is not None
    return time.process_time() - start


def scaling(count: int) -> None:
    for name, family in FAMILIES.items():
        content = simulated(family, count, True, np.random.default_rng(0))
        experiments = list(content["experiments"].values())
        cpu_seconds(experiments[0] | {"systematic": "1%"})  # Imports and compiles.
        alone, together = sum(map(cpu_seconds, experiments)), cpu_seconds(content)
        print(f"{name}: {count} alone {alone:.1f} s, together {together:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="of 2 to 6 laboratories")
    parser.add_argument("--timed", type=int, default=30, help="laboratories in the timed study")
    options = parser.parse_args()
    if options.sets:
        coverage(options.sets)
    if options.timed:
        scaling(options.timed)
