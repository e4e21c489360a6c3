"""Coordinates that follow a curved ridge, learnt from draws along it."""

from typing import NamedTuple, Self

import numpy as np

from datafree.combine.product import Frame
from datafree.support.arrays import Floats


class Shear(NamedTuple):
    """θ = frame.theta(z + squares · z² + cubes · z³).

    Both matrices are strictly lower triangular, so the map is one-to-one and keeps volumes. A poor
    one therefore slows the chains, and does not bias them.
    """

    frame: Frame
    squares: Floats  # (P, P)
    cubes: Floats

    @classmethod
    def none(cls, frame: Frame) -> Self:
        return cls(frame, np.zeros_like(frame.basis), np.zeros_like(frame.basis))

    @classmethod
    def along(cls, frame: Frame, theta: Floats) -> tuple[Self, Floats]:
        """Fitted to draws (n, P), each coordinate on those before it; and the draws' z."""
        triangle = np.linalg.qr(frame.basis.T).R.T
        shear = cls.none(Frame(frame.centre, triangle))
        scales = np.linalg.norm(triangle, axis=1)
        z = np.linalg.solve(triangle / scales[:, None], ((theta - frame.centre) / scales).T).T
        for j in range(1, z.shape[1]):
            earlier = z[:, :j]
            terms = np.hstack([earlier**2, earlier**3, earlier, np.ones((len(z), 1))])
            # Heavy tails must not decide the fit.
            roots = 1 / (1 + np.mean(earlier**2, axis=1))
            found = np.linalg.lstsq(terms * roots[:, None], z[:, j] * roots)[0][: 2 * j]
            shear.squares[j, :j], shear.cubes[j, :j] = np.split(found, 2)
            z[:, j] -= terms[:, : 2 * j] @ found
        return shear, z

    def theta(self, z: Floats) -> Floats:
        squared = z * z
        return self.frame.theta(z + squared @ self.squares.T + (squared * z) @ self.cubes.T)

    def chained(self, jacobian: Floats, z: Floats) -> Floats:
        """Derivatives (n, E, R, P) by z (n, P), from those along the frame's basis."""
        if not self.squares.any():
            return jacobian
        z = z[:, None, None]
        return jacobian + 2 * z * (jacobian @ self.squares) + 3 * z * z * (jacobian @ self.cubes)
