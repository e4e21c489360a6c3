"""The plain product, held to the data sets' exact densities."""

import numpy as np

from datafree.combine.assembly import Assembly
from datafree.combine.joint import Joint, gaps, sample
from datafree.inference.tempering import effective_size, normalised, resample
from datafree.support.arrays import Floats

PROBE_DRAWS = 256
# Log weights that vary by less than this move a mean by under a fiftieth of an sd.
NEGLIGIBLE_CORRECTION = 0.02
# Weights whose effective share of the draws is below this give no reliable answer.
LEAST_SHARE = 0.1
# An experiment's own draws are weighed if that keeps at least this share of them.
LEAST_OWN_SHARE = 0.2


def _share(log_weights: Floats) -> float:
    if not np.isfinite(log_weights).any():
        return 0.0
    return effective_size(normalised(log_weights)) / len(log_weights)


def _corrections(assembly: Assembly, theta: Floats, skipped: int | None = None) -> Floats:
    """ln (exact / Student) of all the experiments but one, where it is not constant."""
    total, count = np.zeros(len(theta)), len(assembly.experiments)
    for index in set(range(count)) - {skipped}:
        probe = assembly.log_correction(index, theta[:PROBE_DRAWS])
        if not (np.isfinite(probe).all() and probe.std() < NEGLIGIBLE_CORRECTION / count**0.5):
            total += assembly.log_correction(index, theta)
    return total


def _log_rest(assembly: Assembly, index: int, theta: Floats) -> Floats:
    """The log of the posterior over one experiment's own, with Student's t for the others."""
    product, alone = assembly.product, assembly.alone(index)
    with np.errstate(all="ignore"):
        total = product.log_prior(theta, product.stack.bends(theta))
        total -= alone.log_prior(theta, alone.stack.bends(theta))
        for source in (*product.sources[:index], *product.sources[index + 1 :]):
            total += source.log_density(theta, np.arange(len(source.weights)))
    return np.where(product.contains(theta) & np.isfinite(total), total, -np.inf)


def _leading(assembly: Assembly) -> int | None:
    """A curved experiment that fitted every parameter, and that the rest change little.

    Its own draws have followed a ridge that the chains here might not.
    """
    sources = assembly.product.sources
    whole = [i for i, e in enumerate(assembly.experiments) if len(e.fitted) == len(assembly.names)]
    if not whole:
        return None
    index = min(whole, key=lambda i: np.linalg.slogdet(sources[i].averaged().covariance[0])[1])
    pooling = assembly.experiments[index].pooling
    if sources[index].bend is None or pooling != "linear":
        return None
    pilot = assembly.own_draws(index, 4 * PROBE_DRAWS)
    return index if _share(_log_rest(assembly, index, pilot)) >= LEAST_OWN_SHARE else None


def sample_exactly(assembly: Assembly, rng: np.random.Generator) -> Joint:
    """Draws from one experiment's pool or from the Student product, resampled by what they lack."""
    index = _leading(assembly)
    if index is None:
        joint = sample(assembly.product, rng, thorough=True)
        log_weights = _corrections(assembly, joint.theta)
    else:
        theta = assembly.own_draws(index, None)
        size = assembly.experiments[index].posterior.diagnostics.effective_size
        joint = Joint(theta, np.zeros((len(theta), 2)), gaps(assembly.product, theta), size, True)
        log_weights = _log_rest(assembly, index, theta) + _corrections(assembly, theta, index)
    count, share = len(log_weights), _share(log_weights)
    if share < LEAST_SHARE:
        return joint._replace(converged=False)
    chosen = rng.permutation(resample(normalised(log_weights), count, rng))
    effective = 1 / (1 / joint.effective_size + (1 / share - 1) / count)
    return joint.take(chosen)._replace(effective_size=effective)
