"""An `Experiment` loaded into Cantera."""

from pathlib import Path

import cantera as ct

from datafree.errors import InputError
from datafree.models.ignition import Criterion, cantera_message, ignition_delay
from datafree.study.combustion import Experiment, Ignition


def _criterion(ignition: Ignition) -> Criterion:
    if ignition.temperature:
        return Criterion("temperature", ignition.temperature)
    if ignition.temperature_rise:
        return Criterion("temperature_rise", ignition.temperature_rise)
    return Criterion("peak", species=ignition.peak) if ignition.peak else Criterion()


class Reactor:
    """Change `gas`, with `modify_reaction` or `set_multiplier`, then ask for a delay."""

    def __init__(self, experiment: Experiment, folder: Path) -> None:
        """Raises an `InputError` that starts with the key at fault."""
        self.experiment, self.criterion = experiment, _criterion(experiment.ignition)
        key = "mechanism"
        try:
            self.gas = ct.Solution(experiment.mechanism_file(folder), transport_model=None)
            key = "mixture"
            self.gas.X = experiment.mixture
            key = "ignition.peak"
            if self.criterion.species:
                self.gas.species_index(self.criterion.species)
        except (ct.CanteraError, ValueError) as error:
            cause = cantera_message(error)
            if "not found in director" in cause:
                cause = f"no file {experiment.mechanism!r} in {folder} or among Cantera's own"
            raise InputError(f"{key}: {cause}") from None

    def delay_s(self, temperature_k: float, pressure_pa: float) -> float:
        """Raises an `IgnitionError` if there is none."""
        mixture, reactor = self.experiment.mixture, self.experiment.reactor
        return ignition_delay(
            self.gas, temperature_k, pressure_pa, mixture, reactor, self.criterion
        )
