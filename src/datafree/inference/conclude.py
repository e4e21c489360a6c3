"""The last stage: judge the chains, run them again if need be, pool them and build the result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.estimates import Mean
from datafree.experiment.published_summaries import INFINITE_SAMPLE
from datafree.inference import cautions, comparisons
from datafree.inference.band_uncertainty import band_uncertainty
from datafree.inference.chain import Chain, SolvedDataSets, run_chain
from datafree.inference.convergence import normal_scores
from datafree.inference.pooling import data_sets, pool, solved_parts
from datafree.inference.problem import Problem
from datafree.inference.reporting import PooledFit
from datafree.inference.sampler import DesignFits, WeightedDraws
from datafree.inference.tempering import resample, thinned
from datafree.inference.verdict import EFFORTS, Judgement, judge, likely_causes
from datafree.posterior.normal_form import normal_form
from datafree.posterior.parts import FORMAT
from datafree.posterior.single import (
    Baseline,
    Diagnostics,
    ExperimentDescription,
    MonteCarloError,
    NoiseDraws,
    NoisePosterior,
    Posterior,
    QuantityMixing,
    SamplerAdaptations,
    ShownDataSets,
    SummaryCheck,
)
from datafree.support.arrays import Flags, Floats, Ints, joined
from datafree.support.moments import LEVELS, describe
from datafree.support.parallel import in_threads, one_blas_thread
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

SAMPLES = 20_000  # the rows of `samples.csv`
# These keep `posterior.json` small: the draws of the noise, the data sets that it holds for the
# figures, and the points of each.
NOISE_DRAWS = 4000
SHOWN_SETS, SHOWN_POINTS = 6, 500
# Long tails alone can put the samples' spread this much further off than the data sets'.
POOL_ALLOWANCE = 0.2


class StudyResult(NamedTuple):
    """A study's posterior and samples, with the traces, data sets and designs behind them."""

    posterior: Posterior
    samples: Floats | None  # (samples, p), unless the verdict withholds them
    traces: dict[str, Floats] = {}  # noqa: RUF012  # by name, (chains, draws): what R-hat is of
    # For a combination with other experiments: each chain's data sets, if any, and all the designs.
    sets: Sequence[SolvedDataSets] = ()
    fits: DesignFits | None = None


class JudgedChains(NamedTuple):
    """An experiment's final chains, with the verdict on them."""

    chains: Sequence[Chain]
    judgement: Judgement
    effort: int  # the factor on the usual work with which they were run


def settle(
    problem: Problem, chains: Sequence[Chain], seed: int, steps: int, cores: int = 1
) -> JudgedChains:
    """Judge the chains, and run them again with more effort for as long as that may help."""
    settled = JudgedChains(chains, judge(problem, chains, steps), 1)
    for effort in EFFORTS:
        if effort > settled.judgement.worthwhile_effort:
            break
        chains = in_threads(
            lambda index, effort=effort: run_chain(problem, seed, index, steps, effort),  # type: ignore[misc]
            range(len(chains)),
            cores,
        )
        settled = JudgedChains(chains, judge(problem, chains, steps), effort)
    return settled


def _summary_checks(
    problem: Problem, judgement: Judgement, pool_summaries: Floats | None
) -> list[SummaryCheck]:
    """Set each published summary beside what the sampled data sets give for it.

    With `pool_summaries`, the pool's own value of each summary, a check also gets that value and
    the data sets' 5% to 95% range.
    """
    rows, reproduced, conflicts = problem.summaries.rows, judgement.reproduced, judgement.conflicts
    checks = [
        SummaryCheck(
            of=row.subject,
            summary=row.label,
            published=float(f"{row.printed(row.published):.15g}"),
            achieved=np.nan,
            agrees=None,
        )
        for row in rows
    ]
    if reproduced is None or conflicts is None or not rows:
        return checks
    means = reproduced.achieved.mean(axis=0)
    lows, highs = np.quantile(reproduced.achieved, (0.05, 0.95), axis=0)
    for k, (check, row) in enumerate(zip(checks, rows, strict=True)):
        check.achieved, check.agrees = row.printed(means[k]), not conflicts[k]
        if pool_summaries is not None:
            check.low, check.high = row.printed(lows[k]), row.printed(highs[k])
            check.pooled = row.printed(pool_summaries[k])
    return checks


