"""Check and time `datafree propagate`: `python benchmarks/mechanisms.py DATA_FOLDER [PART ...]`.

The folder holds `rates/konnov2008.yaml` and the tables `rates/*_factors.csv`. Differences and plain
sampling use Cantera's multipliers, and nothing of the package's adjoint or estimator.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import cantera as ct
import numpy as np
import pandas as pd

import datafree
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import load_gas
from datafree.kinetics.chemistry.observable import InitialState, Observable
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.keys import Combustion
from datafree.kinetics.propagation.api import propagation_task
from datafree.kinetics.simulator import TOLERANCE
from datafree.support.arrays import Floats
from datafree.support.files import read_json

EXAMPLE = Path(__file__).parents[2] / "examples" / "rates"
IGNITION = {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
# Plain sampling by multipliers cannot move a collision efficiency.
ROWS_ALONE = {"other_reactions": "fixed"}
METHANE = IGNITION | {"mechanism": "gri30.yaml", "mixture": "CH4:1, O2:2, N2:7.52"}
DODECANE = IGNITION | {
    "mechanism": "nDodecane_Reitz.yaml",
    "mixture": "c12h26:1, o2:18.5, n2:69.56",
}
HEXANE = IGNITION | {
    "mechanism": "example_data/n-hexane-NUIG-2015.yaml",
    "mixture": "NC6H14:1, O2:9.5, N2:35.72",
}
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"""
STEP = 0.02
PLAIN_SAMPLES, SEEDS = 4000, 20


def ln_delay(observable: Observable, state: InitialState, ln_multipliers: Floats) -> float:
    gas = observable.mechanism.gas
    for channel, ln_multiplier in zip(
        observable.mechanism.channels.all, ln_multipliers, strict=True
    ):
        for index in channel.reactions:
            gas.set_multiplier(np.exp(ln_multiplier), index)
    return float(np.log(observable.values(state)[0]))


def hydrogen(data: Path) -> tuple[datafree.Rates, dict[str, Any]]:
    keys = {"mechanism": str(data.resolve() / "konnov2008.yaml"), "mixture": "H2:2, O2:1, N2:3.76"}
    keys |= {"temperatures": [950, 1100], "pressures": ["1 atm", "10 atm"]}
    return datafree.infer_rates(
        data / "konnov2008_factors.csv", "2 sigma"
    ), IGNITION | ROWS_ALONE | keys


def factors(data: Path, folder: Path) -> None:
    """The first-order sd of ln τ that two tables of evaluated factors give."""
    gas = ct.Solution("gri30.yaml")
    kept = [each for each in gas.species() if each.name == "N2" or "N" not in each.composition]
    names = {each.name for each in kept}
    reactions = [each for each in gas.reactions() if {*each.reactants, *each.products} <= names]
    without_nitrogen = ct.Solution(
        thermo="ideal-gas", kinetics="gas", species=kept, reactions=reactions
    )
    without_nitrogen.write_yaml(folder / "gri30_without_nitrogen.yaml")
    methane = METHANE | {"mechanism": str(folder / "gri30_without_nitrogen.yaml")}
    methane |= {"temperatures": [1000, 1400], "pressures": "10 atm"} | ROWS_ALONE
    gri = datafree.infer_rates(data / "gri30_factors.csv", "2 sigma")
    for rates, conditions in (hydrogen(data), (gri, methane)):
        result = datafree.propagate(rates, conditions, cores=1)
        print(Path(conditions["mechanism"]).name, Counter(m["match"] for m in result["matches"]))
        for state in result["states"]:
            band = state["joint"]
            print(
                f"  {state['temperature_k']:g} K, {state['pressure_pa'] / ct.one_atm:g} atm: first"
                f" order {band['first_order_sd_ln']:.3f}, sampled {band['sd_ln']:.3f}"
                f" ± {band['monte_carlo_error']['sd_ln']:.3f}, {band['failed']} failed"
            )


