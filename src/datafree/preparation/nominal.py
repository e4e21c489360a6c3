"""The nominal fit and its rough uncertainty. Here a model meets its checks."""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.quadrature import EXPONENTIAL, LOGARITHM
from datafree.models.build import coordinate, starting_point
from datafree.models.compiled import Model
from datafree.preparation.curve import fit_curve
from datafree.preparation.evidence import Evidence
from datafree.preparation.summaries import linear_maps, multipliers, prediction_link
from datafree.study.measurements import Bar

NOISE_SHARES = {"additive": 0.0, "lognormal": 0.0, "multiplicative": 1.0, "mixed": 0.5}
# Parameters are alike if their scaled gradients have a singular value below this share.
ALIKE, ALIKE_IF_INTEGRATED = 3e-7, 3e-5


class Nominal(NamedTuple):
    theta: Floats
    level: float  # the typical |f|, by which mixed noise weighs its two parts
    share: float
    unit_covariance: Floats  # of the fit to one typical point with σ = 1

    def widths(self, f: Floats) -> Floats:
        return 1 - self.share + self.share * np.abs(f) / self.level


def user_bounds(evidence: Evidence) -> Floats:
    """(2, p), in the engine's coordinates."""
    entries = evidence.study.fitted.values()
    return np.array([[coordinate(entry, bound) for bound in entry.bounds] for entry in entries]).T


def _table_in_outputs(evidence: Evidence) -> tuple[Floats, Floats]:
    """A table's centres and the sizes of its bars, as the engine's outputs."""

    def relative(bar: Bar) -> float:
        return np.log(bar.low.value) if bar.form == "factor" else 0.0

    y = np.array([bar.y.value for bar in evidence.bars])
    sizes = [
        abs(b.y.value) * relative(b) or (b.low.value + b.high.value) / 2 * (b.form != "factor")
        for b in evidence.bars
    ]
    return (np.log(y), sizes / y) if evidence.study.noise == "lognormal" else (y, np.array(sizes))


def _checked_gradient(evidence: Evidence, model: Model, x: Floats, theta: Floats) -> Floats:
    study, result = evidence.study, model.gradient(x, theta)
    for columns, what in ((slice(0, 1), "is"), (slice(1, None), "has a slope that is")):
        bad = ~np.isfinite(result[:, columns]).all(axis=1)
        if bad.any():
            where = ", ".join(
                f"{name} = {v:.4g}"
                for name, v in zip(evidence.layout.names, x[bad][0], strict=True)
            )
            cause = (
                "NaN, infinite or not positive" if study.noise == "lognormal" else "NaN or infinite"
            )
            raise study.error("model", f"{what} {cause} at {where}, inside the inputs' range")
    return result


def _fit_curve(evidence: Evidence, model: Model, x: Floats, y: Floats, scales: Floats) -> Floats:
    return fit_curve(model, x, y, scales, starting_point(evidence.study), user_bounds(evidence))


def _require_distinct(evidence: Evidence, rows: Floats, threshold: float, where: str) -> None:
    names, sizes = list(evidence.study.fitted), np.linalg.norm(rows, axis=0)
    guessed = any(entry.value is None for entry in evidence.study.fitted.values())
    hint = ". If it should, give nearer guesses" * (
        guessed and bool(evidence.bars or evidence.study.data)
    )
    for name, size in zip(names, sizes, strict=True):
        if size == 0:
            raise evidence.study.error(
                f"parameters.{name}", f"the model does not depend on it {where}{hint}"
            )
    padded = np.vstack([rows / sizes, np.zeros((len(names), len(names)))])
    _, singular, vectors = np.linalg.svd(padded, full_matrices=False)
    flat = np.abs(vectors[singular < threshold * singular[0]])
    if len(flat):
        alike = [name for name, part in zip(names, flat.max(axis=0), strict=True) if part > 0.02]
        raise evidence.study.error(
            "parameters",
            f"the model cannot tell {' and '.join(alike)} apart {where}: a change in one can be"
            f" undone by the others. Fix one with `fixed: true`, or merge them{hint}",
        )


