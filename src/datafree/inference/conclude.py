"""The last stage: run on if need be, judge, pool, and give the posterior and its samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.estimates import Mean
from datafree.experiment.published_summaries import COUNTLESS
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

SAMPLES, NOISE_DRAWS = 20_000, 4000
SHOWN_SETS, SHOWN_POINTS = 6, 500
# Long tails alone can put the samples' spread this much further off than the data sets'.
POOL_ALLOWANCE = 0.2


class StudyResult(NamedTuple):
    posterior: Posterior
    samples: Floats | None  # (samples, p), unless the verdict withholds them
    traces: dict[str, Floats] = {}  # noqa: RUF012  # by name, (chains, draws): what R-hat is of
    # For a combination with other experiments: each chain's data sets, if any, and all the designs.
    sets: Sequence[SolvedDataSets] = ()
    fits: DesignFits | None = None


class JudgedChains(NamedTuple):
    chains: Sequence[Chain]
    judgement: Judgement
    effort: int


def settle(
    problem: Problem, chains: Sequence[Chain], seed: int, steps: int, cores: int = 1
) -> JudgedChains:
    """Judge the chains, and run them with more effort for as long as that may help."""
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


def _summaries(
    problem: Problem, judgement: Judgement, of_pool: Floats | None
) -> list[SummaryCheck]:
    rows, numbers, conflicts = problem.summaries.rows, judgement.reproduced, judgement.conflicts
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
    if numbers is None or conflicts is None or not rows:
        return checks
    means = numbers.achieved.mean(axis=0)
    lows, highs = np.quantile(numbers.achieved, (0.05, 0.95), axis=0)
    for k, (check, row) in enumerate(zip(checks, rows, strict=True)):
        check.achieved, check.agrees = row.printed(means[k]), not conflicts[k]
        if of_pool is not None:
            check.low, check.high = row.printed(lows[k]), row.printed(highs[k])
            check.pooled = row.printed(of_pool[k])
    return checks


def _diagnostics(problem: Problem, settled: JudgedChains) -> Diagnostics:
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


def _of_pool(problem: Problem, theta: Floats) -> Floats:
    """The pool's own value of each summary that is a statistic of a posterior; NaN for others."""
    result = np.full(len(problem.summaries.rows), np.nan)
    if problem.errors is not None and problem.summaries.are_of_posterior:
        values = problem.nominal.quantities.values(theta)
        for k, row in enumerate(problem.summaries.estimates):
            if isinstance(row, Mean) and not row.conditional:
                result[k] = row.of_samples(values[row.quantity])
    return result


def _pool_strays(problem: Problem, of_pool: Floats) -> bool:
    """Whether the samples contradict the quadrature by which the data sets were chosen."""
    summaries = problem.summaries
    if problem.errors is None or not problem.sampler.must_mix or np.isnan(of_pool).all():
        return False
    values = np.where(np.isnan(of_pool), summaries.published, of_pool)[None]
    # Rounded values widen the pool beyond its data sets.
    maps = summaries.maps()
    rounding = np.max(
        maps.centres.largest(summaries.roundings) / problem.errors[maps.centres.quantities]
    )
    allowance = POOL_ALLOWANCE + np.log1p(rounding**2 / 3) / 2
    points = np.array([summaries.typical_points])
    return bool(summaries.conflicts(values, points, problem.errors, allowance).any())


def _set_moments(
    posterior: Posterior, problem: Problem, pooled: WeightedDraws, boxed: Flags
) -> None:
    own = (
        row.level for row in problem.summaries.estimates if row.quantity < problem.data_posterior.p
    )
    levels = sorted({*LEVELS, *(float(f"{level:g}") for level in own)})
    posterior.set_moments(problem.natural(pooled.theta), pooled.weights, levels)
    posterior.withhold_sd(boxed)
    if boxed.any():  # A few far draws would decide these parameters' correlations.
        scores = [normal_scores(row) for row in pooled.theta[: len(boxed)]]
        of_ranks = describe(np.array(scores), pooled.weights)["correlation"]
        posterior.correlation = np.where(boxed | boxed[:, None], of_ranks, posterior.correlation)


def _noise(problem: Problem, pooled: WeightedDraws) -> NoisePosterior:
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
    noise, shares = (
        problem.nominal.noise,
        problem.data_posterior.noise_fractions(pooled.theta[:, chosen]),
    )
    return NoiseDraws(
        nuisance=np.log(pooled.noise[chosen]).round(4),
        shares=shares if noise.infers_fraction else np.full(1, noise.fraction),
        level=noise.level,
    )


def _baseline(samples: Floats, baselines: Floats) -> Baseline:
    """The regression of `baselines` (draws,) on `samples` (p, draws)."""
    means, sds = samples.mean(axis=1), samples.std(axis=1)
    slopes = np.linalg.lstsq((samples.T - means) / sds, baselines - baselines.mean())[0] / sds
    rest = baselines - slopes @ samples
    return Baseline(constant=rest.mean(), slopes=slopes, sd=rest.std())


def _shown_sets(problem: Problem, sets: SolvedDataSets) -> ShownDataSets:
    shown = [sets.data(index) for index in thinned(len(sets.sample_sizes), SHOWN_SETS)]
    kept = [thinned(len(data.y), SHOWN_POINTS) for data in shown]
    pairs = list(zip(shown, kept, strict=True))
    y = [problem.nominal.noise.observable(data.y[own]) for data, own in pairs]
    return ShownDataSets(x=[data.x[own] for data, own in pairs], y=y)


