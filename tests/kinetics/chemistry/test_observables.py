from functools import partialmethod
from pathlib import Path

import cantera as ct
import numpy as np
import pytest

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.flames import FlameSpeed
from datafree.kinetics.chemistry.ignition import _half_peak
from datafree.kinetics.chemistry.mechanism import Scaling
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.reactors import FINE_TOLERANCE, History, Signal
from datafree.kinetics.chemistry.setups import observe
from datafree.kinetics.keys import Apparatus
from datafree.support.errors import SimulationError

PROFILE = {"species": "OH", "times": ["5 us", "60 us", 1e-3]}
FLAME = {"observable": "flame_speed", "transport": "mixture_averaged"}
EVERY_FORM = str(Path(__file__).with_name("every_form.yaml"))
CASES = {
    "rise": ({}, InitialState(960, 1e5)),
    "steepest": ({"ignition": "steepest_temperature"}, InitialState(1100, 2e6)),
    "peak": ({"ignition": {"peak": "OH"}, "reactor": "constant_pressure"}, InitialState(1300, 1e5)),
    "profile": ({"observable": PROFILE, "reactor": "constant_pressure"}, InitialState(1100, 1e5)),
    "flame": (FLAME, InitialState(300, 1e5)),
    "every form": ({"mechanism": EVERY_FORM}, InitialState(1100, 1e5)),
}


@pytest.mark.parametrize("case", CASES)
def test_slopes_at_perturbed_rates_agree_with_differences(observable_with, monkeypatch, case):
    keys, state = CASES[case]
    observable = observable_with(**keys)
    mechanism = observable.mechanism
    equation = "H + O2 (+M) = HO2 (+M)" if case == "every form" else "H2O2 (+M) = 2 OH (+M)"
    falloff = mechanism.channels.find(equation).channel
    parts = [RatePart(number) for number in range(len(mechanism.channels))]
    perturbed = dict.fromkeys([*parts[::2], RatePart(falloff)], np.array([0.2, 0, 0]))
    parts += [RatePart(falloff, "k0"), RatePart(falloff, "kinf")]
    mechanism.set_rates({part: Scaling.of(by) for part, by in perturbed.items()})
    before = observable.values(state)
    slopes = observable.linearised(state, parts).slopes
    assert observable.values(state) == pytest.approx(before, rel=1e-6)
    # One more point in a flame's grid moves its speed by as much as these steps do.
    monkeypatch.setattr(FlameSpeed, "_solve", partialmethod(FlameSpeed._solve, refine=False))

    largest = np.abs(slopes[..., 0]).max(axis=1)
    leading = np.argsort(-np.abs(slopes[..., 0]).sum(axis=0))[:2]
    for position in [*leading, -2, -1]:
        for step in np.diag([0.01, 0.0015, 10.0]):
            moved = []
            for sign in (1, -1):
                part = parts[position]
                departures = perturbed | {part: perturbed.get(part, 0) + sign * step}
                mechanism.set_rates({each: Scaling.of(by) for each, by in departures.items()})
                moved.append(np.log(observable.values(state)))
            miss = slopes[:, position] @ step - (moved[0] - moved[1]) / 2
            assert (np.abs(miss) < 0.02 * 0.01 * largest + 10 * FINE_TOLERANCE).all()


def test_a_profile_is_that_of_cantera_at_the_same_times(observable_with):
    gas = ct.Solution("h2o2.yaml")
    gas.TPX = 1100, 1e5, "H2:2, O2:1, N2:3.76"
    network, expected = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), []
    for time_s in (5e-6, 60e-6, 1e-3):
        network.advance(time_s)
        expected.append(gas["OH"].X[0])
    found = observable_with(observable=PROFILE).values(InitialState(1100, 1e5))
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_flame_four_times_as_reactive_is_twice_as_fast(observable_with):
    flame, state = observable_with(**FLAME), InitialState(300, ct.one_atm)
    own = flame.values(state)
    flame.mechanism.set_rates(
        {RatePart(n): Scaling(4.0) for n in range(len(flame.mechanism.channels))}
    )
    assert own == pytest.approx([2.3], rel=0.05)
    assert flame.values(state) / own == pytest.approx([2], rel=0.02)


def test_an_inlet_that_ignites_by_itself_has_no_flame(observable_with):
    with pytest.raises(SimulationError, match="inlet ignites by itself"):
        observable_with(**FLAME).values(InitialState(1000, ct.one_atm))


