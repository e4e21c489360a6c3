"""Read a study's keys and tables into an `Experiment`, with every check that needs no model."""

from collections.abc import Iterator

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import InputEntry, Listed
from datafree.experiment.noise import FORMS, Noise
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.read_summaries import read_estimates
from datafree.experiment.sample_size import SampleSizePrior
from datafree.fits.kind import Experiment
from datafree.fits.registry import kind_of_fit
from datafree.preparation.family_checks import check_events, checked_family
from datafree.study.bare_estimates import NO_INPUT
from datafree.study.inputs import InputSpec
from datafree.study.measurements import Bar, Points, input_names, read_bars, read_points
from datafree.study.schema import MOST_INPUTS, ExperimentSpec


def _read_input_space(
    study: ExperimentSpec, names: list[str], kind: type[Experiment], bars: list[Bar]
) -> InputSpace:
    """Build the input space from the study's `inputs` and the columns of its table of bars."""
    if len(names) > MOST_INPUTS:
        raise study.error("inputs", f"there are {len(names)}; at most {MOST_INPUTS} are supported")
    for name, entry in study.inputs.items():
        may_be_bare = kind.allows_undescribed_inputs and not entry.model_fields_set - {"label"}
        if not (study.error_bars or entry.is_located or may_be_bare):
            cause = "needs a range, or a mean and an sd; or quartiles, values, levels or categories"
            raise study.error(f"inputs.{name}", cause)
    columns = np.array([bar.x for bar in bars]).reshape(-1, len(names)).T
    inputs = [
        kind.read_input(InputEntry(name, study.inputs.get(name, InputSpec()), column))
        for name, column in zip(names, columns, strict=True)
    ]
    lengths = {len(each.values) for each in inputs if isinstance(each, Listed)} - {1}
    if len(lengths) > 1:
        raise study.error("inputs", f"the lists of values differ in length: {sorted(lengths)}")
    is_uniform = study.layout == "uniform" or study.method == "paper"
    return InputSpace(inputs, is_uniform, len(inputs) if study.has_lost_weights else 0)


def _check_points_and_bars(
    study: ExperimentSpec, input_space: InputSpace, surviving: Points, bars: list[Bar]
) -> None:
    """Raise an `InputError` for a surviving point out of range, or too few points or bars."""
    low, high = np.array([each.reach for each in input_space.inputs]).T
    for x in surviving.x:
        if ((x < low) | (x > high))[input_space.free].any():
            raise study.error("data", f"the point at {x} lies outside the inputs' range")
    unlocated = sum(not entry.is_located for entry in study.fitted.values())
    if bars and (distinct := len({bar.x for bar in bars})) < unlocated:
        cause = f"rows at {distinct} of the inputs cannot determine {unlocated} parameters"
        raise study.error("error_bars", cause)
    if not bars and 0 < len(surviving.y) <= unlocated:
        cause = f"{len(surviving.y)} points are no more than the {unlocated} parameters"
        raise study.error("data", cause)


def _check_weights(
    study: ExperimentSpec, noise: Noise, input_space: InputSpace, kind: type[Experiment]
) -> None:
    """Raise an `InputError` if the study's `weights` or `noise` do not go with its other keys."""
    if noise.weighs_by_bars and (not kind.has_scatters or study.weights):
        raise study.error("noise", "`bars` needs a table with `describe: data`, and no `weights`")
    if study.has_lost_weights and (study.data or kind.has_scatters):
        cause = "can be unknown, as a χ² implies, only where no measurement survives"
        raise study.error("weights", cause)
    if isinstance(study.weights, list):
        if len(study.weights) != len(input_space.settings) or input_space.free.all():
            raise study.error("weights", "a list needs one weight for each of the inputs' `values`")
        if study.data:
            raise study.error("weights", "beside surviving points, give them as a formula")


