"""Bayesian multiple imputation (Rubin 1987): missing points from the survivors' predictive."""

from dataclasses import dataclass

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.sample_size import SampleSizePrior
from datafree.inference.data_posterior import DataPosterior, Draws, draw
from datafree.inference.sampler import DataSet, Sampler, SamplerOutput, SamplingError
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class ImputationSampler(Sampler):
    observed: Data
    data_posterior: DataPosterior  # suited to the surviving points
    nominal: NominalFit
    input_space: InputSpace
    lost_settings: Floats
    size_prior: SampleSizePrior
    noise_fraction: float

    @property
    def only_informative_data(self) -> tuple[Data, float]:
        return self.observed, self.noise_fraction

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """The parameters that a data set is completed from are a draw from its posterior.

        Fitting the sets again would lose those from far out in a tail, which no fit follows.
        """
        peak = self.data_posterior.peak(self.observed)
        draws = (
            None
            if np.isnan(peak.log_likelihood)
            else draw(self.data_posterior, self.observed, peak, count, rng)
        )
        if draws is None:
            raise SamplingError("The surviving points cannot be fitted.")
        return draws

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        data_posterior, observed, nominal = self.data_posterior, self.observed, self.nominal
        draws = self.pooled_draws(4 * sets, rng)
        found, counts = [], self.size_prior.sizes[self.size_prior.draw(sets, rng)]
        for count, theta, noise in zip(counts, draws.theta.T, draws.noise, strict=False):
            lost = int(count) - len(observed.y)
            known = self.lost_settings[np.arange(lost) % len(self.lost_settings)]
            x = self.input_space.at(rng.random(known.shape), known)
            f, fitted = data_posterior.model.values(
                x, np.column_stack([theta[: data_posterior.p], nominal.theta])
            ).T
            roots = nominal.sqrt_weights(x, fitted)
            y = f + noise * data_posterior.noise.widths(
                f, data_posterior.noise_fractions(theta)
            ) / roots * rng.standard_normal(lost)
            x, y = np.vstack([observed.x, x]), np.append(observed.y, y)
            data = Data(x, y, 1.0, np.append(observed.sqrt_weights, roots))
            found.append(DataSet(data, int(count), self.noise_fraction, np.zeros(0), theta.copy()))
        return SamplerOutput(found)
