"""Regressions, which have no data sets, with other experiments and with priors."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import datafree


def table(value, error, exposed=500, family="logistic"):
    """One log ratio, with no printed intercept."""
    return {
        "family": family,
        "model": "b * x",
        "inputs": {"x": {"levels": [0, 1], "counts": [2000 - exposed, exposed]}},
        "parameters": {"b": {"value": f"{value:.4f}", "standard_error": f"{error:.4f}"}},
        "chains": 2,
    }


VALUES = np.array([0.1, 0.9, 0.5, 1.2, -0.1, 0.6, 0.3, 0.8])
ERRORS = np.array([0.12, 0.2, 0.15, 0.3, 0.25, 0.13, 0.18, 0.16])
TABLES = {
    f"study {k}": table(value, error, 500 + 100 * k)
    for k, (value, error) in enumerate(zip(VALUES, ERRORS, strict=True))
}


@pytest.mark.parametrize("scatter", [0, 0.3])
def test_known_errors_give_generalised_least_squares(scatter):
    chosen = [2, 5, 6]
    experiments = {f"study {k}": TABLES[f"study {k}"] for k in chosen}
    systematic = {"sd": scatter} if scatter else "none"
    result = datafree.infer({"experiments": experiments, "systematic": systematic}, cores=1)
    weights = 1 / (ERRORS[chosen] ** 2 + scatter**2)
    sd = weights.sum() ** -0.5
    assert result.mean[0] == pytest.approx(np.average(VALUES[chosen], weights=weights), abs=sd / 20)
    assert result.sd[0] == pytest.approx(sd, rel=0.03)


def test_one_ratio_from_several_tables_is_a_random_effects_analysis(tmp_path):
    result = datafree.infer({"experiments": TABLES}, cores=1)
    peer = combine_effects(VALUES, ERRORS**2, method_re="iterated")
    assert result.mean[0] == pytest.approx(peer.mean_effect_re, abs=peer.sd_eff_w_re / 4)
    # The peer takes the scatter's size as known, and ours is marginalised.
    assert 0.95 < result.sd[0] / peer.sd_eff_w_re < 1.3
    with pytest.raises(datafree.InputError, match="give `experiment`"):
        result.predict(x=1)
    assert 0 < result.predict(x=1, experiment="study 0").iloc[0, 1] < 1
    result.save(tmp_path)
    assert 'alt="forest"' in (tmp_path / "report.html").read_text()


def test_a_prior_multiplies_a_cox_regression():
    study = table(0.5, 0.2, family="cox")
    study["parameters"]["b"]["prior"] = {"mean": 0, "sd": 0.2}
    result = datafree.infer(study, cores=1)
    assert [result.mean[0], result.sd[0]] == pytest.approx([0.25, 0.2 / np.sqrt(2)], abs=0.005)
    # A quarter were exposed, so the mean subject has x = 1/4.
    assert result.predict(x=1).iloc[0, 1] == pytest.approx(np.exp(0.75 * 0.25), rel=0.01)


def test_a_least_squares_regression_keeps_its_tails():
    study = {
        "model": "a + b * group_two",
        "inputs": {"group": {"categories": {"one": 4, "two": 4}}},
        "parameters": {
            "a": {"value": "1.000", "prior": {"mean": 1, "sd": 1000}},
            "b": {"value": "2.000", "standard_error": "0.500"},
        },
    }
    (pair,) = datafree.infer(study, cores=1).contrasts[0]["pairs"]
    assert [pair["low"], pair["high"]] == pytest.approx(stats.t.interval(0.95, 6, 2, 0.5), abs=0.06)


def test_a_regression_that_borrows_is_refused_by_name():
    study = table(0.5, 0.2) | {"model": "b * x + c * x"}
    study["parameters"]["c"] = {"value": 0.1, "sd": 0.1, "borrowed": True}
    with pytest.raises(datafree.InputError, match=r"parameters\.c: .*cannot borrow"):
        datafree.infer(study, cores=1)


def test_a_small_study_with_a_large_ratio_is_no_slip_of_units():
    large = table(0.08, 0.01) | {"inputs": {"x": {"levels": [0, 1], "counts": [10**5, 10**5]}}}
    result = datafree.infer({"experiments": {"large": large, "small": table(1.2, 0.3)}}, cores=1)
    assert result.verdict == "consistent"
