"""Curved studies that each need one of the ways of following a ridge."""

import numpy as np
import pytest
from scipy import stats

import datafree

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def decay(x, a, b):
    return a * np.exp(-b * x)


def levels_in(reference, draws):
    """Where the draws' quantiles lie among those of the reference."""
    return (np.asarray(reference)[:, None] < np.quantile(draws, LEVELS)).mean(axis=0)


def surviving(raw, name):
    table = np.column_stack([raw.x, raw.y])
    np.savetxt(name, table, "%.8f", ",", header="x,y", comments="")
    return {
        "model": "a * exp(-b * x)",
        "inputs": {"x": {"range": [raw.x.min(), raw.x.max()]}},
        "data": {"file": name},
        "points": len(raw.x) + 3,
        "chains": 2,
        "parameters": {"a": {"guess": raw.theta[0]}, "b": {"guess": raw.theta[1]}},
    }


def exact_levels_of_b(raws, draws):
    """By quadrature, in b and the curve's height amid the points, where the ridge is straight."""
    middle = np.mean([raw.x.mean() for raw in raws])
    heights = draws.a * np.exp(-draws.b * middle)
    b, height = (
        each.median() + each.std() * np.linspace(-12, 12, 401) for each in (draws.b, heights)
    )
    stretch = np.exp(b[:, None] * middle)
    logs = sum(raw.log_posterior(height * stretch, b[:, None]) for raw in raws)
    mass = np.sum(np.exp(logs - logs.max()) * stretch, axis=1)
    return np.interp(draws.b.quantile(LEVELS), b, (np.cumsum(mass) - mass / 2) / mass.sum())


def test_a_prefactor_uncertain_by_a_factor_is_straightened_by_its_logarithm(measure, rng):
    def arrhenius(x, a, b):
        return np.log(np.abs(a)) - b / x

    raw = measure(arrhenius, [1e3, 7e3], np.linspace(1000, 1200, 10), 0.06)
    study = raw.study("a * exp(-b / x)", "ab", noise="lognormal")
    samples = datafree.infer(study | {"systematic": {"sd": "20%", "tilt": 0.5}}).samples
    error = np.sqrt(raw.covariance[1, 1]) * rng.standard_t(8, 100_000)
    tilt = 0.5 * 0.2 / np.std(1 / raw.x) * rng.standard_normal(100_000)
    assert levels_in(raw.theta[1] + error + tilt, samples.b) == pytest.approx(LEVELS, abs=0.02)


def test_a_widely_borrowed_exponent_is_followed_by_randomise_then_optimise(measure):
    raw = measure(decay, [10, 0.5], np.linspace(0.2, 6, 20), 0.1)
    study = raw.study("a * exp(-b * x^c)", "ab")
    study["parameters"]["c"] = {"value": 1.0, "sd": 0.25, "borrowed": True}
    samples = datafree.infer(study).samples
    assert stats.norm.cdf(samples.c.quantile(LEVELS), 1, 0.25) == pytest.approx(LEVELS, abs=0.015)


def test_the_plain_product_is_corrected_by_the_exact_densities(measure):
    """Residuals that the model cannot follow make a posterior differ from Student's t."""
    x = np.linspace(0, 4, 12)
    raws = [measure(decay, [3, 0.7], x, 0.0, misfit=step * (x > 3)) for step in (0.6, 0.9)]
    experiments = {f"lab{k}": surviving(raw, f"{k}.csv") for k, raw in enumerate(raws)}
    samples = datafree.infer({"experiments": experiments, "systematic": "none"}).samples
    assert exact_levels_of_b(raws, samples) == pytest.approx(LEVELS, abs=0.015)


def test_a_thin_curved_ridge_of_one_data_set_is_unbent(measure):
    raw = measure(decay, [3, 0.2], np.linspace(10, 11, 12), 0.01)
    samples = datafree.infer(surviving(raw, "points.csv")).samples
    assert exact_levels_of_b([raw], samples) == pytest.approx(LEVELS, abs=0.02)


def from_posterior_moments(raw):
    """The sds that a posterior's published means and sds give back, and those published."""
    errors = np.sqrt(np.diag(raw.covariance))
    grid = np.meshgrid(*(raw.theta[:, None] + errors[:, None] * np.linspace(-12, 20, 400)))
    logs, theta = raw.log_posterior(*grid).ravel(), np.reshape(grid, (2, -1))
    mass = np.exp(logs - logs.max())
    means = np.average(theta, axis=1, weights=mass)
    sds = np.sqrt(np.diag(np.cov(theta, aweights=mass, ddof=0)))
    parameters = {
        name: {"value": f"{mean:.5e}", "sd": f"{sd:.4e}"}
        for name, mean, sd in zip("ab", means, sds, strict=True)
    }
    study = raw.study("a * exp(-b * x)", "ab") | {"parameters": parameters}
    return datafree.infer(study).samples.std().to_numpy(), sds


def test_the_nodes_of_a_posteriors_moments_follow_its_curvature(measure):
    found, published = from_posterior_moments(measure(decay, [3, 0.7], np.linspace(2, 3, 14), 0.07))
    assert found == pytest.approx(published, rel=0.05)


def test_residuals_are_steered_where_the_model_misfits_at_known_inputs(measure):
    x = np.linspace(0, 5, 30)
    misfit = 3 / (1 + 2 * x) + 0.2 - decay(x, 3, 0.7)
    found, published = from_posterior_moments(measure(decay, [3, 0.7], x, 0.0, misfit))
    assert found == pytest.approx(published, rel=0.03)
