"""How often the band of two to six simulated laboratories, combined, holds the true curve.

Each laboratory prints its range, its count and its fit, with bars to two digits. Their curves have
normal offsets and tilts, whose sd changes from case to case.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import curve_fit

from benchmarks import command
from benchmarks.scorer import BAND_LEVELS, Row, coverage
from datafree.combine.experiment_likelihood import reconstruct
from datafree.combine.pipeline import run_experiments
from datafree.combine.sampling import sample
from datafree.combine.study_model import StudyModel
from datafree.combine.verdict import objections
from datafree.study.experiments import study_from

SCORED_POINTS = 9
# A score needs far fewer data sets and draws than a result does, and cases are what it lacks.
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


ARRHENIUS = Family(
    "a * exp(-b / x)", "lognormal", arrhenius, (1e3, 7e3), (900, 2500), 0.06, (0.018, 0.24)
)
LINE = Family("a + b * x", "additive", line, (2, 1), (0, 10), 0.25, (0.21, 2.1))
DECAY = Family("a * exp(-b * x)", "additive", decay, (10, 0.3), (0, 6), 0.2, (0.14, 1.4), True)
FAMILIES = {
    "Arrhenius, offsets of 2% to 24%": ARRHENIUS,
    "line, offsets of 3% to 30%": LINE,
    "decay, offsets of 3% to 30%": DECAY,
}


def laboratory(family: Family, sizes: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    low, high = np.interp([rng.uniform(0, 0.4), rng.uniform(0.6, 1)], [0, 1], family.span)
    x = np.append([low, high], rng.uniform(low, high, rng.integers(6, 39)))
    f = family.function(x, *family.truth)
    offset, tilt = sizes * rng.standard_normal(2)
    error = (offset + tilt * (x - x.mean()) / x.std()) * (f / f.mean() if family.gain else 1)
    noise = family.scatter * np.exp(0.4 * rng.standard_normal()) * rng.standard_normal(len(x))
    y = f + error + noise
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


def simulated(family: Family, count: int, rng: np.random.Generator) -> dict[str, Any]:
    sizes = np.exp(rng.uniform(*np.log(family.offsets), 2)) * [1, 0.5]
    return {"experiments": {f"lab{i}": laboratory(family, sizes, rng) for i in range(count)}}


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


def score(number: int) -> Iterator[Row]:
    for index, (name, family) in enumerate(FAMILIES.items()):
        rng = np.random.default_rng([index, number])
        content = simulated(family, 2 + number % 5, rng)
        samples = combined(content, rng)
        if samples is None:
            yield {"set": name, "verdict": "no answer"}
            continue
        ranges = [each["inputs"]["x"]["range"] for each in content["experiments"].values()]
        x = np.linspace(np.min(ranges), np.max(ranges), SCORED_POINTS)
        ends = np.quantile(family.function(x[:, None], *samples.T), BAND_LEVELS, axis=1)
        held = coverage(*ends, family.function(x, *family.truth))
        yield {"set": name, "verdict": "consistent"} | held


if __name__ == "__main__":
    command.simulated(__doc__, score, 200)
