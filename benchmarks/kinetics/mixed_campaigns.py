"""How often the constrained 90% band holds the truth, in campaigns with several kinds of apparatus.

Hydrogen's true rates are drawn from the prior. Two shock tubes, two compression machines and a
stirred reactor measure them with errors. The bands are tried at measured states and elsewhere, and
a state that has no band counts as missed.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import datafree
from benchmarks import command
from benchmarks.kinetics.campaigns import prior_rates
from benchmarks.scorer import Row, coverage
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.propagation.posterior import HasRows
from datafree.kinetics.simulator import LN_T_STEP, Centre
from datafree.support.randomness import stream

KEYS = {"mechanism": "h2o2.yaml"}
OBSERVABLES = ("ignition_delay", "mole_fraction")
# The sds of the errors in ln(value): a source's, a species', a point's, and a source's in ln T.
# They are normal, and not what `constrain` expects.
SDS = {
    "tube": (0.2, 0, 0.1, 0),
    "machine": (0.15, 0, 0.1, 0.005),
    "stirred": (0.03, 0.07, 0.05, 0.004),
}
DETECTION_LIMIT = 2e-5  # the sd of a mole fraction's absolute error


def write_history(path: Path) -> None:
    """A piston compresses tenfold in 30 ms, and the loss of heat then acts as an expansion."""
    ms = np.arange(0, 200.0, 2)
    stroke = 1 + 9 * (1 + np.cos(np.pi * ms / 30)) / 2
    volumes = np.where(ms < 30, stroke, 1 + 0.15 * (1 - np.exp((30 - ms) / 60)))
    pd.DataFrame({"time (ms)": ms, "volume": volumes}).to_csv(path, index=False)


def tube(source: str, rng: np.random.Generator) -> list[Row]:
    oxygen, bar = rng.choice([0.01, 0.03, 0.1]), round(30 ** rng.uniform(), 1)
    row = {"source": source, "mixture": f"H2: {2 * oxygen}, O2: {oxygen}, AR: {1 - 3 * oxygen}"}
    row |= {"pressure (bar)": bar, "ignition": "steepest: OH"}
    coldest = round(1000 + 40 * np.log(bar) + rng.uniform(0, 100))
    return [row | {"T": coldest + 60 * n} for n in range(4)]


def machine(source: str, rng: np.random.Generator) -> list[Row]:
    """Compressed to 990 to 1060 K, and 15 to 50 bar."""
    hydrogen = rng.choice([0.0625, 0.125])
    row = {
        "source": source,
        "mixture": f"H2: {hydrogen}, O2: 0.0625, N2: {0.3 - hydrogen}, AR: 0.6375",
    }
    row |= {"pressure (bar)": round(rng.uniform(0.4, 1.2), 2), "ignition": "steepest: pressure"}
    coldest = round(rng.uniform(295, 302))
    return [row | {"T": coldest + 7 * n, "volume_history": "history.csv"} for n in range(3)]


def stirred(source: str, rng: np.random.Generator) -> list[Row]:
    oxygen, bar = rng.choice([0.01, 0.025]), rng.choice([1, 10])
    row = {"source": source, "mixture": f"H2: 0.01, O2: {oxygen}, N2: {0.99 - oxygen}"}
    row |= {"pressure (bar)": bar, "reactor": "stirred", "residence_time (s)": 0.1 * bar}
    coldest = round(rng.uniform(900, 940))
    return [
        row | {"T": coldest + 50 * n, "species": name} for name in ("H2", "H2O") for n in range(4)
    ]


APPARATUS = {"tube": tube, "machine": machine, "stirred": stirred}


def with_truths(
    table: pd.DataFrame, rates: HasRows, path: Path, rng: np.random.Generator
) -> pd.DataFrame:
    """Add each row's value with rates that are drawn from the prior, and its slope in ln T."""
    written(table, 1e-3 / (1 + table.index), path)  # Equal stand-ins would look like reprints.
    problem = read_problem(rates, KEYS | {"measurements": str(path)})
    simulator = problem.simulator(problem.points)
    true = problem.perturbations(rng.standard_normal(problem.covariance_factor.shape[1]))
    own, _, _, stakes = simulator.linearised(true)
    warmer = simulator.warmer(Centre(true, own, stakes)).values
    rows = [int(point.where.split()[-1]) - 2 for point in problem.points]
    found = pd.DataFrame({"truth": own, "slope": np.log(warmer / own) / LN_T_STEP}, rows)
    return table.join(found).dropna(subset=["truth", "slope"])


def written(table: pd.DataFrame, values: pd.Series, path: Path) -> str:
    is_species = table.species.notna()
    cells = {"delay (s)": np.where(is_species, np.nan, values)}
    cells["mole_fraction"] = np.where(is_species, values, np.nan)
    table.drop(columns=["truth", "slope"], errors="ignore").assign(**cells).to_csv(
        path, index=False
    )
    return str(path)


def measured(table: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """The true values, with the errors of each source, species and point."""
    values = table.truth.copy()
    for source, own in table.groupby("source"):
        of_source, of_species, of_point, of_temperature = SDS[str(source).split()[0]]
        errors = rng.normal(0, of_source) + rng.normal(0, of_temperature) * own.slope
        errors += own.species.map(
            {name: rng.normal(0, of_species) for name in ("H2", "H2O")}
        ).fillna(0)
        values[own.index] *= np.exp(errors.astype(float) + rng.normal(0, of_point, len(own)))
    return (values + table.species.notna() * rng.normal(0, DETECTION_LIMIT, len(table))).clip(0)


def campaign(number: int, folder: Path) -> Iterator[Row]:
    rng, rates, path = stream(number, "mixed"), prior_rates(), folder / "table.csv"
    write_history(folder / "history.csv")
    sources = ["tube 1", "tube 2", "machine 1", "machine 2", "stirred 1"]
    sources += [f"{kind} elsewhere" for kind in APPARATUS]
    rows = [row for source in sources for row in APPARATUS[source.split()[0]](source, rng)]
    table = with_truths(pd.DataFrame(rows), rates, path, rng)
    seen = table[~table.source.str.endswith("elsewhere")]
    keys = KEYS | {"measurements": written(seen, measured(seen, rng), path), "seed": number}
    result = datafree.constrain(rates, keys, cores=1)
    row = {"set": "all apparatus", "verdict": result.verdict}
    if result.verdict != "consistent":
        yield row
        return
    chosen = (
        table[table.source.str.contains("1|elsewhere")]
        .groupby("source")
        .sample(2, random_state=rng)
    )
    written(chosen, chosen.truth, path)
    states = [
        (state.source.split()[0], state.joint.low, state.joint.high, state.measured)
        for observable in OBSERVABLES
        for state in datafree.propagate(
            result, keys | {"observable": observable, "samples": 20}, cores=1
        ).delays.states
    ]
    bands = pd.DataFrame(states).set_index(0).astype(float)
    for name, own in [(row["set"], bands), *bands.groupby(level=0)]:
        yield row | {"set": name} | coverage(*own.to_numpy().T)


def score(number: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from campaign(number, Path(folder))


if __name__ == "__main__":
    command.simulated(__doc__, score, 60)
