"""Which part of a mechanism each row of the table describes, and which rows are used."""

import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.channels import Channel, ChannelMatch, Channels, Limit, RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.grouping import grouped
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.uncertainty import LN_A, Arrhenius
from datafree.kinetics.units import convert
from datafree.support.arrays import Floats
from datafree.support.errors import InputError

USED = "used"
TEMPERATURES = 17  # in a row's range, at which its k is compared with the mechanism's
# By order, in m³, kmol and s: a hundred times a bond's vibration, gas-kinetic collisions
# (1e15 cm³/(mol s)), and the stabilisation of a large adduct (1e-24 cm⁶/(molecule² s)).
IMPOSSIBLE_K = {1: 1e16, 2: 1e14, 3: 4e19}
# Ions and global steps can pass those limits. The mechanism's own rate then shows that they do.
IMPOSSIBLE_OVER_OWN = 100


class UnusableError(Exception):
    """A row cannot be used. The arguments are the kind of obstacle, and its cause in words."""


@dataclass(frozen=True)
class Match:
    """A row of the table with the reaction that it describes, and whether it can be used."""

    table_row: RateRow
    kind: str  # `used`, or why the row is not
    detail: str = ""
    located: ChannelMatch | None = None
    limit: Limit = ""
    pressure_pa: float = ct.one_atm  # of the measurement; it matters only where the row gave one
    k_over_own: tuple[float, float] | None = None  # the least and the most in the row's range
    term: int | None = None  # of a channel with duplicates, if the row is for one alone
    collider: str = ""  # if the row is for that one's efficiency

    @property
    def row(self) -> int:
        """The number of this published rate's row in the user's table of rates."""
        return self.table_row.row

    @property
    def part(self) -> RatePart:
        """What this published rate perturbs in the mechanism.

        That is a reaction's whole rate, one falloff limit, one of several duplicates, or a
        collider's efficiency.
        """
        assert self.located
        return RatePart(self.located.channel, self.limit, self.term, self.collider)

    @property
    def rate(self) -> Arrhenius | None:
        """The published rate expression, or None if only an uncertainty factor was given."""
        return self.table_row.rate

    def refused(self, kind: str, detail: str) -> "Match":
        """A copy that marks this published rate as unused, with the kind of obstacle and why."""
        return replace(self, kind=kind, detail=detail)


