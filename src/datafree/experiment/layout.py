"""An experiment's inputs together, and the prior on how many points it had and where.

The prior describes how experiments are done. `kernels.design_prior` has its equation, and
`benchmarks/observed_inputs.py` compares it with real measurements.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.inputs import FINE_SITES, Categories, Input, Levels, Listed, Setting
from datafree.experiment.ranges import Moments, Quartiles, Range, TableSpan, Undescribed
from datafree.kernels.design_prior import (
    COLUMN,
    LOADINGS,
    MATCHED,
    UNIFORM,
    DesignDraws,
    designs_from_normals,
)
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.randomness import StratifiedDraws

# A wider prior is cut into this many slices of equal weight, each taken at its middle.
MOST_COUNTS = 64
STRATA = 6
# What is presumed where a study leaves `points` out, as the paper suggests.
UNKNOWN_POINTS = (5, 50)
UNKNOWN_SUBJECTS = (20, 10_000_000)


def presumed_points(least: int) -> dict[int, float]:
    low = max(UNKNOWN_POINTS[0], least)
    return dict.fromkeys(range(low, max(UNKNOWN_POINTS[1], 2 * low) + 1), 1.0)


def presumed_subjects(least: int) -> dict[int, float]:
    """Evenly in their logarithm."""
    low = max(UNKNOWN_SUBJECTS[0], 3 * least)
    return dict.fromkeys(map(round, np.geomspace(low, UNKNOWN_SUBJECTS[1], MOST_COUNTS)), 1.0)


class CountPrior(NamedTuple):
    counts: Ints  # rising
    probabilities: Floats

    @classmethod
    def of(cls, weights: dict[int, float]) -> "CountPrior":
        counts, masses = np.array(list(weights)), np.array(list(weights.values()))
        masses = masses / masses.sum()
        if len(counts) > MOST_COUNTS:
            middles = np.searchsorted(
                np.cumsum(masses), (np.arange(MOST_COUNTS) + 0.5) / MOST_COUNTS
            )
            counts, slices = np.unique(counts[middles], return_counts=True)
            masses = slices / MOST_COUNTS
        return cls(counts, masses)

    @property
    def median(self) -> int:
        return int(self.counts[np.searchsorted(np.cumsum(self.probabilities), 0.5 - 1e-9)])

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Indices into `counts`, each in proportion to its probability."""
        return StratifiedDraws(rng, size).pick(range(len(self.counts)), list(self.probabilities))

    def strata(self, offset: float) -> list[tuple[int, Ints, float]]:
        """A few slices, each with the count that stands for it, its counts and its weight.

        That count has the slice's mean of 1/(N − `offset`), which a posterior's variance follows.
        """
        middles = np.cumsum(self.probabilities) - self.probabilities / 2
        few = len(self.counts) <= STRATA
        labels = np.arange(len(self.counts)) if few else (middles * STRATA).astype(int)
        result = []
        for label in np.unique(labels):
            counts, masses = self.counts[labels == label], self.probabilities[labels == label]
            inverse = 1 / np.maximum(counts - offset, 0.5)
            distances = np.abs(inverse - np.average(inverse, weights=masses))
            result.append((int(counts[distances.argmin()]), counts, float(masses.sum())))
        return result


# More points than this many, or this many for each parameter, are dealt out over so many sites.
# Real points come in clusters, so that more of them do not make all designs look alike.
USUAL_SITES, SITES_A_PARAMETER = 48, 12
MOST_FACTORS = 4
# Steps by the fractions of these numbers fill a box of any dimension evenly.
ROTATIONS = np.sqrt([n for n in range(2, 300) if all(n % k for k in range(2, n))]) % 1
KINDS: list[type[Input]] = [
    *(Listed, Levels, Categories),
    *(Quartiles, Range, Moments, Undescribed, TableSpan),
]


def read_input(setting: Setting) -> Input:
    return next(found for kind in KINDS if (found := kind.read(setting)))


