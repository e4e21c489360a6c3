"""A study's result as types. `posterior.json` is written from them, and read into them.

A field is a key of the file: see `docs/reference/results.md`. A field with a default is
optional: it is written only if it was set, so a new key is one new field with a default. A number
that is not finite is NaN here, and null in the file.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from datafree.experiment.families import FAMILIES, Family
from datafree.support.arrays import Flags, Floats
from datafree.support.files import plain
from datafree.support.moments import LEVELS, describe
from datafree.support.randomness import stream

FORMAT = 1
INTERVAL_LEVELS = (0.05, 0.5, 0.95)


def _array(given: Any) -> Floats:
    try:
        values = np.array(given, float)
    except TypeError:
        raise ValueError("expected numbers") from None
    return np.where(np.isfinite(values), values, np.nan)


Array = Annotated[Floats, PlainValidator(_array), PlainSerializer(np.ndarray.tolist)]
Number = Annotated[float, PlainValidator(lambda given: _array(given).item())]
Quantiles = dict[str, Array]  # by level, such as "0.05"
VerdictName = Literal["consistent", "inconsistent", "unconverged"]
EMPTY = np.empty(0)


def by_level(rows: Floats) -> Quantiles:
    """From a row for each of the `INTERVAL_LEVELS`."""
    return dict(zip(map(str, INTERVAL_LEVELS), rows, strict=True))


def interval(quantiles: Quantiles) -> Floats:
    """(3, …): the 5%, 50% and 95% points."""
    return np.array([quantiles[str(level)] for level in INTERVAL_LEVELS])


class ResultPart(BaseModel):
    """Keys that another version wrote, and this one does not know, are kept."""

    model_config = ConfigDict(
        extra="allow", validate_assignment=True, validate_by_name=True, defer_build=True
    )


class ExperimentDescription(ResultPart):
    """The experiment as it was understood, in words."""

    model: str
    inputs: list[str]
    points: str
    family: str = "least_squares"
    noise: str | None = None
    presumed: list[str]


class SummaryCheck(ResultPart):
    """A published number, beside what the sampled data sets give for it."""

    experiment: str | None = None
    of: str
    summary: str
    published: Number
    achieved: Number
    agrees: bool | None
    low: Number = np.nan
    high: Number = np.nan
    pooled: Number = np.nan


class QuantityMixing(ResultPart):
    quantity: str
    r_hat: Number
    effective_size: Number
    mixed: bool


class MonteCarloError(ResultPart):
    quantity: str
    error: Number
    limit: Number


class SurrogateAccuracy(ResultPart):
    order: int
    runs: int
    error_over_noise: Number


class SamplerAdaptations(ResultPart):
    effort: int
    unbent: bool = False
    tempered_share: Number = 0.0
    steered: bool = False
    unfit_share: Number = 0.0


class Diagnostics(ResultPart):
    r_hat: Number = np.nan
    effective_size: Number = np.nan
    combination_effective_size: Number = np.nan
    mixing: list[QuantityMixing] = []
    design_errors: list[MonteCarloError] = []
    data_sets: int = 0
    designs: int = 0
    acceptance: Number = np.nan
    importance_share: Number = np.nan
    distance_from_ordinary: Number = np.nan
    bounds: list[str] = []
    prior: str | None = None
    surrogate: SurrogateAccuracy | None = None
    adaptations: SamplerAdaptations | None = None


class NoisePosterior(ResultPart):
    form: str
    parameters: list[str]
    mean: Array
    sd: Array
    quantiles: Quantiles


class NoiseDraws(ResultPart):
    """What a new measurement needs. Each draw goes with that row of the samples."""

    nuisance: Array  # the family's, such as ln σ
    shares: Array  # of the noise that follows the signal: one for each draw, or one for all
    level: Number


class BandWidthRange(ResultPart):
    low: Number
    high: Number


class ResidualSdRange(ResultPart):
    low: Number
    median: Number
    high: Number


class Openness(ResultPart):
    """How far the published numbers pin the band down."""

    band_width: BandWidthRange
    widening_by_rounding: Number = 1.0
    widening_by_doubt: Number = 1.0  # of `band_width` at each end, for bars that are not ordinary
    digits_wanted: dict[str, int] = {}
    residual_sd: ResidualSdRange | None = None
    most_useful: str | None = None


class FitCorrelation(ResultPart):
    mean: Array
    low: Array
    high: Array


class NormalForm(ResultPart):
    """The posterior as a normal distribution, on the scale where that form holds best."""

    parameters: list[str]  # each is a parameter's name, or `log(name)`
    mean: Array
    covariance: Array


class Alternative(ResultPart):
    """The posterior in brief, under another presumption."""

    mean: Array
    sd: Array
    correlation: Array


class AtCount(Alternative):
    points: int
    weight: Number


class Sensitivity(ResultPart):
    points: list[AtCount] = []
    pooling: dict[str, Alternative | None] = {}  # None if a rule's pool is not resolved


class Transect(ResultPart):
    """Places along one input, with the others held."""

    input: str
    log_spaced: bool
    x: Array
    others: dict[str, Number]
    variables: list[str] = []  # one for each category, whose number is then its `x`
    categories: list[str] = []

    @property
    def is_binary(self) -> bool:
        return not self.categories and np.array_equal(self.x, [0, 1])

    def places(self, inputs: list[str]) -> Floats:
        """(points, inputs)."""
        own = dict(zip(self.variables, np.eye(len(self.x)), strict=False))
        known = self.others | (own if len(own) > 1 else {})
        columns = [known.get(name, self.x) for name in inputs]
        return np.column_stack(np.broadcast_arrays(*columns))


class PredictionBand(Transect):
    at_levels: bool = False
    joint: Quantiles
    independent: Quantiles


class Baseline(ResultPart):
    """What the printed model lacks of the linear predictor: an intercept that was not printed, or
    minus the mean subject's predictor. Given the parameters θ, it is normal about a + b · θ."""

    constant: Number
    slopes: Array
    sd: Number

    def given(self, samples: Floats) -> Floats:
        """A draw for each row of `samples` (n, p)."""
        normal = stream(0, "baseline").standard_normal(len(samples))
        return self.constant + samples @ self.slopes + self.sd * normal


