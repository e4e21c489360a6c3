"""The information of a fit to grouped points, as sums over support points.

A design's support points come in groups of equally many *members*. A group's members stand for its
n points, in proportion to their design weights. The sum of those weights, over n, is how many such
groups there are for each point of the data set. So a tilt can change both how common a group is and
what it holds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.family import DesignInformation, FisherInformation
from datafree.support.arrays import Floats
from datafree.support.moments import with_ridge


def by_group(values: Floats, sizes: Floats) -> Floats:
    """Split the support points (…, support points) into (…, groups, members)."""
    return values.reshape(*values.shape[:-1], sizes.shape[1], -1)


def points_of_members(design_weights: Floats, sizes: Floats) -> Floats:
    """How many of its group's points each member stands for, (designs, groups, members)."""
    weights = by_group(design_weights, sizes) + 1e-300
    return weights * (sizes / weights.sum(axis=-1))[..., None]


class Absorption(NamedTuple):
    """How each group's random effects absorb a part of the gradient X, in `MixedInformation`."""

    left: FisherInformation  # R, with the weights W
    absorbed: Floats  # (designs, groups, random effects, parameters): B
    covariances: Floats  # (designs, groups, effects, effects): of the effects, given the outcomes


@dataclass(frozen=True)
class MixedInformation:
    """The information on a mixed model's fixed effects, given its variance components.

    Let X be a group's gradient, W its points' weights, and Z the columns of its random effects,
    scaled so that those are independent standard normals. The group's information is

        XᵀWX − XᵀWZ (I + ZᵀWZ)⁻¹ ZᵀWX = RᵀWR + BᵀB,    B = (I + ZᵀWZ)⁻¹ ZᵀWX,    R = X − Z B.

    That is exact for a linear model.
    """

    given_effects: FisherInformation  # X and W
    random: Floats  # (designs, random effects, support points): Z
    sizes: Floats  # (designs, groups): the number of points in each group

    def _absorption(self, design_weights: Floats, is_fixed: bool = False) -> Absorption:
        """Split the gradient into what each group's random effects absorb, and what they leave.

        With `is_fixed`, the effects are free parameters, and absorb all that they can.
        """
        rows, weights = self.given_effects
        x, z = (by_group(each, self.sizes).swapaxes(1, 2) for each in (rows, self.random))
        masses = by_group(weights, self.sizes) * points_of_members(design_weights, self.sizes)
        weighted = z * masses[:, :, None]
        precisions, identity = weighted @ z.mT, np.eye(z.shape[2])
        if is_fixed:
            identity = identity * (1e-9 * precisions + 1e-300)
        covariances = np.linalg.inv(precisions + identity).astype(float)
        absorbed = covariances @ (weighted @ x.mT)
        left = (x - absorbed.mT @ z).swapaxes(1, 2).reshape(rows.shape)
        return Absorption(FisherInformation(left, weights), absorbed, covariances)

    def _summed(self, absorption: Absorption, design_weights: Floats) -> DesignInformation:
        """Add up the groups' information RᵀWR + BᵀB, for one point of the data set."""
        left, absorbed, _ = absorption
        frequencies = by_group(design_weights, self.sizes).sum(axis=-1) / self.sizes
        stacked = absorbed.reshape(len(absorbed), -1, absorbed.shape[-1])
        repeated = np.repeat(frequencies, absorbed.shape[2], axis=1)
        between = (stacked.mT * repeated[:, None]) @ stacked

        def along(directions: Floats) -> Floats:
            """Each member's own term W (dᵀR)², plus its part |B d|² / n of its group's."""
            slopes = left.along(directions)
            squares = by_group((stacked @ directions).mT ** 2, self.sizes).sum(axis=-1)
            by_group(slopes, self.sizes)[...] += (squares / self.sizes[:, None])[..., None]
            return slopes

        return DesignInformation(left.weighted(design_weights).total + between, along)

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's information per point, with its derivatives in the design weights."""
        return self._summed(self._absorption(design_weights), design_weights)

    def within_groups(self, design_weights: Floats) -> Floats:
        """The part of each design's information that comparisons within groups give alone."""
        return self._absorption(design_weights, is_fixed=True).left.weighted(design_weights).total


