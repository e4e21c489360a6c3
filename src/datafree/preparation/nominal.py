"""Find the nominal fit. Here a model meets its checks."""

from dataclasses import replace

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.nominal import Nominal
from datafree.experiment.quantities import Quantities
from datafree.experiment.records import BarsOnData, Experiment
from datafree.experiment.weights import FormulaWeights, ListedWeights, Weights
from datafree.kernels.quadrature import AS_IS, EXPONENTIAL, LOGARITHM
from datafree.models.build import coordinate, derived_model, starting_point, weights_model
from datafree.models.compiled import Model
from datafree.preparation.curve import fit_curve
from datafree.samplers.predictive import READING_ERROR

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
                for name, v in zip(experiment.layout.names, x[bad][0], strict=True)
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
    hint = ". If it should, give nearer guesses" if guessed and experiment.curve() else ""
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


def _weights(experiment: Experiment) -> Weights:
    given = experiment.study.weights
    if isinstance(experiment, BarsOnData) and experiment.noise.weighs_by_bars:
        return ListedWeights(experiment.own_weights())
    if isinstance(given, str):
        return FormulaWeights(weights_model(experiment.study, experiment.layout.names))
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


def locate(experiment: Experiment, model: Model, slow: bool) -> Nominal:
    study, theta = experiment.study, starting_point(experiment.study)
    if curve := experiment.curve():
        theta = fit_curve(model, *curve, theta, user_bounds(experiment))
    x = experiment.trial_inputs(4 * len(theta) + 4 if slow else 2001)
    terms = _checked_gradient(experiment, model, x, theta)
    try:
        noise = experiment.noise.at_signal(terms[:, 0])
    except ValueError as error:
        raise study.error("noise", error) from None
    nominal = Nominal(theta, noise, _weights(experiment), _quantities(experiment, model, theta), x)

    roots = nominal.root_weights(x, terms[:, 0])
    for at in x[~((roots > 0) & (roots < np.inf))]:
        raise study.error("weights", f"must be positive and finite, and are not at {at}")
    rows = terms[:, 1:] / nominal.widths(x, terms[:, 0])[:, None]
    threshold = model.slope_error
    _require_distinct(experiment, rows, threshold, "over these inputs")
    if len(experiment.predicted_inputs):
        located = experiment.criteria.maps().centres.quantities
        slopes = nominal.quantities.tangents(theta)[located, 1:] / np.linalg.norm(rows, axis=0)
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        _require_distinct(experiment, slopes, threshold, "from the table's rows")
    return nominal


def with_input_rounding(experiment: Experiment, nominal: Nominal) -> Experiment:
    """A table's rounded input blurs its y, by as much as the model changes in the last digit."""
    x, quantities = experiment.predicted_inputs, nominal.quantities
    if not len(x):
        return experiment
    here = quantities.values(nominal.theta[:, None])[:, 0]
    values = [row for row in experiment.criteria.estimates if row.name == "y"]
    errors = experiment.scales(nominal, experiment.counts.median).errors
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
    blur = np.sum([np.abs(there.values(nominal.theta[:, None])[:, 0] - here) for there in moved], 0)
    estimates = [
        replace(row, rounding=row.rounding + blur[row.quantity]) if row.name == "y" else row
        for row in experiment.criteria.estimates
    ]
    return replace(experiment, criteria=replace(experiment.criteria, estimates=estimates))
