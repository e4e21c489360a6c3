"""The kernels of the inner problem, against NumPy, SciPy and brute force."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.special import expit, logsumexp, rel_entr

from datafree.inference.data_posterior import draw
from datafree.kernels.adaptive_metropolis import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data
from datafree.kernels.summary_statistics import summary_mismatch
from datafree.preparation.prepare import prepare
from datafree.study.schema import experiment_from

X = np.linspace(0, 2, 19)
Y = 3 * np.exp(-X) * (1 + 0.1 * np.random.default_rng(0).standard_normal(len(X)))
DATA = Data(X[:, None].copy(), Y, 1.0)
LEVELS = (0.05, 0.95)


def decay(x, a, k):
    return a * np.exp(-k * x)


@cache
def calculator_for(noise):
    parameters = {"a": {"value": 3}, "k": {"value": 1, "quantiles": {0.05: 0.92, 0.95: 1.08}}}
    study = {"model": "a * exp(-k * x)", "inputs": {"x": {"range": [0, 2]}}, "points": len(X)}
    study |= {"noise": noise, "parameters": parameters}
    return prepare(experiment_from(study)).sampler.calculator


def inner_for(noise):
    return calculator_for(noise).data_posterior


def plain_log_posterior(data_posterior, theta):
    """Eq. 13, summed over a grid of ln σ."""
    f, log_prior = decay(X[:, None], theta[0], theta[1]), 0.0
    share = data_posterior.likelihood.noise_fraction
    if np.isnan(share):
        share = expit(theta[2])
        log_prior = np.log(share * (1 - share))
    widths = 1 - share + share * np.abs(f) / data_posterior.noise.level
    log_noise = np.linspace(-6, min(3, np.log(data_posterior.largest_noise)), 200)[:, None]
    squares = (((Y[:, None] - f) / widths) ** 2).sum(axis=0)
    over_noise = logsumexp(-len(X) * log_noise - squares / 2 * np.exp(-2 * log_noise), axis=0)
    return over_noise - np.log(widths).sum(axis=0) + log_prior


def brute_force(data_posterior):
    grid = np.array(np.meshgrid(np.linspace(2, 4, 101), np.linspace(0.6, 1.4, 200))).reshape(2, -1)
    log_density = plain_log_posterior(data_posterior, grid)
    weights = np.exp(log_density - logsumexp(log_density))
    mean = grid @ weights
    return grid, weights, mean, np.sqrt((grid - mean[:, None]) ** 2 @ weights)


@pytest.mark.parametrize("noise", ["additive", "multiplicative", "mixed"])
def test_the_likelihood_is_equation_13(noise):
    data_posterior = inner_for(noise)
    theta = data_posterior.start[:, None] + np.random.default_rng(1).normal(
        0, 0.1, (len(data_posterior.start), 300)
    )
    assert (
        np.ptp(data_posterior.misfit(DATA, theta)[2] - plain_log_posterior(data_posterior, theta))
        < 1e-6
    )


def test_least_squares_match_scipy():
    values, covariance = curve_fit(decay, X, Y, (3, 1), xtol=1e-12)
    fit = inner_for("additive").least_squares(DATA, 0.0)
    assert fit.theta == pytest.approx(values, rel=1e-5)
    assert fit.covariance == pytest.approx(covariance, rel=1e-4)


@pytest.mark.parametrize("noise", ["additive", "multiplicative"])
def test_quadrature_and_draws_match_brute_force(noise):
    data_posterior = inner_for(noise)
    grid, weights, mean, sd = brute_force(data_posterior)
    result = calculator_for(noise).estimates(DATA, data_posterior.noise.fraction)
    # The grid's cells are 0.004 wide in k; one that a threshold cuts counts in part.
    parts = np.clip((np.array([[0.92], [1.08]]) - grid[1]) / (0.8 / 199) + 0.5, 0, 1)
    assert result.below == pytest.approx(parts @ weights, abs=0.002)
    assert np.abs((result.achieved[:2] - mean) / sd).max() < 0.01

    draws = draw(
        data_posterior, DATA, data_posterior.peak(DATA), 4000, np.random.default_rng(2)
    ).theta
    assert np.abs((draws.mean(axis=1) - mean) / sd).max() < 4 / np.sqrt(4000)
    assert draws.std(axis=1) == pytest.approx(sd, rel=4 / np.sqrt(4000))


def test_the_adaptive_chain_matches_brute_force():
    data_posterior = inner_for("multiplicative")
    _, _, mean, sd = brute_force(data_posterior)
    settings, start = Adaptation(205_000, np.full(3, 1e-4)), np.array([3.0, 1.0, -2.0])
    chain = adaptive_metropolis(
        data_posterior.likelihood, DATA, 1e-3, start, settings, np.random.default_rng(3)
    )
    kept = chain[5000:, :2]
    batches = np.hstack([kept, (kept - mean) ** 2]).reshape(40, -1, 4).mean(axis=1)
    misses = (batches.mean(axis=0) - [*mean, *sd**2]) / (batches.std(axis=0) / np.sqrt(40))
    assert np.abs(misses).max() < 4


def test_the_mismatch_of_quantiles_is_equation_19():
    probes = calculator_for("additive").summary_table(len(X))
    expected = rel_entr([0.08, 0.89, 0.03], [0.05, 0.9, 0.05]).sum()
    assert summary_mismatch(probes, probes.published, np.array([0.08, 0.97])) == pytest.approx(
        expected
    )