class Habit(NamedTuple):
    """One way to come by points. A pair is a mean and an sd; see `kernels.design_prior.COLUMN`."""

    chances: tuple[float, float]  # with one input, and with several
    jitter: tuple[float, float]  # λ: 0 is regular, and 1 independent
    crowding: tuple[float, float]  # how far the points crowd
    spread: float  # κ: 1 fills the range evenly, and 0.25 is a bell
    scale: tuple[float, float]  # 0 is linear, and 1 logarithmic
    tails: tuple[float, float]  # how far the inner points draw back from the outermost


SET_SCALE = (-0.33, 2.5)  # linear 6 times in 10, and logarithmic 3 times
HABITS = {
    "on a grid": Habit((0.15, 0.15), (0.0, 0.0), (0.0, 0.5), 1.0, SET_SCALE, (0.0, 0.0)),
    "chosen": Habit((0.65, 0.2), (0.7, 0.6), (0.3, 0.45), 1.0, SET_SCALE, (0.0, 0.0)),
    "observed": Habit((0.2, 0.65), (1.0, 0.0), (0.9, 0.35), 0.25, (0.8, 0.8), (0.0, 0.25)),
}
GRID, CHOSEN, OBSERVED = range(3)
# Beyond this many points, the odds that each was chosen by itself fall as 1/√N.
FEW_POINTS = 16
MOSTLY = 0.9
REPEATED = (0.4, 0.3)  # the odds that each setting was measured several times
UNEVENLY = 0.2  # and how much rarer that is where the repeats do not divide the points
READ_OFF = 0.25  # the odds on a grid or on repeats, where a range is like 1256 to 1519
COUPLING = 0.8  # the median size of an input's loading on the first factor
FEW_SETTINGS = 0.5  # the chance that a regular input among several has just 2 to 5 settings
# What a site's lost error may score: quantiles of the logistic distribution with an sd of 1.
_ODDS = np.arange(0.5, 128) / np.arange(0.5, 128)[::-1]
ERROR_SCORES = Levels("error", -np.inf, np.inf, np.log(_ODDS) * np.sqrt(3) / np.pi, None)


def usual_sites(p: int) -> int:
    return max(USUAL_SITES, SITES_A_PARAMETER * p)


def _many(points: Any) -> Any:
    return np.sqrt(np.maximum(points / FEW_POINTS, 1))


