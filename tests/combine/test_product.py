"""The product of sources, against closed forms and quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from datafree.combine import sampling
from datafree.combine.heterogeneity import (
    furthest_first,
    heterogeneity_test,
    leave_one_out,
    robust_heterogeneity_test,
)
from datafree.combine.hierarchical_model import HierarchicalModel, UndeterminedError
from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.combine.sampling import sample
from datafree.combine.systematic_errors import SystematicErrorPrior, VagueSystematicErrorPrior

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


@pytest.fixture(params=["importance", "chains"])
def either_route(request, monkeypatch):
    least = 2 if request.param == "chains" else 0.01
    monkeypatch.setattr(
        sampling, "SAMPLER", sampling.SamplerSettings(least_effective_fraction=least)
    )


def assert_follows(draws, grid, density, within=0.025):
    below = (np.cumsum(density) - density / 2) / density.sum()
    assert np.interp(np.quantile(draws, LEVELS), grid, below) == pytest.approx(LEVELS, abs=within)


def test_mixtures_of_student_densities_multiply(either_route, rng):
    sources = [
        LikelihoodTerm.of("a", [0], [[0], [1]], [[[1]], [[0.2]]], dof=[3, 9], weights=[1, 3]),
        LikelihoodTerm.of("b", [0], [2.5], [[0.5]], dof=4),
    ]
    grid = np.linspace(-20, 20, 8001)
    first = stats.t.pdf(grid, 3) + 3 * stats.t.pdf(grid, 9, 1, 0.2**0.5)
    assert np.exp(sources[0].log_density(grid[:, None], [0, 1])) == pytest.approx(first / 4)
    joint = sample(HierarchicalModel(sources), rng, 10_000)
    assert joint.converged
    assert_follows(joint.theta, grid, first * stats.t.pdf(grid, 4, 2.5, 0.5**0.5))


def test_systematic_errors_are_marginalised(either_route, rng):
    values, errors = np.array([0, 0.3, 1.5]), np.array([0.1, 0.2, 0.1])
    sources = [
        LikelihoodTerm.of("", [0], [v], [[e**2]], offset=[1])
        for v, e in zip(values, errors, strict=True)
    ]
    joint = sample(
        HierarchicalModel(sources, SystematicErrorPrior(0.3, 0.3, spread=1)), rng, 10_000
    )
    assert joint.converged
    grid, normal = np.linspace(-8, 8, 801), np.linspace(-5, 5, 81)
    tails = 4 / stats.chi2.ppf((np.arange(200) + 0.5) / 200, 4)
    variances = (0.3 * np.exp(normal))[:, None] ** 2 * tails
    density = stats.norm.pdf(normal)
    for value, error in zip(values, errors, strict=True):
        spread = np.sqrt(error**2 + variances)
        density = density * stats.norm.pdf(grid[:, None, None], value, spread).mean(axis=2)
    assert_follows(joint.theta, grid, density.sum(axis=1))
    assert_follows(np.log(joint.scales[:, 0] / 0.3), normal, density.sum(axis=0))
    assert (joint.theta[:, 0] + joint.offsets[:, 2]).mean() == pytest.approx(1.5, abs=0.03)


@pytest.mark.parametrize("values", [[0.3] * 10, [0.1, 0.3, 0.9]], ids=["alike", "scattered"])
def test_the_vague_prior_on_offsets_and_tilts_agrees_with_quadrature(values, either_route, rng):
    """Each source measures a level and a slope. They share its multiplier of the two variances."""
    sources = [
        LikelihoodTerm.of("", [0, 1], [v, 0.3], 0.01 * np.eye(2), offset=[1, 0]) for v in values
    ]
    joint = sample(HierarchicalModel(sources, VagueSystematicErrorPrior.of(sources)), rng, 10_000)
    assert joint.converged
    roots = (np.arange(40) + 0.5) / 40
    shares = roots**2  # of the prior, in steps that are finest near zero
    scales = 0.1 * (5**shares - 1) * np.sqrt(1 + np.exp(stats.norm.ppf(shares)))
    tails = 4 / stats.chi2.ppf((np.arange(50) + 0.5) / 50, 4)
    grid = 0.3 + 0.1 * np.sinh(np.linspace(-4, 4, 51))

    def normal(value, scales):
        spread = np.sqrt(0.01 + scales[:, None] ** 2 * tails)
        return stats.norm.pdf(grid[:, None, None], value, spread)

    density = np.einsum("i,j,k,l->ijkl", *[np.gradient(grid), roots] * 2)
    for value, count in zip(*np.unique(values, return_counts=True), strict=True):
        parts = normal(value, scales), normal(0.3, scales / 2)
        density = density * np.tensordot(*parts, axes=(2, 2)) ** count
    assert_follows(joint.theta[:, 0], grid, density.sum(axis=(1, 2, 3)))
    assert_follows(joint.scales[:, 0], scales, density.sum(axis=(0, 2, 3)))
    assert_follows(joint.scales[:, 1], scales / 2, density.sum(axis=(0, 1, 2)))


def test_a_lone_line_gets_an_offset_and_a_tilt(rng):
    x = np.linspace(10, 14, 9)
    design = np.column_stack([np.ones(9), x])
    covariance = 0.01 * np.linalg.inv(design.T @ design)
    line = LikelihoodTerm.of("", [0, 1], [1, 2], covariance, offset=[1, 0])
    known = SystematicErrorPrior(0.3, 0.3, spread=0, tilt=0.5, dof=10)
    tilt = np.array([-x.mean(), 1]) / x.std()
    added = (np.diag([0.3**2, 0]) + 0.15**2 * np.outer(tilt, tilt)) * 10 / 8
    joint = sample(HierarchicalModel([line], known), rng)
    assert np.cov(joint.theta.T) == pytest.approx(covariance + added, rel=0.05)
    assert np.cov(known.errors(line, joint.scales, rng).T) == pytest.approx(added, rel=0.05)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(slopes=st.lists(st.floats(-3, 3), min_size=1, max_size=4), unit=st.floats(-12, 12))
def test_a_chain_of_borrowing_adds_variance_and_narrows_nothing(slopes, unit):
    variance = 10.0 ** (2 * unit)
    sources = [LikelihoodTerm.of("lender", [0], [0], [[variance]])]
    expected = [variance]
    for place, slope in enumerate(slopes):
        sources.append(
            LikelihoodTerm.of("", [place + 1, place], [0], [[variance]], matrix=[[1, slope]])
        )
        expected.append(variance + slope**2 * expected[-1])
    joint = sample(HierarchicalModel(sources), np.random.default_rng(0), 10_000)
    assert joint.theta.var(axis=0) / expected == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("invariant", "copies"), [(False, 1), (True, 1), (True, 2)])
def test_a_curved_source_is_sampled_exactly(invariant, copies, rng):
    def logarithm(theta):
        return np.log(theta), 1 / theta[..., None]

    source = LikelihoodTerm.of("", [0], [0], [[0.25 * copies]], matrix=[[0]], nonlinear=logarithm)
    joint = sample(
        HierarchicalModel([source] * copies, starts=np.array([[3.0]]), invariant=invariant),
        rng,
        10_000,
    )
    grid = np.linspace(0.01, 30, 6000)
    assert joint.converged
    assert_follows(joint.theta, grid, stats.norm.pdf(np.log(grid), 0, 0.5) / grid**invariant)


def test_bounds_far_in_the_tail_are_kept(rng):
    joint = sample(
        HierarchicalModel([LikelihoodTerm.of("", [0], [0], [[1]])], bounds=(5, np.inf)), rng, 5000
    )
    grid = np.linspace(5, 9, 2000)
    assert_follows(joint.theta, grid, stats.norm.pdf(grid), within=0.04)


def test_free_parameters_are_named(rng):
    sources = [
        LikelihoodTerm.of("", [0], [0], [[1]]),
        LikelihoodTerm.of("", [1, 2], [0], [[1]], matrix=[[1, 1]]),
    ]
    with pytest.raises(UndeterminedError) as caught:
        sample(HierarchicalModel(sources), rng)
    assert caught.value.parameters == [1, 2]


def test_the_conflict_test_is_behrens_and_fishers(rng):
    sources = [
        LikelihoodTerm.of("a", [0], [0], [[1]], dof=5),
        LikelihoodTerm.of("b", [0], [5], [[2]], dof=8),
        LikelihoodTerm.of("unrelated", [1], [0], [[1]]),
    ]
    difference = rng.standard_t(5, 400_000) + 2**0.5 * rng.standard_t(8, 400_000)
    found = heterogeneity_test(HierarchicalModel(sources), rng)
    assert found.p_value[:2] == pytest.approx(np.mean(np.abs(difference) > 5), rel=0.15)
    assert np.isnan(found.p_value[2])
    assert not found.conflicting


def test_each_source_is_tested_against_those_that_agree(rng):
    product = HierarchicalModel(
        [LikelihoodTerm.of("", [0], [value], [[1]]) for value in (0, 0.5, 30, -0.5)]
    )
    found = robust_heterogeneity_test(product, furthest_first(product, 4), rng)
    assert found.conflicting == [2]
    expected = 2 * stats.norm.sf([0, 0.75 / 1.5**0.5, 30 / (4 / 3) ** 0.5, 0.75 / 1.5**0.5])
    assert np.log(found.p_value) == pytest.approx(np.log(expected), rel=0.01, abs=0.01)


def test_two_camps_are_not_split(rng):
    product = HierarchicalModel(
        [LikelihoodTerm.of("", [0], [value], [[1]]) for value in (0, 1, 100, 101)]
    )
    assert set(robust_heterogeneity_test(product, furthest_first(product, 4), rng).conflicting) in (
        {0, 1},
        {2, 3},
    )


def test_leaving_one_out_equals_the_product_of_the_rest(rng):
    sources = [
        LikelihoodTerm.of("", [0], [value], [[0.01]], offset=[1]) for value in (0, 0.1, 0.15, 2)
    ]
    sources.append(LikelihoodTerm.of("alone", [1], [0], [[1]]))
    prior = VagueSystematicErrorPrior.of(sources)
    without = leave_one_out(HierarchicalModel(sources, prior), np.zeros(2), rng)
    rest = sample(HierarchicalModel(sources[:3], prior), rng).theta
    below = (rest < np.quantile(without[3][:, 0], LEVELS)).mean(axis=0)
    assert below == pytest.approx(LEVELS, abs=0.025)
    assert np.isnan(without[4]).all(axis=0).tolist() == [False, True]


def test_a_thin_banana_is_followed(rng):
    def parabola(theta):
        slopes = np.stack([-2 * theta[:, :1], np.zeros((len(theta), 1))], axis=2)
        return -(theta[:, :1] ** 2), slopes

    ridge = LikelihoodTerm.of("", [0, 1], [0], [[0.05**2]], matrix=[[0, 1]], nonlinear=parabola)
    product = HierarchicalModel(
        [LikelihoodTerm.of("", [0], [0], [[1]]), ridge], starts=np.zeros((1, 2))
    )
    joint = sample(product, rng, 10_000)
    grid = np.linspace(-6, 6, 2000)
    assert joint.converged
    assert_follows(joint.theta[:, 0], grid, stats.norm.pdf(grid))
    assert (joint.theta[:, 1] - joint.theta[:, 0] ** 2).std() == pytest.approx(0.05, rel=0.05)
