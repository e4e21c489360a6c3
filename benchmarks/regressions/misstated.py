"""Simulated fits that are entered as what they are not, and how often that is caught.

Each is fitted by none of datafree's code. It is caught if it is refused, is called unusual, or has
a stated range that holds its true band at every row. The last set enters late entry rightly.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from helpers import simulated_trials
from helpers.printed_fits import Regression, band_of, fit, model_matrix, study_of, subjects_rows
from helpers.simulated_regressions import random_inputs, simulate
from scipy.special import expit

from benchmarks import command
from benchmarks.scorer import Case, Row, score_fit


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _case(found: Regression, rng: np.random.Generator) -> Case:
    """Half of the tables print more than Table 1 and the slopes' bars."""
    band = band_of(subjects_rows(found, rng), found.covariance)
    return {"study": study_of(found, with_more=bool(rng.integers(2))), "band": band}


def _trial(rng: np.random.Generator, entry_of: Callable[[int], np.ndarray]) -> Case:
    """Those who failed or left before their time of entry are never seen."""
    arms, model = rng.integers(1, 3), rng.choice(list(simulated_trials.CURVES.values()))
    arm = rng.integers(arms, size=int(log_uniform(200, 3000, rng)))
    t, failed = simulated_trials.trial(rng.choice(simulated_trials.PLANS), arm, rng)
    entry = entry_of(len(arm))
    seen = t > entry
    model = str(model) if arms == 2 else str(model).replace(" + b*arm", "")
    with np.errstate(all="ignore"):
        case = simulated_trials.fitted(model, t[seen], failed[seen], arm[seen], entry[seen])
    return case | {"entry": entry[seen]}


def halved_events(rng: np.random.Generator) -> Case:
    """Half are survival fits, and half logistic, Poisson or Cox regressions."""
    if rng.integers(2):
        case = _trial(rng, np.zeros)
    else:
        case = _case(simulate(str(rng.choice(["logistic", "poisson", "cox"])), rng)[0], rng)
    case["study"]["fit"]["events"] //= 2
    return case


def late_entry(rng: np.random.Generator) -> Case:
    """From half of the subjects to all enter late, over a fifth to four fifths of the follow-up."""
    late, latest, shape = rng.uniform(0.5, 1.5), rng.uniform(0.2, 0.8), log_uniform(0.7, 3, rng)
    return _trial(rng, lambda n: (rng.random(n) < late) * latest * rng.beta(shape, 1.5, n))


def unread_dispersion(rng: np.random.Generator) -> Case:
    """A quasi-Poisson fit with a dispersion of 1.5 to 6, entered as a Poisson one."""
    table = random_inputs(int(log_uniform(200, 5000, rng)), rng)
    x = model_matrix(table, "cox").to_numpy()
    f = (x - x.mean(axis=0)) @ (rng.normal(0, 0.25, x.shape[1]) / x.std(axis=0))
    means, excess = np.exp(f + rng.uniform(-1, 1.5)), log_uniform(1.5, 6, rng) - 1
    found = fit("quasi_poisson", table, 1.0 * rng.poisson(rng.gamma(means / excess, excess)))
    return _case(found._replace(family="poisson", statistics={}), rng)


def mixed_as_plain(rng: np.random.Generator) -> Case:
    """A random intercept, in groups of 3 to 20. Some inputs vary only between the groups.

    The fit is by generalised least squares with the true variances, which for a logistic model is
    one step of penalised quasi-likelihood from the truth.
    """
    groups, size = int(log_uniform(20, 200, rng)), int(log_uniform(3, 20, rng))
    family, table = (
        str(rng.choice(["least_squares", "logistic"])),
        random_inputs(groups * size, rng),
    )
    for name in table.columns[rng.random(table.shape[1]) < 0.5]:
        table[name] = np.repeat(table[name].to_numpy()[::size], size)
    matrix = model_matrix(table, family)
    x, correlation = matrix.to_numpy(), rng.uniform(0.1, 0.7)
    slopes = rng.normal(0, 0.25, x.shape[1] - 1) / x[:, 1:].std(axis=0)
    values = np.append(rng.uniform(-1, 0.3) - x[:, 1:].mean(axis=0) @ slopes, slopes)
    is_linear = family == "least_squares"
    variance = correlation / (1 - correlation) * (1 if is_linear else np.pi**2 / 3)
    f = x @ values + np.repeat(rng.normal(0, np.sqrt(variance), groups), size)
    y = f + rng.normal(size=len(f)) if is_linear else 1.0 * (rng.random(len(f)) < expit(f))
    weights = np.ones(len(f)) if is_linear else expit(f) * expit(-f)
    sums = (weights[:, None] * x).reshape(groups, size, -1).sum(axis=1)
    information = x.T * weights @ x - sums.T / (1 / variance + sums[:, 0]) @ sums
    covariance = np.linalg.inv(information)
    values = rng.multivariate_normal(values, covariance)
    statistics = {"residual_sd": 1.0} if is_linear else {}
    return _case(Regression(family, table, y, matrix, values, covariance, statistics), rng)


def half_widths_as_errors(rng: np.random.Generator) -> Case:
    """A survival fit, with the half-widths of its 95% intervals typed as standard errors."""
    case = _trial(rng, np.zeros)
    return case | {"study": simulated_trials.mistyped(case["study"])["half-widths refused"]}


def late_entry_stated(rng: np.random.Generator) -> Case:
    """A fit with late entry, entered rightly in one of three ways."""
    case = late_entry(rng)
    times = case["entry"]
    forms = (
        "unknown",
        {"range": [f"{times.min():.2g}", f"{times.max():.2g}"]},
        {"mean": f"{times.mean():.2g}", "sd": f"{times.std():.2g}"},
    )
    return case | {"study": case["study"] | {"entry": forms[rng.integers(len(forms))]}}


MAKERS = [halved_events, half_widths_as_errors, late_entry, unread_dispersion, mixed_as_plain]
MAKERS += [late_entry_stated]


def score(number: int) -> Iterator[Row]:
    for make in MAKERS:
        rng, case = np.random.default_rng(number), None
        while case is None:
            with suppress(Warning, ValueError):  # What cannot be fitted is drawn again.
                case = make(rng)
        row = next(score_fit(case, case["study"]))
        is_caught = row["verdict"] != "consistent" or row["unusual"]
        is_caught = is_caught or row["in the stated range"] == 1
        yield row | {"set": make.__name__.replace("_", " "), "caught": float(is_caught)}


if __name__ == "__main__":
    command.simulated(__doc__, score, 50)
