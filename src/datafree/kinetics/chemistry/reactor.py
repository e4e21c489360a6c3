"""A closed, adiabatic, homogeneous reactor, followed step by step."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cantera as ct

from datafree.kinetics.chemistry.observable import Observable, State, failing_as
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

MOST_STEPS = 200_000
# Relative, of the integrator. Finite differences need it, and so do the steps of an adjoint.
FINE_TOLERANCE = 1e-8
# From about here on, sparse preconditioned iterations are faster than a dense factorisation.
MANY_SPECIES = 80


@dataclass
class History:
    """The integrator's steps, from time 0."""

    times_s: list[float] = field(default_factory=list)
    states: list[Floats] = field(default_factory=list)  # as `Solution.state`


@dataclass
class ReactorObservable(Observable):
    constant_pressure: bool
    tolerance: float  # relative, of the integrator

    def _network(self, gas: ct.Solution, tolerance: float) -> ct.ReactorNet:
        kinds = (ct.IdealGasReactor, ct.IdealGasConstPressureReactor)
        sparse_kinds = (ct.IdealGasMoleReactor, ct.IdealGasConstPressureMoleReactor)
        is_large = gas.n_species > MANY_SPECIES
        kind = (sparse_kinds if is_large else kinds)[self.constant_pressure]
        network = ct.ReactorNet([kind(gas, clone=False)])
        network.rtol = tolerance
        if is_large:
            network.preconditioner = ct.AdaptivePreconditioner()
            network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
        return network

    def steps(self, state: State, history: History | None = None) -> Iterator[float]:
        """Yield each step's time, from 0, with the gas in that step's state."""
        gas, time_s = self.fill(state), 0.0
        with failing_as("the integration failed"):
            network = self._network(gas, self.tolerance if history is None else FINE_TOLERANCE)
            latest_s = -1.0
            for _ in range(MOST_STEPS):
                # Where a rate is singular, a step may be too short to change the time.
                if time_s > latest_s:
                    if history is not None:
                        history.times_s.append(time_s)
                        history.states.append(gas.state)
                    yield time_s
                latest_s, time_s = time_s, network.step()
        raise SimulationError(f"the integration failed: it takes over {MOST_STEPS:,} steps")
