"""The slides' raw data, and their posteriors on grids, which share no code with the engine."""

from typing import Any, NamedTuple

import numpy as np

from datafree.reproductions import Results, Settings
from datafree.support.arrays import Flags, Floats
from datafree.support.moments import correlation, describe, enclosed, quantiles
from datafree.support.randomness import stream

SIDE, SHARES, REACH = 61, 40, 7.0
LEVELS = (0.05, 0.5, 0.95)


def signal(decay: Settings, t: Floats) -> Floats:
    """The double exponential that makes the data."""
    return np.exp(-np.outer(t, decay["rates"])) @ np.array(decay["amplitudes"])


def measure(decay: Settings, rng: np.random.Generator) -> tuple[Floats, Floats]:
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


MASSES = (0.95, 0.5)
BANDWIDTH = 0.35  # in standard deviations


def outline(theta: Floats, weights: Floats) -> dict[str, Any]:
    """The moments of `theta` (2, points), and `enclosed` on a `mesh`: the mass at higher density.

    The points are drawn towards their mean before they are smoothed, so the covariance is kept.
    """
    whole = describe(theta, weights, ())
    root = np.linalg.cholesky(whole["covariance"])
    standard = np.linalg.solve(root, theta - whole["mean"][:, None]) * np.sqrt(1 - BANDWIDTH**2)
    axis = np.linspace(-5, 5, 121)
    first, second = (np.exp(-0.5 * ((axis[:, None] - row) / BANDWIDTH) ** 2) for row in standard)
    density = (first * weights) @ second.T
    grid = np.array(np.meshgrid(axis, axis, indexing="ij"))
    return {
        "mean": whole["mean"],
        "sd": whole["sd"],
        "correlation": whole["correlation"][0, 1],
        "mesh": whole["mean"][:, None, None] + np.tensordot(root, grid, 1),
        "enclosed": enclosed(density / density.sum()),
    }


DRAWS = 40_000


def fits_over_ranges(line: Settings, rng: np.random.Generator) -> list[dict[str, Any]]:
    """The data and the posterior, a Student's t, for each range. All share one noise draw."""
    noise, freedom = line["noise"] * rng.standard_normal(line["points"]), line["points"] - 2
    student = rng.standard_normal((2, DRAWS)) / np.sqrt(rng.chisquare(freedom, DRAWS) / freedom)
    fits = []
    for low, high in line["ranges"]:
        x = np.linspace(low, high, line["points"])
        truth = line["intercept"] + line["slope"] * x
        design = np.column_stack([np.ones(len(x)), x])
        best, squares = np.linalg.lstsq(design, truth + noise)[:2]
        root = np.linalg.cholesky(squares[0] / freedom * np.linalg.inv(design.T @ design))
        posterior = outline(best[:, None] + root @ student, np.full(DRAWS, 1 / DRAWS))
        posterior["correlation"] = correlation(root @ root.T)[0, 1]
        fits.append({"x": x, "y": truth + noise, "truth": truth, "posterior": posterior})
    return fits


class RawData(NamedTuple):
    """The data, their reference posteriors, and the bars that would be published."""

    lines: list[Results]
    line_truth: tuple[float, float]
    t: Floats
    y: Floats
    repeats: int
    surviving: Flags
    bar_sigmas: float
    bars_on_data: Floats  # (3, times): the time, the value and the bar
    bars_on_fit: Floats
    signal: Floats  # at the times of `curve`
    curve: dict[str, Floats]  # the reference, pushed forward to a fine mesh
    at_times: dict[str, Floats]  # and to the data's times
    reference: Results
    surviving_reference: Results


def raw_data(settings: Settings) -> RawData:
    decay, sigmas, seed = settings["decay"], settings["bar_sigmas"], settings["noise_seed"]
    times, (t, y) = np.array(decay["times"], float), measure(decay, stream(seed, "decay"))
    reference, surviving = posterior(t, y), np.isin(t, settings["surviving_times"])
    repeats, at_times = y.reshape(len(times), -1), pushed_forward(times, *reference)
    on_data = np.array([times, repeats.mean(axis=1), sigmas * repeats.std(axis=1, ddof=1)])
    on_fit = np.array([times, at_times["mean"], sigmas * at_times["sd"]])
    curve = np.linspace(times[0], times[-1], 101)
    return RawData(
        lines=fits_over_ranges(settings["line"], stream(seed, "line")),
        line_truth=(settings["line"]["intercept"], settings["line"]["slope"]),
        t=t,
        y=y,
        repeats=decay["repeats"],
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
