"""The nominal fit, about which designs are made, and the quantities that estimates describe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.experiment.noise import Noise, Weights
from datafree.kernels.quadrature import EXPONENTIAL, LOGARITHM
from datafree.models.compiled import Model
from datafree.support.arrays import Floats

NO_INPUTS = np.zeros((1, 0))  # the x of a function of the parameters alone


@dataclass(frozen=True)
class Quantities:
    """All that published estimates can describe, as functions of the parameters.

    In order, they are the parameters, the derived quantities, and the predictions at `x`.
    """

    model: Model
    derived: list[Model]  # functions of the parameters alone
    x: Floats  # (predictions, inputs)
    link: int  # what turns the model's output into a prediction; see `kernels.quadrature`

    def _linked(self, f: Floats) -> Floats:
        """Convert the model's outputs to the scale of a published table's predictions.

        `link` says whether that takes their exponential, their logarithm, or no change.
        """
        with np.errstate(all="ignore"):
            return {EXPONENTIAL: np.exp, LOGARITHM: np.log}.get(self.link, np.positive)(f)

    def values(self, theta: Floats) -> Floats:
        """Evaluate the parameters, derived quantities and tabulated predictions at each draw.

        `theta` is (p, draws), and the result is (quantities, draws).
        """
        parts = [theta, *(each.values(NO_INPUTS, theta) for each in self.derived)]
        if len(self.x):
            parts.append(self._linked(self.model.values(self.x, theta)))
        return np.vstack(parts)

    def tangents(self, theta: Floats) -> Floats:
        """Each published quantity's value and its gradient with respect to the parameters `theta`.

        The result is (quantities, 1 + p).
        """
        parts = [np.column_stack([theta, np.eye(len(theta))])]
        parts += [each.gradient(NO_INPUTS, theta) for each in self.derived]
        if len(self.x):
            terms = self.model.gradient(self.x, theta)
            value = self._linked(terms[:, :1])
            slope = {EXPONENTIAL: value, LOGARITHM: np.exp(-value)}.get(self.link, 1.0)
            parts.append(np.hstack([value, slope * terms[:, 1:]]))
        return np.vstack(parts)


@dataclass(frozen=True)
class LinearisedFit:
    """A fitted curve and its gradient, which is all that designs need of a fit."""

    noise: Noise
    weights: Weights
    trial_inputs: Floats  # (points, inputs): an even design
    theta: Floats  # (p,)

    def gradient(self, x: Floats) -> Floats:
        """The curve's value at each row of `x`, then its parameter gradient: (points, 1 + p)."""
        raise NotImplementedError

    @property
    def slopes(self) -> Floats:
        """Each published quantity's gradient in the parameters, (quantities, p)."""
        return np.eye(self.p)

    @property
    def cost_s(self) -> float:
        """The rough time of one evaluation of the model, in seconds."""
        return Model.cost_s

    @property
    def p(self) -> int:
        """The number of fitted parameters."""
        return len(self.theta)

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """The square root of each point's least-squares weight, at inputs `x` and outputs `f`."""
        return self.weights.sqrt_weights(x, self.noise.observable(f))

    def widths(self, x: Floats, f: Floats, noise_fraction: float | None = None) -> Floats:
        """The noise's sd for σ = 1, weights included, at the inputs `x` where the output is `f`."""
        return self.noise.widths(f, noise_fraction) / self.sqrt_weights(x, f)

    def weighted_jacobian(self, x: Floats) -> Floats:
        """The weighted Jacobian √W J at the inputs `x`, (points, p).

        Its Gram matrix JᵀWJ is those points' Fisher information for σ = 1.
        """
        terms = self.gradient(x)
        return terms[:, 1:] / self.widths(x, terms[:, 0])[:, None]

    @cached_property
    def unit_factor(self) -> Floats:
        """The covariance factor R (p, p) of a fit to one typical point with σ = 1.

        R Rᵀ is the inverse of the mean Fisher information of `trial_inputs`. R whitens the
        parameters.
        """
        rows = self.weighted_jacobian(self.trial_inputs)
        upper = np.linalg.qr(rows / np.sqrt(len(rows)), mode="r")
        return np.linalg.inv(upper * np.sign(np.diag(upper))[:, None])


@dataclass(frozen=True)
class LinearFit(LinearisedFit):
    """A curve that is a sum of known functions, each times a parameter."""

    basis: Callable[[Floats], Floats]  # (points, p) from (points, inputs)

    def gradient(self, x: Floats) -> Floats:
        """The curve's value at each row of `x`, then its parameter gradient, which is the basis."""
        basis = self.basis(x)
        return np.column_stack([basis @ self.theta, basis])


@dataclass(frozen=True)
class NominalFit(LinearisedFit):
    """A study's own model, at its published values."""

    quantities: Quantities

    @property
    def model(self) -> Model:
        return self.quantities.model

    def gradient(self, x: Floats) -> Floats:
        """The nominal fit's value at each row of `x`, then its gradient in the parameters."""
        return self.model.gradient(x, self.theta)

    @property
    def slopes(self) -> Floats:
        """Each published quantity's gradient in the parameters at their published values."""
        return self.quantities.tangents(self.theta)[:, 1:]

    @property
    def cost_s(self) -> float:
        return self.model.cost_s

    @property
    def start(self) -> Floats:
        """The coordinates at which fits begin: the published values, and any noise fraction.

        A noise fraction that is inferred is one more coordinate, its logit, which starts at 0.
        """
        return np.append(self.theta, np.zeros(int(self.noise.infers_fraction)))

    def with_model(self, model: Model) -> "NominalFit":
        """A copy with another model, such as a surrogate, at the same parameter values."""
        return replace(self, quantities=replace(self.quantities, model=model))