def sampling(data: Path, _: Path) -> None:
    """The band of each seed against plain Monte Carlo, in units of its stated error."""
    rates, conditions = hydrogen(data)
    plan = propagation_task(rates, conditions).values["prepare_trials"]
    observable, sd = set_up(plan.conditions, plan.folder), np.zeros(len(plan.channels))
    for determination in plan.determinations:
        sd[determination.part.channel] = determination.band.sd[0]
    draws = sd * np.random.default_rng(0).standard_normal((PLAIN_SAMPLES, len(sd)))
    runs = [datafree.propagate(rates, conditions | {"seed": s}, cores=1) for s in range(SEEDS)]
    for index, state in enumerate(map(InitialState._make, plan.conditions.states)):
        plain = np.array([ln_delay(observable, state, each) for each in draws])
        by_200 = np.quantile(plain.reshape(-1, 200), [0.05, 0.95], axis=1).std(axis=1, ddof=1)
        bands = [run["states"][index]["joint"] for run in runs]
        ends = np.log([[band["low"], band["high"]] for band in bands])
        stated = np.array([[b["monte_carlo_error"][e] for e in ("low", "high")] for b in bands])
        misses = ends - np.quantile(plain, [0.05, 0.95])
        scores = misses / np.hypot(stated, by_200 * np.sqrt(200 / PLAIN_SAMPLES))
        print(
            f"{state.temperature_k:g} K, {state.pressure_pa / ct.one_atm:g} atm: error of the ends"
            f" in ln τ: stated {stated.mean(axis=0).round(3)}, seen"
            f" {np.sqrt((misses**2).mean(axis=0)).round(3)}, of 200 plain samples"
            f" {by_200.round(3)}; {np.mean(np.abs(scores) < 2):.0%} within two errors"
        )


def sensitivities(*_: Path) -> None:
    """The adjoint against central differences, on every reaction or on the leading ones."""
    cases = ((METHANE, 1200, None), (DODECANE, 850, None), (HEXANE, 1000, 3))
    for keys, kelvin, most in cases:
        observable, state = (
            set_up(Combustion.model_validate(keys), Path()),
            InitialState(kelvin, 1e6),
        )
        count = len(observable.mechanism.channels)
        started = time.process_time()
        slopes = observable.linearised(state, [RatePart(i) for i in range(count)]).slopes[0, :, 0]
        adjoint_s, started = time.process_time() - started, time.process_time()
        compared = np.argsort(-np.abs(slopes))[:most]
        steps = (STEP * np.eye(1, count, index)[0] for index in compared)
        differences = [
            ln_delay(observable, state, d) - ln_delay(observable, state, -d) for d in steps
        ]
        differences_s = (time.process_time() - started) * count / len(compared)
        miss = np.abs(slopes[compared] - np.array(differences) / (2 * STEP)).max()
        print(
            f"{keys['mechanism']}: {observable.mechanism.gas.n_reactions} reactions in {count}"
            f" channels; adjoint {adjoint_s:.2f} s; differences {differences_s:.0f} s (from"
            f" {len(compared)}), {differences_s / adjoint_s:.0f} times as long; largest miss"
            f" {miss / np.abs(slopes).max():.2%} of the largest"
        )


def usage_of(*command: object) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a command."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    own = command[0] == sys.executable
    # A child starts with its parent's peak memory, so a small parent stands between.
    measured = subprocess.run(
        [sys.executable, "-c", MEASURE, *map(str, command)],
        env=None if own else environment,
        check=True,
        stdout=subprocess.PIPE,
    )
    user_s, system_s, kilobytes = map(float, measured.stdout.split())
    return user_s + system_s, kilobytes / 1e3