def _diagnostics(problem: Problem, settled: JudgedChains) -> Diagnostics:
    """Gather the result's diagnostics: the chains' mixing, and how the sampler had to adapt."""
    mixing, parts = settled.judgement.mixing, solved_parts(settled.chains)
    records = [chain.record for chain in settled.chains]
    return Diagnostics(
        r_hat=max(entry.r_hat for entry in mixing),
        effective_size=min(entry.effective_size for entry in mixing),
        mixing=[QuantityMixing(**entry._asdict(), mixed=entry.mixed) for entry in mixing],
        design_errors=[
            MonteCarloError(**each._asdict()) for each in settled.judgement.design_errors
        ],
        data_sets=sum(len(sets.sample_sizes) for sets in data_sets(settled.chains)),
        designs=sum(len(chain.fits.sample_sizes) for chain in settled.chains if chain.fits),
        acceptance=np.mean([record.acceptance for record in records]),
        importance_share=np.median(np.concatenate([each.effective_fractions for _, each in parts])),
        bounds=[],
        prior="flat in the predictions" if problem.data_posterior.flat_in_predictions else "flat",
        surrogate=problem.surrogate,
        adaptations=SamplerAdaptations(
            effort=settled.effort,
            unbent=problem.data_posterior.unbent,
            tempered_share=np.mean([(each.stages > 1).mean() for _, each in parts]),
            steered=any(record.steered for record in records),
            unfit_share=np.mean([record.unfit_fraction for record in records]),
        ),
    )


def _summaries_of_pool(problem: Problem, theta: Floats) -> Floats:
    """Compute each summary that describes a posterior from the pool's draws `theta` (p, draws).

    Any other summary, such as a fit's standard error or a conditional sd, gets NaN.
    """
    result = np.full(len(problem.summaries.rows), np.nan)
    if problem.errors is not None and problem.summaries.are_of_posterior:
        values = problem.nominal.quantities.values(theta)
        for k, row in enumerate(problem.summaries.estimates):
            if isinstance(row, Mean) and not row.conditional:
                result[k] = row.of_samples(values[row.quantity])
    return result


def _pool_misses_summaries(problem: Problem, pool_summaries: Floats) -> bool:
    """Whether the pool's draws miss the published summaries of a posterior by too much.

    The data sets were chosen by a quadrature of their posteriors, so a miss shows that it failed.
    """
    summaries = problem.summaries
    if problem.errors is None or not problem.sampler.must_mix or np.isnan(pool_summaries).all():
        return False
    values = np.where(np.isnan(pool_summaries), summaries.published, pool_summaries)[None]
    # Rounded values widen the pool beyond its data sets.
    maps = summaries.maps()
    rounding = np.max(
        maps.centres.largest(summaries.roundings) / problem.errors[maps.centres.quantities]
    )
    allowance = POOL_ALLOWANCE + np.log1p(rounding**2 / 3) / 2
    points = np.array([summaries.typical_points])
    return bool(summaries.conflicts(values, points, problem.errors, allowance).any())


def _set_moments(
    posterior: Posterior, problem: Problem, pooled: WeightedDraws, undetermined: Flags
) -> None:
    """Set the result's means, sds, quantiles and correlations from the pool.

    The quantiles include each level that was published. A parameter that is flagged in
    `undetermined` (p,) has its sd withheld, and gets the correlations of its normal scores.
    """
    rows = [row for row in problem.summaries.estimates if row.quantity < problem.data_posterior.p]
    levels = sorted({*LEVELS, *(float(f"{row.level:g}") for row in rows)})
    posterior.set_moments(problem.natural(pooled.theta), pooled.weights, levels)
    posterior.withhold_sd(undetermined)
    if undetermined.any():  # A few far draws would decide these parameters' correlations.
        scores = [normal_scores(row) for row in pooled.theta[: len(undetermined)]]
        of_ranks = describe(np.array(scores), pooled.weights)["correlation"]
        posterior.correlation = np.where(
            undetermined | undetermined[:, None], of_ranks, posterior.correlation
        )


