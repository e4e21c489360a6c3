"""The result of a propagation, which `delays.json` holds, and its summary in a few lines."""

import math
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, model_validator

from datafree.kinetics.measurements.series import LeftOut
from datafree.kinetics.propagation.conditions import MOST_SAMPLES
from datafree.kinetics.propagation.discrepancy import Discrepancy
from datafree.kinetics.units import to_si
from datafree.support.files import read_json
from datafree.support.formatting import second_digit_place


class Observed(NamedTuple):
    """How one observable is named in reports and tables."""

    title: str
    unit: str  # SI
    column: str  # in `delays.csv`


OBSERVED = {
    "ignition_delay": Observed("Ignition delay", "s", "delay_s"),
    "flame_speed": Observed("Flame speed", "m/s", "speed_m_s"),
    "mole_fraction": Observed("Mole fraction", "", "mole_fraction"),
}
MOST_SHOWN = 8
# A row's k this many times the mechanism's, or the reverse, is likelier a slip than a finding.
SUSPECT_RATIO = 30
# A row this many of its own sds from the combined curve contradicts the others.
CONFLICT_SIGMAS = 3
# A row that removes less of the variance than this narrows a band by under 5%.
WORTH_A_ROW = 0.1
# An end is rough if its Monte Carlo error exceeds this fraction of its band's width, in ln(value).
ROUGH_END = 0.05
# A band narrower than this in ln(value), such as an equilibrium's, calls for no advice.
LEAST_WIDTH = 0.02


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# None where simulations failed, or where there is no variance to divide.
Number = Annotated[float | None, AfterValidator(_finite)]


def _in_si(name: str) -> Any:
    """A field that is also read from the key `<name>_s`, as a file of format 1 may name a delay."""
    return Field(validation_alias=AliasChoices(name, f"{name}_s"))


class BandErrors(BaseModel):
    """The Monte Carlo standard errors of a band's numbers, on the logarithmic scale."""

    low: Number = None
    median: Number = None
    high: Number = None
    sd_ln: Number = None


class PredictedBand(BaseModel):
    """One output's 5%, 50% and 95% quantiles in SI units, and the sd of its logarithm."""

    low: Number = _in_si("low")
    median: Number = _in_si("median")
    high: Number = _in_si("high")
    sd_ln: Number
    monte_carlo_error: BandErrors = BandErrors()
    failed: int
    first_order_sd_ln: Number
    shares: list[Number]  # of the variance, for each row that is used

    @property
    def width_ln(self) -> float:
        """The band's width in ln(value), or 0 if there is no band."""
        return math.log(self.high / self.low) if self.low and self.high else 0.0


# Constrained rates have no band of the fits alone, nor one with independent bars.
NO_BAND = PredictedBand(
    low=None, median=None, high=None, sd_ln=None, failed=0, first_order_sd_ln=None, shares=[]
)


class VarianceBudget(BaseModel):
    """The fractions of one output's first-order variance that come from each origin."""

    fits: Number  # the fits' own bars
    laboratories: Number = 0.0  # their systematic errors
    evaluated: Number = 0.0  # the rows that give an overall factor
    presumed: Number = 0.0  # the rates without a row


