"""What a study says of a mixed model's random effects, and draws of their covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from datafree.study.groups import INTERCEPT
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.moments import positive_definite


@dataclass(frozen=True)
class RandomEffectSettings:
    """The constants of the prior on random effects whose covariance was not all printed."""

    # The sd of a random intercept in a logit or a logarithm is log-uniform between these.
    unknown_sd: tuple[float, float] = (0.2, 2.0)
    unknown_correlation: float = 0.9  # one that was not printed is uniform within ± this
    # The between-group variance has about so many degrees of freedom at least, so that the
    # posterior has an sd.
    least_freedom: float = 3.0


RANDOM = RandomEffectSettings()


@dataclass(frozen=True)
class RandomEffects:
    """The parameters that vary from group to group, with their printed sds and correlations.

    Each number comes with the half-width of the interval in which its true value lies.
    """

    names: list[str]
    sds: Floats | None  # (2, effects); None if they were not printed
    correlations: Floats  # (2, effects, effects)

    @classmethod
    def of(cls, study: ExperimentSpec) -> Self:
        """Read the key `groups`. Without `random`, there is a random intercept of unknown sd."""
        assert study.groups
        names, printed = list(study.groups.random) or [INTERCEPT], study.groups.random.values()
        identity = np.eye(len(names))
        correlations = np.array([identity, RANDOM.unknown_correlation * (1 - identity)])
        for first, second, number in study.groups.correlations:
            i, j = names.index(first), names.index(second)
            # A bare 0 or 1 is exact: the model had no such correlation, or ended on its bound.
            rounding = number.rounding if number.rounding < 0.5 else 0.0
            correlations[:, i, j] = correlations[:, j, i] = number.value, rounding
        sds = np.array([(sd.value, sd.rounding) for sd in printed]).T if printed else None
        return cls(names, sds, correlations)

    @property
    def log_scale_sd(self) -> float:
        """The prior sd of the logarithm of a factor on all the sds, for what is unknown of them."""
        if self.sds is None:
            return float(np.log(RANDOM.unknown_sd[1] / RANDOM.unknown_sd[0]) / np.sqrt(12))
        return float((self.sds[1] / np.maximum(*self.sds)).max() / np.sqrt(3))

    def covariance_factors(self, uniforms: Floats) -> Floats:
        """Turn uniform draws into factors of the effects' covariance, (draws, effects, effects).

        `uniforms` is (draws, at least effects²). A printed number is uniform within its rounding.
        """
        q = len(self.names)
        draws = 2 * uniforms[:, : q * q].reshape(-1, q, q) - 1
        for_sds, for_pairs = np.diagonal(draws, axis1=1, axis2=2), np.tril(draws, -1)
        if self.sds is None:
            low, high = RANDOM.unknown_sd
            sds = low * (high / low) ** ((for_sds + 1) / 2)
        else:
            sds = np.abs(self.sds[0] + self.sds[1] * for_sds)
        correlations = self.correlations[0] + self.correlations[1] * (for_pairs + for_pairs.mT)
        return sds[..., None] * np.linalg.cholesky(positive_definite(correlations, 1e-9))