def _noise_posterior(problem: Problem, pooled: WeightedDraws) -> NoisePosterior:
    """Summarise the pool's posterior of the noise's parameters, such as σ."""
    noise = problem.nominal.noise
    sigmas = noise.parameters(pooled.noise, problem.data_posterior.noise_fractions(pooled.theta))
    moments = describe(np.array(list(sigmas.values())), pooled.weights)
    return NoisePosterior(
        form=noise.name,
        parameters=list(sigmas),
        mean=moments["mean"],
        sd=moments["sd"],
        quantiles=moments["quantiles"],
    )


def _noise_draws(problem: Problem, pooled: WeightedDraws, chosen: Ints) -> NoiseDraws:
    """Collect the pool's `chosen` draws of ln σ and of the noise fraction, for the result.

    They let new measurements be predicted later, with their noise.
    """
    noise = problem.nominal.noise
    fractions = problem.data_posterior.noise_fractions(pooled.theta[:, chosen])
    return NoiseDraws(
        nuisance=np.log(pooled.noise[chosen]).round(4),
        shares=fractions if noise.infers_fraction else np.full(1, noise.fraction),
        level=noise.level,
    )


def _shown_sets(problem: Problem, sets: SolvedDataSets) -> ShownDataSets:
    """Pick a few of a chain's data sets for the figures, and thin their points."""
    shown = [sets.data(index) for index in thinned(len(sets.sample_sizes), SHOWN_SETS)]
    kept = [thinned(len(data.y), SHOWN_POINTS) for data in shown]
    pairs = list(zip(shown, kept, strict=True))
    y = [problem.nominal.noise.observable(data.y[own]) for data, own in pairs]
    return ShownDataSets(x=[data.x[own] for data, own in pairs], y=y)


def _set_labels(posterior: Posterior, settings: dict[str, Any]) -> None:
    """Copy the labels of the inputs and of the output from the study as written to the result."""
    entries = (settings.get("inputs") or {}).items()
    if labels := {
        name: str(entry["label"])
        for name, entry in entries
        if isinstance(entry, dict) and entry.get("label")
    }:
        posterior.labels = labels
    if output := settings.get("output"):
        posterior.output = str(output)


def _set_band_uncertainty(
    posterior: Posterior, problem: Problem, fits: DesignFits, values: Floats
) -> None:
    """Record in the result how well the band's width is known, and whether the bars are unusual.

    `values` (sets, p) holds the data sets' fitted values.
    """
    predictive_check = problem.sampler.predictive_check()
    posterior.open = band_uncertainty(problem, fits, values, predictive_check.widening)
    posterior.unusual = predictive_check.is_unusual
    posterior.diagnostics.distance_from_ordinary = predictive_check.distance
    if predictive_check.widening > 1:
        posterior.likely_causes = likely_causes(problem)
        if problem.free_covariates > 1:
            posterior.likely_causes.append("inputs that really were so strongly correlated")


def _least_freedom(problem: Problem, chains: Sequence[Chain]) -> int:
    """The fewest residual degrees of freedom of any data set; `INFINITE_SAMPLE` if no σ is fitted.

    Where the lost points are imputed, only the surviving ones count.
    """
    if not problem.family.fits_noise:
        return INFINITE_SAMPLE
    fewest = min(
        chain.sets.points.min() if chain.sets else chain.solved.sample_sizes.min()
        for chain in chains
    )
    imputed = not problem.summaries.rows
    return (len(problem.plotted_data) if imputed else fewest) - problem.data_posterior.p


