"""The posterior of a mechanism's rates, in the form in which `datafree constrain` stores it.

Measurements inform a few combinations of the rates, and leave all others as the prior has them. So
a draw of the prior becomes one of the posterior when those combinations are replaced (Matheron's
rule), and no covariance of all the rates is ever formed.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from datafree.kinetics.keys import Transport
from datafree.kinetics.measurements.error_model import ErrorSize
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.discrepancy import Discrepancy, DiscrepancyDraws
from datafree.support.arrays import Floats
from datafree.support.files import atomic


class ConstraintRecord(BaseModel):
    """The keys of `constraint.json` that say which prior was constrained, and with what result."""

    format: Literal[1]
    verdict: Literal["consistent", "inconsistent", "unconverged"]
    rate_keys: RateKeys
    bath: dict[str, float]  # mole fractions, for a rate at a pressure that names no collider
    mechanism_digest: str
    transport: Transport | None = None  # of measured flames
    discrepancy: Discrepancy | None = None  # a file of format 1 may have none
    notes: list[str] = []
    errors: list[ErrorSize] = []


@dataclass(frozen=True)
class Constraint:
    """The low-rank update that turns the rates' prior into their posterior.

    The fields are the keys of `constraint.npz`. Arrays run over the prior's parts. The
    *combinations* are the linear functions of the rate perturbations that the measurements inform,
    and are standard normal under the prior.
    """

    shift: Floats  # (parts, 3): the posterior's mean, less the prior's
    readings: Floats  # (combinations, parts, 3): each one's slopes in the perturbations
    moves: Floats  # (combinations, parts, 3): the perturbations that a unit of each stands for
    draws: Floats  # (draws, combinations): of the posterior, about its mean, and shuffled
    discrepancy: DiscrepancyDraws | None = None

    def applied(self, perturbations: Floats, number: int) -> Floats:
        """Turn a prior draw of the rate perturbations into a posterior one, by Matheron's rule.

        Only the linear combinations of the rates that measurements inform are replaced. The draw x
        becomes x + movesᵀ (c − readings · x), where c is stored posterior draw `number` of those
        combinations. x is given about the prior's mean, and returned about the posterior's.
        """
        wanted = self.draws[number % len(self.draws)] - np.tensordot(self.readings, perturbations)
        return perturbations + np.tensordot(wanted, self.moves, 1)

    def write(self, path: Path) -> None:
        """Save the arrays that define the rates' posterior as a `.npz` file, for `propagate`."""
        arrays = dict(vars(self))
        if discrepancy := arrays.pop("discrepancy"):
            arrays |= discrepancy._asdict()
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load the rates' posterior, with any draws of the discrepancy, from a `.npz` file."""
        with np.load(path) as file:
            arrays = dict(file)
        if "anchors" in arrays:
            arrays["discrepancy"] = DiscrepancyDraws(*map(arrays.pop, DiscrepancyDraws._fields))
        return cls(**arrays)
