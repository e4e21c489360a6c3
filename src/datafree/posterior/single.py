"""The result of one experiment, and its parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from datafree.experiment.family import Family
from datafree.posterior.parts import (
    EMPTY,
    Array,
    Effect,
    Number,
    Quantiles,
    ResultPart,
    VerdictName,
)
from datafree.posterior.survival import SurvivalSummary
from datafree.study.families import family_named
from datafree.support.arrays import Flags, Floats
from datafree.support.files import plain
from datafree.support.moments import LEVELS, describe
from datafree.support.randomness import stream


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


class BandUncertainty(ResultPart):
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
    open: BandUncertainty | None = None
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
        family: Family = family_named(
            self.experiment.family if self.experiment else "least_squares"
        )
        return family

    @property
    def further_tables(self) -> list[list[list[str]]]:
        """The tables that only some kinds of fit have, each as rows of cells."""
        return [self.survival.table()] if self.survival else []

    @property
    def is_from_designs(self) -> bool:
        """Whether it was pooled from designs alone, with no data sets, as a regression's is."""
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
