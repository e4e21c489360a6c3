"""Models that the kernels reach by calling back into Python."""

import ctypes
import math
import sys
import threading
import traceback
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from datafree.models.compiled import SIGNATURE, Model
from datafree.support.arrays import Flags, Floats
from datafree.support.errors import InputError, NoValueError
from datafree.support.transform import Transform

LONGEST_CAUSE = 400  # characters of an exception's message that are shown


class ModelError(InputError):
    """The user's model raised an exception."""


def describe(error: BaseException) -> str:
    """Describe an exception on one short line, with the user's line that it came from."""
    # Cantera frames its messages in stars, and may append hundreds of its integrator's warnings.
    lines = (line.strip() for line in str(error).splitlines())
    cause = " ".join(line for line in lines if line.strip("*"))
    cause = cause if len(cause) <= LONGEST_CAUSE else f"{cause[:LONGEST_CAUSE]}…"
    ours = str(Path(__file__).parent)
    theirs = [
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_absolute()
        and not (frame.filename.startswith(ours) or "site-packages" in frame.filename)
    ]
    return f"{type(error).__name__}: {cause}{''.join(theirs[-1:])}"


@dataclass(frozen=True)
class Arguments:
    """The names of a model's arguments, and how the samplers' coordinates become their values."""

    inputs: list[str]
    fitted: list[str]
    fixed: dict[str, float]
    logarithmic: Flags  # (p,): whether each parameter is sampled as its logarithm
    lognormal: bool
    steps: Floats  # (p,): for central differences
    label: str = ""  # what a message about the model starts with: its file and key

    @property
    def identity(self) -> tuple[Any, ...]:
        """The fields that generated code depends on, as a key for its cache."""
        return self.inputs, self.fitted, self.fixed, self.logarithmic.tolist(), self.lognormal


def _view(address: int, *shape: int) -> Floats:
    """A NumPy array on the memory that a kernel has passed by its address."""
    return np.frombuffer(
        memoryview((ctypes.c_double * math.prod(shape)).from_address(address))
    ).reshape(shape)


class ProcessState(TypedDict, total=False):
    """What a `CallbackModel` holds in one process only, and leaves behind when it is pickled."""

    turn: threading.RLock  # held by the thread that is using the model
    stopped: BaseException  # what `check` raises
    undefined: str  # the cause of the latest `NoValueError`
    callbacks: tuple[Any, Any]  # the C functions, which must outlive their addresses
    function: Callable[..., Any]  # the user's, of a `PythonModel`
    modules: Any  # that function's `OwnModules`
    raised: tuple[dict[str, float], BaseException]  # its latest failure that counted as NaN
    chemistry: Any  # what a model of a mechanism has loaded


