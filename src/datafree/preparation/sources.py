"""The sources of data sets that need no pilot: the paper's chain, repeats and imputation."""

import numpy as np

from datafree.kernels.adaptive import Adaptation
from datafree.kernels.likelihood import Data
from datafree.kernels.screening import Target
from datafree.kernels.site_walk import Moves
from datafree.kernels.statistics import MEAN, SD
from datafree.posterior.inner import Inner
from datafree.preparation.evidence import Evidence
from datafree.preparation.nominal import Nominal, Scales, scatter_ratios, tangents
from datafree.samplers.imputation import ImputationSource
from datafree.samplers.nested import NestedChain
from datafree.samplers.paper_chain import PaperSource
from datafree.samplers.repeats import RepeatsSource

SHARE_STEP = 0.1


def paper_source(
    evidence: Evidence, inner: Inner, nominal: Nominal, scales: Scales, count: int
) -> PaperSource:
    study, layout, surviving = evidence.study, evidence.layout, evidence.surviving
    knobs, fixed, mixed = study.paper, len(surviving.y), study.noise == "mixed"
    log_noise = np.log(scales.noise) if knobs.start_log_noise is None else knobs.start_log_noise
    least, most = knobs.log_noise_bounds or (log_noise - 5, log_noise + 5)
    if not least < log_noise < most:
        raise study.error("paper.log_noise_bounds", f"must hold the starting ln σ, {log_noise:.3g}")

    missing = evidence.missing_settings(count)
    x = np.where(layout.free, layout.even(len(missing), interior=True), missing)
    f = inner.model.values(x, nominal.theta[:, None])[:, 0]
    noise = np.exp(log_noise) * nominal.widths(f)
    # The paper's prior keeps a delay positive: under multiplicative noise, y keeps f's sign.
    signed = study.noise == "multiplicative"
    y_low, y_high = (
        (0.0 if signed and f[0] > 0 else -np.inf),
        (0.0 if signed and f[0] < 0 else np.inf),
    )

    def state(
        held: np.ndarray, inputs: np.ndarray, outputs: np.ndarray | float, last: tuple[float, float]
    ) -> np.ndarray:
        moving = np.column_stack(
            [np.broadcast_to(inputs, x.shape), np.broadcast_to(outputs, f.shape)]
        )
        return np.concatenate([held.ravel(), moving.ravel(), last])

    held, still = np.column_stack(surviving), np.zeros((fixed, x.shape[1] + 1))
    steps = knobs.widths.inputs * (layout.high - layout.low) * layout.free
    moves = Moves(
        state(
            still, steps, knobs.widths.output * noise, (knobs.widths.log_noise, SHARE_STEP * mixed)
        ),
        state(held, layout.low, y_low, (least, 0.0)),
        state(held, layout.high, y_high, (most, 1.0)),
    )
    nested = None
    if knobs.solver == "amcmc":
        conditional = scales.noise**2 / count / np.diag(np.linalg.inv(nominal.unit_covariance))
        variances = np.array(knobs.inner_variances or [*conditional, *[0.1] * mixed, 4e-4])
        if len(variances) != len(inner.rule.start) + 1:
            raise study.error("paper.inner_variances", "needs one for each parameter, and for ln σ")
        # ε guards the Cholesky factor, and must stay small beside every parameter's own scale.
        jitter = min(Adaptation._field_defaults["jitter"], 1e-2 * variances.min())
        nested = NestedChain(
            Adaptation(knobs.inner_steps, variances, jitter=jitter), float(np.exp(least))
        )
    return PaperSource(
        Target(
            knobs.delta,
            knobs.nominal_power,
            nominal.theta,
            tangents(evidence, inner.model, nominal.theta),
        ),
        moves,
        state(held, x, f, (log_noise, nominal.share)),
        state(still, 0 * x, noise, (0.0, 0.0)),
        knobs.burn_in,
        nested,
    )


def repeats_source(evidence: Evidence, share: float, count: int) -> RepeatsSource:
    study, bars, p = evidence.study, evidence.bars, len(evidence.study.fitted)
    means, sizes = np.zeros((2, len(bars)))
    for row in evidence.summaries:
        {MEAN: means, SD: sizes}[row.kind][row.quantity - p] = row.published
    ratios, repeats = scatter_ratios(evidence, count), evidence.repeats(count)
    scatters = np.divide(sizes, ratios, out=np.zeros(len(bars)), where=ratios > 0)
    geometric, lognormal = bars[0].form == "factor", study.noise == "lognormal"
    if lognormal and not geometric:
        for bar, variation, n in zip(bars, scatters / means, repeats, strict=True):
            if variation >= 0.95 * np.sqrt(n):
                raise study.error(
                    "error_bars",
                    f"row {bar.line}: {n} positive repeats cannot scatter so widely; give"
                    " the bar as a factor",
                )
    exact = study.method != "paper"
    return RepeatsSource(
        evidence.bar_inputs, means, scatters, ratios, repeats, geometric, lognormal, exact, share
    )


def imputation_source(
    evidence: Evidence, observed: Inner, share: float, count: int
) -> ImputationSource:
    grid, blocks, side = evidence.layout.cells(evidence.missing_settings(count))
    size = side ** int(evidence.layout.free.sum())
    return ImputationSource(Data(*evidence.surviving, 1.0), observed, grid, blocks, size, share)
