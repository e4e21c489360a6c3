"""Priors on the experiments' systematic errors: the random effects, and their scales τ.

docs/method/combining.md explains the default prior, and laboratories.md those for reaction rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr

from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class SystematicErrorPrior:
    """A hierarchical prior on each experiment's offset and tilts, with scales in a known range.

    A tilt is any change of shape that the model can make, and its size is its root mean square
    over the experiment's points. Experiment e's errors δ are multivariate Student's t, with a scale
    τ for offsets and another for tilts that all experiments share:

        δₑⱼ ~ N(0, wₑ τⱼ²),    wₑ ~ dof / χ²(dof)

    With ζ standard normal, the offsets' scale is

        ln τ = ln low + Φ(ζ) ln(high / low) + spread · ζ

    which is log-uniform with soft ends, or log-normal if `low` equals `high`. The tilts' scale is
    `tilt` times another such draw. Were the two tied, slopes that agree would hide the offsets.
    """

    low: float  # the two ends of the range of the offsets' scale
    high: float
    spread: float = 0.5  # how soft those ends are, in ln τ
    tilt: float = 0.5  # the tilts' typical scale over the offsets'
    dof: float = 4.0  # of Student's t: few, so that one outlier does not carry the rest

    def scales(self, zeta: Floats) -> Floats:
        """The scales τ (…, 2) of the offsets and of the tilts, at the standard normal ζ (…, 2)."""
        size = self.low * (self.high / self.low) ** ndtr(zeta) * np.exp(self.spread * zeta)
        return size * [1, self.tilt]

    def errors(self, term: LikelihoodTerm, scales: Floats, rng: np.random.Generator) -> Floats:
        """Draw a new experiment's systematic error, as shifts (n, r) of its term's location.

        Args:
            term: A term like the new experiment's, which gives the errors' directions.
            scales: Draws (n, 2) of τ, from a posterior or from the prior.
            rng: The random stream.
        """
        typical = term.averaged()
        sizes = scales[:, np.minimum(np.arange(term.size), 1)] / typical.level_se
        tails = np.sqrt(self.dof / rng.chisquare(self.dof, (len(scales), 1)))
        whitened = sizes * tails * rng.standard_normal(sizes.shape)
        return np.linalg.solve(typical.whitening()[0], whitened.T).T


@dataclass(frozen=True)
class VagueSystematicErrorPrior(SystematicErrorPrior):
    """The default prior on systematic errors, where nothing says that there are any.

    The offsets' scale is flat from zero to about `low`, and log-uniform from there to a soft end
    at `high`, since ln (τ + low) is uniform but for the last factor:

        τ = low · ((1 + high / low)^Φ(ζ) − 1) · (1 + exp ζ)^spread

    So many experiments that agree bring τ to zero, and a few leave it open.
    """

    # Few measurements that reach print are wrong by much more than this fraction of their size.
    large_error: ClassVar[float] = 0.3
    # The prior reaches this many times as far as the errors that are seen, or that precision hides.
    reach: ClassVar[float] = 4.0

    @classmethod
    def of(cls, terms: Sequence[LikelihoodTerm], scatter: float = 0.0) -> Self:
        """Choose the prior's range: from errors that the fits' precision would hide, to gross ones.

        Args:
            terms: The model's terms. `low` is the median standard error of the level, among those
                whose systematic error is inferred.
            scatter: The terms' root mean square deviation from their common curve. A quantity near
                zero has no size to take a fraction of, so `high` also follows this.
        """
        level_ses = [term.averaged().level_se[0] for term in terms if term.inferred]
        hidden = float(np.median(level_ses))
        return cls(low=hidden, high=max(cls.large_error, cls.reach * hidden, cls.reach * scatter))

    def scales(self, zeta: Floats) -> Floats:
        """The scales τ (…, 2) of the offsets and of the tilts, at the standard normal ζ (…, 2)."""
        size = self.low * np.expm1(ndtr(zeta) * np.log1p(self.high / self.low))
        return size * np.exp(self.spread * np.logaddexp(0, zeta)) * [1, self.tilt]
