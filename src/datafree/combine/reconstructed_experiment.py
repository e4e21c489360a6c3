"""What the combination needs of one experiment, once its chains have run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from datafree.combine.curve_coordinates import CurveFunction, DesignFit
from datafree.experiment.family import Family, LeastSquares
from datafree.inference.tempering import thinned
from datafree.posterior.single import Posterior
from datafree.study.priors import Systematic
from datafree.support.arrays import Floats, Ints
from datafree.support.transform import Transform

SAMPLED_DESIGNS = 16  # whose points stand for where the experiment measured
MOST_FITS = 256  # data sets in one experiment's mixture


@dataclass(frozen=True)
class ReconstructedExperiment:
    """An experiment's likelihood, as a mixture of its designs' `fits`, and the curve they measured.

    It has p fitted parameters, and q with the held ones.
    """

    name: str
    fitted: list[str]
    transform: Transform  # to its own coordinates
    curve: CurveFunction  # of the fitted parameters, then the held ones, in their natural units
    curve_is_logarithm: bool
    curve_name: str  # alike for experiments that measured one curve
    fits: list[DesignFit]  # in its own coordinates
    draws: Floats  # (n, p): of its own posterior, in natural units
    systematic: Systematic
    posterior: Posterior
    # Parameters that the fit took as known, though they are not.
    held: dict[str, float] = field(default_factory=dict)
    # The exact log likelihood at its own coordinates (n, p), from the chosen fits' data sets.
    log_likelihood: Callable[[Floats, Ints], Floats] | None = None
    # Whether its own prior is flat in the curve, as Jeffreys's is, and not in its own coordinates.
    flat_in_predictions: bool = True
    box: tuple[Floats, Floats] | None = None  # the bounds of that flat prior
    true_curve: CurveFunction | None = None  # the model itself, where `curve` is a surrogate
    # Makes a new surrogate that also holds at the draws (n, q) that it is given.
    retrain: Callable[[Floats], CurveFunction] | None = None
    family: Family = field(default_factory=LeastSquares)
    # Of a regression: how far each parameter's term ranges over the inputs.
    spans: dict[str, float] = field(default_factory=dict)
    # If its levels were recoded: the published parameters are `basis` times the `fitted` ones.
    basis: Floats | None = None
    trends: frozenset[str] = frozenset()  # the parameters that are slopes along doses
    is_bare: bool = False  # whether it measured its parameters themselves, and no curve

    @property
    def names(self) -> list[str]:
        """The experiment's parameters: those that its authors fitted, then those held fixed."""
        return [*self.fitted, *self.held]

    @property
    def estimates(self) -> dict[str, float]:
        """Each parameter's value in natural units: the fits' mean, or where it was held."""
        centre = np.average(
            [fit.theta for fit in self.fits], axis=0, weights=[fit.probability for fit in self.fits]
        )
        fitted = self.transform.natural(centre).tolist()
        return dict(zip(self.fitted, fitted, strict=True)) | self.held

    @cached_property
    def _designs(self) -> list[DesignFit]:
        """The fits of a few of the experiment's designs, as a cheap sample of them all."""
        return [self.fits[index] for index in thinned(len(self.fits), SAMPLED_DESIGNS)]

    @cached_property
    def points(self) -> Floats:
        """A sample (any, inputs) of the points at which the experiment may have measured."""
        return np.vstack([fit.x for fit in self._designs])

    @cached_property
    def _noise_width(self) -> float:
        """The typical relative sd of a point's noise: the root mean square of 1/√weight.

        Dividing by it gives size 1 to a systematic offset that has the shape of the noise.
        """
        return root_mean_square(np.concatenate([fit.weights for fit in self._designs]) ** -0.5)

    def has_unit(self, name: str) -> bool:
        """Whether a parameter's value depends on a choice of units, and so could be in wrong ones.

        A linear predictor has no unit, so nor has its intercept or the effect of a 0/1 covariate.
        """
        if not self.family.has_link or name in self.trends:
            return True
        return round(self.spans[name], 6) not in (0, 1)

    def size_at(self, values: Mapping[str, float]) -> float:
        """The size of the measured curve at these parameters, to scale a relative systematic error.

        It is the model's root mean square over the experiment's points. If the systematic error is
        stated, it is the root mean square of a unit offset instead.
        """
        (curve,) = self.curve(self.points, np.array([[values[name] for name in self.names]]))
        sizes = self.unit_offset(curve, self.fits[0]) if self.systematic.stated else curve
        return root_mean_square(sizes[np.isfinite(sizes)])

    def with_held(self, fitted: Floats) -> Floats:
        """Complete each row (n, p) of fitted parameters with those that the authors held fixed.

        All are in natural units.
        """
        return np.column_stack([fitted, np.tile(list(self.held.values()), (len(fitted), 1))])

    def predict(self, x: Floats, theta: Floats) -> Floats:
        """The model (n, N) at points `x` and parameters `theta`, in the measurement's own unit."""
        values = self.curve(x, theta)
        if baseline := self.posterior.baseline:
            own = theta[:, : len(self.fitted)] if self.basis is None else theta @ self.basis.T
            values = values + baseline.given(own)[:, None]
        if self.curve_is_logarithm and not self.family.has_link:
            return np.exp(values)
        return self.family.mean(values)

    def unit_offset(self, values: Floats, fit: DesignFit) -> Floats:
        """A systematic error of size 1 at each point, on the scale of the fit.

        A stated one is a gain or a constant. An unknown one has the shape of the noise.
        """
        stated = self.systematic.stated
        if self.family.has_link:
            return np.ones_like(values)
        if self.curve_is_logarithm:
            return np.exp(-values) if stated and not stated.size.relative else np.ones_like(values)
        if stated:
            return values if stated.size.relative else np.ones_like(values)
        return fit.weights**-0.5 / self._noise_width


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
