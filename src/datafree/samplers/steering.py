"""Data sets whose residuals are steered towards a posterior's bars.

A nonlinear model's posterior depends on the pattern of the residuals, as does any posterior under
noise that follows the signal. Where the model misfits the lost data, that pattern is one that
chance seldom draws, and at known inputs no design can make up for it. So this chain keeps the
residuals from step to step, and turns them by the preconditioned Crank-Nicolson move, which
leaves their uniform direction invariant.
"""

import numpy as np

from datafree.samplers.data_sets import Sample, SamplingError
from datafree.samplers.predictive import Completed, PredictiveSampler
from datafree.tempering import thinned
from datafree.threads import check_stop

BURN_IN = 400
# The softness on ln(bar) falls from the first of these to the second during burn-in.
SOFTNESS = (0.05, 0.006)
ACCEPTANCE = 0.3
# The shares of the steps that try another design, and another share of the noise.
DESIGN_MOVES, SHARE_MOVES = 0.1, 0.2


class SteeredSampler(PredictiveSampler):
    def _penalty(self, result: Completed | None) -> float:
        if result is None or not result.solved:
            return np.inf
        return float(0.5 * np.sum(self.space.criteria.excess(result.misses) ** 2))

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        designs, total = self.space.sample(steps, effort, rng), BURN_IN + effort * steps
        cooling = np.geomspace(*SOFTNESS, BURN_IN // 2)
        design, shifts = designs.one(0), self.shifts(1, rng)[0]
        normals = rng.standard_normal(designs.fits.counts.max())
        current: Completed | None = None
        angle, accepted, states = 0.5, 0, []
        for step in range(total):
            check_stop()
            new_design, new_shifts, new_normals, choice = design, shifts, normals, rng.random()
            turning = choice > DESIGN_MOVES + SHARE_MOVES * self.space.nominal.noise.infers_share
            if turning:
                fresh = rng.standard_normal(len(normals))
                new_normals = np.cos(angle) * normals + np.sin(angle) * fresh
            elif choice < DESIGN_MOVES:
                new_design = designs.one(int(rng.integers(len(designs))))
                new_shifts = self.shifts(1, rng)[0]
            else:
                share = design.share + 0.1 * angle * rng.standard_normal()
                new_design = design._replace(share=abs(1 - abs(1 - share)))
            near = current.correction if current else None
            new = self.completed(new_design, new_shifts, new_normals[: len(new_design.x)], near)
            softness = cooling[min(step, len(cooling) - 1)]
            accept = self._penalty(new) < self._penalty(current) - softness**2 * np.log(
                rng.random()
            )
            if accept:
                current, design, shifts, normals = new, new_design, new_shifts, new_normals
                accepted += 1
            if turning and current and step < BURN_IN:
                angle = min(angle * np.exp(0.1 * (accept - ACCEPTANCE)), np.pi / 2)
            if current and step >= BURN_IN:
                states.append(current.set)
        if not states:
            raise SamplingError("A chain found no data set that gives the published numbers.")
        kept = [states[index] for index in thinned(len(states), sets)]
        return Sample(kept, None, {"acceptance": accepted / total, "steered": 1.0})
