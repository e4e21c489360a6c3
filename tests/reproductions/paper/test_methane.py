"""The paper's chemistry and its two inner solvers."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers.methane import EXPERIMENT, brute_force_below, draw
from helpers.paper_chains import by_quadrature, literal_walk, sets_from_chains, thresholds_of

from datafree.inference.chain import run_chain
from datafree.inference.sampler import geometric_mean_data
from datafree.kernels.likelihood import Data
from datafree.reproductions.paper.chemistry import detailed_delays_s, one_step_log_delay
from datafree.reproductions.paper.convergence import (
    Pools,
    bootstrap,
    decay_rates,
    divergence,
    divergences,
    quartered_divergences,
)
from datafree.support.randomness import stream

pytestmark = pytest.mark.slow

KELVIN = np.array([1000.0, 1150.0, 1300.0])


@pytest.fixture(scope="module")
def stratum():
    return draw().stratum(8, "quadrature")


def test_delays_match_an_independent_prototype():
    detailed = detailed_delays_s(EXPERIMENT, KELVIN)
    one_step = one_step_log_delay(EXPERIMENT)(np.column_stack([KELVIN, [32.17] * 3, [10.73] * 3]))
    assert detailed == pytest.approx([1.0973, 0.09478, 0.011566], rel=1e-3)
    assert np.exp(one_step) == pytest.approx([1.1827, 0.09450, 0.012319], rel=1e-3)


@pytest.mark.parametrize("points", [4, 8, 16])
def test_tails_match_brute_force(points):
    stratum = draw().stratum(points, "quadrature")
    thresholds = thresholds_of(stratum)
    for data in sets_from_chains(stratum, chains=4, each=6):
        exact = brute_force_below(draw().surrogate, data, thresholds)
        assert stratum.chain.calculator.estimates(data, 1.0).below == pytest.approx(
            exact, abs=0.002
        )


def assert_same_distribution(first, second):
    """Of (chains, statistics): the chains are independent, so their scatter gives the error."""
    error = np.sqrt(sum(part.var(axis=0, ddof=1) / len(part) for part in (first, second)))
    assert np.abs((first.mean(axis=0) - second.mean(axis=0)) / error).max() < 4


def summary(achieved, log_weights):
    return np.concatenate([achieved.mean(axis=0), achieved.std(axis=0), [log_weights.mean()]])


def test_delayed_acceptance_samples_what_algorithm_1_samples(stratum):
    literal = [literal_walk(stratum, by_quadrature(stratum), 500, index) for index in range(10)]
    chain = replace(stratum.chain, burn_in=150)
    quick = [chain.walk(600, stream(1, "chain", index)) for index in range(40)]
    assert_same_distribution(
        np.array([summary(path.achieved[125:], path.log_weight[125:]) for path in literal]),
        np.array([summary(sets.achieved[150:], sets.trace[150:, 1]) for sets in quick]),
    )


def test_the_nested_chain_pools_to_the_same_centre_and_is_a_little_wider():
    """Its own scatter lets more data sets pass. docs/reproduction.md has the measured excess."""

    def pools(solver, chains):
        stratum, moments = draw().stratum(8, solver), []
        for index in range(chains):
            sets = stratum.chain.walk(100, stream(2, solver, index))
            log_density = stratum.data_posterior.misfit(
                geometric_mean_data([sets.one(step) for step in range(60, 100)]), stratum.nodes
            )[2]
            weights = np.exp(log_density + stratum.log_volumes - log_density.max())
            covariance = np.cov(stratum.nodes, aweights=weights)
            mean = np.average(stratum.nodes, axis=1, weights=weights)
            moments.append([*mean, *np.log(np.diag(covariance)), np.linalg.slogdet(covariance)[1]])
        return np.array(moments)

    nested, exact = pools("amcmc", 8), pools("quadrature", 40)
    assert_same_distribution(nested[:, :2], exact[:, :2])
    widths = np.exp((nested.mean(axis=0) - exact.mean(axis=0))[2:] / [2, 2, 4])
    assert widths == pytest.approx(1.05, abs=0.06)


def test_a_chain_stores_the_mean_misfit_of_all_its_kept_data_sets():
    problem = draw().problem(8, "quadrature")
    chain, stratum = run_chain(problem, 1, 0, 1600).record, problem.sampler.strata[0]
    kept = (Data(x, y, 1.0) for x, y in zip(chain.path_x[1500:], chain.path_y[1500:], strict=True))
    expected = np.mean(
        [stratum.data_posterior.misfit(data, stratum.nodes)[:2] for data in kept], axis=0
    )
    assert chain.sums.mean(axis=0) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.fixture(scope="module")
def sums(stratum):
    """Of 8 chains' halves."""
    sets = sets_from_chains(stratum, chains=8, each=2)
    return np.array(
        [stratum.data_posterior.misfit(data, stratum.nodes)[:2] for data in sets]
    ).reshape(8, 2, 2, -1)


def test_the_divergence_matches_a_grid_in_three_dimensions(stratum, sums):
    log_noise = np.linspace(-7, 3, 400)[:, None]

    def log_masses(squares, rest):
        logs = rest + stratum.log_volumes - 8 * log_noise - squares / 2 * np.exp(-2 * log_noise)
        return logs - logs.max() - np.log(np.exp(logs - logs.max()).sum())

    pair = sums[:4].mean(axis=(0, 1)), sums[4:].mean(axis=(0, 1))
    first, second = (log_masses(*part) for part in pair)
    found = divergence(*(Pools.from_sums(stratum, part) for part in pair), 8)
    assert found == pytest.approx((np.exp(first) * (first - second)).sum(), rel=0.01)


def test_pools_take_the_first_chains_of_each_permutation(stratum, sums):
    order = np.array([5, 2, 7, 0, 1, 3, 6, 4])
    two, four = (Pools.from_sums(stratum, sums[order[:k]].mean(axis=(0, 1))) for k in (2, 4))
    expected = divergence(two, four, 8), divergence(four, two, 8)
    assert divergences(stratum, sums, order[None])[:, 2, 0] == pytest.approx(expected)


def test_a_quartered_group_has_the_mean_of_all_its_permutations(stratum, sums):
    every = divergences(stratum, sums[:4], np.array(list(permutations(range(4))))).mean(axis=-1)
    at_four, at_two = quartered_divergences(stratum, sums[:4].mean(axis=1)[:, None])[..., 0]
    assert at_four == pytest.approx(every[:, 2]) and at_two == pytest.approx(every[:, 1])


def test_the_bootstrap_has_the_divergence_of_two_chains_drawn_with_replacement(stratum, sums):
    whole = sums.mean(axis=1)
    one = Pools.from_sums(stratum, whole[:, None])
    two = Pools.from_sums(stratum, (whole[:, None] + whole) / 2)
    of_all = Pools.from_sums(stratum, whole.mean(axis=0)).log_weights
    resamples = bootstrap(stratum, sums, of_all, 32, np.random.default_rng(0))
    found = np.array([divergences(*each)[0, 1].mean() for each in resamples])
    error = found.std() / np.sqrt(len(found))
    assert found.mean() == pytest.approx(divergence(one, two, 8).mean(), abs=4 * error)


def test_equation_24_returns_the_power_of_a_power_law():
    assert decay_rates(3 + 2.0 ** (-1.3 * np.arange(5)))[2:] == pytest.approx(-1.3)
