"""Convergence diagnostics: how well the chains agree on the parameters, and on the designs.

R-hat and the effective sample size are those of Vehtari et al. (2021). They equal ArviZ's, which
takes longer to import than a small study takes to run.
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
from datafree.support.moments import correlation, mean_ranks

# Chains have mixed within these limits. At this effective size, the Monte Carlo error of a mean is
# a tenth of the posterior's sd.
LARGEST_R_HAT = 1.05
LEAST_EFFECTIVE_SIZE = 100


class Mixing(NamedTuple):
    """The R-hat and the effective sample size of one quantity's draws."""

    quantity: str
    r_hat: float
    effective_size: float

    @property
    def mixed(self) -> bool:
        """Whether R-hat and the effective sample size are both within their limits."""
        return self.r_hat <= LARGEST_R_HAT and self.effective_size >= LEAST_EFFECTIVE_SIZE


def normal_scores(series: Floats) -> Floats:
    """Replace each value by the normal quantile of its rank among all S values.

    z = Φ⁻¹((rank − 3/8) / (S + 1/4)),    where tied values have their mean rank
    """
    return ndtri((mean_ranks(series) - 3 / 8) / (series.size + 1 / 4))


def _r_hat(series: Floats) -> float:
    """The potential scale reduction factor, R-hat, of `series` (chains, draws).

    √((n − 1)/n + var(the chains' means) / mean(the chains' variances)),    for n draws a chain
    """
    within, draws = series.var(axis=1, ddof=1).mean(), series.shape[1]
    if not within:
        return np.inf if series.std() else 1.0
    return float(np.sqrt((draws - 1) / draws + series.mean(axis=1).var(ddof=1) / within))


def _effective_size(series: Floats) -> float:
    """The effective sample size of `series` (chains, draws), from its autocorrelations ρₜ.

        chains × draws / τ,    τ = 1 + 2 Σₜ ρₜ

    The sum is cut off by Geyer's initial monotone sequence.
    """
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


def measure_mixing(quantity: str, series: Floats) -> Mixing:
    """Measure how well one quantity has mixed: its split R-hat and bulk effective sample size.

    Each chain is split in two, and the draws are replaced by their `normal_scores`. R-hat is the
    larger of that of the draws and that of their distances from the median (Vehtari et al., 2021).

    Args:
        quantity: The name to report.
        series: Its draws (chains, draws).
    """
    half = series.shape[1] // 2
    split = np.vstack([series[:, :half], series[:, -half:]])
    bulk, tails = normal_scores(split), normal_scores(np.abs(split - np.median(split)))
    return Mixing(quantity, max(_r_hat(bulk), _r_hat(tails)), _effective_size(bulk))


# These bound the time that the checks take. The draws are those of all checked chains together.
MOST_CHAINS_CHECKED = 100
DRAWS_CHECKED = 8000
# A Monte Carlo error is small if it is below this fraction of the sd over the designs, so that it
# adds 6% to the variance; or below the least error, where the designs hardly differ.
FRACTION_OF_SPREAD = 0.25
LEAST_WIDTH_ERROR, LEAST_CORRELATION_ERROR = 0.02, 0.05


class DesignError(NamedTuple):
    """The Monte Carlo error of a mean over the designs, and the largest that is accepted."""

    quantity: str
    error: float
    limit: float


def _thin_and_stack(series: Sequence[Floats], most: int) -> Floats:
    """Thin the chains' series to one length, up to `most`, and stack them: (chains, draws, …)."""
    length = min(most, *map(len, series))
    return np.array([each[thinned(len(each), length)] for each in series])


def traces(problem: Problem, chains: Sequence[Chain]) -> dict[str, Floats]:
    """Each parameter's thinned draws (chains, draws), by name, for the convergence checks."""
    chains = chains[:MOST_CHAINS_CHECKED]
    draws = [problem.natural(posteriors.theta).T for _, posteriors in solved_parts(chains)]
    stacked = _thin_and_stack(draws, max(DRAWS_CHECKED // len(chains), 100))
    return {name: stacked[:, :, j] for j, name in enumerate(problem.parameters)}


def _design_error(quantity: str, series: Floats, least: float) -> DesignError:
    """Estimate the Monte Carlo error of a mean over the designs, from the scatter of the chains.

    `series` is (chains, designs, entries), and the error is a root mean square over the entries.
    With fewer than four chains, four batches of the designs stand in for them. The largest error
    that counts as converged is returned too, and is never below `least`.
    """
    joined = series.reshape(-1, series.shape[-1])
    parts = series if len(series) >= 4 else np.array_split(joined, 4)
    error = np.sqrt(np.var([part.mean(axis=0) for part in parts], 0, ddof=1).mean() / len(parts))
    spread = np.sqrt(joined.var(axis=0).mean())
    return DesignError(quantity, float(error), float(max(least, FRACTION_OF_SPREAD * spread)))


def design_errors(problem: Problem, chains: Sequence[Chain]) -> list[DesignError]:
    """The Monte Carlo errors that show whether enough designs were sampled, with their limits.

    They are those of the band's log width, and of the parameters' correlations as Fisher's z.
    """
    checked = [chain.fits for chain in chains[:MOST_CHAINS_CHECKED] if chain.fits]
    factors = _thin_and_stack([fits.covariance_factors for fits in checked], 500)
    widths = log_band_widths(problem, factors)
    errors = [_design_error("the band's width", widths, LEAST_WIDTH_ERROR)]
    if problem.data_posterior.p > 1:
        rows, columns = np.triu_indices(problem.data_posterior.p, 1)
        pairs = correlation(factors @ factors.mT)[:, :, rows, columns]
        fisher_z = np.arctanh(np.clip(pairs, -1 + 1e-15, 1 - 1e-15))
        errors.append(_design_error("the correlations", fisher_z, LEAST_CORRELATION_ERROR))
    return errors
