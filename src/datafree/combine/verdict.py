"""Judge whether a study's experiments can be combined, and if so draw their posterior."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from datafree.combine.bare_estimates import OutcomeModel, notes_on_bare_estimates, pooled_estimates
from datafree.combine.comparison import compare, quantiles_of, shortest_interval, without_each
from datafree.combine.experiment_likelihood import surrogate_is_accurate
from datafree.combine.heterogeneity import (
    FALSE_ALARM,
    HeterogeneityTest,
    furthest_first,
    heterogeneity_test,
    robust_heterogeneity_test,
)
from datafree.combine.hierarchical_model import HierarchicalModel
from datafree.combine.sampling import PosteriorDraws, sample
from datafree.combine.study_model import CORRECTION, StudyModel, sample_exactly
from datafree.combine.unit_slips import UnitSlip, find_unit_slips
from datafree.posterior.combined import CombinedPosterior, SystematicScales
from datafree.posterior.parts import FORMAT, VerdictName, interval
from datafree.support.arrays import Floats
from datafree.support.formatting import listed
from datafree.support.randomness import stream

# Over 90% of an experiment's own draws, Student's t must follow the exact density to this factor.
MOST_DISTORTION = 20.0
# Below this p-value, a prior and the experiments leave a posterior that neither believes.
IRRECONCILABLE = 1e-6
# An sd this many times a normal density's, with the same central 90%, rests on rare draws.
HEAVY_TAILS = 1.5
# And beyond this many, neither it nor the mean says anything.
ENDLESS_TAILS = 5.0
MOST_RETRAININGS = 3  # of the surrogates, before the answer is withheld
SAME_UNITS = "Check that they use the same units, and that parameters of one name are one quantity."


class CombinedResult(NamedTuple):
    """A combination's result, and its draws unless the answer is withheld."""

    posterior: CombinedPosterior
    samples: Floats | None = None  # (draws, P), in natural units
    uses_boxes: bool = True  # whether the boxes of the experiments' flat priors bound it


def withheld(parameters: list[str], verdict: VerdictName, reasons: list[str]) -> CombinedResult:
    """A result with no posterior, which gives only the verdict and its reasons."""
    return CombinedResult(
        CombinedPosterior(format=FORMAT, verdict=verdict, reasons=reasons, parameters=parameters)
    )


def _test_experiments(
    model: HierarchicalModel, suspects: list[int], rng: np.random.Generator
) -> HeterogeneityTest:
    """Test the experiments for heterogeneity against each other, and not against the priors.

    `suspects` lists all the experiments, most outlying first. The priors are made so wide that they
    only fill in what no experiment measures.
    """
    count = len(suspects)
    priors = [replace(s, covariance=1e8 * s.covariance) for s in model.terms[count:]]
    found = robust_heterogeneity_test(
        replace(model, terms=[*model.terms[:count], *priors]), suspects, rng
    )
    return HeterogeneityTest(found.p_value[:count])


def _slip_message(slip: UnitSlip) -> str:
    """The message that tells the user of a likely slip of units."""
    few, rest = (listed(sorted(each.name for each in group)) for group in (slip.few, slip.rest))
    return (
        f"The value of {slip.parameter} in {few} differs from that in {rest} by a factor of about"
        f" {float(f'{slip.factor:.2g}'):g}, and its bar differs with it. {SAME_UNITS}"
    )


def _conflict_messages(study_model: StudyModel, found: HeterogeneityTest) -> list[str]:
    """The message that names the experiments which fail a test of heterogeneity, if any do."""
    worst = found.conflicting
    if not worst:
        return []
    named = [study_model.experiments[index] for index in sorted(worst)]
    shared = {name for each in named for name in each.names}
    others = [
        each.name
        for index, each in enumerate(study_model.experiments)
        if index not in worst and shared & set(each.names)
    ]
    verb = "conflicts" if len(named) == 1 else "conflict"
    who = f"{listed([each.name for each in named])} {verb}"
    who += f" with {listed(others)}" if others else ""
    p_value = f"p = {found.p_value[worst[0]]:.1g}"
    if study_model.model.error_prior:
        return [f"{who}, by more than any likely systematic error ({p_value}). {SAME_UNITS}"]
    return [
        f"{who}: they differ by more than their own errors allow ({p_value}). Leave out"
        " `systematic` to have each one's systematic error inferred."
    ]


def _conflicting_priors(
    study_model: StudyModel, rng: np.random.Generator
) -> list[tuple[float, str]]:
    """The p-value and a message for each prior or borrowed bar that the rest contradict."""
    count, terms = len(study_model.experiments), study_model.model.terms
    if len(terms) == count:
        return []
    p_values = heterogeneity_test(study_model.model, rng).p_value[count:]
    return [
        (p_value, f"The rest of the study disagrees with {term.name} (p = {p_value:.1g}).")
        for term, p_value in zip(terms[count:], p_values, strict=True)
        if p_value < FALSE_ALARM
    ]


