from itertools import pairwise

import numpy as np
import pytest

import datafree
from datafree.plotting.bands import zoom
from datafree.plotting.forest import ForestRow, forest
from datafree.plotting.style import is_power_law, new_figure
from datafree.plotting.style_context import drawing
from datafree.posterior.combined import posterior_from
from datafree.results.report import draw_figures
from datafree.results.study_figures import corner

X = np.linspace(2, 60, 41)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_only_a_curved_power_law_counts_as_one_in_any_unit(unit):
    powers = [X**0.75, X**-2]
    others = [3 * X, 5 + X, np.exp(-X / 9), X / (5 + X), 0 * X + 1, -(X**2)]
    assert all(is_power_law(unit * X, y / unit) for y in powers)
    assert not any(is_power_law(unit * X, y / unit) for y in others)


def power_law(high, a="3.40(75)"):
    inputs = {"M": {"range": [2, high], "label": "mass (kg)"}}
    fit = {"model": "a * M^b", "noise": "lognormal", "parameters": {"a": a, "b": "0.750(70)"}}
    return fit | {"inputs": inputs, "output": "power (W)", "points": 20, "steps": 100}


@pytest.mark.parametrize("high", [60, 600])
def test_a_power_law_has_logarithmic_axes_with_its_units(high):
    result = datafree.infer(power_law(high), cores=1)
    curve = result.plot()["prediction"].axes[0]
    assert (curve.get_xscale(), curve.get_yscale()) == ("log", "log")
    assert (curve.get_xlabel(), curve.get_ylabel()) == ("mass (kg)", "power (W)")
    spacing = np.geomspace if high > 200 else np.linspace
    x = result.bands[0]["x"]
    assert x == pytest.approx(spacing(x[0], x[-1], len(x)))


@pytest.mark.parametrize(("model", "a"), [("a + b * x", "2.00(30)"), ("b * x^a", "0.500(40)")])
def test_a_range_from_zero_keeps_a_linear_axis(model, a):
    study = {"model": model, "inputs": {"x": {"range": [0, 10]}}, "points": 20, "steps": 100}
    result = datafree.infer(study | {"parameters": {"a": a, "b": "1.000(60)"}}, cores=1)
    assert result.plot()["prediction"].axes[0].get_xscale() == "linear"


def test_each_of_a_few_experiments_has_a_strip_with_its_name():
    experiments = {"first": power_law(60), "second": power_law(60, "3.60(75)")}
    figure = datafree.infer({"experiments": experiments}, cores=1).plot()["prediction"]
    assert [axes.get_ylabel() for axes in figure.axes] == [*experiments, "power (W), 90% bands"]


def test_a_forest_plot_of_estimates_that_conflict_says_what_its_colour_means():
    experiments = {
        value: {"model": "mu", "points": 100, "parameters": {"mu": f"{value}(10)"}}
        for value in ("1.00", "1.05", "0.98", "2.00")
    }
    result = datafree.infer({"experiments": experiments, "systematic": "none"}, cores=1)
    with drawing():
        figure = draw_figures(posterior_from(result.posterior), None)["prediction"]
    assert "coloured estimates disagree" in figure.axes[0].get_xlabel()


@pytest.mark.parametrize(("reach", "is_cut"), [(1.5, False), (20, True)])
def test_only_a_far_wider_band_is_cut_off(reach, is_cut):
    with drawing():
        _, axes = new_figure()
        axes.vlines([0, 0], [-reach, -1], [reach, 1])
        zoom(axes, np.array([-1, 1]), 0.15)
    assert axes.get_ylim()[1] > 1 and (axes.get_ylim()[1] < reach) == is_cut


def test_long_names_in_a_corner_plot_are_whole_and_do_not_overprint():
    names = [f"Smoking_status_at_entry_{level}" for level in ("Former", "Current", "Unknown")]
    with drawing():
        figure = corner(names, np.random.default_rng(0).normal(size=(200, 3)))
        figure.draw_without_rendering()
        across = [axes.xaxis.label for axes in figure.axes[-3:]]
        down = [axes.yaxis.label for axes in figure.axes[3::3]]
        for labels in (across, down):
            boxes = [label.get_window_extent() for label in labels]
            assert not any(first.overlaps(second) for first, second in pairwise(boxes))
    assert [label.get_text().replace("\n", "") for label in across] == names


def test_a_forest_plots_ratios_have_the_same_decimals():
    ratios = [[2.571, 1.962, 3.364], [1.087, 1.061, 1.114]]
    with drawing():
        figure = forest([ForestRow("term", np.log(each)) for each in ratios], "ratio", True)
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts[1:] == ["2.57 (1.96 to 3.36)", "1.09 (1.06 to 1.11)"]
