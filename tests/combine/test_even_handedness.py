"""No experiment is favoured for its size, its place in the list or the unit of measurement."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats

import datafree

seeded = settings(max_examples=2, derandomize=True, deadline=None, phases=[Phase.generate])
# Log risk ratios of the BCG vaccine's trials (Colditz et al., 1994), with their standard errors.
BCG = [
    (-0.8893, 0.5706),
    (-1.5854, 0.4411),
    (-1.3481, 0.6445),
    (-1.4416, 0.1415),
    (-0.2175, 0.2263),
    (-0.7861, 0.0831),
    (-1.6209, 0.4722),
    (0.0120, 0.0629),
    (-0.4694, 0.2376),
    (-1.3713, 0.2702),
    (-0.3394, 0.1114),
    (0.4459, 0.7297),
    (-0.0173, 0.2672),
]
BARE = {"model": "mu"}
SLOPE = {"model": "mu * x", "inputs": {"x": {"levels": [0, 1], "counts": [100, 100]}}}


def printed(value, error):
    return {"value": f"{value:.8e}", "standard_error": f"{error:.4e}"}


def estimate(value, error, form=BARE, **keys):
    return form | {"parameters": {"mu": printed(value, error)}} | keys


def line(a, b, error, span=(0, 10)):
    parameters = {"a": printed(a, error), "b": printed(b, error / 6)}
    inputs = {"x": {"range": list(span)}}
    return {"model": "a + b * x", "inputs": inputs, "points": 20, "parameters": parameters}


def combined(experiments, **keys):
    named = {f"s{index}": each for index, each in enumerate(experiments)}
    return datafree.infer({"experiments": named, "chains": 2, "steps": 200} | keys, cores=1)


def blamed(result):
    return [name for name, row in result.comparison.items() if row["disagrees"]]


@cache
def three_lines(order=(0, 1, 2), unit=1.0, shift=0.0):
    """The quartiles of a and b, with the unit and the shift undone."""
    fits = [(-0.9, 0.25, 0.10, (0, 8)), (0.3, 0.10, 0.12, (0, 10)), (1.0, 0.12, 0.16, (2, 10))]
    lines = [line(unit * a + shift, unit * b, unit * error, span) for a, b, error, span in fits]
    samples = combined([lines[index] for index in order]).samples[["a", "b"]]
    return (samples.quantile([0.25, 0.5, 0.75]).to_numpy() - [shift, 0]) / unit


def misses(quartiles):
    """In interquartile ranges."""
    usual = three_lines()
    return np.abs(quartiles - usual) / (usual[2] - usual[0])


@seeded
@given(order=st.sampled_from([(2, 1, 0), (1, 2, 0), (0, 2, 1)]))
def test_the_order_of_the_experiments_changes_nothing(order):
    assert misses(three_lines(order=order)).max() < 0.05


@seeded
@given(power=st.integers(-15, 15).filter(bool))
def test_a_change_of_unit_changes_nothing(power):
    assert misses(three_lines(unit=10.0**power)).max() < 0.05


@seeded
@given(shift=st.floats(3, 1000) | st.floats(-1000, -3))
def test_a_constant_added_to_every_result_is_added_to_the_answer(shift):
    assert misses(three_lines(shift=shift))[1].max() < 0.15


@seeded
@given(centre=st.floats(-20, 20), gaps=st.lists(st.floats(0.5, 8), min_size=2, max_size=2))
def test_results_symmetric_about_a_value_give_that_value(centre, gaps):
    values = [centre + sign * gap for gap in gaps for sign in (-1, 1)]
    low, middle, high = combined(
        [estimate(v, 0.01, points=50) for v in values]
    ).samples.mu.quantile([0.25, 0.5, 0.75])
    assert middle == pytest.approx(centre, abs=0.05 * (high - low))


def test_the_scale_between_identical_results_reaches_zero():
    result = combined([estimate(0.3, 0.1, points=1000)] * 10)
    assert result.sd[0] == pytest.approx(0.1 / np.sqrt(10), rel=0.1)
    assert result.systematic["offset_interval"][0] == 0 and "(0 to 0.0" in result.notes[0]
    assert result.systematic["offset"]["0.05"] * result.systematic["unit"] < 0.003


def test_sixteen_results_about_ten_give_ten():
    values = stats.norm.ppf((np.arange(16) + 0.5) / 16, 10, 2.5)
    result = combined([estimate(value, 0.3, points=200) for value in values])
    assert result.mean[0] == pytest.approx(10, abs=0.05)
    assert "no majority" in result.notes[0]


@pytest.mark.parametrize(("form", "shift"), [(BARE, 0), (SLOPE, 10)])
def test_a_meta_analysis_agrees_with_metafor(form, shift):
    result = combined([estimate(value + shift, error, form) for value, error in BCG])
    assert result.mean[0] - shift == pytest.approx(-0.7145, abs=0.06)
    assert result.sd[0] == pytest.approx(0.18, abs=0.05)


def test_bare_ratios_are_combined_as_logarithms_and_reported():
    ratios = [{"value": value, "factor": "1.50", "coverage": "95%"} for value in ("0.500", "2.000")]
    result = combined([BARE | {"parameters": {"mu": ratio}} for ratio in ratios])
    assert result.predict()[0.5].item() == pytest.approx(1, abs=0.03)
    result.save("out")
    assert Path("out/report.html").read_text().count("<img") == 3


def test_a_low_result_is_not_taken_for_a_precise_one():
    result = combined([line(33.3, 6.67, 1), line(100, 20, 3), line(100.5, 20.05, 3)])
    assert 75 < result.samples.a.median() < 100
    assert blamed(result) == ["s0"]


def test_a_stated_share_is_of_the_shared_curve():
    """Peelle's puzzle: shares of each one's own result would give 1.15."""
    result = combined([estimate(v, 0.01, points=50) for v in (1.0, 1.5)], systematic="20%")
    assert result.mean[0] == pytest.approx(1.25, abs=0.01)
    assert result.sd[0] == pytest.approx(0.25 / 2**0.5, rel=0.03)


def test_laboratories_decades_apart_each_keep_their_own_scale():
    spans = [(0, 1), (0, 1), (0, 1000), (0, 1000)]
    experiments = [
        estimate(
            value, 0.01, {"model": "mu * x", "inputs": {"x": {"range": list(span)}}}, points=20
        )
        for value, span in zip((9.9, 10.1, 11.9, 12.1), spans, strict=True)
    ]
    assert combined(experiments).samples.mu.median() == pytest.approx(11, abs=0.15)


def test_only_the_wild_result_is_blamed():
    result = combined([estimate(v, 0.2, points=30) for v in (10.1, 9.8, 10.3, 9.9, 10.0, 16.0)])
    assert blamed(result) == ["s5"] and ": s5 lies too far" in result.notes[0]
    assert result.samples.mu.median() == pytest.approx(10.02, abs=0.15)


def test_one_result_a_thousand_times_too_small_is_named():
    result = combined([line(10, 2, 0.3), *(line(10_000 + 50 * i, 2000, 300) for i in range(5))])
    assert result.verdict == "inconsistent" and blamed(result) == ["s0"]
    assert "of a in s0 differs" in result.reasons[0] and "about 1000" in result.reasons[0]


def test_hours_taken_for_minutes_are_named():
    def decay(unit):
        parameters = {"c": printed(10, 0.15), "k": printed(0.3 / unit, 0.0075 / unit)}
        inputs = {"t": {"range": [0, 10 * unit]}}
        return {
            "model": "c * exp(-k * t)",
            "inputs": inputs,
            "points": 20,
            "parameters": parameters,
        }

    (reason,) = combined([decay(1), decay(60)]).reasons
    assert "of k in" in reason and "about 60" in reason and "same units" in reason


def test_a_parameter_that_hardly_moves_the_curve_makes_no_slip():
    near, far = line(0.10, 20, 0.01), line(3.0, 20, 0.3)
    assert combined([near, far]).verdict == "consistent"
