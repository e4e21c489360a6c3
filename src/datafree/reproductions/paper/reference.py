"""The posterior that the synthetic data give (§2.2): the truth that DFI tries to recover."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from datafree.kernels.adaptive_metropolis import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.models.surrogate import build_surrogate
from datafree.reproductions.paper.chemistry import Ignitions, one_step_log_delay
from datafree.reproductions.paper.settings import ReferencePrior, ReferenceSettings
from datafree.reproductions.paper.studies import PARAMETERS, ReferenceSummary
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.moments import LEVELS, correlation, describe
from datafree.support.randomness import stream

# In standard deviations along the ridge and across it, and the grid's points each way.
GRID_REACH = (8.0, 10.0)
SHAPE = (161, 101)


class Ridge(NamedTuple):
    """A grid that follows the posterior's narrow, curved ridge in (ln A, ln E).

    The parameter `axis` runs along the grid's rows, and the other is measured from the crest.
    """

    axis: int
    along: Floats  # (rows,)
    crest: Floats  # (rows,)
    across: Floats  # (columns,)

    @classmethod
    def through(cls, samples: Floats, axis: int) -> "Ridge":
        """Build a grid in (ln A, ln E) that follows the curved ridge of a posterior's samples.

        `samples` has the shape (2, samples). The grid runs along the parameter `axis`, and is
        centred on a parabola fitted to the other. The posterior is integrated and drawn on it.
        """
        own, other = samples[axis], samples[1 - axis]
        crest = np.polynomial.Polynomial.fit(own, other, 2)
        along = own.mean() + own.std() * np.linspace(-GRID_REACH[0], GRID_REACH[0], SHAPE[0])
        across = (other - crest(own)).std() * np.linspace(-GRID_REACH[1], GRID_REACH[1], SHAPE[1])
        return cls(axis, along, crest(along), across)

    @property
    def theta(self) -> Floats:
        """The parameters (ln A, ln E) at the grid's points, of shape (2, rows, columns)."""
        pair = np.broadcast_arrays(self.along[:, None], self.crest[:, None] + self.across)
        return np.array(pair[::-1] if self.axis else pair)

    def straighten(self, theta: Floats) -> Floats:
        """Convert (ln A, ln E) to distances along and across the posterior's ridge, in sds.

        The posterior is nearly round in these, which suits interpolation. `theta` has the shape (2,
        …), and the result (…, 2).
        """
        own = theta[self.axis]
        offset = theta[1 - self.axis] - np.interp(own, self.along, self.crest)
        return np.stack(
            [
                own * 2 * GRID_REACH[0] / np.ptp(self.along),
                offset * GRID_REACH[1] / self.across[-1],
            ],
            -1,
        )

    def masses(self, log_density: Floats) -> Floats:
        """The probability of each cell, from a log density at the flattened grid's points.

        The result has the shape (…, rows, columns), and sums to 1. All cells have the same area.
        """
        log_density = log_density.reshape(*log_density.shape[:-1], *SHAPE)
        masses = np.exp(log_density - log_density.max(axis=(-2, -1), keepdims=True))
        return masses / masses.sum(axis=(-2, -1), keepdims=True)

    def marginal(self, masses: Floats) -> Floats:
        """The marginal density of the parameter that runs along the grid, at each of its rows."""
        return masses.sum(axis=-1) / (self.along[1] - self.along[0])


# The prior's box is far too wide for a polynomial. This many standard errors around the
# fit stand in for it, and `claims.csv` says how near to their edge the chain came.
REACH = 14.0
ORDER = 6  # of that polynomial
GAS_CONSTANT_CAL = 1.98720425864083


class ReferenceProblem(NamedTuple):
    """The one-step model's likelihood of the synthetic data, ready to be sampled or integrated."""

    likelihood: Likelihood
    data: Data
    start: Floats  # the least-squares fit, and ln σ
    covariance: Floats  # of that fit
    least_noise: float

    def chain(self, steps: int, variances: Sequence[float], rng: np.random.Generator) -> Floats:
        """Sample the posterior given the synthetic data, by the paper's adaptive Metropolis chain.

        That is its Algorithms 2 and 3, and `variances` are those of the first proposal. Each step
        gives a row of ln A, ln E, ln σ and the log posterior.
        """
        settings = Adaptation(steps, np.array(variances))
        return adaptive_metropolis(
            self.likelihood, self.data, self.least_noise, self.start, settings, rng
        )

    def log_density(self, theta: Floats) -> Floats:
        """The log posterior at the parameters `theta` (2, …), flattened, with σ integrated out."""
        points = theta.reshape(2, -1)
        clipped = np.clip(points, self.likelihood.low[:, None], self.likelihood.high[:, None])
        density = misfit(self.likelihood, self.data, np.ascontiguousarray(clipped))[2]
        return np.where((clipped == points).all(axis=0), density, -np.inf)


def _least_squares(
    log_delay: Callable[[Floats], Floats], kelvin: Floats, delays_s: Floats
) -> OptimizeResult:
    """Fit ln A and ln E to the logarithms of the delays, by least squares."""

    def residuals(theta: Floats) -> Floats:
        return log_delay(np.column_stack([kelvin, np.tile(theta, (len(kelvin), 1))])) - np.log(
            delays_s
        )

    # The slope of an Arrhenius plot gives E, and τ ∝ 1/A then gives A.
    start = np.array(
        [30.0, np.log(GAS_CONSTANT_CAL * np.polyfit(1 / kelvin, np.log(delays_s), 1)[0])]
    )
    start[0] += residuals(start).mean()
    return least_squares(residuals, start, diff_step=1e-4, x_scale="jac", xtol=1e-7)


