"""The pilot run, which sets up a curve's solver and sampler before any chain starts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import LinearisedFit, NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.sample_size import SampleSizePrior
from datafree.fits.curve.design_prior import CurveDesignPrior
from datafree.fits.curve.sampler import PredictiveSampler
from datafree.fits.curve.steered_sampler import SteeredSampler
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.design_smc import DesignSmc
from datafree.inference.sampler import DataSet, DesignFits, example_data
from datafree.inference.summary_statistics import SummaryCalculator, with_curvature
from datafree.support.arrays import Floats
from datafree.support.randomness import stream


@dataclass(frozen=True)
class PilotSettings:
    """The constants of a curve's pilot run."""

    calibrations: int = 3  # rounds, since each moves the fit at which the next is linearised
    unrounded_fits: int = 6  # fits within the values' rounding, to see how far that moves the bars
    designs: int = 64  # that a round solves
    sets: int = 24  # of those that it gives outputs, which costs a posterior or more for each
    # The residuals are steered if some ln(bar) is missed by more than the first of these. Beyond
    # the second, no pattern of residuals would make up the miss.
    steered_miss: tuple[float, float] = (0.02, 0.3)
    # Steering is of use only if chance in the residuals gives some ln(bar) at least this sd.
    least_residual_effect: float = 0.003


PILOT = PilotSettings()


class Pilot(NamedTuple):
    """What a pilot run gives: the tuned sampler, and the trial data sets of its last round."""

    sampler: PredictiveSampler
    sets: list[DataSet]  # none for a least-squares fit, which needs no calibration


def curve_solver(
    experiment: Experiment, nominal: NominalFit, noise: float
) -> DesignSmc[NominalFit]:
    """Build and tune the SMC solver for a curve's designs, where `noise` is a typical σ.

    Each matching condition gets room for what no design fixes: the scatter that the residuals give
    a statistic, and the effect of the rounding of the published values.
    """
    summaries, input_space = experiment.summaries, experiment.input_space
    scatters = np.zeros(summaries.intervals.shape[1])
    if summaries.statistics:
        x = input_space.even(experiment.size_prior.median)
        terms = nominal.model.gradient(x, nominal.theta)
        f, gradient = terms[:, 0], terms[:, 1:]
        sqrt_weights = 1 / nominal.widths(x, f)
        own = [row.scatter(f, gradient, sqrt_weights, noise) for row in summaries.statistics]
        scatters[-len(own) :] = own
    if len(experiment.surviving.y):
        input_space = input_space.with_loose_ends()
    solver = DesignSmc(
        nominal,
        CurveDesignPrior(input_space),
        summaries,
        experiment.size_prior,
        experiment.lost_settings(),
        *experiment.surviving,
        offsets=np.zeros(len(scatters)),
        scatters=scatters,
    )
    signs = stream(0, "signs").choice([-1.0, 1.0], (PILOT.unrounded_fits, summaries.p))
    unrounded = nominal.theta + signs * summaries.value_roundings
    return solver.with_rounding_scatter(
        [replace(nominal, theta=theta) for theta in unrounded]
    ).tuned()


def _with_ridge_curvature(
    data_posterior: DataPosterior, experiment: Experiment, nominal: NominalFit, noise: float
) -> DataPosterior:
    """Copy the data posterior, with its quadrature nodes bent to follow its curved ridge.

    That keeps its integrals accurate for a nonlinear model. The curvature is measured on one data
    set that is simulated on an even design, with the residual sd `noise`.
    """
    x = experiment.input_space.even(experiment.size_prior.median)
    data = example_data(nominal, x, noise, stream(0, "bend"))
    return with_curvature(replace(data_posterior, start=nominal.start), data)


