"""Contrasts between the categories of an input, and the trend along their doses.

A contrast is a difference of the model's own predictions, so it does not depend on how the
categories are coded.
"""

from collections.abc import Callable
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from datafree.experiment.inputs import Categories
from datafree.fits.regression.terms import are_coefficients
from datafree.inference.problem import Problem
from datafree.posterior.parts import Effect
from datafree.posterior.single import CategoryContrasts, Contrast
from datafree.support.arrays import Floats


class LevelPredictions(NamedTuple):
    """The linear predictor and its uncertainty at some rows of inputs, one for each category."""

    values: Floats  # (rows,)
    covariance: Floats  # (rows, rows)
    draws: Floats  # (rows, draws)

    @classmethod
    def of_draws(cls, draws: Floats) -> "LevelPredictions":
        """Summarise draws of the predictions (rows, draws) by their mean and covariance."""
        return cls(draws.mean(axis=1), np.cov(draws), draws)

    @classmethod
    def of_fit(
        cls, problem: Problem, covariance: Floats, theta: Floats, x: Floats
    ) -> "LevelPredictions":
        """Predict at the inputs `x` from the nominal fit, with a covariance by the delta method.

        The parameters' `covariance` and their draws `theta` (p, draws) are in the coordinates that
        are sampled.
        """
        terms = problem.nominal.gradient(x)
        slopes = terms[:, 1:]
        return cls(terms[:, 0], slopes @ covariance @ slopes.T, problem.model.values(x, theta))

    def effect(self, weights: Floats) -> Effect:
        """Estimate a contrast: a weighted sum of the linear predictor at an input's categories.

        It comes with its standard error and 95% interval.
        """
        used = np.flatnonzero(weights)
        low, high = np.quantile(weights[used] @ self.draws[used], (0.025, 0.975))
        error = np.sqrt(np.maximum(weights @ self.covariance @ weights, 0.0))
        return Effect(value=weights @ self.values, standard_error=error, low=low, high=high)


def _trend(predicted: LevelPredictions, doses: Floats, reference: int) -> Effect:
    """Estimate the slope of the linear predictor in the dose, from the categories' contrasts.

    This is generalised least squares through the reference (Greenland and Longnecker 1992):

        slope = dᵀ C⁻¹ b / dᵀ C⁻¹ d

    Here b holds each category's contrast with the reference, C is their covariance, and d holds
    the doses less the reference's.

    Args:
        predicted: The linear predictor at each category.
        doses: The dose of each category.
        reference: The index of the reference category.
    """
    unit = np.eye(len(doses))
    differences = np.delete(unit - unit[reference], reference, axis=0)
    covariance = differences @ predicted.covariance @ differences.T
    weights = np.linalg.pinv(covariance, 1e-10, hermitian=True) @ differences @ doses @ differences
    return predicted.effect(weights / (weights @ doses))


def category_contrasts(
    name: str,
    labels: list[str],
    doses: list[float] | None,
    reference: int,
    predicted: LevelPredictions,
    ratio: str | None,
) -> CategoryContrasts:
    """Tabulate the contrast between every pair of an input's categories, and any trend in dose.

    Args:
        name: The input's name.
        labels: The names of its categories.
        doses: The dose of each category, if they have doses.
        reference: The index of the reference category, whose pairs come first.
        predicted: The linear predictor at each category.
        ratio: What a contrast's exponential is called, such as "odds ratio".
    """
    order = sorted(range(len(labels)), key=lambda index: index != reference)
    unit = np.eye(len(order))
    found = CategoryContrasts(
        input=name,
        categories=labels,
        reference=labels[reference],
        ratio=ratio,
        pairs=[
            Contrast(
                category=labels[second],
                against=labels[first],
                **dict(predicted.effect(unit[second] - unit[first])),
            )
            for first, second in combinations(order, 2)
        ],
    )
    if doses and np.ptp(doses):
        found.doses = doses
        found.trend = _trend(predicted, np.array(doses), reference)
    return found


def coefficients(problem: Problem) -> list[str]:
    """Name the regression's coefficients, but for any that is sampled as its logarithm."""
    chosen = are_coefficients(problem.nominal) & ~problem.transform.logarithmic
    return list(compress(problem.parameters, chosen))


def contrasts(
    problem: Problem, predict: Callable[[Floats], LevelPredictions]
) -> list[CategoryContrasts]:
    """Tabulate the contrasts of each categorical input whose categories the model tells apart.

    The other inputs are held at their middles. `predict` gives the predictions at rows of inputs.
    """
    ratio = "ratio" if problem.nominal.noise.in_logarithm else problem.family.ratio
    found = []
    for axis, each in enumerate(problem.input_space.inputs):
        if isinstance(each, Categories):
            x = problem.input_space.line(axis, len(each.labels))
            slopes = problem.nominal.gradient(x)[:, 1:]
            if np.ptp(slopes, axis=0).any():
                # The reference has no coefficient of its own.
                reference = int(np.count_nonzero(slopes, axis=1).argmin())
                found.append(
                    category_contrasts(
                        each.name, each.labels, each.doses, reference, predict(x), ratio
                    )
                )
    return found
