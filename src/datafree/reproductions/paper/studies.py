"""The paper as ordinary studies. They hold the summaries, and nothing of the data."""

from pathlib import Path
from typing import Any

from datafree.reproductions import Results, Settings

ONE_STEP = Path(__file__).with_name("one_step.yaml")
ATMOSPHERE_PA = 101_325.0
PARAMETERS = ("lnA", "lnE")

# For each parameter: the lower quantile, the mean and the upper quantile.
Intervals = dict[str, list[float]]


def reactor_settings(experiment: Settings) -> dict[str, Any]:
    return {
        "mechanism": experiment["mechanism"],
        "mixture": experiment["mixture"],
        "reactor": "constant_pressure",
        "ignition": {"temperature": experiment["ignition_K"]},
    }


def one_step_model(experiment: Settings) -> dict[str, Any]:
    """The keys of a study that give Eqs. 2-5."""
    reaction = {"equation": "CH4 + 2 O2 => CO2 + 2 H2O", "A": "exp(lnA)", "Ea": "exp(lnE)"}
    cantera = reactor_settings(experiment) | {
        "mechanism": str(ONE_STEP),
        "pressure": f"{experiment['pressure_atm'] * ATMOSPHERE_PA} Pa",
        "reactions": [reaction],
    }
    return {
        "model": {"cantera": cantera},
        "inputs": {"T": {"range": experiment["temperatures_K"]}},
        "noise": "multiplicative",
    }


def chosen_summaries(summaries: Settings, reference: Results) -> Intervals:
    """`summaries` is the config's section, and `reference` is `reference.json`."""
    if summaries["source"] == "printed":
        return {name: summaries["printed"][name] for name in PARAMETERS}
    low, high = (reference["quantiles"][f"{level:g}"] for level in summaries["levels"])
    return {name: [low[j], reference["mean"][j], high[j]] for j, name in enumerate(PARAMETERS)}


def inner_box(intervals: Intervals, reach: float) -> tuple[list[float], list[float]]:
    """β⁻ and β⁺ of §4."""
    rows = intervals.values()
    return (
        [mean - reach * (mean - low) for low, mean, _ in rows],
        [mean + reach * (high - mean) for _, mean, high in rows],
    )


def summary_study(
    experiment: Settings, levels: list[float], intervals: Intervals
) -> dict[str, Any]:
    """Items 1 to 4 of §2.2."""
    parameters = {
        name: {"value": mean, "quantiles": dict(zip(levels, (low, high), strict=True))}
        for name, (low, mean, high) in intervals.items()
    }
    return one_step_model(experiment) | {"parameters": parameters}


def paper_method(outer: Settings, inner: Settings) -> dict[str, Any]:
    """The keys of a study that choose Algorithm 1, from the config's sections."""
    knobs = {key: item for key, item in outer.items() if key not in ("chains", "steps", "points")}
    knobs |= {"solver": inner["solver"]}
    if inner["solver"] == "amcmc":
        knobs |= {"inner_steps": inner["steps"], "inner_variances": inner["variances"]}
    return {"method": "paper", "steps": outer["steps"], "paper": knobs}
