"""`method: paper` as a sampler: a chain at each number of points, and the sums of Eq. 22."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.fits.paper.outer_chain import PaperChain, Walk
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.sampler import (
    ChainRecord,
    DataSet,
    Sampler,
    SamplerOutput,
    WeightedDraws,
)
from datafree.inference.summary_statistics import SPREAD_PENALTY
from datafree.inference.tempering import normalised
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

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
    def data_posterior(self) -> DataPosterior:
        return self.chain.calculator.data_posterior

    def sums(self, walk: Walk) -> Floats:
        """(2 halves, 2 sums, nodes): Eq. 22's mean misfit over each half of the chain."""
        cost_s = self.data_posterior.model.cost_s * self.points * self.nodes.shape[1]
        steps = walk.thinned(max(LEAST_POOLED_SETS, int(self.weight * POOL_BUDGET_S / cost_s)))

        def misfit(data: Data) -> Floats:
            return self.data_posterior.misfit(data, self.nodes)[:2]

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

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        found, sums, walks = [], [], []
        for stratum in self.strata:
            walks.append(walk := stratum.chain.walk(steps, rng))
            sums.append(stratum.sums(walk))
            start = stratum.data_posterior.start
            found += [
                DataSet(
                    walk.one(step),
                    stratum.points,
                    walk.noise_fraction[step],
                    walk.achieved[step],
                    start,
                )
                for step in walk.thinned(max(1, round(stratum.weight * sets)))
            ]
        first = walks[0]
        record = ChainRecord(acceptance=first.acceptance, sums=np.concatenate(sums, axis=-1))
        if len(walks) == 1:
            record = record._replace(
                path_x=first.x, path_y=first.y, path_trace=first.trace, path_achieved=first.achieved
            )
        return SamplerOutput(found, None, record)

    def logarithmic_pool(self, records: Sequence[ChainRecord]) -> WeightedDraws:
        """The paper's chains keep their mean sums over all their steps."""
        sums = np.mean(
            [each.sums.mean(axis=0) for each in records if each.sums is not None], axis=0
        )
        edges, parts = np.cumsum([len(stratum.log_volumes) for stratum in self.strata])[:-1], []
        for stratum, own in zip(self.strata, np.split(sums, edges, axis=-1), strict=True):
            weights = normalised(log_density(stratum, own) + stratum.log_volumes)
            used = weights > 0
            noise = stratum.data_posterior.draw_noise(
                own[0, used], stratum.points, stream(0, "noise")
            )
            counts = np.full(len(noise), stratum.points)
            parts.append(
                (
                    stratum.weight,
                    WeightedDraws(stratum.nodes[:, used], noise, counts, weights[used]),
                )
            )
        return WeightedDraws.joined(parts)


def log_density(stratum: Stratum, sums: Floats) -> Floats:
    """The log posterior at the shared nodes, up to a constant, from mean sums (…, 2, nodes)."""
    from scipy.special import gammaincc, gammaincinv

    squares, rest, half = sums[..., 0, :], sums[..., 1, :], stratum.points / 2
    scaled = squares / (2 * stratum.data_posterior.largest_noise**2)
    # The prior's bound on σ is felt at few nodes, and is slow to evaluate.
    felt = scaled > gammaincinv(half, 1e-9)
    with np.errstate(all="ignore"):
        density = rest - half * np.log(squares)
        density[felt] += np.log(gammaincc(half, scaled[felt]))
    return np.where(np.isfinite(density), density, -np.inf)
