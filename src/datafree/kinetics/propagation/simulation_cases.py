"""The simulation cases of a propagation: a grid of mixtures and states, and measured points."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cantera as ct

from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import mole_fractions
from datafree.kinetics.keys import Apparatus
from datafree.kinetics.measurements.reading import read_measurements
from datafree.kinetics.measurements.series import LeftOut, Measurements
from datafree.kinetics.propagation.conditions import Conditions, FuelAndOxidiser
from datafree.support.errors import InputError

Mixture = str | dict[str, float]
Labels = dict[str, str | float]  # cells that say which case it is, by keys of `PredictedState`


class SimulationCase(NamedTuple):
    """One reactor or flame, with its mixture and initial state."""

    state: InitialState
    mixture: Mixture
    apparatus: Apparatus
    labels: Labels


def _text(mixture: Mixture) -> str:
    """A mixture as text, such as `H2: 0.02, O2: 0.01`."""
    if isinstance(mixture, str):
        return mixture
    return ", ".join(f"{name}: {amount:.4g}" for name, amount in mixture.items())


def _at_ratio(gas: ct.Solution, given: FuelAndOxidiser, ratio: float) -> dict[str, float]:
    """The mole fractions of the fuel and the oxidiser, mixed at this equivalence ratio."""
    fuel, oxidiser = (
        mole_fractions(gas, f"{each}: 1" if isinstance(each, str) and ":" not in each else each)
        for each in (given.fuel, given.oxidiser)
    )
    try:
        if not 0 < gas.stoich_air_fuel_ratio(fuel, oxidiser) < float("inf"):
            raise ct.CanteraError
        gas.set_equivalence_ratio(ratio, fuel, oxidiser)
    except ct.CanteraError:
        raise InputError("mixtures: the fuel must need oxygen, and the oxidiser give it") from None
    return gas.mole_fraction_dict()


def _mixtures(conditions: Conditions, gas: ct.Solution) -> Iterator[tuple[Mixture, Labels]]:
    """Yield each mixture of the conditions, with the labels that tell it from the others."""
    given = conditions.mixtures
    if isinstance(given, FuelAndOxidiser):
        for ratio in given.equivalence_ratios:
            mixture = _at_ratio(gas, given, ratio)
            yield mixture, {"mixture": _text(mixture), "equivalence_ratio": ratio}
    elif given:
        for each in given:
            yield each, {"mixture": _text(each)}
    else:
        yield conditions.mixture, {}


def measurements_for(conditions: Conditions, folder: Path, mechanism: Mechanism) -> Measurements:
    """Read the measurements that the conditions name, and keep those of the run's observable.

    A run has one observable. If the conditions leave it open, it is the first series'.
    """
    if not conditions.measurements:
        return Measurements([], [])
    found = read_measurements(conditions.measurements, folder, mechanism, conditions.species)
    kinds = [each.points[0].apparatus.observable for each in found.series]
    is_open = kinds and not conditions.states and "observable" not in conditions.model_fields_set
    wanted = kinds[0] if is_open else conditions.observable
    kept = []
    left_out = [*found.left_out]
    reason = f"needs a run with `observable` set to {'ignition_delay' if wanted else 'flame_speed'}"
    for each, kind in zip(found.series, kinds, strict=True):
        if kind == wanted:
            kept.append(each)
        else:
            left_out += [
                LeftOut(where=p.where, source=each.source, reason=reason) for p in each.points
            ]
    if not kept:
        first = "".join(f"; {each.where}: {each.reason}" for each in left_out[:1])
        raise InputError(f"measurements: none can be simulated{first}")
    return Measurements(kept, left_out)


def simulation_cases(
    conditions: Conditions, measurements: Measurements, gas: ct.Solution
) -> list[SimulationCase]:
    """The cases to simulate: every mixture at every state, and then each measured point."""
    found = [
        SimulationCase(InitialState(*state), mixture, conditions, labels)
        for (mixture, labels), state in product(_mixtures(conditions, gas), conditions.states)
    ]
    for series in measurements.series:
        for point in series.points:
            state = InitialState(point.temperature_k, point.pressure_pa)
            apparatus = point.apparatus.with_transport(conditions.transport)
            labels: Labels = {"mixture": _text(point.mixture), "source": series.source}
            labels |= {"series": series.name, "where": point.where}
            if apparatus.observable == "flame_speed":
                gas.X = point.mixture
                labels["equivalence_ratio"] = round(gas.equivalence_ratio(), 4)
            labels["correlated" if series.projection else "measured"] = point.value
            found.append(SimulationCase(state, point.mixture, apparatus, labels))
    return found
