"""A program's printout is read if its kind of fit is known, and else refused by name."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers.pasted_tables import settings

import datafree

GLM = """Call:
glm(formula = y ~ age + site, family = FAMILY)

Coefficients:
            Estimate Std. Error z value Pr(>|z|)
(Intercept) -1.69606    0.49888  -3.400 0.000675 ***
age          0.00360    0.00964   0.373 0.709084
siteB        0.50000    0.25000   2.000 0.045500 *
siteC        0.25000    0.25000   1.000 0.317300
---
(Dispersion parameter for binomial family taken to be 1)
Residual deviance: 192.27  on 396  degrees of freedom
"""
STATA = """TITLE                             Number of obs =    600
──────────────────────────────────────────────────────────────────────────────
           y │ Coefficient  Std. err.      z    P>|z|     [95% conf. interval]
─────────────┼────────────────────────────────────────────────────────────────
         age │   .0272103   .0088550     3.07   0.002     .0098549    .0445657
       _cons │  -2.410832   .4774338    -5.05   0.000    -3.346586   -1.475079
"""
BINREG = """. binreg y age, rr coefficients
Optimization     : MQL Fisher scoring (IRLS EIM)
Variance function: V(u) = u*(1-u)                 [Bernoulli]
Link function    : g(u) = ln(u)                   [Log]
Generalized linear models"""


@pytest.mark.parametrize(
    ("text", "family"),
    [
        (GLM.replace("FAMILY", "binomial"), "logistic"),
        (GLM.replace("FAMILY", 'binomial("probit")'), "probit"),
        (GLM.replace("FAMILY", "binomial(link = probit), data = d"), "probit"),
        (GLM.replace("FAMILY", 'quasi(link = "log", \n    variance = "mu")'), "quasi_poisson"),
        (GLM.replace("FAMILY", "binomial(link = log), start = c(-1, 0, 0, 0)"), "log_binomial"),
        (STATA.replace("TITLE", "Probit regression"), "probit"),
        (STATA.replace("TITLE", BINREG), "log_binomial"),
    ],
)
def test_a_printout_gives_its_family(saved, text, family):
    assert settings(saved(text))["family"] == family


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (GLM.replace("FAMILY", 'poisson("identity")'), "the identity link"),
        (GLM.replace("FAMILY", "binomial, weights = w"), "with weights"),
        (GLM.replace("FAMILY", "binomial, etastart = e"), "`etastart`"),
        (
            GLM.replace("FAMILY", "binomial").replace("siteB", "site1").replace("siteC", "site2"),
            "sum contrasts",
        ),
        (GLM.replace("FAMILY", "binomial").replace("site", "ns(x)"), "spline"),
        (STATA.replace("TITLE", "Bootstrap replications\nLogistic regression"), "bootstrap"),
        (STATA.replace("TITLE", "Truncated Poisson regression"), "'truncated'"),
        (STATA.replace("TITLE", ". poisson y age [fweight=n]\nPoisson regression"), "with weights"),
        (STATA.replace("TITLE", "Poisson regression") + "ln(t) │ 1  (exposure)", "an offset"),
    ],
)
def test_any_other_printout_is_refused_by_its_true_name(saved, text, name):
    with pytest.raises(datafree.InputError, match=name):
        settings(saved(text))


@pytest.mark.parametrize("form", ["as_text", "as_csv", "as_html", "as_latex"])
def test_a_dispersion_is_read_from_each_form_of_a_summary(saved, form):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "k": rng.negative_binomial(1, 0.2, 200)})
    fit = smf.glm("k ~ x", data, family=sm.families.Poisson()).fit(scale="X2")
    study = settings(saved(getattr(fit.summary(), form)()), family="poisson")
    assert (study["family"], study["points"]) == ("quasi_poisson", "200")
    assert float(study["fit"]["dispersion"]) == pytest.approx(fit.scale, abs=1e-4)


@pytest.mark.filterwarnings("ignore:The Log link function")
def test_a_binomial_fit_with_the_log_link_is_one_of_risk_ratios(saved):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "y": rng.binomial(1, 0.2, 200)})
    fit = smf.glm("y ~ x", data, family=sm.families.Binomial(sm.families.links.Log())).fit()
    assert settings(saved(fit.summary().as_text()), family="risk_ratio")["family"] == "log_binomial"
