"""The result of `datafree constrain`, which `constraint.json` holds, and its summary in words."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, computed_field
from scipy.special import ndtri

from datafree.kinetics.measurements.series import LeftOut, Series
from datafree.kinetics.outputs import CONSTRAINT
from datafree.kinetics.propagation.constraint import Constraint, ConstraintRecord
from datafree.kinetics.propagation.results import Number
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.results import write_rows
from datafree.support.files import write_csv, write_json

MOST_LISTED = 8
Z = float(ndtri(0.95))  # the half-width of a 90% band, in sds
PRINTED = 1e-3  # No value is printed more finely, so a 0 lies on the band of a trace.


class PointBands(BaseModel):
    """The prior's and the posterior's prediction of one measured point, each with its sd.

    Values are in SI units, and sds are of ln(value + floor).
    """

    prior: Number
    prior_sd: Number
    posterior: Number  # with the discrepancy, as its sd is
    posterior_sd: Number
    discrepancy_factor: Number = None  # `posterior` over `optimised`
    optimised: Number = None  # simulated with the posterior's mean rates
    floor: float = 0.0  # of a mole fraction's error

    def holds(self, value: float) -> bool:
        """Whether a measured value lies inside the posterior's 90% band at this point."""
        if self.posterior is None or self.posterior_sd is None:
            return False
        miss = math.log((value + self.floor) / (self.posterior + self.floor))
        return abs(miss) <= Z * self.posterior_sd + PRINTED


class ComparedSeries(Series):
    """A measured series, with the mechanism's predictions at each of its points."""

    comparisons: list[PointBands]


class Validation(BaseModel):
    """How well some observations are predicted without their own source."""

    observations: int
    held_50: float  # the fractions that lie inside these bands, which include the errors
    held_90: float
    median_error: Number  # of ln(value); a correlation's coefficients have none
    prior_median_error: Number


class ValidatedSource(Validation):
    """One source's cross-validation: how its measurements compare with the others' prediction."""

    source: str
    kind: str
    ratio: float  # its values over what the others predict, on average
    ratio_low: float  # 5% and 95% of that ratio, for a source that agrees
    ratio_high: float
    p_value: float
    disagrees: bool


class MovedRate(BaseModel):
    """How the measurements changed one rate coefficient, at the result's `reference_k`."""

    reaction: str
    factor: float  # the posterior's k over the prior's
    prior_sd: float  # of ln k
    posterior_sd: float
    sensitivity: float  # of ln(value) to ln k: the largest in size at any point

    @property
    def shift_sds(self) -> float:
        """The change of ln k, in the prior's standard deviations."""
        return math.log(self.factor) / self.prior_sd


class Constrained(ConstraintRecord):
    """The content of `constraint.json`: the verdict, the rates, and the fit to the measurements."""

    reasons: list[str]  # why there is no posterior
    steps: int
    check_shifts: list[float]  # how far each check moved the predictions, in their sds
    effective_size: float  # the least, of the sampler's coefficients
    validation: Validation
    sources: list[ValidatedSource]
    reference_k: float
    rates: list[MovedRate]  # every uncertain one, those that changed most first
    series: list[ComparedSeries]
    left_out: list[LeftOut]
    provenance: dict[str, Any]

    @property
    def compared(self) -> list[tuple[float, PointBands]]:
        """The value and the predicted bands of each measured point that was used.

        Points that only stand for a published correlation are left out.
        """
        return [
            (point.value, bands)
            for each in self.series
            for point, bands in zip(each.points, each.comparisons, strict=True)
            if not each.projection and bands.posterior is not None
        ]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def points_on_band(self) -> int:
        """How many of the measured points lie inside the constrained 90% band."""
        return sum(bands.holds(value) for value, bands in self.compared)

    @property
    def findings(self) -> list[str]:
        """Sentences on how well the constrained mechanism fits the measurements."""
        found = [self.discrepancy.finding] if self.discrepancy else []
        if count := len(self.compared):
            found.append(
                f"{self.points_on_band} of {count} measured points lie on the constrained 90% band,"
                " which leaves out their own errors."
            )
        return found


POINT_COLUMNS = ("source", "series", "where", "T_K", "P_Pa", "measured", *PointBands.model_fields)
POINT_COLUMNS += ("species", "time_s")


def write_results(
    folder: Path, rows: list[RateRow], result: Constrained, constraint: Constraint
) -> None:
    """Write the files of `datafree constrain`: its result, posterior, rates and fitted points."""
    result_file, arrays_file, rates_file, points_file = (folder / name for name in CONSTRAINT)
    lines = (
        [
            each.source,
            each.name,
            p.where,
            p.temperature_k,
            p.pressure_pa,
            p.value,
            *dict(c).values(),
            p.species,
            p.time_s or None,
        ]
        for each in result.series
        for p, c in zip(each.points, each.comparisons, strict=True)
    )
    write_csv(points_file, POINT_COLUMNS, lines)
    write_rows(rates_file, rows, [], result.provenance)
    constraint.write(arrays_file)
    write_json(result_file, result.model_dump())


def describe(result: Constrained) -> str:
    """The summary of a calibration that the terminal shows."""
    correlations = sum(bool(each.projection) for each in result.series)
    counts = {"point": len(result.compared), "correlation": correlations}
    used = " and ".join(f"{n} {name}{'s' if n > 1 else ''}" for name, n in counts.items() if n)
    sources = len({each.source for each in result.sources})
    lines = [f"Verdict: {result.verdict}", *(result.reasons or result.findings), ""]
    lines.append(f"Used:     {used}, from {sources} {'sources' if sources > 1 else 'source'}")
    # In a reason, the text after a colon is particular to one point.
    reasons = Counter(each.reason.partition(": ")[0] for each in result.left_out)
    lines += [f"Left out: {n} × {why}" for why, n in reasons.most_common(MOST_LISTED)]
    if result.verdict != "consistent":
        return "\n".join(lines)

    checked = result.validation
    lines.append(
        f"Without their own source, {checked.held_90:.0%} lie inside the 90% band, and"
        f" {checked.held_50:.0%} inside the 50% band."
    )
    width = max(len(rate.reaction) for rate in result.rates[:MOST_LISTED])
    lines += ["", f"{f'at {result.reference_k:.0f} K':{width}}  k over the prior's  sd of ln k"]
    lines += [
        f"{r.reaction:{width}}  {r.factor:18.2f}  {r.prior_sd:.2f} to {r.posterior_sd:.2f}"
        for r in result.rates[:MOST_LISTED]
    ]
    return "\n".join([*lines, "", *(f"Note: {note}" for note in result.notes)]).rstrip()
