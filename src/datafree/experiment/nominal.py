"""The nominal fit, about which designs are made, and what published numbers can say of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.experiment.noise import Noise, Weights
from datafree.kernels.quadrature import EXPONENTIAL, LOGARITHM
from datafree.models.compiled import Model
from datafree.support.arrays import Floats

NO_INPUTS = np.zeros((1, 0))


@dataclass(frozen=True)
class Quantities:
    model: Model
    derived: list[Model]  # functions of the parameters alone
    x: Floats  # (predictions, inputs)
    link: int  # what turns the model's output into a prediction; see `kernels.quadrature`

    def _linked(self, f: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return {EXPONENTIAL: np.exp, LOGARITHM: np.log}.get(self.link, np.positive)(f)

    def values(self, theta: Floats) -> Floats:
        """(quantities, samples), from `theta` (p, samples)."""
        parts = [theta, *(each.values(NO_INPUTS, theta) for each in self.derived)]
        if len(self.x):
            parts.append(self._linked(self.model.values(self.x, theta)))
        return np.vstack(parts)

    def tangents(self, theta: Floats) -> Floats:
        """(quantities, 1 + p): each quantity at `theta` (p,), and its gradient."""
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
        """(points, 1 + p): the curve, and its derivatives."""
        raise NotImplementedError

    @property
    def slopes(self) -> Floats:
        """(quantities, p): the gradient of all that published numbers describe."""
        return np.eye(self.p)

    @property
    def cost_s(self) -> float:
        return Model.cost_s

    @property
    def p(self) -> int:
        return len(self.theta)

    def sqrt_weights(self, x: Floats, f: Floats) -> Floats:
        """Of the study's `weights`, where the model's output is `f`."""
        return self.weights.sqrt_weights(x, self.noise.observable(f))

    def widths(self, x: Floats, f: Floats, noise_fraction: float | None = None) -> Floats:
        """The noise for σ = 1."""
        return self.noise.widths(f, noise_fraction) / self.sqrt_weights(x, f)

    def rows(self, x: Floats) -> Floats:
        """(points, p): the weighted gradient, √W J."""
        terms = self.gradient(x)
        return terms[:, 1:] / self.widths(x, terms[:, 0])[:, None]

    @cached_property
    def unit_factor(self) -> Floats:
        """(p, p): R, where R Rᵀ is the covariance of a fit to one typical point with σ = 1."""
        rows = self.rows(self.trial_inputs)
        upper = np.linalg.qr(rows / np.sqrt(len(rows)), mode="r")
        return np.linalg.inv(upper * np.sign(np.diag(upper))[:, None])


@dataclass(frozen=True)
class LinearFit(LinearisedFit):
    """A curve that is a sum of known functions, each times a parameter."""

    basis: Callable[[Floats], Floats]  # (points, p) from (points, inputs)

    def gradient(self, x: Floats) -> Floats:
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
        return self.model.gradient(x, self.theta)

    @property
    def slopes(self) -> Floats:
        return self.quantities.tangents(self.theta)[:, 1:]

    @property
    def cost_s(self) -> float:
        return self.model.cost_s

    @property
    def start(self) -> Floats:
        """Where fits begin. An inferred share is one more coordinate, its logit."""
        return np.append(self.theta, np.zeros(int(self.noise.infers_fraction)))

    def with_model(self, model: Model) -> "NominalFit":
        return replace(self, quantities=replace(self.quantities, model=model))
