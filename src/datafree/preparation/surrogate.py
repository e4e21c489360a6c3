"""A slow model's surrogate, trained and tested where posteriors lie.

Most of a box is far from any posterior, and may hold parameters at which the model is wild or
fails, such as negative rate constants. So the model is run on a cloud around the posterior. Each
round draws a new cloud from the latest surrogate, which shows it both the ridges that it has not
yet learnt and those that it made up. The cloud tests the surrogate before it joins its training.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import Box
from datafree.inference.tempering import differential_steps
from datafree.models.callback import CallbackModel, ModelError
from datafree.models.surrogate import Runs, Surrogate, monomials, regress
from datafree.preparation.prior_box import prior_box, ridge_box
from datafree.support.arrays import Flags, Floats
from datafree.support.errors import InputError, NoValueError
from datafree.support.parallel import progress_bar
from datafree.support.randomness import stream

TEST_POINTS = 100
MOST_RUNS = 10_000
# The rms error aimed at, and that allowed where more runs do not help, as with a model that is
# itself rough. Each is a share of the noise over √N, which is the width of the fitted band.
AIMED_ERROR, ALLOWED_ERROR = 0.05, 0.2
# The cloud is this much wider than the posterior, and has tails at least as heavy as this t's.
WIDENING, MOST_FREEDOM = 2.0, 10
TESTED_WIDENING = 1.4
METROPOLIS_STEPS, NEWTON_STEPS = 150, 32
DESIGN_POINTS = 32
# The surrogate has a value everywhere in its box. The model may lack one on this much posterior.
MOST_FAILING = 0.01
# A ridge that no surrogate can follow is cut at so many standard errors, if priors rule it out.
RIDGE_REACH = 2.0


class FittedSurrogate(NamedTuple):
    polynomial: Surrogate
    sign: float  # of the model, if the polynomial is of ln |f|; zero if it is of the output itself
    box: Box
    error: float  # rms, over the noise

    @property
    def summary(self) -> dict[str, float]:
        order, runs = self.polynomial.order, self.polynomial.runs
        return {"order": order, "runs": runs, "error_over_noise": self.error}

    def paired(self, points: Floats) -> Floats:
        return self._output(self.polynomial(points))

    def values(self, x: Floats, theta: Floats) -> Floats:
        """(samples, points), from x (points, inputs) and theta (samples, p)."""
        polynomial, inputs = self.polynomial, x.shape[1]
        # The inputs' coordinates do not depend on the parameters, nor these on the inputs.
        u = polynomial.coordinates(np.hstack([x, np.tile(theta[0], (len(x), 1))]))[:, :inputs]
        v = polynomial.coordinates(np.hstack([np.tile(x[0], (len(theta), 1)), theta]))[:, inputs:]
        in_theta, which = np.unique(polynomial.exponents[:, inputs:], axis=0, return_inverse=True)
        terms = monomials(u, polynomial.exponents[:, :inputs]) * polynomial.coefficients
        coefficients = np.zeros((len(in_theta), len(x)))
        np.add.at(coefficients, which.ravel(), terms.T)
        return self._output(monomials(v, in_theta) @ coefficients)

    def _output(self, value: Floats) -> Floats:
        return self.sign * np.exp(np.minimum(value, 300.0)) if self.sign else value


@dataclass
class _Cloud:
    """Draws the points at which the model is run."""

    experiment: Experiment
    nominal: NominalFit
    scales: TypicalScales
    box: Box
    rng: np.random.Generator = field(default_factory=lambda: stream(0, "surrogate"))

    def __post_init__(self) -> None:
        experiment, nominal = self.experiment, self.nominal
        reach = np.array([each.reach for each in experiment.input_space.inputs]).T
        settings = [nominal.trial_inputs, experiment.bar_inputs, experiment.surviving.x]
        self.settings = np.vstack(settings)
        x = np.vstack([reach, self.settings])
        margin = 1e-6 * (np.abs(x).max(axis=0) + (x == 0).all(axis=0)) * (np.ptp(x, axis=0) == 0)
        self.low, self.high = x.min(axis=0) - margin, x.max(axis=0) + margin
        trial = nominal.trial_inputs
        self.design = self.rng.permutation(trial)[: max(DESIGN_POINTS, 4 * len(nominal.theta))]
        errors, root = self.scales.errors[: len(nominal.theta)], nominal.unit_factor
        self.errors = errors
        stretch = errors / np.linalg.norm(root, axis=1)
        self.root = root * stretch[:, None]
        # The misfit of one point that is worth one standard error, for the loosest parameter.
        self.unit_misfit = stretch.max()
        self.walkers = np.empty((0, len(nominal.theta)))
        self.freedom = min(experiment.freedom(int(experiment.size_prior.sizes[0])), MOST_FREEDOM)

    def inputs(self, count: int) -> Floats:
        """A quarter are settings of the study. The rest crowd a little towards the ends."""
        rng, low, high = self.rng, self.low, self.high
        shares = rng.beta(0.5, 0.7, (count, len(low)))
        x = np.clip(low + (high - low) * shares, low, high)
        x[::4] = self.settings[rng.integers(len(self.settings), size=len(x[::4]))]
        return x

    def inside(self, theta: Floats) -> Flags:
        return np.asarray(((self.box.low <= theta) & (theta <= self.box.high)).all(axis=1))

    def linear(self, count: int, widening: float) -> Floats:
        """From a linear model's posterior. What falls outside the box is drawn in along its ray."""
        centre = np.clip(self.nominal.theta, self.box.low, self.box.high)
        moves = widening * self.rng.standard_normal((count, len(centre))) @ self.root.T
        for _ in range(10):
            moves[~self.inside(centre + moves)] *= -0.7
        return np.clip(centre + moves, self.box.low, self.box.high)

    def residuals(self, fitted: FittedSurrogate, theta: Floats) -> Floats:
        """(samples, design points): from the nominal curve. An rms of 1 is one standard error."""
        curve = fitted.values(self.design, self.nominal.theta[None])[0]
        widths = self.nominal.widths(self.design, curve) * self.unit_misfit
        return (fitted.values(self.design, theta) - curve) / widths

    def log_density(self, fitted: FittedSurrogate, theta: Floats, widening: float) -> Floats:
        """Of a posterior for data that lie on the nominal curve, with their scatter around it."""
        misfit = (self.residuals(fitted, theta) ** 2).mean(axis=1) / widening**2
        return -0.5 * (self.freedom + theta.shape[1]) * np.log1p(misfit / self.freedom)

    def refitted(self, fitted: FittedSurrogate, count: int) -> Floats:
        """Fits to perturbed curves, by Gauss–Newton steps: randomise, then optimise.

        They reach along a ridge that is too thin and curved for Metropolis steps. Walkers stuck at
        its middle would approve of a surrogate that is right only there.
        """
        p, root = len(self.nominal.theta), self.nominal.unit_factor * self.unit_misfit

        def linearised(theta: Floats) -> tuple[Floats, Floats]:
            moved = theta[:, None] + np.vstack([np.zeros(p), 1e-5 * root.T])
            r = self.residuals(fitted, moved.reshape(-1, p)).reshape(len(theta), 1 + p, -1)
            return r[:, 0], (r[:, 1:] - r[:, :1]) / 1e-5

        theta = np.tile(self.nominal.theta, (count, 1))
        targets = WIDENING * self.rng.standard_normal((count, p)) @ linearised(theta[:1])[1][0]
        for share in np.minimum(np.arange(1, NEWTON_STEPS + 1) * 4 / NEWTON_STEPS, 1):
            r, slopes = linearised(theta)
            gaps = share * targets - r
            steps = np.einsum("sd,sdp->sp", gaps, np.linalg.pinv(slopes)) @ root.T
            # No step is longer than a standard error, beyond which its slopes say little.
            steps *= np.minimum(1, 1 / np.abs(steps / self.errors).max(axis=1, initial=1e-9))[
                :, None
            ]
            theta = np.clip(theta + steps, self.box.low, self.box.high)
        return theta

    def narrowed(self, fitted: FittedSurrogate, theta: Floats, widening: float) -> Floats:
        """Importance weights that turn the cloud into a narrower one."""
        narrow, wide = (self.log_density(fitted, theta, each) for each in (widening, WIDENING))
        return np.exp(narrow - wide) * self.inside(theta)

    def following(self, fitted: FittedSurrogate, count: int) -> Floats:
        """From the surrogate's posterior, by Metropolis steps along the walkers' differences."""
        rng, theta = self.rng, self.linear(count, 1.0)
        # A long ridge takes several rounds to walk.
        if len(earlier := self.walkers[self.inside(self.walkers)]):
            theta = rng.choice(earlier, count)
        theta[::2] = self.refitted(fitted, len(theta[::2]))
        current = self.log_density(fitted, theta, WIDENING)
        for _ in range(METROPOLIS_STEPS):
            proposed = theta + differential_steps(theta.T, rng).T
            density = self.log_density(fitted, np.clip(proposed, *self.box[:2]), WIDENING)
            accept = self.inside(proposed) & (np.log(rng.random(count)) < density - current)
            theta[accept], current[accept] = proposed[accept], density[accept]
        self.walkers = theta
        return theta

    def draw(self, fitted: FittedSurrogate | None, count: int) -> Floats:
        """(count, inputs + p). A third keeps to the published bars, whatever the design was."""
        theta = self.linear(count, WIDENING if fitted else 1.0)
        if fitted:
            curved = np.arange(count) % 3 > 0
            theta[curved] = self.following(fitted, int(curved.sum()))
        return np.hstack([self.inputs(count), theta])

    def weights(self, fitted: FittedSurrogate | None, points: Floats, f: Floats) -> Floats:
        """One over the noise. Far from the nominal curve, only a like share of the gap matters."""
        x, centre = points[:, : len(self.low)], self.nominal.theta[None]
        curve = fitted.values(x, centre)[0] if fitted else f
        return 1 / np.hypot(self.scales.noise * self.nominal.widths(x, curve), f - curve)


