"""An experiment's inputs together: their columns in the model, and some simple designs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.experiment.inputs import Categories, Input, InputEntry, Levels, Listed
from datafree.experiment.ranges import Moments, Quartiles, Range, TableSpan, Undescribed
from datafree.support.arrays import Flags, Floats, Ints

# The fractional parts of the primes' square roots. Steps of these sizes, modulo 1, fill a box of
# any dimension evenly (a Kronecker sequence).
ROTATIONS = np.sqrt([n for n in range(2, 300) if all(n % k for k in range(2, n))]) % 1
# An input is reported as bunched at one end if it is so in more than this fraction of the designs.
MOSTLY_BUNCHED = 0.9
# The kinds of input, in the order in which they are tried.
INPUT_KINDS: list[type[Input]] = [
    *(Listed, Levels, Categories),
    *(Quartiles, Range, Moments, Undescribed, TableSpan),
]


def read_input(entry: InputEntry) -> Input:
    """Read one input from its entry in the study, as the first of `INPUT_KINDS` that suits it."""
    return next(found for kind in INPUT_KINDS if (found := kind.read(entry)))


@dataclass(frozen=True)
class InputSpace:
    """All the inputs of an experiment, with some simple designs over them.

    An input is *free* unless each point's value of it was published. A *setting* is one row of the
    published values. The model sees *columns*: one for each input, or one for each of its
    categories.
    """

    inputs: list[Input]
    is_uniform: bool = False  # the paper's prior: every point anywhere in the range, by itself
    error_columns: int = 0  # a design's further columns, for the scores of `noise.LostWeights`

    @property
    def latent_columns(self) -> int:
        """How many numbers a solver can vary at each support point of a design.

        There is one for each free input. If the fit's weights were not published, there are also
        those that set the size of the point's error.
        """
        return int(self.free.sum()) + self.error_columns

    @property
    def names(self) -> list[str]:
        """The model's names for the columns of x. An input with categories has several."""
        return [name for each in self.inputs for name in each.variables]

    @cached_property
    def axes(self) -> Ints:
        """The index of the input that each column of x belongs to."""
        return np.array([axis for axis, each in enumerate(self.inputs) for _ in each.variables])

    def columns(self, values: Floats) -> Floats:
        """Convert the inputs' values (…, inputs) to the model's x (…, columns).

        An input with categories becomes one indicator column for each.
        """
        parts = [each.columns(values[..., axis]) for axis, each in enumerate(self.inputs)]
        return np.concatenate(parts, axis=-1)

    @cached_property
    def free(self) -> Flags:
        """Whether each input's values are lost, so that a design has to supply them."""
        return np.array([not each.is_known for each in self.inputs])

    @cached_property
    def settings(self) -> Floats:
        """The published rows of inputs (settings, inputs), with free inputs at central values."""
        columns = [each.values if isinstance(each, Listed) else each.middle for each in self.inputs]
        return np.column_stack(np.broadcast_arrays(*columns))

    @cached_property
    def proportions_at_one(self) -> dict[int, float]:
        """The proportion of the points with the value 1, for each binary input, by its index."""
        return {
            axis: float(1 - each.levels[1, 0])
            for axis, each in enumerate(self.inputs)
            if np.array_equal(each.levels[0], [0, 1])
        }

    def known(self, points: int) -> Floats:
        """The inputs (points, inputs) of a data set that cycles through the published settings.

        Free inputs are at central values, for a design to replace.
        """
        return self.settings[np.arange(points) % len(self.settings)]

    def at(self, fractions: Floats, known: Floats) -> Floats:
        """Copy the points `known`, and put their free inputs at these fractions of their ranges.

        `known` is (points, inputs). `fractions` has a column for each free input, and may have
        more.
        """
        x = known.copy()
        for axis, column in zip(np.flatnonzero(self.free), fractions.T, strict=False):
            x[:, axis] = self.inputs[axis].along(column)
        return x

    def even(self, points: int, interior: bool = False) -> Floats:
        """A design (points, columns) that is spread evenly over the free inputs' ranges.

        The first free input is equally spaced, and the others follow a low-discrepancy sequence. An
        `interior` design keeps one spacing away from each end of that first input.
        """
        index = np.arange(points)[:, None]
        first = (index + 1) / (points + 1) if interior else index / max(points - 1, 1)
        fractions = np.hstack([first, (index + 0.5) * ROTATIONS[: len(self.inputs)] % 1])
        return self.columns(self.at(fractions, self.known(points)))

    def trial(self, points: int) -> Floats:
        """The inputs at which to try a model out: an even design with every published setting.

        It has about `points` points, or just the settings if no input is free.
        """
        rounds = math.ceil(points / len(self.settings)) if self.free.any() else 1
        return self.even(rounds * len(self.settings))

    def line(self, axis: int, points: int) -> Floats:
        """The points (points, columns) at which to draw a curve along the input number `axis`.

        The other inputs are held at central values.
        """
        return self.line_through(axis, self.inputs[axis].line(points))

    def line_through(self, axis: int, along: Floats) -> Floats:
        """The model's x for a curve along one input, with the other inputs at central values.

        The input number `axis` takes the values `along`.
        """
        x = np.tile([each.middle for each in self.inputs], (len(along), 1))
        x[:, axis] = along
        return self.columns(x)

    @cached_property
    def typical(self) -> Floats:
        """One typical point (1, columns), with every input at its mean or at a central value."""
        return np.concatenate([each.mean_columns for each in self.inputs])[None]

    def with_loose_ends(self) -> "InputSpace":
        """A copy in which the lost points need not reach the ends of the inputs' ranges.

        It is wanted where some points survive, since those may be the ones at the ends.
        """
        return replace(self, inputs=[each.with_loose_ends() for each in self.inputs])

    def bunched(self, means: Floats) -> list[tuple[Input, float]]:
        """The inputs whose points crowd at one end of the stated range in nearly all designs.

        `means` holds each design's mean of each input, (designs, inputs). Each such input is
        returned with the median of its means.
        """
        return [
            (each, float(np.median(own_means)))
            for each, own_means in zip(self.inputs, means.T, strict=True)
            if not self.is_uniform and each.are_bunched(own_means).mean() > MOSTLY_BUNCHED
        ]

    def presumed(self) -> list[str]:
        """What the design prior presumes about the inputs, as lines for the result."""
        own = [line for each in self.inputs for line in each.presumed()]
        if not self.free.any():
            return own
        if self.is_uniform:
            return ["points equally likely anywhere in the range", *own]
        together = ", with inputs that may be correlated" if self.free.sum() > 1 else ""
        draws = "regular or scattered, linear or logarithmic, crowded or repeated"
        return [f"any layout that reaches about the range's ends: {draws}{together}", *own]
