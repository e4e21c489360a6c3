"""A user's Python function as a model: the modules that it brings in, and whether it is slow."""

import gc
import importlib
import importlib.util
import inspect
import math
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import islice
from pathlib import Path
from reprlib import repr as brief
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from datafree.models.callback import CallbackModel, ModelError, describe
from datafree.support.arrays import Floats

# `sys.modules` is the whole process's, so one model at a time may have its own in there.
_in_use = threading.RLock()


class _FreshLoader(SourceFileLoader):
    """A loader that always compiles a module from its source.

    Bytecode is matched to its source by size and whole seconds, and so misses a quick edit.
    """

    def get_code(self, fullname: str) -> CodeType:
        """Compile the module from its source, since cached bytecode could miss a quick edit."""
        return self.source_to_code(self.get_data(self.path), self.path)


@cache
def _library_folders() -> list[str]:
    """The folders of the standard library and of installed packages."""
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    return [*standard, *site.getsitepackages(), site.getusersitepackages()]


@cache
def _is_library(name: str) -> bool:
    """Whether a top-level module is Python's own or an installed package, and not the user's.

    A user's `random.py` does not stand in for the library of that name.
    """
    if name in sys.stdlib_module_names or name in ("datafree", "__main__"):
        return True
    spec = PathFinder.find_spec(name, _library_folders())
    return bool(spec and spec.origin)


def _remove_modules(names: Sequence[str]) -> dict[str, ModuleType]:
    """Remove these modules and their submodules from `sys.modules`, and return them."""
    taken = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    if packages := tuple(f"{name}." for name, each in taken.items() if hasattr(each, "__path__")):
        inner = [name for name in list(sys.modules) if name.startswith(packages)]
        taken |= {name: sys.modules.pop(name) for name in inner}
    return taken


class OwnModules:
    """The modules that a user's model imports from its folder, kept apart from the process's.

    A folder that the model adds to `sys.path` counts too. These modules are in `sys.modules` only
    while the model's code runs.
    """

    def __init__(self, folder: Path) -> None:
        """Prepare to import a user's modules from `folder`, apart from the rest of the process.

        It notes their names, so that modules of the same names can be hidden while the model runs.
        """
        importlib.invalidate_caches()
        self.files: set[Path] = set()
        self._folders = [str(folder)]
        self._outer_path: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        # The process may already hold another module of such a name, or an older version.
        sources = [*folder.glob("*.py"), *(path.parent for path in folder.glob("*/__init__.py"))]
        self._names = [path.stem for path in sources if not _is_library(path.stem)]

    def _own_folders(self) -> list[str]:
        """The folders to search for a user's modules: the model's own, and any that it added."""
        added = [entry for entry in sys.path if entry not in self._outer_path]
        return list(dict.fromkeys(added + self._folders))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Find a module that the user's model imports from its own folders, and record its file.

        Python's import system calls this. Libraries are left to the usual finders.
        """
        top = name.partition(".")[0]
        if _is_library(top) or (path is not None and top not in self._names):
            return None
        spec = PathFinder.find_spec(name, self._own_folders() if path is None else path)
        if spec is None:
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.loader.path)
        if spec.origin:
            self.files.add(Path(spec.origin).resolve())
        if top not in self._names:
            self._names.append(top)
        return spec

    @contextmanager
    def active(self) -> Iterator[None]:
        """Let a user's model import its own modules within this context, and hide them afterwards.

        So two models may each have a module of the same name.
        """
        with _in_use:
            self._outer_path = list(sys.path)
            hidden = _remove_modules(self._names)
            try:
                sys.modules.update(self._modules)
                sys.path.extend(self._folders)
                sys.meta_path.insert(0, self)
                yield
            finally:
                self._folders = self._own_folders()
                self._modules = _remove_modules(self._names)
                sys.modules.update(hidden)
                sys.path[:] = self._outer_path
                if self in sys.meta_path:
                    sys.meta_path.remove(self)

    def run(self, path: Path) -> ModuleType:
        """Run the user's Python file as a fresh module, in which its neighbours can be imported."""
        name = f"datafree_user_{path.stem.replace('.', '_')}"
        spec: Any = importlib.util.spec_from_file_location(
            name, path, loader=_FreshLoader(name, str(path))
        )
        self.files.add(path.resolve())
        self._names.append(name)
        with self.active():
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        return module