def _set_titles(posterior: Posterior, settings: dict[str, Any]) -> None:
    entries = (settings.get("inputs") or {}).items()
    if labels := {
        name: str(entry["label"])
        for name, entry in entries
        if isinstance(entry, dict) and entry.get("label")
    }:
        posterior.labels = labels
    if output := settings.get("output"):
        posterior.output = str(output)


def _set_what_is_open(
    posterior: Posterior, problem: Problem, fits: DesignFits, values: Floats
) -> None:
    predictive_check = problem.sampler.predictive_check()
    posterior.open = band_uncertainty(problem, fits, values, predictive_check.widening)
    posterior.unusual = predictive_check.is_unusual
    posterior.diagnostics.distance_from_ordinary = predictive_check.distance
    if predictive_check.widening > 1:
        posterior.likely_causes = likely_causes(problem)
        if problem.free_covariates > 1:
            posterior.likely_causes.append("inputs that really were so strongly correlated")


def _least_freedom(problem: Problem, chains: Sequence[Chain]) -> int:
    if not problem.family.fits_noise:
        return COUNTLESS
    fewest = min(
        chain.sets.points.min() if chain.sets else chain.solved.sample_sizes.min()
        for chain in chains
    )
    imputed = not problem.summaries.rows
    return (len(problem.shown) if imputed else fewest) - problem.data_posterior.p


def summarise(
    posterior: Posterior, problem: Problem, settled: JudgedChains, rule: str, seed: int
) -> StudyResult:
    """Pool the judged chains by `rule`, and add to `posterior` all that its verdict allows."""
    chains, judgement = settled.chains, settled.judgement

    def finished(samples: Floats | None = None, reason: str | None = None) -> StudyResult:
        if reason:
            posterior.verdict, posterior.reasons = "unconverged", [reason]
        fits = None if samples is None else joined([chain.fits for chain in chains])
        return StudyResult(posterior, samples, judgement.traces, data_sets(chains), fits)

    if judgement.mixing:
        posterior.diagnostics = _diagnostics(problem, settled)
    if not posterior.is_consistent:
        return finished()
    pooled, rng = pool(problem, chains, rule), stream(seed, "samples")
    if not pooled.is_resolved:
        return finished(reason="Too few nodes carry the logarithmic pool; use `pooling: linear`.")
    chosen = rng.permutation(resample(pooled.weights, SAMPLES, rng))
    draws = pooled.theta[:, chosen]
    theta = draws[: problem.data_posterior.p]
    of_pool = _of_pool(problem, theta)
    if _pool_strays(problem, of_pool):
        return finished(
            reason="The posterior is too far from a curved ellipse for its summaries to be computed"
            " reliably. Write the model in the logarithm of a parameter that is uncertain by a"
            " factor, or give `bounds`."
        )

    parts, fits = solved_parts(chains), joined([chain.fits for chain in chains])
    bounds = cautions.shaping_bounds(problem, pooled, _least_freedom(problem, chains))
    posterior.diagnostics.bounds = bounds.notes
    posterior.notes += [
        *bounds.notes,
        *cautions.undefined_places(problem, [p for _, p in parts], pooled),
        *cautions.shifted_means(problem, pooled, fits.covariances.mean(axis=0)),
        *cautions.loose_spreads(problem, of_pool),
        *cautions.imputed_as_measured(problem, rule),
    ]
    _set_moments(posterior, problem, pooled, bounds.sets_the_sd)
    if not problem.input_space.error_columns:
        posterior.noise_draws = _noise_draws(problem, pooled, chosen[:NOISE_DRAWS])
        if problem.family.fits_noise:
            posterior.noise = _noise(problem, pooled)
    posterior.summaries = _summaries(problem, judgement, of_pool)
    _set_what_is_open(posterior, problem, fits, np.vstack([sets.values for sets, _ in parts]))
    posterior.fit_correlation = comparisons.fit_correlation(fits.covariances)
    posterior.fit_covariance = comparisons.fit_covariance(problem, fits.covariances)
    posterior.inputs = problem.input_space.names
    if problem.has_baseline:
        posterior.baseline = _baseline(problem.natural(theta), draws[-1])
    posterior.bands = comparisons.prediction_bands(problem, draws, posterior.baseline, rng)
    if sets := data_sets(chains):
        points = int(np.median(np.concatenate([each.points for each in sets])))
        posterior.even_design_correlation = comparisons.even_design_correlation(problem, points)
        posterior.sensitivity = comparisons.sensitivity(problem, chains, pooled, rule)
        posterior.published_points = problem.shown
        posterior.data_sets = _shown_sets(problem, sets[0])
    fit = PooledFit(pooled, theta, fits.covariances.mean(axis=0))
    problem.reporting.add_to_result(posterior, problem, fit, rng)
    samples = problem.natural(theta).T
    posterior.normal_form = normal_form(posterior, samples, problem.transform.logarithmic)
    return finished(samples)


@one_blas_thread
def conclude(
    problem: Problem, chains: Sequence[Chain], settings: dict[str, Any], cores: int = 1
) -> StudyResult:
    """Judge and pool an experiment's chains. `settings` is the study as written, with defaults."""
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
        summaries=_summaries(problem, judgement, None),
        provenance=provenance(settings),
    )
    result = summarise(posterior, problem, settled, settings["pooling"], settings["seed"])
    if posterior.is_consistent:
        _set_titles(posterior, settings)
    return result
