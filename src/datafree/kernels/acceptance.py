"""Metropolis's test of the proposals of `kernels.layout_moves`, by `kernels.designs`' score."""

from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.algebra import copy
from datafree.kernels.designs import Scratch, Sums, Target, score_of, sum_afresh, update_sums
from datafree.kernels.elementary import log
from datafree.kernels.jit import entry, inlined, lean
from datafree.kernels.layout_moves import Moves, copy_design, step_length
from datafree.kernels.layouts import Layouts
from datafree.kernels.moments import repeats

SIZE_MOVES = 3


@inlined
def _accepts(
    design: Any, score: tuple[float, float, float], power: float, threshold: float
) -> bool:
    """Metropolis's test on (survivors' weight · exp(−penalty))^power. It keeps what passes."""
    gain = score[1] - score[0] - (design.log_weight - design.penalty)
    if not threshold < power * gain:
        return False
    design.penalty, design.log_weight, design.log_noise = score
    return True


@entry
def accept_columns(
    target: Target,
    designs: Any,
    layouts: Layouts,
    terms: Floats,
    moves: Moves,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[Sums, Sums, Scratch],
) -> None:
    """Test each design's proposal as a whole."""
    sums, _, work = space
    for n in range(designs.size):
        design, x = designs[n], moves.layouts.x[n, : layouts.sites[n]]
        if not sum_afresh(target, design.points, design.share, x, new_terms[n], sums, work):
            continue
        score = score_of(target, design, design.size, sums, work)
        if _accepts(design, score, power, log(rng.random())):
            copy_design(moves.layouts, layouts, n)
            copy(new_terms[n], terms[n])


@inlined
def _are_equal(first: Floats, second: Floats) -> bool:
    differences = 0
    for j in range(first.size):
        differences += first[j] != second[j]
    return differences == 0


@inlined
def _copy_sums(source: Sums, target: Sums) -> None:
    copy(source.inverse, target.inverse)
    copy(source.forms, target.forms)
    copy(source.totals, target.totals)
    copy(source.lost_gram, target.lost_gram)


@lean
def _move_noise(
    target: Target,
    design: Any,
    x: Floats,
    terms: Floats,
    power: float,
    rng: np.random.Generator,
    sums: Sums,
    work: Scratch,
) -> None:
    """Move the overall size of the bars, and then the noise's share. `sums` is spent."""
    for turn in range(SIZE_MOVES + target.infers_share):
        size, share, step = design.size, design.share, rng.random() - 0.5
        if turn < SIZE_MOVES:
            size += 2.0 * target.largest_size * step_length(0.03, rng) * step
            allowed = abs(size) < target.largest_size
        else:
            share += step_length(0.003, rng) * step
            allowed = 0.0 < share < 1.0
            allowed = allowed and sum_afresh(target, design.points, share, x, terms, sums, work)
        if allowed:
            score = score_of(target, design, size, sums, work)
            if _accepts(design, score, power, log(rng.random())):
                design.size, design.share = size, share


@entry
def accept_sites(
    target: Target,
    designs: Any,
    layouts: Layouts,
    terms: Floats,
    moves: Moves,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[Sums, Sums, Scratch],
) -> None:
    """Test each site's proposal in turn. Then move the noise."""
    work, new = space[2], moves.layouts
    for n in range(designs.size):
        design, sites = designs[n], layouts.sites[n]
        x, lost = layouts.x[n, :sites], design.points - target.kept_residuals.size
        sums, trial = space[0], space[1]
        # Starting afresh keeps rounding errors from piling up.
        if not sum_afresh(target, design.points, design.share, x, terms[n], sums, work):
            continue
        for i in range(sites):
            other = moves.partner[n, i]
            if other < 0:
                continue
            threshold = log(rng.random()) - moves.log_ratio[n, i]
            if _are_equal(new.x[n, i], x[i]):  # As when a latent value moves within one level.
                accepted = threshold < 0.0
            else:
                moved, regular = 1 if other == i else 2, True
                _copy_sums(sums, trial)
                # The new sites enter first, so that G stays regular.
                for turn in range(2 * moved):
                    site, enters = (other if turn % moved else i), turn < moved
                    count = repeats(lost, sites, site) * (1.0 if enters else -1.0)
                    at = new.x[n, site] if enters else layouts.x[n, site]
                    there = new_terms[n, site] if enters else terms[n, site]
                    regular &= update_sums(target, at, there, design.share, count, trial, work)
                score = score_of(target, design, design.size, trial, work)
                accepted = regular and _accepts(design, score, power, threshold)
                if accepted:
                    sums, trial = trial, sums
            if accepted:
                for site in (i, other):
                    copy(new.x[n, site], layouts.x[n, site])
                    copy(new_terms[n, site], terms[n, site])
                    for j in range(layouts.latent.shape[1]):
                        layouts.latent[n, j, site] = new.latent[n, j, site]
                    for k in range(layouts.factors.shape[1]):
                        layouts.factors[n, k, site] = new.factors[n, k, site]
        _move_noise(target, design, x, terms[n], power, rng, sums, work)
