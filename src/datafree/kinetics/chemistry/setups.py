"""Building the `Observable` that simulates the apparatus and mixture of a user's file."""

from collections.abc import Sequence
from pathlib import Path

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.flames import FlameSpeed
from datafree.kinetics.chemistry.ignition import IgnitionDelay
from datafree.kinetics.chemistry.jacobian import Held
from datafree.kinetics.chemistry.mechanism import Mechanism, cantera_message, load_gas
from datafree.kinetics.chemistry.observable import Observable
from datafree.kinetics.chemistry.reactors import FINE_TOLERANCE, INTEGRATOR, Compression
from datafree.kinetics.chemistry.species import SpeciesProfile, StirredReactor
from datafree.kinetics.keys import (
    Apparatus,
    Combustion,
    Ignition,
    MechanismFile,
    Mixture,
    Profile,
)
from datafree.kinetics.measurements.volume_history import read_volume_history
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import user_path

# A flame's Jacobian is dense at each point of its grid. At this limit it would need about 4 GB,
# which is an estimate and has not been measured.
MOST_SPECIES, MOST_SPECIES_IN_FLAMES = 10_000, 600


def mole_fractions(gas: ct.Solution, mixture: Mixture) -> Floats:
    """The mixture as a mole fraction for every species of `gas`, which is left set to it."""
    try:
        gas.X = mixture
    except ct.CanteraError as error:
        raise InputError(f"mixture: {cantera_message(error)}") from None
    if not np.isfinite(gas.X).all():
        raise InputError("mixture: needs a positive amount of some species")
    return gas.X


def species_name(gas: ct.Solution, name: str, key: str) -> str:
    """The mechanism's spelling of a species, or an `InputError` that blames the user's `key`."""
    try:
        return gas.species_name(gas.species_index(name))
    except (ct.CanteraError, ValueError):
        raise InputError(f"{key}: the mechanism has no species {name!r}") from None


def load_mechanism(file: MechanismFile, folder: Path, transport: bool = False) -> Mechanism:
    """Load the mechanism that a user's file names.

    Its `transport` model is needed only to write it to a file, since a flame sets up its own.
    """
    gas = load_gas(file.mechanism, folder, file.phase, transport)
    if gas.n_species > MOST_SPECIES:
        cause = f"has {gas.n_species:,} species, and the limit is {MOST_SPECIES:,}"
        raise InputError(f"mechanism: {file.mechanism} {cause}")
    return Mechanism(gas)


def _flame(mechanism: Mechanism, mixture: dict[str, float], transport: str) -> FlameSpeed:
    """Set up a flame, and refuse a mechanism that is too large for one or has no transport data."""
    gas = mechanism.gas
    if gas.n_species > MOST_SPECIES_IN_FLAMES:
        raise InputError(
            f"mechanism: has {gas.n_species:,} species, and the limit for a flame is"
            f" {MOST_SPECIES_IN_FLAMES}. Use its high-temperature version, or leave the flames out"
        )
    try:
        if gas.transport_model != transport:
            gas.transport_model = transport
    except ct.CanteraError as error:
        cause = cantera_message(error)
        raise InputError(f"mechanism: a flame needs transport data. {cause}") from None
    return FlameSpeed(mechanism, mixture, transport)


def observe(
    mechanism: Mechanism,
    apparatus: Apparatus,
    composition: Mixture,
    tolerance: float = FINE_TOLERANCE,
    profiles: Sequence[Profile] = (),
) -> Observable:
    """Build the flame speed, mole fractions or ignition delay that `apparatus` describes.

    Many observables may share one mechanism. Raises an `InputError` that starts with the key at
    fault.

    Args:
        mechanism: The mechanism to simulate.
        apparatus: The reactor or flame.
        composition: The unburnt mixture.
        tolerance: The relative one of a reactor's integrator.
        profiles: The mole fractions to read from one simulation, in place of the apparatus's own.
    """
    gas = mechanism.gas
    mole_fractions(gas, composition)
    mixture = gas.mole_fraction_dict()
    if apparatus.observable == "flame_speed":
        return _flame(mechanism, mixture, apparatus.transport.replace("_", "-"))

    history = apparatus.volume_history
    held: Held = "P" if apparatus.reactor == "constant_pressure" else "V"
    piston = None
    if history:
        piston = Compression.of_history(history)
        tolerance = min(tolerance, INTEGRATOR.compression_tolerance)
    reactor = mechanism, mixture, held, apparatus.pressure_rise, piston, tolerance
    if isinstance(apparatus.observable, Profile):
        profiles = profiles or [apparatus.observable]
        names = [species_name(gas, each.species, "observable.species") for each in profiles]
        if apparatus.residence_time:
            return StirredReactor(mechanism, mixture, names, apparatus.residence_time, tolerance)
        pairs = zip(names, profiles, strict=True)
        return SpeciesProfile(*reactor, [(name, t) for name, each in pairs for t in each.times])
    assert apparatus.ignition
    kind, signal = apparatus.ignition.definition
    if isinstance(signal, str) and signal not in ("temperature", "pressure"):
        signal = species_name(gas, signal, f"ignition.{kind}")
    return IgnitionDelay(*reactor, Ignition.model_validate({kind: signal}))


def read_apparatus(experiment: Combustion, folder: Path) -> Apparatus:
    """The apparatus of a checked experiment, with the volume history that it names in `folder`."""
    keys = {key: getattr(experiment, key) for key in Apparatus.model_fields}
    if name := experiment.volume_history:
        keys["volume_history"] = read_volume_history(folder / user_path(name))
    return Apparatus.model_construct(**keys)


def set_up(experiment: Combustion, folder: Path, tolerance: float = FINE_TOLERANCE) -> Observable:
    """Load an experiment's mechanism, and build the object that simulates its observable.

    The mechanism is a new copy, so changing its rates affects no other simulation.
    """
    apparatus = read_apparatus(experiment, folder)
    return observe(load_mechanism(experiment, folder), apparatus, experiment.mixture, tolerance)
