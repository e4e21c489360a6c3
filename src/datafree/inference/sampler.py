"""The interface of a sampler of consistent data sets, and the records that samplers return."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.inference.data_posterior import DataPosterior, Draws
from datafree.inference.prior_predictive_check import PredictiveCheck
from datafree.inference.tempering import effective_size
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints

DRAWS = 10_000  # of the parameters, from each chain
SHOWN_SUPPORT_POINTS = 8  # kept from each design, to judge the band where its own points lay
LEAST_EFFECTIVE_DRAWS = 200  # Fewer than this do not describe a density.
UNDETERMINED = "No layout of so few points determines every parameter; check `points` and `inputs`."


class SamplingError(RuntimeError):
    """A sampler found no consistent data set. The message and `verdict` go into the result."""

    verdict = "unconverged"


class ContradictionError(SamplingError):
    """The published numbers contradict each other, so no consistent data set exists."""

    verdict = "inconsistent"


class DataSet(NamedTuple):
    """One hypothetical data set, with the summaries that its fit gives."""

    data: Data
    sample_size: int  # what `points` means in the study
    noise_fraction: float  # that the lost fit's weights presumed
    achieved: Floats  # (summaries,): what would have been published from it
    start: Floats  # (coordinates,): where the search for its fit starts


class DesignFits(NamedTuple):
    """What the lost fit would have given, for each of many designs."""

    values: Floats  # (designs, p)
    covariance_factors: Floats  # (designs, p, p): R, where R Rᵀ is the fit's covariance
    residual_sds: Floats
    sample_sizes: Ints
    r_squared: Floats
    input_means: Floats  # (designs, inputs)
    input_sds: Floats
    x: Floats  # (designs, SHOWN_SUPPORT_POINTS, inputs): some of each design's own points

    @property
    def covariances(self) -> Floats:
        return self.covariance_factors @ self.covariance_factors.mT


class ReproducedSummaries(NamedTuple):
    """The summaries that would have been published from each sampled data set."""

    achieved: Floats  # (sets, summaries)
    points: Ints  # (sets,): the number of rows in each data set

    @classmethod
    def of(cls, sets: list[DataSet]) -> "ReproducedSummaries":
        """Gather the summaries and the number of points of each data set into arrays."""
        return cls(
            np.array([one.achieved for one in sets]), np.array([len(one.data.y) for one in sets])
        )


class ChainDraws(NamedTuple):
    """One chain's draws from its data posteriors, with diagnostics of how they were drawn."""

    theta: Floats  # (coordinates, draws): as many from each data set, in their order
    noise: Floats  # (draws,): σ
    effective_fractions: Floats  # (sets,): effective size over size, of the first candidate draws
    stages: Ints  # (sets,): of tempering; 1 where importance sampling was enough
    undefined: Floats  # (coordinates, some): candidate draws at which the model is NaN
    undefined_fractions: Floats  # (sets,): the fraction of each posterior where it is NaN


class ChainRecord(NamedTuple):
    """What a chain did, for the diagnostics, or why it failed."""

    acceptance: float = 1.0  # the fraction of the sampler's proposals that it could use
    steered: bool = False  # whether the direction of the residuals was sampled too
    unfit_fraction: float = 0.0  # of the data sets: left out, since their fit failed
    failure: str | None = None  # the message of the `SamplingError` that ended the chain
    verdict: str | None = None  # the verdict of that error
    # The rest are from `method: paper`. These are the mean misfits of the paper's Eq. 22.
    sums: Floats | None = None  # (2 halves of the chain, 2 sums, nodes)
    # The state at every step, if there is one sample size. `load_chain` leaves these on disk.
    path_x: Floats | None = None
    path_y: Floats | None = None
    path_trace: Floats | None = None
    path_achieved: Floats | None = None


class SamplerOutput(NamedTuple):
    """What one run of a sampler gives: consistent data sets, or designs with their posteriors.

    A sampler that makes no data sets, as a regression's, fills `fits`, `reproduced` and
    `posteriors` itself. For any other, `run_chain` works them out from `sets`.
    """

    sets: list[DataSet]
    fits: DesignFits | None = None  # if the sampler has more designs than it gave outcomes to
    record: ChainRecord = ChainRecord()
    reproduced: ReproducedSummaries | None = None
    posteriors: ChainDraws | None = None


