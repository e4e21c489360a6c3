"""One experiment of a study file. `docs/reference/study-file.md` describes every key."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PrivateAttr,
    model_validator,
)
from pydantic.config import JsonDict

from datafree.study.documents import AnyCase, Section, check
from datafree.study.families import family_names
from datafree.study.groups import OTHER_DEPENDENCE, CorrelatedPair, GroupsSpec, check_pairs
from datafree.study.inputs import CountDistribution, Frequency, InputSpec, rising_range
from datafree.study.model import FitModel
from datafree.study.parameters import Bar, Derived, Number, Parameter, with_usual_coverage
from datafree.study.printed import Printed
from datafree.study.priors import StatedCoverage, WrittenSystematic
from datafree.study.regression.coefficient_rows import RegressionTable
from datafree.study.survival_curves import PROGRAMS
from datafree.support.errors import InputError
from datafree.support.files import plain
from datafree.support.transform import Transform

MOST_PARAMETERS = 61  # an intercept, and a slope for each input
MOST_INPUTS = 60
MOST_CORRELATIONS = 500  # that were printed of the inputs: all those of 32
_DEPENDENT_KEYS = re.compile(
    r"robust|cluster|random_|nested|crossed|gee$|sandwich|vcov|cov_type|(standard_)?errors$"
)
LEAST_SIMILAR_SUBJECTS = 10  # fewer say nothing of a correlation
DEFAULT_STEPS = {"predictive": 500, "paper": 5000}


Range = Annotated[tuple[float, float], AfterValidator(rising_range)]
Seed = Annotated[int, Field(ge=0)]
ChainCount = Annotated[int, Field(ge=1, le=10_000)]
Steps = Annotated[int, Field(ge=10, le=1_000_000)]


class TableFile(Section):
    """A table's file, and the headers of those of its columns that have other names than ours."""

    file: str
    columns: dict[str, str] = Field(default={})  # our name for a column: the file's


class TableRead(Section):
    """The rows that `regression` gave, for the result to show. Nothing is inferred from them."""

    title: str
    cells: list[list[str]]  # the first are the headers


class ErrorBars(TableFile):
    """A table of values with error bars, which describe either the data or the fitted curve."""

    describe: Annotated[Literal["data", "fit"], AnyCase]
    coverage: StatedCoverage
    bars: Annotated[Literal["scatter", "mean"], AnyCase] | None = None

    @model_validator(mode="after")
    def _bars_are_on_data(self) -> Self:
        if self.bars and self.describe == "fit":
            raise ValueError("`bars` goes only with describe: data")
        return self


class BaselineSurvival(Section):
    """The chance that a Cox fit's mean subject has had no event by the time `t`."""

    t: PositiveFloat
    value: Number

    @model_validator(mode="after")
    def _is_a_probability(self) -> Self:
        """Check that the survival is a proportion, and not a percentage."""
        if not 0 < self.value.value < 1:
            raise ValueError(f"value: {self.value.value:g} is not a proportion between 0 and 1")
        return self


class SimilarCorrelations(Section):
    """The correlations between the inputs in another cohort, which is all that is kept of it."""

    subjects: Annotated[int, Field(ge=LEAST_SIMILAR_SUBJECTS)]
    pairs: Annotated[list[CorrelatedPair], Field(min_length=1)]


class FitStatistics(Section):
    """The published statistics of the whole fit, on the fit's own scale and with its weights."""

    residual_sd: Bar | None = None
    r_squared: Number | None = None
    adjusted_r_squared: Number | None = None
    events: Annotated[Frequency, PlainValidator(Frequency.parse, int | str)] | None = None
    c_statistic: Number | None = None
    dispersion: Bar | None = None
    theta: Bar | None = None
    chi_squared: Bar | None = None
    reduced_chi_squared: Bar | None = None
    baseline_survival: BaselineSurvival | None = None

    @model_validator(mode="after")
    def _are_in_range(self) -> Self:
        """Check that R² and the c statistic are possible, and that there were events."""
        for key, least in (("r_squared", 0), ("adjusted_r_squared", -1), ("c_statistic", 0)):
            if (number := getattr(self, key)) and not least <= number.value <= 1:
                raise ValueError(f"{key}: {number.value:g} is not between {least} and 1")
        if self.events and not self.events.number.value:
            raise ValueError("events: a fit needs some")
        return self


class ProposalWidths(Section):
    """The widths of the random-walk proposals in the paper's chain over data sets."""

    inputs: PositiveFloat = 0.02  # of each range
    output: PositiveFloat = 1.0  # of the noise at the starting point
    log_noise: PositiveFloat = 0.5