@dataclass(frozen=True)
class Layout:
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
    def levels(self) -> Floats:
        """(latent columns, 2, most levels): `Input.levels`, padded."""
        tables = [each.levels for each in self.inputs if not each.is_known]
        tables += [ERROR_SCORES.levels] * self.error_columns
        padded = np.ones((len(tables), 2, max((table.shape[1] for table in tables), default=0)))
        for row, table in zip(padded, tables, strict=True):
            row[:, : table.shape[1]] = table
        return padded

    @cached_property
    def matched(self) -> Flags:
        """The inputs whose every design has the published mean and sd.

        Among several, a sampler that had to find those too could not change the correlations.
        """
        several = self.free.sum() > 1 and not self.is_uniform
        return np.array([several and each.moments is not None for each in self.inputs])

    @cached_property
    def parts_at_one(self) -> dict[int, float]:
        """For each input with the levels 0 and 1, by its axis, the part of the points at 1."""
        return {
            axis: float(1 - each.levels[1, 0])
            for axis, each in enumerate(self.inputs)
            if np.array_equal(each.levels[0], [0, 1])
        }

    @property
    def _factors(self) -> int:
        return min(max(int(self.free.sum()) - 1, 0), MOST_FACTORS)

    @property
    def _odds_of_settings(self) -> float:
        return READ_OFF if any(each.was_read_off for each in self.inputs) else 1.0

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

    def most_sites(self, points: int, settings: int, usual: int) -> int:
        """How many sites stand for so many points, which run through so many known settings."""
        needed = max(usual, *(each.sites_needed(points) for each in self.inputs))
        return min(points, settings * (-(-needed // settings) if self.free.any() else 1))

    def with_loose_ends(self) -> "Layout":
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
        layouts = "regular or scattered, linear or logarithmic, crowded or repeated"
        return [f"any layout that reaches about the range's ends: {layouts}{together}", *own]

    def _columns(self, habit: Ints, sites: Ints, points: Ints, choices: StratifiedDraws) -> Any:
        """(designs, latent columns) of `COLUMN`."""
        axes, habits = np.flatnonzero(self.free), list(HABITS.values())
        # The extremes of many observed points lie further out than those of their few sites.
        further = (habit == OBSERVED) * np.log(np.log1p(points) / np.log1p(sites))
        columns = np.zeros((choices.count, self.latent_columns), COLUMN)
        for place, column in enumerate(columns.T[len(axes) :], start=len(self.inputs)):
            column["input"], column["points"], column["jitter"] = place, points, (1.0, 0.0)
            ERROR_SCORES.lower(column, sites, choices)
        for order, (axis, column) in enumerate(zip(axes, columns.T, strict=False)):
            column["input"], column["points"] = axis, points
            column["rotation"] = ROTATIONS[order - 1] if order else 1 / sites
            if self.is_uniform:
                column["kind"], column["jitter"], column["spread"] = UNIFORM, (1.0, 0.0), 1.0
            else:
                for name in ("jitter", "crowding", "spread", "scale", "tails"):
                    column[name] = np.array([getattr(each, name) for each in habits])[habit]
                column["tails"] += further[:, None]
                column["coupling"] = COUPLING if self._factors else 0.0
                few = (habit == GRID) & (choices.uniform() < FEW_SETTINGS) & (len(self.inputs) > 1)
                column["steps"] = few * choices.pick(range(2, 6))
            self.inputs[axis].lower(column, sites, choices)
            if self.matched[axis]:
                column["kind"] = MATCHED
        return columns

    def _sites(
        self, points: Ints, settings: int, p: int, habit: Ints, choices: StratifiedDraws
    ) -> Ints:
        distinct, which = np.unique(points, return_inverse=True)
        usual, fine = (
            np.array([self.most_sites(count, settings, least) for count in distinct])[which]
            for least in (usual_sites(p), FINE_SITES)
        )
        is_series = (habit == GRID) & (self.free.sum() == 1)
        sites = np.where(is_series | self.is_uniform, fine, usual)
        has_levels = any(each.levels.size for each in self.inputs)
        if self.is_uniform or has_levels or settings > 1 or not self.free.any():
            return sites
        # The repeats leave from p + 1 settings to half the usual sites, evenly in their logarithm.
        least, most = np.maximum(2 * points / usual, 1.5), points / (p + 1) + 0.5
        repeats = np.round(least * np.maximum(most / least, 1) ** choices.uniform())
        odds = REPEATED[len(self.inputs) > 1] * np.where(points % repeats, UNEVENLY, 1.0)
        odds *= self._odds_of_settings * _many(points) * (habit != OBSERVED) * (most > 2.4)
        repeated = choices.uniform() < odds / (1 + odds)
        return np.where(repeated, np.minimum(sites, np.round(points / repeats)), sites).astype(int)

    def draw(self, points: Ints, known: Floats, p: int, rng: np.random.Generator) -> DesignDraws:
        """A design from the prior for each number of lost `points`. `known` has their settings."""
        choices, free = StratifiedDraws(rng, len(points)), self.latent_columns
        known = np.pad(known, [(0, 0), (0, self.error_columns)])
        chances = [each.chances[len(self.inputs) > 1] for each in HABITS.values()]
        chances[GRID] *= self._odds_of_settings
        chances[CHOSEN] /= float(_many(np.median(points)))
        habit = choices.pick(range(len(HABITS)), chances)
        sites = self._sites(points, len(known), p, habit, choices)
        longest, factors = sites.max(), self._factors
        layouts = DesignDraws(
            sites,
            self._columns(habit, sites, points, choices),
            rng.standard_normal((len(sites), free, LOADINGS + factors)),
            rng.standard_normal((len(sites), factors, longest)),
            rng.standard_normal((len(sites), free, longest)),
            np.tile(known[np.arange(longest) % len(known)], (len(sites), 1, 1)),
        )
        designs_from_normals(layouts, self.levels)
        return layouts
