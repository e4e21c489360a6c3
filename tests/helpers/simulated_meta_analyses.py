"""Simulated dose-response studies, fitted to their subjects, and the usual way to pool them."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit

Z_95 = 1.959964


def fit_study(rng, trend, kind, confounding=1.0):
    """One study's categories, and the log ratios with their covariance against the first.

    Two confounders rise with the dose and raise the risk, and the fit is adjusted for both. With no
    `confounding` it is crude.
    """
    k, size = rng.integers(3, 7), int(rng.integers(1500, 6000))
    doses = np.cumsum(np.append(rng.choice([0, 0.5]), rng.uniform(0.5, 2.5, k - 1))).round(1)
    score = rng.standard_normal(size)
    cuts = np.cumsum(rng.dirichlet(np.full(k, 8.0)))[:-1]
    level = np.searchsorted(np.quantile(score, cuts), score)
    ties = confounding * rng.uniform(0.2, 0.7, 2)
    others = ties * score[:, None] + np.sqrt(1 - ties**2) * rng.standard_normal((size, 2))
    others = others[:, : 2 * bool(confounding)]
    predictor = (
        trend * (doses[level] - doses.mean()) + others @ rng.uniform(0.2, 0.6, 2)[: others.shape[1]]
    )
    time = rng.uniform(5, 15, size)
    if kind == "cc":
        y = rng.random(size) < expit(predictor - 0.7)
    else:
        y = rng.poisson(time * np.exp(predictor - 5))
    x = np.column_stack([np.eye(k)[level], others])
    theta = np.append(np.full(k, -0.7 if kind == "cc" else -5.0), np.zeros(others.shape[1]))
    for _ in range(12):
        mean = expit(x @ theta) if kind == "cc" else time * np.exp(x @ theta)
        covariance = np.linalg.inv(x.T * (mean * (1 - mean) if kind == "cc" else mean) @ x)
        theta += covariance @ x.T @ (y - mean)
    rows = pd.DataFrame({"type": kind, "dose": doses, "cases": np.bincount(level, y, k)})
    rows["n"] = np.bincount(level, None if kind == "cc" else time, k).round(
        0 if kind == "cc" else 3
    )
    return rows, theta[:k], covariance[:k, :k]


def against(rows, theta, covariance, reference=0):
    """A study's rows with `logrr` and `se` against one category, and their true covariance."""
    contrasts = np.eye(len(theta)) - np.eye(len(theta))[reference]
    whole = contrasts @ covariance @ contrasts.T
    table = rows.assign(logrr=contrasts @ theta, se=np.sqrt(np.diag(whole)))
    return table, np.delete(np.delete(whole, reference, 0), reference, 1)


def as_printed(table):
    """A table with ratios and their 95% intervals to two decimals, as papers have them."""
    ends = {"rr": 0, "lb": -Z_95, "ub": Z_95}
    printed = {name: np.exp(table.logrr + z * table.se).round(2) for name, z in ends.items()}
    return table.drop(columns=["logrr", "se"]).assign(**printed)


def simulate_meta_analysis(rng, count, has_heterogeneity):
    """A printed long table of confounded studies, and the true mean trend."""
    truth = rng.uniform(-0.1, 0.1)
    tau = rng.uniform(0.015, 0.06) if has_heterogeneity else 0.0
    tables = []
    for index in range(count):
        fit = fit_study(rng, rng.normal(truth, tau), rng.choice(["cc", "ir"]))
        tables.append(against(*fit, reference=rng.choice([0, 0, 0, 1]))[0].assign(id=index + 1))
    return as_printed(pd.concat(tables, ignore_index=True)), truth


def greenland_longnecker(study, logs, errors):
    """The covariance of a study's log ratios by fitted counts. The reference's row is first."""
    cases, n, is_rate = study.cases.to_numpy(), study.n.to_numpy(), study.type.iloc[0] == "ir"

    def fitted(level):
        return n * (np.exp(level + logs) if is_rate else expit(level + logs))

    level = brentq(lambda at: fitted(at).sum() - cases.sum(), -20, 20)
    own = 1 / fitted(level) + (0 if is_rate else 1 / (n - fitted(level)))
    scales = errors[1:] / np.sqrt(own[0] + own[1:])
    return (own[0] + np.diag(own[1:])) * np.outer(scales, scales)


def greenland_longnecker_reml(table, covariance=greenland_longnecker):
    """The pooled trend and its standard error, as dosresmeta's two stages give them by default."""
    trends, variances = [], []
    for _, study in table.groupby("id"):
        study = study.iloc[np.argsort((study.lb != study.ub).to_numpy(), kind="stable")]
        logs, errors = (
            np.log(study.rr.to_numpy()),
            np.log(study.ub / study.lb).to_numpy() / 2 / Z_95,
        )
        steps = (study.dose - study.dose.iloc[0]).to_numpy()[1:]
        weighted = np.linalg.solve(covariance(study, logs, errors), steps)
        trends.append(weighted @ logs[1:] / (weighted @ steps))
        variances.append(1 / (weighted @ steps))

    def pooled(tau):
        weights = 1 / (np.array(variances) + tau**2)
        mean = np.average(trends, weights=weights)
        deviance = np.sum(weights * (trends - mean) ** 2 - np.log(weights)) + np.log(weights.sum())
        return deviance, mean, weights.sum() ** -0.5

    best = minimize_scalar(lambda tau: pooled(tau)[0], bounds=(0, np.ptp(trends)), method="bounded")
    return pooled(best.x)[1:]
