"""Each number and quantitative claim of the paper, beside what this run gave, on one page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions import Results, Settings
from datafree.reproductions.claims import (
    Agreement,
    Claim,
    agrees_if,
    agrees_within,
    write_claims,
)
from datafree.reproductions.paper.convergence import DivergenceTable, Slopes
from datafree.reproductions.paper.pools import ThinnedPaths
from datafree.reproductions.paper.reference import ReferencePosterior
from datafree.reproductions.paper.studies import PARAMETERS
from datafree.results.page import embedded, write_page
from datafree.support.arrays import Floats
from datafree.support.moments import describe, gaussian_divergence
from datafree.support.provenance import provenance

# As printed in §2.2, §4 and Table 1.
PRINTED = {
    "mean": (32.17, 10.73),
    "sd": (0.58, 0.031),
    "5% quantile": (31.22, 10.68),
    "95% quantile": (33.09, 10.78),
}
SURROGATE_ERROR = 6e-4
RATES = {4: (-1.56, -1.05), 8: (-1.09, -0.90), 16: (-0.95, -0.84), 32: (-1.12, -1.00)}
STARS = ("", "*")  # mark the two directions of the divergence
PRINTED_POINTS = 11
POWER_TOLERANCE = 0.2  # on the power of k by which D falls, be it a slope or γ
BATCHES = 20  # of the reference chain, whose means give its Monte Carlo error


def of_reference(reference: ReferencePosterior) -> Iterator[Claim]:
    summary, kept = reference.summary, reference.chain[reference.burn_in :]
    ours = (
        summary["mean"],
        summary["sd"],
        summary["quantiles"]["0.05"],
        summary["quantiles"]["0.95"],
    )
    for (what, printed), values in zip(PRINTED.items(), ours, strict=True):
        for name, theirs, value, sd in zip(PARAMETERS, printed, values, PRINTED["sd"], strict=True):
            # Another draw of the data's noise moves a mean or a quantile by about one sd.
            fraction, draw_error = 0.25, sd
            if what == "sd":
                fraction, draw_error = 0.1, sd / np.sqrt(2 * (PRINTED_POINTS - 2))
            yield Claim(
                "§2.2",
                f"reference {what} of {name}",
                f"{theirs:g}",
                f"{value:.5g}",
                f"within {fraction:g} of the printed sd, allowing for the unknown noise draw",
                agrees_within(value - theirs, fraction * sd, np.sqrt(2) * draw_error),
            )

    correlation = summary["correlation"][0, 1]
    yield Claim(
        "Fig. 4",
        "lnA and lnE are strongly correlated",
        "a very narrow ridge",
        f"{correlation:.4f}",
        "above 0.99",
        agrees_if(correlation > 0.99),
    )

    exact = describe(reference.ridges[0].theta.reshape(2, -1), reference.masses[0].ravel(), ())
    terms = np.hstack([kept[:, :2], (kept[:, :2] - exact["mean"]) ** 2])
    batches = np.array([part.mean(axis=0) for part in np.array_split(terms, BATCHES)])
    errors = batches.std(axis=0, ddof=1) / np.sqrt(BATCHES)
    worst = np.abs((batches.mean(axis=0) - [*exact["mean"], *exact["sd"] ** 2]) / errors).max()
    is_sharp = (4 * errors <= 0.25 * np.append(exact["sd"], exact["sd"] ** 2)).all()
    ours_text = f"means and variances within {worst:.1f} Monte Carlo errors of quadrature"
    yield Claim(
        "Fig. 2",
        "the adaptive chain estimates the posterior reliably",
        "good mixing",
        ours_text,
        "within 4, where 4 are at most a quarter of the sd or the variance",
        # A chain that mixes badly has errors so large that it would always pass.
        agrees_if(worst < 4, can_fail=is_sharp),
    )

    low, high = reference.box
    margin = (np.minimum(kept[:, :2] - low, high - kept[:, :2]) / summary["sd"]).min()
    yield Claim(
        "§2.2",
        "the prior's bounds on lnA and lnE do not touch the chain",
        "no impact",
        f"it stays {margin:.1f} sd inside",
        "more than 1 sd",
        agrees_if(margin > 1),
    )

    misfit = np.sqrt(np.mean(np.log(reference.fitted_s / reference.data.detailed_s) ** 2))
    noise = summary["noise"]["mean"][0]
    yield Claim(
        "Fig. 5",
        "the one-step model fits the detailed one",
        "a good fit",
        f"rms difference {misfit:.1%}",
        f"below the noise, {noise:.1%}",
        agrees_if(misfit < noise),
    )


def of_surrogate(test: Results) -> Iterator[Claim]:
    error = test["relative_rms"]
    yield Claim(
        "§4",
        "the surrogate's relative rms error",
        f"{SURROGATE_ERROR:.2%}",
        f"{error:.5%}",
        "no larger",
        agrees_if(error <= SURROGATE_ERROR),
    )


def of_chains(
    reference: ReferencePosterior, paths: ThinnedPaths, log_noise_bounds: list[float]
) -> Iterator[Claim]:
    least, most = paths.log_noise_range
    margin = min(least - log_noise_bounds[0], log_noise_bounds[1] - most)
    yield Claim(
        "§4",
        "ln σ_d never reaches its prior's bounds",
        "never",
        f"from {least:.2f} to {most:.2f}",
        "0.5 clear of both",
        agrees_if(margin > 0.5),
    )

    kept = paths.log_weights[:, paths.weight_steps > paths.burn_in]
    if kept.shape[1] > 1:
        early, late = (half.mean() for half in np.array_split(kept, 2, axis=1))
        drift = (late - early) / kept.std()
        yield Claim(
            "Fig. 9",
            "the data's weight is stationary after burn-in",
            "typical after 500 steps",
            f"it drifts by {abs(drift):.2f} sd",
            "below 0.2 sd",
            agrees_if(abs(drift) < 0.2),
        )

    nominal = np.interp(paths.kelvin, reference.data.kelvin, np.log(reference.fitted_s))
    near = np.mean(np.abs(np.log(paths.delays_s) - nominal) < np.log(2))
    yield Claim(
        "Figs. 8, 10",
        "the data cluster around the nominal model",
        "well clustered",
        f"{near:.1%} within a factor of 2",
        "above 95%",
        agrees_if(near > 0.95),
    )

    offsets = (paths.summaries.mean(axis=(0, 1)) - paths.published) / np.repeat(
        reference.summary["sd"], 3
    )
    worst = np.abs(offsets).max()
    yield Claim(
        "Fig. 11",
        "the data sets' means and quantiles match the given ones",
        "general agreement",
        f"off by up to {worst:.2f} sd on average",
        "below 0.5 sd",
        agrees_if(worst < 0.5),
    )


def _between(first: Results, second: Results) -> float:
    return gaussian_divergence(
        first["covariance"], second["covariance"], first["mean"] - second["mean"]
    )


def of_pools(reference: ReferencePosterior, pools: Results) -> Iterator[Claim]:
    chains = max(pools["chains"])
    whole = pools["chains"][chains]
    correlation, divergence = whole["correlation"][0, 1], whole["from_reference"]
    yield Claim(
        "Fig. 13",
        "the pool recovers the correlation",
        "the same ridge",
        f"{correlation:.4f}",
        "above 0.99",
        agrees_if(correlation > 0.99),
    )
    yield Claim(
        "Fig. 13",
        "the pool is very close to the reference",
        "very close",
        f"KL(reference ‖ pool) = {divergence:.3f}",
        "below 0.3",
        agrees_if(divergence < 0.3),
    )
    ratios = whole["sd"] / reference.summary["sd"]
    yield Claim(
        "Fig. 16",
        "the pool's marginals differ little from the reference's",
        "minor differences",
        "sd {:.2f} and {:.2f} times the reference's".format(*ratios),
        "within 10%",
        agrees_if(np.abs(ratios - 1).max() < 0.1),
    )

    single = np.median([_between(each, whole) for each in pools["single_sets"]])
    yield Claim(
        "Fig. 12",
        "one data set already gives the pool",
        "very little change",
        f"KL(one set ‖ all) = {single:.3f}, the median over the chains",
        "below 0.3",
        agrees_if(single < 0.3),
    )
    scatter = (
        np.std([pool["mean"] for pool in pools["single_chains"].values()], axis=0) / whole["sd"]
    )
    yield Claim(
        "Fig. 15",
        "the chains' pools scatter little",
        "relatively small",
        f"means scatter by {scatter.max():.3f} sd",
        "below 0.2 sd",
        agrees_if(scatter.max() < 0.2, can_fail=chains > 1),
    )
    if 5 in pools["chains"]:
        five = _between(pools["chains"][5], whole)
        yield Claim(
            "Fig. 16",
            "the pool changes little past five chains",
            "very little change",
            f"KL(five ‖ all) = {five:.4f}",
            "below 0.05",
            # The five are among all, so they must not be most of them.
            agrees_if(five < 0.05, can_fail=chains >= 10),
        )


def of_counts(studies: list[Results]) -> Iterator[Claim]:
    """`studies` come in rising order of their points."""
    if len(studies) < 2:
        return
    where = f"N = {', '.join(str(study['points']) for study in studies)}"

    def listed(values: Any) -> str:
        return f"{', '.join(f'{value:.2f}' for value in values)} for {where}"

    worst = max(_between(first, second) for first in studies for second in studies)
    ours = f"KL up to {worst:.2f}; sd of lnA {listed(study['sd'][0] for study in studies)}"
    yield Claim(
        "§4",
        "N has a negligible effect on the pool of (lnA, lnE)",
        "negligible",
        ours,
        "KL below 0.1 between any two",
        agrees_if(worst < 0.1),
    )
    widths = [study["log_noise"]["sd"][0] for study in studies]
    yield Claim(
        "§4",
        "the pool of ln σ narrows as N grows",
        "narrower",
        f"sd {listed(widths)}",
        "it falls",
        agrees_if(all(np.diff(widths) < 0)),
    )
    middles = [study["log_noise"]["quantiles"]["0.5"][0] for study in studies]
    yield Claim(
        "§4",
        "the pool of ln σ moves lower as N grows",
        "lower",
        f"median {listed(middles)}",
        "it falls",
        agrees_if(all(np.diff(middles) < 0)),
    )


def _with_error(value: float, error: float, digits: int) -> str:
    """A number and its standard error as text, such as −1.09 ± 0.22."""
    text = f"{value:.{digits}f}".replace("-", "−")
    return f"{text} ± {error:.{digits}f}" if np.isfinite(error) else f"{text}, error unbounded"


def _rate_text(rate: float, error: float) -> str:
    """The paper's γ as the report shows it. Eq. 24 has no solution where D does not fall."""
    return _with_error(rate, error, 2) if np.isfinite(rate) else "no solution"


