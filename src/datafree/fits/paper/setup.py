"""Make the paper's chain ready, at each number of points."""

from dataclasses import replace

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.curve.pilot import Pilot
from datafree.fits.kind import Experiment
from datafree.fits.paper.outer_chain import NestedChain, PaperChain
from datafree.fits.paper.sampler import PaperSampler, Stratum
from datafree.inference.sampler import together
from datafree.inference.summary_statistics import SummaryCalculator, shared_nodes
from datafree.kernels.adaptive_metropolis import Adaptation
from datafree.kernels.single_site_chain import ChainTarget, ComponentProposals

SHARE_STEP = 0.1


def _nested(
    experiment: Experiment, nominal: NominalFit, count: int, least_noise: float
) -> NestedChain:
    knobs, mixed = experiment.study.paper, nominal.noise.infers_fraction
    information = (np.linalg.inv(nominal.unit_factor) ** 2).sum(axis=0)
    conditional = experiment.scales(nominal, count).noise ** 2 / count / information
    variances = np.array(knobs.inner_variances or [*conditional, *[0.1] * mixed, 4e-4])
    if len(variances) != len(nominal.start) + 1:
        cause = "needs one for each parameter, and for ln σ"
        raise experiment.study.error("paper.inner_variances", cause)
    # ε guards the Cholesky factor, and must stay small beside every parameter's own scale.
    jitter = min(Adaptation._field_defaults["jitter"], 1e-2 * variances.min())
    return NestedChain(Adaptation(knobs.inner_steps, variances, jitter=jitter), least_noise)


def _chain(
    experiment: Experiment, nominal: NominalFit, calculator: SummaryCalculator, count: int
) -> PaperChain:
    study, input_space, surviving = experiment.study, experiment.input_space, experiment.surviving
    knobs, noise = study.paper, nominal.noise
    log_noise = knobs.start_log_noise
    if log_noise is None:
        log_noise = float(np.log(experiment.scales(nominal, count).noise))
    least, most = knobs.log_noise_bounds or (log_noise - 5, log_noise + 5)
    if not least < log_noise < most:
        raise study.error("paper.log_noise_bounds", f"must hold the starting ln σ, {log_noise:.3g}")

    lost, settings = count - len(surviving.y), experiment.lost_settings()
    x = np.where(
        input_space.free,
        input_space.even(lost, interior=True),
        settings[np.arange(lost) % len(settings)],
    )
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    scatter = np.exp(log_noise) * noise.widths(f)
    # The paper's prior keeps a delay positive: under multiplicative noise, y keeps f's sign.
    y_low = 0.0 if noise.fraction == 1 and f[0] > 0 else -np.inf
    y_high = 0.0 if noise.fraction == 1 and f[0] < 0 else np.inf

    def state(
        held: np.ndarray, inputs: np.ndarray, outputs: np.ndarray | float, last: tuple[float, float]
    ) -> np.ndarray:
        moving = [np.broadcast_to(inputs, x.shape), np.broadcast_to(outputs, f.shape)]
        return np.concatenate([held.ravel(), np.column_stack(moving).ravel(), last])

    held = np.column_stack(surviving)
    low, high = np.array([(each.low, each.high) for each in input_space.inputs]).T
    steps = knobs.widths.inputs * (high - low) * input_space.free
    noise_steps = knobs.widths.log_noise, SHARE_STEP if noise.infers_fraction else 0.0
    moves = ComponentProposals(
        state(0 * held, steps, knobs.widths.output * scatter, noise_steps),
        state(held, low, y_low, (least, 0.0)),
        state(held, high, y_high, (most, 1.0)),
    )
    tangents = nominal.quantities.tangents(nominal.theta)
    return PaperChain(
        calculator,
        count,
        ChainTarget(knobs.delta, knobs.nominal_power, nominal.theta, tangents),
        moves,
        state(held, x, f, (log_noise, noise.fraction)),
        state(0 * held, 0 * x, scatter, (0.0, 0.0)),
        knobs.burn_in,
        _nested(experiment, nominal, count, np.exp(least)) if knobs.solver == "amcmc" else None,
    )


def paper_sampler(experiment: Experiment, nominal: NominalFit, pilot: Pilot) -> PaperSampler:
    """`pilot` holds data sets of the default method, which show where the pool will lie."""
    data_posterior = replace(pilot.sampler.calculator.data_posterior, start=nominal.start)
    calculator = replace(pilot.sampler.calculator, data_posterior=data_posterior, tails_only=True)
    size = 4096 if data_posterior.model.is_costly or len(data_posterior.start) <= 2 else 32_768
    strata = []
    for count, _, weight in experiment.size_prior.strata(data_posterior.p + 2):
        calculator.rule(count)  # Made here, so that no chain has to.
        nearest = sorted(pilot.sets, key=lambda one: abs(one.sample_size - count))
        pooled = together([one.data for one in nearest[: max(2, round(weight * len(nearest)))]])
        chain = _chain(experiment, nominal, calculator, count)
        strata.append(Stratum(chain, weight, *shared_nodes(data_posterior, pooled, size)))
    return PaperSampler(strata)
