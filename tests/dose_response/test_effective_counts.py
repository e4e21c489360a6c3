"""One study's covariance, against that of the fit to its subjects."""

import numpy as np
import pandas as pd
import pytest
from helpers.simulated_meta_analyses import against, fit_study, greenland_longnecker
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.dose_response.effective_counts import conflict_with_counts, recover_covariance
from datafree.dose_response.table import read_dose_table


def study_of(table):
    (study,) = read_dose_table(table.assign(id=1), "95%").studies
    return study


def trend_error(table, covariance):
    steps = (table.dose - table.dose[table.se == 0].item())[table.se > 0].to_numpy()
    return (steps @ np.linalg.solve(covariance, steps)) ** -0.5


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from(["cc", "ir"]), st.integers(0, 2))
def test_a_crude_table_gives_its_exact_covariance_against_any_reference(seed, kind, reference):
    fit = fit_study(np.random.default_rng(seed), 0.05, kind, confounding=0)
    table, truth = against(*fit, reference)
    np.testing.assert_allclose(recover_covariance(study_of(table)), truth, rtol=0.01)


def test_crude_risks_have_the_covariance_of_binomial_counts():
    cases, n = np.array([300, 420, 510.0]), np.array([1000, 900, 800.0])
    own = (1 - cases / n) / cases
    logs, errors = np.log(cases / n / 0.3), np.sqrt(own[0] + own) * [0, 1, 1]
    table = pd.DataFrame({"dose": [0, 1, 3], "cases": cases, "n": n, "logrr": logs, "se": errors})
    found = recover_covariance(study_of(table.assign(type="ci")))
    assert found[0, 1] == pytest.approx(own[0], rel=0.01)


def test_confounded_fits_are_nearer_the_truth_than_by_greenland_and_longnecker():
    errors = []
    for seed in range(30):
        table, truth = against(
            *fit_study(np.random.default_rng(seed), 0.05, ("cc", "ir")[seed % 2])
        )
        theirs = greenland_longnecker(table, table.logrr.to_numpy(), table.se.to_numpy())
        ours = recover_covariance(study_of(table))
        errors.append([trend_error(table, c) / trend_error(table, truth) for c in (ours, theirs)])
    ours, theirs = np.abs(np.log(errors)).mean(axis=0)
    assert ours < min(0.03, theirs)


@pytest.mark.parametrize("missing", [["n"], ["cases"], ["cases", "n"], ["type"]])
def test_missing_counts_leave_the_trends_error_about_right(missing):
    ratios = []
    for seed in range(20):
        table, truth = against(*fit_study(np.random.default_rng(seed), 0.05, "cc"))
        found = recover_covariance(study_of(table.drop(columns=missing)))
        np.testing.assert_allclose(np.diag(found), np.diag(truth))
        matrices = (found, np.diag(np.diag(truth)))
        ratios.append([trend_error(table, c) / trend_error(table, truth) for c in matrices])
    ours, as_independent = np.log(ratios).T
    assert abs(np.median(ours)) < 0.05
    assert np.abs(ours).mean() < np.abs(as_independent).mean() / 2


def test_bars_that_are_too_tight_are_kept_and_named_with_their_numbers():
    table, truth = against(*fit_study(np.random.default_rng(0), 0.05, "cc", confounding=0))
    assert conflict_with_counts(study_of(table)) is None
    tight = study_of(table.assign(se=table.se / 2))
    np.testing.assert_allclose(recover_covariance(tight), truth / 4, rtol=0.02)
    assert f"{table.se[1] / 2:.2g} against {table.se[1]:.2g} in row 3" in conflict_with_counts(
        tight
    )


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_any_bars_and_counts_give_a_valid_covariance(seed):
    rng = np.random.default_rng(seed)
    k = rng.integers(2, 12)
    table = pd.DataFrame({"dose": rng.permutation(k) // 1.5, "cases": rng.integers(0, 10**4, k)})
    table = table.assign(type="cc", n=table.cases + rng.integers(0, 3, k) * 10**5, logrr=0.0)
    table = table.assign(se=np.append(0, 10 ** rng.uniform(-3, 1, k - 1)))
    table.loc[0, "dose"] = -1
    found = recover_covariance(study_of(table))
    np.testing.assert_allclose(np.diag(found), table.se[1:] ** 2)
    assert np.linalg.eigvalsh(found / np.outer(table.se[1:], table.se[1:])).min() > 0
