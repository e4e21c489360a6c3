"""Find the nominal fit, and check that the model is finite and identifiable there."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datafree.experiment.inputs import standardised
from datafree.experiment.noise import FormulaWeights, ListedWeights, LostWeights, Weights
from datafree.experiment.nominal import NominalFit, Quantities
from datafree.experiment.published_summaries import READING_ERROR
from datafree.fits.kind import Experiment
from datafree.kernels.quadrature import AS_IS, EXPONENTIAL, LOGARITHM
from datafree.models.build import coordinate, derived_model, starting_point, weights_model
from datafree.models.compiled import Model
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

TYPICAL_NOISE = 2.5  # 1 / √W, for a logistic fit in which one in five has the event
# A table's input whose last digit is coarser than this fraction of its span is exact: 1, 2, 3.
FINE_DIGIT = 0.005


@dataclass(frozen=True)
class CurveFitSettings:
    """The constants of the search for a least-squares fit from rough guesses, in `fit_curve`."""

    trials: int = 4000  # random starts that are screened, which costs one evaluation each
    restarts: int = 12  # the best of those, which are worth a whole fit each
    # The guesses are doubted if their fit leaves this fraction of the variance unexplained.
    doubtful: float = 4e-4
    # Another fit replaces theirs only below this fraction of its cost, so they choose among equals.
    far_better: float = 0.2


CURVE_FIT = CurveFitSettings()


def _least_squares(
    model: Model, x: Floats, y: Floats, scales: Floats | None, start: Floats, bounds: Floats
) -> Any:
    """Run one bounded least-squares fit of the model to the points (x, y), from `start`.

    Residuals are divided by `scales`, or taken in logarithms if that is None. Returns SciPy's
    result, or None if the fit cannot begin.
    """
    from scipy.optimize import least_squares

    def linearised(theta: Floats) -> Floats:
        """Each point's residual at `theta`, and its gradient: (points, 1 + p)."""
        terms = model.gradient(x, theta)
        if scales is None:
            return np.column_stack([np.log(terms[:, 0] / y), terms[:, 1:] / terms[:, :1]])
        return np.column_stack([terms[:, 0] - y, terms[:, 1:]]) / scales[:, None]

    try:
        return least_squares(
            lambda theta: linearised(theta)[:, 0],
            start,
            lambda theta: np.nan_to_num(linearised(theta)[:, 1:]),
            tuple(bounds),
            x_scale="jac",
            gtol=None,
            xtol=1e-14,
        )
    except (ValueError, np.linalg.LinAlgError):
        return None


