"""The design prior of a curve: where an experimenter puts the points.

The prior describes how experiments are done. `kernels.design_prior` has its equation, and
`benchmarks/observed_inputs.py` compares it with real measurements.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.input_space import ROTATIONS, InputSpace
from datafree.experiment.inputs import FINE_SUPPORT, Levels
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

# More points than this many, or this many for each parameter, are dealt out over so many sites.
# Real points come in clusters, so that more of them do not make all designs look alike.
USUAL_SITES, SITES_A_PARAMETER = 48, 12
MOST_FACTORS = 4


class SamplingScheme(NamedTuple):
    """One way to come by points. A pair is a mean and an sd; see `kernels.design_prior.COLUMN`."""

    chances: tuple[float, float]  # with one input, and with several
    jitter: tuple[float, float]  # λ: 0 is regular, and 1 independent
    crowding: tuple[float, float]  # how far the points crowd
    spread: float  # κ: 1 fills the range evenly, and 0.25 is a bell
    scale: tuple[float, float]  # 0 is linear, and 1 logarithmic
    tails: tuple[float, float]  # how far the inner points draw back from the outermost


SET_SCALE = (-0.33, 2.5)  # linear 6 times in 10, and logarithmic 3 times
SCHEMES = {
    "on a grid": SamplingScheme((0.15, 0.15), (0.0, 0.0), (0.0, 0.5), 1.0, SET_SCALE, (0.0, 0.0)),
    "chosen": SamplingScheme((0.65, 0.2), (0.7, 0.6), (0.3, 0.45), 1.0, SET_SCALE, (0.0, 0.0)),
    "observed": SamplingScheme((0.2, 0.65), (1.0, 0.0), (0.9, 0.35), 0.25, (0.8, 0.8), (0.0, 0.25)),
}
GRID, CHOSEN, OBSERVED = range(3)
# Beyond this many points, the odds that each was chosen by itself fall as 1/√N.
FEW_POINTS = 16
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
class CurveDesignPrior:
    """The distribution of a curve's designs: a mixture of grids, chosen and observed points."""

    input_space: InputSpace

    @cached_property
    def levels(self) -> Floats:
        """(latent columns, 2, most levels): `Input.levels`, padded."""
        tables = [each.levels for each in self.input_space.inputs if not each.is_known]
        tables += [ERROR_SCORES.levels] * self.input_space.error_columns
        padded = np.ones((len(tables), 2, max((table.shape[1] for table in tables), default=0)))
        for row, table in zip(padded, tables, strict=True):
            row[:, : table.shape[1]] = table
        return padded

    @cached_property
    def matched(self) -> Flags:
        """The inputs whose every design has the published mean and sd.

        Among several, a sampler that had to find those too could not change the correlations.
        """
        several = self.input_space.free.sum() > 1 and not self.input_space.is_uniform
        return np.array([several and each.moments is not None for each in self.input_space.inputs])

    @property
    def _factors(self) -> int:
        return min(max(int(self.input_space.free.sum()) - 1, 0), MOST_FACTORS)

    @property
    def _odds_of_settings(self) -> float:
        return READ_OFF if any(each.was_read_off for each in self.input_space.inputs) else 1.0

    def most_sites(self, points: int, settings: int, usual: int) -> int:
        """How many sites stand for so many points, which run through so many known settings."""
        needed = max(usual, *(each.support_needed(points) for each in self.input_space.inputs))
        return min(
            points, settings * (-(-needed // settings) if self.input_space.free.any() else 1)
        )

    def _columns(self, scheme: Ints, sites: Ints, points: Ints, choices: StratifiedDraws) -> Any:
        """(designs, latent columns) of `COLUMN`."""
        axes, schemes = np.flatnonzero(self.input_space.free), list(SCHEMES.values())
        # The extremes of many observed points lie further out than those of their few sites.
        further = (scheme == OBSERVED) * np.log(np.log1p(points) / np.log1p(sites))
        columns = np.zeros((choices.count, self.input_space.latent_columns), COLUMN)
        for place, column in enumerate(columns.T[len(axes) :], start=len(self.input_space.inputs)):
            column["input"], column["points"], column["jitter"] = place, points, (1.0, 0.0)
            ERROR_SCORES.lower(column, sites, choices)
        for order, (axis, column) in enumerate(zip(axes, columns.T, strict=False)):
            column["input"], column["points"] = axis, points
            column["rotation"] = ROTATIONS[order - 1] if order else 1 / sites
            if self.input_space.is_uniform:
                column["kind"], column["jitter"], column["spread"] = UNIFORM, (1.0, 0.0), 1.0
            else:
                for name in ("jitter", "crowding", "spread", "scale", "tails"):
                    column[name] = np.array([getattr(each, name) for each in schemes])[scheme]
                column["tails"] += further[:, None]
                column["coupling"] = COUPLING if self._factors else 0.0
                few = (
                    (scheme == GRID)
                    & (choices.uniform() < FEW_SETTINGS)
                    & (len(self.input_space.inputs) > 1)
                )
                column["steps"] = few * choices.pick(range(2, 6))
            self.input_space.inputs[axis].lower(column, sites, choices)
            if self.matched[axis]:
                column["kind"] = MATCHED
        return columns

    def _sites(
        self, points: Ints, settings: int, p: int, scheme: Ints, choices: StratifiedDraws
    ) -> Ints:
        distinct, which = np.unique(points, return_inverse=True)
        usual, fine = (
            np.array([self.most_sites(count, settings, least) for count in distinct])[which]
            for least in (usual_sites(p), FINE_SUPPORT)
        )
        is_series = (scheme == GRID) & (self.input_space.free.sum() == 1)
        sites = np.where(is_series | self.input_space.is_uniform, fine, usual)
        has_levels = any(each.levels.size for each in self.input_space.inputs)
        if (
            self.input_space.is_uniform
            or has_levels
            or settings > 1
            or not self.input_space.free.any()
        ):
            return sites
        # The repeats leave from p + 1 settings to half the usual sites, evenly in their logarithm.
        least, most = np.maximum(2 * points / usual, 1.5), points / (p + 1) + 0.5
        repeats = np.round(least * np.maximum(most / least, 1) ** choices.uniform())
        odds = REPEATED[len(self.input_space.inputs) > 1] * np.where(
            points % repeats, UNEVENLY, 1.0
        )
        odds *= self._odds_of_settings * _many(points) * (scheme != OBSERVED) * (most > 2.4)
        repeated = choices.uniform() < odds / (1 + odds)
        return np.where(repeated, np.minimum(sites, np.round(points / repeats)), sites).astype(int)

    def draw(self, points: Ints, known: Floats, p: int, rng: np.random.Generator) -> DesignDraws:
        """A design from the prior for each number of lost `points`. `known` has their settings."""
        choices, free = StratifiedDraws(rng, len(points)), self.input_space.latent_columns
        known = np.pad(known, [(0, 0), (0, self.input_space.error_columns)])
        chances = [each.chances[len(self.input_space.inputs) > 1] for each in SCHEMES.values()]
        chances[GRID] *= self._odds_of_settings
        chances[CHOSEN] /= float(_many(np.median(points)))
        scheme = choices.pick(range(len(SCHEMES)), chances)
        sites = self._sites(points, len(known), p, scheme, choices)
        longest, factors = sites.max(), self._factors
        draws = DesignDraws(
            sites,
            self._columns(scheme, sites, points, choices),
            rng.standard_normal((len(sites), free, LOADINGS + factors)),
            rng.standard_normal((len(sites), factors, longest)),
            rng.standard_normal((len(sites), free, longest)),
            np.tile(known[np.arange(longest) % len(known)], (len(sites), 1, 1)),
        )
        designs_from_normals(draws, self.levels)
        return draws

    def usual_support_size(self, points: int, settings: int, p: int) -> int:
        return self.most_sites(points, settings, usual_sites(p))
