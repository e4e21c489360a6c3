"""The sampler of `method: paper`: a chain at each sample size, and their logarithmic pool.

Numbered equations are those of the DFI paper.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.fits.paper.outer_chain import PaperChain, Walk
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.sampler import ChainRecord, DataSet, Sampler, SamplerOutput, WeightedDraws
from datafree.inference.summary_statistics import SPREAD_PENALTY
from datafree.inference.tempering import normalised
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

# Model evaluations, in seconds, that a chain's sums may cost. Past that, its steps are thinned.
POOL_BUDGET_S = 0.3
LEAST_POOLED_SETS = 8  # however slow the model, so that each half of a chain has several


def paper_allowance(delta: float) -> float:
    """The relative error in a bar that the DFI paper's chain tolerates, at its strictness `delta`.

    It is the error in a 90% interval's width at which the chain's weight for matching the
    summaries, F_δ, has fallen to exp(−½).
    """
    return 1 / math.sqrt(2 * SPREAD_PENALTY * delta)


class Stratum(NamedTuple):
    """The paper's chain at one sample size, which stands for a slice of that size's prior."""

    chain: PaperChain
    weight: float  # the slice's prior probability
    nodes: Floats  # (coordinates, nodes): shared by all chains, so that any set of them pools
    log_volumes: Floats  # (nodes,): the logarithms of the quadrature's weights

    @property
    def points(self) -> int:
        return self.chain.points

    @property
    def data_posterior(self) -> DataPosterior:
        return self.chain.calculator.data_posterior

    def sums(self, walk: Walk) -> Floats:
        """Average the log posterior's terms over a chain's data sets, for the logarithmic pool.

        The two terms are the weighted sum of squares, and the rest of the log posterior (the DFI
        paper's Eq. 22). They are found at each quadrature node in the parameters, and separately
        for each half of the chain. The shape is (2 halves, 2 terms, nodes).
        """
        cost_s = self.data_posterior.model.cost_s * self.points * self.nodes.shape[1]
        steps = walk.thinned(max(LEAST_POOLED_SETS, int(self.weight * POOL_BUDGET_S / cost_s)))

        def misfit(data: Data) -> Floats:
            """The sum of squares and the rest of the log posterior for `data`, (2, nodes)."""
            return self.data_posterior.misfit(data, self.nodes)[:2]

        # A misfit includes the prior's term, which must count once and not for each group.
        prior = misfit(Data(walk.x[0, :0], walk.y[0, :0]))
        halves = (walk.by_multiplicity(half) for half in np.array_split(steps, 2))
        return np.array([prior + sum(misfit(group) - prior for group in half) for half in halves])


@dataclass(frozen=True)
class PaperSampler(Sampler):
    """A sampler that runs the paper's chain at each of a few sample sizes."""

    must_mix = False  # The paper does not ask that its chains mix.

    strata: list[Stratum]

    @property
    def allowance(self) -> float:
        """The fraction by which a data set may miss a bar, beyond the verdict's usual limits.

        The DFI paper's chain matches the bars only softly, and this is three sds of that mismatch.
        """
        return 3 * paper_allowance(self.strata[0].chain.target.delta)

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Draw about `sets` data sets in all, by the DFI paper's chain at a few sample sizes.

        Each chain runs for `steps` sweeps.

        The record has the sums for the logarithmic pool, and the whole path if there is one size.
        """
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
        """The geometric mean of the data posteriors (Eq. 22), from the chains' recorded sums.

        It is given as weighted nodes. Different sample sizes are mixed linearly, by their prior.
        """
        of_chains = [each.sums.mean(axis=0) for each in records if each.sums is not None]
        sums = np.mean(of_chains, axis=0)
        edges = np.cumsum([len(stratum.log_volumes) for stratum in self.strata])[:-1]
        parts = []
        for stratum, own in zip(self.strata, np.split(sums, edges, axis=-1), strict=True):
            weights = normalised(log_density(stratum, own) + stratum.log_volumes)
            used, rng = weights > 0, stream(0, "noise")
            noise = stratum.data_posterior.draw_noise(own[0, used], stratum.points, rng)
            sample_sizes = np.full(len(noise), stratum.points)
            draws = WeightedDraws(stratum.nodes[:, used], noise, sample_sizes, weights[used])
            parts.append((stratum.weight, draws))
        return WeightedDraws.joined(parts)


def log_density(stratum: Stratum, sums: Floats) -> Floats:
    """The logarithmic pool's unnormalised log density at the quadrature nodes of one sample size.

    `sums` (…, 2, nodes) holds the data sets' mean sum of squares S, and the mean rest R of their
    log posteriors. With σ integrated out up to its bound, the result for N points is

        R − (N / 2) ln S + ln Q(N / 2, S / (2 σ_max²)),

    where Q is the regularised upper incomplete gamma function.
    """
    from scipy.special import gammaincc, gammaincinv

    squares, rest, half = sums[..., 0, :], sums[..., 1, :], stratum.points / 2
    scaled = squares / (2 * stratum.data_posterior.largest_noise**2)
    # The prior's bound on σ is felt at few nodes, and is slow to evaluate.
    felt = scaled > gammaincinv(half, 1e-9)
    with np.errstate(all="ignore"):
        density = rest - half * np.log(squares)
        density[felt] += np.log(gammaincc(half, scaled[felt]))
    return np.where(np.isfinite(density), density, -np.inf)
