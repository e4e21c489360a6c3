"""Score bands and candidates on mixed experiments: `python benchmarks/mixed_campaigns.py PART [N]`.

Hydrogen's true rates are drawn from the prior. In `bands`, two shock tubes, two compression
machines and a stirred reactor measure them with errors, and the constrained bands are compared with
the truth at measured states and elsewhere. In `candidates`, the narrowing that is foretold for the
best candidate is compared with what `constrain` gives when that measurement is simulated.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import datafree
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.propagation.posterior import HasRows
from datafree.kinetics.simulator import LN_T_STEP, Centre
from datafree.support.randomness import stream

FACTORS = Path(__file__).parents[2] / "examples/constrain/factors.csv"
KEYS = {"mechanism": "h2o2.yaml"}
AIR = KEYS | {"mixture": "H2: 2, O2: 1, N2: 3.76", "reactor": "constant_volume", "samples": 1000}
AIR |= {"ignition": {"temperature_rise": 400}}
PREDICTIONS = {
    "air at 1 bar": AIR | {"temperatures": [1100, 1300], "pressures": "1 bar"},
    "air at 10 bar": AIR | {"temperatures": [1100, 1300], "pressures": "10 bar"},
    "air at 40 bar": AIR | {"temperatures": [950, 1050], "pressures": "40 bar"},
}
VALUES = {"ignition_delay": "delay (s)", "mole_fraction": "mole_fraction"}
# The sds of the errors in ln(value): a source's, a species', a point's, and a source's in ln T.
# They are normal, and not what `constrain` expects.
SDS = {
    "tube": (0.2, 0, 0.1, 0),
    "machine": (0.15, 0, 0.1, 0.005),
    "stirred": (0.03, 0.07, 0.05, 0.004),
}
DETECTION_LIMIT = 2e-5  # the sd of a mole fraction's absolute error

Row = dict[str, object]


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


def campaign(number: int, rates: HasRows, folder: Path) -> Iterator[Row]:
    """A row for each predicted state, or one without a band if the answer is withheld."""
    rng, path = stream(number, "mixed"), folder / "table.csv"
    sources = ["tube 1", "tube 2", "machine 1", "machine 2", "stirred 1"]
    sources += [f"{kind} elsewhere" for kind in APPARATUS]
    rows = [row for source in sources for row in APPARATUS[source.split()[0]](source, rng)]
    table = with_truths(pd.DataFrame(rows), rates, path, rng)
    seen = table[~table.source.str.endswith("elsewhere")]
    keys = KEYS | {"measurements": written(seen, measured(seen, rng), path), "seed": number}
    result = datafree.constrain(rates, keys, cores=1)
    row = {"campaign": number, "verdict": result.verdict}
    if result.verdict != "consistent":
        yield row
        return
    chosen = (
        table[table.source.str.contains("1|elsewhere")]
        .groupby("source")
        .sample(2, random_state=rng)
    )
    written(chosen, chosen.truth, path)
    for observable in VALUES:
        found = datafree.propagate(
            result, keys | {"observable": observable, "samples": 20}, cores=1
        )
        for state in found.delays.states:
            band = state.joint
            held = band.low is not None and band.low < state.measured < band.high
            kind, where = state.source.replace("1", "measured").split()
            yield row | {
                "kind": kind,
                "where": where,
                "held": held,
                "has_band": band.low is not None,
            }


def bands(rates: HasRows, count: int, folder: Path) -> None:
    """A state that has no band counts as missed. Errors are standard errors over the campaigns."""
    found = pd.DataFrame(row for number in range(count) for row in campaign(number, rates, folder))
    print(found.groupby("campaign").verdict.first().value_counts().to_dict())
    found = found.dropna().astype({"held": float, "has_band": float})
    for name, own in [*found.groupby(["kind", "where"]), ("all", found)]:
        held = own.groupby("campaign").held.mean()
        with_band = f"{own.has_band.mean():.1%} have a band"
        print(f"{name}: holds {held.mean():.1%} ± {held.sem():.1%}; {with_band}")


def width(result: datafree.Propagation) -> np.ndarray:
    return np.log(result.bands.joint_high / result.bands.joint_low).to_numpy()


def candidates(rates: HasRows, count: int, folder: Path) -> None:
    """From the prior, and from rates that one shock tube has constrained."""
    rng, path = stream(0, "candidates"), folder / "table.csv"
    rows = [
        row for kind, make in APPARATUS.items() for n in (1, 2) for row in make(f"{kind} {n}", rng)
    ]
    table = pd.DataFrame(rows)
    table.to_csv(folder / "candidates.csv", index=False)
    first = with_truths(
        pd.DataFrame(tube("tube first", rng)).assign(species=None), rates, path, rng
    )
    first_keys = KEYS | {"measurements": written(first, measured(first, rng), folder / "first.csv")}
    constrained = datafree.constrain(rates, first_keys, cores=1)
    starts = {"prior": rates, "constrained": constrained}
    for (name, known), (target, conditions) in product(starts.items(), PREDICTIONS.items()):
        before = datafree.propagate(
            known, conditions | {"candidates": str(folder / "candidates.csv")}, cores=1
        )
        best = before.delays.candidates[0]
        row = table.iloc[[int(best.where.split()[-1]) - 2]]
        sd = np.hypot(*SDS[best.source.split()[0]][:3:2])
        narrowings = []
        for factor in [1.0, *np.exp(rng.normal(0, sd, count))]:
            keys = KEYS | {"measurements": written(row, factor * best.expected, path)}
            after = datafree.propagate(
                datafree.constrain(known, keys, cores=1), conditions, cores=1
            )
            narrowings.append(np.mean(1 - width(after) / width(before)))
        print(
            f"{name}, for {target}: the best of {len(table)} is {best.source} at"
            f" {best.temperature_k:g} K. Foretold {best.narrowing:.3f}, found {narrowings[0]:.3f};"
            f" with errors {np.mean(narrowings[1:]):.3f} ± {np.std(narrowings[1:]):.3f}"
        )


def main() -> None:
    parts = {each.__name__: each for each in (bands, candidates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("count", type=int, nargs="?", default=60, metavar="N")
    options = parser.parse_args()
    rates = datafree.infer_rates(FACTORS, coverage="2 sigma")
    with TemporaryDirectory() as folder:
        write_history(Path(folder, "history.csv"))
        parts[options.part](rates, options.count, Path(folder))
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
