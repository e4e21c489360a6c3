"""What a combination of bare estimates adds to the usual one: weights, τ, I² and a prediction.

Several outcomes also need a model of their own. An offset and a tilt describe the errors of one
curve, but outcomes have no unit in common, so each gets its own τ.
"""

from typing import NamedTuple, Self

import numpy as np

from datafree.combine.random_effects import Evidence, RandomEffects
from datafree.combine.sampling import PosteriorDraws
from datafree.combine.study_model import StudyModel
from datafree.inference.tempering import effective_size, resample
from datafree.posterior.parts import INTERVAL_LEVELS, Quantiles, by_level
from datafree.posterior.pooled import Estimate, Heterogeneity, PooledEstimate, study_weights
from datafree.support.arrays import Floats, Ints

DRAWS = 20_000
MOST_OUTCOMES = 6  # with 21 entries in their covariance between studies
LEAST_DOF = 3  # with fewer, Student's t has no variance


class BareEstimates(NamedTuple):
    """The estimates of E experiments that each measured some of the P parameters directly."""

    names: list[str]
    parameters: list[Ints]
    values: list[Floats]  # in the combination's coordinates
    covariances: list[Floats]

    @classmethod
    def of(cls, study_model: StudyModel) -> Self | None:
        """Gather a combination's estimates, or give None unless all its experiments are bare."""
        experiments = study_model.experiments
        terms = study_model.model.terms[: len(experiments)]
        if len(terms) < 2 or not all(each.is_bare for each in experiments):
            return None
        if any(term.nonlinear for term in terms):
            return None
        covariances = []
        for term in terms:
            widening = 1 / (1 - 2 / np.maximum(term.dof, LEAST_DOF))
            covariances.append(np.tensordot(term.weights * widening, term.covariance, 1))
        values = [term.weights @ term.location for term in terms]
        return cls([t.name for t in terms], [t.parameters for t in terms], values, covariances)

    def measuring(self, parameter: int) -> tuple[Ints, Floats, Floats]:
        """The experiments that estimated one parameter, with their values and standard errors."""
        found = [
            (index, self.values[index][at], self.covariances[index][at, at] ** 0.5)
            for index, own in enumerate(self.parameters)
            for at in np.flatnonzero(own == parameter)
        ]
        indices, values, errors = map(np.array, zip(*found, strict=True))
        return indices, values, errors


class BetweenStudies(NamedTuple):
    """Weighted draws of the variance that heterogeneity adds to the estimates of one parameter."""

    weights: Floats  # (n,)
    variances: Floats  # (n, S), or (n, 1) if that is alike for all the studies
    taus: Floats  # (n,): the sd of the studies' true values
    prediction: Estimate | None  # None if the heterogeneity was not inferred


class OutcomeModel(NamedTuple):
    """The multivariate meta-analysis of several outcomes, each with a τ of its own."""

    study_model: StudyModel
    bare: BareEstimates
    posterior: RandomEffects

    @classmethod
    def of(cls, study_model: StudyModel) -> Self | None:
        """Pool several outcomes, or give None if the study is for the usual model.

        It is, unless its estimates are bare, some are of several outcomes, and it states no prior,
        bound or systematic error.
        """
        bare, size = BareEstimates.of(study_model), len(study_model.names)
        if bare is None or max(map(len, bare.parameters)) == 1 or size > MOST_OUTCOMES:
            return None
        has_more = any(e.prior or np.isfinite(e.bounds).any() for e in study_model.shared.values())
        systematic = [each.systematic for each in study_model.experiments]
        if has_more or any(each.stated or not each.inferred for each in systematic):
            return None
        matrices = [np.eye(size)[own] for own in bare.parameters]
        evidence = Evidence.of(matrices, bare.values, bare.covariances)
        return cls(study_model, bare, RandomEffects(evidence))

    def draws(self, rng: np.random.Generator) -> PosteriorDraws:
        """Draw the mean outcomes. There are no offsets or tilts."""
        posterior = self.posterior
        nodes = rng.permutation(resample(posterior.weights, DRAWS, rng))
        normals = rng.standard_normal((DRAWS, posterior.means.shape[1]))
        moves = np.matvec(np.linalg.cholesky(posterior.covariances[nodes]), normals)
        return PosteriorDraws(
            theta=posterior.means[nodes] + moves,
            scales=np.zeros((DRAWS, 2)),
            offsets=np.full((DRAWS, len(self.bare.names)), np.nan),
            effective_size=effective_size(posterior.weights),
            converged=True,
        )

    def without_each(self) -> list[Quantiles]:
        """The outcomes' quantiles with each experiment left out in turn, in natural units."""
        mixtures = map(self.posterior.without, range(len(self.bare.names)))
        tables = (np.array(list(map(each.quantile, INTERVAL_LEVELS))) for each in mixtures)
        return [by_level(self.study_model.transform.natural(table)) for table in tables]

    def between_studies(self, parameter: int) -> BetweenStudies:
        """The posterior of how far the studies differ in one outcome."""
        posterior, row = self.posterior, np.eye(len(self.study_model.names))[parameter]
        variances = posterior.between[:, parameter, parameter]
        prediction = Estimate.of(posterior.along(row, of_new_study=True))
        return BetweenStudies(posterior.weights, variances[:, None], variances**0.5, prediction)


def _of_offsets(
    study_model: StudyModel,
    draws: PosteriorDraws,
    indices: Ints,
    rng: np.random.Generator,
) -> BetweenStudies:
    """The heterogeneity of the experiments at `indices`, from the usual model's Student offsets.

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

    It is empty for any other combination, and for outcomes that were given offsets and tilts.
    """
    bare, pooled = BareEstimates.of(study_model), {}
    if bare is None or not (outcomes or max(map(len, bare.parameters)) == 1):
        return {}
    for parameter, name in enumerate(study_model.names):
        indices, values, errors = bare.measuring(parameter)
        if outcomes:
            between = outcomes.between_studies(parameter)
        else:
            between = _of_offsets(study_model, draws, indices, rng)
        weights = study_weights(errors**2 + between.variances, between.weights)
        heterogeneity = None
        if between.prediction and len(indices) > 1:
            heterogeneity = Heterogeneity.of(
                values, errors, between.taus, between.weights, between.prediction
            )
        pooled[name] = PooledEstimate(
            logarithmic=study_model.transform.logarithmic[parameter],
            weights={bare.names[at]: each for at, each in zip(indices, weights, strict=True)},
            heterogeneity=heterogeneity,
        )
    return pooled
