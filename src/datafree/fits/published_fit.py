"""What curves and regressions have in common: they are known by the summaries of their fit."""

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment, PointsToFit, TypicalScales
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats


class PublishedFit(Experiment):
    """An experiment that is known by the values and bars of its fit, or of its fitted curve.

    Some of its points may survive too.
    """

    may_miss_summaries = True

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` if a parameter has only a starting guess, and no published value.

        Guesses are enough if the study has a table of the fitted curve with its error bars, since
        the values can be found by fitting that table.
        """
        if study.error_bars:
            return  # A band locates the parameters.
        guessed = [name for name, entry in study.fitted.items() if not entry.is_located]
        if len(guessed) == len(study.fitted):
            raise study.error(
                "parameters", "none has a bar, so nothing says how noisy the data were"
            )
        if guessed:
            cause = "has only a guess, and nothing else in the study locates it; give its value"
            raise study.error(f"parameters.{guessed[0]}", cause)

    @property
    def predicted_inputs(self) -> Floats:
        """The inputs at which the fitted curve and its bar were published, (rows, inputs)."""
        return self.bar_inputs

    @property
    def is_best_fit(self) -> bool:
        """Whether the published numbers describe a best fit, and not a Bayesian posterior."""
        return not self.summaries.are_of_posterior

    def points_to_fit(self) -> PointsToFit | None:
        """The published table of the fitted curve, as points from which to find the nominal fit.

        It is None if there is no such table, or if every parameter's value was published.
        """
        located = all(entry.value for entry in self.study.fitted.values())
        return PointsToFit(self.bar_inputs, *self.bar_table) if self.bars and not located else None

    def typical_scales(self, nominal: NominalFit, sample_size: int) -> TypicalScales:
        """Estimate the noise σ and each quantity's standard error from the published numbers.

        Each bar implies a σ: its ratio to the bar that an even design of this sample size has for
        σ = 1. A statistic such as R² may imply one too. The estimate is their geometric mean. A
        quantity's standard error is the published one, or else the even design's at that σ.
        """
        summaries, factor = self.summaries, nominal.unit_factor / np.sqrt(sample_size)
        slopes = nominal.quantities.tangents(nominal.theta)[:, 1:]
        marginal = np.linalg.norm(slopes @ factor, axis=1)
        conditional = [row.quantity for row in summaries.estimates if row.conditional]
        expected = marginal.copy()
        expected[conditional] = 1 / np.linalg.norm(np.linalg.inv(factor), axis=0)[conditional]

        errors = summaries.maps(sample_size).errors
        published = errors(summaries.published)
        for row in summaries.estimates:
            if expected[row.quantity] == 0 and row.quantity in errors.quantities:
                raise self.study.error(
                    "error_bars" if row.quantity >= summaries.first_row else "derived",
                    f"{row.subject}: the model has no uncertainty here, so it cannot have a bar",
                )
        x = nominal.trial_inputs
        f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
        implied = (row.typical_noise(f, 1 / nominal.widths(x, f)) for row in summaries.statistics)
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
        return TypicalScales(noise, typical)