def _along_ridge(log_delay: Callable[[Floats], Floats], fit: Floats) -> Callable[[Floats], Floats]:
    """Wrap `log_delay` so that it gives the same ln τ without simulating extreme ignition delays.

    Far from the best `fit` of (ln A, ln E), a delay τ can be too long or short to simulate. So the
    wrapper simulates at the ln A that keeps that fit's rate, and rescales the result by τ ∝ 1/A.
    """

    def rescaled(points: Floats) -> Floats:
        kelvin, ln_a, ln_e = points.T
        moderate = fit[0] + (np.exp(ln_e) - np.exp(fit[1])) / (GAS_CONSTANT_CAL * kelvin)
        return log_delay(np.column_stack([kelvin, moderate, ln_e])) + moderate - ln_a

    return rescaled


def reference_problem(
    log_delay: Callable[[Floats], Floats],
    kelvin: Floats,
    delays_s: Floats,
    prior: ReferencePrior,
) -> ReferenceProblem:
    """Set up the posterior of (ln A, ln E, ln σ) given the ignition delays themselves.

    This is the reference that DFI tries to recover without them. The slow model `log_delay` is
    replaced by a polynomial surrogate around the least-squares fit.
    """
    if delays_s.min() <= 0:
        raise InputError("data.noise_seed: this draw makes a delay negative; choose another")
    fit = _least_squares(log_delay, kelvin, delays_s)
    variance = 2 * fit.cost / (len(kelvin) - 2)
    covariance = variance * np.linalg.inv(fit.jac.T @ fit.jac)
    start = np.append(fit.x, np.log(variance) / 2)
    for name, value in zip((*PARAMETERS, "ln_sigma"), start, strict=True):
        lowest, highest = getattr(prior, name)
        if not lowest < value < highest:
            raise InputError(f"reference.prior.{name}: leaves out the best fit, {value:.4g}")

    least, most = np.array([prior.lnA, prior.lnE], float).T
    reach = REACH * np.sqrt(np.diag(covariance))
    low, high = np.maximum(fit.x - reach, least), np.minimum(fit.x + reach, most)
    polynomial = build_surrogate(
        _along_ridge(log_delay, fit.x),
        np.append(kelvin.min(), low),
        np.append(kelvin.max(), high),
        ORDER,
    )
    values, gradient = polynomial.compiled(1, True).addresses()
    least_noise, largest_noise = np.exp(prior.ln_sigma)
    likelihood = Likelihood(values, gradient, 2, 1.0, 1.0, largest_noise, low, high)
    return ReferenceProblem(
        likelihood=likelihood,
        data=Data(kelvin[:, None].copy(), delays_s, 1.0),
        start=start,
        covariance=covariance,
        least_noise=least_noise,
    )


def summarise(kept: Floats, covariance: Floats, levels: Sequence[float]) -> ReferenceSummary:
    """Summarise the MCMC sample of the posterior given the data, in the keys of `posterior.json`.

    `kept` holds the steps after burn-in, as rows that start with ln A, ln E and ln σ. `covariance`
    is the least-squares fit's, and `levels` are quantiles to add to the usual ones.
    """
    weights, fitted = np.ones(len(kept)), correlation(covariance)
    noise = describe(np.exp(kept[:, 2])[None], weights)
    return {
        "parameters": PARAMETERS,
        **describe(kept[:, :2].T, weights, sorted({*LEVELS, *levels})),
        "fit_correlation": {"mean": fitted, "low": fitted, "high": fitted},
        "noise": {
            "form": "multiplicative",
            "parameters": ["sigma"],
            "mean": noise["mean"],
            "sd": noise["sd"],
            "quantiles": noise["quantiles"],
        },
    }


class ReferencePosterior(NamedTuple):
    """The posterior given the data, both as a chain and on grids, with the data themselves."""

    data: Ignitions
    chain: Floats  # (steps, 3): ln A, ln E and ln σ
    burn_in: int
    box: tuple[Floats, Floats]  # the corners that stand in for the prior's
    ridges: list[Ridge]  # along ln A, and along ln E
    masses: list[Floats]  # on each ridge's grid
    fitted_s: Floats  # the one-step model's delays, at the mean
    summary: ReferenceSummary  # as in `reference.json`


def reference_posterior(settings: ReferenceSettings, data: Ignitions) -> ReferencePosterior:
    """Find the posterior given the synthetic data, against which DFI's pools are judged.

    It is found twice: by the paper's adaptive Metropolis chain, and by quadrature on grids.
    """
    options = settings.reference
    log_delay, kelvin = one_step_log_delay(settings.experiment), data.kelvin
    problem = reference_problem(log_delay, kelvin, data.measured_s, options.prior)
    chain = problem.chain(options.steps, settings.variances, stream(settings.seed, "reference"))
    kept = chain[options.burn_in :]
    summary = summarise(kept, problem.covariance, settings.levels)

    ridges = [Ridge.through(kept[:, :2].T, axis) for axis in (0, 1)]
    at_mean = np.column_stack([kelvin, np.tile(summary["mean"], (len(kelvin), 1))])
    return ReferencePosterior(
        data=data,
        chain=chain[:, :3],
        burn_in=options.burn_in,
        box=(problem.likelihood.low, problem.likelihood.high),
        ridges=ridges,
        masses=[ridge.masses(problem.log_density(ridge.theta)) for ridge in ridges],
        fitted_s=np.exp(log_delay(at_mean)),
        summary=summary,
    )
