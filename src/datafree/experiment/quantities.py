"""What published numbers can describe: the parameters, functions of them, and predictions."""

from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.quadrature import EXPONENTIAL, LOGARITHM
from datafree.models.compiled import Model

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
