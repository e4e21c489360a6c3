"""Whether a Python function is slow, told from what it does and not from the clock."""

import gc
import sys
from collections.abc import Callable
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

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
    return f"{module}.".startswith(tuple(f"{name}." for name in QUICK_LIBRARIES))


def _is_opaque(value: Any, depth: int = 3) -> bool:
    """Whether `value` leads to code whose work no line of Python shows, such as Cantera's."""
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


class _Tally:
    def __init__(self, most_lines: float) -> None:
        self.most_lines = most_lines
        self.lines = 0.0
        self.calls = 0
        self.is_opaque = False

    def trace(self, frame: FrameType, event: str, _: Any) -> Any:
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
    """`evaluate` computes so many `values`. It has run before, so that nothing is left to load."""
    tally, previous = _Tally(MOST_LINES * values), sys.gettrace()
    # A collection would run other objects' code, at a moment that differs from run to run.
    was_collecting = gc.isenabled()
    gc.disable()
    sys.settrace(tally.trace)
    try:
        evaluate()
    finally:
        sys.settrace(previous)
        if was_collecting:
            gc.enable()
    # Compiled code that takes all the values in one call is as good as NumPy's.
    return tally.lines > tally.most_lines or (tally.is_opaque and tally.calls >= values)
