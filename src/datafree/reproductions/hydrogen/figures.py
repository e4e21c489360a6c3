"""The case study's figures. Each is a function of what `steps/gather.py` stores."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from datafree.kinetics.propagation.report import column, draw_budget
from datafree.kinetics.propagation.summary import TAIL
from datafree.reproductions.hydrogen.cases import CASES, CONTRASTS, OBSERVED
from datafree.results.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    SERIES,
    figure_legend,
    new_figure,
    plain_log_ticks,
)

ACROSS = {"ignition": "initial temperature (K)", "flames": "equivalence ratio"}
SPREAD_OF = {"ignition": "sd of ln(ignition delay)", "flames": "sd of ln(flame speed)"}


def rates(study: dict[str, Any]) -> Figure:
    """Each laboratory's fit, and what they give together."""
    kelvin, reactions = study["temperatures_k"], study["rates"]
    figure, grid = new_figure(1, len(reactions), (PAGE_INCHES, 3.0))
    for axes, (name, found) in zip(grid, reactions.items(), strict=True):
        low, median, high = np.exp(found["band"])
        axes.fill_between(kelvin, low, high, color=GREY, alpha=0.25, lw=0, label="combined")
        axes.plot(kelvin, median, color="black", linewidth=0.8)
        for style, (source, (own_k, ln_ratio, sd)) in zip(
            SERIES, found["fits"].items(), strict=False
        ):
            edges = np.exp(ln_ratio + np.outer([-1, 1], norm.isf(TAIL) * sd))
            axes.fill_between(own_k, *edges, color=style["color"], alpha=0.3, lw=0)
            axes.plot(own_k, np.exp(ln_ratio), label=source, **style)
        axes.set(title=name.replace("<=>", "⇌"), xlabel="temperature (K)")
        axes.set_ylabel("$k$ ÷ the mechanism's own")
        axes.legend(loc="upper center", ncols=2)
        axes.set_ylim(top=axes.get_ylim()[1] + 0.2 * np.ptp(axes.get_ylim()))
    return figure


def correlations(study: dict[str, Any]) -> Figure:
    """The width of each prediction, with and without each kind of correlation."""
    figure, grid = new_figure(2, len(CONTRASTS), (PAGE_INCHES, 5.0), sharey="row")
    styles: list[dict[str, Any]] = [
        {"color": BLUE, "linestyle": ":", "marker": "o", "markerfacecolor": "white"},
        {"color": RED, "linestyle": "-", "marker": "s"},
    ]
    for row, observed in zip(grid, OBSERVED, strict=True):
        for axes, (title, pair) in zip(row, CONTRASTS.items(), strict=True):
            for case, style in zip(pair, styles, strict=True):
                bands = [state["joint"] for state in study["states"][observed][case]]
                errors = column([band["monte_carlo_error"] for band in bands], "sd_ln")
                sd, label = column(bands, "sd_ln"), CASES[case].label
                axes.errorbar(study["x"][observed], sd, errors, label=label, ms=3, **style)
            axes.set(xlabel=ACROSS[observed], yscale="log")
            if observed == OBSERVED[0]:
                axes.legend(title=title, loc="lower center", bbox_to_anchor=(0.5, 1))
        row[0].set_ylabel(SPREAD_OF[observed])
        plain_log_ticks(row[0].yaxis)
    return figure


def bands(study: dict[str, Any]) -> Figure:
    """The whole band beside that of the fits' precision, and the whole band's budget."""
    figure, grid = new_figure(2, 2, (PAGE_INCHES, 5.2))
    units = {"ignition": ("ignition delay (ms)", 1e-3), "flames": ("flame speed (m/s)", 1.0)}
    for (axes, budget), observed in zip(grid, OBSERVED, strict=True):
        x, cases, (label, unit) = study["x"][observed], study["states"][observed], units[observed]
        for case, color, alpha in (("whole", RED, 0.3), ("precision", BLUE, 0.9)):
            ends = (
                column([s["joint"] for s in cases[case]], end) / unit for end in ("low", "high")
            )
            axes.fill_between(x, *ends, color=color, alpha=alpha, lw=0, label=CASES[case].label)
        own = column(cases["whole"], "original") / unit
        axes.plot(x, own, "kx", label="mechanism's own rates")
        axes.set(xlabel=ACROSS[observed], ylabel=label)
        draw_budget(budget, [f"{each:g}" for each in x], cases["whole"], most_labels=7)
        budget.set_xlabel(ACROSS[observed])
    grid[0, 0].set_yscale("log")
    plain_log_ticks(grid[0, 0].yaxis)
    grid[0, 0].legend(title="5% to 95%")
    figure_legend(figure, grid[0, 1], loc="outside upper right")
    return figure
