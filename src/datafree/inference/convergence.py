"""How well the chains agree: on the parameters' draws, and on the designs behind them.

They equal ArviZ's, which takes longer to import than a small study takes to run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from datafree.inference.band_uncertainty import log_band_widths
from datafree.inference.chain import Chain
from datafree.inference.pooling import solved_parts
from datafree.inference.problem import Problem
from datafree.inference.tempering import thinned
from datafree.support.arrays import Floats
from datafree.support.moments import correlation

LARGEST_R_HAT = 1.05
LEAST_EFFECTIVE_SIZE = 100


class Mixing(NamedTuple):
    quantity: str
    r_hat: float
    effective_size: float

    @property
    def mixed(self) -> bool:
        return self.r_hat <= LARGEST_R_HAT and self.effective_size >= LEAST_EFFECTIVE_SIZE


def normal_scores(series: Floats) -> Floats:
    _, which, ties = np.unique(series, return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties) - (ties - 1) / 2
    return ndtri((ranks - 3 / 8) / (series.size + 1 / 4))[which].reshape(series.shape)


def _r_hat(series: Floats) -> float:
    within, draws = series.var(axis=1, ddof=1).mean(), series.shape[1]
    if not within:
        return np.inf if series.std() else 1.0
    return float(np.sqrt((draws - 1) / draws + series.mean(axis=1).var(ddof=1) / within))


def _effective_size(series: Floats) -> float:
    """With Geyer's initial monotone sequence."""
    draws, means = series.shape[1], series.mean(axis=1)
    size = 2 ** (2 * draws).bit_length()
    spectrum = (np.abs(np.fft.rfft(series - means[:, None], size)) ** 2).mean(axis=0)
    covariances = np.fft.irfft(spectrum, size)[:draws] / draws
    if not (variance := covariances[0] + means.var(ddof=1)):
        return float(series.size)
    correlations = 1 - (covariances[0] * draws / (draws - 1) - covariances) / variance
    correlations[0] = 1.0
    pairs = correlations[: (draws - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    last = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + max(correlations[2 * last], 0.0)
    return float(series.size / max(time, 1 / np.log10(series.size)))


def measure(quantity: str, series: Floats) -> Mixing:
    """Of `series` (chains, draws)."""
    half = series.shape[1] // 2
    split = np.vstack([series[:, :half], series[:, -half:]])
    bulk, tails = normal_scores(split), normal_scores(np.abs(split - np.median(split)))
    return Mixing(quantity, max(_r_hat(bulk), _r_hat(tails)), _effective_size(bulk))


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
    checked = [
        chain.fits.covariance_factors for chain in chains[:MOST_CHAINS_CHECKED] if chain.fits
    ]
    roots = _stacked(checked, 500)
    widths = log_band_widths(problem, roots)
    errors = [_design_error("the band's width", widths, LEAST_WIDTH_ERROR)]
    if problem.data_posterior.p > 1:
        pairs = correlation(roots @ roots.mT)[:, :, *np.triu_indices(problem.data_posterior.p, 1)]
        turns = np.arctanh(np.clip(pairs, -1 + 1e-15, 1 - 1e-15))
        errors.append(_design_error("the correlations", turns, LEAST_CORRELATION_ERROR))
    return errors
