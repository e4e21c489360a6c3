"""Fractional powers of a state that runs out, or starts at zero.

√c has an infinite slope at zero and no value below it, so no step could reach zero or stay there.
Within a width that the solver barely resolves, such a power becomes a straight line through zero.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from datafree.models.expression import Magnitude


class Root(sympy.Function):
    """Of a base, an exponent and a width. See `routines.functions.root`."""

    def fdiff(self, argindex: int = 1) -> Any:
        return Slope(*self.args) if argindex == 1 else sympy.S.Zero


class Slope(sympy.Function):
    """The slope of a `Root` in its base."""


class Remainder(sympy.Function):
    """Of a state, its exponent and a width. See `routines.functions.remainder`."""


def with_roots(formula: Any, widths: Mapping[Any, Any], time: Any) -> Any:
    """`widths` has the symbol of each state's width."""

    def is_root(node: Any) -> bool:
        if not node.is_Pow or node.exp.is_Integer or node.exp.is_negative:
            return False
        return bool(node.base.has(*widths)) and not node.exp.has(*widths, time)

    def root(node: Any) -> Any:
        width = sum(Magnitude(node.base.diff(state)) * each for state, each in widths.items())
        return Root(node.base, node.exp, width)

    return formula.replace(is_root, root)


def remainders(rates: Sequence[Any], widths: Mapping[Any, Any]) -> dict[Any, Any]:
    """What the output reads for each state that can run out."""
    found = {}
    for root in sorted(sympy.Tuple(*rates).atoms(Root), key=sympy.default_sort_key):
        base, exponent, _ = root.args
        state = base.as_independent(*widths, as_Add=False)[1]
        if state in widths:
            found[state] = Remainder(state, exponent, widths[state])
    return found
