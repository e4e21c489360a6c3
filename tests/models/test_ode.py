"""ODE models against closed forms, `expm` and SciPy's integrators."""

from functools import cache

import mpmath
import numpy as np
import pytest
from helpers.ode_models import model_of, slopes, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq
from scipy.stats import gamma

import datafree
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.support.errors import InputError

pytestmark = pytest.mark.slow

TIMES = np.array([3.0, 0.0, 0.01, 12.0, 3.0, 0.7, 40.0])


def test_a_linear_system_is_exact_for_any_doses_and_eigenvalues():
    model = model_of(
        {"g": "D", "y": 0, "p": 0},
        {"g": "-a*g", "y": "a*g - (b + w)*y + c*p + 0.1", "p": "b*y - w*p"},
        "y/2 + t",
        inputs=("D", "t", "w"),
    )

    def exact(dose, t, w, a, b, c):
        matrix = np.array([[-a, 0, 0, 0], [a, -b - w, c, 0.1], [0, b, -w, 0], [0, 0, 0, 0]])
        return (expm(matrix * t) @ [dose, 0, 0, 1])[1] / 2 + t

    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(1, 9, 21), np.tile(TIMES, 3), rng.choice([0.2, 0.5], 21)])
    # Equal eigenvalues, complex ones and growth, among more nodes than one block of lanes holds.
    special = [[0.2, 0.5, -0.1], [0.0, 2.0, 1.0], [0.0, -3.0, 1.0]]
    theta = np.hstack([special, rng.uniform(0.1, 3, (3, 16))])
    assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=1e-10)
    gradient = model.gradient(x, theta[:, 5])
    assert gradient[:, 0] == pytest.approx(table(exact, x, theta)[:, 5], rel=1e-10)
    assert gradient[:, 1:] == pytest.approx(slopes(exact, x, theta[:, 5], 1e-6), rel=1e-5, abs=1e-7)


def test_a_stiff_linear_system_keeps_its_slow_rate_and_its_tail():
    rates = {"g": "-a*g", "y": "a*g - b*y"}
    model = model_of({"g": "c", "y": 0}, rates, "y", in_logarithm=True)
    t, theta = np.array([[1.0], [500.0]]), np.array([[1e12, 2, np.nan, 1e30], [0.3] * 4, [5] * 4])
    a, b, c = theta[:, :2]
    values = model.values(t, theta)
    exact = np.log(c * a / (a - b) * (np.exp(-b * t) - np.exp(-a * t)))
    assert values[:, :2] == pytest.approx(exact, abs=1e-10)
    assert np.isnan(values[:, 2:]).all()


def test_a_nonlinear_system_matches_its_closed_form():
    model = model_of({"y": "c*D"}, {"y": "a*y*(1 - y/b)"}, "y", ("x", "D"), time="x", start=-1)

    def logistic(t, dose, a, b, c):
        return b / (1 + (b / (c * dose) - 1) * np.exp(-a * (t + 1)))

    x = np.column_stack([np.tile(TIMES - 1, 2), np.tile([1e-4, 3.0], 7)])
    theta = np.random.default_rng(1).uniform(0.3, 2, (3, 20))
    assert model.values(x, theta) == pytest.approx(table(logistic, x, theta), rel=1e-6)
    expected = slopes(logistic, x, theta[:, 0], 1e-6)
    # Steps are chosen for the values, so the slopes have fewer digits.
    assert model.gradient(x, theta[:, 0])[:, 1:] == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert np.isnan(model.values(np.array([[-2.0, 1.0], [1.0, 1.0]]), theta)[:, 0]).tolist() == [
        1,
        0,
    ]


