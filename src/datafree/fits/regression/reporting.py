"""What a regression adds to its result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from datafree.experiment.estimates import FIT_LIMIT
from datafree.fits.regression.absolute_risk import absolute_risk
from datafree.fits.regression.contrasts import LevelPredictions, coefficients, contrasts
from datafree.fits.regression.crude_estimates import CrudeError, CrudeValue
from datafree.fits.regression.sampler import MixtureSampler
from datafree.inference.exponential_tilting import TILTING
from datafree.inference.problem import Problem
from datafree.inference.reporting import PooledFit, Reporting
from datafree.inference.tempering import resample
from datafree.posterior.single import Posterior, SimilarSubjects
from datafree.study.schema import BaselineSurvival


def _overruled_crude_estimates(posterior: Posterior, problem: Problem) -> Iterator[str]:
    """Mark the crude estimates that the designs are far from, and yield their parameters' names."""
    for row, check in zip(problem.summaries.rows, posterior.summaries, strict=True):
        if isinstance(row, CrudeValue | CrudeError):
            low, high = (row.scaled(row.published + sign * row.rounding) for sign in (-1, 1))
            miss = max(low - row.scaled(check.achieved), row.scaled(check.achieved) - high)
            if miss > FIT_LIMIT + TILTING.allowed_scatters * row.misfit:
                check.agrees = False
                yield row.subject


def add_similar_subjects(posterior: Posterior, problem: Problem) -> None:
    """Say in the result how well another cohort suited the published bars, if one was given."""
    assert isinstance(problem.sampler, MixtureSampler)
    guide = problem.sampler.prior.guide
    if guide and (cohort := guide.cohort):
        posterior.similar_subjects = SimilarSubjects(
            subjects=cohort.subjects, likelihood_ratio=cohort.likelihood_ratio, weight=cohort.weight
        )
        posterior.notes = [*posterior.notes, posterior.similar_subjects.in_words()]


@dataclass(frozen=True)
class RegressionReporting(Reporting):
    """A regression's own keys of the result: its coefficients, its contrasts, and any risk."""

    baseline_survival: BaselineSurvival | None = None

    def add_to_result(
        self, posterior: Posterior, problem: Problem, fit: PooledFit, rng: np.random.Generator
    ) -> None:
        """Set the result's `coefficients`, its `contrasts`, and a Cox fit's `absolute_risk`."""
        pool, nominal = fit.pool, problem.nominal
        draws = pool.theta[:, resample(pool.weights, len(pool.weights), rng)]
        theta = draws[: nominal.p]
        posterior.coefficients = coefficients(problem)
        predict = partial(LevelPredictions.of_fit, problem, fit.covariance, theta)
        posterior.contrasts = contrasts(problem, predict)
        add_similar_subjects(posterior, problem)
        if names := dict.fromkeys(_overruled_crude_estimates(posterior, problem)):
            posterior.notes.append(
                "No subjects give both the adjusted numbers and the crude estimate of"
                f" {', '.join(names)}, so that was overruled. Check that it is of the same"
                " subjects, with its term alone in the model; if not, leave `crude` out."
            )
        if self.baseline_survival:
            assert isinstance(problem.sampler, MixtureSampler)
            solver = problem.sampler.solver
            offsets = np.linalg.inv(nominal.unit_factor) @ (theta - nominal.theta[:, None])
            with np.errstate(all="ignore"):
                designs = solver.pilot(solver.size, rng)[2]
                posterior.absolute_risk = absolute_risk(
                    self.baseline_survival, designs, offsets, problem.natural(theta), draws[-1], rng
                )
