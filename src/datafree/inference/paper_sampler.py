"""`method: paper` as a sampler: a chain at each number of points, and the sums of Eq. 22."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.inference.data_sets import DataSet, Sample, Sampler
from datafree.inference.inner import Inner
from datafree.inference.measures import SPREAD_PENALTY
from datafree.inference.paper_chain import PaperChain, Walk
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats

# Model evaluations, in seconds, that a chain's sums may cost. Past that, its steps are thinned.
POOL_BUDGET_S = 0.3
LEAST_POOLED_SETS = 8


def paper_allowance(delta: float) -> float:
    """The relative error in a 90% interval's width at which F_δ has fallen to exp(−½)."""
    return 1 / math.sqrt(2 * SPREAD_PENALTY * delta)


class Stratum(NamedTuple):
    """A number of points that stands for a slice of their prior."""

    chain: PaperChain
    weight: float
    nodes: Floats  # (coordinates, nodes): shared by all chains, so that any set of them pools
    log_volumes: Floats

    @property
    def points(self) -> int:
        return self.chain.points

    @property
    def inner(self) -> Inner:
        return self.chain.measures.inner

    def sums(self, walk: Walk) -> Floats:
        """(2 halves, 2 sums, nodes): Eq. 22's mean misfit over each half of the chain."""
        cost_s = self.inner.model.cost_s * self.points * self.nodes.shape[1]
        steps = walk.thinned(max(LEAST_POOLED_SETS, int(self.weight * POOL_BUDGET_S / cost_s)))

        def misfit(data: Data) -> Floats:
            return self.inner.misfit(data, self.nodes)[:2]

        prior = misfit(Data(walk.x[0, :0], walk.y[0, :0]))
        halves = (walk.by_multiplicity(half) for half in np.array_split(steps, 2))
        return np.array([prior + sum(misfit(group) - prior for group in half) for half in halves])


@dataclass(frozen=True)
class PaperSampler(Sampler):
    must_mix = False  # As in the paper.

    strata: list[Stratum]

    @property
    def allowance(self) -> float:
        return 3 * paper_allowance(self.strata[0].chain.target.delta)

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        found, sums, walks = [], [], []
        for stratum in self.strata:
            walks.append(walk := stratum.chain.walk(steps, rng))
            sums.append(stratum.sums(walk))
            start = stratum.inner.start
            found += [
                DataSet(
                    walk.one(step), stratum.points, walk.share[step], walk.achieved[step], start
                )
                for step in walk.thinned(max(1, round(stratum.weight * sets)))
            ]
        first = walks[0]
        record = {"acceptance": first.acceptance, "sums": np.concatenate(sums, axis=-1)}
        if len(walks) == 1:
            record |= {"path_x": first.x, "path_y": first.y, "path_trace": first.trace}
            record |= {"path_achieved": first.achieved}
        return Sample(found, None, record)