def _other_starts(
    model: Model, x: Floats, y: Floats, scales: Floats, guess: Floats, bounds: Floats
) -> Floats:
    """Propose more starting values (starts, p) for a curve fit whose guesses may be poor.

    The guesses are scaled at random by up to several decades, and some change sign. The trials that
    are kept are those whose curves are closest in shape to the points (x, y), by cosine similarity.
    """
    rng, shape = stream(0, "guesses"), (len(guess), CURVE_FIT.trials)
    decades = rng.choice([0.1, 1.0, 2.5], CURVE_FIT.trials) * rng.standard_normal(shape)
    signs = np.where(rng.random(shape) < 0.1, -1.0, 1.0)
    theta = np.where(guess == 0, 1.0, guess)[:, None] * signs * 10**decades
    theta = np.clip(theta, bounds[0, :, None], bounds[1, :, None])
    rows = slice(None, None, 1 + len(y) // 100)
    f, target = model.values(x[rows], theta) / scales[rows, None], (y / scales)[rows]
    likeness = np.nan_to_num(target @ f / np.linalg.norm(f, axis=0), nan=-np.inf, posinf=-np.inf)
    return theta[:, np.argsort(-likeness)[: CURVE_FIT.restarts]].T


def fit_curve(
    model: Model, x: Floats, y: Floats, scales: Floats, guess: Floats, bounds: Floats
) -> Floats:
    """Fit the model's parameters to points by weighted least squares, from rough guesses.

        θ = argmin Σ ((f(x, θ) − y) / scale)²

    If the fit from the guesses is poor and the model is cheap, it starts again from
    `_other_starts`. The guess itself is returned if nothing can be fitted.

    Args:
        model: The model f.
        x: The points' inputs (points, inputs).
        y: Their outcomes, on the scale of the model's output.
        scales: The size of each point's error.
        guess: Starting values of the coordinates (p,).
        bounds: Their lower and upper bounds (2, p).
    """

    def best_from(start: Floats) -> tuple[float, Floats]:
        """Fit the curve from `start`, and return half its sum of squares and its parameters."""
        # Logarithms forgive a poor start.
        rough = _least_squares(model, x, y, None, start, bounds)
        starts = [rough.x] if rough else []
        if not (rough and model.is_simulation):
            starts.append(start)
        fits = (_least_squares(model, x, y, scales, theta, bounds) for theta in starts)
        found = [(fit.cost, fit.x) for fit in fits if fit]
        return min(found, key=lambda pair: pair[0], default=(np.inf, start))

    with np.errstate(all="ignore"):
        cost, theta = best_from(guess)
        constant_cost = 0.5 * np.sum(((y - np.average(y, weights=scales**-2.0)) / scales) ** 2)
        if cost > CURVE_FIT.doubtful * constant_cost and not model.is_costly:
            others = map(best_from, _other_starts(model, x, y, scales, guess, bounds))
            least, elsewhere = min(others, key=lambda pair: pair[0])
            if least < CURVE_FIT.far_better * cost:
                cost, theta = least, elsewhere
        if (theta * guess < 0).any() and not model.is_simulation:
            # A symmetry of the model can give equal fits. The guesses' signs choose among them.
            mirrored_cost, mirrored = best_from(np.where(theta * guess < 0, -theta, theta))
            if mirrored_cost <= 1.001 * cost + 1e-12 * constant_cost:
                return mirrored
    return theta


def user_bounds(experiment: Experiment) -> Floats:
    """The study's lower and upper `bounds` on the fitted parameters, as coordinates: (2, p)."""
    entries = experiment.study.fitted.values()
    return np.array([[coordinate(entry, bound) for bound in entry.bounds] for entry in entries]).T


def _checked_gradient(experiment: Experiment, model: Model, x: Floats, theta: Floats) -> Floats:
    """Evaluate the model and its gradient in the parameters at the inputs `x`: (points, 1 + p).

    Raises an `InputError` that names the inputs at which either is not finite.
    """
    study, result = experiment.study, model.gradient(x, theta)
    for columns, what in ((slice(0, 1), "is"), (slice(1, None), "has a slope that is")):
        bad = ~np.isfinite(result[:, columns]).all(axis=1)
        if bad.any():
            where = ", ".join(
                f"{name} = {v:.4g}"
                for name, v in zip(experiment.input_space.names, x[bad][0], strict=True)
            )
            in_logarithm = experiment.noise.in_logarithm
            cause = "NaN, infinite or not positive" if in_logarithm else "NaN or infinite"
            message = f"{what} {cause} at {where}, inside the inputs' range"
            why = model.why_no_value(x[bad][0], theta)
            raise study.error("model", f"{message}: {why}" if why else message)
    return result


def _check_identifiable(experiment: Experiment, rows: Floats, threshold: float, where: str) -> None:
    """Raise an `InputError` that names the parameters which a Jacobian leaves undetermined.

    Args:
        experiment: The experiment whose fitted parameters are checked.
        rows: The Jacobian (rows, p). Its columns are scaled to unit length.
        threshold: A singular value below this fraction of the largest counts as zero.
        where: What the rows are, in words for the message.
    """
    names, norms = list(experiment.study.fitted), np.linalg.norm(rows, axis=0)
    guessed = any(entry.value is None for entry in experiment.study.fitted.values())
    hint = ". If it should, give nearer guesses" if guessed and experiment.points_to_fit() else ""
    for name, size in zip(names, norms, strict=True):
        if size == 0:
            raise experiment.study.error(
                f"parameters.{name}", f"the model does not depend on it {where}{hint}"
            )
    padded = np.vstack([rows / norms, np.zeros((len(names), len(names)))])
    _, singular, vectors = np.linalg.svd(padded, full_matrices=False)
    null_vectors = np.abs(vectors[singular < threshold * singular[0]])
    if len(null_vectors):
        confounded = [
            name for name, part in zip(names, null_vectors.max(axis=0), strict=True) if part > 0.02
        ]
        raise experiment.study.error(
            "parameters",
            f"the model cannot tell {' and '.join(confounded)} apart {where}: a change in one can"
            f" be undone by the others. Fix one with `fixed: true`, or merge them{hint}",
        )


def _weights(experiment: Experiment, x: Floats, f: Floats) -> Weights:
    """The weights that the lost fit gave its points: unknown, listed, a formula, or equal.

    `x` is an even design, and `f` is the model's output there.
    """
    given = experiment.study.weights
    if experiment.study.has_lost_weights:
        return LostWeights.over(x, experiment.noise.observable(f), experiment.noise.in_logarithm)
    if experiment.noise.weighs_by_bars:
        return ListedWeights(experiment.own_weights())
    if isinstance(given, str):
        return FormulaWeights(weights_model(experiment.study, experiment.input_space.names))
    return ListedWeights(np.array(given)) if given else Weights()


def _quantities(experiment: Experiment, model: Model, theta: Floats) -> Quantities:
    """Collect the quantities that a published value or bar can refer to, as functions of θ.

    They are the parameters, the study's derived quantities, and the curve at each row of a
    published table. A bar that is printed as a factor is a bar on ln f, and the model's output may
    be ln f already, so the link between the two is chosen here. Raises an `InputError` if a
    quantity is not finite at `theta`.
    """
    study, x = experiment.study, experiment.predicted_inputs
    bars_are_factors = bool(len(x)) and experiment.bars[0].form == "factor"
    if bars_are_factors == experiment.noise.in_logarithm:
        link = AS_IS
    else:
        link = LOGARITHM if bars_are_factors else EXPONENTIAL
    derived = [derived_model(study, name) for name in study.derived]
    quantities = Quantities(model, derived, x, link)
    if len(x):
        _checked_gradient(experiment, model, x, theta)
    finite = np.array([np.isfinite(row).all() for row in quantities.tangents(theta)[len(theta) :]])
    for name, is_finite in zip(study.derived, finite, strict=False):
        if not is_finite:
            raise study.error(f"derived.{name}", "is NaN or infinite at the published values")
    if not finite.all():
        raise study.error("model", "must be positive where a bar is a factor")
    return quantities


def find_nominal_fit(experiment: Experiment, model: Model, slow: bool) -> NominalFit:
    """Build the nominal fit, from the published values or else by fitting the published points.

    Raises an `InputError` unless the model and the weights are finite over an even design, and the
    parameters are identifiable. That design is small if the model is `slow`.
    """
    study, theta = experiment.study, starting_point(experiment.study)
    if curve := experiment.points_to_fit():
        theta = fit_curve(model, *curve, theta, user_bounds(experiment))
    x = experiment.trial_inputs(4 * len(theta) + 4 if slow else 2001)
    terms = _checked_gradient(experiment, model, x, theta)
    try:
        noise = experiment.noise.at_signal(terms[:, 0])
    except ValueError as error:
        raise study.error("noise", error) from None
    weights = _weights(experiment, x, terms[:, 0])
    nominal = NominalFit(noise, weights, x, theta, _quantities(experiment, model, theta))

    sqrt_weights = nominal.sqrt_weights(x, terms[:, 0])
    invalid = x[~((sqrt_weights > 0) & (sqrt_weights < np.inf))]
    if len(invalid):
        raise study.error("weights", f"must be positive and finite, and are not at {invalid[0]}")
    rows = terms[:, 1:] / nominal.widths(x, terms[:, 0])[:, None]
    threshold = model.slope_error
    _check_identifiable(experiment, rows, threshold, "over these inputs")
    if len(experiment.predicted_inputs):
        located = experiment.summaries.maps().centres.quantities
        slopes = nominal.quantities.tangents(theta)[located, 1:] / np.linalg.norm(rows, axis=0)
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        _check_identifiable(experiment, slopes, threshold, "from the table's rows")
    return nominal


def with_scaled_inputs(experiment: Experiment, nominal: NominalFit) -> Experiment:
    """Copy the experiment, and infer the spread of each input of which only the name is known.

    A coefficient's standard error is inversely proportional to its input's sd, so a published bar
    implies that sd. The bar that is used is that of the parameter whose column of the model's
    Jacobian is most correlated with the input. If that has none, an `InputError` is raised.
    """
    x, input_space = nominal.trial_inputs, experiment.input_space
    size = experiment.size_prior.median
    scales = experiment.typical_scales(nominal, size)
    slopes = nominal.gradient(x)[:, 1:]
    expected = np.linalg.norm(nominal.unit_factor, axis=1) / np.sqrt(size)
    # Without the inputs' scales, only the residual sd or the events tell how noisy the data were.
    given = {row.name: row.published for row in experiment.summaries.statistics}
    noise = given.get("residual_sd", np.sqrt(size / given.get("events", size / TYPICAL_NOISE**2)))
    inputs = list(input_space.inputs)
    for axis, each in enumerate(inputs):
        if not each.is_described:
            column = x[:, input_space.names.index(each.name)]
            with np.errstate(invalid="ignore"):
                own = np.nanargmax(np.abs(standardised(slopes.T) @ standardised(column)))
            if not list(experiment.study.fitted.values())[own].bars:
                cause = "its coefficient has no bar, so give its mean and sd, or its counts"
                raise experiment.study.error(f"inputs.{each.name}", cause)
            inputs[axis] = replace(
                each, high=column.std() * noise * expected[own] / scales.errors[own]
            )
    return replace(experiment, input_space=replace(input_space, inputs=inputs))


def with_input_rounding(experiment: Experiment, nominal: NominalFit) -> Experiment:
    """Copy the experiment, allowing for the rounding of the inputs in a published table of the fit.

    Each y's rounding grows by as much as the nominal curve changes within its inputs' rounding.
    """
    x, quantities = experiment.predicted_inputs, nominal.quantities
    if not len(x):
        return experiment
    here = quantities.values(nominal.theta[:, None])[:, 0]
    values = [row for row in experiment.summaries.estimates if row.name == "y"]
    errors = experiment.typical_scales(nominal, experiment.size_prior.median).errors
    if all(
        abs(row.published - here[row.quantity])
        < 2 * row.rounding + READING_ERROR * errors[row.quantity]
        for row in values
    ):
        return experiment  # The values lie on the model, so their inputs were exact.
    roundings = np.array([bar.x_rounding for bar in experiment.bars])
    # Towards the middle, since the model may not hold beyond the ends.
    steps = np.where(roundings <= FINE_DIGIT * np.ptp(x, axis=0), roundings, 0.0)
    steps *= np.where(x > x.mean(axis=0), -1, 1)
    moved = (replace(quantities, x=x + steps * axis) for axis in np.eye(x.shape[1]))
    leeway = np.sum(
        [np.abs(there.values(nominal.theta[:, None])[:, 0] - here) for there in moved], 0
    )
    estimates = [
        replace(row, rounding=row.rounding + leeway[row.quantity]) if row.name == "y" else row
        for row in experiment.summaries.estimates
    ]
    return replace(experiment, summaries=replace(experiment.summaries, estimates=estimates))


def _scales_the_curve(nominal: NominalFit, index: int) -> bool:
    """Whether the parameter at `index` only scales the whole curve, or shifts it by a constant.

    A shift is a change of scale where the model's output is a logarithm.
    """
    terms = nominal.model.gradient(nominal.trial_inputs, nominal.theta)
    f, slope = terms[:, 0], terms[:, 1 + index]
    return bool(
        np.allclose(slope, slope[0], 1e-4, 0) or np.allclose(slope * f[0], f * slope[0], 1e-4, 0)
    )


def lone_bar_notes(experiment: Experiment, nominal: NominalFit) -> list[str]:
    """A warning for the result, if the only bar is on a parameter that scales the whole curve.

    Such a bar is often the authors' overall uncertainty, and not the fit's standard error.
    """
    fitted = experiment.study.fitted
    barred = [name for name, entry in fitted.items() if entry.bars and not entry.conditional]
    summaries = experiment.summaries
    has_lone_bar = len(barred) == 1 and len(fitted) > 1 and not summaries.statistics
    if not (experiment.family.fits_noise and has_lone_bar):
        return []
    index = list(fitted).index(barred[0])
    if len(summaries.maps().errors.quantities) > 1 or not _scales_the_curve(nominal, index):
        return []
    others = " and ".join(name for name in fitted if name not in barred)
    return [
        f"Only {barred[0]} has a bar, and it was read as the fit's error in {barred[0]}, which"
        f" {others} can mostly make up for. If it is the overall uncertainty of the curve, the band"
        f" is far too narrow: write `fixed: true` for {others}, and the bar then holds everywhere."
    ]
