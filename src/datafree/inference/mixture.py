"""A regression's posterior: the mixture, over designs, of the densities that its intervals presume.

Those are normal, or Student's where σ was fitted. No data set is made.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from datafree.experiment.follow_up import entry_times
from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Regression, Scales, SurvivalFit
from datafree.experiment.statistics import Events
from datafree.inference.cohorts import CohortSpace, Tilted
from datafree.inference.data_sets import DRAWS, Numbers, Posteriors, Sample, Sampler
from datafree.inference.fates import FatesPrior
from datafree.inference.inner import UNBENDING_POINTS, Inner
from datafree.inference.ordinary import Surprise
from datafree.inference.subjects import SubjectsPrior
from datafree.inference.tempering import resample, thinned
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import Data
from datafree.study.schema import DEFAULT_STEPS
from datafree.support.arrays import Floats

# With fewer events than this for each parameter, a fit's normal approximation is rough.
EVENTS_A_PARAMETER = 5


@dataclass(frozen=True)
class MixtureSampler(Sampler):
    space: CohortSpace
    inner: Inner
    far_inputs: Floats  # see `Regression.far_inputs`

    @property
    def allowance(self) -> Floats | float:
        return self.space.allowance

    @property
    def chance_of_dummies(self) -> float:
        return 1 - self.space.prior.groupings[()]

    def surprise(self) -> Surprise:
        return self.space.ordinary()[0].surprise()

    @cached_property
    def _follows_a_ridge(self) -> bool:
        """Whether it is a least-squares fit of a model that is not linear in its parameters."""
        nominal = self.space.prior.nominal
        x, moved = nominal.trial_inputs, nominal.theta + nominal.unit_root.sum(axis=1) / 1000
        is_linear = np.array_equal(
            nominal.gradient(x)[:, 1:], nominal.model.gradient(x, moved)[:, 1:]
        )
        return self.space.prior.family.is_gaussian and not is_linear

    def _numbers(self, designs: Tilted) -> Numbers:
        """Each published number, moved with its quantity's value and standard error."""
        criteria, nominal, fits = self.space.criteria, self.space.prior.nominal, designs.fits
        maps, rows = criteria.maps(), criteria.estimates
        bars, published = len(maps.errors.quantities), criteria.published[: len(rows)]
        aims = np.array([criteria.aims(count)[:bars] for count in fits.counts])
        values = nominal.quantities.values(fits.values.T).T
        centres, ratios = np.zeros(values.shape[1]), np.ones(values.shape)
        centres[maps.centres.quantities] = maps.centres(published)
        ratios[:, maps.errors.quantities] = np.exp(designs.conditions[:, :bars] - aims)
        own, is_located = [row.quantity for row in rows], [not row.is_bar for row in rows]
        estimates = is_located * values[:, own] + ratios[:, own] * (
            published - is_located * centres[own]
        )
        pairs = zip(criteria.statistics, designs.conditions[:, bars:].T, strict=True)
        statistics = [row.unscaled(column) for row, column in pairs]
        return Numbers(np.column_stack([estimates, *statistics]), fits.counts)

    def _along_the_ridge(self, designs: Tilted, standard: Floats) -> Floats:
        """(designs, p, draws), whose predictions lie where a linear model's would; else NaN."""
        nominal, fits = self.space.prior.nominal, designs.fits
        x = nominal.trial_inputs[thinned(len(nominal.trial_inputs), 8 * UNBENDING_POINTS)]
        f = nominal.gradient(x)[:, 0]
        data, draws = Data(x, f, 1.0, nominal.root_weights(x, f)), []
        for values, root, own in zip(fits.values, fits.roots, standard, strict=True):
            lower = np.linalg.qr(root.T)[1].T
            lower *= np.sign(np.diag(lower))
            fit = Fit(values, lower @ lower.T, lower, values, np.nan, np.nan)
            theta, log_volumes = self.inner.place(data, fit, np.linalg.solve(lower, root @ own))
            draws.append(np.where(np.isfinite(log_volumes), theta, np.nan))
        return np.array(draws)

    def _posteriors(self, designs: Tilted, draws: int, rng: np.random.Generator) -> Posteriors:
        prior, fits, p = self.space.prior, designs.fits, self.inner.p
        shape = len(fits.counts), math.ceil(draws / len(fits.counts))
        scales = np.ones(shape)
        if prior.family.is_gaussian:
            unprinted = prior.unprinted_covariates + prior.has_unprinted_intercept
            freedoms = np.maximum(fits.counts - p - unprinted, 1)[:, None]
            scales = np.sqrt(freedoms / rng.chisquare(freedoms, shape))
        standard = scales[:, None] * rng.standard_normal((shape[0], p + 1, shape[1]))
        theta = (
            np.column_stack([fits.values, designs.baselines])[..., None] + designs.roots @ standard
        )
        if self._follows_a_ridge:
            theta[:, :p] = self._along_the_ridge(designs, standard[:, :p])
        theta, noise = np.hstack(list(theta)), (fits.residual_sds[:, None] * scales).ravel()

        inside = self.inner.inside(theta[:p])
        tried = np.where(inside, theta[:p], self.inner.start[:, None])
        outputs = prior.nominal.model.values(np.vstack([fits.x[0], self.far_inputs]), tried)
        undefined = ~prior.family.allows(outputs).all(axis=0)
        kept = resample((inside & ~undefined).astype(float), len(noise), rng)
        ones, shares = np.ones(shape[0], int), undefined.reshape(shape).mean(axis=1)
        return Posteriors(
            theta[:, kept], noise[kept], 1.0 * ones, ones, theta[:, undefined], shares
        )

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        size = math.ceil(self.space.size * math.sqrt(effort) * steps / DEFAULT_STEPS["predictive"])
        prior = replace(self.space.prior, refinement=math.isqrt(effort))
        designs = replace(self.space, prior=prior).sample(max(size, 4), rng)
        record = {"acceptance": min(len(designs.baselines) / size, 1.0)}
        posteriors = self._posteriors(designs, DRAWS, rng)
        return Sample([], designs.fits, record, self._numbers(designs), posteriors)


def mixture_sampler(
    experiment: Regression, nominal: Nominal, inner: Inner, typical: Scales
) -> tuple[MixtureSampler, list[str]]:
    """Also what the result should note of it."""
    criteria, study, notes = experiment.criteria, experiment.study, []
    events = next((row.published for row in criteria.statistics if isinstance(row, Events)), None)
    kind: Callable[..., SubjectsPrior] = SubjectsPrior
    if isinstance(experiment, SurvivalFit):
        time = experiment.layout.names.index(study.time)
        kind = partial(FatesPrior, time=time, follow_up=study.follow_up, entry=entry_times(study))
    prior = kind(
        experiment.family,
        nominal,
        experiment.layout,
        experiment.counts,
        criteria.value_roundings,
        study.unprinted_covariates,
        experiment.has_unprinted_intercept(nominal),
        events,
        typical.noise,
    )
    fitted = criteria.p + study.unprinted_covariates
    if events and events < EVENTS_A_PARAMETER * fitted:
        notes.append(
            f"There are only {events:.0f} events for {fitted} parameters. The result is the normal"
            " approximation that the published intervals presume, and with so few it is rough."
        )
    inner = replace(inner, unbent=True, flat_in_predictions=True)
    space = CohortSpace(prior, criteria).tuned().with_groupings()
    return MixtureSampler(space, inner, experiment.far_inputs(nominal)), notes