# Lines of Python for one value, or about 50 µs. One `solve_ivp` takes thousands.
MOST_LINES = 500
# NumPy goes through about so many numbers in the time of one line.
NUMBERS_A_LINE = 50
# Their compiled code takes no longer than its arguments' size shows.
QUICK_LIBRARIES = (
    *("builtins", "math", "cmath", "operator", "_operator", "functools", "itertools", "bisect"),
    *("collections", "dataclasses", "typing", "numpy", "datafree", "scipy.special"),
    *("scipy.constants", "scipy.interpolate"),
)


def _is_quick(module: str) -> bool:
    """Whether a module belongs to a library whose compiled code is known to be fast."""
    return f"{module}.".startswith(tuple(f"{name}." for name in QUICK_LIBRARIES))


def _is_opaque(value: Any, depth: int = 3) -> bool:
    """Whether `value` refers to compiled code that may be slow, such as Cantera's.

    A model's cost is judged by counting the lines of Python that it runs, which misses such code.
    Containers and attributes are searched `depth` levels deep.
    """
    if isinstance(value, ModuleType):
        is_library = "site-packages" in str(getattr(value, "__file__", "site-packages"))
        is_library |= value.__name__ in sys.stdlib_module_names
        return is_library and not _is_quick(value.__name__) and value.__name__ != "scipy"
    if isinstance(value, FunctionType | np.ndarray | np.ufunc) or not depth:
        return False
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return any(_is_opaque(item, depth - 1) for item in islice(items, 100))
    home = value if callable(value) and hasattr(value, "__qualname__") else type(value)
    module = sys.modules.get(getattr(home, "__module__", None) or "builtins")
    return _is_opaque(module) or _is_opaque(getattr(value, "__dict__", None), depth - 1)


class _WorkCounter:
    """A tracer that counts the work of a user's function, in lines of Python and not in time."""

    def __init__(self, most_lines: float) -> None:
        """Start a count of the lines that a user's model runs, which stops beyond `most_lines`."""
        self.most_lines = most_lines
        self.lines = 0.0
        self.calls = 0
        self.is_opaque = False

    def trace(self, frame: FrameType, event: str, _: Any) -> Any:
        """Count the work that a user's model does, to judge whether it needs a surrogate.

        `sys.settrace` calls this. Each event counts as a line, and at a return the sizes of the
        local arrays are added. It also notes any use of compiled code whose work cannot be counted.
        """
        module = frame.f_globals.get("__name__") or ""
        if module.startswith("datafree.") or self.lines > self.most_lines:
            return None
        self.lines += 1
        if event == "return":
            local = list(frame.f_locals.values())
            self.lines += sum(v.size for v in local if isinstance(v, np.ndarray)) / NUMBERS_A_LINE
            if not _is_quick(module):
                named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
                self.is_opaque |= any(map(_is_opaque, local + named))
                self.calls += 1
        return self.trace


def is_slow(evaluate: Callable[[], Any], values: int) -> bool:
    """Whether a model is slow enough to need a surrogate, by tracing the lines that it runs.

    `evaluate` computes so many `values`. It has run before, so that nothing is left to load.
    """
    counter = _WorkCounter(MOST_LINES * values)
    previous = sys.gettrace()
    # A collection would run other objects' code, at a moment that differs from run to run.
    was_collecting = gc.isenabled()
    gc.disable()
    sys.settrace(counter.trace)
    try:
        evaluate()
    finally:
        sys.settrace(previous)
        if was_collecting:
            gc.enable()
    # Compiled code that takes all the values in one call is as good as NumPy's.
    return counter.lines > counter.most_lines or (counter.is_opaque and counter.calls >= values)


def _is_undefined(error: BaseException) -> bool:
    """Whether an exception only means that a model has no value there, as for log(−1) or 1/0.

    NumPy would give NaN or infinity in such a case.
    """
    is_complex = isinstance(error, TypeError) and "complex" in str(error)
    return is_complex or isinstance(error, ArithmeticError | ValueError)


def _real(result: Any) -> float:
    """Convert what a user's function returned to one float, which is NaN if it is complex.

    A negative number to a fractional power is complex in Python, and NaN in NumPy.
    """
    if isinstance(result, float):
        return result
    if result is None or np.size(result) != 1:
        raise TypeError(f"the function returned {brief(result)}, not one number")
    number = complex(np.asarray(result).item())
    return math.nan if number.imag else number.real


def call_order(function: Callable[..., Any], names: list[str]) -> list[str] | None:
    """The order in which to pass `names` to a function by position, or None to use keywords.

    A function that takes them in neither way raises a ValueError.
    """
    signature = inspect.signature(function)
    with suppress(TypeError):
        signature.bind(**dict.fromkeys(names))
        return None
    with suppress(TypeError):
        signature.bind(*names)
        # An argument with one of the study's names, in another's position, is a mistake.
        if all(a == b or a not in names for a, b in zip(signature.parameters, names, strict=False)):
            return names
    raise ValueError(f"the function takes {signature}, but the study has ({', '.join(names)})")


