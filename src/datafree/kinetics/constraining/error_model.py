"""The hierarchical error model of the measurements, and its Gibbs sampler for a linear model.

An observation's *residual*, its ln(value) less the mechanism's, has the error

    its source's offset + its series' offset + its series' tilts + its own scatter,

and a long delay's also has what its source's and its series' facility did while it waited.

Each term is Student's t, as a normal variable with a random precision, and its *scale* is inferred.
The terms are nested random effects, so they are integrated out one *layer* at a time, at a cost in
proportion to the observations. A Gibbs sampler alternates between that normal model and the
precisions and scales. The normal model has the rates and the discrepancy that all sources share,
which are drawn together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.sparse import block_diag, csr_array
from scipy.special import softmax

from datafree.kinetics.measurements.series import Series
from datafree.kinetics.propagation.discrepancy import PRIOR
from datafree.support.arrays import Flags, Floats, Ints

SCALES = ("source", "series", "tilt", "facility", "point", "temperature")
SOURCE, SERIES, TILT, FACILITY, POINT, TEMPERATURE = range(len(SCALES))


@dataclass(frozen=True)
class ErrorPrior:
    """The prior on the measurements' errors. Tuples of six run over the `SCALES`."""

    # The medians of the scales' log-normal priors. The last is a relative error of the temperature.
    medians: Mapping[str, tuple[float, ...]] = field(
        default_factory=lambda: {
            "ignition_delay": (0.15, 0.1, 0.05, 0.3, 0.08, 0.005),
            "flame_speed": (0.03, 0.02, 0.015, 0.3, 0.015, 0.003),
        }
    )
    sd_ln: float = 0.7  # of the scales' logarithms, so each is known to a factor of 2 at one sd
    # The priors end at these multiples of their medians. Beyond them, offsets and tilts would pass
    # for the laboratories' own what is wrong with the mechanism. One wild source still has its
    # heavy tail.
    largest: tuple[float, ...] = (2.0, 2.0, 2.0, np.inf, np.inf, np.inf)
    dof: float = 4.0  # of each Student's t, whose heavy tails let an outlier count for less
    # In 1/s: how fast a facility may warm its gas unnoticed. It is a pressure rise of about 3%/ms.
    heating: float = 10.0
    # A series may tilt along whatever varies by more than this relative sd: T, p, and three axes
    # of the mixture.
    least_spreads: tuple[float, ...] = (0.005, 0.15, 0.15, 0.15, 0.15)


ERRORS = ErrorPrior()
KINDS = list(ERRORS.medians)
DISCREPANCY_SIZES, DISCREPANCY_PRIOR = PRIOR.tabulated()
BURN_IN = 100  # sweeps of the Gibbs sampler that are dropped


def kind_of(series: Series) -> str:
    """The observable that a series measured: `ignition_delay` or `flame_speed`."""
    return str(series.points[0].apparatus.observable or KINDS[0])


def facility_losses(
    series: Sequence[Series], ln_values: Floats, temperature_slopes: Floats
) -> Floats:
    """How far each ln(delay) would fall if its facility warmed the gas unnoticed; 0 for flames.

    With τ the simulated delay and r the prior's rate of `heating`, the loss is

        h = ln(1 + r τ |d ln τ / d ln T| / 2).

    It is exact to first order, and levels a long delay off, as hot spots do too.
    """
    is_delay = [kind_of(each) == KINDS[0] for each in series for _ in each.points]
    losses = np.log1p(ERRORS.heating / 2 * np.abs(temperature_slopes) * np.exp(ln_values))
    return np.where(is_delay, np.nan_to_num(losses), 0.0)


def facility_effects(losses: Floats) -> Floats:
    """Two regressors for the shortening of ignition delays by heating that all facilities share.

    The result is (points, 2). With h the fall of ln(delay) that `facility_losses` expects, they are
    h and h − 1 + exp(−h). The second is felt by the longest delays alone. With it the loss may
    level off as it would under another rate of heating, or else that difference would pass for a
    fault of the mechanism.
    """
    return np.column_stack([losses, losses + np.expm1(-losses)])


