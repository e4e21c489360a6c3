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
    """A sampler that fills in the lost points where only some points survive, and no fit."""

    observed: Data  # the surviving points
    data_posterior: DataPosterior  # suited to the surviving points
    nominal: NominalFit
    input_space: InputSpace
    lost_settings: Floats  # (settings, inputs): what the lost points run through in turn
    size_prior: SampleSizePrior
    noise_fraction: float

    @property
    def only_informative_data(self) -> tuple[Data, float]:
        """The surviving points and their noise fraction, to which imputed points add nothing."""
        return self.observed, self.noise_fraction

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw from the surviving points' posterior, which is the linear pool of all imputations.

        Fitting the completed data sets again would lose the draws from far out in a tail, which no
        fit follows.
        """
        peak, draws = self.data_posterior.peak(self.observed), None
        if not np.isnan(peak.log_likelihood):
            draws = draw(self.data_posterior, self.observed, peak, count, rng)
        if draws is None:
            raise SamplingError("The surviving points cannot be fitted.")
        return draws

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Complete the surviving points `sets` times, by draws from their posterior predictive.

        Each data set has its own sample size, and its own θ and σ from the survivors' posterior. A
        lost point gets random inputs x, and the output f(x, θ) + σ w ε, where w is the relative
        width of its noise and ε is standard normal (Rubin 1987).

        Args:
            steps: Not used, since the data sets are independent.
            sets: How many data sets to return.
            effort: Not used.
            rng: The random stream.
        """
        data_posterior, observed, nominal = self.data_posterior, self.observed, self.nominal
        draws = self.pooled_draws(4 * sets, rng)  # With some to spare, few of those used are alike.
        found, sizes = [], self.size_prior.sizes[self.size_prior.draw(sets, rng)]
        for size, theta, noise in zip(sizes, draws.theta.T, draws.noise, strict=False):
            lost = int(size) - len(observed.y)
            known = self.lost_settings[np.arange(lost) % len(self.lost_settings)]
            x = self.input_space.at(rng.random(known.shape), known)
            drawn_and_nominal = np.column_stack([theta[: data_posterior.p], nominal.theta])
            f, fitted = data_posterior.model.values(x, drawn_and_nominal).T
            sqrt_weights = nominal.sqrt_weights(x, fitted)
            widths = data_posterior.noise.widths(f, data_posterior.noise_fractions(theta))
            y = f + noise * widths / sqrt_weights * rng.standard_normal(lost)
            x, y = np.vstack([observed.x, x]), np.append(observed.y, y)
            data = Data(x, y, 1.0, np.append(observed.sqrt_weights, sqrt_weights))
            found.append(DataSet(data, int(size), self.noise_fraction, np.zeros(0), theta.copy()))
        return SamplerOutput(found)
