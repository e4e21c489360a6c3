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
from datafree.support.formatting import with_interval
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
    of: str  # the quantity
    summary: str  # which number of it, such as its value
    published: Number
    achieved: Number  # the mean over the data sets, or the nearest attainable
    agrees: bool | None
    low: Number = np.nan  # with `high`, the 5% and 95% points over the data sets
    high: Number = np.nan
    pooled: Number = np.nan  # the pool's own value


class QuantityMixing(ResultPart):
    """How well the chains mixed in one quantity: its R-hat and its effective sample size."""

    quantity: str
    r_hat: Number
    effective_size: Number
    mixed: bool


class MonteCarloError(ResultPart):
    """The Monte Carlo error of the band's width or of the correlations, and the most allowed."""

    quantity: str
    error: Number
    limit: Number


class SurrogateAccuracy(ResultPart):
    """A surrogate's polynomial order, the model runs that it took, and its rms error."""

    order: int
    runs: int
    error_over_noise: Number


class SamplerAdaptations(ResultPart):
    """What the sampler had to do beyond its usual work for this experiment."""

    effort: int  # how many times the usual work the chains did
    unbent: bool = False  # whether draws followed a curved ridge by randomise-then-optimise
    tempered_share: Number = 0.0  # the fraction of data posteriors with several tempering steps
    steered: bool = False  # whether the residuals' direction was sampled as well as the design
    unfit_share: Number = 0.0  # the fraction of data sets that were left out as their fit failed


class Diagnostics(ResultPart):
    """How the chains ran: their mixing, their Monte Carlo errors and how much they sampled."""

    r_hat: Number = np.nan
    effective_size: Number = np.nan
    combination_effective_size: Number = np.nan
    mixing: list[QuantityMixing] = []
    design_errors: list[MonteCarloError] = []
    data_sets: int = 0
    designs: int = 0
    acceptance: Number = np.nan
    importance_share: Number = np.nan  # the effective fraction of the weighted draws
    distance_from_ordinary: Number = np.nan  # of the bars, from the nearest ordinary design's
    bounds: list[str] = []  # those that shaped the answer
    prior: str | None = None
    surrogate: SurrogateAccuracy | None = None
    adaptations: SamplerAdaptations | None = None


class NoisePosterior(ResultPart):
    """The form of the measurements' noise, and the posterior of its parameters, such as σ."""

    form: str
    parameters: list[str]
    mean: Array
    sd: Array
    quantiles: Quantiles


class NoiseDraws(ResultPart):
    """Posterior draws of the noise, to predict a new measurement. Each goes with a sample's row."""

    nuisance: Array  # the family's, such as ln σ
    shares: Array  # the noise fraction: one for each draw, or one for all
    level: Number  # the size of signal at which the noise is σ, whatever its fraction


class BandWidthRange(ResultPart):
    """The range of the lost fit's band width over the reported one, for nine designs in ten."""

    low: Number
    high: Number


class ResidualSdRange(ResultPart):
    """The 5%, 50% and 95% points, over the designs, of the residual sd that the bars imply."""

    low: Number
    median: Number
    high: Number


class BandUncertainty(ResultPart):
    """How far the published numbers pin the band down."""

    band_width: BandWidthRange
    widening_by_rounding: Number = 1.0
    widening_by_doubt: Number = 1.0  # of `band_width` at each end, for bars that are not ordinary
    digits_wanted: dict[str, int] = {}  # by value, the significant digits that would undo rounding
    residual_sd: ResidualSdRange | None = None
    most_useful: str | None = None  # the further number that would help most


class FitCorrelation(ResultPart):
    """The lost fit's correlation matrix, with each entry's 5% and 95% points over the designs."""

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


class AtSampleSize(Alternative):
    """The posterior in brief at one sample size, with that size's weight in the pool."""

    points: int
    weight: Number


class Sensitivity(ResultPart):
    """How the posterior depends on the sample size and on the rule for pooling."""

    points: list[AtSampleSize] = []
    pooling: dict[str, Alternative | None] = {}  # None if a rule's pool is not resolved


class Transect(ResultPart):
    """Points along one input, with the other inputs held fixed."""

    input: str
    log_spaced: bool
    x: Array
    others: dict[str, Number]
    variables: list[str] = []  # one for each category, whose number is then its `x`
    categories: list[str] = []

    @property
    def is_binary(self) -> bool:
        """Whether the input is a plain 0/1 variable, and not one with named categories."""
        return not self.categories and np.array_equal(self.x, [0, 1])

    def places(self, inputs: list[str]) -> Floats:
        """The rows of inputs (points, inputs) at which a band along one input is evaluated.

        That input runs through its values or its categories, and the others are held fixed. The
        columns follow the names in `inputs`.
        """
        own = dict(zip(self.variables, np.eye(len(self.x)), strict=False))
        known = self.others | (own if len(own) > 1 else {})
        columns = [known.get(name, self.x) for name in inputs]
        return np.column_stack(np.broadcast_arrays(*columns))


class PredictionBand(Transect):
    """The band of the model's prediction along one input.

    `joint` is from the posterior, and `independent` is what independent parameters would give.
    """

    at_levels: bool = False  # whether the input takes only the values in `x`
    joint: Quantiles
    independent: Quantiles