def _tilt_axes(series: Series) -> Floats:
    """The standardised variables along which a series of measurements may tilt: (points, 5).

    They are 1/T, ln p and three principal components of the mixture. One that hardly varies is
    zero.
    """
    points = series.points
    species = sorted({name for point in points for name, x in point.mixture.items() if x})
    fractions = np.array([[point.mixture.get(name, 0.0) for name in species] for point in points])
    left, lengths, _ = np.linalg.svd(fractions / fractions.mean(axis=0) - 1, full_matrices=False)
    coldness = np.array([1 / point.temperature_k for point in points])
    pressures = np.log([point.pressure_pa for point in points])
    axes = np.column_stack([coldness / coldness.mean(), pressures, left * lengths])
    axes = np.pad(axes, ((0, 0), (0, len(ERRORS.least_spreads))))[:, : len(ERRORS.least_spreads)]
    spreads = axes.std(axis=0)
    return (axes - axes.mean(axis=0)) / np.where(spreads > ERRORS.least_spreads, spreads, np.inf)


def _observation_operator(series: Series, simulated: Flags) -> Floats:
    """The matrix that turns a measured series' residuals into the data that the likelihood uses.

    It is (observations, points). Each point that was `simulated` is one observation. A published
    correlation, which is a formula fitted to lost measurements, has one for each coefficient, or
    none unless all of its points were simulated.
    """
    if series.projection is None:
        return np.eye(len(simulated))[simulated]
    projection = np.array(series.projection)
    return projection if simulated.all() else projection[:0]


class EffectLayer(NamedTuple):
    """One random effect of the errors, with a value for each group of adjacent observations."""

    scale: int  # the index of its scale in `SCALES`
    starts: Ints  # (groups,): each one's first observation
    groups: Ints  # (observations,): each one's group
    is_seen: Flags  # (groups,): whether the effect reaches any observation


