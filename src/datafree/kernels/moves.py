"""Metropolis moves of designs: proposals that keep the prior on layouts, and their test.

The preconditioned Crank-Nicolson move (Cotter et al. 2013) turns standard normals without changing
their distribution.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.kernels.algebra import copy
from datafree.kernels.design_penalty import (
    DesignSums,
    MatchingProblem,
    PenaltyWorkspace,
    score_of,
    sum_afresh,
    update_sums,
)
from datafree.kernels.design_prior import (
    COUNTED,
    JITTER,
    LEAST,
    LOADINGS,
    MAPPING_SIZE,
    MOST,
    PINNED,
    SCALE,
    SHIFT,
    STRENGTH,
    UNIFORM,
    DesignDraws,
    cut,
    fill_mapping,
    latent_law,
    loading_on,
    place,
    position,
    repeats,
)
from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import allocation_free, entry, inlined
from datafree.support.arrays import Floats, Ints


class DesignProposals(NamedTuple):
    """A proposal for each site of each design, to be taken all together or one at a time."""

    draws: DesignDraws
    partner: Ints  # (designs, sites): the site that moves with this one; −1 where none moves
    log_ratio: Floats  # (designs, sites): of the prior, where the proposal does not cancel it


@allocation_free
def step_length(finest: float, rng: np.random.Generator) -> float:
    """Between `finest` and 1, evenly in its logarithm, since sensitivities differ by decades."""
    return exp(log(finest) * rng.random())


@allocation_free
def _turned(normal: float, step: float, rng: np.random.Generator) -> float:
    return math.sqrt(1.0 - step * step) * normal + step * rng.standard_normal()


@allocation_free
def _log_density(latent: Floats, means: Floats, sd: float) -> float:
    squares = 0.0
    for i in range(means.size):
        squares += (latent[i] - means[i]) ** 2
    return -0.5 * squares / sd**2 - means.size * log(sd)


@allocation_free
def _turn_shape(
    shape: Floats, first: int, last: int, step: float, rng: np.random.Generator, turned: Floats
) -> None:
    """Turn about half of the normals from `first` up to `last`."""
    for k in range(shape.size):
        chosen = first <= k < last and rng.random() < 0.5
        turned[k] = _turned(shape[k], step, rng) if chosen else shape[k]


@allocation_free
def copy_design(source: DesignDraws, target: DesignDraws, n: int) -> None:
    copy(source.shapes[n], target.shapes[n])
    copy(source.factors[n], target.factors[n])
    copy(source.latent[n], target.latent[n])
    copy(source.x[n], target.x[n])


@allocation_free
def _reshape_under(
    layouts: DesignDraws, n: int, j: int, work: Floats, turned: Floats, rng: np.random.Generator
) -> None:
    """Move one column's shape while its sites stay, which changes no statistic."""
    sites, column, shape = layouts.support_size[n], layouts.columns[n, j], layouts.shapes[n, j]
    _turn_shape(shape, JITTER, shape.size, step_length(0.5 / math.sqrt(sites), rng), rng, turned)
    gain = 0.0
    for is_new in (False, True):
        sd = latent_law(column, turned if is_new else shape, layouts.factors[n], work[:sites])
        gain = _log_density(layouts.latent[n, j], work[:sites], sd) - gain
    if log(rng.random()) < gain:
        copy(turned, shape)


