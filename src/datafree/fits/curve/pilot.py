"""The pilot run, which sets up a curve's solver and sampler before any chain starts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import LinearisedFit, NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.sample_size import SampleSizePrior
from datafree.fits.curve.design_prior import CurveDesignPrior
from datafree.fits.curve.sampler import PredictiveSampler, SteeredSampler
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.design_smc import DesignSmc
from datafree.inference.sampler import (
    DataSet,
    DesignFits,
    example,
)
from datafree.inference.summary_statistics import SummaryCalculator, with_curvature
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

CALIBRATIONS = 3
UNROUNDED_FITS = 6
PILOT_DESIGNS, PILOT_SETS = 64, 24
# The residuals are steered if a bar is missed by more than the first of these in its logarithm and
# less than the second, and if chance in the residuals moves a bar by the third.
STEERED_MISS = (0.02, 0.3)
LEAST_LEVERAGE = 0.003


class Pilot(NamedTuple):
    sampler: PredictiveSampler
    sets: list[DataSet]


def curve_solver(
    experiment: Experiment, nominal: NominalFit, noise: float
) -> DesignSmc[NominalFit]:
    """`noise` is a typical σ."""
    summaries, surviving, input_space = (
        experiment.summaries,
        experiment.surviving,
        experiment.input_space,
    )
    scatters = np.zeros(summaries.intervals.shape[1])
    if summaries.statistics:
        x = input_space.even(experiment.size_prior.median)
        terms = nominal.model.gradient(x, nominal.theta)
        roots = 1 / nominal.widths(x, terms[:, 0])
        own = [row.scatter(terms[:, 0], terms[:, 1:], roots, noise) for row in summaries.statistics]
        scatters[-len(own) :] = own
    solver = DesignSmc(
        nominal,
        CurveDesignPrior(input_space.with_loose_ends() if len(surviving.y) else input_space),
        summaries,
        experiment.size_prior,
        experiment.lost_settings(),
        *surviving,
        np.zeros(len(scatters)),
        scatters,
    )
    signs = stream(0, "signs").choice([-1.0, 1.0], (UNROUNDED_FITS, summaries.p))
    unrounded = nominal.theta + signs * summaries.value_roundings
    return solver.allowing_for([replace(nominal, theta=theta) for theta in unrounded]).tuned()


def _curved(
    data_posterior: DataPosterior, experiment: Experiment, nominal: NominalFit, noise: float
) -> DataPosterior:
    x = experiment.input_space.even(experiment.size_prior.median)
    return with_curvature(
        replace(data_posterior, start=nominal.start), example(nominal, x, noise, stream(0, "bend"))
    )


def _calibrated(sampler: PredictiveSampler, rng: np.random.Generator) -> tuple[Pilot, Floats]:
    """One round: linearise at the trial data sets' fit, and measure what that leaves out.

    A posterior's mean is not the best fit, nor its width quite the linearised one. Also returns
    each trial data set's misses beyond those of its design.
    """
    solver, data_posterior, summaries = (
        sampler.solver,
        sampler.calculator.data_posterior,
        sampler.solver.summaries,
    )
    designs = solver.sample(PILOT_DESIGNS, 1, rng)
    pairs = sampler.complete(designs, PILOT_SETS, rng, rounded=False)
    sets = [result.set for _, result in pairs]
    bars = slice(len(summaries.maps().errors.quantities))
    leftovers = np.array([(result.misses - design.misses)[bars] for design, result in pairs])
    offsets = solver.offsets.copy()
    offsets[bars] += leftovers.mean(axis=0) - np.mean([each.correction[-1] for _, each in pairs])

    fits = np.array(
        [
            data_posterior.least_squares(one.data, one.noise_fraction, one.start).theta
            for one in sets
        ]
    )
    fits = fits[:, : data_posterior.p]
    # The median of each coordinate can leave a narrow ridge; the fit nearest to it cannot.
    distances = (
        (fits - np.median(fits, axis=0)) / sampler.calculator.errors[: data_posterior.p]
    ) ** 2
    nominal = replace(solver.nominal, theta=fits[distances.sum(axis=1).argmin()])
    centres = summaries.maps().centres
    reached = np.mean([summaries.maps(len(one.data.y)).centres(one.achieved) for one in sets], 0)
    off_fit = reached - nominal.quantities.values(nominal.theta[:, None])[centres.quantities, 0]
    moved = replace(solver, nominal=nominal, offsets=offsets)
    return Pilot(replace(sampler, solver=moved, centre_offsets=off_fit), sets), leftovers


def predictive_pilot(
    experiment: Experiment,
    nominal: NominalFit,
    data_posterior: DataPosterior,
    typical: TypicalScales,
) -> Pilot:
    summaries, rng = experiment.summaries, stream(experiment.study.seed, "pilot")
    calculator = SummaryCalculator(data_posterior, nominal.quantities, summaries, typical.errors)
    solver = curve_solver(experiment, nominal, typical.noise)
    sampler = PredictiveSampler(
        solver, calculator, np.zeros(len(summaries.maps().centres.quantities))
    )
    if not summaries.are_of_posterior:
        return Pilot(sampler, [])

    for _ in range(CALIBRATIONS):
        data_posterior = _curved(data_posterior, experiment, sampler.solver.nominal, typical.noise)
        calculator = replace(calculator, data_posterior=data_posterior)
        (sampler, sets), leftovers = _calibrated(replace(sampler, calculator=calculator), rng)
    misses = np.array([summaries.misses(one.achieved, len(one.data.y)) for one in sets])
    # Each data set should give the bars, and not only their average.
    worst = (np.abs(summaries.excess(misses)).mean(axis=0) - solver.scatters).max()
    leverage = leftovers.std(axis=0).max(initial=0.0)
    if STEERED_MISS[0] < worst < STEERED_MISS[1] and leverage > LEAST_LEVERAGE:
        sampler = SteeredSampler(sampler.solver, sampler.calculator, sampler.centre_offsets)
    return Pilot(sampler, sets)


def fits_that_give(
    summaries: PublishedSummaries,
    fit: LinearisedFit,
    input_space: InputSpace,
    counts: SampleSizePrior,
    size: int,
    rng: Any,
) -> tuple[DesignFits, bool]:
    """The covariances of about `size` designs, and whether those give the published numbers."""
    survivors, exact = (
        (input_space.settings[:0], np.zeros(0)),
        np.zeros(summaries.intervals.shape[1]),
    )
    solver = DesignSmc(
        fit,
        CurveDesignPrior(input_space),
        summaries,
        counts,
        input_space.settings,
        *survivors,
        exact,
        exact,
    )
    designs = solver.tuned().sample(size, 1, rng)
    missed = summaries.missed(designs.mean_misses).any()
    return designs.fits, not (missed or input_space.bunched(designs.fits.input_means))
