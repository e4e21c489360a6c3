"""The priors on the experiments' systematic errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.support.arrays import Floats

# Few measurements that reach print are wrong by much more than this fraction of their size.
LARGE_ERROR = 0.3
# The prior reaches this many times as far as the errors that are seen, or that precision hides.
REACH = 4.0


@dataclass(frozen=True)
class SystematicErrorPrior:
    """Each laboratory's curve has an offset and tilts: Student's t, with scales that all share.

    A tilt is any change of shape that the model can make, and its size is its root mean square
    over the laboratory's points. With ζ standard normal, the offsets' scale is

        ln τ = ln low + Φ(ζ) ln(high / low) + spread · ζ

    which is log-uniform with soft ends, or log-normal if `low` equals `high`. The tilts' scale is
    `tilt` times another such draw. Were the two tied, slopes that agree would hide the offsets.
    """

    low: float
    high: float
    spread: float = 0.5
    tilt: float = 0.5
    dof: float = 4.0

    def scales(self, normal: Floats) -> Floats:
        """τ_offset and τ_tilt (…, 2), from ζ (…, 2)."""
        size = self.low * (self.high / self.low) ** ndtr(normal) * np.exp(self.spread * normal)
        return size * [1, self.tilt]

    def errors(self, term: LikelihoodTerm, scales: Floats, rng: np.random.Generator) -> Floats:
        """What a new laboratory's error adds to the location of a source like this one: (n, r).

        `scales` (n, 2) are a posterior's, or the prior's.
        """
        typical = term.averaged()
        sizes = scales[:, np.minimum(np.arange(term.size), 1)] / typical.precision
        tails = np.sqrt(self.dof / rng.chisquare(self.dof, (len(scales), 1)))
        whitened = sizes * tails * rng.standard_normal(sizes.shape)
        return np.linalg.solve(typical.whitening()[0], whitened.T).T


@dataclass(frozen=True)
class VagueSystematicErrorPrior(SystematicErrorPrior):
    """The prior on systematic errors where nothing says that there are any.

    The offsets' scale is flat from zero to about `low`, and log-uniform from there to a soft end
    at `high`, since ln (τ + low) is uniform but for the last factor:

        τ = low · ((1 + high / low)^Φ(ζ) − 1) · (1 + exp ζ)^spread

    So many experiments that agree bring τ to zero, and a few leave it open.
    """

    @classmethod
    def of(cls, terms: Sequence[LikelihoodTerm], scatter: float = 0.0) -> Self:
        """With `low` at the errors that the fits' precision would hide, and `high` at gross ones.

        A quantity near zero has no size to take a fraction of, so the upper end also follows the
        `scatter` of the sources about their common curve.
        """
        precisions = [term.averaged().precision[0] for term in terms if term.inferred]
        hidden = float(np.median(precisions))
        return cls(low=hidden, high=max(LARGE_ERROR, REACH * hidden, REACH * scatter))

    def scales(self, normal: Floats) -> Floats:
        size = self.low * np.expm1(ndtr(normal) * np.log1p(self.high / self.low))
        return size * np.exp(self.spread * np.logaddexp(0, normal)) * [1, self.tilt]
