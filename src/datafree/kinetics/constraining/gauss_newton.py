"""The Gauss-Newton search for the rates' posterior, and its checks against real simulations.

The search runs in *rounds*, each of which simulates what the last one asked for. It works in
*coordinates* z, which are the rate perturbations whitened so that their prior is standard normal.
`GaussNewtonState` gives the algorithm.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from datafree.kinetics.constraining.calibration_problem import (
    CalibrationProblem,
    SimulationRequest,
    Simulations,
)
from datafree.kinetics.constraining.gibbs import GibbsChain, sample, whiten
from datafree.kinetics.measurements.error_model import (
    MEDIANS,
    POINT,
    Observations,
    facility_effects,
    facility_losses,
)
from datafree.kinetics.propagation.discrepancy import amplitude, choose_anchors, discrepancy_basis
from datafree.support.arrays import Floats
from datafree.support.errors import InputError, RunError
from datafree.support.randomness import stream


@dataclass(frozen=True)
class SearchSettings:
    """The constants of the Gauss-Newton search and of its checks."""

    rounds: int = 12  # steps and checks together; the task's steps are listed before any is run
    step_sweeps: int = 200  # of the Gibbs sampler, where only its mean is needed for the next step
    final_sweeps: int = 2000  # where its draws may be the result
    # A combination of rates is informed if its prior sd moves the points by so much of their
    # scatter. The others keep their prior.
    least_informed: float = 0.1
    # The line search tries this many step lengths, evenly spaced from the shortest to a whole step.
    step_lengths: int = 20
    shortest_step: float = 0.05
    # Each check doubles the draws that the correction rests on.
    checked_draws: tuple[int, ...] = (16, 16, 32, 64)
    # A check has passed if it moves the predictions by less than this, in their sds and as an rms.
    settled: float = 0.5


SEARCH = SearchSettings()


class Linearisation(NamedTuple):
    """A linear model of each measured point's ln(value) in the rates, about one set of rates."""

    coordinates: Floats  # of the rates that it is expanded about
    ln_values: Floats
    slopes: Floats  # (points, free perturbations)
    error_factor: Floats  # (points, any): a factor of the covariance of this model's own error

    def towards(self, other: Self, step_length: float, problem: CalibrationProblem) -> Self:
        """Interpolate between two linearisations of the mechanism, for a line search.

        It needs no new simulation. `step_length` is the fraction of the way to the rates of
        `other`. The predictions lie on the parabola that has this end's derivative and both ends'
        values, and the sensitivities on a straight line.
        """
        step = other.coordinates - self.coordinates
        rise = self.slopes @ (problem.covariance_factor @ step)[problem.free]
        bend = other.ln_values - self.ln_values - rise
        return self._replace(
            coordinates=self.coordinates + step_length * step,
            ln_values=self.ln_values + step_length * rise + step_length**2 * bend,
            slopes=self.slopes + step_length * (other.slopes - self.slopes),
        )