def falls_as_one_over_k(slopes: Slopes, direction: int) -> Claim:
    """Judge the claim that the divergence falls as 1/k, for D (`direction` 0) or D* (1).

    The mean of the slopes must agree with −1, and no single slope may differ from it.
    """
    values, errors = slopes.values[direction], slopes.errors[direction]
    mean, mean_error = slopes.overall().values[direction], slopes.overall().errors[direction]
    verdict = agrees_within(mean + 1, POWER_TOLERANCE, mean_error)
    for value, error in zip(values, errors, strict=True):
        if agrees_within(value + 1, POWER_TOLERANCE, error) == Agreement.NO:
            verdict = Agreement.NO
    each = ", ".join(f"{value:.2f}" for value in values).replace("-", "−")
    return Claim(
        source="Fig. 17",
        claim=f"D{STARS[direction]}_k falls as 1/k",
        published="slope near −1",
        ours=f"{_with_error(mean, mean_error, 3)}, the mean of {each}",
        criterion=f"the mean is within {POWER_TOLERANCE:g}, and no slope is clearly outside that",
        agrees=verdict,
    )


def compare_rate(rate: float, resampled: Floats, printed: float) -> Agreement:
    """Judge one of our γ against the paper's, given its value in each bootstrap resample.

    The paper used as many chains and permutations, so its γ is taken to have the error of ours.
    Where Eq. 24 has no solution, γ differs only if it falls short of the paper's in every resample.
    """
    if np.isnan(rate):
        is_in_reach = (resampled <= printed + POWER_TOLERANCE).any()
        return Agreement.UNDECIDED if is_in_reach else Agreement.NO
    return agrees_within(rate - printed, POWER_TOLERANCE, np.sqrt(2) * resampled.std(ddof=1))


