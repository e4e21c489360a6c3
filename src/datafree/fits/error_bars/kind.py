"""The two kinds of fit whose data partly survive: as a table of bars, or as some points."""

from dataclasses import replace

import numpy as np

from datafree.experiment.estimates import Sd
from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Input, InputEntry, Listed
from datafree.experiment.noise import OwnBars
from datafree.experiment.nominal import NominalFit
from datafree.fits.error_bars.imputation import ImputationSampler
from datafree.fits.error_bars.repeats import RepeatsSampler, TableRows
from datafree.fits.kind import Experiment, PointsToFit, TypicalScales
from datafree.inference.data_posterior import DataPosterior, with_best_map
from datafree.inference.sampler import PreparedSampler, SamplingError
from datafree.kernels.likelihood import Data
from datafree.study.inputs import MOST_POINTS
from datafree.study.measurements import Bar
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream

# The least and the most repeats at each input, where a study leaves them out. Few are more common
# than many, so each number n weighs as 1/n.
UNKNOWN_REPEATS = (2, 10)


def _keys_of_a_fit(study: ExperimentSpec) -> list[str]:
    """List the study's keys that report a result of the lost fit, such as a parameter's value."""
    located = [f"parameters.{name}" for name, entry in study.fitted.items() if entry.is_located]
    return located + [
        key for key in ("fit", "derived", "correlations") if key in study.model_fields_set
    ]


def _tuned_to_data(data_posterior: DataPosterior, data: Data) -> DataPosterior:
    """Copy the data posterior, tuned on one data set so that similar ones are sampled efficiently.

    Later fits start at this data set's posterior mode. No fit was published, so that mode also
    gives the noise fraction where it is unknown.
    """
    peak = data_posterior.peak(data)
    if np.isnan(peak.log_likelihood):
        raise SamplingError("The model could not be fitted to the data; give nearer guesses.")
    return with_best_map(replace(data_posterior, start=peak.theta), data, stream(0, "map"))


class SurvivingData(Experiment):
    """An experiment of which no fit was published, so that its data must give the nominal fit."""

    def _noise_widths(self, y: Floats) -> Floats:
        """The relative size of each point's noise, from its output `y`, before there is a fit."""
        size, noise_fraction = np.abs(y).max() or 1.0, self.noise.fraction
        return (1 - noise_fraction) * size + noise_fraction * np.maximum(np.abs(y), 1e-12 * size)

    def _scales_of_data(
        self, nominal: NominalFit, x: Floats, y: Floats, repeats: Floats, scatters: Floats
    ) -> TypicalScales:
        """Estimate σ and the parameters' standard errors from the data's residuals about the fit.

        Each output in `y` is the mean of so many `repeats`, whose sd is in `scatters`.
        """
        f, points = nominal.model.values(x, nominal.theta[:, None])[:, 0], repeats.sum()
        widths = nominal.widths(x, f)
        squares = (repeats * (y - f) ** 2 + (repeats - 1) * scatters**2) / widths**2
        noise = float(np.sqrt(squares.sum() / (points - len(nominal.theta))))
        if not noise > 1e-10 * np.abs(y / widths).max():
            raise self.study.error(
                "data" if self.study.data else "error_bars",
                "the points lie exactly on the model, so they have no noise to infer",
            )
        errors = noise * np.linalg.norm(nominal.unit_factor, axis=1) / np.sqrt(points)
        return TypicalScales(noise, errors)


