"""The paper as ordinary study files, which hold the summaries, and nothing of the data."""

from pathlib import Path
from typing import Any, TypedDict

from datafree.reproductions.paper.settings import (
    InnerSolver,
    KeptSummaries,
    MethaneExperiment,
    OuterChains,
)
from datafree.support.arrays import Floats
from datafree.support.moments import SampleMoments

ONE_STEP = Path(__file__).with_name("one_step.yaml")
ATMOSPHERE_PA = 101_325.0
PARAMETERS = ("lnA", "lnE")

# For each parameter: the lower quantile, the mean and the upper quantile.
Intervals = dict[str, tuple[float, float, float]]


class NoiseSummary(TypedDict):
    """The reference posterior of the noise level σ, as `reference.json` holds it."""

    form: str
    parameters: list[str]
    mean: Floats
    sd: Floats
    quantiles: dict[str, Floats]


class ReferenceSummary(SampleMoments):
    """The reference posterior's summaries, as `reference.json` holds them."""

    parameters: tuple[str, ...]
    fit_correlation: dict[str, Floats]
    noise: NoiseSummary


def reactor_settings(experiment: MethaneExperiment) -> dict[str, Any]:
    """The keys of a `cantera` model that simulate ignition with the detailed mechanism."""
    return {
        "mechanism": experiment.mechanism,
        "mixture": experiment.mixture,
        "reactor": "constant_pressure",
        "ignition": {"temperature": experiment.ignition_K},
    }


def one_step_model(experiment: MethaneExperiment) -> dict[str, Any]:
    """The keys of a study file for the paper's one-reaction model of methane ignition.

    They give the model, its range of temperatures and its noise (Eqs. 2-5).
    """
    reaction = {"equation": "CH4 + 2 O2 => CO2 + 2 H2O", "A": "exp(lnA)", "Ea": "exp(lnE)"}
    cantera = reactor_settings(experiment) | {
        "mechanism": str(ONE_STEP),
        "pressure": f"{experiment.pressure_atm * ATMOSPHERE_PA} Pa",
        "reactions": [reaction],
    }
    return {
        "model": {"cantera": cantera},
        "inputs": {"T": {"range": list(experiment.temperatures_K)}},
        "noise": "multiplicative",
    }


def chosen_summaries(summaries: KeptSummaries, reference: SampleMoments) -> Intervals:
    """The lower quantile, mean and upper quantile of ln A and of ln E that DFI is to start from.

    `summaries.source` chooses those printed in the paper, or those of our own `reference` posterior
    given the synthetic data.
    """
    if summaries.source == "printed":
        return {"lnA": summaries.printed.lnA, "lnE": summaries.printed.lnE}
    low, high = (reference["quantiles"][f"{level:g}"] for level in summaries.levels)
    return {name: (low[j], reference["mean"][j], high[j]) for j, name in enumerate(PARAMETERS)}


def inner_box(intervals: Intervals, reach: float) -> tuple[list[float], list[float]]:
    """The low and the high corner of the flat prior of each data posterior: β⁻ and β⁺ of §4.

    Each side lies `reach` times as far from the mean as the quantile on that side does.
    """
    rows = intervals.values()
    return (
        [mean - reach * (mean - low) for low, mean, _ in rows],
        [mean + reach * (high - mean) for _, mean, high in rows],
    )


def summary_study(
    experiment: MethaneExperiment, levels: tuple[float, float], intervals: Intervals
) -> dict[str, Any]:
    """Build the paper's study, which has no data but only what would have been published.

    That is the model, its temperatures, its form of noise, and each parameter's mean and two
    quantiles at `levels`: items 1 to 4 of §2.2.
    """
    parameters = {
        name: {"value": mean, "quantiles": dict(zip(levels, (low, high), strict=True))}
        for name, (low, mean, high) in intervals.items()
    }
    return one_step_model(experiment) | {"parameters": parameters}


def paper_method(outer: OuterChains, inner: InnerSolver) -> dict[str, Any]:
    """The keys of a study file that choose the paper's own sampler, its Algorithm 1.

    `outer` sets up the chains over data sets, and `inner` says how each data posterior is found.
    """
    knobs = outer.model_dump(mode="json", exclude={"chains", "steps", "points"})
    knobs |= {"solver": inner.solver}
    if inner.solver == "amcmc":
        knobs |= {"inner_steps": inner.steps, "inner_variances": list(inner.variances)}
    return {"method": "paper", "steps": outer.steps, "paper": knobs}
