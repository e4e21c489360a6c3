"""The paper's sections of `config.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from datafree.reproductions.paper.studies import ONE_STEP
from datafree.study.documents import Section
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


class Experiment(Section):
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


class Prior(Section):
    lnA: Range
    lnE: Range
    ln_sigma: Range


class Reference(Section):
    steps: Annotated[int, Field(ge=2000, le=10_000_000)]
    burn_in: Count
    prior: Prior

    @model_validator(mode="after")
    def _keeps_steps(self) -> Self:
        if self.steps - self.burn_in < 1000:
            raise ValueError("burn_in must leave at least 1000 of the steps")
        return self


class Printed(Section):
    lnA: Interval
    lnE: Interval


class Summaries(Section):
    source: Literal["reference", "printed"]
    levels: tuple[
        Annotated[float, Field(ge=0.001, le=0.4)], Annotated[float, Field(ge=0.6, le=0.999)]
    ]
    printed: Printed


class Surrogate(Section):
    order: Annotated[int, Field(ge=1, le=8)]
    test_mesh: Annotated[int, Field(ge=2, le=50)]
    reach: Annotated[float, Field(ge=2, le=10)]


class Outer(Section):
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


class Inner(Section):
    solver: Literal["quadrature", "amcmc"]
    steps: Annotated[int, Field(ge=3000, le=1_000_000)]
    variances: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Convergence(Section):
    permutations: Annotated[int, Field(ge=2, le=100_000)]


class OtherCounts(Section):
    points: list[Points]
    chains: Chains


class DefaultMethod(Section):
    chains: Chains
    steps: Steps


class PaperConfig(Section):
    seed: Count
    experiment: Experiment
    data: SyntheticData
    reference: Reference
    summaries: Summaries
    surrogate: Surrogate
    outer: Outer
    inner: Inner
    convergence: Convergence
    other_counts: OtherCounts
    default_method: DefaultMethod
