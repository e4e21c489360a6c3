"""What a careful reader could do without datafree: presume one design, and scale it to the bars.

Each function gives two covariances. One has the design's correlations and every published bar. The
other is the design's own covariance times one factor, which suits the bars on average. Where a bar
was not printed, the peer is lent datafree's.
"""

import numpy as np
from scipy.stats import norm

from benchmarks.formulas import linearised
from benchmarks.scorer import Study

SUBJECTS = 20_000
TIMES = 400


def _scaled(name: str, information: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
    whitened = np.linalg.pinv(information * np.outer(errors, errors), rtol=1e-14, hermitian=True)
    covariance, scales = whitened * np.outer(errors, errors), np.diag(whitened) ** -0.5
    return {
        f"{name}, scaled to each bar": covariance * np.outer(scales, scales),
        f"{name}, scaled by one factor": covariance * np.exp(2 * np.log(scales).mean()),
    }


def _independent_inputs(study: Study, is_curve: bool) -> dict[str, np.ndarray]:
    """Each input is normal if it has a mean and an sd, and otherwise even over what it can be."""
    rng, columns = np.random.default_rng(0), {}
    for name, entry in study["inputs"].items():
        if "levels" in entry or "categories" in entry:
            levels = list(entry.get("categories") or entry["levels"])
            counts = (
                [*entry["categories"].values()] if "categories" in entry else entry.get("counts")
            )
            drawn = rng.choice(levels, SUBJECTS, p=counts and np.divide(counts, sum(counts)))
            columns |= {name: drawn} | {f"{name}_{k}": 1.0 * (drawn == k) for k in levels}
        elif "mean" in entry:
            drawn = rng.normal(float(entry["mean"]), float(entry["sd"]), SUBJECTS)
            # A curve may not be defined beyond its range.
            columns[name] = drawn.clip(*entry["range"]) if is_curve else drawn
        else:
            grid = np.linspace(*map(float, entry["range"]), study["points"])
            columns[name] = rng.permutation(np.resize(grid, SUBJECTS))
    return columns


def even_design(study: Study, errors: np.ndarray) -> dict[str, np.ndarray]:
    """A curve's peers, whose points are evenly spaced and equally weighted."""
    _, rows = linearised(study, _independent_inputs(study, is_curve=True), errors)
    return _scaled("an even design", rows.T @ rows, errors)


def independent_inputs(study: Study, errors: np.ndarray) -> dict[str, np.ndarray]:
    """A regression's peers, whose inputs are independent and follow Table 1. Groups are ignored."""
    f, rows = linearised(study, _independent_inputs(study, is_curve=False), errors)
    family = "cox" if study.get("groups", {}).get("matched") else study["family"]
    if family == "least_squares":
        weights = np.ones(len(f))
    elif family == "logistic":
        weights = np.cosh(f / 2) ** -2
    elif family == "probit":
        weights = np.exp(2 * norm.logpdf(f) - norm.logcdf(f) - norm.logsf(f))
    else:
        weights = np.exp(f - f.max())
    if family == "cox":
        rows -= np.average(rows, axis=0, weights=weights)
    return _scaled("independent inputs", rows.T * weights @ rows, errors)


def one_closing_date(study: Study, errors: np.ndarray) -> dict[str, np.ndarray]:
    """A survival curve's peers, in which all are followed until the printed events are expected."""
    inputs = dict(study["inputs"])
    times = np.linspace(0, 2 * inputs.pop("t")["range"][1], TIMES + 1)[1:]
    arms = [({}, study["points"])]
    for name, entry in inputs.items():  # There is one at most.
        arms = [({name: [k]}, n) for k, n in zip(entry["levels"], entry["counts"], strict=True)]
    curves = [(*linearised(study, {"t": times} | arm, errors), size) for arm, size in arms]
    events = sum(size * (1 - alive) for alive, _, size in curves)
    end = max(np.sum(events <= study["fit"]["events"]), 2)

    # A subject fails in one of the periods or outlives them all, so the outcome is multinomial.
    information = 0
    for alive, slopes, size in curves:
        chances = -np.diff(alive[:end], prepend=1, append=0)
        rows = np.diff(slopes[:end], axis=0, prepend=0, append=0)[chances > 0]
        information += size * rows.T / chances[chances > 0] @ rows
    return _scaled("one closing date", information, errors)
