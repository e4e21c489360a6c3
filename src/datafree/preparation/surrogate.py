"""Train and test a slow model's surrogate where posteriors lie.

Most of a box is far from any posterior, and may hold parameters at which the model is wild or
fails, such as negative rate constants. So the model is run on a cloud of points around the
posterior. Each round draws a new cloud from the latest surrogate, which shows it both the ridges
that it has not yet learnt and those that it made up. The cloud tests the surrogate before it joins
its training.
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

TEST_POINTS = 100  # the fewest new runs on which a surrogate is tested
# The rms error aimed at, as a fraction of σ / √N, which is the width of the fitted band.
AIMED_ERROR = 0.05


@dataclass(frozen=True)
class TrainingSettings:
    """The constants with which a surrogate's training runs are drawn, and its error is judged."""

    most_runs: int = 10_000  # of the slow model, which bounds the time
    # In place of `AIMED_ERROR` where more runs do not help, as with a model that is itself rough.
    allowed_error: float = 0.2
    widening: float = 2.0  # the cloud's width over the posterior's, so that it covers the tails
    tested_widening: float = 1.4  # the error is measured within the cloud, away from its edge
    most_freedom: int = 10  # the cloud's tails are at least as heavy as this Student's t's
    metropolis_steps: int = 150  # in each round; the next round goes on from where they end
    newton_steps: int = 32  # of a fit to a perturbed curve; each is at most one standard error
    design_points: int = 32  # at least, at which a curve is compared with the nominal one
    # The surrogate has a value everywhere in its box. The model may lack one on so much posterior.
    most_failing: float = 0.01
    # A ridge that no surrogate can follow is cut at so many standard errors, if priors rule it out.
    ridge_reach: float = 2.0


TRAINING = TrainingSettings()


class FittedSurrogate(NamedTuple):
    """A trained surrogate, with the box of parameters in which it holds and its tested error."""

    polynomial: Surrogate
    sign: float  # of the model, if the polynomial is of ln |f|; zero if it is of the output itself
    box: Box
    error: float  # rms, over the noise

    @property
    def summary(self) -> dict[str, float]:
        """The surrogate's order, number of runs and error, for the result's diagnostics."""
        order, runs = self.polynomial.order, self.polynomial.runs
        return {"order": order, "runs": runs, "error_over_noise": self.error}

    def paired(self, points: Floats) -> Floats:
        """The surrogate's output at each row of `points` (rows, inputs + p)."""
        return self._to_output(self.polynomial(points))

    def values(self, x: Floats, theta: Floats) -> Floats:
        """The surrogate's output for every pair of a parameter sample and a row of inputs.

        It is (samples, points), from `x` (points, inputs) and `theta` (samples, p).
        """
        polynomial, inputs = self.polynomial, x.shape[1]
        # The inputs' coordinates do not depend on the parameters, nor these on the inputs.
        u = polynomial.coordinates(np.hstack([x, np.tile(theta[0], (len(x), 1))]))[:, :inputs]
        v = polynomial.coordinates(np.hstack([np.tile(x[0], (len(theta), 1)), theta]))[:, inputs:]
        in_theta, which = np.unique(polynomial.exponents[:, inputs:], axis=0, return_inverse=True)
        terms = monomials(u, polynomial.exponents[:, :inputs]) * polynomial.coefficients
        coefficients = np.zeros((len(in_theta), len(x)))
        np.add.at(coefficients, which.ravel(), terms.T)
        return self._to_output(monomials(v, in_theta) @ coefficients)

    def _to_output(self, value: Floats) -> Floats:
        """Turn the polynomial's value into the model's output, undoing any logarithm."""
        return self.sign * np.exp(np.minimum(value, 300.0)) if self.sign else value


