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
    find_nominal_fit,
    lone_bar_notes,
    user_bounds,
    with_input_rounding,
    with_scaled_inputs,
)
from datafree.preparation.prior_box import prior_box
from datafree.preparation.surrogate import FittedSurrogate, fit_surrogate
from datafree.study.bare_estimates import NO_INPUT
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError
from datafree.support.parallel import one_blas_thread

# The bound on an inferred noise fraction's logit, which lets it come within 10⁻⁵ of 0 and of 1.
LOGIT_BOUND = 12.0


class CheckedExperiment(NamedTuple):
    """An experiment that has passed the quick checks, with its nominal fit."""

    experiment: Experiment
    nominal: NominalFit
    slow: bool  # whether the model needs a surrogate
    scales: TypicalScales  # at the smallest sample size, where the posterior is widest

    @property
    def model(self) -> Model:
        return self.nominal.model


def check_study(study: ExperimentSpec, model: Model | None = None) -> CheckedExperiment:
    """Read an experiment and find its nominal fit, with every check that takes a second or two.

    `model` replaces the study's own.
    """
    experiment = gather(study)
    x = experiment.input_space.trial(9)
    model = model or build_model(
        study, experiment.input_space.names, x, experiment.noise.in_logarithm
    )
    slow = needs_surrogate(study, model, x)
    try:
        nominal = find_nominal_fit(experiment, model, slow)
        experiment.check_model(nominal)
        if positive := experiment.positive_parameters(nominal):
            return check_study(study.with_positive(positive))
        if not all(each.is_described for each in experiment.input_space.inputs):
            experiment = with_scaled_inputs(experiment, nominal)
            nominal = find_nominal_fit(experiment, model, slow)
        if study.bars_include_borrowed:
            experiment = gather(net_of_borrowed(experiment, nominal))
        experiment = with_input_rounding(experiment, nominal).with_summaries_for(nominal)
        scales = experiment.typical_scales(nominal, int(experiment.size_prior.sizes[0]))
    except SimulationError as error:
        raise study.error(study.model.key, error) from None
    return CheckedExperiment(experiment, nominal, slow, scales)


def _data_posterior(
    study: ExperimentSpec, nominal: NominalFit, low: Floats, high: Floats, typical: TypicalScales
) -> DataPosterior:
    """Build the object that gives the parameters' posterior for any one hypothetical data set.

    Its prior keeps the parameters between `low` and `high`, and puts an upper bound on σ. An
    inferred noise fraction adds its logit as a last coordinate. It is not yet tuned to any data.
    """
    largest = nominal.noise.largest_sigma(typical.noise)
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


def _relative_sds(experiment: Experiment, nominal: NominalFit) -> dict[int, float]:
    """How much wider or narrower the posterior would be at half and at twice the sample size.

    This shows the user how much the stated sample size matters. Each of the two sizes maps to the
    posterior's sd there divided by its sd at the stated size, as for a linear model. The result is
    empty if the size is uncertain, if a statistic was published, or if the posterior has no finite
    sd.
    """
    size, *others = map(int, experiment.size_prior.sizes)
    if others or size == 0 or not experiment.shows_other_sizes or experiment.summaries.statistics:
        return {}

    def posterior_sd(size: int) -> float:
        """The typical posterior sd of a parameter at this sample size, were the model linear.

        It is the geometric mean of the parameters' sds under Student's t.
        """
        freedom = experiment.degrees_of_freedom(size)
        errors = experiment.typical_scales(nominal, size).errors[: experiment.summaries.p]
        return math.exp(np.log(errors).mean()) * math.sqrt(freedom / (freedom - 2))

    sizes = [n for n in (size // 2, 2 * size) if n > 1 and experiment.degrees_of_freedom(n) > 2]
    return (
        {n: posterior_sd(n) / posterior_sd(size) for n in sizes}
        if experiment.degrees_of_freedom(size) > 2
        else {}
    )


def _description(experiment: Experiment, nominal: NominalFit) -> Description:
    """The experiment as it was understood, in words, for the result's key `experiment`."""
    presumed = list(experiment.presumed)
    if experiment.has_unprinted_intercept(nominal) and not experiment.family.is_relative:
        presumed.append("an intercept that is not printed")
    return {
        "model": experiment.study.model.describe(),
        "inputs": [
            each.describe() for each in experiment.described_inputs if each.name != NO_INPUT
        ],
        "points": experiment.points_in_words,
        "family": experiment.family.name,
        "noise": experiment.noise.name if experiment.family.fits_noise else None,
        "presumed": presumed,
    }


def _surrogate_model(surrogate: FittedSurrogate, study: ExperimentSpec) -> Model:
    """Compile a fitted surrogate into a `Model` that stands in for the study's own."""
    inputs = len(surrogate.polynomial.low) - len(study.fitted)
    return surrogate.polynomial.compiled(inputs, bool(surrogate.sign), surrogate.sign)


@one_blas_thread
def prepare(
    study: ExperimentSpec, surrogate: FittedSurrogate | None = None, has_priors: bool = False
) -> Problem:
    """Check an experiment, and build the `Problem` that its chains sample.

    This finds the nominal fit, trains a surrogate if the model is slow, bounds the prior and tunes
    the sampler. If no data set can be found, the problem records why in its `refusal`.

    Args:
        study: The experiment as the user described it.
        surrogate: One that is already built, to stand in for the study's model.
        has_priors: Whether the combination will put a prior on every parameter.
    """
    experiment, nominal, slow, widest = check_study(
        study, surrogate and _surrogate_model(surrogate, study)
    )
    if other := experiment.as_another_kind(prepare):
        return other
    if slow and not surrogate:
        assert isinstance(nominal.model, CallbackModel)
        surrogate = fit_surrogate(experiment, nominal.model, nominal, widest, has_priors)
        nominal = nominal.with_model(_surrogate_model(surrogate, study))
    box = surrogate.box if surrogate else prior_box(experiment, nominal, widest)
    typical = experiment.typical_scales(nominal, experiment.size_prior.median)
    noisiest = experiment.typical_scales(nominal, int(experiment.size_prior.sizes[-1]))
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
        advice=experiment.advice_before_sampling(),
        nominal=nominal,
        input_space=experiment.input_space,
        summaries=experiment.summaries,
        errors=typical.errors if experiment.may_miss_summaries else None,
        size_prior=experiment.size_prior,
        relative_sds=_relative_sds(experiment, nominal),
        data_posterior=ready.data_posterior,
        sampler=ready.sampler,
        refusal=refusal,
        nearest=ready.nearest,
        box=box,
        surrogate=surrogate.summary if surrogate else None,
        description=_description(experiment, nominal),
        notes=ready.notes + lone_bar_notes(experiment, nominal),
        plotted_data=experiment.plotted_data(),
    )
