"""How often a constrained mechanism's 90% band holds the true delay, in simulated campaigns.

In each, four laboratories with normal errors measure four delays of hydrogen each. Cantera's
`h2o2.yaml` is constrained by them, and predicts one measured state of each laboratory and four
states in air. The true rates are drawn from the prior. In every second campaign the mechanism is
wrong: it lacks a reaction, or has a wrong heat of formation, or the truth is another mechanism.

The peer is least squares with the same prior, linearised at its optimum. It takes the errors as
independent, and is told their true total sd.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import norm

import datafree
from benchmarks import ROOT, command, scorer
from datafree.kinetics.constraining.calibration_problem import CalibrationProblem, SimulationRequest
from datafree.kinetics.constraining.targets import read_problem
from datafree.reproductions.hydrogen.constrained import COLUMNS, OFFSET_SD, POINT_SD, TILT_SD
from datafree.support.randomness import stream

MECHANISM = "h2o2.yaml"
ANOTHER = {"mechanism": "example_data/ammonia-CO-H2-Alzueta-2023.yaml", "phase": "baseline"}
FAULTS = ("reaction_deleted", "heat_shifted", "another_mechanism")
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


@cache
def prior_rates() -> datafree.Rates:
    return datafree.infer_rates(ROOT / "examples/constrain/factors.csv", "2 sigma", cores=1)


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


def table_order(problem: CalibrationProblem) -> np.ndarray:
    """The order that puts a problem's points as their table has them."""
    return np.argsort([int(point.where.split()[-1]) for point in problem.points])


def independent_errors(problem: CalibrationProblem, ln_measured: np.ndarray) -> np.ndarray:
    """The peer's band (2, points), in seconds. The first of the problem's points were measured."""
    order, factor = table_order(problem), problem.covariance_factor[problem.free]
    count, size = len(ln_measured), factor.shape[1]
    sd = np.linalg.norm([POINT_SD, OFFSET_SD, TILT_SD])

    @lru_cache(maxsize=2)
    def linearised(*coordinates: float) -> tuple[np.ndarray, np.ndarray]:
        found = problem.simulate(SimulationRequest(np.array([coordinates]), True), 0, 1)
        return found.ln_values[order, 0], found.slopes[order] @ factor

    best = least_squares(
        lambda z: np.append(np.nan_to_num(linearised(*z)[0][:count] - ln_measured) / sd, z),
        np.zeros(size),
        lambda z: np.vstack([linearised(*z)[1][:count] / sd, np.eye(size)]),
        ftol=0.01,
    )
    centre, slopes = linearised(*best.x)
    sds = scorer.sds(slopes, np.linalg.inv(best.jac.T @ best.jac))
    return np.exp(centre + np.outer(norm.ppf(scorer.BAND_LEVELS), sds))


def campaign(fault: str, number: int, folder: Path) -> Iterator[tuple[str, scorer.Row]]:
    """Each method's scores at the measured states and in air, with the name of that place."""
    rng, rates, path = stream(number, fault), prior_rates(), folder / "delays.csv"
    keys = {"mechanism": MECHANISM, "measurements": str(path), "seed": number}
    table = states(rng)
    table.to_csv(path, index=False)
    nature = read_problem(rates, keys | (ANOTHER if fault == "another_mechanism" else {}))
    true_rates = rng.standard_normal((1, nature.covariance_factor.shape[1]))
    if fault == "another_mechanism":
        true_rates[:] = 0
    elif fault == "reaction_deleted":
        keys["mechanism"] = without_a_reaction(number, folder / "wrong.yaml")
    elif fault == "heat_shifted":
        keys["mechanism"] = with_a_heat_shifted(number, folder / "wrong.yaml")
    all_states = read_problem(rates, keys)
    ln_truth = nature.simulate(SimulationRequest(true_rates), 0, 1).ln_values[
        table_order(nature), 0
    ]

    errors = rng.normal(0, POINT_SD, (LABORATORIES, POINTS))
    errors += rng.normal(0, OFFSET_SD, (LABORATORIES, 1))
    errors += rng.normal(0, TILT_SD, (LABORATORIES, 1)) * np.linspace(-1.3, 1.3, POINTS)
    ln_measured = ln_truth[: errors.size] + errors.ravel()
    measured = table[: errors.size].assign(**{"delay (us)": 1e6 * np.exp(ln_measured)})
    measured.to_csv(path, index=False)
    result = datafree.constrain(rates, keys, cores=1)
    places = {"at measured states": slice(LABORATORIES), "in air": slice(LABORATORIES, None)}
    if result.verdict != "consistent":
        yield from ((place, {"verdict": result.verdict}) for place in places)
        return

    chosen = [*POINTS * np.arange(LABORATORIES) + rng.permutation(POINTS)]
    chosen += range(errors.size, len(table))
    theirs = independent_errors(all_states, ln_measured)[:, chosen]
    table["delay (us)"] = 1e6 * np.exp(ln_truth)
    table.iloc[chosen].to_csv(path, index=False)
    found = datafree.propagate(result, keys | {"samples": 20}, cores=1).delays.states
    found = sorted(found, key=lambda state: int(state.where.split()[-1]))
    ours = np.array([(state.joint.low, state.joint.high) for state in found], float).T
    is_reported = result["discrepancy"]["reported"]
    methods = [
        (ours, {"verdict": result.verdict, "a discrepancy is reported": float(is_reported)}),
        (theirs, {"method": "independent errors"}),
    ]
    for (place, own), (band, row) in product(places.items(), methods):
        low, high = band[:, own]
        held = scorer.coverage(low, high, np.exp(ln_truth[chosen][own]))
        yield place, row | held | {"width in ln τ": np.nanmean(np.log(high / low))}


def score(number: int) -> Iterator[scorer.Row]:
    index, is_wrong = divmod(number, 2)
    fault = "right"
    if is_wrong:
        index, fault = index // len(FAULTS), FAULTS[index % len(FAULTS)]
    with TemporaryDirectory() as folder:
        for place, row in campaign(fault, index, Path(folder)):
            yield row | {"set": f"{'wrong' if is_wrong else 'right'}, {place}", "kind": fault}


if __name__ == "__main__":
    command.simulated(__doc__, score, 120)
