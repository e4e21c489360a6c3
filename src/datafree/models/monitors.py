"""Where the rates of a system of ODEs may have a pulse or a switch, read from their formulas.

Monitors are formulas that tell the solver where a forcing may do something. A step's error is
estimated from the rates at a few times, and a pulse can lie between those. But every pulse is made
of parts that can be seen from afar: an argument that passes through zero, a denominator that turns.
Each part gives a monitor, and no step lets a monitor change by more than 1. A smooth monitor thus
shortens the steps, and a sign makes one end exactly at its switch.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy

from datafree.models.elementary import Comparison, Gated, Greater, Magnitude, Sign

# Whole powers up to this one make no feature much narrower than their base has.
GENTLE_POWER = 4


class Squashed(sympy.Function):
    """A formula compressed logarithmically away from zero; see `routines.functions.squashed`."""


class Side(sympy.Function):
    """Twice the sign of a formula; see `routines.functions.side`."""


class Crossing(sympy.Function):
    """A `Side` that is smoothed over a given width; see `routines.functions.crossing`."""


SWITCHES = Comparison, Greater, Magnitude, sympy.Abs
SMOOTH_SWITCHES = sympy.exp, sympy.tanh, sympy.erf, sympy.erfc, sympy.cosh
# How closely a switch that a state sets is located, as a fraction of the state's width.
SWITCH_FRACTION = 1e-3


def width_of(formula: Any, widths: Mapping[Any, Any]) -> Any:
    """A formula for the smallest change in `formula` that the ODE solver can resolve.

    `widths` has that smallest change for each state, and they are propagated to first order.
    """
    return sum(Magnitude(formula.diff(state)) * each for state, each in widths.items())


def _inside(node: Any) -> Any:
    """The argument of a function or the base of a power; for max(a, b), the difference a − b.

    If the function makes an ODE's rate jump or kink, it does so where this is zero.
    """
    return node.args[0] - node.args[1] if isinstance(node, Greater) else node.args[0]


def _factors(formula: Any) -> Iterator[Any]:
    """The bases of powers in a formula, and the sums that are factors of its products.

    The ODE solver watches their signs too. Otherwise the formula could cross zero, or turn, twice
    within one step and seem not to have changed.
    """
    yield from (power.base for power in formula.atoms(sympy.Pow))
    for product in formula.atoms(sympy.Mul):
        yield from (factor for factor in product.args if factor.is_Add)


def _forcings(node: Any, time: Any, states: Sequence[Any]) -> Iterator[Any]:
    """The forcing terms of an ODE's rate: its largest parts that depend on time and on no state."""
    if node.has(*states):
        for argument in node.args:
            yield from _forcings(argument, time, states)
    elif node.has(time):
        yield node


def _turns(forcing: Any, time: Any) -> Iterator[Any]:
    """Formulas whose signs tell the ODE solver that a function of time has passed a peak or dip.

    One is the sign of its derivative. That misses two turns within one step, so the signs of the
    function's factors are given too.
    """
    yield Sign(forcing.diff(time))
    yield from map(Sign, _factors(forcing))


def _around_zero(forcing: Any) -> Iterator[Any]:
    """Formulas that warn the ODE solver when a function of time in a power or logarithm nears 0.

    The rate may have a narrow peak there. The formulas are the function's sign and, for a sum, the
    log ratio of each term to the rest.
    """
    yield Sign(forcing)
    for term in forcing.args[1:] if forcing.is_Add else ():
        yield Squashed(sympy.log(Magnitude(term / (forcing - term))))


