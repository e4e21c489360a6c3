"""Build a study's `HierarchicalModel` from its reconstructed experiments and the user's priors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datafree.combine.curve_coordinates import likelihood_term_of, transformed
from datafree.combine.hierarchical_model import HierarchicalModel
from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.combine.reconstructed_experiment import ReconstructedExperiment, root_mean_square
from datafree.combine.sampling import PosteriorDraws, sample
from datafree.combine.systematic_errors import VagueSystematicErrorPrior
from datafree.inference.tempering import effective_size, normalised, resample, thinned
from datafree.study.priors import Gaussian, SharedParameter
from datafree.support.arrays import Floats, Ints
from datafree.support.transform import Transform

# The errors' sizes come from the shared curve, and it from them. It settles in this many rounds.
SIZING_ROUNDS = 3


def _exponential(theta: Floats) -> tuple[Floats, Floats]:
    """Return exp θ and its derivative, for a normal prior on a parameter sampled as its log."""
    return np.exp(theta), np.exp(theta)[..., None]


def _logarithm(theta: Floats) -> tuple[Floats, Floats]:
    """Return ln θ and its derivative, for a log-normal prior on a parameter sampled as it is."""
    return np.log(theta), 1 / theta[..., None]


class StudyModel:
    """A study's hierarchical model, with the names, coordinates and units that tie it to the study.

    The terms of `model` are the experiments, in order, and then the priors and the bars of borrowed
    parameters. Its θ lists the parameters in `names`, in the coordinates of `transform`. `units`
    has the size of each experiment's unit of systematic error.

    Raises `UndeterminedError` if together the terms leave a parameter free.
    """

    def __init__(
        self, experiments: Sequence[ReconstructedExperiment], shared: dict[str, SharedParameter]
    ) -> None:
        """Build the random-effects model that combines a study's experiments and priors.

        It chooses which parameters to sample as logarithms, and makes a likelihood term of each
        experiment and prior. The sizes of the systematic errors and the combined mode depend on
        each other, so they are then found together in a few rounds.

        Raises `UndeterminedError` if together the terms leave a parameter free.
        """
        self.experiments, self.shared, self.names = experiments, shared, list(shared)
        self.estimates = [experiment.estimates for experiment in experiments]
        straight = set().union(*map(straightened, experiments))
        logarithmic = np.array(
            [
                entry.logarithmic or (name in straight and self._is_positive(name))
                for name, entry in shared.items()
            ]
        )
        self.transform = Transform(logarithmic)
        # With nothing held and no systematic error, each pool is its experiment's likelihood.
        self.is_plain = not any(e.held or e.systematic.is_present for e in experiments)
        fitted = [self._experiment_term(experiment) for experiment in experiments]
        invariant = not self.is_plain or any(e.flat_in_predictions for e in experiments)
        flat = [not (entry.logarithmic or entry.prior or invariant) for entry in shared.values()]
        model = HierarchicalModel(
            terms=[*fitted, *self._prior_terms()],
            bounds=self._bounds(fitted),
            starts=self._starts(),
            invariant=invariant,
            prior_slope=np.where(logarithmic & np.array(flat), 1.0, 0.0),
        )
        self.model = model
        for _ in range(SIZING_ROUNDS):
            self.units = self._error_units(fitted, self.model.laplace.centre)
            sized = [term.in_unit(unit) for term, unit in zip(fitted, self.units, strict=True)]
            self.model = replace(model, terms=[*sized, *model.terms[len(sized) :]])
            self.model = self._with_error_prior(self.model.deviations)
            if np.all(self.units == 1):
                break

    @property
    def without_gross_errors(self) -> HierarchicalModel:
        """The model against which experiments are tested for conflicts beyond systematic error.

        The prior on systematic errors normally widens to cover the scatter between experiments.
        Here it ignores those that were fitted on a logarithmic scale. Their scatter is relative,
        and so can be judged too large for any systematic error.
        """
        deviations = self.model.deviations
        deviations[np.flatnonzero([each.curve_is_logarithm for each in self.experiments])] = 0
        return self._with_error_prior(deviations)

    @property
    def common_unit(self) -> float | None:
        """The size of a 100% systematic error in the measurement's unit, for reporting such errors.

        It is None unless the experiments measured one curve at similar sizes, and none has a
        logarithmic scale or a stated systematic error.
        """
        alike = len({each.curve_name for each in self.experiments}) == 1
        alike &= self.units.max() < 2 * self.units.min()
        sized = not any(e.curve_is_logarithm or e.systematic.stated for e in self.experiments)
        return float(np.median(self.units)) if alike and sized else None

    def indices_of(self, names: Sequence[str]) -> Ints:
        """The indices in θ of the parameters with these names."""
        return np.array([self.names.index(name) for name in names])

    def log_correction(self, index: int, theta: Floats) -> Floats:
        """The log ratio (n,) of an experiment's exact likelihood to its Student approximation.

        It checks that approximation, or corrects it as an importance weight. It is taken at `theta`
        (n, P), and is zero for an experiment with no exact likelihood.
        """
        experiment = self.experiments[index]
        if experiment.log_likelihood is None:
            return np.zeros(len(theta))
        fitted = self.transform.natural(theta)[:, self.indices_of(experiment.fitted)]
        chosen = thinned(len(experiment.fits), CORRECTION.fits)
        with np.errstate(all="ignore"):
            exact = experiment.log_likelihood(experiment.transform.coordinates(fitted), chosen)
            ratio = exact - self.model.terms[index].log_density(theta, chosen)
        return np.where(np.isfinite(ratio), ratio, -np.inf)

    def own_draws(self, index: int, count: int) -> Floats:
        """Draws (count, P) from one experiment's own posterior, in the combination's coordinates.

        The study's parameters that this experiment lacks are zero.
        """
        experiment = self.experiments[index]
        draws = experiment.with_held(experiment.draws[:count])
        indices = self.indices_of(experiment.names)
        theta = np.zeros((len(draws), len(self.names)))
        theta[:, indices] = self.transform[indices].coordinates(draws)
        return theta

    def _with_error_prior(self, deviations: Floats) -> HierarchicalModel:
        """The model with the vague prior on systematic errors, if any of them is inferred.

        The prior's upper end follows the terms' `deviations` (E,) from the mode. A curved model
        means little at errors as large as its curve, so those of nonlinear terms count as zero.
        """
        deviations = np.where([term.nonlinear is None for term in self.model.terms], deviations, 0)
        inferred = self.model.stack.inferred > 0
        if not inferred.any():
            return self.model
        prior = VagueSystematicErrorPrior.of(
            self.model.terms, root_mean_square(deviations[inferred])
        )
        return replace(self.model, error_prior=prior)

    def _error_units(self, terms: Sequence[LikelihoodTerm], theta: Floats) -> Floats:
        """The size of a 100% systematic error for each experiment, at the parameters `theta`.

        These units let experiments share one relative scale of error. Experiments with unknown
        errors on one curve get the median of the curve's sizes at their points, so that none is
        favoured for measuring where the curve is small. One departs from that median only as far as
        both its curve's size and its standard error do, as where they cover different decades.
        """
        shared = dict(zip(self.names, self.transform.natural(theta), strict=True))
        units, by_curve = np.ones(len(terms)), defaultdict(list)
        for index, each in enumerate(self.experiments):
            if each.systematic.stated:
                units[index] = each.size_at(shared) / each.size_at(each.estimates)
            elif not each.curve_is_logarithm:
                units[index] = each.size_at(shared)
                by_curve[each.curve_name].append(index)
        for members in by_curve.values():
            errors = np.array([terms[index].averaged().level_se[0] for index in members])
            sizes = np.hypot(units[members], errors.min())
            typical = np.full(len(members), np.median(sizes))
            by_precision = typical * errors / np.median(errors)
            units[members] = np.median([typical, sizes, by_precision], axis=0)
        return units

    def _is_positive(self, name: str) -> bool:
        """Whether every experiment that has this parameter gives it a positive value."""
        return all(values[name] > 0 for values in self.estimates if name in values)

    def _experiment_term(self, experiment: ReconstructedExperiment) -> LikelihoodTerm:
        """One experiment's likelihood term in the study's θ, with its systematic error."""
        indices = self.indices_of(experiment.names)
        transform = self.transform[indices]
        size = len(experiment.fitted)
        term = likelihood_term_of(
            experiment.name,
            indices,
            lambda x, theta: experiment.curve(x, transform.natural(theta)),
            transformed(experiment.fits, experiment.transform, transform[:size]),
            transform[size:].coordinates(np.array(list(experiment.held.values()))),
            experiment.unit_offset,
        )
        if experiment.posterior.baseline:
            term = self._with_shared_effect(term, experiment)
        stated = experiment.systematic.stated
        sizes = (stated.size.sd, stated.size.sd * stated.tilt) if stated else (0.0, 0.0)
        return replace(term, stated=sizes, inferred=experiment.systematic.inferred)

    def _with_shared_effect(
        self, term: LikelihoodTerm, experiment: ReconstructedExperiment
    ) -> LikelihoodTerm:
        """Define the systematic offset of a regression whose intercept was not published.

        Such an intercept takes up any shift of the curve. So the likelihood `term` is returned with
        its offset acting on the mean effect of the coefficients that most experiments share, each
        taken across a range of its covariate that is the same for all. With one such coefficient,
        that is its random-effects meta-analysis.
        """
        names, others = experiment.fitted, self.experiments
        uses = np.array([sum(name in each.fitted for each in others) for name in names])
        spans = [np.median([e.spans[name] for e in others if name in e.spans]) for name in names]
        shared = uses == uses.max()
        effect = np.where(shared, spans, 0) / shared.sum()
        moves = term.covariance @ effect
        variances = moves @ effect
        term = replace(term, offset=moves / variances[:, None], level_se=np.sqrt(variances))
        stated = experiment.systematic.stated
        if stated and stated.size.relative and not experiment.curve_is_logarithm:
            return term.in_unit(abs(term.averaged().location[0] @ effect))
        return term

    def _prior_terms(self) -> list[LikelihoodTerm]:
        """The factors of the posterior for the user's priors, and for borrowed parameters' bars."""
        terms = []
        for index, (name, entry) in enumerate(self.shared.items()):
            if entry.prior:
                terms.append(self._prior_term(f"the prior on {name}", index, entry.prior, 1.0))
            # Authors who borrowed one parameter may well have had one source for it. The
            # geometric mean of their bars counts it once.
            for bar in entry.bars:
                wider = bar._replace(sd=bar.sd * np.sqrt(len(entry.bars)))
                power = 0.0 if entry.prior else 1 / len(entry.bars)
                terms.append(
                    self._prior_term(f"the bar on the borrowed {name}", index, wider, power)
                )
        return terms

    def _prior_term(
        self, name: str, index: int, gaussian: Gaussian, power: float
    ) -> LikelihoodTerm:
        """The posterior's factor for a normal or log-normal prior on the parameter at `index`.

        If only one of the prior and the sampler works with the parameter's logarithm, the factor is
        nonlinear, and is multiplied by the Jacobian between the two scales raised to `power`.
        """
        term = LikelihoodTerm.of(name, [index], [gaussian.mean], [[gaussian.sd**2]])
        if self.transform.logarithmic[index] == gaussian.logarithmic:
            return term
        nonlinear = _logarithm if gaussian.logarithmic else _exponential
        return replace(term, matrix=0 * term.matrix, nonlinear=nonlinear, prior_power=power)

    def _bounds(self, terms: Sequence[LikelihoodTerm]) -> tuple[Floats, Floats]:
        """The lower and upper limits (P,) of the combination's parameters, in their coordinates.

        They are the user's bounds. With no systematic error or borrowed parameter, the parameters
        of nonlinear models are also kept within the range that the experiments' own flat priors
        cover.
        """
        low, high = np.array([entry.bounds for entry in self.shared.values()]).T
        boxes = np.full((2, len(terms), len(self.names)), np.nan)
        for index, experiment in enumerate(self.experiments):
            indices = self.indices_of(experiment.fitted)
            relogged = self.transform.logarithmic[indices] > experiment.transform.logarithmic
            curved = terms[index].nonlinear or relogged.any()
            if self.is_plain and curved and experiment.box:
                boxes[:, index, indices] = experiment.transform.natural(np.array(experiment.box))
            else:
                boxes[:, index, indices] = [[-np.inf], [np.inf]]
        low = np.fmax(low, np.fmin.reduce(boxes[0]))
        high = np.fmin(high, np.fmax.reduce(boxes[1]))
        return self.transform.coordinates(low), self.transform.coordinates(high)

    def _starts(self) -> Floats:
        """Starting points (experiments + 1, P) for the search for the mode.

        Each is the experiments' median values, with one experiment's own values put in, or with the
        medians of the log-normal priors.
        """
        middle = {}
        for name in self.names:
            fitted = [
                values[name]
                for values, experiment in zip(self.estimates, self.experiments, strict=True)
                if name in experiment.fitted
            ]
            held = [values[name] for values in self.estimates if name in values]
            middle[name] = np.median(fitted or held)
        # A log-normal prior rules out a value that is not positive.
        priors = {name: entry.prior for name, entry in self.shared.items() if entry.prior}
        medians = {name: np.exp(prior.mean) for name, prior in priors.items() if prior.logarithmic}
        rows = [list((middle | values).values()) for values in (medians, *self.estimates)]
        return self.transform.coordinates(np.array(rows))


# A logarithm is taken only if it removes this fraction of the curvature.
LEAST_GAIN = 0.5
# Curvature below this many standard errors slows no chain.
NEGLIGIBLE = 1e-3


def _curvature(experiment: ReconstructedExperiment, transform: Transform) -> float:
    """How nonlinear an experiment's model is in the coordinates of `transform`.

    It is the curve's largest second difference over steps of half a standard error in the
    parameters, divided by the noise. It decides which parameters to sample as logarithms.
    """
    (fit,) = transformed(experiment.fits[:1], experiment.transform, transform)
    # The direction in which each parameter moves the furthest.
    moves = fit.covariance / np.sqrt(np.diag(fit.covariance))[:, None] / 2
    around = fit.theta + np.vstack([moves, -moves, 0 * moves])
    with np.errstate(all="ignore"):
        values = experiment.curve(fit.x, experiment.with_held(transform.natural(around)))
        up, down, middle = np.split(values * np.sqrt(fit.weights) / fit.scale, 3)
        largest = np.linalg.norm(up + down - 2 * middle, axis=1).max()
    return float(np.nan_to_num(largest, nan=np.inf))


def straightened(experiment: ReconstructedExperiment) -> set[str]:
    """The parameters whose logarithms straighten an experiment's posterior ridge.

    An example is A in A exp(−E/T). Those that it already samples as logarithms are included.
    """
    chosen = experiment.transform.logarithmic
    least = _curvature(experiment, experiment.transform)
    for index, name in enumerate(experiment.fitted):
        if experiment.estimates[name] > 0 and least > NEGLIGIBLE and not chosen[index]:
            trial = chosen | (np.arange(len(chosen)) == index)
            if (curvature := _curvature(experiment, Transform(trial))) < (1 - LEAST_GAIN) * least:
                chosen, least = trial, curvature
    return {name for name, taken in zip(experiment.fitted, chosen, strict=True) if taken}


@dataclass(frozen=True)
class CorrectionSettings:
    """The constants of the reweighting from Student mixtures to the data sets' exact densities."""

    fits: int = 32  # the same data sets enter both sides of the ratio, so few are enough
    trial_draws: int = 256  # at which the ratio is tried, to see whether it varies
    # Log weights that vary by less than this move a mean by under a fiftieth of an sd.
    negligible_sd: float = 0.02
    # Weights that leave less than this fraction of the draws give no reliable answer.
    least_effective_fraction: float = 0.1