@dataclass(frozen=True)
class LinearisedPosterior:
    """The posterior of the rates, the discrepancy and the errors, under one linearisation.

    Its coefficients are, in order: those of the informed `axes`, those of the linear model's own
    error, the two effects that all facilities share, and the weights of the discrepancy's `basis`.
    Along every direction that is orthogonal to the axes, the rates keep their prior.
    """

    linear: Linearisation
    observations: Observations
    jacobian: Floats  # (points, coordinates)
    axes: Floats  # (informed, coordinates), orthonormal
    readings: Floats  # (informed, free perturbations): the axes' slopes in the perturbations
    anchors: Floats  # of the discrepancy
    basis: Floats  # (points, anchors): the discrepancy's, times each point's amplitude
    columns: Floats  # (observations, coefficients + 1): the regressors, and then the residuals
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
        """Sample the posterior of the mechanism as `linear` has linearised it.

        In the whitened coordinates z of the rates, the points' logarithms are modelled as

            ln y = ln g(z₀) + J (z − z₀) + discrepancy + errors.

        A singular value decomposition of the Jacobian J, in units of the points' typical scatter,
        gives the axes of z that the measurements inform. The Gibbs sampler draws only those.

        Args:
            problem: The prior and the measurements.
            linear: The simulated ln g(z₀), and its slopes.
            first: The simulations at the prior's centre. They fix the discrepancy's basis and the
                slopes in temperature.
            before: The posterior of the round before, if any. It says which delays the facilities
                act on.
            length: The number of Gibbs sweeps to keep.
        """
        ln_delays = before.ln_delays_in_facilities(first) if before else first.ln_values[:, 0]
        losses = facility_losses(problem.series, ln_delays, first.temperature_slopes)
        simulated = np.isfinite(linear.ln_values)
        observations = Observations.of(problem.series, simulated, first.temperature_slopes, losses)
        jacobian = linear.slopes @ problem.covariance_factor[problem.free]
        operator = observations.operator
        typical = MEDIANS[observations.kinds, POINT]
        weights = np.where(observations.is_point, 1 / typical, 1.0)[:, None]
        left, singular_values, axes = np.linalg.svd(
            weights * (operator @ jacobian), full_matrices=False
        )
        kept = max(np.sum(singular_values > SEARCH.least_informed), 1)
        if not singular_values[:1].any():
            raise InputError(
                f"measurements: no uncertain rate moves any, as at {problem.points[0].where}"
            )
        readings = (weights * left[:, :kept] / singular_values[:kept]).T @ (
            operator @ linear.slopes
        )
        slopes = jacobian @ axes[:kept].T
        residuals = (
            problem.measured - linear.ln_values + slopes @ (axes[:kept] @ linear.coordinates)
        )
        anchors = choose_anchors(first.sensitivities[simulated])
        amplitudes = np.array([*map(amplitude, problem.observables, first.sensitivities)])
        basis = amplitudes[:, None] * discrepancy_basis(anchors, first.sensitivities)
        terms = [
            slopes,
            linear.error_factor,
            facility_effects(losses),
            basis,
            np.nan_to_num(residuals),
        ]
        columns = operator @ np.column_stack(terms)
        rng = stream(problem.keys.seed, "errors")
        return cls(
            linear=linear,
            observations=observations,
            jacobian=jacobian,
            axes=axes[:kept],
            readings=readings,
            anchors=anchors,
            basis=basis,
            columns=columns,
            chain=sample(observations, columns, len(anchors), length, rng),
        )

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean of the rates, in whitened coordinates."""
        return self.chain.mean[: len(self.axes)] @ self.axes

    @cached_property
    def draws(self) -> Floats:
        """Posterior draws of the combinations of rates that measurements inform, less their mean.

        The result is (Gibbs sweeps, combinations).
        """
        draws = self.chain.coefficients[:, : len(self.axes)]
        return draws - draws.mean(axis=0)

    @property
    def weights(self) -> Floats:
        """Posterior draws of the weights of the discrepancy's basis functions, one in each row."""
        return self.chain.coefficients[:, -len(self.anchors) :]

    @cached_property
    def discrepancies(self) -> Floats:
        """The posterior mean of the discrepancy in ln(value), at each measured point."""
        return self.basis @ self.chain.mean[-len(self.anchors) :]

    @property
    def band_sds(self) -> Floats:
        """The posterior sd of ln(prediction) at each measured point, discrepancy included."""
        informed = self.jacobian @ self.axes.T
        count = len(self.axes)
        covariance = np.cov(np.column_stack([self.draws, self.weights]).T)[:, count:]
        added = np.vecdot(np.column_stack([2 * informed, self.basis]) @ covariance, self.basis)
        return np.sqrt((self.sds(self.jacobian) ** 2 + added).clip(0))

    def ln_delays_in_facilities(self, first: Simulations) -> Floats:
        """Estimate each true ln(ignition delay), to judge how far unnoticed heating shortens it.

        An apparatus may warm its gas during a long delay. The estimate is the delay at the prior's
        mean, moved by as much of the discrepancy as the fitted rates do not cancel. The rates alone
        do not move it, or near an explosion limit they would do away with the heating's effect.
        """
        at_prior = first.ln_values[:, 0]
        constrained = self.ln_values(self.mean) + self.discrepancies
        return np.median([at_prior, at_prior + self.discrepancies, constrained], axis=0)

    def ln_values(self, coordinates: Floats) -> Floats:
        """Each point's ln(value) as the linear model predicts it, at these whitened rates."""
        return self.linear.ln_values + (coordinates - self.linear.coordinates) @ self.jacobian.T

    def sds(self, gradients: Floats | csr_array) -> Floats:
        """The posterior sds of quantities that are linear in the rates.

        `gradients` (quantities, coordinates) are their slopes in the whitened coordinates.
        """
        informed = gradients @ self.axes.T
        change = np.atleast_2d(np.cov(self.draws.T)) - np.eye(len(self.axes))
        variances = (gradients**2).sum(axis=1) + np.vecdot(informed @ change, informed)
        return np.sqrt(variances.clip(0))

    def draw_coordinates(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw whitened rates from the posterior, as (count, coordinates).

        Each is a draw of the prior, in which the directions that the measurements inform are
        replaced by one of the Gibbs sampler's draws.
        """
        prior = rng.standard_normal((count, len(self.mean)))
        wanted = self.draws[:: len(self.draws) // count][:count]
        return self.mean + prior + (wanted - prior @ self.axes.T) @ self.axes

    def cost(self, problem: CalibrationProblem, linear: Linearisation) -> float:
        """The line search's objective: minus twice the log posterior at the rates of `linear`.

        The errors' precisions, the facilities' effects and the discrepancy are held at their means.
        """
        residuals = self.observations.operator @ np.nan_to_num(problem.measured - linear.ln_values)
        shared = len(self.anchors) + 2  # the facilities' effects and the discrepancy
        residuals -= self.columns[:, -1 - shared : -1] @ self.chain.mean[-shared:]
        whitened, _ = whiten(self.observations, self.chain.precisions, residuals)
        return float(np.sum(whitened**2) + np.sum(linear.coordinates**2))

    @property
    def is_near(self) -> bool:
        """Whether Gauss-Newton has converged: the model is linearised near the posterior mean.

        Near means nearer than a typical draw lies. The squared Mahalanobis distance must be under
        half of the effective number of parameters that the measurements inform, or of 1 if that is
        more.
        """
        whitened, _ = whiten(self.observations, self.chain.precisions, self.columns[:, :-1])
        whitened[:, -len(self.anchors) :] *= self.chain.discrepancy_sizes.mean()
        count = len(self.axes)
        covariance = np.linalg.inv(whitened.T @ whitened + np.eye(whitened.shape[1]))[
            :count, :count
        ]
        informed = count - np.trace(covariance)
        step = self.axes @ (self.mean - self.linear.coordinates)
        return bool(step @ np.linalg.solve(covariance, step) < max(informed, 1) / 2)


@dataclass(frozen=True)
class GaussNewtonState:
    """The state of the Gauss-Newton search after some rounds, and what it asks to simulate next.

    A *step* linearises the simulations g about the whitened rates zₖ,

        ln g(z) ≈ ln g(zₖ) + Jₖ (z − zₖ),

    and samples the posterior of that model. Its mean is simulated next. A line search between the
    two then gives zₖ₊₁, from the values and slopes at the line's ends.

    Once the mean stays near zₖ, a *check* simulates draws of the posterior. The linear model's
    errors at them correct it: their mean as a shift, and their scatter as one more error of the
    measurements (posterior linearisation; García-Fernández et al. 2015). The search ends when a
    check hardly moves the predictions, or after the last check.
    """

    request: SimulationRequest | None  # None once the search has ended
    first: Simulations | None = None  # at the prior's centre
    latest: tuple[Floats, Simulations] | None = None  # the last step's coordinates and simulations
    fit: LinearisedPosterior | None = None
    tangent: Linearisation | None = None  # the model that the checks correct
    failures: tuple[tuple[int, str], ...] = ()  # the points that were given up, and why
    steps: int = 0
    shifts: tuple[float, ...] = ()  # by each check, in the predictions' sds
    linearisation_errors: tuple[Floats, ...] = ()  # (points, draws), in each check

    @property
    def failed_fraction(self) -> float:
        """The fraction of failures among the simulations that checked the linearised posterior.

        Only the measured points that are still in use count.
        """
        if not (self.linearisation_errors and self.tangent):
            return 0.0
        in_use = np.isfinite(self.tangent.ln_values)
        return float(np.isnan(np.hstack(self.linearisation_errors)[in_use]).mean())

    def after(self, problem: CalibrationProblem, found: Simulations) -> Self:
        """Advance the search for the rates' posterior by new simulations; return the new state.

        Simulations with sensitivities give a Gauss-Newton step. Those of posterior draws check and
        correct the linearisation.

        Args:
            problem: The prior and the measurements.
            found: The simulations that this state's `request` asked for.
        """
        assert self.request
        if self.request.wants_slopes:
            return self._stepped(problem, self.request.coordinates[0], found)
        return self._checked(problem, self.request.coordinates, found)

    def _stepped(
        self, problem: CalibrationProblem, coordinates: Floats, found: Simulations
    ) -> Self:
        """Take a Gauss-Newton step towards the rates' posterior, and return the new state.

        `found` has the simulated values and sensitivities at the whitened rates `coordinates`. The
        new state asks for the same at the new posterior mean or, if that is near, for simulations
        of posterior draws that check the linearisation.
        """
        first = self.first or found
        ln_values = found.ln_values[:, 0]
        linear = newest = Linearisation(
            coordinates, ln_values, found.slopes, np.zeros((len(ln_values), 0))
        )
        if np.isnan(ln_values).all():
            raise RunError(f"no measurement could be simulated: {found.failures[0]}")
        if before := self.fit:
            lengths = np.linspace(SEARCH.shortest_step, 1, SEARCH.step_lengths)
            line = (before.linear.towards(newest, each, problem) for each in lengths[:-1])
            linear = min([newest, *line], key=lambda each: before.cost(problem, each))
        fit = LinearisedPosterior.of(problem, linear, first, self.fit, SEARCH.step_sweeps)
        causes = dict(self.failures) | {i: why for i, why in enumerate(found.failures) if why}
        lost = tuple((i, why) for i, why in causes.items() if np.isnan(linear.ln_values[i]))
        search = replace(
            self,
            first=first,
            latest=(coordinates, found),
            fit=fit,
            failures=lost,
            steps=self.steps + 1,
        )
        if not fit.is_near:
            return replace(search, request=SimulationRequest(fit.mean[None], wants_slopes=True))
        return replace(search, tangent=linear)._asking_for_draws(problem)

    def _asking_for_draws(self, problem: CalibrationProblem) -> Self:
        """A copy that asks to simulate posterior draws of the rates, to check the linearisation."""
        assert self.fit
        rng = stream(problem.keys.seed, "check", len(self.shifts))
        coordinates = self.fit.draw_coordinates(SEARCH.checked_draws[len(self.shifts)], rng)
        return replace(self, request=SimulationRequest(coordinates, centre=self.latest))

    def _checked(
        self, problem: CalibrationProblem, coordinates: Floats, found: Simulations
    ) -> Self:
        """Correct the linear model by real simulations of posterior draws, and sample it again.

        `found` holds the simulations at the draws' `coordinates`. The new state asks for another
        check if the predictions moved too far and a check is left.
        """
        assert self.fit and self.tangent and self.first
        tangent = replace(self.fit, linear=self.tangent).ln_values(coordinates).T
        every = (*self.linearisation_errors, found.ln_values - tangent)
        errors = np.ma.masked_invalid(np.hstack(every))
        mean = errors.mean(axis=1).filled(0.0)
        error_factor = (errors - mean[:, None]).filled(0.0) / np.sqrt(errors.shape[1] - 1)
        linear = self.tangent._replace(
            ln_values=self.tangent.ln_values + mean, error_factor=error_factor
        )
        fit = LinearisedPosterior.of(problem, linear, self.first, self.fit, SEARCH.final_sweeps)
        moves = fit.jacobian @ (fit.mean - self.fit.mean)
        sds = fit.sds(fit.jacobian)
        shift = float(np.sqrt(np.mean((moves[sds > 0] / sds[sds > 0]) ** 2)))
        search = replace(
            self, request=None, fit=fit, shifts=(*self.shifts, shift), linearisation_errors=every
        )
        is_last = shift < SEARCH.settled or len(search.shifts) == len(SEARCH.checked_draws)
        return search if is_last else search._asking_for_draws(problem)
