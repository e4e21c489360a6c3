"""The default method: data sets drawn with the predictive weight, then held to the summaries.

The weight of a data set is the chance of drawing it, under flat priors on the parameters and ln σ.
Write its residuals about the nominal fit as J·b + r, with r orthogonal to J. The direction of r is
then uniform, while b sets the fit's value and |r| the size of its bars. So a step moves the design,
draws a direction, solves for the b and |r| that give the published value and overall size, and
lets the exact statistics accept or reject the result.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.design_walk import Trace
from datafree.kernels.likelihood import Data
from datafree.posterior.inner import Inner
from datafree.samplers.data_sets import DataSets, SamplingError
from datafree.samplers.designs import DesignChain, DesignSpace, Sites
from datafree.samplers.tuning import Tuning, burnt_in_chain

MOST_CORRECTIONS = 12
# Solved means: the value within this many standard errors in every direction, the ridge's narrow
# one included, and the bars' overall size within this share.
VALUE_SOLVED = 0.03
SIZE_SOLVED = 0.003


class Aims(NamedTuple):
    """Linear maps from the published numbers to each quantity's centre and standard error."""

    centres: Floats  # (located quantities, summaries)
    centre_values: Floats
    steer: Floats  # (p, located quantities): the b that moves the centres by given amounts
    widths: Floats  # (bars, summaries)
    log_widths: Floats


class Candidate(NamedTuple):
    data: Data
    share: float
    achieved: Floats
    leftover: Floats  # (bars,): the part of each miss that the design chain did not foresee
    correction: float  # by which ln s had to differ from the design chain's
    log_density: float  # varies only where some points survive
    solved: bool
    offset: Floats  # (p,): b

    def log_weight(self, window: float) -> float:
        return float(self.log_density - 0.5 * np.sum((self.leftover / window) ** 2))


@dataclass(frozen=True)
class PredictiveSource:
    space: DesignSpace
    cell_inputs: Floats  # (cells, inputs)
    cell_outputs: Floats  # (cells,): the nominal model
    sites: Sites
    surviving: Floats  # the outputs at the fixed sites
    aims: Aims
    tuning: Tuning
    window: float  # the tolerance on `leftover`

    def candidate(self, inner: Inner, chain: DesignChain, rng: np.random.Generator) -> Candidate:
        """Move the design, and give it outputs."""
        trace = chain.run(1, self.tuning.sweeps)
        normal = rng.standard_normal(len(self.sites.blocks) - self.sites.fixed)
        return self.completed(inner, chain, trace, normal)

    def completed(
        self,
        inner: Inner,
        chain: DesignChain,
        trace: Trace,
        normal: Floats,
        near: Candidate | None = None,
    ) -> Candidate:
        """The chain's design with outputs, whose residuals take their direction from `normal`.

        The search for b and |r| starts from those of `near`.
        """
        cells, share, fixed = chain.design.cells, float(chain.design.share[0]), self.sites.fixed
        points, p = len(cells), len(self.space.basis)
        x, nominal = self.cell_inputs[cells], self.cell_outputs[cells]
        width = 1 - share + share * self.space.cells.levels[cells]
        rows = self.space.cells.rows[cells] / width[:, None]
        kept = (self.surviving - nominal[:fixed]) / width[:fixed]
        gram, (span, upper) = rows.T @ rows, np.linalg.qr(rows[fixed:])
        direction = normal - span @ (span.T @ normal)
        direction /= np.linalg.norm(direction)

        b, log_noise, solved = np.zeros(p), trace.log_noise[0], False
        if near:
            b, log_noise = near.offset.copy(), log_noise + near.correction
        for _ in range(MOST_CORRECTIONS):
            # The free points must cancel the surviving ones' pull, and make up the sum of squares.
            along = np.linalg.solve(upper.T, gram @ b - rows[:fixed].T @ kept)
            squares = (points - p) * np.exp(2 * log_noise) + b @ gram @ b
            spare = max(squares - kept @ kept - along @ along, 1e-9 * squares)
            residuals = np.concatenate([kept, span @ along + np.sqrt(spare) * direction])
            data = Data(x, nominal + width * residuals, 1.0)
            result = inner.statistics(data, share)
            sizes = self.aims.widths @ result.achieved
            if np.isnan(result.peak) or not (sizes > 0).all():
                unknown = sizes * np.nan
                return Candidate(data, share, result.achieved, unknown, 0.0, -np.inf, False, b)
            leftover = np.log(sizes) - self.aims.log_widths - trace.misses[0]
            move = self.aims.steer @ (self.aims.centre_values - self.aims.centres @ result.achieved)
            distance = np.sqrt(move @ gram @ move) / np.exp(log_noise)
            if solved := distance < VALUE_SOLVED and abs(leftover.mean()) < SIZE_SOLVED:
                break
            b += move
            log_noise -= np.clip(leftover.mean(), -0.5, 0.5)

        log_density = (
            0.5 * (points - fixed - p - 2) * np.log(spare)
            - (points - p - 2) * log_noise
            - np.log(width[:fixed]).sum()
            + 0.5 * np.linalg.slogdet(gram)[1]
            - np.log(np.abs(np.diag(upper))).sum()
        )
        correction = log_noise - trace.log_noise[0]
        return Candidate(data, share, result.achieved, leftover, correction, log_density, solved, b)

    def sample(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        chain = burnt_in_chain(self.space, self.sites, self.tuning, rng)
        burn_in = max(20, steps // 10)
        states: list[Candidate] = []
        current, log_weight, accepted = None, -np.inf, 0
        for _ in range(burn_in + steps):
            cells, share = chain.design.cells.copy(), chain.design.share.copy()
            new = self.candidate(inner, chain, rng)
            new_weight = new.log_weight(self.window)
            if new.solved and np.log(rng.random()) < new_weight - log_weight:
                current, log_weight, accepted = new, new_weight, accepted + 1
            elif current:
                chain.design.cells[:], chain.design.share[:] = cells, share
            if current:
                states.append(current)
        if len(states) < steps:
            raise SamplingError("a chain found no data set that gives the published numbers")
        return collected(states[-steps:], accepted / (burn_in + steps))


def collected(candidates: list[Candidate], acceptance: float) -> DataSets:
    return DataSets(
        np.array([state.data.x for state in candidates]),
        np.array([state.data.y for state in candidates]),
        np.array([state.share for state in candidates]),
        np.array([state.achieved for state in candidates]),
        acceptance,
    )
