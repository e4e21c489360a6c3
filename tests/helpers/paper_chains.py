"""The paper's outer chain, run as its Algorithm 1 is written, and data sets from our own chain."""

import numpy as np

from datafree.fits.paper.outer_chain import Summariser
from datafree.fits.paper.sampler import Stratum
from datafree.kernels.likelihood import Data
from datafree.kernels.single_site_chain import ChainPath as Walk
from datafree.support.randomness import stream


def literal_walk(stratum: Stratum, summariser: Summariser, steps: int, index: int = 0) -> Walk:
    rng = stream(1, "literal", index)
    state = stratum.chain.first_state(rng)
    rows = len(stratum.chain.calculator.summaries.estimates)
    path = Walk(
        np.zeros((steps, len(state))), np.zeros(steps), np.zeros((steps, rows)), np.zeros(steps)
    )
    stratum.chain.walk_literally(summariser, state, rng, path)
    return path


def thresholds_of(stratum: Stratum) -> np.ndarray:
    return stratum.chain.calculator.summary_table(stratum.points).integrands.threshold


def by_quadrature(stratum: Stratum) -> Summariser:
    return lambda data, log_noise, share: stratum.chain.calculator.estimates(data, share)


def sets_from_chains(stratum: Stratum, chains: int = 10, each: int = 20) -> list[Data]:
    runs = (stratum.chain.walk(5000, stream(1, "chain", i)) for i in range(chains))
    return [run.one(step) for run in runs for step in run.thinned(each)]
