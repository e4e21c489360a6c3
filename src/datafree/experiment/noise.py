"""The forms of a least-squares fit's noise, and its weights.

A measurement is y = f + σ w ε, with ε standard normal and the *width*

    w = (1 − s + s |f| / f₀) / √weight.

A `Noise` gives the noise fraction s and the level f₀, and a `Weights` gives each point's weight.
The kernels see only those three. docs/method/index.md has the posterior that follows.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datafree.experiment.inputs import normal_below
from datafree.models.compiled import Model
from datafree.support.arrays import Floats

# Each subclass of `Noise`, by its name.
FORMS: dict[str, type["Noise"]] = {}


@dataclass(frozen=True)
class Noise:
    """How the size of the noise depends on the signal.

    A subclass with a `name` is a value of the study's key `noise`.
    """

    name: ClassVar[str]
    fraction: ClassVar[float] = 0.0  # the noise fraction; only a start, if it is inferred
    infers_fraction: ClassVar[bool] = False
    weighs_by_bars: ClassVar[bool] = False  # whether a table's own bars give the weights

    in_logarithm: bool = False  # the fit was to ln y, so the model's output is ln f
    level: float = 1.0  # f₀, the size of output at which the noise is σ for any noise fraction

    def __init_subclass__(cls) -> None:
        """Register each form of noise under the name by which a study's key `noise` chooses it."""
        FORMS[cls.name] = cls

    @classmethod
    def for_bars(cls, are_factors: bool) -> "Noise":
        """Build this form of noise for a study.

        `are_factors` says whether the study has a table whose error bars are multiplicative
        factors, which only some forms heed.
        """
        return cls()

    def at_signal(self, f: Floats) -> "Noise":
        """Adapt this form of noise to a model whose typical outputs are `f`.

        Raises:
            ValueError: if such a model cannot have this form of noise.
        """
        return self

    def largest_sigma(self, typical: float) -> float:
        """The prior's upper bound on σ, given a `typical` σ."""
        return np.inf

    def widths(self, f: Floats, noise_fraction: Floats | float | None = None) -> Floats:
        """The noise's sd at the outputs `f`, for σ = 1 and unit weights: 1 − s + s |f| / f₀.

        The noise fraction s is the form's own, unless one is given.
        """
        noise_fraction = self.fraction if noise_fraction is None else noise_fraction
        return 1 - noise_fraction + noise_fraction * np.abs(f) / self.level

    def output(self, y: Floats) -> Floats:
        """Convert measured values to the scale on which they were fitted: y, or ln y."""
        return np.log(y) if self.in_logarithm else y

    def observable(self, output: Floats) -> Floats:
        """Convert outputs from the scale on which they were fitted back to the measured scale."""
        with np.errstate(over="ignore"):
            return np.exp(output) if self.in_logarithm else output

    def parameters(self, sigma: Floats, noise_fractions: Floats) -> dict[str, Floats]:
        """Convert draws of σ and of the noise fraction to the parameters that a result reports."""
        return {"sigma": sigma}


class Additive(Noise):
    """Noise of the same size at every output: y = f + σ ε."""

    name = "additive"


class Multiplicative(Noise):
    """Noise in proportion to the output: y = f + σ |f| ε."""

    name = "multiplicative"
    fraction = 1.0

    def at_signal(self, f: Floats) -> Noise:
        """Check that the typical outputs `f` stay clear of zero, where this noise would vanish."""
        if not ((f > 0).all() or (f < 0).all()):
            raise ValueError(
                "multiplicative noise vanishes where the model reaches zero, as it does in the"
                " range; use mixed"
            )
        return self

    def largest_sigma(self, typical: float) -> float:
        """The prior's upper bound on σ: five times the `typical` σ, and at least 1.

        Without a bound, the posterior has a plateau where the model is far below the data.
        """
        return max(1.0, 5 * typical)


class Lognormal(Noise):
    """Additive noise on the logarithm: ln y = ln f + σ ε."""

    name = "lognormal"

    @classmethod
    def for_bars(cls, are_factors: bool) -> Noise:
        """Build the noise of a fit to ln y, whatever form the study's error bars have."""
        return cls(in_logarithm=True)


