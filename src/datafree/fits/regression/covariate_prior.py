"""The design prior of a regression: a distribution of its subjects' covariates.

A design is some hundreds of support points, each of which stands for a fraction of the subjects, so
its cost does not grow with the sample size. The inputs follow a Gaussian copula with a random
correlation matrix, and each `Input` turns its latent normal variable into values. Covariates that
were not printed are further latent normals, with random coefficients.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.family import SupportPoints
from datafree.experiment.inputs import Input, SubjectValues
from datafree.fits.regression.exclusive_inputs import Grouping, as_one_factor
from datafree.fits.regression.input_correlations import CorrelationGuide
from datafree.inference.tilting_prior import (
    EFFECT,
    LOG_POINTS,
    NUISANCE,
    ORIGIN,
    SHIFT,
    UNKNOWNS,
    PriorDesigns,
    TiltingPrior,
)
from datafree.support.arrays import Flags, Floats
from datafree.support.moments import correlation, scatter_matrix, with_covariance
from datafree.support.randomness import StratifiedDraws, log_uniform, stream, wishart_factors


@dataclass(frozen=True)
class CovariateSettings:
    """The constants of the prior on a regression's covariates."""

    # A design needs enough support points to resolve the covariates, and for a tilt to act on.
    least_support_points: int = 256
    support_points_a_parameter: int = 40
    # More unprinted covariates than these add nothing that the printed numbers could tell.
    most_covariates: int = 3
    # The fraction by which correlations among the inputs inflate a variance. Each design draws it
    # log-uniformly between these limits, so that both weak and strong correlations occur.
    inflation: tuple[float, float] = (0.02, 1.0)
    # The sd of the unprinted covariates' joint effect on f, drawn likewise; in σ for least squares.
    unprinted_effect: tuple[float, float] = (0.2, 1.5)
    # Continuous inputs mostly rise together: their mean correlation is this many of its sds. In
    # public data, three in five weak correlations are positive, and nine in ten strong ones.
    mean_correlation: float = 1.2
    # An input of which nothing is known need not be centred. Its mean lies a lognormal number of
    # sds from zero, with this median and this sd of the logarithm, and is mostly positive.
    unknown_mean_median: float = 1.5
    unknown_mean_log_sd: float = 0.9
    chance_of_positive_mean: float = 0.9
    # The bars of a risk of 10% are those of one of 90%. Where the events were not printed, this is
    # the chance that most subjects had one.
    chance_of_common_outcome: float = 0.3
    # How freely the solver may move a design's unknowns from where they were drawn, as prior sds:
    shift_sd: float = 2.0  # the mean of f, where the printed values leave it open
    origin_sd: float = 1.0  # the logarithm of a factor on the unknown means
    effect_sd: float = 1.0  # the logarithm of a factor on the unprinted covariates' effects


PRIOR = CovariateSettings()


class CovariateDraws(NamedTuple):
    """The random choices behind a batch of designs, from which `CovariatePrior` builds them."""

    latent: Floats  # (designs, inputs + covariates, support points): the copula's normal variables
    seed: int  # for what is unknown of each input's marginal distribution
    offsets: Floats  # (designs, p): the unrounded fitted values less the printed ones
    effects: Floats  # (designs, covariates): the coefficients of the unprinted covariates
    means: Floats  # (designs, inputs + covariates): in sds; zero unless the mean is unknown
    uniforms: Floats  # (3, designs, support points): uniform draws, for times of entry and failure
    unknowns: Floats  # (designs, unknowns): what the solver finds besides the design weights
    groupings: list[Grouping]  # for each design, the 0/1 inputs that exclude each other

    def with_unknowns(self, unknowns: Floats) -> Self:
        """Copy these draws of designs, with new values of the solver's other unknowns.

        Those are what it finds besides the design weights, such as the sample size.
        """
        return self._replace(unknowns=unknowns)


