"""Data sets whose residuals are steered towards a table's bars.

A nonlinear model's posterior depends on the pattern of the residuals, as does any posterior under
noise that follows the signal. Where the model misfits the lost data, that pattern is one that
chance seldom draws, and at known inputs no design can make up for it. So this chain keeps the
residuals from step to step, and turns them by the preconditioned Crank-Nicolson move, which
leaves their uniform direction invariant.
"""

from dataclasses import dataclass

import numpy as np

from datafree.posterior.inner import Inner
from datafree.samplers.data_sets import DataSets, SamplingError
from datafree.samplers.designs import TARGET_ACCEPTANCE
from datafree.samplers.predictive import Candidate, PredictiveSource, collected
from datafree.samplers.tuning import burnt_in_chain

BURN_IN = 400
FIRST_WINDOW, LAST_WINDOW = 0.05, 0.006
DESIGN_MOVES = 0.2


@dataclass(frozen=True)
class SteeredSource(PredictiveSource):
    def sample(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        chain = burnt_in_chain(self.space, self.sites, self.tuning, rng)
        normal = rng.standard_normal(len(self.sites.blocks) - self.sites.fixed)
        cooling = np.geomspace(FIRST_WINDOW, self.window, BURN_IN // 2)
        states: list[Candidate] = []
        current, angle, accepted = None, 0.5, 0
        for step in range(BURN_IN + steps):
            window = cooling[min(step, len(cooling) - 1)]
            cells, share = chain.design.cells.copy(), chain.design.share.copy()
            turning = current is None or not chain.can_move or rng.random() > DESIGN_MOVES
            turned = normal
            if turning:
                turned = np.cos(angle) * normal + np.sin(angle) * rng.standard_normal(len(normal))
            new = self.completed(inner, chain, chain.run(1, int(not turning)), turned, current)
            gain = new.log_weight(window) - (current.log_weight(window) if current else -np.inf)
            if accept := bool(new.solved and np.log(rng.random()) < gain):
                current, normal, accepted = new, turned, accepted + 1
            else:
                chain.design.cells[:], chain.design.share[:] = cells, share
            if turning and current and step < BURN_IN:
                angle = min(angle * np.exp(0.1 * (accept - TARGET_ACCEPTANCE)), np.pi / 2)
            if current:
                states.append(current)
        if len(states) < steps:
            raise SamplingError("a chain found no data set that gives the published numbers")
        return collected(states[-steps:], accepted / (BURN_IN + steps))
