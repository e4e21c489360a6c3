"""Doses and switches in ODEs, against closed forms."""

from functools import cache

import numpy as np
import pytest
from helpers.ode_models import model_of, slopes, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import lambertw

from datafree.support.errors import InputError

DOSE_TIMES = np.array([24, 0, 12, 13, 500])


@cache
def regimen(rate):
    doses = {
        "state": "y",
        "amount": "b*D",
        "times": DOSE_TIMES.tolist(),
        "lag": "c",
        "duration": "T",
    }
    return model_of({"y": 0}, {"y": rate}, "y", ("t", "D", "T"), doses=[doses])


def superposed(t, dose, duration, a, b, lag):
    since = (t - lag - DOSE_TIMES)[t >= lag + DOSE_TIMES]
    if not duration:
        return b * dose * np.exp(-a * since).sum()
    given = np.minimum(since, duration)
    return b * dose / (a * duration) * (-np.expm1(-a * given) * np.exp(a * (given - since))).sum()


# The second is the same rate, in a form that is integrated.
@pytest.mark.parametrize(("rate", "error"), [("-a*y", 1e-10), ("-a*y*(y > -1)", 1e-6)])
@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), unit=st.sampled_from([1e-9, 1, 1e9]))
def test_doses_and_overlapping_infusions_add_up_in_any_unit(rate, error, seed, unit):
    rng = np.random.default_rng(seed)
    x = np.column_stack(
        [rng.uniform(0, 40, 30), unit * rng.choice([1, 3], 30), rng.choice([0, 0.5, 14], 30)]
    )
    theta = rng.uniform(0.05, 0.4, (3, 19))
    exact = table(superposed, x, theta)
    assert regimen(rate).values(x, theta) == pytest.approx(exact, rel=error, abs=0)
    expected = slopes(superposed, x, theta[:, 0], 1e-5)
    gradient = regimen(rate).gradient(x, theta[:, 0])
    assert gradient[:, 1:] == pytest.approx(expected, rel=1e-4, abs=1e-6 * unit)


@pytest.mark.parametrize("rate", ["-a*y", "-a*y*(y > -1)"])
def test_a_point_sees_the_dose_of_its_own_time_and_a_bad_dose_spoils_only_its_node(rate):
    model, theta = regimen(rate), np.array([[0.1, 0.1], [1, 1], [0, -1]])
    x = np.array([[t, 1, 0] for t in (0, 12 - 1e-9, 12, 24)])
    values = model.values(x, theta)
    assert values[:, :1] == pytest.approx(table(superposed, x, theta[:, :1]), rel=1e-6)
    assert np.isnan(values[:, 1]).all()
    assert "negative duration" in model.why_no_value(np.array([5.0, 1, -1]), theta[:, 0])


def test_saturable_elimination_of_repeated_doses_matches_lamberts_function():
    doses = [{"state": "y", "amount": "c", "times": [0, 6, 12]}]
    model = model_of({"y": 0}, {"y": "-a*y/(b + y)"}, "y", doses=doses)

    def exact(t, a, b, c):
        y = 0
        for start in np.arange(0, min(t, 12) + 1e-9, 6):
            gap = t - start if start == 12 else min(t - start, 6)
            y = b * lambertw((y + c) / b * np.exp((y + c - a * gap) / b)).real
        return y

    x, theta = np.linspace(0, 20, 11)[:, None], np.array([[1.0, 2], [2, 3], [9, 5]])
    assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=1e-6)


# With z = exp(−t), each rate's integral up to t = 10.
@pytest.mark.parametrize(
    ("rate", "integral"),
    [
        ("a < t <= a + b", lambda a, b: b),
        ("max(0, min(t - a, a + b - t))", lambda a, b: b * b / 4),
        ("z > a", lambda a, b: -np.log(a)),
        ("z*((z - a)^2 < b^2)", lambda a, b: 2 * b),
        ("z*(b - abs(z - a) + abs(b - abs(z - a)))", lambda a, b: 2 * b * b),
        ("min(z, a)", lambda a, b: a - a * np.log(a) - np.exp(-10)),
    ],
)
def test_no_switch_is_passed_over(rate, integral):
    model = model_of({"y": "c - b", "z": 1}, {"y": rate, "z": "-z"}, "y - c + b")
    theta = np.array([[0.5, 0.01, 0.3], [1e-2, 1e-5, 1e-4], [1e-2, 1e-5, 1e-4]])
    values = model.values(np.array([[10.0]]), theta)[0]
    assert values == pytest.approx(integral(*theta[:2]), rel=2e-6, abs=0)
    expected = slopes(lambda t, a, b, c: integral(a, b), [[10.0]], theta[:, 0], 1e-6)
    gradient = model.gradient(np.array([[10.0]]), theta[:, 0])
    assert gradient[:, 1:] == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_a_state_may_come_to_rest_on_a_switch():
    model = model_of({"y": "c"}, {"y": "-a*max(y - b, 0)"}, "y")
    values = model.values(np.array([[1e4]]), np.array([[1.0, 50], [0, 0.3], [2, 2]]))
    assert values[0] == pytest.approx([0, 0.3], abs=1e-8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": "z"}, "`doses` names 'z', but the states are y"),
        ({"amount": "D"}, "doses.0.amount: the symbol 'D'"),
        ({"amount": "y"}, "amount: cannot depend on time or on a state"),
        ({"times": [-1]}, "times: the states are given at 0, but a dose comes at -1"),
        ({"times": []}, "doses.0.times"),
        ({"times": list(range(1001))}, "1000 times in all"),
        ({"duration": -2}, "duration: cannot be negative"),
    ],
)
def test_a_mistake_in_a_dose_is_named(changes, message):
    dose = {"state": "y", "amount": "b*c", "times": 0} | changes
    with pytest.raises(InputError, match=message):
        model_of({"y": 0}, {"y": "-a*y"}, "y", doses=[dose])
