"""Score constrained bands on simulated campaigns: `python benchmarks/campaigns.py DATA OUT.csv`.

In each campaign, four laboratories measure four delays each, of a hydrogen mechanism whose rates
are drawn from the prior. Cantera's `h2o2.yaml` is constrained by them, and predicts one measured
state of each laboratory and four states in air. The case says what is wrong with that mechanism.

`--against` names the table that another version wrote, and compares the widths of the bands.
With `--cases` and no case, the table that `OUT.csv` already holds is scored again.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np
import pandas as pd

import datafree
from datafree.kinetics.constraining.calibration_problem import SimulationRequest
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.propagation.posterior import HasRows
from datafree.reproductions.hydrogen.constrained import COLUMNS, OFFSET_SD, POINT_SD, TILT_SD
from datafree.support.randomness import stream

MECHANISM = "h2o2.yaml"
FACTORS = Path(__file__).parents[2] / "examples/constrain/factors.csv"
COUNTS = {"right": 100, "reaction_deleted": 30, "heat_shifted": 30, "another_mechanism": 30}
LABORATORIES, POINTS, STEP_K = 4, 4, 60
AIR = "H2: 0.296, O2: 0.148, N2: 0.556"
ELSEWHERE = [(1100, 1.0), (1400, 1.0), (1100, 20.0), (1300, 20.0)]  # in K and bar
# Without any one of these the mixtures still ignite, but at another time.
DELETED = [
    "H + H2O2 <=> H2 + HO2",
    "H + HO2 <=> 2 OH",
    "H + HO2 <=> H2 + O2",
    "2 OH (+M) <=> H2O2 (+M)",
    "H + O2 + AR <=> HO2 + AR",
]
SHIFTED, SHIFT_J_KMOL = ["OH", "HO2", "H2O2"], 15e6


def without_a_reaction(number: int, path: Path) -> str:
    gas = ct.Solution(MECHANISM)
    kept = [each for each in gas.reactions() if each.equation != DELETED[number % len(DELETED)]]
    assert len(kept) == gas.n_reactions - 1
    ct.Solution(
        thermo="ideal-gas", kinetics="gas", species=gas.species(), reactions=kept
    ).write_yaml(path)
    return str(path)


def with_a_heat_shifted(number: int, path: Path) -> str:
    gas = ct.Solution(MECHANISM)
    species = gas.species(SHIFTED[number % len(SHIFTED)])
    old, coefficients = species.thermo, species.thermo.coeffs
    coefficients[[6, 13]] += (-1) ** number * SHIFT_J_KMOL / ct.gas_constant
    species.thermo = ct.NasaPoly2(old.min_temp, old.max_temp, old.reference_pressure, coefficients)
    gas.modify_species(gas.species_index(species.name), species)
    gas.write_yaml(path)
    return str(path)


def states(rng: np.random.Generator) -> pd.DataFrame:
    """Each laboratory has one mixture at one pressure. The states in air come last."""
    rows = []
    for number in range(LABORATORIES):
        oxygen, bath = rng.choice([0.01, 0.03, 0.1]), rng.choice(["AR", "AR", "N2"])
        mixture = f"H2: {2 * oxygen:g}, O2: {oxygen:g}, {bath}: {1 - 3 * oxygen:g}"
        bar = round(50 ** rng.uniform(), 1)
        kelvin = round(1000 + 30 * np.log(bar) + rng.uniform(0, 100)) + STEP_K * np.arange(POINTS)
        rows += [(f"lab {number}", each, bar, mixture, "steepest: OH") for each in kelvin]
    rows += [("unmeasured", kelvin, bar, AIR, "steepest: OH") for kelvin, bar in ELSEWHERE]
    # Equal stand-ins for the delays would look like data that were printed twice.
    return pd.DataFrame([(*row, 2.0**k) for k, row in enumerate(rows)], columns=COLUMNS)


def campaign(
    case: str, number: int, rates: HasRows, other_mechanism: Path, folder: Path
) -> Iterator[dict[str, object]]:
    """A row for each predicted state, or one without a band if the answer is withheld."""
    rng, table_file = stream(number, case), folder / "delays.csv"
    true_mechanism = mechanism = MECHANISM
    if case == "reaction_deleted":
        mechanism = without_a_reaction(number, folder / "wrong.yaml")
    elif case == "heat_shifted":
        mechanism = with_a_heat_shifted(number, folder / "wrong.yaml")
    elif case == "another_mechanism":
        true_mechanism = str(other_mechanism)

    table = states(rng)
    table.to_csv(table_file, index=False)
    keys = {"mechanism": mechanism, "measurements": str(table_file), "seed": number}
    nature = read_problem(rates, keys | {"mechanism": true_mechanism})
    place = rng.standard_normal((1, nature.covariance_factor.shape[1])) * (
        true_mechanism == MECHANISM
    )
    simulated = nature.simulate(SimulationRequest(place), 0, 1).ln_values[:, 0]
    order = np.argsort([point.value for point in nature.points])
    table["delay (us)"] = 1e6 * np.exp(simulated[order])

    errors = rng.normal(0, POINT_SD, (LABORATORIES, POINTS))
    errors += rng.normal(0, OFFSET_SD, (LABORATORIES, 1))
    errors += rng.normal(0, TILT_SD, (LABORATORIES, 1)) * np.linspace(-1.3, 1.3, POINTS)
    measured = table[: errors.size].copy()
    measured["delay (us)"] *= np.exp(errors.ravel())
    measured.to_csv(table_file, index=False)
    result = datafree.constrain(rates, keys, cores=1)
    row = {"case": case, "campaign": number, "verdict": result.verdict}
    if result.verdict != "consistent":
        yield row
        return

    row["reported"] = result.record.model_dump().get("discrepancy", {}).get("reported", False)
    chosen = POINTS * np.arange(LABORATORIES) + rng.permutation(POINTS)
    pd.concat([table.iloc[chosen], table[errors.size :]]).to_csv(table_file, index=False)
    for state in datafree.propagate(result, keys | {"samples": 20}, cores=1).delays.states:
        where = "elsewhere" if state.source == "unmeasured" else "measured"
        band = {"low": state.joint.low, "high": state.joint.high, "truth": state.measured}
        yield row | {"where": where, "state": state.where.split()[-1]} | band


def read_bands(path: Path) -> pd.DataFrame:
    bands = pd.read_csv(path, index_col=["case", "campaign", "state"])
    held = (bands.low < bands.truth) & (bands.truth < bands.high)
    return bands.assign(held=held, width=np.log(bands.high / bands.low))


def summarise(name: str, bands: pd.DataFrame) -> None:
    """A state that has no band counts as missed. Errors are standard errors over the campaigns."""
    runs = bands.groupby(["case", "campaign"]).first()
    print(
        f"{name}: {len(runs)} campaigns, {(runs.verdict != 'consistent').sum()} withheld,"
        f" {runs.reported.eq(True).sum()} with a discrepancy reported"
    )
    for where, own in bands.groupby("where"):
        held = own.groupby(["case", "campaign"]).held.mean()
        print(f"  {where}: holds {held.mean():.1%} ± {held.sem():.1%}")
        if "other_width" in own and (ratios := (own.width / own.other_width).dropna()).size:
            print(f"    width ratio: median {ratios.median():.3f}, mean {ratios.mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cases", nargs="*", choices=COUNTS, default=[*COUNTS])
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    rates = datafree.infer_rates(FACTORS, coverage="2 sigma")
    other_mechanism = options.data.resolve() / "mechanisms/hydrogen/mechanism.yaml"
    rows = []
    for case in options.cases:
        for number in range(COUNTS[case]):
            with TemporaryDirectory() as folder:
                rows += campaign(case, number, rates, other_mechanism, Path(folder))
            pd.DataFrame(rows).to_csv(options.out, index=False)
    bands = read_bands(options.out)
    if options.against:
        bands = bands.join(read_bands(options.against).width.rename("other_width"))
    for name, own in bands.groupby("case", sort=False):
        summarise(str(name), own)
    summarise("all that are wrong", bands.query("case != 'right'"))
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
