"""Simulated regressions with correlated, skewed, binary and categorical inputs."""

import numpy as np
import pandas as pd
from helpers.printed_fits import Regression, fit, model_matrix
from scipy.special import expit, ndtr

FAMILIES = ("logistic", "probit", "poisson", "quasi_poisson", "negative_binomial", "cox")


def random_inputs(points: int, rng: np.random.Generator) -> pd.DataFrame:
    count = rng.integers(2, 7)
    loadings = rng.normal(0.15, 0.4, (2, count))
    latent = rng.normal(size=(points, 2)) @ loadings + rng.normal(size=(points, count))
    columns = {}
    for k, z in enumerate((latent / latent.std(axis=0)).T):
        kinds = (
            50 + 10 * z,
            np.exp(z / 2),
            1.0 * (z > rng.uniform(-1, 1)),
            np.char.mod("k%d", 3 * ndtr(z)),
        )
        columns[f"x{k}"] = kinds[rng.integers(4)]
    return pd.DataFrame(columns)


def simulate(family: str, rng: np.random.Generator) -> tuple[Regression, np.ndarray]:
    """A fit, and the true coefficients."""
    table = random_inputs(int(np.exp(rng.uniform(np.log(200), np.log(5000)))), rng)
    x = model_matrix(table, "cox").to_numpy()
    slopes = rng.normal(0, 0.15 if family == "probit" else 0.25, x.shape[1]) / x.std(axis=0)
    intercept = rng.uniform(-1.2, 0.3) - x.mean(axis=0) @ slopes
    f, times = intercept + x @ slopes, None
    if family == "cox":
        failures, ends = (rng.exponential(np.exp(-f))) ** 0.7, rng.uniform(0.3, 2, len(f))
        y, times = failures < ends, np.minimum(failures, ends)
    elif family in ("logistic", "probit"):
        y = rng.random(len(f)) < (expit if family == "logistic" else ndtr)(f)
    else:
        shape = {"poisson": 1e9, "quasi_poisson": np.exp(f), "negative_binomial": 1.0}[family]
        y = rng.poisson(np.exp(f) * rng.gamma(shape, size=len(f)) / shape)
    return fit(family, table, 1.0 * y, times), slopes if family == "cox" else np.append(
        intercept, slopes
    )
