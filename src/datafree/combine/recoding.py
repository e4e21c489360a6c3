"""Rewrite regressions whose categories differ in the parameters of their common coding.

An experiment's own coefficients are θ = B β, where β are the shared parameters and B follows from
its own doses and reference. The fit of each of its designs, θ̂ with covariance Σ, then becomes

    β̂ = (Bᵀ Σ⁻¹ B)⁻¹ Bᵀ Σ⁻¹ θ̂,    with covariance (Bᵀ Σ⁻¹ B)⁻¹.

For a change of reference B is square, and nothing is lost. For a trend this is the generalised
least squares of Greenland and Longnecker (1992), with the recovered covariance.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from datafree.combine.categories import (
    Coding,
    CommonCoding,
    IncomparableLevelsError,
    check_across_inputs,
    codings_of,
    common_coding_of,
    shared_inputs,
)
from datafree.combine.curve_coordinates import DesignFit
from datafree.combine.heterogeneity import FALSE_ALARM
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.inference.problem import Problem
from datafree.study.experiments import Study
from datafree.study.priors import SharedParameter
from datafree.support.arrays import Floats
from datafree.support.transform import Transform

UNCONSTRAINED = SharedParameter(prior=None, bars=[], bounds=(-np.inf, np.inf), logarithmic=False)

# One of an experiment's own parameters, as the weight of each shared parameter in it.
Expansion = dict[str, float]


class RecodedStudy(NamedTuple):
    """A study's experiments, in parameters that mean the same in all of them."""

    experiments: list[ReconstructedExperiment]
    shared: dict[str, SharedParameter]
    codings: list[Coding]
    common_codings: list[CommonCoding]
    notes: list[str]


