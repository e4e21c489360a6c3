"""The rounds of `datafree constrain`: Gauss and Newton's steps, and then checks of the result.

Each round simulates what the last one asked for. A step searches along the line from the place
before, on the values and slopes at its two ends. A check simulates draws of the posterior. What the
linear model misses of them corrects it: their mean as a shift, and their scatter as one more error
of the measurements (posterior linearisation; García-Fernández et al. 2015).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from datafree.kinetics.constraining.calibration_problem import (
    CalibrationProblem,
    SimulationRequest,
    Simulations,
)
from datafree.kinetics.constraining.error_model import (
    KINDS,
    POINT,
    TYPICAL,
    GibbsChain,
    Observations,
    facility_effects,
    facility_losses,
    sample,
    whitened,
)
from datafree.kinetics.propagation.discrepancy import amplitude, choose_anchors, discrepancy_basis
from datafree.support.arrays import Floats
from datafree.support.errors import RunError
from datafree.support.randomness import stream

ROUNDS = 12
STEP_SWEEPS, FINAL_SWEEPS = 200, 2000
# A combination of rates is informed if its prior sd moves the points by so much of their scatter.
LEAST_INFORMED = 0.1
CHECKED_DRAWS = (16, 16, 32, 64)  # Each check doubles the draws that the correction rests on.
# A check has passed if it moves the predictions by less than this, in their sds and as an rms.
SETTLED = 0.5
LINE = np.linspace(0.05, 1, 20)


class Linearisation(NamedTuple):
    """ln(value) at every point, near one place."""

    coordinates: Floats
    ln_values: Floats
    slopes: Floats  # (points, free departures)
    misfits: Floats  # (points, any): a root of the covariance of what this model misses

    def towards(self, other: Self, share: float, problem: CalibrationProblem) -> Self:
        """The values on a parabola with this one's slope, and the slopes on a line."""
        step = other.coordinates - self.coordinates
        rise = self.slopes @ (problem.covariance_factor @ step)[problem.free]
        bend = other.ln_values - self.ln_values - rise
        return self._replace(
            coordinates=self.coordinates + share * step,
            ln_values=self.ln_values + share * rise + share**2 * bend,
            slopes=self.slopes + share * (other.slopes - self.slopes),
        )


