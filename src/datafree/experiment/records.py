"""What survives of an experiment: the summaries of its fit, bars on its data, or some points."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.criteria import COUNTLESS, Criteria
from datafree.experiment.families import SURVIVAL_ROUNDING, Family
from datafree.experiment.follow_up import Arm
from datafree.experiment.layout import CountPrior, Layout
from datafree.experiment.noise import Noise
from datafree.experiment.nominal import Nominal
from datafree.study.measurements import Bar, Points
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Flags, Floats, Ints


class Scales(NamedTuple):
    noise: float  # a typical σ
    errors: Floats  # (quantities,): typical standard errors


class Curve(NamedTuple):
    """Points for a first fit, as the engine's outputs, with the scale of each one's miss."""

    x: Floats
    y: Floats
    scales: Floats


@dataclass(frozen=True)
class Experiment:
    """A `count` is what `points` means in the study: all points, or the repeats at each input."""

    count_name: ClassVar[str] = "points"

    study: ExperimentSpec
    family: Family
    noise: Noise
    layout: Layout
    bars: list[Bar]
    surviving: Points
    criteria: Criteria
    counts: CountPrior
    presumed: list[str]
    notes: list[str]

    @property
    def bar_inputs(self) -> Floats:
        return np.array([bar.x for bar in self.bars]).reshape(-1, len(self.layout.inputs))

    @property
    def predicted_inputs(self) -> Floats:
        """Where published numbers describe the model's prediction."""
        return self.bar_inputs[:0]

    @property
    def is_best_fit(self) -> bool:
        """Whether all that is known is of a best fit, which presumes no prior."""
        return False

    def has_unprinted_intercept(self, nominal: Nominal) -> bool:
        return False

    def check(self, nominal: Nominal) -> None:
        """Raise an `InputError` if the model cannot be of this kind of fit."""

    def positive_parameters(self, nominal: Nominal) -> list[str]:
        """The parameters that must be sampled as logarithms to stay where the model is defined."""
        return []

    def points(self, count: int) -> int:
        return count

    def freedom(self, count: int) -> int:
        """Of the posterior, where the model is linear."""
        return self.points(count) - self.criteria.p

    def trial_inputs(self, points: int) -> Floats:
        return self.layout.trial(points)

    def curve(self) -> Curve | None:
        """What locates the parameters, unless their values were published."""
        raise NotImplementedError

    def scales(self, nominal: Nominal, count: int) -> Scales:
        raise NotImplementedError

    def lost_settings(self) -> Floats:
        """(settings, inputs): what the lost points run through in turn."""
        layout = self.layout
        if not len(self.surviving.y) or len(layout.settings) == 1:
            return layout.settings
        known = layout.known(int(self.counts.counts[-1]))
        lost = np.ones(len(known), bool)
        for x in self.surviving.x:
            alike = np.isclose(known, x, 1e-6, 0)[:, ~layout.free].all(axis=1)
            matches = np.flatnonzero(lost & alike)
            if not len(matches):
                raise self.study.error("data", f"the point at {x} is not among the inputs' values")
            lost[matches[0]] = False
        return known[lost]

    def shown(self) -> Floats:
        """(rows, inputs + 3): a table's x, y and its bar's ends, and the surviving points."""

        def ends(bar: Bar) -> tuple[float, float]:
            y, low, high = bar.y.value, bar.low.value, bar.high.value
            return (y / low, y * high) if bar.form == "factor" else (y - low, y + high)

        x, y = self.surviving.x, self.noise.observable(self.surviving.y)
        table = np.array([[*bar.x, bar.y.value, *ends(bar)] for bar in self.bars])
        return np.vstack([table.reshape(-1, x.shape[1] + 3), np.column_stack([x, y, y, y])])

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        """The table's centres and the sizes of its bars, as the engine's outputs."""
        y = np.array([bar.y.value for bar in self.bars])
        sizes = np.array([(bar.low.value + bar.high.value) / 2 for bar in self.bars])
        if self.bars[0].form == "factor":
            sizes = np.abs(y) * np.log(sizes)
        return self.noise.output(y), sizes / y if self.noise.in_logarithm else sizes

    def _noise_widths(self, y: Floats) -> Floats:
        """What the noise's form makes of outputs `y`, before there is a fit."""
        size, share = np.abs(y).max() or 1.0, self.noise.share
        return (1 - share) * size + share * np.maximum(np.abs(y), 1e-12 * size)

    def _scales_of_data(
        self, nominal: Nominal, x: Floats, y: Floats, repeats: Floats, scatters: Floats
    ) -> Scales:
        f, points = nominal.model.values(x, nominal.theta[:, None])[:, 0], repeats.sum()
        widths = nominal.widths(x, f)
        squares = (repeats * (y - f) ** 2 + (repeats - 1) * scatters**2) / widths**2
        noise = float(np.sqrt(squares.sum() / (points - len(nominal.theta))))
        if not noise > 1e-10 * np.abs(y / widths).max():
            raise self.study.error(
                "data" if self.study.data else "error_bars",
                "the points lie exactly on the model, so they have no noise to infer",
            )
        return Scales(noise, noise * np.linalg.norm(nominal.unit_root, axis=1) / np.sqrt(points))


