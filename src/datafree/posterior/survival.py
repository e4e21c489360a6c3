"""What the result of a survival fit says of each arm."""

import math

from datafree.posterior.parts import Array, Effect, Number, Quantiles, ResultPart
from datafree.support.formatting import beside, with_interval


class Lifetimes(ResultPart):
    """In the study's unit of time. One that is infinite is NaN."""

    median: Effect
    restricted_mean: Effect
    mean: Effect


class ArmSurvival(Lifetimes):
    name: str
    survival: Quantiles
    hazard: Quantiles
    difference: Lifetimes | None = None  # from the first arm


class SurvivalSummary(ResultPart):
    time: str
    follow_up: Number
    horizon: Number
    times: Array
    arms: list[ArmSurvival]

    def table(self) -> list[list[str]]:
        """The lifetimes as cells of text: a heading, each arm, and each arm's gain on the first."""
        rows: list[tuple[str, Lifetimes]] = [(arm.name, arm) for arm in self.arms]
        rows += [(f"{arm.name}: gain", arm.difference) for arm in self.arms if arm.difference]
        heading = ["survival (95%)", "median", f"mean up to {self.horizon:g}", "whole mean"]
        return [heading] + [
            [name, *map(_lifetime, (own.median, own.restricted_mean, own.mean))]
            for name, own in rows
        ]


def _lifetime(effect: Effect) -> str:
    if math.isnan(effect.value):
        return "not finite"
    if math.isnan(effect.low + effect.high):
        return f"{beside(effect.value, abs(effect.value) / 10)} (unbounded)"
    return with_interval(effect.value, effect.low, effect.high, False)