class PaperMethod(Section):
    """The settings of `method: paper`. What is left out is set from the problem's own scales."""

    delta: PositiveFloat = 100.0
    nominal_power: PositiveFloat = 1.0
    burn_in: Annotated[int, Field(ge=0)] | None = None
    widths: ProposalWidths = Field(default_factory=ProposalWidths)
    start_log_noise: float | None = None
    log_noise_bounds: Range | None = None
    solver: Literal["quadrature", "amcmc"] = "quadrature"
    inner_steps: Annotated[int, Field(ge=3000)] = 5000
    inner_variances: list[PositiveFloat] | None = None


NOISE_EXAMPLES = ["additive", "multiplicative", "lognormal", "mixed", "bars"]


def _list_families(schema: JsonDict) -> None:
    """Give the families' names as the examples of the key `family`, in its JSON schema."""
    schema["examples"] = list(family_names())


def _list_or_text(given: Any) -> Any:
    """Read the key `weights`: a list stays one, and anything else becomes text."""
    return given if isinstance(given, list | tuple) else str(given)


def _names_or_count(given: Any) -> Any:
    """Read the key `adjusted_for`: a count or a list stays, and `age, sex` becomes a list."""
    if isinstance(given, str) and not given.strip().isdecimal():
        return [name.strip() for name in given.split(",")]
    return given


def _unknown_as_empty(given: Any) -> Any:
    """Read an input that is given as `unknown` as one with no keys."""
    return {} if str(given).strip().lower() == "unknown" else given


Entry = Annotated[InputSpec, BeforeValidator(_unknown_as_empty, InputSpec | Literal["unknown"])]


