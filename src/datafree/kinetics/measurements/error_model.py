"""The hierarchical model of the measurements' errors.

An observation's *residual*, its ln(value) less the mechanism's, has the error

    its source's offset + its series' offset + its series' tilts + its own scatter,

and what its source's and its series' *facility* did to it. A shock tube may warm its gas during a
long delay, and any other reactor may be hotter or colder than was reported. A mole fraction's
logarithm is taken after adding its series' `floor`, and the relative errors act on the part above
that.

Each term is Student's t, as a normal variable with a random precision, and its *scale* is inferred.
The terms are nested random effects, each of which is a *layer*.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.sparse import block_diag, csr_array
from scipy.special import ndtr, ndtri

from datafree.kinetics.measurements.series import Series
from datafree.support.arrays import Flags, Floats, Ints

SCALES = ("source", "series", "tilt", "facility", "point", "temperature")
SOURCE, SERIES, TILT, FACILITY, POINT, TEMPERATURE = range(len(SCALES))


@dataclass(frozen=True)
class ErrorPrior:
    """The prior on the measurements' errors. Tuples of six run over the `SCALES`."""

    # The medians of the scales' log-normal priors. The last is a relative error of the temperature,
    # and so is a facility's in the last two kinds of experiment.
    medians: Mapping[str, tuple[float, ...]] = field(
        default_factory=lambda: {
            "ignition_delay": (0.15, 0.1, 0.05, 0.3, 0.08, 0.005),
            "flame_speed": (0.03, 0.02, 0.015, 0.3, 0.015, 0.003),
            "compression_delay": (0.15, 0.1, 0.05, 0.005, 0.08, 0.003),
            "mole_fraction": (0.05, 0.08, 0.04, 0.004, 0.05, 0.003),
        }
    )
    sd_ln: float = 0.7  # of the scales' logarithms, so each is known to a factor of 2 at one sd
    # The priors end at these multiples of their medians. Beyond them, offsets and tilts would pass
    # for the laboratories' own what is wrong with the mechanism. One wild source still has its
    # heavy tail.
    largest: tuple[float, ...] = (2.0, 2.0, 2.0, np.inf, np.inf, np.inf)
    dof: float = 4.0  # of each Student's t, whose heavy tails let an outlier count for less
    # A mole fraction has an absolute error of this fraction of its series' floor. It is not
    # inferred, since a row of zeros that the mechanism matches would show that there is none.
    of_floor: float = 0.1
    # In 1/s: how fast a facility may warm its gas unnoticed. It is a pressure rise of about 3%/ms.
    heating: float = 10.0
    # A series may tilt along whatever varies by more than this relative sd: T, p, the time, and
    # three axes of the mixture.
    least_spreads: tuple[float, ...] = (0.005, 0.15, 0.15, 0.15, 0.15, 0.15)


ERRORS = ErrorPrior()
KINDS = list(ERRORS.medians)
MEDIANS = np.array(list(ERRORS.medians.values()))  # (kinds, scales)


class ErrorSize(BaseModel):
    """The inferred size of one kind of measurement error, with its 90% interval.

    It is the scale of a Student's t, in ln(value), or in ln T for an error of the temperature.
    """

    kind: str
    of: str
    low: float  # 5%
    median: float
    high: float


def _is_of(series: Sequence[Series], *kinds: str) -> Flags:
    """Whether each point of these series is from one of these kinds of experiment."""
    return np.repeat([each.kind in kinds for each in series], [len(each.points) for each in series])


def facility_losses(
    series: Sequence[Series], ln_values: Floats, temperature_slopes: Floats
) -> Floats:
    """How far each ln(delay) would fall if its shock tube warmed the gas unnoticed; 0 for others.

    With τ the simulated delay and r the prior's rate of `heating`, the loss is

        h = ln(1 + r τ |d ln τ / d ln T| / 2).

    It is exact to first order, and levels a long delay off, as hot spots do too.
    """
    losses = np.log1p(ERRORS.heating / 2 * np.abs(temperature_slopes) * np.exp(ln_values))
    return np.where(_is_of(series, "ignition_delay"), np.nan_to_num(losses), 0.0)