def example(program: list[str], source: Path, folder: Path) -> None:
    """The methane example by the command line, on one core."""
    rates, delays = folder / "rates", folder / "delays"
    usage_of(*program, "rates", source / "methane.csv", "--coverage", "2 sigma", "--out", rates)
    seconds, _ = usage_of(
        *program, "propagate", rates, source / "ignition.yaml", "--out", delays, "--cores", 1
    )
    results, runs = read_json(delays / "delays.json"), pd.read_csv(delays / "delays.csv")
    print(f"{program[0]}: {seconds:.1f} s of CPU, {results['integrations']} integrations")
    for state in results["states"]:
        band = state["joint"]
        if stated := band.get("monte_carlo_error"):
            errors = np.array([stated["low"], stated["high"]])
        else:
            own = np.log(
                runs.query(f"rates == 'joint' and T_K == {state['temperature_k']}").delay_s
            )
            resampled = np.random.default_rng(0).choice(own, (1000, len(own)))
            errors = np.quantile(resampled, [0.05, 0.95], axis=1).std(axis=1)
        print(
            f"  {state['temperature_k']:g} K: sd {band['sd_ln']:.3f}; error of the ends"
            f" {errors.round(4)} in ln τ, {(errors / band['sd_ln']).round(2)} of the sd"
        )


def plain_delay_s(keys: dict[str, Any], state: InitialState) -> float:
    """The CPU time of a delay in plain Cantera, with its preconditioner and own tolerances."""
    gas = load_gas(keys["mechanism"], Path(), None, transport=False)
    times_s = []
    for _ in range(5):
        gas.TPX = *state, keys["mixture"]
        started = time.process_time()
        network = ct.ReactorNet([ct.IdealGasMoleReactor(gas, clone=False)])
        network.preconditioner = ct.AdaptivePreconditioner()
        network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
        while state.temperature_k + 400 > gas.T:
            network.step()
        times_s.append(time.process_time() - started)
    return float(np.median(times_s))


def size(_: Path, folder: Path) -> None:
    """The cost of a band and of its slopes, in plain delays, from 53 to 1,268 species."""
    program = [sys.executable, "-m", "datafree"]
    rates, conditions = folder / "rates", folder / "conditions.yaml"
    usage_of(*program, "rates", EXAMPLE / "methane.csv", "--coverage", "2 sigma", "--out", rates)
    for keys, kelvin in ((METHANE, 1100), (DODECANE, 1100), (HEXANE, 1100), (HEXANE, 750)):
        state = InitialState(kelvin, 15 * ct.one_atm)
        plain_s = plain_delay_s(keys, state)
        observable = set_up(Combustion.model_validate(keys), Path(), TOLERANCE)
        gas = observable.mechanism.gas
        started = time.process_time()
        observable.linearised(state, [*map(RatePart, range(len(observable.mechanism.channels)))])
        slopes_s = time.process_time() - started
        conditions.write_text(json.dumps(keys | {"temperatures": kelvin, "pressures": "15 atm"}))
        out = folder / f"{gas.n_species} at {kelvin}"
        band_s, megabytes = usage_of(
            *program, "propagate", rates, conditions, "--out", out, "--cores", 1
        )
        load = f"import cantera; cantera.Solution({keys['mechanism']!r}, transport_model=None)"
        results = read_json(out / "delays.json")
        print(
            f"{gas.n_species} species at {kelvin} K: a plain delay {plain_s:.3f} s; slopes"
            f" {slopes_s / plain_s:.1f} delays; a band of {results['integrations']} integrations"
            f" ({results['failed']} failed) {band_s:.1f} s, or {band_s / plain_s:.0f} delays, and"
            f" {megabytes:.0f} MB, where Cantera loads it in"
            f" {usage_of(sys.executable, '-Wignore', '-c', load)[1]:.0f} MB; {results['skeletons']}"
        )


def main() -> None:
    parts = {each.__name__: each for each in (factors, sampling, sensitivities, size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts, "example"], metavar="PART")
    parser.add_argument("--release", type=Path, help="a checkout with a .venv, to run beside")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for part in options.parts:
            print(f"\n{part}", flush=True)
            if part != "example":
                parts[part](options.data / "rates", Path(name))
                continue
            example([sys.executable, "-m", "datafree"], EXAMPLE, Path(name, "now"))
            if release := options.release:
                program = [str(release / ".venv" / "bin" / "datafree")]
                example(program, release / "examples" / "rates", Path(name, "release"))


if __name__ == "__main__":
    main()
