"""Which inputs of 0 and 1 may be the levels of one factor, so that no subject has two of them.

Papers often print such dummies as separate terms. They share a reference group, which widens their
bars in a way that their counts fix. So the bars say which *grouping* of the inputs is likely, and
each design draws its own.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Levels
from datafree.inference.prior_predictive_check import OrdinaryBars
from datafree.inference.tempering import log_mean, normalised
from datafree.support.arrays import Floats

Group = tuple[int, ...]  # the axes of inputs that exclude each other
Grouping = tuple[Group, ...]

# Only so many inputs are tried, the commonest: rare ones hardly overlap in any case.
MOST_INPUTS = 12
# The prior odds that a table has one more group. They are spread evenly over the groups' sizes.
ODDS_OF_A_GROUP = 0.2
# The bars of the true design lie about those of an ordinary one as Student's t does: with this
# scale in their logarithms, and these degrees of freedom.
SCALE, FREEDOM = 0.05, 3
# Two inputs that are strongly correlated have the bars of two that exclude each other, and the
# prior draws too few such designs to show it. So a pair is a group in at most this part of them.
MOST_FOR_A_PAIR = 0.5


def possible_dummies(input_space: InputSpace) -> dict[int, float]:
    """The 0/1 inputs whose counts let them exclude another: the part at 1 of each, by its axis."""
    parts = {
        axis: part
        for axis, part in input_space.parts_at_one.items()
        if type(each := input_space.inputs[axis]) is Levels and each.counts is not None
    }
    feasible = [a for a in parts if any(b != a and parts[a] + parts[b] <= 1 for b in parts)]
    commonest = sorted(feasible, key=parts.__getitem__, reverse=True)[:MOST_INPUTS]
    return {axis: parts[axis] for axis in sorted(commonest)}


def as_one_factor(input_space: InputSpace, group: Group) -> Levels:
    """The input whose level is 0 for the reference group, and k for the kth member of `group`."""
    parts = np.array([input_space.parts_at_one[axis] for axis in group])
    parts = np.append(max(1 - parts.sum(), 1e-9), parts)
    return Levels("factor", 0, len(group), np.arange(len(parts), dtype=float), parts, False)


def _merges(grouping: Grouping, parts: dict[int, float]) -> Iterator[Grouping]:
    """The groupings that join two of its groups or lone inputs, where the counts allow that."""
    grouped = {axis for group in grouping for axis in group}
    lone = [(axis,) for axis in parts if axis not in grouped]
    for first, second in combinations([*grouping, *lone], 2):
        if sum(parts[axis] for axis in first + second) <= 1 + 1e-9:
            others = [group for group in grouping if group not in (first, second)]
            yield tuple(sorted([*others, tuple(sorted(first + second))]))


def _log_prior(grouping: Grouping, inputs: int) -> float:
    alike = [(inputs - 1) * math.comb(inputs, len(group)) for group in grouping]
    return sum(math.log(ODDS_OF_A_GROUP / count) for count in alike)


def _log_likelihood(ordinary: OrdinaryBars, changes: Floats) -> float:
    """The log likelihood of a grouping that makes these `changes` to ordinary designs' log bars."""
    scales = np.hypot(SCALE, ordinary.tolerances)
    squares = ((ordinary.beyond_rounding(np.nan_to_num(changes, nan=1e3)) / scales) ** 2).sum(
        axis=1
    )
    return log_mean(-(FREEDOM + len(scales)) / 2 * np.log1p(squares / FREEDOM))


def grouping_probabilities(
    parts: dict[int, float], ordinary: OrdinaryBars, log_bars: Callable[[list[Grouping]], Floats]
) -> dict[Grouping, float]:
    """The posterior probability of each grouping that a greedy search meets.

    The search starts from no group, and takes the best merge for as long as that fits better.

    parts: as `possible_dummies` gives them.
    ordinary: the bars of designs in which no input excludes another.
    log_bars: for some groupings, the logarithms of one design's bars (groupings, bars).
    """
    best: Grouping = ()
    plain = log_bars([best])[0]
    likelihoods = {best: _log_likelihood(ordinary, 0 * plain)}
    while merges := list(_merges(best, parts)):
        for grouping, bars in zip(merges, log_bars(merges), strict=True):
            likelihoods[grouping] = _log_likelihood(ordinary, bars - plain)
        merged = max(merges, key=likelihoods.__getitem__)
        if likelihoods[merged] <= likelihoods[best]:
            break
        best = merged

    log_weights = [value + _log_prior(each, len(parts)) for each, value in likelihoods.items()]
    found: dict[Grouping, float] = {}
    for grouping, weight in zip(likelihoods, normalised(np.array(log_weights)), strict=True):
        no_pairs = tuple(group for group in grouping if len(group) > 2)
        found[grouping] = found.get(grouping, 0.0) + MOST_FOR_A_PAIR * weight
        found[no_pairs] = found.get(no_pairs, 0.0) + (1 - MOST_FOR_A_PAIR) * weight
    return found
