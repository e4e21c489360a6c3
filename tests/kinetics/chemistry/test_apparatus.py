"""Compression machines, stirred reactors and large mechanisms, against independent answers."""

import gc
from pathlib import Path

import cantera as ct
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.sparse import issparse

from datafree.kinetics.chemistry import jacobian, setups
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.gases import GasMaker
from datafree.kinetics.chemistry.ignition import _is_runaway
from datafree.kinetics.chemistry.mechanism import Scaling
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.reactors import History, Signal
from datafree.kinetics.chemistry.setups import load_mechanism, observe
from datafree.kinetics.keys import Apparatus, MechanismFile, Profile
from datafree.kinetics.measurements.volume_history import volume_history
from datafree.support.errors import InputError, SimulationError

# A coarse table, on which a wall that moves at the differenced velocity drifts.
TIMES_S = np.array([0, 10, 20, 25, 28, 30, 35, 60]) * 1e-3
VOLUMES = np.array([10, 8, 3.5, 1.7, 1.15, 1, 1.03, 1.1])
CHARGE, MIXTURE = InitialState(310, 1e5), "H2: 0.125, O2: 0.0625, N2: 0.175, AR: 0.6375"
STIRRED = {"reactor": "stirred", "residence_time": 0.1}
DILUTE = "H2: 0.01, O2: 0.01, N2: 0.98"


def mechanism_of(name="h2o2.yaml"):
    return load_mechanism(MechanismFile(mechanism=str(name)), Path())


def machine(times_s=TIMES_S, volumes=VOLUMES, **keys):
    keys = keys or {"ignition": {"temperature_rise": 400}}
    apparatus = Apparatus(volume_history=volume_history(times_s, volumes), **keys)
    return observe(mechanism_of(), apparatus, MIXTURE)


def test_a_compressions_delay_is_that_of_its_own_equations():
    gas = ct.Solution("h2o2.yaml")
    gas.TPX = *CHARGE, MIXTURE
    density, state = gas.density, np.r_[gas.T, gas.Y]

    def change(time_s, state, velocity):
        volume = np.interp(time_s, TIMES_S, VOLUMES)
        gas.TDY = state[0], density * VOLUMES[0] / volume, state[1:]
        rates = gas.net_production_rates / gas.density
        power = -rates @ gas.partial_molar_int_energies - gas.P / gas.density * velocity / volume
        return np.r_[power / gas.cv_mass, rates * gas.molecular_weights]

    def is_hot(_, state, __):
        return state[0] - 1600

    is_hot.terminal = True
    for row, velocity in enumerate(np.diff(VOLUMES) / np.diff(TIMES_S)):
        span = TIMES_S[row : row + 2]
        solved = solve_ivp(
            change, span, state, "LSODA", events=is_hot, args=[velocity], rtol=1e-8, atol=1e-18
        )
        state = solved.y[:, -1]
        if solved.status:
            break
    for criterion in ({"temperature": 1600}, {"steepest": "pressure"}):
        found = machine(ignition=criterion).values(CHARGE)
        assert found == pytest.approx(solved.t_events[0] - 0.030, rel=2e-3)


def test_a_historys_unit_zero_and_further_rows_change_nothing():
    finer_s = np.union1d(TIMES_S, np.linspace(0, 0.06, 77))
    other = machine(finer_s + 5.0, 1e-6 * np.interp(finer_s, TIMES_S, VOLUMES))
    assert other.values(CHARGE) == pytest.approx(machine().values(CHARGE), rel=2e-3)


@pytest.mark.parametrize("criterion", [{"steepest": "pressure"}, {"temperature_rise": 400}])
def test_ignition_during_compression_is_named(criterion):
    with pytest.raises(SimulationError, match="ignites before the end of compression"):
        machine(ignition=criterion).values(InitialState(420, 1e5))


def stirred(mechanism, mixture, *names, **keys):
    profiles = [Profile(species=name) for name in names]
    apparatus = Apparatus(**STIRRED | keys, observable=profiles[0])
    return observe(mechanism, apparatus, mixture, profiles=profiles)


def tube_with_two_species():
    profiles = [Profile(species="OH", times=[6e-5]), Profile(species="H2O", times=[1e-4, 3e-4])]
    keys = {"reactor": "constant_volume", "pressure_rise": "2 %/ms", "observable": profiles[0]}
    return observe(mechanism_of(), Apparatus(**keys), DILUTE, profiles=profiles)


NEW_OBSERVABLES = {
    "compression": (lambda: machine(ignition={"steepest": "pressure"}), CHARGE),
    "onset in a compression": (lambda: machine(ignition={"onset": "OH"}), CHARGE),
    "species in a compression": (
        lambda: machine(observable={"species": "H2O2", "times": ["2 ms"]}),
        CHARGE,
    ),
    "species in a tube": (tube_with_two_species, InitialState(1300, 2e5)),
    "stirred": (lambda: stirred(mechanism_of(), DILUTE, "H2", "H2O2"), InitialState(980, 1e6)),
}


