"""A species' mole fraction at set times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datafree.kinetics.chemistry.adjoint import responses
from datafree.kinetics.chemistry.channels import Part
from datafree.kinetics.chemistry.observable import State
from datafree.kinetics.chemistry.reactor import History, ReactorObservable
from datafree.support.arrays import Floats

# Steps around each time, for a cubic. Each is short enough for the integrator's own polynomial.
STENCIL = 4


@dataclass
class SpeciesProfile(ReactorObservable):
    species: int
    times_s: Sequence[float]

    def _follow(self, state: State, history: History | None = None) -> tuple[Floats, Floats]:
        """The mole fraction at each step, and (steps, times) weights that interpolate it."""
        gas, last_s = self.mechanism.gas, max(self.times_s)
        steps_s, fractions = [], []
        for time_s in self.steps(state, history):
            steps_s.append(time_s)
            fractions.append(gas.X[self.species])
            if len(steps_s) >= STENCIL and steps_s[-STENCIL // 2] >= last_s:
                break
        weights = np.zeros((len(steps_s), len(self.times_s)))
        for column, time_s in enumerate(self.times_s):
            first = max(int(np.searchsorted(steps_s, time_s)) - STENCIL // 2, 0)
            offsets = np.array(steps_s[first : first + STENCIL]) - time_s
            powers = np.vander(offsets / np.ptp(offsets), increasing=True)
            weights[first : first + STENCIL, column] = np.linalg.inv(powers)[0]
        return np.array(fractions), weights

    def values(self, state: State) -> Floats:
        fractions, weights = self._follow(state)
        return fractions @ weights

    def sensitivities(self, state: State, parts: Sequence[Part]) -> Floats:
        history = History()
        fractions, weights = self._follow(state, history)
        slopes, _ = responses(self, history, weights, self.species, parts)
        values = fractions @ weights
        return slopes / np.where(values > 0, values, np.nan)[:, None, None]
