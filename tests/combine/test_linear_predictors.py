"""Fits that have no data sets and no σ enter the combination as normal densities."""

import numpy as np
import pytest

from datafree.combine.assembly import Assembly
from datafree.combine.joint import sample
from datafree.combine.reconstruction import Reconstruction
from datafree.inference.data_sets import SHOWN_SITES, Fits
from datafree.study.experiments import study_from

DESIGNS = 40
BAR = {"value": 1.0, "standard_error": 0.1}
LINE = {"model": "a + b * x", "inputs": {"x": {"range": [0, 3]}}}
LINE["parameters"] = {"a": BAR, "b": BAR}


def basis(x):
    return np.column_stack([np.ones(len(x)), x])


def logistic(theta, count, rng):
    """The coefficients, and their covariance from the information of `count` subjects."""
    rows = basis(rng.uniform(0, 3, count))
    risk = 1 / (1 + np.exp(-rows @ theta))
    return np.array(theta), np.linalg.inv(rows.T * risk * (1 - risk) @ rows)


def combined(fitted, systematic, rng):
    study = study_from({"experiments": dict.fromkeys(fitted, LINE), "systematic": systematic})
    experiments = []
    for name, (theta, covariance) in fitted.items():
        roots = np.tile(np.linalg.cholesky(covariance), (DESIGNS, 1, 1))
        x = rng.uniform(0, 3, (DESIGNS, SHOWN_SITES, 1))
        fits = Fits._make([None] * len(Fits._fields))._replace(roots=roots, x=x)
        draws = rng.multivariate_normal(theta, covariance, 1000)
        thetas = np.tile(theta, (DESIGNS, 1))
        experiments.append(
            Reconstruction.of_linear_predictor(study, name, basis, thetas, fits, draws, None)
        )
    product = Assembly(experiments, study.shared).product
    assert product.stack.is_linear
    return sample(product, rng)


@pytest.mark.parametrize("offset", [0, 0.3])
def test_their_product_is_generalised_least_squares(offset, rng):
    fitted = {"one": logistic([-3, 1.0], 500, rng), "two": logistic([-2.7, 0.9], 2000, rng)}
    systematic = {"sd": f"{100 * offset}%", "tilt": 0} if offset else "none"
    draws = combined(fitted, systematic, rng).theta
    added = np.diag([offset**2, 0])
    precisions = [np.linalg.inv(covariance + added) for _, covariance in fitted.values()]
    covariance = np.linalg.inv(sum(precisions))
    scores = [each @ theta for each, (theta, _) in zip(precisions, fitted.values(), strict=True)]
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - covariance @ sum(scores)).T)
    assert white.mean(axis=1) == pytest.approx(0, abs=0.04)
    assert np.cov(white) == pytest.approx(np.eye(2), abs=0.06)


def test_their_offsets_are_inferred_on_the_predictors_scale(rng):
    shifts = np.array([-0.3, -0.1, 0.1, 0.3])
    fitted = {f"{shift}": logistic([shift - 1, 1.0], 100_000, rng) for shift in shifts}
    joint = combined(fitted, "inferred", rng)
    assert np.median(joint.offsets, axis=0) == pytest.approx(shifts, abs=0.03)