class PredictedState(BaseModel):
    """One simulated output: its case, its central values, its bands and its variance budget."""

    temperature_k: float
    pressure_pa: float
    time_s: float | None = None  # in a profile
    residence_time_s: float | None = None  # of a stirred reactor
    species: str | None = None
    compressed_k: float | None = None  # at the end of a rapid compression
    compressed_pa: float | None = None
    history_ends_s: float | None = None  # the last time of a volume history
    mixture: str | None = None  # where a run has several
    equivalence_ratio: float | None = None
    # A measurement's. The value is `correlated` if it lies on a published correlation.
    source: str | None = None
    series: str | None = None
    where: str | None = None
    measured: float | None = None
    measured_sd: float | None = None  # as it was stated
    correlated: float | None = None
    original: Number = _in_si("original")  # with the mechanism's own rates
    published: Number = _in_si("published")  # with the rows'
    discrepancy_factor: Number = None  # exp of the mean δ, which `joint` has and `published` lacks
    rows_outside_range: list[int]
    joint: PredictedBand
    independent: PredictedBand
    fits_only: PredictedBand
    prior: PredictedBand | None = None  # if `joint` is constrained
    budget: VarianceBudget

    @model_validator(mode="before")
    @classmethod
    def _of_the_fits_alone(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Fill in defaults for a stored prediction that does not split its variance by origin.

        All of its uncertainty is then put down to the published fits' bars.
        """
        return {"fits_only": given.get("joint"), "budget": {"fits": 1.0}} | given

    @property
    def cells(self) -> dict[str, str | float | None]:
        """This prediction as a table's row: its case, values, bands and shares of variance."""
        plain = self.model_dump(exclude_unset=True).items()
        cells = {key: cell for key, cell in plain if not isinstance(cell, dict | list)}
        for name in ("joint", "prior") if self.prior else ("joint", "independent", "fits_only"):
            numbers = getattr(self, name).model_dump(include={"low", "median", "high", "sd_ln"})
            cells |= {f"{name}_{key}": number for key, number in numbers.items()}
        return cells if self.prior else cells | dict(self.budget)


class RankedReaction(BaseModel):
    """One uncertain rate, with its fraction of the variance and its sensitivity in each state."""

    reaction: str
    rows: list[int]
    largest_share: float
    shares: list[Number]  # of the variance, in each state
    sensitivities: list[Number]  # of ln(value) to ln A


class MatchedRow(BaseModel):
    """What became of a row of the table. It is a line of `matches.csv` too."""

    row: int
    reaction: str
    source: str
    match: str  # `used`, or why it is not
    mechanism_reaction: str | None
    detail: str | None
    k_over_own_low: Number = None
    k_over_own_high: Number = None


class UsedRow(BaseModel):
    """A row that perturbs the mechanism, compared with it and with its reaction's other rows."""

    row: int
    reaction: str  # as the mechanism writes it
    applies_to: str = ""
    source: str
    status: str
    reason: str
    detail: str | None = ""
    range_k: tuple[float, float] | None
    k_over_own: tuple[Number, Number] = (None, None)  # the least and the most in its range
    combined_with: list[int] = []
    borrowed_from: int | None = None
    offset_ln: float = 0.0  # its ln k less the combined one, in the middle of its range
    own_sd_ln: float = math.nan
    # The prior's 90% bound on its laboratory's error in mid-range, if it has one but states none.
    presumed_factor: Number = None

    @property
    def ratio(self) -> str:
        """The range of the published k divided by the mechanism's, as text like `0.8 to 1.3`."""
        ends = dict.fromkeys(f"{end:.3g}" for end in self.k_over_own if end is not None)
        return " to ".join(ends)


class SkeletonUse(BaseModel):
    """How much of a mechanism its samples were simulated with, and what the whole said of that."""

    reactions: int  # of the whole mechanism
    simulated: int  # in the median case
    largest_miss: float  # of ln(value), in any check of a skeleton that was kept


class RankedCandidate(BaseModel):
    """A measurement that could be made, and how far it would narrow the predictions' bands.

    It is a line of `candidates.csv` too. A narrowing is the fraction by which a band's width in
    ln(value) would shrink.
    """

    where: str
    narrowing: Number = None  # the mean over the predictions, if it comes out as expected
    narrowing_over_outcomes: Number = None  # and over all that it may give
    largest_narrowing: Number = None
    most_narrowed: str = ""  # the prediction that has the largest
    source: str
    observable: str = ""
    temperature_k: float | None = None
    pressure_pa: float | None = None
    compressed_k: float | None = None
    mixture: str = ""
    species: str = ""
    time_s: float | None = None
    expected: Number = None  # with the central rates, in SI units
    failure: str = ""


class ShownUnit(NamedTuple):
    """A unit's name, and its size in SI units."""

    name: str
    si: float

    @classmethod
    def of(cls, name: str, si: str) -> Self:
        """The unit that a user wrote as `name`, with its size in the SI unit `si`."""
        return cls(name.replace("us", "µs"), to_si(1.0, name, si))


class ShownUnits(BaseModel):
    """The units in which the report and the terminal show numbers."""

    pressure: ShownUnit = ShownUnit("bar", 1e5)
    value: ShownUnit | None = None  # None is SI
    time: ShownUnit = ShownUnit("µs", 1e-6)


class Delays(BaseModel):
    """The content of `delays.json`: a propagation's bands, for delays or any other observable.

    The defaults are for keys that a file of format 1 may lack.
    """

    format: Literal[1]
    observable: str = "ignition_delay"
    unit: str = "s"
    samples: int
    integrations: int
    failed: int
    failures: dict[str, int]
    presumed_reactions: int = 0
    used: list[UsedRow]
    states: list[PredictedState]
    reactions: list[RankedReaction] = []
    need_a_row: list[RankedReaction] = []
    matches: list[MatchedRow]
    left_out: list[LeftOut] = []  # of the measurements
    skeletons: SkeletonUse | None = None
    candidates: list[RankedCandidate] = []  # the best first
    discrepancy: Discrepancy | None = None  # of constrained rates
    notes: list[str] = []  # of `constrain`
    shown_units: ShownUnits = ShownUnits()
    provenance: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate(read_json(path))

    @property
    def content(self) -> dict[str, Any]:
        """The result as plain data, with the keys that `delays.json` has."""
        return self.model_dump(mode="json", exclude_unset=True)

    @property
    def value_unit(self) -> ShownUnit:
        """The unit in which the observable is shown."""
        return self.shown_units.value or ShownUnit(self.unit, 1.0)

    @property
    def worth_a_row(self) -> list[RankedReaction]:
        """The reactions without a row that cause enough of some band's variance to matter."""
        return [each for each in self.need_a_row if each.largest_share >= WORTH_A_ROW]

    @property
    def trusts_precision(self) -> bool:
        """Whether published rates' bars were taken as their whole error, with no systematic one."""
        return self.provenance["settings"].get("systematic", "none") == "none"


def from_constraint(results: Delays) -> list[str]:
    """Sentences on what `constrain` found, which the reader of a band must know."""
    found = []
    if results.discrepancy and results.discrepancy.reported:
        found.append(
            f"{results.discrepancy.finding} The central rates' values, delays.csv and the written"
            " mechanisms leave it out."
        )
    return found + [f"Note from constrain: {note}" for note in results.notes]


def warnings(results: Delays) -> list[str]:
    """Warnings on published rates that are far from the mechanism's, or that are in conflict.

    A rate may conflict with others for its reaction, or have bars that no fit gives. A band may
    also outlast its volume history.
    """
    found = []
    for used in results.used:
        low, high = used.k_over_own
        if low is not None and (high is None or high > SUSPECT_RATIO or low < 1 / SUSPECT_RATIO):
            found.append(
                f"Row {used.row}'s k is {used.ratio} times the mechanism's own;"
                " check its A, n, T0 and units."
            )
    conflicting = [
        str(used.row)
        for used in results.used
        if used.combined_with and abs(used.offset_ln) > CONFLICT_SIGMAS * used.own_sd_ln
    ]
    if conflicting and results.trusts_precision:
        found.append(
            f"Rows that contradict the others for their reaction: {', '.join(conflicting)}."
            " With `systematic: none`, the band is too narrow."
        )
    if widest := [str(used.row) for used in results.used if used.status == "inconsistent"]:
        found.append(f"Inconsistent rows, used at their bars' widest reading: {', '.join(widest)}.")
    is_delay = results.observable == "ignition_delay"
    if late := sum(
        is_delay and (each.joint.high or 0) > (each.history_ends_s or math.inf)
        for each in results.states
    ):
        found.append(
            f"Bands that pass the end of their volume history: {late}. The volume is held from"
            " there on, so a machine that goes on losing heat would ignite later still."
        )
    return found


def error_text(error_ln: float | None) -> str:
    """An error of ln(value) as a percentage of the value, or as a factor if it is large."""
    if error_ln is None:
        return "–"
    return f"±{100 * error_ln:.2g}%" if error_ln < 0.25 else f"×/÷{math.exp(error_ln):.2g}"


def rounded(value: float, error_ln: float | None = None, most: int = 4) -> str:
    """A value with up to `most` digits, which stop at the second of its Monte Carlo error."""
    digits = most
    if error_ln:
        known = 2 + second_digit_place(value) - second_digit_place(value * error_ln)
        digits = min(max(known, 2), most)
    return f"{float(f'{value:.{digits}g}'):g}"


def span(band: PredictedBand, unit: float, most: int = 4) -> str:
    """A band as the text `low to high`, with its ends divided by `unit`, or else `none`."""
    if not (band.low and band.high):
        return "none"
    errors = band.monte_carlo_error
    ends = (band.low, errors.low), (band.high, errors.high)
    return " to ".join(rounded(end / unit, error, most) for end, error in ends)


def _more_samples(results: Delays) -> list[str]:
    """Advice on how many samples to take, if the Monte Carlo error of a band's end is large."""
    rough = []
    for band in (each.joint for each in results.states if each.joint.width_ln > LEAST_WIDTH):
        error = max(band.monte_carlo_error.low or 0, band.monte_carlo_error.high or 0)
        if error > ROUGH_END * band.width_ln:
            rough.append((error, error / (ROUGH_END * band.width_ln)))
    if not rough:
        return []
    errors, excesses = zip(*rough, strict=True)
    needed = results.samples * max(excesses) ** 2
    step = 10 ** math.floor(math.log10(needed))
    return [
        f"Too few samples for {len(rough)} of {len(results.states)} bands: an end's Monte Carlo"
        f" error is up to {error_text(max(errors))}. Set `samples` to"
        f" {min(step * math.ceil(needed / step), MOST_SAMPLES)} or so."
    ]


def _presumed_shares(results: Delays, state: PredictedState) -> dict[int, float]:
    """The share of a prediction's variance from each presumed laboratory error, by its row."""
    shares = zip(results.used, state.joint.shares, state.fits_only.shares, strict=False)
    return {
        used.row: (whole or 0) - (of_fits or 0) * (state.budget.fits or 0)
        for used, whole, of_fits in shares
        if used.presumed_factor
    }


def _state_systematic(results: Delays) -> list[str]:
    """Advice to state the laboratories' errors, if presumed ones make most of a band's variance."""
    states = (each for each in results.states if each.joint.width_ln > LEAST_WIDTH)
    by_state = (_presumed_shares(results, each) for each in states)
    shares = max(by_state, key=lambda each: sum(each.values()), default={})
    if sum(shares.values()) <= 0.5:
        return []
    first = max(results.used, key=lambda used: shares.get(used.row, 0))
    rivals = ", before it meets its rivals" if first.combined_with else ""
    return [
        f"Presumed laboratory errors make up to {sum(shares.values()):.0%} of the variance."
        f" Row {first.row} counts most: whatever its bars, it is presumed good only to a factor of"
        f" {first.presumed_factor:.2g} (90%, in mid-range{rivals}). Give the authors' own"
        " estimates in the table's column `systematic`."
    ]


def advice(results: Delays) -> list[str]:
    """Sentences on what to change before quoting a band: its samples, or its presumed errors."""
    return _more_samples(results) + _state_systematic(results)


def comparison(results: Delays) -> list[str]:
    """Sentences on how many measurements lie inside the bands, and how many were left out.

    A point whose samples failed has no band to lie in.
    """
    found = []
    points = [each for each in results.states if each.measured is not None]
    for name in ("joint", "prior") if results.states[0].prior else ("joint",):
        bands = [(each.measured, getattr(each, name)) for each in points]
        if inside := [band.low <= value <= band.high for value, band in bands if band.low]:
            without = len(bands) - len(inside)
            rest = f"; {without} more have no band" if without else ""
            which = "prior band" if name == "prior" else "band"
            found.append(
                f"{sum(inside)} of {len(inside)} measurements ({sum(inside) / len(inside):.0%}) lie"
                f" inside the {which}, which leaves out their own errors{rest}."
            )
    if results.left_out:
        first = results.left_out[0]
        found.append(
            f"Measurements left out: {len(results.left_out)}. The first is {first.where}:"
            f" {first.reason}"
        )
    return found


def _some(rows: list[int]) -> str:
    """A list of row numbers as short text for the terminal: the first few, and how many more."""
    rest = len(rows) - MOST_SHOWN
    return ", ".join(map(str, rows[:MOST_SHOWN])) + (f" and {rest} more" if rest > 0 else "")


def _bands(results: Delays) -> list[str]:
    """The lines of the terminal's table of bands, without the predictions at measured points."""
    line = "{:>6} {:>8}{}  {:<24}{:<24}{:<19}{}".format
    name, si = results.value_unit
    unit = f" ({name})" if name else ""
    pressure = results.shown_units.pressure
    time = "   time (s)" if results.states[0].time_s else ""
    species = f"  {'species':<10}" if results.states[0].species else ""
    lines = [f"{OBSERVED[results.observable].title}, 5% to 95%{unit}:"]
    header = ("whole band", "fits alone", "fit/lab/eval/pres")
    if results.states[0].prior:
        header = ("constrained", "prior", "")
    lines.append(
        line("T (K)", f"p ({pressure.name})", time + species, *header, "rows outside their range")
    )
    mixture = None
    for state in (each for each in results.states if not each.series):
        if state.mixture != mixture:
            mixture = state.mixture
            ratio = state.equivalence_ratio
            lines.append(f"Equivalence ratio {ratio:g}:" if ratio else f"In {mixture}:")
        initial = f"{state.temperature_k:g}", f"{state.pressure_pa / pressure.si:.4g}"
        spans = span(state.joint, si), span(state.prior or state.fits_only, si)
        fractions = [fraction for _, fraction in state.budget if fraction is not None]
        budget = "/".join(f"{fraction:.0%}" for fraction in fractions)
        outside = _some(state.rows_outside_range)
        when = f"{state.time_s:11.4g}" if time else ""
        when += f"  {state.species:<10}" if species else ""
        lines.append(line(*initial, when, *spans, budget, outside).rstrip())
    return lines


def describe(results: Delays) -> str:
    """The summary of a propagation that the terminal shows."""
    counts = Counter(match.match for match in results.matches)
    uses = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    lines = [*from_constraint(results), f"Rows: {uses or 'none'}"]
    if fits := [used for used in results.used if used.ratio]:
        lines.append("Each row's k over the mechanism's own, in the row's range:")
        lines += [f"{u.row:>6}  {u.ratio:<22}{u.reaction}" for u in fits[:MOST_SHOWN]]
        if len(fits) > MOST_SHOWN:
            lines.append(f"  and {len(fits) - MOST_SHOWN} more, listed in the report")
    if not results.states[0].series:
        lines += _bands(results)
    lines += comparison(results) + advice(results)
    if needed := results.worth_a_row[:3]:
        named = (f"{each.reaction} ({each.largest_share:.0%})" for each in needed)
        lines.append(f"Most in need of a row: {'; '.join(named)}")
    if best := [each for each in results.candidates[:3] if each.narrowing is not None]:
        named = (f"{each.where} ({each.narrowing:.0%})" for each in best)
        lines.append(f"Candidates that would narrow the bands most: {'; '.join(named)}")
    lines += warnings(results)[:MOST_SHOWN]
    what = "flames" if results.observable == "flame_speed" else "integrations"
    lines.append(f"Failed {what}: {results.failed} of {results.integrations}")
    lines += [f"  {count} × {cause}" for cause, count in list(results.failures.items())[:3]]
    return "\n".join(lines)
