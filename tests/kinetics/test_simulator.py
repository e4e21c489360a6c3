"""Samples on skeletons, against the whole mechanism."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from datafree.kinetics import simulator as module
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.setups import load_mechanism
from datafree.kinetics.keys import Apparatus, MechanismFile
from datafree.kinetics.measurements.series import Point
from datafree.kinetics.simulator import (
    LN_T_STEP,
    Centre,
    Simulator,
    batches_of,
    join_batches,
    simulations,
)

METHANE = {"CH4": 0.05, "O2": 0.1, "N2": 0.85}


def point(kelvin, **keys):
    apparatus = Apparatus(reactor="constant_volume", **keys)
    state = {"temperature_k": kelvin, "pressure_pa": 1e6}
    return Point(where="", **state, mixture=METHANE, apparatus=apparatus, value=1.0)


POINTS = [
    point(1500, observable={"species": "CO", "times": [1e-4]}),
    point(1300, ignition={"steepest": "pressure"}),
    point(1500, observable={"species": "C2H6", "times": [5e-5]}),
]


@pytest.fixture(scope="module")
def methane():
    """A simulator of GRI-Mech 3.0, its centre, some draws, and their values with all of it."""
    mechanism = load_mechanism(MechanismFile(mechanism="gri30.yaml"), Path())
    parts = [*map(RatePart, range(len(mechanism.channels)))]
    parts.append(
        RatePart(mechanism.channels.find("H + CH3 (+M) = CH4 (+M)").channel, collider="N2")
    )
    simulator, zero = Simulator(mechanism, POINTS, parts), np.zeros((len(parts), 3))
    found = simulator.linearised(zero)
    draws = np.random.default_rng(0).normal(0, 0.35, (5, *zero.shape)) * [1, 0, 0]
    whole = np.transpose([simulator.run(each).values for each in draws])
    return simulator, Centre(zero, found.values, found.stakes), draws, whole


def test_skeletons_give_the_whole_mechanisms_samples_with_few_reactions(methane):
    simulator, centre, draws, whole = methane
    found = simulator.sampled(draws, centre, 0.01)
    assert found.values == pytest.approx(whole, rel=0.02)
    assert (found.reactions < 325 / 2).all()
    assert (found.misses > 0).all()


def test_a_skeleton_that_lacks_what_matters_gives_way_to_the_whole(methane):
    simulator, centre, draws, whole = methane
    channels, stakes = simulator.mechanism.channels, centre.stakes.copy()
    stakes[:, channels[channels.find("CH3 + O2 = OH + CH2O").channel].reactions] = 0
    draws = draws.copy()
    draws[:, channels.find("CH3 + O2 = OH + CH2O").channel, 0] = 2
    found = simulator.sampled(draws, centre._replace(stakes=stakes), 0.01)
    whole = np.transpose([simulator.run(each).values for each in draws])
    assert found.values == pytest.approx(whole, rel=1e-9)
    assert (found.reactions == 325).all()


def test_a_rate_that_matters_only_in_the_samples_is_kept(methane):
    simulator, centre, draws, _ = methane
    slow = simulator.mechanism.channels.find("CH3 + O2 = OH + CH2O").channel
    draws = np.zeros_like(draws[:2])
    draws[1, simulator.mechanism.channels.find("N2O (+M) = N2 + O (+M)").channel, 0] = 12
    draws[0, slow, 0] = 1
    whole = np.transpose([simulator.run(each).values for each in draws])
    assert simulator.sampled(draws, centre, 0.01).values == pytest.approx(whole, rel=0.02)


def test_the_slope_in_temperature_is_the_whole_mechanisms(methane):
    simulator, centre, _, _ = methane
    warmer = [
        each.model_copy(update={"temperature_k": each.temperature_k * np.exp(LN_T_STEP)})
        for each in POINTS
    ]
    whole = Simulator(simulator.mechanism, warmer, simulator.parts).run(centre.perturbations)
    found = simulator.warmer(centre)
    expected = np.log(whole.values / centre.values)
    assert np.log(found.values / centre.values) == pytest.approx(expected, rel=0.1)


def test_rates_that_are_changed_in_place_are_put_in_force(methane):
    simulator, centre, draws, whole = methane
    rates = centre.perturbations.copy()
    simulator.run(rates)
    rates += draws[0]
    assert simulator.run(rates).values == pytest.approx(whole[:, 0], rel=1e-9)


def test_species_of_one_reactor_share_a_simulation_and_come_back_in_order():
    assert simulations(POINTS) == [[0, 2], [1]]
    batches = [Centre(*[np.array(indices)] * 3) for indices in batches_of(POINTS, 2)]
    assert join_batches(POINTS, batches).values.tolist() == [0, 1, 2]


@pytest.mark.parametrize("kelvin", [1100, 200])
def test_a_skeleton_takes_every_form_of_rate_and_may_be_empty(monkeypatch, kelvin):
    monkeypatch.setattr(module, "SKELETON", replace(module.SKELETON, least_species=0))
    file = MechanismFile(mechanism="chemistry/every_form.yaml")
    mechanism = load_mechanism(file, Path(__file__).parent)
    parts = [*map(RatePart, range(len(mechanism.channels)))]
    hydrogen = point(kelvin, observable={"species": "H2", "times": [1e-3]})
    hydrogen.mixture = {"H2": 0.02, "O2": 0.01, "N2": 0.97}
    simulator, zero = Simulator(mechanism, [hydrogen], parts), np.zeros((len(parts), 3))
    found = simulator.linearised(zero)
    draws = np.random.default_rng(0).normal(0, 0.2, (2, *zero.shape)) * [1, 0, 0]
    sampled = simulator.sampled(draws, Centre(zero, found.values, found.stakes), 0.01)
    assert sampled.values[0] == pytest.approx([simulator.run(x).values[0] for x in draws], rel=0.02)
    assert sampled.reactions < mechanism.gas.n_reactions
