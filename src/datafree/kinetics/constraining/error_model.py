"""The errors of measurements, and the posterior of a linear model under them.

An observation misses the mechanism, in the logarithm, by

    its source's offset + its series' offset + its series' tilts + its own scatter,

and a long delay also by what its source's and its series' facility did while it waited.

Each term is Student's t, as a normal variable with a random precision, and its size is inferred.
The terms are nested, so they are integrated out one layer at a time, at a cost in proportion to the
observations. A Gibbs sampler alternates between that normal model and the precisions and sizes.
The normal model has the rates and the discrepancy that all sources share, which are drawn together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.sparse import block_diag, csr_array
from scipy.special import softmax

from datafree.kinetics.measurements.series import Series
from datafree.kinetics.propagation.discrepancy import PRIOR
from datafree.support.arrays import Flags, Floats, Ints

SIZES = ("source", "series", "tilt", "facility", "point", "temperature")
SOURCE, SERIES, TILT, FACILITY, POINT, TEMPERATURE = range(len(SIZES))
# The medians of the sizes' log-normal priors. The last is a relative error of the temperature.
TYPICAL = {
    "ignition_delay": (0.15, 0.1, 0.05, 0.3, 0.08, 0.005),
    "flame_speed": (0.03, 0.02, 0.015, 0.3, 0.015, 0.003),
}
KINDS = list(TYPICAL)
SIZE_SD = 0.7  # of their logarithms
# The priors end at these multiples of their medians. Beyond them, offsets and tilts would pass for
# the laboratories' own what is wrong with the mechanism. One wild source still has its heavy tail.
LARGEST = (2.0, 2.0, 2.0, np.inf, np.inf, np.inf)
DISCREPANCY_SIZES, DISCREPANCY_PRIOR = PRIOR.tabulated()
DOF = 4.0
BURN_IN = 100
# In 1/s: how fast a facility may warm its gas unnoticed. It is a pressure rise of about 3%/ms.
HEATING = 10.0
# A series may tilt along whatever varies by more than this relative sd.
LEAST_SPREADS = np.array([0.005, 0.15, 0.15, 0.15, 0.15])  # T, p, and three axes of the mixture


def kind_of(series: Series) -> str:
    return str(series.points[0].apparatus.observable or KINDS[0])


def facility_losses(
    series: Sequence[Series], ln_values: Floats, temperature_slopes: Floats
) -> Floats:
    """What ln(delay) would lose by `HEATING`, given the simulated delay and its slope in ln T.

    It is exact to first order, and levels a long delay off, as hot spots do too.
    """
    is_delay = [kind_of(each) == KINDS[0] for each in series for _ in each.points]
    return (
        np.nan_to_num(np.log1p(HEATING / 2 * np.abs(temperature_slopes) * np.exp(ln_values)))
        * is_delay
    )


def facility_effects(losses: Floats) -> Floats:
    """The shapes of the loss that all facilities share, as (points, 2), given each `lateness`.

    The second is felt by the longest delays alone. With it the loss may level off as it would under
    another rate of heating, or else that difference would pass for a fault of the mechanism.
    """
    return np.column_stack([losses, losses + np.expm1(-losses)])


def _tilts(series: Series) -> Floats:
    """(points, axes): each axis standardised, or zero where it hardly varies."""
    points = series.points
    species = sorted({name for point in points for name, x in point.mixture.items() if x})
    fractions = np.array([[point.mixture.get(name, 0.0) for name in species] for point in points])
    left, lengths, _ = np.linalg.svd(fractions / fractions.mean(axis=0) - 1, full_matrices=False)
    coldness = np.array([1 / point.temperature_k for point in points])
    pressures = np.log([point.pressure_pa for point in points])
    axes = np.column_stack([coldness / coldness.mean(), pressures, left * lengths])
    axes = np.pad(axes, ((0, 0), (0, len(LEAST_SPREADS))))[:, : len(LEAST_SPREADS)]
    spreads = axes.std(axis=0)
    return (axes - axes.mean(axis=0)) / np.where(spreads > LEAST_SPREADS, spreads, np.inf)


def _operator(series: Series, simulated: Flags) -> Floats:
    """(observations, points). A correlation needs all of its points."""
    if series.projection is None:
        return np.eye(len(simulated))[simulated]
    return np.array(series.projection)[: len(series.projection) * simulated.all()]


class RandomEffect(NamedTuple):
    """One term of the error: an effect for each group of neighbouring observations."""

    size: int
    starts: Ints  # (groups,)
    groups: Ints  # (observations,)
    is_seen: Flags  # (groups,): whether the effect reaches any observation


@dataclass(frozen=True)
class Observations:
    """Measured points, and the coefficients of correlations, in the order of their sources."""

    operator: csr_array  # (observations, points): from misses in ln(value)
    sources: Ints  # a source has a number for each kind that it measured
    series: Ints
    kinds: Ints
    loadings: Floats  # (observations, layers): see `layers`
    stated: Floats  # variances
    scatters: Floats  # (observations, 2): the squared effects of the last two sizes

    @classmethod
    def of(
        cls,
        all_series: Sequence[Series],
        simulated: Flags,
        temperature_slopes: Floats,
        losses: Floats,
    ) -> Self:
        """`warming` is each point's d ln(value) / d ln T, and `late` its `lateness`."""
        ends = np.cumsum([len(series.points) for series in all_series])[:-1]
        blocks = list(map(_operator, all_series, np.split(simulated, ends)))
        operator = csr_array(block_diag(blocks))
        series = np.repeat(range(len(blocks)), [len(block) for block in blocks])
        keys = [(each.source, kind_of(each)) for each in all_series]
        is_point = np.array([each.projection is None for each in all_series])[series]
        errors = operator @ np.array([point.error for each in all_series for point in each.points])
        shapes = np.vstack([_tilts(each) for each in all_series])
        scatters = np.column_stack(
            [np.ones(len(series)), operator @ np.nan_to_num(temperature_slopes)]
        )
        return cls(
            operator,
            np.array([keys.index(key) for key in keys])[series],
            series,
            np.array([KINDS.index(kind) for _, kind in keys])[series],
            operator
            @ np.column_stack([shapes[:, shapes.any(axis=0)], *[losses, np.ones(len(losses))] * 2]),
            np.where(is_point, errors**2, 1.0),
            is_point[:, None] * scatters**2,
        )

    def only(self, chosen: Flags) -> Self:
        return type(self)(*(getattr(self, name)[chosen] for name in self.__dataclass_fields__))

    @cached_property
    def is_point(self) -> Flags:
        return self.scatters[:, 0] > 0

    @cached_property
    def layers(self) -> list[RandomEffect]:
        """Each one's groups are unions of the groups before."""
        kinds = [(TILT, self.series)] * (self.loadings.shape[1] - 4)
        kinds += [(FACILITY, self.series), (SERIES, self.series)]
        kinds += [(FACILITY, self.sources), (SOURCE, self.sources)]
        layers = []
        for (size, labels), loading in zip(kinds, self.loadings.T, strict=True):
            _, starts, groups = np.unique(labels, return_index=True, return_inverse=True)
            layers.append(
                RandomEffect(size, starts, groups, np.add.reduceat(loading**2, starts) > 0)
            )
        return layers

    def point_variances(self, sizes: Floats) -> Floats:
        return self.stated + np.vecdot(self.scatters, sizes[self.kinds, POINT:] ** 2)

    def draw(self, sizes: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, observations): new errors of these sizes (kinds, sizes)."""
        shape = count, len(self.kinds)
        own = np.where(self.is_point, rng.standard_t(DOF, shape), rng.standard_normal(shape))
        errors = np.sqrt(self.point_variances(sizes)) * own
        for layer, loading in zip(self.layers, self.loadings.T, strict=True):
            effects = rng.standard_t(DOF, (count, len(layer.starts)))[:, layer.groups]
            errors += loading * sizes[self.kinds, layer.size] * effects
        return errors


class Precisions(NamedTuple):
    """They make the errors normal."""

    points: Floats  # (observations,)
    effects: Floats  # (observations, layers): alike within a group


def whitened(
    observations: Observations, precisions: Precisions, columns: Floats
) -> tuple[Floats, list[Floats]]:
    """The columns over a root of the errors' covariance; and for each layer, its groups' overlaps
    with itself, the later layers and the columns."""
    work = np.column_stack([observations.loadings / np.sqrt(precisions.effects), columns])
    work *= np.sqrt(precisions.points)[:, None]
    stages = []
    for layer in observations.layers:
        own = work[:, :1]
        overlaps = np.add.reduceat(own * work, layer.starts)
        whole = 1 + overlaps[:, :1]
        work = work[:, 1:] - own * (overlaps[:, 1:] / (whole + np.sqrt(whole)))[layer.groups]
        stages.append(overlaps)
    return work, stages


class GibbsChain(NamedTuple):
    """The sampler's draws. Under the prior the coefficients are standard normal, but for the last
    ones, which weigh the discrepancy's shapes and have its size as their sd."""

    coefficients: Floats  # (sweeps, coefficients)
    sizes: Floats  # (sweeps, kinds, sizes)
    mean: Floats  # of the coefficients; of their exact means given the precisions
    precisions: Precisions  # their means
    discrepancy_sizes: Floats  # (sweeps,)
    size_probabilities: Floats  # of each of `DISCREPANCY_SIZES`