@dataclass(frozen=True)
class LinearisedPosterior:
    """The posterior under a linear model.

    Its coefficients are, in order: those of the informed `axes`, those of the model's misfits, the
    two effects that all facilities share, and the weights of the discrepancy's `shapes`.
    """

    linear: Linearisation
    observations: Observations
    jacobian: Floats  # (points, coordinates)
    axes: Floats  # (informed, coordinates), orthonormal
    readings: Floats  # (informed, free departures)
    anchors: Floats  # of the discrepancy
    shapes: Floats  # (points, anchors)
    columns: Floats  # see `sample`
    chain: GibbsChain

    @classmethod
    def of(
        cls,
        problem: CalibrationProblem,
        linear: Linearisation,
        first: Simulations,
        before: Self | None,
        length: int,
    ) -> Self:
        """Fit the model in `length` sweeps. `before` is the fit of the round before."""
        ln_delays = before.exposed(first) if before else first.ln_values[:, 0]
        losses = facility_losses(problem.series, ln_delays, first.temperature_slopes)
        simulated = np.isfinite(linear.ln_values)
        observations = Observations.of(problem.series, simulated, first.temperature_slopes, losses)
        jacobian, operator = (
            linear.slopes @ problem.covariance_factor[problem.free],
            observations.operator,
        )
        typical = np.array([TYPICAL[kind] for kind in KINDS])[observations.kinds, POINT]
        weights = np.where(observations.is_point, 1 / typical, 1.0)[:, None]
        left, lengths, axes = np.linalg.svd(weights * (operator @ jacobian), full_matrices=False)
        kept = max(np.sum(lengths > LEAST_INFORMED), 1)
        if not lengths[:1].any():
            raise RunError("no uncertain rate moves any of the measurements")
        readings = (weights * left[:, :kept] / lengths[:kept]).T @ (operator @ linear.slopes)
        slopes = jacobian @ axes[:kept].T
        residuals = (
            problem.measured - linear.ln_values + slopes @ (axes[:kept] @ linear.coordinates)
        )
        anchors = choose_anchors(first.sensitivities[simulated])
        amplitudes = np.array([*map(amplitude, problem.observables, first.sensitivities)])
        shapes = amplitudes[:, None] * discrepancy_basis(anchors, first.sensitivities)
        terms = [slopes, linear.misfits, facility_effects(losses), shapes, np.nan_to_num(residuals)]
        columns, rng = operator @ np.column_stack(terms), stream(problem.keys.seed, "errors")
        chain = sample(observations, columns, len(anchors), length, rng)
        return cls(
            linear, observations, jacobian, axes[:kept], readings, anchors, shapes, columns, chain
        )

    @cached_property
    def mean(self) -> Floats:
        return self.chain.mean[: len(self.axes)] @ self.axes

    @cached_property
    def draws(self) -> Floats:
        """(sweeps, informed), about their mean."""
        draws = self.chain.coefficients[:, : len(self.axes)]
        return draws - draws.mean(axis=0)

    @property
    def weights(self) -> Floats:
        """Draws of the weights of the discrepancy's shapes, as (sweeps, anchors)."""
        return self.chain.coefficients[:, -len(self.anchors) :]

    @cached_property
    def discrepancies(self) -> Floats:
        """The mean discrepancy at each point."""
        return self.shapes @ self.chain.mean[-len(self.anchors) :]

    @property
    def band_sds(self) -> Floats:
        """The sd of ln(value) at each point, from the rates and the discrepancy together."""
        informed, count = self.jacobian @ self.axes.T, len(self.axes)
        covariance = np.cov(np.column_stack([self.draws, self.weights]).T)[:, count:]
        added = np.vecdot(np.column_stack([2 * informed, self.shapes]) @ covariance, self.shapes)
        return np.sqrt((self.sds(self.jacobian) ** 2 + added).clip(0))

    def exposed(self, first: Simulations) -> Floats:
        """The logarithms of the delays that the facilities act on.

        They are those at the prior's centre, moved by as much of the discrepancy as the rates leave
        standing. The rates alone do not move them, or near an explosion limit they would do away
        with the facilities' effect.
        """
        at_prior = first.ln_values[:, 0]
        constrained = self.ln_values(self.mean) + self.discrepancies
        return np.median([at_prior, at_prior + self.discrepancies, constrained], axis=0)

    def ln_values(self, coordinates: Floats) -> Floats:
        return self.linear.ln_values + (coordinates - self.linear.coordinates) @ self.jacobian.T

    def sds(self, gradients: Floats) -> Floats:
        """Of quantities with these slopes in the coordinates."""
        informed = gradients @ self.axes.T
        change = np.atleast_2d(np.cov(self.draws.T)) - np.eye(len(self.axes))
        variances = np.vecdot(gradients, gradients) + np.vecdot(informed @ change, informed)
        return np.sqrt(variances.clip(0))

    def draw_coordinates(self, count: int, rng: np.random.Generator) -> Floats:
        prior = rng.standard_normal((count, len(self.mean)))
        wanted = self.draws[:: len(self.draws) // count][:count]
        return self.mean + prior + (wanted - prior @ self.axes.T) @ self.axes

    def cost(self, problem: CalibrationProblem, linear: Linearisation) -> float:
        """Minus twice the log posterior, with all but the rates at their means."""
        residuals = self.observations.operator @ np.nan_to_num(problem.measured - linear.ln_values)
        shared = len(self.anchors) + 2  # the facilities' effects and the discrepancy
        residuals -= self.columns[:, -1 - shared : -1] @ self.chain.mean[-shared:]
        work, _ = whitened(self.observations, self.chain.precisions, residuals)
        return float(np.sum(work**2) + np.sum(linear.coordinates**2))

    @property
    def is_near(self) -> bool:
        """Whether the model was made nearer to the posterior's mean than a typical draw lies."""
        work, _ = whitened(self.observations, self.chain.precisions, self.columns[:, :-1])
        work[:, -len(self.anchors) :] *= self.chain.discrepancy_sizes.mean()
        count = len(self.axes)
        covariance = np.linalg.inv(work.T @ work + np.eye(work.shape[1]))[:count, :count]
        informed = count - np.trace(covariance)
        step = self.axes @ (self.mean - self.linear.coordinates)
        return bool(step @ np.linalg.solve(covariance, step) < max(informed, 1) / 2)


@dataclass(frozen=True)
class GaussNewtonState:
    """All that is known after some rounds."""

    request: SimulationRequest | None  # None once the search has ended
    first: Simulations | None = None  # at the prior's centre
    fit: LinearisedPosterior | None = None
    tangent: Linearisation | None = None  # the model that the checks correct
    failures: tuple[tuple[int, str], ...] = ()  # the points that were given up, and why
    steps: int = 0
    shifts: tuple[float, ...] = ()  # by each check, in the predictions' sds
    missed: tuple[Floats, ...] = ()  # (points, draws): by the tangent, in each check

    @classmethod
    def start(cls, problem: CalibrationProblem) -> Self:
        return cls(
            SimulationRequest(
                np.zeros((1, problem.covariance_factor.shape[1])),
                True,
                wants_temperature_slopes=True,
            )
        )

    @property
    def failed(self) -> float:
        """The share of the checks' simulations, at the points that are in use."""
        if not (self.missed and self.tangent):
            return 0.0
        return float(np.isnan(np.hstack(self.missed)[np.isfinite(self.tangent.ln_values)]).mean())

    def after(self, problem: CalibrationProblem, found: Simulations) -> Self:
        assert self.request
        if self.request.wants_slopes:
            return self._stepped(problem, self.request.coordinates[0], found)
        return self._checked(problem, self.request.coordinates, found)

    def _stepped(
        self, problem: CalibrationProblem, coordinates: Floats, found: Simulations
    ) -> Self:
        first, ln_values = self.first or found, found.ln_values[:, 0]
        linear = newest = Linearisation(
            coordinates, ln_values, found.slopes, np.zeros((len(ln_values), 0))
        )
        if np.isnan(ln_values).all():
            raise RunError(f"no measurement could be simulated: {found.failures[0]}")
        if before := self.fit:
            line = (before.linear.towards(newest, share, problem) for share in LINE[:-1])
            linear = min([newest, *line], key=lambda each: before.cost(problem, each))
        fit = LinearisedPosterior.of(problem, linear, first, self.fit, STEP_SWEEPS)
        causes = dict(self.failures) | {i: why for i, why in enumerate(found.failures) if why}
        lost = tuple((i, why) for i, why in causes.items() if np.isnan(linear.ln_values[i]))
        search = replace(self, first=first, fit=fit, failures=lost, steps=self.steps + 1)
        if not fit.is_near:
            return replace(search, request=SimulationRequest(fit.mean[None], wants_slopes=True))
        return replace(search, tangent=linear)._asking_for_draws(problem)

    def _asking_for_draws(self, problem: CalibrationProblem) -> Self:
        assert self.fit
        rng = stream(problem.keys.seed, "check", len(self.shifts))
        coordinates = self.fit.draw_coordinates(CHECKED_DRAWS[len(self.shifts)], rng)
        return replace(self, request=SimulationRequest(coordinates, wants_slopes=False))

    def _checked(
        self, problem: CalibrationProblem, coordinates: Floats, found: Simulations
    ) -> Self:
        assert self.fit and self.tangent and self.first
        tangent = replace(self.fit, linear=self.tangent).ln_values(coordinates).T
        every = (*self.missed, found.ln_values - tangent)
        missed = np.ma.masked_invalid(np.hstack(every))
        mean = missed.mean(axis=1).filled(0.0)
        misfits = (missed - mean[:, None]).filled(0.0) / np.sqrt(missed.shape[1] - 1)
        linear = self.tangent._replace(ln_values=self.tangent.ln_values + mean, misfits=misfits)
        fit = LinearisedPosterior.of(problem, linear, self.first, self.fit, FINAL_SWEEPS)
        moves, sds = fit.jacobian @ (fit.mean - self.fit.mean), fit.sds(fit.jacobian)
        shift = float(np.sqrt(np.mean((moves[sds > 0] / sds[sds > 0]) ** 2)))
        search = replace(self, request=None, fit=fit, shifts=(*self.shifts, shift), missed=every)
        is_last = shift < SETTLED or len(search.shifts) == len(CHECKED_DRAWS)
        return search if is_last else search._asking_for_draws(problem)