def trial_inputs(evidence: Evidence, points: int) -> Floats:
    """Settings at which to try a model: all the published ones, or about `points` even ones."""
    layout = evidence.layout
    rounds = -(-points // len(layout.settings)) if layout.free.any() else 1
    return layout.even(rounds * len(layout.settings))


def locate(evidence: Evidence, model: Model, slow: bool) -> Nominal:
    study, surviving = evidence.study, evidence.surviving
    theta, share = starting_point(study), NOISE_SHARES[study.noise]
    x = trial_inputs(evidence, 4 * len(theta) + 4 if slow else 2001)
    if evidence.kind == "imputation":
        x = surviving.x
        theta = _fit_curve(evidence, model, x, surviving.y, _scales(surviving.y, share))
    elif evidence.bars:
        y, sizes = _table_in_outputs(evidence)
        scales = _scales(y, share) if evidence.kind == "repeats" else sizes
        if not all(entry.value for entry in study.fitted.values()):
            theta = _fit_curve(evidence, model, evidence.bar_inputs, y, scales)

    terms = _checked_gradient(evidence, model, x, theta)
    f = terms[:, 0]
    if study.noise == "multiplicative" and not ((f > 0).all() or (f < 0).all()):
        raise study.error(
            "noise",
            "multiplicative noise vanishes where the model reaches zero, as it does"
            " in the range; use mixed",
        )
    level = float(np.sqrt(np.mean(f**2))) if study.noise == "mixed" else 1.0
    nominal = Nominal(theta, level or 1.0, share, np.zeros(0))
    rows = terms[:, 1:] / nominal.widths(f)[:, None]
    threshold = ALIKE_IF_INTEGRATED if model.cost_s > 1e-3 else ALIKE
    _require_distinct(evidence, rows, threshold, "over these inputs")
    if evidence.bars and evidence.kind == "summaries":
        located = sorted({row.quantity for row in evidence.summaries})
        slopes = tangents(evidence, model, theta)[located, 1:] / np.linalg.norm(rows, axis=0)
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        _require_distinct(evidence, slopes, threshold, "from the table's rows")
    root = np.linalg.inv(np.linalg.qr(rows / np.sqrt(len(rows)), mode="r"))
    return nominal._replace(unit_covariance=root @ root.T)


def _scales(y: Floats, share: float) -> Floats:
    size = np.abs(y).max() or 1.0
    return (1 - share) * size + share * np.maximum(np.abs(y), 1e-12 * size)


def tangents(evidence: Evidence, model: Model, theta: Floats) -> Floats:
    """(quantities, 1 + p): each parameter and each prediction of the table, and its gradient."""
    own = np.column_stack([theta, np.eye(len(theta))])
    if not evidence.bars:
        return own
    terms = _checked_gradient(evidence, model, evidence.bar_inputs, theta)
    link, f = prediction_link(evidence.study, evidence.bars), terms[:, :1]
    if link == EXPONENTIAL:
        terms = np.hstack([np.exp(f), np.exp(f) * terms[:, 1:]])
    elif link == LOGARITHM:
        if (f <= 0).any():
            raise evidence.study.error("model", "must be positive where a bar is a factor")
        terms = np.hstack([np.log(f), terms[:, 1:] / f])
    return np.vstack([own, terms])


def scatter_ratios(evidence: Evidence, count: int) -> Floats:
    """For bars on data: each bar over the standard deviation of one measurement."""
    spec = evidence.study.error_bars
    assert spec is not None
    if spec.bars == "mean":
        ratios = [
            spec.coverage.multiplier(max(n - 1, 1)) / np.sqrt(n) for n in evidence.repeats(count)
        ]
    else:
        ratios = [spec.coverage.multiplier()] * len(evidence.bars)
    return np.where(evidence.repeats(count) > 1, ratios, 0.0)


class Scales(NamedTuple):
    noise: float  # a typical σ
    errors: Floats  # (quantities,): typical standard errors


def scales(evidence: Evidence, model: Model, nominal: Nominal, count: int) -> Scales:
    p, points = len(nominal.theta), evidence.points(count)
    slopes = tangents(evidence, model, nominal.theta)[:, 1:]
    if evidence.kind == "summaries":
        covariance = nominal.unit_covariance / points
        marginal = np.sqrt(np.einsum("qj,jk,qk->q", slopes, covariance, slopes))
        expected, published = marginal.copy(), np.zeros(len(slopes))
        conditional = {row.quantity for row in evidence.summaries if row.conditional}
        for j in conditional:
            expected[j] = np.linalg.inv(covariance)[j, j] ** -0.5
        numbers = np.array([row.published for row in evidence.summaries])
        factors = multipliers(evidence.study, evidence.summaries, points)
        widths = linear_maps(evidence.summaries, factors)[1]
        if not widths:
            raise evidence.study.error("parameters", "none has a bar; a median alone is no bar")
        for q, combination in widths.items():
            published[q] = combination @ numbers
            if expected[q] == 0:
                raise evidence.study.error(
                    "error_bars",
                    f"row {evidence.bars[q - p].line}: the model has no uncertainty at"
                    " this input, so it cannot have a bar",
                )
        noise = float(np.exp(np.mean([np.log(published[q] / expected[q]) for q in widths])))
        known = [q in widths and q not in conditional for q in range(len(slopes))]
        return Scales(noise, np.where(known, published, noise * marginal))

    if evidence.kind == "repeats":
        (y, sizes), x, repeats = (
            _table_in_outputs(evidence),
            evidence.bar_inputs,
            evidence.repeats(count),
        )
        ratios = scatter_ratios(evidence, count)
        scatter = np.divide(sizes, ratios, out=np.zeros(len(y)), where=ratios > 0)
    else:
        x, y = evidence.surviving
        repeats, scatter, points = np.ones(len(y)), np.zeros(len(y)), len(y)
    f = model.values(x, nominal.theta[:, None])[:, 0]
    squares = (repeats * (y - f) ** 2 + (repeats - 1) * scatter**2) / nominal.widths(f) ** 2
    noise = float(np.sqrt(squares.sum() / (points - p)))
    if not noise > 1e-10 * np.abs(y / nominal.widths(f)).max():
        raise evidence.study.error(
            "data" if evidence.study.data else "error_bars",
            "the points lie exactly on the model, so they have no noise to infer",
        )
    variances = np.einsum("qj,jk,qk->q", slopes, nominal.unit_covariance / points, slopes)
    return Scales(noise, noise * np.sqrt(variances))
