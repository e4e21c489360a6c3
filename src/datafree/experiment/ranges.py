"""The inputs that vary continuously: within a range, or about a mean or a median."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from datafree.experiment.inputs import (
    Input,
    InputEntry,
    Listed,
    SubjectValues,
    normal_below,
    standardised,
)
from datafree.kernels.design_prior import UNIFORM
from datafree.study.printed import Printed
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.randomness import StratifiedDraws

# Points whose mean is within this fraction of the range from an end do not span the range.
BUNCHED = 0.15
QUARTILE = 0.6745  # the standard normal's upper quartile


@dataclass(frozen=True)
class InputPrior:
    """The constants of the prior on a continuous input's distribution and on its range's ends."""

    # The mean and sd of ln h in `_with_tails`. Zero is normal, so most tails are a little lighter.
    log_tail_weight: tuple[float, float] = (-0.1, 0.2)
    skew_sd: float = 0.15  # how far the skew of `_skewed` may be from what the summaries suggest
    # The bound on the skew from quartiles, and on its ratio to a log-normal's from a mean and sd.
    most_skew: float = 1.2
    # An outermost point is at its stated end while a normal is within ± this: about half the time.
    exact_end: float = 0.75
    # The fraction of the range by which the lost points may fall short of an end: where surviving
    # points may hold that end, and where no range was stated.
    inward_beside_survivors: float = 0.2
    inward_if_unstated: float = 0.3
    # A covariate's logarithmic scale spans at most this ratio, since its range may start at zero.
    widest_ratio: float = 1000.0


PRIOR = InputPrior()


def _with_tails(latent: Floats, rng: np.random.Generator) -> Floats:
    """Give near-normal values lighter or heavier tails, so that a covariate's shape can vary.

    The map is the sinh-arcsinh transformation z → sinh(h arcsinh z), with an h drawn for each
    design. The result has mean 0 and sd 1. `latent` is (designs, support points).
    """
    heaviness = np.exp(rng.normal(*PRIOR.log_tail_weight, (len(latent), 1)))
    return standardised(np.sinh(heaviness * np.arcsinh(standardised(latent))))


def _skewed(normal: Floats | float, skews: Floats) -> Floats:
    """Skew normal values z into a shifted log-normal, (exp(s z) − 1) / s, for the skews s.

    The map keeps 0, and a slope of 1 there.
    """
    return np.expm1(skews * normal) / skews


def _end_rounding(end: Printed) -> float:
    """How far a range's printed end may lie from the true one.

    A whole number's trailing zeros may be rounding, but only after two digits: 1100 may stand for
    1091, but 1 not for 1.4.
    """
    if end.value == 0:
        return 0.0
    rounding = end.rounding
    while rounding >= 0.5 and end.value % (20 * rounding) == 0:
        rounding *= 10
    return min(rounding, 0.05 * 10 ** math.floor(math.log10(abs(end.value))))


def _is_round(value: float) -> bool:
    """Whether a number looks set by an experimenter: it has two digits, or a third that is 5."""
    return f"{abs(value):.6e}"[3:8] in ("00000", "50000")


@dataclass(frozen=True)
class Range(Input):
    """A continuous input whose points reach about the ends of a stated range."""

    rooms: tuple[float, float] = (0.0, 0.0)  # how far outside each end a point may lie
    spacing: str | None = None
    mean: Printed | None = None
    sd: Printed | None = None
    exact: float = PRIOR.exact_end  # zero if an outermost point is never just at its end
    # How far inside an end the outermost point may lie, as a fraction of the range. None: `rooms`.
    inward: float | None = None
    has_survivors: bool = False

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from a study's entry that gives its `range`; otherwise return None."""
        written = entry.written
        if not written.range:
            return None
        stated = cls.between(entry.name, *written.range)
        return replace(stated, spacing=written.spacing, mean=written.mean, sd=written.sd)

    @classmethod
    def between(cls, name: str, low: Printed, high: Printed) -> "Range":
        """Build an input from its range's printed ends, with room for each one's rounding."""
        most = 0.4 * (high.value - low.value)
        return cls(
            name,
            low.value,
            high.value,
            (min(_end_rounding(low), most), min(_end_rounding(high), most)),
        )

    @property
    def reach(self) -> tuple[float, float]:
        """The least and greatest value that a lost point may have, a little beyond the range."""
        return self.low - self.rooms[0], self.high + self.rooms[1]

    @property
    def middle(self) -> float:
        """A central value of the input: its published mean, or else the middle of its range."""
        return super().middle if self.mean is None else self.mean.value

    @property
    def moments(self) -> tuple[Printed, Printed] | None:
        """The published mean and sd, if there are both and they are of the lost points alone."""
        return (self.mean, self.sd) if self.mean and self.sd and not self.has_survivors else None

    @property
    def is_logarithmic(self) -> bool:
        return self.spacing == "log"

    @property
    def was_read_off(self) -> bool:
        """Whether the input's values look measured, and not set by the experimenter.

        They do if neither end of the stated range is a round number, as in 1256 to 1519.
        """
        return self.exact > 0 and not (_is_round(self.low) or _is_round(self.high))

    def along(self, fractions: Floats) -> Floats:
        """The input's values at these fractions of its range, on a linear or logarithmic scale."""
        if self.is_logarithmic:
            return self.low * (self.high / self.low) ** fractions
        return super().along(fractions)

    def support_needed(self, points: int) -> int:
        """The fewest support points with which a design can have this input's range and its sd.

        One of n points lies at most √n standard deviations from their mean. This is three times the
        n that the end needs, or zero with no sd.
        """
        farthest = max(self.middle - self.low, self.high - self.middle)
        return math.ceil(3 * (farthest / self.sd.value) ** 2) if self.sd else 0

    def with_loose_ends(self) -> Input:
        """A copy of this input in which the lost points need not reach the ends of its range.

        It is wanted where some points survive, since those may be the ones at the ends.
        """
        inward = self.inward or PRIOR.inward_beside_survivors
        return replace(self, exact=0.0, inward=inward, has_survivors=True)

    def fill_prior_column(self, column: Any, support_size: Ints, choices: StratifiedDraws) -> None:
        """Tell a curve's design prior this input's range, its spacing, and any mean and sd.

        `column` holds the prior's settings for this input in each design, and is written in place.
        `kernels.design_prior.COLUMN` describes its fields, and `Input` the other arguments.
        """
        column["ends"] = self.low, self.high
        if self.low > 0:
            column["log_ratio"] = math.log(self.high / self.low)
        elif self.low == 0:  # A geometric series follows a control, and spans one to three decades.
            column["log_ratio"] = math.log(10) * (1 + 2 * choices.uniform())
        if self.spacing:
            column["scale"] = self.is_logarithmic, 0.0
        if (column["kind"] == UNIFORM).all():
            return
        inward = (self.inward * (self.high - self.low),) * 2 if self.inward else self.rooms
        column["rooms"] = np.column_stack([inward, self.rooms])
        column["exact"] = self.exact
        if self.moments:
            column["moments"] = [(number.value, number.rounding) for number in self.moments]
        column["gap"] = 0.0 if self.inward else np.minimum(2 / (support_size + 1), 0.3)

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw a covariate's values within its stated range, for a regression's designs.

        They rise with `latent`, the normals of a Gaussian copula. With a mean and an sd, they
        follow about the beta distribution that has those. Otherwise each design draws its own
        shape, and reaches both ends.
        """
        if self.mean and self.sd:
            grid = np.linspace(-6, 6, len(self._beta_quantiles))
            fractions = np.interp(_with_tails(latent, rng), grid, self._beta_quantiles)
            return SubjectValues(self.low + fractions * (self.high - self.low))
        # From bell-shaped to crowded at the ends, and from linear to logarithmic.
        shift, log_spread, scale = rng.standard_normal((3, len(latent), 1))
        fractions = normal_below(np.exp(log_spread / 2 - 0.3) * latent + shift / 3)
        fractions -= fractions.min(axis=1, keepdims=True)
        fractions /= fractions.max(axis=1, keepdims=True)
        if self.spacing is None and self.low >= 0:
            widest = math.log(self.high / max(self.low, self.high / PRIOR.widest_ratio))
            bend = widest * np.clip(scale, 1e-6, 1)
            fractions = _skewed(fractions, bend) / _skewed(1.0, bend)
        return SubjectValues(self.along(fractions))

    @cached_property
    def _beta_quantiles(self) -> Floats:
        """Quantiles of the beta distribution that has the input's mean and sd within its range.

        They are fractions of the range, at even normal scores from −6 to 6.
        """
        from scipy.special import betaincinv

        assert self.mean and self.sd
        span = self.high - self.low
        mean = np.clip((self.mean.value - self.low) / span, 1e-6, 1 - 1e-6)
        size = max(mean * (1 - mean) / (self.sd.value / span) ** 2 - 1, 0.05)
        return betaincinv(mean * size, (1 - mean) * size, normal_below(np.linspace(-6, 6, 241)))

    def are_bunched(self, means: Floats) -> Flags:
        """Flag the designs whose points crowd at one end of this input's stated range.

        Such designs contradict the study. `means` holds each design's mean of the input. None is
        flagged if the mean was published.
        """
        if self.mean is not None:
            return super().are_bunched(means)
        fractions = (means - self.low) / (self.high - self.low)
        # A long tail towards high values is the look of a logarithmic scale.
        may_be_skewed = 0 <= 10 * self.low < self.high
        is_high = fractions > 1 - BUNCHED
        return is_high if may_be_skewed else is_high | (fractions < BUNCHED)


@dataclass(frozen=True)
class OpenRange(Range):
    """A continuous input with no stated range, whose ends may be well off a typical range's."""

    exact: float = 0.0
    inward: float | None = PRIOR.inward_if_unstated

    def are_bunched(self, means: Floats) -> Flags:
        """Flag no design as bunched at an end, since no range was stated for it to span."""
        return np.zeros(len(means), bool)


