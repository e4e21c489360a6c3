"""The combined coefficients of regressions, and the contrasts between their categories."""

from functools import partial

import numpy as np

from datafree.combine.categories import Coding, CommonCoding
from datafree.combine.recoding import RecodedStudy
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.inference.contrasts import Predicted, between_levels, contrasts
from datafree.inference.problem import Problem
from datafree.results.posterior import CategoryContrasts, CombinedPosterior
from datafree.support.arrays import Floats


def _predicted(experiment: ReconstructedExperiment, theta: Floats, x: Floats) -> Predicted:
    return Predicted.of_draws(experiment.curve(x, theta).T)


def _of_footing(footing: CommonCoding, draws: Floats, ratio: str | None) -> CategoryContrasts:
    """From `draws` (n, parameters) of the footing's parameters. A trend has no levels to pair."""
    predicted = Predicted.of_draws(np.vstack([np.zeros(len(draws)), draws.T]))
    if not footing.is_trend:
        return between_levels(footing.input, footing.labels, footing.doses, 0, predicted, ratio)
    trend = predicted.effect(np.array([0.0, 1.0]))
    return CategoryContrasts(
        input=footing.input, categories=[], reference="", ratio=ratio, pairs=[], trend=trend
    )


def _widest(codings: list[Coding]) -> list[Coding]:
    """The codings of one input, less those whose parameters another has too."""
    kept: list[Coding] = []
    for each in sorted(codings, key=lambda coding: (-len(coding.parameters), coding.experiment)):
        if not any(each.parameters <= other.parameters for other in kept):
            kept.append(each)
    return kept


def set_effects(
    posterior: CombinedPosterior,
    samples: Floats,
    recoded: RecodedStudy,
    problems: dict[str, Problem],
) -> None:
    """Set `coefficients` and `contrasts`, if any experiment is a regression."""
    regressions = {each.name: each for each in recoded.experiments if each.posterior.is_regression}
    if not regressions:
        return

    def draws(names: list[str]) -> Floats:
        return samples[:, [posterior.parameters.index(name) for name in names]]

    def table_of(coding: Coding) -> CategoryContrasts:
        own = regressions[coding.experiment]
        found = contrasts(problems[own.name], partial(_predicted, own, draws(own.names)))
        return next(each for each in found if each.input == coding.input.name)

    ratios = {
        (name, each.input): each.ratio
        for name, own in regressions.items()
        for each in own.posterior.contrasts
    }
    footings, tables = {each.input: each for each in recoded.footings}, []
    for name in dict.fromkeys(name for _, name in ratios):
        kinds = {ratio for (_, other), ratio in ratios.items() if other == name}
        ratio = None if None in kinds else " or ".join(sorted(map(str, kinds)))
        if footing := footings.get(name):
            tables.append(_of_footing(footing, draws(footing.parameters), ratio))
            continue
        codings = [each for each in recoded.codings if each.input.name == name]
        widest = _widest([each for each in codings if (each.experiment, name) in ratios])
        for coding in widest:
            title = name if len(widest) == 1 else f"{name}, as in {coding.experiment}"
            tables.append(table_of(coding).model_copy(update={"input": title, "ratio": ratio}))
    named = {name for each in regressions.values() for name in each.posterior.coefficients}
    named |= {name for each in recoded.footings for name in each.parameters}
    posterior.coefficients = [name for name in posterior.parameters if name in named]
    posterior.contrasts = tables