def facility_effects(losses: Floats) -> Floats:
    """Two regressors for the shortening of ignition delays by heating that all facilities share.

    The result is (points, 2). With h the fall of ln(delay) that `facility_losses` expects, they are
    h and h − 1 + exp(−h). The second is felt by the longest delays alone. With it the loss may
    level off as it would under another rate of heating, or else that difference would pass for a
    fault of the mechanism.
    """
    return np.column_stack([losses, losses + np.expm1(-losses)])


def _tilt_axes(series: Series) -> Floats:
    """The standardised variables along which a series of measurements may tilt: (points, 6).

    They are 1/T, ln p, the logarithm of a mole fraction's time, and three principal components of
    the mixture. One that hardly varies is zero.
    """
    points = series.points
    species = sorted({name for point in points for name, x in point.mixture.items() if x})
    fractions = np.array([[point.mixture.get(name, 0.0) for name in species] for point in points])
    left, lengths, _ = np.linalg.svd(fractions / fractions.mean(axis=0) - 1, full_matrices=False)
    kelvin, pascals = np.transpose([point.reacting_state for point in points])
    ln_times = np.log([point.time_s or 1.0 for point in points])
    coldness = 1 / kelvin / np.mean(1 / kelvin)
    axes = np.column_stack([coldness, np.log(pascals), ln_times, left * lengths])
    axes = np.pad(axes, ((0, 0), (0, len(ERRORS.least_spreads))))[:, : len(ERRORS.least_spreads)]
    spreads = axes.std(axis=0)
    return (axes - axes.mean(axis=0)) / np.where(spreads > ERRORS.least_spreads, spreads, np.inf)


