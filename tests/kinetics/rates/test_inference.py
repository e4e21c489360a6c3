import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.constants import Avogadro, R, calorie

import datafree
from datafree.kinetics.rates.inference import infer
from datafree.kinetics.rates.uncertainty import EA, LN_A

RANGE_K = 700, 1400


def inferred(fit):
    return infer(fit, np.random.default_rng(0))


def least_squares_covariance(temperatures, fit_n):
    columns = [np.ones_like(temperatures), *[np.log(temperatures)] * fit_n, -1 / temperatures]
    pseudo_inverse = np.linalg.pinv(np.column_stack(columns))
    return 0.1**2 * pseudo_inverse @ pseudo_inverse.T


def printed_bars(covariance, conditional=False):
    sd = np.sqrt(np.diag(covariance))
    if conditional:
        sd[0] = np.linalg.inv(covariance)[0, 0] ** -0.5
    cells = {"A_factor": "", "A_error": f"{1e14 * sd[0]:.5e}", "Ea_error": f"{sd[-1]:.5e}"}
    cells |= {"n": "1.5", "n_error": f"{sd[1]:.5e}"} if len(sd) == 3 else {}
    return cells | {"A_conditional": str(conditional)}, sd


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(st.integers(0, 2**32), st.integers(8, 30), st.booleans(), st.booleans())
def test_the_bars_of_a_real_fit_are_consistent_and_reproduced(
    fit_with, seed, points, fit_n, conditional
):
    temperatures = np.random.default_rng(seed).uniform(*RANGE_K, points)
    cells, bars = printed_bars(least_squares_covariance(temperatures, fit_n), conditional)
    fit = fit_with(**cells, points=points)
    status, _, joint = inferred(fit)
    assert status == "consistent"
    assert np.array(joint.achieved_bars)[fit.fitted] == pytest.approx(bars, rel=0.02)
    freedom = points - len(bars)
    assert joint.sd[EA] == pytest.approx(bars[-1] * math.sqrt(freedom / (freedom - 2)), rel=0.02)


@pytest.mark.parametrize(("points", "coverage"), [(6, "2 sigma"), (9, "95%"), (None, "95%")])
def test_a_fit_gives_one_answer_as_a_row_and_as_a_study(fit_with, points, coverage):
    joint = inferred(fit_with(coverage=coverage, points=points or "")).joint
    parameters = {
        "A": {"value": "1.000e14", "factor": "1.500", "coverage": coverage},
        "E": {"value": "6000", "plus_minus": "400.0", "coverage": coverage},
    }
    study = {"model": "A * exp(-E / T)", "noise": "lognormal", "points": points}
    samples = datafree.infer(
        study | {"inputs": {"T": {"range": RANGE_K}}, "parameters": parameters}
    ).samples
    draws = np.log(samples.A.to_numpy()), samples.E.to_numpy()
    temperatures = np.array([[700.0], [1000.0], [1400.0]])

    def band(ln_a, ea):
        return np.ptp(np.quantile(ln_a - ea / temperatures, (0.05, 0.95), axis=1), axis=0)

    assert band(*joint.samples(0, 2, 20_000).T[::2]) == pytest.approx(band(*draws), rel=0.05)


def test_a_scale_error_makes_up_the_rest_of_the_bar_on_a(fit_with):
    """With eight points, the correlation is that of the fits, times their share of A's bar."""
    status, _, joint = inferred(fit_with(A_factor="2.000", points="8"))
    assert status == "scale_error"
    assert joint.sd == pytest.approx(np.sqrt(6 / 4) * np.array([math.log(2), 0, 400]), rel=0.01)
    mean_inverse = joint.correlation(LN_A, EA) * math.log(2) / 400
    assert mean_inverse == pytest.approx(np.mean(1 / np.linspace(*RANGE_K, 8)), rel=0.05)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.floats(200, 1500), st.floats(1.05, 4), st.floats(-1, 2), st.integers(-10_000, 10_000))
