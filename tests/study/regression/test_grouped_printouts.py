"""The printouts of mixed models and of matched sets give the study's `groups`.

The files in `printouts/` are R's (lme4, lmerTest, nlme and survival), of fits to simulated data.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers.pasted_tables import settings, settings_also_when_tidy
from statsmodels.discrete.conditional_models import ConditionalLogit, ConditionalPoisson

import datafree
from datafree.study.printed import Printed


def printed(name):
    return (Path(__file__).parent / "printouts" / f"{name}.txt").read_text("utf-8")


def test_lmer_gives_its_random_effects_and_the_correlations_of_its_coefficients(saved):
    study = settings_also_when_tidy(saved(printed("lmer")), inputs={"week": {"varies": "within"}})
    assert list(study["parameters"]) == ["intercept", "week", "arm_low", "arm_high"]
    assert (study["family"], study["points"]) == ("least_squares", "180")
    assert study["fit"] == {"residual_sd": "4.5334"}
    assert study["inputs"]["week"] == {"varies": "within"}
    assert study["groups"] == {
        "count": "30",
        "random": {"intercept": "5.9251", "week": "0.6926"},
        "correlations": [["intercept", "week", "0.85"]],
    }
    assert len(study["correlations"]) == 6
    assert study["correlations"][3] == ["intercept", "arm_high", "-0.939"]


@pytest.mark.parametrize(
    ("name", "family", "random", "correlations"),
    [
        ("lmer_block", "least_squares", "intercept week stress", ["0.71", "0.000", "0.000"]),
        (
            "lmer_factor",
            "least_squares",
            "intercept shift_late shift_night",
            ["-0.55", "-0.54", "0.55"],
        ),
        ("lmer_singular", "least_squares", "intercept week", ["-1.00"]),
        ("lmertest", "least_squares", "intercept", []),
        ("glmer", "logistic", "intercept", []),
        ("glmer_poisson", "poisson", "intercept week", []),
    ],
)
def test_each_kind_of_lme4_fit_is_read(saved, name, family, random, correlations):
    study = settings_also_when_tidy(saved(printed(name)))
    assert (study["family"], list(study["groups"]["random"])) == (family, random.split())
    assert [text for *_, text in study["groups"].get("correlations", ())] == correlations


@pytest.mark.parametrize("name", ["lmer", "glmer", "clogit"])
def test_a_printout_alone_gives_a_consistent_result(saved, name):
    result = datafree.infer({"regression": str(saved(printed(name)))}, cores=1)
    assert result.verdict == "consistent"


def test_a_wide_triangle_of_correlations_is_joined_and_one_of_other_names_is_dropped(saved):
    pairs = settings(saved(printed("lmer_wrapped")))["correlations"]
    assert (len(pairs), pairs[-1]) == (91, ["x11", "x12", "0.122"])
    assert "correlations" not in settings(saved(printed("lmer").replace("armlow  -0", "dose -0")))


def test_rows_of_successes_and_failures_are_not_subjects(saved):
    assert "points" not in settings(saved(printed("glmer_cbind")))


def test_the_names_of_groups_and_data_may_be_any_words(saved):
    text = printed("lmer").replace("id)", "cluster)").replace(" id", " cluster")
    assert settings(saved(text.replace("Data: d", "Data: weighted")))["groups"]["count"] == "30"


def test_the_groups_of_the_study_prevail(saved):
    groups = settings(saved(printed("lmer")), groups={"count": 29, "random": {"week": "1"}})[
        "groups"
    ]
    assert (groups["count"], groups["random"]) == (29, {"intercept": "5.9251", "week": "1"})


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (printed("lmer_nested"), "several grouping factors"),
        (printed("lmer_nofixed"), "a random effect of 'week' but no fixed one"),
        (printed("lmer").replace("Data: d", "Data: d\nWeights: w"), "with weights"),
        (printed("glmer").replace("Data: d", "Data: d\n Offset: log(t)"), "an offset"),
        (printed("glmer").replace("+ stress", "+ stress + offset(t)"), "an offset"),
        (printed("glmer").replace("logit", "cloglog"), "the cloglog link"),
        (printed("lmer").replace("0.85\n", "0.85 (ar1)\n"), "be read"),
        (printed("lmer") + printed("glmer"), "another model"),
        (printed("nlme"), "a mixed model"),
        (printed("clogit").replace("(set)", "(set) + cluster(ward)"), "clustered"),
        (printed("clogit").replace("1 + 0 * case", "time"), "with strata"),
    ],
)
def test_any_other_grouped_fit_is_refused_by_name_even_with_groups(saved, text, name):
    with pytest.raises(datafree.InputError, match=name):
        settings(saved(text), groups={"count": 30})


def test_the_fixed_effects_alone_are_not_taken_for_a_plain_fit(saved):
    with pytest.raises(datafree.InputError, match="Give the study its `groups`"):
        settings(saved("".join(printed("lmer").partition("Fixed effects:")[1:])))


def test_a_tidy_file_must_name_the_rows_that_vary(saved, tmp_path):
    datafree.read_table(saved(printed("lmer"))).write(tmp_path / "tidy.csv")
    with pytest.raises(datafree.InputError, match="random: 'week' does not name rows"):
        settings(saved((tmp_path / "tidy.csv").read_text("utf-8").replace(",week,", ",day,")))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    ward, day = np.divmod(np.arange(240), 6)
    level, slope = rng.multivariate_normal([0, 0], [[4, 0.5], [0.5, 0.5]], 40)[ward].T
    x, noise = rng.normal(size=(2, 240))
    risks = pd.Series(0.8 * x + 0.2 * day + rng.gumbel(size=240))
    case = (risks == risks.groupby(ward).transform("max")).astype(int)
    y = 10 + level + (1 + slope) * day + x + noise
    return pd.DataFrame({"y": y, "case": case, "x": x, "day": day, "ward": ward, "site": ward // 4})


def holds(text, value):
    low, high = Printed.parse(text).ends
    return low <= value <= high < low + 0.002


@pytest.mark.parametrize("form", ["as_text", "as_html", "as_latex"])
def test_the_variances_of_mixedlm_become_sds_that_hold_the_true_ones(saved, data, form):
    fit = smf.mixedlm("y ~ day + x", data, groups=data.ward, re_formula="~day").fit()
    study = settings_also_when_tidy(saved(getattr(fit.summary(), form)()))
    assert (list(study["parameters"]), study["points"]) == (["intercept", "day", "x"], "240")
    groups, sds = study["groups"], np.sqrt(np.diag(fit.cov_re))
    assert (groups["count"], list(groups["random"])) == ("40", ["intercept", "day"])
    assert all(map(holds, groups["random"].values(), sds))
    assert holds(groups["correlations"][0][2], fit.cov_re.iloc[0, 1] / sds.prod())
    assert holds(study["fit"]["residual_sd"], np.sqrt(fit.scale))


def test_a_summary_of_mixedlm_gives_back_its_correlations(saved, data):
    fit = smf.mixedlm("y ~ day", data, groups=data.ward, re_formula="~day").fit()
    inputs = {"day": {"levels": list(range(6)), "counts": [40] * 6, "varies": "scheduled"}}
    result = datafree.infer(
        {"regression": str(saved(str(fit.summary()))), "inputs": inputs}, cores=1
    )
    true = fit.cov_params().iloc[0, 1] / fit.bse_fe.prod()
    assert result.verdict == "consistent"
    assert result.fit_correlation["mean"][0][1] == pytest.approx(true, abs=0.02)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_a_variance_component_is_not_taken_for_a_random_intercept(saved, data):
    def summary(**keys):
        return saved(smf.mixedlm("y ~ day", data, **keys).fit().summary().as_text())

    nested = {"groups": "site", "vc_formula": {"ward": "0 + C(ward)"}}
    with pytest.raises(datafree.InputError, match="variance components is not"):
        settings(summary(**nested, re_formula="1"))
    for keys in (nested, {"groups": "ward"}):  # Both print `ward Var`.
        (question,) = datafree.read_table(path := summary(**keys)).questions
    assert list(settings(path, {question.line: "intercept"})["groups"]["random"]) == ["intercept"]
    assert datafree.read_table(summary(groups=data.ward)).questions == []


STATA = """. clogit case smoker bmi, group(set)