class Effect(ResultPart):
    """On the scale of the fit, with its 95% interval."""

    value: Number
    standard_error: Number
    low: Number
    high: Number


class Contrast(Effect):
    category: str
    against: str


class CategoryContrasts(ResultPart):
    input: str
    categories: list[str]
    reference: str
    ratio: str | None  # what a contrast's exponential is called
    pairs: list[Contrast]
    doses: list[float] = []
    trend: Effect | None = None  # for each unit of dose

    @property
    def against_reference(self) -> list[Contrast]:
        return [each for each in self.pairs if each.against == self.reference]


class Lifetimes(ResultPart):
    """In the study's unit of time. One that is infinite is NaN."""

    median: Effect
    restricted_mean: Effect
    mean: Effect


class ArmSurvival(Lifetimes):
    name: str
    survival: Quantiles
    hazard: Quantiles
    difference: Lifetimes | None = None  # from the first arm


class SurvivalSummary(ResultPart):
    time: str
    follow_up: Number
    horizon: Number
    times: Array
    arms: list[ArmSurvival]


class ShownDataSets(ResultPart):
    x: list[Array]  # each (points, inputs)
    y: list[Array]


class Provenance(ResultPart):
    settings: dict[str, Any] = {}  # the study as it was written, with its defaults
    datafree: str = ""
    source_digest: str = ""
    python: str = ""
    libraries: dict[str, str] = {}


