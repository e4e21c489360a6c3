"""What every simulated quantity has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import cantera as ct

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, cantera_message
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError


class InitialState(NamedTuple):
    """Of the unburnt mixture."""

    temperature_k: float
    pressure_pa: float


@dataclass
class Observable(ABC):
    """Positive numbers that a mixture gives from a state. Its methods raise `SimulationError`."""

    mechanism: Mechanism
    mixture: Floats  # mole fractions

    @abstractmethod
    def values(self, state: InitialState) -> Floats:
        """(outputs,) in SI units, with the rates that are in force."""

    @abstractmethod
    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> tuple[Floats, Floats]:
        """The values and their `sensitivities`, from one simulation."""

    def sensitivities(self, state: InitialState, parts: Sequence[RatePart]) -> Floats:
        """(outputs, parts, 3): the slopes of ln(value) in each part's (ln A, n, Ea/R).

        They are taken at the rates that are in force, and leave those as they were.
        """
        return self.linearised(state, parts)[1]

    def fill(self, state: InitialState) -> ct.Solution:
        self.mechanism.gas.TPX = *state, self.mixture
        return self.mechanism.gas


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except ct.CanteraError as error:
        raise SimulationError(f"{what}: {cantera_message(error)[:200]}") from None
