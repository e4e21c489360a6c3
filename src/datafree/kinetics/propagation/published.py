"""A published covariance of a mechanism's rates, in the form of `reaction_covariances.csv`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.propagation.rate_distributions import GroupDistribution
from datafree.study.printed import Printed
from datafree.study.tables import Row, read_table
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.randomness import stream

PARAMETERS = ("lnA", "n", "Ea_over_R")
COVARIANCE_COLUMNS = (
    *("number_1", "reaction_1", "parameter_1", "number_2", "reaction_2", "parameter_2"),
    "covariance",
)
MOST_ENTRIES = 2_000_000
# Of an eigenvalue of the correlations: what entries that were left out as negligible may take.
ROUND_OFF = 1e-5
_NAME = re.compile(r"(.*?)(?: \((?:(k0|kinf)|efficiency of (\S+))\))?(?: \(term ([1-9]\d*)\))?")


@dataclass
class PublishedCovariance(GroupDistribution):
    """A normal distribution of rate perturbations, whose covariance was published.

    It has no determinations, since rows can only say where its centre lies.
    """

    centres: Mapping[RatePart, Floats]
    covariance_factor: Floats  # (3 parts, any): times its transpose, the covariance

    @cached_property
    def parts(self) -> list[RatePart]:
        return list(self.centres)

    @property
    def mean(self) -> Floats:
        return np.array(list(self.centres.values()))

    @cached_property
    def covariance(self) -> Floats:
        return self.covariance_factor @ self.covariance_factor.T

    def draws(self, count: int) -> Floats:
        """Normal draws of the rate perturbations, as (count, rates, 3), the same at every call."""
        # The stream's name fixes the seeded draws, so it is spelt out and follows no class's name.
        name = "published Part(channel={!r}, limit={!r}, term={!r}, collider={!r})"
        rng = stream(self.seed, name.format(*self.parts[0]))
        normals = rng.standard_normal((count, self.covariance_factor.shape[1]))
        return self.mean + (normals @ self.covariance_factor.T).reshape(count, -1, 3)


def _part(mechanism: Mechanism, name: str, species: Mapping[str, str]) -> RatePart:
    """Find the mechanism's rate, falloff limit or efficiency that a covariance file names.

    The name is as `RatePrior.name` writes it. Raises a LookupError with the cause if there is none.
    """
    match: Any = _NAME.fullmatch(" ".join(name.split()))
    equation, limit, written, term = match.groups("")
    channels = mechanism.channels
    number = channels.find(equation, species).channel
    if limit and not channels[number].has_limits:
        raise LookupError(f"the mechanism's rate has no {limit}")
    collider = species.get(written, written)
    if collider and not (
        channels[number].has_efficiencies and collider in mechanism.gas.species_names
    ):
        raise LookupError(f"the mechanism's rate has no efficiency of {collider}")
    if term and int(term) > len(channels[number].terms):
        raise LookupError(f"the mechanism's rate has no term {term}")
    return RatePart(number, limit, int(term) - 1 if term else None, collider)


def _entries(
    path: Path, mechanism: Mechanism, species: Mapping[str, str]
) -> tuple[list[RatePart], dict[tuple[int, int], Printed]]:
    """Read a file of covariances between rate parameters: its rates, and its entries as printed.

    The entries are the upper triangle. Their keys are pairs of indices into the rates' parameters,
    which are ln A, n and Ea/R for each rate in turn.
    """
    table = read_table(path, COVARIANCE_COLUMNS, most_rows=MOST_ENTRIES)
    table.require(*(name for name in COVARIANCE_COLUMNS if not name.startswith("number")))
    parts: dict[RatePart, int] = {}
    part_of = cache(lambda name: _part(mechanism, name, species))

    def index_of(row: Row, reaction: str, parameter: str) -> int:
        """The covariance matrix's index for the rate parameter that two cells of a row name.

        A rate that was not seen before is added to `parts`.
        """
        if (name := row.text(parameter)) not in PARAMETERS:
            raise row.error(parameter, f"{name!r} is not one of {', '.join(PARAMETERS)}")
        try:
            part = part_of(row.text(reaction))
        except LookupError as error:
            raise row.error(reaction, f"{row.text(reaction)}: {error}") from None
        if name != "lnA" and (part.collider or not mechanism.channels[part.channel].is_arrhenius):
            raise row.error(parameter, f"the mechanism's rate has no {name}")
        return 3 * parts.setdefault(part, len(parts)) + PARAMETERS.index(name)

    entries: dict[tuple[int, int], Printed] = {}
    for row in table.rows:
        first, second = sorted(index_of(row, f"reaction_{n}", f"parameter_{n}") for n in (1, 2))
        printed = row.number("covariance")
        if entries.setdefault((first, second), printed).value != printed.value:
            raise row.error("covariance", "an earlier row gives this pair another value")
    return list(parts), entries


def _covariance_factor(covariance: Floats, rounding: Floats) -> Floats | None:
    """A factor L of a printed covariance L Lᵀ, less negative eigenvalues that rounding caused.

    The result is None if some combination has a negative variance, however the entries were
    rounded.
    """
    sds = np.sqrt(np.abs(np.diag(covariance)))
    scales = np.outer(*[np.where(sds > 0, sds, 1.0)] * 2)
    variances, axes = np.linalg.eigh(covariance / scales)
    slack = ((rounding / scales) @ np.abs(axes) * np.abs(axes)).sum(axis=0) + ROUND_OFF
    if (variances < -slack).any() or covariance[np.diag(covariance) <= 0].any():
        return None
    return sds[:, None] * axes[:, variances > 0] * np.sqrt(variances[variances > 0])


def read_covariance(
    path: Path, mechanism: Mechanism, species: Mapping[str, str]
) -> Iterator[tuple[list[RatePart], Floats]]:
    """Read a published covariance, and yield each block of correlated rates with its factor.

    A matrix that is not positive semi-definite within its rounding raises an `InputError`.
    """
    parts, entries = _entries(path, mechanism, species)
    ends = np.array(list(entries)).T
    size = 3 * len(parts)
    links = coo_array((np.ones(len(entries)), ends // 3), shape=(len(parts),) * 2)
    count, labels = connected_components(links, directed=False)
    numbers = np.array([(each.value, each.rounding) for each in entries.values()])
    uppers = [coo_array((each, ends), shape=(size, size)).tocsr() for each in numbers.T]
    for label in range(count):
        group = [parts[position] for position in np.flatnonzero(labels == label)]
        own = np.flatnonzero(np.repeat(labels == label, 3))
        blocks = (upper[own][:, own].toarray() for upper in uppers)
        covariance, rounding = (block + np.triu(block, 1).T for block in blocks)
        covariance_factor = _covariance_factor(covariance, rounding)
        if covariance_factor is None:
            raise InputError(
                f"{path}: is not positive semi-definite, even within its rounding, among"
                f" {mechanism.channels[group[0].channel].text} and the rates linked to it"
            )
        yield group, covariance_factor