class WeightedDraws(NamedTuple):
    """A pool of data posteriors, as weighted draws or quadrature nodes."""

    theta: Floats  # (coordinates, draws)
    noise: Floats  # (draws,): σ
    sample_sizes: Ints  # (draws,): of the data sets behind each draw
    weights: Floats  # (draws,), summing to 1

    @property
    def is_resolved(self) -> bool:
        """Whether the weight is spread over enough draws to describe a density."""
        return len(self.weights) > 0 and effective_size(self.weights) >= LEAST_EFFECTIVE_DRAWS

    @classmethod
    def joined(cls, parts: Sequence[tuple[float, "WeightedDraws"]]) -> "WeightedDraws":
        """Join weighted samples into their mixture, from pairs of (mixture weight, sample)."""
        theta = np.hstack([part.theta for _, part in parts])
        noise = np.hstack([part.noise for _, part in parts])
        sample_sizes = np.hstack([part.sample_sizes for _, part in parts])
        weights = np.concatenate([weight * part.weights for weight, part in parts])
        return cls(theta, noise, sample_sizes, weights / weights.sum())


class Sampler:
    """A source of consistent data sets. Each kind of fit builds its own, in `ready_sampler`."""

    # Whether the verdict requires the chains to mix, and takes a missed summary for a conflict.
    must_mix: ClassVar[bool] = True

    @property
    def posteriors_differ(self) -> bool:
        """Whether the data posteriors lie so far apart that each counts as only one draw.

        A chain then needs more data sets.
        """
        return False

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Draw the consistent data sets, or designs, of one chain.

        Args:
            steps: The length of the run, as the study's key `steps` sets it.
            sets: About how many data sets to return.
            effort: The factor on the usual work, which is above 1 when a chain is run again.
            rng: The chain's random stream.

        Raises:
            SamplingError: If no data set can be found.
        """
        raise NotImplementedError

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws | None:
        """Draw `count` times from the linear pool directly, if this sampler has a way to.

        None means that the pool must be made from each data set's own posterior.
        """
        return None

    def logarithmic_pool(self, records: Sequence[ChainRecord]) -> WeightedDraws | None:
        """The logarithmic pool, if this sampler can compute it from what its chains recorded.

        None means that it must be computed from the chains' data sets.
        """
        return None

    @property
    def only_informative_data(self) -> tuple[Data, float] | None:
        """The surviving data and their noise fraction, if the sampled data add nothing to them."""
        return None

    @property
    def is_alike_at_each_size(self) -> bool:
        """Whether all data sets of one sample size have the same posterior."""
        return False

    @property
    def has_printed_covariance(self) -> bool:
        """Whether the designs were given a printed covariance, in place of their points' own."""
        return False

    def predictive_check(self) -> PredictiveCheck:
        """Measure how far the published bars lie from those of ordinary designs.

        The default, for a sampler without a design prior, finds nothing unusual.
        """
        return PredictiveCheck()

    @property
    def allowance(self) -> float | Floats:
        """How far this sampler's data sets may miss the summaries, beyond the usual limits."""
        return 0.0


def geometric_mean_data(sets: Sequence[Data]) -> Data:
    """Stack M data sets into one whose likelihood is the geometric mean of theirs.

    Each point's likelihood gets the power 1/M. The posterior of the result is the logarithmic pool,
    the paper's Eq. 22.
    """
    x = np.concatenate([each.x for each in sets])
    y = np.concatenate([each.y for each in sets])
    sqrt_weights = np.concatenate([each.sqrt_weights for each in sets])
    return Data(x, y, 1 / len(sets), sqrt_weights)


def example_data(nominal: NominalFit, x: Floats, noise: float, rng: np.random.Generator) -> Data:
    """Simulate a data set at inputs `x` whose least-squares fit is exactly the nominal fit.

    Its residuals are random, orthogonal to the Jacobian, and scaled to the residual sd `noise`.
    """
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    span = np.linalg.qr(nominal.weighted_jacobian(x))[0]
    residuals = rng.standard_normal(len(x))
    residuals -= span @ (span.T @ residuals)
    residuals *= noise * np.sqrt(len(x) - span.shape[1]) / np.linalg.norm(residuals)
    return Data(x, f + nominal.widths(x, f) * residuals, 1.0, nominal.sqrt_weights(x, f).copy())


class PreparedSampler(NamedTuple):
    """A tuned sampler with its data posterior, and what was learnt while tuning it."""

    sampler: Sampler
    data_posterior: DataPosterior  # suited to the sampler's data sets
    notes: list[str]
    # The paper's chain cannot tell that the published numbers conflict. These data sets show it.
    nearest: list[DataSet] = []  # noqa: RUF012
