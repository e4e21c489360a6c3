"""Reactions as people write them, and the channels of a mechanism that they name."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import cantera as ct
import numpy as np

from datafree.support.arrays import Ints

Side = frozenset[tuple[str, float]]  # species and their coefficients

# Which part of a falloff rate is meant. Empty is the whole rate, as for any other form.
Limit = Literal["", "k0", "kinf"]

ANY_COLLIDER = "M"

_ARROW = re.compile(r"<=>|<->|=>|-->|->|=|→|⇌|↔")
_BRACKETED = re.compile(r"\(\s*\+\s*((?:[^()\s]|\([^()]*\))+)\s*\)")
# A plus sign that ends a name is an ion's charge.
_PLUS = re.compile(r"\s\+\s|\+(?=\w)")
# In 2-C4H8 the number is part of the name.
_COEFFICIENT = re.compile(r"(\d+\.?\d*)(?:\s+|(?=[^\d\s.,-]))(.+)")


class Equation(NamedTuple):
    """A parsed reaction: its net reactants and products, and its collider.

    The collider is whatever stands unchanged on both sides.
    """

    reactants: Side
    products: Side
    collider: str  # "" for none, "M", or a species
    bracketed: bool  # as in (+M)

    @property
    def sides(self) -> frozenset[Side]:
        """The reactants and products as an unordered pair, the same for both directions."""
        return frozenset((self.reactants, self.products))

    @property
    def species(self) -> set[str]:
        """The names of all species in the equation, with a named collider but without M."""
        names = {name for name, _ in self.reactants | self.products}
        return (names | set(self.collider.split(" + "))) - {"", ANY_COLLIDER}


class EquationParser:
    """A reader of reaction equations, which spells their species as one mechanism does.

    It takes any arrow, order, case and way of writing a coefficient.
    """

    def __init__(self, species: Iterable[str]) -> None:
        self.names = {*species, ANY_COLLIDER}
        capitals = Counter(name.upper() for name in self.names)
        self.by_capitals = {n.upper(): n for n in self.names if capitals[n.upper()] == 1}

    def name(self, name: str, renamed: Mapping[str, str]) -> str:
        """The mechanism's spelling of a species, after the user's `renamed` has been applied.

        Case is ignored where that is unambiguous. An unknown name comes back as it is.
        """
        name = renamed.get(name, name)
        return name if name in self.names else self.by_capitals.get(name.upper(), name)

    def _side(self, text: str, renamed: Mapping[str, str]) -> dict[str, float]:
        """Parse one side of a reaction, such as `2 OH + M`, into a coefficient for each species."""
        side: dict[str, float] = {}
        for term in map(str.strip, _PLUS.split(text)):
            count = 1.0
            name = self.name(term, renamed)
            if name not in self.names and (counted := _COEFFICIENT.fullmatch(term)):
                count, name = float(counted[1]), self.name(counted[2], renamed)
            side[name] = side.get(name, 0.0) + count
        return side

    def parse(self, text: str, renamed: Mapping[str, str] | None = None) -> Equation:
        """Read an equation such as `H + O2 (+M) <=> HO2 (+M)`, or raise a ValueError.

        `renamed` takes the writer's names of species to the mechanism's.
        """
        renamed = renamed or {}
        bracketed = {self.name(name, renamed) for name in _BRACKETED.findall(text)}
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


_FALLOFF = ("falloff", "chemically-activated")
_PRESSURE_DEPENDENT = (*_FALLOFF, "pressure-dependent-Arrhenius", "Chebyshev", "linear-Burke")


@dataclass(frozen=True)
class Channel:
    """A reaction with its duplicates and its explicit reverse.

    A reaction is never scaled without its reverse, so no equilibrium constant changes.
    """

    text: str  # the equation of its first reaction
    equation: Equation
    forward: tuple[int, ...]  # indices of those that are written like the first
    backward: tuple[int, ...]
    forms: frozenset[str]  # Cantera's types of rate
    terms: tuple[tuple[int, ...], ...]  # each duplicate, with its explicit reverse

    @property
    def reactions(self) -> tuple[int, ...]:
        """The mechanism's indices of this reaction, its duplicates and its explicit reverses."""
        return self.forward + self.backward

    @property
    def has_limits(self) -> bool:
        """Whether the rate has a low-pressure and a high-pressure limit, k0 and kinf."""
        return self.forms <= {*_FALLOFF}

    @property
    def has_efficiencies(self) -> bool:
        """Whether this reaction has a general third body M, in which each species has a weight.

        Those weights are the collision efficiencies, which only some forms of rate take.
        """
        is_any = self.equation.collider == ANY_COLLIDER
        return is_any and (self.has_limits or not self.depends_on_pressure)

    @property
    def depends_on_pressure(self) -> bool:
        return not self.forms.isdisjoint(_PRESSURE_DEPENDENT)

    @property
    def is_arrhenius(self) -> bool:
        """Whether this reaction's form of rate lets its Arrhenius n and Ea be perturbed.

        Any other form can only be multiplied by a constant factor.
        """
        return self.forms <= {"Arrhenius", *_PRESSURE_DEPENDENT}


class RatePart(NamedTuple):
    """A rate that can be scaled: a channel's whole rate coefficient, or one of its falloff limits.

    `term` picks one of the channel's duplicates, and None is all of them. With a `collider`, the
    part is that species' efficiency, which takes only a constant factor.
    """

    channel: int
    limit: Limit = ""
    term: int | None = None
    collider: str = ""


