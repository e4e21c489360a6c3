"""The calibration problem: a mechanism's prior, the measurements, and their simulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import load_mechanism, observe
from datafree.kinetics.constraining.error_model import kind_of
from datafree.kinetics.measurements.series import LeftOut, Point, Series
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.plan import BATCH_S, FLAME_S, IGNITION_S, TOLERANCE
from datafree.kinetics.propagation.prior import RatePrior
from datafree.kinetics.rates.outcome import RateRow
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import SimulationError

MOST_BATCHES = 50
ADJOINT_COST = 3  # in integrations
LN_T_STEP = 0.01  # the step in ln T, for a value's slope in it


class SimulationRequest(NamedTuple):
    """The sets of rates that one round simulates at every measured point, and which slopes."""

    coordinates: Floats  # (sets of rates, coordinates)
    wants_slopes: bool  # only for a single set of rates
    wants_temperature_slopes: bool = False


class Simulations(NamedTuple):
    """The simulated logarithms of the measured points' values, and their slopes.

    The first axis runs over the points. A simulation that failed gives NaN.
    """

    ln_values: Floats  # (points, sets of rates)
    slopes: Floats  # (points, free perturbations)
    sensitivities: Floats  # (points, parts): to ln k, of exact rates too
    temperature_slopes: Floats  # d ln(value) / d ln T
    failures: Floats  # the causes, as objects

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Join parallel batches of simulations, back in the order of the measured points.

        Batch i of n has every n-th point from i.
        """
        count = len(batches)
        total = sum(len(batch.failures) for batch in batches)
        order = np.argsort(np.concatenate([range(i, total, count) for i in range(count)]))
        return cls(*(np.concatenate(parts)[order] for parts in zip(*batches, strict=True)))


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
    def measured(self) -> Floats:
        """The logarithm of each point's measured value, in SI units."""
        return np.log([point.value for point in self.points])

    @cached_property
    def observables(self) -> list[str]:
        """The name of each measured point's observable: `ignition_delay` or `flame_speed`."""
        return [kind_of(each) for each in self.series for _ in each.points]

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
        flames = self.observables.count("flame_speed")
        each_s = FLAME_S * flames + IGNITION_S * (len(self.points) - flames)
        return ADJOINT_COST * each_s * (self.prior.species / 53) ** 1.2

    @property
    def batches(self) -> int:
        """How many parallel batches the simulations of the measured points are divided into."""
        wanted = 2 * math.ceil(self.round_s / BATCH_S / 10)
        return min(wanted, len(self.points), MOST_BATCHES)

    def simulate(self, request: SimulationRequest, index: int, count: int) -> Simulations:
        """Simulate one batch of the measured points with each of the requested sets of rates.

        The batch has every `count`-th point from `index`.
        """
        points = self.points[index::count]
        mechanism = load_mechanism(self.keys, self.folder)
        self.prior.centre(mechanism)
        observables = [observe(mechanism, p.apparatus, p.mixture, TOLERANCE) for p in points]
        slope_count = len(self.free) if request.wants_slopes else 0
        part_count = len(self.prior.parts) if request.wants_slopes else 0
        found = Simulations(
            ln_values=np.full((len(points), len(request.coordinates)), np.nan),
            slopes=np.zeros((len(points), slope_count)),
            sensitivities=np.zeros((len(points), part_count)),
            temperature_slopes=np.zeros(len(points)),
            failures=np.full(len(points), "", dtype=object),
        )
        for k, z in enumerate(request.coordinates):
            mechanism.set_rates(self.prior.changes((self.covariance_factor @ z).reshape(-1, 3)))
            for i, (point, observable) in enumerate(zip(points, observables, strict=True)):
                state = InitialState(point.temperature_k, point.pressure_pa)
                try:
                    if request.wants_slopes:
                        values, slopes = observable.linearised(state, self.prior.parts)
                        found.slopes[i] = slopes.ravel()[self.free]
                        found.sensitivities[i] = slopes[0, :, 0]
                    else:
                        values = observable.values(state)
                    if request.wants_temperature_slopes:
                        warmer_k = state.temperature_k * math.exp(LN_T_STEP)
                        warmer = observable.values(InitialState(warmer_k, state.pressure_pa))
                        found.temperature_slopes[i] = np.log(warmer / values)[0] / LN_T_STEP
                    found.ln_values[i, k] = np.log(values[0])
                except SimulationError as error:
                    found.failures[i] = str(error)
        return found
