"""Which reaction of a mechanism each row of the table describes."""

import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cantera as ct

from datafree.rates.fit import LN_A
from datafree.rates.outcome import Joint, Outcome

Side = frozenset[tuple[str, float]]  # species and their coefficients

_ARROW = re.compile(r"<=>|<->|=>|-->|->|=|→|⇌|↔")
_COLLIDER = re.compile(r"\(\s*\+\s*[^()\s][^()]*\)")
# A plus sign that ends a name is an ion's charge.
_PLUS = re.compile(r"\s\+\s|\+(?=\w)")
_COEFFICIENT = re.compile(r"(\d+\.?\d*)\s*(\D.*)")


class Match(NamedTuple):
    row: int
    kind: str  # `matched`, or why the row cannot be used
    detail: str = ""
    reaction: int | None = None  # its index in the mechanism


class Equation(NamedTuple):
    reactants: Side
    products: Side
    has_collider: bool


def _overflows(joint: Joint) -> bool:
    """Whether a sample of A, seven sigmas out, is beyond a floating-point number."""
    reach = abs(joint.fit.centre[LN_A]) + abs(math.log(joint.fit.a_to_si)) + 7 * joint.sd[LN_A]
    return bool(reach > math.log(sys.float_info.max))


class Matcher:
    def __init__(self, gas: ct.Solution, renamed: Mapping[str, str]) -> None:
        """`renamed` takes the table's names of species to the mechanism's."""
        self.reactions, self.names = gas.reactions(), set(gas.species_names)
        capitals = Counter(name.upper() for name in self.names)
        self.by_capitals = {n.upper(): n for n in self.names if capitals[n.upper()] == 1}
        self.indices: dict[tuple[Side, Side], list[int]] = defaultdict(list)
        for index, reaction in enumerate(self.reactions):
            # From the text, because `reactants` leaves out a species that acts as a third body.
            self.indices[self._parse(reaction.equation, {})[:2]].append(index)
        self.renamed = renamed

    def _side(self, text: str, renamed: Mapping[str, str]) -> dict[str, float]:
        side: dict[str, float] = defaultdict(float)
        for term in map(str.strip, _PLUS.split(text)):
            count, name = 1.0, term
            is_name = term in renamed or term in self.names or term.upper() in self.by_capitals
            if not is_name and (counted := _COEFFICIENT.fullmatch(term)):
                count, name = float(counted[1]), counted[2]
            name = renamed.get(name, name)
            side[name if name in self.names else self.by_capitals.get(name.upper(), name)] += count
        return side

    def _parse(self, text: str, renamed: Mapping[str, str]) -> Equation:
        plain, colliders = _COLLIDER.subn("", text)
        # Spaces settle the arrow where a name holds one of its signs, as in CH2=CHO.
        parts = re.split(rf"\s(?:{_ARROW.pattern})\s", plain)
        sides = [
            self._side(part, renamed) for part in (parts if len(parts) > 1 else _ARROW.split(plain))
        ]
        if len(sides) != 2 or any("" in side for side in sides):
            raise ValueError("not an equation like A + B <=> C + D")
        third_bodies = [side.pop("M", 0) for side in sides]
        reactants, products = (frozenset(side.items()) for side in sides)
        return Equation(reactants, products, bool(colliders or any(third_bodies)))

    def _obstacle(
        self, indices: Sequence[int], equation: Equation, order: float
    ) -> tuple[str, str]:
        """Why one Arrhenius fit cannot stand for these reactions; `matched` if it can."""
        reaction = self.reactions[indices[0]]
        rate_type = reaction.rate.type
        if equation.has_collider:
            return "pressure_dependent", "the row has a third body"
        if reaction.third_body or rate_type in ("pressure-dependent-Arrhenius", "Chebyshev"):
            return "pressure_dependent", f"the mechanism's rate is {reaction.reaction_type}"
        if len(indices) > 1 or reaction.duplicate:
            return "duplicate", "the mechanism's rate is a sum of duplicate reactions"
        if rate_type != "Arrhenius":
            return "not_arrhenius", f"the mechanism's rate is {reaction.reaction_type}"
        needed = sum((reaction.reactants | reaction.orders).values())
        if abs(needed - order) > 1e-6:
            return "wrong_order", f"A's units are for order {order:g}; the reaction's is {needed:g}"
        return "matched", ""

    def match(self, outcome: Outcome) -> Match:
        if not outcome.joint:
            return Match(outcome.row, "no_covariance", f"the row is {outcome.status}")
        try:
            equation = self._parse(outcome.reaction, self.renamed)
        except ValueError as error:
            return Match(outcome.row, "no_match", str(error))
        reactants, products, _ = equation
        if indices := self.indices.get((reactants, products)):
            kind, detail = self._obstacle(indices, equation, outcome.joint.fit.order)
            if kind == "matched" and _overflows(outcome.joint):
                kind, detail = "too_wide", "A's bar is so wide that its samples would overflow"
            return Match(outcome.row, kind, detail, indices[0])
        if indices := self.indices.get((products, reactants)):
            return Match(outcome.row, "reverse", "the mechanism runs the other way", indices[0])
        unknown = sorted({name for name, _ in reactants | products} - self.names)
        missing = f"species {', '.join(unknown)}" if unknown else "such reaction"
        return Match(outcome.row, "no_match", f"the mechanism has no {missing}")
