"""What every sampler of hypothetical data returns."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from datafree.experiment.nominal import Nominal
from datafree.inference.inner import Draws
from datafree.inference.ordinary import Surprise
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints

DRAWS = 10_000  # from each chain
SHOWN_SITES = 8
UNDETERMINED = "No layout of so few points determines every parameter; check `points` and `inputs`."


class SamplingError(RuntimeError):
    """No data set could be found. The verdict says so."""

    verdict = "unconverged"


class ContradictionError(SamplingError):
    """None exists."""

    verdict = "inconsistent"


class DataSet(NamedTuple):
    data: Data
    count: int  # type: ignore[assignment]  # what `points` means in the study
    share: float  # of the noise that followed the signal, in the lost fit's weights
    achieved: Floats  # (summaries,): what would have been published from it
    start: Floats  # (coordinates,): near its fit


class Fits(NamedTuple):
    """What the lost fit would have given, for each of many designs."""

    values: Floats  # (designs, p)
    roots: Floats  # (designs, p, p): R, where R Rᵀ is the fit's covariance
    residual_sds: Floats
    counts: Ints
    r_squared: Floats
    input_means: Floats  # (designs, inputs)
    input_sds: Floats
    x: Floats  # (designs, SHOWN_SITES, inputs): some of each design's own points

    @property
    def covariances(self) -> Floats:
        return self.roots @ self.roots.mT


class Numbers(NamedTuple):
    """What would have been published from each data set."""

    achieved: Floats  # (sets, summaries)
    points: Ints

    @classmethod
    def of(cls, sets: list[DataSet]) -> "Numbers":
        return cls(
            np.array([one.achieved for one in sets]), np.array([len(one.data.y) for one in sets])
        )


class Posteriors(NamedTuple):
    theta: Floats  # (coordinates, draws): as many from each data set, in their order
    noise: Floats  # (draws,): σ
    effective_shares: Floats  # (sets,): see `inference.inner`
    stages: Ints
    undefined: Floats  # (coordinates, some): where the model is NaN
    undefined_shares: Floats  # (sets,)


class Sample(NamedTuple):
    """Data sets, whose exact posteriors come next; or only fits, with their own `posteriors`."""

    sets: list[DataSet]
    fits: Fits | None = None  # where the sampler knows more designs than it gave outputs to
    record: Mapping[str, Any] = MappingProxyType({})  # what it did, for the diagnostics
    numbers: Numbers | None = None
    posteriors: Posteriors | None = None


class Sampler:
    """A source of consistent data sets. It is ready once `inference.samplers` has made it."""

    must_mix: ClassVar[bool] = True

    @property
    def posteriors_differ(self) -> bool:
        """Whether they lie so far apart that each data set counts as only one sample."""
        return False

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        """About `sets` data sets, from `steps` steps that each do `effort` times the work."""
        raise NotImplementedError

    def pooled_draws(self, count: int, rng: np.random.Generator) -> Draws | None:
        """Draws from the linear pool, where that is known without the data sets' posteriors."""
        return None

    @property
    def chance_of_dummies(self) -> float:
        """The part of its designs in which some 0/1 inputs exclude each other."""
        return 0.0

    def surprise(self) -> Surprise:
        """How far the published bars lie from those of ordinary designs, where it has designs."""
        return Surprise()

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


def example(nominal: Nominal, x: Floats, noise: float, rng: np.random.Generator) -> Data:
    """Outputs at `x` whose fit is the nominal one, with the residual sd `noise`."""
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    span = np.linalg.qr(nominal.rows(x))[0]
    residuals = rng.standard_normal(len(x))
    residuals -= span @ (span.T @ residuals)
    residuals *= noise * np.sqrt(len(x) - span.shape[1]) / np.linalg.norm(residuals)
    return Data(x, f + nominal.widths(x, f) * residuals, 1.0, nominal.root_weights(x, f).copy())
