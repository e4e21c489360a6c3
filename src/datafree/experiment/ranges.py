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

# Points whose mean is this near to an end, on every scale, do not span their range.
BUNCHED = 0.15
QUARTILE = 0.6745  # of the standard normal
# Among subjects, the mean and sd of the logarithm of how heavy an input's tails are (0 is normal);
# the sd of its skew; and the most of a log-normal's skew that a positive input has.
TAILS, SKEW_SD, MOST_SKEW = (-0.1, 0.2), 0.15, 1.2


def _with_tails(latent: Floats, rng: np.random.Generator) -> Floats:
    """Standard normals (designs, sites), with lighter or heavier tails in each design."""
    heaviness = np.exp(rng.normal(*TAILS, (len(latent), 1)))
    return standardised(np.sinh(heaviness * np.arcsinh(standardised(latent))))


def _skewed(normal: Floats | float, skews: Floats) -> Floats:
    """A shifted log-normal, which keeps 0 and the slope there."""
    return np.expm1(skews * normal) / skews


def _room(end: Printed) -> float:
    """How far a range's end may have been rounded. 1100 may stand for 1091, but 1 not for 1.4."""
    if end.value == 0:
        return 0.0
    rounding = end.rounding
    while rounding >= 0.5 and end.value % (20 * rounding) == 0:
        rounding *= 10
    return min(rounding, 0.05 * 10 ** math.floor(math.log10(abs(end.value))))


def _is_round(value: float) -> bool:
    """As a setting is: two digits, or a third that is 5."""
    return f"{abs(value):.6e}"[3:8] in ("00000", "50000")


@dataclass(frozen=True)
class Range(Input):
    """The points reach about the ends of a stated range."""

    rooms: tuple[float, float] = (0.0, 0.0)  # how far outside each end a point may lie
    spacing: str | None = None
    mean: Printed | None = None
    sd: Printed | None = None
    exact: float = 0.75  # an outermost point lies at its end while a normal is within ± this
    inward: float | None = None  # how far inside an end it may lie, as a share; else as outside
    has_survivors: bool = False

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        written = setting.written
        if not written.range:
            return None
        stated = cls.between(setting.name, *written.range)
        return replace(stated, spacing=written.spacing, mean=written.mean, sd=written.sd)

    @classmethod
    def between(cls, name: str, low: Printed, high: Printed) -> "Range":
        most = 0.4 * (high.value - low.value)
        return cls(name, low.value, high.value, (min(_room(low), most), min(_room(high), most)))

    @property
    def reach(self) -> tuple[float, float]:
        return self.low - self.rooms[0], self.high + self.rooms[1]

    @property
    def middle(self) -> float:
        return super().middle if self.mean is None else self.mean.value

    @property
    def moments(self) -> tuple[Printed, Printed] | None:
        return (self.mean, self.sd) if self.mean and self.sd and not self.has_survivors else None

    @property
    def is_logarithmic(self) -> bool:
        return self.spacing == "log"

    @property
    def was_read_off(self) -> bool:
        return self.exact > 0 and not (_is_round(self.low) or _is_round(self.high))

    def along(self, shares: Floats) -> Floats:
        if self.is_logarithmic:
            return self.low * (self.high / self.low) ** shares
        return super().along(shares)

    def support_needed(self, points: int) -> int:
        """One site in n lies at most √n standard deviations out."""
        farthest = max(self.middle - self.low, self.high - self.middle)
        return math.ceil(3 * (farthest / self.sd.value) ** 2) if self.sd else 0

    def with_loose_ends(self) -> Input:
        return replace(self, exact=0.0, inward=self.inward or 0.2, has_survivors=True)

    def lower(self, column: Any, sites: Ints, choices: StratifiedDraws) -> None:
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
        column["gap"] = 0.0 if self.inward else np.minimum(2 / (sites + 1), 0.3)

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        if self.mean and self.sd:
            grid = np.linspace(-6, 6, len(self._beta_quantiles))
            shares = np.interp(_with_tails(latent, rng), grid, self._beta_quantiles)
            return SubjectValues(self.low + shares * (self.high - self.low))
        # From bell-shaped to crowded at the ends, and from linear to logarithmic.
        shift, log_spread, scale = rng.standard_normal((3, len(latent), 1))
        shares = normal_below(np.exp(log_spread / 2 - 0.3) * latent + shift / 3)
        shares -= shares.min(axis=1, keepdims=True)
        shares /= shares.max(axis=1, keepdims=True)
        if self.spacing is None and self.low >= 0:
            widest = math.log(self.high / max(self.low, self.high / 1000))
            shares = _skewed(shares, bend := widest * np.clip(scale, 1e-6, 1)) / _skewed(1.0, bend)
        return SubjectValues(self.along(shares))

    @cached_property
    def _beta_quantiles(self) -> Floats:
        """Of the beta distribution with its mean and sd, at normal scores from −6 to 6."""
        from scipy.special import betaincinv

        assert self.mean and self.sd
        span = self.high - self.low
        mean = np.clip((self.mean.value - self.low) / span, 1e-6, 1 - 1e-6)
        size = max(mean * (1 - mean) / (self.sd.value / span) ** 2 - 1, 0.05)
        return betaincinv(mean * size, (1 - mean) * size, normal_below(np.linspace(-6, 6, 241)))

    def are_bunched(self, means: Floats) -> Flags:
        if self.mean is not None:
            return super().are_bunched(means)
        shares = (means - self.low) / (self.high - self.low)
        # A long tail towards high values is the look of a logarithmic scale.
        may_be_skewed = 0 <= 10 * self.low < self.high
        return (shares > 1 - BUNCHED) | ((shares < BUNCHED) & (not may_be_skewed))


