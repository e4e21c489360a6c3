"""From what a file describes to the `Observable` that simulates it."""

from pathlib import Path

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.flames import FlameSpeed
from datafree.kinetics.chemistry.mechanism import Mechanism, cantera_message, load_gas
from datafree.kinetics.chemistry.observable import Observable
from datafree.kinetics.chemistry.reactors import FINE_TOLERANCE, IgnitionDelay, SpeciesProfile
from datafree.kinetics.keys import Combustion, Profile
from datafree.support.arrays import Floats
from datafree.support.errors import InputError


def _mole_fractions(gas: ct.Solution, mixture: str | dict[str, float]) -> Floats:
    try:
        gas.X = mixture
    except ct.CanteraError as error:
        raise InputError(f"mixture: {cantera_message(error)}") from None
    if not np.isfinite(gas.X).all():
        raise InputError("mixture: needs a positive amount of some species")
    return gas.X


def _species_index(gas: ct.Solution, name: str, key: str) -> int:
    try:
        return gas.species_index(name)
    except (ct.CanteraError, ValueError):
        raise InputError(f"{key}: the mechanism has no species {name!r}") from None


def set_up(experiment: Combustion, folder: Path, tolerance: float = FINE_TOLERANCE) -> Observable:
    """Load the mechanism anew. Raises an `InputError` that starts with the key at fault."""
    observed = experiment.observable
    gas = load_gas(experiment.mechanism, folder, experiment.phase, transport=False)
    mechanism, mixture = Mechanism(gas), _mole_fractions(gas, experiment.mixture)
    if observed == "flame_speed":
        try:
            gas.transport_model = experiment.transport.replace("_", "-")
        except ct.CanteraError as error:
            cause = cantera_message(error)
            raise InputError(f"mechanism: a flame needs transport data. {cause}") from None
        return FlameSpeed(mechanism, mixture)

    reactor = mechanism, mixture, experiment.reactor == "constant_pressure", tolerance
    if isinstance(observed, Profile):
        species = _species_index(gas, observed.species, "observable.species")
        return SpeciesProfile(*reactor, species, observed.times)
    assert experiment.ignition
    if experiment.ignition.peak:
        _species_index(gas, experiment.ignition.peak, "ignition.peak")
    return IgnitionDelay(*reactor, experiment.ignition)
