"""Find the nominal fit. Here a model meets its checks."""

from dataclasses import replace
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

TRIALS, RESTARTS = 4000, 12
# The guesses are doubted if their fit leaves this share of the table's variance unexplained. A fit
# from elsewhere replaces theirs only if it is far better, so that they still choose among equals.
DOUBTFUL, FAR_BETTER = 4e-4, 0.2


def _descend(
    model: Model, x: Floats, y: Floats, scales: Floats | None, start: Floats, bounds: Floats
) -> Any:
    """Least squares, in logarithms if there are no `scales`. None if it cannot begin."""
    from scipy.optimize import least_squares

    def linearised(theta: Floats) -> Floats:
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
    """(starts, p): of guesses scaled by up to several decades, those with the table's shape."""
    rng, shape = stream(0, "guesses"), (len(guess), TRIALS)
    decades = rng.choice([0.1, 1.0, 2.5], TRIALS) * rng.standard_normal(shape)
    signs = np.where(rng.random(shape) < 0.1, -1.0, 1.0)
    theta = np.where(guess == 0, 1.0, guess)[:, None] * signs * 10**decades
    theta = np.clip(theta, bounds[0, :, None], bounds[1, :, None])
    rows = slice(None, None, 1 + len(y) // 100)
    f, target = model.values(x[rows], theta) / scales[rows, None], (y / scales)[rows]
    likeness = np.nan_to_num(target @ f / np.linalg.norm(f, axis=0), nan=-np.inf, posinf=-np.inf)
    return theta[:, np.argsort(-likeness)[:RESTARTS]].T


def fit_curve(
    model: Model, x: Floats, y: Floats, scales: Floats, guess: Floats, bounds: Floats
) -> Floats:
    """Weighted least squares within `bounds` (2, p). The guess itself, if nothing can be fitted."""

    def best_from(start: Floats) -> tuple[float, Floats]:
        # Logarithms forgive a poor start.
        rough = _descend(model, x, y, None, start, bounds)
        starts = [rough.x] if rough else []
        if not (rough and model.is_simulation):
            starts.append(start)
        fits = (_descend(model, x, y, scales, theta, bounds) for theta in starts)
        found = [(fit.cost, fit.x) for fit in fits if fit]
        return min(found, key=lambda pair: pair[0], default=(np.inf, start))

    with np.errstate(all="ignore"):
        cost, theta = best_from(guess)
        flat = 0.5 * np.sum(((y - np.average(y, weights=scales**-2.0)) / scales) ** 2)
        if cost > DOUBTFUL * flat and not model.is_costly:
            others = map(best_from, _other_starts(model, x, y, scales, guess, bounds))
            least, elsewhere = min(others, key=lambda pair: pair[0])
            if least < FAR_BETTER * cost:
                cost, theta = least, elsewhere
        if (theta * guess < 0).any() and not model.is_simulation:
            # A symmetry of the model can give equal fits. The guesses' signs choose among them.
            mirrored_cost, mirrored = best_from(np.where(theta * guess < 0, -theta, theta))
            if mirrored_cost <= 1.001 * cost + 1e-12 * flat:
                return mirrored
    return theta


TYPICAL_NOISE = 2.5  # 1 / √W, for a logistic fit in which one in five has the event
# A table's input whose last digit is coarser than this share of its span is a setting: 1, 2, 3.
FINE_DIGIT = 0.005


def user_bounds(experiment: Experiment) -> Floats:
    """(2, p), in the engine's coordinates."""
    entries = experiment.study.fitted.values()
    return np.array([[coordinate(entry, bound) for bound in entry.bounds] for entry in entries]).T


def _checked_gradient(experiment: Experiment, model: Model, x: Floats, theta: Floats) -> Floats:
    study, result = experiment.study, model.gradient(x, theta)
    for columns, what in ((slice(0, 1), "is"), (slice(1, None), "has a slope that is")):
        bad = ~np.isfinite(result[:, columns]).all(axis=1)
        if bad.any():
            where = ", ".join(
                f"{name} = {v:.4g}"
                for name, v in zip(experiment.input_space.names, x[bad][0], strict=True)
            )
            cause = (
                "NaN, infinite or not positive"
                if experiment.noise.in_logarithm
                else "NaN or infinite"
            )
            message = f"{what} {cause} at {where}, inside the inputs' range"
            why = model.why_no_value(x[bad][0], theta)
            raise study.error("model", f"{message}: {why}" if why else message)
    return result


def _require_distinct(experiment: Experiment, rows: Floats, threshold: float, where: str) -> None:
    names, sizes = list(experiment.study.fitted), np.linalg.norm(rows, axis=0)
    guessed = any(entry.value is None for entry in experiment.study.fitted.values())
    hint = ". If it should, give nearer guesses" if guessed and experiment.points_to_fit() else ""
    for name, size in zip(names, sizes, strict=True):
        if size == 0:
            raise experiment.study.error(
                f"parameters.{name}", f"the model does not depend on it {where}{hint}"
            )
    padded = np.vstack([rows / sizes, np.zeros((len(names), len(names)))])
    _, singular, vectors = np.linalg.svd(padded, full_matrices=False)
    flat = np.abs(vectors[singular < threshold * singular[0]])
    if len(flat):
        alike = [name for name, part in zip(names, flat.max(axis=0), strict=True) if part > 0.02]
        raise experiment.study.error(
            "parameters",
            f"the model cannot tell {' and '.join(alike)} apart {where}: a change in one can be"
            f" undone by the others. Fix one with `fixed: true`, or merge them{hint}",
        )


def _weights(experiment: Experiment, x: Floats, f: Floats) -> Weights:
    given = experiment.study.weights
    if experiment.study.has_lost_weights:
        return LostWeights.over(x, experiment.noise.observable(f), experiment.noise.in_logarithm)
    if experiment.noise.weighs_by_bars:
        return ListedWeights(experiment.own_weights())
    if isinstance(given, str):
        return FormulaWeights(weights_model(experiment.study, experiment.input_space.names))
    return ListedWeights(np.array(given)) if given else Weights()


def _quantities(experiment: Experiment, model: Model, theta: Floats) -> Quantities:
    """A factor is a bar on ln f, and the model's output may be ln f already."""
    study, x = experiment.study, experiment.predicted_inputs
    wanted = bool(len(x)) and experiment.bars[0].form == "factor"
    link = (
        AS_IS if wanted == experiment.noise.in_logarithm else LOGARITHM if wanted else EXPONENTIAL
    )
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


def locate(experiment: Experiment, model: Model, slow: bool) -> NominalFit:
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

    roots = nominal.sqrt_weights(x, terms[:, 0])
    for at in x[~((roots > 0) & (roots < np.inf))]:
        raise study.error("weights", f"must be positive and finite, and are not at {at}")
    rows = terms[:, 1:] / nominal.widths(x, terms[:, 0])[:, None]
    threshold = model.slope_error
    _require_distinct(experiment, rows, threshold, "over these inputs")
    if len(experiment.predicted_inputs):
        located = experiment.summaries.maps().centres.quantities
        slopes = nominal.quantities.tangents(theta)[located, 1:] / np.linalg.norm(rows, axis=0)
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        _require_distinct(experiment, slopes, threshold, "from the table's rows")
    return nominal


def with_sized_inputs(experiment: Experiment, nominal: NominalFit) -> Experiment:
    """Each undescribed input gets the scale that the bar of its parameter implies."""
    x, input_space, count = (
        nominal.trial_inputs,
        experiment.input_space,
        experiment.size_prior.median,
    )
    scales = experiment.scales(nominal, count)
    slopes = nominal.gradient(x)[:, 1:]
    expected = np.linalg.norm(nominal.unit_factor, axis=1) / np.sqrt(count)
    # Without the inputs' scales, only the residual sd or the events tell how noisy the data were.
    given = {row.name: row.published for row in experiment.summaries.statistics}
    noise = given.get("residual_sd", np.sqrt(count / given.get("events", count / TYPICAL_NOISE**2)))
    inputs = list(input_space.inputs)
    for axis, each in enumerate(inputs):
        if not each.is_described:
            column = x[:, input_space.names.index(each.name)]
            with np.errstate(invalid="ignore"):
                own = np.nanargmax(np.abs(standardised(slopes.T) @ standardised(column)))
            inputs[axis] = replace(
                each, high=column.std() * noise * expected[own] / scales.errors[own]
            )
    return replace(experiment, input_space=replace(input_space, inputs=inputs))


def with_input_rounding(experiment: Experiment, nominal: NominalFit) -> Experiment:
    """A table's rounded input loosens its y, by as much as the model changes in the last digit."""
    x, quantities = experiment.predicted_inputs, nominal.quantities
    if not len(x):
        return experiment
    here = quantities.values(nominal.theta[:, None])[:, 0]
    values = [row for row in experiment.summaries.estimates if row.name == "y"]
    errors = experiment.scales(nominal, experiment.size_prior.median).errors
    if all(
        abs(row.published - here[row.quantity])
        < 2 * row.rounding + READING_ERROR * errors[row.quantity]
        for row in values
    ):
        return experiment  # The values lie on the model, so their inputs were exact.
    roundings = np.array([bar.x_rounding for bar in experiment.bars])
    # Towards the middle, since the model may not hold beyond the ends.
    steps = roundings * (roundings <= FINE_DIGIT * np.ptp(x, axis=0))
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
    """Whether this parameter multiplies the whole model, or adds to one in logarithms."""
    terms = nominal.model.gradient(nominal.trial_inputs, nominal.theta)
    f, slope = terms[:, 0], terms[:, 1 + index]
    return bool(
        np.allclose(slope, slope[0], 1e-4, 0) or np.allclose(slope * f[0], f * slope[0], 1e-4, 0)
    )


def other_readings(experiment: Experiment, nominal: NominalFit) -> list[str]:
    """A lone bar on the model's factor is often the authors' overall error, not the fit's."""
    fitted = experiment.study.fitted
    barred = [name for name, entry in fitted.items() if entry.bars and not entry.conditional]
    summaries = experiment.summaries
    if (
        not experiment.family.fits_noise
        or len(barred) != 1
        or len(fitted) == 1
        or summaries.statistics
    ):
        return []
    if len(summaries.maps().errors.quantities) > 1 or not _scales_the_curve(
        nominal, list(fitted).index(barred[0])
    ):
        return []
    others = " and ".join(name for name in fitted if name not in barred)
    return [
        f"Only {barred[0]} has a bar, and it was read as the fit's error in {barred[0]}, which"
        f" {others} can mostly make up for. If it is the overall uncertainty of the curve, the band"
        f" is far too narrow: write `fixed: true` for {others}, and the bar then holds everywhere."
    ]
