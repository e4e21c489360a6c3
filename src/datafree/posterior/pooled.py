"""What a meta-analysis says of one pooled number: its studies, their weights and heterogeneity."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from datafree.posterior.parts import Array, Number, Quantiles, ResultPart, median_and_95
from datafree.support.arrays import Floats
from datafree.support.formatting import beside, p_value_text, with_interval
from datafree.support.moments import LEVELS, describe
from datafree.support.normal_mixture import NormalMixture


class Estimate(ResultPart):
    """The posterior of one number, or of one at each of several doses."""

    mean: Array
    sd: Array
    quantiles: Quantiles

    @classmethod
    def of(cls, posterior: NormalMixture, levels: Sequence[float] = LEVELS) -> Self:
        """Summarise a mixture of normal densities."""
        quantiles = {f"{level:g}": posterior.quantile(level) for level in sorted(levels)}
        return cls(mean=posterior.mean, sd=posterior.sd, quantiles=quantiles)

    @classmethod
    def of_draws(cls, values: Floats, weights: Floats) -> "Estimate":
        """Summarise the weighted draws of one number."""
        found = describe(values[None], weights)
        return cls(mean=found["mean"], sd=found["sd"], quantiles=found["quantiles"]).at(0)

    @property
    def interval(self) -> Floats:
        """The median, and the two ends of the 95% interval."""
        return median_and_95(self.quantiles)

    def at(self, index: int) -> "Estimate":
        """The posterior of just one of several numbers."""
        quantiles = {level: values[index] for level, values in self.quantiles.items()}
        return Estimate(mean=self.mean[index], sd=self.sd[index], quantiles=quantiles)


class Heterogeneity(ResultPart):
    """How far the true values of some studies differ."""

    tau: Estimate  # their sd
    i_squared: Estimate  # as a fraction
    prediction: Estimate  # the true value of a new study
    q: Number  # Cochran's, with its degrees of freedom and its p value
    degrees_of_freedom: int
    p_value: Number

    def in_words(self, unit: float = 1.0) -> tuple[str, str]:
        """Two lines of text: τ for this `unit` of the number, and then I² with Cochran's Q."""
        tau = "τ = {} ({} to {})".format(*map(beside, self.tau.interval * unit))
        i_squared = "I² = {:.0%} ({:.0%} to {:.0%})".format(*self.i_squared.interval)
        q = f"Q = {self.q:.1f} on {self.degrees_of_freedom} df, {p_value_text(self.p_value)}"
        return tau, f"{i_squared}; {q}"


class BetweenStudies(NamedTuple):
    """Weighted draws of the variance that heterogeneity adds to S estimates of one number."""

    weights: Floats  # (n,)
    variances: Floats  # (n, S), or (n, 1) if that is alike for all the studies
    taus: Floats  # (n,): the sd of the studies' true values
    prediction: Estimate | None  # None if the heterogeneity was not inferred

    def study_weights(self, errors: Floats) -> Floats:
        """Each study's weight (S,) in the pooled mean, given their standard `errors`."""
        precisions = 1 / (errors**2 + self.variances)
        return self.weights @ (precisions / precisions.sum(axis=1, keepdims=True))

    def heterogeneity(self, values: Floats, errors: Floats) -> Heterogeneity | None:
        """Summarise how far studies with these `values` and standard `errors` differ.

        I² is τ² / (τ² + σ²), where σ² is Higgins and Thompson's (2002) typical variance within a
        study. It is None for one study, or if the heterogeneity was not inferred.
        """
        precisions, freedom = errors**-2, len(values) - 1
        if not (freedom and self.prediction):
            return None
        typical = freedom / (precisions.sum() - precisions @ precisions / precisions.sum())
        q = precisions @ (values - np.average(values, weights=precisions)) ** 2
        return Heterogeneity(
            tau=Estimate.of_draws(self.taus, self.weights),
            i_squared=Estimate.of_draws(self.taus**2 / (self.taus**2 + typical), self.weights),
            prediction=self.prediction,
            q=q,
            degrees_of_freedom=freedom,
            p_value=chdtrc(freedom, q),
        )


class PooledEstimate(ResultPart):
    """The meta-analysis of one parameter, in a combination of bare estimates."""

    logarithmic: bool  # whether it was pooled as its logarithm, which is then the scale of τ
    weights: dict[str, Number]  # of the experiments that estimated it
    heterogeneity: Heterogeneity | None  # None unless that was inferred

    def lines(self) -> list[str]:
        """Its heterogeneity and its prediction for a new study in words, with 95% intervals."""
        if self.heterogeneity is None:
            return []
        tau, others = self.heterogeneity.in_words()
        value, low, high = self.heterogeneity.prediction.interval
        new = with_interval(value, low, high, self.logarithmic)
        scale = " in its logarithm" if self.logarithmic else ""
        return [f"{tau}{scale}; a new study's true value is {new}", others]
