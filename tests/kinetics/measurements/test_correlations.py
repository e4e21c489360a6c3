"""A fit to lost points must say of a mechanism what the points would have said."""

import numpy as np
import pytest
from scipy import stats

from datafree.support.errors import InputError

KELVIN = np.linspace(1000, 1300, 12).round()
ROWS = np.column_stack([np.ones(len(KELVIN)), 1 / KELVIN])
SD = 0.1
ERRORS = SD * np.sqrt(np.diag(np.linalg.inv(ROWS.T @ ROWS)))


def entry(model="exp(a + E / T)", noise="lognormal", scale=1.0, **keys):
    parameters = {
        name: {"value": f"{value / scale:.6e}", "standard_error": f"{error / scale:.6e}"}
        for name, value, error in zip("aE", (-3, 9000), ERRORS, strict=True)
    }
    inputs = {"T": {"values": KELVIN.tolist()}}
    return {
        "study": {"model": model, "noise": noise, "inputs": inputs, "parameters": parameters},
        "ignition": {"onset": "oh"},
        "pressure": "T / 500 atm",
        "time_unit": "us",
        "mixture": {"H2": 2, "O2": 1, "Ar": "T / 10"},
    } | keys


@pytest.mark.parametrize(
    "written", [entry(), entry("a + E / T", "additive", np.log(10), gives="log10")]
)
def test_a_fit_holds_the_information_of_its_points(read, written):
    (series,), (repeat,) = read([written, written])
    kelvin = np.array([point.temperature_k for point in series.points])
    values = [point.value for point in series.points]
    assert values == pytest.approx(1e-6 * np.exp(-3 + 9000 / kelvin), rel=0.005)
    assert series.points[0].pressure_pa == pytest.approx(kelvin[0] / 500 * 101325)
    assert series.points[0].mixture["H2"] == pytest.approx(2 / (3 + kelvin[0] / 10))
    assert "repeats" in repeat.reason

    # The points' own scatter gave their sd, so their region is Fisher's.
    widening = 2 * stats.f.ppf(0.9, 2, len(KELVIN) - 2) / stats.chi2.ppf(0.9, 2)
    shifts = np.array(series.projection) @ np.column_stack([np.ones(len(kelvin)), 1 / kelvin])
    ratios = np.linalg.eigvals(np.linalg.solve(ROWS.T @ ROWS / SD**2, shifts.T @ shifts))
    assert widening * ratios == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time_unit": None}, "time_unit: give the unit"),
        ({"pressure": "2"}, "pressure: needs a unit"),
        ({"pressure": "P atm"}, "pressure: .*The inputs are T"),
        ({"gives": "log10"}, "gives a delay of"),
        ({"mixture": {"H2": 2, "O2": "1 - T"}}, "mixture: an amount is negative"),
        ({"temperature": 1000, "pressure": "1 bar", "mixture": {"H2": 1}}, "its input T is in"),
    ],
)
def test_an_entry_that_cannot_be_meant_is_refused(read, keys, message):
    with pytest.raises(InputError, match=f"measurements.0.*{message}"):
        read(entry(**keys))


def test_an_inconsistent_study_and_a_missing_species_are_left_out(read):
    impossible = entry()
    impossible["study"]["parameters"]["E"]["standard_error"] = "1.000"
    series, left_out = read([entry(ignition={"peak": "CH*"}), impossible])
    assert not series
    assert "CH* marks the ignition" in left_out[0].reason
    assert "its study is inconsistent" in left_out[1].reason


@pytest.mark.parametrize("keys", [{}, {"transport": "multicomponent"}])
def test_a_flame_takes_the_runs_transport_unless_it_names_its_own(read, keys):
    read_back = read(entry(observable="flame_speed", speed_unit="cm/s", **keys))
    read_back.set_transport("mixture_averaged")
    transports = {point.apparatus.transport for point in read_back.points}
    assert transports == {keys.get("transport", "mixture_averaged")}
