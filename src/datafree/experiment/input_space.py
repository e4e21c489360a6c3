"""An experiment's inputs together: their columns in the model, and some simple designs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.experiment.inputs import Categories, Input, InputEntry, Levels, Listed
from datafree.experiment.ranges import Moments, Quartiles, Range, TableSpan, Undescribed
from datafree.support.arrays import Flags, Floats

# Steps by the fractions of these numbers fill a box of any dimension evenly.
ROTATIONS = np.sqrt([n for n in range(2, 300) if all(n % k for k in range(2, n))]) % 1
INPUT_KINDS: list[type[Input]] = [
    *(Listed, Levels, Categories),
    *(Quartiles, Range, Moments, Undescribed, TableSpan),
]


def read_input(setting: InputEntry) -> Input:
    return next(found for kind in INPUT_KINDS if (found := kind.read(setting)))


MOSTLY = 0.9


@dataclass(frozen=True)
class InputSpace:
    inputs: list[Input]
    is_uniform: bool = False  # the paper's prior: every point anywhere in the range, by itself
    error_columns: int = 0  # that follow the inputs in a design, for `noise.LostWeights` to read

    @property
    def latent_columns(self) -> int:
        """How many columns of a design can move."""
        return int(self.free.sum()) + self.error_columns

    @property
    def names(self) -> list[str]:
        """Of the columns of x, as the model knows them. An input may own several."""
        return [name for each in self.inputs for name in each.variables]

    def columns(self, values: Floats) -> Floats:
        """x (…, columns), from each input's values (…, inputs)."""
        parts = [each.columns(values[..., axis]) for axis, each in enumerate(self.inputs)]
        return np.concatenate(parts, axis=-1)

    @cached_property
    def free(self) -> Flags:
        return np.array([not each.is_known for each in self.inputs])

    @cached_property
    def settings(self) -> Floats:
        """(settings, inputs): the published values, with a free input at its middle."""
        columns = [each.values if isinstance(each, Listed) else each.middle for each in self.inputs]
        return np.column_stack(np.broadcast_arrays(*columns))

    @cached_property
    def parts_at_one(self) -> dict[int, float]:
        """For each input with the levels 0 and 1, by its axis, the part of the points at 1."""
        return {
            axis: float(1 - each.levels[1, 0])
            for axis, each in enumerate(self.inputs)
            if np.array_equal(each.levels[0], [0, 1])
        }

    def known(self, points: int) -> Floats:
        """(points, inputs): the settings, repeated in turn."""
        return self.settings[np.arange(points) % len(self.settings)]

    def at(self, shares: Floats, known: Floats) -> Floats:
        """`known` (points, inputs), with the free inputs at `shares` (points, free inputs)."""
        x = known.copy()
        for axis, column in zip(np.flatnonzero(self.free), shares.T, strict=False):
            x[:, axis] = self.inputs[axis].along(column)
        return x

    def even(self, points: int, interior: bool = False) -> Floats:
        """(points, columns), evenly spread. An `interior` design keeps one space from each end."""
        index = np.arange(points)[:, None]
        first = (index + 1) / (points + 1) if interior else index / max(points - 1, 1)
        shares = np.hstack([first, (index + 0.5) * ROTATIONS[: len(self.inputs)] % 1])
        return self.columns(self.at(shares, self.known(points)))

    def trial(self, points: int) -> Floats:
        """Where to try a model: at all published settings, or about `points` even ones."""
        rounds = -(-points // len(self.settings)) if self.free.any() else 1
        return self.even(rounds * len(self.settings))

    def line(self, axis: int, points: int) -> Floats:
        """(points, columns): along one input, with the others at their middles."""
        return self.line_through(axis, self.inputs[axis].line(points))

    def line_through(self, axis: int, along: Floats) -> Floats:
        x = np.tile([each.middle for each in self.inputs], (len(along), 1))
        x[:, axis] = along
        return self.columns(x)

    @cached_property
    def typical(self) -> Floats:
        """(1, columns): every input at its mean, or else at its middle."""
        return np.concatenate([each.mean_columns for each in self.inputs])[None]

    def with_loose_ends(self) -> "InputSpace":
        """For the points that are lost where others survive, which may hold the ends."""
        return replace(self, inputs=[each.with_loose_ends() for each in self.inputs])

    def bunched(self, means: Floats) -> list[tuple[Input, float]]:
        """The inputs that few designs span, each with its median of `means` (designs, inputs)."""
        return [
            (each, float(np.median(own)))
            for each, own in zip(self.inputs, means.T, strict=True)
            if not self.is_uniform and each.are_bunched(own).mean() > MOSTLY
        ]

    def presumed(self) -> list[str]:
        own = [line for each in self.inputs for line in each.presumed()]
        if not self.free.any():
            return own
        if self.is_uniform:
            return ["points equally likely anywhere in the range", *own]
        together = ", with inputs that may be correlated" if self.free.sum() > 1 else ""
        draws = "regular or scattered, linear or logarithmic, crowded or repeated"
        return [f"any layout that reaches about the range's ends: {draws}{together}", *own]