def _presumed_of_weights(study: ExperimentSpec, noise: Noise, freedom: int) -> Iterator[str]:
    """Yield sentences that tell the user what was assumed of a least-squares fit's weights.

    If a χ² was published, one also says that the bars were taken to be rescaled by it. `freedom` is
    the fit's residual degrees of freedom.
    """
    fit = study.fit
    if study.has_lost_weights:
        yield "any errors of the points: equal, trending, in proportion to the curve, or scattered"
        if fit.residual_sd or fit.r_squared or fit.adjusted_r_squared:
            yield "nothing from the residual sd or R², whose meaning depends on the lost weights"
    elif not ("noise" in study.model_fields_set or study.weights or noise.weighs_by_bars):
        yield "an unweighted fit; else set `noise` or `weights`"
    if number := fit.reduced_chi_squared or fit.chi_squared:
        factor = np.sqrt(number.value / (1 if fit.reduced_chi_squared else freedom))
        yield (
            "bars that were rescaled by the root of the reduced χ²; if they were not, the points'"
            f" scatter implies a band {factor:.2g} times as wide"
        )


def _presumed_of_family(
    study: ExperimentSpec, family: Family, input_space: InputSpace
) -> Iterator[str]:
    """Yield sentences that tell the user which family was assumed, and how 0/1 inputs were read.

    The second is given only where such inputs could be the dummies of one factor. It says that a
    subject was presumed able to have several of them.
    """
    # A bare estimate has no other family.
    is_stated = "family" in study.model_fields_set or NO_INPUT in study.inputs
    hint = "" if is_stated else "; for odds, rate or hazard ratios, set `family`"
    yield f"{family.title}, with independent {family.independent} and the model's own errors{hint}"
    rarest = sorted(input_space.proportions_at_one.values())[:2]
    if len(rarest) > 1 and sum(rarest) <= 1:  # They could be the levels of one factor.
        names = ", ".join(input_space.inputs[axis].name for axis in input_space.proportions_at_one)
        yield (
            f"that {names} overlap, unless their counts and bars show otherwise; give the levels of"
            " one factor as `categories`"
        )


def gather(study: ExperimentSpec) -> Experiment:
    """Read a study's keys and tables into an experiment of its kind of fit."""
    if study.noise not in FORMS:
        raise study.error("noise", f"should be one of {', '.join(FORMS)}, not {study.noise!r}")
    family, p = checked_family(study), len(study.fitted)
    kind, names = kind_of_fit(study, family), input_names(study)
    study = kind.completed(study)
    bars = read_bars(study, names) if study.error_bars else []
    noise = FORMS[study.noise_form].for_bars(bool(bars) and bars[0].form == "factor")
    input_space = _read_input_space(study, names, kind, bars)
    surviving = read_points(study, input_space.names)
    _check_points_and_bars(study, input_space, surviving, bars)
    _check_weights(study, noise, input_space, kind)

    presumed = [
        *_presumed_of_family(study, family, input_space),
        *kind.presumed_of_designs(study, input_space),
    ]
    size_prior = SampleSizePrior.of(
        kind.sample_sizes(study, input_space, bars, len(surviving.y), presumed)
    )
    check_events(study, family, size_prior)
    if family.fits_noise and not family.is_grouped:
        presumed += _presumed_of_weights(study, noise, max(size_prior.median - p, 1))

    points = size_prior.median
    if kind.has_scatters:
        points = sum(bar.repeats or size_prior.median for bar in bars)
    estimates = read_estimates(study, bars, names, family.degrees_of_freedom(points - p))
    if hidden := [row.subject for row in estimates if row.has_presumed_zeros]:
        presumed.append(
            f"zeros at the end of {', '.join(hidden)}, down to the bar's last place, since a float"
            " cannot show them; give a value as text to say how it was printed"
        )
    statistics = kind.statistics(study, input_space, size_prior.median)
    summaries = PublishedSummaries(
        estimates, statistics, p, p + len(study.derived), points, family.fits_noise
    )
    experiment = kind(
        study, family, noise, input_space, bars, surviving, summaries, size_prior, presumed
    )
    experiment.check_summaries()
    return experiment