class BarsOnData(SurvivingData):
    """A table of the mean of the repeats at each input, with its bar (Case I of the slides)."""

    sample_size_name = "repeats at each input"
    has_scatters = True

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study has a table whose error bars describe data, and not a fitted curve."""
        return bool(study.error_bars and study.error_bars.describe == "data")

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` if a table of bars on data comes with fit results or raw points.

        The table holds all the data, and so determines the fit.
        """
        if keys := _keys_of_a_fit(study):
            raise study.error(keys[0], "bars on the data determine the fit; give only each `guess`")
        if study.data:
            raise study.error("data", "put surviving points in the bars' table, with repeats of 1")

    @classmethod
    def read_input(cls, setting: InputEntry) -> Input:
        """Read an input from its column in the table, which lists all its values."""
        return Listed.of(setting.name, setting.table)

    @classmethod
    def sample_sizes(
        cls,
        study: ExperimentSpec,
        input_space: InputSpace,
        bars: list[Bar],
        survivors: int,
        presumed: list[str],
    ) -> dict[int, float]:
        """The prior weight of each possible number of repeats at an input.

        The size 0 means that the table gives each row's own. Adds what it presumes to `presumed`.
        """
        p = len(study.fitted)
        if bars[0].repeats:
            if study.points:
                raise study.error(
                    "points", "the table has a `repeats` column; give one or the other"
                )
            total, weights = sum(bar.repeats or 0 for bar in bars), {0: 1.0}
        else:
            if not study.points:
                presumed.append("{} to {} repeats at each input".format(*UNKNOWN_REPEATS))
                weights = {n: 1 / n for n in range(UNKNOWN_REPEATS[0], UNKNOWN_REPEATS[1] + 1)}
            elif study.points.least == 1:
                raise study.error("points", "a bar on data needs at least 2 repeats at its input")
            else:
                weights = {n: mass for n, mass in study.points.probabilities().items() if n > 1}
            total = min(weights) * len(bars)
            if max(weights) * len(bars) > MOST_POINTS:
                raise study.error("points", f"the table would stand for over {MOST_POINTS} points")
        if total <= p:
            raise study.error("points", f"{total} points are no more than the {p} parameters")
        if study.error_bars and not study.error_bars.bars and study.noise_form != OwnBars.name:
            presumed.append("bars that are the scatter of the repeats; else set `bars: mean`")
        return weights

    def repeats(self, sample_size: int) -> Ints:
        """How many repeated measurements lie behind each row of the table of error bars.

        It is the row's own number if the table gives one, and otherwise the sample size.
        """
        return np.array([bar.repeats or sample_size for bar in self.bars])

    def points(self, sample_size: int) -> int:
        """The number of measurements in all rows together, at this number of repeats."""
        return int(self.repeats(sample_size).sum())

    def bar_ratios(self, sample_size: int, of_mean: bool = False) -> Floats:
        """The ratio of each row's bar to the sd of one measurement; zero for a lone measurement.

        With `of_mean`, the bars are read as errors of the mean, whatever the study says.
        """
        spec, repeats = self.study.error_bars, self.repeats(sample_size)
        assert spec is not None
        ratios = np.full(len(repeats), spec.coverage.multiplier())
        if of_mean or spec.bars == "mean":
            ratios = np.array([spec.coverage.multiplier(max(n - 1, 1)) for n in repeats])
            ratios /= np.sqrt(repeats)
        return np.where(repeats > 1, ratios, 0.0)

    def variance_factors(self, sample_size: int) -> Floats:
        """How many times larger each table row's variance is if its bar is its mean's error.

        The comparison is with a bar that is the scatter of the repeats. The factor is 1 if the
        study says which the bars are.
        """
        ratios, spec = self.bar_ratios(sample_size), self.study.error_bars
        other = self.bar_ratios(sample_size, of_mean=bool(spec and not spec.bars))
        return np.divide(ratios, other, out=np.ones(len(ratios)), where=ratios > 0) ** 2

    def scatters(self, sizes: Floats, sample_size: int) -> Floats:
        """Convert the half-widths `sizes` of a table's error bars to sds of one measurement."""
        ratios = self.bar_ratios(sample_size)
        return np.divide(sizes, ratios, out=np.zeros(len(sizes)), where=ratios > 0)

    def own_weights(self) -> Floats:
        """The least-squares weight of each row of the table of error bars, from the row's own bar.

        It is 1 / sd² of one measurement. A row with only one measurement gets the others' rms sd.
        """
        variances = self.scatters(self.bar_table[1], self.size_prior.median) ** 2
        if not variances.any():
            return np.ones(len(variances))
        return 1 / np.where(variances > 0, variances, variances[variances > 0].mean())

    def points_to_fit(self) -> PointsToFit:
        """The means in the table of error bars, as points from which to find the nominal fit.

        The size of each one's error follows from its own bar, or from the form of the noise.
        """
        y = self.bar_table[0]
        scales = self.own_weights() ** -0.5 if self.noise.weighs_by_bars else self._noise_widths(y)
        return PointsToFit(self.bar_inputs, y, scales)

    def typical_scales(self, nominal: NominalFit, sample_size: int) -> TypicalScales:
        """Estimate σ and the standard errors from the table, at this number of repeats."""
        y, sizes = self.bar_table
        repeats = self.repeats(sample_size).astype(float)
        scatters = self.scatters(sizes, sample_size)
        return self._scales_of_data(nominal, self.bar_inputs, y, repeats, scatters)

    def _table_rows(self, sample_size: int) -> TableRows:
        """The number of repeats and their sd in each row of the table of bars, at one sample size.

        The sampler draws hypothetical measurements from these.

        Raises:
            InputError: if the noise is lognormal, and a bar is too wide for positive repeats.
        """
        study, sizes = self.study, np.zeros(len(self.bars))
        for row in self.summaries.estimates:
            if isinstance(row, Sd):
                sizes[row.quantity - self.summaries.first_row] = row.published
        repeats, scatters = self.repeats(sample_size), self.scatters(sizes, sample_size)
        if self.noise.in_logarithm and self.bars[0].form != "factor":
            for bar, scatter, n in zip(self.bars, scatters, repeats, strict=True):
                # The sd of n positive numbers is below √n times their mean.
                if scatter >= 0.95 * np.sqrt(n) * bar.y.value:
                    cause = (
                        f"{n} positive repeats cannot scatter so widely; give the bar as a factor"
                    )
                    raise study.error("error_bars", f"row {bar.line}: {cause}")
        return TableRows(repeats, scatters, self.bar_ratios(sample_size))

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the sampler of the repeated measurements behind a table of means with error bars.

        It comes with notes on whether the model suits the table. Where each row is weighted by its
        own bar, the repeats' scatter is inflated so that the band keeps its stated coverage.
        """
        from datafree.fits.error_bars.adequacy import EITHER_READING, Adequacy

        x, noise, sizes = self.bar_inputs, nominal.noise, self.size_prior.sizes
        f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
        sampler = RepeatsSampler(
            x=x,
            means=np.array([row.published for row in self.summaries.estimates if not row.is_bar]),
            sqrt_weights=nominal.sqrt_weights(x, f),
            size_prior=self.size_prior,
            rows=[self._table_rows(size) for size in sizes],
            geometric=self.bars[0].form == "factor",
            in_logarithm=noise.in_logarithm,
            exact=True,  # The analysis of variance needs that, whatever the method.
            noise_fraction=noise.fraction,
            start=data_posterior.start,
        )
        rng, middle = stream(0, "adequacy"), int(np.searchsorted(sizes, self.size_prior.median))

        def adequacy(index: int) -> Adequacy:
            """The table's analysis of variance, at the sample size with this index."""
            data = sampler.data_sets_at_size(index, 1, rng)[0].data
            return Adequacy.of(data_posterior, data, sampler.rows[index].repeats)

        notes = adequacy(middle).notes(self.bars, noise.name, noise.weighs_by_bars)
        if noise.weighs_by_bars:
            widened = [
                rows._replace(widening=adequacy(k).widening(self.variance_factors(sizes[k])))
                for k, rows in enumerate(sampler.rows)
            ]
            sampler = replace(sampler, rows=widened)
            if self.variance_factors(sizes[-1]).max() > 1:
                notes.append(EITHER_READING)
        tuned = _tuned_to_data(data_posterior, sampler.data_sets_at_size(middle, 1, rng)[0].data)
        exact = self.study.method != "paper"
        noise_fraction = float(tuned.noise_fractions(tuned.start))
        sampler = replace(sampler, exact=exact, noise_fraction=noise_fraction, start=tuned.start)
        return PreparedSampler(sampler, tuned, notes)