@dataclass(frozen=True)
class CovariatePrior(TiltingPrior[CovariateDraws]):
    """The design prior of a regression: a Gaussian copula over the subjects' covariates.

    Each design draws a correlation matrix C, and then for each support point

        z ~ N(0, C),    xⱼ = Fⱼ⁻¹(Φ(zⱼ)),    f = model(x, θ) + γᵀu

    Here Fⱼ is input j's marginal distribution, θ is the fitted values before rounding, and u is the
    part of z that stands for unprinted covariates, with the coefficients γ. docs/method/index.md
    has the method, under "A regression".
    """

    roundings: Floats  # (p,): the rounding of each printed value
    unprinted_covariates: int  # how many the fit was adjusted for
    noise: float  # the σ with which an unweighted fit would have about the published bars
    guide: CorrelationGuide | None = None  # what is known of the inputs' correlations
    refinement: int = 1  # how many times the usual number of support points
    groupings: dict[Grouping, float] = field(default_factory=lambda: {(): 1.0})  # their chances

    @property
    def covariates(self) -> int:
        """How many covariates each design simulates for those that the fit had but did not print.

        It is their number, up to a limit.
        """
        return min(self.unprinted_covariates, PRIOR.most_covariates)

    @property
    def is_fixed(self) -> bool:
        """Whether every subject's inputs and weight are known, so that there is only one design."""
        return not (self.input_space.latent_columns or self.covariates)

    @property
    def has_correlations(self) -> bool:
        """Whether the designs have random covariates, whose correlations the solver can adjust."""
        return not self.is_fixed

    @cached_property
    def support_size(self) -> int:
        """The number of support points in a design: a multiple of the number of known settings."""
        settings = len(self.input_space.settings)
        return settings * math.ceil(self.refinement * self.wanted_support / settings)

    @property
    def wanted_support(self) -> int:
        """The fewest support points that resolve the covariates, at the usual effort."""
        parameters = self.nominal.p + self.covariates
        return max(PRIOR.least_support_points, PRIOR.support_points_a_parameter * parameters)

    @cached_property
    def _has_unknown_mean(self) -> Flags:
        """Whether each input, and then each unprinted covariate, has an unknown mean that matters.

        An unprinted intercept absorbs the means of the unprinted covariates.
        """
        of_inputs = [not each.is_described for each in self.input_space.inputs]
        return np.array(of_inputs + [not self.has_unprinted_intercept] * self.covariates)

    @property
    def has_free_mean_f(self) -> bool:
        """Whether the printed values leave open the subjects' mean of the linear predictor f."""
        may_lie_anywhere = bool(self._has_unknown_mean.any()) and self.events is None
        return self.has_unprinted_intercept or bool(self.covariates) or may_lie_anywhere

    @cached_property
    def _mean_slopes(self) -> Floats:
        """The gradient of the linear predictor in the parameters, averaged over an even design.

        It says how a change in the fitted values moves the subjects' mean linear predictor.
        """
        return self.nominal.gradient(self.nominal.trial_inputs)[:, 1:].mean(axis=0)

    @cached_property
    def _rounding_of_mean_f(self) -> tuple[float, Floats]:
        """How uncertain the subjects' mean linear predictor is, as the printed values are rounded.

        Returns:
            The sd of that mean, with each value uniform within its rounding; and the likeliest
            change of the values (p,) that raises the mean by 1.
        """
        spread = self.roundings**2 / 3 * self._mean_slopes
        variance = float(spread @ self._mean_slopes)
        return np.sqrt(variance), spread / (variance or 1.0)

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The prior sd of each unknown that exponential tilting finds besides the design weights.

        In order they are a shift of the linear predictor, the family's nuisance parameter, the log
        sample size, and the log factors on the covariates' unknown means, on the effects of
        unprinted covariates and on any random effects. An sd of zero holds that unknown fixed.
        """
        logs = np.log(self.size_prior.sizes)
        shift = PRIOR.shift_sd if self.has_free_mean_f else self._rounding_of_mean_f[0]
        return np.array(
            [
                0.0 if self.family.fits_noise or shift < 1e-3 else shift,
                self.family.nuisance_sd,
                np.sqrt(np.cov(logs, aweights=self.size_prior.probabilities, ddof=0)),
                PRIOR.origin_sd if self._has_unknown_mean.any() else 0.0,
                PRIOR.effect_sd if self.covariates else 0.0,
                0.0,
            ]
        )

    def _draw_latent(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw the latent normals of a Gaussian copula for the covariates of `size` designs.

        Each design has its own random correlation matrix.

        The k variables of a design have exactly the correlations of the matrix

            W + ℓ ℓᵀ,    W ~ Wishart(I, ν),    ν = k + 1 + max(k − 1, 1) / inflation

        where the loadings ℓ of one common factor make the continuous inputs rise together. Known
        inputs come first in the Cholesky factor, so that the others are correlated with their
        listed values.

        Returns:
            The latent variables, (designs, inputs + covariates, support points).
        """
        free = np.append(self.input_space.free, np.ones(self.covariates, bool))
        order, k = np.argsort(free, kind="stable"), len(free)
        normal = rng.standard_normal((size, k, self.support_size))
        known = self.input_space.known(self.support_size).T[~self.input_space.free]
        # A little scatter stays, since known inputs may be constant or determine each other.
        normal[:, : len(known)] *= 1e-3
        normal[:, : len(known)] += known / np.maximum(known.std(axis=1, keepdims=True), 1e-6)
        normal -= normal.mean(axis=-1, keepdims=True)
        white = np.linalg.inv(np.linalg.cholesky(normal @ normal.mT / self.support_size)) @ normal

        freedom = k + 1 + max(k - 1, 1) / log_uniform(PRIOR.inflation, StratifiedDraws(rng, size))
        factor = wishart_factors(freedom, k, rng)
        is_continuous = [not each.levels.size for each in self.input_space.inputs]
        is_loaded = np.array(is_continuous + [False] * self.covariates)[order]
        loading = np.sqrt(PRIOR.mean_correlation * np.sqrt(freedom))
        loadings = np.where(is_loaded, loading[:, None], 0.0)
        covariance = factor @ factor.mT + loadings[:, None] * loadings[..., None]
        return (np.linalg.cholesky(correlation(covariance)) @ white)[:, np.argsort(order)]

    def draw(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        """Draw from the design prior all the random numbers that define `size` regression designs.

        They include starting values for what the solver finds besides the design weights. `build`
        turns them into support points.
        """
        drawn = self._unguided(size, rng)
        return self._guided(drawn, self.guide, rng) if self.guide else drawn

    def _unguided(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        """Draw the random choices behind `size` designs, with no regard to known correlations."""
        choices, shape = StratifiedDraws(rng, size), (size, len(self._has_unknown_mean))
        logs = PRIOR.unknown_mean_log_sd * rng.standard_normal(shape)
        means = np.where(self._has_unknown_mean, PRIOR.unknown_mean_median, 0) * np.exp(logs)
        means *= np.where(rng.random(shape) < PRIOR.chance_of_positive_mean, 1, -1)
        effects = rng.standard_normal((size, self.covariates)) / np.sqrt(self.covariates or 1)
        effects *= log_uniform(PRIOR.unprinted_effect, choices)[:, None]
        effects *= self.noise if self.family.fits_noise else 1.0
        uniforms = rng.random((3, size, self.support_size))
        uniforms[-1] = choices.uniform()[:, None]  # The last is one number for the whole design.

        unknowns = np.zeros((size, len(UNKNOWNS)))
        sample_sizes = self.size_prior.sizes[self.size_prior.draw(size, rng)]
        unknowns[:, LOG_POINTS] = np.log(sample_sizes)
        if self.family.fits_noise:
            unknowns[:, NUISANCE] = np.log(self.noise)
        elif self.has_free_mean_f:
            # Start the mean of f at the log event rate, as printed or as the bars imply.
            events = self.events or self.size_prior.median / self.noise**2
            unknowns[:, SHIFT] = np.log(np.minimum(events / sample_sizes, self.family.most_events))
            if self.family.is_symmetric and self.events is None:
                unknowns[choices.uniform() < PRIOR.chance_of_common_outcome, SHIFT] *= -1
        offsets = np.column_stack([2 * choices.uniform() - 1 for _ in self.roundings])
        seed = int(rng.integers(2**32))
        latent = self._draw_latent(size, rng)
        options, probabilities = list(self.groupings), list(self.groupings.values())
        picks = StratifiedDraws(stream(seed, "groupings"), size)
        groupings = [options[k] for k in picks.pick(range(len(options)), probabilities)]
        offsets *= self.roundings
        return CovariateDraws(latent, seed, offsets, effects, means, uniforms, unknowns, groupings)

    def _recorrelated(self, latent: Floats, correlations: Floats) -> Floats:
        """Mix each design's latent normals linearly, so that they have these correlations.

        Known inputs come first in the Cholesky factors, so that their own normals change least.
        """
        free = np.append(self.input_space.free, np.ones(self.covariates, bool))
        order = np.argsort(free, kind="stable")
        centred = latent[:, order] - latent[:, order].mean(axis=-1, keepdims=True)
        return with_covariance(centred, correlations[:, order][..., order])[:, np.argsort(order)]

    def _guided(
        self, drawn: CovariateDraws, guide: CorrelationGuide, rng: np.random.Generator
    ) -> CovariateDraws:
        """Give drawn designs about the correlations between inputs that the `guide` knows of."""

        def columns(correlations: Floats) -> tuple[Floats, Floats, Floats]:
            """The latent normals with these correlations, their inputs, and the design weights."""
            latent = self._recorrelated(drawn.latent, correlations)
            return latent, *self._inputs(drawn._replace(latent=latent), drawn.means)

        own = correlation(scatter_matrix(drawn.latent - drawn.latent.mean(-1, keepdims=True)))
        correlations = guide.latent_correlations(own, columns, rng)
        return drawn._replace(latent=self._recorrelated(drawn.latent, correlations))

    def with_independent_inputs(
        self, like: CovariateDraws, groupings: list[Grouping]
    ) -> CovariateDraws:
        """Make copies of one design that differ only in which 0/1 inputs exclude each other.

        Each of the `groupings` says which inputs are the dummies of one factor, and gets one copy
        of the first design of `like`. The inputs are otherwise made independent, so that the
        copies' bars show the effect of the grouping alone.
        """
        from scipy.special import ndtri

        quantiles = ndtri((np.arange(self.support_size) + 0.5) / self.support_size)
        scores = np.broadcast_to(quantiles, like.latent[0].shape)
        latent = stream(like.seed, "independent").permuted(scores, axis=1)
        first = np.zeros(len(groupings), int)
        return CovariateDraws(
            latent=latent[None][first],
            seed=like.seed,
            offsets=np.zeros_like(like.offsets[first]),
            effects=like.effects[first],
            means=like.means[first],
            uniforms=like.uniforms[:, first],
            unknowns=like.unknowns[first],
            groupings=groupings,
        )

    def _covariate_values(
        self, each: Input, latent: Floats, drawn: CovariateDraws
    ) -> SubjectValues:
        """Turn one input's latent normals (designs, support points) into its values."""
        return each.covariate_values(latent, stream(drawn.seed, each.name))

    def _inputs(self, drawn: CovariateDraws, means: Floats) -> tuple[Floats, Floats]:
        """Turn the drawn designs' latent normals into the covariates' values at each support point.

        The normals are those of a Gaussian copula, and are first shifted by `means`.

        Returns:
            The inputs (designs, support points, columns), and the design weights, which do not yet
            sum to 1.
        """
        input_space = self.input_space
        known = input_space.known(self.support_size).T
        values = np.tile(known, (len(means), 1, 1))  # (designs, inputs, support points)
        weights = np.ones(values.shape)
        for axis in np.flatnonzero(input_space.free):
            each, latent = input_space.inputs[axis], drawn.latent[:, axis] + means[:, axis, None]
            values[:, axis], weights[:, axis] = self._covariate_values(each, latent, drawn)
        for design, grouping in enumerate(drawn.groupings):
            for group in grouping:  # Its first input's latent normal gives the level of them all.
                latent, rng = drawn.latent[[design], group[0]], stream(drawn.seed, "level", design)
                level, weight = as_one_factor(input_space, group).covariate_values(latent, rng)
                values[design, group] = 1 + np.arange(len(group))[:, None] == level
                weights[design, group] = 1.0
                weights[design, group[0]] = np.ravel(weight)
        # Statistics read one column at a time, so each column is kept together in memory.
        columns = [each.columns(values[:, k]).mT for k, each in enumerate(input_space.inputs)]
        return np.ascontiguousarray(np.hstack(columns)).mT, weights.prod(axis=1)

    def _fit_weights(self, x: Floats, f: Floats, seed: int) -> Floats:
        """The weight that the lost fit gave to a subject at each support point, as 1 / variance.

        It follows from the study's `noise` and `weights`, at the inputs `x` and the linear
        predictor `f`. Where the weights were lost, each design draws its own from the `seed`.
        """
        nominal = self.nominal
        weights = nominal.widths(x, f) ** -2
        if not self.input_space.error_columns:
            return weights
        rng, curve = stream(seed, "lost errors"), nominal.noise.observable(f)
        designs, points, columns = x.shape
        scores = rng.standard_normal((designs, points, columns))
        normals = rng.standard_normal((designs, columns, 6))
        return weights * nominal.weights.lost_sqrt_weights(x, curve, scores, normals) ** 2

    def _support_points(
        self, drawn: CovariateDraws, means: Floats
    ) -> tuple[SupportPoints, Floats, Floats]:
        """Evaluate the model at the support points of drawn designs, whose inputs have `means`.

        Returns:
            The support points, whose gradient is in the whitened printed parameters, any unprinted
            intercept and the unprinted covariates' coefficients; their design weights; and the
            plain gradient in the printed parameters, (designs, support points, p).
        """
        nominal, inputs = self.nominal, len(self.input_space.inputs)
        x, design_weights = self._inputs(drawn, means)
        terms = nominal.gradient(x.reshape(-1, x.shape[-1])).reshape(*design_weights.shape, -1)
        with np.errstate(all="ignore"):
            weights = self._fit_weights(x, terms[..., 0], drawn.seed)
            # No subject lay where the model has no value, as below zero for a logarithm.
            undefined = ~np.isfinite(terms.sum(axis=-1) + weights + 1 / weights)
        terms[undefined], design_weights[undefined], weights[undefined] = 0.0, 1e-300, 1.0

        covariates = drawn.latent[:, inputs:]
        f = terms[..., 0] + np.matvec(terms[..., 1:], drawn.offsets)
        f += np.vecmat(drawn.effects, covariates)
        gradient = [
            nominal.unit_factor.T @ terms[..., 1:].mT,
            np.ones((len(f), int(self.has_unprinted_intercept), self.support_size)),
            covariates + means[:, inputs:, None],
        ]
        offset = terms[..., 0] - terms[..., 1:] @ nominal.theta
        rows = np.concatenate(gradient, axis=1)
        support = SupportPoints(x, f, rows, weights, tuple(drawn.uniforms), offset)
        return support, design_weights / design_weights.sum(axis=1, keepdims=True), terms[..., 1:]

    def build(self, drawn: CovariateDraws) -> PriorDesigns:
        """Build the drawn designs' support points and prior design weights, ready for tilting.

        The result also says how the linear predictor f responds to the solver's unknowns. Where the
        mean of f is free, f is centred and the shift is its mean. Otherwise the shift moves the
        fitted values, on the scale of their rounding.
        """
        support, design_weights, slopes = self._support_points(drawn, drawn.means)

        def free_mean(f: Floats) -> Floats:
            """Each design's mean linear predictor, to subtract where the solver sets that mean.

            It is zero where the printed values fix the mean.
            """
            return np.vecdot(design_weights, f) if self.has_free_mean_f else np.zeros(len(f))

        mean_f, drift = free_mean(support.f), None
        if self._has_unknown_mean.any():
            doubled = self._support_points(drawn, 2 * drawn.means)[0]
            change = doubled.f - support.f
            drift = change - free_mean(change)[:, None], doubled.gradient - support.gradient
        lever = 1.0 if self.has_free_mean_f else slopes @ self._rounding_of_mean_f[1]
        unprinted = np.vecmat(drawn.effects, drawn.latent[:, len(self.input_space.inputs) :])
        support = support._replace(f=support.f - mean_f[:, None])
        return PriorDesigns(support, design_weights, lever, unprinted, mean_f, drift)

    def values(self, drawn: CovariateDraws, shifts: Floats) -> Floats:
        """Each design's fitted parameter values before rounding, (designs, p).

        Where the printed values fix the mean of the linear predictor, the solver's `shifts` of that
        mean are made by moving these values.
        """
        along = 0.0 if self.has_free_mean_f else self._rounding_of_mean_f[1]
        return self.nominal.theta + drawn.offsets + shifts[:, None] * along

    def rounded_otherwise(self, drawn: CovariateDraws) -> CovariateDraws:
        """Copy the drawn designs, each with another draw of the fitted values before rounding.

        Comparing the two shows how much the rounding of the printed values can change a matching
        condition. Each design takes the draw of the one before it. Where the printed values fix the
        mean of the linear predictor, each design keeps its own mean.
        """
        change = np.roll(drawn.offsets, 1, axis=0) - drawn.offsets
        if not self.has_free_mean_f:
            change -= np.outer(change @ self._mean_slopes, self._rounding_of_mean_f[1])
        return drawn._replace(offsets=drawn.offsets + change)

    def _moved_latent(self, drawn: CovariateDraws, tilts: Floats) -> Floats:
        """Give the latent normals z the mean m and the covariance that a tilt gave them.

            z → m + L′ L⁻¹ (z − z̄)

        Here L and L′ are the Cholesky factors of their covariance without and with the tilt.
        """
        latent, tilts = drawn.latent, tilts / tilts.sum(axis=1, keepdims=True)
        own = latent - latent.mean(axis=-1, keepdims=True)
        mean = np.matvec(latent, tilts)[..., None]
        return mean + with_covariance(own, ((latent - mean) * tilts[:, None]) @ (latent - mean).mT)

    def transported(self, drawn: CovariateDraws, tilts: Floats, unknowns: Floats) -> CovariateDraws:
        """Move each design's support points to take over the work of its tilted design weights.

        With its prior weights, the moved design resembles the one that exponential tilting found.
        So a strong correlation does not rest on a few heavy support points.

        Args:
            drawn: The random choices behind the designs.
            tilts: Each tilted design weight over the prior one, (designs, support points).
            unknowns: The solver's unknowns. Their factors on the unknown means and on the unprinted
                effects are taken into the draws, and then reset.
        """
        return drawn._replace(
            latent=self._moved_latent(drawn, tilts),
            means=drawn.means * np.exp(unknowns[:, ORIGIN, None]),
            effects=drawn.effects * np.exp(unknowns[:, EFFECT, None]),
            unknowns=np.where(np.isin(UNKNOWNS, (ORIGIN, EFFECT)), 0.0, unknowns),
        )