class Posterior(ResultPart):
    """One experiment's result. Only a `consistent` one has `mean` and what follows it."""

    format: int
    verdict: VerdictName
    reasons: list[str] = []
    unusual: bool = False  # whether the published numbers are very improbable for the stated fit
    likely_causes: list[str] = []  # where they are, or where the stated range was widened
    notes: list[str] = []
    parameters: list[str]
    experiment: ExperimentDescription | None = None
    summaries: list[SummaryCheck] = []
    diagnostics: Diagnostics = Field(default_factory=Diagnostics)
    provenance: Provenance = Field(default_factory=Provenance)

    mean: Array = EMPTY
    sd: Array = EMPTY
    quantiles: Quantiles = {}
    covariance: Array = EMPTY
    correlation: Array = EMPTY
    normal_form: NormalForm | None = None
    noise: NoisePosterior | None = None
    noise_draws: NoiseDraws | None = None
    open: Openness | None = None
    fit_correlation: FitCorrelation | None = None
    fit_covariance: Array | None = None
    even_design_correlation: Array | None = None
    sensitivity: Sensitivity = Field(default_factory=Sensitivity)
    baseline: Baseline | None = None
    survival: SurvivalSummary | None = None
    coefficients: list[str] = []
    contrasts: list[CategoryContrasts] = []
    inputs: list[str] = []
    labels: dict[str, str] = {}
    output: str | None = None
    bands: list[PredictionBand] = []
    published_points: Array = EMPTY  # (rows, inputs + 3): x, y and the ends of its bar
    data_sets: ShownDataSets | None = None

    @property
    def is_consistent(self) -> bool:
        return self.verdict == "consistent"

    @property
    def family(self) -> Family:
        return FAMILIES[self.experiment.family if self.experiment else "least_squares"]()

    @property
    def is_regression(self) -> bool:
        """Whether it came from designs alone, with no data sets."""
        return bool(self.diagnostics.designs and not self.diagnostics.data_sets)

    @property
    def ratio(self) -> str | None:
        """What a coefficient's exponential is called."""
        return self.family.ratio

    @property
    def outcome(self) -> str:
        """The title of an axis of predictions."""
        return self.output or self.family.outcome

    @property
    def drawn_bands(self) -> list[PredictionBand]:
        """An input of 0 and 1 has only its coefficient to show."""
        return [band for band in self.bands if not band.is_binary]

    def title_of(self, name: str) -> str:
        """Of an input's axis."""
        return self.labels.get(name, name)

    def set_moments(
        self, values: Floats, weights: Floats, levels: Sequence[float] = LEVELS
    ) -> None:
        """From `mean` to `correlation`, as those of `values` (parameters, points)."""
        for field, value in describe(values, weights, levels).items():
            setattr(self, field, value)

    def withhold_sd(self, undetermined: Flags) -> None:
        self.sd[undetermined] = np.nan
        self.covariance[undetermined] = np.nan
        self.covariance[:, undetermined] = np.nan

    def as_json(self) -> dict[str, Any]:
        """What `posterior.json` holds."""
        content: dict[str, Any] = plain(self.model_dump(exclude_unset=True, by_alias=True))
        return content


class ComparedBand(Transect):
    family: str  # alike for experiments that measured one curve
    relative: bool
    own: Quantiles
    combined: Quantiles


class Recoding(ResultPart):
    """How an experiment's levels were rewritten in the parameters that it shares, its `fitted`."""

    matrix: Array  # (its own parameters, fitted): each of the first is this sum of the second
    quantiles: Quantiles  # of the fitted ones, from this experiment alone


class ExperimentComparison(ResultPart):
    """How an experiment stands to the combination."""

    fitted: list[str]
    systematic: str
    p_value: Number
    disagrees: bool
    offset: Quantiles | None
    offset_is_relative: bool
    band: ComparedBand
    without: Quantiles = {}
    recoding: Recoding | None = None


class SystematicScales(ResultPart):
    offset: Quantiles
    tilt: Quantiles
    prior: dict[str, Number]
    unit: float | None = None
    # The shortest intervals that hold 90% of each scale.
    offset_interval: Array = EMPTY
    tilt_interval: Array = EMPTY


class BorrowedValue(ResultPart):
    by: str
    parameter: str
    value: Number
    lender: str | None = None
    uncertain_through: Annotated[list[str], Field(alias="from")]
    in_bars: bool


class StatedPrior(ResultPart):
    mean: Number
    sd: Number
    logarithmic: bool


class CombinedPosterior(Posterior):
    """The result of several experiments, or of one with priors or borrowed parameters."""

    comparison: dict[str, ExperimentComparison] = {}
    systematic: SystematicScales | None = None
    borrowed: list[BorrowedValue] = []
    priors: dict[str, StatedPrior] = {}
    experiments: dict[str, Posterior] = {}

    @property
    def ratio(self) -> str | None:
        names = {each.ratio for each in self.experiments.values()}
        return None if None in names else " or ".join(sorted(map(str, names)))


def posterior_from(content: dict[str, Any]) -> Posterior:
    """The inverse of `as_json`."""
    return (CombinedPosterior if "experiments" in content else Posterior).model_validate(content)
