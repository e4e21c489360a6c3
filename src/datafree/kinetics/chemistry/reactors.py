"""A closed, adiabatic reactor, which a shock tube may compress, and what is recorded of it."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.mechanism import quiet_thermodynamics
from datafree.kinetics.chemistry.observable import failing_as
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

MOST_STEPS = 200_000
# From about here on, sparse preconditioned iterations are faster than a dense factorisation.
MANY_SPECIES = 80
# The absolute tolerance. An excited species can peak below a mole fraction of 1e-12.
LEAST_AMOUNT = 1e-18
# Steps in each local polynomial. The integrator's own has as many.
STENCIL = 6


class Signal(NamedTuple):
    """A mole fraction, the `temperature` or the `pressure`, over the compression to a power."""

    name: str
    power: float = 0.0


class Reactor:
    """It starts from the present state of `gas`.

    A pressure rise r shrinks the volume as (1 + r t)^(−1/γ), which raises the pressure of a gas
    that does not react by r t (Chaos and Dryer, Int. J. Chem. Kinet. 42, 143, 2010).
    """

    def __init__(self, gas: ct.Solution, constant_pressure: bool, pressure_rise: float) -> None:
        self.gas, self.constant_pressure, self.pressure_rise = gas, constant_pressure, pressure_rise
        self.gamma, self._start = gas.cp / gas.cv, gas.state

    def compression(self, time_s: float) -> float:
        """The factor by which the walls have raised the density."""
        return (1 + self.pressure_rise * time_s) ** (1 / self.gamma)

    def _swelling(self, time_s: float) -> float:
        """dV/dt, for a volume that starts at 1."""
        return -self.pressure_rise / self.gamma / self.compression(time_s) ** (self.gamma + 1)

    def chemical(self, name: str) -> Signal:
        """The signal that stays level in a gas that is only compressed."""
        return Signal(name, {"temperature": self.gamma - 1, "pressure": self.gamma}.get(name, 0.0))

    def read(self, signal: Signal, time_s: float) -> float:
        if signal.name == "temperature":
            value = self.gas.T
        elif signal.name == "pressure":
            value = self.gas.P
        else:
            value = self.gas.X[self.gas.species_index(signal.name)]
        return value / self.compression(time_s) ** signal.power

    def _network(self, tolerance: float) -> ct.ReactorNet:
        kinds = (ct.IdealGasReactor, ct.IdealGasConstPressureReactor)
        sparse_kinds = (ct.IdealGasMoleReactor, ct.IdealGasConstPressureMoleReactor)
        is_large = self.gas.n_species > MANY_SPECIES
        kind = (sparse_kinds if is_large else kinds)[self.constant_pressure]
        reactor = kind(self.gas, clone=False)
        if self.pressure_rise:
            with quiet_thermodynamics():
                nothing = ct.Solution(thermo="ideal-gas", species=[self.gas.species(0)])
            ct.Wall(reactor, ct.Reservoir(nothing, clone=False), velocity=self._swelling)
        network = ct.ReactorNet([reactor])
        network.rtol, network.atol = tolerance, LEAST_AMOUNT
        if is_large:
            network.preconditioner = ct.AdaptivePreconditioner()
            network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
        return network

    def steps(self, history: "History", tolerance: float) -> Iterator[float]:
        """Record each step and yield its time, from 0, with the gas in that step's state."""
        self.gas.state = self._start
        with failing_as("the integration failed"):
            network, time_s, latest_s = self._network(tolerance), 0.0, -1.0
            for _ in range(MOST_STEPS):
                # Where a rate is singular, a step may be too short to change the time.
                if time_s > latest_s:
                    history.times_s.append(time_s)
                    history.states.append(self.gas.state)
                    history.readings.append(self.read(history.signal, time_s))
                    yield time_s
                latest_s, time_s = time_s, network.step()
        raise SimulationError(f"the integration failed: it takes over {MOST_STEPS:,} steps")


@dataclass
class History:
    """The integrator's steps, from time 0."""

    signal: Signal
    times_s: list[float] = field(default_factory=list)
    states: list[Floats] = field(default_factory=list)  # as `Solution.state`
    readings: list[float] = field(default_factory=list)  # of the signal

    def derivatives(self, time_s: float) -> Floats:
        """(orders, steps): weights of the readings for the signal and its derivatives in time."""
        count = len(self.times_s)
        first = max(min(bisect(self.times_s, time_s) - STENCIL // 2, count - STENCIL), 0)
        offsets = np.array(self.times_s[first : first + STENCIL]) - time_s
        span = offsets[-1] - offsets[0]
        scales = [[math.factorial(order) / span**order] for order in range(len(offsets))]
        weights = np.zeros((STENCIL, count))
        powers = np.vander(offsets / span, increasing=True)
        weights[: len(offsets), first : first + STENCIL] = np.linalg.inv(powers) * scales
        return weights

    def solve(self, order: int, level: float, early_s: float, late_s: float) -> float:
        """When this derivative takes the level. The two times bracket that."""
        middle_s, half_s = (early_s + late_s) / 2, (late_s - early_s) / 2
        taylor = (self.derivatives(middle_s) @ self.readings)[order:]
        taylor *= [half_s**power / math.factorial(power) for power in range(len(taylor))]
        taylor[0] -= level
        nearest = min(np.roots(taylor[::-1]), key=abs, default=0.0)
        return middle_s + half_s * float(np.clip(nearest.real, -1, 1))
