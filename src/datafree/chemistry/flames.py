"""The speed of a freely propagating laminar flame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cantera as ct
import numpy as np

from datafree.arrays import Floats
from datafree.chemistry.channels import Part
from datafree.chemistry.observable import Observable, State, failing_as
from datafree.chemistry.scaling import Scaling
from datafree.errors import SimulationError

WIDTH_M = 0.03  # at first: Cantera widens the domain if the flame needs it
REFINEMENT = {"ratio": 3, "slope": 0.06, "curve": 0.12}
# Sizes of (ln A, n, Ea/R) that change ln k by about 1 in a flame.
UNIT_STEPS = np.array([1.0, 0.1, 1000.0])


@dataclass
class FlameSpeed(Observable):
    # Every flame starts from that of the own rates, so no result depends on the one before it.
    _starts: dict[State, ct.SolutionArray | SimulationError] = field(default_factory=dict)

    def _solve(self, state: State, start: ct.SolutionArray | None) -> ct.FreeFlame:
        with failing_as("no flame was found"):
            flame = ct.FreeFlame(self.fill(state), width=WIDTH_M)
            flame.set_refine_criteria(**REFINEMENT)
            if start is not None:
                flame.set_initial_guess(data=start)
            flame.solve(loglevel=0, auto=start is None)
        if not flame.velocity[0] > 0 or flame.T[-1] < state.temperature_k + 1:
            raise SimulationError("no flame was found: the mixture does not burn")
        return flame

    def _start(self, state: State) -> ct.SolutionArray:
        if state not in self._starts:
            changes = self.mechanism.changes
            self.mechanism.set_rates({})
            try:
                self._starts[state] = self._solve(state, None).to_array()
            except SimulationError as failure:
                self._starts[state] = failure
            self.mechanism.set_rates(changes)
        if isinstance(start := self._starts[state], SimulationError):
            raise SimulationError(*start.args)
        return start

    def values(self, state: State) -> Floats:
        return self._solve(state, self._start(state)).velocity[:1]

    def sensitivities(self, state: State, parts: Sequence[Part]) -> Floats:
        mechanism = self.mechanism
        mechanism.set_rates({})
        flame: Any = self._solve(state, self._start(state))
        wanted = [
            (position, parameter)
            for position, part in enumerate(parts)
            for parameter in range(3 if mechanism.channels[part.channel].is_arrhenius else 1)
        ]

        def perturb(_: ct.Sim1D, index: int, size: float) -> None:
            position, parameter = wanted[index]
            step = size * np.diag(UNIT_STEPS)[parameter]
            mechanism.set_rates({parts[position]: Scaling.of(step)})

        # The speed is the velocity at the first point, which follows the inlet's own unknowns.
        gradient = np.zeros(sum(each.n_components * each.n_points for each in flame.domains))
        gradient[flame.inlet.n_components + flame.flame.component_index("velocity")] = 1
        slopes = np.zeros((len(parts), 3))
        with failing_as("the flame's adjoint failed"):
            slopes[tuple(np.transpose(wanted))] = flame.solve_adjoint(
                perturb, len(wanted), gradient
            )
        return slopes[None] / UNIT_STEPS / flame.velocity[0]
