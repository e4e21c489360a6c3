"""The sampler for each kind of record, made ready to run."""

from dataclasses import replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from datafree.experiment.nominal import Nominal
from datafree.experiment.records import BarsOnData, Experiment, Regression, Scales, SurvivingPoints
from datafree.experiment.summaries import Sd
from datafree.inference.data_sets import DataSet, Sampler, SamplingError
from datafree.inference.imputation import ImputationSampler
from datafree.inference.inner import Inner, suited
from datafree.inference.predictive import predictive_pilot
from datafree.inference.repeats import RepeatsSampler, Rows
from datafree.kernels.likelihood import Data
from datafree.support.randomness import stream

TRIAL_DESIGNS = 16


class Ready(NamedTuple):
    sampler: Sampler
    inner: Inner  # suited to the sampler's data sets
    notes: list[str]
    # The paper's chain cannot tell that the published numbers conflict. These data sets show it.
    nearest: list[DataSet] = []  # noqa: RUF012


def _centred(inner: Inner, data: Data) -> Inner:
    """No fit was published, so the data's own peak says where fits begin, and the noise's share."""
    peak = inner.peak(data)
    if np.isnan(peak.log_likelihood):
        raise SamplingError("The model could not be fitted to the data; give nearer guesses.")
    return suited(replace(inner, start=peak.theta), data, stream(0, "map"))


@singledispatch
def make_sampler(experiment: Experiment, nominal: Nominal, inner: Inner, typical: Scales) -> Ready:
    """For the summaries of a fit. Raises a `SamplingError`."""
    pilot, rng = predictive_pilot(experiment, nominal, inner, typical), stream(0, "map")
    sampler, study = pilot.sampler, experiment.study
    if study.method != "paper":
        inner = sampler.measures.inner
        if not pilot.sets:
            # A least-squares fit presumes no prior, so we take the one whose bands are calibrated.
            return Ready(sampler, replace(inner, unbent=True, flat_in_predictions=True), [])
        one = pilot.sets[len(pilot.sets) // 2]
        return Ready(sampler, suited(replace(inner, start=one.start), one.data, rng), [])

    from datafree.inference.paper_sampler import paper_allowance
    from datafree.inference.paper_setup import paper_sampler

    sets = pilot.sets or sampler.sample(TRIAL_DESIGNS, TRIAL_DESIGNS, 1, rng).sets
    achieved, points = (
        np.array([one.achieved for one in sets]),
        np.array([one.count for one in sets]),
    )
    allowance = paper_allowance(study.paper.delta)
    conflicts = experiment.criteria.conflicts(achieved, points, typical.errors, allowance)
    paper = paper_sampler(experiment, nominal, pilot._replace(sets=sets))
    return Ready(paper, paper.strata[0].inner, [], sets if conflicts.any() else [])


def _rows(experiment: BarsOnData, count: int) -> Rows:
    study, sizes = experiment.study, np.zeros(len(experiment.bars))
    for row in experiment.criteria.estimates:
        if isinstance(row, Sd):
            sizes[row.quantity - experiment.criteria.first_row] = row.published
    rows = Rows(
        experiment.repeats(count), experiment.scatters(sizes, count), experiment.bar_ratios(count)
    )
    if experiment.noise.in_logarithm and experiment.bars[0].form != "factor":
        for bar, scatter, n in zip(experiment.bars, rows.scatters, rows.repeats, strict=True):
            if scatter >= 0.95 * np.sqrt(n) * bar.y.value:
                cause = f"{n} positive repeats cannot scatter so widely; give the bar as a factor"
                raise study.error("error_bars", f"row {bar.line}: {cause}")
    return rows


@make_sampler.register
def _repeats(experiment: BarsOnData, nominal: Nominal, inner: Inner, typical: Scales) -> Ready:
    from datafree.inference.repeats import EITHER_READING, Adequacy

    x, noise, counts = experiment.bar_inputs, nominal.noise, experiment.counts
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    sampler = RepeatsSampler(
        x,
        np.array([row.published for row in experiment.criteria.estimates if not row.is_bar]),
        nominal.root_weights(x, f),
        counts,
        [_rows(experiment, count) for count in counts.counts],
        experiment.bars[0].form == "factor",
        noise.in_logarithm,
        True,
        noise.share,
        inner.start,
    )
    rng, middle = stream(0, "adequacy"), int(np.searchsorted(counts.counts, counts.median))

    def adequacy(index: int) -> Adequacy:
        return Adequacy.of(
            inner, sampler.at_count(index, 1, rng)[0].data, sampler.rows[index].repeats
        )

    notes = adequacy(middle).notes(experiment.bars, noise.name, noise.weighs_by_bars)
    if noise.weighs_by_bars:
        widened = [
            rows._replace(widening=adequacy(k).widening(experiment.other_reading(counts.counts[k])))
            for k, rows in enumerate(sampler.rows)
        ]
        sampler = replace(sampler, rows=widened)
        notes += [EITHER_READING] if experiment.other_reading(counts.counts[-1]).max() > 1 else []
    inner = _centred(inner, sampler.at_count(middle, 1, rng)[0].data)
    exact, share = experiment.study.method != "paper", float(inner.shares(inner.start))
    return Ready(replace(sampler, exact=exact, share=share, start=inner.start), inner, notes)


@make_sampler.register
def _imputation(
    experiment: SurvivingPoints, nominal: Nominal, inner: Inner, typical: Scales
) -> Ready:
    x, y = experiment.surviving
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    observed = Data(x, y, 1.0, nominal.root_weights(x, f).copy())
    inner, rng = _centred(inner, observed), stream(0, "map")
    lost = experiment.layout, experiment.lost_settings(), experiment.counts
    sampler = ImputationSampler(observed, inner, nominal, *lost, float(inner.shares(inner.start)))
    completed = sampler.sample(1, 1, 1, rng).sets[0]
    return Ready(sampler, suited(replace(inner, unbent=False), completed.data, rng), [])


@make_sampler.register
def _regression(experiment: Regression, nominal: Nominal, inner: Inner, typical: Scales) -> Ready:
    from datafree.inference.mixture import mixture_sampler

    sampler, notes = mixture_sampler(experiment, nominal, inner, typical)
    return Ready(sampler, sampler.inner, notes)
