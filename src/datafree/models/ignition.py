"""Ignition delays of a homogeneous adiabatic mixture, by Cantera."""

import math
from dataclasses import dataclass
from typing import Literal

import cantera as ct
import numpy as np

from datafree.errors import NoValueError

Reactor = Literal["constant_pressure", "constant_volume"]
Event = Literal["temperature", "temperature_rise", "steepest_temperature", "peak"]

LONGEST_DELAY_S = 1e9
MOST_STEPS = 200_000
# A mixture has ignited once it has released this share of its heat; a cool flame releases less.
BURNT = 0.6
# An integration can fail at one tolerance and not at the next.
RELATIVE_TOLERANCES = (1e-8, 1e-9, 1e-7)


class IgnitionError(NoValueError):
    """The mixture never ignites, or the integration failed."""


@dataclass(frozen=True)
class Criterion:
    """What counts as ignition."""

    event: Event = "steepest_temperature"
    kelvin: float = 0.0  # for `temperature` and `temperature_rise`
    species: str = ""  # for `peak`


def cantera_message(error: Exception) -> str:
    """Cantera's banner, on one line."""
    lines = (line.strip() for line in str(error).splitlines())
    return " ".join(line for line in lines if line.strip("*") and "thrown by" not in line)


def _network(gas: ct.Solution, reactor: Reactor, tolerance: float) -> ct.ReactorNet:
    kind = ct.IdealGasConstPressureReactor if reactor == "constant_pressure" else ct.IdealGasReactor
    network = ct.ReactorNet([kind(gas, clone=False)])
    network.rtol = tolerance
    return network


def _heating_rate(gas: ct.Solution, reactor: Reactor) -> float:
    if reactor == "constant_pressure":
        return gas.heat_release_rate / (gas.density * gas.cp_mass)
    release = -float(gas.partial_molar_int_energies @ gas.net_production_rates)
    return release / (gas.density * gas.cv_mass)


def _crossing_time(gas: ct.Solution, network: ct.ReactorNet, kelvin: float) -> float:
    time, temperature = 0.0, gas.T
    for _ in range(MOST_STEPS):
        earlier, cooler = time, temperature
        time, temperature = network.step(), gas.T
        if temperature >= kelvin:
            return earlier + (time - earlier) * (kelvin - cooler) / (temperature - cooler)
        if time > LONGEST_DELAY_S:
            break
    raise IgnitionError(f"the mixture never ignites: it does not reach {kelvin:g} K")


def _peak_time(
    gas: ct.Solution, network: ct.ReactorNet, reactor: Reactor, species: str, burnt_kelvin: float
) -> float:
    """When the signal is highest over the whole burn, since its first peak may be a cool flame."""
    index = gas.species_index(species) if species else 0
    times, signals, end = [], [], math.inf
    for _ in range(MOST_STEPS):
        times.append(network.step())
        signals.append(gas.X[index] if species else _heating_rate(gas, reactor))
        if end == math.inf and burnt_kelvin <= gas.T:
            end = 3 * times[-1]
        if times[-1] > min(end, LONGEST_DELAY_S):
            break
    if end == math.inf:
        raise IgnitionError("the mixture never ignites")
    top = int(np.argmax(signals))
    if top in (0, len(times) - 1):
        raise IgnitionError(f"{species or 'the heating rate'} has no peak during ignition")
    # The vertex of a parabola through the top three steps makes the delay smooth in the rates.
    before, after = times[top] - times[top - 1], times[top + 1] - times[top]
    rise, fall = signals[top] - signals[top - 1], signals[top] - signals[top + 1]
    return times[top] + 0.5 * (rise * after**2 - fall * before**2) / (rise * after + fall * before)


def ignition_delay(
    gas: ct.Solution,
    temperature_k: float,
    pressure_pa: float,
    mixture: str | dict[str, float],
    reactor: Reactor,
    criterion: Criterion,
) -> float:
    """The delay in seconds, with no fixed end time. `mixture` is in mole fractions."""
    gas.TPX = temperature_k, pressure_pa, mixture
    start = gas.state
    if criterion.event == "temperature" and criterion.kelvin <= temperature_k:
        raise IgnitionError(
            f"the mixture starts at {temperature_k:g} K, above the {criterion.kelvin:g} K that"
            " defines ignition"
        )
    failure = ""
    for tolerance in RELATIVE_TOLERANCES:
        try:
            gas.state = start
            if criterion.event in ("temperature", "temperature_rise"):
                base = temperature_k if criterion.event == "temperature_rise" else 0.0
                network = _network(gas, reactor, tolerance)
                return _crossing_time(gas, network, base + criterion.kelvin)
            gas.equilibrate("HP" if reactor == "constant_pressure" else "UV")
            heating, gas.state = gas.T - temperature_k, start
            if heating < 1.0:
                raise IgnitionError("the mixture never ignites: it has no heat to release")
            network = _network(gas, reactor, tolerance)
            burnt = temperature_k + BURNT * heating
            return _peak_time(gas, network, reactor, criterion.species, burnt)
        except ct.CanteraError as error:
            failure = cantera_message(error)
    raise IgnitionError(f"the integration failed: {failure[:200]}")
