"""Check `datafree propagate`: its band against plain Monte Carlo, and its slopes by differences.

DATA holds `rates/konnov2008.yaml` and `rates/konnov2008_factors.csv`. Both checks use Cantera's
multipliers, and nothing of the package's adjoint or estimator.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cantera as ct
import numpy as np

import datafree
from benchmarks import command
from benchmarks.scorer import BAND_LEVELS, show
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.observable import InitialState, Observable
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.keys import Combustion
from datafree.kinetics.propagation.api import propagation_task
from datafree.support.arrays import Floats

IGNITION = {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
HYDROGEN = IGNITION | {
    "mixture": "H2:2, O2:1, N2:3.76",
    "temperatures": [950, 1100],
    "pressures": ["1 atm", "10 atm"],
    "other_reactions": "fixed",  # Multipliers cannot move a collision efficiency.
}
METHANE = IGNITION | {"mechanism": "gri30.yaml", "mixture": "CH4:1, O2:2, N2:7.52"}
DODECANE = IGNITION | {
    "mechanism": "nDodecane_Reitz.yaml",
    "mixture": "c12h26:1, o2:18.5, n2:69.56",
}
HEXANE = IGNITION | {
    "mechanism": "example_data/n-hexane-NUIG-2015.yaml",
    "mixture": "NC6H14:1, O2:9.5, N2:35.72",
}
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


def sampling(data: Path) -> Iterator[list[Any]]:
    """The rms error in ln τ of each end of the band, over the seeds."""
    rates = datafree.infer_rates(data / "konnov2008_factors.csv", "2 sigma")
    conditions = HYDROGEN | {"mechanism": str(data / "konnov2008.yaml")}
    plan = propagation_task(rates, conditions).values["prepare_trials"]
    observable, sd = set_up(plan.conditions, plan.folder), np.zeros(len(plan.channels))
    for determination in plan.determinations:
        sd[determination.part.channel] = determination.band.sd[0]
    draws = sd * np.random.default_rng(0).standard_normal((PLAIN_SAMPLES, len(sd)))
    runs = [datafree.propagate(rates, conditions | {"seed": s}, cores=1) for s in range(SEEDS)]
    for index, state in enumerate(map(InitialState._make, plan.conditions.states)):
        plain = np.array([ln_delay(observable, state, each) for each in draws])
        by_200 = np.quantile(plain.reshape(-1, 200), BAND_LEVELS, axis=1).std(axis=1, ddof=1)
        bands = [run["states"][index]["joint"] for run in runs]
        ends = np.log([[band["low"], band["high"]] for band in bands])
        stated = np.array([[b["monte_carlo_error"][e] for e in ("low", "high")] for b in bands])
        misses = ends - np.quantile(plain, BAND_LEVELS)
        scores = misses / np.hypot(stated, by_200 * np.sqrt(200 / PLAIN_SAMPLES))
        errors = stated.mean(axis=0), np.sqrt((misses**2).mean(axis=0)), by_200
        yield [
            f"{state.temperature_k:g} K, {state.pressure_pa / ct.one_atm:g} atm",
            *(each.round(3) for each in errors),
            np.mean(np.abs(scores) < 2),
        ]


def sensitivities() -> Iterator[list[Any]]:
    """The adjoint against central differences, on every reaction or on the leading ones."""
    for keys, kelvin, most in ((METHANE, 1200, None), (DODECANE, 850, None), (HEXANE, 1000, 3)):
        observable = set_up(Combustion.model_validate(keys), Path())
        state, count = InitialState(kelvin, 1e6), len(observable.mechanism.channels)
        slopes = observable.linearised(state, [RatePart(i) for i in range(count)]).slopes[0, :, 0]
        compared = np.argsort(-np.abs(slopes))[:most]
        steps = (STEP * np.eye(1, count, index)[0] for index in compared)
        rises = [ln_delay(observable, state, d) - ln_delay(observable, state, -d) for d in steps]
        miss = np.abs(slopes[compared] - np.array(rises) / (2 * STEP)).max()
        yield [keys["mechanism"], len(compared), miss / np.abs(slopes).max()]


if __name__ == "__main__":
    header = ["state", "stated", "seen", "of 200 plain samples", "within two stated errors"]
    show("The errors of the band's ends", header, sampling(command.data_folder(__doc__) / "rates"))
    show("Slopes", ["mechanism", "compared", "largest miss over largest slope"], sensitivities())
