"""A mechanism constrained by delays that are simulated from a known truth, and so not measured."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.constraining.api import ConstrainedMechanism, constrain
from datafree.kinetics.constraining.calibration_problem import SimulationRequest
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.propagation.api import propagate
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.posterior import HasRows
from datafree.kinetics.propagation.results import Delays
from datafree.study.documents import check
from datafree.support.arrays import Floats
from datafree.support.files import write_csv
from datafree.support.randomness import stream

COLUMNS = ("source", "T", "pressure (bar)", "mixture", "ignition", "delay (us)")
LABORATORIES, POINTS, STEP_K = 4, 4, 70
# The sds of the simulated errors in ln τ. They are normal, and not what `constrain` expects.
OFFSET_SD, TILT_SD, POINT_SD = 0.2, 0.05, 0.1


class Recovery(NamedTuple):
    """A mechanism constrained by simulated delays, with its predictions and their true values.

    The last two are None unless the verdict is `consistent`.
    """

    result: ConstrainedMechanism
    delays: Delays | None  # at conditions that were not measured
    truths: Floats | None


def _shock_conditions(rng: np.random.Generator) -> list[list[object]]:
    """Draw the conditions of the simulated shock-tube experiments, as rows without their delays.

    Each laboratory has one mixture in argon at one pressure.
    """
    shots: list[list[object]] = []
    for number in range(1, LABORATORIES + 1):
        oxygen, bar = rng.choice([0.01, 0.03, 0.1]), round(20 ** rng.uniform(), 1)
        mixture = f"H2: {2 * oxygen:g}, O2: {oxygen:g}, AR: {1 - 3 * oxygen:g}"
        coldest = round(1000 + 50 * np.log(bar) + rng.uniform(0, 100))
        kelvin = coldest + STEP_K * np.arange(POINTS)
        shots += [[f"simulated {number}", t, bar, mixture, "steepest: OH"] for t in kelvin]
    return shots


def recover(rates: HasRows, conditions: dict[str, Any], table_file: Path, seed: int) -> Recovery:
    """Test whether constraining a mechanism by ignition delays recovers a known truth.

    True rates are drawn from the prior. Noisy shock-tube delays are simulated from them and written
    to `table_file`, and the mechanism is constrained by those. Its predictions at `conditions`, the
    content of a conditions file, are returned with their true values.
    """
    rng = stream(seed, "simulated delays")
    shots = _shock_conditions(rng)
    targets = {"mechanism": conditions["mechanism"], "measurements": str(table_file), "seed": seed}
    # The delays are yet to come. Equal stand-ins would look like data that were printed twice.
    write_csv(table_file, COLUMNS, ([*shot, 2**k] for k, shot in enumerate(shots)))
    problem = read_problem(rates, targets)
    truth = rng.standard_normal(problem.covariance_factor.shape[1])
    ln_delays = problem.simulate(SimulationRequest(truth[None]), 0, 1).ln_values
    ln_delays = ln_delays.reshape(LABORATORIES, POINTS)
    ln_delays += rng.normal(0, OFFSET_SD, (LABORATORIES, 1)) + rng.normal(
        0, POINT_SD, ln_delays.shape
    )
    ln_delays += rng.normal(0, TILT_SD, (LABORATORIES, 1)) * np.linspace(-1.3, 1.3, POINTS)
    printed = [float(f"{1e6 * delay:.3g}") for delay in np.exp(ln_delays.ravel())]
    write_csv(
        table_file, COLUMNS, ([*shot, each] for shot, each in zip(shots, printed, strict=True))
    )

    result = constrain(rates, targets, cores=1)
    if result.verdict != "consistent":
        return Recovery(result, None, None)
    found = propagate(result, conditions, cores=1)
    observable = set_up(check(Conditions, conditions, table_file), Path())
    problem.prior.centre(observable.mechanism)
    observable.mechanism.set_rates(problem.prior.changes(problem.perturbations(truth)))
    states = (InitialState(each.temperature_k, each.pressure_pa) for each in found.delays.states)
    return Recovery(result, found.delays, np.hstack([observable.values(each) for each in states]))
