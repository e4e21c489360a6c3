"""The absolute risk of a Cox fit whose baseline survival was published, with its uncertainty.

The printed S₀(t) is exp(−H₀), where H₀ is Breslow's estimate of the mean subject's cumulative
hazard. Its error has two parts (Tsiatis 1981). One is the chance in the number of events, and the
other comes from the coefficients:

    δ ln H₀ = ε − dᵀ δβ,    Var(ε) = ⟨1 / s₀⟩ / (N τ),    d = ⟨s₁ / s₀⟩ − ḡ

The means ⟨·⟩ are over the times up to τ. At each, s₀ sums the hazards of those still at risk, for
one subject of the study, and s₁ sums their hazards times their gradients g.
"""

import math

import numpy as np

from datafree.experiment.statistics import WeightedDesigns
from datafree.posterior.parts import Effect
from datafree.posterior.single import AbsoluteRisk, Baseline
from datafree.study.schema import BaselineSurvival
from datafree.support.arrays import Floats

TIMES = 16  # at which the risk set is summed
# A baseline is published for a time until which at least this fraction could have been followed.
LEAST_FOLLOWED = 0.1


def _errors_of_designs(designs: WeightedDesigns, cumulative_hazard: float) -> tuple[Floats, Floats]:
    """Each design's Var(ε), and its d in the whitened parameters and any unprinted ones.

    A design's time runs from 0 to 1 under a constant baseline hazard, as `Cox.expected` describes.
    So τ is when its mean subject reaches the published `cumulative_hazard`.
    """
    support, weights = designs.support_points, designs.design_weights
    accrual, hazards = support.uniforms[-1][:, :1], np.exp(np.clip(support.f, -300, 30))
    end = cumulative_hazard / np.exp(designs.mean(support.f))
    end = np.minimum(end, 1 - LEAST_FOLLOWED * accrual)
    times = end * (np.arange(TIMES) + 0.5) / TIMES
    at_risk = (weights * hazards)[:, None] * np.exp(-times[..., None] * hazards[:, None])
    sums = at_risk.sum(axis=-1)
    followed = np.minimum((1 - times) / accrual, 1.0)
    variances = (1 / (followed * sums)).mean(axis=1) / (designs.points * end[:, 0])
    return variances, np.matvec(
        support.gradient, (at_risk / sums[..., None]).mean(axis=1) - weights
    )


def absolute_risk(
    survival: BaselineSurvival,
    designs: WeightedDesigns,
    offsets: Floats,
    samples: Floats,
    centring: Floats,
    rng: np.random.Generator,
) -> AbsoluteRisk:
    """Work out how a Cox fit's cumulative baseline hazard depends on its coefficients.

    Args:
        survival: The published baseline survival.
        designs: Some designs that meet the matching conditions.
        offsets: The posterior draws less the published values, whitened, (p, draws).
        samples: The same draws as the user's parameters, (p, draws).
        centring: For each draw, minus the mean subject's linear predictor.
        rng: The random stream.
    """
    p, draws = offsets.shape
    variances, d = _errors_of_designs(designs, -math.log(survival.value.value))
    covariances = designs.inverse[:, : d.shape[1], : d.shape[1]] / designs.points[:, None, None]
    # Coefficients that were not printed follow the printed ones in part, and add to ε otherwise.
    moved = np.matvec(covariances, d)
    slopes = np.matvec(np.linalg.pinv(np.nan_to_num(covariances[:, :p, :p])), moved[:, :p])
    variances += np.maximum(np.vecdot(d, moved) - np.vecdot(slopes, moved[:, :p]), 0.0)
    chosen = rng.choice(np.flatnonzero(np.isfinite(variances)), draws)
    low, high = np.clip(survival.value.ends, 1e-12, 1 - 1e-12)
    logs = np.log(-np.log(rng.uniform(low, high, draws))) - np.vecdot(slopes[chosen], offsets.T)
    logs += np.sqrt(variances[chosen]) * rng.standard_normal(draws)
    risks = AbsoluteRisk.at(logs)
    least, most = np.quantile(risks, (0.025, 0.975))
    own = Effect(value=1 - survival.value.value, standard_error=risks.std(), low=least, high=most)
    baseline = Baseline.of_draws(samples, centring + logs)
    return AbsoluteRisk(t=survival.t, log_cumulative_hazard=baseline, mean_subject=own)
