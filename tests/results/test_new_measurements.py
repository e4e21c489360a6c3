"""`predict(..., new=True)`, against statsmodels and SciPy's distributions."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import datafree
from datafree.fits.families import family_named
from datafree.support.errors import InputError

X, AT, LEVELS = np.linspace(1, 8, 7), np.array([1.5, 5.0, 14.0]), (0.05, 0.95)
NORMAL = np.random.default_rng(0).standard_normal(len(X))


def published(fit, x, model="a + b * x", **keys):
    bars = zip("ab", fit.params, fit.bse, strict=True)
    parameters = {k: {"value": f"{v:.6f}", "standard_error": f"{e:.3e}"} for k, v, e in bars}
    study = {"model": model, "inputs": {"x": {"values": list(x)}}, "parameters": parameters}
    return datafree.infer(study | keys, cores=1)


@pytest.mark.parametrize(
    ("keys", "power", "scale"),
    [
        ({}, 0, np.positive),
        ({"weights": "1 / x^2"}, 2, np.positive),
        ({"model": "exp(a + b * x)", "noise": "lognormal"}, 0, np.log),
    ],
)
def test_least_squares_matches_statsmodels(keys, power, scale):
    y = 2 + 0.7 * X + 0.1 * NORMAL * X ** (power / 2)
    fit = sm.WLS(y, sm.add_constant(X), X**-power).fit()
    exact = fit.get_prediction(sm.add_constant(AT), weights=AT**-power).conf_int(True, 0.1)
    result = published(fit, X, **keys)
    ours = scale(result.predict(x=AT, quantiles=LEVELS, new=True).to_numpy())
    assert np.abs((ours - exact) / np.ptp(exact, axis=1)[:, None]).max() < 0.03


def test_a_stored_result_keeps_sigma_with_its_parameters(tmp_path):
    fit = sm.OLS(2 + 0.7 * X + 0.1 * NORMAL, sm.add_constant(X)).fit()
    result = published(fit, X)
    result.save(tmp_path)
    stored, old = datafree.load(tmp_path), datafree.load(tmp_path)
    assert stored.predict(x=AT, new=True).equals(result.predict(x=AT, new=True))
    # Given σ, a parameter is normal.
    sigmas = np.exp(stored.noise_draws["nuisance"]) / np.sqrt(fit.scale)
    scores = (stored.samples["b"][: len(sigmas)] - fit.params[1]) / fit.bse[1] / sigmas
    assert scores.std() == pytest.approx(1, abs=0.05)
    del old.posterior["noise_draws"]
    with pytest.raises(InputError, match="run the study again"):
        old.predict(x=AT, new=True)


def test_multiplicative_noise_follows_the_curve():
    x = np.linspace(1, 8, 200)
    f = 2 + 0.7 * x
    y = f * (1 + 0.05 * np.random.default_rng(1).standard_normal(len(x)))
    fit = sm.WLS(y, sm.add_constant(x), f**-2).fit()
    weights = fit.predict(sm.add_constant(AT)) ** -2
    exact = fit.get_prediction(sm.add_constant(AT), weights=weights).conf_int(True, 0.1)
    ours = published(fit, x, noise="multiplicative").predict(x=AT, quantiles=LEVELS, new=True)
    np.testing.assert_allclose(np.ptp(ours.to_numpy(), axis=1), np.ptp(exact, axis=1), rtol=0.03)


@pytest.mark.parametrize(
    ("family", "nuisance", "exact"),
    [
        ("poisson", 1.0, stats.poisson(20)),
        ("quasi_poisson", np.sqrt(3), stats.nbinom(10, 1 / 3)),
        ("negative_binomial", 4.0, stats.nbinom(4, 4 / 24)),
    ],
)
def test_counts_have_their_distribution(family, nuisance, exact):
    f, rng = np.full((1, 40_000), np.log(20)), np.random.default_rng(0)
    counts, grid = family_named(family).new_outcomes(f, np.log(nuisance), rng), np.arange(80)
    np.testing.assert_allclose((grid >= counts.T).mean(axis=0), exact.cdf(grid), atol=0.01)


def test_a_negative_binomial_fit_gives_whole_counts():
    x, rng = np.linspace(1, 8, 400), np.random.default_rng(2)
    y = rng.negative_binomial(4, 4 / (4 + np.exp(2 + 0.2 * x)))
    fit = sm.GLM(y, sm.add_constant(x), sm.families.NegativeBinomial(alpha=0.25)).fit()
    ours = published(fit, x, family="negative_binomial").predict(x=5, new=True).to_numpy()[0]
    exact = stats.nbinom(4, 4 / (4 + fit.predict([1, 5]))).ppf([0.05, 0.5, 0.95])
    np.testing.assert_allclose(ours, exact, atol=1)
    assert (ours % 1 == 0).all()


@pytest.mark.parametrize(("family", "cause"), [("probit", "0 or 1"), ("cox", "baseline hazard")])
def test_other_families_say_why_not(family, cause):
    with pytest.raises(ValueError, match=cause):
        family_named(family).new_outcomes(np.zeros((1, 1)), 0.0, np.random.default_rng(0))
