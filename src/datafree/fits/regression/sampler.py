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
from datafree.fits.regression.input_correlations import Cohort
from datafree.fits.regression.printed_covariance import PrintedCorrelations
from datafree.inference.data_posterior import UNBENDING_POINTS, DataPosterior
from datafree.inference.exponential_tilting import ExponentialTilting, TiltedDesigns
from datafree.inference.prior_predictive_check import PredictiveCheck
from datafree.inference.sampler import (
    DRAWS,
    ChainDraws,
    ChainRecord,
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
    """The sampler of a regression: it draws consistent designs, and mixes their posteriors.

        p(θ | summaries) = the mean over designs d of N(θ; θ̂_d, V_d)

    Here θ̂_d is a design's unrounded fitted values, and V_d is the inverse of its information. Where
    the fit estimated σ, Student's t replaces the normal. docs/method/index.md has the method, under
    "A regression".
    """

    prior: CovariatePrior
    solver: ExponentialTilting[CovariateDraws]  # tuned on that prior
    data_posterior: DataPosterior  # gives the parameters' bounds, and follows a curved ridge
    far_inputs: Floats  # inputs beyond the data, at which a draw must keep the model valid too
    printed: PrintedCorrelations | None = None  # of the estimates, where they fix the covariance

    @property
    def allowance(self) -> Floats | float:
        """How far a design may miss each matching condition, beyond the verdict's usual limits."""
        return self.solver.allowance

    @property
    def chance_of_dummies(self) -> float:
        """The posterior probability that some of the 0/1 inputs exclude each other."""
        return 1 - self.prior.groupings[()]

    @property
    def has_printed_covariance(self) -> bool:
        return self.printed is not None

    def predictive_check(self) -> PredictiveCheck:
        """Measure how far the published bars lie from those of ordinary designs."""
        found = self.solver.ordinary()[0].predictive_check()
        return found._replace(widening=1.0) if self.printed else found

    @cached_property
    def _follows_a_ridge(self) -> bool:
        """Whether the posterior may be curved: that of a nonlinear model's least-squares fit."""
        nominal = self.prior.nominal
        x, moved = nominal.trial_inputs, nominal.theta + nominal.unit_factor.sum(axis=1) / 1000
        is_linear = np.array_equal(
            nominal.gradient(x)[:, 1:], nominal.model.gradient(x, moved)[:, 1:]
        )
        return not (self.prior.family.has_link or is_linear)

    def _reproduced(self, designs: TiltedDesigns) -> ReproducedSummaries:
        """The summaries that would have been published from each design.

        A published bar is scaled by the design's standard error over the published one. A value or
        a quantile keeps its distance, in standard errors, from the design's own fitted value.
        """
        summaries, nominal, fits = self.solver.summaries, self.prior.nominal, designs.fits
        maps, rows = summaries.maps(), summaries.estimates
        bars, published = len(maps.errors.quantities), summaries.published[: len(rows)]
        aims = np.array([summaries.aims(size)[:bars] for size in fits.sample_sizes])
        values = nominal.quantities.values(fits.values.T).T
        centres, ratios = np.zeros(values.shape[1]), np.ones(values.shape)
        centres[maps.centres.quantities] = maps.centres(published)
        ratios[:, maps.errors.quantities] = np.exp(designs.conditions[:, :bars] - aims)
        own, is_bar = [row.quantity for row in rows], [row.is_bar for row in rows]
        located = values[:, own] + ratios[:, own] * (published - centres[own])
        estimates = np.where(is_bar, ratios[:, own] * published, located)
        pairs = zip(summaries.statistics, designs.conditions[:, bars:].T, strict=True)
        statistics = [row.unscaled(column) for row, column in pairs]
        return ReproducedSummaries(np.column_stack([estimates, *statistics]), fits.sample_sizes)

    def _along_the_ridge(self, designs: TiltedDesigns, standard: Floats) -> Floats:
        """Turn standard draws into parameters that follow a nonlinear model's curved posterior.

        Each draw is solved for, so that its predictions lie where the linearised model's would.
        This is randomise-then-optimise (Bardsley et al. 2014).

        Args:
            designs: The consistent designs, with their fitted values and covariance factors.
            standard: Standard normal or Student's t draws, (designs, p, draws).

        Returns:
            The parameters (designs, p, draws), which are NaN where no solution was found.
        """
        nominal, fits = self.prior.nominal, designs.fits
        x = nominal.trial_inputs[thinned(len(nominal.trial_inputs), 8 * UNBENDING_POINTS)]
        f = nominal.gradient(x)[:, 0]
        data, draws = Data(x, f, 1.0, nominal.sqrt_weights(x, f)), []
        for values, factor, own in zip(fits.values, fits.covariance_factors, standard, strict=True):
            lower = np.linalg.qr(factor.T)[1].T
            lower *= np.sign(np.diag(lower))
            fit = Fit(values, lower @ lower.T, lower, values, np.nan, np.nan)
            theta, log_volumes = self.data_posterior.parameters_at(
                data, fit, np.linalg.solve(lower, factor @ own)
            )
            draws.append(np.where(np.isfinite(log_volumes), theta, np.nan))
        return np.array(draws)

    def _posterior_draws(
        self, designs: TiltedDesigns, draws: int, rng: np.random.Generator
    ) -> ChainDraws:
        """Draw about so many `draws` from the designs' posteriors, equally many from each.

            θ = θ̂ + s R z,    z ~ N(0, I)

        R is the design's covariance factor. The scale s is 1, or √(ν / χ²_ν) where the fit
        estimated σ with ν degrees of freedom. What rests on a second variance, as between groups,
        gets such a scale of its own. After the p parameters, θ has one more row for the intercept
        that the printed model lacks. Draws outside the bounds, or for which the model is not valid,
        are replaced by copies of others.
        """
        prior, fits, p = self.prior, designs.fits, self.data_posterior.p
        shape = len(fits.sample_sizes), math.ceil(draws / len(fits.sample_sizes))
        scales = np.ones(shape)
        if prior.family.fits_noise:
            unprinted = prior.unprinted_covariates + int(prior.has_unprinted_intercept)
            freedoms = np.maximum(fits.sample_sizes - p - unprinted, 1)[:, None]
            scales = np.sqrt(freedoms / rng.chisquare(freedoms, shape))
        normals = rng.standard_normal((shape[0], p + 1, shape[1]))
        standard, (rotations, fractions, freedoms) = scales[:, None] * normals, designs.split
        if fractions.any():
            second = freedoms[:, None] / rng.chisquare(freedoms[:, None], shape)
            variances = scales[:, None] ** 2 + fractions[..., None] * (second - scales**2)[:, None]
            k = fractions.shape[1]
            standard[:, :k] = rotations @ (np.sqrt(variances) * normals[:, :k])
        centres = np.column_stack([fits.values, designs.baselines])
        theta = centres[..., None] + designs.covariance_factors @ standard
        if self._follows_a_ridge:
            theta[:, :p] = self._along_the_ridge(designs, standard[:, :p])
        theta, noise = np.hstack(list(theta)), (fits.residual_sds[:, None] * scales).ravel()

        inside = self.data_posterior.inside(theta[:p])
        tried = np.where(inside, theta[:p], self.data_posterior.start[:, None])
        outputs = prior.nominal.model.values(np.vstack([fits.x[0], self.far_inputs]), tried)
        undefined = ~prior.family.allows(outputs).all(axis=0)
        kept = resample((inside & ~undefined).astype(float), len(noise), rng)
        return ChainDraws(
            theta=theta[:, kept],
            noise=noise[kept],
            effective_fractions=np.ones(shape[0]),
            stages=np.ones(shape[0], int),
            undefined=theta[:, undefined],
            undefined_fractions=undefined.reshape(shape).mean(axis=1),
        )

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Run one chain: tilt designs to the published numbers, and draw from their posteriors.

        The number of designs grows with `steps`. Both it and the number of support points grow with
        the square root of the `effort`. `sets` is not used, since no data sets are made.
        """
        size = math.ceil(self.solver.size * math.sqrt(effort) * steps / DEFAULT_STEPS["predictive"])
        prior = replace(self.prior, refinement=math.isqrt(effort))
        designs = replace(self.solver, prior=prior).sample(max(size, 4), rng)
        designs = self.printed.imposed(designs, rng) if self.printed else designs
        record = ChainRecord(acceptance=min(len(designs.baselines) / size, 1.0))
        posteriors = self._posterior_draws(designs, DRAWS, rng)
        return SamplerOutput([], designs.fits, record, self._reproduced(designs), posteriors)


def _tuned_solver(
    prior: CovariatePrior, summaries: PublishedSummaries
) -> ExponentialTilting[CovariateDraws]:
    """Tune the solver, and give its prior the probability that another cohort is a guide.

    The tuning ignores that cohort, so that it cannot overrule a published number. Designs that
    follow it are then compared with plain ones, by how far each must be tilted.
    """
    guide = prior.guide
    if not (guide and guide.cohort):
        return ExponentialTilting(prior, summaries).tuned()
    plain = ExponentialTilting(replace(prior, guide=replace(guide, cohort=None)), summaries).tuned()

    def following(cohort: Cohort) -> ExponentialTilting[CovariateDraws]:
        return replace(plain, prior=replace(prior, guide=replace(guide, cohort=cohort)))

    log_ratio = following(guide.cohort._replace(weight=1.0)).log_evidence() - plain.log_evidence()
    return following(guide.cohort.given_evidence(log_ratio))


def mixture_sampler(
    prior: CovariatePrior,
    summaries: PublishedSummaries,
    data_posterior: DataPosterior,
    far_inputs: Floats,
) -> MixtureSampler:
    """Build a regression's sampler: tune the solver, and weigh the prior's discrete choices.

    Those are whether another cohort is a guide, and which 0/1 inputs exclude each other.

    Args:
        prior: The design prior, as yet with no groups of 0/1 inputs.
        summaries: The published numbers that the designs must reproduce.
        data_posterior: The data posterior, which has the bounds on the parameters.
        far_inputs: Inputs beyond the data, at which a draw must keep the model valid too.
    """
    solver = _tuned_solver(prior, summaries)
    assert isinstance(solver.prior, CovariatePrior)
    prior = solver.prior
    if proportions := possible_dummies(prior.input_space):
        ordinary, like = solver.ordinary()

        def log_bars(groupings: list[Grouping]) -> Floats:
            """The log standard errors of one ordinary design, for each way to group its 0/1 inputs.

            The inputs in a group exclude each other. The shape is (groupings, bars).
            """
            copies = prior.with_independent_inputs(like, groupings)
            return solver.untilted_log_bars(copies)[:, solver.informative_bars]

        if ordinary.misses.size:
            groupings = grouping_probabilities(proportions, ordinary, log_bars)
            prior = replace(prior, groupings=groupings)
    data_posterior = replace(data_posterior, unbent=True, flat_in_predictions=True)
    return MixtureSampler(prior, replace(solver, prior=prior), data_posterior, far_inputs)
