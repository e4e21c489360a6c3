"""Simulating many points with one mechanism: their values, their slopes, and samples of the rates.

Most reactions of a detailed mechanism do not matter at any one state. So a sample of the rates is
simulated with a *skeleton*: the reactions that the adjoint finds to matter there. The sample that
strays farthest is simulated again with the whole mechanism, and if the two disagree, all are.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, arrhenius_basis, changes_of
from datafree.kinetics.chemistry.observable import InitialState, Observable, Skeleton
from datafree.kinetics.chemistry.reactors import INTEGRATOR
from datafree.kinetics.chemistry.setups import observe
from datafree.kinetics.measurements.series import Point
from datafree.support.arrays import Floats, Ints, joined, taken
from datafree.support.errors import SimulationError

# Relative, of the integrator. It leaves ln τ good to a few parts in 10,000.
TOLERANCE = 1e-5
LN_T_STEP = 0.01  # the step in ln T, for a value's slope in it
# Independent bars on a fit with n can put k this far off, where the integrator crawls for minutes.
MOST_DECADES = 10
FLAME_K = 1000.0  # A flame's chemistry is frozen at its inlet's temperature, and starts about here.
# What a simulation costs, in shock-tube delays. These only set how the work is divided.
COSTS = {"flame_speed": 300, "volume_history": 10}
DELAY_S = 0.01  # with GRI-Mech 3.0's 53 species


@dataclass(frozen=True)
class SkeletonSettings:
    """The constants with which a skeleton is chosen and checked."""

    # A smaller mechanism is simulated in less time than it takes to build a skeleton of it.
    least_species: int = 40
    # The stakes of the reactions that are left out add up to this many times the miss that is
    # allowed. Stakes let no effect cancel another, and the miss is seldom a tenth of their sum.
    stakes_per_miss: float = 8
    # The check also allows this fraction of the sample's departure from the centre, which is less
    # than a band's Monte Carlo error.
    allowed_fraction: float = 0.03
    tolerance_per_miss: float = 0.01  # of the integrator
    # A slope in the temperature only sizes an error, so a skeleton with this miss serves for it.
    warming_miss: float = 0.04


SKELETON = SkeletonSettings()


class Run(NamedTuple):
    """Each point's value in SI units, with one set of rates. A failed one is NaN, with a cause."""

    values: Floats
    failures: Floats  # texts, as objects


class Sensitivities(NamedTuple):
    """Each point's value with one set of rates, and how it depends on those rates."""

    values: Floats
    failures: Floats
    slopes: Floats  # (points, parts, 3): of ln(value), in each part's (ln A, n, Ea/R)
    stakes: Floats  # (points, reactions), as in `Linearised`; infinite where there are none


class Centre(NamedTuple):
    """A set of rates in the middle of some samples, with what its adjoint gave at each point."""

    perturbations: Floats
    values: Floats
    stakes: Floats


class Samples(NamedTuple):
    """The values with many sets of rates, as (points, samples), and the skeletons' checks."""

    values: Floats
    failures: Floats
    reactions: Ints  # (points,): how many were simulated
    misses: Floats  # (points,): of ln(value) in the check, or 0 if the whole mechanism ran


def simulations(points: Sequence[Point]) -> list[list[int]]:
    """Group the indices of `points` by the simulation that gives them.

    Mole fractions that differ only in their species or time share one.
    """
    groups: dict[object, list[int]] = {}
    for index, point in enumerate(points):
        key: object = index
        if point.species:
            of = point.apparatus
            reactor = of.reactor, of.pressure_rise, of.volume_history, of.residence_time
            key = point.temperature_k, point.pressure_pa, *point.mixture.items(), reactor
        groups.setdefault(key, []).append(index)
    return list(groups.values())


def batches_of(points: Sequence[Point], count: int) -> list[list[int]]:
    """Divide the indices of `points` among `count` batches, each of every `count`-th simulation."""
    groups = simulations(points)
    return [list(chain(*groups[index::count])) for index in range(count)]


ByPoint = TypeVar("ByPoint", bound=tuple[Any, ...])


def join_batches(points: Sequence[Point], batches: Sequence[ByPoint]) -> ByPoint:
    """Join the results of all batches, whose arrays run over points, in the order of `points`."""
    order = np.argsort(list(chain(*batches_of(points, len(batches)))))
    return taken(joined(batches), order)


def cost(points: Sequence[Point]) -> int:
    """Roughly how many shock-tube delays take as long as simulating these points once."""
    used = [points[first].apparatus for first, *_ in simulations(points)]
    return sum(COSTS.get("volume_history" if of.volume_history else of.quantity, 1) for of in used)