def extended(folder, species, reactions, inherited=True):
    """A mechanism file with these reactions, and those of h2o2.yaml."""
    sources = "[h2o2.yaml/reactions, reactions]" if inherited else "all"
    (folder / "own.yaml").write_text(f"""
        units: {{length: cm, quantity: mol, activation-energy: cal/mol}}
        phases:
        - name: gas
          thermo: ideal-gas
          species: [h2o2.yaml/species: all, gri30.yaml/species: [{species}]]
          kinetics: gas
          reactions: {sources}
        reactions: [{reactions}]
    """)
    return str(folder / "own.yaml")


@pytest.mark.parametrize("carbon", ["", ", CO:0.01"])
def test_a_flames_slopes_survive_an_absurdly_fast_reverse_rate(observable_with, tmp_path, carbon):
    reaction = "{equation: CO + H <=> C + OH, rate-constant: {A: 1.0e13, b: 0, Ea: 1.3e5}}"
    keys = {"mechanism": extended(tmp_path, "CO, C", reaction)}
    flame = observable_with(**FLAME, **keys, mixture="H2:2, O2:1, N2:3.76" + carbon)
    branching = RatePart(flame.mechanism.channels.find("H + O2 = O + OH").channel)
    state, speeds = InitialState(300, ct.one_atm), []
    slope = flame.linearised(state, [branching]).slopes[0, 0, 0]
    for size in (0.1, -0.1):
        flame.mechanism.set_rates({branching: Scaling(np.exp(size))})
        speeds.append(flame.values(state)[0])
    assert slope == pytest.approx(np.log(speeds[0] / speeds[1]) / 0.2, rel=0.03)


def test_a_fuel_with_a_negative_order_peaks_as_it_runs_out(observable_with, tmp_path):
    reaction = """{equation: CH4 + 2 O2 => CO2 + 2 H2O, rate-constant: {A: 1.3e8, b: 0, Ea: 48400},
        orders: {CH4: -0.3, O2: 1.3}, negative-orders: true}"""
    keys = {"mechanism": extended(tmp_path, "CH4, CO2", reaction, inherited=False)}
    keys["mixture"], state = "CH4:1, O2:2.5, N2:9", InitialState(1300, 1e5)
    steepest = observable_with(**keys, ignition="steepest_temperature")
    late = observable_with(**keys, ignition={"temperature": 3200})
    assert steepest.values(state) == pytest.approx(late.values(state), rel=1e-3)
    slopes = [each.linearised(state, [RatePart(0)]).slopes for each in (steepest, late)]
    assert slopes[0] == pytest.approx(slopes[1], rel=0.01)


def test_a_species_peaks_in_a_mixture_too_hot_to_release_heat(observable_with):
    mixture, state = "H2:0.0081, O2:0.0403, AR:0.9516", InitialState(2900, 8e4)
    gas = ct.Solution("h2o2.yaml")
    gas.TPX = *state, mixture
    network, fractions = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), {}
    for time_s in np.linspace(1e-7, 1e-4, 1000):
        network.advance(time_s)
        fractions[time_s] = gas["H"].X[0]
    found = observable_with(mixture=mixture, ignition={"peak": "H"}).values(state)
    assert found == pytest.approx([max(fractions, key=fractions.get)], abs=1e-7)


def test_a_plateau_is_no_peak(observable_with):
    with pytest.raises(SimulationError, match="H2O has no peak"):
        observable_with(ignition={"peak": "H2O"}).values(InitialState(1000, 1e6))


def test_a_mixture_without_fuel_never_ignites(observable_with):
    with pytest.raises(SimulationError, match="never ignites"):
        observable_with(mixture="O2:1, N2:4").values(InitialState(1000, 1e5))


def log_differences(observable, state, parts, perturbed, step):
    def ln_value(part, size):
        departures = perturbed | {part: perturbed.get(part, 0) + size}
        observable.mechanism.set_rates({p: Scaling(np.exp(by)) for p, by in departures.items()})
        return np.log(observable.values(state)[0])

    return [(ln_value(part, step) - ln_value(part, -step)) / (2 * step) for part in parts]


SIGNALS = ("OH", "pressure", "temperature")
CRITERIA = [{kind: signal} for kind in ("steepest", "onset", "half_peak") for signal in SIGNALS]
CRITERIA += [{"peak": "H"}, {"temperature": 1200}, {"temperature_rise": 100}]
TUBE = {"mixture": "H2:4, O2:2, AR:94", "pressure_rise": "2 %/ms"}


