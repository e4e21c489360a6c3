"""Give each of a study's experiments as its own authors fitted it, before any is combined."""

import numpy as np

from datafree.models.build import build_model, starting_point
from datafree.study.experiments import Study
from datafree.study.measurements import input_names, read_bars
from datafree.study.schema import ExperimentSpec
from datafree.support.randomness import stream


def _known_elsewhere(study: Study, spec: ExperimentSpec, name: str) -> float | None:
    """A value for one of an experiment's parameters from the rest of the study, or None.

    It is the median of the other experiments' published values, or else the prior's median, or else
    this experiment's guess if another experiment has the parameter too.
    """
    others = [
        other.parameters[name]
        for other in study.experiments.values()
        if other is not spec and name in other.parameters
    ]
    published = [entry.start for entry in others if entry.is_located]
    if published:
        return float(np.median(published))
    if prior := study.shared[name].prior:
        return float(np.exp(prior.mean)) if prior.logarithmic else prior.mean
    return spec.parameters[name].start if others else None


def _left_open(study: Study, spec: ExperimentSpec) -> dict[str, float]:
    """The parameters that a table of error bars cannot determine, and values to fix them at.

    The values come from the rest of the study. The experiment's chains then fit only the other
    parameters, and the combination treats the fixed ones as borrowed. So a table of one row
    measures the model at that row, and nothing else.
    """
    if not spec.error_bars or any(entry.is_located for entry in spec.fitted.values()):
        return {}
    elsewhere = {name: _known_elsewhere(study, spec, name) for name in spec.fitted}
    values = {name: value for name, value in elsewhere.items() if value is not None}
    if not values:
        return {}
    names = sorted(spec.fitted, key=values.__contains__)
    whole = spec.released(names, values)
    inputs = input_names(spec)
    x = np.unique([bar.x for bar in read_bars(spec, inputs)], axis=0)
    model = build_model(whole, inputs, x)
    # Off the guess, where two parameters may act alike only because their guesses are equal.
    theta = starting_point(whole) * stream(0, "open").uniform(0.99, 1.01, len(names))
    slopes = model.gradient(x, theta)[:, 1:]
    if not np.isfinite(slopes).all():
        return {}  # The experiment's own checks name the cause.
    for axis in (0, 1, 0):
        slopes /= np.linalg.norm(slopes, axis=axis, keepdims=True) + 1e-300
    kept: list[int] = []
    for index in range(len(names)):
        if np.linalg.matrix_rank(slopes[:, [*kept, index]], rtol=model.slope_error) > len(kept):
            kept.append(index)
    left = [name for index, name in enumerate(names) if index not in kept and name in values]
    return {name: values[name] for name in left} if kept else {}


def _with_lenders_bar(study: Study, spec: ExperimentSpec, name: str) -> dict[str, float | bool]:
    """The study's entry for a parameter that an experiment's authors borrowed, with its sd.

    It is for published bars that include this parameter's uncertainty. The sd is the one that the
    authors gave it, or else that in the experiment they took it from, which they could look up.
    """
    entry = spec.parameters[name]
    lent = entry
    while lent.lender and not lent.gaussian:
        lent = study.experiments[lent.lender].parameters[name]
    if not (bar := lent.gaussian):
        cause = "`bars_include_borrowed` needs the bar that the authors gave it, as `sd`"
        raise spec.error(f"parameters.{name}", cause)
    sd = bar.sd * entry.start if bar.logarithmic else bar.sd
    return {"value": entry.start, "sd": sd, "borrowed": True}


def has_priors(study: Study, name: str) -> bool:
    """Whether the user's priors replace an experiment's own bounded flat priors in a combination.

    They do if it has a systematic error, and every parameter that it fits has a prior.
    """
    fitted = study.experiments[name].fitted
    return study.systematic[name].is_present and all(study.shared[key].prior for key in fitted)


def as_fitted(study: Study, name: str) -> ExperimentSpec:
    """One experiment's specification as its authors fitted it, apart from the rest of the study.

    It has no priors or systematic error, and its borrowed parameters are fixed, unless its bars
    include them. What is left is all that its chains depend on.
    """
    spec = study.experiments[name]
    if study.is_plain:
        return spec
    left_open = _left_open(study, spec)
    parameters = {}
    for key, entry in spec.parameters.items():
        written = spec.written["parameters"][key]
        if entry.borrowed and spec.bars_include_borrowed:
            written = _with_lenders_bar(study, spec, key)
        elif entry.borrowed or key in left_open:
            written = {"value": left_open.get(key, entry.start), "fixed": True}
        elif isinstance(written, dict):
            written = {field: item for field, item in written.items() if field != "prior"}
        parameters[key] = written
    kept = {key: item for key, item in spec.written.items() if key != "systematic"}
    return spec.rewritten(kept | {"parameters": parameters})
