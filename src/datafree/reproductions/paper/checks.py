"""Each number and quantitative claim of the paper, beside what this run gave."""

from collections.abc import Iterable, Iterator

import numpy as np

from datafree.reproductions.claims import Agreement, Claim, agrees_if, agrees_within
from datafree.reproductions.paper.chemistry import SurrogateErrors
from datafree.reproductions.paper.convergence import DivergenceTable, Slopes
from datafree.reproductions.paper.pools import (
    GrowingPools,
    ThinnedPaths,
    Variant,
    divergence_between,
)
from datafree.reproductions.paper.reference import ReferencePosterior
from datafree.reproductions.paper.studies import PARAMETERS
from datafree.support.arrays import Floats
from datafree.support.moments import describe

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
REFERENCE_BATCHES = 20  # their means give the reference chain's Monte Carlo error


def reference_claims(reference: ReferencePosterior) -> Iterator[Claim]:
    """Judge the paper's claims on the posterior given the data (§2.2, Figs. 2 to 5) by our run."""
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
                source="§2.2",
                claim=f"reference {what} of {name}",
                published=f"{theirs:g}",
                ours=f"{value:.5g}",
                criterion=f"within {fraction:g} of the printed sd, allowing for the noise draw",
                agrees=agrees_within(value - theirs, fraction * sd, np.sqrt(2) * draw_error),
            )

    correlation = summary["correlation"][0, 1]
    yield Claim(
        source="Fig. 4",
        claim="lnA and lnE are strongly correlated",
        published="a very narrow ridge",
        ours=f"{correlation:.4f}",
        criterion="above 0.99",
        agrees=agrees_if(correlation > 0.99),
    )

    exact = describe(reference.ridges[0].theta.reshape(2, -1), reference.masses[0].ravel(), ())
    terms = np.hstack([kept[:, :2], (kept[:, :2] - exact["mean"]) ** 2])
    batches = np.array([part.mean(axis=0) for part in np.array_split(terms, REFERENCE_BATCHES)])
    errors = batches.std(axis=0, ddof=1) / np.sqrt(REFERENCE_BATCHES)
    worst = np.abs((batches.mean(axis=0) - [*exact["mean"], *exact["sd"] ** 2]) / errors).max()
    is_sharp = (4 * errors <= 0.25 * np.append(exact["sd"], exact["sd"] ** 2)).all()
    ours_text = f"means and variances within {worst:.1f} Monte Carlo errors of quadrature"
    yield Claim(
        source="Fig. 2",
        claim="the adaptive chain estimates the posterior reliably",
        published="good mixing",
        ours=ours_text,
        criterion="within 4, where 4 are at most a quarter of the sd or the variance",
        # A chain that mixes badly has errors so large that it would always pass.
        agrees=agrees_if(worst < 4, can_fail=is_sharp),
    )

    low, high = reference.box
    margin = (np.minimum(kept[:, :2] - low, high - kept[:, :2]) / summary["sd"]).min()
    yield Claim(
        source="§2.2",
        claim="the prior's bounds on lnA and lnE do not touch the chain",
        published="no impact",
        ours=f"it stays {margin:.1f} sd inside",
        criterion="more than 1 sd",
        agrees=agrees_if(margin > 1),
    )

    misfit = np.sqrt(np.mean(np.log(reference.fitted_s / reference.data.detailed_s) ** 2))
    noise = summary["noise"]["mean"][0]
    yield Claim(
        source="Fig. 5",
        claim="the one-step model fits the detailed one",
        published="a good fit",
        ours=f"rms difference {misfit:.1%}",
        criterion=f"below the noise, {noise:.1%}",
        agrees=agrees_if(misfit < noise),
    )


def surrogate_claims(test: SurrogateErrors) -> Iterator[Claim]:
    """Judge whether our surrogate is as accurate as the paper claims for its own (§4)."""
    error = test.relative_rms
    yield Claim(
        source="§4",
        claim="the surrogate's relative rms error",
        published=f"{SURROGATE_ERROR:.2%}",
        ours=f"{error:.5%}",
        criterion="no larger",
        agrees=agrees_if(error <= SURROGATE_ERROR),
    )


