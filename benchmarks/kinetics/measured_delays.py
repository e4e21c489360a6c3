"""Score `datafree constrain`: `python benchmarks/constraining.py DATA CASE ...`.

`DATA/mechanisms/hydrogen/` holds a mechanism, its factors and measured delays.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np
import pandas as pd
from scipy.stats import linregress, norm

import datafree
from benchmarks.kinetics.ffcm2 import write_factors, write_targets
from datafree.kinetics.constraining.gauss_newton import SEARCH, LinearisedPosterior

INDEPENDENT_ERROR = 0.15
AIR = {"mixture": "H2: 2, O2: 1, N2: 3.76", "reactor": "constant_volume", "samples": 20}
AIR |= {"ignition": {"temperature_rise": 400}}


def constrained(folder: Path, measurements: list[object]) -> datafree.ConstrainedMechanism:
    rates = datafree.infer_rates(folder / "factors.csv", coverage="2 sigma")
    started = time.process_time()
    targets = {"mechanism": str(folder / "mechanism.yaml"), "measurements": measurements}
    result = datafree.constrain(rates, targets, cores=1)
    print(result, f"{time.process_time() - started:.0f} CPU s, {result['steps']} steps", sep="\n")
    print("The checks moved the predictions by", np.round(result["check_shifts"], 2), "sds.")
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


def hydrogen(folder: Path) -> None:
    raw = constrained(folder, [str(folder / "measurements.csv")])
    print(raw["validation"], raw["discrepancy"], sep="\n")
    ranks = np.abs(np.concatenate([*independent_ranks(fit_of(raw))]) - 0.5)
    print(f"independent errors hold {np.mean(ranks < 0.45):.0%} and {np.mean(ranks < 0.25):.0%}")

    table = pd.read_csv(folder / "measurements.csv")
    fitted = constrained(folder, [as_correlation(*each) for each in table.groupby("series")])
    ours, theirs = fit_of(fitted), fit_of(raw)
    sds = theirs.sds(theirs.jacobian)
    compare(
        "at the points",
        ours.sds(theirs.jacobian) / sds,
        theirs.jacobian @ (ours.mean - theirs.mean) / sds,
    )
    air = AIR | {"mechanism": str(folder / "mechanism.yaml")}
    air |= {"temperatures": [1000, 1100, 1300, 1600], "pressures": ["1 atm", "10 atm", "30 atm"]}
    ours, theirs = (datafree.propagate(each, air, cores=1).bands for each in (fitted, raw))
    moves = np.log(ours.joint_median / theirs.joint_median)
    compare("in air", ours.joint_sd_ln / theirs.joint_sd_ln, moves / theirs.joint_sd_ln)
    print(theirs[["temperature_k", "pressure_pa", "prior_sd_ln", "joint_sd_ln"]].round(2))


def compare(where: str, ratios: np.ndarray, moves: np.ndarray) -> None:
    low, middle, high = np.quantile(ratios, (0.05, 0.5, 0.95))
    print(f"{where}, correlations' bands are {middle:.2f} ({low:.2f} to {high:.2f}) times as wide,")
    print(
        "and move {:.2f} sd, or {:.2f} at the 95th percentile".format(
            *np.quantile(np.abs(moves), (0.5, 0.95))
        )
    )


def compressions(folder: Path) -> None:
    """What the compression machines' files add to the shock tubes' delays."""
    tubes = [str(folder / "measurements.csv")]
    without = constrained(folder, tubes)
    both = constrained(folder, [*tubes, str(folder.with_name("compression") / "*.yaml")])
    print(both["validation"], both["discrepancy"], sep="\n")
    print(pd.DataFrame(both["sources"]).query("kind == 'compression_delay'").round(2).to_string())
    air = AIR | {"mechanism": str(folder / "mechanism.yaml"), "samples": 200}
    air |= {"temperatures": [950, 1000, 1100, 1300], "pressures": ["1 atm", "10 atm", "50 atm"]}
    new, old = (datafree.propagate(each, air, cores=1).bands for each in (both, without))
    changes = {"median": new.joint_median / old.joint_median, "sd": old.joint_sd_ln}
    changes["sd with them"] = new.joint_sd_ln
    print(old[["temperature_k", "pressure_pa"]].assign(**changes).round(2))


def apparatus(folder: Path) -> None:
    """Delays in compression machines and species in a stirred reactor, over plain Cantera's."""
    keys = {"other_reactions": {"factor": 1.01}, "samples": 20}
    truths = pd.read_csv(folder.with_name("compression") / "truths.csv")
    ratios = []
    for row in truths.itertuples():
        mechanism = row.mechanism if "/" not in row.mechanism else folder.parent / row.mechanism
        file = {
            "mechanism": str(mechanism),
            "measurements": folder.with_name("compression") / row.file,
        }
        state = datafree.propagate(None, keys | file, cores=1).delays.states[0]
        ratios.append(1e3 * state.original / row.simulated_ms)
    print(f"{len(ratios)} compressions: {min(ratios):.4f} to {max(ratios):.4f}")

    table = pd.read_csv(folder.with_name("stirred") / "dagaut_2003.csv")
    keys |= {"reactor": "stirred", "residence_time": "0.12 s", "mixture": table.mixture[0]}
    keys |= {"observable": "mole_fraction", "species": ["H2", "CO", "CO2"], "pressures": "1 atm"}
    keys["temperatures"] = table.T_K.unique()
    alzueta = {"mechanism": "example_data/ammonia-CO-H2-Alzueta-2023.yaml", "phase": "baseline"}
    for column, file in {"gri30": {"mechanism": "gri30.yaml"}, "alzueta_baseline": alzueta}.items():
        bands = datafree.propagate(None, keys | file, cores=1).bands
        ours = bands.set_index(["temperature_k", "X_" + bands.species]).original
        over = ours.loc[[*zip(table.T_K, table.quantity, strict=True)]].to_numpy() / table[column]
        print(f"{len(over)} stirred values, {column}: {over.min():.4f} to {over.max():.4f}")


