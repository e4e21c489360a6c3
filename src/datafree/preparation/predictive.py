"""Make the default sampler ready, and calibrate it where the summaries are a posterior's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Experiment, Scales
from datafree.posterior.inner import Inner
from datafree.posterior.measures import Measures
from datafree.preparation.examples import example
from datafree.randomness import stream
from datafree.samplers.data_sets import DataSet
from datafree.samplers.designs import DesignSpace
from datafree.samplers.predictive import PredictiveSampler
from datafree.samplers.steering import SteeredSampler

CALIBRATIONS = 3
PILOT_DESIGNS, PILOT_SETS = 64, 24
# The residuals are steered if a bar is missed by more than the first of these in its logarithm and
# less than the second, and if chance in the residuals moves a bar by the third.
STEERED_MISS = (0.02, 0.3)
LEAST_LEVERAGE = 0.003


class Pilot(NamedTuple):
    sampler: PredictiveSampler
    sets: list[DataSet]


def design_space(experiment: Experiment, nominal: Nominal, noise: float) -> DesignSpace:
    """`noise` is a typical σ."""
    criteria, surviving, layout = experiment.criteria, experiment.surviving, experiment.layout
    blurs = np.zeros(criteria.intervals.shape[1])
    if criteria.statistics:
        x = layout.even(experiment.counts.median)
        terms = nominal.model.gradient(x, nominal.theta)
        roots = 1 / nominal.widths(x, terms[:, 0])
        own = [row.blur(terms[:, 0], terms[:, 1:], roots, noise) for row in criteria.statistics]
        blurs[-len(own) :] = own
    space = DesignSpace(
        nominal,
        layout.with_loose_ends() if len(surviving.y) else layout,
        criteria,
        experiment.counts,
        experiment.lost_settings(),
        *surviving,
        np.zeros(len(blurs)),
        blurs,
    )
    return space.allowing_for(criteria.value_roundings).tuned()


def _with_bend(inner: Inner, experiment: Experiment, nominal: Nominal, noise: float) -> Inner:
    from datafree.posterior.nodes import bent

    x = experiment.layout.even(experiment.counts.median)
    return bent(replace(inner, start=nominal.start), example(nominal, x, noise, stream(0, "bend")))


def _calibrated(sampler: PredictiveSampler, rng: np.random.Generator) -> tuple[Pilot, Floats]:
    """One round: linearise at the trial data sets' fit, and measure what that leaves out.

    A posterior's mean is not the best fit, nor its width quite the linearised one. Also returns
    each trial data set's misses beyond those of its design.
    """
    space, inner, criteria = sampler.space, sampler.measures.inner, sampler.space.criteria
    designs = space.sample(PILOT_DESIGNS, 1, rng)
    pairs = sampler.complete(designs, PILOT_SETS, rng, rounded=False)
    sets = [result.set for _, result in pairs]
    bars = slice(len(criteria.maps().errors.quantities))
    leftovers = np.array([(result.misses - design.misses)[bars] for design, result in pairs])
    offsets = space.offsets.copy()
    offsets[bars] += leftovers.mean(axis=0) - np.mean([each.correction[-1] for _, each in pairs])

    fits = np.array([inner.least_squares(one.data, one.share, one.start).theta for one in sets])
    fits = fits[:, : inner.p]
    # The median of each coordinate can leave a narrow ridge; the fit nearest to it cannot.
    distances = ((fits - np.median(fits, axis=0)) / sampler.measures.errors[: inner.p]) ** 2
    nominal = replace(space.nominal, theta=fits[distances.sum(axis=1).argmin()])
    centres = criteria.maps().centres
    reached = np.mean([criteria.maps(len(one.data.y)).centres(one.achieved) for one in sets], 0)
    off_fit = reached - nominal.quantities.values(nominal.theta[:, None])[centres.quantities, 0]
    moved = replace(space, nominal=nominal, offsets=offsets)
    return Pilot(replace(sampler, space=moved, centre_offsets=off_fit), sets), leftovers


def predictive_pilot(
    experiment: Experiment, nominal: Nominal, inner: Inner, typical: Scales
) -> Pilot:
    criteria, rng = experiment.criteria, stream(experiment.study.seed, "pilot")
    measures = Measures(inner, nominal.quantities, criteria, typical.errors)
    space = design_space(experiment, nominal, typical.noise)
    sampler = PredictiveSampler(space, measures, np.zeros(len(criteria.maps().centres.quantities)))
    if not criteria.are_of_posterior:
        return Pilot(sampler, [])

    for _ in range(CALIBRATIONS):
        inner = _with_bend(inner, experiment, sampler.space.nominal, typical.noise)
        measures = replace(measures, inner=inner)
        (sampler, sets), leftovers = _calibrated(replace(sampler, measures=measures), rng)
    misses = np.array([criteria.misses(one.achieved, len(one.data.y)) for one in sets])
    # Each data set should give the bars, and not only their average.
    worst = np.abs(criteria.excess(misses)).mean(axis=0).max()
    leverage = leftovers.std(axis=0).max(initial=0.0)
    if STEERED_MISS[0] < worst < STEERED_MISS[1] and leverage > LEAST_LEVERAGE:
        sampler = SteeredSampler(sampler.space, sampler.measures, sampler.centre_offsets)
    return Pilot(sampler, sets)