def delay_s(species: int) -> float:
    """Roughly the CPU time of one shock-tube delay, with a mechanism of so many species."""
    return DELAY_S * (species / 53) ** 1.2


def _resolved(values: Floats) -> Floats:
    """The values, with 0 for a mole fraction that is only the integrator's round-off."""
    return np.where(values > INTEGRATOR.species_tolerance, values, 0.0)


def _ln_distance(first: Floats, second: Floats) -> Floats:
    """The size of ln(first / second), which is infinite if either failed or is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.abs(np.log(first / second)), nan=np.inf, posinf=np.inf)


class _Simulation(NamedTuple):
    """One reactor or flame, and the points that are read from it."""

    observable: Observable
    state: InitialState
    points: list[int]
    basis: Floats  # (3,): takes a change of (ln A, n, Ea/R) to one of ln k, where it reacts


class Simulator:
    """A mechanism, and the points at which to simulate it.

    Its methods take *perturbations* of each of `parts`' (ln A, n, Ea/R), as (parts, 3).
    Nothing else may change the mechanism's rates between two calls of them.
    """

    def __init__(
        self, mechanism: Mechanism, points: Sequence[Point], parts: Sequence[RatePart] = ()
    ) -> None:
        self.mechanism = mechanism
        self.parts = parts
        self._pairs = mechanism.channels.pairs(parts)
        self._count = len(points)
        self._simulations = []
        self._in_force = np.full((1, 3), np.nan)  # the perturbations that were set last
        for group in simulations(points):
            first = points[group[0]]
            profiles: Any = [points[index].apparatus.observable for index in group]
            observable = observe(mechanism, first.apparatus, first.mixture, TOLERANCE, profiles)
            state = InitialState(first.temperature_k, first.pressure_pa)
            kelvin = (
                FLAME_K if first.apparatus.quantity == "flame_speed" else first.reacting_state[0]
            )
            basis = arrhenius_basis(np.array(kelvin))
            self._simulations.append(_Simulation(observable, state, group, basis))

    def _set_rates(self, perturbations: Floats, simulation: _Simulation) -> None:
        """Put the perturbations in force, or raise a `SimulationError` if one is absurdly large."""
        decades = np.abs(perturbations @ simulation.basis) / math.log(10)
        if decades.max(initial=0) > MOST_DECADES:
            name = self.mechanism.channels[self.parts[int(decades.argmax())].channel].text
            raise SimulationError(
                f"not integrated: {name} is over {MOST_DECADES} decades from its fit"
            )
        if not np.array_equal(self._in_force, perturbations):
            try:
                self.mechanism.set_rates(changes_of(self.parts, perturbations))
            except OverflowError:
                cause = "a sample of A is beyond a floating-point number"
                raise SimulationError(f"not integrated: {cause}") from None
            self._in_force = perturbations.copy()

    def _simulate(self, simulation: _Simulation, perturbations: Floats) -> tuple[Floats, str]:
        """One simulation's values, or NaN with the cause of its failure."""
        try:
            self._set_rates(perturbations, simulation)
            return _resolved(simulation.observable.values(simulation.state)), ""
        except SimulationError as error:
            return np.full(len(simulation.points), np.nan), str(error)

    def _empty_run(self, *shape: int) -> Run:
        return Run(np.full((self._count, *shape), np.nan), np.full((self._count, *shape), "", "O"))

    def run(self, perturbations: Floats) -> Run:
        """Simulate every point with the whole mechanism."""
        run = self._empty_run()
        for each in self._simulations:
            run.values[each.points], run.failures[each.points] = self._simulate(each, perturbations)
        return run

    def linearised(self, perturbations: Floats) -> Sensitivities:
        """Simulate every point with its adjoint, and the whole mechanism."""
        slopes = np.full((self._count, len(self.parts), 3), np.nan)
        stakes = np.full((self._count, self.mechanism.gas.n_reactions), np.inf)
        found = Sensitivities(*self._empty_run(), slopes, stakes)
        for each in self._simulations:
            try:
                self._set_rates(perturbations, each)
                values, slopes[each.points], own = each.observable.linearised(
                    each.state, self.parts
                )
            except SimulationError as error:
                found.failures[each.points] = str(error)
                continue
            found.values[each.points] = _resolved(values)
            stakes[each.points] = np.inf if own is None else own
        return found

    def _take_skeleton(
        self, simulation: _Simulation, centre: Centre, draws: Floats, allowed_miss: float
    ) -> Floats:
        """Give a simulation a skeleton for the `draws`, if it can have one.

        A reaction's stake grows with the mean factor by which the draws raise its rate. Returns
        the factors that take the skeleton's values at the centre to the whole mechanism's.
        """
        stakes = centre.stakes[simulation.points[0]]
        if len(self.mechanism.species) < SKELETON.least_species or not np.isfinite(stakes).all():
            return np.ones(len(simulation.points))
        ln_factors = draws @ simulation.basis - centre.perturbations @ simulation.basis
        means = np.exp(ln_factors.clip(max=MOST_DECADES * math.log(10))).mean(axis=0)
        positions, reactions = self._pairs
        factors = np.ones(len(stakes))
        np.maximum.at(factors, reactions, means[positions])
        order = np.argsort(stakes * factors)
        kept = np.empty(len(stakes), dtype=bool)
        kept[order] = np.cumsum((stakes * factors)[order]) > SKELETON.stakes_per_miss * allowed_miss

        simulation.observable.skeleton = Skeleton(kept, SKELETON.tolerance_per_miss * allowed_miss)
        skeletal, _ = self._simulate(simulation, centre.perturbations)
        if not (skeletal > 0).all():
            simulation.observable.skeleton = None
            return np.ones(len(simulation.points))
        return centre.values[simulation.points] / skeletal

    def warmer(self, centre: Centre) -> Run:
        """Simulate every point at the centre's rates, with its ln T raised by `LN_T_STEP`."""
        run, rates = self._empty_run(), centre.perturbations
        for each in self._simulations:
            scales = self._take_skeleton(each, centre, rates[None], SKELETON.warming_miss)
            state = each.state._replace(temperature_k=each.state[0] * math.exp(LN_T_STEP))
            values, cause = self._simulate(each._replace(state=state), rates)
            if each.observable.skeleton:
                each.observable.skeleton = None
                if cause:
                    scales[:] = 1
                    values, cause = self._simulate(each._replace(state=state), rates)
            run.values[each.points], run.failures[each.points] = scales * values, cause
        return run

    def _sample(self, run: Run, draws: Floats, wanted: Iterable[tuple[_Simulation, int]]) -> None:
        """Fill `run` with the `wanted` pairs of a simulation and an index into `draws`."""
        # In the order of the draws, so that each is put in force once.
        for each, number in sorted(wanted, key=lambda pair: pair[1]):
            found = self._simulate(each, draws[number])
            run.values[each.points, number], run.failures[each.points, number] = found

    def sampled(self, draws: Floats, centre: Centre, allowed_miss: float) -> Samples:
        """Simulate every point with each of the `draws` of the perturbations, on checked skeletons.

        The whole mechanism simulates again each sample that fails on a skeleton, and checks the one
        that is farthest from the centre. If that misses, it simulates them all.

        Args:
            draws: The samples, as (samples, parts, 3).
            centre: Rates in the middle of those.
            allowed_miss: What the check allows of ln(value).
        """
        numbers = range(len(draws))
        scales = np.ones(self._count)
        for each in self._simulations:
            scales[each.points] = self._take_skeleton(each, centre, draws, allowed_miss)
        run = self._empty_run(len(draws))
        self._sample(run, draws, product(self._simulations, numbers))
        run.values[:] *= scales[:, None]

        departures = _ln_distance(run.values, centre.values[:, None])
        failed, checks, sizes = [], [], []
        for each in self._simulations:
            if skeleton := each.observable.skeleton:
                each.observable.skeleton = None
                farthest = departures[each.points].max(axis=0)
                failed += [(each, n) for n in numbers if np.isinf(farthest[n])]
                checks.append((each, int(np.where(np.isinf(farthest), -1, farthest).argmax())))
                sizes.append(skeleton.reactions.sum())
        skeletal = run.values.copy()
        self._sample(run, draws, failed + checks)

        reactions, misses = np.full(self._count, centre.stakes.shape[1]), np.zeros(self._count)
        rejected = []
        for (each, number), size in zip(checks, sizes, strict=True):
            at = each.points, number
            miss = _ln_distance(skeletal[at], run.values[at])
            if (miss < np.maximum(allowed_miss, SKELETON.allowed_fraction * departures[at])).all():
                reactions[each.points], misses[each.points] = size, miss
            else:
                rejected.append(each)
        self._sample(run, draws, product(rejected, numbers))
        return Samples(*run, reactions, misses)
