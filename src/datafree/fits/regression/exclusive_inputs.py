"""Infer which 0/1 inputs are the dummies of one factor, so that no subject has two of them.

Papers often print such dummies as separate terms. They have one reference group in common, which
widens their bars by an amount that their counts fix. So the bars say which *grouping* of the inputs
into factors is likely, and each design draws its own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Levels
from datafree.inference.prior_predictive_check import OrdinaryBars
from datafree.inference.tempering import log_mean, normalised
from datafree.support.arrays import Floats

Group = tuple[int, ...]  # the axes of inputs that exclude each other
Grouping = tuple[Group, ...]


@dataclass(frozen=True)
class GroupingSettings:
    """The constants of the prior on groupings, and of their likelihood."""

    most_inputs: int = 12  # only the commonest are tried: rare ones hardly overlap in any case
    # The prior odds that a table has one more group. They are spread evenly over the groups' sizes.
    odds_of_a_group: float = 0.2
    # The bars of the true design lie about those of an ordinary one as Student's t does: with this
    # scale in their logarithms, and these degrees of freedom.
    scale: float = 0.05
    freedom: int = 3
    # Two inputs that are strongly correlated have the bars of two that exclude each other, and the
    # prior draws too few such designs to show it. So a pair is a group with at most this chance.
    most_for_a_pair: float = 0.5


GROUPING = GroupingSettings()


def possible_dummies(input_space: InputSpace) -> dict[int, float]:
    """Find the 0/1 inputs that could be dummies of one factor, so that no subject has two.

    An input qualifies if its published proportion of ones and another's add up to at most 1.
    Returns that proportion for each of them, keyed by the input's axis.
    """
    at_one = {
        axis: proportion
        for axis, proportion in input_space.proportions_at_one.items()
        if type(each := input_space.inputs[axis]) is Levels and each.counts is not None
    }
    feasible = [a for a in at_one if any(b != a and at_one[a] + at_one[b] <= 1 for b in at_one)]
    commonest = sorted(feasible, key=at_one.__getitem__, reverse=True)[: GROUPING.most_inputs]
    return {axis: at_one[axis] for axis in sorted(commonest)}


def as_one_factor(input_space: InputSpace, group: Group) -> Levels:
    """Merge a group of 0/1 inputs that exclude each other into one categorical input.

    Its level is 0 for the reference group, and k for the kth member of `group`.
    """
    proportions = np.array([input_space.proportions_at_one[axis] for axis in group])
    proportions = np.append(max(1 - proportions.sum(), 1e-9), proportions)
    levels = np.arange(len(proportions), dtype=float)
    return Levels("factor", 0, len(group), levels, proportions, is_ordered=False)


def _merges(grouping: Grouping, proportions: dict[int, float]) -> Iterator[Grouping]:
    """Yield the next candidates in the search for which 0/1 inputs are dummies of one factor.

    A grouping lists the groups of inputs that exclude each other. Each candidate joins two groups
    or lone inputs of this `grouping`, provided that their `proportions` of subjects at 1 add up to
    no more than 1.
    """
    grouped = {axis for group in grouping for axis in group}
    lone = [(axis,) for axis in proportions if axis not in grouped]
    for first, second in combinations([*grouping, *lone], 2):
        if sum(proportions[axis] for axis in first + second) <= 1 + 1e-9:
            others = [group for group in grouping if group not in (first, second)]
            yield tuple(sorted([*others, tuple(sorted(first + second))]))


def _log_prior(grouping: Grouping, inputs: int) -> float:
    """The log prior odds of one way to group 0/1 inputs as dummies of factors, against no groups.

    `inputs` is the number of 0/1 inputs that could be grouped.

    Each group's odds are divided evenly among the sizes 2 to `inputs`, and then among all the
    groups of its size.
    """
    alike = [(inputs - 1) * math.comb(inputs, len(group)) for group in grouping]
    return sum(math.log(GROUPING.odds_of_a_group / number) for number in alike)


def _log_likelihood(ordinary: OrdinaryBars, changes: Floats) -> float:
    """The log likelihood of the published bars, if certain 0/1 inputs are grouped as dummies.

    The inputs in a group exclude each other, which changes the bars that a design gives.

    The grouping adds `changes` to the log bars of each `ordinary` design. The likelihood is the
    mean, over those designs, of a multivariate Student's t density of the misses that remain.
    """
    scales = np.hypot(GROUPING.scale, ordinary.tolerances)
    misses = ordinary.beyond_rounding(np.nan_to_num(changes, nan=1e3))
    squares = ((misses / scales) ** 2).sum(axis=1)
    return log_mean(-(GROUPING.freedom + len(scales)) / 2 * np.log1p(squares / GROUPING.freedom))


def grouping_probabilities(
    proportions: dict[int, float],
    ordinary: OrdinaryBars,
    log_bars: Callable[[list[Grouping]], Floats],
) -> dict[Grouping, float]:
    """The posterior probability of each way to group 0/1 inputs into factors.

        p(grouping | bars) ∝ p(grouping) · p(bars | grouping)

    Only the groupings that a greedy search meets are weighed. It starts from no group, and takes
    the best merge for as long as that raises the likelihood. Part of each grouping's probability
    then goes to the same grouping without its groups of two. docs/method/index.md has the method,
    under "Inputs that exclude each other".

    Args:
        proportions: The proportion of subjects at 1 for each candidate input, by its axis.
        ordinary: The bars of ordinary designs in which no input excludes another.
        log_bars: Gives one design's log bars under each of some groupings, (groupings, bars).
    """
    best: Grouping = ()
    ungrouped = log_bars([best])[0]
    likelihoods = {best: _log_likelihood(ordinary, 0 * ungrouped)}
    while merges := list(_merges(best, proportions)):
        for grouping, bars in zip(merges, log_bars(merges), strict=True):
            likelihoods[grouping] = _log_likelihood(ordinary, bars - ungrouped)
        merged = max(merges, key=likelihoods.__getitem__)
        if likelihoods[merged] <= likelihoods[best]:
            break
        best = merged

    inputs = len(proportions)
    log_weights = [value + _log_prior(each, inputs) for each, value in likelihoods.items()]
    found: dict[Grouping, float] = {}
    for grouping, weight in zip(likelihoods, normalised(np.array(log_weights)), strict=True):
        no_pairs = tuple(group for group in grouping if len(group) > 2)
        found[grouping] = found.get(grouping, 0.0) + GROUPING.most_for_a_pair * weight
        found[no_pairs] = found.get(no_pairs, 0.0) + (1 - GROUPING.most_for_a_pair) * weight
    return found
