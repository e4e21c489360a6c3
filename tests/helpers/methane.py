"""The paper's problem in one process, and its inner posterior by brute force."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polygrid2d, polyval
from scipy.special import gammainc

from datafree.fits.paper.sampler import Stratum
from datafree.inference.problem import Problem
from datafree.kernels.likelihood import Data
from datafree.preparation.prepare import prepare
from datafree.preparation.surrogate import FittedSurrogate
from datafree.reproductions.config import read_config
from datafree.reproductions.paper.chemistry import (
    detailed_delays_s,
    fit_surrogate,
    noisy,
    one_step_log_delay,
)
from datafree.reproductions.paper.reference import reference_problem, summarise
from datafree.reproductions.paper.settings import SurrogateSettings
from datafree.reproductions.paper.studies import (
    chosen_summaries,
    paper_method,
    summary_study,
)
from datafree.study.schema import ExperimentSpec, experiment_from
from datafree.support.randomness import stream

CONFIG = read_config(Path(__file__).parents[2] / "config.yaml")
EXPERIMENT = CONFIG.experiment
KELVIN = np.linspace(*EXPERIMENT.temperatures_K, CONFIG.data.points)


class Draw(NamedTuple):
    """One noise draw: its reference posterior, and what DFI is given."""

    reference: dict[str, Any]
    content: dict[str, Any]
    surrogate: FittedSurrogate

    def study(self, points: int, solver: str | None = None, **keys: Any) -> ExperimentSpec:
        """By the paper's method if a `solver` is named, and by the default method if not."""
        method = (
            paper_method(CONFIG.outer, CONFIG.inner.model_copy(update={"solver": solver}))
            if solver
            else {}
        )
        return experiment_from(self.content | method | {"points": points} | keys)

    def problem(self, points: int, solver: str | None = None) -> Problem:
        return prepare(self.study(points, solver), self.surrogate)

    def stratum(self, points: int, solver: str) -> Stratum:
        return self.problem(points, solver).sampler.strata[0]


@cache
def exact_delays_s() -> np.ndarray:
    return detailed_delays_s(EXPERIMENT, KELVIN)


@cache
def draw(noise_seed: int = CONFIG.data.noise_seed) -> Draw:
    log_delay, options = one_step_log_delay(EXPERIMENT), CONFIG.reference
    measured = noisy(exact_delays_s(), CONFIG.data.noise_variance, noise_seed)
    problem = reference_problem(log_delay, KELVIN, measured, options.prior)
    chain = problem.chain(options.steps, CONFIG.inner.variances, stream(1, "reference"))
    levels = CONFIG.summaries.levels
    reference = summarise(chain[options.burn_in :], problem.covariance, levels)
    intervals = chosen_summaries(CONFIG.summaries, reference)
    settings = SurrogateSettings(
        experiment=EXPERIMENT,
        summaries=CONFIG.summaries,
        order=CONFIG.surrogate.order,
        reach=CONFIG.surrogate.reach,
    )
    surrogate = fit_surrogate(settings, reference)
    return Draw(reference, summary_study(EXPERIMENT, levels, intervals), surrogate)


def brute_force_below(
    surrogate: FittedSurrogate,
    data: Data,
    thresholds: np.ndarray,
    cells: tuple[int, int] = (700, 350),
) -> np.ndarray:
    """P(ln A < thresholds[:2]) and P(ln E < thresholds[2:]), on a regular grid over the whole box.

    It shares no code with the kernels, and keeps both of the prior's bounds on σ.
    """
    polynomial, points = surrogate.polynomial, len(data.y)
    table = np.zeros(polynomial.exponents.max(axis=0) + 1)
    table[tuple(polynomial.exponents.T)] = polynomial.coefficients
    edges = [np.linspace(-1, 1, count + 1) for count in cells]
    middles = [(edge[1:] + edge[:-1]) / 2 for edge in edges]

    def unit(values: np.ndarray, axis: int) -> np.ndarray:
        low, high = polynomial.low[axis], polynomial.high[axis]
        return (2 * values - low - high) / (high - low)

    squares, log_delays = np.zeros(cells), np.zeros(cells)
    for temperature, delay in zip(unit(data.x[:, 0], 0), data.y, strict=True):
        log_delay = polygrid2d(*middles, polyval(temperature, table))
        squares += (delay * np.exp(-log_delay) - 1) ** 2
        log_delays += log_delay
    log_density = -log_delays - points / 2 * np.log(squares)
    least, most = np.exp(-2 * np.array(CONFIG.outer.log_noise_bounds)) / 2
    within = gammainc(points / 2, squares * least) - gammainc(points / 2, squares * most)
    mass = np.exp(log_density - log_density.max()) * within
    below = []
    for axis, pair in enumerate(thresholds.reshape(2, 2)):
        cumulative = np.append(0, np.cumsum(mass.sum(axis=1 - axis))) / mass.sum()
        below.append(np.interp(unit(pair, axis + 1), edges[axis], cumulative))
    return np.concatenate(below)