def of_convergence(table: DivergenceTable) -> Iterator[Claim]:
    """The claims of Fig. 17 and Table 1 on how fast the pool settles. They need four chains."""
    if len(table.sizes) < 3:
        return
    for direction, star in enumerate(STARS):
        yield falls_as_one_over_k(table.slopes, direction)
        for row, k in enumerate(table.sizes[2:], start=2):
            rate, printed = table.rates[direction, row], RATES[k][direction]
            yield Claim(
                source="Table 1",
                claim=f"γ{star} at k = {k}",
                published=f"{printed:.2f}",
                ours=_rate_text(rate, table.rate_errors[direction, row]),
                criterion=f"within {POWER_TOLERANCE:g}, allowing for the error of both",
                agrees=compare_rate(rate, table.resampled_rates[:, direction, row], printed),
            )
    relative = np.abs(table.rate_errors / table.rates)
    if np.isfinite(relative).any():
        typical = np.nanmedian(relative)
        yield Claim(
            "§4",
            "γ is accurate, so that half the permutations barely change it",
            "a few percent",
            f"median standard error {typical:.0%}",
            "below 10%",
            agrees_if(typical < 0.1),
        )


def table_rows(table: DivergenceTable) -> Iterator[list[str]]:
    """The cells of the report's Table 1. Like the paper's, it starts at k = 4."""
    slopes = table.slopes
    for row, k in enumerate(table.sizes[2:], start=2):
        cells = [str(k)]
        for direction in (0, 1):
            cells += [
                f"{table.means[direction, row]:#.3g}",
                _with_error(
                    slopes.values[direction, row - 2], slopes.errors[direction, row - 2], 3
                ),
                _rate_text(table.rates[direction, row], table.rate_errors[direction, row]),
                f"{RATES[k][direction]:.2f}".replace("-", "−"),
            ]
        yield cells


def write_report(
    settings: Settings,
    results: Results,
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    """`results` has what each step stored, by the stem of its file."""
    reference, table, variants = results["reference"], results["convergence"], results["variants"]
    default = variants.pop("default_method")
    counts = sorted(variants.values(), key=lambda study: study["points"])
    found = [
        *of_reference(reference),
        *of_surrogate(results["surrogate_test"]),
        *of_chains(reference, results["paths"], settings["outer"]["log_noise_bounds"]),
        *of_pools(reference, results["pools"]),
        *of_counts(counts),
        *of_convergence(table),
    ]
    write_claims(claims_file, found)
    truth = reference.summary
    write_page(
        report_file,
        Path(__file__).with_name("paper.html"),
        claims=found,
        reference=truth,
        result=results["outcome"]["posterior"],
        methods={
            "the paper's: Eq. 14, logarithmic pool": variants["paper"],
            "the default: predictive weight, linear pool": default,
        },
        independent=gaussian_divergence(truth["covariance"], np.diag(truth["sd"] ** 2)),
        counts=counts,
        table=table,
        rows=list(table_rows(table)),
        pictures={path.stem: embedded(path) for path in picture_files},
        provenance=provenance(settings),
    )
