"""The design prior of a curve: where an experimenter puts the points.

The prior describes how experiments are done. `kernels.design_prior` has its equation, and
`benchmarks/curves/observed_inputs.py` compares it with real measurements.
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


class SamplingScheme(NamedTuple):
    """One way in which an experimenter comes by points, as a prior on their latent values.

    A pair is the mean and sd of a normal, which is cut as `kernels.design_prior.COLUMN` says.
    """

    chances: tuple[float, float]  # the scheme's prior probability with one input, and with several
    jitter: tuple[float, float]  # λ: 0 is regular, and 1 independent
    crowding: tuple[float, float]  # how far the points crowd
    spread: float  # κ: 1 fills the range evenly, and 0.25 is a bell
    scale: tuple[float, float]  # 0 is linear, and 1 logarithmic
    tails: tuple[float, float]  # how far the middle points draw back from the outermost


SET_SCALE = (-0.33, 2.5)  # for points that were set: linear 6 times in 10, and logarithmic 3 times
GRID, CHOSEN, OBSERVED = range(3)
# The observed scheme is fitted to 666 columns of public data sets. The others are our judgement.
SCHEMES = (
    SamplingScheme((0.15, 0.15), (0.0, 0.0), (0.0, 0.5), 1.0, SET_SCALE, (0.0, 0.0)),  # GRID
    SamplingScheme((0.65, 0.2), (0.7, 0.6), (0.3, 0.45), 1.0, SET_SCALE, (0.0, 0.0)),  # CHOSEN
    SamplingScheme((0.2, 0.65), (1.0, 0.0), (0.9, 0.35), 0.25, (0.8, 0.8), (0.0, 0.25)),  # OBSERVED
)


@dataclass(frozen=True)
class CurvePriorSettings:
    """The constants of a curve's design prior, beside those of each scheme in `SCHEMES`."""

    # More points than this many, or this many for each parameter, are dealt out over so many
    # support points. Real points come in clusters, so more of them do not make all designs alike.
    usual_support: int = 48
    support_per_parameter: int = 12
    most_factors: int = 4  # that correlate the inputs; each is half as strong as the last
    coupling: float = 0.8  # the median size of an input's loading on the first factor
    # Beyond this many points, the odds that each was chosen by itself fall as 1/√N.
    few_points: int = 16
    # The odds that each setting was measured several times: with one input, and with several.
    repeat_odds: tuple[float, float] = (0.4, 0.3)
    uneven_repeats: float = 0.2  # the factor on those odds if the repeats do not divide the points
    # The factor on the odds of a grid or of repeats if a range looks measured, like 1256 to 1519.
    measured_range: float = 0.25
    few_settings: float = 0.5  # the chance that a grid's input among several has 2 to 5 settings


PRIOR = CurvePriorSettings()

# Where the fit's weights are lost, each support point has a score that sets the size of its error.
# The scores are quantiles of the logistic distribution with an sd of 1.
_ODDS = np.arange(0.5, 128) / np.arange(0.5, 128)[::-1]
ERROR_SCORES = Levels("error", -np.inf, np.inf, np.log(_ODDS) * np.sqrt(3) / np.pi, None)


def _large_sample_factor(points: Any) -> Any:
    """The factor by which a large sample shifts the prior odds of how an experiment was laid out.

    With many `points`, repeated measurements are likelier by this factor, and inputs that were
    chosen one by one are rarer.
    """
    return np.sqrt(np.maximum(points / PRIOR.few_points, 1))


