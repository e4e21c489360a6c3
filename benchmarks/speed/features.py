"""Simulated input files of any size, for each feature that is timed through both interfaces."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from helpers.printed_fits import Regression, fit, model_matrix, study_of
from helpers.simulated_meta_analyses import simulate_meta_analysis
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm
from statsmodels.tools.numdiff import approx_hess

import datafree
from benchmarks.kinetics.rates import simulate_fit

NAMES = [
    f"{kind}{name}".capitalize()
    for kind, name in product(
        ["", "serum ", "urinary ", "dietary ", "hepatic ", "renal "],
        [
            "glucose",
            "sodium",
            "albumin",
            "calcium",
            "iron",
            "zinc",
            "urea",
            "lactate",
            "folate",
            "copper",
        ],
    )
]
VISITS, SET_SIZE = 5, 3


class Work(NamedTuple):
    """One piece of work, through each interface."""

    in_python: Callable[[], str]  # does it on one core, and says how it ended
    command: list[object]  # the arguments of `datafree`


def _study(folder: Path, study: dict[str, Any]) -> Work:
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    return Work(lambda: datafree.infer(path, cores=1).verdict, ["run", path])


def _inputs(terms: int, subjects: int, rng: np.random.Generator) -> pd.DataFrame:
    """Normal inputs, each pair of which has a correlation of 0.2."""
    x = rng.standard_normal((subjects, terms)) + 0.5 * rng.standard_normal((subjects, 1))
    return pd.DataFrame(x).add_prefix("x")


def _slopes(terms: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, terms**-0.5, terms)


def odds_ratios(terms: int, subjects: int, seed: int = 0, with_crude: bool = False) -> str:
    """A paper's table of a logistic regression."""
    rng = np.random.default_rng(seed)
    x = _inputs(terms, subjects, rng)
    y = 1.0 * (rng.logistic(size=subjects) < x.to_numpy() @ _slopes(terms, rng) - 1)

    def cells(columns: pd.DataFrame) -> list[str]:
        found = fit("logistic", columns, y)
        bars = norm.ppf(0.975) * np.sqrt(np.diag(found.covariance))
        ratios = np.exp(found.values + np.outer([0, -1, 1], bars)).T[1:]
        return ["{:.3f} ({:.3f}-{:.3f})".format(*row) for row in ratios]

    table = {"Variable": NAMES[:terms]}
    if with_crude:
        table["Crude OR (95% CI)"] = [cells(x[[name]])[0] for name in x]
    table["Adjusted OR (95% CI)"] = cells(x)
    return pd.DataFrame(table).to_csv(sep="\t", index=False).strip()


def pasted_table(folder: Path, terms: int, subjects: int) -> Work:
    text = odds_ratios(terms, subjects)
    return _study(folder, {"regression": {"text": text}, "points": subjects})


def crude_estimates(folder: Path, terms: int, subjects: int) -> Work:
    text = odds_ratios(terms, subjects, with_crude=True)
    return _study(folder, {"regression": {"text": text}, "points": subjects})


def mixed_model(folder: Path, terms: int, groups: int) -> Work:
    """A linear model whose random intercept and noise both have an sd of 1."""
    rng = np.random.default_rng(0)
    table = _inputs(terms, groups * VISITS, rng)
    between = table.columns[::2]
    table[between] = np.repeat(table[between].to_numpy()[::VISITS], VISITS, axis=0)
    matrix = model_matrix(table, "least_squares")
    x = matrix.to_numpy()
    sums = x.reshape(groups, VISITS, -1).sum(axis=1)
    covariance = np.linalg.inv(x.T @ x - sums.T @ sums / (1 + VISITS))
    values = _slopes(terms + 1, rng)
    found = Regression("least_squares", table, x @ values, matrix, values, covariance, {})
    study = study_of(found, with_more=False) | {"fit": {"residual_sd": "1.00"}}
    for name, entry in study["inputs"].items():
        entry["varies"] = "between" if name in between else "within"
    return _study(folder, study | {"groups": {"count": groups, "random": {"b_const": "1.00"}}})