class Matcher(NamedTuple):
    """Finds each row's reaction in a mechanism, and checks that the row can perturb its rate."""

    mechanism: Mechanism
    bath: Floats  # mole fractions, for a rate at a pressure that names no collider
    renamed: Mapping[str, str]  # the table's names of species to the mechanism's

    def own_k(self, match: Match, temperatures_k: Floats) -> Floats:
        """The mechanism's present rate coefficient k, to compare a published rate with.

        It is for the same direction, collider, falloff limit and pressure as that rate.
        """
        assert match.located
        return self.mechanism.rate_constants(
            match.located, match.limit, temperatures_k, match.pressure_pa, self.bath
        )

    def _limit(self, match: Match, located: ChannelMatch, channel: Channel) -> Limit:
        """Which falloff limit a published rate is for: `k0`, `kinf`, or "" for the whole rate.

        Raises an `UnusableError` if the mechanism's rate lacks that limit.
        """
        limit = match.table_row.usage.applies_to
        order = self.mechanism.order
        assert limit != "efficiency"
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
        """The pressure in Pa at which a published rate was measured.

        A reaction that depends on pressure needs it, so an `UnusableError` is raised if the table
        of rates gives no valid one.
        """
        advice = "give the `pressure` of the measurement, or `applies_to` for a falloff limit"
        if not match.table_row.usage.pressure:
            raise UnusableError("pressure_dependent", f"the rate depends on pressure; {advice}")
        try:
            pressure_pa = convert(match.table_row.usage.pressure, "Pa")
        except ValueError as error:
            raise UnusableError("pressure_dependent", f"its pressure {error}") from None
        if not 0 < pressure_pa < math.inf:
            raise UnusableError("pressure_dependent", "its pressure must be above 0")
        return pressure_pa

    def _compared(self, match: Match, rate: Arrhenius, located: ChannelMatch) -> Match:
        """Check a published k against the mechanism's; return the match with their ratio.

        A k that is physically impossible is refused. Units of the wrong order, or a direction that
        the mechanism lacks, raise an `UnusableError`.
        """
        needed = self.mechanism.order(located, match.limit)
        if abs(needed - rate.order) > 1e-6:
            cause = f"A's units are for order {rate.order:g}; the reaction's is {needed:g}"
            raise UnusableError("wrong_order", cause)
        temperatures_k = rate.temperatures_k(TEMPERATURES)
        own, ln_given = self.own_k(match, temperatures_k), rate.ln_k(temperatures_k)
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

    def _of_efficiency(self, match: Match, located: ChannelMatch, channel: Channel) -> Match:
        """Check and complete the match of a published uncertainty in a collision efficiency.

        If the collider has a reaction of its own in the mechanism, the uncertainty applies to that
        rate instead. One that the mechanism cannot take raises an `UnusableError`.
        """
        assert match.table_row.band
        if not (located.collider and channel.equation.collider):
            cause = "name the collider in the equation, as in H + O2 (+AR) = HO2 (+AR)"
            raise UnusableError("no_such_limit", cause)
        if match.rate or match.table_row.band.sd[1:].any():
            raise UnusableError("not_arrhenius", "an efficiency takes only a constant factor")
        if channel.equation.collider == located.collider:
            return match
        if not channel.has_efficiencies:
            raise UnusableError("no_such_limit", "the mechanism's rate has no efficiencies")
        return replace(match, collider=located.collider)

    def _checked(self, match: Match, located: ChannelMatch) -> Match:
        """Check that a published rate can perturb the mechanism's reaction that it matches.

        The match is returned with its falloff limit, pressure and ratio to the mechanism's k filled
        in. An `UnusableError` is raised if the mechanism's form of rate cannot take the published
        one.
        """
        band = match.table_row.band
        channel = self.mechanism.channels[located.channel]
        assert band
        if match.table_row.usage.applies_to == "efficiency":
            return self._of_efficiency(match, located, channel)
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

    def match(self, table_row: RateRow) -> Match:
        """Find a published rate's reaction in the mechanism; say if it is usable, or why not."""
        if not table_row.band:
            again = (
                "; run `datafree rates` again to use it" if table_row.status != "invalid" else ""
            )
            return Match(table_row, "no_covariance", f"the row is {table_row.status}{again}")
        try:
            channels = self.mechanism.channels
            located = channels.find(table_row.reaction, self.renamed, any_collider=True)
        except LookupError as error:
            return Match(table_row, "no_match", str(error))
        match = Match(table_row, USED, located=located)
        try:
            return self._checked(match, located)
        except UnusableError as error:
            return match.refused(*error.args)


MOST_LISTED = 10
# Two rows whose ln k differ by less than this everywhere are one fit, printed twice.
SAME_CURVE = 1e-3


def _named_rows(names: list[str], matches: dict[int, Match], key: str) -> dict[str, set[int]]:
    """Find the rows of the table of rates that the user named, each by its number or source.

    The result has the rows' numbers for each name. A name that fits no row raises an `InputError`,
    which names the user's `key`.
    """
    rows = {
        name: {row for row, match in matches.items() if name in (str(row), match.table_row.source)}
        for name in names
    }
    for name, found in rows.items():
        if not found:
            raise InputError(f"{key}: no row has the number or the source {name!r}")
    return rows


def _by_part(matches: dict[int, Match]) -> dict[RatePart, list[Match]]:
    """Group the published rates still in use by the mechanism's rate that they describe."""
    return grouped((each for each in matches.values() if each.kind == USED), lambda each: each.part)


def _apply_choices(matches: dict[int, Match], keys: RateKeys) -> None:
    """Mark as unused, in `matches`, the published rates that the user has ruled out.

    They are those named under `leave_out`, and those for the same rate of the mechanism as one
    named under `choose`.
    """
    for row in set().union(*_named_rows(keys.leave_out, matches, "leave_out").values()):
        matches[row] = matches[row].refused("left_out", "named under leave_out")
    choices = _named_rows(keys.choose, matches, "choose")
    for name, rows in choices.items():
        if not any(matches[row].kind == USED for row in rows):
            raise InputError(f"choose: {name!r} cannot be used: {matches[min(rows)].detail}")
    chosen: set[int] = set().union(*choices.values())
    picked = {
        part: [m.row for m in each if m.row in chosen] for part, each in _by_part(matches).items()
    }
    for row, match in matches.items():
        if match.kind in (USED, "impossible") and row not in chosen and picked.get(match.part):
            matches[row] = match.refused("not_chosen", f"row {picked[match.part][0]} was chosen")