@dataclass
class CallbackModel(Model):
    """A model that Python evaluates, behind C functions that kernels can call."""

    arguments: Arguments
    live: ProcessState = field(default_factory=ProcessState, init=False, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """The state to pickle, without the loaded functions and locks of this process."""
        return self.__dict__ | {"live": {}}

    @abstractmethod
    def load(self) -> Any:
        """Load what the model needs in this process, unless that is done. It may raise."""

    @abstractmethod
    def evaluate(self, named: dict[str, Floats]) -> Floats:
        """Compute f from equally long arrays of the inputs and fitted parameters. It may raise."""

    def error(self, cause: str) -> ModelError:
        """An error with this cause, whose message starts with the model's file and key."""
        return ModelError(self.arguments.label + cause)

    def stop(self, cause: BaseException) -> None:
        """Record why the model must stop: kernels then get NaN from it, and `check` raises that."""
        # It is never cleared: every thread that was given NaN must come to know why.
        self.live.setdefault("stopped", cause)

    def check(self) -> None:
        """Raise the exception that stopped the model, which a kernel could not pass on itself."""
        if "stopped" in self.live:
            raise self.live["stopped"]

    def named(self, x: Floats, theta: Floats) -> dict[str, Floats]:
        """The inputs and fitted parameters by their names, on the scales that the user gave."""
        names = self.arguments
        natural = Transform(names.logarithmic).natural(theta.T).T
        return dict(zip(names.inputs + names.fitted, [*x.T, *natural], strict=True))

    @staticmethod
    def pairs(x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """Repeat inputs x and parameters theta, so that every row of x meets every column of theta.

        The pairs are in the order in which `values` returns their outputs.
        """
        return np.repeat(x, theta.shape[1], axis=0), np.tile(theta, len(x))

    def paired(self, x: Floats, theta: Floats) -> Floats:
        """Evaluate the model at each row of inputs x with the matching column of parameters theta.

        x is (samples, inputs) and theta is (p, samples). Under lognormal noise the result is ln f.
        """
        # A user's function may keep state, such as a Cantera gas, so threads take turns.
        with self.live.setdefault("turn", threading.RLock()), np.errstate(all="ignore"):
            self.check()
            f = self.evaluate(self.named(x, theta))
            return np.log(f) if self.arguments.lognormal else f

    def values(self, x: Floats, theta: Floats) -> Floats:
        """The model's outputs (points, nodes) at every row of x with every column of theta."""
        return self.paired(*self.pairs(x, theta)).reshape(-1, theta.shape[1])

    def gradient(self, x: Floats, theta: Floats) -> Floats:
        """The model's output and its derivatives in the parameters, by central differences.

        The result is (points, 1 + p), with a row for each row of inputs x.
        """
        steps, p = self.arguments.steps, len(theta)
        moves = np.hstack([np.zeros((p, 1)), np.diag(steps), -np.diag(steps)])
        f = self.values(x, theta[:, None] + moves)
        return np.column_stack([f[:, 0], (f[:, 1 : 1 + p] - f[:, 1 + p :]) / (2 * steps)])

    def _answer(self, method: Any, x: Floats, theta: Floats, out: Floats) -> None:
        """Answer a kernel's call by filling `out` from `method`, or with NaN if that raises.

        An exception cannot cross a kernel. NaN can, and `check` raises it on the other side.
        """
        out[:] = np.nan
        try:
            if "stopped" not in self.live:
                out[:] = method(x, theta)
        except NoValueError as error:
            self.live["undefined"] = str(error)
        except BaseException as error:
            self.stop(error)

    def _on_values(self, x: int, points: int, theta: int, nodes: int, out: int) -> None:
        """Evaluate the Python model for a kernel, which passes its arrays as memory addresses.

        `out` gets the output at each row of inputs x for each of `nodes` parameter vectors.
        """
        inputs, p = len(self.arguments.inputs), len(self.arguments.fitted)
        arrays = _view(x, points, inputs), _view(theta, p, nodes), _view(out, points, nodes)
        self._answer(self.values, *arrays)

    def _on_gradient(self, x: int, points: int, theta: int, _: int, out: int) -> None:
        """Give a kernel the Python model's output and its derivatives in the parameters.

        The kernel passes the inputs x, the parameters theta and the result `out` as memory
        addresses.
        """
        inputs, p = len(self.arguments.inputs), len(self.arguments.fitted)
        arrays = _view(x, points, inputs), _view(theta, p), _view(out, points, 1 + p)
        self._answer(self.gradient, *arrays)

    @property
    def why_undefined(self) -> str:
        """The latest reason that the model gave for having no value, or "" if it gave none."""
        return str(self.live.get("undefined", ""))

    def addresses(self) -> tuple[int, int]:
        """Load the model, and give the addresses of C callbacks to its values and gradient."""
        with self.live.setdefault("turn", threading.RLock()):
            self.load()
        if not isinstance(sys.unraisablehook, _EscapeHook):
            sys.unraisablehook = _EscapeHook(sys.unraisablehook)
        callbacks = SIGNATURE(self._on_values), SIGNATURE(self._on_gradient)
        values, gradient = self.live.setdefault("callbacks", callbacks)
        return _address(values), _address(gradient)


def _address(function: Any) -> int:
    """The address of a ctypes callback."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@dataclass
class _EscapeHook:
    """A `sys.unraisablehook` that keeps a Ctrl-C which came while a kernel ran.

    Python raises it on entering the next callback, before any `try`. ctypes then hands it to
    `sys.unraisablehook`, which would print it and let the run go on.
    """

    previous: Any

    def __call__(self, unraisable: Any) -> None:
        """Keep an exception, such as Ctrl-C, from being lost when it escapes a model's callback.

        Python would only print it. Here it stops that model, which raises it once the kernel has
        returned. Any other unraisable exception goes to the previous hook.
        """
        frame = unraisable.exc_traceback and unraisable.exc_traceback.tb_frame
        callbacks = CallbackModel._on_values.__code__, CallbackModel._on_gradient.__code__
        if frame and frame.f_code in callbacks:
            frame.f_locals["self"].stop(unraisable.exc_value)
        else:
            self.previous(unraisable)