def _gls_estimator(basis: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The generalised least-squares estimator of shared parameters β from a regression's own θ̂.

    The model is θ = `basis` · β, and `covariance` is that of θ̂. Returns the matrix that takes θ̂
    to β̂, and the covariance of β̂.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    span, triangle = np.linalg.qr(whitening @ basis)
    covariance_factor = np.linalg.inv(triangle)
    return covariance_factor @ span.T @ whitening, covariance_factor @ covariance_factor.T


def _refitted(fit: DesignFit, basis: Floats) -> DesignFit:
    """Re-express one design's estimates and covariance in the parameters β that experiments share.

    The fit's own coefficients are `basis` · β, and β is estimated by generalised least squares.
    """
    estimator, covariance = _gls_estimator(basis, fit.covariance)
    return fit._replace(theta=estimator @ fit.theta, covariance=covariance)


def _expansions(
    experiment: ReconstructedExperiment, common_codings: Sequence[CommonCoding]
) -> dict[str, Expansion]:
    """Write each of a regression's coefficients as a weighted sum of the study's shared ones.

    This is needed where experiments have different reference levels or doses for a categorical
    input. An intercept is the value at the experiment's own reference level, so it includes that
    level's effect.
    """
    rows = {name: {name: 1.0} for name in experiment.fitted}
    for common in common_codings:
        for coding, basis in zip(common.codings, common.bases, strict=True):
            if coding.experiment != experiment.name:
                continue
            reference = basis[coding.reference]
            for name, level in coding.levels.items():
                rows[name] = dict(zip(common.parameters, basis[level] - reference, strict=True))
            if coding.intercept:
                rows[coding.intercept] |= dict(zip(common.parameters, reference, strict=True))
    return {own: {k: weight for k, weight in row.items() if weight} for own, row in rows.items()}


def _rewritten(
    experiment: ReconstructedExperiment, common_codings: Sequence[CommonCoding]
) -> ReconstructedExperiment:
    """Rewrite a regression's likelihood in the coefficients that it shares with other experiments.

    Its fits, draws and model become what they would be had its authors used the common reference
    level, or a trend along the dose. An experiment with no such input is returned as it is.
    """
    spans = {
        name: float(span)
        for common in common_codings
        for coding, basis in zip(common.codings, common.bases, strict=True)
        if coding.experiment == experiment.name
        for name, span in zip(common.parameters, np.ptp(basis, axis=0), strict=True)
        if span
    }
    if not spans:
        return experiment
    rows = _expansions(experiment, common_codings).values()
    names = list(dict.fromkeys(name for row in rows for name in row))
    basis = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    # A parameter that is sampled as its logarithm is no level, and B leaves it as it is.
    transform = Transform(experiment.transform.logarithmic @ (basis != 0))
    estimator, _ = _gls_estimator(
        basis, np.mean([fit.covariance for fit in experiment.fits], axis=0)
    )
    return replace(
        experiment,
        fitted=names,
        basis=basis,
        transform=transform,
        curve=lambda x, theta: experiment.curve(x, theta @ basis.T),
        curve_name=" + ".join(sorted(names)),
        fits=[_refitted(fit, basis) for fit in experiment.fits],
        draws=transform.natural(experiment.transform.coordinates(experiment.draws) @ estimator.T),
        spans={name: (experiment.spans | spans)[name] for name in names},
        trends=frozenset(
            name for each in common_codings if each.is_trend for name in each.parameters
        ),
    )


def _check_recodable(
    common: CommonCoding, study: Study, experiments: dict[str, ReconstructedExperiment]
) -> None:
    """Check that experiments can be rewritten in shared coefficients for one categorical input.

    Raises `IncomparableLevelsError` if they cannot.

    Each must be a regression, with an intercept if its reference moves. No prior, bound or other
    use of a name may keep an old meaning once the common parameters replace the levels'.
    """
    replaced = {name for coding in common.codings for name in coding.parameters}
    opening = "its levels or their reference differ between the experiments"
    for coding, basis in zip(common.codings, common.bases, strict=True):
        own = experiments[coding.experiment]
        moves = basis[coding.reference].any() and not own.posterior.baseline
        if not own.posterior.is_from_designs or own.true_curve or (moves and not coding.intercept):
            raise IncomparableLevelsError(
                f"{opening}, and {own.name} is no regression with an intercept that could allow for"
                " that; give the input and its parameters other names there"
            )
        changed = [*coding.parameters, *([coding.intercept] if moves and coding.intercept else [])]
        if known := [name for name in changed if study.shared[name] != UNCONSTRAINED]:
            raise IncomparableLevelsError(
                f"{opening}, so {min(known)} has no one meaning; remove its `prior` or `bounds`"
            )
        if taken := set(common.parameters) & set(own.fitted) - coding.parameters:
            raise IncomparableLevelsError(
                f"{opening}, and {min(taken)} in {own.name} needs another name"
            )
    for other in sorted(experiments.keys() - {coding.experiment for coding in common.codings}):
        if used := replaced.intersection(experiments[other].names):
            raise IncomparableLevelsError(
                f"{opening}, so {min(used)} in {other} could be any of them; give {other} the"
                " input's `categories`, or give its parameter another name"
            )


def _linearity_p_value(
    common: CommonCoding, experiments: dict[str, ReconstructedExperiment]
) -> float:
    """The p-value of a χ² test that a categorical input's effects are linear in its levels' doses.

    Each experiment may have its own slope. A small value warns that the one trend in which the
    experiments are combined describes their levels badly.
    """
    squares, dof = 0.0, 0
    for coding, basis in zip(common.codings, common.bases, strict=True):
        own = experiments[coding.experiment]
        indices = [own.fitted.index(name) for name in coding.levels]
        steps = basis[list(coding.levels.values())] - basis[coding.reference]
        values = np.array([own.estimates[name] for name in coding.levels])
        covariance = np.mean([fit.covariance for fit in own.fits], axis=0)[np.ix_(indices, indices)]
        misses = values - steps @ _gls_estimator(steps, covariance)[0] @ values
        squares += misses @ np.linalg.solve(covariance, misses)
        dof += len(steps) - len(common.parameters)
    return float(chdtrc(dof, squares)) if dof else 1.0


def _notes(
    group: Sequence[Coding],
    common: CommonCoding | None,
    experiments: dict[str, ReconstructedExperiment],
) -> list[str]:
    """Notes for the user on how one input's levels were matched between the experiments."""
    name = group[0].input.name
    notes = []
    if common and common.is_trend:
        notes.append(
            f"The doses of {name} differ between the experiments, so their levels are not pooled."
            f" They share {common.parameters[0]}, the slope of a straight line along the dose."
        )
        if (p_value := _linearity_p_value(common, experiments)) < FALSE_ALARM:
            notes.append(
                f"The levels of {name} do not lie on straight lines (p = {p_value:.1g}), so the"
                " trend is only their mean slope. For one dose, see each experiment's own levels."
            )
    elif common:
        notes.append(
            f"The experiments code {name} differently. Each was rewritten against"
            f" {common.labels[0]} before it was combined."
        )
    if not group[0].input.doses and any(len(each.input.labels) > 2 for each in group):
        notes.append(
            f"The levels of {name} were matched by name. If they are ranges that differ between"
            " the experiments, give each its `dose`."
        )
    return notes


def recode_categories(
    study: Study, problems: dict[str, Problem], experiments: Sequence[ReconstructedExperiment]
) -> RecodedStudy:
    """Rewrite the experiments whose categories differ, so that their parameters mean the same.

    An experiment's coefficients are θ = B β in the shared β, so each of its fits (θ̂, Σ) becomes

        β̂ = (Bᵀ Σ⁻¹ B)⁻¹ Bᵀ Σ⁻¹ θ̂,    with covariance (Bᵀ Σ⁻¹ B)⁻¹

    as in Greenland and Longnecker (1992). Raises an `InputError` if the levels cannot be matched.

    Args:
        study: The study, for its priors and bounds, and to say where an error is.
        problems: Each experiment's prepared problem, whose model shows how it codes its inputs.
        experiments: The experiments' likelihoods, in their own parameters.
    """
    by_name = {each.name: each for each in experiments}
    codings = codings_of(problems)
    tables = {name for name, spec in study.experiments.items() if spec.regression}
    common_codings, notes = [], []
    try:
        check_across_inputs(codings)
    except IncomparableLevelsError as error:
        raise study.error("experiments", error) from None
    for group in shared_inputs(codings, tables):
        try:
            if common := common_coding_of(group):
                _check_recodable(common, study, by_name)
                common_codings.append(common)
        except IncomparableLevelsError as error:
            raise study.error("experiments", f"{group[0].input.name}: {error}") from None
        notes += _notes(group, common, by_name)
    if not common_codings:
        return RecodedStudy(list(experiments), study.shared, codings, common_codings, notes)
    rewritten = [_rewritten(each, common_codings) for each in experiments]
    shared = {
        name: study.shared.get(name, UNCONSTRAINED) for each in rewritten for name in each.names
    }
    return RecodedStudy(rewritten, shared, codings, common_codings, notes)