def run_model(model: CallbackModel, points: Floats, inputs: int) -> tuple[Floats, str]:
    """The outputs, with NaN where the model fails, and the cause of one failure."""
    outputs, cause = np.full(len(points), np.nan), ""
    with progress_bar(len(points), f"{len(points):,} runs of the model for its surrogate") as bar:
        for index, point in enumerate(points):
            try:
                outputs[index] = model.paired(point[None, :inputs], point[inputs:, None])[0]
            except (ModelError, NoValueError) as error:
                cause = str(error).removeprefix(model.arguments.label)
            bar.update()
    outputs[np.isinf(outputs)] = np.nan
    return outputs, cause or model.why_undefined


def _cut_where_failing(box: Box, theta: Floats, failed: Flags) -> Box:
    """Move in each side of the box at which one parameter's value explains the model's failures."""
    edges, causes = np.array([-box.low, box.high]), [list(pair) for pair in box.causes]
    outward = np.stack([-theta, theta], axis=1)  # (runs, sides, p)
    last, unexplained = outward[~failed].max(axis=0), outward[failed]
    while len(unexplained):
        beyond = unexplained > last
        nearest = np.where(beyond, unexplained, np.inf).min(axis=0)
        counts, at_zero = beyond.sum(axis=0), (last <= 0) & (nearest >= 0)
        # Where one parameter fails, those that are correlated with it are extreme too.
        explains = (counts > 2) & at_zero | (counts > max(10, 0.9 * len(unexplained)))
        if not explains.any():
            break
        side, j = np.unravel_index(np.argmax(explains * (counts + 0.5 * at_zero)), counts.shape)
        edges[side, j] = 0.0 if at_zero[side, j] else nearest[side, j]
        causes[j][side] = "the model's failure beyond it"
        unexplained = unexplained[~beyond[:, side, j]]
    return Box(0.0 - edges[0], edges[1], [(lower, upper) for lower, upper in causes])