def _values_sds_and_floors(series: Series) -> Floats:
    """Each point's value, its stated sd and its series' floor, as a row in SI units."""
    floor = series.floor
    return np.array([(point.value, point.stated_sd, floor) for point in series.points])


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
    members: csr_array  # (groups, observations): sums over each group
    informs: Flags  # (groups,): whether it reaches any observation, and has the inferred scale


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
    is_point: Flags  # whether each is a measured point, not a coefficient of a published formula
    levels: Floats  # what an offset of 1 in every residual adds to each
    loadings: Floats  # (observations, layers): what one unit of each effect adds
    stated: Floats  # the stated variances; a correlation's coefficients have 1
    scatters: Floats  # (observations, 2): the squared loadings of the last two scales
    # Where a source's systematic error is known, its offsets' and tilts' scales are this multiple
    # of their priors' medians. Elsewhere this is NaN.
    known: Floats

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
        keys = [(each.source, each.kind) for each in all_series]
        is_point = np.array([each.projection is None for each in all_series])[series]
        values, sds, floors = np.concatenate(
            [_values_sds_and_floors(each) for each in all_series]
        ).T
        errors = operator @ (np.hypot(sds, ERRORS.of_floor * floors) / (values + floors))
        relative = values / (values + floors)
        kinds = np.array([KINDS.index(kind) for _, kind in keys])[series]
        known = {
            key: each.systematic
            for key, each in zip(keys, all_series, strict=True)
            if each.systematic
        }
        systematic = np.array([known.get(key, np.nan) for key in keys])[series]
        temperature_slopes = np.nan_to_num(temperature_slopes)
        feels_temperature = _is_of(all_series, "compression_delay", "mole_fraction")
        facility = np.where(feels_temperature, temperature_slopes, losses)
        tilts = np.vstack([_tilt_axes(each) for each in all_series])
        tilts = relative[:, None] * tilts[:, tilts.any(axis=0)]
        loadings = np.column_stack([tilts, facility, relative, facility, relative])
        scatters = operator @ np.column_stack([relative, temperature_slopes])
        return cls(
            operator=operator,
            sources=np.array([keys.index(key) for key in keys])[series],
            series=series,
            kinds=kinds,
            is_point=is_point,
            levels=operator @ np.ones(len(values)),
            loadings=operator @ loadings,
            stated=np.where(is_point, errors**2, 1.0),
            scatters=np.where(is_point[:, None], scatters**2, 0.0),
            known=systematic / np.hypot(MEDIANS[kinds, SOURCE], MEDIANS[kinds, SERIES]),
        )

    def only(self, chosen: Flags) -> Self:
        """A copy with only the chosen measurements, as for holding out a source."""
        return type(self)(*(getattr(self, name)[chosen] for name in self.__dataclass_fields__))

    @cached_property
    def layers(self) -> list[EffectLayer]:
        """The nested random effects in the measurements' errors, from finest to coarsest.

        They are a series' tilts, facility and offset, and then a source's facility and
        offset, in the order of `loadings`. Each effect groups the measurements into unions of the
        groups before.
        """
        kinds = [(TILT, self.series)] * (self.loadings.shape[1] - 4)
        kinds += [(FACILITY, self.series), (SERIES, self.series)]
        kinds += [(FACILITY, self.sources), (SOURCE, self.sources)]
        layers = []
        for (scale, labels), loading in zip(kinds, self.loadings.T, strict=True):
            _, starts, groups = np.unique(labels, return_index=True, return_inverse=True)
            is_inferred = np.isnan(self.known[starts]) | (scale == FACILITY)
            informs = is_inferred & (np.add.reduceat(loading**2, starts) > 0)
            count = len(groups)
            members = csr_array(
                (np.ones(count), np.arange(count), np.r_[starts, count]), (len(starts), count)
            )
            layers.append(EffectLayer(scale, starts, groups, members, informs))
        return layers

    def effect_scales(self, scales: Floats, layer: EffectLayer) -> Floats:
        """The scale of a layer's effect at each observation: a known one, or that in `scales`."""
        inferred = scales[..., self.kinds, layer.scale]
        if layer.scale == FACILITY:
            return inferred
        return np.where(
            np.isnan(self.known), inferred, self.known * MEDIANS[self.kinds, layer.scale]
        )

    def point_variances(self, scales: Floats) -> Floats:
        """The squared scale of each measurement's own error, which it shares with no other.

        It is the sum of the stated variance, that of random scatter, and that from an error of
        temperature. `scales` has the sizes of the errors, with a row for each kind of observable.
        """
        return self.stated + np.vecdot(self.scatters, scales[..., self.kinds, POINT:] ** 2)

    def draw(self, scales: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draw new errors of measurement, as (count, observations), with these `scales`."""
        shape = count, len(self.kinds)
        own = np.where(self.is_point, rng.standard_t(ERRORS.dof, shape), rng.standard_normal(shape))
        errors = np.sqrt(self.point_variances(scales)) * own
        for layer, loading in zip(self.layers, self.loadings.T, strict=True):
            effects = rng.standard_t(ERRORS.dof, (count, len(layer.starts)))[:, layer.groups]
            errors += loading * self.effect_scales(scales, layer) * effects
        return errors

    def lone_variances(self, scales: Floats, rng: np.random.Generator) -> Floats:
        """Draw the variance of each point's whole error, were it its source's only one.

        Given that variance the error is normal. `scales` is (draws, kinds, scales), and the result
        is (draws, observations).
        """
        squares = [self.point_variances(scales)]
        for layer, loading in zip(self.layers, self.loadings.T, strict=True):
            squares.append((loading * self.effect_scales(scales, layer)) ** 2)
        return np.sum(squares * (ERRORS.dof / rng.chisquare(ERRORS.dof, np.shape(squares))), axis=0)


def draw_scales(inferred: Sequence[ErrorSize], count: int, rng: np.random.Generator) -> Floats:
    """Draw the errors' scales as (count, kinds, scales), from the prior unless `inferred`."""
    medians, sds = MEDIANS.copy(), np.full(MEDIANS.shape, ERRORS.sd_ln)
    highest = np.tile(np.log(ERRORS.largest) / ERRORS.sd_ln, (len(KINDS), 1))  # in sds
    for size in inferred:
        at = KINDS.index(size.kind), SCALES.index(size.of)
        medians[at], highest[at] = size.median, np.inf
        sds[at] = np.log(size.high / size.low) / (2 * ndtri(0.95))
    return medians * np.exp(sds * ndtri(rng.uniform(0, ndtr(highest), (count, *MEDIANS.shape))))
