import cantera as ct
import numpy as np
import pytest

from datafree.chemistry.channels import Part
from datafree.chemistry.observable import State
from datafree.chemistry.reactor import FINE_TOLERANCE
from datafree.chemistry.scaling import Scaling
from datafree.errors import SimulationError

PROFILE = {"species": "OH", "times": ["5 us", "60 us", 1e-3]}
CASES = {
    "rise": ({}, State(960, 1e5)),
    "steepest": ({"ignition": "steepest_temperature"}, State(1100, 2e6)),
    "peak": ({"ignition": {"peak": "OH"}, "reactor": "constant_pressure"}, State(1300, 1e5)),
    "profile": ({"observable": PROFILE, "reactor": "constant_pressure"}, State(1100, 1e5)),
    "flame": ({"observable": "flame_speed"}, State(300, 1e5)),
}


@pytest.mark.parametrize("case", CASES)
def test_sensitivities_agree_with_central_differences(observable_with, case):
    keys, state = CASES[case]
    observable = observable_with(**keys)
    mechanism = observable.mechanism
    falloff = mechanism.channels.find("H2O2 (+M) = 2 OH (+M)").channel
    parts = [Part(number) for number in range(len(mechanism.channels))]
    parts += [Part(falloff, "k0"), Part(falloff, "kinf")]
    slopes = observable.sensitivities(state, parts)

    largest = np.abs(slopes[..., 0]).max(axis=1)
    leading = np.argsort(-np.abs(slopes[..., 0]).sum(axis=0))[:2]
    for position in [*leading, -2, -1]:
        for step in np.diag([0.01, 0.0015, 10.0]):
            moved = []
            for sign in (1, -1):
                mechanism.set_rates({parts[position]: Scaling.of(sign * step)})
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
    found = observable_with(observable=PROFILE).values(State(1100, 1e5))
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_flame_four_times_as_reactive_is_twice_as_fast(observable_with):
    flame, state = observable_with(observable="flame_speed"), State(300, ct.one_atm)
    own = flame.values(state)
    flame.mechanism.set_rates({Part(n): Scaling(4.0) for n in range(len(flame.mechanism.channels))})
    assert own == pytest.approx([2.3], rel=0.05)
    assert flame.values(state) / own == pytest.approx([2], rel=0.02)


def test_a_mixture_without_fuel_never_ignites(observable_with):
    with pytest.raises(SimulationError, match="never ignites"):
        observable_with(mixture="O2:1, N2:4").values(State(1000, 1e5))
