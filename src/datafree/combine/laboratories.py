"""The prior on laboratories' systematic errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from datafree.combine.sources import Source
from datafree.support.arrays import Floats

# Few measurements that reach print are wrong by much more than this share of their size.
LARGE_ERROR = 0.3
# The prior reaches this many times as far as the errors that are seen, or that precision hides.
REACH = 4.0


@dataclass(frozen=True)
class Laboratories:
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

    @classmethod
    def vague(cls, sources: Sequence[Source], scatter: float = 0.0) -> Self:
        """No favoured size, from errors that the fits' precision would hide up to gross ones.

        A quantity near zero has no size to take a share of, so the upper end also follows the
        `scatter` of the sources about their common curve.
        """
        precisions = [source.averaged().precision[0] for source in sources if source.inferred]
        hidden = float(np.median(precisions))
        return cls(low=hidden, high=max(LARGE_ERROR, REACH * hidden, REACH * scatter))

    def scales(self, normal: Floats) -> Floats:
        """τ_offset and τ_tilt (…, 2), from ζ (…, 2)."""
        size = self.low * (self.high / self.low) ** ndtr(normal) * np.exp(self.spread * normal)
        return size * [1, self.tilt]

    def errors(self, source: Source, scales: Floats, rng: np.random.Generator) -> Floats:
        """What a new laboratory's error adds to the location of a source like this one: (n, r).

        `scales` (n, 2) are a posterior's, or the prior's.
        """
        typical = source.averaged()
        sizes = scales[:, np.minimum(np.arange(source.size), 1)] / typical.precision
        tails = np.sqrt(self.dof / rng.chisquare(self.dof, (len(scales), 1)))
        whitened = sizes * tails * rng.standard_normal(sizes.shape)
        return np.linalg.solve(typical.whitening()[0], whitened.T).T