class ChannelMatch(NamedTuple):
    """The channel that a user's equation names, and which of its reactions run the user's way."""

    channel: int
    along: tuple[int, ...]  # the reactions that are written in that direction
    against: tuple[int, ...]
    collider: str  # a species, where one was named


class Channels:
    """A mechanism's reactions, grouped with duplicates and reverses, and found by equation."""

    def __init__(self, gas: ct.Solution) -> None:
        self._reactions = gas.reactions()
        self._parser = EquationParser(gas.species_names)
        # From the text, because `reactants` leaves out a species that acts as a third body.
        equations = [self._parser.parse(text) for text in gas.reaction_equations()]
        groups = defaultdict(list)
        for index, equation in enumerate(equations):
            groups[equation.sides, equation.collider, equation.bracketed].append(index)

        self.all: list[Channel] = []
        self._by_sides: dict[frozenset[Side], list[int]] = defaultdict(list)
        for indices in groups.values():
            first = equations[indices[0]]
            forward = tuple(i for i in indices if equations[i].reactants == first.reactants)
            backward = tuple(i for i in indices if i not in forward)
            channel = Channel(
                text=self._reactions[indices[0]].equation,
                equation=first,
                forward=forward,
                backward=backward,
                forms=frozenset(self._reactions[i].rate.type for i in indices),
                terms=self._terms(forward, backward),
            )
            self._by_sides[first.sides].append(len(self.all))
            self.all.append(channel)

    def _terms(
        self, forward: tuple[int, ...], backward: tuple[int, ...]
    ) -> tuple[tuple[int, ...], ...]:
        """Split a reaction's duplicates and reverses into the smallest sets that can be scaled.

        `forward` and `backward` are their indices in the mechanism. Each set is one duplicate with
        its explicit reverse, if it has one, so that scaling it changes no equilibrium constant. The
        sets are in the mechanism's order.
        """
        reversible = {self._reactions[index].reversible for index in forward + backward}
        if reversible == {True} or (reversible == {False} and not backward):
            return tuple((index,) for index in sorted(forward + backward))
        if reversible == {False} and len(forward) == len(backward):
            return tuple(zip(forward, backward, strict=True))
        return (forward + backward,)

    def __getitem__(self, number: int) -> Channel:
        """The channel with this number: a reaction with its duplicates and explicit reverse."""
        return self.all[number]

    def __len__(self) -> int:
        return len(self.all)

    def reactions(self, part: RatePart) -> tuple[int, ...]:
        """The indices of the mechanism's reactions that change when the rate `part` is scaled.

        They are a reaction with all its duplicates and reverses, or only the duplicate that `part`
        picks, with its reverse.
        """
        channel = self.all[part.channel]
        return channel.reactions if part.term is None else channel.terms[part.term]

    def pairs(self, parts: Iterable[RatePart]) -> Ints:
        """Every pair of a part's position in `parts` and one of its reactions, as two rows."""
        pairs = [(n, index) for n, part in enumerate(parts) for index in self.reactions(part)]
        return np.array(pairs, dtype=int).reshape(-1, 2).T

    def _distance(self, wanted: Equation, channel: Channel) -> int | None:
        """Rank how well a mechanism's reaction matches the third body of a user's equation.

        The rank chooses among reactions with the same reactants and products, and 0 is best. It is
        0 or 1 for the same third body, and more where the reaction's general M or its dependence on
        pressure stands in for the `wanted` one. It is None where the reaction cannot serve.
        """
        own = channel.equation
        bracket_penalty = 0 if wanted.bracketed == own.bracketed else 1
        if wanted.collider == own.collider:
            return bracket_penalty
        third_body = self._reactions[channel.forward[0]].third_body
        if own.collider == ANY_COLLIDER and third_body:
            counts = not wanted.collider or third_body.efficiency(wanted.collider) > 0
            return 2 + bracket_penalty if counts else None
        is_bath = wanted.bracketed or wanted.collider == ANY_COLLIDER
        return 4 if is_bath and not own.collider and channel.depends_on_pressure else None

    def find(
        self, text: str, renamed: Mapping[str, str] | None = None, any_collider: bool = False
    ) -> ChannelMatch:
        """Find the mechanism's reaction, with its duplicates, that a user's equation names.

        The equation may be written in either direction. With `any_collider`, a reaction with the
        general third body M may stand in for one with a named third body that the mechanism lacks.
        Raises a LookupError with the cause.
        """
        try:
            wanted = self._parser.parse(text, renamed)
        except ValueError as error:
            raise LookupError(str(error)) from None
        if unknown := sorted(wanted.species - self._parser.names):
            raise LookupError(f"the mechanism has no species {', '.join(unknown)}")
        near = [
            (distance, number)
            for number in self._by_sides.get(wanted.sides, [])
            if (distance := self._distance(wanted, self.all[number])) is not None
            and (any_collider or distance < 2)
        ]
        if not near:
            raise LookupError("the mechanism has no such reaction")
        number = min(near)[1]
        channel = self.all[number]
        along, against = channel.forward, channel.backward
        if wanted.reactants != channel.equation.reactants:
            along, against = against, along
        is_species = wanted.collider in self._parser.names - {ANY_COLLIDER}
        return ChannelMatch(number, along, against, wanted.collider if is_species else "")

    def nearest(self, text: str) -> str:
        """The mechanism's equation that is spelt most like `text`, to suggest in a message."""
        texts = [channel.text for channel in self.all]
        return next(iter(difflib.get_close_matches(text, texts, n=1, cutoff=0.0)), "")
