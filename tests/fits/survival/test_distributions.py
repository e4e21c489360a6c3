"""A study's `distribution` and `program` stand for its `model`."""

import re
from pathlib import Path

import pytest

from datafree.study.experiments import study_from
from datafree.study.survival_curves import CURVES
from datafree.support.errors import InputError

SEX = {"sex": {"categories": {"men": 138, "women": 90}}}
ARM = {"arm": {"levels": [0, 1]}}
BAR = {"value": "0.50", "standard_error": "0.10"}


def typed(program, distribution, names, inputs=None, **keys):
    return keys | {
        "program": program,
        "distribution": distribution,
        "inputs": {"t": {"range": [0, 9]}} | (inputs or {}),
        "parameters": dict.fromkeys(names.split(), BAR),
    }


def test_the_reference_page_lists_each_curve_s_parameters():
    page = (Path(__file__).parents[3] / "docs/reference/survival.md").read_text(encoding="utf-8")
    listed = {
        (program, name): set(re.findall(r"`(\w+)`", parameters))
        for program, names, parameters in re.findall(r"(?m)^\| `(\w+)` \|(.*)\| (`.*)\|$", page)
        for name in re.findall("`(.*?)`", names)
    }
    assert listed == {curve: {*curve.parameters} for curve in CURVES}


@pytest.mark.parametrize(
    ("program", "given", "names", "inputs", "distribution", "part"),
    [
        ("flexsurvreg", "Log-Normal", "meanlog sdlog", {}, "lnorm", "(log(t) - meanlog) / sdlog"),
        ("flexsurv", "weibull", "shape scale b", ARM, "weibull", "scale * exp(b*arm)"),
        ("flexsurv", "weibull PH", "shape scale arm", ARM, "weibullPH", "exp(arm*x_arm)"),
        ("survreg", "lnorm", "(Intercept) Log(scale) sexwomen arm sexwomen:arm", SEX | ARM,
         "lognormal", "- sexwomen*sex_women - arm*x_arm - sexwomen_arm*sex_women*x_arm)"),
        ("Stata", "Weibull AFT", "_cons /ln_p b_women", SEX, "weibull, time", "b_women*sex_women"),
        ("streg", "gompertz", "_cons /gamma sex_men", SEX, "gompertz", "cons + sex_men*x_sex_men"),
        ("lifelines", "weibull", "lambda_ rho_ b", ARM, "WeibullAFTFitter", "exp(rho_)"),
        ("lifelines", "weibull", "lambda_:Intercept rho_", {}, "WeibullAFTFitter", "exp(rho_)"),
        ("lifelines", "weibullfitter", "lambda_ rho_", {}, "WeibullFitter", "^rho_"),
    ],
)  # fmt: skip
def test_typed_parameters_give_the_model(program, given, names, inputs, distribution, part):
    settings = study_from(typed(program, given, names, inputs)).settings
    assert (settings["family"], settings["distribution"]) == ("survival", distribution)
    assert part in settings["model"]
    assert study_from(settings).settings == settings


def test_typed_rows_give_the_covariates_and_any_of_the_curve_s_parameters():
    rows = [
        {"term": "_cons", "estimate": "-7.79", "standard_error": "0.50"},
        {"term": "sex", "level": "men", "n": 138},
        {"term": "sex", "level": "women", "n": 90, "ratio": "0.59 (0.43-0.82)"},
    ]
    study = typed("streg", "weibull, hazard", "/ln_p", regression=rows, coverage="95%")
    settings = study_from(study).settings
    assert settings["model"] == "exp(-exp(cons + sex_women*x_sex_women) * t^exp(ln_p))"
    assert settings["inputs"]["sex"] == SEX["sex"]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (typed("streg", "weibull", "cons ln_p"), "write `weibull, hazard` or `weibull, time`"),
        (typed("lifelines", "weibull", "lambda_ rho_"), "`WeibullFitter` or `WeibullAFTFitter`"),
        (typed("lifelines", "WeibullFitter", "lambda_ rho_ b", ARM), "and no covariate"),
        (typed("survreg", "weibullPH", "intercept log_scale"), "'weibullPH' is not supported"),
        (typed("survreg", "weibull", "intercept scale"), "parameters.log_scale: is missing"),
        (typed("SAS", "weibull", "shape scale"), "program: say which"),
        (typed("flexsurv", "exp", "rate b", SEX), "call it `sex_men` or `sex_women`"),
        (typed("flexsurv", "exp", "rate", ARM), "inputs.arm: needs a coefficient"),
        (typed("flexsurv", "exp", "rate men women", SEX), "all but one of"),
        (typed("flexsurv", "exp", "rate", model="exp(-t / rate)"), "keep one of the two"),
        (typed("flexsurv", "exp", "rate", family="cox"), "family: must be `survival`"),
    ],
)
def test_nothing_is_guessed(study, message):
    with pytest.raises(InputError, match=message):
        study_from(study)


def test_different_distributions_may_not_share_a_parameter():
    weibull, llogis = (typed("flexsurv", name, "shape scale") for name in ("weibull", "llogis"))
    assert len(study_from({"experiments": {"a": weibull, "b": weibull}}).shared) == 2
    written_out = study_from(llogis).settings | {"distribution": None, "program": None}
    for other in (llogis, written_out):
        with pytest.raises(InputError, match=r"'scale' means another thing.*datafree compare"):
            study_from({"experiments": {"a": weibull, "b": other}})
