"""The result of a combination of experiments, and its parts."""

from typing import Annotated, Any

from pydantic import Field

from datafree.posterior.parts import EMPTY, Array, Number, Quantiles, ResultPart
from datafree.posterior.single import Posterior, Transect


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