def matched_sets(folder: Path, terms: int, sets: int) -> Work:
    """One case and two controls in each set, with the bars that the true coefficients imply."""
    rng = np.random.default_rng(0)
    table, values = _inputs(terms, sets * SET_SIZE, rng), _slopes(terms, rng)
    x = table.to_numpy().reshape(sets, SET_SIZE, terms)
    chances = softmax(x @ values, axis=1)[..., None]
    centred = x - (chances * x).sum(axis=1, keepdims=True)
    rows = (np.sqrt(chances) * centred).reshape(-1, terms)
    y = rng.multinomial(1, chances[..., 0]).ravel()
    found = Regression("cox", table, y, table, values, np.linalg.inv(rows.T @ rows), {})
    keys = {"family": "logistic", "groups": {"count": sets, "matched": True}}
    return _study(folder, study_of(found, with_more=False) | keys)


def survival_printout(folder: Path, terms: int, subjects: int) -> Work:
    """What R's `survreg` prints of a Weibull fit to a trial with staggered entry."""
    rng = np.random.default_rng(0)
    table = _inputs(terms, subjects, rng)
    x = model_matrix(table, "weibull").to_numpy()
    lives = np.exp(x[:, 1:] @ _slopes(terms, rng) / 2) * rng.weibull(1.3, subjects)
    ends = rng.uniform(0.7, 2, subjects)
    ln_t, failed = np.log(np.minimum(lives, ends)), lives < ends

    def misfit(theta: np.ndarray) -> float:
        z = (ln_t - x @ theta[:-1]) / np.exp(theta[-1])
        return np.exp(z).sum() - failed @ (z - theta[-1])

    theta = minimize(misfit, np.zeros(terms + 2)).x
    errors = np.sqrt(np.diag(np.linalg.inv(approx_hess(theta, misfit, 1e-4))))
    columns = {"Value": theta, "Std. Error": errors, "z": theta / errors}
    columns["p"] = 2 * norm.sf(np.abs(theta / errors))
    rows = pd.DataFrame(columns, ["(Intercept)", *table, "Log(scale)"])
    text = (
        f'Call:\nsurvreg(formula = Surv(t, status) ~ {" + ".join(table)}, dist = "weibull")\n'
        f"{rows.to_string(float_format='%.4f')}\n\nScale= {np.exp(theta[-1]):.3f}\n\n"
        f"Weibull distribution\nn= {subjects}\n"
    )
    inputs = {
        name: {"mean": f"{x.mean():.2f}", "sd": f"{x.std():.2f}"} for name, x in table.items()
    }
    study = {"regression": {"text": text}, "inputs": inputs | {"t": {"range": [0, 2]}}}
    return _study(folder, study | {"fit": {"events": int(failed.sum())}})


def meta_analysis(folder: Path, studies: int) -> Work:
    path = folder / "studies.csv"
    simulate_meta_analysis(np.random.default_rng(studies), studies, True)[0].to_csv(path)
    return Work(
        lambda: f"{len(datafree.meta(path, '95%').result.used)} pooled",
        ["meta", path, "--coverage", "95%"],
    )


def rates(folder: Path, rows: int) -> Work:
    path = folder / "rates.csv"
    pd.DataFrame(simulate_fit(k, fit_n=False)[0] for k in range(rows)).to_csv(path, index=False)

    def in_python() -> str:
        found = datafree.infer_rates(path, "2 sigma", cores=1).rows
        return f"{sum(row.status == 'consistent' for row in found)} consistent"

    return Work(in_python, ["rates", path, "--coverage", "2 sigma"])


# What makes each feature's files, and its usual size.
FEATURES: dict[str, tuple[Callable[..., Work], dict[str, int]]] = {
    "a pasted table": (pasted_table, {"terms": 6, "subjects": 1000}),
    "crude estimates": (crude_estimates, {"terms": 5, "subjects": 1000}),
    "a mixed model": (mixed_model, {"terms": 4, "groups": 40}),
    "matched sets": (matched_sets, {"terms": 4, "sets": 150}),
    "a survival printout": (survival_printout, {"terms": 2, "subjects": 300}),
    "a meta-analysis": (meta_analysis, {"studies": 20}),
    "a table of rates": (rates, {"rows": 30}),
}
