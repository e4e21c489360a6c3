"""Models that the kernels reach by calling back into Python."""

import ctypes
import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.models.compiled import SIGNATURE, Model


@dataclass(frozen=True)
class Arguments:
    """How the engine's coordinates become the arguments that the user named."""

    inputs: list[str]
    fitted: list[str]
    fixed: dict[str, float]
    logarithmic: Flags  # (p,): the engine works with ln of this parameter
    lognormal: bool
    steps: Floats  # (p,): for central differences


def _view(address: int, *shape: int) -> Floats:
    return np.frombuffer(
        memoryview((ctypes.c_double * math.prod(shape)).from_address(address))
    ).reshape(shape)


@dataclass
class CallbackModel(Model):
    arguments: Arguments
    # What exists only in one process: the callbacks, and whatever a subclass loads.
    live: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"live": {}}

    @abstractmethod
    def load(self) -> Any:
        """Make ready for use in this process. May raise."""

    @abstractmethod
    def evaluate(self, named: dict[str, Floats]) -> Floats:
        """f, from equally long arrays of the inputs and fitted parameters. May raise."""

    def paired(self, x: Floats, theta: Floats) -> Floats:
        """The output at each row of x (samples, inputs) with that column of theta (p, samples)."""
        names = self.arguments
        natural = [
            np.exp(row) if log else row for row, log in zip(theta, names.logarithmic, strict=True)
        ]
        with np.errstate(all="ignore"):
            f = self.evaluate(dict(zip(names.inputs + names.fitted, [*x.T, *natural], strict=True)))
            return np.log(f) if names.lognormal else f

    def values(self, x: Floats, theta: Floats) -> Floats:
        nodes = theta.shape[1]
        return self.paired(np.repeat(x, nodes, axis=0), np.tile(theta, len(x))).reshape(-1, nodes)

    def gradient(self, x: Floats, theta: Floats) -> Floats:
        steps, p = self.arguments.steps, len(theta)
        moves = np.hstack([np.zeros((p, 1)), np.diag(steps), -np.diag(steps)])
        f = self.values(x, theta[:, None] + moves)
        return np.column_stack([f[:, 0], (f[:, 1 : 1 + p] - f[:, 1 + p :]) / (2 * steps)])

    def addresses(self) -> tuple[int, int]:
        self.load()  # Once inside a kernel, its failure could only be a NaN.
        inputs, p = len(self.arguments.inputs), len(self.arguments.fitted)

        def values(x: int, points: int, theta: int, nodes: int, out: int) -> None:
            with _nan_on_failure(_view(out, points, nodes)) as result:
                result[:] = self.values(_view(x, points, inputs), _view(theta, p, nodes))

        def gradient(x: int, points: int, theta: int, _: int, out: int) -> None:
            with _nan_on_failure(_view(out, points, 1 + p)) as result:
                result[:] = self.gradient(_view(x, points, inputs), _view(theta, p))

        callbacks = self.live.setdefault("callbacks", (SIGNATURE(values), SIGNATURE(gradient)))
        first, second = (
            ctypes.cast(function, ctypes.c_void_p).value or 0 for function in callbacks
        )
        return first, second


@contextmanager
def _nan_on_failure(result: Floats) -> Iterator[Floats]:
    """An exception cannot cross a kernel. NaN can, and the posterior is zero there."""
    try:
        yield result
    except Exception:
        result[:] = np.nan