def _too_curved(study_model: StudyModel) -> list[str]:
    """The names of the experiments whose likelihoods a mixture of Student's t approximates badly.

    A combination with systematic errors or borrowed parameters relies on that approximation, so it
    is withheld if there are any.
    """
    names = []
    for index, experiment in enumerate(study_model.experiments):
        ratios = study_model.log_correction(
            index, study_model.own_draws(index, CORRECTION.trial_draws)
        )
        low, high = np.quantile(ratios, (0.05, 0.95), method="nearest")
        if not high - low < np.log(MOST_DISTORTION):
            names.append(experiment.name)
    return names


def _draw(
    study_model: StudyModel, outcomes: OutcomeModel | None, rng: np.random.Generator
) -> tuple[PosteriorDraws | None, str]:
    """Sample the combined posterior, and give the reason to withhold it, or "" if there is none.

    The draws are None if an experiment is too far from Student's t for sampling to be tried.
    """
    advice = "Give `bounds` or a `prior`, or write a parameter that spans decades as its logarithm."
    if not study_model.is_plain and (curved := _too_curved(study_model)):
        return None, (
            f"The posterior of {listed(curved)} is too far from Student's t, even in the curve's"
            f" own terms, to carry a systematic error or a borrowed parameter. {advice}"
        )
    if outcomes:
        draws = outcomes.draws(rng)
    elif study_model.is_plain:
        draws = sample_exactly(study_model, rng)
    else:
        draws = sample(study_model.model, rng, thorough=True)
    if not draws.converged:
        return draws, f"The combined posterior is too curved to be sampled reliably. {advice}"
    return draws, ""


def _strayed(study_model: StudyModel, draws: PosteriorDraws) -> dict[str, Floats]:
    """Find the experiments whose surrogates are inaccurate at the combined posterior's draws.

    Returns, by each one's name, the draws (n, q) of its parameters, at which to retrain it.
    """
    samples = study_model.transform.natural(draws.theta)
    own = [
        (each, samples[:, study_model.indices_of(each.names)]) for each in study_model.experiments
    ]
    return {each.name: theta for each, theta in own if not surrogate_is_accurate(each, theta)}


def _retrained(study_model: StudyModel, strayed: dict[str, Floats]) -> StudyModel:
    """Rebuild a combination's model, with its inaccurate surrogates trained again.

    `strayed` names the experiments that need it, each with the draws at which its new surrogate
    must hold.
    """
    experiments = [
        replace(each, curve=each.retrain(strayed[each.name]))
        if each.retrain and each.name in strayed
        else each
        for each in study_model.experiments
    ]
    return StudyModel(experiments, study_model.shared)


def _describe_scale(study_model: StudyModel, scales: Floats) -> str:
    """Put the median and 90% interval of a systematic error's scale into words, from its draws.

    It is in the unit of the measurement or of the linear predictor if the experiments have one in
    common, and otherwise a percentage.
    """
    is_predictor = all(each.family.has_link for each in study_model.experiments)
    unit = 1.0 if is_predictor else study_model.common_unit
    sizes = np.append(np.median(scales), shortest_interval(scales)) * (unit or 100)
    middle, low, high = (f"{float(f'{size:.2g}'):g}" for size in sizes)
    if not unit:
        return f"{middle}% of the measured quantity ({low}% to {high}%)"
    scale = "the linear predictor" if is_predictor else "the measurement's unit"
    return f"{middle} in {scale} ({low} to {high})"


def _systematic_notes(
    study_model: StudyModel, fixed_effect_test: HeterogeneityTest, draws: PosteriorDraws
) -> list[str]:
    """Notes for the user on which experiments disagree, and on the size of systematic errors."""
    notes = []
    if names := [
        study_model.experiments[index].name for index in sorted(fixed_effect_test.conflicting)
    ]:
        who = f"{listed(names)} {'each lie' if len(names) > 1 else 'lies'} too far from the others"
        if len(names) > 2 and 2 * len(names) >= np.isfinite(fixed_effect_test.p_value).sum():
            who = "no majority of them agrees"
        notes.append(
            f"The experiments disagree by more than their fits' precision: {who}."
            " The posterior allows for that through their systematic errors."
        )
    if draws.scales.any():
        size = _describe_scale(study_model, draws.scales[:, 0])
        if np.isnan(fixed_effect_test.p_value).all():
            notes.append(
                "No experiment repeats another, so nothing measures their systematic errors. The"
                f" size is the prior's: {size}. State `systematic` if you know better."
            )
        else:
            notes.append(f"A typical experiment's systematic offset is inferred to be {size}.")
    return notes


