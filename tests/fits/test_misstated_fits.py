"""Fits that are entered as what they are not, and late entry, against fits to the raw data."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize
from statsmodels.tools.numdiff import approx_hess

import datafree
from datafree.support.errors import InputError

TIMES = np.array([0.05, 0.2, 0.5, 1.0, 2.0])


def printed(names, values, covariance):
    errors = np.sqrt(np.diag(covariance))
    return {
        name: {"value": f"{value:.4f}", "standard_error": f"{error:.2e}"}
        for name, value, error in zip(names, values, errors, strict=True)
    }


def true_over_ours(result, rows, covariance):
    return np.sqrt(
        np.vecdot(rows @ covariance, rows) / np.vecdot(rows @ result.fit_covariance, rows)
    )


def holds(result, rows, covariance):
    ratios, stated = true_over_ours(result, rows, covariance), result.open["band_width"]
    return stated["low"] <= ratios.min() and ratios.max() <= stated["high"]


def weibull(latest_entry, unit=1.0):
    """A study of one arm, the rows of its ln H(t), its true covariance and its times of entry."""
    rng = np.random.default_rng(0)
    entry, lives = latest_entry * rng.random(600), 0.6 * rng.weibull(1.4, 600)
    entry, lives = unit * entry[lives > entry], unit * lives[lives > entry]
    t, failed = np.minimum(lives, unit), lives < unit

    def misfit(theta):
        level, shape = theta[0], np.exp(theta[1])
        log_hazards = level + theta[1] + (shape - 1) * np.log(t[failed])
        return np.exp(level) * (t**shape - entry**shape).sum() - log_hazards.sum()

    theta = optimize.minimize(misfit, [-np.log(unit), 0.0], method="Nelder-Mead", tol=1e-9).x
    covariance = np.linalg.inv(approx_hess(theta, misfit))
    study = {
        "family": "survival",
        "model": "exp(-exp(cons) * t^exp(ln_p))",
        "inputs": {"t": {"range": [0, unit]}},
        "points": len(t),
        "fit": {"events": int(failed.sum())},
        "parameters": printed(["cons", "ln_p"], theta, covariance),
    }
    rows = np.column_stack([np.ones(len(TIMES)), np.exp(theta[1]) * np.log(unit * TIMES)])
    return study, rows, covariance, entry


def first_line(result):
    return str(result).splitlines()[0]


@pytest.fixture(scope="module")
def plain():
    return datafree.infer(weibull(0.0)[0], cores=1)


def test_a_true_fit_is_not_unusual(plain):
    assert plain.unusual is False and "unusual" not in str(plain)
    assert plain.open["widening_by_doubt"] == 1


@pytest.mark.parametrize("form", ["moments", "range", "quartiles", "values", "unknown"])
def test_late_entry_gives_the_true_band(form):
    study, rows, covariance, times = weibull(0.6, unit=900.0)
    entry = {
        "moments": {"mean": f"{times.mean():.0f}", "sd": f"{times.std():.0f}"},
        "range": {"range": [0, 540]},
        "quartiles": {"quartiles": np.quantile(times, [0.25, 0.75]).round().tolist()},
        "values": {"values": times.tolist()},
        "unknown": "unknown",
    }[form]
    result = datafree.infer(study | {"entry": entry}, cores=1)
    assert not result.unusual and holds(result, rows, covariance)
    if form != "unknown":
        assert true_over_ours(result, rows, covariance) == pytest.approx(1, abs=0.1)


def test_entry_at_zero_is_no_late_entry(plain):
    stated = datafree.infer(weibull(0.0)[0] | {"entry": {"values": [0]}})
    assert np.array(stated.fit_covariance) == pytest.approx(
        np.array(plain.fit_covariance), rel=0.05
    )


def test_late_entry_that_is_not_stated_is_named():
    study, rows, covariance, _ = weibull(0.6, unit=900.0)
    result = datafree.infer(study, cores=1)
    assert result.unusual and "after time 0 (`entry`)" in str(result).split("Model:")[0]
    assert result.verdict == "inconsistent" or holds(result, rows, covariance)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"entry": {"range": [0, 70]}}, "entry: 70 is not within the follow-up"),
        ({"entry": {"mean": -1, "sd": 1}}, "entry: -1 is not within the follow-up"),
        ({"entry": {"categories": ["early", "late"]}}, "entry: is a time"),
        ({"entry": "unknown", "family": "poisson"}, "entry: goes only with `family: survival`"),
    ],
)
def test_a_bad_entry_names_its_cause(keys, message):
    with pytest.raises(InputError, match=message):
        datafree.infer(weibull(0.0)[0] | keys)


def halved_events():
    """With time in days, the two bars of one Weibull curve say nearly the same thing."""
    study, rows, covariance, _ = weibull(0.0, unit=900.0)
    study["fit"]["events"] //= 2
    return study, rows, covariance


def test_halved_events_are_refused_or_unusual_with_a_range_that_holds():
    study, rows, covariance = halved_events()
    result = datafree.infer(study, cores=1)
    assert result.unusual and "a wrong number of events" in str(result)
    assert result.verdict == "inconsistent" or holds(result, rows, covariance)


def counts(dispersion, unit=1.0):
    rng = np.random.default_rng(0)
    x = rng.normal([50, 26, 130], [10, 4, 15], (800, 3)) * unit
    means = np.exp(0.5 + (x / unit - [50, 26, 130]) @ [0.02, 0.03, -0.01])
    excess = max(dispersion - 1, 1e-9)
    y, rows = rng.poisson(rng.gamma(means / excess, excess)), sm.add_constant(x)
    fit = sm.GLM(y, rows, sm.families.Poisson()).fit(scale="X2" if dispersion > 1 else None)
    parameters = printed(["a", "b", "c", "d"], fit.params, fit.cov_params())
    del parameters["a"]["standard_error"]
    study = {
        "family": "poisson",
        "model": "a + b * u + c * v + d * w",
        "points": len(y),
        "inputs": {
            name: {"mean": f"{own.mean():.4g}", "sd": f"{own.std():.3g}"}
            for name, own in zip("uvw", x.T, strict=True)
        },
        "fit": {"events": int(y.sum())},
        "parameters": parameters,
    }
    return study, rows[:20], fit.cov_params()


@cache
def entered_as_poisson(dispersion):
    return datafree.infer(counts(dispersion)[0], cores=1)


@pytest.mark.parametrize("dispersion", [2.0, 4.0, 10.0])
def test_an_unread_dispersion_has_a_range_that_holds(dispersion):
    _, rows, covariance = counts(dispersion)
    result = entered_as_poisson(dispersion)
    assert holds(result, rows, covariance)
    assert dispersion < 4 or "overdispersed counts" in str(result)


def test_an_extreme_dispersion_is_named_in_the_first_line():
    study = counts(10.0)[0]
    result = entered_as_poisson(10.0)
    assert "numbers are unusual" in first_line(result) and "dispersion" in first_line(result)
    assert result.unusual and "numbers are unusual" in result._repr_html_()
    assert not datafree.infer(study | {"family": "quasi_poisson"}, cores=1).unusual
    assert not entered_as_poisson(1.0).unusual


def test_the_inputs_unit_does_not_change_the_distance():
    first, second = entered_as_poisson(4.0), datafree.infer(counts(4.0, unit=0.01)[0], cores=1)
    distances = [each.diagnostics["distance_from_ordinary"] for each in (first, second)]
    assert distances[0] == pytest.approx(distances[1], rel=0.05)


def test_a_combination_says_whose_numbers_are_unusual():
    study = counts(10.0)[0]
    experiments = {"stated": study | {"family": "quasi_poisson"}, "wide": study}
    result = datafree.infer({"experiments": experiments, "systematic": "none"}, cores=1)
    assert result.unusual and "numbers of wide are unusual" in first_line(result)


def test_a_mixed_model_entered_as_a_plain_one_has_a_range_that_holds():
    """Three inputs vary only between 40 groups of 10, whose effects have the residuals' sd."""
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(5, 2, (40, 3)), 10, axis=0)
    rows, errors = sm.add_constant(x), np.eye(400) + np.kron(np.eye(40), np.ones((10, 10)))
    covariance = np.linalg.inv(rows.T @ np.linalg.solve(errors, rows))
    parameters = printed("abcd", [1.0, 0.3, -0.2, 0.1], covariance)
    del parameters["a"]["standard_error"]
    study = {
        "model": "a + b * u + c * v + d * w",
        "intercept": "printed",
        "points": 400,
        "inputs": {
            name: {"mean": f"{own.mean():.2f}", "sd": f"{own.std():.2f}"}
            for name, own in zip("uvw", x.T, strict=True)
        },
        "fit": {"residual_sd": "1.00"},
        "parameters": parameters,
    }
    result = datafree.infer(study, cores=1)
    assert result.unusual and "a mixed model" in first_line(result)
    assert holds(result, rows, covariance)