CORRECTION = CorrectionSettings()


def _total_log_correction(study_model: StudyModel, theta: Floats) -> Floats:
    """The log importance weights (n,) that correct a combined posterior's draws `theta` (n, P).

    The draws were made with each experiment's likelihood approximated by Student densities, and the
    weights lead to the exact likelihoods. An experiment whose ratio of the two hardly varies over
    the first draws is skipped.
    """
    total, count = np.zeros(len(theta)), len(study_model.experiments)
    for index in range(count):
        trial = study_model.log_correction(index, theta[: CORRECTION.trial_draws])
        if not (np.isfinite(trial).all() and trial.std() < CORRECTION.negligible_sd / count**0.5):
            total += study_model.log_correction(index, theta)
    return total


def sample_exactly(study_model: StudyModel, rng: np.random.Generator) -> PosteriorDraws:
    """Draw the fixed-effect posterior of several experiments, under their exact likelihoods.

    The draws are made with each likelihood approximated by a mixture of Student densities, and then
    importance resampled. They are marked as unconverged if the weights leave too few.
    """
    draws = sample(study_model.model, rng, thorough=True)
    log_weights = _total_log_correction(study_model, draws.theta)
    count = len(log_weights)
    kept = effective_size(normalised(log_weights)) if np.isfinite(log_weights).any() else 0.0
    if kept < CORRECTION.least_effective_fraction * count:
        return draws._replace(converged=False)
    chosen = rng.permutation(resample(normalised(log_weights), count, rng))
    effective = 1 / (1 / draws.effective_size + 1 / kept - 1 / count)
    return draws.take(chosen)._replace(effective_size=effective)
