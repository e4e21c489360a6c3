"""The meta-analysis of bare estimates: each one's weight, their τ and I², and a prediction.

Estimates of one parameter are combined like any experiments, by `HierarchicalModel`. That gives all
parameters one scale of systematic error. Several outcomes have no unit in common, so they are
pooled by `RandomEffects`, in which each has its own τ.
"""

from typing import NamedTuple, Self

import numpy as np

from datafree.combine.random_effects import Evidence, RandomEffects
from datafree.combine.sampling import DRAWS, PosteriorDraws
from datafree.combine.study_model import StudyModel
from datafree.inference.sampler import LEAST_EFFECTIVE_DRAWS
from datafree.inference.tempering import effective_size, resample
from datafree.posterior.parts import INTERVAL_LEVELS, Quantiles, by_level
from datafree.posterior.pooled import BetweenStudies, Estimate, PooledEstimate
from datafree.support.arrays import Floats, Ints

MOST_OUTCOMES = 6  # with 21 entries in their covariance between studies
LEAST_DOF = 3  # with fewer, Student's t has no variance


def _are_bare(study_model: StudyModel) -> bool:
    """Whether a combination is of several experiments, all of which are bare estimates."""
    experiments = study_model.experiments
    return len(experiments) > 1 and all(each.is_bare for each in experiments)


class BareEstimates(NamedTuple):
    """The estimates of E experiments that each measured some of the P parameters directly."""

    names: list[str]
    parameters: list[Ints]
    values: list[Floats]  # in the combination's coordinates
    covariances: list[Floats]  # as the bars give them
    widenings: list[Floats]  # by which Student's t makes each one's variance larger

    @classmethod
    def of(cls, study_model: StudyModel) -> Self | None:
        """Gather a combination's estimates, or give None unless all its experiments are bare."""
        terms = study_model.model.terms[: len(study_model.experiments)]
        if not _are_bare(study_model) or any(term.nonlinear for term in terms):
            return None
        return cls(
            names=[term.name for term in terms],
            parameters=[term.parameters for term in terms],
            values=[term.weights @ term.location for term in terms],
            covariances=[np.tensordot(term.weights, term.covariance, 1) for term in terms],
            widenings=[t.weights @ (1 / (1 - 2 / np.maximum(t.dof, LEAST_DOF))) for t in terms],
        )

    def measuring(self, parameter: int) -> tuple[Ints, Floats, Floats]:
        """The experiments that estimated one parameter, with their values and standard errors."""
        found = [
            (index, self.values[index][at], self.covariances[index][at, at] ** 0.5)
            for index, own in enumerate(self.parameters)
            for at in np.flatnonzero(own == parameter)
        ]
        indices, values, errors = map(np.array, zip(*found, strict=True))
        return indices, values, errors


class OutcomeModel(NamedTuple):
    """The multivariate meta-analysis of several outcomes, each with a τ of its own."""

    study_model: StudyModel
    bare: BareEstimates
    posterior: RandomEffects

    @classmethod
    def of(cls, study_model: StudyModel) -> Self | None:
        """Pool a combination's several outcomes, or give None if it is not one of those.

        Its estimates must be bare, and either share experiments or each be repeated. It may state
        no prior or systematic error, and no bounds that shut out the outcomes' means.
        """
        bare, size = BareEstimates.of(study_model), len(study_model.names)
        if bare is None or not 1 < size <= MOST_OUTCOMES:
            return None
        repeats = np.bincount(np.concatenate(bare.parameters), minlength=size)
        if max(map(len, bare.parameters)) == 1 and repeats.min() < 2:
            return None
        systematic = [each.systematic for each in study_model.experiments]
        has_prior = any(each.prior for each in study_model.shared.values())
        if has_prior or any(each.stated or not each.inferred for each in systematic):
            return None
        matrices = [np.eye(size)[own] for own in bare.parameters]
        covariances = list(map(np.multiply, bare.widenings, bare.covariances))
        posterior = RandomEffects(Evidence.of(matrices, bare.values, covariances))
        is_inside = study_model.model.contains(posterior.weights @ posterior.means)
        return cls(study_model, bare, posterior) if is_inside else None

    def draws(self, rng: np.random.Generator) -> PosteriorDraws:
        """Draw the mean outcomes, within their bounds. There are no offsets or tilts."""
        posterior = self.posterior
        nodes = resample(posterior.weights, DRAWS, rng)
        normals = rng.standard_normal((DRAWS, posterior.means.shape[1]))
        moves = np.matvec(np.linalg.cholesky(posterior.covariances[nodes]), normals)
        theta = posterior.means[nodes] + moves
        inside = self.study_model.model.contains(theta)
        return PosteriorDraws(
            theta=theta[rng.permutation(resample(inside.astype(float), DRAWS, rng))],
            scales=np.zeros((DRAWS, 2)),
            offsets=np.full((DRAWS, len(self.bare.names)), np.nan),
            effective_size=min(effective_size(posterior.weights), inside.sum()),
            converged=inside.sum() >= LEAST_EFFECTIVE_DRAWS,
        )

    def without_each(self) -> list[Quantiles]:
        """The outcomes' quantiles with each experiment left out in turn, in natural units."""
        mixtures = map(self.posterior.without, range(len(self.bare.names)))
        tables = (np.array(list(map(each.quantile, INTERVAL_LEVELS))) for each in mixtures)
        return [by_level(self.study_model.transform.natural(table)) for table in tables]