def _monitors_of(node: Any, time: Any, states: Sequence[Any]) -> Iterator[Any]:
    """Formulas for the ODE solver to watch, so that it steps over no pulse or switch in time.

    They change quickly wherever `node`, one function or power within a rate, may make such a
    feature.
    """
    inside = _inside(node)
    is_gentle = node.is_Pow and node.exp.is_Integer and 0 < node.exp <= GENTLE_POWER
    if is_gentle or isinstance(node, Gated):
        return
    if node.is_Pow and node.exp.has(time):
        yield from _monitors_of(
            sympy.exp(node.exp * sympy.log(inside), evaluate=False), time, states
        )
    forcings = list(_forcings(inside, time, states))
    for forcing in forcings:
        yield from _turns(forcing, time)
    if isinstance(node, sympy.sin | sympy.cos | sympy.tan):
        yield inside
    elif isinstance(node, SWITCHES):
        yield from map(Side, forcings)
    elif isinstance(node, sympy.Pow | sympy.log):
        for forcing in forcings:
            yield from _around_zero(forcing)
    else:
        yield Squashed(inside)


def time_monitors(rates: Sequence[Any], time: Any, states: Sequence[Any]) -> list[Any]:
    """Formulas of time that reveal the pulses and switches of the rates to the ODE solver.

    No step may change one by more than 1. `states` are those other than `time`.
    """
    nodes = sympy.Tuple(*rates).atoms(sympy.Function, sympy.Pow)
    found = {
        monitor for node in nodes if node.has(time) for monitor in _monitors_of(node, time, states)
    }
    return sorted((monitor for monitor in found if monitor.has(time)), key=sympy.default_sort_key)


def _switching_parts(rates: Sequence[Any]) -> Iterator[Any]:
    """The formulas at whose zeros the rates of a system of ODEs may jump or have a kink."""
    for inside in map(_inside, sympy.Tuple(*rates).atoms(*SWITCHES)):
        yield from (inside, *_factors(inside))


def _gaussian_terms(exponent: Any, states: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Find the terms of an exponent that may make a bell-shaped pulse in an ODE's rate.

    They hold an even power of the states, as −(y − c)² does. Each is yielded with that power's
    base, which is zero at the pulse's centre.
    """
    for term in sympy.Add.make_args(exponent):
        for base, power in term.as_powers_dict().items():
            if base.has(*states) and power.is_even and power.is_positive:
                yield term, base


def state_monitors(rates: Sequence[Any], widths: Mapping[Any, Any]) -> list[Any]:
    """Formulas that warn the ODE solver of a pulse or switch in the rates that a state triggers.

    A step that changes one by more than 1 is taken again, shorter. `widths` has the symbol of the
    smallest change that the solver resolves in each state.
    """
    states = list(widths)
    found = {
        Crossing(each, SWITCH_FRACTION * width_of(each, widths)) for each in _switching_parts(rates)
    }
    for node in sympy.Tuple(*rates).atoms(*SMOOTH_SWITCHES):
        inside = node.args[0]
        found.add(Squashed(inside))
        # A Gaussian's exponent is alike on its two sides, which the sign tells apart.
        found |= {Sign(base) * Squashed(term) for term, base in _gaussian_terms(inside, states)}
    return sorted(
        (monitor for monitor in found if monitor.has(*states)), key=sympy.default_sort_key
    )


def distances(rates: Sequence[Any], widths: Mapping[Any, Any]) -> list[Any]:
    """Formulas for how far an ODE's states are from each threshold at which a rate switches.

    With them the solver can see a state cross a threshold and return within one step. A smooth step
    or a pulse counts as a threshold too. The signed distances come first, and then the tolerance of
    each.
    """
    found = set(_switching_parts(rates))
    states = list(widths)
    for node in sympy.Tuple(*rates).atoms(*SMOOTH_SWITCHES):
        inside = node.args[0]
        found |= {base for _, base in _gaussian_terms(inside, states)}
        # An exponent with no difference in its numerator, such as −E/T, sets no threshold.
        if not isinstance(node, sympy.exp) or sympy.numer(inside).has(sympy.Add):
            found.add(inside)
    ordered = sorted((each for each in found if each.has(*states)), key=sympy.default_sort_key)
    return [*ordered, *(SWITCH_FRACTION * width_of(each, widths) for each in ordered)]
