"""The interface of a simulated observable: its values, and their sensitivities to the rates."""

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
    """The temperature and pressure of the unburnt mixture."""

    temperature_k: float
    pressure_pa: float


@dataclass
class Observable(ABC):
    """A positive quantity that is simulated for one mixture, such as its ignition delay.

    It may have several outputs, as a profile has. Its methods raise `SimulationError`.
    """

    mechanism: Mechanism
    mixture: Floats  # mole fractions

    @abstractmethod
    def values(self, state: InitialState) -> Floats:
        """Simulate the observable from `state`, with the mechanism's current rates.

        The result is (outputs,), in SI units.
        """

    @abstractmethod
    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> tuple[Floats, Floats]:
        """Simulate the observable once, and return its values and its sensitivities to the rates.

        The sensitivities are the derivatives of ln(value) with respect to the (ln A, n, Ea/R) of
        each rate in `parts`, as (outputs, parts, 3).
        """

    def sensitivities(self, state: InitialState, parts: Sequence[RatePart]) -> Floats:
        """The derivatives of ln(value) with respect to (ln A, n, Ea/R) of each rate in `parts`.

        The result is (outputs, parts, 3). They are taken at the mechanism's current rates, and
        leave those as they were.
        """
        return self.linearised(state, parts)[1]

    def fill(self, state: InitialState) -> ct.Solution:
        """Set the mechanism's gas to the unburnt mixture at `state`, and return it."""
        self.mechanism.gas.TPX = *state, self.mixture
        return self.mechanism.gas


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn Cantera's errors into a `SimulationError` whose message starts with `what`."""
    try:
        yield
    except ct.CanteraError as error:
        raise SimulationError(f"{what}: {cantera_message(error)[:200]}") from None
