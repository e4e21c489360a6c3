"""The box of the flat prior, and the surrogate that a slow model gets inside it."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from datafree.arrays import Floats
from datafree.errors import SimulationError
from datafree.models.callback import CallbackModel
from datafree.models.surrogate import SAMPLES_A_TERM, Surrogate, build_surrogate
from datafree.preparation.evidence import Evidence
from datafree.preparation.nominal import Nominal, Scales, user_bounds
from datafree.randomness import stream

ORDERS = (2, 4, 6, 8, 10, 12)
MOST_RUNS = 6000
TEST_POINTS = 100
# The surrogate's rms error may be this share of the noise over √N, the width of the fitted band.
ERROR_SHARE = 0.05


class Box(NamedTuple):
    low: Floats
    high: Floats
    causes: list[tuple[str, str]]


def _box(evidence: Evidence, nominal: Nominal, half_widths: Floats, cause: str) -> Box:
    low, high = nominal.theta - half_widths, nominal.theta + half_widths
    least, most = user_bounds(evidence)
    causes = [
        ("its `bounds`" if lower else cause, "its `bounds`" if upper else cause)
        for lower, upper in zip(least > low, most < high, strict=True)
    ]
    return Box(np.maximum(low, least), np.minimum(high, most), causes)


def _freedom(evidence: Evidence) -> int:
    points = (
        len(evidence.surviving.y)
        if evidence.kind == "imputation"
        else evidence.points(min(evidence.counts))
    )
    return points - len(evidence.study.fitted)


def prior_box(evidence: Evidence, nominal: Nominal, scales: Scales) -> Box:
    """Wide enough to hold all but a millionth of a linear model's posterior."""
    reach = np.clip(stdtrit(_freedom(evidence), 1 - 1e-6), 30, 200)
    return _box(evidence, nominal, reach * scales.errors[: len(nominal.theta)], "the prior's box")


class FittedSurrogate(NamedTuple):
    polynomial: Surrogate
    sign: float  # of the model, if the polynomial is of ln |f|; zero if it is of the output itself
    box: Box
    error: float  # rms, over the noise

    @property
    def summary(self) -> dict[str, float]:
        order, runs = self.polynomial.order, self.polynomial.runs
        return {"order": order, "runs": runs, "error_over_noise": self.error}


def _approximate(
    evidence: Evidence, model: CallbackModel, nominal: Nominal, scales: Scales, box: Box
) -> FittedSurrogate:
    layout, study, p = evidence.layout, evidence.study, len(nominal.theta)
    inputs, rng = len(layout.names), stream(0, "surrogate")
    x = np.vstack([layout.low, layout.high, evidence.bar_inputs, evidence.surviving.x])
    margin = 1e-6 * (np.abs(x).max(axis=0) + (x == 0).all(axis=0)) * (np.ptp(x, axis=0) == 0)
    low, high = (
        np.append(x.min(axis=0) - margin, box.low),
        np.append(x.max(axis=0) + margin, box.high),
    )

    # It is tested where it will be used: over the inputs, and a little beyond the posterior.
    spread = np.linalg.cholesky(nominal.unit_covariance)
    spread *= (2 * scales.errors[:p] / np.linalg.norm(spread, axis=1))[:, None]
    test = rng.uniform(low, high, (TEST_POINTS, len(low)))
    test[:, inputs:] = np.clip(
        nominal.theta + rng.standard_normal((TEST_POINTS, p)) @ spread.T, box.low, box.high
    )

    def outputs(points: Floats) -> Floats:
        result = model.paired(points[:, :inputs], points[:, inputs:].T)
        if not np.isfinite(result).all():
            raise ArithmeticError(f"it is NaN at {points[~np.isfinite(result)][0]}")
        return result

    truth = outputs(test)
    one_sign = study.noise != "lognormal" and abs(np.sign(truth).sum()) == len(truth)
    goal, best = ERROR_SHARE / np.sqrt(evidence.points(max(evidence.counts))), np.inf
    for order in ORDERS:
        if SAMPLES_A_TERM * math.comb(len(low) + order, order) > MOST_RUNS:
            break
        remembered = cache(lambda key: outputs(np.frombuffer(key).reshape(-1, len(low))))
        for sign in (float(np.sign(truth[0])), 0.0) if one_sign else (0.0,):

            def target(points: Floats, sign: float = sign, run: Any = remembered) -> Floats:
                values = run(np.ascontiguousarray(points).tobytes())
                return np.log(np.maximum(sign * values, 1e-300)) if sign else values

            polynomial = build_surrogate(target, low, high, order)
            guess = sign * np.exp(polynomial(test)) if sign else polynomial(test)
            error = (
                float(np.sqrt(np.mean(((guess - truth) / nominal.widths(truth)) ** 2)))
                / scales.noise
            )
            if error <= goal:
                return FittedSurrogate(polynomial, sign, box, error)
            best = min(best, error)
    raise ArithmeticError(
        f"its best polynomial is off by {best:.2g} of the noise, and {goal:.2g} is allowed"
    )


def fit_surrogate(
    evidence: Evidence, model: CallbackModel, nominal: Nominal, scales: Scales
) -> FittedSurrogate:
    """The lowest order that is accurate enough, in the widest box where one is."""
    widest = np.clip(stdtrit(_freedom(evidence), 1 - 1e-4), 7, 14)
    for reach in (widest, 0.6 * widest):
        box = _box(
            evidence, nominal, reach * scales.errors[: len(nominal.theta)], "the surrogate's box"
        )
        try:
            return _approximate(evidence, model, nominal, scales, box)
        except (ArithmeticError, SimulationError) as error:
            cause = error
    advice = "narrow the inputs' range or give `bounds`"
    advice += ", or set `surrogate: false`" if evidence.study.model.python else ""
    raise evidence.study.error(
        "model", f"no surrogate serves within {reach:.0f} standard errors: {cause}; {advice}"
    )