def chain_claims(
    reference: ReferencePosterior, paths: ThinnedPaths, log_noise_bounds: tuple[float, float]
) -> Iterator[Claim]:
    """Judge the paper's claims on its chains over data sets (§4, Figs. 8 to 11) by our chains."""
    least, most = paths.log_noise_range
    margin = min(least - log_noise_bounds[0], log_noise_bounds[1] - most)
    yield Claim(
        source="§4",
        claim="ln σ_d never reaches its prior's bounds",
        published="never",
        ours=f"from {least:.2f} to {most:.2f}",
        criterion="0.5 clear of both",
        agrees=agrees_if(margin > 0.5),
    )

    kept = paths.log_weights[:, paths.weight_steps > paths.burn_in]
    if kept.shape[1] > 1:
        early, late = (half.mean() for half in np.array_split(kept, 2, axis=1))
        drift = (late - early) / kept.std()
        yield Claim(
            source="Fig. 9",
            claim="the data's weight is stationary after burn-in",
            published="typical after 500 steps",
            ours=f"it drifts by {abs(drift):.2f} sd",
            criterion="below 0.2 sd",
            agrees=agrees_if(abs(drift) < 0.2),
        )

    nominal = np.interp(paths.kelvin, reference.data.kelvin, np.log(reference.fitted_s))
    near = np.mean(np.abs(np.log(paths.delays_s) - nominal) < np.log(2))
    yield Claim(
        source="Figs. 8, 10",
        claim="the data cluster around the nominal model",
        published="well clustered",
        ours=f"{near:.1%} within a factor of 2",
        criterion="above 95%",
        agrees=agrees_if(near > 0.95),
    )

    offsets = (paths.summaries.mean(axis=(0, 1)) - paths.published) / np.repeat(
        reference.summary["sd"], 3
    )
    worst = np.abs(offsets).max()
    yield Claim(
        source="Fig. 11",
        claim="the data sets' means and quantiles match the given ones",
        published="general agreement",
        ours=f"off by up to {worst:.2f} sd on average",
        criterion="below 0.5 sd",
        agrees=agrees_if(worst < 0.5),
    )


def pool_claims(reference: ReferencePosterior, pools: GrowingPools) -> Iterator[Claim]:
    """Judge the paper's claims that its pools are near the true posterior and near each other.

    Those are the claims of Figs. 12 to 16. The truth is `reference`, the posterior given the data.
    """
    chains = max(pools.chains)
    whole = pools.chains[chains].moments
    correlation, divergence = whole["correlation"][0, 1], pools.chains[chains].from_reference
    yield Claim(
        source="Fig. 13",
        claim="the pool recovers the correlation",
        published="the same ridge",
        ours=f"{correlation:.4f}",
        criterion="above 0.99",
        agrees=agrees_if(correlation > 0.99),
    )
    yield Claim(
        source="Fig. 13",
        claim="the pool is very close to the reference",
        published="very close",
        ours=f"KL(reference ‖ pool) = {divergence:.3f}",
        criterion="below 0.3",
        agrees=agrees_if(divergence < 0.3),
    )
    ratios = whole["sd"] / reference.summary["sd"]
    yield Claim(
        source="Fig. 16",
        claim="the pool's marginals differ little from the reference's",
        published="minor differences",
        ours="sd {:.2f} and {:.2f} times the reference's".format(*ratios),
        criterion="within 10%",
        agrees=agrees_if(np.abs(ratios - 1).max() < 0.1),
    )

    single = np.median([divergence_between(each, whole) for each in pools.single_sets])
    yield Claim(
        source="Fig. 12",
        claim="one data set already gives the pool",
        published="very little change",
        ours=f"KL(one set ‖ all) = {single:.3f}, the median over the chains",
        criterion="below 0.3",
        agrees=agrees_if(single < 0.3),
    )
    scatter = (
        np.std([pool.moments["mean"] for pool in pools.single_chains.values()], axis=0)
        / whole["sd"]
    )
    yield Claim(
        source="Fig. 15",
        claim="the chains' pools scatter little",
        published="relatively small",
        ours=f"means scatter by {scatter.max():.3f} sd",
        criterion="below 0.2 sd",
        agrees=agrees_if(scatter.max() < 0.2, can_fail=chains > 1),
    )
    if 5 in pools.chains:
        five = divergence_between(pools.chains[5].moments, whole)
        yield Claim(
            source="Fig. 16",
            claim="the pool changes little past five chains",
            published="very little change",
            ours=f"KL(five ‖ all) = {five:.4f}",
            criterion="below 0.05",
            # The five are among all, so they must not be most of them.
            agrees=agrees_if(five < 0.05, can_fail=chains >= 10),
        )