def _assign_terms(matches: dict[int, Match], channels: Channels) -> None:
    """Pair a source's uncertainty factors with a reaction's duplicates in order, in `matches`.

    This is done only if the source gives one factor for each duplicate, and no other published rate
    in use is about their sum.
    """
    factors = defaultdict(list)
    for row, match in matches.items():
        if match.located and not (match.rate or match.collider):
            factors[match.part, match.table_row.source, match.located.collider].append(row)
    terms = {
        row: term
        for (part, *_), rows in factors.items()
        if len(rows) == len(channels[part.channel].terms) > 1
        for term, row in enumerate(rows)
    }
    summed = {m.part for m in matches.values() if m.kind == USED and m.row not in terms}
    for row, term in terms.items():
        if matches[row].part not in summed:
            matches[row] = replace(matches[row], term=term)


def _width(match: Match) -> float:
    """How uncertain a published rate is: its sd of ln k, averaged over its temperature range."""
    band = match.table_row.band
    assert band
    return float(band.sd_ln_k(band.curve.temperatures_k(5)).mean())


def _is_same_rate(first: Match, second: Match) -> bool:
    """Whether two published rates of one reaction repeat each other.

    They do if they give the same k(T), or if both give only an uncertainty factor.
    """
    if not (first.rate and second.rate):
        return not (first.rate or second.rate)
    temperatures_k = first.rate.temperatures_k(3)
    apart = np.abs(first.rate.ln_k(temperatures_k) - second.rate.ln_k(temperatures_k)).max()
    is_alike = (first.located, first.pressure_pa) == (second.located, second.pressure_pa)
    return is_alike and bool(apart < SAME_CURVE)


def _drop_repeats(matches: dict[int, Match]) -> None:
    """Where a table of rates lists the same rate twice, use only the more uncertain row.

    Two statements about one curve are not two measurements. `matches` says, for each row, which of
    the mechanism's rates it describes. A repeat is marked there, and stays out of the rates' prior.
    """
    for rivals in _by_part(matches).values():
        kept: list[Match] = []
        for match in sorted(rivals, key=_width, reverse=True):
            if same := next((other for other in kept if _is_same_rate(other, match)), None):
                detail = f"row {same.row} has the same rate, and no smaller an uncertainty"
                matches[match.row] = match.refused("repeat", detail)
            else:
                kept.append(match)


def _prefer_limits(matches: dict[int, Match]) -> None:
    """Mark a whole falloff rate's fit as unused in `matches`, if one of its limits has a fit.

    A fit of the whole rate at one pressure would undo the fits of its limits.
    """
    used = [match for match in matches.values() if match.kind == USED and match.rate]
    of_limits = {match.part.channel: match.row for match in used if match.limit}
    for match in used:
        if not match.limit and (row := of_limits.get(match.part.channel)):
            matches[match.row] = match.refused("not_chosen", f"row {row} fits one of its limits")


def _listed(matches: list[Match]) -> str:
    """The first few published rates with why each is unused, as lines for an error message."""
    return "".join(
        f"\n  row {match.row} ({match.table_row.reaction}): {match.detail}"
        for match in matches[:MOST_LISTED]
    )


def select(found: list[Match], keys: RateKeys, channels: Channels) -> list[Match]:
    """Decide which published rates perturb the mechanism, of those that were matched to it.

    It drops those that the user ruled out, repeats, and fits of a whole falloff rate whose limit
    has its own fit. It returns the same matches, with `used` left on those that count. An
    `InputError` names the key at fault.
    """
    matches = {match.row: match for match in found}
    _apply_choices(matches, keys)
    if impossible := [match for match in matches.values() if match.kind == "impossible"]:
        raise InputError(
            "some rows are impossible; check their A, n, T0 and units, or name them under"
            f" leave_out{_listed(impossible)}"
        )
    _assign_terms(matches, channels)
    _drop_repeats(matches)
    _prefer_limits(matches)
    if not _by_part(matches):
        nearest = sorted(matches.values(), key=lambda match: match.located is None)
        raise InputError(
            f"mechanism: no row of the table can replace one of its rates{_listed(nearest)}"
        )
    return list(matches.values())
