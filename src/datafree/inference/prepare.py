"""The first stage: check a study, and make its experiment ready to sample."""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.borrowed_bars import net_of_borrowed
from datafree.experiment.follow_up import FollowUp, entry_times
from datafree.experiment.gather import gather
from datafree.experiment.locate import (
    locate,
    other_readings,
    user_bounds,
    with_input_rounding,
    with_sized_inputs,
)
from datafree.experiment.nominal import Nominal
from datafree.experiment.records import (
    Experiment,
    PublishedFit,
    Regression,
    Scales,
    SurvivalFit,
    SurvivingPoints,
)
from datafree.experiment.regression_checks import keys_that_need_data_sets
from datafree.inference.box import prior_box
from datafree.inference.data_sets import Sampler, SamplingError
from datafree.inference.exclusive_inputs import possible_dummies
from datafree.inference.inner import Curvature, Inner
from datafree.inference.problem import Problem
from datafree.inference.samplers import Ready, make_sampler
from datafree.inference.surrogate import FittedSurrogate, fit_surrogate
from datafree.models.build import build_model, needs_surrogate
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.study.experiments import NO_INPUT
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError
from datafree.support.parallel import one_blas_thread

LOGIT_BOUND = 12.0
LIKELY_DUMMIES = 0.25


class Checked(NamedTuple):
    experiment: Experiment
    nominal: Nominal
    slow: bool
    scales: Scales  # at the smallest count, where the posterior is widest

    @property
    def model(self) -> Model:
        return self.nominal.model


def check_study(study: ExperimentSpec, model: Model | None = None) -> Checked:
    """All that can be found wrong in a second or two. `model` replaces the study's own."""
    experiment = gather(study)
    x = experiment.layout.trial(9)
    model = model or build_model(study, experiment.layout.names, x, experiment.noise.in_logarithm)
    slow = needs_surrogate(study, model, x)
    try:
        nominal = locate(experiment, model, slow)
        experiment.check(nominal)
        if positive := experiment.positive_parameters(nominal):
            return check_study(study.with_positive(positive))
        if not all(each.is_described for each in experiment.layout.inputs):
            experiment = with_sized_inputs(experiment, nominal)
            nominal = locate(experiment, model, slow)
        if study.bars_include_borrowed:
            experiment = gather(net_of_borrowed(experiment, nominal))
        experiment = with_input_rounding(experiment, nominal)
        scales = experiment.scales(nominal, int(experiment.counts.counts[0]))
    except SimulationError as error:
        raise study.error(study.model.key, error) from None
    return Checked(experiment, nominal, slow, scales)


def _inner(
    study: ExperimentSpec, nominal: Nominal, low: Floats, high: Floats, typical: Scales
) -> Inner:
    largest = nominal.noise.largest(typical.noise)
    if study.paper.log_noise_bounds:
        largest = math.exp(study.paper.log_noise_bounds[1])
    logit = np.full(int(nominal.noise.infers_share), LOGIT_BOUND)
    low, high = np.append(low, -logit), np.append(high, logit)
    return Inner(
        nominal.model,
        nominal.noise,
        low,
        high,
        largest,
        nominal.start,
        Curvature.none(nominal.start),
    )


