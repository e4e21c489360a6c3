"""The interface of a simulated observable: its values, and their sensitivities to the rates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import cantera as ct

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.gases import new_gas
from datafree.kinetics.chemistry.mechanism import Mechanism, cantera_message, quiet_thermodynamics
from datafree.support.arrays import Flags, Floats
from datafree.support.errors import SimulationError

# A burnt gas has no larger molecules to speak of, and among a thousand species Cantera takes
# seconds to find that out.
MOST_ATOMS_WHEN_BURNT = 6


class InitialState(NamedTuple):
    """The temperature and pressure of the unburnt mixture."""

    temperature_k: float
    pressure_pa: float


class Linearised(NamedTuple):
    """An observable's values at the current rates, and how they depend on those rates."""

    values: Floats  # (outputs,), in SI units
    slopes: Floats  # (outputs, parts, 3): of ln(value), in each part's (ln A, n, Ea/R)
    # (reactions,): a first-order bound on how far leaving each one out would move any ln(value).
    # A flame and a stirred reactor have none, since they always run with the whole mechanism.
    stakes: Floats | None = None


class Skeleton(NamedTuple):
    """A quick stand-in for a mechanism at one state: some of its reactions, loosely integrated."""

    reactions: Flags
    tolerance: float  # relative, of the integrator


@dataclass
class Observable(ABC):
    """A positive quantity that is simulated for one mixture, such as its ignition delay.

    It may have several outputs, as a profile has. Its methods raise `SimulationError`.
    """

    mechanism: Mechanism
    mixture: dict[str, float]  # mole fractions
    skeleton: Skeleton | None = field(default=None, kw_only=True)  # which `values` then simulates

    @abstractmethod
    def values(self, state: InitialState) -> Floats:
        """Simulate the observable from `state`, with the mechanism's current rates.

        The result is (outputs,), in SI units.
        """

    @abstractmethod
    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> Linearised:
        """Simulate the observable once, and find its sensitivities to the rates in `parts`."""

    def fill(self, state: InitialState) -> ct.Solution:
        """Set the mechanism's gas, or its skeleton's, to the unburnt mixture, and return it."""
        mechanism = self.mechanism
        if self.skeleton is None:
            gas = mechanism.gas
        else:
            gas = mechanism.skeletal_gas(self.skeleton.reactions, self.named_species)
        gas.TPX = *state, self.mixture
        return gas

    @property
    def named_species(self) -> set[str]:
        """The species that are in the mixture or are observed, which a skeleton must keep."""
        return set(self.mixture)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn Cantera's errors into a `SimulationError` whose message starts with `what`."""
    try:
        yield
    except ct.CanteraError as error:
        raise SimulationError(f"{what}: {cantera_message(error)[:200]}") from None


def equilibrium(
    observable: Observable, state: InitialState, held: Literal["TP", "HP", "UV"]
) -> ct.Solution:
    """A new gas at the equilibrium that an observable's mixture reaches from `state`.

    `held` names the two properties that stay as they are, such as `HP`.
    """
    named = observable.named_species
    species = [
        each
        for each in observable.mechanism.species
        if each.name in named or sum(each.composition.values()) <= MOST_ATOMS_WHEN_BURNT
    ]
    with failing_as("the burnt state was not found"), quiet_thermodynamics():
        gas = new_gas(thermo="ideal-gas", species=species)
        gas.TPX = *state, observable.mixture
        gas.equilibrate(held)
    return gas
