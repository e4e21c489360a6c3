"""Conditional logistic fits, against statsmodels and the closed form for pairs."""

import numpy as np
import pytest
from helpers.simulated_groups import simulate_matched
from statsmodels.discrete.conditional_models import ConditionalLogit

import datafree

LEVELS = ["none", "light", "heavy"]
PAIRS = np.array(
    [[60, 20, 8], [45, 30, 10], [32, 22, 13]]
)  # by the case's level, then the control's


@pytest.fixture(scope="module")
def pairs():
    """The study that a paper would print of the pairs, and the fit's covariance."""
    levels = np.repeat(np.argwhere(PAIRS >= 0), PAIRS.ravel(), axis=0).ravel()
    y, sets = np.tile([1, 0], PAIRS.sum()), np.repeat(np.arange(PAIRS.sum()), 2)
    found = ConditionalLogit(y, np.eye(3)[levels][:, 1:], groups=sets).fit(disp=0)
    rows = [{"ratio": "ref"}]
    rows += [
        {"estimate": f"{value:.3f}", "standard_error": f"{error:.3f}"}
        for value, error in zip(found.params, found.bse, strict=True)
    ]
    counts = zip(LEVELS, PAIRS.sum(axis=1).tolist(), PAIRS.sum(axis=0).tolist(), strict=True)
    for row, (level, cases, controls) in zip(rows, counts, strict=True):
        row |= {"term": "smoking", "level": level, "events": cases, "n": cases + controls}
    study = {"family": "logistic", "groups": {"matched": True}, "regression": rows}
    return study, found.cov_params()


def test_pairs_give_the_error_of_a_contrast_that_was_not_printed(pairs):
    study, covariance = pairs
    result = datafree.infer(study)
    heavy_against_light = result.contrasts[0]["pairs"][-1]
    exact = np.sqrt(np.array([-1, 1]) @ covariance @ [-1, 1])
    assert heavy_against_light["standard_error"] == pytest.approx(exact, rel=0.06)
    assert "480 subjects in 240 matched sets" in str(result)
    assert "one case in each set" in str(result)


def test_matched_sets_predict_ratios_of_odds_and_no_risk(pairs):
    result = datafree.infer(pairs[0] | {"family": "conditional_logistic", "groups": None})
    odds = result.predict(smoking=["none", "heavy"])[0.5].to_numpy()
    assert odds[1] / odds[0] == pytest.approx(np.exp(result.mean[1]), rel=0.02)
    with pytest.raises(datafree.InputError, match="no absolute risk"):
        result.predict(smoking="none", new=True)


@pytest.mark.parametrize("seed", range(2))
def test_the_stated_range_holds_the_band_of_the_lost_sets(seed):
    study, found, *_ = simulate_matched(np.random.default_rng(seed))
    result = datafree.infer(study)
    rows = found.matrix.to_numpy() - found.matrix.to_numpy().mean(axis=0)
    ours, raw = (((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance))
    stated, truth = result.open["band_width"], np.sqrt(raw / ours)
    assert np.mean((stated["low"] < truth) & (truth < stated["high"])) > 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"groups": {"matched": True, "count": 300}},
            "each of 300 sets needs a case and a control",
        ),
        ({"groups": {"matched": True, "random": {"intercept": 1}}}, "have no `random` effects"),
        ({"inputs": {"smoking": {"varies": "between"}}}, "the same throughout each set"),
    ],
)
def test_what_matched_sets_cannot_have_is_refused(pairs, change, message):
    with pytest.raises(datafree.InputError, match=message):
        datafree.infer(pairs[0] | change)
