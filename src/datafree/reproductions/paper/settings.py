"""The paper's sections of `config.yaml`, and the parts of them that each step takes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, PositiveFloat, model_validator

from datafree.study.documents import Section
from datafree.study.schema import ChainCount, ProposalWidths, Range, Seed, Steps

# The quadrature takes σ down to zero, so the prior must reach well below any data set's noise.
LEAST_NOISE_MARGIN = 3.0


def _rising(numbers: tuple[float, float, float]) -> tuple[float, float, float]:
    """Check that a parameter's lower quantile, mean and upper quantile are in rising order."""
    if not numbers[0] < numbers[1] < numbers[2]:
        raise ValueError("the lower quantile, the mean and the upper quantile must rise")
    return numbers


Points = Annotated[int, Field(ge=4, le=2000)]
Count = Annotated[int, Field(ge=0)]
Interval = Annotated[tuple[float, float, float], AfterValidator(_rising)]


class MethaneExperiment(Section):
    """The reactor, the mixture and the range of temperatures of the ignition delays (§2.1)."""

    mechanism: str
    mixture: str
    pressure_atm: PositiveFloat
    ignition_K: PositiveFloat
    temperatures_K: Range

    @model_validator(mode="after")
    def _starts_below_ignition(self) -> Self:
        if not 300 <= self.temperatures_K[0] < self.temperatures_K[1] < self.ignition_K:
            raise ValueError("temperatures_K must lie between 300 K and ignition_K")
        return self


class SyntheticData(Section):
    """How many delays are simulated, and their noise (Eq. 1)."""

    points: Annotated[int, Field(ge=5, le=2000)]
    noise_variance: Annotated[float, Field(gt=0, le=0.1)]
    noise_seed: Seed


class ReferencePrior(Section):
    """The ranges of the reference posterior's flat prior."""

    lnA: Range
    lnE: Range
    ln_sigma: Range


class ReferenceChain(Section):
    """The adaptive chain that samples the posterior given the data (§2.2)."""

    steps: Annotated[int, Field(ge=2000, le=10_000_000)]
    burn_in: Count
    prior: ReferencePrior

    @model_validator(mode="after")
    def _keeps_steps(self) -> Self:
        if self.steps - self.burn_in < 1000:
            raise ValueError("burn_in must leave at least 1000 of the steps")
        return self


class PrintedIntervals(Section):
    """The lower quantile, the mean and the upper quantile that the paper prints."""

    lnA: Interval
    lnE: Interval


class KeptSummaries(Section):
    """The summaries that outlive the data: our reference's own, or the paper's printed ones."""

    source: Literal["reference", "printed"]
    levels: tuple[
        Annotated[float, Field(ge=0.001, le=0.4)], Annotated[float, Field(ge=0.6, le=0.999)]
    ]
    printed: PrintedIntervals


class ChaosExpansion(Section):
    """The polynomial chaos expansion that is the surrogate of the one-step model (§4)."""

    order: Annotated[int, Field(ge=1, le=8)]
    test_mesh: Annotated[int, Field(ge=2, le=50)]
    reach: Annotated[float, Field(ge=2, le=10)]


class OuterChains(Section):
    """The chains over data sets, by the paper's Algorithm 1."""

    chains: ChainCount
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
        """Check that burn-in leaves enough steps, and that ln σ starts well within its bounds."""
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
    """How each data posterior is found: by quadrature, or by the paper's nested chain."""

    solver: Literal["quadrature", "amcmc"]
    steps: Annotated[int, Field(ge=3000, le=1_000_000)]
    variances: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Convergence(Section):
    """How many random choices of chains Table 1 averages over: for D and γ, and for the slopes."""

    permutations: Annotated[int, Field(ge=2, le=100_000)]
    groups: Annotated[int, Field(ge=2, le=10_000)]


class OtherCounts(Section):
    """The smaller studies that show the effect of the presumed number of points (§4)."""

    points: list[Points]
    chains: ChainCount


class DefaultMethod(Section):
    """The study that gives the same summaries to datafree's default method."""

    chains: ChainCount
    steps: Steps


class PaperSettings(Section):
    """All the sections of `config.yaml` that the paper's results depend on."""

    seed: Seed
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


class DataSettings(Section):
    """What the synthetic data depend on."""

    experiment: MethaneExperiment
    data: SyntheticData


class ReferenceSettings(DataSettings):
    """What the reference posterior depends on."""

    seed: Seed
    reference: ReferenceChain
    levels: tuple[float, float]  # of the quantiles that the studies will be given
    variances: tuple[float, float, float]  # the diagonal of the chain's first proposal, C_init


class SummarySettings(Section):
    """What the summaries that stand in for the data depend on."""

    experiment: MethaneExperiment
    summaries: KeptSummaries


class RequestSettings(SummarySettings):
    """What one of the paper's studies is written from."""

    study: dict[str, JsonValue]  # the keys of its study file that set it apart from the others


class SurrogateSettings(SummarySettings):
    """What the surrogate depends on."""

    order: int
    reach: float


class SurrogateTestSettings(Section):
    """What the test of the surrogate depends on."""

    experiment: MethaneExperiment
    test_mesh: int


class ConvergenceSettings(Convergence):
    """What Table 1 depends on, besides the chains."""

    seed: Seed


class Pooling(Section):
    """How many chains a study has, and by which rule they are pooled."""

    chains: int
    pooling: str


class VariantSettings(Section):
    """The studies whose pools are compared, by name and in the order of their files."""

    studies: list[tuple[str, Pooling]]