@dataclass(frozen=True)
class LaplaceInformation(MixedInformation):
    """The information on the fixed effects of a logistic or Poisson mixed model.

    W is taken at each group's own random effects, as in Laplace's approximation (Breslow and
    Clayton 1993). The link is curved, so a larger variance between groups moves the mean outcome
    just as a change of the fixed effects does. The fit had to tell the two apart, which leaves it

        I − c cᵀ / (J + cᵀ I⁻¹ c),    c = Σ W R v W′/W,    J = Σ 2 tr S²,    S = I − (I + ZᵀWZ)⁻¹.

    Here v is the variance of a point's random part given the outcomes, W′ is the slope of W in f,
    and J is the groups' own information on the logarithm of the effects' scale. One outcome of 0 or
    1 tells nothing of that, so binary outcomes have the factor (1 − 1/n) / 2 on J. The half is what
    exact sums over the outcomes give, for groups of 3 to 20.
    """

    skews: Floats | float  # (designs, support points): W′/W
    is_binary: bool
    factors: Floats  # (designs, 1): on J, which is only roughly that of the fit

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's information per point, with about its derivatives in the design weights."""
        absorption, sizes = self._absorption(design_weights), self.sizes
        known_scale = self._summed(absorption, design_weights)
        (rows, weights), _, covariances = absorption
        z = by_group(self.random, sizes).swapaxes(1, 2)
        variances = ((covariances @ z) * z).sum(axis=2).reshape(weights.shape)
        terms = rows * (weights * variances * self.skews)[:, None]
        shrinkage = ((np.eye(z.shape[2]) - covariances) ** 2).sum(axis=(2, 3))
        of_groups = (
            2 * self.factors * shrinkage * ((1 - 1 / sizes) / 2 if self.is_binary else 1) / sizes
        )
        of_scale = np.repeat(of_groups, z.shape[-1], axis=1)[:, None]
        c = np.matvec(terms, design_weights)[..., None]
        a = np.linalg.solve(with_ridge(known_scale.total), c)
        whole = np.matvec(of_scale, design_weights)[..., None] + c.mT @ a + 1e-300
        whole_slopes = of_scale + 2 * a.mT @ terms - known_scale.along(a)

        def along(directions: Floats) -> Floats:
            """The derivatives of dᵀId, less those of what the uncertain scale takes from it."""
            ratios = directions.mT @ c / whole
            lost = ratios * (2 * directions.mT @ terms - ratios * whole_slopes)
            return known_scale.along(directions) - lost

        return DesignInformation(known_scale.total - c @ c.mT / whole, along)


def chances_in_set(f: Floats, points: Floats) -> Floats:
    """The chance that each point is its matched set's one case, exp(f) / Σ exp(f).

    `points` is how many points each member stands for. All are (designs, groups, members).
    """
    odds = np.exp(np.clip(f - f[..., :1], -300, 300))
    return odds / np.vecdot(odds, points)[..., None]


class MatchedInformation(NamedTuple):
    """The information of a conditional logistic fit to matched sets.

    With one case in a set, it is the covariance of the gradient g under each point's chance p of
    being that case (Breslow and Day 1980):

        Σ p (g − ḡ)(g − ḡ)ᵀ,    ḡ = Σ p g

    With k cases among n points it is taken as k (n − k) / (n − 1) times that, which is exact where
    the odds ratios are 1.
    """

    rows: Floats  # (designs, parameters, support points): g
    f: Floats  # (designs, support points)
    sizes: Floats  # (designs, groups): n
    cases: Floats  # (designs, groups): k
    intercept: int  # the row of a constant, on which the sets say nothing

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's information per point, with its derivatives in the design weights."""
        sizes, points = self.sizes, points_of_members(design_weights, self.sizes)
        chances, rows = chances_in_set(by_group(self.f, sizes), points), by_group(self.rows, sizes)
        centred = rows - np.vecdot(rows, (chances * points)[:, None])[..., None]
        weights = chances * (self.cases * (sizes - self.cases) / (sizes - 1))[..., None]
        within = FisherInformation(centred.reshape(self.rows.shape), weights.reshape(self.f.shape))
        total = within.weighted(design_weights).total
        total[:, self.intercept, self.intercept] = 1.0  # Any number keeps the matrix regular.

        def along(directions: Floats) -> Floats:
            """Each member's own term, less what it takes from the other members' chances."""
            slopes = within.along(directions)
            own = by_group(slopes, sizes)
            of_sets = np.vecdot(own, points[:, None])[..., None]
            own += of_sets * (1 / sizes[..., None] - chances)[:, None]
            return slopes

        return DesignInformation(total, along)
