"""A regression's posterior: the mixture, over designs, of the densities that its intervals presume.

Those are normal, or Student's where σ was fitted. No data set is made.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.experiment.published_summaries import PublishedSummaries
from datafree.fits.regression.covariate_prior import CovariateDraws, CovariatePrior
from datafree.fits.regression.exclusive_inputs import (
    Grouping,
    grouping_probabilities,
    possible_dummies,
)
from datafree.inference.data_posterior import UNBENDING_POINTS, DataPosterior
from datafree.inference.exponential_tilting import ExponentialTilting, TiltedDesigns
from datafree.inference.prior_predictive_check import PredictiveCheck
from datafree.inference.sampler import (
    DRAWS,
    ChainRecord,
    PosteriorDraws,
    ReproducedSummaries,
    Sampler,
    SamplerOutput,
)
from datafree.inference.tempering import resample, thinned
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import Data
from datafree.study.schema import DEFAULT_STEPS
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class MixtureSampler(Sampler):
    prior: CovariatePrior
    solver: ExponentialTilting[CovariateDraws]  # the solver, on that prior
    data_posterior: DataPosterior
    far_inputs: Floats  # see `Regression.far_inputs`

    @property
    def allowance(self) -> Floats | float:
        return self.solver.allowance

    @property
    def chance_of_dummies(self) -> float:
        return 1 - self.prior.groupings[()]

    def predictive_check(self) -> PredictiveCheck:
        return self.solver.ordinary()[0].predictive_check()

    @cached_property
    def _follows_a_ridge(self) -> bool:
        """Whether it is a least-squares fit of a model that is not linear in its parameters."""
        nominal = self.prior.nominal
        x, moved = nominal.trial_inputs, nominal.theta + nominal.unit_factor.sum(axis=1) / 1000
        is_linear = np.array_equal(
            nominal.gradient(x)[:, 1:], nominal.model.gradient(x, moved)[:, 1:]
        )
        return not (self.prior.family.has_link or is_linear)

    def _numbers(self, designs: TiltedDesigns) -> ReproducedSummaries:
        """Each published number, moved with its quantity's value and standard error."""
        summaries, nominal, fits = self.solver.summaries, self.prior.nominal, designs.fits
        maps, rows = summaries.maps(), summaries.estimates
        bars, published = len(maps.errors.quantities), summaries.published[: len(rows)]
        aims = np.array([summaries.aims(count)[:bars] for count in fits.sample_sizes])
        values = nominal.quantities.values(fits.values.T).T
        centres, ratios = np.zeros(values.shape[1]), np.ones(values.shape)
        centres[maps.centres.quantities] = maps.centres(published)
        ratios[:, maps.errors.quantities] = np.exp(designs.conditions[:, :bars] - aims)
        own, is_located = [row.quantity for row in rows], [not row.is_bar for row in rows]
        estimates = is_located * values[:, own] + ratios[:, own] * (
            published - is_located * centres[own]
        )
        pairs = zip(summaries.statistics, designs.conditions[:, bars:].T, strict=True)
        statistics = [row.unscaled(column) for row, column in pairs]
        return ReproducedSummaries(np.column_stack([estimates, *statistics]), fits.sample_sizes)

    def _along_the_ridge(self, designs: TiltedDesigns, standard: Floats) -> Floats:
        """(designs, p, draws), whose predictions lie where a linear model's would; else NaN."""
        nominal, fits = self.prior.nominal, designs.fits
        x = nominal.trial_inputs[thinned(len(nominal.trial_inputs), 8 * UNBENDING_POINTS)]
        f = nominal.gradient(x)[:, 0]
        data, draws = Data(x, f, 1.0, nominal.sqrt_weights(x, f)), []
        for values, root, own in zip(fits.values, fits.covariance_factors, standard, strict=True):
            lower = np.linalg.qr(root.T)[1].T
            lower *= np.sign(np.diag(lower))
            fit = Fit(values, lower @ lower.T, lower, values, np.nan, np.nan)
            theta, log_volumes = self.data_posterior.parameters_at(
                data, fit, np.linalg.solve(lower, root @ own)
            )
            draws.append(np.where(np.isfinite(log_volumes), theta, np.nan))
        return np.array(draws)

    def _posteriors(
        self, designs: TiltedDesigns, draws: int, rng: np.random.Generator
    ) -> PosteriorDraws:
        prior, fits, p = self.prior, designs.fits, self.data_posterior.p
        shape = len(fits.sample_sizes), math.ceil(draws / len(fits.sample_sizes))
        scales = np.ones(shape)
        if prior.family.fits_noise:
            unprinted = prior.unprinted_covariates + prior.has_unprinted_intercept
            freedoms = np.maximum(fits.sample_sizes - p - unprinted, 1)[:, None]
            scales = np.sqrt(freedoms / rng.chisquare(freedoms, shape))
        standard = scales[:, None] * rng.standard_normal((shape[0], p + 1, shape[1]))
        theta = (
            np.column_stack([fits.values, designs.baselines])[..., None]
            + designs.covariance_factors @ standard
        )
        if self._follows_a_ridge:
            theta[:, :p] = self._along_the_ridge(designs, standard[:, :p])
        theta, noise = np.hstack(list(theta)), (fits.residual_sds[:, None] * scales).ravel()

        inside = self.data_posterior.inside(theta[:p])
        tried = np.where(inside, theta[:p], self.data_posterior.start[:, None])
        outputs = prior.nominal.model.values(np.vstack([fits.x[0], self.far_inputs]), tried)
        undefined = ~prior.family.allows(outputs).all(axis=0)
        kept = resample((inside & ~undefined).astype(float), len(noise), rng)
        ones, shares = np.ones(shape[0], int), undefined.reshape(shape).mean(axis=1)
        return PosteriorDraws(
            theta[:, kept], noise[kept], 1.0 * ones, ones, theta[:, undefined], shares
        )

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        size = math.ceil(self.solver.size * math.sqrt(effort) * steps / DEFAULT_STEPS["predictive"])
        prior = replace(self.prior, refinement=math.isqrt(effort))
        designs = replace(self.solver, prior=prior).sample(max(size, 4), rng)
        record = ChainRecord(acceptance=min(len(designs.baselines) / size, 1.0))
        posteriors = self._posteriors(designs, DRAWS, rng)
        return SamplerOutput([], designs.fits, record, self._numbers(designs), posteriors)


def mixture_sampler(
    prior: CovariatePrior,
    summaries: PublishedSummaries,
    data_posterior: DataPosterior,
    far_inputs: Floats,
) -> MixtureSampler:
    """Tune exponential tilting on `prior`, and learn which 0/1 inputs exclude each other."""
    solver = ExponentialTilting(prior, summaries).tuned()
    if parts := possible_dummies(prior.input_space):
        ordinary, like = solver.ordinary()

        def log_bars(groupings: list[Grouping]) -> Floats:
            return solver.untilted_log_bars(prior.with_independent_inputs(like, groupings))

        if ordinary.misses.size:
            prior = replace(prior, groupings=grouping_probabilities(parts, ordinary, log_bars))
    data_posterior = replace(data_posterior, unbent=True, flat_in_predictions=True)
    return MixtureSampler(prior, replace(solver, prior=prior), data_posterior, far_inputs)