def point_count_claims(studies: list[Variant]) -> Iterator[Claim]:
    """Judge the paper's claims (§4) on how the presumed sample size N affects the pool.

    `studies` must be in rising order of N. With fewer than two, nothing is judged.
    """
    if len(studies) < 2:
        return
    where = f"N = {', '.join(str(study.points) for study in studies)}"

    def listed(values: Iterable[float]) -> str:
        """Format one value for each study, followed by the studies' sample sizes."""
        return f"{', '.join(f'{value:.2f}' for value in values)} for {where}"

    worst = max(
        divergence_between(first.moments, second.moments) for first in studies for second in studies
    )
    ours = f"KL up to {worst:.2f}; sd of lnA {listed(study.moments['sd'][0] for study in studies)}"
    yield Claim(
        source="§4",
        claim="N has a negligible effect on the pool of (lnA, lnE)",
        published="negligible",
        ours=ours,
        criterion="KL below 0.1 between any two",
        agrees=agrees_if(worst < 0.1),
    )
    widths = [study.log_noise["sd"][0] for study in studies]
    yield Claim(
        source="§4",
        claim="the pool of ln σ narrows as N grows",
        published="narrower",
        ours=f"sd {listed(widths)}",
        criterion="it falls",
        agrees=agrees_if(all(np.diff(widths) < 0)),
    )
    middles = [study.log_noise["quantiles"]["0.5"][0] for study in studies]
    yield Claim(
        source="§4",
        claim="the pool of ln σ moves lower as N grows",
        published="lower",
        ours=f"median {listed(middles)}",
        criterion="it falls",
        agrees=agrees_if(all(np.diff(middles) < 0)),
    )


def with_error(value: float, error: float, digits: int) -> str:
    """A number and its standard error as text, such as −1.09 ± 0.22."""
    text = f"{value:.{digits}f}".replace("-", "−")
    return f"{text} ± {error:.{digits}f}" if np.isfinite(error) else f"{text}, error unbounded"


def rate_text(rate: float, error: float) -> str:
    """Format γ, the power by which the pools' divergence falls, with its error, for the report.

    Where the paper's Eq. 24 gives no γ, the text is "no solution".
    """
    return with_error(rate, error, 2) if np.isfinite(rate) else "no solution"


def falls_as_one_over_k(slopes: Slopes, direction: int) -> Claim:
    """Judge the paper's claim that the KL divergence between pools falls as 1/k for k chains.

    The mean of the log-log `slopes` must agree with −1, and no single slope may clearly differ from
    it. `direction` is 0 for KL(smaller pool ‖ larger pool), and 1 for the reverse.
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
        ours=f"{with_error(mean, mean_error, 3)}, the mean of {each}",
        criterion=f"the mean is within {POWER_TOLERANCE:g}, and no slope is clearly outside that",
        agrees=verdict,
    )


def compare_rate(rate: float, resampled: Floats, printed: float) -> Agreement:
    """Judge whether our estimate of the pool's convergence rate γ agrees with the `printed` one.

    `resampled` holds ours in each bootstrap resample. The paper used as many chains and
    permutations, so its γ is taken to have the error of ours. If our `rate` is NaN, the claim is
    undecided, unless no resample converges nearly as fast as the paper's.
    """
    if np.isnan(rate):
        is_in_reach = (resampled <= printed + POWER_TOLERANCE).any()
        return Agreement.UNDECIDED if is_in_reach else Agreement.NO
    return agrees_within(rate - printed, POWER_TOLERANCE, np.sqrt(2) * resampled.std(ddof=1))


def convergence_claims(table: DivergenceTable) -> Iterator[Claim]:
    """Judge the paper's claims on how fast the pool settles as chains are added.

    Those are in Fig. 17 and Table 1. With fewer than four chains, nothing is judged.
    """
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
                ours=rate_text(rate, table.rate_errors[direction, row]),
                criterion=f"within {POWER_TOLERANCE:g}, allowing for the error of both",
                agrees=compare_rate(rate, table.resampled_rates[:, direction, row], printed),
            )
    relative = np.abs(table.rate_errors / table.rates)
    if np.isfinite(relative).any():
        typical = np.nanmedian(relative)
        yield Claim(
            source="§4",
            claim="γ is accurate, so that half the permutations barely change it",
            published="a few percent",
            ours=f"median standard error {typical:.0%}",
            criterion="below 10%",
            agrees=agrees_if(typical < 0.1),
        )
