"""The interface between a model and the kernels: two C functions with one signature.

    values(x, points, theta, nodes, out)     out[i, m] = f(x[i], theta[:, m])
    gradient(x, points, theta, 1, out)       out[i] = f(x[i], theta), then ∂f/∂theta

A model is stored as plain data, and becomes those functions in each process that uses it.
"""

import ctypes
import importlib.util
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from datafree.kernels.jit import c_function, cache_folder, compile_lock
from datafree.kernels.likelihood import CHUNK
from datafree.support.arrays import Floats
from datafree.support.files import digest, write_text

# A second thread must not load a copy whose code is freed when the first one's replaces it.
_loading = threading.Lock()
_POINTER = ctypes.c_void_p
SIGNATURE = ctypes.CFUNCTYPE(None, _POINTER, ctypes.c_int64, _POINTER, ctypes.c_int64, _POINTER)


class Model(ABC):
    """A function f(inputs, parameters) that was fitted, in a form that kernels can call.

    The output is ln f under lognormal noise. `theta` holds the fitted parameters only.
    """

    # Seconds for one evaluation, by class and not by the clock, so that results do not vary.
    cost_s = 2e-9
    # Points in one call of `values` from a likelihood.
    chunk = CHUNK

    @property
    def is_costly(self) -> bool:
        """Whether the model is far slower than a formula, as a nonlinear ODE is."""
        return self.cost_s > 1e-7

    @property
    def is_simulation(self) -> bool:
        """Whether the model is so slow that each evaluation counts, as a mechanism's is."""
        return self.cost_s > 1e-3

    @property
    def slope_error(self) -> float:
        """The relative error of the model's derivatives in its parameters.

        Two parameters whose derivatives differ by less than this cannot be told apart.
        """
        return 3e-5 if self.is_simulation else 3e-7

    @abstractmethod
    def addresses(self) -> tuple[int, int]:
        """The addresses by which this process's kernels call `values` and `gradient`."""

    @property
    def files(self) -> list[Path]:
        """The user's files that this model has read or run so far."""
        return []

    @property
    def why_undefined(self) -> str:
        """Where and why the model last raised an exception that counted as NaN, or "" if never."""
        return ""

    def why_no_value(self, x: Floats, theta: Floats) -> str:
        """Why the model has no value at one x (inputs,) and theta (p,); empty if it cannot tell."""
        return ""

    def check(self) -> None:  # noqa: B027, since compiled code has nothing to raise
        """Raise any exception that the model met while a kernel was calling it.

        A kernel cannot pass exceptions on, so call this before using the kernel's result.
        """

    def stop(self, cause: BaseException) -> None:  # noqa: B027, since compiled code soon returns
        """Abandon the model's evaluations, so that the kernels that call it return soon.

        `check` then raises `cause`. A compiled model is quick, and need do nothing.
        """

    def values(self, x: Floats, theta: Floats) -> Floats:
        """The outputs (points, nodes) at each row of x and each column of theta (p, nodes)."""
        return _call(self.addresses()[0], x, theta, theta.shape[1], theta.shape[1])

    def gradient(self, x: Floats, theta: Floats) -> Floats:
        """The model's output and its derivatives in the parameters theta, at each row of x.

        The result is (points, 1 + p).
        """
        return _call(self.addresses()[1], x, theta, 1, 1 + len(theta))


def _call(address: int, x: Floats, theta: Floats, nodes: int, columns: int) -> Floats:
    """Call one of a model's C functions from Python, and return its output (points, columns)."""
    x, theta = np.ascontiguousarray(x, float), np.ascontiguousarray(theta, float)
    out = np.empty((len(x), columns))
    SIGNATURE(address)(x.ctypes.data, len(x), theta.ctypes.data, nodes, out.ctypes.data)
    return out


_TEMPLATE = """\


@c_function
def values(x, points, theta, nodes, out):
    for i in range(points):
{inputs}
{loops}
{finish}
{link}

@c_function
def gradient(x, points, theta, nodes, out):
{parameters}
    lost = False
    for i in range(points):
{inputs}
{gradient}
{results}
{mend}
"""
_IMPORTS = """\
import math

from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import c_function
from datafree.models.routines.functions import cos, power, sin
from datafree.models.routines.functions import gated, greater, notnegative, positive
from datafree.models.routines.linking import address_of"""
_MENDING = """
from datafree.models.routines.slopes import mend_gradient

values_address = address_of(values)
"""


def block(lines: Sequence[str], depth: int = 1) -> str:
    """Join lines of generated code, indented by `depth` levels."""
    return indent("\n".join(lines), "    " * depth)


def with_imports(source: str) -> str:
    """Put the imports that generated code needs in front of its `source`.

    SciPy is slow to import, so only code that calls it does.
    """
    special = "from datafree.models.routines import special\n" if "special." in source else ""
    return f"{_IMPORTS}\n{special}{source}"


