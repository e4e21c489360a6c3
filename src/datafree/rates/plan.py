"""What `datafree propagate` will run: the rows that it uses, and the rates of each trial."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.models.reactor import Reactor
from datafree.rates.conditions import Conditions, read_conditions
from datafree.rates.matching import Match, Matcher
from datafree.rates.outcome import ASSUMPTIONS, Assumption, Joint, Outcome
from datafree.rates.results import read_results

MOST_LISTED = 10


class Used(NamedTuple):
    """A row whose fit replaces the rate of a reaction."""

    row: int
    source: str
    reaction: int
    joint: Joint


class Trial(NamedTuple):
    """One set of rates, to be ignited in every state."""

    kind: str  # `original`, `published`, an assumption, or a probe of one
    number: int  # of the sample, from 1; for a probe, the row that it moves
    parameters: Floats | None  # (used rows, 3); None for the mechanism's own rates


@dataclass(frozen=True)
class Plan:
    conditions: Conditions
    folder: Path  # of the conditions file
    outcomes: list[Outcome]
    matches: list[Match]  # one for each outcome
    used: list[Used]
    equations: list[str]  # of every reaction in the mechanism

    @cached_property
    def centres(self) -> Floats:
        return np.array([each.joint.fit.centre for each in self.used])

    def samples(self, assumption: Assumption, count: int) -> Floats:
        """(count, used rows, 3). Both assumptions transform the same random numbers."""
        seed = self.conditions.seed
        return np.stack([u.joint.samples(seed, u.row, count, assumption) for u in self.used], 1)

    def trials(self) -> list[Trial]:
        """Probes come in pairs, one sigma up and down along each of a row's independent steps."""
        centres = self.centres
        trials = [Trial("original", 0, None), Trial("published", 0, centres)]
        for assumption in ASSUMPTIONS:
            samples = self.samples(assumption, self.conditions.samples)
            trials += [Trial(assumption, i, sample) for i, sample in enumerate(samples, start=1)]
            for position, used in enumerate(self.used):
                for step in used.joint.root(assumption).T[used.joint.fit.fitted]:
                    for sign in (1, -1):
                        moved = centres.copy()
                        moved[position] += sign * step
                        trials.append(Trial(f"{assumption} probe", used.row, moved))
        return trials

    def departures(self, parameters: Floats, temperature_k: float) -> Floats:
        """(used rows,): ln k with these parameters, less ln k of the published fit."""
        gradients = [each.joint.fit.gradients(np.array([temperature_k]))[0] for each in self.used]
        return ((parameters - self.centres) * gradients).sum(axis=1)

    def set_rates(self, gas: ct.Solution, parameters: Floats) -> None:
        """Give the used reactions these (ln A, n, Ea), which are in their rows' units."""
        for used, (ln_a, n, ea) in zip(self.used, parameters, strict=True):
            fit, reaction = used.joint.fit, gas.reaction(used.reaction)
            # Through Python, Cantera converts nothing: it takes m³, kmol and J/kmol.
            reaction.rate = ct.ArrheniusRate(
                np.exp(ln_a) * fit.a_to_si / fit.t0**n, n, ea * fit.ea_to_kelvin * ct.gas_constant
            )
            gas.modify_reaction(used.reaction, reaction)


def _named_rows(names: list[str], outcomes: list[Outcome], key: str) -> dict[str, set[int]]:
    rows = {name: {o.row for o in outcomes if name in (str(o.row), o.source)} for name in names}
    for name, found in rows.items():
        if not found:
            raise InputError(f"{key}: no row has the number or the source {name!r}")
    return rows


def _describe(outcome: Outcome) -> str:
    assert outcome.joint
    fit, source = outcome.joint.fit, outcome.source and f"{outcome.source}, "
    return f"row {outcome.row} ({source}{outcome.status}, {fit.t_min:g} to {fit.t_max:g} K)"


def _select(
    matches: dict[int, Match], outcomes: list[Outcome], conditions: Conditions, equations: list[str]
) -> None:
    """Leave one `matched` row for each reaction, as the user chose."""
    for row in set().union(*_named_rows(conditions.leave_out, outcomes, "leave_out").values()):
        matches[row] = matches[row]._replace(kind="left_out", detail="named under leave_out")
    choices = _named_rows(conditions.choose, outcomes, "choose")
    for name, rows in choices.items():
        if not any(matches[row].kind == "matched" for row in rows):
            raise InputError(f"choose: {name!r} cannot be used: {matches[min(rows)].detail}")

    chosen, rivals, undecided = set().union(*choices.values()), defaultdict(list), []
    for outcome in outcomes:
        if (match := matches[outcome.row]).kind == "matched" and match.reaction is not None:
            rivals[match.reaction].append(outcome)
    for reaction, candidates in rivals.items():
        picked = [each for each in candidates if each.row in chosen] or candidates
        if len(picked) > 1:
            undecided.append(f"\n  {equations[reaction]}: {', '.join(map(_describe, picked))}")
        for row in {each.row for each in candidates} - {picked[0].row}:
            detail = f"row {picked[0].row} was chosen"
            matches[row] = matches[row]._replace(kind="not_chosen", detail=detail)
    if undecided:
        raise InputError(
            "choose: several rows match one reaction; list one of each, by number or by source"
            + "".join(undecided)
        )


def _match_rows(gas: ct.Solution, outcomes: list[Outcome], conditions: Conditions) -> list[Match]:
    for name, target in conditions.species.items():
        if target not in gas.species_names:
            raise InputError(f"species.{name}: the mechanism has no species {target!r}")
    matcher = Matcher(gas, conditions.species)
    matches = {outcome.row: matcher.match(outcome) for outcome in outcomes}
    _select(matches, outcomes, conditions, gas.reaction_equations())
    if not any(match.kind == "matched" for match in matches.values()):
        nearest = sorted(matches.values(), key=lambda match: match.reaction is None)[:MOST_LISTED]
        causes = "".join(f"\n  row {match.row}: {match.detail}" for match in nearest)
        raise InputError(f"mechanism: no row of the table can replace one of its rates{causes}")
    return list(matches.values())


def make_plan(results_file: Path, conditions_file: Path) -> tuple[Plan, Reactor]:
    """The plan, and a reactor that still has the mechanism's own rates."""
    outcomes, conditions = read_results(results_file).rows, read_conditions(conditions_file)
    folder = conditions_file.resolve().parent
    try:
        reactor = Reactor(conditions, folder)
        matches = _match_rows(reactor.gas, outcomes, conditions)
    except InputError as error:
        raise InputError(f"{conditions_file}: {error}") from None
    used = [
        Used(outcome.row, outcome.source, match.reaction, outcome.joint)
        for outcome, match in zip(outcomes, matches, strict=True)
        if match.kind == "matched" and match.reaction is not None and outcome.joint
    ]
    equations = reactor.gas.reaction_equations()
    return Plan(conditions, folder, outcomes, matches, used, equations), reactor
