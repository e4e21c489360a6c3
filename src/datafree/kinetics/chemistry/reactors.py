"""A closed, adiabatic reactor, which an apparatus may compress, and what is recorded of it."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.gases import new_gas
from datafree.kinetics.chemistry.jacobian import Held
from datafree.kinetics.chemistry.mechanism import quiet_thermodynamics
from datafree.kinetics.chemistry.observable import InitialState, Observable, failing_as
from datafree.kinetics.keys import VolumeHistory
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError


@dataclass(frozen=True)
class IntegratorSettings:
    """The constants of a reactor's integration in time."""

    # An integration that needs more steps counts as failed, so that none runs for ever.
    most_steps: int = 200_000
    # From about here on, sparse preconditioned iterations are faster than a dense factorisation.
    many_species: int = 80
    # The absolute tolerance of a mole fraction is this times the relative one. The radicals that
    # start an ignition are about that rare.
    least_fraction: float = 1e-10
    # It is this where a species is read, since an excited one can peak below 1e-12.
    species_tolerance: float = 1e-18
    # Steps in each polynomial that interpolates the history. The integrator's own has as many.
    stencil: int = 6
    # A rapid compression takes at least this many steps, or a cold gas would be stepped past it.
    compression_steps: int = 50
    # Its relative tolerance is at most this. Errors of the temperature add up over the history's
    # corners, and a delay magnifies them about thirtyfold.
    compression_tolerance: float = 1e-7
    # The wall always heads for where it should be this much later. Moving it at the history's
    # differenced velocity instead would let the volume drift, and a delay with it.
    wall_lead_s: float = 1e-6


INTEGRATOR = IntegratorSettings()
# The integrator's relative tolerance. Finite differences need it, as do a profile's sensitivities.
FINE_TOLERANCE = 1e-8


class Signal(NamedTuple):
    """What is recorded of a reactor: a species' mole fraction, the `temperature` or the `pressure`.

    It is divided by the reactor's compression since the time 0 to the `power`, which can take out
    a shock tube's rise or a machine's loss of heat.
    """

    name: str
    power: float = 0.0

    @property
    def is_species(self) -> bool:
        return self.name not in ("temperature", "pressure")


class Compression(NamedTuple):
    """The volume that an apparatus imposes on its gas. Delays are counted from the time 0."""

    volume: Callable[[float], float]  # at a time, over that at the start
    start_s: float = 0.0  # before 0 in a rapid compression machine

    @classmethod
    def of_pressure_rise(cls, rise: float, gamma: float) -> "Compression":
        """A shock tube's steady rise of pressure, by `rise` of the initial pressure in a second.

        The volume shrinks as (1 + r t)^(−1/γ), which raises the pressure of a gas that does not
        react by r t (Chaos and Dryer, Int. J. Chem. Kinet. 42, 143, 2010).
        """
        return cls(lambda time_s: (1 + rise * time_s) ** (-1 / gamma))

    @classmethod
    def of_history(cls, history: VolumeHistory) -> "Compression":
        """A machine's volume, interpolated linearly between its rows and held after the last."""
        times_s, volumes = np.array(history.times_s), np.divide(history.volumes, history.volumes[0])
        return cls(lambda time_s: np.interp(time_s, times_s, volumes), history.times_s[0])

    def compress(self, gas: ct.Solution) -> None:
        """Take `gas` from the start to the time 0, isentropically and without reaction."""
        gas.SV = gas.s, gas.v * self.volume(0.0)


def reading_of(gas: ct.Solution, name: str) -> float:
    """The gas's `temperature` or `pressure`, or the mole fraction of the species of this name."""
    if name == "temperature":
        return gas.T
    return gas.P if name == "pressure" else gas.X[gas.species_index(name)]


def reservoir(gas: ct.Solution) -> ct.Reservoir:
    """A reservoir that holds the present mixture of `gas`, and has no chemistry of its own.

    It has all the same species, since a reactor that counts moles takes its outflow by their order.
    """
    with quiet_thermodynamics():
        held = new_gas(thermo="ideal-gas", species=gas.species())
    held.TPY = gas.TPY
    return ct.Reservoir(held, clone=False)


def cantera_reactor(gas: ct.Solution, held: Held) -> ct.Reactor:
    """Cantera's reactor for `gas`. That of a large mechanism counts moles, to be preconditioned."""
    is_large = gas.n_species > INTEGRATOR.many_species
    kind: type[ct.Reactor]
    if held == "V":
        kind = ct.IdealGasMoleReactor if is_large else ct.IdealGasReactor
    else:
        kind = ct.IdealGasConstPressureMoleReactor if is_large else ct.IdealGasConstPressureReactor
    return kind(gas, energy="off" if held == "TP" else "on", clone=False)


