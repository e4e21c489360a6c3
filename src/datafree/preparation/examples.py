"""Typical data sets, on which the inner problem is set up."""

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.nominal import Nominal
from datafree.kernels.likelihood import Data


def example(nominal: Nominal, x: Floats, noise: float, rng: np.random.Generator) -> Data:
    """Outputs at `x` whose fit is the nominal one, with the residual sd `noise`."""
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    span = np.linalg.qr(nominal.rows(x))[0]
    residuals = rng.standard_normal(len(x))
    residuals -= span @ (span.T @ residuals)
    residuals *= noise * np.sqrt(len(x) - span.shape[1]) / np.linalg.norm(residuals)
    return Data(x, f + nominal.widths(x, f) * residuals, 1.0, nominal.root_weights(x, f).copy())
