"""How each experiment stands to the combination."""

import numpy as np

from datafree.combine.heterogeneity import HeterogeneityTest, leave_one_out
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.combine.sampling import PosteriorDraws
from datafree.combine.study_model import StudyModel
from datafree.results.posterior import (
    INTERVAL_LEVELS,
    ComparedBand,
    ExperimentComparison,
    Quantiles,
    Recoding,
    Transect,
    by_level,
)
from datafree.support.arrays import Floats
from datafree.support.moments import LEVELS

BAND_DRAWS = 4000


def quantiles_of(values: Floats) -> Quantiles:
    """The 5%, 50% and 95% points along the first axis."""
    return by_level(np.quantile(values, INTERVAL_LEVELS, axis=0))


def shortest_interval(scales: Floats) -> Floats:
    """(2,): the shortest interval that holds 90% of a scale's draws (n,). It may start at zero.

    Quantiles would leave zero out even where it is the likeliest value.
    """
    tails = np.linspace(0, 0.1, 11)
    lows, highs = np.quantile(np.append(scales, 0.0), [tails, tails + 0.9])
    shortest = np.argmin(highs - lows)
    return np.array([lows[shortest], highs[shortest]])


def band_at(experiment: ReconstructedExperiment, x: Floats, theta: Floats) -> Quantiles:
    """Of the model at `x` (N, inputs), over the draws of its parameters where it is defined."""
    with np.errstate(all="ignore"):
        values = experiment.predict(x, theta[:BAND_DRAWS])
    defined = np.isfinite(values).all(axis=1)
    return quantiles_of(values[defined] if defined.any() else values)


def _band(experiment: ReconstructedExperiment, theta: Floats) -> ComparedBand:
    """Its own band and the combined one: along the first input that it varied, or at its point."""
    names, fit = experiment.posterior.inputs, experiment.fits[0]
    others = dict(zip(names[1:], fit.x[0, 1:], strict=True))
    point = Transect(input=names[0], log_spaced=False, x=fit.x[:1, 0], others=others)
    along = next(iter(experiment.posterior.drawn_bands or experiment.posterior.bands), point)
    x = along.places(names)
    # A recoded experiment's curves are at a level of its own, which the others may not have.
    family = experiment.curve_name
    family += "" if experiment.basis is None else f", in {experiment.name}"
    band = ComparedBand(
        input=along.input,
        log_spaced=along.log_spaced,
        x=along.x,
        others=along.others,
        family=family,
        relative=experiment.curve_is_logarithm or bool(np.ptp(fit.weights)),
        own=band_at(experiment, x, experiment.with_held(experiment.draws)),
        combined=band_at(experiment, x, theta),
    )
    if along.categories:
        band.variables, band.categories = along.variables, along.categories
    return band


def compare(
    study_model: StudyModel,
    precision: HeterogeneityTest,
    joint: PosteriorDraws | None,
    rng: np.random.Generator,
) -> dict[str, ExperimentComparison]:
    """With no `joint`, the combined band is the best compromise, and has no width."""
    model = study_model.model
    theta = model.laplace.centre[None] if joint is None else joint.theta
    values, rows = study_model.transform.natural(theta), {}
    for index, experiment in enumerate(study_model.experiments):
        stated = experiment.systematic.stated
        rows[experiment.name] = ExperimentComparison(
            fitted=experiment.fitted,
            systematic=experiment.systematic.label,
            p_value=precision.p_value[index],
            disagrees=index in precision.conflicting,
            offset=None if joint is None else quantiles_of(joint.offsets[:, index]),
            offset_is_relative=experiment.family.is_gaussian
            and (not stated or stated.size.relative),
            band=_band(experiment, values[:, study_model.places(experiment.names)]),
        )
        if experiment.basis is not None:
            own = {str(level): np.quantile(experiment.draws, level, axis=0) for level in LEVELS}
            rows[experiment.name].recoding = Recoding(matrix=experiment.basis, quantiles=own)
    if joint is not None and len(rows) > 1:
        without = leave_one_out(model, np.median(theta, axis=0), rng)
        for row, draws in zip(rows.values(), without, strict=False):
            row.without = quantiles_of(study_model.transform.natural(draws))
    return rows
