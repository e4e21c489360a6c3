"""The combined coefficients of regressions, and the contrasts between their categories."""

from functools import partial

import numpy as np

from datafree.combine.categories import Coding, CommonCoding
from datafree.combine.recoding import RecodedStudy
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.fits.regression.contrasts import LevelPredictions, category_contrasts, contrasts
from datafree.inference.problem import Problem
from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.single import CategoryContrasts
from datafree.support.arrays import Floats


def _predicted(experiment: ReconstructedExperiment, theta: Floats, x: Floats) -> LevelPredictions:
    """An experiment's model at the points `x`, on the scale of its fit, over the draws `theta`."""
    return LevelPredictions.of_draws(experiment.curve(x, theta).T)


def _common_contrasts(common: CommonCoding, draws: Floats, ratio: str | None) -> CategoryContrasts:
    """The combined contrasts between the levels of an input that experiments coded differently.

    `draws` are of the coefficients that the experiments were rewritten to share. If they share only
    a trend along the dose, the table has only that slope.
    """
    predicted = LevelPredictions.of_draws(np.vstack([np.zeros(len(draws)), draws.T]))
    if not common.is_trend:
        return category_contrasts(common.input, common.labels, common.doses, 0, predicted, ratio)
    trend = predicted.effect(np.array([0.0, 1.0]))
    return CategoryContrasts(
        input=common.input, categories=[], reference="", ratio=ratio, pairs=[], trend=trend
    )


def _widest(codings: list[Coding]) -> list[Coding]:
    """Choose the experiments whose levels of one categorical input get a table of contrasts.

    An experiment's coding is dropped if its coefficients are all among another's, since its table
    would say nothing new.
    """
    kept: list[Coding] = []
    for each in sorted(codings, key=lambda coding: (-len(coding.parameters), coding.experiment)):
        if not any(each.parameters <= other.parameters for other in kept):
            kept.append(each)
    return kept


def set_contrasts(
    posterior: CombinedPosterior,
    samples: Floats,
    recoded: RecodedStudy,
    problems: dict[str, Problem],
) -> None:
    """Set the result's `coefficients` and `contrasts`, if any experiment is a regression."""
    regressions = {
        each.name: each for each in recoded.experiments if each.posterior.is_from_designs
    }
    if not regressions:
        return

    def draws(names: list[str]) -> Floats:
        return samples[:, [posterior.parameters.index(name) for name in names]]

    def table_of(coding: Coding) -> CategoryContrasts:
        """The contrasts between one experiment's levels of an input, from the combined draws."""
        own = regressions[coding.experiment]
        found = contrasts(problems[own.name], partial(_predicted, own, draws(own.names)))
        return next(each for each in found if each.input == coding.input.name)

    ratios = {
        (name, each.input): each.ratio
        for name, own in regressions.items()
        for each in own.posterior.contrasts
    }
    common_codings = {each.input: each for each in recoded.common_codings}
    tables = []
    for name in dict.fromkeys(name for _, name in ratios):
        kinds = {ratio for (_, other), ratio in ratios.items() if other == name}
        ratio = None if None in kinds else " or ".join(sorted(map(str, kinds)))
        if common := common_codings.get(name):
            tables.append(_common_contrasts(common, draws(common.parameters), ratio))
            continue
        codings = [each for each in recoded.codings if each.input.name == name]
        widest = _widest([each for each in codings if (each.experiment, name) in ratios])
        for coding in widest:
            title = name if len(widest) == 1 else f"{name}, as in {coding.experiment}"
            tables.append(table_of(coding).model_copy(update={"input": title, "ratio": ratio}))
    named = {name for each in regressions.values() for name in each.posterior.coefficients}
    named |= {name for each in recoded.common_codings for name in each.parameters}
    posterior.coefficients = [name for name in posterior.parameters if name in named]
    posterior.contrasts = tables
