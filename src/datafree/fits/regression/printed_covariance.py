"""A regression whose estimates' correlations were all printed, as lme4 prints them.

With the bars, those are the whole covariance. So the designs need not be bent to give them: each
takes them as they are, and supplies only what else the result needs, such as the noise.
"""

from dataclasses import dataclass

import numpy as np

from datafree.inference.exponential_tilting import TiltedDesigns
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.moments import correlation

# Where rounding may change the variance in some direction by more than about this fraction, what is
# known of the inputs says more. The correlations are then matching conditions like any other.
MOST_BY_ROUNDING = 0.3


@dataclass(frozen=True)
class PrintedCorrelations:
    """The correlation matrix of a fit's estimates, with each entry's rounding. Both are (p, p)."""

    values: Floats
    roundings: Floats

    @classmethod
    def of(cls, study: ExperimentSpec) -> "PrintedCorrelations | None":
        """Read a study's `correlations`; None unless they and the bars are the whole covariance."""
        names, p = list(study.fitted), len(study.fitted)
        pairs = [pair for pair in study.correlations if {*pair[:2]} <= {*names}]
        has_bars = all(entry.bars for entry in study.fitted.values())
        if not (has_bars and 0 < len(study.correlations) == len(pairs) == p * (p - 1) // 2):
            return None
        values, roundings = np.eye(p), np.zeros((p, p))
        for first, second, number in pairs:
            both = [names.index(first), names.index(second)]
            values[both, both[::-1]], roundings[both, both[::-1]] = number.value, number.rounding
        disturbance = 2 * roundings.max()  # about the most by which rounding moves an eigenvalue
        has_inputs = all(entry.is_located for entry in study.inputs.values())
        least = disturbance / MOST_BY_ROUNDING if has_inputs else -2 * disturbance
        return cls(values, roundings) if np.linalg.eigvalsh(values)[0] > least else None

    def imposed(self, designs: TiltedDesigns, rng: np.random.Generator) -> TiltedDesigns:
        """Give each design these correlations, within their rounding. It keeps its own bars."""
        fits, p = designs.fits, len(self.values)
        draws = np.tril(rng.uniform(-1, 1, fits.covariances.shape), -1)
        values, vectors = np.linalg.eigh(self.values + self.roundings * (draws + draws.mT))
        # A variance that rounding has made negative was as far above zero, for all that is known.
        wanted = correlation(vectors * (np.abs(values) + 1e-12)[:, None] @ vectors.mT)
        before, after = np.linalg.cholesky([correlation(fits.covariances), wanted])
        sds = np.linalg.norm(fits.covariance_factors, axis=-1, keepdims=True)
        change = sds * (after @ np.linalg.inv(before)) / sds.mT
        factors = designs.covariance_factors.copy()
        factors[:, :p] = change @ factors[:, :p]
        fits = fits._replace(covariance_factors=change @ fits.covariance_factors)
        return designs._replace(fits=fits, covariance_factors=factors)
