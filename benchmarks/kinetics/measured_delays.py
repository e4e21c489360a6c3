"""Constrain FFCM-2's hydrogen rates by measured delays, and predict each paper without its points.

`DATA/mechanisms/hydrogen/` holds the mechanism, its factors and the delays: a selection in
`measurements.csv`, and all in `all_measurements.csv`. The selection is also reduced to Arrhenius
fits, which then constrain the mechanism in place of the points.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import linregress, norm

import datafree
from benchmarks import command
from datafree.kinetics.constraining.gauss_newton import SEARCH, LinearisedPosterior

INDEPENDENT_ERROR = 0.15
AIR = {"mixture": "H2: 2, O2: 1, N2: 3.76", "reactor": "constant_volume", "samples": 20}
AIR |= {"ignition": {"temperature_rise": 400}}


def constrained(folder: Path, measurements: list[object]) -> datafree.ConstrainedMechanism:
    rates = datafree.infer_rates(folder / "factors.csv", coverage="2 sigma", cores=1)
    targets = {"mechanism": str(folder / "mechanism.yaml"), "measurements": measurements}
    result = datafree.constrain(rates, targets, cores=1)
    print(result, result["validation"], result["discrepancy"], sep="\n", flush=True)
    return result


def fit_of(result: datafree.ConstrainedMechanism) -> LinearisedPosterior:
    return result.task.values[f"advance_round_{SEARCH.rounds}"].fit


def independent_ranks(fit: LinearisedPosterior) -> Iterator[np.ndarray]:
    """Each source's points among their predictions without it, if all errors were independent."""
    slopes, misses = fit.columns[:, : len(fit.axes)], fit.columns[:, -1]
    for source in np.unique(fit.observations.sources):
        own = fit.observations.sources == source
        precision = np.eye(len(fit.axes)) + slopes[~own].T @ slopes[~own] / INDEPENDENT_ERROR**2
        mean = np.linalg.solve(precision, slopes[~own].T @ misses[~own]) / INDEPENDENT_ERROR**2
        variances = np.vecdot(slopes[own], np.linalg.solve(precision, slopes[own].T).T)
        yield norm.cdf(misses[own], slopes[own] @ mean, np.sqrt(variances + INDEPENDENT_ERROR**2))


def as_correlation(name: str, series: pd.DataFrame) -> dict[str, object]:
    """An Arrhenius fit at the series' mean pressure, with bars of two digits."""
    line = linregress(1 / series["T"], np.log(series["delay (us)"]))

    def printed(value: float, error: float) -> dict[str, str]:
        places = 1 - int(np.floor(np.log10(error)))
        texts = (f"{round(x, places):.{max(places, 0)}f}" for x in (value, error))
        return dict(zip(("value", "standard_error"), texts, strict=True))

    study = {
        "model": "exp(lnA + E / T)",
        "noise": "lognormal",
        "inputs": {"T": {"range": [round(series["T"].min()), round(series["T"].max())]}},
        "points": len(series),
        "parameters": {
            "lnA": printed(line.intercept, line.intercept_stderr),
            "E": printed(line.slope, line.stderr),
        },
    }
    first = series.iloc[0]
    return {
        "study": study,
        "source": first.source,
        "series": name,
        "ignition": dict([first.ignition.split(": ")]),
        "mixture": dict(each.split(": ") for each in first.mixture.split(", ")),
        "pressure": f"{series['pressure (bar)'].mean():.3g} bar",
        "time_unit": "us",
    }


def compare_in_air(
    folder: Path, fitted: datafree.ConstrainedMechanism, raw: datafree.ConstrainedMechanism
) -> None:
    air = AIR | {"mechanism": str(folder / "mechanism.yaml")}
    air |= {"temperatures": [1000, 1100, 1300, 1600], "pressures": ["1 atm", "10 atm", "30 atm"]}
    ours, theirs = (datafree.propagate(each, air, cores=1).bands for each in (fitted, raw))
    moves = np.log(ours.joint_median / theirs.joint_median).abs() / theirs.joint_sd_ln
    table = pd.DataFrame({"width ratio": ours.joint_sd_ln / theirs.joint_sd_ln, "move (sd)": moves})
    print("In air, from the fits against from the points:", table.quantile([0.05, 0.5, 0.95]))


if __name__ == "__main__":
    folder = command.data_folder(__doc__) / "mechanisms" / "hydrogen"
    raw = constrained(folder, [str(folder / "measurements.csv")])
    ranks = np.abs(np.concatenate([*independent_ranks(fit_of(raw))]) - 0.5)
    print(f"Independent errors hold {np.mean(ranks < 0.45):.0%} and {np.mean(ranks < 0.25):.0%}.")
    series = pd.read_csv(folder / "measurements.csv").groupby("series")
    compare_in_air(folder, constrained(folder, [as_correlation(*each) for each in series]), raw)
    constrained(folder, [str(folder / "all_measurements.csv")])