def _spreads(experiment: Experiment, nominal: Nominal) -> dict[int, float]:
    """How a linear model's posterior would widen at half and twice a known count."""
    count, *others = map(int, experiment.counts.counts)
    if (
        others
        or count == 0
        or isinstance(experiment, SurvivingPoints | Regression)
        or experiment.criteria.statistics
    ):
        return {}

    def spread(count: int) -> float:
        freedom = experiment.freedom(count)
        errors = experiment.scales(nominal, count).errors[: experiment.criteria.p]
        return math.exp(np.log(errors).mean()) * math.sqrt(freedom / (freedom - 2))

    sides = [n for n in (count // 2, 2 * count) if n > 1 and experiment.freedom(n) > 2]
    return {n: spread(n) / spread(count) for n in sides} if experiment.freedom(count) > 2 else {}


def _description(experiment: Experiment, nominal: Nominal) -> dict[str, Any]:
    is_unprinted = experiment.has_unprinted_intercept(nominal) and not experiment.family.is_relative
    least, most = experiment.counts.counts[[0, -1]]
    total = experiment.points(0) if most == 0 else None
    counts = f"{least}" if least == most else f"{least} to {most}"
    inputs = [*experiment.layout.inputs, *filter(None, [entry_times(experiment.study)])]
    return {
        "model": experiment.study.model.describe(),
        "inputs": [each.describe() for each in inputs if each.name != NO_INPUT],
        "points": f"{total} points" if total else f"{counts} {experiment.count_name}",
        "family": experiment.family.name,
        "noise": experiment.noise.name if experiment.family.is_gaussian else None,
        "presumed": experiment.presumed + ["an intercept that is not printed"] * is_unprinted,
    }


def _compiled(surrogate: FittedSurrogate, study: ExperimentSpec) -> Model:
    inputs = len(surrogate.polynomial.low) - len(study.fitted)
    return surrogate.polynomial.compiled(inputs, bool(surrogate.sign), surrogate.sign)


def _with_dummies(experiment: Experiment) -> Problem | None:
    """A least-squares fit as a regression, if some of its 0/1 inputs probably exclude each other.

    A layout of single points has no such designs.
    """
    study = experiment.study
    is_plain_fit = type(experiment) is PublishedFit and experiment.is_best_fit
    # A parameter that is held may have been borrowed, which a regression cannot do.
    is_suited = study.model.expression and len(study.fitted) == len(study.parameters)
    if not (is_plain_fit and is_suited and possible_dummies(experiment.layout)):
        return None
    if keys_that_need_data_sets(study):
        return None
    # Saying that the model lacks no intercept changes nothing but the kind of design.
    problem = prepare(study.model_copy(update={"intercept": "none"}))
    return problem if problem.sampler.chance_of_dummies > LIKELY_DUMMIES else None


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
    if as_regression := _with_dummies(experiment):
        return as_regression
    if slow and not surrogate:
        assert isinstance(nominal.model, CallbackModel)
        surrogate = fit_surrogate(experiment, nominal.model, nominal, widest, has_priors)
        nominal = nominal.with_model(_compiled(surrogate, study))
    box = surrogate.box if surrogate else prior_box(experiment, nominal, widest)
    typical = experiment.scales(nominal, experiment.counts.median)
    noisiest = experiment.scales(nominal, int(experiment.counts.counts[-1]))
    # A prior that is flat in the predictions needs no box, but a surrogate holds only in its own.
    is_free = experiment.is_best_fit and not surrogate
    low, high = user_bounds(experiment) if is_free else box[:2]
    inner = _inner(study, nominal, low, high, noisiest)
    try:
        ready, refusal = make_sampler(experiment, nominal, inner, typical), None
    except SamplingError as error:
        ready, refusal = Ready(Sampler(), inner, []), error
    return Problem(
        parameters=list(study.fitted),
        transform=experiment.study.transform,
        family=experiment.family,
        has_baseline=experiment.has_unprinted_intercept(nominal),
        survival=FollowUp.of(study, experiment.layout)
        if isinstance(experiment, SurvivalFit)
        else None,
        nominal=nominal,
        layout=experiment.layout,
        criteria=experiment.criteria,
        errors=typical.errors if isinstance(experiment, PublishedFit) else None,
        counts=experiment.counts,
        spreads=_spreads(experiment, nominal),
        inner=ready.inner,
        sampler=ready.sampler,
        refusal=refusal,
        nearest=ready.nearest,
        box=box,
        surrogate=surrogate.summary if surrogate else None,
        description=_description(experiment, nominal),
        notes=ready.notes + other_readings(experiment, nominal),
        shown=experiment.shown(),
    )
