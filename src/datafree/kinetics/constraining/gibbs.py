"""The Gibbs sampler of a linear model of the measurements, under the model of their errors.

The errors' nested random effects are integrated out one layer at a time, at a cost in proportion to
the observations. The sampler alternates between that normal model and the errors' precisions and
scales. The normal model has the rates and the discrepancy that all sources share, which are drawn
together.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import softmax

from datafree.kinetics.measurements.error_model import ERRORS, MEDIANS, POINT, Observations
from datafree.kinetics.propagation.discrepancy import PRIOR
from datafree.support.arrays import Floats

DISCREPANCY_SIZES, DISCREPANCY_PRIOR = PRIOR.tabulated()
BURN_IN = 100  # sweeps that are dropped


class Precisions(NamedTuple):
    """The latent precisions of the Student's t errors. Given them, the errors are normal."""

    points: Floats  # (observations,)
    effects: Floats  # (observations, layers): alike within a group


def whiten(
    observations: Observations, precisions: Precisions, columns: Floats
) -> tuple[Floats, list[Floats]]:
    """Whiten `columns` by the covariance Σ of the measurements' errors, without forming Σ.

    This turns a regression with correlated errors into an ordinary one. Σ is made of the points'
    own errors and of nested random effects, each of which is a *layer*.

    The first result W has Wᵀ W = columnsᵀ Σ⁻¹ columns. The rows are first scaled by the points'
    precisions. Then each layer's effect is integrated out of each of its groups, by

        W ← W − u uᵀ W / (w + √w),  with w = 1 + uᵀ u,

    where u is the effect's own whitened column. The second result, which `_draw_effects` needs,
    holds uᵀ [u, the later layers, the columns] for each layer and group.

    Args:
        observations: The layers and their loadings.
        precisions: The precisions that make the errors normal.
        columns: Any values at the observations, as (observations,) or (observations, columns).
    """
    whitened = np.column_stack([observations.loadings / np.sqrt(precisions.effects), columns])
    whitened *= np.sqrt(precisions.points)[:, None]
    stages = []
    for layer in observations.layers:
        own = whitened[:, :1]
        overlaps = layer.members @ (own * whitened)
        whole = 1 + overlaps[:, :1]
        explained = (overlaps[:, 1:] / (whole + np.sqrt(whole)))[layer.groups]
        explained *= own
        whitened = np.subtract(whitened[:, 1:], explained, out=explained)
        stages.append(overlaps)
    return whitened, stages


class GibbsChain(NamedTuple):
    """The Gibbs sampler's draws of the linear model's coefficients and of the errors' scales.

    Under the prior the coefficients are standard normal, but for the last ones, which weigh the
    discrepancy's basis functions and have its size as their sd.
    """

    coefficients: Floats  # (sweeps, coefficients)
    scales: Floats  # (sweeps, kinds, scales)
    mean: Floats  # of the coefficients: the average of their exact means given the precisions
    precisions: Precisions  # their means
    discrepancy_sizes: Floats  # (sweeps,)
    size_probabilities: Floats  # of each of `DISCREPANCY_SIZES`


def _log_student(squares: Floats, variances: Floats | float) -> float:
    """The log likelihood, up to a constant, of Student's t errors with these squared scales.

    `squares` are the squares of the errors.
    """
    return (
        -np.sum(np.log(variances) + (ERRORS.dof + 1) * np.log1p(squares / variances / ERRORS.dof))
        / 2
    )


def _draw_effects(
    observations: Observations, stages: list[Floats], to_residuals: Floats, rng: np.random.Generator
) -> Floats:
    """Gibbs step: draw the measurements' random effects, given the regression's coefficients.

    The nested effects are drawn from the coarsest to the finest. The result is (observations,
    effects), in each effect's prior sds. `stages` are from `whiten`, and `to_residuals` combines
    its columns into the residuals that the coefficients leave.
    """
    effects = np.zeros(observations.loadings.shape)
    for k, layer in reversed(list(enumerate(observations.layers))):
        whole = 1 + stages[k][:, 0]  # each effect's conditional precision
        later = effects[layer.starts, k + 1 :]
        on_later, on_columns = np.split(stages[k][:, 1:], [later.shape[1]], axis=1)
        pull = on_columns @ to_residuals - np.vecdot(on_later, later)
        noise = rng.standard_normal(len(whole))
        effects[:, k] = (pull / whole + noise / np.sqrt(whole))[layer.groups]
    return effects


