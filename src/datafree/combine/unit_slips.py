"""Find parameters that some experiments give in another unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.combine.reconstructed_experiment import ReconstructedExperiment, root_mean_square

# The least factor between the two groups' 95% intervals. A slip of ten leaves this much.
LEAST_FACTOR = 5.0
# The slip must move a curve by this fraction of itself, or by this much in its logarithm.
LEAST_CHANGE = 0.5


class UnitSlip(NamedTuple):
    """A parameter that two groups of experiments seem to give in different units."""

    parameter: str
    few: list[ReconstructedExperiment]  # the smaller of the two groups
    rest: list[ReconstructedExperiment]
    factor: float  # between the groups' median values


def _split(experiments: Sequence[ReconstructedExperiment], name: str) -> UnitSlip | None:
    """Look for two groups of experiments that seem to give one parameter in different units.

    Returns None unless the groups' values lie a large factor apart, and their bars differ with
    them.
    """
    sizes = [np.abs(each.draws[:, each.fitted.index(name)]) for each in experiments]
    table = np.array([np.quantile(size, (0.025, 0.5, 0.975)) for size in sizes])
    order = np.argsort(table[:, 1])
    low, middle, high = table[order].T
    ranked = [experiments[index] for index in order]
    bars = high - low
    for cut in range(1, len(ranked)):
        factor = float(np.median(middle[cut:]) / np.median(middle[:cut]))
        apart = low[cut:].min() > LEAST_FACTOR * high[:cut].max()
        if apart and np.median(bars[cut:]) > np.sqrt(factor) * np.median(bars[:cut]):
            few, rest = sorted([ranked[:cut], ranked[cut:]], key=len)
            return UnitSlip(name, few, rest, factor)
    return None


def _changes_curve(
    experiment: ReconstructedExperiment, other: ReconstructedExperiment, name: str
) -> bool:
    """Whether the `other` experiment's value of one parameter greatly changes this one's curve.

    A suspected mistake of units is reported only if it matters in this way.

    It does not count if the other's remaining parameters make up for the change.
    """
    own, theirs = experiment.estimates, other.estimates
    rows = [own, own | {name: theirs[name]}, own | theirs]
    theta = np.array([[row[key] for key in experiment.names] for row in rows])
    curves = experiment.curve(experiment.points, theta)
    alone, together = (root_mean_square(curve - curves[0]) for curve in curves[1:])
    size = 1.0 if experiment.curve_is_logarithm else root_mean_square(curves[0])
    return alone > LEAST_CHANGE * size and together > alone / 2


def _doses_rule_out(slip: UnitSlip) -> bool:
    """Whether the experiments' doses show that a suspected mistake of units is not one.

    That is so if the parameter is a trend along the dose, and the doses of the two groups of
    experiments have similar ranges, so that they must be in one unit.
    """
    groups = (slip.few, slip.rest)
    if not all(slip.parameter in each.trends for group in groups for each in group):
        return False
    spans = [np.median([each.spans[slip.parameter] for each in group]) for group in groups]
    return bool(max(spans) < LEAST_FACTOR * min(spans))


def find_unit_slips(experiments: Sequence[ReconstructedExperiment]) -> list[UnitSlip]:
    """Find parameters that some experiments give in another unit than the rest do.

    Under additive noise no distance is too far for a systematic error, since the quantity's zero is
    arbitrary. A slip of units is told by its own mark: it multiplies a value and its bar alike.
    Experiments that state their systematic error are not examined.
    """
    unstated = [each for each in experiments if not each.systematic.stated]
    found = []
    for name in sorted({name for each in unstated for name in each.fitted}):
        fitted = [each for each in unstated if name in each.fitted]
        if any(each.has_unit(name) for each in fitted) and (slip := _split(fitted, name)):
            pair = [group[len(group) // 2] for group in (slip.few, slip.rest)]
            if _changes_curve(pair[0], pair[1], name) or _changes_curve(pair[1], pair[0], name):
                found.append(slip)
    return [slip for slip in found if not _doses_rule_out(slip)]
