"""Simulated laboratories: how often the combined band holds the true curve, and what it costs.

Each laboratory prints its range, its count and its fit, with bars to two digits. The first sets
are run again with opposite errors, so that a median error away from zero is not chance.
"""

import argparse
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from datafree.combine.experiment_likelihood import reconstruct
from datafree.combine.pipeline import run_experiments
from datafree.combine.sampling import sample
from datafree.combine.study_model import StudyModel
from datafree.combine.verdict import objections
from datafree.run_task import run_task
from datafree.study.experiments import study_from

SCORED_POINTS = 9
MIRRORED_SETS = 40
# A score needs far fewer data sets and draws than a result does, and sets are what it lacks.
SHORT_CHAINS, DRAWS = {"chains": 1, "steps": 100}, 2000


class Family(NamedTuple):
    model: str
    noise: str
    function: Any  # on the scale of the fit
    truth: tuple[float, float]
    span: tuple[float, float]
    scatter: float
    offsets: tuple[float, float]  # the range of their sd, log-uniform; the tilts' is half as large
    gain: bool = False  # whether an offset multiplies the curve


def arrhenius(x: Any, a: Any, b: Any) -> Any:
    return np.log(a) - b / x


def line(x: Any, a: Any, b: Any) -> Any:
    return a + b * x


def decay(x: Any, a: Any, b: Any) -> Any:
    return a * np.exp(-b * x)


# Their offsets are 0.3 to 4 times a point's noise.
ARRHENIUS = Family(
    "a * exp(-b / x)", "lognormal", arrhenius, (1e3, 7e3), (900, 2500), 0.06, (0.018, 0.24)
)
LINE = Family("a + b * x", "additive", line, (2, 1), (0, 10), 0.25, (0.075, 1.0))
DECAY = Family("a * exp(-b * x)", "additive", decay, (10, 0.3), (0, 6), 0.2, (0.06, 0.8), True)
# Those of the next two are 3% to 30% of the curve's mean, and the last one's mean is zero.
FAMILIES = {
    "Arrhenius": ARRHENIUS,
    "line": LINE,
    "decay": DECAY,
    "line, to 30%": LINE._replace(offsets=(0.21, 2.1)),
    "decay, to 30%": DECAY._replace(offsets=(0.14, 1.4)),
    "line about zero": LINE._replace(truth=(-0.5, 0.1)),
    "line, no errors": LINE._replace(offsets=(1e-9, 1e-9)),
}


def laboratory(
    family: Family, sizes: np.ndarray, sign: int, rng: np.random.Generator
) -> dict[str, Any]:
    low, high = np.interp([rng.uniform(0, 0.4), rng.uniform(0.6, 1)], [0, 1], family.span)
    x = np.append([low, high], rng.uniform(low, high, rng.integers(6, 39)))
    f = family.function(x, *family.truth)
    offset, tilt = sizes * rng.standard_normal(2)
    error = (offset + tilt * (x - x.mean()) / x.std()) * (f / f.mean() if family.gain else 1)
    noise = family.scatter * np.exp(0.4 * rng.standard_normal()) * rng.standard_normal(len(x))
    y = f + sign * (error + noise)
    with np.errstate(invalid="ignore"):  # A trial step may make a pre-factor negative.
        theta, covariance = curve_fit(family.function, x, y, family.truth, maxfev=100_000)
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


def simulated(family: Family, count: int, sign: int, rng: np.random.Generator) -> dict[str, Any]:
    sizes = np.exp(rng.uniform(*np.log(family.offsets), 2)) * [1, 0.5]
    return {"experiments": {f"lab{i}": laboratory(family, sizes, sign, rng) for i in range(count)}}


def combined(content: dict[str, Any], rng: np.random.Generator) -> np.ndarray | None:
    """Draws of the parameters, without the comparisons that a report needs."""
    study = study_from(content | SHORT_CHAINS)
    problems, outcomes = run_experiments(study)
    if any(outcome.samples is None for outcome in outcomes.values()):
        return None
    experiments = [reconstruct(study, name, problems[name], outcomes[name]) for name in problems]
    study_model = StudyModel(experiments, study.shared)
    _, reasons, _ = objections(study_model, rng)
    joint = sample(study_model.model, rng, DRAWS)
    return study_model.transform.natural(joint.theta) if joint.converged and not reasons else None


def score(name: str, index: int, sign: int) -> dict[str, Any]:
    """One set: how much of the true curve the 90% band holds, and the median's error in sd."""
    family, count = FAMILIES[name], 2 + index % 5
    rng = np.random.default_rng([list(FAMILIES).index(name), index])
    content = simulated(family, count, sign, rng)
    ranges = np.array([each["inputs"]["x"]["range"] for each in content["experiments"].values()])
    x = np.linspace(ranges.min(), ranges.max(), SCORED_POINTS)[:, None]
    truth = family.function(x[:, 0], *family.truth)
    samples = combined(content, rng)
    if samples is None:
        return {"holds": np.nan, "error": np.nan}
    curves = family.function(x, *samples.T)
    low, below, middle, above, high = np.quantile(curves, (0.05, 0.16, 0.5, 0.84, 0.95), axis=1)
    error = np.mean((middle - truth) / (above - below) * 2)
    return {"holds": np.mean((low < truth) & (truth < high)), "error": error}


def coverage(name: str, sets: int) -> None:
    drawn = pd.DataFrame(score(name, index, 1) for index in range(sets))
    mirrored = pd.DataFrame(score(name, index, -1) for index in range(min(sets, MIRRORED_SETS)))
    holds = pd.concat([drawn, mirrored])["holds"]
    by_set = holds.groupby(level=0).mean()
    error = pd.concat([drawn[:MIRRORED_SETS], mirrored])["error"].median()
    print(
        f"{name}: holds {by_set.mean():.1%} ± {by_set.sem():.1%}, median error {error:+.3f} sd,"
        f" no answer in {holds.isna().sum()} of {len(holds)}",
        flush=True,
    )


def cpu_seconds(content: dict[str, Any]) -> float:
    start = time.process_time()
    task = run_task(study_from(content))
    task.compute(cores=1)
    assert task.outcome.samples is not None
    return time.process_time() - start


def scaling(count: int) -> None:
    for name, family in list(FAMILIES.items())[:3]:
        content = simulated(family, count, 1, np.random.default_rng(0))
        experiments = list(content["experiments"].values())
        cpu_seconds(experiments[0] | {"systematic": "1%"})  # Imports and compiles.
        alone, together = sum(map(cpu_seconds, experiments)), cpu_seconds(content)
        print(f"{name}: {count} alone {alone:.1f} s, together {together:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="of each kind")
    parser.add_argument("--kinds", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--timed", type=int, default=30, help="laboratories in the timed study")
    options = parser.parse_args()
    for kind in options.kinds if options.sets else ():
        coverage(kind, options.sets)
    if options.timed:
        scaling(options.timed)