def _loops(node: list[str], value: list[str], limit: Sequence[str]) -> list[str]:
    """Generate the loop that evaluates a model at one point for many parameter vectors.

    The lines of `node` read one vector, and those of `value` set the output f. If there are `limit`
    lines, a second, slower loop runs them to replace each f that is not finite.
    """
    fast = [*node, *value, "out[i * nodes + m] = f"]
    if not limit:
        return ["for m in range(nodes):", block(fast)]
    slow = ["f = out[i * nodes + m]", "if math.isfinite(f):", "    continue", *node, *limit]
    return [
        "lost = False",
        "for m in range(nodes):",
        block([*fast, "lost |= not abs(f) < math.inf"]),
        "for m in range(nodes if lost else 0):",
        block([*slow, "out[i * nodes + m] = f"]),
    ]


@dataclass(frozen=True)
class CompiledModel(Model):
    """A model whose source this package generated for numba. It holds none of the user's text."""

    source: str
    slope_error = 1e-12  # A formula's slopes are exact.

    @classmethod
    def from_statements(
        cls,
        inputs: int,
        parameters: int,
        value: list[str],
        gradient: list[str],
        last: str = "",
        limit: Sequence[str] = (),
        mends_gradient: bool = False,
    ) -> "CompiledModel":
        """Assemble a model's source from the statements that compute its value and gradient.

        The statements read the inputs x0, x1, … and the parameters p0, p1, …. Both lists set the
        output f, and `gradient` also sets its derivatives in the parameters, d0, d1, ….

        `last` is a final formula in f that `value` leaves to a loop of its own, since two short
        chains of dependent operations run faster than one long one. `limit` sets f again where it
        is not finite. With `mends_gradient`, central differences replace derivatives that are not
        finite.
        """
        node = [f"p{j} = theta[{j} * nodes + m]" for j in range(parameters)]
        finish = ["for m in range(points * nodes):", "    f = out[m]", f"    out[m] = {last}"]
        names = ["f", *(f"d{j}" for j in range(parameters))]
        results = [f"out[i * {len(names)} + {j}] = {name}" for j, name in enumerate(names)]
        mend = []
        if mends_gradient:
            results.append(f"lost |= not abs({' + '.join(names)}) < math.inf")
            arguments = f"values_address(), x, points, {inputs}, theta, {parameters}, out"
            mend = ["if lost:", f"    mend_gradient({arguments})"]
        source = _TEMPLATE.format(
            inputs=block([f"x{j} = x[i * {inputs} + {j}]" for j in range(inputs)], 2),
            loops=block(_loops(node, value, limit), 2),
            finish=block(finish if last else []),
            link=_MENDING if mends_gradient else "",
            parameters=block([f"p{j} = theta[{j}]" for j in range(parameters)]),
            gradient=block(gradient, 2),
            results=block(results, 2),
            mend=block(mend),
        )
        return cls(with_imports(source))

    @property
    def _module(self) -> Any:
        """The module compiled from the model's generated source, loaded once in each process."""
        with _loading:
            return _load(self.source)

    def addresses(self) -> tuple[int, int]:
        """The addresses at which kernels call the model's compiled `values` and `gradient`."""
        return self._module.values.address, self._module.gradient.address


class OdeModel(CompiledModel):
    """A compiled model whose output comes from solving a system of ODEs."""

    slope_error = 3e-7
    chunk = 128 * CHUNK  # Each call solves the system anew.

    @property
    def cost_s(self) -> float:  # type: ignore[override]
        """The rough time of one evaluation in seconds, as judged from the ODEs' size and form."""
        return float(self._module.COST_S)

    def why_no_value(self, x: Floats, theta: Floats) -> str:
        """Tell the user when and why the ODEs cannot be solved at inputs x and parameters theta.

        The text is empty if the solver reaches the end.
        """
        from datafree.models.routines.system import CAUSES

        ending = c_function(self._module.ending)
        cause, time = _call(ending.address, x[None], theta, 1, 2)[0]
        if cause not in CAUSES:
            return ""
        return f"the solution ends at time {time:.6g}, where {CAUSES[cause]}"


@cache
def generator_digest() -> bytes:
    """A hash of this package's code for models, so that an edit to it outdates cached models."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return digest(*(path.read_bytes() for path in paths)).encode()


def cached_source(key: Any, generate: Callable[[], CompiledModel]) -> str:
    """The source of the model that `key` describes, from the cache or else from `generate`.

    So a second run needs no sympy. A checksum guards against a damaged file.
    """
    path = cache_folder() / f"source-{digest(repr(key).encode(), generator_digest())}.txt"
    seal, _, stored = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
    if seal == digest(stored).encode():
        return stored.decode()
    source = generate().source
    write_text(path, f"{digest(source.encode())}\n{source}")
    return source


@cache
def _load(source: str) -> Any:
    """Compile generated source as a module.

    It is given a file in the kernels' cache, so that numba keeps the result for other jobs.
    """
    name = f"datafree_model_{digest(source.encode(), generator_digest())}"
    path = cache_folder() / f"{name}.py"
    with compile_lock(name):
        if not (path.exists() and path.read_bytes() == source.encode()):
            write_text(path, source)
        spec: Any = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        exec(compile(source, path, "exec"), vars(module))  # No bytecode file, to be damaged.
    return module