def _log_student(squares: Floats, variances: Floats | float) -> float:
    return -np.sum(np.log(variances) + (DOF + 1) * np.log1p(squares / variances / DOF)) / 2


def _effects(
    observations: Observations, stages: list[Floats], known: Floats, rng: np.random.Generator
) -> Floats:
    """(observations, layers), in sds. `known` combines the columns into the residuals."""
    effects = np.zeros(observations.loadings.shape)
    for k, layer in reversed(list(enumerate(observations.layers))):
        whole, later = 1 + stages[k][:, 0], effects[layer.starts, k + 1 :]
        on_later, on_columns = np.split(stages[k][:, 1:], [later.shape[1]], axis=1)
        pull = on_columns @ known - np.vecdot(on_later, later)
        noise = rng.standard_normal(len(whole))
        effects[:, k] = (pull / whole + noise / np.sqrt(whole))[layer.groups]
    return effects


def _resized(
    observations: Observations,
    sizes: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Floats:
    """A Metropolis step in each size, given the effects and the points' own errors."""
    for kind, size in np.ndindex(sizes.shape):
        is_of_kind = observations.kinds == kind
        if not is_of_kind.any():
            continue
        trial, seen = sizes.copy(), is_of_kind & observations.is_point
        terms = own[seen]
        if size < POINT:
            layers = [(k, each) for k, each in enumerate(observations.layers) if each.size == size]
            rows = [(k, each.starts[each.is_seen & is_of_kind[each.starts]]) for k, each in layers]
            terms = np.concatenate([[], *(effects[starts, k] for k, starts in rows)])
        trial[kind, size] *= np.exp(rng.normal(0, 2 / np.sqrt(len(terms) + SIZE_SD**-2)))
        before, after = (
            _log_student(
                terms**2,
                each[kind, size] ** 2 if size < POINT else observations.point_variances(each)[seen],
            )
            - (np.log(each[kind, size] / TYPICAL[KINDS[kind]][size]) / SIZE_SD) ** 2 / 2
            for each in (sizes, trial)
        )
        is_allowed = trial[kind, size] < LARGEST[size] * TYPICAL[KINDS[kind]][size]
        if after - before > -rng.exponential() and is_allowed:
            sizes = trial
    return sizes


def _precisions(
    observations: Observations,
    sizes: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Precisions:
    def drawn(errors: Floats, variances: Floats) -> Floats:
        return rng.chisquare(DOF + 1, len(errors)) / (DOF * variances + errors**2)

    of_points = drawn(own, observations.point_variances(sizes))
    of_effects = np.empty(effects.shape)
    for k, layer in enumerate(observations.layers):
        variances = sizes[observations.kinds[layer.starts], layer.size] ** 2
        of_effects[:, k] = drawn(effects[layer.starts, k], variances)[layer.groups]
    return Precisions(np.where(observations.is_point, of_points, 1.0), of_effects)


class NormalDraw(NamedTuple):
    """A draw of the coefficients and of the discrepancy's size, given the errors' precisions."""

    coefficients: Floats
    discrepancy_size: float
    mean: Floats  # of the coefficients, over every size
    size_probabilities: Floats


def draw_normal(work: Floats, shapes: int, rng: np.random.Generator) -> NormalDraw:
    """Draw exactly from the normal model, whose whitened columns are [slopes, shapes, misses].

    With the slopes' coefficients integrated out, let the shapes' products have the eigenvalues λ,
    and let b be their products with the misses, along the same axes. A size σ then has the
    likelihood Π (1 + σ²λ)^(−½) exp(v b² / 2), with v = σ² / (1 + σ²λ), and given σ the shapes'
    weights have the means v b and the variances v. So σ moves freely to and from 0.
    """
    products, split = work.T @ work, work.shape[1] - shapes - 1
    factor = cho_factor(products[:split, :split] + np.eye(split), check_finite=False)
    regressions = cho_solve(factor, products[:split, split:], check_finite=False)
    remaining = products[split:, split:] - products[split:, :split] @ regressions
    eigenvalues, axes = np.linalg.eigh(remaining[:-1, :-1])
    pulls, squares = remaining[-1, :-1] @ axes, DISCREPANCY_SIZES[:, None] ** 2
    gains = 1 + squares * eigenvalues.clip(0)  # (sizes, shapes)
    variances = squares / gains
    log_likelihoods = (variances @ pulls**2 - np.log(gains).sum(axis=1)) / 2
    probabilities = softmax(np.log(DISCREPANCY_PRIOR) + log_likelihoods)

    def given(weights: Floats) -> Floats:
        return np.r_[regressions @ np.r_[-weights, 1.0], weights]

    chosen = rng.choice(len(probabilities), p=probabilities)
    drawn = given(axes @ rng.normal(variances[chosen] * pulls, np.sqrt(variances[chosen])))
    drawn[:split] += solve_triangular(factor[0], rng.standard_normal(split), check_finite=False)
    mean = given(axes @ (probabilities @ variances * pulls))
    return NormalDraw(drawn, DISCREPANCY_SIZES[chosen], mean, probabilities)


def sample(
    observations: Observations, columns: Floats, shapes: int, length: int, rng: np.random.Generator
) -> GibbsChain:
    """Sample the posterior of a linear model, for `length` sweeps after the burn-in.

    `columns` are the observations' slopes in the coefficients, and then their misses. The last
    `shapes` of the slopes are the discrepancy's.
    """
    sizes, effects = np.array([*TYPICAL.values()]), np.zeros(observations.loadings.shape)
    # From errors that explain all of the misses, the coefficients move only as the data insist.
    own, level, sources = columns[:, -1], observations.loadings[:, -1], observations.layers[-1]
    offsets = np.bincount(sources.groups, level * own) / np.bincount(sources.groups, level**2)
    effects[:, -1] = offsets[sources.groups]
    kept, sums = [], [np.zeros(())] * 4
    for sweep in range(-BURN_IN, length):
        precisions = _precisions(observations, sizes, effects, own, rng)
        work, stages = whitened(observations, precisions, columns)
        drawn = draw_normal(work, shapes, rng)
        known = np.r_[-drawn.coefficients, 1.0]
        effects = _effects(observations, stages, known, rng) / np.sqrt(precisions.effects)
        own = columns @ known - np.vecdot(observations.loadings, effects)
        sizes = _resized(observations, sizes, effects, own, rng)
        if sweep >= 0:
            kept.append((drawn.coefficients, sizes, drawn.discrepancy_size))
            averaged = drawn.mean, drawn.size_probabilities, *precisions
            sums = [old + new / length for old, new in zip(sums, averaged, strict=True)]
    coefficients, all_sizes, discrepancy_sizes = map(np.array, zip(*kept, strict=True))
    mean, probabilities, *means = sums
    return GibbsChain(
        coefficients, all_sizes, mean, Precisions(*means), discrepancy_sizes, probabilities
    )
