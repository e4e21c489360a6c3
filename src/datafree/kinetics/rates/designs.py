"""One row as an experiment of the engine. ln k is linear, so its designs alone give the answer."""

from typing import NamedTuple

import numpy as np

from datafree.experiment.criteria import Criteria
from datafree.experiment.inputs import Range
from datafree.experiment.layout import CountPrior, Layout, presumed_points
from datafree.experiment.noise import Additive, Weights
from datafree.experiment.nominal import LinearFit
from datafree.experiment.summaries import Estimate, FitBar, FitValue
from datafree.inference.data_sets import Fits
from datafree.inference.designs import fits_that_give
from datafree.kinetics.rates.fit import LN_A, Bar, Fit
from datafree.study.printed import Printed
from datafree.support.arrays import Floats

DESIGNS = 400


class Sampled(NamedTuple):
    fits: Fits
    is_consistent: bool  # by the engine's verdict


def _criteria(fit: Fit, bars: list[Bar | None], points: int) -> Criteria:
    estimates: list[Estimate] = []
    for quantity, (index, bar) in enumerate(zip(fit.fitted, bars, strict=True)):
        estimates.append(FitValue("", "value", fit.centre[index], 0.0, quantity=quantity))
        if bar:
            middle, rounding = (bar.high + bar.low) / 2, (bar.high - bar.low) / 2
            conditional = fit.conditional and index == LN_A
            estimates.append(
                FitBar("", "bar", middle, rounding, quantity=quantity, conditional=conditional)
            )
    return Criteria(estimates, [], len(bars), len(bars), points)


def sample_fits(fit: Fit, bars: list[Bar | None], rng: np.random.Generator) -> Sampled:
    """The fits that give `bars`, of which there is one, or None, for each of `fit.fitted`."""
    ends = (Printed.parse(f"{end:.12g}") for end in (fit.t_min, fit.t_max))
    layout, p = Layout([Range.between("T", *ends)]), len(bars)
    counts = CountPrior.of({fit.points: 1.0} if fit.points else presumed_points(p + 3))
    criteria = _criteria(fit, bars, counts.median)

    def basis(x: Floats) -> Floats:
        return fit.gradients(x[:, 0])[:, fit.fitted]

    curve = LinearFit(Additive(), Weights(), layout.even(50), basis, fit.centre[fit.fitted])
    return Sampled(*fits_that_give(criteria, curve, layout, counts, DESIGNS, rng))
