"""Build the DFI paper's chain from a study: its start, its proposals and its prior's bounds."""

from dataclasses import dataclass, replace

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.curve.pilot import Pilot
from datafree.fits.kind import Experiment
from datafree.fits.paper.outer_chain import NestedChain, PaperChain
from datafree.fits.paper.sampler import PaperSampler, Stratum
from datafree.inference.sampler import geometric_mean_data
from datafree.inference.summary_statistics import SummaryCalculator, shared_nodes
from datafree.kernels.adaptive_metropolis import Adaptation
from datafree.kernels.single_site_chain import ChainTarget, ComponentProposals
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class PaperChainSettings:
    """The constants of the paper's chain that a study's `paper` keys do not set."""

    fraction_step: float = 0.1  # the sd of a proposal for an unknown noise fraction
    log_noise_reach: float = (
        5  # the default prior on ln σ_d ends this far to each side of its start
    )
    # The nested chain's proposal variances until it adapts: for the logit of an unknown noise
    # fraction, and for ln σ.
    logit_variance: float = 0.1
    log_noise_variance: float = 4e-4
    # The nested chain's ε guards its Cholesky factor, and must stay small beside every parameter's
    # own scale. It is at most this fraction of the least proposal variance.
    relative_jitter: float = 1e-2
    nodes: int = 32_768  # at which the logarithmic pool is evaluated
    few_nodes: int = 4096  # enough for two coordinates, and all that a slow model can afford


CHAIN = PaperChainSettings()


def _nested_chain(
    experiment: Experiment, nominal: NominalFit, points: int, least_noise: float
) -> NestedChain:
    """Set up the adaptive Metropolis chain that samples each data posterior, for so many points.

    Unless the study gives them, its first proposals have each parameter's variance in a typical
    design, with the other parameters held.
    """
    options = experiment.study.paper
    information = (np.linalg.inv(nominal.unit_factor) ** 2).sum(axis=0)
    conditional = experiment.typical_scales(nominal, points).noise ** 2 / points / information
    of_fraction = [CHAIN.logit_variance] if nominal.noise.infers_fraction else []
    usual = [*conditional, *of_fraction, CHAIN.log_noise_variance]
    variances = np.array(options.inner_variances or usual)
    if len(variances) != len(nominal.start) + 1:
        cause = "needs one for each parameter, for ln σ, and for any inferred noise fraction"
        raise experiment.study.error("paper.inner_variances", cause)
    jitter = min(Adaptation._field_defaults["jitter"], CHAIN.relative_jitter * variances.min())
    return NestedChain(Adaptation(options.inner_steps, variances, jitter=jitter), least_noise)


def _outer_chain(
    experiment: Experiment, nominal: NominalFit, calculator: SummaryCalculator, points: int
) -> PaperChain:
    """Set up the DFI paper's Metropolis chain over hypothetical data sets of so many `points`.

    The lost points start evenly spaced about the nominal curve. Surviving points and known inputs
    have proposals of zero width, so they never move.
    """
    study, input_space, surviving = experiment.study, experiment.input_space, experiment.surviving
    options, noise = study.paper, nominal.noise
    log_noise = options.start_log_noise
    if log_noise is None:
        log_noise = float(np.log(experiment.typical_scales(nominal, points).noise))
    reach = CHAIN.log_noise_reach
    least, most = options.log_noise_bounds or (log_noise - reach, log_noise + reach)
    if not least < log_noise < most:
        raise study.error("paper.log_noise_bounds", f"must hold the starting ln σ, {log_noise:.3g}")

    lost, settings = points - len(surviving.y), experiment.lost_settings()
    known = settings[np.arange(lost) % len(settings)]
    x = np.where(input_space.free, input_space.even(lost, interior=True), known)
    f = nominal.model.values(x, nominal.theta[:, None])[:, 0]
    scatter = np.exp(log_noise) * noise.widths(f)
    # The paper's prior keeps a delay positive: under multiplicative noise, y keeps f's sign.
    y_low = 0.0 if noise.fraction == 1 and f[0] > 0 else -np.inf
    y_high = 0.0 if noise.fraction == 1 and f[0] < 0 else np.inf

    def as_state(
        survivors: Floats, inputs: Floats, outputs: Floats | float, last: tuple[float, float]
    ) -> Floats:
        """Pack values into one vector, in the layout of the state of the chain over data sets.

        The order is the surviving points, the lost points, and then the `last` two: ln σ_d and the
        noise fraction.
        """
        moving = [np.broadcast_to(inputs, x.shape), np.broadcast_to(outputs, f.shape)]
        return np.concatenate([survivors.ravel(), np.column_stack(moving).ravel(), last])

    survivors = np.column_stack(surviving)
    low, high = np.array([(each.low, each.high) for each in input_space.inputs]).T
    steps = options.widths.inputs * (high - low) * input_space.free
    noise_steps = options.widths.log_noise, CHAIN.fraction_step if noise.infers_fraction else 0.0
    moves = ComponentProposals(
        widths=as_state(
            np.zeros_like(survivors), steps, options.widths.output * scatter, noise_steps
        ),
        low=as_state(survivors, low, y_low, (least, 0.0)),
        high=as_state(survivors, high, y_high, (most, 1.0)),
    )
    tangents = nominal.quantities.tangents(nominal.theta)
    is_nested = options.solver == "amcmc"
    return PaperChain(
        calculator,
        points,
        ChainTarget(options.delta, options.nominal_power, nominal.theta, tangents),
        moves,
        start=as_state(survivors, x, f, (log_noise, noise.fraction)),
        start_scatter=as_state(np.zeros_like(survivors), np.zeros_like(x), scatter, (0.0, 0.0)),
        burn_in=options.burn_in,
        nested=_nested_chain(experiment, nominal, points, np.exp(least)) if is_nested else None,
    )


def paper_sampler(experiment: Experiment, nominal: NominalFit, pilot: Pilot) -> PaperSampler:
    """Build the sampler for the DFI paper's algorithm, with a chain at each of a few sample sizes.

    Each size also gets the quadrature nodes at which the logarithmic pool is evaluated. `pilot`
    holds data sets of the default method, which show where that pool will lie.
    """
    data_posterior = replace(pilot.sampler.calculator.data_posterior, start=nominal.start)
    calculator = replace(pilot.sampler.calculator, data_posterior=data_posterior, tails_only=True)
    needs_few = data_posterior.model.is_costly or len(data_posterior.start) <= 2
    nodes = CHAIN.few_nodes if needs_few else CHAIN.nodes
    strata = []
    for points, _, weight in experiment.size_prior.strata(data_posterior.p + 2):
        calculator.rule(points)  # Made here, so that no chain has to.
        nearest = sorted(pilot.sets, key=lambda one: abs(one.sample_size - points))
        pooled = geometric_mean_data(
            [one.data for one in nearest[: max(2, round(weight * len(nearest)))]]
        )
        chain = _outer_chain(experiment, nominal, calculator, points)
        strata.append(Stratum(chain, weight, *shared_nodes(data_posterior, pooled, nodes)))
    return PaperSampler(strata)