def _of_offsets(
    study_model: StudyModel,
    draws: PosteriorDraws,
    indices: Ints,
    rng: np.random.Generator,
) -> BetweenStudies:
    """The heterogeneity of the experiments at `indices`, from their Student offsets.

    An experiment's variance is τ² times a multiplier, which is drawn given its offset. That is how
    an outlier loses weight.
    """
    model = study_model.model
    terms, dof = [model.terms[index] for index in indices], model.stack.error_dof
    units = np.array([abs(term.averaged().offset.item()) for term in terms])
    inferred, stated = model.stack.inferred[indices], model.stack.stated[indices, 0]
    scales, offsets = draws.scales[:, :1], draws.offsets[:, indices]
    unknown = (dof * scales**2 + offsets**2) / rng.chisquare(dof + 1, offsets.shape)
    weights, scale = np.full(len(scales), 1 / len(scales)), scales[:, 0] * np.median(units)
    new = draws.theta[:, terms[0].parameters[0]] + scale * rng.standard_t(dof, len(scale))
    return BetweenStudies(
        weights=weights,
        variances=(inferred * unknown + stated) * units**2,
        taus=scale * np.sqrt(dof / (dof - 2)),
        prediction=Estimate.of_draws(new, weights) if inferred.all() else None,
    )


def pooled_estimates(
    study_model: StudyModel,
    draws: PosteriorDraws,
    outcomes: OutcomeModel | None,
    rng: np.random.Generator,
) -> dict[str, PooledEstimate]:
    """The weights and heterogeneity of each parameter that several bare estimates measure.

    It is empty for any other combination, and where parameters share a scale of systematic error.
    """
    bare, pooled = BareEstimates.of(study_model), {}
    if bare is None or not (outcomes or len(study_model.names) == 1):
        return {}
    for parameter, name in enumerate(study_model.names):
        indices, values, errors = bare.measuring(parameter)
        if outcomes:
            between = outcomes.posterior.between_studies(parameter)
        else:
            between = _of_offsets(study_model, draws, indices, rng)
        weights = between.study_weights(errors)
        pooled[name] = PooledEstimate(
            logarithmic=study_model.transform.logarithmic[parameter],
            weights={bare.names[at]: each for at, each in zip(indices, weights, strict=True)},
            heterogeneity=between.heterogeneity(values, errors),
        )
    return pooled


def notes_on_bare_estimates(study_model: StudyModel, is_pooled: bool) -> list[str]:
    """Say why a combination of bare estimates has no τ of its own for each parameter, if so."""
    if is_pooled or not (_are_bare(study_model) and study_model.model.error_prior):
        return []
    if BareEstimates.of(study_model) is None:
        return [
            "Some estimates are ratios with a factor and some have a ±, so there is no τ or I². To"
            " have those, give each one's logarithm."
        ]
    return [
        "All the parameters share one scale of systematic error, which suits only those of one"
        f" unit. Up to {MOST_OUTCOMES} repeated outcomes each get their own, if the study has no"
        " `prior` or stated `systematic` error."
    ]
