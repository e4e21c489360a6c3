"""Real printouts of R and lifelines, and imitations of Stata's, which cannot be run here."""

import re

import numpy as np
import pytest
from helpers.pasted_tables import settings, settings_also_when_tidy
from helpers.survival_printouts import band_ratios, read_cases, study_of

import datafree
from datafree.study.experiments import study_from
from datafree.study.survival_curves import CURVES

CASES = read_cases()
FLEXSURV, SURVREG, AFT = (
    CASES[f"{name} lung ~ sex"]["printout"]
    for name in ("flexsurv weibull", "survreg weibull", "lifelines WeibullAFTFitter")
)
INPUTS = {"t": {"range": [0, 1022]}, "sex": {"categories": ["men", "women"]}}
# survreg's Weibull fit to `lung`, in streg's parameters and layout.
STREG = """. streg i.sex, distribution(weibull)

         failure _d:  status == 2
   analysis time _t:  time

Fitting full model:
Iteration 0:   log likelihood = -277.25346

Weibull PH regression

No. of subjects =          228                  Number of obs    =         228
No. of failures =          165
Time at risk    =        69593
                                                LR chi2(1)       =       10.40
Log likelihood  =   -272.05381                  Prob > chi2      =      0.0013

------------------------------------------------------------------------------
          _t | Haz. Ratio   Std. Err.      z    P>|z|     [95% Conf. Interval]
-------------+----------------------------------------------------------------
         sex |
      women  |   .5922163   .0987715    -3.14   0.002     .4270853    .8211947
       _cons |   .0004127   .0002080   -15.46   0.000     .0001537    .0011081
-------------+----------------------------------------------------------------
       /ln_p |   .2809210   .0619184     4.54   0.000     .1595631    .4022788
-------------+----------------------------------------------------------------
           p |   1.324349   .0820016                      1.172998    1.495228
         1/p |   .7550880   .0467538                      .6687942    .8525162
------------------------------------------------------------------------------
Note: _cons estimates baseline hazard.
"""
AS_TIME = {"PH regression": "regression -- accelerated failure-time form"}


@pytest.fixture
def saved(tmp_path):
    def path_of(text, changes=None):
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "fit.txt").write_text(text, encoding="utf-8")
        return tmp_path / "fit.txt"

    return path_of


@pytest.mark.parametrize("name", CASES)
def test_each_printout_gives_its_package_s_curve(name, tmp_path):
    from scipy import special

    case = CASES[name]
    (spec,) = study_from(study_of(case, tmp_path)).experiments.values()
    assert [spec.settings["program"], spec.settings["distribution"]] == name.split()[:2]
    assert spec.settings.get("fit") == (
        None if "survreg" in name else {"events": str(case["events"])}
    )
    known = vars(np) | vars(special) | {key: each.start for key, each in spec.fitted.items()}
    for subject in case["band"]:
        x = {f"x_{key}": 0 for key in spec.variables}
        for key, item in subject["at"].items():
            x |= {f"x_{key}_{item}": 1} if isinstance(item, str) else {f"x_{key}": item}
        times = {"t": np.array([0.3, 1]) * spec.follow_up}
        found = np.log(-np.log(eval(spec.model.expression.replace("^", "**"), known | x | times)))
        ends = np.array(subject["ends"][1:3])
        assert (np.abs(found - subject["curve"]) < 0.1 * np.ptp(ends, axis=1)).all()


def test_the_printouts_are_of_every_curve_of_r_and_lifelines():
    printed = {tuple(name.split()[:2]) for name in CASES}
    assert printed == {curve for curve in CURVES if curve.program != "streg"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["flexsurv weibull", "survreg weibull", "lifelines WeibullAFTFitter"]
)
def test_a_printout_gives_its_package_s_band(name, tmp_path):
    case = CASES[f"{name} lung ~ sex"]
    result = datafree.infer(study_of(case, tmp_path), cores=1)
    assert band_ratios(case, result) == pytest.approx(1, abs=0.05)


def test_flexsurv_s_means_give_counts_and_its_level_the_coverage(saved):
    path = saved(FLEXSURV, {'"weibull")': '"weibull", cl = 0.95)'})
    study = settings_also_when_tidy(path, inputs=INPUTS)
    assert study["inputs"]["sex"] == {"categories": {"men": 138, "women": 90}}
    assert (study["points"], study["coverage"]) == ("228", "95%")
    assert study_from(study).settings == study
    assert settings(saved(FLEXSURV, {"95%": "90%"}), inputs=INPUTS)["coverage"] == "90%"


@pytest.mark.parametrize(
    ("changes", "distribution"),
    [
        ({}, "weibull, hazard"),
        (AS_TIME | {"Haz. Ratio": " Tm. Ratio"}, "weibull, time"),
        ({"PH": "AFT", "Haz. Ratio   Std. Err.": "Time ratio   Std. err."}, "weibull, time"),
    ],
)
def test_streg_s_title_tells_its_form_and_only_covariates_are_ratios(saved, changes, distribution):
    study = settings_also_when_tidy(saved(STREG, changes), inputs=INPUTS, distribution="Weibull")
    assert (study["distribution"], study["fit"]) == (distribution, {"events": "165"})
    found = {
        key: each.start for key, each in study_from(study).experiments["experiment"].fitted.items()
    }
    assert found == pytest.approx({"sex_women": -0.524, "cons": -7.792, "ln_p": 0.281}, abs=2e-3)


