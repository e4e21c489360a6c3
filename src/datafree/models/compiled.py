"""The interface between a model and the kernels: two C functions with one signature.

    values(x, points, theta, nodes, out)     out[i, m] = f(x[i], theta[:, m])
    gradient(x, points, theta, 1, out)       out[i] = f(x[i], theta), then ∂f/∂theta

A model is stored as plain data, and becomes those functions in each process that uses it.
"""

import ctypes
import importlib.util
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from textwrap import indent
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.files import digest, write_text
from datafree.kernels.jit import cache_folder, compile_lock

_POINTER = ctypes.c_void_p
SIGNATURE = ctypes.CFUNCTYPE(None, _POINTER, ctypes.c_int64, _POINTER, ctypes.c_int64, _POINTER)


class Model(ABC):
    """The output is ln f under lognormal noise. `theta` holds the fitted parameters only."""

    # Seconds for one evaluation, by class and not by the clock, so that results do not vary.
    cost_s = 2e-9

    @property
    def is_costly(self) -> bool:
        return self.cost_s > 1e-7

    @abstractmethod
    def addresses(self) -> tuple[int, int]:
        """Of `values` and `gradient`, valid while this process lives."""

    def values(self, x: Floats, theta: Floats) -> Floats:
        """(points, nodes), from x (points, inputs) and theta (p, nodes)."""
        return _call(self.addresses()[0], x, theta, theta.shape[1], theta.shape[1])

    def gradient(self, x: Floats, theta: Floats) -> Floats:
        """(points, 1 + p): the value and its derivatives, at theta (p,)."""
        return _call(self.addresses()[1], x, theta, 1, 1 + len(theta))


def _call(address: int, x: Floats, theta: Floats, nodes: int, columns: int) -> Floats:
    x, theta = np.ascontiguousarray(x, float), np.ascontiguousarray(theta, float)
    out = np.empty((len(x), columns))
    SIGNATURE(address)(x.ctypes.data, len(x), theta.ctypes.data, nodes, out.ctypes.data)
    return out


_TEMPLATE = """\
import math

from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import c_function


@c_function
def values(x, points, theta, nodes, out):
    for i in range(points):
{inputs}
        for m in range(nodes):
{node}
{value}
            out[i * nodes + m] = f
{finish}


@c_function
def gradient(x, points, theta, nodes, out):
{parameters}
    for i in range(points):
{inputs}
{gradient}
{results}
"""


@dataclass(frozen=True)
class CompiledModel(Model):
    """Code that this package generated. It holds none of the user's text."""

    source: str

    @classmethod
    def from_statements(
        cls, inputs: int, parameters: int, value: list[str], gradient: list[str], last: str = ""
    ) -> "CompiledModel":
        """Statements read x0, x1, … and p0, p1, …. Both set f; `gradient` also sets d0, d1, ….

        `last` is a formula in f that `value` leaves to a loop of its own. Two short chains of
        dependent operations run faster than one long one.
        """

        def block(lines: list[str], depth: int) -> str:
            return indent("\n".join(lines), "    " * depth)

        results = ["f", *(f"d{j}" for j in range(parameters))]
        source = _TEMPLATE.format(
            inputs=block([f"x{j} = x[i * {inputs} + {j}]" for j in range(inputs)], 2),
            node=block([f"p{j} = theta[{j} * nodes + m]" for j in range(parameters)], 3),
            parameters=block([f"p{j} = theta[{j}]" for j in range(parameters)], 1),
            value=block(value, 3),
            finish=block(
                ["for m in range(points * nodes):", "    f = out[m]", f"    out[m] = {last}"]
                * bool(last),
                1,
            ),
            gradient=block(gradient, 2),
            results=block(
                [f"out[i * {len(results)} + {j}] = {r}" for j, r in enumerate(results)], 2
            ),
        )
        return cls(source)

    def addresses(self) -> tuple[int, int]:
        module = _load(self.source)
        return module.values.address, module.gradient.address


@cache
def _load(source: str) -> Any:
    """Compile from a file in the kernels' cache, so that numba keeps the result for other jobs."""
    name = f"datafree_model_{digest(source.encode())}"
    path = cache_folder() / f"{name}.py"
    with compile_lock(name):
        if not (path.exists() and path.read_bytes() == source.encode()):
            write_text(path, source)
        spec: Any = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        exec(compile(source, path, "exec"), vars(module))  # No bytecode file, to be damaged.
    return module
