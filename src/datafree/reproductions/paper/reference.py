"""The posterior that the synthetic data give (§2.2): the truth that DFI tries to recover."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from datafree.kernels.adaptive import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.models.surrogate import build_surrogate
from datafree.reproductions.paper.studies import PARAMETERS
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.moments import LEVELS, correlation, describe

# The prior's box is far too wide for a polynomial. This many standard errors around the
# fit stand in for it, and `claims.csv` says how near to their edge the chain came.
REACH = 14.0
ORDER = 6
GAS_CONSTANT_CAL = 1.98720425864083


class ReferenceProblem(NamedTuple):
    likelihood: Likelihood
    data: Data
    start: Floats  # the least-squares fit, and ln σ
    covariance: Floats  # of that fit
    least_noise: float

    def chain(self, steps: int, variances: list[float], rng: np.random.Generator) -> Floats:
        """(steps, 4): ln A, ln E, ln σ and the log posterior, by Algorithms 2 and 3."""
        settings = Adaptation(steps, np.array(variances))
        return adaptive_metropolis(
            self.likelihood, self.data, self.least_noise, self.start, settings, rng
        )

    def log_density(self, theta: Floats) -> Floats:
        """At `theta` (2, …), flattened, with σ integrated out."""
        points = theta.reshape(2, -1)
        clipped = np.clip(points, self.likelihood.low[:, None], self.likelihood.high[:, None])
        density = misfit(self.likelihood, self.data, np.ascontiguousarray(clipped))[2]
        return np.where((clipped == points).all(axis=0), density, -np.inf)


def _least_squares(log_delay: Callable[[Floats], Floats], kelvin: Floats, delays_s: Floats) -> Any:
    def residuals(theta: Floats) -> Floats:
        return log_delay(np.column_stack([kelvin, np.tile(theta, (len(kelvin), 1))])) - np.log(
            delays_s
        )

    # The slope of an Arrhenius plot gives E, and τ ∝ 1/A then gives A.
    start = np.array(
        [30.0, np.log(GAS_CONSTANT_CAL * np.polyfit(1 / kelvin, np.log(delays_s), 1)[0])]
    )
    start[0] += residuals(start).mean()
    return least_squares(residuals, start, diff_step=1e-4, x_scale="jac", xtol=1e-7)


def _along_ridge(log_delay: Callable[[Floats], Floats], fit: Floats) -> Callable[[Floats], Floats]:
    """The same function, but integrated where delays are moderate. τ ∝ 1/A gives the rest."""

    def rescaled(points: Floats) -> Floats:
        kelvin, ln_a, ln_e = points.T
        moderate = fit[0] + (np.exp(ln_e) - np.exp(fit[1])) / (GAS_CONSTANT_CAL * kelvin)
        return log_delay(np.column_stack([kelvin, moderate, ln_e])) + moderate - ln_a

    return rescaled


def reference_problem(
    log_delay: Callable[[Floats], Floats],
    kelvin: Floats,
    delays_s: Floats,
    prior: dict[str, list[float]],
) -> ReferenceProblem:
    if delays_s.min() <= 0:
        raise InputError("data.noise_seed: this draw makes a delay negative; choose another")
    fit = _least_squares(log_delay, kelvin, delays_s)
    variance = 2 * fit.cost / (len(kelvin) - 2)
    covariance = variance * np.linalg.inv(fit.jac.T @ fit.jac)
    start = np.append(fit.x, np.log(variance) / 2)
    for name, value in zip((*PARAMETERS, "ln_sigma"), start, strict=True):
        if not prior[name][0] < value < prior[name][1]:
            raise InputError(f"reference.prior.{name}: leaves out the best fit, {value:.4g}")

    least, most = np.array([prior[name] for name in PARAMETERS], float).T
    reach = REACH * np.sqrt(np.diag(covariance))
    low, high = np.maximum(fit.x - reach, least), np.minimum(fit.x + reach, most)
    polynomial = build_surrogate(
        _along_ridge(log_delay, fit.x),
        np.append(kelvin.min(), low),
        np.append(kelvin.max(), high),
        ORDER,
    )
    values, gradient = polynomial.compiled(1, True).addresses()
    least_noise, largest_noise = np.exp(prior["ln_sigma"])
    likelihood = Likelihood(values, gradient, 2, 1.0, 1.0, largest_noise, low, high)
    return ReferenceProblem(
        likelihood, Data(kelvin[:, None].copy(), delays_s, 1.0), start, covariance, least_noise
    )


def summarise(kept: Floats, covariance: Floats, levels: list[float]) -> dict[str, Any]:
    """The keys of `posterior.json` that describe the chain's `kept` steps."""
    weights, fitted = np.ones(len(kept)), correlation(covariance)
    noise = describe(np.exp(kept[:, 2])[None], weights)
    return {
        "parameters": PARAMETERS,
        **describe(kept[:, :2].T, weights, sorted({*LEVELS, *levels})),
        "fit_correlation": {"mean": fitted, "low": fitted, "high": fitted},
        "noise": {"form": "multiplicative", "parameters": ["sigma"]}
        | {key: noise[key] for key in ("mean", "sd", "quantiles")},
    }