class Mixed(Noise):
    """Noise with a proportional and a constant part, σ₁ |f| + σ₂, whose ratio is inferred."""

    name = "mixed"
    fraction = 0.5
    infers_fraction = True

    def at_signal(self, f: Floats) -> Noise:
        """Mixed noise whose level f₀ is the root mean square of the typical outputs `f`."""
        return Mixed(level=float(np.sqrt(np.mean(f**2))) or 1.0)

    def parameters(self, sigma: Floats, noise_fractions: Floats) -> dict[str, Floats]:
        """Convert draws of σ and of the noise fraction to σ₁ and σ₂, in the noise σ₁ |f| + σ₂."""
        relative, absolute = sigma * noise_fractions / self.level, sigma * (1 - noise_fractions)
        return {"sigma1": relative, "sigma2": absolute}


class OwnBars(Noise):
    """Noise that each row of a table gives by its own scatter, so σ is 1 where the model fits."""

    name = "bars"
    weighs_by_bars = True

    @classmethod
    def for_bars(cls, are_factors: bool) -> Noise:
        """Build the noise that a table's bars give: on ln y if they are factors, else on y."""
        return cls(in_logarithm=are_factors)


@dataclass(frozen=True)
class Weights:
    """The weights of a least-squares fit's points, which in this base class are all 1."""

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """The square root of each point's weight in the fit.

        The points are at `x` (…, points, inputs), where the model is `f` (…, points).
        """
        return np.ones(f.shape)

    def lost_sqrt_weights(
        self, x: Floats, f: Floats, scores: Floats, normals: Floats
    ) -> Floats | float:
        """The factor by which unpublished weights multiply the square root of each point's weight.

        It is 1 here, where the fit's weights are known. `LostWeights` draws it for each design.
        """
        return 1.0


@dataclass(frozen=True)
class ListedWeights(Weights):
    """Published weights, one for each setting. Points run through the settings in turn."""

    values: Floats

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """The square root of each point's published weight in the fit, cycling through the list."""
        return np.broadcast_to(np.resize(np.sqrt(self.values), f.shape[-1]), f.shape)


@dataclass(frozen=True)
class FormulaWeights(Weights):
    """Weights from a formula in the inputs and the fitted curve, as in reweighted least squares."""

    formula: Model

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """The square root of each point's weight in the fit, by the study's formula in x and f."""
        arguments = np.column_stack([x.reshape(f.size, x.shape[-1]), f.ravel()])
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.formula.values(arguments, np.zeros((0, 1)))).reshape(f.shape)


@dataclass(frozen=True)
class LostWeightsPrior:
    """The constants of the prior on lost weights. The letters are those of `LostWeights`."""

    # c is normal about 1. It is cut at 0, so that one design in ten has equal errors, and above.
    strength_sd: float = 0.8
    most_strength: float = 1.5
    slope_sd: float = 1.5  # of a: errors often differ severalfold from one end to the other
    bend_sd: float = 1.2  # of the shift in u's logit, so that a trend may be steep at either end
    bowl_sd: float = 0.5  # of b: both ends may be less precise than the middle, or more
    power_sd: float = 0.5  # of k: the errors may grow or fall with the curve
    # s is normal and cut at 0, so that neighbouring points' errors differ in most designs.
    scatter_mean: float = 0.35
    scatter_sd: float = 0.3
    # The chance that a design's errors follow the curve, as where each is a percentage.
    following_chance: float = 0.2
    # Their exponent e is this plus k, cut to between ½, as for counts, and 1, which is commonest.
    exponent_mean: float = 1.2
    # An error that follows the curve does not vanish with it. These floors are added to |f| over
    # its greatest: where the curve passes through zero, and where it only falls towards zero.
    error_at_zero: float = 1 / 30
    least_error: float = 1e-9
    # The chance that a design has a few far more precise points, as if from another instrument.
    precise_chance: float = 0.2
    precise_score: float = -1.5  # those points score below this, as one in sixteen does
    most_precise: float = 100.0  # their errors are up to so many times smaller, evenly in the log


