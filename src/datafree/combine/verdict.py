"""The verdict on several experiments together, and their joint posterior."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from datafree.combine.comparison import compare, quantiles_of, shortest_interval
from datafree.combine.experiment_likelihood import surrogate_serves
from datafree.combine.heterogeneity import (
    FALSE_ALARM,
    HeterogeneityTest,
    furthest_first,
    heterogeneity_test,
    robust_heterogeneity_test,
)
from datafree.combine.hierarchical_model import HierarchicalModel
from datafree.combine.sampling import PosteriorDraws, sample
from datafree.combine.study_model import TRIAL_DRAWS, StudyModel, sample_exactly
from datafree.combine.unit_slips import UnitSlip, find_unit_slips
from datafree.results.posterior import (
    FORMAT,
    CombinedPosterior,
    SystematicScales,
    VerdictName,
    interval,
)
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

# Over 90% of an experiment's own draws, Student's t must follow the exact density to this factor.
MOST_DISTORTION = 20.0
# A prior this far from the experiments leaves a posterior that neither believes.
IRRECONCILABLE = 1e-6
# An sd this many times a normal density's, with the same central 90%, rests on rare draws.
HEAVY_TAILS = 1.5
# And beyond this many, neither it nor the mean says anything.
ENDLESS_TAILS = 5.0
MOST_RETRAININGS = 3
SAME_UNITS = "Check that they use the same units, and that parameters of one name are one quantity."


class CombinedResult(NamedTuple):
    posterior: CombinedPosterior
    samples: Floats | None = None  # (draws, P), in natural units
    uses_boxes: bool = True  # whether the boxes of the experiments' flat priors bound it


def withheld(parameters: list[str], verdict: VerdictName, reasons: list[str]) -> CombinedResult:
    return CombinedResult(
        CombinedPosterior(format=FORMAT, verdict=verdict, reasons=reasons, parameters=parameters)
    )


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _between_experiments(
    model: HierarchicalModel, suspects: list[int], rng: np.random.Generator
) -> HeterogeneityTest:
    """The experiments, which are the `suspects`, against each other. Beliefs only fill gaps."""
    count = len(suspects)
    beliefs = [replace(s, covariance=1e8 * s.covariance) for s in model.terms[count:]]
    found = robust_heterogeneity_test(
        replace(model, terms=[*model.terms[:count], *beliefs]), suspects, rng
    )
    return HeterogeneityTest(found.p_value[:count])


def _slipped(slip: UnitSlip) -> str:
    few, rest = (listed(sorted(each.name for each in group)) for group in (slip.few, slip.rest))
    return (
        f"The value of {slip.parameter} in {few} differs from that in {rest} by a factor of about"
        f" {float(f'{slip.factor:.2g}'):g}, and its bar differs with it. {SAME_UNITS}"
    )


def _conflict(study_model: StudyModel, found: HeterogeneityTest) -> list[str]:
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
    who = f"{listed([each.name for each in named])} conflict{'s' * (len(named) == 1)}"
    who += f" with {listed(others)}" if others else ""
    chance = f"p = {found.p_value[worst[0]]:.1g}"
    if study_model.model.error_prior:
        return [f"{who}, by more than any likely systematic error ({chance}). {SAME_UNITS}"]
    return [
        f"{who}: they differ by more than their own errors allow ({chance}). Leave out"
        " `systematic` to have each one's systematic error inferred."
    ]


def _beliefs_in_doubt(study_model: StudyModel, rng: np.random.Generator) -> list[tuple[float, str]]:
    count, terms = len(study_model.experiments), study_model.model.terms
    if len(terms) == count:
        return []
    chances = heterogeneity_test(study_model.model, rng).p_value[count:]
    return [
        (chance, f"The rest of the study disagrees with {term.name} (p = {chance:.1g}).")
        for term, chance in zip(terms[count:], chances, strict=True)
        if chance < FALSE_ALARM
    ]


def _too_curved(study_model: StudyModel) -> list[str]:
    """The experiments whose exact posteriors are far from Student's t in their curves."""
    names = []
    for index, experiment in enumerate(study_model.experiments):
        ratios = study_model.log_correction(index, study_model.own_draws(index, TRIAL_DRAWS))
        low, high = np.quantile(ratios, (0.05, 0.95), method="nearest")
        if not high - low < np.log(MOST_DISTORTION):
            names.append(experiment.name)
    return names


def _draw(study_model: StudyModel, rng: np.random.Generator) -> tuple[PosteriorDraws | None, str]:
    """The draws, and why they are withheld, if they are."""
    advice = "Give `bounds` or a `prior`, or write a parameter that spans decades as its logarithm."
    if not study_model.is_plain and (curved := _too_curved(study_model)):
        return None, (
            f"The posterior of {listed(curved)} is too far from Student's t, even in the curve's"
            f" own terms, to carry a systematic error or a borrowed parameter. {advice}"
        )
    if study_model.is_plain:
        joint = sample_exactly(study_model, rng)
    else:
        joint = sample(study_model.model, rng, thorough=True)
    if not joint.converged:
        return joint, f"The combined posterior is too curved to be sampled reliably. {advice}"
    return joint, ""


def _strayed(study_model: StudyModel, joint: PosteriorDraws) -> dict[str, Floats]:
    """The draws of each experiment's parameters, if its surrogate does not hold at them."""
    samples = study_model.transform.natural(joint.theta)
    own = [(each, samples[:, study_model.places(each.names)]) for each in study_model.experiments]
    return {each.name: theta for each, theta in own if not surrogate_serves(each, theta)}