@dataclass(frozen=True)
class Moments(OpenRange):
    """A continuous input of which only the mean and sd were stated.

    Its typical range is that of the uniform distribution with that mean and sd.
    """

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from a study's entry that gives its mean and sd; otherwise return None.

        Its typical range is that of the uniform distribution with that mean and sd.
        """
        mean, sd = entry.written.mean, entry.written.sd
        if not (mean and sd):
            return None
        half = math.sqrt(3) * sd.value
        low, high = mean.value - half, mean.value + half
        return cls(entry.name, low, high, (half, 1.5 * half), "linear", mean, sd)

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw a covariate's values with its published mean and sd, for a regression's designs.

        They rise with `latent`, the normals of a Gaussian copula. Each design draws its own tails
        and skew. A positive input's skew runs up to about that of the log-normal with this mean and
        sd.
        """
        assert self.mean and self.sd
        mean, sd, shape = self.mean.value, self.sd.value, (len(latent), 1)
        # An input whose mean is small beside its sd is taken to have either sign.
        of_log_normal = math.sqrt(math.log1p((sd / mean) ** 2)) if mean > sd / 4 else 0.0
        skews = of_log_normal * rng.uniform(0, PRIOR.most_skew, shape)
        skews += rng.normal(0, PRIOR.skew_sd, shape)
        return SubjectValues(mean + sd * standardised(_skewed(_with_tails(latent, rng), skews)))

    def describe(self) -> str:
        assert self.mean and self.sd
        return f"{self.name} with mean {self.mean.value:.6g} and sd {self.sd.value:.3g}"

    def presumed(self) -> list[str]:
        return [f"any range of {self.name} that suits its mean and sd"]


