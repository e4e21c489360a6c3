"""What every sampler of hypothetical data returns."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.inference.data_posterior import DataPosterior, Draws
from datafree.inference.prior_predictive_check import PredictiveCheck
from datafree.inference.tempering import effective_size
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints

DRAWS = 10_000  # from each chain
SHOWN_SUPPORT_POINTS = 8
LEAST_EFFECTIVE_POINTS = 200
UNDETERMINED = "No layout of so few points determines every parameter; check `points` and `inputs`."


class SamplingError(RuntimeError):
    """No data set could be found. The verdict says so."""

    verdict = "unconverged"


class ContradictionError(SamplingError):
    """None exists."""

    verdict = "inconsistent"


class DataSet(NamedTuple):
    data: Data
    sample_size: int  # what `points` means in the study
    noise_fraction: float  # of the noise that followed the signal, in the lost fit's weights
    achieved: Floats  # (summaries,): what would have been published from it
    start: Floats  # (coordinates,): near its fit


class DesignFits(NamedTuple):
    """What the lost fit would have given, for each of many designs."""

    values: Floats  # (designs, p)
    covariance_factors: Floats  # (designs, p, p): R, where R Rᵀ is the fit's covariance
    residual_sds: Floats
    sample_sizes: Ints
    r_squared: Floats
    input_means: Floats  # (designs, inputs)
    input_sds: Floats
    x: Floats  # (designs, SHOWN_SITES, inputs): some of each design's own points

    @property
    def covariances(self) -> Floats:
        return self.covariance_factors @ self.covariance_factors.mT


class ReproducedSummaries(NamedTuple):
    """What would have been published from each data set."""

    achieved: Floats  # (sets, summaries)
    points: Ints

    @classmethod
    def of(cls, sets: list[DataSet]) -> "ReproducedSummaries":
        return cls(
            np.array([one.achieved for one in sets]), np.array([len(one.data.y) for one in sets])
        )


class PosteriorDraws(NamedTuple):
    theta: Floats  # (coordinates, draws): as many from each data set, in their order
    noise: Floats  # (draws,): σ
    effective_fractions: Floats  # (sets,): see `inference.inner`
    stages: Ints
    undefined: Floats  # (coordinates, some): where the model is NaN
    undefined_fractions: Floats  # (sets,)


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
    """Data sets, whose exact posteriors come next; or only fits, with their own `posteriors`."""

    sets: list[DataSet]
    fits: DesignFits | None = None  # where the sampler knows more designs than it gave outputs to
    record: ChainRecord = ChainRecord()
    reproduced: ReproducedSummaries | None = None
    posteriors: PosteriorDraws | None = None


class WeightedDraws(NamedTuple):
    theta: Floats  # (coordinates, points)
    noise: Floats  # (points,): σ
    sample_sizes: Ints  # (points,): what `points` was
    weights: Floats  # (points,), summing to 1

    @property
    def is_resolved(self) -> bool:
        """Whether the weight is spread over enough points to describe a density."""
        return len(self.weights) > 0 and effective_size(self.weights) >= LEAST_EFFECTIVE_POINTS

    @classmethod
    def joined(cls, parts: Sequence[tuple[float, "WeightedDraws"]]) -> "WeightedDraws":
        """The mixture of `parts`, each with its weight."""
        theta, noise, counts, _ = (
            np.hstack(field) for field in zip(*(p for _, p in parts), strict=True)
        )
        weights = np.concatenate([weight * part.weights for weight, part in parts])
        return cls(theta, noise, counts, weights / weights.sum())


class Sampler:
    """A source of consistent data sets. It is ready once `inference.samplers` has made it."""

    must_mix: ClassVar[bool] = True

    @property
    def posteriors_differ(self) -> bool:
        """Whether they lie so far apart that each data set counts as only one sample."""
        return False

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """About `sets` data sets, from `steps` steps that each do `effort` times the work."""
        raise NotImplementedError

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws | None:
        """Draws from the linear pool, where that is known without the data sets' posteriors."""
        return None

    def logarithmic_pool(self, records: Sequence[ChainRecord]) -> WeightedDraws | None:
        """The logarithmic pool, where the chains' records give it without the data sets."""
        return None

    @property
    def only_informative_data(self) -> tuple[Data, float] | None:
        """The data and their noise fraction, where the sampled data sets add nothing to them."""
        return None

    @property
    def is_alike_at_each_size(self) -> bool:
        """Whether all data sets of one sample size have the same posterior."""
        return False

    def predictive_check(self) -> PredictiveCheck:
        """How far the published bars lie from those of ordinary designs, where it has designs."""
        return PredictiveCheck()

    @property
    def allowance(self) -> float | Floats:
        """By how much its data sets may miss the published numbers, beyond the usual limits."""
        return 0.0


def together(sets: Sequence[Data]) -> Data:
    """These data sets as one whose likelihood is their geometric mean (Eq. 22)."""
    x = np.concatenate([each.x for each in sets])
    y = np.concatenate([each.y for each in sets])
    roots = np.concatenate([each.sqrt_weights for each in sets])
    return Data(x, y, 1 / len(sets), roots)


def example(nominal: NominalFit, x: Floats, noise: float, rng: np.random.Generator) -> Data:
    """Outputs at `x` whose fit is the nominal one, with the residual sd `noise`."""
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    span = np.linalg.qr(nominal.rows(x))[0]
    residuals = rng.standard_normal(len(x))
    residuals -= span @ (span.T @ residuals)
    residuals *= noise * np.sqrt(len(x) - span.shape[1]) / np.linalg.norm(residuals)
    return Data(x, f + nominal.widths(x, f) * residuals, 1.0, nominal.sqrt_weights(x, f).copy())


class PreparedSampler(NamedTuple):
    sampler: Sampler
    data_posterior: DataPosterior  # suited to the sampler's data sets
    notes: list[str]
    # The paper's chain cannot tell that the published numbers conflict. These data sets show it.
    nearest: list[DataSet] = []  # noqa: RUF012
