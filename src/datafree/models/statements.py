"""sympy trees as lines of Python for numba. Inputs are x0, x1, … and parameters p0, p1, …."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy.printing.pycode import PythonCodePrinter


class _Printer(PythonCodePrinter):
    """Calls the functions that vectorise."""

    def __init__(self) -> None:
        super().__init__()
        self.fitted: set[str] = set()  # the shared terms that hold a parameter

    def is_fitted(self, node: Any) -> bool:
        return any(s.name[0] == "p" or s.name in self.fitted for s in node.free_symbols)

    def _call(self, node: Any) -> str:
        name = type(node).__name__.lower()
        return f"{name}({', '.join(map(self._print, node.args))})"

    _print_exp = _print_log = _print_sin = _print_cos = _call
    _print_Root = _print_Slope = _print_Remainder = _print_Side = _print_Squashed = _call

    def _print_Magnitude(self, node: Any) -> str:
        return f"abs({self._print(node.args[0])})"

    def _print_sign(self, node: Any) -> str:
        return f"math.copysign(1.0, {self._print(node.args[0])})"

    _print_Sign = _print_sign

    def _print_Integer(self, node: Any) -> str:
        return repr(float(node))

    def _print_Pow(self, node: Any, rational: bool = False) -> str:
        base, power = self._print(node.base), self._print(node.exp)
        if node.exp.is_number:
            size = abs(float(node.exp))
            if size.is_integer() and size < 2**31:
                raised = f"({base}) ** {int(size)}"
            else:
                raised = f"math.sqrt({base})" if size == 0.5 else f"exp({size!r} * log({base}))"
            return f"({raised})" if float(node.exp) > 0 else f"(1.0 / {raised})"
        if node.base.is_positive or self.is_fitted(node.exp):
            return f"exp(({power}) * log({base}))"
        # An input is often a whole number, and then the base may be negative, as in (−r)ⁿ.
        return f"power({base}, {power})"


def code(expression: Any) -> str:
    return str(_Printer().doprint(expression))


def statements(results: Mapping[str, Any]) -> list[str]:
    """Assignments to the names in `results`, which compute what they share once."""
    shared, reduced = sympy.cse(list(results.values()), sympy.numbered_symbols("c"))
    printer, lines = _Printer(), []
    for name, value in [*shared, *zip(results, reduced, strict=True)]:
        lines.append(f"{name} = {printer.doprint(value)}")
        if printer.is_fitted(value):
            printer.fitted.add(str(name))
    return lines
