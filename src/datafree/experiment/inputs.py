"""The kinds of input. Each knows where its points may have lain, and says so to the kernels."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from datafree.kernels.design_prior import COUNTED, LEVELS
from datafree.study.printed import Printed
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.randomness import StratifiedDraws

if TYPE_CHECKING:  # A chain job need not import pydantic.
    from datafree.study.inputs import InputSpec

# Models are often singular at an end of their range, such as ln x at 0.
INSET = 1e-4
# So many sites resolve a rare level, or a model that oscillates between regular points.
FINE_SUPPORT = 256
# Among subjects, however rare a level is, it gets about so many sites, which then weigh less.
LEAST_SITES_A_LEVEL = 12


class InputEntry(NamedTuple):
    """What an input's kind is chosen from: its entry, and the study around it."""

    name: str
    written: "InputSpec"
    table: Floats  # its column in a table of bars on a fit; empty without one


class SubjectValues(NamedTuple):
    """One input at each site of each design, where the sites stand for many subjects."""

    values: Floats  # (designs, sites)
    weights: Floats | float = 1.0  # how many subjects a site stands for, relatively


def normal_below(latent: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(latent)


def standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Input:
    """A subclass is a kind of input. The first in `INPUT_KINDS` that can `read` one is taken."""

    is_known: ClassVar[bool] = False
    is_described: ClassVar[bool] = True

    name: str
    low: float
    high: float

    @classmethod
    def read(cls, setting: InputEntry) -> "Input | None":
        raise NotImplementedError

    @property
    def variables(self) -> list[str]:
        """What the model calls it. Each is a column of x."""
        return [self.name]

    def columns(self, values: Floats) -> Floats:
        """(…, variables), from its values (…)."""
        return values[..., None]

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the most that a point may have."""
        return self.low, self.high

    @property
    def middle(self) -> float:
        """Where it is held while a curve runs along another input."""
        return float(self.along(np.array([0.5]))[0])

    @property
    def mean_columns(self) -> Floats:
        values, cumulative = self.levels
        if not len(values):
            return np.array([self.middle])
        return np.diff(cumulative, prepend=0) @ self.columns(values)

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

    def support_needed(self, points: int) -> int:
        """How many sites it takes to stand for so many points, beyond the usual number."""
        return 0

    def with_loose_ends(self) -> "Input":
        return self

    def lower(self, column: Any, sites: Ints, choices: StratifiedDraws) -> None:
        """Fill `column` (designs,) of `kernels.design_prior.COLUMN`, a draw for each design."""

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Its values, rising with `latent` (designs, sites), which is about standard normal.

        `rng` draws what is unknown of its distribution, once for each design.
        """
        return SubjectValues(self.along(normal_below(latent)))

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
    def read(cls, setting: InputEntry) -> Input | None:
        values = setting.written.values
        return cls.of(setting.name, np.array(values)) if values else None

    @property
    def middle(self) -> float:
        return float(np.sort(self.values)[len(self.values) // 2])

    def line(self, points: int) -> Floats:
        distinct = np.unique(self.values)
        return distinct if len(distinct) <= 2 else super().line(points)

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        return SubjectValues(np.quantile(self.values, normal_below(latent), method="inverted_cdf"))

    def describe(self) -> str:
        if self.low == self.high:
            return f"{self.name} = {self.low:.6g}"
        return f"{super().describe()}, at {len(np.unique(self.values))} known values"


@dataclass(frozen=True)
class Levels(Input):
    """It took only a few values, such as 0 and 1, or a series of doses."""

    values: Floats  # rising
    counts: Floats | None  # or shares
    is_ordered: bool = True

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        if not (levels := setting.written.levels):
            return None
        order, shares = np.argsort(levels), [each.value for each in setting.written.proportions]
        counts = np.array(shares)[order] if shares else None
        return cls(setting.name, min(levels), max(levels), np.array(levels)[order], counts)

    @property
    def levels(self) -> Floats:
        counts = np.ones(len(self.values)) if self.counts is None else self.counts
        return np.array([self.values, np.cumsum(counts) / counts.sum()])

    def along(self, shares: Floats) -> Floats:
        """Even a very rare level has its place."""
        edges = np.cumsum(np.maximum(np.diff(self.levels[1], prepend=0), 0.1 / len(self.values)))
        return self.values[np.searchsorted(edges / edges[-1], shares)]

    def support_needed(self, points: int) -> int:
        """Enough that the rarest level's share is right within 2%."""
        counts = self.counts
        return (
            FINE_SUPPORT if counts is None else math.ceil(25 * counts.sum() / counts.min() - 1e-9)
        )

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        from scipy.special import ndtri

        shape = len(latent), len(self.values)
        shares = rng.gamma(3.0, size=shape) if self.counts is None else self.counts
        order = np.broadcast_to(np.arange(shape[1]), shape)
        order = order if self.is_ordered else rng.permuted(order, axis=1)
        shares = np.take_along_axis(np.broadcast_to(shares, shape), order, axis=1)
        shares = shares / shares.sum(axis=1, keepdims=True)
        drawn = np.maximum(shares, LEAST_SITES_A_LEVEL / latent.shape[1])
        drawn /= drawn.sum(axis=1, keepdims=True)
        edges = ndtri(np.cumsum(drawn, axis=1)[:, :-1])
        ranks = (standardised(latent)[:, None] > edges[..., None]).sum(axis=1)
        values, weights = self.values[order], shares / drawn
        return SubjectValues(
            *(np.take_along_axis(each, ranks, axis=1) for each in (values, weights))
        )

    def lower(self, column: Any, sites: Ints, choices: StratifiedDraws) -> None:
        column["kind"] = LEVELS if self.counts is None else COUNTED
        column["steps"] = len(self.values)
        column["spread"] = 1.0

    def describe(self) -> str:
        return f"{self.name} at {', '.join(f'{value:.6g}' for value in self.values)}"

    def presumed(self) -> list[str]:
        return [f"any counts at the levels of {self.name}"] if self.counts is None else []

    def doubts(self) -> list[str]:
        rare = (
            f"If under 1 point in {FINE_SUPPORT} had some level of {self.name}, give its `counts`."
        )
        return [rare] if self.counts is None else []


@dataclass(frozen=True, kw_only=True)
class Categories(Levels):
    """Levels with names, each a variable that is 1 or 0. Its value is the category's number."""

    labels: list[str]
    doses: list[float] | None

    @classmethod
    def read(cls, setting: InputEntry) -> Input | None:
        written = setting.written
        if not (labels := list(written.categories or ())):
            return None
        order = np.argsort(written.doses or np.arange(len(labels)), kind="stable")
        shares = np.array([each.value for each in written.proportions])
        return cls(
            setting.name,
            0,
            len(labels) - 1,
            np.arange(len(labels), dtype=float),
            shares[order] if len(shares) else None,
            written.ordered or bool(written.doses),
            labels=[labels[index] for index in order],
            doses=written.doses and sorted(written.doses),
        )

    @property
    def variables(self) -> list[str]:
        from datafree.study.inputs import variable_name

        return [variable_name(self.name, label) for label in self.labels]

    def columns(self, values: Floats) -> Floats:
        return (values[..., None] == self.values).astype(float)

    @property
    def middle(self) -> float:
        """The commonest."""
        return 0.0 if self.counts is None else float(self.counts.argmax())

    def describe(self) -> str:
        return f"{self.name} of {', '.join(self.labels)}"

    def doubts(self) -> list[str]:
        return []
