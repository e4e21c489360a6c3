"""The weights of the lost fit on its squared residuals, beyond those of the noise's form."""

from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats
from datafree.models.compiled import Model


@dataclass(frozen=True)
class Weights:
    """All points count alike."""

    def roots(self, x: Floats, f: Floats) -> Floats:
        """√weight at `x` (…, points, inputs), where the model is `f` (…, points)."""
        return np.ones(f.shape)


@dataclass(frozen=True)
class ListedWeights(Weights):
    """One for each published setting. Points run through the settings in turn."""

    values: Floats

    def roots(self, x: Floats, f: Floats) -> Floats:
        return np.broadcast_to(np.resize(np.sqrt(self.values), f.shape[-1]), f.shape)


@dataclass(frozen=True)
class FormulaWeights(Weights):
    """A formula in the inputs and f. As in reweighted least squares, f is the fitted curve."""

    formula: Model

    def roots(self, x: Floats, f: Floats) -> Floats:
        arguments = np.column_stack([x.reshape(f.size, x.shape[-1]), f.ravel()])
        with np.errstate(invalid="ignore"):
            return np.sqrt(self.formula.values(arguments, np.zeros((0, 1)))).reshape(f.shape)