class ExperimentSpec(Section):
    """One experiment: the model that was fitted, and all that is known of the data and the fit."""

    title: str | None = None
    family: Annotated[str, AnyCase, Field(json_schema_extra=_list_families)] = "least_squares"
    model: FitModel
    regression: RegressionTable | None = None  # which `study.regression` has made into other keys
    # A survival curve as its program names it, which `study.survival_keys` has made the `model`.
    distribution: str | None = None
    program: Annotated[str, Field(examples=list(PROGRAMS))] | None = None
    table_read: TableRead | None = None
    output: str | None = None
    horizon: PositiveFloat | None = None  # of the restricted mean survival
    entry: Entry | None = None  # when a survival fit's subjects came under observation
    coverage: StatedCoverage | None = None
    adjusted_for: Annotated[NonNegativeInt | list[str], BeforeValidator(_names_or_count)] = 0
    intercept: Annotated[Literal["printed", "unprinted", "none"], AnyCase] | None = None
    inputs: dict[str, InputSpec] = Field(default={})
    layout: Annotated[Literal["unknown", "uniform"], AnyCase] = "unknown"
    noise: Annotated[str, AnyCase, Field(examples=NOISE_EXAMPLES)] = "additive"
    weights: Annotated[list[PositiveFloat] | str, BeforeValidator(_list_or_text)] | None = None
    points: CountDistribution | None = None
    parameters: dict[str, Parameter]
    fit: FitStatistics = Field(default_factory=FitStatistics)
    derived: dict[str, Derived] = Field(default={})
    correlations: list[CorrelatedPair] = Field(default=[])
    # `study.input_correlations` turns a file of these into pairs before they are validated,
    input_correlations: Annotated[
        list[CorrelatedPair],
        Field(max_length=MOST_CORRELATIONS),
        BeforeValidator(lambda given: given, list[CorrelatedPair] | str),
    ] = Field(default=[])
    # and turns the rows of `similar_subjects` into `similar_correlations`.
    similar_subjects: str | dict[str, list[float | str | None]] | None = None
    similar_correlations: SimilarCorrelations | None = None
    groups: GroupsSpec | None = None
    error_bars: ErrorBars | None = None
    data: TableFile | None = None
    method: Annotated[Literal["predictive", "paper"], AnyCase] = "predictive"
    pooling: Annotated[Literal["linear", "logarithmic", "log"], AnyCase] | None = None
    paper: PaperMethod = Field(default_factory=PaperMethod)
    seed: Seed = 0
    chains: ChainCount = 4
    steps: Steps | None = None
    systematic: WrittenSystematic | None = None
    bars_include_borrowed: bool = False

    _source: str = PrivateAttr("study")
    _folder: Path = PrivateAttr(Path())
    _content: dict[str, Any] = PrivateAttr({})
    _files_read: list[str] = PrivateAttr([])

    @model_validator(mode="before")
    @classmethod
    def _refuse_dependent_points(cls, given: Any) -> Any:
        """Refuse keys like `cluster` or `robust`, and say why such fits are not supported."""
        for key in given if isinstance(given, dict) else ():
            if _DEPENDENT_KEYS.match(str(key)):
                raise ValueError(f"{key}: is not supported. {OTHER_DEPENDENCE}")
        return given

    @model_validator(mode="before")
    @classmethod
    def _pass_coverage_on(cls, given: Any) -> Any:
        """Hand the experiment's `coverage` to each parameter and derived quantity, as a default."""
        if not (isinstance(given, dict) and given.get("coverage")):
            return given
        return given | {
            key: {
                name: with_usual_coverage(entry, given["coverage"])
                for name, entry in given[key].items()
            }
            for key in ("parameters", "derived")
            if isinstance(given.get(key), dict)
        }

    @property
    def variables(self) -> list[str]:
        """The inputs as formulas know them, with one for each category."""
        return [each for name, entry in self.inputs.items() for each in entry.variables(name)]

    @property
    def time(self) -> str:
        """The name of the input that is time, in a survival curve."""
        return self.model.ode.time if self.model.ode else "time" if "time" in self.inputs else "t"

    @property
    def follow_up(self) -> float:
        """The longest follow-up time of a survival study; zero if it gives no range of times."""
        entry = self.inputs.get(self.time)
        return entry.range[1].value if entry and entry.range else 0.0

    @property
    def unprinted_covariates(self) -> int:
        """The number of covariates that the fit was adjusted for, but that were not printed."""
        given = self.adjusted_for
        return len(given) if isinstance(given, list) else given

    @property
    def has_lost_weights(self) -> bool:
        """Whether the fit had weights that the study does not give, as a χ² alone implies."""
        if self.weights:
            return str(self.weights).strip().lower() == "unknown"
        return bool(self.fit.chi_squared or self.fit.reduced_chi_squared)

    @property
    def folder(self) -> Path:
        """The folder that the study's paths are relative to."""
        return self._folder

    @property
    def fitted(self) -> dict[str, Parameter]:
        """The parameters that the authors fitted, and did not fix or borrow, by name."""
        return {name: entry for name, entry in self.parameters.items() if entry.is_fitted}

    @property
    def transform(self) -> Transform:
        """Which of the fitted parameters are sampled as their logarithms."""
        return Transform(np.array([entry.is_logarithmic for entry in self.fitted.values()]))

    def with_positive(self, names: Iterable[str]) -> Self:
        """A copy in which these parameters stay above zero, by being sampled as logarithms."""
        positive = {name: self.parameters[name].as_positive() for name in names}
        return self.model_copy(update={"parameters": self.parameters | positive})

    def with_files_read(self, files: list[str]) -> Self:
        """A copy which records that some of its keys were read from these files."""
        spec = self.model_copy()
        spec._files_read = files
        return spec

    @property
    def table_files(self) -> list[str]:
        """The files of the experiment's tables, as the study names them."""
        tables = (self.error_bars, self.data, self.regression)
        return [table.file for table in tables if table and table.file] + self._files_read

    @property
    def written(self) -> dict[str, Any]:
        """The experiment's keys as they were before validation."""
        return self._content

    @property
    def source(self) -> str:
        """The name of the experiment in messages, which is usually its file's."""
        return self._source

    def rewritten(self, content: dict[str, Any]) -> "ExperimentSpec":
        """A new experiment from other keys, with this one's folder and name in messages."""
        return experiment_from(content, self._source, self._folder)

    def released(self, names: Sequence[str], starts: Mapping[str, float] = {}) -> Self:
        """A copy in which just the parameters `names` are fitted, in this order.

        It serves to build a model of those parameters, whether or not the authors fitted them. All
        others are fixed. `starts` replaces the values of some.
        """
        parameters = {}
        for name in dict.fromkeys([*names, *self.parameters]):
            start = {"value": Printed(starts[name])} if name in starts else {}
            role = {"fixed": name not in names, "borrowed": False}
            parameters[name] = self.parameters[name].model_copy(update=role | start)
        return self.model_copy(update={"parameters": parameters})

    @property
    def length(self) -> int:
        """The number of steps of each chain."""
        return self.steps or DEFAULT_STEPS[self.method if self.has_outer_chain else "predictive"]

    @property
    def has_outer_chain(self) -> bool:
        """Whether data sets must be searched for, to match a published fit.

        Otherwise they are drawn directly, as repeats under error bars and imputed points are.
        """
        if self.error_bars:
            return self.error_bars.describe == "fit"
        return any(entry.is_located for entry in self.fitted.values())

    @property
    def noise_form(self) -> str:
        """The form of the noise: the key `noise`, or by default `bars` for error bars on data.

        Such bars weigh their own rows, unless the study says otherwise.
        """
        on_data = self.error_bars and self.error_bars.describe == "data"
        unsaid = "noise" not in self.model_fields_set and not self.weights
        return "bars" if on_data and unsaid else self.noise

    @property
    def pooling_rule(self) -> str:
        """How the data posteriors are pooled: `linear` or `logarithmic`."""
        imputed = not (self.error_bars or self.has_outer_chain)
        default = "logarithmic" if self.method == "paper" and not imputed else "linear"
        return "logarithmic" if self.pooling == "log" else self.pooling or default

    @property
    def settings(self) -> dict[str, Any]:
        """The experiment's keys as the user wrote them, in a form that can be saved as JSON.

        The noise, method, pooling, seed, chains and steps are filled in with the values in use.
        """
        defaults = {"noise": self.noise_form, "method": self.method, "pooling": self.pooling_rule}
        written = json.loads(json.dumps(self._content, default=repr))
        return written | defaults | {"seed": self.seed, "chains": self.chains, "steps": self.length}

    def error(self, field: str, cause: object) -> InputError:
        return InputError.at(self._source, field, cause)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Check the numbers of parameters and inputs, and that no name has two meanings."""
        if not 1 <= len(self.fitted) <= MOST_PARAMETERS:
            raise InputError.at(
                "", "parameters", f"from 1 to {MOST_PARAMETERS} must be fitted, not fixed"
            )
        if len(self.inputs) > MOST_INPUTS:
            raise InputError.at("", "inputs", f"at most {MOST_INPUTS} are supported")
        variables = self.variables
        for name in [name for name in variables if name in self.parameters]:
            # A regression's coefficient has its term's name, and the formula says `x_name`.
            is_taken = f"x_{name}" in (*variables, *self.parameters)
            is_written = f"x_{name}" in str(self.model.expression)
            if is_taken or not (is_written and (self.intercept or self.distribution)):
                raise InputError.at("", f"inputs.{name}", "is also a parameter")
        if repeated := [name for name in variables if variables.count(name) > 1]:
            raise InputError.at("", f"inputs.{repeated[0]}", "is also the name of a category")
        if not (self.inputs or self.error_bars):
            raise InputError.at("", "inputs", "is missing")
        if "paper" in self.model_fields_set and self.method != "paper":
            raise InputError.at("", "paper", "these settings go only with `method: paper`")
        return self

    @model_validator(mode="after")
    def _check_correlations(self) -> Self:
        """Check that each correlation is of two known quantities, whose names do not clash."""
        if clashes := self.derived.keys() & self.parameters.keys():
            raise InputError.at("", f"derived.{min(clashes)}", "is also a parameter")
        quantities = [*self.fitted, *self.derived]
        check_pairs("correlations", self.correlations, quantities, "a fitted parameter")
        return self

    @model_validator(mode="after")
    def _check_input_correlations(self) -> Self:
        """Check that the inputs' correlations are of the model's variables."""
        a_variable = f"one of {', '.join(self.variables)}"
        check_pairs("input_correlations", self.input_correlations, self.variables, a_variable)
        if similar := self.similar_correlations:
            check_pairs("similar_correlations.pairs", similar.pairs, self.variables, a_variable)
        return self

    @model_validator(mode="after")
    def _check_borrowed(self) -> Self:
        """Check that the bars suit the borrowed parameters and `bars_include_borrowed`."""
        borrowed = {name: entry for name, entry in self.parameters.items() if entry.borrowed}
        if not self.bars_include_borrowed:
            for name, entry in borrowed.items():
                if entry.lender and entry.bars:
                    cause = f"takes its uncertainty from {entry.lender}, so it has no bar"
                    raise InputError.at("", f"parameters.{name}", cause)
            return self
        if not borrowed:
            raise InputError.at("", "bars_include_borrowed", "no parameter is `borrowed`")
        others = [key for key in ("error_bars", "derived", "correlations") if getattr(self, key)]
        others += [
            f"the bar of {name}"
            for name, entry in self.fitted.items()
            if entry.quantiles or entry.interval or entry.conditional
        ]
        if others:
            raise InputError.at(
                "",
                "bars_include_borrowed",
                "their share can be taken out of a parameter's"
                f" standard_error, plus_minus, factor or sd, but not out of {others[0]}",
            )
        return self


def experiment_from(
    content: dict[str, Any], source: str = "study", folder: Path = Path()
) -> ExperimentSpec:
    """Validate the keys of one experiment. `source` names it in messages."""
    content = plain(content)
    study = check(ExperimentSpec, content, source)
    study._source, study._folder, study._content = source, folder.resolve(), content
    return study
