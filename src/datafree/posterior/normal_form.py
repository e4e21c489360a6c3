"""The normal distribution that stands for a posterior in a spreadsheet, and its scale.

A rate that is known within a factor is far from normal, and so is its narrow ridge with a shape.
In their logarithms both are, which is why survival programs give their covariance on that scale.
"""

import numpy as np

from datafree.posterior.single import NormalForm, Posterior
from datafree.support.arrays import Flags, Floats

# Falls in the Kullback–Leibler divergence from the samples. Logarithms that were not sampled are
# taken only if together they gain the first, which is what a band that is 10% too wide costs. The
# second is the least that each must add, and is well above the samples' Monte Carlo error.
WORTHWHILE_GAIN, LEAST_GAIN = 0.1, 0.01


def _most_normal_scale(samples: Floats, sampled_as_logarithm: Flags) -> Flags:
    """Flag the parameters whose logarithms make the posterior's samples more nearly normal.

    The criterion is Box and Cox's (1964) likelihood. For a set L of logarithms, the normal with the
    samples' own covariance C has the mean log density −½ ln det C − Σ mean(ln θ), summed over L.
    Parameters join L one at a time.

    Args:
        samples: The posterior's samples (n, p).
        sampled_as_logarithm: The parameters that are in L from the start.
    """
    is_positive, p = (samples > 0).all(axis=0), samples.shape[1]
    if not (is_positive & ~sampled_as_logarithm).any():
        return sampled_as_logarithm
    logarithms = np.log(np.where(is_positive, samples, 1.0))
    covariance, means = np.cov(samples.T, logarithms.T), logarithms.mean(axis=0)

    def log_likelihood(chosen: Flags) -> float:
        """The samples' mean normal log density, with the `chosen` parameters as logarithms."""
        own = np.where(chosen, np.arange(p) + p, np.arange(p))
        return float(-np.linalg.slogdet(covariance[np.ix_(own, own)])[1] / 2 - means @ chosen)

    chosen = sampled_as_logarithm
    while trials := [chosen | (np.arange(p) == j) for j in np.flatnonzero(is_positive & ~chosen)]:
        best = max(trials, key=log_likelihood)
        if not log_likelihood(best) > log_likelihood(chosen) + LEAST_GAIN:
            break
        chosen = best
    is_worthwhile = log_likelihood(chosen) > log_likelihood(sampled_as_logarithm) + WORTHWHILE_GAIN
    return chosen if is_worthwhile else sampled_as_logarithm


def normal_form(posterior: Posterior, samples: Floats, sampled_as_logarithm: Flags) -> NormalForm:
    """Approximate a posterior by a multivariate normal, for export to a spreadsheet.

    A positive parameter is replaced by its logarithm if it was sampled as one, or if that makes the
    `samples` (n, p) clearly more normal.
    """
    chosen = _most_normal_scale(samples, sampled_as_logarithm & (samples > 0).all(axis=0))
    mean, covariance = posterior.mean, posterior.covariance
    if chosen.any():
        scaled = np.log(samples, out=samples.copy(), where=chosen)
        mean, covariance = scaled.mean(axis=0), np.atleast_2d(np.cov(scaled.T))
        has_no_sd = np.isnan(posterior.sd) & ~chosen
        covariance[has_no_sd | has_no_sd[:, None]] = np.nan
    pairs = zip(posterior.parameters, chosen, strict=True)
    names = [f"log({name})" if is_logarithm else name for name, is_logarithm in pairs]
    return NormalForm(parameters=names, mean=mean, covariance=covariance)
