"""The product of the sources' likelihoods, with their systematic errors marginalised.

Shapes: n states, E sources, R the most that one measures, Q the most parameters of one, and P all
the parameters. Residuals are whitened, so that a source's noise is the identity and its systematic
error is diagonal. Once the latents are known, the model is normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares

from datafree.combine.likelihood_terms import NORMAL_DOF, LikelihoodTerm
from datafree.combine.systematic_errors import SystematicErrorPrior
from datafree.support.arrays import Flags, Floats, Ints

# The precision of a prior, in units of the typical posterior's, that keeps a parameter finite
# when the only source that measures it is left out.
RIDGE = 1e-8
PROPOSAL_DOF = 6


class Latents(NamedTuple):
    """Student's t is a normal density whose variance is multiplied by dof/χ²."""

    component: Ints  # (n, E): rows of the stack
    noise: Floats  # (n, E): that multiplier, for the fit's own error
    tail: Floats  # (n, E): and for its laboratory's
    normal: Floats  # (n, 2): ζ, which sets the laboratories' scales

    def take(self, rows: Ints) -> "Latents":
        return Latents._make(field[rows] for field in self)


class ScaleProposal(NamedTuple):
    """A Student density for proposing ζ, near its posterior."""

    mean: Floats  # (2,)
    sd: Floats  # (2,)

    @classmethod
    def like(cls, normal: Floats, weights: Floats | None = None) -> Self:
        """From draws (n, 2). One draw's worth of the prior keeps a few from looking certain."""
        weights = np.full(len(normal), 1 / len(normal)) if weights is None else weights
        mean = weights @ normal
        return cls(mean, np.sqrt(weights @ (normal - mean) ** 2 + np.sum(weights**2)))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.mean + self.sd * rng.standard_t(PROPOSAL_DOF, (count, 2))

    def log_weight(self, normal: Floats) -> Floats:
        """ln (prior / proposal), up to a constant."""
        squares = ((normal - self.mean) / self.sd) ** 2
        return np.sum((PROPOSAL_DOF + 1) * np.log1p(squares / PROPOSAL_DOF) - normal**2, axis=1) / 2


class Nonlinearity(NamedTuple):
    value: Floats  # (n, E, R)
    slope: Floats  # (n, E, R, Q)


def _substituted(lower: Floats, right: Floats) -> Floats:
    """Solves triangular systems (n, P, P) all at once, which SciPy would take one by one."""
    solution = np.empty_like(right)
    for j in range(right.shape[1]):
        known = np.einsum("ni,ni->n", lower[:, j, :j], solution[:, :j])
        solution[:, j] = (right[:, j] - known) / lower[:, j, j]
    return solution


class ConditionalNormal(NamedTuple):
    """A normal density for each state. With precision L Lᵀ, `root` is L."""

    origin: Floats  # (n, P)
    shift: Floats  # (n, P): Lᵀ (mean − origin)
    root: Floats  # (n, P, P)

    @classmethod
    def fitted(cls, z: Floats, residual: Floats, jacobian: Floats, weight: Floats) -> Self:
        """The posterior of the model linearised at `z` (n, P): one Gauss–Newton step."""
        count, size = z.shape
        rows = jacobian.reshape(count, -1, size)
        weighted = rows.mT * weight.reshape(count, 1, -1)
        precision = weighted @ rows
        # The second term keeps the factorisation from failing by rounding.
        diagonal = np.einsum("nii->ni", precision)
        diagonal += RIDGE + 1e-13 * diagonal.sum(axis=1, keepdims=True)
        score = weighted @ residual.reshape(count, -1, 1) - RIDGE * z[..., None]
        root: Any = np.linalg.cholesky(precision)
        return cls(z, _substituted(root, score[..., 0]), root)

    @property
    def log_volume(self) -> Floats:
        return -np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1)

    def standardise(self, z: Floats) -> Floats:
        return np.einsum("nij,ni->nj", self.root, z - self.origin) - self.shift

    def place(self, standard: Floats) -> Floats:
        # Lᵀ is lower triangular with its rows and columns reversed.
        moves = _substituted(self.root.mT[:, ::-1, ::-1], (standard + self.shift)[:, ::-1])
        return self.origin + moves[:, ::-1]


