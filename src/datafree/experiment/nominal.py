"""The nominal fit: the curve about which an experiment's data sets are made."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.noise import Noise
from datafree.experiment.quantities import Quantities
from datafree.experiment.weights import Weights
from datafree.models.compiled import Model


@dataclass(frozen=True)
class Nominal:
    theta: Floats  # (p,)
    noise: Noise
    weights: Weights
    quantities: Quantities
    trial_inputs: Floats  # (points, inputs): an even design

    @property
    def model(self) -> Model:
        return self.quantities.model

    @property
    def start(self) -> Floats:
        """Where fits begin. An inferred share is one more coordinate, its logit."""
        return np.append(self.theta, np.zeros(int(self.noise.infers_share)))

    def with_model(self, model: Model) -> "Nominal":
        return replace(self, quantities=replace(self.quantities, model=model))

    def root_weights(self, x: Floats, f: Floats) -> Floats:
        """Of the study's `weights`, where the model's output is `f`."""
        return self.weights.roots(x, self.noise.observable(f))

    def widths(self, x: Floats, f: Floats, share: float | None = None) -> Floats:
        """The noise for σ = 1."""
        return self.noise.widths(f, share) / self.root_weights(x, f)

    def rows(self, x: Floats) -> Floats:
        """(points, p): the weighted gradient, √W J."""
        terms = self.model.gradient(x, self.theta)
        return terms[:, 1:] / self.widths(x, terms[:, 0])[:, None]

    @cached_property
    def unit_root(self) -> Floats:
        """(p, p): R, where R Rᵀ is the covariance of a fit to one typical point with σ = 1."""
        rows = self.rows(self.trial_inputs)
        upper = np.linalg.qr(rows / np.sqrt(len(rows)), mode="r")
        return np.linalg.inv(upper * np.sign(np.diag(upper))[:, None])
