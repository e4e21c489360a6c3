"""From reconstructed experiments and what the user knows, to one `HierarchicalModel`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from datafree.combine.curve_coordinates import source_of
from datafree.combine.hierarchical_model import HierarchicalModel
from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.combine.reconstructed_experiment import ReconstructedExperiment, root_mean_square
from datafree.combine.sampling import PosteriorDraws, sample
from datafree.combine.systematic_errors import VagueSystematicErrorPrior
from datafree.inference.tempering import effective_size, normalised, resample, thinned
from datafree.study.priors import Gaussian, SharedParameter
from datafree.support.arrays import Floats, Ints
from datafree.support.transform import Transform

# The same data sets enter both sides of a correction, so that few are enough.
CORRECTING_FITS = 32
# The errors' sizes come from the shared curve, and it from them. It settles in this many rounds.
SIZING_ROUNDS = 3


def _exponential(theta: Floats) -> tuple[Floats, Floats]:
    return np.exp(theta), np.exp(theta)[..., None]


def _logarithm(theta: Floats) -> tuple[Floats, Floats]:
    return np.log(theta), 1 / theta[..., None]


class StudyModel:
    """The product's sources are the experiments, in order, and then the beliefs.

    Raises `UndeterminedError` if together they leave a parameter free.
    """

    def __init__(
        self, experiments: Sequence[ReconstructedExperiment], shared: dict[str, SharedParameter]
    ) -> None:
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
        fitted = [self._source(experiment) for experiment in experiments]
        invariant = not self.is_plain or any(e.flat_in_predictions for e in experiments)
        flat = [not (entry.logarithmic or entry.prior or invariant) for entry in shared.values()]
        model = HierarchicalModel(
            terms=[*fitted, *self._beliefs()],
            bounds=self._bounds(fitted),
            starts=self._starts(),
            invariant=invariant,
            prior_slope=1.0 * logarithmic * flat,
        )
        self.model = model
        for _ in range(SIZING_ROUNDS):
            self.units = self._units(fitted, self.model.laplace.centre)
            sized = [term.in_unit(unit) for term, unit in zip(fitted, self.units, strict=True)]
            self.model = replace(model, terms=[*sized, *model.terms[len(sized) :]])
            self.model = self._with_laboratories(self.model.gaps)
            if np.all(self.units == 1):
                break

    @property
    def without_gross_errors(self) -> HierarchicalModel:
        """For finding conflicts. A logarithm has a natural unit, so its scatter can be too much."""
        gaps = self.model.gaps
        gaps[np.flatnonzero([each.curve_is_logarithm for each in self.experiments])] = 0
        return self._with_laboratories(gaps)

    @property
    def common_unit(self) -> float | None:
        """What an error of 100% is, where the experiments are alike enough for one figure."""
        alike = len({each.curve_name for each in self.experiments}) == 1
        alike &= self.units.max() < 2 * self.units.min()
        sized = not any(e.curve_is_logarithm or e.systematic.stated for e in self.experiments)
        return float(np.median(self.units)) if alike and sized else None

    def places(self, names: Sequence[str]) -> Ints:
        return np.array([self.names.index(name) for name in names])

    def log_correction(self, index: int, theta: Floats) -> Floats:
        """ln (exact likelihood / Student mixture) of one experiment, at `theta` (n, P)."""
        experiment = self.experiments[index]
        if experiment.log_likelihood is None:
            return np.zeros(len(theta))
        fitted = self.transform.natural(theta)[:, self.places(experiment.fitted)]
        chosen = thinned(len(experiment.fits), CORRECTING_FITS)
        with np.errstate(all="ignore"):
            exact = experiment.log_likelihood(experiment.transform.coordinates(fitted), chosen)
            ratio = exact - self.model.terms[index].log_density(theta, chosen)
        return np.where(np.isfinite(ratio), ratio, -np.inf)

    def own_draws(self, index: int, count: int) -> Floats:
        """An experiment's own posterior (count, P), with zeros for parameters that it lacks."""
        experiment = self.experiments[index]
        draws = experiment.with_held(experiment.draws[:count])
        places = self.places(experiment.names)
        theta = np.zeros((len(draws), len(self.names)))
        theta[:, places] = self.transform[places].coordinates(draws)
        return theta

    def _with_laboratories(self, gaps: Floats) -> HierarchicalModel:
        """A curved model means little at errors as large as its curve, so its gaps set no end."""
        gaps = gaps * [term.nonlinear is None for term in self.model.terms]
        inferred = self.model.stack.inferred > 0
        if not inferred.any():
            return self.model
        prior = VagueSystematicErrorPrior.of(self.model.terms, root_mean_square(gaps[inferred]))
        return replace(self.model, error_prior=prior)

    def _units(self, terms: Sequence[LikelihoodTerm], theta: Floats) -> Floats:
        """What each source's unit of error is worth on the shared curve, at `theta` (P,).

        Unknown errors on one curve have the typical size, so that none is favoured for
        measuring where the curve is small. One departs from that only as far as both the curve at
        its points and its precision do, as where they cover different decades.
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
            errors = np.array([terms[index].averaged().precision[0] for index in members])
            sizes = np.hypot(units[members], errors.min())
            typical = np.full(len(members), np.median(sizes))
            by_precision = typical * errors / np.median(errors)
            units[members] = np.median([typical, sizes, by_precision], axis=0)
        return units

    def _is_positive(self, name: str) -> bool:
        return all(values[name] > 0 for values in self.estimates if name in values)

    def _source(self, experiment: ReconstructedExperiment) -> LikelihoodTerm:
        places = self.places(experiment.names)
        transform, size = self.transform[places], len(experiment.fitted)
        term = source_of(
            experiment.name,
            places,
            lambda x, theta: experiment.curve(x, transform.natural(theta)),
            [fit.transformed(experiment.transform, transform[:size]) for fit in experiment.fits],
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
        """An unprinted intercept takes up any shift of the curve, so the offset is of its effects.

        It is of the mean effect of its most shared terms, each over a span that is the same for all
        experiments. With one such term, that is a random-effects meta-analysis of its coefficient.
        """
        names, others = experiment.fitted, self.experiments
        uses = np.array([sum(name in each.fitted for each in others) for name in names])
        spans = [np.median([e.spans[name] for e in others if name in e.spans]) for name in names]
        shared = uses == uses.max()
        effect = spans * shared / shared.sum()
        moves = term.covariance @ effect
        variances = moves @ effect
        term = replace(term, offset=moves / variances[:, None], precision=np.sqrt(variances))
        stated = experiment.systematic.stated
        if stated and stated.size.relative and not experiment.curve_is_logarithm:
            return term.in_unit(abs(term.averaged().location[0] @ effect))
        return term

    def _beliefs(self) -> list[LikelihoodTerm]:
        terms = []
        for place, (name, entry) in enumerate(self.shared.items()):
            if entry.prior:
                terms.append(self._belief(f"the prior on {name}", place, entry.prior, 1.0))
            # Authors who borrowed one parameter may well have had one source for it. The
            # geometric mean of their bars counts it once.
            for bar in entry.bars:
                wider = bar._replace(sd=bar.sd * np.sqrt(len(entry.bars)))
                power = 0.0 if entry.prior else 1 / len(entry.bars)
                terms.append(self._belief(f"the bar on the borrowed {name}", place, wider, power))
        return terms

    def _belief(self, name: str, place: int, belief: Gaussian, power: float) -> LikelihoodTerm:
        term = LikelihoodTerm.of(name, [place], [belief.mean], [[belief.sd**2]])
        if self.transform.logarithmic[place] == belief.logarithmic:
            return term
        nonlinear = _logarithm if belief.logarithmic else _exponential
        return replace(term, matrix=0 * term.matrix, nonlinear=nonlinear, prior_power=power)

    def _bounds(self, terms: Sequence[LikelihoodTerm]) -> tuple[Floats, Floats]:
        """The user's. A flat prior that a curved model feels also needs the experiments' boxes."""
        low, high = np.array([entry.bounds for entry in self.shared.values()]).T
        boxes = np.full((2, len(terms), len(self.names)), np.nan)
        for index, experiment in enumerate(self.experiments):
            places = self.places(experiment.fitted)
            relogged = self.transform.logarithmic[places] > experiment.transform.logarithmic
            curved = terms[index].nonlinear or relogged.any()
            if self.is_plain and curved and experiment.box:
                boxes[:, index, places] = experiment.transform.natural(np.array(experiment.box))
            else:
                boxes[:, index, places] = [[-np.inf], [np.inf]]
        low = np.fmax(low, np.fmin.reduce(boxes[0]))
        high = np.fmin(high, np.fmax.reduce(boxes[1]))
        return self.transform.coordinates(low), self.transform.coordinates(high)

    def _starts(self) -> Floats:
        """The medians of the fitted values, alone and with each experiment's own in their place."""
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
    """The curve's largest second difference over half a standard error, in standard errors."""
    fit = experiment.fits[0].transformed(experiment.transform, transform)
    # The direction in which each parameter moves the furthest.
    moves = fit.covariance / np.sqrt(np.diag(fit.covariance))[:, None] / 2
    around = fit.theta + np.vstack([moves, -moves, 0 * moves])
    with np.errstate(all="ignore"):
        values = experiment.curve(fit.x, experiment.with_held(transform.natural(around)))
        up, down, middle = np.split(values * np.sqrt(fit.weights) / fit.scale, 3)
        largest = np.linalg.norm(up + down - 2 * middle, axis=1).max()
    return float(np.nan_to_num(largest, nan=np.inf))