@dataclass
class PythonModel(CallbackModel):
    """A model that is a user's Python function, given itself or by its file and name."""

    function: tuple[Path, str] | Callable[..., Any]
    order: list[str] | None = None
    takes_arrays: bool = False

    @property
    def cost_s(self) -> float:  # type: ignore[override]
        """The rough time of one evaluation of the user's function, in seconds."""
        return 2e-8 if self.takes_arrays else 1e-6

    @property
    def files(self) -> list[Path]:
        """The user's Python files that the model has run or imported. It is loaded first."""
        self.load()
        return sorted(self.live["modules"].files) if "modules" in self.live else []

    def load(self) -> Callable[..., Any]:
        """The user's function, which is read from its file on its first use in a process."""
        if "function" not in self.live:
            # Cantera's integrator prints ten warnings before each failure, which has its own cause.
            os.environ.setdefault("SUNLOGGER_WARNING_FILENAME", os.devnull)
            stored = self.function
            self.live["function"] = stored if callable(stored) else self._read(*stored)
        return self.live["function"]

    def _read(self, path: Path, name: str) -> Callable[..., Any]:
        """Run the user's file, and return its function of this name."""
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
        """A context in which the user's function can import the modules of its own folder."""
        self.load()
        return self.live["modules"].active() if "modules" in self.live else nullcontext()

    def _call(self, named: Mapping[str, Floats | float]) -> Any:
        """Call the user's function with these values and the fixed parameters."""
        named = {**named, **self.arguments.fixed}
        if self.order is None:
            return self.live["function"](**named)
        return self.live["function"](*(named[name] for name in self.order))

    def _failure(self, at: dict[str, float], error: BaseException) -> ModelError:
        """The error that tells the user at which arguments the function raised, and what."""
        where = ", ".join(f"{name} = {value:.5g}" for name, value in at.items())
        return self.error(f"at {where}: {describe(error)}")

    def try_at(self, at: dict[str, float]) -> None:
        """Call the user's function once at these arguments, to report a broken model early.

        Any exception is reported, even one that would later count as NaN.
        """
        with self._own_modules(), np.errstate(all="ignore"):
            try:
                _real(self._call(at))
            except (Exception, SystemExit) as error:
                raise self._failure(at, error) from error

    def _call_on_arrays(self, named: dict[str, Floats]) -> Floats | None:
        """Call the user's function once on whole arrays of arguments, or return None if it fails.

        The caller can then try one number at a time, which shows where and why.
        """
        shape = next(iter(named.values())).shape
        try:
            result = np.asarray(self._call({name: each.copy() for name, each in named.items()}))
            real = (
                np.where(result.imag, np.nan, result.real) if result.dtype.kind == "c" else result
            )
            return np.broadcast_to(real.astype(float, copy=False), shape)
        except (Exception, SystemExit):
            return None

    def _call_on_numbers(self, named: dict[str, Floats]) -> Floats:
        """Call the user's function once for each set of arguments; NaN where it has no value."""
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
        """Where and why the user's function last had no value, or "" if it always had one."""
        if "raised" not in self.live:
            return ""
        return str(self._failure(*self.live["raised"])).removeprefix(self.arguments.label)

    def evaluate(self, named: dict[str, Floats]) -> Floats:
        """Evaluate the user's function at many sets of arguments, in one call if it allows."""
        with self._own_modules():
            result = self._call_on_arrays(named) if self.takes_arrays else None
            return self._call_on_numbers(named) if result is None else result

    def agrees_on_arrays(self, x: Floats, theta: Floats) -> bool:
        """Whether the user's function is vectorised: arrays give what single numbers give."""
        named = self.named(*self.pairs(x, theta))
        with self._own_modules(), np.errstate(all="ignore"):
            together = self._call_on_arrays(named)
            return together is not None and np.allclose(
                together, self._call_on_numbers(named), rtol=1e-10, atol=0, equal_nan=True
            )

    def is_slow(self, x: Floats, theta: Floats) -> bool:
        """Whether the user's function is slow enough to need a surrogate.

        Its work is counted at each row of inputs x with each column of parameters theta.
        """
        named = self.named(*self.pairs(x, theta))
        evaluate = self._call_on_arrays if self.takes_arrays else self._call_on_numbers
        with self._own_modules(), np.errstate(all="ignore"):
            return is_slow(lambda: evaluate(named), len(x) * theta.shape[1])
