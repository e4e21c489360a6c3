"""What is known of one input, and the kinds of input that take only certain values.

Each kind says where the lost points may have lain: to a curve's design prior by
`Input.fill_prior_column`, and to a regression's by `Input.covariate_values`. `experiment.ranges`
has the continuous kinds.
"""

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

# Simple designs keep this fraction of a range from its ends, where a model like ln x is singular.
INSET = 1e-4
# So many support points resolve a rare level, or a model that oscillates between regular points.
FINE_SUPPORT = 256
# In a regression even a rare level gets about so many support points, with smaller design weights.
LEAST_SUPPORT_A_LEVEL = 12


class InputEntry(NamedTuple):
    """What a study says of one input, from which the input's kind is chosen."""

    name: str
    written: "InputSpec"
    table: Floats  # its column in a table of bars on a fit; empty without one


class SubjectValues(NamedTuple):
    """One covariate's value at each support point of each design, in a regression."""

    values: Floats  # (designs, support points)
    weights: Floats | float = 1.0  # a factor on each support point's design weight


def normal_below(latent: Floats) -> Floats:
    """The standard normal distribution function Φ."""
    from scipy.special import ndtr

    return ndtr(latent)


def standardised(values: Floats) -> Floats:
    """The values shifted and scaled to a mean of 0 and an sd of 1, along the last axis."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.vecdot(centred, centred) / values.shape[-1])[..., None]


@dataclass(frozen=True)
class Input:
    """What is known of one input's values in the lost data set. A subclass is a kind of input.

    The first kind in `input_space.INPUT_KINDS` that can `read` a study's entry is taken.
    """

    is_known: ClassVar[bool] = False  # whether every point's value was published
    is_described: ClassVar[bool] = True  # whether anything but its name was

    name: str
    low: float
    high: float

    @classmethod
    def read(cls, entry: InputEntry) -> "Input | None":
        """Build the input from its entry in the study, or return None if it is of another kind."""
        raise NotImplementedError

    @property
    def variables(self) -> list[str]:
        """The names by which the model knows this input. Each is a column of x."""
        return [self.name]

    def columns(self, values: Floats) -> Floats:
        """Convert this input's values (…) to its columns of the model's x, (…, variables)."""
        return values[..., None]

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest value that a lost point may have."""
        return self.low, self.high

    @property
    def middle(self) -> float:
        """A central value, at which this input is held while a curve runs along another."""
        return float(self.along(np.array([0.5]))[0])

    @property
    def mean_columns(self) -> Floats:
        """This input's typical value, as its columns of the model's x.

        That is each column's mean if the input has levels, and otherwise its central value.
        """
        values, cumulative = self.levels
        if not len(values):
            return np.array([self.middle])
        return np.diff(cumulative, prepend=0) @ self.columns(values)

    @property
    def is_logarithmic(self) -> bool:
        """Whether the study says that the points were spaced on a logarithmic scale."""
        return False

    @property
    def was_read_off(self) -> bool:
        """Whether the input's values look measured, and not set by the experimenter."""
        return False

    @property
    def moments(self) -> tuple[Printed, Printed] | None:
        """The published mean and sd of this input over the lost points, or None without both."""
        return None

    @property
    def levels(self) -> Floats:
        """The only values that the input takes, and their cumulative proportions of the points.

        The shape is (2, levels), with no levels for an input that is continuous or listed.
        """
        return np.zeros((2, 0))

    def along(self, fractions: Floats) -> Floats:
        """The input's values at these fractions of the way from its low end to its high end."""
        return self.low + (INSET + (1 - 2 * INSET) * fractions) * (self.high - self.low)

    def line(self, points: int) -> Floats:
        """The values of this input at which to draw the fitted curve: its levels, or a grid."""
        return self.levels[0] if self.levels.size else self.along(np.linspace(0, 1, points))

    def support_needed(self, points: int) -> int:
        """The fewest support points that can represent this input in a data set of `points` points.

        Zero means that the design prior's usual number will do.
        """
        return 0

    def with_loose_ends(self) -> "Input":
        """This input, changed so that the lost points need not reach the ends of its range.

        It is wanted where some points survive, since those may be the ones at the ends. An input
        without such a range is returned as it is.
        """
        return self

    def fill_prior_column(self, column: Any, support_size: Ints, choices: StratifiedDraws) -> None:
        """Write what is known of this input into the settings of a curve's design prior.

        The prior's kernels draw each design's values of the input from those settings. By default
        there is nothing to write.

        Args:
            column: This input's record in each design, of dtype `kernels.design_prior.COLUMN`.
            support_size: How many support points each design has.
            choices: The source of whatever each design draws for itself.
        """

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Turn latent normals into this covariate's values, for a regression's design prior.

        This is the marginal distribution of a Gaussian copula: the values rise with `latent`.

        Args:
            latent: Roughly standard normal values, (designs, support points).
            rng: Draws what is unknown of the covariate's distribution, once for each design.
        """
        return SubjectValues(self.along(normal_below(latent)))

    def are_bunched(self, means: Floats) -> Flags:
        """Flag the designs whose points crowd at one end of this input's stated range.

        Such designs contradict the study. `means` holds each design's mean of the input. By default
        none is flagged.
        """
        return np.zeros(len(means), bool)

    def describe(self) -> str:
        """A phrase for the result that says what is known of the input."""
        return f"{self.name} from {self.low:.6g} to {self.high:.6g}"

    def presumed(self) -> list[str]:
        """What is presumed of this input where the study is silent, as lines for the result."""
        return []

    def doubts(self) -> list[str]:
        """Advice on what to check about this input, when the published numbers conflict."""
        return []


@dataclass(frozen=True)
class Listed(Input):
    """An input whose value was published for every point."""

    is_known = True
    values: Floats

    @classmethod
    def of(cls, name: str, values: Floats) -> "Listed":
        """The input that has these values, and their extremes as its range."""
        return cls(name, values.min(), values.max(), values)

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from a study's entry that lists its `values`; otherwise return None."""
        values = entry.written.values
        return cls.of(entry.name, np.array(values)) if values else None

    @property
    def middle(self) -> float:
        """The median of the listed values, or the upper of the two middle ones."""
        return float(np.sort(self.values)[len(self.values) // 2])

    def line(self, points: int) -> Floats:
        """The values at which to draw a curve: the listed ones if at most two, else a grid."""
        distinct = np.unique(self.values)
        return distinct if len(distinct) <= 2 else super().line(points)

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw a covariate's values for a regression's designs, from its published list of values.

        Each of the `latent` normals of a Gaussian copula becomes the same quantile of that list.
        """
        return SubjectValues(np.quantile(self.values, normal_below(latent), method="inverted_cdf"))

    def describe(self) -> str:
        """A phrase for the result that gives the input's one value, or its range of values."""
        if self.low == self.high:
            return f"{self.name} = {self.low:.6g}"
        return f"{super().describe()}, at {len(np.unique(self.values))} known values"


@dataclass(frozen=True)
class Levels(Input):
    """An input that took only a few values, such as 0 and 1, or a series of doses."""

    values: Floats  # rising
    counts: Floats | None  # in proportion to the points at each level; None if not published
    is_ordered: bool = True  # whether the levels have a natural order

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from a study's entry that gives its `levels`; otherwise return None."""
        if not (levels := entry.written.levels):
            return None
        order = np.argsort(levels)
        proportions = [each.value for each in entry.written.proportions]
        counts = np.array(proportions)[order] if proportions else None
        return cls(entry.name, min(levels), max(levels), np.array(levels)[order], counts)

    @property
    def levels(self) -> Floats:
        """The levels and their cumulative proportions (2, levels). Unknown counts are equal."""
        counts = np.ones(len(self.values)) if self.counts is None else self.counts
        return np.array([self.values, np.cumsum(counts) / counts.sum()])

    def along(self, fractions: Floats) -> Floats:
        """The input's levels at these quantiles of its distribution, for laying out a design.

        A very rare level is given more than its proportion, so that an even design includes it.
        """
        edges = np.cumsum(np.maximum(np.diff(self.levels[1], prepend=0), 0.1 / len(self.values)))
        return self.values[np.searchsorted(edges / edges[-1], fractions)]

    def support_needed(self, points: int) -> int:
        """The fewest support points with which a design can represent this input's rarest level.

        That is enough to put 25 at that level, which gives its proportion within 2%. If the counts
        are unknown, it is a fixed large number.
        """
        if self.counts is None:
            return FINE_SUPPORT
        return math.ceil(25 * self.counts.sum() / self.counts.min() - 1e-9)

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw a discrete covariate's level at each support point of a regression's designs.

        The `latent` normals of a Gaussian copula are cut at thresholds that give each level its
        proportion. Each design draws any unknown proportions from a Dirichlet(3, …, 3)
        distribution, and shuffles levels that have no order. A rare level gets more support points
        than its proportion, and weights that undo that.
        """
        from scipy.special import ndtri

        shape = len(latent), len(self.values)
        counts = rng.gamma(3.0, size=shape) if self.counts is None else self.counts
        order = np.broadcast_to(np.arange(shape[1]), shape)
        order = order if self.is_ordered else rng.permuted(order, axis=1)
        counts = np.take_along_axis(np.broadcast_to(counts, shape), order, axis=1)
        of_subjects = counts / counts.sum(axis=1, keepdims=True)
        of_support = np.maximum(of_subjects, LEAST_SUPPORT_A_LEVEL / latent.shape[1])
        of_support /= of_support.sum(axis=1, keepdims=True)
        thresholds = ndtri(np.cumsum(of_support, axis=1)[:, :-1])
        ranks = (standardised(latent)[:, None] > thresholds[..., None]).sum(axis=1)
        values = np.take_along_axis(self.values[order], ranks, axis=1)
        weights = np.take_along_axis(of_subjects / of_support, ranks, axis=1)
        return SubjectValues(values, weights)

    def fill_prior_column(self, column: Any, support_size: Ints, choices: StratifiedDraws) -> None:
        """Tell a curve's design prior that this input takes only a few levels.

        `column` holds the prior's settings for this input in each design, and is written in place:
        the number of levels, and whether their counts were published.
        """
        column["kind"] = LEVELS if self.counts is None else COUNTED
        column["steps"] = len(self.values)
        column["spread"] = 1.0

    def describe(self) -> str:
        return f"{self.name} at {', '.join(f'{value:.6g}' for value in self.values)}"

    def presumed(self) -> list[str]:
        """A line for the result, if the number of points at each level had to be left open."""
        return [f"any counts at the levels of {self.name}"] if self.counts is None else []

    def doubts(self) -> list[str]:
        """Advice for when the published numbers conflict: a very rare level needs its counts."""
        rare = (
            f"If under 1 point in {FINE_SUPPORT} had some level of {self.name}, give its `counts`."
        )
        return [rare] if self.counts is None else []


@dataclass(frozen=True, kw_only=True)
class Categories(Levels):
    """An input whose levels have names. The model sees an indicator variable for each.

    The input's own value is the category's index in `labels`.
    """

    labels: list[str]
    doses: list[float] | None

    @classmethod
    def read(cls, entry: InputEntry) -> Input | None:
        """Build the input from an entry with `categories`, sorted by their doses if it has any."""
        written = entry.written
        if not (labels := list(written.categories or ())):
            return None
        order = np.argsort(written.doses or np.arange(len(labels)), kind="stable")
        proportions = np.array([each.value for each in written.proportions])
        return cls(
            entry.name,
            low=0,
            high=len(labels) - 1,
            values=np.arange(len(labels), dtype=float),
            counts=proportions[order] if len(proportions) else None,
            is_ordered=written.ordered or bool(written.doses),
            labels=[labels[index] for index in order],
            doses=written.doses and sorted(written.doses),
        )

    @property
    def variables(self) -> list[str]:
        """The names by which the model knows this input: one indicator for each category."""
        from datafree.study.inputs import variable_name

        return [variable_name(self.name, label) for label in self.labels]

    def columns(self, values: Floats) -> Floats:
        """Convert category indices (…) to one indicator for each category, (…, categories)."""
        return (values[..., None] == self.values).astype(float)

    @property
    def middle(self) -> float:
        """The index of the commonest category, or of the first if the counts are unknown."""
        return 0.0 if self.counts is None else float(self.counts.argmax())

    def describe(self) -> str:
        return f"{self.name} of {', '.join(self.labels)}"

    def doubts(self) -> list[str]:
        """Advice on this input for when the published numbers conflict; categories have none."""
        return []
