"""Fit and score the laboratories' prior for rates.

DATA holds `rates/published_arrhenius.csv`. Each paper on a reaction that has several is left
out in turn, and its ln k is predicted from the others. The prior that a reaction is scored with is
the best of a grid on all the other reactions of its kind.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

import datafree
from benchmarks import command
from benchmarks.scorer import show
from datafree.combine.systematic_errors import SystematicErrorPrior
from datafree.kinetics.chemistry.channels import EquationParser, RatePart
from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.propagation.rate_distributions import (
    LABORATORIES,
    CombinedRows,
    laboratory_errors,
)
from datafree.kinetics.propagation.rate_perturbations import Determination
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

GRID = [
    replace(LABORATORIES.exchange, low=low, high=high, tilt=tilt)
    for low, high, tilt in product((0.05, 0.1), (0.2, 0.3, 0.5, 0.8), (0.4, 0.7, 1.0))
]
DRAWS = 2000
# Smooths the predictive density, which is known only through draws. Intervals do not use it.
KERNEL = 0.03


def rival_determinations(table: Path) -> dict[str, list[Determination]]:
    """The rows of each reaction that has several papers, without repeats."""
    parser, by_reaction = EquationParser([]), defaultdict(dict)
    for outcome in datafree.infer_rates(table, "2 sigma").rows:
        if curve := outcome.rate:
            plain = curve.to_plain @ curve.centre + [np.log(curve.a_to_si), 0, 0]
            key = parser.parse(outcome.reaction), curve.order
            by_reaction[key][tuple(plain.round(3))] = Determination(outcome, RatePart(0), plain)
    groups = [list(determinations.values()) for determinations in by_reaction.values()]
    return {g[0].table_row.reaction: g for g in groups if len({c.laboratory for c in g}) > 1}


def temperatures_k(determination: Determination, others: list[Determination]) -> Floats:
    """The ends and the middle of the range that it shares with the others, or else of its own."""
    own, curves = determination.band.curve, [other.band.curve for other in others]
    low = max(own.t_min, min(curve.t_min for curve in curves))
    high = min(own.t_max, max(curve.t_max for curve in curves))
    return np.linspace(low, high, 3) if low < high else own.temperatures_k(3)


def left_out(
    determinations: list[Determination], prior: SystematicErrorPrior | None
) -> Iterator[dict[str, object]]:
    """For each paper's first row: where its ln k lies in the others' prediction of it."""
    for paper in dict.fromkeys(each.laboratory for each in determinations):
        determination = next(each for each in determinations if each.laboratory == paper)
        others = [each for each in determinations if each.laboratory != paper]
        group = CombinedRows(others, "joint", prior, 0, DRAWS)
        predicted = group.draws(DRAWS)[:, 0]
        if prior:
            errors = laboratory_errors(
                determination, prior, group.scales, stream(0, "left out", determination.row)
            )
            predicted = predicted + errors
        kelvin = temperatures_k(determination, others)
        misses = (determination.perturbation - predicted) @ arrhenius_basis(kelvin).T
        sd = determination.band.sd_ln_k(kelvin)
        rank = norm.cdf(misses / sd).mean(axis=0)[1]
        densities = norm.pdf(misses, scale=np.hypot(sd, KERNEL)).mean(axis=0)
        yield {"rank": rank, "score": np.log(densities + 1 / DRAWS).mean()}


def scores(
    groups: dict[str, list[Determination]], prior: SystematicErrorPrior | None
) -> pd.DataFrame:
    return pd.DataFrame(
        case | {"reaction": name} for name in groups for case in left_out(groups[name], prior)
    )


def inside(cases: pd.DataFrame) -> list[float]:
    """The fractions of papers inside the central 90% and 50%, in the middle of their ranges."""
    return [np.mean(np.abs(cases["rank"] - 0.5) < level / 2) for level in (0.9, 0.5)]


def with_covariance(groups: dict[str, list[Determination]]) -> dict[str, list[Determination]]:
    kept = {
        name: [each for each in group if each.table_row.joint] for name, group in groups.items()
    }
    return {name: each for name, each in kept.items() if len({c.laboratory for c in each}) > 1}


def main() -> None:
    data = command.data_folder(__doc__)
    every_row = rival_determinations(data / "rates" / "published_arrhenius.csv")
    fitted = with_covariance(every_row)
    tables = [scores(fitted, prior) for prior in GRID]
    totals = pd.concat([table.groupby("reaction").score.sum() for table in tables], axis=1)
    totals.columns = range(len(GRID))
    kinds = pd.Series({name: fitted[name][0].kind for name in totals.index})
    for kind, own in totals.groupby(kinds):
        for index, total in own.sum().nlargest(3).items():
            print(f"{kind}, {len(own)} reactions: log score {total:.1f} for {GRID[index]}")

    def best_without(name: str, kind: str) -> SystematicErrorPrior:
        return GRID[totals[kinds == kind].drop(name, errors="ignore").sum().idxmax()]

    for label, groups in (("rows with a covariance", fitted), ("all rows", every_row)):
        held_out = [scores({n: g}, best_without(n, g[0].kind)) for n, g in groups.items()]
        tables = {"none": scores(groups, None), "fitted to other reactions": pd.concat(held_out)}
        rows = ([name, len(cases), *inside(cases)] for name, cases in tables.items())
        show(label, ["laboratories' errors", "papers", "inside 90%", "inside 50%"], rows)


if __name__ == "__main__":
    main()
