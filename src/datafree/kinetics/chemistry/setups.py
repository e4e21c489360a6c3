"""Building the `Observable` that simulates the apparatus and mixture of a user's file."""

from pathlib import Path

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.flames import FlameSpeed
from datafree.kinetics.chemistry.ignition import FINE_TOLERANCE, IgnitionDelay, SpeciesProfile
from datafree.kinetics.chemistry.mechanism import Mechanism, cantera_message, load_gas
from datafree.kinetics.chemistry.observable import Observable
from datafree.kinetics.keys import Apparatus, Combustion, MechanismFile, Profile
from datafree.support.arrays import Floats
from datafree.support.errors import InputError


def mole_fractions(gas: ct.Solution, mixture: str | dict[str, float]) -> Floats:
    """The mixture as a mole fraction for every species of `gas`, which is left set to it."""
    try:
        gas.X = mixture
    except ct.CanteraError as error:
        raise InputError(f"mixture: {cantera_message(error)}") from None
    if not np.isfinite(gas.X).all():
        raise InputError("mixture: needs a positive amount of some species")
    return gas.X


def _check_species(gas: ct.Solution, name: str, key: str) -> None:
    """Raise an `InputError` that blames the user's `key` if the mechanism lacks this species."""
    try:
        gas.species_index(name)
    except (ct.CanteraError, ValueError):
        raise InputError(f"{key}: the mechanism has no species {name!r}") from None


def load_mechanism(file: MechanismFile, folder: Path) -> Mechanism:
    """Load the mechanism that a user's file names, without the transport data that flames need."""
    return Mechanism(load_gas(file.mechanism, folder, file.phase, transport=False))


def observe(
    mechanism: Mechanism,
    apparatus: Apparatus,
    composition: str | dict[str, float],
    tolerance: float = FINE_TOLERANCE,
) -> Observable:
    """Build the flame speed, species profile or ignition delay that `apparatus` describes.

    Many observables may share one mechanism. `tolerance` is the relative one of a reactor's
    integrator. Raises an `InputError` that starts with the key at fault.
    """
    observed = apparatus.observable
    gas = mechanism.gas
    mixture = mole_fractions(gas, composition)
    if observed == "flame_speed":
        try:
            if gas.transport_model != (transport := apparatus.transport.replace("_", "-")):
                gas.transport_model = transport
        except ct.CanteraError as error:
            cause = cantera_message(error)
            raise InputError(f"mechanism: a flame needs transport data. {cause}") from None
        return FlameSpeed(mechanism, mixture, transport)

    is_isobaric = apparatus.reactor == "constant_pressure"
    if isinstance(observed, Profile):
        _check_species(gas, observed.species, "observable.species")
        return SpeciesProfile(
            mechanism,
            mixture,
            constant_pressure=is_isobaric,
            pressure_rise=apparatus.pressure_rise,
            tolerance=tolerance,
            species=observed.species,
            times_s=observed.times,
        )
    assert apparatus.ignition
    kind, signal = apparatus.ignition.definition
    if isinstance(signal, str) and signal not in ("temperature", "pressure"):
        _check_species(gas, signal, f"ignition.{kind}")
    return IgnitionDelay(
        mechanism,
        mixture,
        constant_pressure=is_isobaric,
        pressure_rise=apparatus.pressure_rise,
        tolerance=tolerance,
        criterion=apparatus.ignition,
    )


def set_up(experiment: Combustion, folder: Path, tolerance: float = FINE_TOLERANCE) -> Observable:
    """Load an experiment's mechanism, and build the object that simulates its observable.

    The mechanism is a new copy, so changing its rates affects no other simulation.
    """
    return observe(load_mechanism(experiment, folder), experiment, experiment.mixture, tolerance)