@dataclass(frozen=True)
class OpenRange(Range):
    """No range was stated, so each end may lie well inside or outside a typical one."""

    exact: float = 0.0
    inward: float | None = 0.3

    def are_bunched(self, means: Floats) -> Flags:
        return np.zeros(len(means), bool)


@dataclass(frozen=True)
class Moments(OpenRange):
    """Only its mean and sd were stated. A typical range is that of a uniform distribution."""

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        mean, sd = setting.written.mean, setting.written.sd
        if not (mean and sd):
            return None
        half = math.sqrt(3) * sd.value
        low, high = mean.value - half, mean.value + half
        return cls(setting.name, low, high, (half, 1.5 * half), "linear", mean, sd)

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        assert self.mean and self.sd
        mean, sd, shape = self.mean.value, self.sd.value, (len(latent), 1)
        # An input whose mean is small beside its sd is taken to have either sign.
        of_log_normal = math.sqrt(math.log1p((sd / mean) ** 2)) if mean > sd / 4 else 0.0
        skews = of_log_normal * rng.uniform(0, MOST_SKEW, shape) + rng.normal(0, SKEW_SD, shape)
        return SubjectValues(mean + sd * standardised(_skewed(_with_tails(latent, rng), skews)))

    def describe(self) -> str:
        assert self.mean and self.sd
        return f"{self.name} with mean {self.mean.value:.6g} and sd {self.sd.value:.3g}"

    def presumed(self) -> list[str]:
        return [f"any range of {self.name} that suits its mean and sd"]


@dataclass(frozen=True, kw_only=True)
class Quartiles(Input):
    """Its quartiles were stated, and perhaps its median and its range, but no mean and sd."""

    quartiles: tuple[float, float, float]
    has_range: bool

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        written = setting.written
        if not written.quartiles or (written.mean and written.sd):
            return None
        first, third = (number.value for number in written.quartiles)
        median = written.median.value if written.median else (first + third) / 2
        low, high = 2 * first - median, 2 * third - median
        low = max(low, first / 2) if first >= 0 else low
        if written.range:
            low, high = (end.value for end in written.range)
        own = {"quartiles": (first, median, third), "has_range": bool(written.range)}
        return cls(setting.name, low, high, **own)  # type: ignore[arg-type]

    @property
    def middle(self) -> float:
        return self.quartiles[1]

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Skewed as its quartiles are."""
        first, median, third = self.quartiles
        least = (third - first) / 4
        skew = math.log(max(third - median, least) / max(median - first, least)) / QUARTILE
        skews = np.clip(rng.normal(skew, SKEW_SD, (len(latent), 1)), -MOST_SKEW, MOST_SKEW)
        width = _skewed(QUARTILE, skews) - _skewed(-QUARTILE, skews)
        values = median + (third - first) * _skewed(_with_tails(latent, rng), skews) / width
        return SubjectValues(values.clip(self.low, self.high) if self.has_range else values)

    def describe(self) -> str:
        return "{} with quartiles {:.6g}, {:.6g} and {:.6g}".format(self.name, *self.quartiles)


@dataclass(frozen=True)
class Undescribed(Input):
    """Only its name is known. `high` is its typical size, which its parameter's bar implies."""

    is_described = False

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        return None if len(setting.table) else cls(setting.name, 0.0, 1.0)

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """About zero. `inference.cohorts` moves it to where the intercept's bar needs it."""
        return SubjectValues(self.high * latent)

    def describe(self) -> str:
        return f"{self.name}, of which nothing is known"

    def presumed(self) -> list[str]:
        return [f"any mean and sd of {self.name}; give them under `inputs` if they were printed"]


@dataclass(frozen=True)
class TableSpan(OpenRange):
    """A table of bars on a fit spans it, and the lost points lay about there."""

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        low, high = setting.table.min(), setting.table.max()
        if low == high:
            return Listed.of(setting.name, setting.table[:1])
        # The points reach up to half of the span further, but the input keeps its sign.
        half = (high - low) / 2
        rooms = (
            min(half, low / 2) if low >= 0 else half,
            min(half, -high / 2) if high <= 0 else half,
        )
        return cls(setting.name, low, high, rooms)

    def presumed(self) -> list[str]:
        return ["points of {} anywhere from {:.4g} to {:.4g}".format(self.name, *self.reach)]
