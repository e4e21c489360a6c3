"""Marks: formulas that tell a solver of ODEs where a forcing may do something.

A step's error is estimated from the rates at a few times, and a pulse can lie between those. But
every pulse is made of parts that can be seen from afar: an argument that passes through zero, a
denominator that turns. Each part gives a mark, and no step lets a mark change by more than 1. A
smooth mark thus shortens the steps, and a sign makes one end exactly at its switch.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy

from datafree.models.expression import Magnitude, Sign

# Whole powers up to this one make no feature much narrower than their base has.
GENTLE_POWER = 4


class Squashed(sympy.Function):
    """See `routines.functions.squashed`."""


class Side(sympy.Function):
    """See `routines.functions.side`."""


def _forcings(node: Any, time: Any, states: Sequence[Any]) -> Iterator[Any]:
    """The largest parts that depend on time and on no state."""
    if node.has(*states):
        for argument in node.args:
            yield from _forcings(argument, time, states)
    elif node.has(time):
        yield node


def _turns(forcing: Any, time: Any) -> Iterator[Any]:
    """Between its turning points, a forcing takes no value beyond those at a step's ends.

    Two of them in one step would cancel, so the zeros of its factors are marked too.
    """
    yield Sign(forcing.diff(time))
    yield from (Sign(power.base) for power in forcing.atoms(sympy.Pow))
    for product in forcing.atoms(sympy.Mul):
        yield from (Sign(factor) for factor in product.args if factor.is_Add)


def _around_zero(forcing: Any) -> Iterator[Any]:
    """For the inside of a power or logarithm: its sign, and which term of a sum is the largest."""
    yield Sign(forcing)
    for term in forcing.args[1:] if forcing.is_Add else ():
        yield Squashed(sympy.log(Magnitude(term / (forcing - term))))


def _marks_of(node: Any, time: Any, states: Sequence[Any]) -> Iterator[Any]:
    """Of one function or power."""
    inside = node.args[0]
    if node.is_Pow and node.exp.is_Integer and 0 < node.exp <= GENTLE_POWER:
        return
    if node.is_Pow and node.exp.has(time):
        yield from _marks_of(sympy.exp(node.exp * sympy.log(inside), evaluate=False), time, states)
    forcings = list(_forcings(inside, time, states))
    for forcing in forcings:
        yield from _turns(forcing, time)
    if isinstance(node, sympy.sin | sympy.cos | sympy.tan):
        yield inside
    elif isinstance(node, Magnitude | sympy.Abs):
        yield from map(Side, forcings)
    elif isinstance(node, sympy.Pow | sympy.log):
        for forcing in forcings:
            yield from _around_zero(forcing)
    else:
        yield Squashed(inside)


def time_marks(rates: Sequence[Any], time: Any, states: Sequence[Any]) -> list[Any]:
    """`states` are those other than `time`."""
    nodes = sympy.Tuple(*rates).atoms(sympy.Function, sympy.Pow)
    found = {mark for node in nodes if node.has(time) for mark in _marks_of(node, time, states)}
    return sorted((mark for mark in found if mark.has(time)), key=sympy.default_sort_key)


def state_marks(rates: Sequence[Any], states: Sequence[Any]) -> list[Any]:
    """For a pulse or window that a state places. They are known only once a step is taken."""
    found = set()
    for node in sympy.Tuple(*rates).atoms(sympy.exp, sympy.tanh, sympy.erf, sympy.erfc, sympy.cosh):
        found.add(Squashed(node.args[0]))
        # A Gaussian's exponent is alike on its two sides, which the sign tells apart.
        for term in sympy.Add.make_args(node.args[0]):
            for base, exponent in term.as_powers_dict().items():
                if base.has(*states) and exponent.is_even and exponent.is_positive:
                    found.add(Sign(base) * Squashed(term))
    return sorted((mark for mark in found if mark.has(*states)), key=sympy.default_sort_key)
