"""How well the chains agree: on the parameters' draws, and on the designs behind them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.combine.moments import correlation
from datafree.combine.rules import solved_parts
from datafree.diagnostics.openness import log_band_widths
from datafree.pipeline.chain import Chain
from datafree.pipeline.problem import Problem
from datafree.tempering import thinned

MOST_CHAINS_CHECKED = 100
DRAWS_CHECKED = 8000
# A Monte Carlo error is small if it is below this share of what the published numbers leave open,
# which adds 6% to the variance; or below the least error, where little is open.
SHARE_OF_OPEN = 0.25
LEAST_WIDTH_ERROR, LEAST_CORRELATION_ERROR = 0.02, 0.05


class DesignError(NamedTuple):
    """The standard error of a mean over the designs, from the scatter of independent chains."""

    quantity: str
    error: float
    limit: float


def _stacked(series: Sequence[Floats], most: int) -> Floats:
    """(chains, draws, …), thinned to one length."""
    length = min(most, *map(len, series))
    return np.array([each[thinned(len(each), length)] for each in series])


def traces(problem: Problem, chains: Sequence[Chain]) -> dict[str, Floats]:
    """By name, each parameter's draws (chains, draws)."""
    chains = chains[:MOST_CHAINS_CHECKED]
    draws = [problem.natural(posteriors.theta).T for _, posteriors in solved_parts(chains)]
    stacked = _stacked(draws, max(DRAWS_CHECKED // len(chains), 100))
    return {name: stacked[:, :, j] for j, name in enumerate(problem.parameters)}


def _design_error(quantity: str, series: Floats, least: float) -> DesignError:
    """Of `series` (chains, designs, entries), as an rms over the entries."""
    joined = series.reshape(-1, series.shape[-1])
    parts = series if len(series) >= 4 else np.array_split(joined, 4)
    error = np.sqrt(np.var([part.mean(axis=0) for part in parts], 0, ddof=1).mean() / len(parts))
    spread = np.sqrt(joined.var(axis=0).mean())
    return DesignError(quantity, float(error), float(max(least, SHARE_OF_OPEN * spread)))


def design_errors(problem: Problem, chains: Sequence[Chain]) -> list[DesignError]:
    """Of the logarithm of the band's width, and of the correlations' artanh."""
    checked = [chain.fits.roots for chain in chains[:MOST_CHAINS_CHECKED] if chain.fits]
    roots = _stacked(checked, 500)
    widths = log_band_widths(problem, roots)
    errors = [_design_error("the band's width", widths, LEAST_WIDTH_ERROR)]
    if problem.inner.p > 1:
        pairs = correlation(roots @ roots.mT)[:, :, *np.triu_indices(problem.inner.p, 1)]
        turns = np.arctanh(np.clip(pairs, -1 + 1e-15, 1 - 1e-15))
        errors.append(_design_error("the correlations", turns, LEAST_CORRELATION_ERROR))
    return errors
