"""The ratios of two bars that a least-squares fit can give, in closed form.

The noise scales every bar alike, so a ratio depends only on where the points lay.
"""

import math
from typing import NamedTuple

from datafree.kinetics.rates.fit import Bar, Fit


class Ratio(NamedTuple):
    """Ea's bar over another parameter's, and the open interval that designs can reach."""

    name: str
    ea_bar: Bar
    other_bar: Bar
    ea_to_kelvin: float
    least_k: float
    most_k: float

    @property
    def printed_k(self) -> float:
        return self.ea_to_kelvin * self.ea_bar.value / self.other_bar.value

    @property
    def is_attainable(self) -> bool:
        """By bars within their last digits."""
        lowest = self.ea_to_kelvin * self.ea_bar.low / self.other_bar.high
        highest = self.ea_to_kelvin * self.ea_bar.high / self.other_bar.low
        return lowest < self.most_k and self.least_k < highest

    def within(self, share: float) -> "Ratio":
        return self._replace(
            ea_bar=self.ea_bar.within(share), other_bar=self.other_bar.within(share)
        )

    def __str__(self) -> str:
        allowed = f"{self.least_k:.5g} to {self.most_k:.5g} K"
        if self.most_k == math.inf:
            allowed = f"{self.least_k:.5g} K or more"
        return (
            f"the bar on Ea/R over the bar on {self.name} is {self.printed_k:.5g} K,"
            f" and the range allows {allowed}"
        )


def ratio_to_ln_a(fit: Fit) -> Ratio:
    """With n fixed: 1/rms(1/T), or 1/sd(1/T) if A's bar is conditional."""
    least, most = fit.t_min, fit.t_max
    if fit.conditional:
        # 1/T is most spread out with half of the points at each end.
        cold = fit.points // 2 / fit.points if fit.points else 0.5
        widest = math.sqrt(cold * (1 - cold)) * (1 / fit.t_min - 1 / fit.t_max)
        least, most = 1 / widest, math.inf
    return Ratio("ln A", fit.ea_bar, fit.ln_a_bar, fit.ea_to_kelvin, least, most)


def ratio_to_n(fit: Fit, n_bar: Bar) -> Ratio:
    """With n fitted: sd(ln T)/sd(1/T), which the mean value theorem puts inside the range."""
    return Ratio("n", fit.ea_bar, n_bar, fit.ea_to_kelvin, fit.t_min, fit.t_max)
