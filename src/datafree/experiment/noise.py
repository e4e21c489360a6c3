"""The forms of noise. Each is y = f + σ w ε on its own scale, with the width

    w = (1 − share + share · |f| / level) / √weight.

The kernels see only `share`, `level` and each point's weight.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datafree.arrays import Floats

FORMS: dict[str, type["Noise"]] = {}


@dataclass(frozen=True)
class Noise:
    """A subclass with a `name` is a value of the study's key `noise`."""

    name: ClassVar[str]
    share: ClassVar[float] = 0.0  # of the noise that follows the signal; a start, if it is inferred
    infers_share: ClassVar[bool] = False
    weighs_by_bars: ClassVar[bool] = False

    in_logarithm: bool = False  # the fit was to ln y, so the engine's output is ln f
    level: float = 1.0

    def __init_subclass__(cls) -> None:
        FORMS[cls.name] = cls

    @classmethod
    def for_bars(cls, are_factors: bool) -> "Noise":
        """The form, in a study whose table, if it has one, gives its bars as factors or not."""
        return cls()

    def at_signal(self, f: Floats) -> "Noise":
        """The form for a model with these typical outputs. Raises a ValueError if it cannot be."""
        return self

    def largest(self, typical: float) -> float:
        """The prior's upper bound on σ."""
        return np.inf

    def widths(self, f: Floats, share: float | None = None) -> Floats:
        share = self.share if share is None else share
        return 1 - share + share * np.abs(f) / self.level

    def output(self, y: Floats) -> Floats:
        return np.log(y) if self.in_logarithm else y

    def observable(self, output: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(output) if self.in_logarithm else output

    def parameters(self, sigma: Floats, shares: Floats) -> dict[str, Floats]:
        """Draws of σ and of the share, as the parameters that a result reports."""
        return {"sigma": sigma}


class Additive(Noise):
    name = "additive"


class Multiplicative(Noise):
    name = "multiplicative"
    share = 1.0

    def at_signal(self, f: Floats) -> Noise:
        if not ((f > 0).all() or (f < 0).all()):
            raise ValueError(
                "multiplicative noise vanishes where the model reaches zero, as it does in the"
                " range; use mixed"
            )
        return self

    def largest(self, typical: float) -> float:
        """Without a bound, the posterior has a plateau where the model is far below the data."""
        return max(1.0, 5 * typical)


class Lognormal(Noise):
    name = "lognormal"

    @classmethod
    def for_bars(cls, are_factors: bool) -> Noise:
        return cls(in_logarithm=True)


class Mixed(Noise):
    name = "mixed"
    share = 0.5
    infers_share = True

    def at_signal(self, f: Floats) -> Noise:
        return Mixed(level=float(np.sqrt(np.mean(f**2))) or 1.0)

    def parameters(self, sigma: Floats, shares: Floats) -> dict[str, Floats]:
        return {"sigma1": sigma * shares / self.level, "sigma2": sigma * (1 - shares)}


class OwnBars(Noise):
    """Each row of a table is weighted by its own scatter, so σ is 1 where the model fits."""

    name = "bars"
    weighs_by_bars = True

    @classmethod
    def for_bars(cls, are_factors: bool) -> Noise:
        return cls(in_logarithm=are_factors)