@dataclass
class _TrainingCloud:
    """Draws the inputs and parameters at which a slow model is run to train its surrogate.

    The parameters come from a widened stand-in for the posterior, which is called the cloud.
    """

    experiment: Experiment
    nominal: NominalFit
    scales: TypicalScales
    box: Box
    rng: np.random.Generator = field(default_factory=lambda: stream(0, "surrogate"))

    def __post_init__(self) -> None:
        """Work out what is needed to choose the points at which a slow model trains its surrogate.

        That is the range of each input, a small design on which curves are compared with the
        nominal one, and the covariance and degrees of freedom of the linearised model's posterior.
        """
        experiment, nominal = self.experiment, self.nominal
        p = len(nominal.theta)
        reach = np.array([each.reach for each in experiment.input_space.inputs]).T
        settings = [nominal.trial_inputs, experiment.bar_inputs, experiment.surviving.x]
        self.settings = np.vstack(settings)
        x = np.vstack([reach, self.settings])
        # An input that never varies still needs a range of some width.
        magnitude = np.where((x == 0).all(axis=0), 1.0, np.abs(x).max(axis=0))
        margin = np.where(np.ptp(x, axis=0) == 0, 1e-6 * magnitude, 0.0)
        self.low, self.high = x.min(axis=0) - margin, x.max(axis=0) + margin
        design_points = max(TRAINING.design_points, 4 * p)
        self.design = self.rng.permutation(nominal.trial_inputs)[:design_points]
        self.errors = self.scales.errors[:p]
        stretch = self.errors / np.linalg.norm(nominal.unit_factor, axis=1)
        self.covariance_factor = nominal.unit_factor * stretch[:, None]
        # The misfit of one point that is worth one standard error, for the loosest parameter.
        self.unit_misfit = stretch.max()
        self.walkers = np.empty((0, p))
        least_freedom = experiment.degrees_of_freedom(int(experiment.size_prior.sizes[0]))
        self.freedom = min(least_freedom, TRAINING.most_freedom)

    def draw_inputs(self, count: int) -> Floats:
        """Draw rows of inputs (count, inputs) at which to run a slow model, to train its surrogate.

        A quarter are rows that the study uses. The rest crowd a little towards the ends.
        """
        rng, low, high = self.rng, self.low, self.high
        fractions = rng.beta(0.5, 0.7, (count, len(low)))
        x = np.clip(low + (high - low) * fractions, low, high)
        x[::4] = self.settings[rng.integers(len(self.settings), size=len(x[::4]))]
        return x

    def inside(self, theta: Floats) -> Flags:
        """Whether each row of `theta` (samples, p) lies where the surrogate is being trained."""
        return np.asarray(((self.box.low <= theta) & (theta <= self.box.high)).all(axis=1))

    def draw_linearised(self, count: int, widening: float) -> Floats:
        """Draw parameters (count, p) for a surrogate's training, from the linearised posterior.

        That posterior is normal, and its sds are multiplied by `widening`. A draw outside the
        parameters' bounds is reflected through the centre and shrunk until it is inside.
        """
        centre = np.clip(self.nominal.theta, self.box.low, self.box.high)
        moves = widening * self.rng.standard_normal((count, len(centre))) @ self.covariance_factor.T
        for _ in range(10):
            moves[~self.inside(centre + moves)] *= -0.7
        return np.clip(centre + moves, self.box.low, self.box.high)

    def residuals(self, fitted: FittedSurrogate, theta: Floats) -> Floats:
        """How far the surrogate's curve at each row of `theta` lies from its nominal curve.

        This measures how plausible those parameters are. The result is (samples, design points),
        scaled so that an rms of 1 is one standard error.
        """
        curve = fitted.values(self.design, self.nominal.theta[None])[0]
        widths = self.nominal.widths(self.design, curve) * self.unit_misfit
        return (fitted.values(self.design, theta) - curve) / widths

    def log_density(self, fitted: FittedSurrogate, theta: Floats, widening: float) -> Floats:
        """The log density of the widened posterior from which a surrogate's training runs come.

        It is unnormalised, and is evaluated at each row of `theta` with the surrogate so far:

            ln q(θ) = −½ (ν + p) ln(1 + mean(r²) / (ν · widening²))

        Here r is `residuals` and ν the degrees of freedom. With a `widening` of 1, it stands for
        the posterior of data that scatter about the nominal curve.
        """
        misfit = (self.residuals(fitted, theta) ** 2).mean(axis=1) / widening**2
        return -0.5 * (self.freedom + theta.shape[1]) * np.log1p(misfit / self.freedom)

    def draw_perturbed_fits(self, fitted: FittedSurrogate, count: int) -> Floats:
        """Draw parameters (count, p) for training runs, by fitting the surrogate to noisy curves.

        This is randomise-then-optimise, by Gauss–Newton steps whose target grows to its full size
        over the first quarter of them. The fits reach along a ridge that is too thin and curved for
        Metropolis steps. Walkers stuck at its middle would approve of a surrogate that is right
        only there.
        """
        p, factor = len(self.nominal.theta), self.nominal.unit_factor * self.unit_misfit

        def linearised(theta: Floats) -> tuple[Floats, Floats]:
            """The residuals at `theta`, and their derivatives in the whitened parameters.

            The derivatives are forward differences along the columns of `factor`.
            """
            moved = theta[:, None] + np.vstack([np.zeros(p), 1e-5 * factor.T])
            r = self.residuals(fitted, moved.reshape(-1, p)).reshape(len(theta), 1 + p, -1)
            return r[:, 0], (r[:, 1:] - r[:, :1]) / 1e-5

        theta = np.tile(self.nominal.theta, (count, 1))
        tangent = linearised(theta[:1])[1][0]
        targets = TRAINING.widening * self.rng.standard_normal((count, p)) @ tangent
        for step in range(1, TRAINING.newton_steps + 1):
            r, slopes = linearised(theta)
            gaps = min(step * 4 / TRAINING.newton_steps, 1) * targets - r
            steps = np.einsum("sd,sdp->sp", gaps, np.linalg.pinv(slopes)) @ factor.T
            # No step is longer than a standard error, beyond which its slopes say little.
            lengths = np.abs(steps / self.errors).max(axis=1, initial=1e-9)
            steps *= np.minimum(1, 1 / lengths)[:, None]
            theta = np.clip(theta + steps, self.box.low, self.box.high)
        return theta

    def narrowing_weights(self, fitted: FittedSurrogate, theta: Floats, widening: float) -> Floats:
        """Importance weights that make a surrogate's training runs stand for a narrower posterior.

        The parameters `theta` were drawn from a posterior that was widened to cover its tails. With
        these weights they stand for one that is widened only by `widening`, where 1 is the
        posterior itself. Draws outside the bounds get no weight.
        """
        narrow = self.log_density(fitted, theta, widening)
        wide = self.log_density(fitted, theta, TRAINING.widening)
        return np.where(self.inside(theta), np.exp(narrow - wide), 0.0)

    def draw_by_metropolis(self, fitted: FittedSurrogate, count: int) -> Floats:
        """Draw parameters (count, p) for training runs, from the surrogate's widened posterior.

        An ensemble of Metropolis walkers steps along the differences between its members. Half of
        them start from fits to perturbed curves, and the rest from the last call's walkers, if
        there are any. The final positions are stored for the next call.
        """
        rng, theta = self.rng, self.draw_linearised(count, 1.0)
        # A long ridge takes several rounds to walk.
        if len(earlier := self.walkers[self.inside(self.walkers)]):
            theta = rng.choice(earlier, count)
        theta[::2] = self.draw_perturbed_fits(fitted, len(theta[::2]))
        current = self.log_density(fitted, theta, TRAINING.widening)
        for _ in range(TRAINING.metropolis_steps):
            proposed = theta + differential_steps(theta.T, rng).T
            density = self.log_density(fitted, np.clip(proposed, *self.box[:2]), TRAINING.widening)
            accept = self.inside(proposed) & (np.log(rng.random(count)) < density - current)
            theta[accept], current[accept] = proposed[accept], density[accept]
        self.walkers = theta
        return theta

    def draw(self, fitted: FittedSurrogate | None, count: int) -> Floats:
        """Draw the points (count, inputs + p) at which to run a slow model for its surrogate.

        A third come from the linearised posterior, which keeps to the published bars whatever the
        design was. The rest follow the surrogate's posterior, once there is a surrogate.
        """
        theta = self.draw_linearised(count, TRAINING.widening if fitted else 1.0)
        if fitted:
            curved = np.arange(count) % 3 > 0
            theta[curved] = self.draw_by_metropolis(fitted, int(curved.sum()))
        return np.hstack([self.draw_inputs(count), theta])

    def error_weights(self, fitted: FittedSurrogate | None, points: Floats, f: Floats) -> Floats:
        """The weight of the surrogate's error at each run of a slow model, to train or test it.

        It is the reciprocal of the noise's sd for a run whose output `f` is near the nominal curve.
        Further away it is the reciprocal of the distance from that curve, since accuracy matters
        less where the posterior is low.
        """
        x, centre = points[:, : len(self.low)], self.nominal.theta[None]
        curve = fitted.values(x, centre)[0] if fitted else f
        return 1 / np.hypot(self.scales.noise * self.nominal.widths(x, curve), f - curve)


