"""Simulate and fit mixed models, matched sets and Cox risks. None of datafree's code."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from helpers.printed_fits import Regression, fit, model_matrix, study_of
from helpers.simulated_regressions import random_inputs
from scipy import optimize
from scipy.special import expit, logsumexp
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.tools.numdiff import approx_fprime

NODES = np.linspace(-6, 6, 301)  # of a standard normal effect; large counts need them so close


class Simulated(NamedTuple):
    study: dict[str, Any]
    found: Regression
    truth: np.ndarray  # the true coefficients
    groups: np.ndarray


def _random_intercept_fit(family: str, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Any:
    """By the trapezoidal rule. Gives the coefficients, their covariance and the effects' sd."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    basis = np.linalg.inv(np.linalg.qr(x / np.sqrt(len(x)), mode="r"))
    white = x @ basis

    def deviance(theta: np.ndarray) -> tuple[float, np.ndarray]:
        f = np.minimum((white @ theta[:-1])[:, None] + theta[-1] * NODES, 50)
        mean = expit(f) if family == "logistic" else np.exp(f)
        terms = y[:, None] * f - (np.logaddexp(0, f) if family == "logistic" else mean)
        joint = np.add.reduceat(terms, starts) - NODES**2 / 2
        marginal = logsumexp(joint, axis=1, keepdims=True)
        residuals = (y[:, None] - mean) * np.exp(joint - marginal)[groups]
        score = np.append(residuals.sum(axis=1) @ white, (residuals @ NODES).sum())
        return -marginal.sum(), -score

    best = optimize.minimize(deviance, np.append(np.zeros(x.shape[1]), 0.7), jac=True).x
    covariance = np.linalg.inv(approx_fprime(best, lambda t: deviance(t)[1], centered=True))
    return basis @ best[:-1], basis @ covariance[:-1, :-1] @ basis.T, abs(best[-1])


