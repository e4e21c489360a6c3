"""Compare each experiment with the combination: its p-value, offset, band and influence."""

import numpy as np

from datafree.combine.heterogeneity import HeterogeneityTest, leave_one_out
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.combine.sampling import PosteriorDraws
from datafree.combine.study_model import StudyModel
from datafree.posterior.combined import ComparedBand, ExperimentComparison, Recoding
from datafree.posterior.parts import INTERVAL_LEVELS, Quantiles, by_level
from datafree.posterior.single import Transect
from datafree.support.arrays import Floats
from datafree.support.moments import LEVELS, sample_quantiles

BAND_DRAWS = 4000  # the most draws at which the model is evaluated for one band


def quantiles_of(values: Floats) -> Quantiles:
    """The 5%, 50% and 95% points along the first axis."""
    return by_level(sample_quantiles(values, INTERVAL_LEVELS))


def shortest_interval(scales: Floats) -> Floats:
    """The ends (2,) of the shortest interval that holds 90% of a scale's draws (n,).

    It may start at zero. Quantiles would leave zero out even where it is the likeliest value.
    """
    tails = np.linspace(0, 0.1, 11)
    lows, highs = np.quantile(np.append(scales, 0.0), [tails, tails + 0.9])
    shortest = np.argmin(highs - lows)
    return np.array([lows[shortest], highs[shortest]])


def band_at(experiment: ReconstructedExperiment, x: Floats, theta: Floats) -> Quantiles:
    """The 90% band and median of an experiment's model at `x` (N, inputs), over draws `theta`.

    Draws at which the model is undefined are left out, unless all are.
    """
    with np.errstate(all="ignore"):
        values = experiment.predict(x, theta[:BAND_DRAWS])
    defined = np.isfinite(values).all(axis=1)
    return quantiles_of(values[defined] if defined.any() else values)


def _band(experiment: ReconstructedExperiment, theta: Floats) -> ComparedBand:
    """An experiment's own prediction band, beside that from the combined draws `theta` (n, q).

    The report compares the two. Both run along the first input that the experiment varied, or else
    stand at its one point.
    """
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
    fixed_effect_test: HeterogeneityTest,
    draws: PosteriorDraws | None,
) -> dict[str, ExperimentComparison]:
    """The result's row for each experiment, which compares it with the combination.

    A row has its p-value, its systematic offset and its band. With no `draws`, the combined band is
    the curve at the mode, and has no width.
    """
    model = study_model.model
    theta = model.laplace.centre[None] if draws is None else draws.theta
    values = study_model.transform.natural(theta)
    rows = {}
    for index, experiment in enumerate(study_model.experiments):
        stated = experiment.systematic.stated
        rows[experiment.name] = ExperimentComparison(
            fitted=experiment.fitted,
            systematic=experiment.systematic.label,
            p_value=fixed_effect_test.p_value[index],
            disagrees=index in fixed_effect_test.conflicting,
            offset=None if draws is None else quantiles_of(draws.offsets[:, index]),
            offset_is_relative=not experiment.family.has_link
            and (not stated or stated.size.relative),
            band=_band(experiment, values[:, study_model.indices_of(experiment.names)]),
        )
        if experiment.basis is not None:
            own = {str(level): np.quantile(experiment.draws, level, axis=0) for level in LEVELS}
            rows[experiment.name].recoding = Recoding(matrix=experiment.basis, quantiles=own)
    return rows


def without_each(
    study_model: StudyModel, draws: PosteriorDraws, rng: np.random.Generator
) -> list[Quantiles]:
    """The parameters' quantiles with each experiment left out in turn, in natural units."""
    without = leave_one_out(study_model.model, np.median(draws.theta, axis=0), rng)
    own = without[: len(study_model.experiments)]
    return [quantiles_of(study_model.transform.natural(theta)) for theta in own]