def test_streg_s_coefficients_are_read_with_any_ancillary_parameters(saved):
    rows = """\
       _cons |     5.8842      .0720    81.72   0.000       5.7431      6.0253
     /ln_sig |     -.2809      .0619    -4.54   0.000       -.4022      -.1596
      /kappa |      .9000      .2000     4.50   0.000        .5080      1.2920
       sigma |      .7551      .0467                         .6688       .8525
"""
    changes = AS_TIME | {"Weibull": "Gamma", "Haz. Ratio": "     Coef."}
    path = saved(STREG[: STREG.index("         sex |")] + rows, changes)
    study = settings(path, inputs={"t": INPUTS["t"]})
    assert study["distribution"] == "ggamma"
    values = {name: entry["value"] for name, entry in study["parameters"].items()}
    assert values == {"cons": "5.8842", "lnsigma": "-.2809", "kappa": ".9000"}


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (FLEXSURV, {"Surv(time": "Surv(pmax(0, start), time"}),
        (AFT, {"   number of obs": "   entry col = 'start'\n   number of obs"}),
        (STREG, {"_t:  time": "_t:  time\n  enter on or after:  time start"}),
    ],
    ids=["flexsurv", "lifelines", "streg"],
)
def test_late_entry_is_unknown_unless_the_study_gives_it(saved, text, changes):
    assert "entry" not in settings(saved(text), inputs=INPUTS)
    assert settings(saved(text, changes), inputs=INPUTS)["entry"] == "unknown"
    entry = {"range": [0, 90]}
    assert settings(saved(text, changes), inputs=INPUTS, entry=entry)["entry"] == entry


def with_line(line):
    return {"   number of obs": f"   {line}\n   number of obs"}


@pytest.mark.parametrize(
    ("program", "changes", "cause"),
    [
        ("flexsurv", {"data =": "weights = w, data ="}, "weights"),
        ("flexsurv", {"data =": "bhazard = b, data ="}, "bhazard"),
        ("flexsurv", {"data =": "fixedpars = 1, data ="}, "fixed parameters"),
        ("flexsurv", {"data =": "rtrunc = r, data ="}, "the argument `rtrunc`"),
        ("flexsurv", {"~ sex": "~ sex + shape(sex)"}, "ancillary"),
        ("flexsurv", {"flexsurvreg": "flexsurvspline"}, "splines"),
        ("flexsurv", {'"weibull"': '"genf"'}, "the distribution `genf`"),
        ("flexsurv", {'"weibull"': "each"}, "distribution: is missing"),
        ("flexsurv", {"status)": 'end, type = "interval2")'}, "interval censoring"),
        ("flexsurv", {"Surv(time, status)": "y"}, "does not show `Surv"),
        ("survreg", {"~ sex": "~ sex + strata(inst)"}, "strata"),
        ("survreg", {"data =": "cluster = inst, data ="}, "robust or clustered"),
        ("survreg", {"data =": "scale = 2, data ="}, "fixed parameters"),
        ("survreg", {"Weibull dist": "Gaussian dist"}, "the distribution `Gaussian`"),
        ("survreg", {"Value Std. Error": "Coefficients:"}, "what `summary(fit)` prints"),
        ("survreg", {"Scale=": "Shrunk by 0.9\nScale="}, "'Shrunk by 0.9' is not known"),
        ("lifelines", with_line("penalizer = 0.1"), "penalised"),
        ("lifelines", with_line("weights col = 'w'"), "weights"),
        ("lifelines", with_line("robust variance = True"), "robust"),
        ("lifelines", {"right-censored": "left-censored"}, "left or interval"),
        ("lifelines", {"rho_    Intercept": "rho_    age      "}, "ancillary"),
        ("streg", {"          _t |": "             |      Robust\n          _t |"}, "robust"),
        ("streg", {"PH regression": "PH regression\nGamma frailty"}, "frailty"),
        ("streg", {"       /ln_p |": "ln_p         |\n       _cons |"}, "ancillary"),
        ("streg", {"       _cons |": "        dose |   1  (offset)\n       _cons |"}, "offset"),
        ("streg", {"=         228\n": "=         400\n"}, "several records"),
    ],
)
def test_what_changes_the_fit_is_refused_by_name(saved, program, changes, cause):
    text = {"flexsurv": FLEXSURV, "survreg": SURVREG, "lifelines": AFT, "streg": STREG}[program]
    with pytest.raises(datafree.InputError, match=f"fit.txt: .*{re.escape(cause)}"):
        settings(saved(text, changes), inputs=INPUTS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"distribution": "weibullPH"}, "is of weibull, but `distribution` is weibullPH"),
        ({"program": "survreg"}, "is by flexsurv, but `program` is survreg"),
        ({"family": "cox"}, "is of a survival fit, but `family` is cox"),
        ({"inputs": INPUTS | {"Sex": {}}}, "inputs.Sex: is no covariate of the fit, which has sex"),
        ({"inputs": {}}, "inputs.t: is missing"),
    ],
)
def test_the_study_must_agree_with_its_printout(saved, keys, message):
    with pytest.raises(datafree.InputError, match=message):
        settings(saved(FLEXSURV), **{"inputs": INPUTS} | keys)


def test_one_of_several_fits_is_picked_by_its_distribution(saved):
    texts = [CASES[f"flexsurv {name} lung ~ sex"]["printout"] for name in ("gengamma", "lnorm")]
    path = saved("> fit\n".join([*texts, SURVREG.replace("data =", "weights = w, data =")]))
    with pytest.raises(datafree.InputError, match="pick one of 'gengamma', 'lnorm', 'weibull'"):
        settings(path, inputs=INPUTS)
    with pytest.raises(datafree.InputError, match="0 fits are called 'gamma'"):
        settings(path, fit="gamma", inputs=INPUTS)
    assert "meanlog" in settings(path, fit="LogNormal", inputs=INPUTS)["parameters"]
