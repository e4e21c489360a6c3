"""Reactions as people write them, reduced to what identifies one."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Side = frozenset[tuple[str, float]]  # species and their coefficients

ANY_COLLIDER = "M"

_ARROW = re.compile(r"<=>|<->|=>|-->|->|=|→|⇌|↔")
_BRACKETED = re.compile(r"\(\s*\+\s*((?:[^()\s]|\([^()]*\))+)\s*\)")
# A plus sign that ends a name is an ion's charge.
_PLUS = re.compile(r"\s\+\s|\+(?=\w)")
# In 2-C4H8 the number is part of the name.
_COEFFICIENT = re.compile(r"(\d+\.?\d*)(?:\s+|(?=[^\d\s.,-]))(.+)")


class Equation(NamedTuple):
    """What a reaction changes, and its collider: whatever stands unchanged on both sides."""

    reactants: Side
    products: Side
    collider: str  # "" for none, "M", or a species
    bracketed: bool  # as in (+M)

    @property
    def sides(self) -> frozenset[Side]:
        """The same for both directions."""
        return frozenset((self.reactants, self.products))

    @property
    def species(self) -> set[str]:
        names = {name for name, _ in self.reactants | self.products}
        return (names | set(self.collider.split(" + "))) - {"", ANY_COLLIDER}


class EquationParser:
    """Reads any arrow, order, case and way of writing a coefficient, in one mechanism's names."""

    def __init__(self, species: Iterable[str]) -> None:
        self.names = {*species, ANY_COLLIDER}
        capitals = Counter(name.upper() for name in self.names)
        self.by_capitals = {n.upper(): n for n in self.names if capitals[n.upper()] == 1}

    def _name(self, name: str, renamed: Mapping[str, str]) -> str:
        name = renamed.get(name, name)
        return name if name in self.names else self.by_capitals.get(name.upper(), name)

    def _side(self, text: str, renamed: Mapping[str, str]) -> dict[str, float]:
        side: dict[str, float] = {}
        for term in map(str.strip, _PLUS.split(text)):
            count, name = 1.0, self._name(term, renamed)
            if name not in self.names and (counted := _COEFFICIENT.fullmatch(term)):
                count, name = float(counted[1]), self._name(counted[2], renamed)
            side[name] = side.get(name, 0.0) + count
        return side

    def parse(self, text: str, renamed: Mapping[str, str] | None = None) -> Equation:
        """`renamed` takes the writer's names to the mechanism's. Raises a ValueError."""
        renamed = renamed or {}
        bracketed = {self._name(name, renamed) for name in _BRACKETED.findall(text)}
        plain = _BRACKETED.sub("", text)
        # Spaces settle the arrow where a name holds one of its signs, as in CH2=CHO.
        spaced = re.split(rf"\s(?:{_ARROW.pattern})\s", plain)
        parts = spaced if len(spaced) > 1 else _ARROW.split(plain)
        sides = [self._side(part, renamed) for part in parts]
        if len(sides) != 2 or any("" in side for side in sides) or len(bracketed) > 1:
            raise ValueError("not an equation like A + B <=> C + D")

        left, right = sides
        shared = {name: min(left[name], right[name]) for name in left.keys() & right.keys()}
        reactants, products = (
            frozenset(
                (name, count - shared.get(name, 0))
                for name, count in side.items()
                if count > shared.get(name, 0)
            )
            for side in sides
        )
        collider = " + ".join(sorted(bracketed | shared.keys()))
        return Equation(reactants, products, collider, bool(bracketed))
