"""The first stage: check a study, and make its experiment ready to sample."""

import math
from typing import NamedTuple

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import Curvature, DataPosterior
from datafree.inference.problem import Description, Problem
from datafree.inference.sampler import PreparedSampler, Sampler, SamplingError
from datafree.models.build import build_model, needs_surrogate
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.preparation.borrowed_bars import net_of_borrowed
from datafree.preparation.gather import gather
from datafree.preparation.nominal_fit import (
    locate,
    other_readings,
    user_bounds,
    with_input_rounding,
    with_sized_inputs,
)
from datafree.preparation.prior_box import prior_box
from datafree.preparation.surrogate import FittedSurrogate, fit_surrogate
from datafree.study.experiments import NO_INPUT
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError
from datafree.support.parallel import one_blas_thread

LOGIT_BOUND = 12.0


class CheckedExperiment(NamedTuple):
    experiment: Experiment
    nominal: NominalFit
    slow: bool
    scales: TypicalScales  # at the smallest count, where the posterior is widest

    @property
    def model(self) -> Model:
        return self.nominal.model


def check_study(study: ExperimentSpec, model: Model | None = None) -> CheckedExperiment:
    """All that can be found wrong in a second or two. `model` replaces the study's own."""
    experiment = gather(study)
    x = experiment.input_space.trial(9)
    model = model or build_model(
        study, experiment.input_space.names, x, experiment.noise.in_logarithm
    )
    slow = needs_surrogate(study, model, x)
    try:
        nominal = locate(experiment, model, slow)
        experiment.check_model(nominal)
        if positive := experiment.positive_parameters(nominal):
            return check_study(study.with_positive(positive))
        if not all(each.is_described for each in experiment.input_space.inputs):
            experiment = with_sized_inputs(experiment, nominal)
            nominal = locate(experiment, model, slow)
        if study.bars_include_borrowed:
            experiment = gather(net_of_borrowed(experiment, nominal))
        experiment = with_input_rounding(experiment, nominal)
        scales = experiment.scales(nominal, int(experiment.size_prior.sizes[0]))
    except SimulationError as error:
        raise study.error(study.model.key, error) from None
    return CheckedExperiment(experiment, nominal, slow, scales)


def _data_posterior(
    study: ExperimentSpec, nominal: NominalFit, low: Floats, high: Floats, typical: TypicalScales
) -> DataPosterior:
    largest = nominal.noise.largest(typical.noise)
    if study.paper.log_noise_bounds:
        largest = math.exp(study.paper.log_noise_bounds[1])
    logit = np.full(int(nominal.noise.infers_fraction), LOGIT_BOUND)
    low, high = np.append(low, -logit), np.append(high, logit)
    return DataPosterior(
        nominal.model,
        nominal.noise,
        low,
        high,
        largest,
        nominal.start,
        Curvature.none(nominal.start),
    )


def _spreads(experiment: Experiment, nominal: NominalFit) -> dict[int, float]:
    """How a linear model's posterior would widen at half and twice a known count."""
    count, *others = map(int, experiment.size_prior.sizes)
    if others or count == 0 or not experiment.shows_other_sizes or experiment.summaries.statistics:
        return {}

    def spread(count: int) -> float:
        freedom = experiment.freedom(count)
        errors = experiment.scales(nominal, count).errors[: experiment.summaries.p]
        return math.exp(np.log(errors).mean()) * math.sqrt(freedom / (freedom - 2))

    sides = [n for n in (count // 2, 2 * count) if n > 1 and experiment.freedom(n) > 2]
    return {n: spread(n) / spread(count) for n in sides} if experiment.freedom(count) > 2 else {}


def _description(experiment: Experiment, nominal: NominalFit) -> Description:
    is_unprinted = experiment.has_unprinted_intercept(nominal) and not experiment.family.is_relative
    least, most = experiment.size_prior.sizes[[0, -1]]
    total = experiment.points(0) if most == 0 else None
    counts = f"{least}" if least == most else f"{least} to {most}"
    return {
        "model": experiment.study.model.describe(),
        "inputs": [
            each.describe() for each in experiment.described_inputs if each.name != NO_INPUT
        ],
        "points": f"{total} points" if total else f"{counts} {experiment.sample_size_name}",
        "family": experiment.family.name,
        "noise": experiment.noise.name if experiment.family.fits_noise else None,
        "presumed": experiment.presumed + ["an intercept that is not printed"] * is_unprinted,
    }


def _compiled(surrogate: FittedSurrogate, study: ExperimentSpec) -> Model:
    inputs = len(surrogate.polynomial.low) - len(study.fitted)
    return surrogate.polynomial.compiled(inputs, bool(surrogate.sign), surrogate.sign)


@one_blas_thread
def prepare(
    study: ExperimentSpec, surrogate: FittedSurrogate | None = None, has_priors: bool = False
) -> Problem:
    """`surrogate` is one that is already built, to stand in for the study's model.

    `has_priors` says that the combination will put a prior on every parameter.
    """
    experiment, nominal, slow, widest = check_study(
        study, surrogate and _compiled(surrogate, study)
    )
    if other := experiment.as_another_kind(prepare):
        return other
    if slow and not surrogate:
        assert isinstance(nominal.model, CallbackModel)
        surrogate = fit_surrogate(experiment, nominal.model, nominal, widest, has_priors)
        nominal = nominal.with_model(_compiled(surrogate, study))
    box = surrogate.box if surrogate else prior_box(experiment, nominal, widest)
    typical = experiment.scales(nominal, experiment.size_prior.median)
    noisiest = experiment.scales(nominal, int(experiment.size_prior.sizes[-1]))
    # A prior that is flat in the predictions needs no box, but a surrogate holds only in its own.
    is_free = experiment.is_best_fit and not surrogate
    low, high = user_bounds(experiment) if is_free else box[:2]
    data_posterior = _data_posterior(study, nominal, low, high, noisiest)
    try:
        ready, refusal = experiment.ready_sampler(nominal, data_posterior, typical), None
    except SamplingError as error:
        ready, refusal = PreparedSampler(Sampler(), data_posterior, []), error
    return Problem(
        parameters=list(study.fitted),
        transform=experiment.study.transform,
        family=experiment.family,
        has_baseline=experiment.has_unprinted_intercept(nominal),
        reporting=experiment.reporting(),
        nominal=nominal,
        input_space=experiment.input_space,
        summaries=experiment.summaries,
        errors=typical.errors if experiment.may_miss_summaries else None,
        size_prior=experiment.size_prior,
        spreads=_spreads(experiment, nominal),
        data_posterior=ready.data_posterior,
        sampler=ready.sampler,
        refusal=refusal,
        nearest=ready.nearest,
        box=box,
        surrogate=surrogate.summary if surrogate else None,
        description=_description(experiment, nominal),
        notes=ready.notes + other_readings(experiment, nominal),
        shown=experiment.shown(),
    )
