"""One row as an experiment of the engine. ln k is linear, so its designs alone give the answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.criteria import Criteria
from datafree.experiment.inputs import Range
from datafree.experiment.layout import CountPrior, Layout, presumed_points
from datafree.experiment.noise import Additive, Weights
from datafree.experiment.nominal import Nominal, Quantities
from datafree.experiment.summaries import Estimate, FitBar, FitValue
from datafree.inference.data_sets import Fits
from datafree.inference.designs import DesignSpace
from datafree.kernels.quadrature import AS_IS
from datafree.kinetics.rates.fit import LN_A, Bar, Fit
from datafree.models.compiled import Model
from datafree.study.printed import Printed
from datafree.support.arrays import Floats

DESIGNS = 400


@dataclass(frozen=True)
class _Arrhenius(Model):
    """ln k. No kernel calls it, since no data set is made."""

    fit: Fit

    def addresses(self) -> tuple[int, int]:
        raise NotImplementedError

    def values(self, x: Floats, theta: Floats) -> Floats:
        return self.fit.gradients(x[:, 0])[:, self.fit.fitted] @ theta

    def gradient(self, x: Floats, theta: Floats) -> Floats:
        slopes = self.fit.gradients(x[:, 0])[:, self.fit.fitted]
        return np.column_stack([slopes @ theta, slopes])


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
    quantities = Quantities(_Arrhenius(fit), [], np.zeros((0, 1)), AS_IS)
    nominal = Nominal(fit.centre[fit.fitted], Additive(), Weights(), quantities, layout.even(50))
    nothing = np.zeros(sum(map(bool, bars)))
    space = DesignSpace(
        nominal,
        layout,
        criteria,
        counts,
        layout.settings,
        np.zeros((0, 1)),
        np.zeros(0),
        nothing,
        nothing,
    )
    designs = space.tuned().sample(DESIGNS, 1, rng)
    missed = criteria.missed(designs.mean_misses).any()
    return Sampled(designs.fits, not (missed or layout.bunched(designs.fits.input_means)))
