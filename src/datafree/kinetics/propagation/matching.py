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
from datafree.kinetics.keys import convert
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.uncertainty import LN_A, Arrhenius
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
        """The row's number in the table."""
        return self.table_row.row

    @property
    def part(self) -> RatePart:
        """The part of the mechanism that the row perturbs: a rate, limit, term or efficiency."""
        assert self.located
        return RatePart(self.located.channel, self.limit, self.term, self.collider)

    @property
    def rate(self) -> Arrhenius | None:
        """The row's own rate expression, or None if it gives only an uncertainty factor."""
        return self.table_row.rate

    def refused(self, kind: str, detail: str) -> "Match":
        """A copy that marks the row as unused, with the kind of obstacle and its cause in words."""
        return replace(self, kind=kind, detail=detail)


class Matcher(NamedTuple):
    """Finds each row's reaction in a mechanism, and checks that the row can perturb its rate."""

    mechanism: Mechanism
    bath: Floats  # mole fractions, for a rate at a pressure that names no collider
    renamed: Mapping[str, str]  # the table's names of species to the mechanism's

    def own_k(self, match: Match, temperatures_k: Floats) -> Floats:
        """The mechanism's present k, for the direction, collider and limit of the row."""
        assert match.located
        return self.mechanism.rate_constants(
            match.located, match.limit, temperatures_k, match.pressure_pa, self.bath
        )

    def _limit(self, match: Match, located: ChannelMatch, channel: Channel) -> Limit:
        """The falloff limit that the row is for: `k0`, `kinf`, or "" for the whole rate.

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
        """The pressure at which the row was measured. Raises an `UnusableError` without one."""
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
        """Compare the row's k with the mechanism's, and record their ratio in the match.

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
        """Complete the match of a row that gives a factor on one collider's efficiency.

        A collider that has a reaction of its own has that rate in place of an efficiency.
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
        """Complete a match with its limit, pressure and ratio to the mechanism's k.

        Raises an `UnusableError` if the mechanism's form of rate cannot take the row.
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
        """Find a row's reaction in the mechanism. The result says if it is usable, or why not."""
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
    """The numbers of the rows that each name stands for: a row's number, or its source.

    A name that fits no row raises an `InputError`, which names the user's `key`.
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
    """The rows that are still in use, grouped by the part of the mechanism that they describe."""
    grouped = defaultdict(list)
    for match in matches.values():
        if match.kind == USED:
            grouped[match.part].append(match)
    return grouped


def _apply_choices(matches: dict[int, Match], keys: RateKeys) -> None:
    """Refuse the rows named under `leave_out`, and the rivals of those named under `choose`."""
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
    """Assign a source's factors to a reaction's duplicates in order, if it has one for each.

    That holds unless another row is about their sum.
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
    """The row's sd of ln k, averaged over its range of temperature."""
    band = match.table_row.band
    assert band
    return float(band.sd_ln_k(band.curve.temperatures_k(5)).mean())


def _is_same_rate(first: Match, second: Match) -> bool:
    """Whether two rows of one reaction give the same k(T), or both give only a factor."""
    if not (first.rate and second.rate):
        return not (first.rate or second.rate)
    temperatures_k = first.rate.temperatures_k(3)
    apart = np.abs(first.rate.ln_k(temperatures_k) - second.rate.ln_k(temperatures_k)).max()
    is_alike = (first.located, first.pressure_pa) == (second.located, second.pressure_pa)
    return is_alike and bool(apart < SAME_CURVE)


def _drop_repeats(matches: dict[int, Match]) -> None:
    """Refuse the rows that repeat another row's rate, and keep the most uncertain of them.

    Two statements about one curve are not two measurements.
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
    """Refuse a fit of a whole falloff rate where another row fits one of its limits.

    A fit of the whole rate at one pressure would undo the fits of its limits.
    """
    used = [match for match in matches.values() if match.kind == USED and match.rate]
    of_limits = {match.part.channel: match.row for match in used if match.limit}
    for match in used:
        if not match.limit and (row := of_limits.get(match.part.channel)):
            matches[match.row] = match.refused("not_chosen", f"row {row} fits one of its limits")


def _listed(matches: list[Match]) -> str:
    """The first few rows with why each is unused, as indented lines for an error message."""
    return "".join(
        f"\n  row {match.row} ({match.table_row.reaction}): {match.detail}"
        for match in matches[:MOST_LISTED]
    )


def select(found: list[Match], keys: RateKeys, channels: Channels) -> list[Match]:
    """Decide which matched rows are used, after the user's choices, repeats and falloff limits.

    Returns the same matches, with `used` left on those that count. An `InputError` names the key at
    fault.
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
