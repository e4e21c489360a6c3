"""Which of the usable rows are used: by the user's choice, and never the same one twice."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from datafree.kinetics.chemistry.channels import Channels, Part
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.matching import USED, Match, ln_k
from datafree.support.errors import InputError

MOST_LISTED = 10
# Two rows whose ln k differ by less than this everywhere are one fit, printed twice.
SAME_CURVE = 1e-3


def _named_rows(names: list[str], matches: dict[int, Match], key: str) -> dict[str, set[int]]:
    rows = {
        name: {row for row, match in matches.items() if name in (str(row), match.outcome.source)}
        for name in names
    }
    for name, found in rows.items():
        if not found:
            raise InputError(f"{key}: no row has the number or the source {name!r}")
    return rows


def _by_part(matches: dict[int, Match]) -> dict[Part, list[Match]]:
    grouped = defaultdict(list)
    for match in matches.values():
        if match.kind == USED:
            grouped[match.part].append(match)
    return grouped


def _apply_choices(matches: dict[int, Match], conditions: Conditions) -> None:
    for row in set().union(*_named_rows(conditions.leave_out, matches, "leave_out").values()):
        matches[row] = matches[row].refused("left_out", "named under leave_out")
    choices = _named_rows(conditions.choose, matches, "choose")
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
    """A source with one factor for each of a reaction's duplicates means them in order.

    That holds unless another row is about their sum.
    """
    factors = defaultdict(list)
    for row, match in matches.items():
        if match.located and not match.rate:
            factors[match.part, match.outcome.source, match.located.collider].append(row)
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
    band = match.outcome.band
    assert band
    return float(band.sd_ln_k(band.curve.temperatures_k(5)).mean())


def _is_same_rate(first: Match, second: Match) -> bool:
    if not (first.rate and second.rate):
        return not (first.rate or second.rate)
    temperatures_k = first.rate.temperatures_k(3)
    apart = np.abs(ln_k(first.rate, temperatures_k) - ln_k(second.rate, temperatures_k)).max()
    is_alike = (first.located, first.pressure_pa) == (second.located, second.pressure_pa)
    return is_alike and bool(apart < SAME_CURVE)


def _drop_repeats(matches: dict[int, Match]) -> None:
    """Two statements about one curve are not two measurements. The wider one stands."""
    for rivals in _by_part(matches).values():
        kept: list[Match] = []
        for match in sorted(rivals, key=_width, reverse=True):
            if same := next((other for other in kept if _is_same_rate(other, match)), None):
                detail = f"row {same.row} has the same rate, and no smaller an uncertainty"
                matches[match.row] = match.refused("repeat", detail)
            else:
                kept.append(match)


def _prefer_limits(matches: dict[int, Match]) -> None:
    """A fit of the whole rate at one pressure would undo the fits of its limits."""
    used = [match for match in matches.values() if match.kind == USED and match.rate]
    of_limits = {match.part.channel: match.row for match in used if match.limit}
    for match in used:
        if not match.limit and (row := of_limits.get(match.part.channel)):
            matches[match.row] = match.refused("not_chosen", f"row {row} fits one of its limits")


def _listed(matches: list[Match]) -> str:
    return "".join(
        f"\n  row {match.row} ({match.outcome.reaction}): {match.detail}"
        for match in matches[:MOST_LISTED]
    )


def select(found: list[Match], conditions: Conditions, channels: Channels) -> list[Match]:
    """The same matches, with `used` left on those that count. An `InputError` names the key."""
    matches = {match.row: match for match in found}
    _apply_choices(matches, conditions)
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