def run_model(model: CallbackModel, points: Floats, inputs: int) -> tuple[Floats, str]:
    """Run a slow model at each row of `points`, whose first `inputs` columns are its inputs.

    Returns the outputs, with NaN where the model fails, and the cause of one failure.
    """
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
    """Narrow the parameters' bounds in `box`, to leave out the values at which a slow model fails.

    A bound is moved where failures lie beyond some value of one parameter, as below zero for a
    rate. `theta` (runs, p) holds the parameters of all runs so far, and `failed` marks those that
    gave no output.
    """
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
        merit = np.where(at_zero, counts + 0.5, counts)  # A limit at zero wins a tie.
        side, j = np.unravel_index(np.argmax(np.where(explains, merit, 0)), counts.shape)
        edges[side, j] = 0.0 if at_zero[side, j] else nearest[side, j]
        causes[j][side] = "the model's failure beyond it"
        unexplained = unexplained[~beyond[:, side, j]]
    return Box(0.0 - edges[0], edges[1], [(lower, upper) for lower, upper in causes])


def _refusal(experiment: Experiment, cause: str) -> InputError:
    """The error that says why no surrogate could be trained, and what the user can change."""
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
    """Train a slow model's surrogate, from as few runs as make it accurate enough.

    Each round about doubles the runs. The new ones test the latest polynomial, until

        rms error / σ  ≤  `AIMED_ERROR` / √N

    or until a looser limit is met and two rounds have not halved the error. docs/method/index.md
    has the method, under "Surrogates".

    An experiment may leave a ridge without end, as where a rate is too fast to matter. With priors,
    the answer is a combination, which needs the surrogate near the fit and tests it anywhere else.
    So the ridge is then cut short if training stalls.

    Args:
        experiment: The experiment, which gives the inputs' range and the sample size N.
        model: The slow model.
        nominal: Its nominal fit.
        scales: The noise σ and the standard errors where the posterior is widest.
        has_priors: Whether the combination will put a prior on every parameter.

    Raises:
        InputError: if the error stays too large, or the model fails on too much of the posterior.
    """
    inputs, p = len(experiment.input_space.names), len(nominal.theta)
    widest = prior_box(experiment, nominal, scales)
    near = ridge_box(experiment, nominal, TRAINING.ridge_reach * scales.errors[:p])
    cloud = _TrainingCloud(experiment, nominal, scales, widest)
    # Lost points of which nothing was printed do not narrow the band.
    band = 1 / np.sqrt(experiment.degrees_of_freedom(int(experiment.size_prior.sizes[-1])) + p)
    points, f = np.empty((0, inputs + p)), np.empty(0)
    fitted, errors, cause = None, [np.inf] * 2, "it is NaN or infinite"
    while True:
        fewest = TEST_POINTS if fitted else 20 * (inputs + p)
        new = cloud.draw(fitted, min(max(len(f), fewest), TRAINING.most_runs // 4))
        outputs, latest = run_model(model, new, inputs)
        points, f = np.vstack([points, new]), np.append(f, outputs)
        cause = latest or cause
        ran = ~np.isnan(outputs)
        if ran.mean() < 0.3:
            raise _refusal(experiment, f"the model fails at most parameters near the fit ({cause})")
        cloud.box = _cut_where_failing(widest, points[:, inputs:], np.isnan(f))

        if fitted:
            cap = 10 * TRAINING.allowed_error * band
            error = _test_error(cloud, fitted, new[ran], outputs[ran], cap)
            has_stalled = error > 0.5 * errors[-2] or len(f) >= TRAINING.most_runs
            if error <= (TRAINING.allowed_error if has_stalled else AIMED_ERROR) * band:
                break
            if has_stalled and has_priors and widest is not near:
                widest, errors = near, [np.inf] * 2
                cloud.box = _cut_where_failing(near, points[:, inputs:], np.isnan(f))
                kept = cloud.inside(points[:, inputs:])
                points, f = points[kept], f[kept]
            elif len(f) >= TRAINING.most_runs:
                limit = f"{TRAINING.allowed_error * band:.2g} is allowed"
                raise _refusal(experiment, f"its best is off by {error:.2g} of the noise; {limit}")
            errors.append(error)
        fitted = _train(cloud, fitted, points[~np.isnan(f)], f[~np.isnan(f)], AIMED_ERROR * band)

    failing = np.average(~ran, weights=cloud.narrowing_weights(fitted, new[:, inputs:], 1.0))
    if failing > TRAINING.most_failing:
        raise _refusal(experiment, f"the model fails on {failing:.0%} of the posterior ({cause})")
    return FittedSurrogate(replace(fitted.polynomial, runs=len(f)), fitted.sign, cloud.box, error)


def _train(
    cloud: _TrainingCloud, previous: FittedSurrogate | None, points: Floats, f: Floats, goal: float
) -> FittedSurrogate:
    """Fit a new polynomial surrogate to a slow model's outputs `f` at the training `points`.

    It aims at the rms error `goal`, as a fraction of the noise.

    The `previous` surrogate only sets the runs' weights.
    """
    runs = Runs(points, f, cloud.error_weights(previous, points, f))
    one_sign = not cloud.nominal.noise.in_logarithm and abs(np.sign(f).sum()) == len(f)
    signs = (float(np.sign(f[0])), 0.0) if one_sign else (0.0,)
    low, high = np.append(cloud.low, cloud.box.low), np.append(cloud.high, cloud.box.high)
    # A mean error is well below the rms, and a new cloud reaches further than the last.
    polynomial, sign = regress(runs, low, high, cloud.nominal.theta, signs, goal / 10)
    return FittedSurrogate(polynomial, sign, cloud.box, np.nan)


def _test_error(
    cloud: _TrainingCloud, fitted: FittedSurrogate, points: Floats, f: Floats, cap: float
) -> float:
    """The surrogate's rms error as a fraction of the noise, tested on new runs of the slow model.

    The runs are at `points`, and gave the outputs `f`.

    The runs are weighted to reach a little beyond the posterior. Each error is limited to `cap`, so
    that no one far point decides the result.
    """
    errors = np.abs(fitted.paired(points) - f) * cloud.error_weights(fitted, points, f)
    weights = cloud.narrowing_weights(fitted, points[:, len(cloud.low) :], TRAINING.tested_widening)
    return float(np.sqrt(np.average(np.minimum(errors, cap) ** 2, weights=weights)))