def _linear_fit(x: np.ndarray, z: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Any:
    """By REML. Gives the coefficients, their covariance given the variances, and those."""
    with warnings.catch_warnings(action="ignore"):  # that a variance is near zero
        found = sm.MixedLM(y, x, groups, z).fit(method=["bfgs", "powell"])
    information = 0
    for own in (groups == group for group in np.unique(groups)):
        marginal = z[own] @ found.cov_re @ z[own].T + found.scale * np.eye(own.sum())
        information += x[own].T @ np.linalg.solve(marginal, x[own])
    return found, np.linalg.inv(information)


def _grouped_inputs(rng: np.random.Generator, least: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Visits on a schedule, of which some are missed; a treatment; and two covariates."""
    count, visits = int(np.exp(rng.uniform(np.log(least), np.log(150)))), rng.integers(3, 11)
    groups, time = np.divmod(np.arange(count * visits), visits)
    latent, between = rng.normal(size=(2, count)), rng.uniform(0, 0.9)
    table = pd.DataFrame(
        {
            "time": 1.0 * time,
            "treated": 1.0
            * (np.argsort(np.argsort(latent[0])) < rng.uniform(0.3, 0.7) * count)[groups],
            "age": 50 + 10 * (latent[1] + rng.normal(0, 0.4) * latent[0])[groups],
            "dose": np.sqrt(between) * rng.normal(size=count)[groups]
            + np.sqrt(1 - between) * (rng.normal(size=len(time)) + rng.normal(0, 0.15) * time),
        }
    )
    kept = (time == 0) | (rng.random(len(time)) > rng.choice([0, 0.2]))
    return table[kept].reset_index(drop=True), groups[kept]


VARIES = {"time": "scheduled", "treated": "between", "age": "between", "dose": "within"}


def simulate_mixed(family: str, rng: np.random.Generator, digits: int = 2) -> Simulated:
    """A linear model has from 8 groups, and half have a random slope. Any other has from 20."""
    is_linear = family == "least_squares"
    table, groups = _grouped_inputs(rng, 8 if is_linear else 20)
    matrix = model_matrix(table, family)
    x = matrix.to_numpy()
    truth = np.append(0.0, rng.normal(0, 0.25, 4) / x[:, 1:].std(axis=0))
    truth[0] = rng.uniform(-1, 0.3) - x.mean(axis=0) @ truth
    z = x[:, : 1 + (is_linear and rng.random() < 0.5)]
    sds = np.array([rng.uniform(0.4, 2 if is_linear else 1.2), rng.uniform(0.1, 0.4)])[: z.shape[1]]
    f = x @ truth + (z * (sds * rng.normal(size=(groups[-1] + 1, len(sds))))[groups]).sum(axis=1)
    keys: dict[str, Any] = {"count": int(groups[-1] + 1)}
    if is_linear:
        y = f + rng.normal(size=len(f))
        fitted, covariance = _linear_fit(x, z, y, groups)
        values, sds = fitted.fe_params, np.sqrt(np.diag(fitted.cov_re))
        if len(sds) > 1:
            keys["correlations"] = [
                ["b_const", "b_time", f"{fitted.cov_re[0, 1] / sds.prod():.2f}"]
            ]
    else:
        y = 1.0 * (
            rng.random(len(f)) < expit(f) if family == "logistic" else rng.poisson(np.exp(f))
        )
        values, covariance, *sds = _random_intercept_fit(family, x, y, groups)
    found = Regression(family, table, y, matrix, values, covariance, {})
    study = study_of(found, with_more=False, digits=digits)
    study["parameters"]["b_const"]["standard_error"] = f"{covariance[0, 0] ** 0.5:.{digits - 1}e}"
    study["fit"] = {"residual_sd": f"{fitted.scale**0.5:.{digits + 1}f}"} if is_linear else {}
    keys["random"] = {f"b_{n}": f"{sd:.{digits + 1}f}" for n, sd in zip(matrix, sds, strict=False)}
    levels, counts = np.unique(table.time, return_counts=True)
    study["inputs"]["time"] = {"levels": levels.tolist(), "counts": counts.tolist()}
    for name, varies in VARIES.items():
        study["inputs"][name]["varies"] = varies
    return Simulated(study | {"groups": keys}, found, truth, groups)


def simulate_matched(rng: np.random.Generator) -> Simulated:
    """Each set has one case and 1 to 4 controls, who are alike in part."""
    count, size = int(np.exp(rng.uniform(np.log(60), np.log(500)))), rng.integers(2, 6)
    table = random_inputs(count * size, rng)
    # Sorting by a noisy first input, as if matching on a cause of it, makes neighbours alike.
    first = table.iloc[:, 0].rank().to_numpy() / len(table)
    table = table.iloc[np.argsort(first + rng.normal(0, rng.uniform(0.15, 1), len(table)))]
    table, groups = table.reset_index(drop=True), np.arange(len(table)) // size
    matrix = model_matrix(table, "cox")
    x = matrix.to_numpy()
    truth = rng.normal(0, 0.3, x.shape[1]) / x.std(axis=0)
    cases = (x @ truth + rng.gumbel(size=len(x))).reshape(count, size).argmax(axis=1)
    y = np.eye(size)[cases].ravel()
    fitted = ConditionalLogit(y, x, groups=groups).fit(method="newton", disp=0)
    found = Regression("cox", table, y, matrix, fitted.params, fitted.cov_params(), {})
    study = study_of(found, with_more=bool(rng.integers(2)))
    keys = {"family": "logistic", "groups": {"count": count, "matched": True}}
    return Simulated(study | keys, found, truth, groups)


class SimulatedRisk(NamedTuple):
    study: dict[str, Any]
    subjects: pd.DataFrame
    risks: np.ndarray  # the true ones
    errors: np.ndarray  # Tsiatis's, of each subject's log cumulative hazard, from the raw data


def simulate_cox_risk(rng: np.random.Generator) -> SimulatedRisk:
    """Weibull times, with staggered entry and drop-out. The baseline is Breslow's, at the mean."""
    table = random_inputs(int(np.exp(rng.uniform(np.log(300), np.log(4000)))), rng)
    x = model_matrix(table, "cox").to_numpy()
    x = x - x.mean(axis=0)
    truth, shape = rng.normal(0, 0.3, x.shape[1]) / x.std(axis=0), rng.uniform(0.7, 1.8)
    rates = np.exp(rng.uniform(-2, 0.5) + x @ truth)
    failures = (rng.exponential(size=len(x)) / rates) ** (1 / shape)
    ends = np.minimum(rng.uniform(rng.uniform(0.2, 1), 1, len(x)), rng.exponential(3, len(x)))
    y, times, t = 1.0 * (failures < ends), np.minimum(failures, ends), rng.uniform(0.3, 0.8)
    found = fit("cox", table, y, times)

    at_risk = (times >= times[(y == 1) & (times <= t), None]) * np.exp(x @ found.values)
    sums = at_risk.sum(axis=1)
    hazard = (1 / sums).sum()
    offsets = x[:10] - (at_risk @ x / sums[:, None] ** 2).sum(axis=0) / hazard
    variances = (sums**-2).sum() / hazard**2 + ((offsets @ found.covariance) * offsets).sum(axis=1)
    study = study_of(found, with_more=bool(rng.integers(2)))
    study["fit"]["baseline_survival"] = {"t": 10 * t, "value": f"{np.exp(-hazard):.4f}"}
    return SimulatedRisk(study, table[:10], -np.expm1(-rates[:10] * t**shape), np.sqrt(variances))