class PublishedFit(Experiment):
    """Values and bars of a fit, or of its curve, perhaps with some surviving points."""

    @property
    def predicted_inputs(self) -> Floats:
        return self.bar_inputs

    @property
    def is_best_fit(self) -> bool:
        return not self.criteria.are_of_posterior and self.study.method != "paper"

    def curve(self) -> Curve | None:
        located = all(entry.value for entry in self.study.fitted.values())
        return Curve(self.bar_inputs, *self.table) if self.bars and not located else None

    def scales(self, nominal: Nominal, count: int) -> Scales:
        criteria, root = self.criteria, nominal.unit_root / np.sqrt(count)
        marginal = np.linalg.norm(nominal.quantities.tangents(nominal.theta)[:, 1:] @ root, axis=1)
        conditional = [row.quantity for row in criteria.estimates if row.conditional]
        expected = marginal.copy()
        expected[conditional] = 1 / np.linalg.norm(np.linalg.inv(root), axis=0)[conditional]

        errors = criteria.maps(count).errors
        published = errors(criteria.published)
        for row in criteria.estimates:
            if expected[row.quantity] == 0 and row.quantity in errors.quantities:
                raise self.study.error(
                    "error_bars" if row.quantity >= criteria.first_row else "derived",
                    f"{row.subject}: the model has no uncertainty here, so it cannot have a bar",
                )
        x = nominal.trial_inputs
        f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
        implied = (row.typical_noise(f, 1 / nominal.widths(x, f)) for row in criteria.statistics)
        noises = list(filter(None, implied))
        noises += list(published / expected[errors.quantities])
        if not noises:
            cause = (
                "none has a bar, so nothing says how noisy the data were; `fit.residual_sd` would"
            )
            raise self.study.error("parameters", cause)
        noise = float(np.exp(np.mean(np.log(noises))))
        typical = noise * marginal
        is_marginal = ~np.isin(errors.quantities, conditional)
        typical[errors.quantities[is_marginal]] = published[is_marginal]
        return Scales(noise, typical)


class Regression(PublishedFit):
    """A table of coefficients: of any family, with categories, or with more than it prints."""

    count_name = "subjects"

    @property
    def is_best_fit(self) -> bool:
        return True

    def freedom(self, count: int) -> int:
        if not self.family.is_gaussian:
            return COUNTLESS
        return max(count - self.criteria.p - self.study.unprinted_covariates, 1)

    def is_defined(self, nominal: Nominal, theta: Floats) -> Flags:
        """For each column of `theta` (p, trials), whether the model is one of this kind of fit."""
        outputs = nominal.model.values(self.layout.trial(9), theta)
        return np.all(self.family.allows(outputs), axis=0)

    def far_inputs(self, nominal: Nominal) -> Floats:
        """(points, columns): places beyond the data at which the model must stay valid too."""
        return self.layout.typical[:0]

    def positive_parameters(self, nominal: Nominal) -> list[str]:
        """The rates, scales and shapes: the model allows them any value above zero, and none below.

        Programs fit these in their logarithms, and print an error by the delta method. A normal
        density of the parameter itself would reach below zero. Least squares needs no such step,
        since its draws follow the likelihood itself.
        """
        names = []
        for index, (name, entry) in enumerate(self.study.fitted.items()):
            numbers = [entry.value, *(entry.interval or ()), *entry.quantiles.values()]
            is_above_zero = all(number and number.value > 0 for number in numbers)
            if self.family.is_gaussian or entry.is_logarithmic or not is_above_zero:
                continue
            theta = np.tile(nominal.theta[:, None], 3)
            theta[index] = -entry.start, -entry.start / 100, 2 * max(entry.start, 1.0)
            with np.errstate(all="ignore"):
                *below_zero, far_above = self.is_defined(nominal, theta)
            if far_above and not any(below_zero):
                names.append(name)
        return names

    def has_unprinted_intercept(self, nominal: Nominal) -> bool:
        """Unless the study says, one is presumed wherever a fit would hardly do without."""
        slopes = nominal.gradient(nominal.trial_inputs)[:, 1:] @ nominal.unit_root
        constant = slopes @ np.linalg.lstsq(slopes, np.ones(len(slopes)))[0]
        is_printed = np.allclose(constant, 1.0, atol=1e-6)
        if is_printed and self.family.is_relative:
            cause = f"{self.family.title} has no intercept, so leave it and one category out"
            raise self.study.error("model", cause)
        if is_printed or self.family.is_relative:
            return not is_printed
        if self.study.intercept:
            return self.study.intercept == "unprinted"
        return not self.family.is_gaussian or bool(self.study.unprinted_covariates)


