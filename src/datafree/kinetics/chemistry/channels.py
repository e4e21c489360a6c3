"""The reactions of a mechanism, grouped into those that have one rate between them."""

import difflib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cantera as ct

from datafree.kinetics.chemistry.equations import ANY_COLLIDER, Equation, EquationParser, Side
from datafree.kinetics.chemistry.scaling import Limit

_FALLOFF = ("falloff", "chemically-activated")
_PRESSURE_DEPENDENT = (*_FALLOFF, "pressure-dependent-Arrhenius", "Chebyshev", "linear-Burke")


@dataclass(frozen=True)
class Channel:
    """A reaction with its duplicates and its explicit reverse.

    A reaction is never scaled without its reverse, so no equilibrium constant changes.
    """

    text: str  # of the first
    equation: Equation
    forward: tuple[int, ...]  # indices of those that are written like the first
    backward: tuple[int, ...]
    forms: frozenset[str]  # Cantera's types of rate
    terms: tuple[tuple[int, ...], ...]  # each duplicate, with its explicit reverse

    @property
    def reactions(self) -> tuple[int, ...]:
        return self.forward + self.backward

    @property
    def has_limits(self) -> bool:
        return self.forms <= {*_FALLOFF}

    @property
    def depends_on_pressure(self) -> bool:
        return not self.forms.isdisjoint(_PRESSURE_DEPENDENT)

    @property
    def is_arrhenius(self) -> bool:
        """Whether it is built of Arrhenius expressions, so that n and Ea can change."""
        return self.forms <= {"Arrhenius", *_PRESSURE_DEPENDENT}


class Part(NamedTuple):
    """What can be scaled: a channel's whole rate or one of its limits, in all its terms or one."""

    channel: int
    limit: Limit = ""
    term: int | None = None


class Located(NamedTuple):
    """A channel as someone wrote it."""

    channel: int
    along: tuple[int, ...]  # the reactions that are written in that direction
    against: tuple[int, ...]
    collider: str  # a species, where one was named


class Channels:
    def __init__(self, gas: ct.Solution) -> None:
        self._reactions, self._parser = gas.reactions(), EquationParser(gas.species_names)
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
            forms = frozenset(self._reactions[i].rate.type for i in indices)
            text = self._reactions[indices[0]].equation
            self._by_sides[first.sides].append(len(self.all))
            terms = self._terms(forward, backward)
            self.all.append(Channel(text, first, forward, backward, forms, terms))

    def _terms(
        self, forward: tuple[int, ...], backward: tuple[int, ...]
    ) -> tuple[tuple[int, ...], ...]:
        """The smallest sets that can be scaled alone, in the mechanism's order."""
        reversible = {self._reactions[index].reversible for index in forward + backward}
        if reversible == {True} or (reversible == {False} and not backward):
            return tuple((index,) for index in sorted(forward + backward))
        if reversible == {False} and len(forward) == len(backward):
            return tuple(zip(forward, backward, strict=True))
        return (forward + backward,)

    def __getitem__(self, number: int) -> Channel:
        return self.all[number]

    def __len__(self) -> int:
        return len(self.all)

    def reactions(self, part: Part) -> tuple[int, ...]:
        channel = self.all[part.channel]
        return channel.reactions if part.term is None else channel.terms[part.term]

    def _distance(self, wanted: Equation, channel: Channel) -> int | None:
        """0 or 1 for the same collider, more for a channel that stands for it, or None."""
        own = channel.equation
        if wanted.collider == own.collider:
            return int(wanted.bracketed != own.bracketed)
        third_body = self._reactions[channel.forward[0]].third_body
        if own.collider == ANY_COLLIDER and third_body:
            counts = not wanted.collider or third_body.efficiency(wanted.collider) > 0
            return 2 + int(wanted.bracketed != own.bracketed) if counts else None
        is_bath = wanted.bracketed or wanted.collider == ANY_COLLIDER
        return 4 if is_bath and not own.collider and channel.depends_on_pressure else None

    def find(
        self, text: str, renamed: Mapping[str, str] | None = None, any_collider: bool = False
    ) -> Located:
        """The channel that `text` names, in either direction. Raises a LookupError with the cause.

        With `any_collider`, a channel with M stands for a collider that has none of its own.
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
        return Located(number, along, against, wanted.collider if is_species else "")

    def nearest(self, text: str) -> str:
        texts = [channel.text for channel in self.all]
        return next(iter(difflib.get_close_matches(text, texts, n=1, cutoff=0.0)), "")
