"""The calibration problem: a mechanism's prior, the measurements, and their simulation."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from datafree.kinetics.measurements.series import LeftOut, Point, Series
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.prior import RatePrior
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.simulator import (
    LN_T_STEP,
    Centre,
    Simulator,
    batches_of,
    cost,
    delay_s,
    simulations,
)
from datafree.support.arrays import Floats, Ints

MOST_BATCHES = 50
ADJOINT_COST = 3  # in integrations
# What a skeleton may miss of ln(value) in the worst draw. It is under half of a point's scatter.
SKELETON_MISS = 0.04
BATCH_S = 10.0  # the CPU time that a batch of adjoints aims at


class Simulations(NamedTuple):
    """The simulated logarithms of the measured points' values, and their slopes.

    The first axis runs over the points. A simulation that failed gives NaN. A mole fraction's
    logarithm, here and in all that follows, is taken after adding its series' floor.
    """

    ln_values: Floats  # (points, sets of rates)
    failures: Floats  # the causes, as objects
    # The rest have no columns unless slopes were asked for.
    slopes: Floats  # (points, free perturbations)
    sensitivities: Floats  # (points, parts): to ln k, of exact rates too
    stakes: Floats  # (points, reactions), from which skeletons are chosen
    temperature_slopes: Floats  # (points,): d ln(value) / d ln T


class SimulationRequest(NamedTuple):
    """The sets of rates that one round simulates at every measured point, and which slopes."""

    coordinates: Floats  # (sets of rates, coordinates)
    wants_slopes: bool = False  # only for a single set of rates
    wants_temperature_slopes: bool = False
    # For several sets: coordinates in their middle, and the simulations with slopes there.
    centre: tuple[Floats, Simulations] | None = None


@dataclass(frozen=True)
class CalibrationProblem:
    """A prior on a mechanism's rates, with the measurements that are to constrain it.

    A set of rates is given by its whitened *coordinates* z, which are standard normal under the
    prior. Its flattened rate perturbations are `covariance_factor` @ z.
    """

    keys: RateKeys
    folder: Path  # of the targets file
    files: list[Path]  # all that were read
    rows: list[RateRow]
    prior: RatePrior
    bath: dict[str, float]  # the commonest mixture, for a rate that names no collider
    series: list[Series]  # those of one source and kind are neighbours
    left_out: list[LeftOut]

    @cached_property
    def points(self) -> list[Point]:
        """The measured points of all series, in order."""
        return [point for each in self.series for point in each.points]

    @cached_property
    def floors(self) -> Floats:
        """What is added to each point's value before its logarithm is taken."""
        return np.concatenate([[each.floor] * len(each.points) for each in self.series])

    @cached_property
    def measured(self) -> Floats:
        """The logarithm of each point's measured value, in SI units."""
        return np.log([point.value for point in self.points] + self.floors)

    @cached_property
    def observables(self) -> list[str]:
        """The name of each measured point's observable, such as `ignition_delay`."""
        return [point.apparatus.quantity for point in self.points]

    @cached_property
    def covariance_factor(self) -> csr_array:
        """The prior's covariance factor, which turns standard normals into rate perturbations."""
        return self.prior.distributions["joint"].covariance_factor

    @cached_property
    def free(self) -> Ints:
        """The indices of the uncertain ones among all rates' ln A, n and Ea/R, laid end to end."""
        return np.flatnonzero(np.diff(self.covariance_factor.indptr))

    @property
    def round_s(self) -> float:
        """A rough CPU time in seconds to simulate every measured point with its sensitivities."""
        return ADJOINT_COST * cost(self.points) * delay_s(self.prior.species)

    @property
    def batches(self) -> int:
        """How many parallel batches the simulations of the measured points are divided into."""
        wanted = 2 * math.ceil(self.round_s / BATCH_S / 2)
        return min(wanted, len(simulations(self.points)), MOST_BATCHES)

    def perturbations(self, coordinates: Floats) -> Floats:
        """The changes of each rate's (ln A, n, Ea/R) that whitened coordinates stand for."""
        return (coordinates @ self.covariance_factor.T).reshape(*coordinates.shape[:-1], -1, 3)

    def simulator(self, points: list[Point]) -> Simulator:
        """Load the mechanism with the prior's central rates, to simulate these points."""
        return Simulator(
            self.prior.central_mechanism(self.keys, self.folder), points, self.prior.parts
        )

    def simulate(self, request: SimulationRequest, index: int, count: int) -> Simulations:
        """Simulate batch `index` of `count` of the measured points, with the requested rates."""
        chosen = batches_of(self.points, count)[index]
        floors = self.floors[chosen]
        simulator = self.simulator([self.points[each] for each in chosen])
        draws = self.perturbations(request.coordinates)
        slopes = sensitivities = stakes = np.zeros((len(chosen), 0))
        if request.centre:
            coordinates, there = request.centre
            central = np.exp(there.ln_values[chosen, 0]) - floors
            centre = Centre(self.perturbations(coordinates), central, there.stakes[chosen])
            values, causes, *_ = simulator.sampled(draws, centre, SKELETON_MISS)
            failures = causes.max(axis=1)
        elif request.wants_slopes:
            values, failures, of_values, stakes = simulator.linearised(draws[0])
            of_sums = np.nan_to_num(of_values * (values / (values + floors))[:, None, None])
            slopes = of_sums.reshape(len(chosen), -1)[:, self.free]
            sensitivities = of_sums[:, :, 0]
        else:
            values, failures = simulator.run(draws[0])
        ln_values = np.log(values.reshape(len(chosen), -1) + floors[:, None])

        temperature_slopes = np.zeros(len(chosen))
        if request.wants_temperature_slopes:
            warmer = simulator.warmer(Centre(draws[0], values, stakes))
            temperature_slopes = (np.log(warmer.values + floors) - ln_values[:, 0]) / LN_T_STEP
            ln_values[np.isnan(temperature_slopes)] = np.nan
            failures = np.where(failures, failures, warmer.failures)
        return Simulations(ln_values, failures, slopes, sensitivities, stakes, temperature_slopes)