class SurvivalFit(Regression):
    """The model is S(t), and the time's range reaches to the longest follow-up."""

    def has_unprinted_intercept(self, nominal: Nominal) -> bool:
        return False

    def _at(self, follow_ups: Floats) -> Floats:
        """(times, columns): a typical subject, after so many times the follow-up."""
        subject = Arm("typical", self.layout.typical[0], self.layout.names.index(self.study.time))
        return subject.along(self.study.follow_up * follow_ups)

    def _curves(self, nominal: Nominal, theta: Floats) -> Floats:
        """(times, trials): a typical subject's S(t) over the follow-up, at `theta` (p, trials)."""
        return nominal.model.values(self._at(np.geomspace(1e-12, 1, 100)), theta)

    def far_inputs(self, nominal: Nominal) -> Floats:
        """Long times, where a cured fraction shows; unless the published curve fails there."""
        x = self._at(np.array([3.0, 1000.0]))
        is_valid = self.family.allows(nominal.model.values(x, nominal.theta[:, None])).all()
        return x if is_valid else x[:0]

    def is_defined(self, nominal: Nominal, theta: Floats) -> Flags:
        curves = self._curves(nominal, theta)
        does_not_rise = np.diff(curves, axis=0, prepend=1.0) < SURVIVAL_ROUNDING
        return np.all(does_not_rise & self.family.allows(curves), axis=0)

    def check(self, nominal: Nominal) -> None:
        curve = self._curves(nominal, nominal.theta[:, None])[:, 0]
        falls_from_one = curve[0] > max(0.9, curve[-1])
        if not (falls_from_one and self.is_defined(nominal, nominal.theta[:, None]).all()):
            cause = (
                f"must be the survival S({self.study.time}), which falls from 1 towards 0, but it"
            )
            raise self.study.error("model", f"{cause} runs from {curve[0]:.3g} to {curve[-1]:.3g}")


class BarsOnData(Experiment):
    """The mean of the repeats at each input, and their scatter (Case I of the slides)."""

    count_name = "repeats at each input"

    def repeats(self, count: int) -> Ints:
        return np.array([bar.repeats or count for bar in self.bars])

    def points(self, count: int) -> int:
        return int(self.repeats(count).sum())

    def bar_ratios(self, count: int, of_mean: bool = False) -> Floats:
        """Each bar over the sd of one measurement; zero for a lone measurement.

        With `of_mean`, the bars are read as errors of the mean, whatever the study says.
        """
        spec, repeats = self.study.error_bars, self.repeats(count)
        assert spec is not None
        ratios = np.full(len(repeats), spec.coverage.multiplier())
        if of_mean or spec.bars == "mean":
            ratios = np.array([spec.coverage.multiplier(max(n - 1, 1)) for n in repeats])
            ratios /= np.sqrt(repeats)
        return np.where(repeats > 1, ratios, 0.0)

    def other_reading(self, count: int) -> Floats:
        """The factor on each row's variance if its bar, of unstated kind, is its mean's error."""
        ratios, spec = self.bar_ratios(count), self.study.error_bars
        other = self.bar_ratios(count, of_mean=bool(spec and not spec.bars))
        return np.divide(ratios, other, out=np.ones(len(ratios)), where=ratios > 0) ** 2

    def scatters(self, sizes: Floats, count: int) -> Floats:
        """The sd of one measurement in each row, from the `sizes` of the bars."""
        ratios = self.bar_ratios(count)
        return np.divide(sizes, ratios, out=np.zeros(len(sizes)), where=ratios > 0)

    def own_weights(self) -> Floats:
        """1 / scatter². A lone measurement, which has no bar, gets the others' rms."""
        variances = self.scatters(self.table[1], self.counts.median) ** 2
        if not variances.any():
            return np.ones(len(variances))
        return 1 / np.where(variances > 0, variances, variances[variances > 0].mean())

    def curve(self) -> Curve:
        y = self.table[0]
        scales = self.own_weights() ** -0.5 if self.noise.weighs_by_bars else self._noise_widths(y)
        return Curve(self.bar_inputs, y, scales)

    def scales(self, nominal: Nominal, count: int) -> Scales:
        y, sizes = self.table
        repeats = self.repeats(count).astype(float)
        return self._scales_of_data(
            nominal, self.bar_inputs, y, repeats, self.scatters(sizes, count)
        )


class SurvivingPoints(Experiment):
    """Some of the raw points, and nothing of the fit."""

    def freedom(self, count: int) -> int:
        return len(self.surviving.y) - self.criteria.p

    def trial_inputs(self, points: int) -> Floats:
        return self.surviving.x

    def curve(self) -> Curve:
        return Curve(*self.surviving, self._noise_widths(self.surviving.y))

    def scales(self, nominal: Nominal, count: int) -> Scales:
        x, y = self.surviving
        return self._scales_of_data(nominal, x, y, np.ones(len(y)), np.zeros(len(y)))
