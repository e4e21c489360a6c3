"""Several rows, laboratories' errors and borrowed rates, against closed forms."""

import numpy as np
import pytest

from datafree.kinetics.chemistry.mechanism import arrhenius_basis

OTHER = {"reaction": "H2 + O = H + OH", "A": 2e14, "Ea": 6800}
MIDDLE = arrhenius_basis(np.array(1 / np.mean(1 / np.linspace(1000, 2000, 33))))
# The sd of ln k there, for the fit that the fixture makes.
PRECISION = 100 * np.std(1 / np.linspace(1000, 2000, 33))
MONTE_CARLO = 0.03  # four standard errors of an sd from 10,000 normal draws


def group_of(request):
    (group,) = request.plan.distributions["joint"].groups
    return group


def at_middle(group):
    """The means and the covariance of each part's ln k."""
    picker = np.kron(np.eye(len(group.parts)), MIDDLE)
    return group.mean @ MIDDLE, picker @ group.covariance @ picker.T


def test_without_systematic_errors_rows_are_weighted_by_their_precision(request_with):
    hot = {"A": 1.1e14, "Ea": 7800, "Ea_error": 150, "T_min": 1500, "T_max": 3000}
    group = group_of(request_with({}, hot, systematic="none"))
    block = np.ix_([0, 2], [0, 2])
    precisions = [
        np.linalg.inv(np.array(each.band.covariance)[block]) for each in group.determinations
    ]
    covariance = np.linalg.inv(sum(precisions))
    pulls = [
        p @ each.perturbation[::2] for p, each in zip(precisions, group.determinations, strict=True)
    ]
    misses = (group.mean[0, ::2] - covariance @ sum(pulls)) / np.sqrt(np.diag(covariance))
    assert np.abs(misses).max() < 0.04
    np.testing.assert_allclose(group.covariance[block], covariance, rtol=2 * MONTE_CARLO)


def test_laboratories_that_disagree_widen_the_band(request_with):
    def sd(*factors, **cells):
        rows = [{"A": 1e14 * factor} | cells for factor in factors]
        return np.sqrt(at_middle(group_of(request_with(*rows)))[1].item())

    lone, agreeing = sd(1), sd(0.98, 1, 1.02)
    assert 2 * PRECISION < agreeing < min(lone, sd(0.5, 1, 2)) / 2
    # Three fits of one paper share its error.
    assert sd(0.98, 1, 1.02, source="one paper") == pytest.approx(lone, rel=0.15)


def test_a_stated_systematic_error_replaces_the_inferred_one(request_with):
    _, variance = at_middle(group_of(request_with({"systematic": 1.5})))
    assert np.sqrt(variance.item()) == pytest.approx(np.hypot(np.log(1.5), PRECISION), MONTE_CARLO)


def test_an_overall_factor_gets_no_further_error(request_with):
    group = group_of(request_with({"reaction": "H + O2 = O + OH", "k_factor": 1.5}))
    np.testing.assert_allclose(group.covariance, np.diag([np.log(1.5) ** 2, 0, 0]), atol=1e-12)
    assert not group.mean.any()


@pytest.mark.parametrize("lender", ["H + O2 = O + OH", "CH4 + H = CH3 + H2"])
def test_a_borrowed_rate_passes_on_its_uncertainty(request_with, lender):
    rows = {"reaction": lender, "k_factor": 1.3}, OTHER | {"borrowed_from": 2, "sensitivity": -0.5}
    _, covariance = at_middle(group_of(request_with(*rows, systematic="none")))
    lent = np.log(1.3) ** 2
    expected = np.array([[lent, -0.5 * lent], [-0.5 * lent, 0.25 * lent + PRECISION**2]])
    kept = slice(0 if lender.startswith("H") else 1, None)
    np.testing.assert_allclose(covariance, expected[kept, kept], rtol=2 * MONTE_CARLO)


def test_a_borrower_follows_the_revision_of_its_lender(request_with):
    rows = {"source": "old"}, {"A": 1.5e14}, OTHER | {"borrowed_from": "old", "sensitivity": 1}
    group = group_of(request_with(*rows, choose=3, systematic="none"))
    means, covariance = at_middle(group)
    assert means[1] - group.determinations[2].perturbation @ MIDDLE == pytest.approx(
        np.log(1.5), abs=1e-3
    )
    np.testing.assert_allclose(covariance / PRECISION**2, [[1, 1], [1, 2]], rtol=2 * MONTE_CARLO)


def test_a_fixed_exponent_is_uncertain_outside_the_range(request_with):
    for rows in ([{}], [{}, {"A": 1.05e14}]):
        assert group_of(request_with(*rows)).covariance[1, 1] == pytest.approx(1.5**2, rel=0.1)
        assert group_of(request_with(*rows, systematic="none")).covariance[1, 1] < 1e-7
