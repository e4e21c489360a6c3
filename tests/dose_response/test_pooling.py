"""The pooled trend and curve: what must not change them, and what they should equal."""

import numpy as np
import pandas as pd
import pytest
from helpers.simulated_meta_analyses import (
    against,
    fit_study,
    greenland_longnecker_reml,
    simulate_meta_analysis,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import datafree
from datafree.dose_response.pooling import spline_terms

FEW = settings(max_examples=4)


@pytest.fixture(scope="module")
def table():
    return simulate_meta_analysis(np.random.default_rng(0), 12, True)[0]


@pytest.fixture(scope="module")
def pooled(table):
    return datafree.meta(table, "95%")


def numbers(result, unit=1.0):
    """All that the result says of the pool, with trends for one `unit` of its doses."""
    found = result.heterogeneity
    slopes = [result.trend.interval, found.tau.interval, found.prediction.interval]
    rest = [found.i_squared.interval, result.curve.mean, result.curve.sd, [result.curve.p_straight]]
    return np.concatenate([*(unit * each for each in slopes), *rest])


@FEW
@given(st.integers(0, 1000))
def test_the_order_of_the_studies_and_rows_changes_nothing(table, pooled, seed):
    shuffled = datafree.meta(table.sample(frac=1, random_state=seed), "95%")
    np.testing.assert_allclose(numbers(shuffled.result), numbers(pooled.result), 1e-4, 1e-7)
    keys = ["id", "dose_i", "dose_j"]
    one, other = (each.covariances.sort_values(keys).covariance for each in (shuffled, pooled))
    np.testing.assert_allclose(one, other)


@FEW
@given(st.floats(-6, 6), st.integers(-50, 50))
def test_the_unit_and_the_zero_of_dose_change_nothing(table, pooled, decades, shift):
    moved = datafree.meta(table.assign(dose=(table.dose + shift) * 10**decades), "95%")
    found = numbers(moved.result, 10**decades)
    np.testing.assert_allclose(found, numbers(pooled.result), 1e-4, 1e-7)


@FEW
@given(st.integers(0, 1000), st.sampled_from([(0, 0.01), (1, 0.1)]))
def test_the_choice_of_reference_changes_nothing(seed, confounding_and_tolerance):
    """An adjusted fit's bars against another reference hold a little other information."""
    rng, (confounding, tolerance) = np.random.default_rng(seed), confounding_and_tolerance
    fits = [fit_study(rng, rng.normal(0.05, 0.03), "cc", confounding) for _ in range(8)]
    first, second = (
        datafree.meta(
            pd.concat(against(*fit, at)[0].assign(id=i) for i, (fit, at) in enumerate(pairs))
        ).result
        for pairs in (zip(fits, rows, strict=True) for rows in ([0] * 8, rng.integers(0, 3, 8)))
    )
    for one, other in ((first.trend, second.trend), (first.curve, second.curve)):
        assert np.all(np.abs(one.mean - other.mean) <= tolerance * one.sd)
        assert np.all(np.abs(one.sd - other.sd) <= tolerance * one.sd)


def test_the_trend_is_near_that_of_greenland_and_longnecker_with_reml(table, pooled):
    trend, error = greenland_longnecker_reml(table)
    assert pooled.result.trend.mean == pytest.approx(trend, abs=error / 2)
    assert 0.85 < pooled.result.trend.sd / error < 1.3


def test_the_weights_give_the_pooled_trend(pooled):
    studies = pooled.studies
    assert studies.weight.sum() == pytest.approx(1)
    assert studies.weight @ studies.trend == pytest.approx(pooled.result.trend.mean)


def test_leaving_a_study_out_is_nearly_as_if_it_were_not_in_the_table(table, pooled):
    """The prior's scale still counts that study."""
    without = pooled.result.studies["3"].without
    fewer = datafree.meta(table[table.id != 3], "95%").result.trend
    np.testing.assert_allclose(without.interval, fewer.interval, atol=0.03 * fewer.sd)


def test_the_spline_is_the_natural_cubic_one_through_its_knots():
    knots, doses = np.array([1.0, 2.5, 7.0]), np.linspace(1, 7, 13)
    natural = CubicSpline(knots, spline_terms(knots, knots), bc_type="natural")
    np.testing.assert_allclose(spline_terms(doses, knots), natural(doses), atol=1e-12)
    beyond = spline_terms(np.array([7.0, 9, 11]), knots)
    np.testing.assert_allclose(np.diff(beyond, 2, axis=0), 0, atol=1e-12)


def test_a_bend_is_found_only_where_there_is_one(table, pooled):
    assert pooled.result.curve.p_straight > 0.05
    lowest = table.dose.where(table.lb == table.ub).groupby(table.id).transform("max")

    def added(doses):
        return 0.3 * spline_terms(np.asarray(doses, float), pooled.result.curve.knots)[..., 1]

    bend = np.exp(added(table.dose) - added(lowest))
    bent = table.assign(rr=table.rr * bend, lb=table.lb * bend, ub=table.ub * bend)
    found = datafree.meta(bent, "95%")
    assert found.result.curve.p_straight < 0.001
    change = np.log(found.predict([0, 6], reference=3) / pooled.predict([0, 6], reference=3))
    np.testing.assert_allclose(change[0.5], added([0, 6]) - added(3), atol=0.005)


def test_one_study_gives_its_own_trend_and_two_doses_no_curve():
    rows = {"id": "a", "dose": [0, 4], "logrr": [0, 0.2], "se": [None, 0.1]}
    found = datafree.meta(pd.DataFrame(rows))
    assert (found.result.trend.mean, found.result.trend.sd) == pytest.approx((0.05, 0.025))
    assert found.result.heterogeneity is None and list(found.plot()) == ["forest"]
    with pytest.raises(datafree.InputError, match="too few"):
        found.predict(2)


def test_studies_of_two_categories_each_give_a_curve_together():
    tops = np.repeat([1.0, 2, 4, 8], 2)
    rows = pd.DataFrame({"id": np.repeat(range(8), 2), "dose": np.outer(tops, [0, 1]).ravel()})
    rows = rows.assign(logrr=0.3 * np.sqrt(rows.dose), se=0.03 * (rows.dose > 0))
    ratios = datafree.meta(rows).predict([2, 8])[0.5]
    np.testing.assert_allclose(np.log(ratios), 0.3 * np.sqrt([2, 8]), atol=0.05)


@pytest.mark.parametrize("wild", [{"dose": 1e6}, {"dose": 1e-6}, {"se": 1e-4}, {"logrr": 100}])
def test_one_wild_study_stops_no_other(wild):
    rng = np.random.default_rng(0)
    studies = [against(*fit_study(rng, 0.05, "cc"))[0].assign(id=index) for index in range(4)]
    ((name, factor),) = wild.items()
    studies[0] = studies[0][:2].assign(**{name: studies[0][name] * factor})
    found = datafree.meta(pd.concat(studies))
    assert found.studies.used[1:].all()
    curve = found.result.curve
    assert np.isfinite(found.result.trend.interval).all()
    assert np.isfinite(curve.sd).all() if curve else "There is no curve" in repr(found)