def _set_moments(posterior: CombinedPosterior, samples: Floats) -> None:
    """Set the posterior's moments and quantiles from its draws, with notes on heavy tails.

    Where the tails are so heavy that a mean and sd say nothing, those are withheld.
    """
    posterior.set_moments(samples.T, np.ones(len(samples)))
    low, _, high = interval(posterior.quantiles)
    excess = np.nan_to_num(posterior.sd / (high - low) * 2 * ndtri(0.95), nan=np.inf)
    endless = excess > ENDLESS_TAILS
    posterior.mean[endless] = np.nan
    posterior.withhold_sd(endless)
    effects = {
        "rare draws set the sd": (excess > HEAVY_TAILS) & ~endless,
        "a mean, sd or correlation says nothing": endless,
    }
    posterior.notes += [
        f"The tails of {listed(np.array(posterior.parameters)[flags].tolist())} are so heavy that"
        f" {effect}."
        " Use the quantiles or the samples."
        for effect, flags in effects.items()
        if flags.any()
    ]


def _systematic_scales(study_model: StudyModel, draws: PosteriorDraws) -> SystematicScales | None:
    """The result's summary of the systematic errors' scales τ, or None if none is inferred."""
    prior = study_model.model.error_prior
    if prior is None or not draws.scales.any():
        return None
    return SystematicScales(
        offset=quantiles_of(draws.scales[:, 0]),
        tilt=quantiles_of(draws.scales[:, 1]),
        prior=asdict(prior),
        unit=study_model.common_unit,
        offset_interval=shortest_interval(draws.scales[:, 0]),
        tilt_interval=shortest_interval(draws.scales[:, 1]),
    )


def objections(
    study_model: StudyModel, rng: np.random.Generator
) -> tuple[HeterogeneityTest, list[str], list[str]]:
    """Look for reasons not to combine: slips of units, conflicting experiments, and priors.

    Returns:
        The fixed-effect test of heterogeneity, which allows no systematic error; the reasons to
        withhold the answer; and notes on priors that the rest of the study disagrees with.
    """
    model, count = study_model.model, len(study_model.experiments)
    bare = [term.without_systematic() for term in model.terms]
    suspects = furthest_first(model, count)
    fixed_effect_model = replace(model, terms=bare, error_prior=None)
    random_effects_test = fixed_effect_test = _test_experiments(fixed_effect_model, suspects, rng)
    if not study_model.is_plain:
        random_effects_test = _test_experiments(study_model.without_gross_errors, suspects, rng)
    doubts = _conflicting_priors(study_model, rng)
    reasons = [_slip_message(slip) for slip in find_unit_slips(study_model.experiments)]
    reasons = reasons or _conflict_messages(study_model, random_effects_test)
    reasons = reasons or [text for p_value, text in doubts if p_value < IRRECONCILABLE]
    return fixed_effect_test, reasons, [text for _, text in doubts]


def sample_and_judge(
    study_model: StudyModel, seed: int, retrainings: int = MOST_RETRAININGS
) -> CombinedResult:
    """Give the verdict on a combination and, if that is `consistent`, its posterior.

    It is `inconsistent` if there are `objections`, and `unconverged` if the draws are unreliable.
    A surrogate was trained where its experiment lies alone. If the rest pull the posterior away
    from there, it is retrained and all is done again, at most `retrainings` times.
    """
    rng = stream(seed, "combine")
    fixed_effect_test, reasons, doubts = objections(study_model, rng)
    if reasons:
        refused = withheld(study_model.names, "inconsistent", reasons)
        refused.posterior.comparison = compare(study_model, fixed_effect_test, None)
        return refused
    outcomes = OutcomeModel.of(study_model)
    draws, why_not = _draw(study_model, outcomes, rng)
    if draws is not None and (strayed := _strayed(study_model, draws)):
        # A plain combination uses the experiments' own likelihoods, which keep their surrogates.
        if retrainings and not study_model.is_plain:
            with suppress(ArithmeticError):  # The model itself mostly fails there.
                return sample_and_judge(_retrained(study_model, strayed), seed, retrainings - 1)
        names = listed(list(strayed))
        why_not = (
            f"The combination leaves the region where the surrogate of {names} holds."
            " Give `bounds` or a `prior`, or state the `systematic` error."
        )
    if draws is None or why_not:
        refused = withheld(study_model.names, "unconverged", [why_not])
        refused.posterior.comparison = compare(study_model, fixed_effect_test, None)
        return refused
    posterior = CombinedPosterior(
        format=FORMAT,
        verdict="consistent",
        reasons=[],
        notes=[*_systematic_notes(study_model, fixed_effect_test, draws), *doubts],
        parameters=study_model.names,
        comparison=compare(study_model, fixed_effect_test, draws),
        systematic=_systematic_scales(study_model, draws),
    )
    if len(study_model.experiments) > 1:
        without = outcomes.without_each() if outcomes else without_each(study_model, draws, rng)
        for row, quantiles in zip(posterior.comparison.values(), without, strict=True):
            row.without = quantiles
    if pooled := pooled_estimates(study_model, draws, outcomes, rng):
        posterior.pooled = pooled
    posterior.notes += notes_on_bare_estimates(study_model, bool(pooled))
    posterior.diagnostics.combination_effective_size = draws.effective_size
    samples = study_model.transform.natural(draws.theta)
    _set_moments(posterior, samples)
    return CombinedResult(posterior, samples, study_model.is_plain)
