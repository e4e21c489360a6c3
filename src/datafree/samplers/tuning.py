"""The pilot run on designs: can the bars be met, how tightly, and how fast does the chain mix?"""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.samplers.designs import DesignChain, DesignSpace, Sites
from datafree.samplers.gauge import upward

# Tolerances are on ln(bar), so they read as relative errors.
WIDEST_TOLERANCE = 0.02
TIGHTEST_TOLERANCE = 2e-4
# A bar that cannot be brought this close to its face value may use its last printed digit.
FACE_VALUE = 0.005
RESTARTS = 3
# A correlation's artanh, or a variance's logarithm, that a table holds this still needs no mixing.
PINNED = 0.012
MOST_MOVES_A_STEP = 40_000


class Tuning(NamedTuple):
    """What every chain of a study shares, so that all have one target."""

    log_sizes: Floats  # (bars,): the attainable bars that are nearest to the published ones
    tolerance: float
    sweeps: int  # between records


def _effort(sites: Sites, space: DesignSpace) -> int:
    """Sweeps for one stage of annealing: more where there are more bars to satisfy."""
    return max(40, 600 * min(space.directions.shape) ** 2 // len(sites.blocks))


def _mean_miss(chain: DesignChain, effort: int) -> Floats:
    return chain.run(200, 1 + effort // 40).misses.mean(axis=0)


def _tighten(chain: DesignChain, tolerance: float, effort: int) -> tuple[float, Floats]:
    """Halve the tolerance until the mean miss is small beside the first one, or cannot be."""
    goal = tolerance / 4
    while True:
        chain.anneal(tolerance, effort)
        miss = _mean_miss(chain, effort)
        if np.abs(miss).max() < goal or tolerance <= TIGHTEST_TOLERANCE or not chain.can_move:
            return tolerance, miss
        tolerance = max(tolerance / 2, TIGHTEST_TOLERANCE)


def _use_rounding(chain: DesignChain, log_sizes: Floats, slack: Floats, effort: int) -> None:
    """Re-aim within the printed digits, by alternating between them and what designs can give."""
    below, above = -slack, upward(slack)
    chain.anneal(np.maximum(above / 2, TIGHTEST_TOLERANCE), effort)
    for tolerance in np.geomspace(WIDEST_TOLERANCE, 5 * TIGHTEST_TOLERANCE, 12):
        achieved = chain.bars.log_sizes + _mean_miss(chain, effort)
        # The noise level is free: take the one that brings the bars nearest to their intervals.
        offset = achieved - log_sizes
        least, most = (below - offset).max(), (above - offset).min()
        shift = np.clip(0.0, least, most) if least <= most else (least + most) / 2
        chain.aim(log_sizes + np.clip(offset + shift, below, above))
        chain.anneal(tolerance, effort)


def _correlation_time(series: Floats) -> float:
    """The longest integrated autocorrelation time among the columns, by batch means."""
    series = series[:, series.std(axis=0) > 1e-9]
    batches = series.reshape(20, len(series) // 20, series.shape[1])
    ratios = batches.mean(axis=1).var(axis=0, ddof=1) / series.var(axis=0)
    return float(batches.shape[1] * ratios.max(initial=0.0))


def _sweeps_between_records(chain: DesignChain) -> int:
    most = max(1, MOST_MOVES_A_STEP // len(chain.design.cells))
    bars, p = chain.space.directions.shape
    sweeps = 1
    while sweeps < most:
        trace = chain.run(400, sweeps)
        inverse = trace.inverse_gram
        if bars > p:
            # Under a table the noise level trades slowly against the design, which changes no
            # covariance and need not be waited for.
            inverse = inverse * np.exp(2 * trace.log_noise)[:, None, None]
        scale = np.sqrt(np.einsum("rjj->rj", inverse))
        shape = (inverse / scale[:, :, None] / scale[:, None, :]).reshape(len(inverse), -1)
        series = np.column_stack([shape, np.log(scale)])
        if bars > p:
            series[:, : p * p] = np.arctanh(np.clip(shape, -1 + 1e-12, 1 - 1e-12))
            series = series[:, series.std(axis=0) > PINNED]
        if _correlation_time(series) < 4:
            break
        sweeps *= 3
    return min(2 * sweeps, most)


def tune(
    space: DesignSpace, sites: Sites, log_sizes: Floats, slack: Floats, rng: np.random.Generator
) -> Tuning:
    """Tune the chain for bars of size exp(`log_sizes`), whose logarithms may be `slack` lower.

    They may be higher by the same absolute amount.

    The bars are taken at face value if they can be. Where the returned `log_sizes` differ from
    the given ones by more than `slack`, no design was found that gives them.
    """
    effort = _effort(sites, space)
    chain = DesignChain(space, sites, log_sizes, rng)
    # Over a narrow range every design gives nearly the same bars, and 2% would select nothing.
    natural = chain.run(200, 1).misses.std(axis=0).max()
    start = float(np.clip(0.3 * natural, 5 * TIGHTEST_TOLERANCE, WIDEST_TOLERANCE))

    attempts = []
    for _ in range(RESTARTS):
        chain = DesignChain(space, sites, log_sizes, rng)
        tolerance, miss = _tighten(chain, start, effort)
        if np.abs(miss).max() < start / 4:
            return Tuning(log_sizes, tolerance, _sweeps_between_records(chain))
        attempts.append((float(miss @ miss), log_sizes + miss))
    attainable = min(attempts, key=lambda attempt: attempt[0])[1]

    if slack.any() and np.abs(attainable - log_sizes).max() > min(FACE_VALUE, slack.min()):
        chain = DesignChain(space, sites, log_sizes, rng)
        _use_rounding(chain, log_sizes, slack, effort)
        attainable = chain.bars.log_sizes + _tighten(chain, start, effort)[1]
    chain = DesignChain(space, sites, attainable, rng)
    tolerance, _ = _tighten(chain, start, effort)
    return Tuning(attainable, tolerance, _sweeps_between_records(chain))


def burnt_in_chain(
    space: DesignSpace, sites: Sites, tuning: Tuning, rng: np.random.Generator
) -> DesignChain:
    """A chain annealed from its own random start, and again if it froze short of the bars."""
    effort = max(_effort(sites, space), 2 * tuning.sweeps)
    for _ in range(2 * RESTARTS):
        chain = DesignChain(space, sites, tuning.log_sizes, rng)
        chain.anneal(tuning.tolerance, effort)
        if np.abs(_mean_miss(chain, effort)).max() < max(
            WIDEST_TOLERANCE / 2, 2 * tuning.tolerance
        ):
            break
    return chain
