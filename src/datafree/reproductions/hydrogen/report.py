"""Every case's bands as one table, four figures and a page."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from datafree.kinetics.propagation.control_variate import TAIL
from datafree.kinetics.propagation.report import draw_budget
from datafree.kinetics.propagation.results import Delays, PredictedState
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.series_plots import column
from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    SERIES,
    Style,
    figure_legend,
    new_figure,
    plain_log_ticks,
)
from datafree.reproductions.captions import captions
from datafree.reproductions.hydrogen.cases import CASES, CONTRASTS, OBSERVED, abscissa, experiments
from datafree.reproductions.hydrogen.settings import HydrogenSettings
from datafree.reproductions.hydrogen.simulation import RateBand, plan_of, rate_bands
from datafree.results.page import embedded, write_page
from datafree.support.arrays import Floats
from datafree.support.files import write_csv
from datafree.support.provenance import provenance

TEMPERATURES_K = np.linspace(850, 2900, 83)
BAND_KEYS = ("low", "median", "high", "sd_ln", "first_order_sd_ln", "failed")
MOST_LEADING = 4
Recovered = tuple[list[PredictedState], Floats]  # constrained bands, and the true delays


class CaseStudy(NamedTuple):
    """All that the figures and the page show. The first three fields are by what was observed."""

    x: dict[str, list[float]]
    states: dict[str, dict[str, list[PredictedState]]]  # then by case
    leading: dict[str, list[tuple[str, float]]]
    runs: int
    failures: Counter[str]
    rates: dict[str, RateBand]
    recovery: Recovered


def _leading(results: list[Delays]) -> list[tuple[str, float]]:
    """The few reactions that contribute most to the variance of the predictions, largest first.

    Each comes with the largest fraction of the variance that it explains in any simulation case.
    """
    largest: dict[str, float] = defaultdict(float)
    for each in (each for result in results for each in result.reactions):
        largest[each.reaction] = max(largest[each.reaction], each.largest_share)
    return sorted(largest.items(), key=lambda pair: -pair[1])[:MOST_LEADING]


def _band_rows(study: CaseStudy) -> Iterator[list[object]]:
    """The rows of `bands.csv`, which lists the band of every simulated delay and flame speed.

    There is one for each observable, set of assumptions about the rates, and initial state.
    """
    for observed, cases in study.states.items():
        for case, states in cases.items():
            for x, state in zip(study.x[observed], states, strict=True):
                band = state.joint
                ratio = x if observed == "flames" else 1
                numbers = [*(getattr(band, key) for key in BAND_KEYS), band.monte_carlo_error.sd_ln]
                yield [observed, case, state.temperature_k, ratio, state.published, *numbers]


def gather(
    settings: HydrogenSettings,
    outcomes: list[RateRow],
    results: dict[tuple[str, str], list[Delays]],
    recovery: Recovered,
) -> CaseStudy:
    """Collect the hydrogen case study's results into the one record that its report is made from.

    `results` is keyed by the observable and by the set of assumptions about the rates.
    """
    every = [result for each in results.values() for result in each]
    ignition = experiments("ignition", settings.hydrogen)[0]
    plan = plan_of(outcomes, CASES["laboratories"], ignition, settings.seed)
    return CaseStudy(
        x={observed: abscissa(observed, settings.hydrogen) for observed in OBSERVED},
        states={
            observed: {
                case: [state for result in results[observed, case] for state in result.states]
                for case in CASES
            }
            for observed in OBSERVED
        },
        leading={observed: _leading(results[observed, "whole"]) for observed in OBSERVED},
        runs=sum(result.integrations for result in every),
        failures=sum((Counter(result.failures) for result in every), Counter[str]()),
        rates=rate_bands(plan, TEMPERATURES_K),
        recovery=recovery,
    )


def write_bands(path: Path, study: CaseStudy) -> None:
    """Write the band of every simulated ignition delay and flame speed to a CSV file."""
    header = ("observed", "case", "T_K", "equivalence_ratio", "central", *BAND_KEYS, "sd_ln_error")
    write_csv(path, header, _band_rows(study))


ACROSS = {"ignition": "initial temperature (K)", "flames": "equivalence ratio"}
SPREAD_OF = {"ignition": "sd of ln(ignition delay)", "flames": "sd of ln(flame speed)"}


def rates(study: CaseStudy) -> Figure:
    """Plot each laboratory's fit of a rate, and the band that they give together."""
    kelvin, reactions = TEMPERATURES_K, study.rates
    figure, grid = new_figure(1, len(reactions), (PAGE_INCHES, 3.0))
    for axes, (name, found) in zip(grid, reactions.items(), strict=True):
        low, median, high = np.exp(found.band)
        axes.fill_between(kelvin, low, high, color=GREY, alpha=0.25, lw=0, label="combined")
        axes.plot(kelvin, median, color="black", linewidth=0.8)
        for style, (source, (own_k, ln_ratio, sd)) in zip(SERIES, found.fits.items(), strict=False):
            edges = np.exp(ln_ratio + np.outer([-1, 1], norm.isf(TAIL) * sd))
            axes.fill_between(own_k, *edges, color=style["color"], alpha=0.3, lw=0)
            axes.plot(own_k, np.exp(ln_ratio), label=source, **style)
        axes.set(title=name.replace("<=>", "⇌"), xlabel="temperature (K)")
        axes.set_ylabel("$k$ ÷ the mechanism's own")
        axes.legend(loc="upper center", ncols=2)
        axes.set_ylim(top=axes.get_ylim()[1] + 0.2 * np.ptp(axes.get_ylim()))
    return figure