@dataclass(frozen=True)
class CurveDesignPrior:
    """The distribution of a curve's designs: a mixture of grids, chosen and observed points."""

    input_space: InputSpace

    @cached_property
    def levels(self) -> Floats:
        """The values that each lost discrete input may take, and their cumulative proportions.

        The kernel that draws designs reads this table. It has an entry for each lost input, and
        then for any scores that set the sizes of the points' unknown errors. The shape is (entries,
        2, most levels), with shorter entries padded by ones.
        """
        tables = [each.levels for each in self.input_space.inputs if not each.is_known]
        tables += [ERROR_SCORES.levels] * self.input_space.error_columns
        padded = np.ones((len(tables), 2, max((table.shape[1] for table in tables), default=0)))
        for row, table in zip(padded, tables, strict=True):
            row[:, : table.shape[1]] = table
        return padded

    @cached_property
    def matched(self) -> Flags:
        """For each input, whether every drawn design is adjusted to have its published mean and sd.

        That is done among several inputs, where a solver that had to find those numbers too could
        not change the correlations.
        """
        several = self.input_space.free.sum() > 1 and not self.input_space.is_uniform
        return np.array([several and each.moments is not None for each in self.input_space.inputs])

    @property
    def _factors(self) -> int:
        """How many Gaussian factors correlate the inputs whose values are lost."""
        return min(max(int(self.input_space.free.sum()) - 1, 0), PRIOR.most_factors)

    @property
    def _odds_of_settings(self) -> float:
        """The factor on the prior odds that the experimenter used a grid of inputs, or repeats.

        It is below 1 if an input's range looks measured and not set, as 1256 to 1519 does.
        """
        is_measured = any(each.was_read_off for each in self.input_space.inputs)
        return PRIOR.measured_range if is_measured else 1.0

    def _for_inputs(self, pair: tuple[float, float]) -> float:
        """Choose from a `pair` of the design prior's constants, by the number of inputs.

        The first is for one input, and the second for several.
        """
        return pair[1] if len(self.input_space.inputs) > 1 else pair[0]

    def _support_size(self, points: int, settings: int, wanted: int) -> int:
        """The number of support points in a design for so many `points`, aiming at about `wanted`.

        There are more if an input needs them, and equally many at each of the known `settings`, but
        never more than there are points.
        """
        needed = max(wanted, *(each.support_needed(points) for each in self.input_space.inputs))
        at_each_setting = -(-needed // settings) if self.input_space.free.any() else 1
        return min(points, settings * at_each_setting)

    def usual_support_size(self, points: int, settings: int, p: int) -> int:
        """How many support points a design usually has: a grid may have more, and repeats fewer."""
        wanted = max(PRIOR.usual_support, PRIOR.support_per_parameter * p)
        return self._support_size(points, settings, wanted)

    def _draw_columns(
        self, scheme: Ints, support_size: Ints, points: Ints, choices: StratifiedDraws
    ) -> Any:
        """Draw the hyperparameters for how each design spreads its points along each lost input.

        They depend on the design's `scheme`: whether its points form a grid, were chosen one by
        one, or were merely observed.

        Returns records of `kernels.design_prior.COLUMN`, (designs, latent columns). The inputs come
        first, and then any columns of error scores.
        """
        inputs, axes = self.input_space.inputs, np.flatnonzero(self.input_space.free)
        # The extremes of many observed points lie further out than those of few support points.
        further = np.where(scheme == OBSERVED, np.log(np.log1p(points) / np.log1p(support_size)), 0)
        columns = np.zeros((choices.count, self.input_space.latent_columns), COLUMN)
        for index, column in enumerate(columns.T[len(axes) :], start=len(inputs)):
            column["input"], column["points"], column["jitter"] = index, points, (1.0, 0.0)
            ERROR_SCORES.fill_prior_column(column, support_size, choices)
        for order, (axis, column) in enumerate(zip(axes, columns.T, strict=False)):
            column["input"], column["points"] = axis, points
            column["rotation"] = ROTATIONS[order - 1] if order else 1 / support_size
            if self.input_space.is_uniform:
                column["kind"], column["jitter"], column["spread"] = UNIFORM, (1.0, 0.0), 1.0
            else:
                for name in ("jitter", "crowding", "spread", "scale", "tails"):
                    column[name] = np.array([getattr(each, name) for each in SCHEMES])[scheme]
                column["tails"] += further[:, None]
                column["coupling"] = PRIOR.coupling if self._factors else 0.0
                is_crossed_grid = (scheme == GRID) & (len(inputs) > 1)
                has_few_settings = is_crossed_grid & (choices.uniform() < PRIOR.few_settings)
                column["steps"] = np.where(has_few_settings, choices.pick(range(2, 6)), 0)
            inputs[axis].fill_prior_column(column, support_size, choices)
            if self.matched[axis]:
                column["kind"] = MATCHED
        return columns

    def _draw_support_sizes(
        self, points: Ints, settings: int, p: int, scheme: Ints, choices: StratifiedDraws
    ) -> Ints:
        """Draw how many support points each design has, which is fewer if it repeats measurements.

        A grid along one input has more than the usual number, as has every design whose inputs are
        drawn uniformly, as in the DFI paper.
        """
        space = self.input_space
        distinct, which = np.unique(points, return_inverse=True)
        usual = np.array([self.usual_support_size(n, settings, p) for n in distinct])[which]
        fine = np.array([self._support_size(n, settings, FINE_SUPPORT) for n in distinct])[which]
        is_series = (scheme == GRID) & (space.free.sum() == 1)
        sizes = np.where(is_series | space.is_uniform, fine, usual)
        has_levels = any(each.levels.size for each in space.inputs)
        if space.is_uniform or has_levels or settings > 1 or not space.free.any():
            return sizes
        # The repeats leave from p + 1 settings to half the usual support, evenly in the logarithm.
        least, most = np.maximum(2 * points / usual, 1.5), points / (p + 1) + 0.5
        repeats = np.round(least * np.maximum(most / least, 1) ** choices.uniform())
        evenness = np.where(points % repeats, PRIOR.uneven_repeats, 1.0)
        odds = self._for_inputs(PRIOR.repeat_odds) * evenness
        odds *= self._odds_of_settings * _large_sample_factor(points)
        # Two repeats must leave about p + 1 settings.
        can_repeat = (scheme != OBSERVED) & (most > 2.4)
        repeated = can_repeat & (choices.uniform() < odds / (1 + odds))
        return np.where(repeated, np.minimum(sizes, np.round(points / repeats)), sizes).astype(int)

    def draw(self, points: Ints, known: Floats, p: int, rng: np.random.Generator) -> DesignDraws:
        """Draw one design from the prior for each number of lost points.

        A design draws its sampling scheme, its number of support points, and then for each input
        its own λ, μ and κ. Each support point then has the latent value

            v = μ + κ · (√(1 − λ²) g + λ z),

        where g is an even grid and z is standard normal. `kernels.design_prior` turns v into the
        input. The method is in docs/method/index.md.

        Args:
            points: How many points each design has lost, (designs,).
            known: The published settings that those points run through, (settings, inputs).
            p: The number of fitted parameters.
            rng: The random stream.
        """
        choices, columns = StratifiedDraws(rng, len(points)), self.input_space.latent_columns
        known = np.pad(known, [(0, 0), (0, self.input_space.error_columns)])
        chances = [self._for_inputs(each.chances) for each in SCHEMES]
        chances[GRID] *= self._odds_of_settings
        chances[CHOSEN] /= float(_large_sample_factor(np.median(points)))
        scheme = choices.pick(range(len(SCHEMES)), chances)
        support_size = self._draw_support_sizes(points, len(known), p, scheme, choices)
        longest, factors = support_size.max(), self._factors
        draws = DesignDraws(
            support_size=support_size,
            columns=self._draw_columns(scheme, support_size, points, choices),
            shapes=rng.standard_normal((len(points), columns, LOADINGS + factors)),
            factors=rng.standard_normal((len(points), factors, longest)),
            latent=rng.standard_normal((len(points), columns, longest)),
            x=np.tile(known[np.arange(longest) % len(known)], (len(points), 1, 1)),
        )
        designs_from_normals(draws, self.levels)
        return draws