def _calibration_round(
    sampler: PredictiveSampler, rng: np.random.Generator
) -> tuple[Pilot, Floats]:
    """Measure on trial data sets how a posterior's summaries differ from the linearised fit's.

    A posterior's mean is not the best fit, nor its width quite the linearised one. The sampler that
    is returned allows for both, and is linearised at a central one of the trial data sets' fits.
    Also returns each trial data set's misses of ln(bar) beyond those of its design, (sets, bars).
    """
    solver, calculator = sampler.solver, sampler.calculator
    summaries, p = solver.summaries, calculator.data_posterior.p
    designs = solver.sample(PILOT.designs, 1, rng)
    pairs = sampler.complete_designs(designs, PILOT.sets, rng, vary_rounding=False)
    sets = [result.data_set for _, result in pairs]
    bars = slice(len(summaries.maps().errors.quantities))
    leftovers = (sampler.misses(sets) - [design.misses for design, _ in pairs])[:, bars]
    offsets = solver.offsets.copy()
    offsets[bars] += leftovers.mean(axis=0) - np.mean([each.correction[-1] for _, each in pairs])

    fit = calculator.data_posterior.least_squares
    fits = np.array([fit(one.data, one.noise_fraction, one.start).theta for one in sets])[:, :p]
    # The median of each coordinate can leave a narrow ridge; the fit nearest to it cannot.
    distances = ((fits - np.median(fits, axis=0)) / calculator.errors[:p]) ** 2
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
    """Build the default sampler of a curve, and calibrate it if the summaries are of a posterior.

    The solver works with the linearised fit, which is exact for least squares. For a posterior, a
    few rounds of trial data sets measure what that leaves out. If those still miss the bars by an
    amount that the pattern of their residuals could make up, the sampler is a `SteeredSampler`.

    Args:
        experiment: The lost data set, with its summaries.
        nominal: The nominal fit.
        data_posterior: The data posterior, with its prior's box.
        typical: The noise and the standard errors at the median sample size.
    """
    summaries, rng = experiment.summaries, stream(experiment.study.seed, "pilot")
    calculator = SummaryCalculator(data_posterior, nominal.quantities, summaries, typical.errors)
    solver = curve_solver(experiment, nominal, typical.noise)
    centre_offsets = np.zeros(len(summaries.maps().centres.quantities))
    sampler = PredictiveSampler(solver, calculator, centre_offsets)
    if not summaries.are_of_posterior:
        return Pilot(sampler, [])

    for _ in range(PILOT.calibrations):
        nominal = sampler.solver.nominal
        data_posterior = _with_ridge_curvature(data_posterior, experiment, nominal, typical.noise)
        sampler = replace(sampler, calculator=replace(calculator, data_posterior=data_posterior))
        (sampler, sets), leftovers = _calibration_round(sampler, rng)
    # Each data set should give the bars, and not only their average.
    worst = (np.abs(summaries.excess(sampler.misses(sets))).mean(axis=0) - solver.scatters).max()
    residuals_matter = leftovers.std(axis=0).max(initial=0.0) > PILOT.least_residual_effect
    if residuals_matter and PILOT.steered_miss[0] < worst < PILOT.steered_miss[1]:
        sampler = SteeredSampler(sampler.solver, sampler.calculator, sampler.centre_offsets)
    return Pilot(sampler, sets)


def recover_covariances(
    summaries: PublishedSummaries,
    fit: LinearisedFit,
    input_space: InputSpace,
    size_prior: SampleSizePrior,
    designs: int,
    rng: np.random.Generator,
) -> tuple[DesignFits, bool]:
    """Recover a linearised fit's covariance from its summaries, by SMC with no data sets.

    Returns the fits of about so many `designs`, and whether they are consistent: that is, whether
    they give the summaries without bunching their points at one end of a range.
    """
    zeros = np.zeros(summaries.intervals.shape[1])
    solver = DesignSmc(
        fit,
        CurveDesignPrior(input_space),
        summaries,
        size_prior,
        lost_settings=input_space.settings,
        surviving_x=input_space.settings[:0],
        surviving_y=np.zeros(0),
        offsets=zeros,
        scatters=zeros,
    )
    solved = solver.tuned().sample(designs, 1, rng)
    missed = summaries.missed(solved.mean_misses).any()
    return solved.fits, not (missed or input_space.bunched(solved.fits.input_means))