def correlations(study: CaseStudy) -> Figure:
    """Plot how each kind of correlation in the rates changes the predictions' uncertainty.

    A panel has the sd of the log ignition delay or flame speed, with and without that correlation.
    """
    figure, grid = new_figure(2, len(CONTRASTS), (PAGE_INCHES, 5.0), sharey="row")
    styles: list[Style] = [
        {"color": BLUE, "linestyle": ":", "marker": "o", "markerfacecolor": "white"},
        {"color": RED, "linestyle": "-", "marker": "s"},
    ]
    for row, observed in zip(grid, OBSERVED, strict=True):
        for axes, (title, pair) in zip(row, CONTRASTS.items(), strict=True):
            for case, style in zip(pair, styles, strict=True):
                states = study.states[observed][case]
                errors = column(states, "joint.monte_carlo_error.sd_ln")
                sd, label = column(states, "joint.sd_ln"), CASES[case].label
                axes.errorbar(study.x[observed], sd, errors, label=label, ms=3, **style)
            axes.set(xlabel=ACROSS[observed], yscale="log")
            if observed == OBSERVED[0]:
                axes.legend(title=title, loc="lower center", bbox_to_anchor=(0.5, 1))
        row[0].set_ylabel(SPREAD_OF[observed])
        plain_log_ticks(row[0].yaxis)
    return figure


def bands(study: CaseStudy) -> Figure:
    """Plot the bands of hydrogen's ignition delay and flame speed, and what causes their width.

    The left panels compare the band with every reaction uncertain to that from the fits'
    covariances alone. The right panels divide the variance of the first among the reactions.
    """
    figure, grid = new_figure(2, 2, (PAGE_INCHES, 5.2))
    units = {"ignition": ("ignition delay (ms)", 1e-3), "flames": ("flame speed (m/s)", 1.0)}
    for (axes, budget), observed in zip(grid, OBSERVED, strict=True):
        x, cases = study.x[observed], study.states[observed]
        label, unit = units[observed]
        for case, color, alpha in (("whole", RED, 0.3), ("precision", BLUE, 0.9)):
            ends = (column(cases[case], f"joint.{end}") / unit for end in ("low", "high"))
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


def constrained(study: CaseStudy) -> Figure:
    """Plot how constraining the mechanism changes the band of predicted ignition delays in air.

    The constraints are delays in argon that were simulated from known true rates. The bands before
    and after are both divided by the true delay.
    """
    states, truths = study.recovery
    figure, axes = new_figure(size=(4.5, 3.0))
    for name, label, color in (("prior", "prior", GREY), ("joint", "constrained", RED)):
        ends = (column(states, f"{name}.{end}") / truths for end in ("low", "high"))
        axes.fill_between(study.x["ignition"], *ends, color=color, alpha=0.4, lw=0, label=label)
    axes.axhline(1, color="black", linewidth=0.8, label="the truth")
    axes.set(xlabel=ACROSS["ignition"], ylabel="ignition delay ÷ the true one", yscale="log")
    plain_log_ticks(axes.yaxis)
    axes.legend(title="5% to 95%")
    return figure


def _ratio_range(cases: dict[str, list[PredictedState]], without: str, with_it: str) -> list[float]:
    """The least and greatest factor by which a change of assumptions widens a prediction's sd.

    The factor is the sd of the log prediction under the assumptions named `with_it`, divided by
    that under `without`, at each initial state. The list is empty if no factor is finite.
    """
    below, above = (column(cases[each], "joint.sd_ln") for each in (without, with_it))
    ratios = (above / below)[np.isfinite(above / below)]
    return [ratios.min(), ratios.max()] if len(ratios) else []


def is_resolved(cases: dict[str, list[PredictedState]], without: str, with_it: str) -> bool:
    """Whether two sets of assumptions give predictions whose sds differ beyond Monte Carlo error.

    `without` and `with_it` name the sets. A difference at any initial state counts. The errors are
    taken as independent, and the test is at 5%, with Bonferroni's correction over the states.
    """
    below, above = (column(cases[each], "joint.sd_ln") for each in (without, with_it))
    errors = [column(cases[each], "joint.monte_carlo_error.sd_ln") for each in (without, with_it)]
    return bool((np.abs(above - below) > norm.isf(0.025 / len(below)) * np.hypot(*errors)).any())


def write_report(
    settings: HydrogenSettings, study: CaseStudy, picture_files: list[Path], report_file: Path
) -> None:
    """Write the hydrogen case study's HTML report, with its figures.

    It tells by how much each kind of correlation in the rates changes the predictions' widths.
    """
    states = study.states
    write_page(
        report_file,
        Path(__file__).with_name("hydrogen.html"),
        pictures={picture.stem: embedded(picture) for picture in picture_files},
        captions=captions("hydrogen", settings),
        ratios={
            observed: {name: _ratio_range(cases, *pair) for name, pair in CONTRASTS.items()}
            for observed, cases in states.items()
        },
        resolved={
            observed: {name: is_resolved(cases, *pair) for name, pair in CONTRASTS.items()}
            for observed, cases in states.items()
        },
        widening={each: _ratio_range(states[each], "precision", "whole") for each in states},
        leading=study.leading,
        runs=study.runs,
        failures=study.failures,
        provenance=provenance(settings.model_dump(mode="json")),
    )
