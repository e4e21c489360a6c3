"""Table 1's slopes, their errors and their verdict, on chains whose posteriors are normal."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from datafree.reproductions.claims import agrees_within
from datafree.reproductions.paper import convergence
from datafree.reproductions.paper.checks import (
    compare_rate,
    convergence_claims,
    falls_as_one_over_k,
)
from datafree.reproductions.paper.convergence import Slopes, divergence_table, measure_slopes
from datafree.reproductions.paper.report import table_rows


class Grid(NamedTuple):
    """Stands in for a stratum: one parameter, on even nodes."""

    log_volumes: np.ndarray
    points: int = 8
    data_posterior: SimpleNamespace = SimpleNamespace(largest_noise=np.inf)


NODES = np.linspace(-10, 10, 201)
GRID = Grid(np.zeros(len(NODES)))


def normal_chains(rng, shape, mean_sd=0.3, log_precision_sd=0.5):
    """The means and the precisions of the chains' posteriors."""
    return rng.normal(0, mean_sd, shape), rng.lognormal(0, log_precision_sd, shape)


def sums_of(means, precisions):
    log_density = -precisions[:, None] * (NODES - means[:, None]) ** 2 / 2
    half = np.stack([np.ones_like(log_density), log_density], axis=1)
    return np.stack([half, half], axis=1)


def exact_slopes(rng, sizes):
    """By the closed form of the divergence between normals, over chains that are never reused."""
    means, precisions = normal_chains(rng, (400_000, sizes[-1]))

    def pool(k):
        total = precisions[:, :k].sum(axis=1)
        return (precisions * means)[:, :k].sum(axis=1) / total, total / k

    def divergence(first, second):
        ratio = second[1] / first[1]
        return np.mean(ratio - 1 - np.log(ratio) + second[1] * (first[0] - second[0]) ** 2) / 2

    pairs = [(pool(k // 2), pool(k)) for k in sizes]
    return np.diff(np.log2([[divergence(*pair[::way]) for pair in pairs] for way in (1, -1)]))


def test_the_slope_is_exactly_minus_one_for_normals_of_one_width():
    chains = normal_chains(np.random.default_rng(0), 32, log_precision_sd=0)
    assert measure_slopes(GRID, sums_of(*chains), 2, 0).values == pytest.approx(-1, abs=1e-9)


def test_the_error_is_the_scatter_over_new_chains_about_the_closed_form(monkeypatch):
    # As many chains as the paper has, but smaller pools and fewer resamples, to be quick.
    monkeypatch.setattr(convergence, "MOST_CHAINS", 8)
    monkeypatch.setattr(convergence, "RESAMPLES", 16)
    rng = np.random.default_rng(0)
    runs = [measure_slopes(GRID, sums_of(*normal_chains(rng, 50)), 32, seed) for seed in range(60)]
    values, errors = np.array([run.values for run in runs]), np.array([run.errors for run in runs])
    scatter, error = values.std(axis=0, ddof=1), np.sqrt(np.mean(errors**2, axis=0))
    # An sd of 60 runs is itself uncertain by 9% or more.
    assert np.log(error / scatter) == pytest.approx(0, abs=np.log(1.5))
    misses = values - exact_slopes(rng, [2, 4, 8])
    assert np.mean(np.abs(misses) < 2 * errors) > 0.85


def noisy_slopes(values, error):
    values = np.array([values, values])
    return Slopes(values, values + error * np.random.default_rng(0).standard_normal((64, 2, 4)))


@pytest.mark.parametrize(
    ("divergence", "error", "verdict"),
    [
        (lambda k: 1 / k, 0.05, "yes"),
        (lambda k: k**-0.5, 0.05, "no"),
        (lambda k: k**-0.7, 0.05, "no"),
        (lambda k: k**-1.3, 0.05, "no"),
        (lambda k: k**0, 0.05, "no"),
        (lambda k: 1 / k + 0.05, 0.05, "no"),
        (lambda k: np.array([16, 4, 4, 1, 1]), 0.05, "no"),
        (lambda k: 1 / k, 0.3, "undecided"),
        (lambda k: k**-0.8, 0.05, "undecided"),
    ],
)
def test_only_a_divergence_that_clearly_falls_as_one_over_k_agrees(divergence, error, verdict):
    slopes = np.diff(np.log2(divergence(2.0 ** np.arange(1, 6))))
    assert falls_as_one_over_k(noisy_slopes(slopes, error), 0).agrees == verdict


@pytest.mark.parametrize(("is_split", "verdict"), [(False, "yes"), (True, "no")])
def test_the_claim_fails_for_chains_that_favour_different_modes(is_split, verdict):
    """A pool then jumps to whichever mode its chains favour on balance, and never settles."""
    sums = sums_of(*normal_chains(np.random.default_rng(0), 50))
    if is_split:
        favour = np.resize([-30, 30], 50)[:, None, None] * np.tanh(NODES)
        sums[:, :, 1] = favour - (np.abs(NODES) - 4) ** 2
    table = divergence_table(GRID, sums, permutations=32, groups=32, seed=0)
    assert {claim.claim: claim.agrees for claim in convergence_claims(table)}[
        "D_k falls as 1/k"
    ] == verdict
    assert [row[0] for row in table_rows(table)] == ["4", "8", "16", "32"]


@pytest.mark.parametrize("chains", [1, 3])
def test_fewer_than_four_chains_give_no_slope_and_no_claim(chains):
    sums = sums_of(*normal_chains(np.random.default_rng(0), chains))
    table = divergence_table(GRID, sums, permutations=4, groups=4, seed=0)
    assert np.isnan(table.columns()["slope"]).all()
    assert not list(convergence_claims(table)) and not list(table_rows(table))


@pytest.mark.parametrize(
    ("difference", "error", "verdict"),
    [(0.05, 0.05, "yes"), (0.5, 0.05, "no"), (0, 0.2, "undecided"), (0, np.nan, "undecided")],
)
def test_more_noise_never_makes_a_claim_agree(difference, error, verdict):
    assert agrees_within(difference, 0.2, error) == verdict


def test_a_rate_is_undecided_while_its_error_exceeds_the_tolerance():
    noise = np.random.default_rng(0).standard_normal(64)
    assert compare_rate(-1.09, -1.09 + 0.22 * noise, -1.09) == "undecided"
    assert compare_rate(-1.09, -1.09 + 0.02 * noise, -1.09) == "yes"
    assert compare_rate(-2.5, -2.5 + 0.22 * noise, -1.09) == "no"
    assert compare_rate(np.nan, np.array([np.nan, 2.0]), -1.56) == "no"
    assert compare_rate(np.nan, np.array([np.nan, -1.6]), -1.56) == "undecided"
