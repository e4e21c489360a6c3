"""What is known of the correlations between a regression's inputs, and how designs follow it.

Printed correlations are matching conditions. They also guide the design prior, so that its designs
start near them. Another cohort's correlations are only such a guide, which the bars may overrule.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.statistics import (
    Correlation,
    Statistic,
    StatisticValue,
    WeightedDesigns,
)
from datafree.study.groups import CorrelatedPair
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats, Ints
from datafree.support.moments import correlation, positive_definite
from datafree.support.randomness import StratifiedDraws, log_uniform, wishart_factors


@dataclass(frozen=True)
class GuideSettings:
    """The constants of the prior on how alike two cohorts are."""

    # Beyond chance, a weak correlation differs between two cohorts of one kind with an sd that each
    # design draws log-uniformly between these limits.
    difference: tuple[float, float] = (0.03, 0.2)
    chance_of_likeness: float = (
        0.9  # before the numbers are seen; otherwise the cohort says nothing
    )
    steps: int = 3  # of the search for the latent correlations that give the inputs' own


GUIDE = GuideSettings()


def standard_scores(x: Floats, weights: Floats) -> Floats:
    """Standardise variables (designs, k, support points) under weights that sum to 1.

    A variable that is constant gets scores of zero.
    """
    centred = x - np.matvec(x, weights)[..., None]
    return centred / np.sqrt(np.matvec(centred**2, weights) + 1e-300)[..., None]


def _input_scores(designs: WeightedDesigns) -> Floats:
    """The standard scores of each design's inputs, (designs, columns, support points)."""
    return standard_scores(designs.support_points.x.mT.copy(), designs.design_weights)


class InputCorrelation(Correlation):
    """Pearson's correlation between two columns of the inputs, over the subjects."""

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's correlation r as Fisher's z, with its derivatives in the design weights.

        For standard scores a and b, that of r is ab − r (a² + b²) / 2.
        """
        scores = designs.shared(_input_scores)
        a, b = scores[:, self.pair[0]], scores[:, self.pair[1]]
        products = a * b
        r = designs.mean(products).clip(-1 + 1e-9, 1 - 1e-9)
        slopes = (products - r / 2 * (a * a + b * b)) / (1 - r**2)
        return StatisticValue(np.arctanh(r[:, 0]), slopes)


def correlation_statistics(
    pairs: Sequence[CorrelatedPair], input_space: InputSpace
) -> Iterator[Statistic]:
    """Yield a matching condition for each printed correlation between two inputs."""
    for first, second, number in pairs:
        pair = input_space.names.index(first), input_space.names.index(second)
        subject = f"{first} and {second}"
        yield InputCorrelation(subject, "correlation", number.value, number.rounding, pair=pair)


class Cohort(NamedTuple):
    """Another cohort's correlations between the inputs, and how far designs follow them."""

    correlations: Floats  # (columns, columns), and NaN where nothing is known
    subjects: int
    sampling_variance: float  # of a weak correlation's difference between the cohorts, by chance
    weight: float = GUIDE.chance_of_likeness  # the probability that it is a guide at all
    likelihood_ratio: float = 1.0  # of the published numbers, if it is and if it is not

    def given_evidence(self, log_likelihood_ratio: float) -> "Cohort":
        """A copy whose weight is the posterior probability that the cohort is a guide."""
        ratio = math.exp(np.clip(log_likelihood_ratio, -30, 30))
        weight = self.weight * ratio / (self.weight * ratio + 1 - self.weight)
        return self._replace(weight=weight, likelihood_ratio=ratio)


@dataclass(frozen=True)
class CorrelationGuide:
    """Correlations between the inputs' columns, near which a design prior starts its designs."""

    printed: Floats  # (columns, columns): of the lost subjects themselves; NaN where not printed
    cohort: Cohort | None
    axes: Ints  # (columns,): the input that each column belongs to

    def _towards(
        self,
        wanted: Floats,
        latent_correlations: Floats,
        columns: Callable[[Floats], tuple[Floats, Floats, Floats]],
    ) -> Floats:
        """Adjust a copula's correlations until its inputs have about the `wanted` ones.

        A column c is correlated by some a_c with its own latent normal. To first order, two columns
        then have r = a_c a_d ρ. Each step is Gauss and Newton's for that, pair by pair of inputs.
        """
        membership = np.eye(latent_correlations.shape[1])[self.axes]
        is_known = ~np.isnan(wanted) & (self.axes != self.axes[:, None])
        for _ in range(GUIDE.steps if is_known.any() else 0):
            latent, x, weights = columns(latent_correlations)
            weights = weights / weights.sum(axis=1, keepdims=True)
            scores, own = (standard_scores(each, weights) for each in (x.mT, latent[:, self.axes]))
            misses = np.where(is_known, wanted - (scores * weights[:, None]) @ scores.mT, 0.0)
            loadings = np.matvec(scores * own, weights)
            slopes = is_known * loadings[:, None] * loadings[..., None]
            pulls, stiffness = (membership.T @ (slopes * v) @ membership for v in (misses, slopes))
            # A factor whose levels hardly follow its latent normal must not take a long step.
            moved = latent_correlations + np.nan_to_num(pulls / (stiffness + 0.02))
            latent_correlations = positive_definite(moved.clip(-1, 1))
        return latent_correlations

    def latent_correlations(
        self,
        unguided: Floats,
        columns: Callable[[Floats], tuple[Floats, Floats, Floats]],
        rng: np.random.Generator,
    ) -> Floats:
        """Draw each design's correlations of the copula, given what is known of the inputs' own.

        A design that follows the other cohort takes its correlations, and scatters them as a
        Wishart matrix does. Any printed correlations then replace them.

        Args:
            unguided: The correlations that the plain prior drew, (designs, k, k).
            columns: For such correlations, gives the latent normals (designs, k, support points),
                the inputs (designs, support points, columns), and the design weights.
            rng: The random stream.
        """
        found, (size, k, _) = unguided, unguided.shape
        if cohort := self.cohort:
            choices = StratifiedDraws(rng, size)
            variances = cohort.sampling_variance + log_uniform(GUIDE.difference, choices) ** 2
            factors = np.linalg.cholesky(self._towards(cohort.correlations, unguided, columns))
            factors = factors @ wishart_factors(k + 1 / variances, k, rng)
            follows = choices.uniform() < cohort.weight
            found = np.where(follows[:, None, None], correlation(factors @ factors.mT), unguided)
        return self._towards(self.printed, found, columns)


def correlation_guide(
    study: ExperimentSpec, input_space: InputSpace, points: int
) -> CorrelationGuide | None:
    """Gather a study's printed correlations and its other cohort's; None if it has neither.

    `points` is about the number of lost subjects.
    """
    similar, names = study.similar_correlations, input_space.names
    if not (study.input_correlations or similar):
        return None

    def matrix(pairs: Sequence[CorrelatedPair]) -> Floats:
        """Some pairs as a symmetric matrix over the columns, with NaN for any other pair."""
        result = np.full((len(names), len(names)), np.nan)
        for first, second, number in pairs:
            i, j = names.index(first), names.index(second)
            result[i, j] = result[j, i] = number.value
        return result

    cohort = None
    if similar:
        cohort = Cohort(matrix(similar.pairs), similar.subjects, 1 / points + 1 / similar.subjects)
    return CorrelationGuide(matrix(study.input_correlations), cohort, input_space.axes)
