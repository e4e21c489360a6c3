"""Surviving points, alone and with published summaries."""

from pathlib import Path

import numpy as np
import pytest

import datafree
from datafree.preparation.prepare import prepare
from datafree.study.experiments import LONE, read_study
from datafree.study.schema import experiment_from
from datafree.support.errors import InputError


@pytest.mark.parametrize(
    "inputs", [{"range": [0, 10]}, {"values": np.linspace(0, 10, 21)}], ids=["range", "values"]
)
def test_imputation_gives_the_observed_data_posterior(
    line_study, line_fit, write_table, assert_moments, inputs
):
    x = np.linspace(0, 5.5, 12)
    y = 1 + 2 * x + np.random.default_rng(0).standard_normal(12)
    study = {"data": {"file": write_table(x=x, y=y)}, "inputs": {"x": inputs}, "points": 21}
    exact = line_fit(x, y)
    result = datafree.infer(line_study | study | {"chains": 8})
    assert_moments(result, exact.mean, exact.covariance, 8 * 250)


def test_five_points_of_a_curved_model_are_imputed():
    """Their posterior has such long tails that some completed data sets are mostly noise."""
    folder = Path(__file__).parents[3] / "examples" / "error_bars"
    result = datafree.infer(folder / "imputation.yaml")
    assert result.verdict == "consistent", result.reasons
    box = prepare(read_study(folder / "imputation.yaml").experiments[LONE]).data_posterior
    top, half = np.meshgrid(*np.linspace(box.low, box.high, 2000).T)
    points = np.loadtxt(folder / "points.csv", delimiter=",", skiprows=1)
    density = sum((y - top * s / (half + s)) ** 2 for s, y in points) ** -2.5
    for level in (0.16, 0.5, 0.84):
        below = density[half < result.quantiles[str(level)][1]].sum() / density.sum()
        assert below == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 1000))


def test_survivors_weigh_the_designs_as_rejection_sampling_does(write_table):
    """For y = a x, the published bar fixes s² / Σx², and the survivors say something of s."""
    x, y, value, error = np.array([0.3, 0.5, 0.8]), np.array([0.55, 0.2, 1.0]), 1.0, 0.14
    rng, count = np.random.default_rng(0), 1_500_000
    best = x @ y / (x @ x)
    noise = np.sqrt(np.sum((y - best * x) ** 2) / rng.chisquare(2, count))
    a = best + noise / np.sqrt(x @ x) * rng.standard_normal(count)
    lost_x = rng.random((3, count))
    lost_y = a * lost_x + noise * rng.standard_normal((3, count))
    xx, xy = x @ x + (lost_x**2).sum(axis=0), x @ y + (lost_x * lost_y).sum(axis=0)
    errors = np.sqrt((y @ y + (lost_y**2).sum(axis=0) - xy**2 / xx) / 5 / xx)
    kept = xx[(np.abs(xy / xx - value) < 0.1 * error) & (np.abs(errors / error - 1) < 0.02)]

    study = {
        "model": "a * x",
        "inputs": {"x": {"range": [0, 1]}},
        "layout": "uniform",
        "points": 6,
        "data": {"file": write_table(x=x, y=y)},
        "parameters": {"a": {"value": "1.0000", "standard_error": "0.14000"}},
    }
    sampler = prepare(experiment_from(study)).sampler
    sets = [one.data for _ in range(40) for one in sampler.sample(100, 100, 1, rng).sets]
    inputs, outputs = np.array([data.x[:, 0] for data in sets]), np.array([data.y for data in sets])
    assert outputs[:, :3] == pytest.approx(np.tile(y, (4000, 1)))
    ours = (inputs**2).sum(axis=1)
    assert (inputs * outputs).sum(axis=1) / ours == pytest.approx(value, abs=0.03 * error)
    batches = ours.reshape(40, -1).mean(axis=1)
    uncertainty = np.sqrt(kept.var() / len(kept) + batches.var(ddof=1) / 40)
    assert abs(ours.mean() - kept.mean()) < 4 * uncertainty
    assert abs(x @ x + 1 - kept.mean()) > 8 * uncertainty, "even designs would pass too"


@pytest.mark.parametrize(
    ("x", "y", "points", "message"),
    [
        ([1, 2, 3, 40], [1, 3, 2, 5], 9, "outside the inputs' range"),
        ([1, 2, 3, 4], [1, 3, 2, 5], 4, "must exceed 4"),
        ([1, 2, 3, 4], [1, 2, 3, 4], 9, "exactly on the model"),
        ([1, 2, 3, 4], [1, "lost", 3, 4], 9, "row 3, column 'y'"),
    ],
)
def test_bad_points_are_refused(line_study, write_table, x, y, points, message):
    study = {"data": {"file": write_table(x=x, y=y)}, "inputs": {"x": {"range": [0, 10]}}}
    with pytest.raises(InputError, match=message):
        datafree.infer(line_study | study | {"points": points})