@entry
def propose_columns(
    layouts: DesignDraws,
    levels: Floats,
    finest: float,
    rng: np.random.Generator,
    moves: DesignProposals,
) -> None:
    """Move all sites of each design: one input's shape, ends or scatter, or one shared factor."""
    new, (count, size) = moves.draws, layouts.shapes.shape[1:]
    work, turned = np.zeros((2, layouts.x.shape[1])), np.zeros(size)
    mapping = np.zeros(MAPPING_SIZE)
    for n in range(layouts.support_size.size):
        sites, j = layouts.support_size[n], int(rng.random() * count)
        chosen = layouts.columns[n, j]
        scatters = cut(chosen.jitter, layouts.shapes[n, j, JITTER]) > 0.0
        couples = scatters and chosen.coupling > 0.0
        if scatters and chosen.kind != UNIFORM:
            _reshape_under(layouts, n, j, work[0], turned, rng)
        copy_design(layouts, new, n)
        shape, new_shape = layouts.shapes[n, j], new.shapes[n, j]
        step, choice = step_length(finest, rng), rng.random()
        site_step = min(step * math.sqrt(sites), 1.0)
        first, last, own_step, own_sign = j, j + 1, 0.0, 1.0
        if scatters and (choice < 0.2 or chosen.kind == UNIFORM):
            own_step = site_step
        elif scatters and count > 1 and choice < 0.3:
            # The mirror image: bars often cannot tell a correlation's sign, or a share from 1 − it.
            own_sign = -1.0
            for k in range(LOADINGS, size):
                new_shape[k] = -shape[k]
            new_shape[SHIFT] *= -1.0 if choice < 0.25 else 1.0
        elif couples and choice < 0.3 + 0.4 / count:
            first, last, k = 0, count, int(rng.random() * (size - LOADINGS))
            for i in range(sites):
                new.factors[n, k, i] = _turned(layouts.factors[n, k, i], site_step, rng)
        else:
            loadings = couples and choice > 0.7
            part = (STRENGTH, size) if loadings else (SCALE, STRENGTH)
            _turn_shape(shape, part[0], part[1], step, rng, new_shape)

        means, new_means = work[0, :sites], work[1, :sites]
        for j in range(first, last):
            column, latent = layouts.columns[n, j], new.latent[n, j, :sites]
            sd = latent_law(column, layouts.shapes[n, j], layouts.factors[n], means)
            new_sd = latent_law(column, new.shapes[n, j], new.factors[n], new_means)
            for i in range(sites):
                own = own_sign * (latent[i] - means[i]) / sd if sd > 0.0 else rng.standard_normal()
                latent[i] = new_means[i] + new_sd * (
                    _turned(own, own_step, rng) if own_step else own
                )
            place(column, new.shapes[n, j], levels[j], latent, mapping, new.x[n])


