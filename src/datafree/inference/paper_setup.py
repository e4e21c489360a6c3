"""Make the paper's chain ready, at each number of points."""

from dataclasses import replace

import numpy as np

from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Experiment
from datafree.inference.data_sets import together
from datafree.inference.measures import Measures, shared_nodes
from datafree.inference.paper_chain import NestedChain, PaperChain
from datafree.inference.paper_sampler import PaperSampler, Stratum
from datafree.inference.predictive import Pilot
from datafree.kernels.adaptive_metropolis import Adaptation
from datafree.kernels.single_site_chain import ChainTarget, ComponentProposals

SHARE_STEP = 0.1


def _nested(
    experiment: Experiment, nominal: Nominal, count: int, least_noise: float
) -> NestedChain:
    knobs, mixed = experiment.study.paper, nominal.noise.infers_share
    information = (np.linalg.inv(nominal.unit_root) ** 2).sum(axis=0)
    conditional = experiment.scales(nominal, count).noise ** 2 / count / information
    variances = np.array(knobs.inner_variances or [*conditional, *[0.1] * mixed, 4e-4])
    if len(variances) != len(nominal.start) + 1:
        cause = "needs one for each parameter, and for ln σ"
        raise experiment.study.error("paper.inner_variances", cause)
    # ε guards the Cholesky factor, and must stay small beside every parameter's own scale.
    jitter = min(Adaptation._field_defaults["jitter"], 1e-2 * variances.min())
    return NestedChain(Adaptation(knobs.inner_steps, variances, jitter=jitter), least_noise)


def _chain(experiment: Experiment, nominal: Nominal, measures: Measures, count: int) -> PaperChain:
    study, layout, surviving = experiment.study, experiment.layout, experiment.surviving
    knobs, noise = study.paper, nominal.noise
    log_noise = knobs.start_log_noise
    if log_noise is None:
        log_noise = float(np.log(experiment.scales(nominal, count).noise))
    least, most = knobs.log_noise_bounds or (log_noise - 5, log_noise + 5)
    if not least < log_noise < most:
        raise study.error("paper.log_noise_bounds", f"must hold the starting ln σ, {log_noise:.3g}")

    lost, settings = count - len(surviving.y), experiment.lost_settings()
    x = np.where(
        layout.free, layout.even(lost, interior=True), settings[np.arange(lost) % len(settings)]
    )
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    scatter = np.exp(log_noise) * noise.widths(f)
    # The paper's prior keeps a delay positive: under multiplicative noise, y keeps f's sign.
    y_low = 0.0 if noise.share == 1 and f[0] > 0 else -np.inf
    y_high = 0.0 if noise.share == 1 and f[0] < 0 else np.inf

    def state(
        held: np.ndarray, inputs: np.ndarray, outputs: np.ndarray | float, last: tuple[float, float]
    ) -> np.ndarray:
        moving = [np.broadcast_to(inputs, x.shape), np.broadcast_to(outputs, f.shape)]
        return np.concatenate([held.ravel(), np.column_stack(moving).ravel(), last])

    held = np.column_stack(surviving)
    low, high = np.array([(each.low, each.high) for each in layout.inputs]).T
    steps = knobs.widths.inputs * (high - low) * layout.free
    noise_steps = knobs.widths.log_noise, SHARE_STEP if noise.infers_share else 0.0
    moves = ComponentProposals(
        state(0 * held, steps, knobs.widths.output * scatter, noise_steps),
        state(held, low, y_low, (least, 0.0)),
        state(held, high, y_high, (most, 1.0)),
    )
    tangents = nominal.quantities.tangents(nominal.theta)
    return PaperChain(
        measures,
        count,
        ChainTarget(knobs.delta, knobs.nominal_power, nominal.theta, tangents),
        moves,
        state(held, x, f, (log_noise, noise.share)),
        state(0 * held, 0 * x, scatter, (0.0, 0.0)),
        knobs.burn_in,
        _nested(experiment, nominal, count, np.exp(least)) if knobs.solver == "amcmc" else None,
    )


def paper_sampler(experiment: Experiment, nominal: Nominal, pilot: Pilot) -> PaperSampler:
    """`pilot` holds data sets of the default method, which show where the pool will lie."""
    inner = replace(pilot.sampler.measures.inner, start=nominal.start)
    measures = replace(pilot.sampler.measures, inner=inner, tails_only=True)
    size = 4096 if inner.model.is_costly or len(inner.start) <= 2 else 32_768
    strata = []
    for count, _, weight in experiment.counts.strata(inner.p + 2):
        measures.rule(count)  # Made here, so that no chain has to.
        nearest = sorted(pilot.sets, key=lambda one: abs(one.count - count))
        pooled = together([one.data for one in nearest[: max(2, round(weight * len(nearest)))]])
        chain = _chain(experiment, nominal, measures, count)
        strata.append(Stratum(chain, weight, *shared_nodes(inner, pooled, size)))
    return PaperSampler(strata)
