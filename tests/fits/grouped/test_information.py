"""The information of grouped points, against dense matrices and finite differences."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from scipy.stats import binom

from datafree.experiment.family import FisherInformation
from datafree.fits.grouped.information import (
    LaplaceInformation,
    MatchedInformation,
    MixedInformation,
)
from datafree.fits.regression.families import Sandwich

GROUPS, MEMBERS, P = 7, 4, 3
POINTS = GROUPS * MEMBERS
SIZES, EVEN = np.full((1, GROUPS), float(MEMBERS)), np.full((1, POINTS), 1 / POINTS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows(rng):
    return np.vstack([rng.normal(size=(P - 1, POINTS)), np.ones(POINTS)])[None]


def test_a_linear_mixed_model_has_the_information_of_generalised_least_squares(rows, rng):
    z, weights = rng.normal(size=(1, 2, POINTS)), rng.uniform(0.5, 2, (1, POINTS))
    same_group = np.kron(np.eye(GROUPS), np.ones((MEMBERS, MEMBERS)))
    marginal = same_group * (z[0].T @ z[0]) + np.diag(1 / weights[0])
    found = MixedInformation(FisherInformation(rows, weights), z, SIZES).weighted(EVEN)
    assert POINTS * found.total[0] == pytest.approx(rows[0] @ np.linalg.solve(marginal, rows[0].T))


def test_matched_sets_have_the_curvature_of_the_conditional_likelihood(rows, rng):
    beta, x = np.array([0.7, -0.4]), rows[0, :2].T
    expected = 0
    for own in x.reshape(GROUPS, MEMBERS, 2):
        chances = softmax(own @ beta)
        expected += own.T @ (np.diag(chances) - np.outer(chances, chances)) @ own
    found = MatchedInformation(rows, (x @ beta)[None], SIZES, np.ones((1, GROUPS)), P - 1)
    assert POINTS * found.weighted(EVEN).total[0, :2, :2] == pytest.approx(expected)


@pytest.mark.parametrize(("intercept", "sd"), [(-2.0, 1.0), (-2.0, 1.5), (0.0, 1.0)])
def test_a_logistic_intercept_has_about_its_exact_variance_with_the_sd_fitted(intercept, sd):
    nodes, size = np.linspace(-5, 5, 201), 6
    log_masses = -(nodes**2) / 2 - logsumexp(-(nodes**2) / 2)

    def log_chances(intercept, sd):
        terms = binom.logpmf(np.arange(size + 1)[:, None], size, expit(intercept + sd * nodes))
        return logsumexp(terms + log_masses, axis=1)

    here = log_chances(intercept, sd)
    scores = (
        np.array([log_chances(intercept + 1e-6, sd), log_chances(intercept, sd + 1e-6)]) - here
    ) / 1e-6
    exact = np.linalg.inv(scores * np.exp(here) @ scores.T)[0, 0]

    mean, ones = expit(intercept + sd * nodes)[None], np.ones((1, 1, len(nodes)))
    given = FisherInformation(ones, mean * (1 - mean))
    sizes = np.full((1, len(nodes)), float(size))
    found = LaplaceInformation(given, sd * ones, sizes, 1 - 2 * mean, True, np.ones((1, 1)))
    variance = 1 / (size * found.weighted(np.exp(log_masses)[None]).total[0, 0, 0])
    assert np.sqrt(variance) == pytest.approx(np.sqrt(exact), rel=0.06)


@pytest.mark.parametrize("kind", ["mixed", "matched", "sandwich"])
def test_the_slopes_in_the_design_weights_are_those_of_finite_differences(kind, rows, rng):
    first, second = (FisherInformation(rows, rng.uniform(0.5, 2, (1, POINTS))) for _ in range(2))
    sizes, f = rng.integers(3, 30, (1, GROUPS)).astype(float), rng.normal(size=(1, POINTS))
    terms = {
        "mixed": MixedInformation(first, rng.normal(size=(1, 2, POINTS)), sizes),
        "matched": MatchedInformation(rows, f, sizes, np.full((1, GROUPS), 2.0), P - 1),
        "sandwich": Sandwich(first, second),
    }[kind]
    weights, direction = rng.dirichlet(np.full(POINTS, 5), 1), np.array([0.6, -1.1, 0.0])
    moved = [terms.weighted(weights + 1e-7 * step).total[0] for step in np.eye(POINTS)]
    differences = (moved - terms.weighted(weights).total[0]) @ direction @ direction / 1e-7
    found = terms.weighted(weights).along(direction[None, :, None])[0, 0]
    assert found == pytest.approx(differences, rel=1e-3, abs=1e-5)