def _retrained(study_model: StudyModel, strayed: dict[str, Floats]) -> StudyModel:
    experiments = [
        replace(each, curve=each.retrain(strayed[each.name]))
        if each.retrain and each.name in strayed
        else each
        for each in study_model.experiments
    ]
    return StudyModel(experiments, study_model.shared)


def _size(study_model: StudyModel, scales: Floats) -> str:
    """In the measurement's unit if the experiments have one, and otherwise as a share."""
    is_predictor = not any(each.family.is_gaussian for each in study_model.experiments)
    unit = 1.0 if is_predictor else study_model.common_unit
    sizes = np.append(np.median(scales), shortest_interval(scales)) * (unit or 100)
    middle, low, high = (f"{float(f'{size:.2g}'):g}" for size in sizes)
    if not unit:
        return f"{middle}% of the measured quantity ({low}% to {high}%)"
    scale = "the linear predictor" if is_predictor else "the measurement's unit"
    return f"{middle} in {scale} ({low} to {high})"


def _systematic_notes(
    study_model: StudyModel, precision: HeterogeneityTest, joint: PosteriorDraws
) -> list[str]:
    notes = []
    if names := [study_model.experiments[index].name for index in sorted(precision.conflicting)]:
        who = f"{listed(names)} {'each lie' if len(names) > 1 else 'lies'} too far from the others"
        if len(names) > 2 and 2 * len(names) >= np.isfinite(precision.p_value).sum():
            who = "no majority of them agrees"
        notes.append(
            f"The experiments disagree by more than their fits' precision: {who}."
            " The posterior allows for that through their systematic errors."
        )
    if study_model.model.error_prior:
        size = _size(study_model, joint.scales[:, 0])
        if np.isnan(precision.p_value).all():
            notes.append(
                "No experiment repeats another, so nothing measures their systematic errors. The"
                f" size is the prior's: {size}. State `systematic` if you know better."
            )
        else:
            notes.append(f"A typical experiment's systematic offset is inferred to be {size}.")
    return notes


def _set_moments(posterior: CombinedPosterior, samples: Floats) -> None:
    """With notes on the moments that its tails spoil."""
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


def _systematic(study_model: StudyModel, joint: PosteriorDraws) -> SystematicScales | None:
    prior = study_model.model.error_prior
    if prior is None:
        return None
    return SystematicScales(
        offset=quantiles_of(joint.scales[:, 0]),
        tilt=quantiles_of(joint.scales[:, 1]),
        prior=asdict(prior),
        unit=study_model.common_unit,
        offset_interval=shortest_interval(joint.scales[:, 0]),
        tilt_interval=shortest_interval(joint.scales[:, 1]),
    )


def objections(
    study_model: StudyModel, rng: np.random.Generator
) -> tuple[HeterogeneityTest, list[str], list[str]]:
    """Who disagrees but for systematic errors; reasons to withhold the answer; lesser doubts."""
    model, count = study_model.model, len(study_model.experiments)
    bare = [term.without_systematic() for term in model.terms]
    suspects = furthest_first(model, count)
    unaided = replace(model, terms=bare, error_prior=None)
    allowed = precision = _between_experiments(unaided, suspects, rng)
    if not study_model.is_plain:
        allowed = _between_experiments(study_model.without_gross_errors, suspects, rng)
    doubts = _beliefs_in_doubt(study_model, rng)
    reasons = [_slipped(slip) for slip in find_unit_slips(study_model.experiments)]
    reasons = reasons or _conflict(study_model, allowed)
    reasons += [text for chance, text in doubts if chance < IRRECONCILABLE and not reasons]
    return precision, reasons, [text for _, text in doubts]


def conclude(
    study_model: StudyModel, seed: int, retrainings: int = MOST_RETRAININGS
) -> CombinedResult:
    """A surrogate learns where its experiment lies alone, and then where the rest pull it."""
    rng = stream(seed, "combine")
    precision, reasons, doubts = objections(study_model, rng)
    if reasons:
        refused = withheld(study_model.names, "inconsistent", reasons)
        refused.posterior.comparison = compare(study_model, precision, None, rng)
        return refused
    joint, why_not = _draw(study_model, rng)
    if joint is not None and (strayed := _strayed(study_model, joint)):
        # A plain combination uses the experiments' own likelihoods, which keep their surrogates.
        if retrainings and not study_model.is_plain:
            with suppress(ArithmeticError):  # The model itself mostly fails there.
                return conclude(_retrained(study_model, strayed), seed, retrainings - 1)
        names = listed(list(strayed))
        why_not = (
            f"The combination leaves the region where the surrogate of {names} holds."
            " Give `bounds` or a `prior`, or state the `systematic` error."
        )
    if joint is None or why_not:
        refused = withheld(study_model.names, "unconverged", [why_not])
        refused.posterior.comparison = compare(study_model, precision, None, rng)
        return refused
    posterior = CombinedPosterior(
        format=FORMAT,
        verdict="consistent",
        reasons=[],
        notes=[*_systematic_notes(study_model, precision, joint), *doubts],
        parameters=study_model.names,
        comparison=compare(study_model, precision, joint, rng),
        systematic=_systematic(study_model, joint),
    )
    posterior.diagnostics.combination_effective_size = joint.effective_size
    samples = study_model.transform.natural(joint.theta)
    _set_moments(posterior, samples)
    return CombinedResult(posterior, samples, study_model.is_plain)
