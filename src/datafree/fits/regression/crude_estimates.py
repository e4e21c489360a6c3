"""Crude estimates: each term's coefficient when it was fitted alone, as matching conditions.

A crude estimate differs from the adjusted one because its term is correlated with the others. So it
tells the signs of those correlations, which the bars do not. It is the root β of the score equation

    Σᵢ wᵢ (1, xᵢ) (dm/dη) (μᵢ − m(α + β xᵢ)) / Var(m) = 0,

where w are the design weights, x is the term, m is the inverse link, and the outcomes μ are the
full model's expected ones. With a canonical link that is exact, since the full fit leaves no
residual along x.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.family import Periods
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Categories
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.read_summaries import entry_estimates
from datafree.experiment.statistics import Statistic, StatisticValue, WeightedDesigns
from datafree.fits.regression.terms import are_coefficients, inputs_of_terms
from datafree.study.printed import Printed
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.moments import with_ridge


@dataclass(frozen=True)
class CrudeSettings:
    """The constants of crude estimates as matching conditions."""

    # A crude fit often keeps the few subjects who lack another input. With 4% more, its estimate
    # moves by this many standard errors, and the logarithm of its bar by the second number.
    other_subjects: float = 0.2
    bar_misfit: float = 0.03
    # Even at large N a design's estimate is good only to this, in units of SE × √N.
    value_misfit: float = 0.005
    roughest_bar: float = 0.3  # a bar that is rounded by more than this fraction is not used
    intercept_steps: int = 2  # which bring the intercept near enough for one step of Newton's


CRUDE = CrudeSettings()


class CrudeFit(NamedTuple):
    """One term's fit alone in each design. Arrays are (designs, coefficients, …)."""

    values: Floats
    value_slopes: Floats  # in each support point's design weight
    log_errors: Floats
    error_slopes: Floats


def _periods(designs: WeightedDesigns) -> Periods:
    """The outcomes and offsets that all terms' crude fits share."""
    return designs.family.periods(designs.support_points, designs.expected)


def _columns(designs: WeightedDesigns) -> Floats:
    """What each printed coefficient multiplies, (designs, p, support points)."""
    p = designs.slopes.shape[1]  # The first p quantities are the parameters themselves.
    columns: Floats = np.linalg.inv(designs.slopes[:p].T) @ designs.support_points.gradient[:, :p]
    return columns


@dataclass(frozen=True, eq=False)
class CrudeModel:
    """The model with an intercept and one term, which is one coefficient or all of a factor's."""

    term: list[int]  # its coefficients' indices among the parameters
    printed: Floats  # (coefficients,): the crude estimates, about which the fit is linearised

    def _predictor(self, designs: WeightedDesigns, x: Floats, periods: Periods) -> Floats:
        """The linear predictor at the printed estimates, with intercepts that suit the outcomes.

        The result is (designs, periods, support points). Each step is Newton's for the logarithm of
        the outcomes' sum, and so is exact for a log link.
        """
        family, support = designs.family, designs.support_points
        terms = self.printed @ x
        level = designs.mean(support.f - support.offset - terms)
        f = periods.offsets + (terms + level)[:, None]
        weights = designs.design_weights * support.weights
        wanted = np.matvec(periods.outcomes, weights)
        for _ in range(CRUDE.intercept_steps if family.has_link else 0):
            mean = family.mean(f)
            total, slope = np.matvec(mean, weights), np.matvec(family.slope(f, mean), weights)
            f = f + (np.log(wanted / total) * total / slope)[..., None]
        return f

    def __call__(self, designs: WeightedDesigns) -> CrudeFit:
        """Fit the term alone to each design, by one step of Newton's from the printed estimates.

        The step is zero for a design that gives those estimates, so the result is exact there.
        """
        family, support, w = designs.family, designs.support_points, designs.design_weights
        x, periods = designs.shared(_columns)[:, self.term], designs.shared(_periods)
        f = self._predictor(designs, x, periods)
        mean = family.mean(f)
        precisions = support.weights[:, None] / np.maximum(
            family.variance(mean, designs.nuisance[:, None, None]), 1e-300
        )
        slope, residuals = family.slope(f, mean), periods.outcomes - mean
        weights = slope * slope * precisions
        # Centring takes out each period's intercept: (designs, periods, coefficients, points).
        masses = weights * w[:, None]
        masses /= masses.sum(axis=-1, keepdims=True)
        centred = x[:, None] - (masses @ x.mT)[..., None]
        residuals = residuals - slope * np.vecdot(masses, residuals / (slope + 1e-300))[..., None]
        information = ((centred * (weights * w[:, None])[:, :, None]) @ centred.mT).sum(axis=1)
        inverse = np.linalg.inv(with_ridge(information))
        influences = inverse[:, None] @ centred
        value_slopes = (influences * (slope * precisions * residuals)[:, :, None]).sum(axis=1)
        step = np.matvec(value_slopes, w)

        variances = np.diagonal(inverse, axis1=1, axis2=2)
        error_slopes = -(influences**2 * weights[:, :, None]).sum(axis=1) / variances[..., None]
        if family.nuisance_sd:  # The crude fit's own scale takes in what the other terms explain.
            left = residuals[:, 0] - slope[:, 0] * np.vecmat(step, centred[:, 0])
            pearson = (designs.expected.variances + left**2) * precisions[:, 0]
            scale = designs.mean(pearson)
            variances, error_slopes = variances * scale, error_slopes + (pearson / scale)[:, None]
        log_errors = np.log(variances / designs.points[:, None]) / 2
        return CrudeFit(self.printed + step, value_slopes, log_errors, error_slopes / 2)