def test_the_status_follows_the_ratio_of_the_bars(fit_with, t_min, span, place, ea):
    t_min += 0.123  # No end is a round number, so neither has room.
    ratio = t_min * span**place
    cells = {"A_factor": "", "A_error": "2.000000e13", "A": "1.000000e14", "Ea": f"{ea:e}"}
    cells |= {"Ea_error": f"{0.2 * ratio:e}", "T_min": f"{t_min:e}", "T_max": f"{t_min * span:e}"}
    fit = fit_with(**cells, points="10")
    assume(fit.ea_bar.high < 1.001 * fit.ea_bar.value)  # Not a whole percentage of Ea.
    status, _, joint = inferred(fit)
    # Near an end, it is for the engine to say whether the points would still span the range.
    allowed = {"scale_error"} if place < 0.25 else set()
    allowed |= {"consistent"} if 0 < place < 1 else set()
    assert status in allowed | ({"inconsistent"} if place > 0.6 else set())
    if joint:
        assert joint.achieved_bars == pytest.approx([0.2, 0, 0.2 * ratio], rel=0.02)


def test_rounding_alone_never_makes_a_row_inconsistent(fit_with):
    exact = inferred(fit_with(A_factor="1.300", Ea_error="4.000e2"))
    assert exact.status == "inconsistent"
    assert "1524.6 K, and the range allows 700 to 1400 K" in exact.reason
    status, reason, joint = inferred(fit_with(A_factor="1.3", Ea_error="4e2"))
    assert status == "consistent"
    assert "last digits" in reason
    assert math.log(1.25) < joint.achieved_bars[LN_A] < math.log(1.35)


def test_bars_that_need_every_point_at_one_end_are_inconsistent(fit_with):
    status, reason, _ = inferred(fit_with(A_factor="1.340"))
    assert status == "inconsistent"
    assert "points that do not span it" in reason


def test_a_conditional_bar_that_is_too_wide_takes_a_scale_error(fit_with):
    status, _, joint = inferred(fit_with(A_factor="1.300", A_conditional="yes"))
    assert status == "scale_error"
    at_fixed_ea = joint.sd[LN_A] * math.sqrt(1 - joint.correlation(LN_A, EA) ** 2)
    expected = joint.widening * np.array([math.log(1.3), 400])
    assert [at_fixed_ea, joint.sd[EA]] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("column", "times", "status", "cause"),
    [
        ("A_error", 2, "scale_error", "too wide"),
        ("A_error", 0.5, "inconsistent", "too narrow"),
        ("n_error", 3, "inconsistent", "n and Ea conflict"),
    ],
)
def test_a_fitted_n_whose_bars_disagree(fit_with, column, times, status, cause):
    cells, _ = printed_bars(least_squares_covariance(np.linspace(*RANGE_K, 12), fit_n=True))
    fit = fit_with(**cells | {column: f"{times * float(cells[column]):e}"}, points="12")
    verdict = inferred(fit)
    assert verdict.status == status
    assert cause in verdict.reason
    if verdict.joint:
        bars = [bar.value for bar in fit.bars]
        assert verdict.joint.sd == pytest.approx(np.sqrt(9 / 7) * np.array(bars), rel=0.01)


def test_units_do_not_change_the_band(fit_with):
    kcal = R / calorie / 1e3
    other = {"A": f"{1e14 / Avogadro:e}", "A_units": "cm3/(molecule s)", "Ea_units": "kcal/mol"}
    other |= {"Ea": f"{6000 * kcal:e}", "Ea_error": f"{400 * kcal:e}"}
    first, second = (inferred(fit_with(**cells)).joint for cells in ({}, other))
    temperatures = first.fit.temperatures_k(5)
    error = math.hypot(first.monte_carlo_error, second.monte_carlo_error)
    assert second.ln_factor(temperatures, "joint") == pytest.approx(
        first.ln_factor(temperatures, "joint"), rel=4 * error
    )


def test_samples_have_the_band_that_is_exported(fit_with):
    joint = inferred(fit_with(coverage="2 sigma")).joint
    temperatures, count = np.array([700.0, 1000.0, 1400.0]), 20_000
    for assumption in ("joint", "independent"):
        ln_a, _, ea = joint.samples(0, 2, count, assumption).T[:, :, None]
        assert 2 * (ln_a - ea / temperatures).std(axis=0) == pytest.approx(
            joint.widening * joint.ln_factor(temperatures, assumption), rel=4 / math.sqrt(count)
        )


def test_a_value_stands_for_its_own_rounding_and_the_reason_says_so(fit_with):
    coarse, fine = (infer(fit_with(A=a), np.random.default_rng(0)) for a in ("1e14", "1.000e14"))
    added = coarse.joint.covariance[0][0] - fine.joint.covariance[0][0]
    assert added == pytest.approx(1 / 12, rel=0.05)
    assert coarse.reason.startswith("The rounding of A") and not fine.reason
