"""Metropolis moves of designs: proposals that keep the design prior, and the test of each.

The preconditioned Crank-Nicolson move (Cotter et al. 2013) changes standard normals without
changing their distribution, so that only the penalty decides on acceptance. `kernels.design_prior`
explains columns, shapes, factors and latent values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.kernels.algebra import copy
from datafree.kernels.design_penalty import (
    DesignSums,
    MatchingProblem,
    PenaltyWorkspace,
    compute_sums,
    design_score,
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
    censored_normal,
    designs_from_normals,
    fill_mapping,
    input_at,
    latent_distribution,
    loading_on,
    points_at,
)
from datafree.kernels.elementary import exp, log, square
from datafree.kernels.jit import allocation_free, entry, inlined, short_loops
from datafree.support.arrays import Floats, Ints

# One uniform number chooses among the moves of `propose_columns`, by these limits. A move that a
# design cannot make passes its chance on to the later ones.
SCATTER_BELOW = 0.2
FLIP_CROWDING_BELOW = 0.25  # half of the mirror images
MIRROR_BELOW = 0.3
FACTOR_CHANCE = 0.4  # divided by the number of inputs, since it moves them all
LOADINGS_ABOVE = 0.7
# Moves of the bars' overall size in each round. They are cheap, since no sum changes.
SIZE_MOVES = 3


class DesignProposals(NamedTuple):
    """A proposal for each support point of each design, to be tested all together or one by one."""

    draws: DesignDraws
    partner: Ints  # (designs, support points): the one that moves with each; −1 where none moves
    log_ratio: Floats  # likewise: of the prior, where the proposal does not cancel it


class ColumnUpdate(NamedTuple):
    """What a move leaves to be done: which inputs to recompute, and how their scatter changes."""

    first: int
    last: int  # one past the last
    scatter_step: float  # of a Crank-Nicolson move of each support point's own scatter; 0 for none
    scatter_sign: float


@allocation_free
def _uniform(rng: np.random.Generator) -> float:
    """A uniform number. numba would compile `rng.random` again for each kind of caller."""
    return rng.random()


@allocation_free
def _normal(rng: np.random.Generator) -> float:
    """A standard normal number, for the same reason as `_uniform`."""
    return rng.standard_normal()


@allocation_free
def step_length(finest: float, rng: np.random.Generator) -> float:
    """Draw the size of a Metropolis step for a design, log-uniformly between `finest` and 1.

    No one size would serve, since some matching conditions are far tighter than others.
    """
    return exp(log(finest) * _uniform(rng))


@allocation_free
def _crank_nicolson(normal: float, step: float, rng: np.random.Generator) -> float:
    """Move a standard normal z to √(1 − step²) z + step ε, which is standard normal again."""
    return math.sqrt(1.0 - step * step) * normal + step * _normal(rng)


@allocation_free
def _log_density(latent: Floats, means: Floats, sd: float) -> float:
    """The log density of independent normal values with these means and sd, up to a constant."""
    squares = 0.0
    for i in range(means.size):
        squares += square(latent[i] - means[i])
    return -0.5 * squares / square(sd) - means.size * log(sd)


@allocation_free
def _step_shape(
    shape: Floats, first: Any, last: int, step: float, rng: np.random.Generator, new_shape: Floats
) -> None:
    """Propose new hyperparameters of the design prior for one input, into `new_shape`.

    `shape` holds them as standard normals. Each from `first` up to `last` takes a Crank-Nicolson
    step with a probability of one half, and the others are copied.
    """
    short_loops()
    for k in range(shape.size):
        chosen = first <= k < last and _uniform(rng) < 0.5
        new_shape[k] = _crank_nicolson(shape[k], step, rng) if chosen else shape[k]


@allocation_free
def copy_design(source: DesignDraws, target: DesignDraws, n: int) -> None:
    """Copy design n, with the random numbers behind it, from one set of designs to another."""
    copy(source.shapes[n], target.shapes[n])
    copy(source.factors[n], target.factors[n])
    copy(source.latent[n], target.latent[n])
    copy(source.x[n], target.x[n])


@allocation_free
def _update_shape_in_place(
    draws: DesignDraws, n: int, j: int, work: Floats, new_shape: Floats, rng: np.random.Generator
) -> None:
    """Resample the design prior's hyperparameters for input j of design n, with its points fixed.

    This Metropolis step changes no bar or statistic, so the prior alone decides it, by the density
    of the latent normal values behind the points.
    """
    short_loops()
    support_size, column, shape = draws.support_size[n], draws.columns[n, j], draws.shapes[n, j]
    step = step_length(0.5 / math.sqrt(support_size), rng)
    # A bare constant would have a type of its own, and compile `_step_shape` a second time.
    _step_shape(shape, np.int64(JITTER), shape.size, step, rng, new_shape)
    gain = 0.0
    for is_new in (False, True):
        sd = latent_distribution(
            column, new_shape if is_new else shape, draws.factors[n], work[:support_size]
        )
        gain = _log_density(draws.latent[n, j], work[:support_size], sd) - gain
    if log(_uniform(rng)) < gain:
        copy(new_shape, shape)


@allocation_free
def _move_scatter(j: int, step: float) -> ColumnUpdate:
    """Describe a Metropolis proposal that jitters all of a design's support points along input j.

    The caller carries it out, as a Crank-Nicolson step (Cotter et al. 2013) in each point's own
    standard normal.
    """
    return ColumnUpdate(j, j + 1, step, 1.0)


@allocation_free
def _move_to_mirror_image(shape: Floats, j: int, flips_crowding: bool) -> ColumnUpdate:
    """Propose to reflect input j of a design, which reverses its correlations with the others.

    Bars often cannot tell a correlation's sign, or a proportion p from 1 − p. This negates the
    input's factor loadings in `shape`, and with `flips_crowding` the side to which its points
    crowd. The result tells the caller to negate each point's scatter too. The map is its own
    inverse and keeps the prior, so it is a valid Metropolis proposal (Tierney 1998).
    """
    short_loops()
    for k in range(LOADINGS, shape.size):
        shape[k] = -shape[k]
    if flips_crowding:
        shape[SHIFT] = -shape[SHIFT]
    return ColumnUpdate(j, j + 1, 0.0, -1.0)


@allocation_free
def _move_factor(new: DesignDraws, n: int, step: float, rng: np.random.Generator) -> ColumnUpdate:
    """Propose new values for one of the common factors that correlate the inputs of design n.

    It is a Crank-Nicolson step (Cotter et al. 2013) at every support point, made in `new`. The
    result tells the caller to recompute all the inputs.
    """
    short_loops()
    k = math.floor(_uniform(rng) * new.factors.shape[1])
    for i in range(new.support_size[n]):
        new.factors[n, k, i] = _crank_nicolson(new.factors[n, k, i], step, rng)
    return ColumnUpdate(0, new.columns.shape[1], 0.0, 1.0)


@allocation_free
def _move_shape(
    shape: Floats, j: int, of_loadings: bool, step: float, rng: np.random.Generator
) -> ColumnUpdate:
    """Propose new hyperparameters of the design prior for input j, by changing `shape` in place.

    They are its factor loadings, or else its ends, scale and spacing. It is a Crank-Nicolson step
    (Cotter et al. 2013) in their standard normals. The result tells the caller to recompute that
    input, with each support point keeping its standardised scatter.
    """
    first, last = (STRENGTH, shape.size) if of_loadings else (SCALE, STRENGTH)
    _step_shape(shape, first, last, step, rng, shape)
    return ColumnUpdate(j, j + 1, 0.0, 1.0)


@entry
def _move_normals(
    draws: DesignDraws, finest: float, rng: np.random.Generator, new: DesignDraws, spans: Ints
) -> None:
    """Move the standard normals behind each design into `new`, for `propose_columns`.

    `spans` gets the columns that changed, whose latent values are left as standard normals.
    """
    short_loops()
    count, size = draws.shapes.shape[1:]
    work, new_shape = np.zeros(draws.x.shape[1]), np.zeros(size)
    for n in range(draws.support_size.size):
        support_size = draws.support_size[n]
        j = math.floor(_uniform(rng) * count)
        chosen = draws.columns[n, j]
        scatters = censored_normal(chosen.jitter, draws.shapes[n, j, JITTER]) > 0.0
        couples = scatters and chosen.coupling > 0.0
        if scatters and chosen.kind != UNIFORM:
            _update_shape_in_place(draws, n, j, work, new_shape, rng)
        copy_design(draws, new, n)
        step, choice = step_length(finest, rng), _uniform(rng)
        point_step = min(step * math.sqrt(support_size), 1.0)
        if scatters and (choice < SCATTER_BELOW or chosen.kind == UNIFORM):
            update = _move_scatter(j, point_step)
        elif scatters and count > 1 and choice < MIRROR_BELOW:
            update = _move_to_mirror_image(new.shapes[n, j], j, choice < FLIP_CROWDING_BELOW)
        elif couples and choice < MIRROR_BELOW + FACTOR_CHANCE / count:
            update = _move_factor(new, n, point_step, rng)
        else:
            update = _move_shape(
                new.shapes[n, j], j, couples and choice > LOADINGS_ABOVE, step, rng
            )

        spans[n, 0], spans[n, 1] = update.first, update.last
        means = work[:support_size]
        for j in range(update.first, update.last):
            column, normals = draws.columns[n, j], new.latent[n, j]
            sd = latent_distribution(column, draws.shapes[n, j], draws.factors[n], means)
            for i in range(support_size):
                if sd > 0.0:
                    normals[i] = update.scatter_sign * (normals[i] - means[i]) / sd
                else:
                    normals[i] = _normal(rng)
                if update.scatter_step:
                    normals[i] = _crank_nicolson(normals[i], update.scatter_step, rng)


def propose_columns(
    draws: DesignDraws,
    levels: Floats,
    finest: float,
    rng: np.random.Generator,
    proposals: DesignProposals,
) -> None:
    """Make for each design a Metropolis proposal that moves all its support points at once.

    It picks an input, and one of four moves: of the points' scatter, to their mirror image, of a
    factor that the inputs share, or of the input's hyperparameters (its shape). The mirror image
    takes standard normals z to −z, and the others to

        z′ = √(1 − β²) z + β ε,   ε ~ N(0, 1),

    so each keeps the design prior (Cotter et al. 2013). `accept_columns` tests the result.

    Args:
        draws: The current designs. Their shapes may be resampled, but their inputs stay.
        levels: Each column's levels and their cumulative fractions.
        finest: The shortest step β.
        rng: The source of random numbers.
        proposals: The proposed designs go to its `draws`.
    """
    spans = np.empty((len(draws.columns), 2), int)
    _move_normals(draws, finest, rng, proposals.draws, spans)
    designs_from_normals(proposals.draws, levels, spans)


@allocation_free
def _redraw_factor(
    draws: DesignDraws,
    n: int,
    k: int,
    means: Floats,
    sds: Floats,
    loadings: Floats,
    rng: np.random.Generator,
) -> None:
    """Redraw common factor k, which correlates the inputs of design n, by a Gibbs step.

    The design itself stays, since the draw is conditional on the latent normal values behind its
    inputs. Their prior `means` are updated, and `loadings` gets each input's loading on the factor.
    """
    short_loops()
    precision = 1.0
    for j in range(sds.size):
        loading = loading_on(draws.columns[n, j], draws.shapes[n, j], k)
        loadings[j] = loading if sds[j] > 0.0 else 0.0
        precision += square(loadings[j])
    for i in range(draws.support_size[n]):
        evidence = -draws.factors[n, k, i]
        for j in range(sds.size):
            if sds[j] > 0.0:
                evidence += loadings[j] * (draws.latent[n, j, i] - means[j, i]) / sds[j]
        change = evidence / precision + _normal(rng) / math.sqrt(precision)
        draws.factors[n, k, i] += change
        for j in range(sds.size):
            means[j, i] += sds[j] * loadings[j] * change


@entry
def propose_support_points(
    draws: DesignDraws,
    levels: Floats,
    finest: float,
    rng: np.random.Generator,
    proposals: DesignProposals,
) -> None:
    """Propose a move of each support point by itself, or exchanges of one input between two.

    A move is a Crank-Nicolson step (Cotter et al. 2013) along one input or one factor, which keeps
    the design prior. An exchange keeps that input's mean, sd, counts and ends, and changes only its
    correlations. For latent values v with the prior means m, it has the prior ratio

        ln r = (v₂ − v₁) (m₁ − m₂) / sd².

    Args:
        draws: The current designs. One factor of each may be redrawn, but their inputs stay.
        levels: Each column's levels and their cumulative fractions.
        finest: The shortest step.
        rng: The source of random numbers.
        proposals: The arrays to fill, for `accept_support_points` to test.
    """
    short_loops()
    new = proposals.draws
    count = draws.columns.shape[1]
    factors = draws.factors.shape[1]
    means, mappings = np.zeros((count, draws.x.shape[1])), np.zeros((count, MAPPING_SIZE))
    sds, loadings = np.zeros(count), np.zeros(count)
    for n in range(draws.support_size.size):
        support_size = draws.support_size[n]
        k = math.floor(_uniform(rng) * factors)
        for j in range(count):
            column, shape = draws.columns[n, j], draws.shapes[n, j]
            sds[j] = latent_distribution(column, shape, draws.factors[n], means[j, :support_size])
            fill_mapping(column, shape, draws.latent[n, j, :support_size], mappings[j])
        couples = factors > 0 and draws.columns[n, 0].coupling > 0.0
        if couples:
            _redraw_factor(draws, n, k, means, sds, loadings, rng)
        copy_design(draws, new, n)
        exchanging = draws.x.shape[2] > 1 and _uniform(rng) < 0.5
        mirror = math.floor(_uniform(rng) * support_size)
        for i in range(support_size):
            j = math.floor(_uniform(rng) * count)
            other = (mirror + support_size - i) % support_size if exchanging else i
            proposals.partner[n, i], proposals.log_ratio[n, i] = -1, 0.0
            if sds[j] == 0.0 or other < i:
                continue
            if other > i:
                # An exchange between unlike design weights would change the mean and sd.
                points = draws.columns[n, j].points
                if points_at(points, support_size, i) != points_at(points, support_size, other):
                    continue
                axis, latent = draws.columns[n, j].input, draws.latent[n, j]
                new.x[n, i, axis], new.x[n, other, axis] = (
                    draws.x[n, other, axis],
                    draws.x[n, i, axis],
                )
                new.latent[n, j, i], new.latent[n, j, other] = latent[other], latent[i]
                apart = (latent[other] - latent[i]) * (means[j, i] - means[j, other])
                proposals.partner[n, i], proposals.log_ratio[n, i] = other, apart / square(sds[j])
                continue

            if draws.columns[n, j].kind >= COUNTED:  # Its points can only be exchanged.
                continue
            along_factor = couples and _uniform(rng) < 0.3
            normal = (draws.latent[n, j, i] - means[j, i]) / sds[j]
            normal = draws.factors[n, k, i] if along_factor else normal
            change = _crank_nicolson(normal, step_length(finest, rng), rng) - normal
            allowed = True
            if along_factor:
                new.factors[n, k, i] += change
            for m in range(0 if along_factor else j, count if along_factor else j + 1):
                column, old = draws.columns[n, m], draws.latent[n, m, i]
                value = old + sds[m] * change * (loadings[m] if along_factor else 1.0)
                # A new extreme, or a new rank among counted levels, would move the other points.
                inside = (
                    mappings[m, LEAST] < min(old, value) and max(old, value) < mappings[m, MOST]
                )
                allowed &= column.kind < COUNTED and (column.kind != PINNED or inside)
                new.latent[n, m, i] = value
                new.x[n, i, column.input] = input_at(column, mappings[m], levels[m], value)
            if allowed:
                proposals.partner[n, i] = i


@inlined
def _accepts(
    design: Any, score: tuple[float, float, float], power: float, threshold: float
) -> bool:
    """Accept or reject a proposed design by Metropolis's rule; if accepted, record its score.

    `score` holds its penalty for missing the matching conditions, the surviving points' log
    likelihood and its log residual sd. The target is exp(power · (log likelihood − penalty)).
    `threshold` is the logarithm of a uniform number, less that of any prior ratio.
    """
    gain = score[1] - score[0] - (design.log_weight - design.penalty)
    if not threshold < power * gain:
        return False
    design.penalty, design.log_weight, design.log_noise = score
    return True


@entry
def accept_columns(
    problem: MatchingProblem,
    designs: Any,
    draws: DesignDraws,
    terms: Floats,
    proposals: DesignProposals,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
) -> None:
    """Accept or reject, for each design, a proposal that moves all its support points at once.

    The proposal keeps the design prior, so Metropolis's rule accepts it with the probability

        min(1, exp(power · Δ(survivors' log weight − penalty))).

    Args:
        problem: The matching conditions and the surviving points.
        designs: Each design's record, of dtype `DESIGN`, with its current score.
        draws: The current designs, which accepted proposals overwrite.
        terms: The model's terms at their support points, likewise; see `kernels.design_penalty`.
        proposals: The proposed designs.
        new_terms: The model's terms at the proposed support points.
        power: How far tempering has switched the penalty on, from 0 to 1.
        rng: The source of random numbers.
        space: The arrays of `penalty_workspace`.
    """
    short_loops()
    sums, _, work = space
    for n in range(designs.size):
        design, own_terms = designs[n], new_terms[n, : draws.support_size[n]]
        if not compute_sums(problem, design.points, design.noise_fraction, own_terms, sums, work):
            continue
        score = design_score(problem, design, design.bar_size, sums, work)
        if _accepts(design, score, power, log(_uniform(rng))):
            copy_design(proposals.draws, draws, n)
            copy(new_terms[n], terms[n])


@inlined
def _are_equal(first: Floats, second: Floats) -> bool:
    short_loops()
    differences = 0
    for j in range(first.size):
        differences += first[j] != second[j]
    return differences == 0


@inlined
def _copy_sums(source: DesignSums, target: DesignSums) -> None:
    """Copy the sums that give a design's bars, so that a proposal can be tried on the copy."""
    copy(source.inverse, target.inverse)
    copy(source.forms, target.forms)
    copy(source.totals, target.totals)
    copy(source.lost_gram, target.lost_gram)


@allocation_free
def _move_noise(
    problem: MatchingProblem,
    design: Any,
    terms: Floats,
    power: float,
    rng: np.random.Generator,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> None:
    """Update a design's residual sd, and then its noise fraction, by Metropolis steps.

    The residual sd moves by way of `bar_size`, which scales all the design's bars together. The
    fraction moves only if it is inferred. Afterwards `sums` may be those of a rejected proposal.
    """
    short_loops()
    for turn in range(SIZE_MOVES + problem.infers_noise_fraction):
        size = design.bar_size
        noise_fraction = design.noise_fraction
        step = _uniform(rng) - 0.5
        if turn < SIZE_MOVES:
            size += 2.0 * problem.largest_bar_size * step_length(0.03, rng) * step
            allowed = abs(size) < problem.largest_bar_size
        else:
            noise_fraction += step_length(0.003, rng) * step
            allowed = 0.0 < noise_fraction < 1.0
            allowed = allowed and compute_sums(
                problem, design.points, noise_fraction, terms, sums, work
            )
        if allowed:
            score = design_score(problem, design, size, sums, work)
            if _accepts(design, score, power, log(_uniform(rng))):
                design.bar_size, design.noise_fraction = size, noise_fraction


@entry
def accept_support_points(
    problem: MatchingProblem,
    designs: Any,
    draws: DesignDraws,
    terms: Floats,
    proposals: DesignProposals,
    new_terms: Floats,
    power: float,
    rng: np.random.Generator,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
) -> None:
    """Accept or reject the proposed move of each design's support points, one after another.

    Metropolis's rule judges each by how well the design then meets the matching conditions. The
    arguments are those of `accept_columns`, and an exchange between two points adds its prior
    ratio. Each test updates the design's sums and does not recompute them. Last, the design's noise
    is moved.
    """
    short_loops()
    work = space[2]
    new = proposals.draws
    for n in range(designs.size):
        design, support_size = designs[n], draws.support_size[n]
        own_terms = terms[n, :support_size]
        lost = design.points - problem.surviving_residuals.size
        sums, trial = space[0], space[1]
        # Starting afresh keeps rounding errors from piling up.
        if not compute_sums(problem, design.points, design.noise_fraction, own_terms, sums, work):
            continue
        for i in range(support_size):
            other = proposals.partner[n, i]
            if other < 0:
                continue
            threshold = log(_uniform(rng)) - proposals.log_ratio[n, i]
            if _are_equal(new.x[n, i], draws.x[n, i]):  # As after a move within one level.
                accepted = threshold < 0.0
            else:
                moved = 1 if other == i else 2
                is_regular = True
                _copy_sums(sums, trial)
                # The new support points enter first, so that G stays regular.
                for turn in range(2 * moved):
                    support_point = other if turn % moved else i
                    enters = turn < moved
                    count = points_at(lost, support_size, support_point) * (1.0 if enters else -1.0)
                    there = new_terms[n, support_point] if enters else terms[n, support_point]
                    is_regular &= update_sums(
                        problem, there, design.noise_fraction, count, trial, work
                    )
                score = design_score(problem, design, design.bar_size, trial, work)
                accepted = is_regular and _accepts(design, score, power, threshold)
                if accepted:
                    sums, trial = trial, sums
            if accepted:
                for support_point in (i, other):
                    copy(new.x[n, support_point], draws.x[n, support_point])
                    copy(new_terms[n, support_point], terms[n, support_point])
                    for j in range(draws.latent.shape[1]):
                        draws.latent[n, j, support_point] = new.latent[n, j, support_point]
                    for k in range(draws.factors.shape[1]):
                        draws.factors[n, k, support_point] = new.factors[n, k, support_point]
        _move_noise(problem, design, own_terms, power, rng, sums, work)
