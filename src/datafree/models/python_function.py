"""A user's Python function as a model."""

import inspect
import math
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from reprlib import repr as brief
from typing import Any

import numpy as np

from datafree.models.callback import CallbackModel, ModelError, describe
from datafree.models.own_modules import OwnModules
from datafree.models.workload import is_slow
from datafree.support.arrays import Floats


def _is_undefined(error: BaseException) -> bool:
    """Whether this is how plain Python says what NumPy says with NaN or infinity."""
    is_complex = isinstance(error, TypeError) and "complex" in str(error)
    return is_complex or isinstance(error, ArithmeticError | ValueError)


def _real(result: Any) -> float:
    """A negative number to a fractional power is complex in Python, and NaN in NumPy."""
    if isinstance(result, float):
        return result
    if result is None or np.size(result) != 1:
        raise TypeError(f"the function returned {brief(result)}, not one number")
    number = complex(np.asarray(result).item())
    return math.nan if number.imag else number.real


def call_order(function: Callable[..., Any], names: list[str]) -> list[str] | None:
    """None if `function` takes `names` as keywords; else their order as positional arguments."""
    signature = inspect.signature(function)
    with suppress(TypeError):
        signature.bind(**dict.fromkeys(names))
        return None
    with suppress(TypeError):
        signature.bind(*names)
        # An argument with one of the study's names, in another's place, is a mistake.
        if all(a == b or a not in names for a, b in zip(signature.parameters, names, strict=False)):
            return names
    raise ValueError(f"the function takes {signature}, but the study has ({', '.join(names)})")


@dataclass
class PythonModel(CallbackModel):
    function: tuple[Path, str] | Callable[..., Any]
    order: list[str] | None = None
    takes_arrays: bool = False

    @property
    def cost_s(self) -> float:  # type: ignore[override]
        return 2e-8 if self.takes_arrays else 1e-6

    @property
    def files(self) -> list[Path]:
        self.load()
        return sorted(self.live["modules"].files) if "modules" in self.live else []

    def load(self) -> Callable[..., Any]:
        if "function" not in self.live:
            # Cantera's integrator prints ten warnings before each failure, which has its own cause.
            os.environ.setdefault("SUNLOGGER_WARNING_FILENAME", os.devnull)
            stored = self.function
            self.live["function"] = stored if callable(stored) else self._read(*stored)
        return self.live["function"]

    def _read(self, path: Path, name: str) -> Callable[..., Any]:
        if not path.is_file():
            raise self.error(f"there is no file {path}")
        modules = self.live["modules"] = OwnModules(path.parent)
        try:
            function = getattr(modules.run(path), name, None)
        except (Exception, SystemExit) as error:
            raise self.error(f"{path.name} fails to load: {describe(error)}") from error
        if not callable(function):
            raise self.error(f"{path.name} defines no function {name!r}")
        return function

    def _own_modules(self) -> AbstractContextManager[None]:
        self.load()
        return self.live["modules"].active() if "modules" in self.live else nullcontext()

    def _call(self, named: dict[str, Any]) -> Any:
        named = named | self.arguments.fixed
        if self.order is None:
            return self.live["function"](**named)
        return self.live["function"](*(named[name] for name in self.order))

    def _failure(self, at: dict[str, float], error: BaseException) -> ModelError:
        where = ", ".join(f"{name} = {value:.5g}" for name, value in at.items())
        return self.error(f"at {where}: {describe(error)}")

    def try_at(self, at: dict[str, float]) -> None:
        """Raise for any exception, even one that `evaluate` would turn into NaN."""
        with self._own_modules(), np.errstate(all="ignore"):
            try:
                _real(self._call(at))
            except (Exception, SystemExit) as error:
                raise self._failure(at, error) from error

    def _together(self, named: dict[str, Floats]) -> Floats | None:
        """None if the function fails on these arrays. One by one, it then shows where and why."""
        shape = next(iter(named.values())).shape
        try:
            result = np.asarray(self._call({name: each.copy() for name, each in named.items()}))
            real = (
                np.where(result.imag, np.nan, result.real) if result.dtype.kind == "c" else result
            )
            return np.broadcast_to(real.astype(float, copy=False), shape)
        except (Exception, SystemExit):
            return None

    def _one_by_one(self, named: dict[str, Floats]) -> Floats:
        results = []
        for row in zip(*(column.tolist() for column in named.values()), strict=True):
            at = dict(zip(named, row, strict=True))
            try:
                results.append(_real(self._call(at)))
            except (Exception, SystemExit) as error:
                if not _is_undefined(error):
                    raise self._failure(at, error) from error
                self.live["raised"] = at, error
                results.append(math.nan)
        return np.array(results)

    @property
    def why_undefined(self) -> str:
        if "raised" not in self.live:
            return ""
        return str(self._failure(*self.live["raised"])).removeprefix(self.arguments.label)

    def evaluate(self, named: dict[str, Floats]) -> Floats:
        with self._own_modules():
            result = self._together(named) if self.takes_arrays else None
            return self._one_by_one(named) if result is None else result

    def agrees_on_arrays(self, x: Floats, theta: Floats) -> bool:
        """Whether one call on arrays gives what a call for each value gives."""
        named = self.named(*self.pairs(x, theta))
        with self._own_modules(), np.errstate(all="ignore"):
            together = self._together(named)
            return together is not None and np.allclose(
                together, self._one_by_one(named), rtol=1e-10, atol=0, equal_nan=True
            )

    def is_slow(self, x: Floats, theta: Floats) -> bool:
        named = self.named(*self.pairs(x, theta))
        evaluate = self._together if self.takes_arrays else self._one_by_one
        with self._own_modules(), np.errstate(all="ignore"):
            return is_slow(lambda: evaluate(named), len(x) * theta.shape[1])