def test_robertsons_stiff_problem_matches_radau():
    rates = {"u": "-a*u + c*v*w", "v": "a*u - c*v*w - b*v^2", "w": "b*v^2"}
    model = model_of({"u": 1, "v": 0, "w": 0}, rates, "v")
    a, b, c = theta = np.array([0.04, 3e7, 1e4])

    def f(t, y):
        u, v, w = y
        return [-a * u + c * v * w, a * u - c * v * w - b * v**2, b * v**2]

    t = np.logspace(-5, 7, 13)
    exact = solve_ivp(f, (0, t[-1]), [1, 0, 0], "Radau", t, rtol=1e-9, atol=1e-20).y[1]
    assert model.values(t[:, None], theta[:, None])[:, 0] == pytest.approx(exact, rel=1e-5, abs=0)


def test_a_rate_may_depend_on_time_and_a_pole_spoils_only_its_own_node():
    model = model_of({"y": "c"}, {"y": "a*y^2*(1 + cos(b*t))"}, "y")
    a, b, c = theta = np.array([[-1.0, 1.0, 0.01, np.nan], [2.0] * 4, [1.0] * 4])
    t = TIMES[:, None]
    exact = 1 / (1 / c - a * (t + np.sin(b * t) / b))
    exact[TIMES == 0], exact[exact < 0] = 1, np.nan
    assert model.values(t, theta) == pytest.approx(exact, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rates": {"z": "a"}}, "model.ode: the state 'y' has no rate"),
        ({"rates": {"y": "a*b*c", "z": "a"}}, "'z' has a rate, but no initial value"),
        ({"rates": {"y": "-k*y"}}, "model.ode.rates.y: the symbol 'k'"),
        ({"rates": {"y": "-a*y"}}, "parameters.b: the model does not depend on it"),
        ({"states": {"a": 1}, "rates": {"a": 1}}, "states.a: is also an input or a parameter"),
        ({"output": "a"}, "output: holds none of the states"),
        ({"inputs": ("x",)}, "model.ode.time: the study has no input 't'"),
        ({"start": 5}, "model.ode.start: the states are given at 5, but t starts at 1"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        model_of(**{"states": {"y": "c"}, "rates": {"y": "b - a*y"}, "output": "y"} | changes)


# Pulses at time a and of width w, each with its area in widths.
PULSES = {
    "((t - a)/w)^2 * exp(-((t - a)/w)^2)": np.sqrt(np.pi) / 2,
    "erf((t - a)/w) - erf((t - a)/w - 3)": 6,
    "abs(t - a)/(t - a) - abs(t - a - w)/(t - a - w)": 2,
    "1 - abs(t - a)/w + abs(1 - abs(t - a)/w)": 2,
    "1/(1 + exp((a - t)/w)) - 1/(1 + exp((a - t)/w + 3))": 3,
    "1/(1 + ((t - a)/w)^8)": np.pi / 4 / np.sin(np.pi / 8),
}


@cache
def pulse_model(pulse):
    return model_of({"y": "y0"}, {"y": f"b/w * ({pulse})"}, "y", ("t", "w", "y0"), "ab")


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    pulse=st.sampled_from(list(PULSES)),
    place=st.floats(0.1, 0.8),
    log_width=st.floats(-6, -3),
    log_unit=st.floats(-9, 9),
    y0=st.sampled_from([0.0, 1.0]),
)
def test_no_pulse_is_missed_at_any_time_width_or_unit(pulse, place, log_width, log_unit, y0):
    unit, area = 10**log_unit, PULSES[pulse]
    x = np.array([[t * unit, 10**log_width * unit, y0] for t in (0.01, 1)])
    theta = np.array([[place * unit, 1.1 * place * unit], [1.0, 2.0]])
    exact = y0 + np.outer([0, area], theta[1])
    assert pulse_model(pulse).values(x, theta) == pytest.approx(exact, rel=1e-5, abs=1e-9)


def test_a_late_infusion_matches_its_closed_form():
    rate = "-a*c + b/4*(tanh((t - 168)/0.05) - tanh((t - 170)/0.05))"
    model = model_of({"c": "b"}, {"c": rate}, "c", parameters="ab")

    def exact(t, a, b):
        edges = np.pi * a * 0.025 / np.sin(np.pi * a * 0.025)
        infused = (np.exp(170 * a) - np.exp(168 * a)) / (2 * a) * edges
        return b * np.exp(-a * t) * (1 + infused * (t > 170))

    x, theta = np.array([[4.0], [160], [200], [672]]), np.array([0.003, 10])
    gradient = model.gradient(x, theta)
    assert gradient[:, :1] == pytest.approx(table(exact, x, theta[:, None]), rel=1e-6)
    assert gradient[:, 1:] == pytest.approx(slopes(exact, x, theta, 1e-6), rel=1e-5)


def test_periodic_pulses_on_a_clock_of_the_users_own_are_all_counted():
    rates = {"y": "exp(a*(cos(2*pi*s/b) - 1))", "s": 1}
    model = model_of({"y": 0, "s": 0}, rates, "y", parameters="ab")
    theta = np.array([[1e5, 1e3, 2.0], [1.0, 2.0, 8.0]])
    assert model.values(np.array([[200.0]]), theta)[0] == pytest.approx(
        200 * special.i0e(theta[0]), rel=1e-5
    )


def test_a_square_wave_is_never_evaluated_on_a_switch():
    rate = "(1 + abs(cos(a*t) - b)/(cos(a*t) - b))/2"
    model = model_of({"y": 0}, {"y": rate}, "y", parameters="ab")
    theta = np.array([[2 * np.pi] * 2, [0.0, 0.9999]])
    exact = 50 * np.arccos(theta[1]) / np.pi
    assert model.values(np.array([[50.0]]), theta)[0] == pytest.approx(exact, rel=1e-6)


def test_a_pulse_that_a_state_places_is_not_missed():
    rates = {"y": "z * exp(-((z - a)/b)^2) / b", "z": "-z"}
    model = model_of({"y": 1, "z": 1}, rates, "y", parameters="ab")
    values = model.values(np.array([[10.0]]), np.array([[0.5, 0.01], [1e-4, 1e-6]]))
    assert values == pytest.approx(1 + np.sqrt(np.pi), rel=1e-6)


@pytest.mark.parametrize("switch", ["(f > a)", "1/(1 + exp((a - f)/1e-10))"])
@pytest.mark.parametrize("following", [0, 1e9])  # With the second, the system is stiff.
def test_a_peak_that_barely_passes_a_threshold_is_not_missed(switch, following):
    model = time_above_threshold(switch)
    rng = np.random.default_rng(0)
    for b, excess in zip(rng.uniform(0.1, 0.8, 20), np.logspace(-4, -1, 20), strict=True):

        def level(t, less=0.0, b=b):
            return (np.exp(-b * t) - np.exp(-t)) / (1 - b) - less

        peak = np.log(b) / (b - 1)
        a = level(peak) * (1 - excess)
        exact = brentq(level, peak, 99, (a,)) - brentq(level, 0, peak, (a,))
        for threshold, expected in ((a, exact), (level(peak) * (1 + excess), 0)):
            found = model.values(np.array([[48.0]]), np.array([[threshold], [b], [following]]))
            assert found[0, 0] == pytest.approx(expected, rel=1e-3, abs=1e-9)


@cache
def time_above_threshold(switch):
    """f is the level of an oral dose. It also relaxes to that level, u, at the rate c."""
    rates = {"g": "-g", "u": "g - b*u", "f": "g - b*u + c*(u - f)", "y": switch}
    return model_of({"g": 1, "u": 0, "f": 0, "y": 0}, rates, "y")


def test_rounding_in_the_tail_of_a_switch_does_not_end_a_solution():
    model = model_of({"y": 0}, {"y": "1 + tanh((t - a)/b)"}, "y", parameters="ab")
    for t in (167.3, 167.9):
        exact = 0.05 * np.log1p(np.exp((t - 168) / 0.025))
        value = model.values(np.array([[t]]), np.array([[168], [0.05]]))
        assert value == pytest.approx(exact, rel=1e-6, abs=1e-13)


def test_a_power_of_time_is_integrated_from_its_singular_start():
    rates = {"y": "a*b*(t + 5)^(a - 1)*(1 - y)"}
    model = model_of({"y": 0}, rates, "y", parameters="ab", start=-5)

    def avrami(t, a, b):
        return -np.expm1(-b * (t + 5) ** a)

    x = -5 + np.array([[0.0], [1e-3], [0.5], [6.0]])
    theta = np.array([[0.1, 0.5, 0.9, 1.0, 1.3, 1.6, 3.5], [0.2] * 7])
    assert model.values(x, theta) == pytest.approx(table(avrami, x, theta), rel=1e-5, abs=0)
    for column in theta.T:
        expected = slopes(avrami, x, column, 1e-6)
        assert model.gradient(x, column)[:, 1:] == pytest.approx(expected, rel=1e-4)
    assert np.isnan(model.values(x[1:], np.array([[-0.1], [0.2]]))).all()


def test_a_power_of_time_may_start_after_a_lag():
    model = model_of({"y": 0}, {"y": "a*((t - b + abs(t - b))/2)^a/(t - b)"}, "y", parameters="ab")
    t, (a, b) = np.array([[1.0], [4], [9]]), (theta := np.array([[0.5, 1.3, 2.5], [3, 2.9, 3.2]]))
    assert model.values(t, theta) == pytest.approx(np.maximum(t - b, 0) ** a, rel=1e-5)


def test_a_root_of_time_matches_its_closed_form():
    model = model_of({"c": 0}, {"c": "a*sqrt(t) - b*c"}, "c", parameters="ab")
    t, (a, b) = np.array([[1e-4], [0.5], [6]]), (theta := np.array([[1.0, 1e-12], [0.3, 1e3]]))
    exact = a / b * (np.sqrt(t) - special.dawsn(np.sqrt(b * t)) / np.sqrt(b))
    assert model.values(t, theta) == pytest.approx(exact, rel=1e-5, abs=0)


def test_a_state_of_any_order_runs_out_and_stays_at_zero():
    model = model_of({"y": "c"}, {"y": "-b*y^a"}, "y")

    def exact(t, a, b, c):
        return max(c ** (1 - a) - (1 - a) * b * t, 0) ** (1 / (1 - a))

    x = np.array([[0.5], [1.9], [3.5], [4.0], [4.5], [60.0]])
    theta = np.array([[0.02, 0.2, 0.5, 2 / 3, 0.9, 1.5], [0.5] * 6, [1.0] * 6])
    values, expected = model.values(x, theta), table(exact, x, theta)
    assert values == pytest.approx(expected, rel=1e-5, abs=1e-7)
    assert (values[4:, :3] == 0).all()
    half = theta[:, 2]
    assert model.gradient(x, half)[:, 1:] == pytest.approx(slopes(exact, x, half, 1e-6), abs=1e-4)


def test_a_conversion_of_fractional_order_ends_at_one():
    model = model_of({"y": 0}, {"y": "b*(1 - y)^a"}, "y", parameters="ab")
    t, (a, b) = np.array([[0.5], [3], [50]]), (theta := np.array([[0.1, 0.5, 2 / 3], [0.5] * 3]))
    exact = 1 - np.maximum(1 - (1 - a) * b * t, 0) ** (1 / (1 - a))
    assert model.values(t, theta) == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("order", [0.1, 0.5, 1.5])
def test_an_intermediate_starts_at_zero_and_is_starved(order):
    rates = {"g": "-g", "y": "g - b*y^a", "z": "b*y^a"}
    model = model_of({"g": 1, "y": 0, "z": 0}, rates, "z", parameters="ab")
    t, theta = np.array([0.01, 0.3, 1.0, 1000]), np.array([[order], [0.8]])

    def rate(t, y):
        return np.exp(-t) - 0.8 * np.maximum(y, 0) ** order

    early = solve_ivp(rate, (0, 1), [0], t_eval=t[:2], rtol=1e-10, atol=1e-15).y[0]
    values = model.values(t[:, None], theta)[:, 0]
    assert values[:2] == pytest.approx(-np.expm1(-t[:2]) - early, rel=1e-5)
    assert values[-1] == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        ("a*y^2", "ends at time 2, where a state changes too fast"),
        ("-a + 1e-9*sqrt(y)", "ends at time 2, where a rate stops being a finite"),
        ("a/t", "ends at time 0, where a rate .* too steeply"),
    ],
)
def test_a_refusal_gives_the_cause_and_the_time(rate, message):
    study = {
        "model": {"ode": {"states": {"y": 1}, "rates": {"y": rate}, "output": "y"}},
        "inputs": {"t": {"values": [1, 3, 5, 7]}},
        "parameters": {"a": "0.500(10)"},
    }
    with pytest.raises(InputError, match=f"at t = .*{message}"):
        datafree.infer(study, cores=1)


