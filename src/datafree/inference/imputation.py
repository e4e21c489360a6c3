"""Bayesian multiple imputation (Rubin 1987): missing points from the survivors' predictive."""

from dataclasses import dataclass

import numpy as np

from datafree.experiment.layout import CountPrior, Layout
from datafree.experiment.nominal import Nominal
from datafree.inference.data_sets import DataSet, Sample, Sampler, SamplingError
from datafree.inference.inner import Draws, Inner, draw
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class ImputationSampler(Sampler):
    observed: Data
    inner: Inner  # suited to the surviving points
    nominal: Nominal
    layout: Layout
    lost_settings: Floats
    counts: CountPrior
    share: float

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """The parameters that a data set is completed from are a draw from its posterior.

        Fitting the sets again would lose those from far out in a tail, which no fit follows.
        """
        peak = self.inner.peak(self.observed)
        draws = (
            None
            if np.isnan(peak.log_likelihood)
            else draw(self.inner, self.observed, peak, count, rng)
        )
        if draws is None:
            raise SamplingError("The surviving points cannot be fitted.")
        return draws

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        inner, observed, nominal = self.inner, self.observed, self.nominal
        draws = self.pooled_draws(4 * sets, rng)
        found, counts = [], self.counts.counts[self.counts.draw(sets, rng)]
        for count, theta, noise in zip(counts, draws.theta.T, draws.noise, strict=False):
            lost = int(count) - len(observed.y)
            known = self.lost_settings[np.arange(lost) % len(self.lost_settings)]
            x = self.layout.at(rng.random(known.shape), known)
            f, fitted = inner.model.values(x, np.column_stack([theta[: inner.p], nominal.theta])).T
            roots = nominal.root_weights(x, fitted)
            y = f + noise * inner.noise.widths(
                f, inner.shares(theta)
            ) / roots * rng.standard_normal(lost)
            x, y = np.vstack([observed.x, x]), np.append(observed.y, y)
            data = Data(x, y, 1.0, np.append(observed.sqrt_weights, roots))
            found.append(DataSet(data, int(count), self.share, np.zeros(0), theta.copy()))
        return Sample(found)