def network_of(reactor: ct.Reactor, tolerance: float, reads_species: bool) -> ct.ReactorNet:
    """The integrator of one of Cantera's reactors. That of a large mechanism is sparse."""
    network = ct.ReactorNet([reactor])
    network.rtol = tolerance
    network.atol = (
        INTEGRATOR.species_tolerance if reads_species else tolerance * INTEGRATOR.least_fraction
    )
    if reactor.phase.n_species > INTEGRATOR.many_species:
        network.atol *= reactor.phase.density_mole * reactor.volume  # It counts moles.
        network.preconditioner = ct.AdaptivePreconditioner()
        network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
    return network


class Reactor:
    """A closed, adiabatic, homogeneous reactor, which starts from the present state of `gas`.

    Building it leaves the gas at the time 0 without any reaction, so after a rapid compression.
    """

    def __init__(self, gas: ct.Solution, held: Held, compression: Compression | None) -> None:
        self.gas = gas
        self.held = held
        self.compression = compression
        self._start = gas.state
        self._volume_at_0 = 1.0
        if compression and compression.start_s:
            self._volume_at_0 = compression.volume(0.0)
            compression.compress(gas)
        self.gamma = gas.cp / gas.cv

    def without_compression(self, name: str) -> Signal:
        """Define a quantity to record of the reactor, so that only the chemistry moves it.

        `name` is `temperature`, `pressure` or a species. The effect of the apparatus's isentropic
        compression is divided out, so that it is not taken for ignition.
        """
        return Signal(name, {"temperature": self.gamma - 1, "pressure": self.gamma}.get(name, 0.0))

    def read(self, signal: Signal, time_s: float) -> float:
        """The gas's present temperature, pressure or mole fraction, whichever `signal` names.

        `time_s` is the present time. It gives the compression so far, which `signal` may ask to
        have divided out.
        """
        value = reading_of(self.gas, signal.name)
        if self.compression and signal.power:
            value *= (self.compression.volume(time_s) / self._volume_at_0) ** signal.power
        return value

    def _network(self, tolerance: float, signal: Signal) -> ct.ReactorNet:
        """Build Cantera's reactor network, with a moving wall if the gas is compressed."""
        reactor = cantera_reactor(self.gas, self.held)
        if not self.compression:
            return network_of(reactor, tolerance, signal.is_species)
        volume, start_s = self.compression
        lead_s = INTEGRATOR.wall_lead_s
        ct.Wall(
            reactor,
            reservoir(self.gas),
            velocity=lambda time_s: (volume(time_s + lead_s) - reactor.volume) / lead_s,
        )
        network = network_of(reactor, tolerance, signal.is_species)
        network.initial_time = start_s
        network.max_time_step = -start_s / INTEGRATOR.compression_steps
        return network

    def steps(self, history: "History", tolerance: float) -> Iterator[float]:
        """Integrate the reactor in time, recording each step in `history` and yielding its time.

        Steps before the time 0 are not yielded. The gas is in that step's state at each yield, and
        the caller decides when to stop.
        """
        self.gas.state = self._start
        with failing_as("the integration failed"):
            network = self._network(tolerance, history.signal)
            time_s, latest_s = network.initial_time, -math.inf
            for _ in range(INTEGRATOR.most_steps):
                if time_s < 0:
                    history.earlier_states[time_s] = self.gas.state
                # Where a rate is singular, a step may be too short to change the time.
                elif time_s > latest_s:
                    if not history.times_s:
                        network.max_time_step = 0  # no limit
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
    earlier_states: dict[float, Floats] = field(default_factory=dict)  # by time, before 0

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


@dataclass
class ReactorObservable(Observable):
    """An observable of a closed reactor, at constant pressure or with a given volume."""

    held: Held
    pressure_rise: float  # in 1/s
    rapid_compression: Compression | None
    tolerance: float  # relative, of the integrator

    def _reactor(self, state: InitialState) -> Reactor:
        """A reactor that starts with the unburnt mixture at `state`."""
        gas = self.fill(state)
        compression = self.rapid_compression
        if self.pressure_rise:
            compression = Compression.of_pressure_rise(self.pressure_rise, gas.cp / gas.cv)
        return Reactor(gas, self.held, compression)

    @property
    def _tolerance(self) -> float:
        """The integrator's relative tolerance for a value without its slopes."""
        if self.skeleton and not self.rapid_compression:
            return self.skeleton.tolerance
        return self.tolerance
