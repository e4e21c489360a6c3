"""Numbers and coverages as papers print them."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from statistics import NormalDist
from typing import Any


@dataclass(frozen=True)
class Printed:
    """A number that is good to its last digit: the truth lies within `value` ± `rounding`."""

    value: float
    rounding: float = 0.0

    @classmethod
    def parse(cls, text: Any) -> "Printed":
        if isinstance(text, Printed):
            return text
        try:
            number = Decimal(str(text).strip().replace("−", "-").replace("–", "-"))
        except InvalidOperation:
            raise ValueError(f"{text!r} is not a number") from None
        if not number.is_finite() or not math.isfinite(float(number)):
            raise ValueError(f"{text!r} is not a finite number")
        return cls(float(number), float(Decimal(5).scaleb(int(number.as_tuple().exponent) - 1)))


@dataclass(frozen=True)
class Coverage:
    """What a ± covers: a probability, or a number of standard deviations."""

    probability: float  # for a number of sigmas, that of a normal distribution
    sigmas: float | None = None

    @classmethod
    def parse(cls, text: Any) -> "Coverage":
        if isinstance(text, Coverage):
            return text
        match = re.fullmatch(r"(\d*\.?\d+) *-?(%|sigmas?|σ|sd)?", str(text).strip().lower())
        if match:
            number, unit = float(match[1]), match[2]
            if unit not in (None, "%") and 0 < number <= 6:
                return cls(2 * NormalDist().cdf(number) - 1, number)
            probability = number / 100 if unit == "%" else number
            if unit in (None, "%") and 0.1 <= probability < 1:
                return cls(probability)
        raise ValueError(f"{text!r} is not a coverage; write it like 0.95, 95% or 2 sigma")

    def multiplier(self, degrees_of_freedom: float = math.inf) -> float:
        """The bar in standard errors. A probability goes through Student's t."""
        from scipy.special import stdtrit

        return self.sigmas or float(stdtrit(degrees_of_freedom, 0.5 + self.probability / 2))