@dataclass(frozen=True, kw_only=True)
class CrudeError(Statistic):
    """The standard error of one coefficient, when its term was fitted alone."""

    model: CrudeModel
    index: int  # among the term's coefficients

    @property
    def misfit(self) -> float:
        """The sd by which a crude bar's logarithm may differ, as its subjects were not the same."""
        return CRUDE.bar_misfit

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's log crude standard error, with its derivatives in the design weights."""
        fit = designs.shared(self.model)
        return StatisticValue(fit.log_errors[:, self.index], fit.error_slopes[:, self.index])


@dataclass(frozen=True, kw_only=True)
class CrudeValue(Statistic):
    """The estimate of one coefficient, when its term was fitted alone.

    It is matched in units of its standard error times √N, in which it changes about as much as the
    correlations that it tells of.
    """

    tells_signs = True

    model: CrudeModel
    index: int  # among the term's coefficients
    error: float  # about its standard error
    points: int  # about the sample size

    @property
    def unit(self) -> float:
        return self.error * math.sqrt(self.points)

    @property
    def misfit(self) -> float:
        """The sd by which a crude estimate may differ, as its subjects were not quite the same."""
        return math.hypot(CRUDE.other_subjects / math.sqrt(self.points), CRUDE.value_misfit)

    def scaled(self, value: float) -> float:
        return value / self.unit

    def unscaled(self, values: Floats) -> Floats:
        return values * self.unit

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's crude estimate, with its derivatives in the design weights."""
        fit, k = designs.shared(self.model), self.index
        return StatisticValue(fit.values[:, k] / self.unit, fit.value_slopes[:, k] / self.unit)


def _printed_error(study: ExperimentSpec, name: str, like: PublishedSummaries) -> Printed | None:
    """The standard error that a crude estimate's bar or test implies; None if it has no close one.

    `like` holds the adjusted fit's summaries, which say whether its intervals are Student's.
    """
    crude, points = study.fitted[name].crude, like.typical_points
    assert crude
    try:
        rows = list(entry_estimates(name, 0, crude, False, points - 2 if like.is_student else 1e9))
    except ValueError:  # A test of a value of zero says nothing.
        return None
    own = PublishedSummaries(rows, [], 2, 2, points, like.is_student)
    if not crude.bars or np.ptp(own.intervals) > 2 * CRUDE.roughest_bar:
        return None
    return Printed.between(*np.exp(own.aims(points) + own.intervals[:, 0]))


def _terms(study: ExperimentSpec, input_space: InputSpace, nominal: NominalFit) -> list[list[int]]:
    """The parameters of each term that has a crude estimate. A factor's levels are one term."""
    is_coefficient, inputs = are_coefficients(nominal), inputs_of_terms(nominal, input_space)
    is_factor = [isinstance(each, Categories) for each in input_space.inputs]
    terms = []
    for j, (name, entry) in enumerate(study.fitted.items()):
        if not entry.crude or not inputs[j].any():  # A crude fit's intercept tells nothing new.
            continue
        if not is_coefficient[j] or entry.is_logarithmic or entry.crude.is_logarithmic:
            cause = "goes only with a coefficient that multiplies a term, as its `value` or `ratio`"
            raise study.error(f"parameters.{name}.crude", cause)
        has_levels = inputs[j].sum() == 1 and inputs[j, is_factor].any()
        term = np.flatnonzero((inputs == inputs[j]).all(axis=1)).tolist() if has_levels else [j]
        if term not in terms:
            terms.append(term)
    return terms


def crude_statistics(
    study: ExperimentSpec,
    input_space: InputSpace,
    nominal: NominalFit,
    summaries: PublishedSummaries,
    errors: Floats,
) -> Iterator[Statistic]:
    """Yield the matching conditions of a study's crude estimates: their values and their bars.

    Args:
        study: The experiment, whose parameters may have the key `crude`.
        input_space: Its inputs.
        nominal: Its nominal fit.
        summaries: The adjusted fit's published numbers.
        errors: The adjusted estimates' standard errors, which stand in where a crude one has none.
    """
    names = list(study.fitted)
    for term in _terms(study, input_space, nominal):
        entries = [study.fitted[names[j]] for j in term]
        values = [entry.crude.value if entry.crude else None for entry in entries]
        starts = [(own.value if own else e.start) for own, e in zip(values, entries, strict=True)]
        model = CrudeModel(term, np.array(starts))
        for index, (j, value) in enumerate(zip(term, values, strict=True)):
            if not value:
                continue
            name, bar = names[j], _printed_error(study, names[j], summaries)
            yield CrudeValue(
                *(name, "crude value", value.value, value.rounding),
                model=model,
                index=index,
                error=bar.value if bar else errors[j],
                points=summaries.typical_points,
            )
            if bar:
                title = "crude standard error"
                yield CrudeError(name, title, bar.value, bar.rounding, model=model, index=index)
