"""Assemble a study's `Problem`, one stratum for each number of points."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.errors import InputError
from datafree.kernels.likelihood import Data, Likelihood
from datafree.models.build import build_model, needs_surrogate
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.ignition import IgnitionError
from datafree.preparation.adequacy import misfit_notes
from datafree.preparation.box import Box, FittedSurrogate, fit_surrogate, prior_box
from datafree.preparation.evidence import Evidence, gather
from datafree.preparation.leeway import presumed_ranges, widened, with_input_rounding
from datafree.preparation.nodes import bent, make_rule, proposal_freedom, shared_nodes
from datafree.preparation.nominal import Nominal, Scales, locate, scales, trial_inputs
from datafree.preparation.pilot import make_gauge, run_pilot
from datafree.preparation.sources import imputation_source, paper_source, repeats_source
from datafree.preparation.summaries import make_probes, multipliers, prediction_link
from datafree.randomness import stream
from datafree.sampling.data_sets import SamplingError
from datafree.sampling.following import centred, following
from datafree.sampling.gauge import paper_allowance
from datafree.sampling.imputation import ImputationSource
from datafree.sampling.inner import Inner
from datafree.sampling.layout import Layout
from datafree.sampling.problem import Problem, Refusal, Source, Stratum
from datafree.sampling.repeats import RepeatsSource
from datafree.study.counts import MOST_POINTS
from datafree.study.measurements import Bar
from datafree.study.schema import Study

# The range of nodes for one inner posterior, and the accuracy that picks a number within it.
# The paper's chain needs tails only; an sd or a prediction's quantile takes more nodes.
NODES = {"paper": (256, 8192), "predictive": (2048, 8192), "table": (1024, 2048)}
ACCURACY = 0.012
LOGIT_BOUND = 12.0


class Checked(NamedTuple):
    evidence: Evidence
    model: Model
    slow: bool
    nominal: Nominal
    scales: Scales  # at the smallest count, where the posterior is widest


def check_study(study: Study, model: Model | None = None) -> Checked:
    """All that can be found wrong in a second or two. `model` replaces the study's own."""
    evidence = gather(study)
    x = trial_inputs(evidence, 9)
    model = model or build_model(study, evidence.layout.names, x)
    slow = needs_surrogate(study, model, x)
    try:
        nominal = locate(evidence, model, slow)
        evidence = with_input_rounding(evidence, model, nominal)
        return Checked(
            evidence, model, slow, nominal, scales(evidence, model, nominal, min(evidence.counts))
        )
    except IgnitionError as error:
        raise study.error("model.cantera", error) from None


class Conflict(Exception):
    """No data set of this size gives the summaries."""

    def __init__(self, attainable: Floats, conflicts: Flags) -> None:
        self.attainable, self.conflicts = attainable, conflicts


