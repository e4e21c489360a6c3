"""The slides' raw data, and their posteriors on grids, which share no code with the engine."""

from typing import NamedTuple

import numpy as np

from datafree.reproductions.slides.settings import DataSettings, Decay, StraightLine
from datafree.support.arrays import Flags, Floats
from datafree.support.moments import correlation, describe, enclosed, quantiles
from datafree.support.randomness import stream

SIDE = 61  # nodes along each axis of the grid
REACH = 7.0  # from its centre to its edge, in standard deviations
NOISE_FRACTIONS = 40  # evenly spaced values that are summed over
LEVELS = (0.05, 0.5, 0.95)


def signal(decay: Decay, t: Floats) -> Floats:
    """The true, noise-free signal of the slides' example at the times `t`: a double exponential."""
    return np.exp(-np.outer(t, decay.rates)) @ np.array(decay.amplitudes)


def measure(decay: Decay, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Simulate the slides' raw data: the times, and noisy measurements y of a decaying signal s.

    y = s + (σ1 s + σ2) η, where η is standard normal. A time's repeats are adjacent.
    """
    t = np.repeat(decay.times, decay.repeats)
    s = signal(decay, t)
    return t, s + (decay.sigma1 * s + decay.sigma2) * rng.standard_normal(len(t))


def model(t: Floats, theta: Floats) -> Floats:
    """The fitted model a exp(−k t), of shape (times, nodes), at the nodes `theta` of (a, k)."""
    return theta[0] * np.exp(-np.outer(t, theta[1]))


def _weights(t: Floats, y: Floats, theta: Floats, level: float) -> Floats:
    """The posterior probability of each grid point `theta` of (a, k), for y = a exp(−k t) + noise.

    The noise's sd at the model's value f is σ (1 − h + h |f| / level). ln σ is integrated out, and
    the noise fraction h is summed over.
    """
    fractions = ((np.arange(NOISE_FRACTIONS) + 0.5) / NOISE_FRACTIONS)[:, None]
    times, which, counts = np.unique(t, return_inverse=True, return_counts=True)
    squares, log_widths = np.zeros((2, NOISE_FRACTIONS, theta.shape[1]))
    for index, f in enumerate(model(times, theta)):
        width = 1 - fractions + fractions * np.abs(f) / level
        squares += ((y[which == index, None] - f) ** 2).sum(axis=0) / width**2
        log_widths += counts[index] * np.log(width)
    log_density = -log_widths - len(t) / 2 * np.log(squares)
    weights = np.exp(log_density - log_density.max()).sum(axis=0)
    return weights / weights.sum()


def posterior(t: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The posterior of (a, k) in y = a exp(−k t) given the data, as a reference for DFI's pools.

    It is returned as a grid's nodes (2, nodes) and their probabilities. The priors on a, k, ln σ
    and the noise fraction are flat. A coarse grid places the fine one.
    """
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


class Prediction(NamedTuple):
    """The distribution of the model's value at each time, under a posterior of its parameters."""

    t: Floats
    mean: Floats
    sd: Floats
    quantiles: Floats  # (levels, times), at `LEVELS`


def pushed_forward(t: Floats, theta: Floats, weights: Floats) -> Prediction:
    """The posterior mean, sd and quantiles of the curve a exp(−k t) at each of the times `t`.

    The posterior is given as nodes `theta` of (a, k), with their `weights`.
    """
    f = model(t, theta)
    mean = f @ weights
    sd = np.sqrt((f - mean[:, None]) ** 2 @ weights)
    return Prediction(t=t, mean=mean, sd=sd, quantiles=quantiles(f, weights, LEVELS))


MASSES = (0.95, 0.5)  # that the contours enclose
BANDWIDTH = 0.35  # of the smoothing kernel, in standard deviations


class Outline(NamedTuple):
    """A posterior of two parameters: its moments, and a mesh to draw its contours on."""

    mean: Floats
    sd: Floats
    correlation: float
    mesh: Floats  # (2, rows, columns)
    enclosed: Floats  # at each point of the mesh, the probability of all higher densities


def outline(theta: Floats, weights: Floats) -> Outline:
    """Smooth the weighted points `theta` (2, points) into a density whose contours can be drawn.

    The points are drawn towards their mean before they are smoothed, so the covariance is kept.
    """
    whole = describe(theta, weights, ())
    cholesky = np.linalg.cholesky(whole["covariance"])
    standard = np.linalg.solve(cholesky, theta - whole["mean"][:, None]) * np.sqrt(1 - BANDWIDTH**2)
    axis = np.linspace(-5, 5, 121)
    first, second = (np.exp(-0.5 * ((axis[:, None] - row) / BANDWIDTH) ** 2) for row in standard)
    density = (first * weights) @ second.T
    grid = np.array(np.meshgrid(axis, axis, indexing="ij"))
    return Outline(
        mean=whole["mean"],
        sd=whole["sd"],
        correlation=whole["correlation"][0, 1],
        mesh=whole["mean"][:, None, None] + np.tensordot(cholesky, grid, 1),
        enclosed=enclosed(density / density.sum()),
    )


DRAWS = 40_000


class LineFit(NamedTuple):
    """A line's data over one range, and the posterior of its intercept and slope."""

    x: Floats
    y: Floats
    truth: Floats
    posterior: Outline


def fits_over_ranges(line: StraightLine, rng: np.random.Generator) -> list[LineFit]:
    """Simulate and fit one straight line over several ranges of x, with the same noise in each.

    This shows that the range decides the correlation of intercept and slope. Each posterior is a
    bivariate Student's t.
    """
    noise = line.noise * rng.standard_normal(line.points)
    freedom = line.points - 2
    student = rng.standard_normal((2, DRAWS)) / np.sqrt(rng.chisquare(freedom, DRAWS) / freedom)
    fits = []
    for low, high in line.ranges:
        x = np.linspace(low, high, line.points)
        truth = line.intercept + line.slope * x
        design = np.column_stack([np.ones(len(x)), x])
        best, squares = np.linalg.lstsq(design, truth + noise)[:2]
        cholesky = np.linalg.cholesky(squares[0] / freedom * np.linalg.inv(design.T @ design))
        posterior = outline(best[:, None] + cholesky @ student, np.full(DRAWS, 1 / DRAWS))
        posterior = posterior._replace(correlation=correlation(cholesky @ cholesky.T)[0, 1])
        fits.append(LineFit(x=x, y=truth + noise, truth=truth, posterior=posterior))
    return fits


class RawData(NamedTuple):
    """The data, their reference posteriors, and the bars that would be published."""

    lines: list[LineFit]
    line_truth: tuple[float, float]
    t: Floats
    y: Floats
    repeats: int
    surviving: Flags
    bar_sigmas: float
    bars_on_data: Floats  # (3, times): the time, the value and the bar
    bars_on_fit: Floats
    signal: Floats  # at the times of `curve`
    curve: Prediction  # the reference, pushed forward to a fine mesh
    at_times: Prediction  # and to the data's times
    reference: Outline
    surviving_reference: Outline


def raw_data(settings: DataSettings) -> RawData:
    """Simulate the slides' data, and derive their reference posteriors and published bars."""
    decay, sigmas, seed = settings.decay, settings.bar_sigmas, settings.noise_seed
    times = np.array(decay.times, float)
    t, y = measure(decay, stream(seed, "decay"))
    reference = posterior(t, y)
    surviving = np.isin(t, settings.surviving_times)
    repeats = y.reshape(len(times), -1)
    at_times = pushed_forward(times, *reference)
    on_data = np.array([times, repeats.mean(axis=1), sigmas * repeats.std(axis=1, ddof=1)])
    on_fit = np.array([times, at_times.mean, sigmas * at_times.sd])
    curve = np.linspace(times[0], times[-1], 101)
    return RawData(
        lines=fits_over_ranges(settings.line, stream(seed, "line")),
        line_truth=(settings.line.intercept, settings.line.slope),
        t=t,
        y=y,
        repeats=decay.repeats,
        surviving=surviving,
        bar_sigmas=sigmas,
        bars_on_data=on_data,
        bars_on_fit=on_fit,
        signal=signal(decay, curve),
        curve=pushed_forward(curve, *reference),
        at_times=at_times,
        reference=outline(*reference),
        surviving_reference=outline(*posterior(t[surviving], y[surviving])),
    )
