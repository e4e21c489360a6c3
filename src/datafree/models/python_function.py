"""A user's Python function as a model."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.models.callback import CallbackModel


def load_function(path: Path, name: str) -> Callable[..., Any]:
    """Run the file, with its folder open to its imports. Raises a ValueError."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec: Any = importlib.util.spec_from_file_location(f"datafree_user_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise ValueError(f"{path.name} fails to load: {type(error).__name__}: {error}") from None
    function = getattr(module, name, None)
    if not callable(function):
        raise ValueError(f"{path.name} defines no function {name!r}")
    return function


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
    order: list[str] | None
    takes_arrays: bool = False

    @property
    def cost_s(self) -> float:  # type: ignore[override]
        return 2e-8 if self.takes_arrays else 1e-6

    def load(self) -> Callable[..., Any]:
        if "function" not in self.live:
            stored = self.function
            self.live["function"] = stored if callable(stored) else load_function(*stored)
        return self.live["function"]

    def call(self, named: dict[str, Any]) -> Any:
        named = named | self.arguments.fixed
        if self.order is None:
            return self.load()(**named)
        return self.load()(*(named[name] for name in self.order))

    def evaluate(self, named: dict[str, Floats]) -> Floats:
        self.load()  # A file that fails to load is an error, and not a model that is NaN.
        columns = list(named.values())
        if self.takes_arrays:
            with suppress(ArithmeticError, ValueError):
                return np.broadcast_to(np.asarray(self.call(named), float), columns[0].shape)
        result = np.full(len(columns[0]), np.nan)
        for index, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            try:  # noqa: SIM105, since this loop is hot
                result[index] = self.call(dict(zip(named, row, strict=True)))
            except (ArithmeticError, ValueError, TypeError):
                pass
        return result
