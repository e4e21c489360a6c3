"""The slides' model problem, and its posterior on a grid, which shares no code with the engine."""

from typing import Any

import numpy as np

from datafree.support.arrays import Floats
from datafree.support.moments import quantiles

SIDE, SHARES, REACH = 61, 40, 7.0
LEVELS = (0.05, 0.5, 0.95)


def signal(decay: dict[str, Any], t: Floats) -> Floats:
    """The double exponential that makes the data."""
    return np.exp(-np.outer(t, decay["rates"])) @ np.array(decay["amplitudes"])


def measure(decay: dict[str, Any], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Times and values: y = s + (σ1 s + σ2) η, with each time's repeats together."""
    t = np.repeat(decay["times"], decay["repeats"])
    s = signal(decay, t)
    return t, s + (decay["sigma1"] * s + decay["sigma2"]) * rng.standard_normal(len(t))


def model(t: Floats, theta: Floats) -> Floats:
    """(times, nodes): a exp(−k t), from `theta` (2, nodes)."""
    return theta[0] * np.exp(-np.outer(t, theta[1]))


def _weights(t: Floats, y: Floats, theta: Floats, level: float) -> Floats:
    """With σ1 = σ h / level and σ2 = σ (1 − h): ln σ is integrated out, and h is summed over."""
    shares = ((np.arange(SHARES) + 0.5) / SHARES)[:, None]
    times, which, counts = np.unique(t, return_inverse=True, return_counts=True)
    squares, log_widths = np.zeros((2, SHARES, theta.shape[1]))
    for index, f in enumerate(model(times, theta)):
        width = 1 - shares + shares * np.abs(f) / level
        squares += ((y[which == index, None] - f) ** 2).sum(axis=0) / width**2
        log_widths += counts[index] * np.log(width)
    log_density = -log_widths - len(t) / 2 * np.log(squares)
    weights = np.exp(log_density - log_density.max()).sum(axis=0)
    return weights / weights.sum()


def posterior(t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Nodes (2, nodes) of (a, k) and their weights, under flat priors on a, k, ln σ and h."""
    from scipy.optimize import curve_fit

    mean, covariance = curve_fit(lambda t, a, k: a * np.exp(-k * t), t, y, (y.max(), 1 / t.mean()))
    level = float(np.sqrt(np.mean(model(t, mean[:, None]) ** 2)))
    # The grid is turned, so that no two nodes share a value of a and its quantiles have no steps.
    turn = np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])
    for side, reach in ((SIDE // 2, 2 * REACH), (SIDE, REACH)):
        grid = np.reshape(np.meshgrid(*[np.linspace(-reach, reach, side)] * 2), (2, -1))
        theta = mean[:, None] + np.linalg.cholesky(covariance) @ turn @ grid
        weights = _weights(t, y, theta, level)
        mean, covariance = theta @ weights, np.cov(theta, aweights=weights, ddof=0)
    return theta, weights


def pushed_forward(t: Floats, theta: Floats, weights: Floats) -> dict[str, Floats]:
    """The mean, sd and `LEVELS` quantiles of the model at each time."""
    f = model(t, theta)
    mean = f @ weights
    sd = np.sqrt((f - mean[:, None]) ** 2 @ weights)
    return {"t": t, "mean": mean, "sd": sd, "quantiles": quantiles(f, weights, LEVELS)}
