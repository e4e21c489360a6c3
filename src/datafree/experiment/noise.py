"""The forms of a least-squares fit's noise, and its weights.

w = (1 − share + share · |f| / level) / √weight.

The kernels see only `share`, `level` and each point's weight.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datafree.experiment.inputs import normal_below
from datafree.models.compiled import Model
from datafree.support.arrays import Floats

FORMS: dict[str, type["Noise"]] = {}

# Where the weights are lost: the chances that the errors follow the curve, and that a few points
# are far more precise. Those are the one in sixteen that score lowest, and their errors are up to
# so many times smaller, evenly in the logarithm.
FOLLOWING_THE_CURVE, WITH_PRECISE_POINTS = 0.2, 0.2
PRECISE_SCORE, MOST_PRECISE = -1.5, 100.0
# An error that follows the curve does not vanish with it. These are parts of the greatest error:
# where the curve passes through zero, and where it only falls towards it.
ERROR_AT_ZERO, LEAST_ERROR = 1 / 30, 1e-9


@dataclass(frozen=True)
class Noise:
    """A subclass with a `name` is a value of the study's key `noise`."""

    name: ClassVar[str]
    fraction: ClassVar[float] = (
        0.0  # of the noise that follows the signal; a start, if it is inferred
    )
    infers_fraction: ClassVar[bool] = False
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

    def widths(self, f: Floats, noise_fraction: Floats | float | None = None) -> Floats:
        noise_fraction = self.fraction if noise_fraction is None else noise_fraction
        return 1 - noise_fraction + noise_fraction * np.abs(f) / self.level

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
    fraction = 1.0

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
    fraction = 0.5
    infers_fraction = True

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


@dataclass(frozen=True)
class Weights:
    """All points count alike."""

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """√weight at `x` (…, points, inputs), where the model is `f` (…, points)."""
        return np.ones(f.shape)

    def lost_sqrt_weights(
        self, x: Floats, f: Floats, scores: Floats, normals: Floats
    ) -> Floats | float:
        """(designs, sites): a further factor on `roots`, which each design draws for itself.

        `scores` has the shape of `x`, and `normals` is (designs, columns, 6).
        """
        return 1.0


@dataclass(frozen=True)
class ListedWeights(Weights):
    """One for each published setting. Points run through the settings in turn."""

    values: Floats

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        return np.broadcast_to(np.resize(np.sqrt(self.values), f.shape[-1]), f.shape)


@dataclass(frozen=True)
class FormulaWeights(Weights):
    """A formula in the inputs and f. As in reweighted least squares, f is the fitted curve."""

    formula: Model

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        arguments = np.column_stack([x.reshape(f.size, x.shape[-1]), f.ravel()])
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.formula.values(arguments, np.zeros((0, 1)))).reshape(f.shape)


@dataclass(frozen=True)
class LostWeights(Weights):
    """Each point had an error of its own, which was not printed.

    In most designs the errors' logarithms trend along the inputs. In one of five, the errors are a
    power of the curve, as where each is a percentage of its point. They scatter about either. In
    one design of five, a few points are also far more precise, as if from another instrument.

    The layout has one more column for each input. That gives each site a score, and each design
    some standard normals that the score does not depend on. `docs/method/index.md` has the prior.
    """

    lows: Floats  # (inputs,)
    spans: Floats
    largest_output: float
    least_error: float  # of those that follow the curve, over the greatest
    in_logarithm: bool  # whether they are errors of ln y

    @classmethod
    def over(cls, x: Floats, f: Floats, in_logarithm: bool) -> "LostWeights":
        """The prior on lost weights for a curve that is `f` at the inputs `x` of an even design."""
        spans, largest = np.ptp(x, axis=0), float(np.abs(f).max()) or 1.0
        least = ERROR_AT_ZERO if f.min() < 0 < f.max() else LEAST_ERROR
        return cls(x.min(axis=0), np.where(spans > 0, spans, 1.0), largest, least, in_logarithm)

    def lost_sqrt_weights(self, x: Floats, f: Floats, scores: Floats, normals: Floats) -> Floats:
        size, slope, bend, bowl, power, scatter = np.moveaxis(normals[:, None], -1, 0)
        signal, inputs = np.abs(f) / self.largest_output, x.shape[-1]
        shares = np.clip((x - self.lows) / self.spans, 0, 1)
        bent = shares / (shares + (1 - shares) * np.exp(1.2 * bend))
        trends = 1.5 * slope * (bent - 0.5) + 0.5 * bowl * (2 * shares - 1) ** 2
        trends += 0.5 * power * (np.log(signal + ERROR_AT_ZERO)[..., None] + 1)
        scatters = (np.maximum(0.35 + 0.3 * scatter, 0) * scores).sum(axis=-1) / np.sqrt(inputs)
        strength = np.clip(1 + 0.8 * size[..., 0], 0, 1.5)
        trending = strength * (trends.sum(axis=-1) / np.sqrt(inputs) + scatters)

        # Mostly a percentage of the point, and down to its root as for counts. In a fit to ln y, a
        # percentage is a constant error, and it is a constant error of y that follows the curve.
        exponent = np.clip(1.2 + 0.5 * power[..., 0], 0.5, 1.0) * (-1 if self.in_logarithm else 1)
        following = exponent * np.log(signal + self.least_error) + scatters / 2
        logs = np.where(normal_below(-size[..., 0]) < FOLLOWING_THE_CURVE, following, trending)

        precision = np.maximum(1 - normal_below(-scatter[..., 0]) / WITH_PRECISE_POINTS, 0)
        logs -= np.where(scores[..., 0] < PRECISE_SCORE, precision * np.log(MOST_PRECISE), 0)
        return np.exp(-logs)