def optimised(folder: Path) -> None:
    """The reported delays to a peak or a steepest rise, against plain Cantera on the file."""
    result = constrained(folder, [str(folder / "measurements.csv")])
    with TemporaryDirectory() as name:
        result.save(name)
        gas = ct.Solution(Path(name, "optimised.yaml"))
    ratios = []
    for series in result.record.series:
        for point, bands in zip(series.points, series.comparisons, strict=True):
            kind, signal = point.apparatus.ignition.definition
            if kind not in ("steepest", "peak") or bands.posterior is None:
                continue
            gas.TPX = point.temperature_k, point.pressure_pa, point.mixture
            network = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)])
            reported = bands.posterior / bands.discrepancy_factor
            times_s, trace = reported * np.linspace(0.5, 1.5, 2001), []
            for time_s in times_s:
                network.advance(time_s)
                trace.append(gas.P if signal == "pressure" else gas[signal].X[0])
            heights = np.gradient(trace) if kind == "steepest" else trace
            ratios.append(times_s[np.argmax(heights)] / reported)
    print(f"{len(ratios)} delays in plain Cantera, over ours: {min(ratios)} to {max(ratios)}")


def everything(folder: Path) -> None:
    constrained(folder, [str(folder / "all_measurements.csv")])


def ffcm2(folder: Path) -> None:
    """Its delays by the steepest rise in pressure, with every rate uncertain."""
    data = folder.with_name("ffcm2")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_targets(data, scratch / "targets.csv")
        write_factors(data, scratch / "factors.csv")
        (scratch / "mechanism.yaml").symlink_to(data.resolve() / "mechanism.yaml")
        constrained(scratch, [str(scratch / "targets.csv")])
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB at most")


def main() -> None:
    cases = {
        each.__name__: each
        for each in (hydrogen, compressions, apparatus, optimised, everything, ffcm2)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="+", choices=cases)
    options = parser.parse_args()
    for name in options.cases:
        cases[name](options.data / "mechanisms" / "hydrogen")


if __name__ == "__main__":
    main()