def summarise(
    posterior: Posterior, problem: Problem, settled: JudgedChains, rule: str, seed: int
) -> StudyResult:
    """Pool the judged chains, and add to the result all that its verdict allows.

    A consistent verdict still becomes unconverged if the pool has too few effective draws, or if
    its draws miss the published summaries.

    Args:
        posterior: The result so far, with its verdict. It is filled in place.
        problem: The prepared experiment.
        settled: Its chains, and the judgement of them.
        rule: The pooling rule.
        seed: The study's seed, for resampling the pool.
    """
    chains, judgement = settled.chains, settled.judgement

    def without_samples(reason: str | None = None) -> StudyResult:
        """The result of a study that gets no samples. A `reason` makes its verdict unconverged."""
        if reason:
            posterior.verdict, posterior.reasons = "unconverged", [reason]
        return StudyResult(posterior, None, judgement.traces, data_sets(chains), None)

    if judgement.mixing:
        posterior.diagnostics = _diagnostics(problem, settled)
    if not posterior.is_consistent:
        return without_samples()
    pooled, rng = pool(problem, chains, rule), stream(seed, "samples")
    if not pooled.is_resolved:
        return without_samples("Too few nodes carry the logarithmic pool; use `pooling: linear`.")
    chosen = rng.permutation(resample(pooled.weights, SAMPLES, rng))
    draws = pooled.theta[:, chosen]
    theta = draws[: problem.data_posterior.p]
    pool_summaries = _summaries_of_pool(problem, theta)
    if _pool_misses_summaries(problem, pool_summaries):
        return without_samples(
            "The posterior is too far from a curved ellipse for its summaries to be computed"
            " reliably. Write the model in the logarithm of a parameter that is uncertain by a"
            " factor, or give `bounds`."
        )

    parts, fits = solved_parts(chains), joined([chain.fits for chain in chains])
    mean_covariance = fits.covariances.mean(axis=0)
    bounds = cautions.shaping_bounds(problem, pooled, _least_freedom(problem, chains))
    posterior.diagnostics.bounds = bounds.notes
    posterior.notes += [
        *bounds.notes,
        *cautions.undefined_region(problem, [each for _, each in parts], pooled),
        *cautions.shifted_means(problem, pooled, mean_covariance),
        *cautions.missed_sds(problem, pool_summaries),
        *cautions.imputed_as_measured(problem, rule),
    ]
    _set_moments(posterior, problem, pooled, bounds.sets_the_sd)
    if not problem.input_space.error_columns:
        posterior.noise_draws = _noise_draws(problem, pooled, chosen[:NOISE_DRAWS])
        if problem.family.fits_noise:
            posterior.noise = _noise_posterior(problem, pooled)
    posterior.summaries = _summary_checks(problem, judgement, pool_summaries)
    _set_band_uncertainty(posterior, problem, fits, np.vstack([sets.values for sets, _ in parts]))
    posterior.fit_correlation = comparisons.fit_correlation(fits.covariances)
    posterior.fit_covariance = comparisons.fit_covariance(problem, fits.covariances)
    posterior.inputs = problem.input_space.names
    if problem.has_baseline:
        posterior.baseline = Baseline.of_draws(problem.natural(theta), draws[-1])
    posterior.bands = comparisons.prediction_bands(problem, draws, posterior.baseline, rng)
    if sets := data_sets(chains):
        points = int(np.median(np.concatenate([each.points for each in sets])))
        posterior.even_design_correlation = comparisons.even_design_correlation(problem, points)
        posterior.sensitivity = comparisons.sensitivity(problem, chains, pooled, rule)
        posterior.published_points = problem.plotted_data
        posterior.data_sets = _shown_sets(problem, sets[0])
    problem.reporting.add_to_result(
        posterior, problem, PooledFit(pooled, theta, mean_covariance), rng
    )
    samples = problem.natural(theta).T
    posterior.normal_form = normal_form(posterior, samples, problem.transform.logarithmic)
    return StudyResult(posterior, samples, judgement.traces, sets, fits)


@one_blas_thread
def conclude(
    problem: Problem, chains: Sequence[Chain], settings: dict[str, Any], cores: int = 1
) -> StudyResult:
    """Turn an experiment's chains into its result: the verdict, the posterior and its samples.

    Args:
        problem: The prepared experiment.
        chains: Its chains at the usual effort.
        settings: The study as written, with its `seed`, `steps` and `pooling` filled in. It goes
            into the result file's provenance.
        cores: How many threads may run the chains again.
    """
    settled = settle(problem, chains, settings["seed"], settings["steps"], cores)
    judgement = settled.judgement
    posterior = Posterior(
        format=FORMAT,
        verdict=judgement.verdict,
        reasons=judgement.reasons,
        unusual=judgement.verdict == "inconsistent",
        notes=problem.notes,
        parameters=problem.parameters,
        experiment=ExperimentDescription(**problem.description),
        summaries=_summary_checks(problem, judgement, None),
        provenance=provenance(settings),
    )
    result = summarise(posterior, problem, settled, settings["pooling"], settings["seed"])
    if posterior.is_consistent:
        _set_labels(posterior, settings)
    return result