@dataclass(frozen=True)
class _Builder:
    evidence: Evidence
    model: Model
    nominal: Nominal
    box: Box

    def inner(self, points: int, typical: Scales, bend: Floats | None) -> Inner:
        evidence, nominal, study = self.evidence, self.nominal, self.evidence.study
        p, mixed = len(nominal.theta), study.noise == "mixed"
        largest = max(1.0, 5 * typical.noise) if study.noise == "multiplicative" else np.inf
        if study.paper.log_noise_bounds:
            largest = float(np.exp(study.paper.log_noise_bounds[1]))
        logit = [LOGIT_BOUND] * mixed
        low, high = np.append(self.box.low, np.negative(logit)), np.append(self.box.high, logit)
        likelihood = Likelihood(
            0, 0, p, np.nan if mixed else nominal.share, nominal.level, largest, low, high
        )

        summaries = evidence.summaries if evidence.kind == "summaries" else []
        x = evidence.bar_inputs[: len(evidence.bars) * bool(summaries)]
        link = prediction_link(study, evidence.bars)
        probes = make_probes(
            summaries, multipliers(study, summaries, points), typical.errors, x, link
        )
        tails_only = study.method == "paper" and not len(x) and not probes.penalty.any()
        nodes = NODES["paper" if tails_only else "predictive"]
        if len(x):
            nodes = NODES["table"]
        if self.model.cost_s > 1e-7:
            nodes = (512, 512)
        rule = make_rule(np.append(nominal.theta, [0.0] * mixed), points - p, nodes, ACCURACY)
        inner = Inner(self.model, likelihood, rule, probes, proposal_freedom(points - p))
        return inner if bend is None else following(replace(inner, rule=rule._replace(bend=bend)))

    def example(self, points: int, noise: float, rng: np.random.Generator) -> Data:
        """An even design whose fit is the nominal one."""
        x = self.evidence.layout.even(points)
        terms = self.model.gradient(x, self.nominal.theta)
        widths = self.nominal.widths(terms[:, 0])
        span = np.linalg.qr(terms[:, 1:] / widths[:, None])[0]
        residuals = rng.standard_normal(points)
        residuals -= span @ (span.T @ residuals)
        residuals *= noise * np.sqrt(points - span.shape[1]) / np.linalg.norm(residuals)
        return Data(x, terms[:, 0] + widths * residuals, 1.0)

    def bend(self, count: int) -> Floats:
        points, rng = self.evidence.points(count), stream(0, "bend")
        typical = scales(self.evidence, self.model, self.nominal, count)
        if self.evidence.kind == "imputation":
            points, examples = len(self.evidence.surviving.y), [Data(*self.evidence.surviving, 1.0)]
        else:
            examples = [
                self.example(points, typical.noise, rng) for _ in range(1 + 60 // (points + 15))
            ]
        return bent(self.inner(points, typical, None), examples).rule.bend

    def stratum(self, count: int, weight: float, bend: Floats) -> Stratum:
        """Raises `Conflict` or `SamplingError`."""
        evidence, nominal, study = self.evidence, self.nominal, self.evidence.study
        points, rng = evidence.points(count), stream(study.seed, "pilot", count)
        typical = scales(evidence, self.model, nominal, count)
        inner = self.inner(points, typical, bend)
        summaries = evidence.summaries if evidence.kind == "summaries" else []
        p, factors = len(nominal.theta), inner.probes.multiplier
        gauge = make_gauge(summaries, factors, typical.errors, p) if summaries else None
        source: Source
        if gauge:
            source, sets = run_pilot(evidence, inner, nominal, typical.errors, gauge, count, rng)
            paper = study.method == "paper"
            conflicts = gauge.conflicts(sets.achieved, paper_allowance(study.paper.delta) * paper)
            if conflicts.any():
                raise Conflict(sets.achieved.mean(axis=0), conflicts)
            if paper:
                source = paper_source(evidence, inner, nominal, typical, count)
        else:
            if evidence.kind == "repeats":
                source = repeats_source(evidence, nominal.share, count)
            else:
                observed = self.inner(len(evidence.surviving.y), typical, bend)
                source = imputation_source(evidence, observed, nominal.share, count)
            sets = source.sample(inner, 32, rng)

        pooled = sets.together(sets.thinned(32))
        peak = inner.peak(pooled)
        if np.isnan(peak.peak):
            raise SamplingError("the model could not be fitted to the trial data sets")
        if isinstance(source, RepeatsSource | ImputationSource) and study.noise == "mixed":
            # No fit was published, so the noise's own best share weighs the lost one.
            source = replace(source, share=float(1 / (1 + np.exp(-peak.theta[-1]))))
            inner = centred(inner, pooled)
        few = self.model.cost_s > 1e-7 or (len(bend) <= 2 and study.method == "paper")
        size = 4096 if few else 16_384 if len(bend) <= 3 else 32_768
        nodes = shared_nodes(centred(inner, pooled), pooled, size)
        return Stratum(count, points, weight, inner, source, gauge, *nodes)


def _side_counts(evidence: Evidence) -> list[int]:
    """Half and twice a known count, to show how the answer moves with it."""
    if len(evidence.counts) > 1 or evidence.kind == "imputation" or 0 in evidence.counts:
        return []
    (count,) = evidence.counts
    p, settings = len(evidence.study.fitted), len(evidence.layout.settings)
    if evidence.kind == "repeats":
        return [
            n
            for n in (count // 2, 2 * count)
            if n > 1 and p + 2 < evidence.points(n) <= MOST_POINTS
        ]
    least = p + 3 + len(evidence.surviving.y)
    return [n for n in (count // 2, 2 * count) if least <= n <= 2000 and n % settings == 0]


def _shown(evidence: Evidence) -> Floats:
    def ends(bar: Bar) -> tuple[float, float]:
        y, low, high = bar.y.value, bar.low.value, bar.high.value
        return (y / low, y * high) if bar.form == "factor" else (y - low, y + high)

    x, y = evidence.surviving
    y = np.exp(y) if evidence.study.noise == "lognormal" else y
    table = np.array([[*bar.x, bar.y.value, *ends(bar)] for bar in evidence.bars])
    return np.vstack([table.reshape(-1, x.shape[1] + 3), np.column_stack([x, y, y, y])])


def _only_bars_conflict(evidence: Evidence, refusal: Refusal | None) -> bool:
    """No range of inputs can bring a table's values onto the model."""
    if refusal is None or refusal.conflicts is None:
        return False
    rows = zip(evidence.summaries, refusal.conflicts, strict=True)
    return not any(conflict and row.name == "y" for row, conflict in rows)


def _range_note(layout: Layout, wider: bool) -> str:
    ends = zip(layout.names, layout.low, layout.high, strict=True)
    where = ", ".join(f"{name} from {low:.4g} to {high:.4g}" for name, low, high in ends)
    if wider:
        return f"The bars need data from beyond the table, so the range was presumed to be {where}."
    return f"If the lost data reached far beyond the table ({where}), give a range under `inputs`."


def prepare(
    study: Study, surrogate: FittedSurrogate | None = None, side_counts: bool = True
) -> Problem:
    """`surrogate` is one that is already built, to stand in for the study's model."""

    def compiled(fitted: FittedSurrogate) -> Model:
        inputs = len(fitted.polynomial.low) - len(study.fitted)
        return fitted.polynomial.compiled(inputs, bool(fitted.sign), fitted.sign)

    evidence, model, slow, nominal, typical = check_study(study, surrogate and compiled(surrogate))
    if slow and not surrogate:
        assert isinstance(model, CallbackModel)
        surrogate = fit_surrogate(evidence, model, nominal, typical)
        model = compiled(surrogate)
    box = surrogate.box if surrogate else prior_box(evidence, nominal, typical)
    builder, notes = _Builder(evidence, model, nominal, box), list(evidence.notes)

    counts = list(evidence.counts)
    bend = builder.bend(counts[len(counts) // 2])
    strata, refusal = list[Stratum](), None
    sides = dict.fromkeys(_side_counts(evidence) if side_counts else [], 0.0)
    for count, weight in (evidence.counts | sides).items():
        if not (weight or strata):
            break
        try:
            strata.append(builder.stratum(count, weight, bend))
        except Conflict as conflict:
            refusal = refusal or Refusal(
                "inconsistent", [], conflict.attainable, conflict.conflicts
            )
        except (SamplingError, np.linalg.LinAlgError) as error:
            refusal = refusal or Refusal("unconverged", [str(error)])
    if not strata and _only_bars_conflict(evidence, refusal) and presumed_ranges(evidence):
        with suppress(InputError):  # The model need not hold beyond the table.
            wider = prepare(widened(evidence), None if slow else surrogate, side_counts)
            if not wider.refusal:
                return replace(wider, notes=[*wider.notes, _range_note(wider.layout, True)])
        notes.append(_range_note(evidence.layout, False))
    if strata:
        typical_stratum = min(strata, key=lambda s: abs(s.count - counts[len(counts) // 2]))
        notes += misfit_notes(typical_stratum, evidence.bars, study.noise)
    if evidence.kind == "imputation" and study.pooling_rule == "logarithmic":
        notes.append(
            "The logarithmic pool counts the imputed points as measured, so it is narrower than"
            " the surviving points justify. Multiple imputation is `pooling: linear`."
        )
    total = sum(stratum.weight for stratum in strata)
    if lost := [n for n in counts if strata and n not in {stratum.count for stratum in strata}]:
        notes.append(
            f"No data set of {' or '.join(map(str, lost))} points gave the summaries, so the"
            " answer is over the other counts."
        )
    return Problem(
        list(study.fitted),
        np.array([bool(entry.factor) for entry in study.fitted.values()]),
        study.noise,
        "predictive" if evidence.kind != "summaries" else study.method,
        model,
        evidence.layout,
        nominal.theta,
        evidence.summaries,
        [replace(stratum, weight=stratum.weight / total) for stratum in strata],
        None if strata else refusal,
        box.causes,
        surrogate
        and {
            "order": surrogate.polynomial.order,
            "runs": surrogate.polynomial.runs,
            "error_over_noise": surrogate.error,
        },
        notes,
        _shown(evidence),
    )
