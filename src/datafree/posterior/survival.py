"""What the result of a survival fit says of each arm."""

import math

from datafree.posterior.parts import Array, Effect, Number, Quantiles, ResultPart
from datafree.support.formatting import beside, with_interval


class Lifetimes(ResultPart):
    """The median, restricted mean and mean survival times, in the study's unit; NaN if infinite."""

    median: Effect
    restricted_mean: Effect
    mean: Effect


class ArmSurvival(Lifetimes):
    """One arm's lifetimes, and the bands of its survival and hazard curves."""

    name: str
    survival: Quantiles
    hazard: Quantiles
    difference: Lifetimes | None = None  # from the first arm


class SurvivalSummary(ResultPart):
    """A survival fit's curves and lifetimes for each arm, with the `times` of those curves."""

    time: str  # the name of the input that is time
    follow_up: Number  # the longest
    horizon: Number  # where the restricted mean ends
    times: Array
    arms: list[ArmSurvival]

    def table(self) -> list[list[str]]:
        """A table, as cells of text, of each arm's median, restricted mean and mean survival time.

        Its last rows give each other arm's difference from the first.
        """
        rows: list[tuple[str, Lifetimes]] = [(arm.name, arm) for arm in self.arms]
        rows += [(f"{arm.name}: gain", arm.difference) for arm in self.arms if arm.difference]
        heading = ["survival (95%)", "median", f"mean up to {self.horizon:g}", "whole mean"]
        return [heading] + [
            [name, *map(_lifetime, (own.median, own.restricted_mean, own.mean))]
            for name, own in rows
        ]


def _lifetime(effect: Effect) -> str:
    """Format a survival time with its 95% interval, or say that either is not finite."""
    if math.isnan(effect.value):
        return "not finite"
    if math.isnan(effect.low + effect.high):
        return f"{beside(effect.value, abs(effect.value) / 10)} (unbounded)"
    return with_interval(effect.value, effect.low, effect.high, False)
