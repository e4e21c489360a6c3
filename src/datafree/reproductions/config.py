"""`config.yaml`, checked as a whole before any job starts."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from datafree.reproductions.paper.studies import ONE_STEP
from datafree.study.documents import Section, check, read_yaml
from datafree.study.schema import ProposalWidths, Range

# The quadrature takes σ down to zero, so the prior must reach well below any data set's noise.
LEAST_NOISE_MARGIN = 3.0


def _rising(numbers: tuple[float, float, float]) -> tuple[float, float, float]:
    if not numbers[0] < numbers[1] < numbers[2]:
        raise ValueError("the lower quantile, the mean and the upper quantile must rise")
    return numbers


Points = Annotated[int, Field(ge=4, le=2000)]
Chains = Annotated[int, Field(ge=1, le=10_000)]
Steps = Annotated[int, Field(ge=10, le=1_000_000)]
Count = Annotated[int, Field(ge=0)]
Interval = Annotated[tuple[float, float, float], AfterValidator(_rising)]


class MethaneExperiment(Section):
    mechanism: str
    mixture: str
    pressure_atm: PositiveFloat
    ignition_K: PositiveFloat
    temperatures_K: Range

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        import cantera as ct

        from datafree.kinetics.chemistry.mechanism import cantera_message

        if not 300 <= self.temperatures_K[0] < self.temperatures_K[1] < self.ignition_K:
            raise ValueError("temperatures_K must lie between 300 K and ignition_K")
        key = "mechanism"
        try:
            gases = [ct.Solution(file, transport_model=None) for file in (self.mechanism, ONE_STEP)]
            key = "mixture"
            for gas in gases:
                gas.TPX = self.temperatures_K[0], self.pressure_atm * ct.one_atm, self.mixture
            gases[0].equilibrate("HP")
        except ct.CanteraError as error:
            raise ValueError(f"{key}: {cantera_message(error)[:200]}") from None
        if self.ignition_K >= gases[0].T:
            raise ValueError(f"ignition_K: the mixture burns at only {gases[0].T:.0f} K")
        return self


class SyntheticData(Section):
    points: Annotated[int, Field(ge=5, le=2000)]
    noise_variance: Annotated[float, Field(gt=0, le=0.1)]
    noise_seed: Count


class ReferencePrior(Section):
    lnA: Range
    lnE: Range
    ln_sigma: Range


class ReferenceChain(Section):
    steps: Annotated[int, Field(ge=2000, le=10_000_000)]
    burn_in: Count
    prior: ReferencePrior

    @model_validator(mode="after")
    def _keeps_steps(self) -> Self:
        if self.steps - self.burn_in < 1000:
            raise ValueError("burn_in must leave at least 1000 of the steps")
        return self


class PrintedIntervals(Section):
    lnA: Interval
    lnE: Interval


class KeptSummaries(Section):
    source: Literal["reference", "printed"]
    levels: tuple[
        Annotated[float, Field(ge=0.001, le=0.4)], Annotated[float, Field(ge=0.6, le=0.999)]
    ]
    printed: PrintedIntervals


class ChaosExpansion(Section):
    order: Annotated[int, Field(ge=1, le=8)]
    test_mesh: Annotated[int, Field(ge=2, le=50)]
    reach: Annotated[float, Field(ge=2, le=10)]


class OuterChains(Section):
    chains: Chains
    steps: Steps
    burn_in: Count
    points: Points
    delta: PositiveFloat
    nominal_power: PositiveFloat
    start_log_noise: float
    log_noise_bounds: Range
    widths: ProposalWidths

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.steps - self.burn_in < 4:
            raise ValueError(f"burn_in, {self.burn_in}, must leave 4 of the {self.steps} steps")
        least, most = self.log_noise_bounds
        if not least + LEAST_NOISE_MARGIN <= self.start_log_noise < most:
            raise ValueError(
                f"log_noise_bounds must reach from {LEAST_NOISE_MARGIN:g} below start_log_noise"
                " to above it"
            )
        return self


class InnerSolver(Section):
    solver: Literal["quadrature", "amcmc"]
    steps: Annotated[int, Field(ge=3000, le=1_000_000)]
    variances: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Convergence(Section):
    permutations: Annotated[int, Field(ge=2, le=100_000)]
    groups: Annotated[int, Field(ge=2, le=10_000)]


class OtherCounts(Section):
    points: list[Points]
    chains: Chains


class DefaultMethod(Section):
    chains: Chains
    steps: Steps


Repeats = Annotated[int, Field(ge=2, le=100)]


class Decay(Section):
    amplitudes: tuple[PositiveFloat, NonNegativeFloat]
    rates: tuple[PositiveFloat, PositiveFloat]
    times: Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=30)]
    repeats: Repeats
    sigma1: NonNegativeFloat
    sigma2: PositiveFloat

    @model_validator(mode="after")
    def _times_rise(self) -> Self:
        if self.times != sorted(set(self.times)):
            raise ValueError("times must rise")
        return self


class UnknownRepeats(Section):
    range: tuple[Repeats, Repeats]
    beta: tuple[PositiveFloat, PositiveFloat]

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError("the range must rise")
        return self


class StraightLine(Section):
    intercept: float
    slope: float
    noise: PositiveFloat
    points: Annotated[int, Field(ge=5, le=1000)]
    ranges: Annotated[list[Range], Field(min_length=2, max_length=4)]


class Slides(Section):
    noise_seed: Count
    line: StraightLine
    decay: Decay
    bar_sigmas: Annotated[float, Field(ge=0.5, le=6)]
    unknown_repeats: UnknownRepeats
    surviving_times: Annotated[list[float], Field(min_length=2)]
    chains: Annotated[int, Field(ge=1, le=1000)]
    steps: Steps

    @model_validator(mode="after")
    def _some_survive(self) -> Self:
        surviving, times = set(self.surviving_times), set(self.decay.times)
        if not (surviving < times and len(surviving) > 1):
            raise ValueError("surviving_times must be two or more of decay.times, but not all")
        return self


Kelvin = Annotated[float, Field(ge=800, le=2500)]
EquivalenceRatio = Annotated[float, Field(ge=0.3, le=6)]
Samples = Annotated[int, Field(ge=20, le=10_000)]


class Hydrogen(Section):
    temperatures_K: Annotated[list[Kelvin], Field(min_length=1, max_length=50)]
    equivalence_ratios: Annotated[list[EquivalenceRatio], Field(min_length=1, max_length=50)]
    ignition_samples: Samples
    flame_samples: Samples


class Config(Section):
    """The paper's sections, and one for each other target."""

    seed: Count
    experiment: MethaneExperiment
    data: SyntheticData
    reference: ReferenceChain
    summaries: KeptSummaries
    surrogate: ChaosExpansion
    outer: OuterChains
    inner: InnerSolver
    convergence: Convergence
    other_counts: OtherCounts
    default_method: DefaultMethod
    slides: Slides
    hydrogen: Hydrogen


def checked(content: dict[str, Any], source: str | Path) -> dict[str, Any]:
    """The same settings, each with its proper type. Raises an `InputError`."""
    return check(Config, content, source).model_dump(mode="json")


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), change) for key, change in changes.items()}


def read_config(defaults: Path, changes: Path | None = None) -> dict[str, Any]:
    content = _merged(read_yaml(defaults), read_yaml(changes) if changes else {})
    mechanism = (
        str(content["experiment"].get("mechanism"))
        if isinstance(content["experiment"], dict)
        else ""
    )
    if changes and (changes.parent / mechanism).is_file():
        content["experiment"]["mechanism"] = str((changes.parent / mechanism).resolve())
    return checked(content, changes or defaults)
