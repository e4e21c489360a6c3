"""The figures of measurements and bands, and the reports, drawn from records made by hand."""

import math
from pathlib import Path

import numpy as np
import pytest

from datafree.kinetics.constraining import report as constraining
from datafree.kinetics.constraining.results import ComparedSeries, Constrained, PointBands, Z
from datafree.kinetics.keys import Apparatus
from datafree.kinetics.measurements.series import Point
from datafree.kinetics.propagation import report as propagation
from datafree.kinetics.propagation.results import NO_BAND, Delays
from datafree.plotting.style_context import drawing
from datafree.support.files import read_json
from datafree.support.provenance import provenance

RELEASE = Constrained(**read_json(Path(__file__).parent / "constraining/release/constraint.json"))
TUBE = Apparatus(reactor="constant_volume", ignition={"peak": "OH"})
FLAME = Apparatus(observable="flame_speed")
SD = 0.2


@pytest.fixture(autouse=True)
def _style():
    with drawing():
        yield


def point(apparatus, value, kelvin=300, bar=1, hydrogen=0.3, **keys):
    mixture = {"H2": hydrogen, "O2": 0.2, "N2": 0.8 - hydrogen}
    state = {"temperature_k": kelvin, "pressure_pa": 1e5 * bar, "mixture": mixture}
    return Point(where="", apparatus=apparatus, value=value, **state, **keys)


def series(name, unit, *points, floor=0.0):
    """A series whose constrained predictions are twice its values, and its prior ones thrice."""
    sds = {"prior_sd": 2 * SD, "posterior_sd": SD, "floor": floor}
    bands = [PointBands(prior=3 * p.value, posterior=2 * p.value, **sds) for p in points]
    units = {"unit": unit, "pressure_unit": "bar"}
    return ComparedSeries(source="$A$", name=name, points=points, comparisons=bands, **units)


def drawn(*all_series):
    record = RELEASE.model_copy(update={"series": list(all_series)})
    return constraining.figures(record, constraining.panels_of(record))


def labelled(axes, label):
    handles, labels = axes.get_legend_handles_labels()
    return handles[labels.index(label)]


def test_compressions_are_gathered_at_their_compressed_state_with_their_errors():
    cold = point(TUBE, 8e-3, compressed=(800, 29e5), error=0.1)
    hot = point(TUBE, 2e-3, compressed=(1000, 31e5), absolute_error=5e-4)
    (axes,) = drawn(series("a", "ms", cold), series("b", "ms", hot))["series_1"].axes
    marks, _, (bars,) = labelled(axes, "measured")
    np.testing.assert_allclose(marks.get_xydata(), [[1.25, 8], [1, 2]])
    np.testing.assert_allclose([bar[:, 1] for bar in bars.get_segments()], [[7.2, 8.8], [1.5, 2.5]])
    central = labelled(axes, "constrained median").get_xydata()
    np.testing.assert_allclose(central, [[1, 4], [1.25, 16]])
    assert axes.get_title().startswith(r"\$A\$") and axes.get_title().endswith("= 29–31 bar")


def test_flames_that_differ_only_in_their_ratio_share_a_panel():
    flames = [
        series(f"{phi}, {bar}", "cm/s", point(FLAME, 1, 298, bar, 0.4 * phi, equivalence_ratio=phi))
        for phi, bar in [(0.5, 1), (1, 1), (1.5, 1), (1, 5)]
    ]
    curve, lone = drawn(*flames)["series_1"].axes
    assert list(labelled(curve, "measured")[0].get_xdata()) == [0.5, 1, 1.5]
    assert curve.get_title().endswith("298 K, p = 1 bar") and lone.get_title().endswith("5 bar")


