"""Fits that are entered as what they are not: `python benchmarks/misstated.py [--data DATA]`.

Each fit is simulated, fitted by none of datafree's code, and entered with one misstatement. It is
caught if it is refused, is called unusual, or has a stated range that holds its true band at every
row. `--data` also counts the true fits in that folder that are called unusual.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from helpers import simulated_trials
from helpers.printed_fits import Regression, band_of, fit, model_matrix, study_of, subjects_rows
from helpers.simulated_regressions import random_inputs, simulate
from scipy.special import expit

import datafree
from benchmarks.curves.real import MONTE_CARLO
from benchmarks.regressions.real import ratios

Case = dict[str, Any]  # a `study`, and the true fit's `band`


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


MISSTATEMENTS = (halved_events, late_entry, unread_dispersion, mixed_as_plain)


def with_entry(case: Case, rng: np.random.Generator) -> Case:
    """A fit with late entry, entered rightly in one of three ways."""
    times = case["entry"]
    forms = (
        "unknown",
        {"range": [f"{times.min():.2g}", f"{times.max():.2g}"]},
        {"mean": f"{times.mean():.2g}", "sd": f"{times.std():.2g}"},
    )
    return case | {"study": case["study"] | {"entry": forms[rng.integers(len(forms))]}}


def judged(case: Case) -> dict[str, Any]:
    try:
        result = datafree.infer(case["study"], cores=1)
    except datafree.InputError:
        return {"refused": True}
    if result.verdict != "consistent":
        return {"refused": True}
    is_widened = result.open["widening_by_doubt"] > 1.05
    row = {"refused": False, "unusual": result.unusual, "widened": is_widened}
    if "rows" not in (case.get("band") or {}):
        return row
    order = [result.parameters.index(name) for name in case.get("names", result.parameters)]
    true = 1 / ratios(case, np.array(result.fit_covariance)[np.ix_(order, order)])
    stated = result.open["band_width"]
    held = (stated["low"] <= MONTE_CARLO * true) & (true <= MONTE_CARLO * stated["high"])
    error = np.exp(np.abs(np.log(true)).max()) - 1
    return row | {"holds": held.all(), "rows held": held.mean(), "error": error}


def summary(cases: list[Case]) -> dict[str, str]:
    columns = ["refused", "unusual", "holds", "widened", "rows held", "error"]
    table = pd.DataFrame(map(judged, cases)).reindex(columns=columns).astype(float)
    caught = table[columns[:3]].any(axis=1)
    return {
        "fits": str(len(table)),
        "refused": f"{table.refused.mean():.0%}",
        "unusual": f"{table.unusual.sum() / len(table):.1%}",
        "widened": f"{table.widened.sum() / len(table):.0%}",
        "caught": f"{caught.mean():.0%}",
        "rows held, of the unusual": f"{table['rows held'][table.unusual == 1].mean():.0%}",
        "rows held, of all": f"{table['rows held'].mean():.0%}",
        "band error, of all": f"{table.error.median():.1%}",
        "band error, of the uncaught": f"{table.error[~caught].median():.1%}",
    }


def true_fits(data: Path) -> Iterator[Case]:
    files = [data / "fits" / "fits.json"]
    names = ("regressions", "categories", "survival", "similar")
    for path in files + [data / "regressions" / f"{name}.json" for name in names]:
        for case in json.loads(path.read_text()).values():
            for variant in sorted(case.keys() & {"study", "study_with_more"}):
                yield case | {"study": case[variant]}


def real_mixed_models(data: Path) -> Iterator[Case]:
    """Entered without their groups."""
    for case in json.loads((data / "regressions" / "mixed.json").read_text()).values():
        del case["study"]["groups"]
        for entry in case["study"]["inputs"].values():
            entry.pop("varies", None)
        yield case


def simulated(make: Callable[[np.random.Generator], Case], count: int, seed: int) -> list[Case]:
    """A trial or a table that cannot be fitted is drawn again."""
    rng, cases = np.random.default_rng(seed), list[Case]()
    while len(cases) < count:
        try:
            cases.append(make(rng))
        except (Warning, ValueError):
            continue
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--fits", type=int, default=100, help="of each misstatement")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sets = {make.__name__: simulated(make, options.fits, options.seed) for make in MISSTATEMENTS}
    rng = np.random.default_rng(options.seed)
    sets["late entry, stated"] = [with_entry(case, rng) for case in sets["late_entry"]]
    if options.data:
        sets["real mixed models"] = list(real_mixed_models(options.data))
        sets["true fits"] = list(true_fits(options.data))
    for name, cases in sets.items():
        print(
            name, *(f"{key} {cell}" for key, cell in summary(cases).items()), sep="; ", flush=True
        )


if __name__ == "__main__":
    main()