def straightened(experiment: ReconstructedExperiment) -> set[str]:
    """The parameters whose logarithms straighten its ridge, such as A in A exp(−E/T)."""
    chosen = experiment.transform.logarithmic
    least = _curvature(experiment, experiment.transform)
    for index, name in enumerate(experiment.fitted):
        if experiment.estimates[name] > 0 and least > NEGLIGIBLE and not chosen[index]:
            trial = chosen | (np.arange(len(chosen)) == index)
            if (curvature := _curvature(experiment, Transform(trial))) < (1 - LEAST_GAIN) * least:
                chosen, least = trial, curvature
    return {name for name, taken in zip(experiment.fitted, chosen, strict=True) if taken}


TRIAL_DRAWS = 256
# Log weights that vary by less than this move a mean by under a fiftieth of an sd.
NEGLIGIBLE_CORRECTION = 0.02
# Weights that leave less than this fraction of the draws give no reliable answer.
LEAST_CORRECTED = 0.1


def _corrections(study_model: StudyModel, theta: Floats) -> Floats:
    """ln (exact / Student) of all the experiments, where it is not constant."""
    total, count = np.zeros(len(theta)), len(study_model.experiments)
    for index in range(count):
        trial = study_model.log_correction(index, theta[:TRIAL_DRAWS])
        if not (np.isfinite(trial).all() and trial.std() < NEGLIGIBLE_CORRECTION / count**0.5):
            total += study_model.log_correction(index, theta)
    return total


def sample_exactly(study_model: StudyModel, rng: np.random.Generator) -> PosteriorDraws:
    """The plain product of Student mixtures, resampled to the data sets' exact densities."""
    joint = sample(study_model.model, rng, thorough=True)
    log_weights = _corrections(study_model, joint.theta)
    count = len(log_weights)
    kept = effective_size(normalised(log_weights)) if np.isfinite(log_weights).any() else 0.0
    if kept < LEAST_CORRECTED * count:
        return joint._replace(converged=False)
    chosen = rng.permutation(resample(normalised(log_weights), count, rng))
    effective = 1 / (1 / joint.effective_size + 1 / kept - 1 / count)
    return joint.take(chosen)._replace(effective_size=effective)
