"""A Metropolis chain on a curve's residuals, for summaries that no design alone can give.

A nonlinear model's posterior depends on the pattern of the residuals, as does any posterior under
noise that follows the signal. Where the model misfits the lost data, that pattern is one that
chance seldom draws, and at known inputs no design can make up for it. So this chain keeps the
residuals from step to step, and turns them by the preconditioned Crank-Nicolson move, which
leaves their uniform direction invariant.
"""

from dataclasses import dataclass

import numpy as np

from datafree.fits.curve.sampler import CompletedDesign, PredictiveSampler
from datafree.inference.sampler import ChainRecord, SamplerOutput, SamplingError
from datafree.inference.tempering import thinned
from datafree.support.parallel import check_stop


@dataclass(frozen=True)
class SteeringSettings:
    """The constants of the chain that steers the residuals."""

    burn_in: int = 400  # steps in which the angle adapts, and which are dropped
    # The sd that a miss of ln(bar) is allowed. It falls from the first of these to the second over
    # half of the burn-in, so that the chain can first find the summaries from afar.
    softness: tuple[float, float] = (0.05, 0.006)
    first_angle: float = 0.5  # in radians, by which a move turns the residuals
    acceptance: float = 0.3  # the rate that the angle adapts to
    adaptation_rate: float = 0.1  # the gain on ln(angle) at each step of that
    design_moves: float = 0.1  # the proportion of steps that try another design
    fraction_moves: float = 0.2  # and of those that try another noise fraction, if it is unknown
    fraction_step: float = 0.1  # the sd of a move in the noise fraction, over the angle


STEERING = SteeringSettings()


class SteeredSampler(PredictiveSampler):
    """A sampler of a curve's data sets that also seeks residuals which give the published bars."""

    def _penalty(self, result: CompletedDesign | None) -> float:
        """Score how badly a data set misses the published numbers, for the Metropolis chain.

        It is half the sum of the squared misses beyond rounding. It is infinite if the data set
        could not be made to give the published values and the overall size of the bars.
        """
        if result is None or not result.solved:
            return np.inf
        return float(
            0.5 * np.sum(self.solver.summaries.excess(self.misses([result.data_set])) ** 2)
        )

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Draw consistent data sets by a Metropolis chain on their residuals and their designs.

        The target is the predictive weight times exp(−penalty / softness²). Most steps turn the
        normals u behind the residuals by the preconditioned Crank-Nicolson move,

            u → u cos α + ξ sin α,

        where ξ is standard normal. The others try another of the solver's designs with new
        unrounded centres, or another noise fraction.

        Args:
            steps: About how many designs the solver finds, and the chain's length after burn-in.
            sets: How many of the chain's states to return.
            effort: A factor on the solver's work and on that length.
            rng: The random stream.
        """
        designs = self.solver.sample(steps, effort, rng)
        total = STEERING.burn_in + effort * steps
        cooling = np.geomspace(*STEERING.softness, STEERING.burn_in // 2)
        fraction_moves = STEERING.fraction_moves if self.solver.nominal.noise.infers_fraction else 0
        design, shifts = designs.one(0), self.draw_shifts(1, rng)[0]
        normals = rng.standard_normal(designs.fits.sample_sizes.max())
        current: CompletedDesign | None = None
        angle, accepted, states = STEERING.first_angle, 0, []
        for step in range(total):
            check_stop()
            new_design, new_shifts, new_normals, choice = design, shifts, normals, rng.random()
            turning = choice > STEERING.design_moves + fraction_moves
            if turning:
                fresh = rng.standard_normal(len(normals))
                new_normals = np.cos(angle) * normals + np.sin(angle) * fresh
            elif choice < STEERING.design_moves:
                new_design = designs.one(int(rng.integers(len(designs))))
                new_shifts = self.draw_shifts(1, rng)[0]
            else:
                change = STEERING.fraction_step * angle * rng.standard_normal()
                reflected = abs(1 - abs(1 - (design.noise_fraction + change)))  # at 0 and at 1
                new_design = design._replace(noise_fraction=reflected)
            near = current.correction if current else None
            own_normals = new_normals[: len(new_design.x)]
            (space,) = self._residual_spaces([new_design], new_shifts[None], [own_normals])
            new = self._complete(new_design, space, near) if space else None
            softness = cooling[min(step, len(cooling) - 1)]
            threshold = self._penalty(current) - softness**2 * np.log(rng.random())
            accept = self._penalty(new) < threshold
            if accept:
                current, design, shifts, normals = new, new_design, new_shifts, new_normals
                accepted += 1
            if turning and current and step < STEERING.burn_in:
                factor = np.exp(STEERING.adaptation_rate * (float(accept) - STEERING.acceptance))
                angle = min(angle * factor, np.pi / 2)
            if current and step >= STEERING.burn_in:
                states.append(current.data_set)
        if not states:
            raise SamplingError("A chain found no data set that gives the published numbers.")
        kept = [states[index] for index in thinned(len(states), sets)]
        return SamplerOutput(kept, None, ChainRecord(acceptance=accepted / total, steered=True))