@pytest.mark.parametrize("rise", ["0", "2 %/ms"])
@pytest.mark.parametrize("criterion", CRITERIA, ids=str)
def test_each_criterions_slopes_agree_with_differences(observable_with, criterion, rise):
    tube = observable_with(**TUBE | {"ignition": criterion, "pressure_rise": rise})
    state, find = InitialState(980, 3.5e5), tube.mechanism.channels.find
    quenching = find("H + O2 + M = HO2 + M").channel
    parts = [RatePart(find("H + O2 = O + OH").channel), RatePart(quenching)]
    parts += [RatePart(find("H2O2 (+M) = 2 OH (+M)").channel, collider="AR")]
    perturbed = dict(zip(parts, (0.1, -0.1, 0.3), strict=True))
    tube.mechanism.set_rates({part: Scaling(np.exp(by)) for part, by in perturbed.items()})
    delays, slopes, _ = tube.linearised(state, parts)
    assert delays == pytest.approx(tube.values(state))
    expected = log_differences(tube, state, parts, perturbed, 0.01)
    assert slopes[0, :, 0] == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("keys", "state"), [({}, InitialState(1000, 2e6)), (FLAME, InitialState(300, 5e5))]
)
def test_an_efficiencys_slope_agrees_with_differences(observable_with, monkeypatch, keys, state):
    observable = observable_with(**keys, mixture="H2:2, O2:1, AR:4, H2O:0.3")
    find = observable.mechanism.channels.find
    parts = [
        RatePart(find(equation).channel, collider=collider)
        for equation in ("H2O2 (+M) = 2 OH (+M)", "H + OH + M = H2O + M")
        for collider in ("AR", "H2O")
    ]
    slopes = observable.linearised(state, parts).slopes[0, :, 0]
    monkeypatch.setattr(FlameSpeed, "_solve", partialmethod(FlameSpeed._solve, refine=False))
    expected = log_differences(observable, state, parts, {}, 0.1)
    # In a flame, a collider's share of the collisions is only fitted.
    assert slopes == pytest.approx(expected, rel=0.15 if keys else 0.02, abs=100 * FINE_TOLERANCE)


def test_the_criteria_are_those_read_from_a_fine_trace(observable_with):
    gas, state = ct.Solution("h2o2.yaml"), InitialState(1200, 1e5)
    gas.TPX = *state, TUBE["mixture"]
    network, trace = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), []
    times_s = np.linspace(1e-7, 5e-4, 5000)
    for time_s in times_s:
        network.advance(time_s)
        trace.append(gas["H"].X[0])
    slopes = np.gradient(trace, times_s)
    top = slopes.argmax()
    expected = {
        "steepest": times_s[top],
        "onset": times_s[top] - trace[top] / slopes[top],
        "half_peak": times_s[np.argmax(trace > max(trace) / 2)],
        "peak": times_s[np.argmax(trace)],
    }
    for kind, delay_s in expected.items():
        found = observable_with(mixture=TUBE["mixture"], ignition={kind: "H"}).values(state)
        assert found == pytest.approx([delay_s], abs=1e-7)


def test_a_pressure_rise_heats_argon_along_its_isentrope(observable_with):
    tube = observable_with(**TUBE | {"mixture": "AR:1", "ignition": {"temperature": 1100}})
    assert tube.values(InitialState(1000, 1e5)) == pytest.approx([(1.1**2.5 - 1) / 20], rel=1e-5)


def test_flames_that_share_a_gas_keep_their_own_transport(observable_with):
    averaged, state = observable_with(**FLAME), InitialState(300, ct.one_atm)
    stated = Apparatus(observable="flame_speed", transport="multicomponent")
    other = observe(averaged.mechanism, stated, "H2:2, O2:1")
    assert averaged.fill(state).transport_model == "mixture-averaged"
    assert other.fill(state).transport_model == "multicomponent"


def test_half_a_peak_is_not_taken_from_an_earlier_lower_one():
    times_s = np.linspace(0, 8, 801)
    readings = 0.7 * np.exp(-(((times_s - 2) / 0.3) ** 2)) + np.exp(-(((times_s - 6) / 0.5) ** 2))
    history = History(Signal("OH"), list(times_s), [], list(readings))
    assert _half_peak(history, burnt=0.0).delay_s == pytest.approx(6 - 0.5 * np.sqrt(np.log(2)))
