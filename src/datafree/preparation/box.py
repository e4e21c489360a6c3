"""The box of the flat prior, and the surrogate that a slow model gets inside it."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from datafree.arrays import Floats
from datafree.errors import SimulationError
from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Experiment, Scales
from datafree.models.callback import CallbackModel
from datafree.models.surrogate import SAMPLES_A_TERM, Surrogate, build_surrogate
from datafree.preparation.nominal import user_bounds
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


def _value_roundings(experiment: Experiment) -> Floats:
    """(p,): how far each fitted value may lie from the printed one."""
    roundings = np.zeros(experiment.criteria.p)
    for row in experiment.criteria.estimates:
        if row.name == "value" and row.quantity < len(roundings):
            roundings[row.quantity] = row.rounding
    return roundings


def _box(experiment: Experiment, nominal: Nominal, half_widths: Floats, cause: str) -> Box:
    half_widths = half_widths + _value_roundings(experiment)
    low, high = nominal.theta - half_widths, nominal.theta + half_widths
    least, most = user_bounds(experiment)
    causes = [
        ("its `bounds`" if lower else cause, "its `bounds`" if upper else cause)
        for lower, upper in zip(least > low, most < high, strict=True)
    ]
    return Box(np.maximum(low, least), np.minimum(high, most), causes)


def _freedom(experiment: Experiment) -> int:
    return experiment.freedom(int(experiment.counts.counts[0]))


def prior_box(experiment: Experiment, nominal: Nominal, scales: Scales) -> Box:
    """Wide enough to hold all but a millionth of a linear model's posterior."""
    reach = np.clip(stdtrit(_freedom(experiment), 1 - 1e-6), 30, 200)
    return _box(experiment, nominal, reach * scales.errors[: len(nominal.theta)], "the prior's box")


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
    experiment: Experiment, model: CallbackModel, nominal: Nominal, scales: Scales, box: Box
) -> FittedSurrogate:
    layout, p = experiment.layout, len(nominal.theta)
    inputs, rng = len(layout.names), stream(0, "surrogate")
    reach = np.array([each.reach for each in layout.inputs]).T
    x = np.vstack([reach, experiment.bar_inputs, experiment.surviving.x])
    margin = 1e-6 * (np.abs(x).max(axis=0) + (x == 0).all(axis=0)) * (np.ptp(x, axis=0) == 0)
    low, high = (
        np.append(x.min(axis=0) - margin, box.low),
        np.append(x.max(axis=0) + margin, box.high),
    )

    # It is tested where it will be used: over the inputs, and a little beyond the posterior.
    spread = nominal.unit_root.copy()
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
    one_sign = not nominal.noise.in_logarithm and abs(np.sign(truth).sum()) == len(truth)
    goal, best = ERROR_SHARE / np.sqrt(experiment.points(experiment.counts.counts[-1])), np.inf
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
                float(
                    np.sqrt(
                        np.mean(((guess - truth) / nominal.widths(test[:, :inputs], truth)) ** 2)
                    )
                )
                / scales.noise
            )
            if error <= goal:
                return FittedSurrogate(polynomial, sign, box, error)
            best = min(best, error)
    raise ArithmeticError(
        f"its best polynomial is off by {best:.2g} of the noise, and {goal:.2g} is allowed"
    )


def fit_surrogate(
    experiment: Experiment, model: CallbackModel, nominal: Nominal, scales: Scales
) -> FittedSurrogate:
    """The lowest order that is accurate enough, in the widest box where one is."""
    widest = np.clip(stdtrit(_freedom(experiment), 1 - 1e-4), 7, 14)
    for reach in (widest, 0.6 * widest):
        box = _box(
            experiment, nominal, reach * scales.errors[: len(nominal.theta)], "the surrogate's box"
        )
        try:
            return _approximate(experiment, model, nominal, scales, box)
        except (ArithmeticError, SimulationError) as error:
            cause = error
    advice = "narrow the inputs' range or give `bounds`"
    advice += ", or set `surrogate: false`" if experiment.study.model.python else ""
    raise experiment.study.error(
        "model", f"no surrogate serves within {reach:.0f} standard errors: {cause}; {advice}"
    )