def chain_of(count, flow):
    """Each state flows into the next, and the last one out."""
    flows = ["0", *(flow.replace("y", f"y{j}") for j in range(count))]
    rates = {f"y{j}": f"{flows[j]} - {flows[j + 1]}" for j in range(count)}
    doses = [{"state": "y0", "amount": "a", "times": [0, 7], "lag": "c"}]
    return model_of(dict.fromkeys(rates, 0), rates, f"y{count - 1}", doses=doses)


@pytest.mark.parametrize(("flow", "error"), [("b*y", 1e-10), ("b*y*(y > -1)", 1e-6)])
def test_a_long_chain_gives_erlangs_density_at_any_rate(flow, error):
    def exact(t, a, b, lag):
        return a / b * gamma.pdf(t - lag - np.array([0, 7]), 12, scale=1 / b).sum()

    model, x = chain_of(12, flow), np.array([[30.0], [2], [7], [7.5], [12]])
    theta = np.array([[10, 3], [1, 1.1], [0, 0.25]])
    assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=error, abs=0)
    # So fast a chain is stiff, and has emptied long before the last time.
    x, theta = np.array([[1e-3], [7.002], [30]]), np.array([[10], [1e4], [0]])
    assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=error, abs=1e-12)


def test_a_fast_state_is_accurate_at_any_stiffness():
    model = model_of({"u": 1, "v": 0}, {"u": "-b*u^2", "v": "a*(u - c*v)"}, "v")
    x = np.linspace(0.01, 10, 200)[:, None]

    def exact(t, a, b, c):
        ends = a * c * (np.array([t, 0]) + 1 / b)
        scaled = [float(mpmath.ei(end) * mpmath.exp(-ends[0])) for end in ends]
        return a / b * (scaled[0] - scaled[1])

    for rate in (1, 10, 30, 100, 300, 1e3, 1e5, 1e12):
        theta = np.array([[rate], [0.5], [1.0]])
        assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=1e-6)


def test_a_likelihood_sums_over_all_points_of_a_solution():
    model, rng = chain_of(12, "b*y"), np.random.default_rng(0)
    x, y = rng.uniform(5, 20, (model.chunk + 13, 1)), rng.uniform(1, 2, model.chunk + 13)
    theta, edge = np.array([[10, 3], [1, 1.1], [0, 0.25]]), np.full(3, np.inf)
    likelihood = Likelihood(*model.addresses(), 3, 0.0, 1.0, np.inf, -edge, edge, model.chunk)
    squares = ((y[:, None] - model.values(x, theta)) ** 2).sum(axis=0)
    assert misfit(likelihood, Data(x, y), theta)[0] == pytest.approx(squares, rel=1e-10)
