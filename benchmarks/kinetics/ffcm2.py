"""FFCM-2's delays with its published covariance, against the uncertainty that it states for each.

`DATA/mechanisms/ffcm2/` holds `mechanism.yaml`, `factors.csv`, `targets.csv`, and `covariance.csv`
over `parameters.csv`. The first-order sd of each target's ln τ is compared with ln `OptUnc`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import command
from datafree.kinetics.chemistry.channels import Channels
from datafree.kinetics.chemistry.mechanism import load_gas
from datafree.kinetics.propagation.api import propagation_task
from datafree.kinetics.propagation.published import COVARIANCE_COLUMNS


def write_targets(data: Path, path: Path) -> pd.DataFrame:
    """Write the `max d P` targets as a table of measurements."""
    targets = pd.read_csv(data / "targets.csv").query("Method == 'max d P'")
    targets = targets.dropna(subset="ExpVal")  # Ten of the 300 have no values at all.
    columns = {
        "source": targets.source,
        "series": targets.Key.str.rsplit("_", n=1).str[0] + " " + targets.source,
        "T": targets.Temp,
        "pressure (atm)": targets.Pres,
        "mixture": targets.Composition.str.replace("%", ""),
        "ignition": "steepest: pressure",
        "delay (us)": targets.ExpVal,
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return targets


def write_factors(data: Path, path: Path) -> None:
    """Write a table of rates, at two sigma, with the first factor of each reaction."""
    factors = pd.read_csv(data / "factors.csv").drop_duplicates("Index")
    equations = load_gas("mechanism.yaml", data, None, False).reaction_equations()
    columns = {"reaction": [equations[index] for index in factors.Index], "source": "FFCM-2"}
    pd.DataFrame(columns | {"k_factor": factors.Uncertainty.to_numpy()}).to_csv(path, index=False)


def write_covariance(data: Path, path: Path) -> None:
    """The published one is of ln k, or of an efficiency's logarithm, over ln of its factor."""
    channels = Channels(load_gas("mechanism.yaml", data, None, False))
    names = {
        index: channel.text + f" (term {number})" * (len(channel.terms) > 1)
        for channel in channels.all
        for number, term in enumerate(channel.terms, start=1)
        for index in term
    }
    parameters = pd.read_csv(data / "parameters.csv")
    labels = [
        (number, names[number - 1] + f" (efficiency of {kind[4:]})" * (kind != "A"), "lnA")
        for number, kind in zip(
            parameters["Reaction indices"], parameters["Parameter type"], strict=True
        )
    ]
    units = np.log(parameters.Uncertainty.to_numpy())
    covariance = np.loadtxt(data / "covariance.csv", delimiter=",") * np.outer(units, units)
    pairs = zip(*np.triu_indices(len(labels)), strict=True)
    rows = [(*labels[i], *labels[j], covariance[i, j]) for i, j in pairs]
    pd.DataFrame(rows, columns=COVARIANCE_COLUMNS).to_csv(path, index=False)


def compare(data: Path, folder: Path) -> None:
    targets = write_targets(data, folder / "targets.csv")
    write_covariance(data, folder / "covariance.csv")
    conditions = {
        "mechanism": str(data / "mechanism.yaml"),
        "measurements": str(folder / "targets.csv"),
        "covariance": str(folder / "covariance.csv"),
        "other_reactions": "fixed",
    }
    plan = propagation_task(None, conditions).values["prepare_trials"]
    slopes = plan.simulator(plan.points).linearised(np.zeros((len(plan.parts), 3))).slopes
    sds = np.sqrt(plan.distributions["joint"].variances(slopes).sum(axis=1))
    # A point's place ends with its line, and the header is line 1.
    lines = [int(each.labels["where"].split()[-1]) - 2 for each in plan.cases]
    ratios = sds / np.log(targets.OptUnc.to_numpy()[lines])
    low, median, high = np.quantile(ratios, (0.05, 0.5, 0.95))
    print(
        f"{len(ratios)} targets ({len(plan.measurements.left_out)} left out),"
        f" {len(plan.parts)} uncertain rates\n"
        f"sd of ln τ over ln OptUnc: median {median:.3f}, 5% to 95% {low:.2f} to {high:.2f};"
        f" median distance from 1: {np.median(np.abs(ratios - 1)):.3f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(command.data_folder(__doc__) / "mechanisms" / "ffcm2", Path(scratch))