@pytest.mark.parametrize("case", NEW_OBSERVABLES)
def test_slopes_agree_with_differences(case):
    make, state = NEW_OBSERVABLES[case]
    observable = make()
    mechanism = observable.mechanism
    falloff = mechanism.channels.find("H2O2 (+M) = 2 OH (+M)").channel
    parts = [*map(RatePart, range(len(mechanism.channels))), RatePart(falloff, collider="N2")]
    slopes = observable.linearised(state, parts).slopes
    largest = np.abs(slopes[..., 0]).max(axis=1)
    leading = np.abs(slopes[..., 0]).sum(axis=0).argmax()
    for position, step in ((leading, [0.02, 0, 0]), (leading, [0, 0, 20]), (-1, [0.02, 0, 0])):
        moved = []
        for sign in (1, -1):
            mechanism.set_rates({parts[position]: Scaling.of(sign * np.array(step))})
            moved.append(np.log(observable.values(state)))
        miss = slopes[:, position] @ step - (moved[0] - moved[1]) / 2
        assert (np.abs(miss) < 0.02 * 0.02 * largest).all()


def isomers(folder, reactions):
    """A mechanism of argon and its invented isomers A and B, of which B is the stable one."""
    (folder / "isomers.yaml").write_text(f"""
        phases: [{{name: gas, thermo: ideal-gas, kinetics: gas, species: all, reactions: all}}]
        species:
        - {{name: A, composition: {{Ar: 1}}, thermo: {{model: constant-cp, cp0: 2e4}}}}
        - {{name: B, composition: {{Ar: 1}}, thermo: {{model: constant-cp, cp0: 2e4, h0: -1e8}}}}
        reactions: [{reactions}]
    """)
    return mechanism_of(folder / "isomers.yaml")


def test_a_first_order_reaction_has_the_stirred_reactors_closed_form(tmp_path):
    mechanism = isomers(tmp_path, "{equation: A => B, rate-constant: {A: 30, b: 0, Ea: 0}}")
    found = stirred(mechanism, "A: 1", "A", "B").linearised(InitialState(900, 1e5), [RatePart(0)])
    assert found.values == pytest.approx([1 / 4, 3 / 4])
    assert found.slopes[:, 0, 0] == pytest.approx([-3 / 4, 1 / 4])


def test_a_stirred_reactor_with_two_steady_states_is_named(tmp_path):
    """B makes more of itself, so both none of it and nearly all are steady."""
    rate = "rate-constant: {A: 1e6, b: 0, Ea: 0}"
    mechanism = isomers(
        tmp_path, f"{{equation: A => B, {rate}, orders: {{B: 2}}, nonreactant-orders: true}}"
    )
    with pytest.raises(SimulationError, match="several steady states"):
        stirred(mechanism, "A: 1", "B").values(InitialState(900, 1e5))


def test_a_large_mechanism_is_stirred_as_in_plain_cantera():
    mixture, state = "c12h26: 0.001, o2: 0.0185, n2: 0.98", InitialState(1000, 1e6)
    gas = ct.Solution("nDodecane_Reitz.yaml", "nDodecane_IG")
    gas.TPX = *state, mixture
    supply, reactor = (
        ct.Reservoir(gas, clone=True),
        ct.IdealGasConstPressureReactor(gas, clone=True),
    )
    reactor.energy_enabled = False
    for ends in ((supply, reactor), (reactor, supply)):
        ct.MassFlowController(*ends, mdot=reactor.mass / STIRRED["residence_time"])
    ct.ReactorNet([reactor]).advance(3.0)
    found = stirred(mechanism_of("nDodecane_Reitz.yaml"), mixture, "co", "c2h4").values(state)
    assert found == pytest.approx(reactor.phase["co", "c2h4"].X, rel=1e-4)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_sparse_slopes_are_the_dense_ones_and_leave_canteras_switch_alone(monkeypatch, is_sparse):
    delay, state = machine(), CHARGE
    parts = [*map(RatePart, range(len(delay.mechanism.channels)))]
    dense = delay.linearised(state, parts).slopes
    monkeypatch.setattr(jacobian, "SOME_SPECIES", 0)
    monkeypatch.setattr(jacobian, "MANY_SPECIES", 0)
    ct.use_sparse(is_sparse)
    try:
        assert delay.linearised(state, parts).slopes == pytest.approx(dense, rel=1e-4, abs=1e-8)
        assert issparse(delay.mechanism.gas.product_stoich_coeffs) == is_sparse
    finally:
        ct.use_sparse(False)


def test_a_mechanism_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(setups, "MOST_SPECIES", 20)
    monkeypatch.setattr(setups, "MOST_SPECIES_IN_FLAMES", 5)
    with pytest.raises(InputError, match=r"gri30\.yaml has 53 species, and the limit is 20"):
        mechanism_of("gri30.yaml")
    with pytest.raises(InputError, match="the limit for a flame is 5"):
        observe(mechanism_of(), Apparatus(observable="flame_speed"), MIXTURE)


@pytest.mark.parametrize(("last_rise", "expected"), [(1e-9, False), (1.0, True)])
def test_a_short_step_is_a_runaway_only_if_the_signal_is_steep(last_rise, expected):
    readings = [800.0, 1000.0, 1000.0 + last_rise]
    history = History(Signal("temperature"), [0.0, 26.0, 26.0 + 1e-9], [], readings)
    assert _is_runaway(history) == expected


def test_gases_are_freed_though_the_collector_never_runs_by_itself(monkeypatch):
    monkeypatch.setattr(GasMaker, "MOST_UNCOLLECTED", 100)
    gc.disable()
    try:
        counts = []
        for _ in range(8):
            mechanism_of()
            counts.append(sum(type(each) is ct.Solution for each in gc.get_objects()))
        assert counts[-1] <= min(counts) + 3
    finally:
        gc.enable()
