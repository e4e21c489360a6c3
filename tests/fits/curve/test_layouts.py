"""A curve's design prior, and the designs that the published numbers pick from it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import datafree
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Levels
from datafree.experiment.ranges import Range
from datafree.fits.curve.design_prior import CurveDesignPrior
from datafree.kernels.design_prior import DesignDraws
from datafree.kernels.moves import DesignProposals, propose_columns
from datafree.study.printed import Printed

POINTS = 12


def between(low, high, name="x"):
    return Range.between(name, Printed.parse(low), Printed.parse(high))


def designs(input_space, count, points=POINTS):
    """(designs, points, inputs), drawn from the prior."""
    drawn = CurveDesignPrior(input_space).draw(
        np.full(count, points), input_space.settings, 2, np.random.default_rng(0)
    )
    sites = ((np.arange(1, points + 1) * drawn.support_size[:, None] - 1) // points)[:, :, None]
    return np.take_along_axis(drawn.x, sites, axis=1)


def line(error_a, error_b, **keys):
    parameters = {
        "a": {"value": "1.0000", "standard_error": error_a},
        "b": {"value": "2.0000", "standard_error": error_b},
    }
    return {"model": "a + b * x", "points": POINTS, "parameters": parameters} | keys


def test_points_reach_about_the_ends_of_their_range():
    x = designs(InputSpace([between("1.00", "9.00")]), 4000)[:, :, 0]
    assert x.min() >= 0.995 and x.max() <= 9.005
    assert np.mean((x.min(axis=1) < 1.005) & (x.max(axis=1) > 8.995)) > 0.75


def test_the_prior_has_regular_logarithmic_and_repeated_layouts():
    x = np.sort(designs(InputSpace([between("1.000", "100.0")]), 4000)[:, :, 0])
    for grid in (np.linspace(1, 100, POINTS), np.geomspace(1, 100, POINTS)):
        assert np.mean(np.abs(np.log(x / grid)).max(axis=1) < 0.3) > 0.005
    assert np.mean((np.diff(x) == 0).any(axis=1)) > 0.1


def test_several_inputs_may_be_correlated_either_way():
    x = designs(InputSpace([between("0", "1"), between("0", "1", "z")]), 1000, points=48)
    correlations = np.array([np.corrcoef(design.T)[0, 1] for design in x])
    assert min(np.mean(correlations > 0.6), np.mean(correlations < -0.6)) > 0.02


def with_moments(name, low, high, mean, sd):
    return replace(between(low, high, name), mean=Printed.parse(mean), sd=Printed.parse(sd))


@pytest.mark.parametrize("points", [13, 101, 1000])
def test_designs_of_several_inputs_have_their_published_means_and_sds(points):
    inputs = [
        with_moments("x", "1.0", "21.0", "7.46", "5.9"),
        with_moments("z", "-3", "9", "5", "3.1"),
    ]
    x = designs(InputSpace(inputs), 400, points)
    misses = np.hstack([x.mean(axis=1) - [7.46, 5], x.std(axis=1, ddof=1) - [5.9, 3.1]])
    misses /= [0.005, 0.5, 0.05, 0.05]
    # With only a few settings, those at the ends may alone exceed the sd.
    misses = misses[(np.diff(np.sort(x, axis=1), axis=1) > 0).sum(axis=1).min(axis=1) >= 10]
    assert len(misses) > 300 and np.abs(misses).max() < 1.1
    assert np.quantile(misses[:, 1], (0.25, 0.75)) == pytest.approx([-0.5, 0.5], abs=0.15)


def test_the_moves_keep_the_prior():
    inputs = [with_moments("x", "1.0", "21.0", "7.46", "5.9"), between("0", "1", "z")]
    input_space, rng, count = (
        InputSpace([*inputs, between("2", "90", "w")]),
        np.random.default_rng(0),
        3000,
    )
    fresh, moved = (
        CurveDesignPrior(input_space).draw(np.full(count, POINTS), input_space.settings, 4, rng)
        for _ in range(2)
    )
    for _ in range(60):
        by_site = moved.x.shape[:2]
        moves = DesignProposals(
            DesignDraws._make(map(np.copy, moved)), np.full(by_site, -1), np.zeros(by_site)
        )
        propose_columns(moved, CurveDesignPrior(input_space).levels, 0.3, rng, moves)
        moved = moves.draws

    def features(draws):
        x = draws.x[draws.support_size == POINTS]
        correlations = [np.corrcoef(design.T)[0, 2] for design in x]
        return correlations, x[:, :, 2].mean(axis=1), x[:, :, 1].std(axis=1)

    for before, after in zip(features(fresh), features(moved), strict=True):
        assert stats.ks_2samp(before, after).pvalue > 1e-3


def test_a_level_that_one_point_in_a_thousand_had_determines_its_parameter():
    inputs = {"x": {"range": [0, 10]}, "z": {"levels": [0, 1], "counts": [999, 1]}}
    study = line("0.063", "0.011", model="a + b * x + c * z", inputs=inputs, points=1000)
    study["parameters"]["c"] = {"value": "0.500", "standard_error": "1.0"}
    assert datafree.infer(study).samples["c"].std() == pytest.approx(1.0, rel=0.05)


def test_levels_keep_their_counts():
    levels = Levels("x", 0, 5, np.array([0.0, 1, 5]), np.array([2.0, 7, 3]))
    x = np.sort(designs(InputSpace([levels]), 50)[:, :, 0])
    assert (x == np.repeat([0, 1, 5], [2, 7, 3])).all()


def test_the_sampled_designs_are_those_that_brute_force_keeps():
    x = designs(InputSpace([between("1.00", "9.00")]), 200_000)[:, :, 0]
    root_mean_square = np.sqrt((x**2).mean(axis=1))
    # Each of the two bars is met within a Gaussian 1%.
    kept = np.random.default_rng(0).random(len(x)) < np.exp(
        -0.25 * (np.log(root_mean_square / 4.5) / 0.01) ** 2
    )
    correlations = -(x.mean(axis=1) / root_mean_square)[kept]
    result = datafree.infer(line("0.4500", "0.1000", inputs={"x": {"range": ["1.00", "9.00"]}}))
    error = correlations.std() / np.sqrt(result.diagnostics["designs"] / 4)
    found = [result.fit_correlation[key][0][1] for key in ("mean", "low", "high")]
    assert found[0] == pytest.approx(correlations.mean(), abs=4 * error)
    assert found[1:] == pytest.approx(np.quantile(correlations, (0.05, 0.95)), abs=10 * error)


@pytest.mark.parametrize("spacing", [{"spacing": "log"}, {}], ids=["stated", "inferred"])
def test_points_over_decades_give_their_correlation(spacing):
    x = np.geomspace(0.01, 100, POINTS)
    root_mean_square = np.sqrt((x**2).mean())
    inputs = {"x": {"range": [0.01, 100]} | spacing}
    result = datafree.infer(line(0.01 * root_mean_square, "0.01000", inputs=inputs))
    low, high = (result.fit_correlation[key][0][1] for key in ("low", "high"))
    assert low < -x.mean() / root_mean_square < high


def test_bars_that_need_every_point_at_one_end_are_inconsistent():
    result = datafree.infer(line("0.100", "0.100", inputs={"x": {"range": [0, 1]}}))
    assert result.verdict == "inconsistent"
    assert "would not span" in result.reasons[0]
