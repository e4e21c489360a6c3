"""A row's numbers give its standard error: P values, profile intervals and floating risks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers.pasted_tables import FLOATED, settings
from scipy.optimize import brentq
from scipy.stats import norm

import datafree
from datafree.study.printed import Printed


def limits(parameter, key):
    return Printed.parse(parameter[key]).ends


def test_all_the_numbers_of_a_row_narrow_its_error_and_keep_the_truth(saved):
    rng, narrowed = np.random.default_rng(0), 0
    for estimate, error in zip(
        rng.normal(0, 0.01, 100), rng.uniform(0.003, 0.01, 100), strict=True
    ):
        ratio, low, high = np.exp(estimate + np.array([0, -1.959964, 1.959964]) * error)
        p = 2 * norm.sf(abs(estimate) / error)
        text = f"Variable\tHR (95% CI)\tP\nAge\t{ratio:.2f} ({low:.2f}–{high:.2f})\t{p:.3f}"
        found = settings(saved(text))["parameters"]["Age"]
        if "standard_error" in found:
            least, most = limits(found, "standard_error")
            assert 0.99 * least <= error <= 1.01 * most
            narrowed += 1
    assert narrowed


def test_a_p_value_sharpens_a_rounded_ratio(saved):
    found = settings(saved("Variable\tHR (95% CI)\tP\nAge\t1.01 (1.00–1.01)\t0.104"))["parameters"]
    value, error = (Printed.parse(text).value for text in found["Age"].values())
    assert value / error == pytest.approx(norm.isf(0.104 / 2), rel=0.02)


@pytest.mark.filterwarnings("ignore")  # The fit has as many coefficients as groups.
@pytest.mark.parametrize("cases", [[3, 9, 10, 7], [20, 9, 4, 1]])
def test_profile_intervals_give_the_errors_of_their_fit(saved, cases):
    controls = [57, 38, 35, 30]
    table = pd.DataFrame({"level": list("abcd"), "cases": cases, "controls": controls})
    design = sm.add_constant(np.eye(4)[:, 1:])

    def fit(columns, offset=None):
        outcome = table[["cases", "controls"]]
        return sm.GLM(outcome, design[:, columns], sm.families.Binomial(), offset=offset).fit()

    whole, lines = fit([0, 1, 2, 3]), [f"a\t{cases[0]}/57\t1.00 (ref)"]
    for j in (1, 2, 3):

        def gap(b, j=j):
            return fit([k for k in range(4) if k != j], b * design[:, j]).deviance - 3.841459

        best = whole.params.iloc[j]
        ratio, low, high = np.exp([best, brentq(gap, best - 6, best), brentq(gap, best, best + 6)])
        lines.append(f"{'abcd'[j]}\t{cases[j]}/{controls[j]}\t{ratio:.2f} ({low:.2f}–{high:.2f})")
    path = saved("\n".join(["Dose group\tCases/controls\tOR (95% CI)", *lines]))
    result = datafree.infer({"regression": str(path)}, cores=1)
    assert result.verdict == "consistent"
    assert np.sqrt(np.diag(result.fit_covariance)) == pytest.approx(whole.bse[1:], rel=0.05)


def test_floating_risks_share_the_variance_of_their_reference(saved):
    path = saved(FLOATED)
    assert datafree.read_table(path).questions[0].answers == ("ordinary", "floated")
    result = datafree.infer({"regression": {"file": str(path), "answers": {2: "floated"}}}, cores=1)
    own = (np.log([1.36 / 0.73, 1.47 / 1.15, 1.71 / 1.36]) / 3.92) ** 2
    assert np.array(result.fit_covariance) == pytest.approx(own[0] + np.diag(own[1:]), rel=0.06)


def test_a_terms_mean_and_median_are_read_with_their_spread(saved):
    text = (
        "Variable\tMean (SD)\tMedian (IQR)\tOR (95% CI)\n"
        "Age\t52.2 (13.8)\t\t1.06 (1.04-1.08)\n"
        "Weight\t\t70.5 (61.0-82.5)\t1.02 (1.01-1.03)"
    )
    age, weight = datafree.read_table(saved(text)).rows.itertuples()
    assert (age.mean, age.sd) == ("52.2", "13.8")
    assert (weight.median, weight.quartiles) == ("70.5", "61.0 to 82.5")
