"""Make a study ready to sample at one number of points."""

from dataclasses import dataclass, replace

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.kernels.likelihood import Data, Likelihood
from datafree.models.compiled import Model
from datafree.posterior.following import centred, following
from datafree.posterior.inner import Inner
from datafree.posterior.nodes import Aim, bent, make_rule, proposal_freedom, shared_nodes
from datafree.preparation.box import Box
from datafree.preparation.evidence import Evidence
from datafree.preparation.gauging import make_gauge
from datafree.preparation.nominal import Nominal, Scales, scales
from datafree.preparation.pilot import run_pilot
from datafree.preparation.sources import imputation_source, paper_source, repeats_source
from datafree.preparation.summaries import make_probes, multipliers, prediction_link
from datafree.randomness import stream
from datafree.samplers.data_sets import SamplingError
from datafree.samplers.gauge import paper_allowance
from datafree.samplers.imputation import ImputationSource
from datafree.samplers.problem import Source, Stratum
from datafree.samplers.repeats import RepeatsSource

LOGIT_BOUND = 12.0


class Conflict(Exception):
    """No data set of this size gives the summaries."""

    def __init__(self, attainable: Floats, conflicts: Flags) -> None:
        self.attainable, self.conflicts = attainable, conflicts


@dataclass(frozen=True)
class StratumBuilder:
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
        tails_only = study.method == "paper" and not probes.penalty.any()
        aim: Aim = "table" if len(x) else "tails" if tails_only else "moments"
        rule = make_rule(np.append(nominal.theta, [0.0] * mixed), points - p, aim, self.model)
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
        few = self.model.is_costly or (len(bend) <= 2 and study.method == "paper")
        size = 4096 if few else 16_384 if len(bend) <= 3 else 32_768
        nodes = shared_nodes(centred(inner, pooled), pooled, size)
        return Stratum(count, points, weight, inner, source, gauge, *nodes)