class Baseline(ResultPart):
    """The part of the linear predictor that the printed model lacks.

    It is an intercept that was not printed, or minus the mean subject's predictor. Given the
    parameters θ, it is normal about `constant` + `slopes` · θ.
    """

    constant: Number
    slopes: Array
    sd: Number

    @classmethod
    def of_draws(cls, samples: Floats, baselines: Floats) -> "Baseline":
        """Regress a baseline's draws (draws,) on the parameters' `samples` (p, draws)."""
        means, sds = samples.mean(axis=1), samples.std(axis=1)
        slopes = np.linalg.lstsq((samples.T - means) / sds, baselines - baselines.mean())[0] / sds
        rest = baselines - slopes @ samples
        return cls(constant=rest.mean(), slopes=slopes, sd=rest.std())

    def given(self, samples: Floats) -> Floats:
        """Draw the intercept that a printed regression lacks, given each row of `samples` (n, p).

        It is normal, with a mean that is linear in the parameters. A prediction adds it to the
        printed model's linear predictor.
        """
        normal = stream(0, "baseline").standard_normal(len(samples))
        return self.constant + samples @ self.slopes + self.sd * normal


class AbsoluteRisk(ResultPart):
    """What turns a Cox fit's linear predictor into the risk of an event by the time `t`."""

    t: Number
    log_cumulative_hazard: Baseline  # by that time, of a subject whose printed predictor is zero
    mean_subject: Effect  # the risk, with its standard error and 95% interval

    @staticmethod
    def at(log_cumulative_hazards: Floats) -> Floats:
        """The risk 1 − exp(−H), from the logarithm of the cumulative hazard H."""
        return -np.expm1(-np.exp(np.minimum(log_cumulative_hazards, 30)))

    def table(self) -> list[list[str]]:
        """The cells of a table that gives the mean subject's risk."""
        own = self.mean_subject
        risk = with_interval(own.value, own.low, own.high, as_ratio=False)
        return [["", f"risk by t = {self.t:g} (95%)"], ["the mean subject", risk]]


class SimilarSubjects(ResultPart):
    """How well another cohort's correlations between the inputs suited the published numbers."""

    subjects: int
    # How many times as probable the numbers are for subjects like those, as for any subjects.
    likelihood_ratio: Number
    weight: Number  # the fraction of the designs that start from the cohort's correlations

    def in_words(self) -> str:
        """A sentence for the result's notes."""
        ratio = self.likelihood_ratio
        judged = "suit" if ratio > 3 else "do not suit" if ratio < 1 / 3 else "may suit"
        return (
            f"The {self.subjects:,} similar subjects {judged} the published numbers, with a"
            f" likelihood ratio of {ratio:.2g} against any subjects. They guide {self.weight:.0%}"
            " of the designs."
        )


class Contrast(Effect):
    """The difference in the linear predictor between two categories of one input."""

    category: str
    against: str


class CategoryContrasts(ResultPart):
    """The contrasts between all pairs of an input's categories, and any trend along their doses."""

    input: str
    categories: list[str]
    reference: str
    ratio: str | None  # what a contrast's exponential is called
    pairs: list[Contrast]
    doses: list[float] = []
    trend: Effect | None = None  # for each unit of dose

    @property
    def against_reference(self) -> list[Contrast]:
        """The contrasts that compare a category with the reference category."""
        return [each for each in self.pairs if each.against == self.reference]


class ShownDataSets(ResultPart):
    """A few of the hypothetical data sets, for the report's figures."""

    x: list[Array]  # each (points, inputs)
    y: list[Array]


class Provenance(ResultPart):
    """The settings and the software versions that made a result."""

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
    absolute_risk: AbsoluteRisk | None = None
    similar_subjects: SimilarSubjects | None = None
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
        """The family of the experiment's outcome, or least squares if no experiment is recorded."""
        family: Family = family_named(
            self.experiment.family if self.experiment else "least_squares"
        )
        return family

    @property
    def further_tables(self) -> list[list[list[str]]]:
        """Extra tables for the result's summary, as rows of cells: lifetimes, or a risk."""
        return [each.table() for each in (self.survival, self.absolute_risk) if each]

    @property
    def is_from_designs(self) -> bool:
        """Whether the posterior was pooled from designs with no data sets, as a regression's is."""
        return bool(self.diagnostics.designs and not self.diagnostics.data_sets)

    @property
    def ratio(self) -> str | None:
        """What a coefficient's exponential is called, such as an odds ratio, if it has a name."""
        return self.family.ratio

    @property
    def outcome(self) -> str:
        """The name of what the model predicts, for the title of a figure's axis."""
        return self.output or self.family.outcome

    @property
    def drawn_bands(self) -> list[PredictionBand]:
        """The prediction bands that are worth a figure: all but those along a plain 0/1 input.

        Such an input has only its coefficient to show.
        """
        return [band for band in self.bands if not band.is_binary]

    def title_of(self, name: str) -> str:
        """The title of an input's axis: the study's label for it, or else its name."""
        return self.labels.get(name, name)

    def set_moments(
        self, values: Floats, weights: Floats, levels: Sequence[float] = LEVELS
    ) -> None:
        """Set the mean, sd, quantiles, covariance and correlation from a weighted sample.

        `values` is (parameters, draws), and `levels` are those of the quantiles.
        """
        for field, value in describe(values, weights, levels).items():
            setattr(self, field, value)

    def withhold_sd(self, undetermined: Flags) -> None:
        """Set to NaN the sd and the covariances of each parameter that is `undetermined`."""
        self.sd[undetermined] = np.nan
        self.covariance[undetermined] = np.nan
        self.covariance[:, undetermined] = np.nan

    def as_json(self) -> dict[str, Any]:
        """The content of `posterior.json`: the fields that were set, as plain dicts and lists."""
        content: dict[str, Any] = plain(self.model_dump(exclude_unset=True, by_alias=True))
        return content
