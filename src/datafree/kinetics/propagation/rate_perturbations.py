"""Each row of the table of rates, as a perturbation of one of the mechanism's own rates.

A perturbation is a change of (ln A, n, Ea/R). It is the same for both directions of a reaction and
for every collider, so rows that were written in different ways can be compared and combined.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from datafree.kinetics.chemistry.channels import EquationParser, RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, arrhenius_basis
from datafree.kinetics.grouping import grouped
from datafree.kinetics.propagation.matching import TEMPERATURES, USED, Match, Matcher
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.uncertainty import RateUncertainty
from datafree.support.arrays import Floats
from datafree.support.errors import InputError

# An equilibrium constant is only nearly of the Arrhenius form. A fit through it is made for the
# row's range, and held with this weight to the temperatures that a mechanism works at.
WORKING_K = 1 / np.linspace(1 / 2500, 1 / 300, TEMPERATURES)
WORKING_WEIGHT = 0.1
# Two rates this many times apart, beyond three of their own sds, are a slip and no disagreement.
SLIP = 100


@dataclass(frozen=True)
class Determination:
    """One row's determination of a rate, as a perturbation of one part of the mechanism.

    A *lender* is a row whose rate another row's authors assumed in their analysis.
    """

    table_row: RateRow
    part: RatePart  # Its channel is negative for a lender that is not in the mechanism.
    perturbation: Floats  # (3,): the row's (ln A, n, Ea/R), less the mechanism's
    misfit: float = 0.0  # the most by which the perturbation misses the row's ln k, in its range
    is_used: bool = True  # False for a row that only lends its rate

    @property
    def row(self) -> int:
        """The number of this published rate's row in the user's table of rates."""
        return self.table_row.row

    @property
    def band(self) -> RateUncertainty:
        """The uncertainty of this published rate, as `datafree rates` recovered it."""
        assert self.table_row.band
        return self.table_row.band

    @property
    def is_measured(self) -> bool:
        """Whether this rate has one laboratory's bars, not a factor that counts every error."""
        return not (self.table_row.stated and self.table_row.stated.form == "overall")

    @property
    def kind(self) -> Literal["exchange", "association"]:
        """The class of the reaction, which decides the prior on laboratories' systematic errors.

        It is an exchange if both sides have several molecules. Any other counts as an association,
        and so does a reaction whose text is no equation.
        """
        try:
            sides = EquationParser([]).parse(self.table_row.reaction).sides
        except ValueError:
            return "association"
        is_exchange = all(sum(count for _, count in side) > 1 for side in sides)
        return "exchange" if is_exchange else "association"

    @property
    def laboratory(self) -> str:
        """The name under which published rates share a systematic error: their paper, or own row.

        The NIST database numbers the fits of one paper after a colon, and that number is dropped.
        """
        paper = re.sub(r"^(\d{4}[A-Z]\S*):\d+$", r"\1", self.table_row.source)
        return paper or f"row {self.row}"


def _merged_duplicates(mechanism: Mechanism, matches: list[Match]) -> dict[int, float]:
    """New pre-exponential factors A, by reaction, that switch off all duplicates but one.

    A published fit describes the sum of a reaction's duplicates, and the one that is left can then
    take that fit. Duplicates that cannot be merged safely are left alone.
    """
    values: dict[int, float] = {}
    for match in matches:
        channel = mechanism.channels[match.part.channel]
        if not match.rate or len(channel.reactions) < 2 or channel.forms != {"Arrhenius"}:
            continue
        reactions = [mechanism.gas.reaction(index) for index in channel.reactions]
        # Others cannot be merged without changing an equilibrium constant or an efficiency.
        is_one_way = not channel.backward and not any(each.reversible for each in reactions)
        bodies = [each.third_body and each.third_body.efficiencies for each in reactions]
        if (is_one_way or all(each.reversible for each in reactions)) and (
            bodies.count(bodies[0]) == len(bodies)
        ):
            assert match.located
            kept = (match.located.along or match.located.against)[0]
            values |= {index: 1.0 if index == kept else 0.0 for index in channel.reactions}
    return values


def _temperatures_k(match: Match) -> Floats:
    """The temperatures at which a published rate is fitted as a perturbation of the mechanism's.

    They span the rate's own range, and then the range that mechanisms work in, `WORKING_K`.
    """
    assert match.table_row.band
    return np.r_[match.table_row.band.curve.temperatures_k(TEMPERATURES), WORKING_K]


