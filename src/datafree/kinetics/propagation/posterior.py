"""The rates that a run starts from: a table's rows, and their posterior if it was constrained."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar
from zipfile import BadZipFile

import numpy as np

from datafree.kinetics.outputs import CONSTRAINT, RATES
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.constraint import Constraint, ConstraintRecord
from datafree.kinetics.propagation.prior import RatePrior
from datafree.kinetics.propagation.rate_distributions import RateDistribution
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.results import read_results
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import InputError
from datafree.support.files import read_json, user_path
from datafree.support.randomness import stream

PathLike = str | os.PathLike[str]
AnyRateKeys = TypeVar("AnyRateKeys", bound=RateKeys)


class HasRows(Protocol):
    """The result of `infer_rates`, or that of `constrain` with its `record` and `constraint`."""

    @property
    def rows(self) -> list[RateRow]: ...


class KnownRates(NamedTuple):
    """A table's rows and, if measurements have constrained them, the stored posterior."""

    rows: list[RateRow]
    record: ConstraintRecord | None = None
    constraint: Constraint | None = None


def _refuse_unless_consistent(verdict: Any, name: str | Path) -> None:
    """Raise an `InputError` unless `datafree constrain` gave the verdict `consistent`."""
    if verdict != "consistent":
        raise InputError(f"{name}: verdict: is {verdict}, so there are no constrained rates")


def rate_files(given: HasRows | PathLike | None) -> dict[str, Path]:
    """The files, by their role, that hold a result of `datafree rates` or `datafree constrain`.

    `given` is the result's folder or its main file. A result in memory has no files.
    """
    if not isinstance(given, str | os.PathLike):
        return {}
    path = user_path(given)
    record = path if path.name == CONSTRAINT[0] else path / CONSTRAINT[0]
    if not record.is_file():
        return {"results": path if path.is_file() else path / RATES[0]}
    arrays, results = (record.with_name(name) for name in CONSTRAINT[1:3])
    return {"results": results, "constraint": record, "arrays": arrays}


def open_rates(given: HasRows | PathLike | None) -> KnownRates:
    """Read the result of `rates` or `constrain`, from a folder or an object.

    Bad files, or constrained rates whose verdict is not `consistent`, raise an `InputError`.
    """
    if given is None:
        return KnownRates([])
    if not isinstance(given, str | os.PathLike):
        if not (record := getattr(given, "record", None)):
            return KnownRates(given.rows)
        _refuse_unless_consistent(record.verdict, "rates")
        return KnownRates(given.rows, record, given.constraint)  # type: ignore[attr-defined]
    files = rate_files(given)
    if not (path := files.get("constraint")):
        return KnownRates(read_results(files["results"]).rows)
    try:
        content = read_json(path)
        _refuse_unless_consistent(content["verdict"], path)
        record, constraint = ConstraintRecord(**content), Constraint.read(files["arrays"])
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, BadZipFile):
        cause = "not the results of `datafree constrain` in format 1"
        raise InputError(f"{path.parent}: {cause}") from None
    return KnownRates(read_results(files["results"]).rows, record, constraint)


def with_recorded_keys(record: ConstraintRecord, keys: AnyRateKeys) -> AnyRateKeys:
    """A copy of the user's settings, completed by those that `datafree constrain` was run with.

    The stored posterior holds only for the prior that those settings built, so a setting that
    contradicts them raises an `InputError`. Paths may differ, since files are checked by their
    digest, and names of species may be added.
    """
    free = {"mechanism", "phase", "covariance", "seed", "species"}
    recorded = {key: value for key, value in record.rate_keys if key not in free}
    for key in sorted(keys.model_fields_set & recorded.keys()):
        if getattr(keys, key) != recorded[key]:
            used = record.rate_keys.model_dump()[key]
            raise InputError(f"{key}: the rates were constrained with {used}; leave this key out")
    recorded["species"] = species = keys.species | record.rate_keys.species
    if changed := [name for name, target in keys.species.items() if species[name] != target]:
        used = species[changed[0]]
        raise InputError(f"species.{changed[0]}: the rates were constrained with {used} for it")
    if record.transport and "transport" not in keys.model_fields_set:
        recorded["transport"] = record.transport
    recorded |= {key: value for key, value in record.rate_keys if getattr(keys, key) is None}
    return keys.model_copy(update=recorded)