class SurvivingPoints(SurvivingData):
    """An experiment of which some raw points survive, and nothing of the fit."""

    shows_other_sizes = False

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study gives some raw points, but no table of bars and no fit's results."""
        return bool(study.data) and not (study.error_bars or _keys_of_a_fit(study))

    def degrees_of_freedom(self, sample_size: int) -> int:
        """The posterior's degrees of freedom, to which only the surviving points contribute."""
        return len(self.surviving.y) - self.summaries.p

    def trial_inputs(self, points: int) -> Floats:
        """The inputs at which to try out the model: the surviving points', whatever `points` is."""
        return self.surviving.x

    def points_to_fit(self) -> PointsToFit:
        """The surviving points with their relative errors, from which to find the nominal fit."""
        return PointsToFit(*self.surviving, self._noise_widths(self.surviving.y))

    def typical_scales(self, nominal: NominalFit, sample_size: int) -> TypicalScales:
        """Estimate σ and the standard errors from the surviving points, at any sample size."""
        x, y = self.surviving
        return self._scales_of_data(nominal, x, y, np.ones(len(y)), np.zeros(len(y)))

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the sampler that imputes the lost points, and tune the data posterior for it."""
        x, y = self.surviving
        f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
        observed = Data(x, y, 1.0, nominal.sqrt_weights(x, f).copy())
        tuned, rng = _tuned_to_data(data_posterior, observed), stream(0, "map")
        sampler = ImputationSampler(
            observed,
            tuned,
            nominal,
            self.input_space,
            self.lost_settings(),
            self.size_prior,
            noise_fraction=float(tuned.noise_fractions(tuned.start)),
        )
        completed = sampler.sample(steps=1, sets=1, effort=1, rng=rng).sets[0]
        for_completed = with_best_map(replace(tuned, unbent=False), completed.data, rng)
        return PreparedSampler(sampler, for_completed, [])