Iteration 0:  Log likelihood = -82.10
Conditional (fixed-effects) logistic regression         Number of obs =    240
                                                        LR chi2(2)    =  11.77
                                                        Prob > chi2   = 0.0028
Log likelihood = -82.005                                Pseudo R2     = 0.0670

------------------------------------------------------------------------------
        case | Coefficient  Std. err.      z    P>|z|     [95% conf. interval]
-------------+----------------------------------------------------------------
      smoker |     .71882     .30393     2.37   0.018       .12313     1.31451
         bmi |     .08008     .03711     2.16   0.031       .00735      .15281
------------------------------------------------------------------------------
"""


@pytest.mark.parametrize(
    ("text", "fit"),
    [
        (printed("clogit"), {"events": "80"}),
        (printed("clogit").replace("1 + 0 * case", "rep(1, 240L)"), {"events": "80"}),
        ("> fit <- clogit(case ~ bmi + strata(set))\n" + printed("clogit"), {"events": "80"}),
        (printed("clogit_print"), {"events": "80"}),
        (STATA, None),
    ],
)
def test_clogit_gives_matched_sets_and_no_concordance(saved, text, fit):
    study = settings_also_when_tidy(saved(text))
    assert (study["family"], study["groups"]) == ("logistic", {"matched": True})
    assert (study["points"], study["intercept"], study.get("fit")) == ("240", "none", fit)
    assert list(study["parameters"]) == ["smoker", "bmi"]


def test_statsmodels_counts_its_matched_sets_and_its_conditional_poisson_is_refused(saved, data):
    def summary(model):
        return saved(
            model(data.case, data[["x", "day"]], groups=data.ward).fit().summary().as_text()
        )

    assert settings(summary(ConditionalLogit))["groups"] == {"count": "40", "matched": True}
    with pytest.raises(datafree.InputError, match="conditional Poisson"):
        settings(summary(ConditionalPoisson))