@dataclass(frozen=True, kw_only=True)
class Quartiles(Input):
    """A continuous input with stated quartiles, and perhaps a median and a range."""

    quartiles: tuple[float, float, float]
    has_range: bool

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from an entry that has quartiles, and not both a mean and an sd.

        Without a stated range, each end is about twice as far from the median as its quartile is.
        """
        written = entry.written
        if not written.quartiles or (written.mean and written.sd):
            return None
        first, third = (number.value for number in written.quartiles)
        median = written.median.value if written.median else (first + third) / 2
        low, high = 2 * first - median, 2 * third - median
        low = max(low, first / 2) if first >= 0 else low
        if written.range:
            low, high = (end.value for end in written.range)
        quartiles = first, median, third
        return cls(entry.name, low, high, quartiles=quartiles, has_range=bool(written.range))

    @property
    def middle(self) -> float:
        return self.quartiles[1]

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw a covariate's values with about its published quartiles, for a regression's designs.

        The `latent` normals of a Gaussian copula become a shifted log-normal, skewed as the
        quartiles are about the median. Each design draws its own tails, and its own departure from
        that skew.
        """
        first, median, third = self.quartiles
        least = (third - first) / 4
        skew = math.log(max(third - median, least) / max(median - first, least)) / QUARTILE
        skews = rng.normal(skew, PRIOR.skew_sd, (len(latent), 1))
        skews = skews.clip(-PRIOR.most_skew, PRIOR.most_skew)
        width = _skewed(QUARTILE, skews) - _skewed(-QUARTILE, skews)
        values = median + (third - first) * _skewed(_with_tails(latent, rng), skews) / width
        return SubjectValues(values.clip(self.low, self.high) if self.has_range else values)

    def describe(self) -> str:
        return "{} with quartiles {:.6g}, {:.6g} and {:.6g}".format(self.name, *self.quartiles)


@dataclass(frozen=True)
class Undescribed(Input):
    """A covariate of which only the name is known.

    `high` is its typical size, which its coefficient's bar implies.
    """

    is_described = False

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build an input of which only the name is known, or None if a table gives its values."""
        return None if len(entry.table) else cls(entry.name, 0.0, 1.0)

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw values of a covariate of which only the name is known, for a regression's designs.

        They are the `latent` normals of a Gaussian copula, times the covariate's typical size.
        `fits.regression.covariate_prior` shifts their mean to where the intercept's bar needs it.
        """
        return SubjectValues(self.high * latent)

    def describe(self) -> str:
        return f"{self.name}, of which nothing is known"

    def presumed(self) -> list[str]:
        return [f"any mean and sd of {self.name}; give them under `inputs` if they were printed"]


@dataclass(frozen=True)
class TableSpan(OpenRange):
    """An input known only from a table of bars on a fit. The lost points lay about its span."""

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build an input that is known only from its column in a table of bars on a fitted curve.

        The lost points are taken to lie about that column's span. A constant column is one known
        value.
        """
        low, high = entry.table.min(), entry.table.max()
        if low == high:
            return Listed.of(entry.name, entry.table[:1])
        # The points reach up to half of the span further, but the input keeps its sign.
        half = (high - low) / 2
        below = min(half, low / 2) if low >= 0 else half
        above = min(half, -high / 2) if high <= 0 else half
        return cls(entry.name, low, high, rooms=(below, above))

    def presumed(self) -> list[str]:
        """A line for the result that says over what range of this input the points are presumed."""
        return ["points of {} anywhere from {:.4g} to {:.4g}".format(self.name, *self.reach)]
