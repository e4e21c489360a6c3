"""Refit a curved product that has as many measurements as parameters, to randomised ones."""

import numpy as np

from datafree.combine.product import Product
from datafree.combine.stack import Latents
from datafree.support.arrays import Floats

# Newton's method aims at these shares of each draw's errors in turn, so as to stay on the ridge.
CONTINUATION = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0, 1.0, 1.0, 1.0)
SOLVED_MISS = 0.02  # in standard errors


def refit(product: Product, latents: Latents, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """θ (n, P) at which the residuals are random errors, or NaN; and those errors (n, E, R)."""
    stack, frame, component = product.stack, product.frame, latents.component
    weight, used = stack.weight(latents), stack.used > 0
    errors = used * rng.standard_normal(weight.shape) / np.sqrt(weight)
    theta = np.tile(frame.centre, (len(weight), 1))
    with np.errstate(all="ignore"):
        for share in CONTINUATION:
            bends = stack.bends(np.where(product.contains(theta)[:, None], theta, frame.centre))
            miss = (stack.residual(theta, bends, component) - share * errors)[:, used]
            jacobian = stack.jacobian(frame.basis, bends, component)[:, used]
            failed = ~(np.abs(np.linalg.det(jacobian)) > 0) | ~product.contains(theta)
            jacobian[failed], miss[failed] = np.eye(product.size), np.nan
            theta = theta + np.linalg.solve(jacobian, miss[..., None])[..., 0] @ frame.basis.T
    theta[~(np.abs(miss).max(axis=1) < SOLVED_MISS) | ~product.contains(theta)] = np.nan
    return theta, errors
