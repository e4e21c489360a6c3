"""The random-effects model of a combination: its density, and its Laplace approximation.

Shapes: n states of a sampler, E likelihood terms, R the most numbers that one measures, Q the most
parameters of one, and P all the parameters. Residuals are whitened, so that a term's noise is the
identity and its systematic error is diagonal. Once the latents are known, the model is normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares

from datafree.combine.conditional_normal import ParameterBlocks
from datafree.combine.likelihood_terms import NORMAL_DOF, LikelihoodTerm
from datafree.combine.systematic_errors import SystematicErrorPrior
from datafree.support.arrays import Flags, Floats, Ints


class Latents(NamedTuple):
    """The latent variables given which the hierarchical model is normal, for each of n states.

    Student's t is a normal density whose variance has a random multiplier, dof/χ².
    """

    component: Ints  # (n, E): each term's mixture component, as a row of `StackedTerms`
    noise_multiplier: Floats  # (n, E): of the variance of the fit's own error
    error_multiplier: Floats  # (n, E): of the variance of its inferred systematic error
    zeta: Floats  # (n, 2): ζ, which sets the scales τ of the offsets and of the tilts

    def take(self, rows: Ints) -> "Latents":
        """The latent variables of only those draws or chains whose indices are in `rows`."""
        return Latents._make(field[rows] for field in self)


class ScaleProposal(NamedTuple):
    """A Student proposal for ζ, the standard normal pair behind the systematic errors' scales."""

    mean: Floats  # (2,)
    sd: Floats  # (2,)
    dof: int = 6  # tails heavier than the normal prior's keep the importance weights bounded

    @classmethod
    def like(cls, zeta: Floats, weights: Floats | None = None) -> Self:
        """Fit a Student proposal to draws of ζ (n, 2), which sets the systematic errors' scales.

        It takes their mean and sd, under `weights` that sum to 1. One draw's worth of the prior's
        variance is added, so that a few draws do not look certain.
        """
        weights = np.full(len(zeta), 1 / len(zeta)) if weights is None else weights
        mean = weights @ zeta
        return cls(mean, np.sqrt(weights @ (zeta - mean) ** 2 + np.sum(weights**2)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Propose `count` values of the pair ζ that sets the scales of the systematic errors."""
        return self.mean + self.sd * rng.standard_t(self.dof, (count, 2))

    def log_weight(self, zeta: Floats) -> Floats:
        """The log importance weight (n,) of each proposed ζ, which sets systematic errors' scales.

        It is ln (prior / proposal) up to a constant, for a standard normal prior and a Student
        proposal.
        """
        squares = ((zeta - self.mean) / self.sd) ** 2
        return np.sum((self.dof + 1) * np.log1p(squares / self.dof) - zeta**2, axis=1) / 2


class Nonlinearity(NamedTuple):
    """The nonlinear part of every term's prediction, and its derivatives, at each of n states."""

    value: Floats  # (n, E, R)
    slope: Floats  # (n, E, R, Q)


def _padded(arrays: Sequence[Floats]) -> Floats:
    """Concatenate arrays along their first axis, padding the other axes with zeros."""
    shape = np.max([array.shape[1:] for array in arrays], axis=0)
    result = np.zeros((sum(map(len, arrays)), *shape))
    start = 0
    for array in arrays:
        result[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
        start += len(array)
    return result


class StackedTerms:
    """All the likelihood terms as whitened, padded arrays, to evaluate them at n states at once.

    The rows are every term's mixture components, and after them each term's average.
    """

    def __init__(
        self, terms: Sequence[LikelihoodTerm], error_prior: SystematicErrorPrior | None
    ) -> None:
        """Pack the likelihoods of a combination's experiments and priors into padded arrays.

        A sampler can then evaluate them all at once, at many states. Each likelihood is a mixture.
        The arrays have a whitened row for each component of each, and after those a row for each
        one's average. `error_prior` is the prior on the systematic errors, if any are inferred.
        """
        self.terms = terms
        self.error_prior = error_prior
        parts = [*terms, *(term.averaged() for term in terms)]
        whitened = [(part.whitening(), part) for part in parts]
        self.whitening = _padded([whitening for whitening, _ in whitened])
        self.matrix = _padded([whitening @ part.matrix for whitening, part in whitened])
        self.location = _padded(
            [np.matvec(whitening, part.location) for whitening, part in whitened]
        )
        self.log_scale = np.concatenate(
            [np.linalg.slogdet(whitening)[1] for whitening, _ in whitened]
        )
        self.level_se = np.concatenate([part.level_se for part in parts])
        self.dof = np.minimum(np.concatenate([part.dof for part in parts]), NORMAL_DOF)
        # Term e's components divide the interval from e to e + 1 by their weights.
        self.cumulative = np.cumsum(np.concatenate([term.weights for term in terms]))
        self.last = np.cumsum([len(term.weights) for term in terms]) - 1
        self.averages = len(self.cumulative) + np.arange(len(terms))
        self.indices = _padded([term.parameters[None].astype(float) for term in terms]).astype(int)
        # (E, R): 1 for a number that the term measures, and 0 for padding.
        self.used = _padded([np.ones((1, term.size)) for term in terms])
        # (R,): 0 for an offset, and 1 for a tilt.
        self.error_kind = np.minimum(np.arange(self.used.shape[1]), 1)
        self.stated = np.array([term.stated for term in terms])[:, self.error_kind] ** 2
        self.inferred = np.array([term.inferred for term in terms], dtype=float)
        self.is_linear = all(term.nonlinear is None for term in terms)
        # The coordinates that straighten a nonlinear model's ridge tie all parameters together.
        self.blocks = ParameterBlocks.of([term.parameters for term in terms], self.is_linear)

    def draw(self, count: int, rng: np.random.Generator) -> Latents:
        """Draw `count` states of the random-effects model's latent variables from their priors.

        They are each likelihood's mixture component, the multipliers of its Student variances, and
        the pair ζ that sets the scales of the systematic errors.
        """
        shape = (count, len(self.terms))
        # Term by term, so that the search stays in the processor's cache.
        uniform = np.arange(shape[1])[:, None] + rng.random(shape[::-1])
        component = np.minimum(np.searchsorted(self.cumulative, uniform).T, self.last, order="C")
        dof = self.dof[component]
        noise = dof / rng.chisquare(dof)
        error = self.error_dof / rng.chisquare(self.error_dof, shape)
        zeta = rng.standard_normal((count, 2))
        return Latents(
            component=component, noise_multiplier=noise, error_multiplier=error, zeta=zeta
        )

    def typical(self, count: int = 1) -> Latents:
        """Typical values of the random-effects model's latent variables, repeated `count` times.

        They serve where one normal approximation is enough. Each likelihood is the average of its
        mixture, the variance multipliers are 1, and the systematic errors' scales are the prior's
        medians.
        """
        ones = np.ones((count, len(self.terms)))
        return Latents(
            component=np.broadcast_to(self.averages, ones.shape),
            noise_multiplier=ones,
            error_multiplier=ones,
            zeta=np.zeros((count, 2)),
        )

    @property
    def error_dof(self) -> float:
        """The degrees of freedom of the systematic errors' Student distribution."""
        return self.error_prior.dof if self.error_prior else NORMAL_DOF

    def scales(self, latents: Latents) -> Floats:
        """The scales τ (n, 2) of the systematic offsets and tilts; zeros if none is inferred."""
        if self.error_prior is None:
            return np.zeros_like(latents.zeta)
        return self.error_prior.scales(latents.zeta)

    def variances(self, latents: Latents) -> tuple[Floats, Floats, Floats]:
        """The three parts of each whitened residual's variance, which broadcast to (n, E, R).

        They are from the fit's noise, the inferred systematic error and the stated one.
        """
        information = self.level_se[latents.component][..., None] ** -2
        scales = self.scales(latents)[:, None, self.error_kind]
        inferred = (self.inferred * latents.error_multiplier)[..., None] * scales**2 * information
        return latents.noise_multiplier[..., None], inferred, self.stated * information

    def weight(self, latents: Latents) -> Floats:
        """The inverse variance (n, E, R) of each whitened residual, given the latents."""
        noise, inferred, stated = self.variances(latents)
        return 1 / (noise + inferred + stated)

    def nonlinearity(self, theta: Floats) -> Nonlinearity | None:
        """The nonlinear part of each experiment's or prior's prediction at `theta` (n, P).

        It comes with its derivatives in the parameters, so that residuals and Jacobians can share
        one evaluation of the models. Returns None if all the predictions are linear.
        """
        if self.is_linear:
            return None
        shape = (len(theta), *self.used.shape)
        result = Nonlinearity(np.zeros(shape), np.zeros((*shape, self.indices.shape[1])))
        for index, term in enumerate(self.terms):
            if term.nonlinear:
                value, slope = term.nonlinear(theta[:, term.parameters])
                result.value[:, index, : term.size] = value
                result.slope[:, index, : term.size, : len(term.parameters)] = slope
        return result

    def residual(self, theta: Floats, nonlinearity: Nonlinearity | None, component: Ints) -> Floats:
        """The whitened residuals (n, E, R): what was measured less what `theta` (n, P) predicts."""
        own = theta.take(self.indices, axis=1)
        predicted = np.einsum("nerq,neq->ner", self.matrix.take(component, axis=0), own)
        if nonlinearity:
            whitening = self.whitening.take(component, axis=0)
            predicted += np.einsum("ners,nes->ner", whitening, nonlinearity.value)
        return self.location.take(component, axis=0) - predicted

    def _slopes(self, nonlinearity: Nonlinearity | None, component: Ints) -> Floats:
        """The derivatives (n, E, R, Q) of each term's whitened predictions by its parameters."""
        slopes = self.matrix.take(component, axis=0)
        if nonlinearity:
            return slopes + self.whitening.take(component, axis=0) @ nonlinearity.slope
        return slopes

    def jacobian(self, basis: Floats, nonlinearity: Nonlinearity | None, component: Ints) -> Floats:
        """The derivatives (n, E, R, P) of each experiment's or prior's whitened predictions.

        They are with respect to coordinates z in which the parameters change by `basis` · z.
        `component` picks the component of each likelihood's mixture.
        """
        return self._slopes(nonlinearity, component) @ basis[self.indices]

    def block_jacobian(
        self, basis: Floats, nonlinearity: Nonlinearity | None, component: Ints
    ) -> Floats:
        """The `jacobian` by each term's own and the shared coordinates of a triangular `basis`."""
        return self._slopes(nonlinearity, component) @ self.blocks.columns(basis[self.indices])

    def log_likelihood(self, residual: Floats, weight: Floats, component: Ints) -> Floats:
        """The log likelihood (n, E) of each experiment or prior, up to a constant.

        Given the latent variables it is normal, with these whitened residuals, and with `weight` as
        their inverse variances.
        """
        terms = np.einsum("ner,er->ne", np.log(weight) - weight * residual**2, self.used)
        return self.log_scale[component] + terms / 2


# A direction whose singular value is below this fraction of the largest is not measured.
UNMEASURED = 1e-9


class UndeterminedError(ValueError):
    """The terms leave some combination of the parameters at these indices free."""

    def __init__(self, parameters: Sequence[int]) -> None:
        super().__init__(f"the terms do not determine the parameters {list(parameters)}")
        self.parameters = parameters


class LaplaceApproximation(NamedTuple):
    """The normal approximation at the mode: θ = centre + basis · z, with z standard normal."""

    centre: Floats  # (P,)
    basis: Floats  # (P, P): triangular, as `ParameterBlocks.triangular` makes it

    def theta(self, z: Floats) -> Floats:
        """The parameters (n, P) at the standardised coordinates `z` (n, P)."""
        return self.centre + z @ self.basis.T


@dataclass(frozen=True)
class HierarchicalModel:
    """The random-effects posterior of P parameters θ, given several likelihood terms.

        p(θ) ∝ prior(θ) ∫ p(τ) Πₑ [∫ Lₑ(θ, δₑ) p(δₑ | τ) dδₑ] dτ

    δₑ is term e's systematic error, and τ the scales that all share (docs/method/combining.md).
    Given the `Latents`, δ integrates out, and the term's whitened residuals are independent:

        rₑⱼ(θ) ~ N(0, uₑ + (wₑ τⱼ² + sₑⱼ²) / σₑ²)

    Here j is the offset or a tilt, u and w are the multipliers of the two Student variances, s is a
    stated systematic error, and σ is the standard error of the curve's level. The part in τ counts
    only for a term whose error is inferred.

    Args:
        terms: The experiments' likelihoods, and any priors on single parameters.
        error_prior: The prior on the inferred systematic errors, or None if there are none.
        bounds: The lower and upper limits of θ, within which the prior is flat by default.
        starts: Rows (any, P) from which to look for the mode, if a term is nonlinear.
        invariant: Whether the prior is Jeffreys's, flat in what the terms measure. That differs
            from flat in θ only if one is nonlinear.
        prior_slope: The log prior's gradient (P,). It is 1 where θ is a logarithm, and the prior is
            flat in exp θ.
    """

    terms: Sequence[LikelihoodTerm]
    error_prior: SystematicErrorPrior | None = None
    bounds: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)
    starts: Floats | None = None
    invariant: bool = False
    prior_slope: Floats | float = 0.0

    @cached_property
    def stack(self) -> StackedTerms:
        """The experiments' and priors' likelihoods as padded arrays, to evaluate all at once."""
        return StackedTerms(self.terms, self.error_prior)

    @property
    def size(self) -> int:
        """The number P of parameters."""
        return 1 + max(int(term.parameters.max()) for term in self.terms)

    def contains(self, theta: Floats) -> Flags:
        """Whether each row of `theta` (…, P) is within the bounds."""
        return np.all((self.bounds[0] <= theta) & (theta <= self.bounds[1]), axis=-1)

    @cached_property
    def laplace(self) -> LaplaceApproximation:
        """The Laplace approximation, with the latents held at their typical values.

            centre = argmin r(θ)ᵀ W r(θ),    basis · basisᵀ = (JᵀWJ)⁻¹ there

        r are the terms' whitened residuals, W their inverse variances and J their Jacobian. A
        linear model is solved directly, and clipped to the bounds. `log_prior` is left out: the
        approximation gives the samplers their coordinates, and the tests a point to linearise at.

        Raises `UndeterminedError` if J is not of full rank.
        """
        with np.errstate(all="ignore"):
            start = np.zeros(self.size) if self.stack.is_linear else self._mode()
        residual, jacobian = self._least_squares(start)
        lengths = np.linalg.norm(jacobian, axis=0)
        lengths[lengths == 0] = 1
        left, singular, right = np.linalg.svd(jacobian / lengths)
        rank = np.count_nonzero(singular > UNMEASURED * singular[0])
        if rank < self.size:
            free = np.linalg.norm(right[rank:], axis=0) > 1e-3
            raise UndeterminedError(np.flatnonzero(free).tolist())
        basis = right.T / singular / lengths[:, None]
        if self.stack.is_linear:
            start = np.clip(basis @ (residual @ left[:, :rank]), *self.bounds)
        return LaplaceApproximation(start, self.stack.blocks.triangular(basis))

    def log_prior(self, theta: Floats, nonlinearity: Nonlinearity | None) -> Floats:
        """The log prior (n,) at `theta` (n, P), less the user's priors that count as likelihoods.

        It sums `prior_slope` · θ, which makes a prior flat in a parameter that is sampled as its
        logarithm; the log Jacobians of priors that were stated on another scale; and Jeffreys's
        factor if the prior is `invariant`.
        """
        total = np.sum(self.prior_slope * theta, axis=1)
        if nonlinearity is None:
            return total
        slopes = nonlinearity.slope.copy()
        for index, term in enumerate(self.terms):
            if term.prior_power and term.nonlinear:
                total += term.prior_power * np.log(np.abs(slopes[:, index, 0, 0]))
                # Jeffreys's factor must not change the shape of a prior that the user gave.
                _, at_mode = term.nonlinear(self.laplace.centre[None, term.parameters])
                slopes[:, index, :1, :1] = at_mode
        if self.invariant:
            total += self._log_jeffreys(nonlinearity._replace(slope=slopes))
        return total

    def _log_jeffreys(self, nonlinearity: Nonlinearity) -> Floats:
        """Jeffreys's log prior (n,), ½ ln det JᵀWJ, with the latents at their typical values."""
        count = len(nonlinearity.value)
        typical = self.stack.typical(count)
        jacobian = self.stack.jacobian(self.laplace.basis, nonlinearity, typical.component)
        rows = jacobian * np.sqrt(self.stack.weight(typical))[..., None]
        triangle = np.linalg.qr(rows.reshape(count, -1, self.size), mode="r")
        return np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)

    @property
    def deviations(self) -> Floats:
        """How far each experiment lies from the combined mode, to size its systematic error.

        It is the largest offset or tilt of each likelihood term (E,), in the unit of its systematic
        error, and sets the upper end of the prior on those errors. It is zero for a term whose
        systematic error is not inferred.
        """
        stack, component = self.stack, self.stack.typical().component
        centre = self.laplace.centre[None]
        (residual,) = stack.residual(centre, stack.nonlinearity(centre), component)
        level_se = np.where(stack.inferred, stack.level_se[component[0]], 0)
        return np.abs(residual).max(axis=1) * level_se

    def linearised(self, theta: Floats) -> "HierarchicalModel":
        """This model with every prediction linearised in the parameters at `theta` (P,)."""
        if self.stack.is_linear:
            return self
        return replace(self, terms=[term.linearised(theta) for term in self.terms])

    def _least_squares(self, theta: Floats) -> tuple[Floats, Floats]:
        """All experiments' and priors' weighted residuals (E·R,) at `theta` (P,), and a Jacobian.

        The Jacobian is that of the weighted predictions with respect to `theta`. They give the mode
        and the Laplace approximation, so the latent variables are held at their typical values.
        """
        stack, latents = self.stack, self.stack.typical()
        nonlinearity = stack.nonlinearity(theta[None])
        sqrt_weights = np.sqrt(stack.weight(latents))
        residual = sqrt_weights * stack.residual(theta[None], nonlinearity, latents.component)
        jacobian = sqrt_weights[..., None] * stack.jacobian(
            np.eye(self.size), nonlinearity, latents.component
        )
        return residual.ravel(), jacobian.reshape(-1, self.size)

    def _mode(self) -> Floats:
        """Find a nonlinear model's mode (P,) by bounded least squares, from the best start."""
        assert self.starts is not None, "a term that is nonlinear needs starting points"
        starts = np.clip(self.starts, *self.bounds)
        misfits = np.array([np.sum(self._least_squares(start)[0] ** 2) for start in starts])
        best = starts[np.argmin(np.nan_to_num(misfits, nan=np.inf))]
        # SciPy's tolerances compare all the parameters at once, so they need like sizes.
        lengths = np.linalg.norm(self._least_squares(best)[1], axis=0)
        lengths[lengths == 0] = 1
        found = least_squares(
            lambda scaled: self._least_squares(scaled / lengths)[0],
            best * lengths,
            jac=lambda scaled: -self._least_squares(scaled / lengths)[1] / lengths,
            bounds=(self.bounds[0] * lengths, self.bounds[1] * lengths),
        )
        return np.clip(found.x / lengths, *self.bounds)