def test_a_mole_fraction_has_its_floor_and_each_profile_its_panel():
    points = [
        point(Apparatus(reactor="constant_volume", observable=observed), value, kelvin)
        for kelvin in (1200, 1300)
        for time, value in [(1, 0), (2, 5e-5), (3, 1e-4)]
        for observed in [{"species": "OH", "times": [f"{time}e-4 s"]}]
    ]
    figures = drawn(series("a", "ppm", *points, floor=1e-5))
    first, _ = figures["series_1"].axes
    assert (first.get_xlabel(), first.get_ylabel()) == ("time (µs)", "OH mole fraction (ppm)")
    time, band = labelled(first, "constrained, 90%").get_paths()[0].vertices.T
    wider = math.exp(Z * SD)
    assert np.unique(band[time < 101]) == pytest.approx([0, 10 * wider - 10])
    assert np.unique(band[time > 299]) == pytest.approx([210 / wider - 10, 210 * wider - 10])
    assert figures["parity"].axes[0].get_ylim()[0] == 0


def test_parity_has_a_panel_for_each_observable_and_no_correlation():
    correlation = series("c", "ms", point(TUBE, 5e-3)).model_copy(update={"projection": [[1.0]]})
    delays = series("a", "ms", point(TUBE, 1e-3)), series("b", "us", point(TUBE, 2e-3))
    tubes, flames = drawn(*delays, correlation, series("f", "cm/s", point(FLAME, 1)))["parity"].axes
    np.testing.assert_allclose(labelled(tubes, "prior median")[0].get_xydata(), [[3, 1], [6, 2]])
    np.testing.assert_allclose(labelled(flames, "constrained median")[0].get_xydata(), [[200, 100]])
    assert tubes.get_xlim() == tubes.get_ylim()
    assert "parity" not in drawn(correlation)


def test_predictions_that_zigzag_are_not_joined():
    points = [point(TUBE, 1 + n % 2, 1000 + 50 * n, bar=1 + n % 2) for n in range(6)]
    (axes,) = drawn(series("a", "s", *points))["series_1"].axes
    assert labelled(axes, "constrained median").get_linestyle() == "None"


def test_a_result_of_the_release_still_draws():
    axes = drawn(*RELEASE.series)["series_1"].axes[0]
    assert np.isfinite(labelled(axes, "constrained median").get_xydata()).all()


def test_the_report_on_a_stirred_reactor_has_its_species_skeleton_and_candidates(tmp_path):
    band = NO_BAND.model_copy(update={"low": 1e-3, "median": 2e-3, "high": 3e-3})
    values = {"original": 2e-3, "published": 2e-3, "joint": band, "independent": band}
    shared = values | {"pressure_pa": 1e5, "residence_time_s": 0.12, "rows_outside_range": []}
    settings = {"mechanism": "m.yaml", "mixture": "CO: 1", "mixtures": [], "systematic": "inferred"}
    settings |= {"reactor": "stirred", "residence_time": 0.12, "other_reactions": {"factor": 2}}
    candidate = {"source": "", "observable": "flame_speed", "pressure_pa": 1e5, "narrowing": -0.07}
    results = Delays(
        **{"format": 1, "observable": "mole_fraction", "unit": "", "samples": 20},
        **{"integrations": 44, "failed": 0, "failures": {}, "used": [], "matches": []},
        states=[
            shared | {"temperature_k": kelvin, "species": name}
            for kelvin in (900, 1000)
            for name in ("CO", "H2")
        ],
        skeletons={"reactions": 325, "simulated": 80, "largest_miss": 0.004},
        candidates=[candidate | {"where": "a"}, {"where": "b", "source": "", "failure": "no <X>"}],
        provenance=provenance(settings),
    )
    carbon, _, hydrogen, _ = propagation.Plots(results).figures()["band"].axes
    assert (carbon.get_xlabel(), carbon.get_title()) == ("T (K)", "120 ms, p = 1 bar")
    assert hydrogen.get_ylabel() == "H2 mole fraction (ppm)"
    propagation.write_report(tmp_path / "report.html", results)
    page = (tmp_path / "report.html").read_text()
    for text in ("mole fraction of CO, H2", "80 of the 325", "<td>H2</td>", "−7%", "no &lt;X&gt;"):
        assert text in page
