"""The result of a combination of experiments, and its parts."""

from typing import Annotated, Any

from pydantic import Field

from datafree.posterior.parts import EMPTY, Array, Number, Quantiles, ResultPart
from datafree.posterior.pooled import PooledEstimate
from datafree.posterior.single import Posterior, Transect


class ComparedBand(Transect):
    """One experiment's own band beside the combination's, at the same inputs."""

    family: str  # alike for experiments that measured one curve
    relative: bool  # whether its errors are relative, so that bands are compared as ratios
    own: Quantiles
    combined: Quantiles


class Recoding(ResultPart):
    """How an experiment's levels were rewritten in the combination's parameters, its `fitted`."""

    matrix: Array  # (its own parameters, fitted): each of the first is this sum of the second
    quantiles: Quantiles  # of the fitted ones, from this experiment alone


class ExperimentComparison(ResultPart):
    """How far one experiment agrees with the combination, and how much it moves it."""

    fitted: list[str]
    systematic: str  # its systematic error, in words
    p_value: Number  # against those that agree, had it no systematic error
    disagrees: bool
    offset: Quantiles | None  # how far it reads above the combined curve
    offset_is_relative: bool
    band: ComparedBand
    without: Quantiles = {}  # of the parameters, had it been left out
    recoding: Recoding | None = None


class SystematicScales(ResultPart):
    """The posterior of the scales τ of the experiments' offsets and tilts, and their prior."""

    offset: Quantiles
    tilt: Quantiles
    prior: dict[str, Number]
    unit: float | None = None  # what the scales are fractions of, if one value suits all
    # The shortest intervals that hold 90% of each scale.
    offset_interval: Array = EMPTY
    tilt_interval: Array = EMPTY


class BorrowedValue(ResultPart):
    """A parameter that one experiment's fit held at a value from elsewhere."""

    by: str  # the experiment that held it
    parameter: str
    value: Number
    lender: str | None = None
    uncertain_through: Annotated[list[str], Field(alias="from")]
    in_bars: bool  # whether the published bars included its uncertainty


class StatedPrior(ResultPart):
    """The mean and sd of the user's prior on a parameter, or on its logarithm."""

    mean: Number
    sd: Number
    logarithmic: bool


class CombinedPosterior(Posterior):
    """The result of several experiments, or of one with priors or borrowed parameters."""

    comparison: dict[str, ExperimentComparison] = {}
    systematic: SystematicScales | None = None
    pooled: dict[str, PooledEstimate] = {}  # by parameter, if the experiments are bare estimates
    borrowed: list[BorrowedValue] = []
    priors: dict[str, StatedPrior] = {}
    experiments: dict[str, Posterior] = {}

    @property
    def ratio(self) -> str | None:
        """What a coefficient's exponential is called, if every experiment has a name for it."""
        names = {each.ratio for each in self.experiments.values()}
        return None if None in names else " or ".join(sorted(map(str, names)))


def posterior_from(content: dict[str, Any]) -> Posterior:
    """Validate the content of `posterior.json` as one experiment's result or a combination's."""
    return (CombinedPosterior if "experiments" in content else Posterior).model_validate(content)