@dataclass(frozen=True)
class Observations:
    """The measurements as the error model sees them: their groups, loadings and stated errors.

    An *observation* is a measured point, or one coefficient of a published correlation. They are in
    the order of their sources.
    """

    operator: csr_array  # (observations, points): takes the points' residuals to observations
    sources: Ints  # a source has a number for each kind that it measured
    series: Ints
    kinds: Ints  # indices into `KINDS`
    loadings: Floats  # (observations, layers): what one unit of each effect adds
    stated: Floats  # the stated variances; a correlation's coefficients have 1
    scatters: Floats  # (observations, 2): the squared loadings of the last two scales

    @classmethod
    def of(
        cls,
        all_series: Sequence[Series],
        simulated: Flags,
        temperature_slopes: Floats,
        losses: Floats,
    ) -> Self:
        """Arrange series of measurements for the hierarchical model of their errors.

        Only the points that could be `simulated` count. `temperature_slopes` is each point's d
        ln(value) / d ln T, and `losses` is from `facility_losses`.
        """
        ends = np.cumsum([len(series.points) for series in all_series])[:-1]
        blocks = list(map(_observation_operator, all_series, np.split(simulated, ends)))
        operator = csr_array(block_diag(blocks))
        series = np.repeat(range(len(blocks)), [len(block) for block in blocks])
        keys = [(each.source, kind_of(each)) for each in all_series]
        is_point = np.array([each.projection is None for each in all_series])[series]
        errors = operator @ np.array([point.error for each in all_series for point in each.points])
        tilts = np.vstack([_tilt_axes(each) for each in all_series])
        ones = np.ones(len(losses))
        loadings = np.column_stack([tilts[:, tilts.any(axis=0)], losses, ones, losses, ones])
        scatters = np.column_stack(
            [np.ones(len(series)), operator @ np.nan_to_num(temperature_slopes)]
        )
        return cls(
            operator=operator,
            sources=np.array([keys.index(key) for key in keys])[series],
            series=series,
            kinds=np.array([KINDS.index(kind) for _, kind in keys])[series],
            loadings=operator @ loadings,
            stated=np.where(is_point, errors**2, 1.0),
            scatters=np.where(is_point[:, None], scatters**2, 0.0),
        )

    def only(self, chosen: Flags) -> Self:
        """A copy with only the chosen measurements, as for holding out a source."""
        return type(self)(*(getattr(self, name)[chosen] for name in self.__dataclass_fields__))

    @cached_property
    def is_point(self) -> Flags:
        """Whether each datum is a measured point, not a coefficient of a published formula."""
        return self.scatters[:, 0] > 0

    @cached_property
    def layers(self) -> list[EffectLayer]:
        """The nested random effects in the measurements' errors, from finest to coarsest.

        They are a series' tilts, unnoticed heating and offset, and then a source's heating and
        offset, in the order of `loadings`. Each effect groups the measurements into unions of the
        groups before.
        """
        kinds = [(TILT, self.series)] * (self.loadings.shape[1] - 4)
        kinds += [(FACILITY, self.series), (SERIES, self.series)]
        kinds += [(FACILITY, self.sources), (SOURCE, self.sources)]
        layers = []
        for (scale, labels), loading in zip(kinds, self.loadings.T, strict=True):
            _, starts, groups = np.unique(labels, return_index=True, return_inverse=True)
            layers.append(
                EffectLayer(scale, starts, groups, np.add.reduceat(loading**2, starts) > 0)
            )
        return layers

    def point_variances(self, scales: Floats) -> Floats:
        """The squared scale of each measurement's own error, which it shares with no other.

        It is the sum of the stated variance, that of random scatter, and that from an error of
        temperature. `scales` has the sizes of the errors, with a row for each kind of observable.
        """
        return self.stated + np.vecdot(self.scatters, scales[self.kinds, POINT:] ** 2)

    def draw(self, scales: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draw new errors of measurement, as (count, observations), with these `scales`."""
        shape = count, len(self.kinds)
        own = np.where(self.is_point, rng.standard_t(ERRORS.dof, shape), rng.standard_normal(shape))
        errors = np.sqrt(self.point_variances(scales)) * own
        for layer, loading in zip(self.layers, self.loadings.T, strict=True):
            effects = rng.standard_t(ERRORS.dof, (count, len(layer.starts)))[:, layer.groups]
            errors += loading * scales[self.kinds, layer.scale] * effects
        return errors


class Precisions(NamedTuple):
    """The latent precisions of the Student's t errors. Given them, the errors are normal."""

    points: Floats  # (observations,)
    effects: Floats  # (observations, layers): alike within a group


def whiten(
    observations: Observations, precisions: Precisions, columns: Floats
) -> tuple[Floats, list[Floats]]:
    """Whiten `columns` by the covariance Σ of the measurements' errors, without forming Σ.

    This turns a regression with correlated errors into an ordinary one. Σ is made of the points'
    own errors and of nested random effects, each of which is a *layer*.

    The first result W has Wᵀ W = columnsᵀ Σ⁻¹ columns. The rows are first scaled by the points'
    precisions. Then each layer's effect is integrated out of each of its groups, by

        W ← W − u uᵀ W / (w + √w),  with w = 1 + uᵀ u,

    where u is the effect's own whitened column. The second result, which `_draw_effects` needs,
    holds uᵀ [u, the later layers, the columns] for each layer and group.

    Args:
        observations: The layers and their loadings.
        precisions: The precisions that make the errors normal.
        columns: Any values at the observations, as (observations,) or (observations, columns).
    """
    whitened = np.column_stack([observations.loadings / np.sqrt(precisions.effects), columns])
    whitened *= np.sqrt(precisions.points)[:, None]
    stages = []
    for layer in observations.layers:
        own = whitened[:, :1]
        overlaps = np.add.reduceat(own * whitened, layer.starts)
        whole = 1 + overlaps[:, :1]
        whitened = (
            whitened[:, 1:] - own * (overlaps[:, 1:] / (whole + np.sqrt(whole)))[layer.groups]
        )
        stages.append(overlaps)
    return whitened, stages


class GibbsChain(NamedTuple):
    """The Gibbs sampler's draws of the linear model's coefficients and of the errors' scales.

    Under the prior the coefficients are standard normal, but for the last ones, which weigh the
    discrepancy's basis functions and have its size as their sd.
    """

    coefficients: Floats  # (sweeps, coefficients)
    scales: Floats  # (sweeps, kinds, scales)
    mean: Floats  # of the coefficients: the average of their exact means given the precisions
    precisions: Precisions  # their means
    discrepancy_sizes: Floats  # (sweeps,)
    size_probabilities: Floats  # of each of `DISCREPANCY_SIZES`


def _log_student(squares: Floats, variances: Floats | float) -> float:
    """The log likelihood, up to a constant, of Student's t errors with these squared scales.

    `squares` are the squares of the errors.
    """
    return (
        -np.sum(np.log(variances) + (ERRORS.dof + 1) * np.log1p(squares / variances / ERRORS.dof))
        / 2
    )


def _draw_effects(
    observations: Observations, stages: list[Floats], to_residuals: Floats, rng: np.random.Generator
) -> Floats:
    """Gibbs step: draw the measurements' random effects, given the regression's coefficients.

    The nested effects are drawn from the coarsest to the finest. The result is (observations,
    effects), in each effect's prior sds. `stages` are from `whiten`, and `to_residuals` combines
    its columns into the residuals that the coefficients leave.
    """
    effects = np.zeros(observations.loadings.shape)
    for k, layer in reversed(list(enumerate(observations.layers))):
        whole = 1 + stages[k][:, 0]  # each effect's conditional precision
        later = effects[layer.starts, k + 1 :]
        on_later, on_columns = np.split(stages[k][:, 1:], [later.shape[1]], axis=1)
        pull = on_columns @ to_residuals - np.vecdot(on_later, later)
        noise = rng.standard_normal(len(whole))
        effects[:, k] = (pull / whole + noise / np.sqrt(whole))[layer.groups]
    return effects


def _log_scale_density(
    observations: Observations, scales: Floats, kind: int, scale: int, terms: Floats
) -> float:
    """The log conditional posterior of ln(scale) for one kind of measurement error.

    It is given up to a constant, for a Metropolis step. The scale is `scales[kind, scale]`, and
    `terms` are the errors or random effects that it governs.
    """
    value = scales[kind, scale]
    if scale < POINT:
        variances = value**2
    else:
        is_governed = (observations.kinds == kind) & observations.is_point
        variances = observations.point_variances(scales)[is_governed]
    score = np.log(value / ERRORS.medians[KINDS[kind]][scale]) / ERRORS.sd_ln
    return _log_student(terms**2, variances) - score**2 / 2


def _update_scales(
    observations: Observations,
    scales: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Update the scale of each kind of measurement error by a Metropolis step in its logarithm.

    The step is conditional on the random `effects`, and on the observations' `own` errors.
    """
    for kind, scale in np.ndindex(scales.shape):
        is_of_kind = observations.kinds == kind
        if not is_of_kind.any():
            continue
        terms = own[is_of_kind & observations.is_point]
        if scale < POINT:
            layers = [
                (k, each) for k, each in enumerate(observations.layers) if each.scale == scale
            ]
            rows = [(k, each.starts[each.is_seen & is_of_kind[each.starts]]) for k, each in layers]
            terms = np.concatenate([[], *(effects[starts, k] for k, starts in rows)])
        trial = scales.copy()
        trial[kind, scale] *= np.exp(rng.normal(0, 2 / np.sqrt(len(terms) + ERRORS.sd_ln**-2)))
        is_allowed = trial[kind, scale] < ERRORS.largest[scale] * ERRORS.medians[KINDS[kind]][scale]
        before = _log_scale_density(observations, scales, kind, scale, terms)
        after = _log_scale_density(observations, trial, kind, scale, terms)
        if after - before > -rng.exponential() and is_allowed:
            scales = trial
    return scales


def _draw_precisions(
    observations: Observations,
    scales: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Precisions:
    """Gibbs step: draw the latent precisions that make the Student's t measurement errors normal.

    They are conditional on the random `effects`, and on each measurement's `own` error.
    """

    def drawn(errors: Floats, variances: Floats) -> Floats:
        """Draw each error's precision from its gamma conditional, given its squared scale."""
        return rng.chisquare(ERRORS.dof + 1, len(errors)) / (ERRORS.dof * variances + errors**2)

    of_points = drawn(own, observations.point_variances(scales))
    of_effects = np.empty(effects.shape)
    for k, layer in enumerate(observations.layers):
        variances = scales[observations.kinds[layer.starts], layer.scale] ** 2
        of_effects[:, k] = drawn(effects[layer.starts, k], variances)[layer.groups]
    return Precisions(np.where(observations.is_point, of_points, 1.0), of_effects)


class NormalDraw(NamedTuple):
    """A draw of the coefficients and of the discrepancy's size, given the errors' precisions."""

    coefficients: Floats
    discrepancy_size: float
    mean: Floats  # of the coefficients, over every size
    size_probabilities: Floats  # of each of `DISCREPANCY_SIZES`


def draw_normal(whitened: Floats, anchor_count: int, rng: np.random.Generator) -> NormalDraw:
    """Gibbs step: draw the linearised mechanism's coefficients and the discrepancy's sd σ.

    The draw is exact, given the precisions of the measurements' errors. The *slopes* are the
    regressors other than the discrepancy's, chiefly the sensitivities to the rates.

    With the slopes' coefficients integrated out, let the products of the discrepancy's basis
    functions have the eigenvalues λ, and let b be their products with the residuals, along the same
    axes. A size σ then has the likelihood

        Π (1 + σ²λ)^(−½) exp(v b² / 2),  with v = σ² / (1 + σ²λ),

    and given σ the basis functions' weights have the means v b and the variances v. So σ moves
    freely to and from 0.

    Args:
        whitened: The columns [slopes, the discrepancy's basis, residuals], from `whiten`.
        anchor_count: How many basis functions the discrepancy has.
        rng: The sampler's random stream.
    """
    products = whitened.T @ whitened
    split = whitened.shape[1] - anchor_count - 1  # where the discrepancy's columns start
    factor = cho_factor(products[:split, :split] + np.eye(split), check_finite=False)
    regressions = cho_solve(factor, products[:split, split:], check_finite=False)
    remaining = products[split:, split:] - products[split:, :split] @ regressions
    eigenvalues, axes = np.linalg.eigh(remaining[:-1, :-1])
    pulls = remaining[-1, :-1] @ axes  # b
    squares = DISCREPANCY_SIZES[:, None] ** 2
    gains = 1 + squares * eigenvalues.clip(0)  # (sizes, anchors)
    variances = squares / gains
    log_likelihoods = (variances @ pulls**2 - np.log(gains).sum(axis=1)) / 2
    probabilities = softmax(np.log(DISCREPANCY_PRIOR) + log_likelihoods)

    def given(weights: Floats) -> Floats:
        """All coefficients: the slopes' conditional means, and then these weights of the basis."""
        return np.r_[regressions @ np.r_[-weights, 1.0], weights]

    chosen = rng.choice(len(probabilities), p=probabilities)
    drawn = given(axes @ rng.normal(variances[chosen] * pulls, np.sqrt(variances[chosen])))
    drawn[:split] += solve_triangular(factor[0], rng.standard_normal(split), check_finite=False)
    mean = given(axes @ (probabilities @ variances * pulls))
    return NormalDraw(drawn, DISCREPANCY_SIZES[chosen], mean, probabilities)


def sample(
    observations: Observations,
    columns: Floats,
    anchor_count: int,
    length: int,
    rng: np.random.Generator,
) -> GibbsChain:
    """Sample the posterior of a linear model under the measurements' errors, by Gibbs sampling.

    The residuals r of the observations are modelled as

        r = X β + Φ w + Σₗ loadingₗ · effectₗ + e,

    with β standard normal, and the weights w of the discrepancy's basis Φ normal with the sd σ. The
    effects and the own errors e are Student's t. Each sweep draws the errors' precisions; then σ, w
    and β with the effects integrated out; then the effects; and then the errors' scales.
    docs/method/mechanisms.md gives the model in full.

    Args:
        observations: The structure of the errors.
        columns: [X, Φ, r], with a row for each observation.
        anchor_count: The number of columns of Φ.
        length: How many sweeps to keep, after the burn-in.
        rng: The sampler's random stream.
    """
    scales = np.array([*ERRORS.medians.values()])
    effects = np.zeros(observations.loadings.shape)
    # From errors that explain all of the residuals, the coefficients move only as the data insist.
    own = columns[:, -1]
    level = observations.loadings[:, -1]
    sources = observations.layers[-1]
    offsets = np.bincount(sources.groups, level * own) / np.bincount(sources.groups, level**2)
    effects[:, -1] = offsets[sources.groups]
    kept = []
    sums = [np.zeros(())] * 4
    for sweep in range(-BURN_IN, length):
        precisions = _draw_precisions(observations, scales, effects, own, rng)
        whitened, stages = whiten(observations, precisions, columns)
        drawn = draw_normal(whitened, anchor_count, rng)
        to_residuals = np.r_[-drawn.coefficients, 1.0]
        effects = _draw_effects(observations, stages, to_residuals, rng) / np.sqrt(
            precisions.effects
        )
        own = columns @ to_residuals - np.vecdot(observations.loadings, effects)
        scales = _update_scales(observations, scales, effects, own, rng)
        if sweep >= 0:
            kept.append((drawn.coefficients, scales, drawn.discrepancy_size))
            averaged = drawn.mean, drawn.size_probabilities, *precisions
            sums = [old + new / length for old, new in zip(sums, averaged, strict=True)]
    coefficients, all_scales, discrepancy_sizes = map(np.array, zip(*kept, strict=True))
    mean, probabilities, *means = sums
    return GibbsChain(
        coefficients=coefficients,
        scales=all_scales,
        mean=mean,
        precisions=Precisions(*means),
        discrepancy_sizes=discrepancy_sizes,
        size_probabilities=probabilities,
    )
