"""Rank-normalised split R-hat and the bulk effective sample size (Vehtari et al. 2021).

They equal ArviZ's, which takes longer to import than a small study takes to run.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from datafree.arrays import Floats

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
