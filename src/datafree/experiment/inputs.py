"""The kinds of input. Each knows where its points may have lain, and says so to the kernels."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from datafree.kernels.layouts import COUNTED, LEVELS, UNIFORM
from datafree.study.printed import Printed
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.randomness import Choices

if TYPE_CHECKING:  # A chain job need not import pydantic.
    from datafree.study.inputs import Input as Written

# Models are often singular at an end of their range, such as ln x at 0.
INSET = 1e-4
# Points whose mean is this near to an end, on every scale, do not span their range.
BUNCHED = 0.15
# So many sites resolve a rare level, or a model that oscillates between regular points.
FINE_SITES = 256


class Setting(NamedTuple):
    """What an input's kind is chosen from: its entry, and the study around it."""

    name: str
    written: "Written"
    table: Floats  # its column in a table of bars on a fit; empty without one


@dataclass(frozen=True)
class Input:
    """A subclass is a kind of input. The first in `KINDS` whose `read` succeeds is taken."""

    is_known: ClassVar[bool] = False

    name: str
    low: float
    high: float

    @classmethod
    def read(cls, setting: Setting) -> "Input | None":
        raise NotImplementedError

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the most that a point may have."""
        return self.low, self.high

    @property
    def middle(self) -> float:
        """Where it is held while a curve runs along another input."""
        return float(self.along(np.array([0.5]))[0])

    @property
    def is_logarithmic(self) -> bool:
        return False

    @property
    def was_read_off(self) -> bool:
        """Whether its values look measured, and not set."""
        return False

    @property
    def moments(self) -> tuple[Printed, Printed] | None:
        """The mean and sd of the lost points, if both are known."""
        return None

    @property
    def levels(self) -> Floats:
        """(2, levels): the only values that it takes, if any, and their cumulative shares."""
        return np.zeros((2, 0))

    def along(self, shares: Floats) -> Floats:
        """The input at these shares of its range."""
        return self.low + (INSET + (1 - 2 * INSET) * shares) * (self.high - self.low)

    def line(self, points: int) -> Floats:
        """Where a curve is drawn."""
        return self.levels[0] if self.levels.size else self.along(np.linspace(0, 1, points))

    def sites_needed(self, points: int) -> int:
        """How many sites it takes to stand for so many points, beyond the usual number."""
        return 0

    def with_loose_ends(self) -> "Input":
        return self

    def lower(self, column: Any, sites: Ints, choices: Choices) -> None:
        """Complete `column` (designs,) of `kernels.layouts.COLUMN`, one draw for each design."""

    def are_bunched(self, means: Floats) -> Flags:
        """Whether designs with these means fail to span what the study states."""
        return np.zeros(len(means), bool)

    def describe(self) -> str:
        return f"{self.name} from {self.low:.6g} to {self.high:.6g}"

    def presumed(self) -> list[str]:
        return []

    def doubts(self) -> list[str]:
        """What else to check when the published numbers conflict."""
        return []


@dataclass(frozen=True)
class Listed(Input):
    """Every point's value is known."""

    is_known = True
    values: Floats

    @classmethod
    def of(cls, name: str, values: Floats) -> "Listed":
        return cls(name, values.min(), values.max(), values)

    @classmethod
    def read(cls, setting: Setting) -> Input | None:
        values = setting.written.values
        return cls.of(setting.name, np.array(values)) if values else None

    @property
    def middle(self) -> float:
        return float(np.sort(self.values)[len(self.values) // 2])

    def line(self, points: int) -> Floats:
        distinct = np.unique(self.values)
        return distinct if len(distinct) <= 2 else super().line(points)

    def describe(self) -> str:
        if self.low == self.high:
            return f"{self.name} = {self.low:.6g}"
        return f"{super().describe()}, at {len(np.unique(self.values))} known values"


@dataclass(frozen=True)
class Levels(Input):
    """It took only a few values, such as 0 and 1, or a series of doses."""

    values: Floats  # rising
    counts: Floats | None

    @classmethod
    def read(cls, setting: Setting) -> Input | None:
        if not (levels := setting.written.levels):
            return None
        order, counts = np.argsort(levels), setting.written.counts
        counted = np.array(counts, float)[order] if counts else None
        return cls(setting.name, min(levels), max(levels), np.array(levels)[order], counted)

    @property
    def levels(self) -> Floats:
        counts = np.ones(len(self.values)) if self.counts is None else self.counts
        return np.array([self.values, np.cumsum(counts) / counts.sum()])

    def along(self, shares: Floats) -> Floats:
        return self.values[np.searchsorted(self.levels[1], shares)]

    def sites_needed(self, points: int) -> int:
        """Enough that the rarest level's share is right within 2%."""
        return FINE_SITES if self.counts is None else math.ceil(25 * points / self.counts.min())

    def lower(self, column: Any, sites: Ints, choices: Choices) -> None:
        column["kind"] = LEVELS if self.counts is None else COUNTED
        column["steps"] = len(self.values)
        column["spread"] = 1.0

    def describe(self) -> str:
        return f"{self.name} at {', '.join(f'{value:.6g}' for value in self.values)}"

    def presumed(self) -> list[str]:
        return [f"any counts at the levels of {self.name}"] if self.counts is None else []

    def doubts(self) -> list[str]:
        rare = f"If under 1 point in {FINE_SITES} had some level of {self.name}, give its `counts`."
        return [rare] if self.counts is None else []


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
    def read(cls, setting: Setting) -> Input | None:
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

    def sites_needed(self, points: int) -> int:
        """One site in n lies at most √n standard deviations out."""
        farthest = max(self.middle - self.low, self.high - self.middle)
        return math.ceil(3 * (farthest / self.sd.value) ** 2) if self.sd else 0

    def with_loose_ends(self) -> Input:
        return replace(self, exact=0.0, inward=self.inward or 0.2, has_survivors=True)

    def lower(self, column: Any, sites: Ints, choices: Choices) -> None:
        column["ends"] = self.low, self.high
        if self.low > 0:
            column["log_ratio"] = math.log(self.high / self.low)
        elif self.low == 0:  # A geometric series follows a control, and spans one to three decades.
            column["log_ratio"] = math.log(10) * (1 + 2 * choices.shares())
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
    def read(cls, setting: Setting) -> Input | None:
        mean, sd = setting.written.mean, setting.written.sd
        if not (mean and sd):
            return None
        half = math.sqrt(3) * sd.value
        low, high = mean.value - half, mean.value + half
        return cls(setting.name, low, high, (half, 1.5 * half), "linear", mean, sd)

    def describe(self) -> str:
        assert self.mean and self.sd
        return f"{self.name} with mean {self.mean.value:.6g} and sd {self.sd.value:.3g}"

    def presumed(self) -> list[str]:
        return [f"any range of {self.name} that suits its mean and sd"]


@dataclass(frozen=True)
class TableSpan(OpenRange):
    """A table of bars on a fit spans it, and the lost points lay about there."""

    @classmethod
    def read(cls, setting: Setting) -> Input | None:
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


KINDS: list[type[Input]] = [Listed, Levels, Range, Moments, TableSpan]


def read_input(setting: Setting) -> Input:
    return next(found for kind in KINDS if (found := kind.read(setting)))