def _refusal(experiment: Experiment, cause: str) -> InputError:
    advice = "narrow the inputs' range or give `bounds`"
    advice += ", or set `surrogate: false`" if experiment.study.model.python else ""
    return experiment.study.error("model", f"no surrogate serves: {cause}; {advice}")


def fit_surrogate(
    experiment: Experiment,
    model: CallbackModel,
    nominal: NominalFit,
    scales: TypicalScales,
    has_priors: bool,
) -> FittedSurrogate:
    """From as few runs of the model as make it accurate enough.

    An experiment may leave a ridge without end, as where a rate is too fast to matter. With priors,
    the answer is a combination, which needs the surrogate near the fit and tests it anywhere else.
    """
    widest = prior_box(experiment, nominal, scales)
    near = ridge_box(experiment, nominal, RIDGE_REACH * scales.errors[: len(nominal.theta)])
    cloud, inputs = _Cloud(experiment, nominal, scales, widest), len(experiment.input_space.names)
    # Lost points of which nothing was printed do not narrow the band.
    band = 1 / np.sqrt(
        experiment.freedom(int(experiment.size_prior.sizes[-1])) + len(nominal.theta)
    )
    points, f = np.empty((0, inputs + len(nominal.theta))), np.empty(0)
    fitted, errors, cause = None, [np.inf] * 2, ""
    while True:
        count = min(max(len(f), TEST_POINTS if fitted else 20 * points.shape[1]), MOST_RUNS // 4)
        new = cloud.draw(fitted, count)
        outputs, latest = run_model(model, new, inputs)
        points, f, cause = np.vstack([points, new]), np.append(f, outputs), latest or cause
        ran, cause = ~np.isnan(outputs), cause or "it is NaN or infinite"
        if ran.mean() < 0.3:
            raise _refusal(experiment, f"the model fails at most parameters near the fit ({cause})")
        cloud.box = _cut_where_failing(widest, points[:, inputs:], np.isnan(f))

        if fitted:
            error = _error(cloud, fitted, new[ran], outputs[ran], 10 * ALLOWED_ERROR * band)
            has_stalled = error > 0.5 * errors[-2] or len(f) >= MOST_RUNS
            if error <= (ALLOWED_ERROR if has_stalled else AIMED_ERROR) * band:
                break
            if has_stalled and has_priors and widest is not near:
                widest, errors = near, [np.inf] * 2
                cloud.box = _cut_where_failing(near, points[:, inputs:], np.isnan(f))
                kept = cloud.inside(points[:, inputs:])
                points, f = points[kept], f[kept]
            elif len(f) >= MOST_RUNS:
                limit = f"{ALLOWED_ERROR * band:.2g} is allowed"
                raise _refusal(experiment, f"its best is off by {error:.2g} of the noise; {limit}")
            errors.append(error)
        fitted = _train(cloud, fitted, points[~np.isnan(f)], f[~np.isnan(f)], AIMED_ERROR * band)

    share = np.average(~ran, weights=cloud.narrowed(fitted, new[:, inputs:], 1.0))
    if share > MOST_FAILING:
        raise _refusal(experiment, f"the model fails on {share:.0%} of the posterior ({cause})")
    return FittedSurrogate(replace(fitted.polynomial, runs=len(f)), fitted.sign, cloud.box, error)


def _train(
    cloud: _Cloud, previous: FittedSurrogate | None, points: Floats, f: Floats, goal: float
) -> FittedSurrogate:
    runs = Runs(points, f, cloud.weights(previous, points, f))
    one_sign = not cloud.nominal.noise.in_logarithm and abs(np.sign(f).sum()) == len(f)
    signs = (float(np.sign(f[0])), 0.0) if one_sign else (0.0,)
    low, high = np.append(cloud.low, cloud.box.low), np.append(cloud.high, cloud.box.high)
    # A mean error is well below the rms, and a new cloud reaches further than the last.
    polynomial, sign = regress(runs, low, high, cloud.nominal.theta, signs, goal / 10)
    return FittedSurrogate(polynomial, sign, cloud.box, np.nan)


def _error(cloud: _Cloud, fitted: FittedSurrogate, points: Floats, f: Floats, cap: float) -> float:
    """The rms, a little beyond the posterior. With the cap, no one far point decides it."""
    errors = np.abs(fitted.paired(points) - f) * cloud.weights(fitted, points, f)
    weights = cloud.narrowed(fitted, points[:, len(cloud.low) :], TESTED_WIDENING)
    return float(np.sqrt(np.average(np.minimum(errors, cap) ** 2, weights=weights)))