def _padded(arrays: Sequence[Floats]) -> Floats:
    """Joined along the first axis, with zeros to fill the others."""
    shape = np.max([array.shape[1:] for array in arrays], axis=0)
    result = np.zeros((sum(map(len, arrays)), *shape))
    start = 0
    for array in arrays:
        result[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
        start += len(array)
    return result


class StackedTerms:
    """Every source's components, and after them each source's average."""

    def __init__(
        self, terms: Sequence[LikelihoodTerm], error_prior: SystematicErrorPrior | None
    ) -> None:
        self.terms = terms
        self.error_prior = error_prior
        parts = [*terms, *(term.averaged() for term in terms)]
        turned = [(part.whitening(), part) for part in parts]
        self.whitening = _padded([turn for turn, _ in turned])
        self.design = _padded([turn @ part.matrix for turn, part in turned])
        self.target = _padded([np.matvec(turn, part.location) for turn, part in turned])
        self.log_scale = np.concatenate([np.linalg.slogdet(turn)[1] for turn, _ in turned])
        self.precision = np.concatenate([part.precision for part in parts])
        self.dof = np.minimum(np.concatenate([part.dof for part in parts]), NORMAL_DOF)
        # Source e's components share the interval from e to e + 1.
        self.cumulative = np.cumsum(np.concatenate([term.weights for term in terms]))
        self.last = np.cumsum([len(term.weights) for term in terms]) - 1
        self.averages = len(self.cumulative) + np.arange(len(terms))
        self.places = _padded([term.parameters[None].astype(float) for term in terms]).astype(int)
        self.used = _padded([np.ones((1, term.size)) for term in terms])
        self.kind = np.minimum(np.arange(self.used.shape[1]), 1)  # 0 for an offset, 1 for a tilt
        self.stated = np.array([term.stated for term in terms])[:, self.kind] ** 2
        self.inferred = np.array([term.inferred for term in terms]) * 1.0
        self.is_linear = all(term.nonlinear is None for term in terms)

    def draw(self, count: int, rng: np.random.Generator) -> Latents:
        """From their priors."""
        shape = (count, len(self.terms))
        found = np.searchsorted(self.cumulative, np.arange(shape[1]) + rng.random(shape))
        component = np.minimum(found, self.last)
        dof = self.dof[component]
        noise = dof / rng.chisquare(dof)
        tail = self.tail_dof / rng.chisquare(self.tail_dof, shape)
        return Latents(component, noise, tail, rng.standard_normal((count, 2)))

    def typical(self, count: int = 1) -> Latents:
        """Each source's average, with the prior's median scales."""
        ones = np.ones((count, len(self.terms)))
        return Latents(np.broadcast_to(self.averages, ones.shape), ones, ones, np.zeros((count, 2)))

    @property
    def tail_dof(self) -> float:
        return self.error_prior.dof if self.error_prior else NORMAL_DOF

    def scales(self, latents: Latents) -> Floats:
        """τ_offset and τ_tilt: (n, 2)."""
        if self.error_prior is None:
            return np.zeros_like(latents.normal)
        return self.error_prior.scales(latents.normal)

    def variances(self, latents: Latents) -> tuple[Floats, Floats, Floats]:
        """Of each residual (n, E, R): from the noise, the laboratory and the stated error."""
        information = self.precision[latents.component][..., None] ** -2
        scales = self.scales(latents)[:, None, self.kind]
        laboratory = (self.inferred * latents.tail)[..., None] * scales**2 * information
        return latents.noise[..., None], laboratory, self.stated * information

    def weight(self, latents: Latents) -> Floats:
        """Of each residual (n, E, R): its inverse variance."""
        noise, laboratory, stated = self.variances(latents)
        return 1 / (noise + laboratory + stated)

    def nonlinearity(self, theta: Floats) -> Nonlinearity | None:
        if self.is_linear:
            return None
        shape = (len(theta), *self.used.shape)
        result = Nonlinearity(np.zeros(shape), np.zeros((*shape, self.places.shape[1])))
        for index, term in enumerate(self.terms):
            if term.nonlinear:
                value, slope = term.nonlinear(theta[:, term.parameters])
                result.value[:, index, : term.size] = value
                result.slope[:, index, : term.size, : len(term.parameters)] = slope
        return result

    def residual(self, theta: Floats, nonlinearity: Nonlinearity | None, component: Ints) -> Floats:
        """What was measured less what `theta` (n, P) predicts: (n, E, R)."""
        own = theta.take(self.places, axis=1)
        predicted = np.einsum("nerq,neq->ner", self.design.take(component, axis=0), own)
        if nonlinearity:
            whitening = self.whitening.take(component, axis=0)
            predicted += np.einsum("ners,nes->ner", whitening, nonlinearity.value)
        return self.target.take(component, axis=0) - predicted

    def jacobian(self, basis: Floats, nonlinearity: Nonlinearity | None, component: Ints) -> Floats:
        """The predictions' derivatives (n, E, R, P) along the columns of `basis` (P, P)."""
        slopes = self.design.take(component, axis=0)
        if nonlinearity:
            slopes = slopes + self.whitening.take(component, axis=0) @ nonlinearity.slope
        return slopes @ basis[self.places]

    def log_likelihood(self, residual: Floats, weight: Floats, component: Ints) -> Floats:
        """Of each source (n, E), up to a constant."""
        terms = np.einsum("ner,er->ne", np.log(weight) - weight * residual**2, self.used)
        return self.log_scale[component] + terms / 2


# A direction whose singular value is below this fraction of the largest is not measured.
UNMEASURED = 1e-9


class UndeterminedError(ValueError):
    """The sources leave some combination of these parameters free."""

    def __init__(self, parameters: Sequence[int]) -> None:
        super().__init__(f"the sources do not determine the parameters {list(parameters)}")
        self.parameters = parameters


class LaplaceApproximation(NamedTuple):
    """The normal approximation at the mode: θ = centre + basis · z, with z standard normal."""

    centre: Floats  # (P,)
    basis: Floats  # (P, P)

    def theta(self, z: Floats) -> Floats:
        return self.centre + z @ self.basis.T


@dataclass(frozen=True)
class HierarchicalModel:
    """p(θ) ∝ prior(θ) ∫ Πₑ Lₑ(θ, errorₑ) p(errors | τ) p(τ), for P parameters.

    The prior is flat within `bounds`. With `invariant` it is Jeffreys's, flat in what the sources
    measure, which differs only if one is nonlinear.
    """

    terms: Sequence[LikelihoodTerm]
    error_prior: SystematicErrorPrior | None = None
    bounds: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)
    starts: Floats | None = None  # (any, P): where to look for the mode, if a source is nonlinear
    invariant: bool = False
    # (P,): of the log prior. It is 1 where θ is a logarithm, and the prior is flat in exp θ.
    prior_slope: Floats | float = 0.0

    @cached_property
    def stack(self) -> StackedTerms:
        return StackedTerms(self.terms, self.error_prior)

    @property
    def size(self) -> int:
        return 1 + max(int(term.parameters.max()) for term in self.terms)

    def contains(self, theta: Floats) -> Flags:
        return np.all((self.bounds[0] <= theta) & (theta <= self.bounds[1]), axis=-1)

    @cached_property
    def laplace(self) -> LaplaceApproximation:
        """At the mode. Raises `UndeterminedError` if there is none."""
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
        return LaplaceApproximation(start, basis)

    def log_prior(self, theta: Floats, nonlinearity: Nonlinearity | None) -> Floats:
        """At `theta` (n, P), beyond what the sources' densities count."""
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
        count = len(nonlinearity.value)
        typical = self.stack.typical(count)
        jacobian = self.stack.jacobian(self.laplace.basis, nonlinearity, typical.component)
        rows = jacobian * np.sqrt(self.stack.weight(typical))[..., None]
        triangle = np.linalg.qr(rows.reshape(count, -1, self.size), mode="r")
        return np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)

    @property
    def gaps(self) -> Floats:
        """(E,): each source's largest offset or tilt from the mode, in the unit of its error."""
        stack, component = self.stack, self.stack.typical().component
        centre = self.laplace.centre[None]
        (residual,) = stack.residual(centre, stack.nonlinearity(centre), component)
        precision = np.where(stack.inferred, stack.precision[component[0]], 0)
        return np.abs(residual).max(axis=1) * precision

    def linearised(self, theta: Floats) -> "HierarchicalModel":
        """With each nonlinear part replaced by its tangent at `theta` (P,)."""
        if self.stack.is_linear:
            return self
        return replace(self, terms=[term.linearised(theta) for term in self.terms])

    def _least_squares(self, theta: Floats) -> tuple[Floats, Floats]:
        """The typical state's weighted residuals (E·R,), and the predictions' Jacobian."""
        stack, latents = self.stack, self.stack.typical()
        nonlinearity = stack.nonlinearity(theta[None])
        root = np.sqrt(stack.weight(latents))
        residual = root * stack.residual(theta[None], nonlinearity, latents.component)
        jacobian = root[..., None] * stack.jacobian(
            np.eye(self.size), nonlinearity, latents.component
        )
        return residual.ravel(), jacobian.reshape(-1, self.size)

    def _mode(self) -> Floats:
        assert self.starts is not None, "a source that is nonlinear needs starting points"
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
