"""The survival curves S(t) of flexsurv, survreg, streg and lifelines, in their own parameters.

`xb` is the sum of the covariates, each times its coefficient.
"""

import re
from typing import NamedTuple

from datafree.study.regression.vocabulary import first_named


def _lognormal(residual: str, sd: str) -> str:
    """The formula of a log-normal survival curve, from ln t less its mean, and the sd of ln t."""
    return f"erfc(({residual}) / {sd} / sqrt(2)) / 2"


def _generalised_gamma(residual: str, sd: str, q: str) -> str:
    """The formula of Prentice's (1974) generalised gamma curve, whose shape `q` has either sign."""
    arguments = f"(1/{q}^2, exp({q} * ({residual}) / {sd}) / {q}^2)"
    return f"({q} > 0) * gammaincc{arguments} + ({q} < 0) * gammainc{arguments}"


FORMULAS = {
    "survreg": {
        "exponential": "exp(-t / exp(intercept + xb))",
        "weibull": "exp(-(t / exp(intercept + xb))^exp(-log_scale))",
        "loglogistic": "1 / (1 + (t / exp(intercept + xb))^exp(-log_scale))",
        "lognormal": _lognormal("log(t) - intercept - xb", "exp(log_scale)"),
    },
    "flexsurv": {
        "exp": "exp(-rate * exp(xb) * t)",
        "weibull": "exp(-(t / (scale * exp(xb)))^shape)",
        "weibullPH": "exp(-scale * exp(xb) * t^shape)",
        "gompertz": "exp(-rate * exp(xb) * (exp(shape*t) - 1) / shape)",
        "llogis": "1 / (1 + (t / (scale * exp(xb)))^shape)",
        "lnorm": _lognormal("log(t) - meanlog - xb", "sdlog"),
        "gamma": "gammaincc(shape, rate * exp(xb) * t)",
        "gengamma": _generalised_gamma("log(t) - mu - xb", "sigma", "Q"),
    },
    "streg": {
        "exponential, hazard": "exp(-exp(cons + xb) * t)",
        "exponential, time": "exp(-t / exp(cons + xb))",
        "weibull, hazard": "exp(-exp(cons + xb) * t^exp(ln_p))",
        "weibull, time": "exp(-(t / exp(cons + xb))^exp(ln_p))",
        "gompertz": "exp(-exp(cons + xb) * (exp(g*t) - 1) / g)",
        "loglogistic": "1 / (1 + (t / exp(cons + xb))^exp(-lngamma))",
        "lognormal": _lognormal("log(t) - cons - xb", "exp(lnsigma)"),
        "ggamma": _generalised_gamma("log(t) - cons - xb", "exp(lnsigma)", "kappa"),
    },
    "lifelines": {
        "ExponentialFitter": "exp(-t / lambda_)",
        "WeibullFitter": "exp(-(t / lambda_)^rho_)",
        "LogLogisticFitter": "1 / (1 + (t / alpha_)^beta_)",
        "LogNormalFitter": _lognormal("log(t) - mu_", "sigma_"),
        "GeneralizedGammaFitter": _generalised_gamma("log(t) - mu_", "exp(ln_sigma_)", "lambda_"),
        "WeibullAFTFitter": "exp(-(t / exp(lambda_ + xb))^exp(rho_))",
        "LogLogisticAFTFitter": "1 / (1 + (t / exp(alpha_ + xb))^exp(beta_))",
        "LogNormalAFTFitter": _lognormal("log(t) - mu_ - xb", "exp(sigma_)"),
    },
}
PROGRAMS = {
    "survreg": "survreg|survival",
    "flexsurv": "flexsurv(reg)?",
    "streg": "streg|stata",
    "lifelines": "lifelines",
}
# The letters of a distribution's name. Those of its parameterisation may follow.
_DISTRIBUTIONS = {
    "exponential": "exp(onential)?",
    "weibull": "weibull",
    "gompertz": "gompertz",
    "loglogistic": "l(og)?logis(tic)?",
    "lognormal": "l(og)?norm(al)?|loggaussian",
    "gamma": "gamma",
    "generalised gamma": "g(en|enerali[sz]ed)?gamma",
}
_PARAMETERISATIONS = {"hazard": "ph|hazard", "time": "aft(fitter)?|time", "univariate": "fitter"}
# What programs print for a parameter, where that is not its name in the formula.
_PRINTED = {
    "intercept": r"\(?Intercept\)?",
    "log_scale": r"Log\(scale\)",
    "cons": "_cons",
    "g": "/gamma",
    "lngamma": "/?ln_?gam(ma)?",
    "lnsigma": "/?ln_?sig(ma)?",
}


class Curve(NamedTuple):
    """One distribution of lifetimes, in the parameters of one program."""

    program: str
    distribution: str

    @property
    def template(self) -> str:
        """The formula of S(t), with `xb` for the covariates' terms if the curve takes any."""
        return FORMULAS[self.program][self.distribution]

    @property
    def parameters(self) -> list[str]:
        """The names of the curve's own parameters, which are all but the covariates'."""
        names = re.findall(r"\b[A-Za-z]\w*\b(?!\()", self.template)
        return [name for name in dict.fromkeys(names) if name not in ("t", "xb")]

    def parameter_named(self, printed: str) -> str | None:
        """The curve's own parameter that has a label like `/ln_p` or `rho_ Intercept`, or None."""
        names = {name: _PRINTED.get(name, rf"/?{name}(\W*Intercept)?") for name in self.parameters}
        return next((k for k in names if k == printed or re.fullmatch(names[k], printed)), None)

    def formula(self, predictor: str = "", time: str = "t") -> str:
        """The formula of S(t), with a linear `predictor` like `a*x + b*y` or with no covariates."""
        text = re.sub(r"\bt\b", time, self.template)
        if predictor:
            negated = predictor.replace(" + ", " - ")
            return re.sub("(- )?xb", lambda at: f"- {negated}" if at[1] else predictor, text)
        return re.sub(r"(?<!\w)\((\w+)\)", r"\1", re.sub(r" [-+] xb| \* exp\(xb\)", "", text))

    def has_formula(self, model: object) -> bool:
        """Whether a study's `model` is this curve's formula, with any covariates or none."""
        text = re.sub(r"\btime\b", "t", str(model)).replace(" ", "")
        forms = (re.escape(each.replace(" ", "")) for each in (self.template, self.formula()))
        return any(re.fullmatch(form.replace("xb", "[^()]+"), text) for form in forms)


CURVES = [Curve(program, name) for program, own in FORMULAS.items() for name in own]


def letters_of(name: str) -> str:
    """A name's letters and digits in lower case, by which its spellings are compared."""
    return re.sub(r"[\W_]", "", name.lower())


def _meaning(name: str) -> tuple[str | None, str | None]:
    """The distribution and the parameterisation that a name like `WeibullAFTFitter` states."""
    letters = letters_of(name)
    stem = re.sub(f"({'|'.join(_PARAMETERISATIONS.values())})$", "", letters)
    ending = first_named(_PARAMETERISATIONS, letters.removeprefix(stem), whole=True)
    return first_named(_DISTRIBUTIONS, stem, whole=True), ending


def curves_named(program: str, name: str) -> list[Curve]:
    """The curves of a program that a distribution's name may mean, in any case or by a synonym.

    There are two if the program has two parameterisations, and the name does not tell which.
    """
    wanted = _meaning(name)
    own = {curve: _meaning(curve.distribution) for curve in CURVES if curve.program == program}
    exact = [curve for curve in own if own[curve] == wanted]
    return exact or [curve for curve in own if (own[curve][0], None) == wanted]