def _fit_perturbation(match: Match, ln_ratios: Floats) -> Determination:
    """Find the change of the mechanism's (ln A, n, Ea/R) that best gives a published rate.

    It is a least-squares fit to `ln_ratios`, which are ln(published k / the mechanism's k) at
    `_temperatures_k`. Those that are not finite get no weight.
    """
    weights = np.where(np.isfinite(ln_ratios), np.repeat([1.0, WORKING_WEIGHT], TEMPERATURES), 0.0)
    ln_ratios = np.where(weights, ln_ratios, 0)
    gradients = arrhenius_basis(_temperatures_k(match))
    solution, *_ = np.linalg.lstsq(weights[:, None] * gradients, weights * ln_ratios)
    perturbation = solution.astype(float)
    misfit = np.abs(gradients @ perturbation - ln_ratios)[:TEMPERATURES].max()
    return Determination(
        match.table_row, match.part, perturbation, misfit=float(misfit), is_used=match.kind == USED
    )


def _gap(first: Determination, second: Determination) -> tuple[float, float]:
    """How far two published rates of a reaction disagree in ln k, and the sd of that difference.

    They are compared at a temperature where their ranges overlap, or else between the ranges.
    """
    one, other = first.band.curve, second.band.curve
    kelvin = np.sqrt([max(one.t_min, other.t_min) * min(one.t_max, other.t_max)])
    gap = abs(arrhenius_basis(kelvin)[0] @ (first.perturbation - second.perturbation))
    return gap, math.hypot(first.band.sd_ln_k(kelvin)[0], second.band.sd_ln_k(kelvin)[0])


def refuse_gross_conflicts(determinations: list[Determination]) -> None:
    """Raise an `InputError` if a reaction's published rates are orders of magnitude apart.

    Such a gap is a slip, as of units, and not a disagreement between laboratories. It is let pass
    if a majority of the rates agree.
    """
    used = (each for each in determinations if each.is_used)
    for rivals in grouped(used, lambda each: each.part).values():
        gaps, sds = np.transpose([[_gap(one, other) for one in rivals] for other in rivals])
        is_far = gaps - 3 * sds > math.log(SLIP)
        if is_far.mean(axis=1).min() >= 0.5:
            one, other = np.argwhere(is_far)[0]
            raise InputError(
                f"rows {rivals[one].row} and {rivals[other].row} ({rivals[one].table_row.reaction})"
                f" are {gaps[one, other] / math.log(10):.1f} decades apart, too far to combine;"
                " check their A, n, T0 and units, or use choose or leave_out"
            )


def _lenders(matches: dict[int, Match], rows: list[int]) -> list[Match]:
    """The other published rates that the authors of these `rows` assumed, directly or indirectly.

    An error in an assumed rate carries over to the rate that was derived with it.
    """
    reached = list(rows)
    for row in reached:
        if (lender := matches[row].table_row.usage.borrowed_row) and lender not in reached:
            reached.append(lender)
    return [matches[row] for row in reached[len(rows) :]]


def make_determinations(
    matcher: Matcher, matches: list[Match]
) -> tuple[list[Determination], dict[int, float]]:
    """Express each published rate in use, and each that it assumed, as a rate perturbation.

    This also changes the mechanism: it merges duplicate reactions by setting their A, as the
    perturbations presuppose. Those new values of A are the second result.
    """
    mechanism = matcher.mechanism
    used = [match for match in matches if match.kind == USED]
    parts = {match.part for match in used}
    lenders = _lenders({match.row: match for match in matches}, [match.row for match in used])
    # A lender that another row has superseded still says which rate was assumed.
    superseded = [
        match
        for match in lenders
        if match.kind in ("left_out", "not_chosen", "repeat")
        and (match.k_over_own or (match.located and not match.rate))
        and match.part in parts
    ]
    merged = _merged_duplicates(mechanism, used)
    moving = [
        match
        for match in used + superseded
        if match.rate or mechanism.channels[match.part.channel].reactions[0] in merged
        if not match.collider
    ]

    def ln_own(match: Match) -> Floats:
        """The mechanism's present ln k, at the temperatures where this published rate is fitted."""
        with np.errstate(all="ignore"):
            return np.log(matcher.own_k(match, _temperatures_k(match)))

    ln_k_of_row = {m.row: m.rate.ln_k(_temperatures_k(m)) if m.rate else ln_own(m) for m in moving}
    for reaction, a in merged.items():
        mechanism.set_nominal_a(reaction, a)
    determinations = {
        m.row: Determination(m.table_row, RatePart(-m.row), np.zeros(3), is_used=False)
        for m in lenders
    }
    for match in used + superseded:
        determinations[match.row] = Determination(
            match.table_row, match.part, np.zeros(3), is_used=match.kind == USED
        )
    for match in moving:
        determinations[match.row] = _fit_perturbation(match, ln_k_of_row[match.row] - ln_own(match))
    return [determinations[row] for row in sorted(determinations)], merged