PRIOR = LostWeightsPrior()


@dataclass(frozen=True)
class LostWeights(Weights):
    """The prior on a fit's weights, where each point had an error of its own that was not printed.

    In most designs the errors trend along the d inputs. With u an input's fraction of its range,
    and r = |f| / max |f|,

        ln error = c / √d · Σ [a (bent(u) − ½) + b (2u − 1)² + k (ln(r + 1/30) + 1) + s z],

    summed over the inputs, where `bent` shifts the logit of u. In one design of five the errors are
    instead a power of the curve:

        ln error = e ln(r + floor) + Σ s z / (2 √d).

    In one design of five, a few points are also far more precise. Each design draws its own
    coefficients, and has one more column for each input, which gives each support point its score
    z. `LostWeightsPrior` has the constants. See "Lost weights" in docs/method/index.md.
    """

    lows: Floats  # (inputs,): the low end of each input's range
    spans: Floats
    largest_output: float  # max |f|
    least_error: float  # the floor under errors that follow the curve
    in_logarithm: bool  # whether they are errors of ln y

    @classmethod
    def over(cls, x: Floats, f: Floats, in_logarithm: bool) -> "LostWeights":
        """Build the prior on a fit's unpublished weights, scaled to its inputs and its curve.

        The curve is `f` at the inputs `x` of an even design.
        """
        spans, largest = np.ptp(x, axis=0), float(np.abs(f).max()) or 1.0
        least = PRIOR.error_at_zero if f.min() < 0 < f.max() else PRIOR.least_error
        return cls(x.min(axis=0), np.where(spans > 0, spans, 1.0), largest, least, in_logarithm)

    def lost_sqrt_weights(self, x: Floats, f: Floats, scores: Floats, normals: Floats) -> Floats:
        """Make up each design's least-squares weights, for a fit whose weights were not published.

        The result is the square root of each support point's weight, 1 / error. A design's errors
        either trend along the inputs or are a power of the curve, with some scatter, and a few
        points may be far more precise.

        Args:
            x: The inputs, (designs, support points, inputs).
            f: The curve there, (designs, support points).
            scores: Each support point's z for each input, with the shape of `x`.
            normals: The standard normals behind each design's coefficients, (designs, inputs, 6).
        """
        size, slope, bend, bowl, power, scatter = np.moveaxis(normals[:, None], -1, 0)
        signal, inputs = np.abs(f) / self.largest_output, x.shape[-1]
        u = np.clip((x - self.lows) / self.spans, 0, 1)
        bent = u / (u + (1 - u) * np.exp(PRIOR.bend_sd * bend))
        trends = PRIOR.slope_sd * slope * (bent - 0.5) + PRIOR.bowl_sd * bowl * (2 * u - 1) ** 2
        trends += PRIOR.power_sd * power * (np.log(signal + PRIOR.error_at_zero)[..., None] + 1)
        scatter_size = np.maximum(PRIOR.scatter_mean + PRIOR.scatter_sd * scatter, 0)
        scatters = (scatter_size * scores).sum(axis=-1) / np.sqrt(inputs)
        strength = np.clip(1 + PRIOR.strength_sd * size[..., 0], 0, PRIOR.most_strength)
        trending = strength * (trends.sum(axis=-1) / np.sqrt(inputs) + scatters)

        # In a fit to ln y, a percentage is a constant error, and it is a constant error of y that
        # follows the curve.
        sign = -1 if self.in_logarithm else 1
        exponent = sign * np.clip(PRIOR.exponent_mean + PRIOR.power_sd * power[..., 0], 0.5, 1.0)
        following = exponent * np.log(signal + self.least_error) + scatters / 2
        logs = np.where(normal_below(-size[..., 0]) < PRIOR.following_chance, following, trending)

        precision = np.maximum(1 - normal_below(-scatter[..., 0]) / PRIOR.precise_chance, 0)
        is_precise = scores[..., 0] < PRIOR.precise_score
        logs -= np.where(is_precise, precision * np.log(PRIOR.most_precise), 0)
        return np.exp(-logs)
