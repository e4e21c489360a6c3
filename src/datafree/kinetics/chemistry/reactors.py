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


@dataclass(frozen=True)
class IntegratorSettings:
    """The constants of a reactor's integration in time."""

    # An integration that needs more steps counts as failed, so that none runs for ever.
    most_steps: int = 200_000
    # From about here on, sparse preconditioned iterations are faster than a dense factorisation.
    many_species: int = 80
    # An excited species can peak below a mole fraction of 1e-12.
    absolute_tolerance: float = 1e-18
    # Steps in each polynomial that interpolates the history. The integrator's own has as many.
    stencil: int = 6


INTEGRATOR = IntegratorSettings()


class Signal(NamedTuple):
    """What is recorded of a reactor: a species' mole fraction, the `temperature` or the `pressure`.

    It is divided by the reactor's compression to the `power`, which can take out a shock tube's
    rise.
    """

    name: str
    power: float = 0.0


class Reactor:
    """A closed, adiabatic, homogeneous reactor, which starts from the present state of `gas`.

    A pressure rise r shrinks the volume as (1 + r t)^(−1/γ), which raises the pressure of a gas
    that does not react by r t (Chaos and Dryer, Int. J. Chem. Kinet. 42, 143, 2010).
    """

    def __init__(self, gas: ct.Solution, constant_pressure: bool, pressure_rise: float) -> None:
        self.gas = gas
        self.constant_pressure = constant_pressure
        self.pressure_rise = pressure_rise
        self.gamma = gas.cp / gas.cv
        self._start = gas.state

    def compression(self, time_s: float) -> float:
        """The factor by which a shock tube's steady pressure rise has raised the gas's density."""
        return (1 + self.pressure_rise * time_s) ** (1 / self.gamma)

    def _volume_rate(self, time_s: float) -> float:
        """The rate of change of the reactor's volume that imitates a shock tube's pressure rise.

        The volume is 1 at first.
        """
        return -self.pressure_rise / self.gamma / self.compression(time_s) ** (self.gamma + 1)

    def without_compression(self, name: str) -> Signal:
        """Define a quantity to record of the reactor, so that only the chemistry moves it.

        `name` is `temperature`, `pressure` or a species. The effect of a shock tube's isentropic
        compression is divided out, so that it is not taken for ignition.
        """
        return Signal(name, {"temperature": self.gamma - 1, "pressure": self.gamma}.get(name, 0.0))

    def read(self, signal: Signal, time_s: float) -> float:
        """The gas's present temperature, pressure or mole fraction, whichever `signal` names.

        `time_s` is the present time. It gives the compression so far, which `signal` may ask to
        have divided out.
        """
        if signal.name == "temperature":
            value = self.gas.T
        elif signal.name == "pressure":
            value = self.gas.P
        else:
            value = self.gas.X[self.gas.species_index(signal.name)]
        return value / self.compression(time_s) ** signal.power

    def _network(self, tolerance: float) -> ct.ReactorNet:
        """Build Cantera's reactor network, with a moving wall if there is a pressure rise."""
        is_large = self.gas.n_species > INTEGRATOR.many_species
        kind: type[ct.Reactor]
        if self.constant_pressure and is_large:
            kind = ct.IdealGasConstPressureMoleReactor
        elif self.constant_pressure:
            kind = ct.IdealGasConstPressureReactor
        else:
            kind = ct.IdealGasMoleReactor if is_large else ct.IdealGasReactor
        reactor = kind(self.gas, clone=False)
        if self.pressure_rise:
            with quiet_thermodynamics():
                nothing = ct.Solution(thermo="ideal-gas", species=[self.gas.species(0)])
            ct.Wall(reactor, ct.Reservoir(nothing, clone=False), velocity=self._volume_rate)
        network = ct.ReactorNet([reactor])
        network.rtol, network.atol = tolerance, INTEGRATOR.absolute_tolerance
        if is_large:
            network.preconditioner = ct.AdaptivePreconditioner()
            network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
        return network

    def steps(self, history: "History", tolerance: float) -> Iterator[float]:
        """Integrate the reactor in time, recording each step in `history` and yielding its time.

        The first time is 0. The gas is in that step's state at each yield, and the caller decides
        when to stop.
        """
        self.gas.state = self._start
        with failing_as("the integration failed"):
            network = self._network(tolerance)
            time_s, latest_s = 0.0, -1.0
            for _ in range(INTEGRATOR.most_steps):
                # Where a rate is singular, a step may be too short to change the time.
                if time_s > latest_s:
                    history.times_s.append(time_s)
                    history.states.append(self.gas.state)
                    history.readings.append(self.read(history.signal, time_s))
                    yield time_s
                latest_s, time_s = time_s, network.step()
        raise SimulationError(
            f"the integration failed: it takes over {INTEGRATOR.most_steps:,} steps"
        )


@dataclass
class History:
    """The time, the state and the signal's reading at each of the integrator's steps, from 0."""

    signal: Signal
    times_s: list[float] = field(default_factory=list)
    states: list[Floats] = field(default_factory=list)  # as `Solution.state`
    readings: list[float] = field(default_factory=list)  # of the signal

    def derivative_weights(self, time_s: float) -> Floats:
        """The weights that interpolate a reactor's recorded signal, and its time derivatives.

        The signal, such as the temperature, is known only at the integrator's steps, as `readings`.
        The result is (orders, steps): row m times `readings` is the m-th derivative at `time_s` of
        the polynomial through the nearest steps.
        """
        count = len(self.times_s)
        stencil = INTEGRATOR.stencil
        first = max(min(bisect(self.times_s, time_s) - stencil // 2, count - stencil), 0)
        offsets = np.array(self.times_s[first : first + stencil]) - time_s
        span = offsets[-1] - offsets[0]
        scales = [[math.factorial(order) / span**order] for order in range(len(offsets))]
        weights = np.zeros((stencil, count))
        powers = np.vander(offsets / span, increasing=True)
        weights[: len(offsets), first : first + stencil] = np.linalg.inv(powers) * scales
        return weights

    def time_of_level(self, order: int, level: float, early_s: float, late_s: float) -> float:
        """The time at which a reactor's recorded signal, or a time derivative of it, is `level`.

        It locates an ignition between the integrator's steps. `order` is that of the derivative,
        with 0 for the signal itself. `early_s` and `late_s` must bracket the answer.
        """
        middle_s, half_s = (early_s + late_s) / 2, (late_s - early_s) / 2
        taylor = (self.derivative_weights(middle_s) @ self.readings)[order:]
        taylor *= [half_s**power / math.factorial(power) for power in range(len(taylor))]
        taylor[0] -= level
        nearest = min(np.roots(taylor[::-1]), key=abs, default=0.0)
        return middle_s + half_s * float(np.clip(nearest.real, -1, 1))