@dataclass(frozen=True)
class ConstrainedDistribution(RateDistribution):
    """The posterior of the rate perturbations: the prior, updated by a `Constraint`.

    The other fields, and `covariance_factor`, are those of the prior. `centres` has been shifted to
    the posterior's mean.
    """

    constraint: Constraint

    @cached_property
    def _order(self) -> Ints:
        """A seeded shuffle that says which stored posterior draw each sample of the rates uses."""
        return stream(self.seed, "constrained").permutation(len(self.constraint.draws))

    def split(self, slopes: Floats) -> tuple[Floats, Floats]:
        """Split sensitivities into what measurements informed and what keeps its prior.

        `slopes` are the derivatives of each ln(output) with respect to the rate perturbations. The
        first result, of the same shape, multiplies a draw of the prior. The second, (outputs,
        combinations), multiplies a posterior draw of the linear combinations of rates that the
        measurements inform.
        """
        measured = np.tensordot(slopes, self.constraint.moves, ((1, 2), (1, 2)))
        return slopes - np.tensordot(measured, self.constraint.readings, 1), measured

    def perturbations(self, numbers: Iterable[int]) -> Iterator[Floats]:
        """Yield posterior draws of the rate perturbations, each from the prior's of that number."""
        numbers = list(numbers)
        for number, prior in zip(numbers, super().perturbations(numbers), strict=True):
            drawn = self._order[number % len(self._order)]
            yield self.constraint.applied(prior + self.constraint.shift, drawn)

    def covariances(self, slopes: Floats) -> Floats:
        """The first-order posterior covariance of each ln(output) with each rate perturbation.

        `slopes` are the simulated outputs' sensitivities to those perturbations.
        """
        rest, measured = self.split(slopes)
        found = self.constraint
        prior = super().covariances(rest)
        wanted = measured @ (found.draws.T @ found.draws) / len(found.draws)
        wanted -= np.tensordot(prior, found.readings, ((1, 2), (1, 2)))
        return prior + np.tensordot(wanted, found.moves, 1)

    def variances(self, slopes: Floats) -> Floats:
        """What each uncertain rate adds to each ln(output)'s first-order posterior variance.

        `slopes` are the simulated outputs' sensitivities. A rate's share is the covariance of its
        effect with the sum of all rates' effects. It is negative if the others more than cancel it.
        """
        return (slopes * self.covariances(slopes)).sum(axis=2)

    def population(self, slopes: Floats, count: int) -> Floats:
        """Draw the linear model's change of each ln(output) under the rates' posterior.

        These draws need no simulation, and give the distribution of the bands' control variate.
        `slopes` are the outputs' sensitivities, and the result is (outputs, count).
        """
        rest, measured = self.split(slopes)
        prior = super().population(rest, count) + np.tensordot(rest, self.constraint.shift)[:, None]
        return prior + measured @ self.constraint.draws[np.resize(self._order, count)].T

    def discrepancies(self, observable: str, sensitivities: Floats, count: int) -> Floats:
        """Draw the discrepancy of each ln(output) from the posterior, as (outputs, count).

        Column n belongs with column n of the `population`, and with sample n. `sensitivities` is
        (outputs, parts), at the prior's centre.
        """
        assert self.constraint.discrepancy
        numbers = np.resize(self._order, count)
        rng = stream(self.seed, "discrepancy")
        return self.constraint.discrepancy.at(
            [observable] * len(sensitivities), sensitivities, numbers, rng
        )


def constrained(prior: RatePrior, known: KnownRates, seed: int) -> RatePrior:
    """Update the prior of a mechanism's rates to the posterior that `datafree constrain` stored.

    The result has the distributions `joint`, which is the posterior, and `prior`. Both give
    perturbations about the posterior's mean. A mechanism or table of rates other than the one that
    was constrained raises an `InputError`.
    """
    assert known.record and known.constraint
    keys = known.record.rate_keys
    shift = known.constraint.shift
    before = prior.distributions["joint"]
    if prior.mechanism_digest != known.record.mechanism_digest:
        also = f", with {keys.covariance}" if keys.covariance else ""
        raise InputError(f"mechanism: is not the one that was constrained, {keys.mechanism}{also}")
    if shift.shape != before.centres.shape:
        raise InputError(f"{RATES[0]} does not hold the rows that were constrained")
    if seed != before.seed:
        before = replace(
            before, seed=seed, groups=[replace(each, seed=seed) for each in before.groups]
        )
    before = replace(before, centres=before.centres + shift)
    shared = {field.name: getattr(before, field.name) for field in fields(before)}
    after = ConstrainedDistribution(**shared, constraint=known.constraint)
    return replace(prior, distributions={"joint": after, "prior": before})