@allocation_free
def _redraw_factor(
    layouts: DesignDraws,
    n: int,
    k: int,
    means: Floats,
    sds: Floats,
    loadings: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw one factor anew at every site, given the latent values. `means` follows."""
    precision = 1.0
    for j in range(sds.size):
        loading = loading_on(layouts.columns[n, j], layouts.shapes[n, j], k)
        loadings[j] = loading if sds[j] > 0.0 else 0.0
        precision += loadings[j] ** 2
    for i in range(layouts.support_size[n]):
        evidence = -layouts.factors[n, k, i]
        for j in range(sds.size):
            if sds[j] > 0.0:
                evidence += loadings[j] * (layouts.latent[n, j, i] - means[j, i]) / sds[j]
        change = evidence / precision + rng.standard_normal() / math.sqrt(precision)
        layouts.factors[n, k, i] += change
        for j in range(sds.size):
            means[j, i] += sds[j] * loadings[j] * change


@entry
def propose_support_points(
    layouts: DesignDraws,
    levels: Floats,
    finest: float,
    rng: np.random.Generator,
    moves: DesignProposals,
) -> None:
    """Move each site along one input or one factor, or exchange one input between two sites.

    An exchange keeps that input's mean, sd, counts and ends, and changes only its correlations.
    """
    new, count, factors = moves.draws, layouts.columns.shape[1], layouts.factors.shape[1]
    means, mappings = np.zeros((count, layouts.x.shape[1])), np.zeros((count, MAPPING_SIZE))
    sds, loadings = np.zeros(count), np.zeros(count)
    for n in range(layouts.support_size.size):
        sites, k = layouts.support_size[n], int(rng.random() * factors)
        for j in range(count):
            column, shape = layouts.columns[n, j], layouts.shapes[n, j]
            sds[j] = latent_law(column, shape, layouts.factors[n], means[j, :sites])
            fill_mapping(column, shape, layouts.latent[n, j, :sites], mappings[j])
        couples = factors > 0 and layouts.columns[n, 0].coupling > 0.0
        if couples:
            _redraw_factor(layouts, n, k, means, sds, loadings, rng)
        copy_design(layouts, new, n)
        exchanging, mirror = (
            layouts.x.shape[2] > 1 and rng.random() < 0.5,
            int(rng.random() * sites),
        )
        for i in range(sites):
            j, other = int(rng.random() * count), (mirror + sites - i) % sites if exchanging else i
            moves.partner[n, i], moves.log_ratio[n, i] = -1, 0.0
            if sds[j] == 0.0 or other < i:
                continue
            if other > i:
                # Between sites with unlike repeats, an exchange would change the mean and sd.
                points = layouts.columns[n, j].points
                if repeats(points, sites, i) != repeats(points, sites, other):
                    continue
                axis, latent = layouts.columns[n, j].input, layouts.latent[n, j]
                new.x[n, i, axis], new.x[n, other, axis] = (
                    layouts.x[n, other, axis],
                    layouts.x[n, i, axis],
                )
                new.latent[n, j, i], new.latent[n, j, other] = latent[other], latent[i]
                apart = (latent[other] - latent[i]) * (means[j, i] - means[j, other])
                moves.partner[n, i], moves.log_ratio[n, i] = other, apart / sds[j] ** 2
                continue

            along_factor = couples and rng.random() < 0.3
            normal = (layouts.latent[n, j, i] - means[j, i]) / sds[j]
            normal = layouts.factors[n, k, i] if along_factor else normal
            change, allowed = _turned(normal, step_length(finest, rng), rng) - normal, True
            if along_factor:
                new.factors[n, k, i] += change
            for m in range(0 if along_factor else j, count if along_factor else j + 1):
                column, old = layouts.columns[n, m], layouts.latent[n, m, i]
                value = old + sds[m] * change * (loadings[m] if along_factor else 1.0)
                # A new extreme, or a new rank among counted levels, would move the other sites.
                inside = (
                    mappings[m, LEAST] < min(old, value) and max(old, value) < mappings[m, MOST]
                )
                allowed &= column.kind < COUNTED and (column.kind != PINNED or inside)
                new.latent[n, m, i] = value
                new.x[n, i, column.input] = position(column, mappings[m], levels[m], value)
            if allowed:
                moves.partner[n, i] = i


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
    target: MatchingProblem,
    designs: Any,
    layouts: DesignDraws,
    terms: Floats,
    moves: DesignProposals,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
) -> None:
    """Test each design's proposal as a whole."""
    sums, _, work = space
    for n in range(designs.size):
        design, own = designs[n], new_terms[n, : layouts.support_size[n]]
        if not sum_afresh(target, design.points, design.noise_fraction, own, sums, work):
            continue
        score = score_of(target, design, design.bar_size, sums, work)
        if _accepts(design, score, power, log(rng.random())):
            copy_design(moves.draws, layouts, n)
            copy(new_terms[n], terms[n])


@inlined
def _are_equal(first: Floats, second: Floats) -> bool:
    differences = 0
    for j in range(first.size):
        differences += first[j] != second[j]
    return differences == 0


@inlined
def _copy_sums(source: DesignSums, target: DesignSums) -> None:
    copy(source.inverse, target.inverse)
    copy(source.forms, target.forms)
    copy(source.totals, target.totals)
    copy(source.lost_gram, target.lost_gram)


@allocation_free
def _move_noise(
    target: MatchingProblem,
    design: Any,
    terms: Floats,
    power: float,
    rng: np.random.Generator,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> None:
    """Move the overall size of the bars, and then the noise's share. `sums` is spent."""
    for turn in range(SIZE_MOVES + target.infers_noise_fraction):
        size, share, step = design.bar_size, design.noise_fraction, rng.random() - 0.5
        if turn < SIZE_MOVES:
            size += 2.0 * target.largest_bar_size * step_length(0.03, rng) * step
            allowed = abs(size) < target.largest_bar_size
        else:
            share += step_length(0.003, rng) * step
            allowed = 0.0 < share < 1.0
            allowed = allowed and sum_afresh(target, design.points, share, terms, sums, work)
        if allowed:
            score = score_of(target, design, size, sums, work)
            if _accepts(design, score, power, log(rng.random())):
                design.bar_size, design.noise_fraction = size, share


@entry
def accept_support_points(
    target: MatchingProblem,
    designs: Any,
    layouts: DesignDraws,
    terms: Floats,
    moves: DesignProposals,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
) -> None:
    """Test each site's proposal in turn. Then move the noise."""
    work, new = space[2], moves.draws
    for n in range(designs.size):
        design, sites = designs[n], layouts.support_size[n]
        own, lost = terms[n, :sites], design.points - target.surviving_residuals.size
        sums, trial = space[0], space[1]
        # Starting afresh keeps rounding errors from piling up.
        if not sum_afresh(target, design.points, design.noise_fraction, own, sums, work):
            continue
        for i in range(sites):
            other = moves.partner[n, i]
            if other < 0:
                continue
            threshold = log(rng.random()) - moves.log_ratio[n, i]
            if _are_equal(new.x[n, i], layouts.x[n, i]):  # As after a move within one level.
                accepted = threshold < 0.0
            else:
                moved, regular = 1 if other == i else 2, True
                _copy_sums(sums, trial)
                # The new sites enter first, so that G stays regular.
                for turn in range(2 * moved):
                    site, enters = (other if turn % moved else i), turn < moved
                    count = repeats(lost, sites, site) * (1.0 if enters else -1.0)
                    there = new_terms[n, site] if enters else terms[n, site]
                    regular &= update_sums(target, there, design.noise_fraction, count, trial, work)
                score = score_of(target, design, design.bar_size, trial, work)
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
        _move_noise(target, design, own, power, rng, sums, work)
