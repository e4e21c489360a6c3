"""Which part of a mechanism each row of the table describes, and whether it can stand for it."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.channels import Channel, Located, Part
from datafree.kinetics.chemistry.observable import Observable
from datafree.kinetics.chemistry.scaling import Limit
from datafree.kinetics.keys import convert
from datafree.kinetics.rates.fit import LN_A, Curve
from datafree.kinetics.rates.outcome import Outcome
from datafree.support.arrays import Floats

USED = "used"
TEMPERATURES = 17
# By order, in m³, kmol and s: a hundred times a bond's vibration, gas-kinetic collisions
# (1e15 cm³/(mol s)), and the stabilisation of a large adduct (1e-24 cm⁶/(molecule² s)).
IMPOSSIBLE_K = {1: 1e16, 2: 1e14, 3: 4e19}
# Ions and global steps can pass those limits. The mechanism's own rate then shows that they do.
IMPOSSIBLE_OVER_OWN = 100


class UnusableError(Exception):
    """The kind of obstacle, and its cause in words."""


@dataclass(frozen=True)
class Match:
    outcome: Outcome
    kind: str  # `used`, or why the row is not
    detail: str = ""
    located: Located | None = None
    limit: Limit = ""
    pressure_pa: float = ct.one_atm  # of the measurement; it matters only where the row gave one
    k_over_own: tuple[float, float] | None = None  # the least and the most in the row's range
    term: int | None = None  # of a channel with duplicates, if the row is for one alone

    @property
    def row(self) -> int:
        return self.outcome.row

    @property
    def part(self) -> Part:
        assert self.located
        return Part(self.located.channel, self.limit, self.term)

    @property
    def rate(self) -> Curve | None:
        return self.outcome.rate

    def refused(self, kind: str, detail: str) -> "Match":
        return replace(self, kind=kind, detail=detail)


def ln_k(curve: Curve, temperatures_k: Floats) -> Floats:
    """In m³, kmol and s."""
    return curve.gradients(temperatures_k) @ curve.centre + math.log(curve.a_to_si)


class Matcher(NamedTuple):
    observable: Observable
    renamed: Mapping[str, str]  # the table's names of species to the mechanism's

    def own_k(self, match: Match, temperatures_k: Floats) -> Floats:
        """The mechanism's present k, for the direction, collider and limit of the row."""
        assert match.located
        return self.observable.mechanism.rate_constants(
            match.located, match.limit, temperatures_k, match.pressure_pa, self.observable.mixture
        )

    def _limit(self, match: Match, located: Located, channel: Channel) -> Limit:
        limit, order = match.outcome.usage.applies_to, self.observable.mechanism.order
        if channel.has_limits:
            # Units of the next order can only mean the low-pressure limit.
            is_k0 = match.rate and match.rate.order == order(located, "k0") != order(located)
            return limit or ("k0" if is_k0 else "")
        if limit and channel.depends_on_pressure:
            raise UnusableError("no_such_limit", f"the mechanism's rate has no {limit} of its own")
        # A plain rate is at its high-pressure limit, and a three-body one at its low.
        if limit and (limit == "k0") != bool(channel.equation.collider):
            raise UnusableError("no_such_limit", "the mechanism's rate is at its other limit")
        return ""

    def _pressure_pa(self, match: Match) -> float:
        advice = "give the `pressure` of the measurement, or `applies_to` for a falloff limit"
        if not match.outcome.usage.pressure:
            raise UnusableError("pressure_dependent", f"the rate depends on pressure; {advice}")
        try:
            pressure_pa = convert(match.outcome.usage.pressure, "Pa")
        except ValueError as error:
            raise UnusableError("pressure_dependent", f"its pressure {error}") from None
        if not 0 < pressure_pa < math.inf:
            raise UnusableError("pressure_dependent", "its pressure must be above 0")
        return pressure_pa

    def _compared(self, match: Match, rate: Curve, located: Located) -> Match:
        needed = self.observable.mechanism.order(located, match.limit)
        if abs(needed - rate.order) > 1e-6:
            cause = f"A's units are for order {rate.order:g}; the reaction's is {needed:g}"
            raise UnusableError("wrong_order", cause)
        temperatures_k = rate.temperatures_k(TEMPERATURES)
        own, ln_given = self.own_k(match, temperatures_k), ln_k(rate, temperatures_k)
        if not (own > 0).all():
            raise UnusableError("reverse", "the mechanism has no rate in this direction")
        with np.errstate(over="ignore"):
            given, ratios = np.exp(ln_given), np.exp(ln_given - np.log(own))
        match = replace(match, k_over_own=(float(ratios.min()), float(ratios.max())))
        limit = IMPOSSIBLE_K.get(round(rate.order), math.inf)
        if ((given > limit) & (ratios > IMPOSSIBLE_OVER_OWN)).any():
            cause = (
                "far above the collision limit" if rate.order > 1 else "faster than any vibration"
            )
            return match.refused(
                "impossible", f"its k is {cause}, and {ratios.max():.2g} times the mechanism's own"
            )
        return match

    def _checked(self, match: Match, located: Located) -> Match:
        band, channel = match.outcome.band, self.observable.mechanism.channels[located.channel]
        assert band
        match = replace(match, limit=self._limit(match, located, channel))
        if not channel.is_arrhenius and (match.rate or band.sd[1:].any()):
            cause = (
                f"the mechanism's rate is {min(channel.forms)}, and takes only a constant factor"
            )
            raise UnusableError("not_arrhenius", cause)
        reach = abs(band.curve.centre[LN_A]) + abs(math.log(band.curve.a_to_si)) + 7 * band.sd[LN_A]
        if reach > math.log(sys.float_info.max):
            raise UnusableError("too_wide", "A's bar is so wide that its samples would overflow")
        if not (rate := match.rate):
            return match
        if channel.depends_on_pressure and not match.limit:
            match = replace(match, pressure_pa=self._pressure_pa(match))
        return self._compared(match, rate, located)

    def match(self, outcome: Outcome) -> Match:
        if not outcome.band:
            again = "; run `datafree rates` again to use it" if outcome.status != "invalid" else ""
            return Match(outcome, "no_covariance", f"the row is {outcome.status}{again}")
        try:
            channels = self.observable.mechanism.channels
            located = channels.find(outcome.reaction, self.renamed, any_collider=True)
        except LookupError as error:
            return Match(outcome, "no_match", str(error))
        match = Match(outcome, USED, located=located)
        try:
            return self._checked(match, located)
        except UnusableError as error:
            return match.refused(*error.args)
