"""The paper's nested chain on other libraries' samplers, as inner solvers of Algorithm 1."""

import contextlib
import io
from collections.abc import Callable

import numpy as np
from helpers.methane import CONFIG
from numpy.polynomial.polynomial import polyval

from datafree.fits.paper.outer_chain import Summariser, statistics_of_samples
from datafree.inference.summary_statistics import SummaryCalculator
from datafree.kernels.likelihood import Data
from datafree.kernels.summary_statistics import AchievedSummaries
from datafree.models.surrogate import Surrogate

STEPS, VARIANCES = CONFIG.inner.steps, np.array(CONFIG.inner.variances)
ADAPTS_AT, BURN_IN, WALKERS = 1000, 2000, 10

# From (ln A, ln E, ln σ) to the log posterior; and from that and a start to (steps, 4) samples.
LogPosterior = Callable[[np.ndarray], float]
Sampler = Callable[[LogPosterior, np.ndarray, np.random.Generator], np.ndarray]


def _log_posterior(polynomial: Surrogate, data: Data) -> LogPosterior:
    """As a careful NumPy user would write it, with the temperatures folded in beforehand."""
    middle, rate = (polynomial.low + polynomial.high) / 2, 2 / (polynomial.high - polynomial.low)
    table = np.zeros(polynomial.exponents.max(axis=0) + 1)
    table[tuple(polynomial.exponents.T)] = polynomial.coefficients
    folded = polyval((data.x[:, 0] - middle[0]) * rate[0], table).transpose(2, 0, 1).copy()
    powers_a, powers_e = (np.arange(size) for size in folded.shape[1:])
    least, most = CONFIG.outer.log_noise_bounds

    def log_posterior(state: np.ndarray) -> float:
        a, e = (state[:2] - middle[1:]) * rate[1:]
        if abs(a) > 1 or abs(e) > 1 or not least < state[2] < most:
            return -np.inf
        log_delays = folded @ e**powers_e @ a**powers_a
        errors = data.y * np.exp(-log_delays) - 1
        return (
            -log_delays.sum() - len(errors) * state[2] - errors @ errors / 2 * np.exp(-2 * state[2])
        )

    return log_posterior


def by_pytuq(
    log_posterior: LogPosterior, start: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    from pytuq.minf.mcmc import AMCMC

    np.random.seed(rng.integers(2**32))  # noqa: NPY002, since PyTUQ takes no generator
    sampler = AMCMC(cov_ini=np.diag(VARIANCES), gamma=1.0, t0=ADAPTS_AT, tadapt=10)
    sampler.setLogPost(log_posterior, None)
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(over="ignore"):
        result = sampler.run(STEPS, start)
    return np.column_stack([result["chain"], result["logpost"]])[BURN_IN:]


def by_emcee(
    log_posterior: LogPosterior, start: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An ensemble with as many evaluations in all as the adaptive chain has."""
    import emcee

    sampler = emcee.EnsembleSampler(WALKERS, len(start), log_posterior)
    walkers = start + np.sqrt(VARIANCES) * rng.standard_normal((WALKERS, len(start)))
    state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(emcee.State(walkers, random_state=state), STEPS // WALKERS)
    kept = {"discard": BURN_IN // WALKERS, "flat": True}
    return np.column_stack([sampler.get_chain(**kept), sampler.get_log_prob(**kept)])


SAMPLERS: dict[str, Sampler] = {"PyTUQ": by_pytuq, "emcee": by_emcee}


def rival_solver(
    name: str, polynomial: Surrogate, calculator: SummaryCalculator, rng: np.random.Generator
) -> Summariser:
    def solve(data: Data, log_noise: float, share: float) -> AchievedSummaries:
        start = np.append(calculator.data_posterior.start, log_noise)
        samples = SAMPLERS[name](_log_posterior(polynomial, data), start, rng)
        return statistics_of_samples(calculator, data, share, samples)

    return solve
