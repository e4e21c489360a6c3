"""What the combination needs of one experiment, once its chains have run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datafree.combine.curves import CurveFunction, DataSetFit
from datafree.inference.tempering import thinned
from datafree.results.posterior import Posterior
from datafree.study.priors import Systematic
from datafree.support.arrays import Flags, Floats, Ints

SAMPLED_DESIGNS = 16


@dataclass(frozen=True)
class Reconstruction:
    """Its own coordinates hold a parameter that was published with a factor as its logarithm."""

    name: str
    fitted: list[str]
    logarithmic: Flags  # (p,)
    held: dict[str, float]  # parameters that the fit took as known, though they are not
    curve: CurveFunction  # of the fitted parameters, then the held ones, in their natural units
    true_curve: CurveFunction | None  # the model itself, where `curve` is a surrogate
    retrain: Callable[[Floats], CurveFunction]  # a `curve` that holds at these draws (n, q) too
    curve_is_logarithm: bool
    family: str  # alike for experiments that measured one curve
    fits: list[DataSetFit]  # in its own coordinates
    # Exact, at its own coordinates (n, p), summed over the chosen fits with their shares.
    log_likelihood: Callable[[Floats, Ints], Floats] | None
    flat_in_predictions: bool  # whether its own prior is, or is flat in its own coordinates
    box: tuple[Floats, Floats]  # of its flat prior, in its own coordinates
    draws: Floats  # (n, p): of its own posterior, in natural units
    systematic: Systematic
    pooling: str  # the rule by which its `draws` were pooled
    posterior: Posterior

    @property
    def names(self) -> list[str]:
        return [*self.fitted, *self.held]

    @property
    def estimates(self) -> dict[str, float]:
        """The fitted and the held values, in natural units."""
        centre = np.average(
            [fit.theta for fit in self.fits], axis=0, weights=[fit.share for fit in self.fits]
        )
        fitted = natural(centre, self.logarithmic).tolist()
        return dict(zip(self.fitted, fitted, strict=True)) | self.held

    @cached_property
    def _designs(self) -> list[DataSetFit]:
        return [self.fits[index] for index in thinned(len(self.fits), SAMPLED_DESIGNS)]

    @cached_property
    def points(self) -> Floats:
        """(any, inputs): a sample of where it may have measured."""
        return np.vstack([fit.x for fit in self._designs])

    @cached_property
    def _noise_width(self) -> float:
        return root_mean_square(np.concatenate([fit.weights for fit in self._designs]) ** -0.5)

    def size_at(self, values: Mapping[str, float]) -> float:
        """The root mean square over its points of its curve, or of its stated error's shape."""
        (curve,) = self.curve(self.points, np.array([[values[name] for name in self.names]]))
        sizes = self.unit_offset(curve, self.fits[0]) if self.systematic.stated else curve
        return root_mean_square(sizes[np.isfinite(sizes)])

    def with_held(self, fitted: Floats) -> Floats:
        """(n, p + held), from natural values of the fitted parameters (n, p)."""
        return np.column_stack([fitted, np.tile(list(self.held.values()), (len(fitted), 1))])

    def predict(self, x: Floats, theta: Floats) -> Floats:
        """The model (n, N) in the measurement's own unit."""
        values = self.curve(x, theta)
        return np.exp(values) if self.curve_is_logarithm else values

    def unit_offset(self, values: Floats, fit: DataSetFit) -> Floats:
        """A systematic error of size 1 at each point, on the scale of the fit.

        A stated one is a gain or a constant. An unknown one has the shape of the noise.
        """
        stated = self.systematic.stated
        if self.curve_is_logarithm:
            return np.exp(-values) if stated and not stated.size.relative else np.ones_like(values)
        if stated:
            return values if stated.size.relative else np.ones_like(values)
        return fit.weights**-0.5 / self._noise_width


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def natural(theta: Floats, logarithmic: Flags) -> Floats:
    """Parameters (…, p) with the logarithms undone."""
    return np.exp(theta, out=np.array(theta, dtype=float), where=logarithmic)


def coordinates(values: Floats, logarithmic: Flags) -> Floats:
    """The inverse of `natural`. A limit at or below zero becomes −∞."""
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values, 0), out=np.array(values, dtype=float), where=logarithmic)