def _log_scale_density(
    observations: Observations, scales: Floats, kind: int, scale: int, terms: Floats
) -> float:
    """The log conditional posterior of ln(scale) for one kind of measurement error.

    It is given up to a constant, for a Metropolis step. The scale is `scales[kind, scale]`, and
    `terms` are the errors or random effects that it governs.
    """
    value = scales[kind, scale]
    if scale < POINT:
        variances = value**2
    else:
        is_governed = (observations.kinds == kind) & observations.is_point
        variances = observations.point_variances(scales)[is_governed]
    score = np.log(value / MEDIANS[kind, scale]) / ERRORS.sd_ln
    return _log_student(terms**2, variances) - score**2 / 2


def _update_scales(
    observations: Observations,
    scales: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Update the scale of each kind of measurement error by a Metropolis step in its logarithm.

    The step is conditional on the random `effects`, and on the observations' `own` errors.
    """
    for kind, scale in np.ndindex(scales.shape):
        is_of_kind = observations.kinds == kind
        if not is_of_kind.any():
            continue
        terms = own[is_of_kind & observations.is_point]
        if scale < POINT:
            layers = [
                (k, each) for k, each in enumerate(observations.layers) if each.scale == scale
            ]
            rows = [(k, each.starts[each.informs & is_of_kind[each.starts]]) for k, each in layers]
            terms = np.concatenate([[], *(effects[starts, k] for k, starts in rows)])
        trial = scales.copy()
        trial[kind, scale] *= np.exp(rng.normal(0, 2 / np.sqrt(len(terms) + ERRORS.sd_ln**-2)))
        is_allowed = trial[kind, scale] < ERRORS.largest[scale] * MEDIANS[kind, scale]
        before = _log_scale_density(observations, scales, kind, scale, terms)
        after = _log_scale_density(observations, trial, kind, scale, terms)
        if after - before > -rng.exponential() and is_allowed:
            scales = trial
    return scales


def _draw_precisions(
    observations: Observations,
    scales: Floats,
    effects: Floats,
    own: Floats,
    rng: np.random.Generator,
) -> Precisions:
    """Gibbs step: draw the latent precisions that make the Student's t measurement errors normal.

    They are conditional on the random `effects`, and on each measurement's `own` error.
    """

    def drawn(errors: Floats, variances: Floats) -> Floats:
        """Draw each error's precision from its gamma conditional, given its squared scale."""
        return rng.chisquare(ERRORS.dof + 1, len(errors)) / (ERRORS.dof * variances + errors**2)

    of_points = drawn(own, observations.point_variances(scales))
    of_effects = np.empty(effects.shape)
    for k, layer in enumerate(observations.layers):
        variances = observations.effect_scales(scales, layer)[layer.starts] ** 2
        of_effects[:, k] = drawn(effects[layer.starts, k], variances)[layer.groups]
    return Precisions(np.where(observations.is_point, of_points, 1.0), of_effects)


class NormalDraw(NamedTuple):
    """A draw of the coefficients and of the discrepancy's size, given the errors' precisions."""

    coefficients: Floats
    discrepancy_size: float
    mean: Floats  # of the coefficients, over every size
    size_probabilities: Floats  # of each of `DISCREPANCY_SIZES`


def draw_normal(whitened: Floats, anchor_count: int, rng: np.random.Generator) -> NormalDraw:
    """Gibbs step: draw the linearised mechanism's coefficients and the discrepancy's sd σ.

    The draw is exact, given the precisions of the measurements' errors. The *slopes* are the
    regressors other than the discrepancy's, chiefly the sensitivities to the rates.

    With the slopes' coefficients integrated out, let the products of the discrepancy's basis
    functions have the eigenvalues λ, and let b be their products with the residuals, along the same
    axes. A size σ then has the likelihood

        Π (1 + σ²λ)^(−½) exp(v b² / 2),  with v = σ² / (1 + σ²λ),

    and given σ the basis functions' weights have the means v b and the variances v. So σ moves
    freely to and from 0.

    Args:
        whitened: The columns [slopes, the discrepancy's basis, residuals], from `whiten`.
        anchor_count: How many basis functions the discrepancy has.
        rng: The sampler's random stream.
    """
    products = whitened.T @ whitened
    split = whitened.shape[1] - anchor_count - 1  # where the discrepancy's columns start
    factor = cho_factor(products[:split, :split] + np.eye(split), check_finite=False)
    regressions = cho_solve(factor, products[:split, split:], check_finite=False)
    remaining = products[split:, split:] - products[split:, :split] @ regressions
    eigenvalues, axes = np.linalg.eigh(remaining[:-1, :-1])
    pulls = remaining[-1, :-1] @ axes  # b
    squares = DISCREPANCY_SIZES[:, None] ** 2
    gains = 1 + squares * eigenvalues.clip(0)  # (sizes, anchors)
    variances = squares / gains
    log_likelihoods = (variances @ pulls**2 - np.log(gains).sum(axis=1)) / 2
    probabilities = softmax(np.log(DISCREPANCY_PRIOR) + log_likelihoods)

    def given(weights: Floats) -> Floats:
        """All coefficients: the slopes' conditional means, and then these weights of the basis."""
        return np.r_[regressions @ np.r_[-weights, 1.0], weights]

    chosen = rng.choice(len(probabilities), p=probabilities)
    drawn = given(axes @ rng.normal(variances[chosen] * pulls, np.sqrt(variances[chosen])))
    drawn[:split] += solve_triangular(factor[0], rng.standard_normal(split), check_finite=False)
    mean = given(axes @ (probabilities @ variances * pulls))
    return NormalDraw(drawn, DISCREPANCY_SIZES[chosen], mean, probabilities)


def sample(
    observations: Observations,
    columns: Floats,
    anchor_count: int,
    length: int,
    rng: np.random.Generator,
) -> GibbsChain:
    """Sample the posterior of a linear model under the measurements' errors, by Gibbs sampling.

    The residuals r of the observations are modelled as

        r = X β + Φ w + Σₗ loadingₗ · effectₗ + e,

    with β standard normal, and the weights w of the discrepancy's basis Φ normal with the sd σ. The
    effects and the own errors e are Student's t. Each sweep draws the errors' precisions; then σ, w
    and β with the effects integrated out; then the effects; and then the errors' scales.
    docs/method/mechanisms.md gives the model.

    Args:
        observations: The structure of the errors.
        columns: [X, Φ, r], with a row for each observation.
        anchor_count: The number of columns of Φ.
        length: How many sweeps to keep, after the burn-in.
        rng: The sampler's random stream.
    """
    scales = MEDIANS
    effects = np.zeros(observations.loadings.shape)
    # From errors that explain all of the residuals, the coefficients move only as the data insist.
    own = columns[:, -1]
    level = observations.levels
    sources = observations.layers[-1]
    offsets = np.bincount(sources.groups, level * own) / np.bincount(sources.groups, level**2)
    effects[:, -1] = offsets[sources.groups]
    kept = []
    sums = [np.zeros(())] * 4
    for sweep in range(-BURN_IN, length):
        precisions = _draw_precisions(observations, scales, effects, own, rng)
        whitened, stages = whiten(observations, precisions, columns)
        drawn = draw_normal(whitened, anchor_count, rng)
        to_residuals = np.r_[-drawn.coefficients, 1.0]
        effects = _draw_effects(observations, stages, to_residuals, rng) / np.sqrt(
            precisions.effects
        )
        own = columns @ to_residuals - np.vecdot(observations.loadings, effects)
        scales = _update_scales(observations, scales, effects, own, rng)
        if sweep >= 0:
            kept.append((drawn.coefficients, scales, drawn.discrepancy_size))
            averaged = drawn.mean, drawn.size_probabilities, *precisions
            sums = [old + new / length for old, new in zip(sums, averaged, strict=True)]
    coefficients, all_scales, discrepancy_sizes = map(np.array, zip(*kept, strict=True))
    mean, probabilities, *means = sums
    return GibbsChain(
        coefficients=coefficients,
        scales=all_scales,
        mean=mean,
        precisions=Precisions(*means),
        discrepancy_sizes=discrepancy_sizes,
        size_probabilities=probabilities,
    )
