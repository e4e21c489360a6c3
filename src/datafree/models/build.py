"""Build the `Model` that a study describes: a formula, ODEs, a Python function or a mechanism."""

import math
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from datafree.models.callback import Arguments, CallbackModel
from datafree.models.compiled import CompiledModel, Model, OdeModel, cached_source
from datafree.models.python_function import PythonModel, call_order
from datafree.study.parameters import Parameter
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.files import user_path


def coordinate(parameter: Parameter, value: float) -> float:
    """A value of a parameter as the samplers have it: itself, or its logarithm."""
    if not parameter.is_logarithmic:
        return value
    return math.log(value) if value > 0 else -math.inf


def starting_point(study: ExperimentSpec) -> Floats:
    """The fitted parameters' starting values, in the samplers' coordinates."""
    return np.array([coordinate(entry, entry.start) for entry in study.fitted.values()])


def _difference_step(parameter: Parameter) -> float:
    """The step by which one parameter is moved to differentiate the model by central differences.

    It is small beside the parameter's value and its bar, yet far above floating-point error.
    """
    if parameter.is_logarithmic:
        return 1e-4
    bar = parameter.standard_error or parameter.plus_minus or parameter.sd
    spread = np.ptp([number.value for number in parameter.quantiles.values()] or [0.0])
    width = bar.value if bar else float(spread)
    size = abs(parameter.start)
    if not width:
        return 1e-4 * size or 1e-5
    return float(np.clip(1e-4 * size, 1e-4 * width, 1e-2 * width))


def _arguments(study: ExperimentSpec, inputs: list[str], in_logarithm: bool) -> Arguments:
    """Collect the names of a study's inputs and parameters, and how the model receives each."""
    return Arguments(
        inputs,
        list(study.fitted),
        {name: entry.start for name, entry in study.parameters.items() if not entry.is_fitted},
        study.transform.logarithmic,
        in_logarithm,
        np.array([_difference_step(entry) for entry in study.fitted.values()]),
        f"{study.source}: {'model.python' if study.model.python else 'model'}: ",
    )


def _formula_model(study: ExperimentSpec, names: Arguments) -> Model:
    """Compile the study's formula, or load it from the cache."""

    def generate() -> CompiledModel:
        from datafree.models.formula import formula_model

        return formula_model(study.model.expression or "", names, study.error)

    return CompiledModel(cached_source((study.model.expression, names.identity), generate))


def _ode_model(study: ExperimentSpec, names: Arguments, x: Floats) -> Model:
    """Compile the study's ODEs, after checking that the inputs `x` hold times that they cover."""
    spec = study.model.ode
    assert spec is not None
    if spec.time not in names.inputs:
        cause = f"the study has no input {spec.time!r}; name one of {', '.join(names.inputs)}"
        raise study.error("model.ode.time", cause)
    if (earliest := x[:, names.inputs.index(spec.time)].min()) < spec.start:
        cause = f"the states are given at {spec.start:g}, but {spec.time} starts at {earliest:g}"
        raise study.error("model.ode.start", cause)
    # For a parameter near zero. Powers of ten let like studies share their compiled code.
    least_steps = [10.0 ** math.floor(math.log10(step) - 3) for step in names.steps]

    def generate() -> CompiledModel:
        from datafree.models.ode import ode_model

        return ode_model(spec, names, least_steps, study.error)

    return OdeModel(cached_source((spec, names.identity, least_steps), generate))


def _auxiliary_formula(study: ExperimentSpec, key: str, text: str, names: Arguments) -> Model:
    """Compile a formula other than the model, which need not use every parameter."""

    def generate() -> CompiledModel:
        from datafree.models.formula import auxiliary_formula

        return auxiliary_formula(key, text, names, study.error)

    return CompiledModel(cached_source(("side", text, names.identity), generate))


def derived_model(study: ExperimentSpec, name: str) -> Model:
    """Compile a derived quantity, which is a function of the parameters alone.

    The model gives its logarithm, if it was published with a factor.
    """
    entry = study.derived[name]
    names = _arguments(study, [], bool(entry.factor))
    return _auxiliary_formula(study, f"derived.{name}.formula", entry.formula, names)


def weights_model(study: ExperimentSpec, inputs: list[str]) -> Model:
    """Compile the formula of the study's `weights`, as a function of the inputs and then f."""
    if "f" in inputs:
        raise study.error("weights", "`f` stands for the model here, so rename the input f")
    names = _arguments(study, [*inputs, "f"], False)
    constants = names.fixed | {name: entry.start for name, entry in study.fitted.items()}
    names = replace(names, fitted=[], fixed=constants, logarithmic=np.zeros(0, bool))
    return _auxiliary_formula(study, "weights", str(study.weights), names)


def _python_model(study: ExperimentSpec, names: Arguments, x: Floats) -> PythonModel:
    """Load the user's Python function, try it at a row of `x`, and learn if it takes arrays."""
    given = study.model.python
    assert given is not None
    if callable(given):
        model = PythonModel(names, given)
    else:
        file, _, name = given.rpartition(":")
        if not file:
            raise study.error("model.python", f"expected 'file.py:function', not {given!r}")
        model = PythonModel(names, (study.folder / user_path(file), name))
    function = model.load()
    try:
        model.order = call_order(function, [*names.inputs, *study.parameters])
    except ValueError as error:
        raise study.error("model.python", error) from None

    at = dict(zip(names.inputs, x[len(x) // 2].tolist(), strict=True))
    model.try_at(at | {name: entry.start for name, entry in study.fitted.items()})
    model.takes_arrays = model.agrees_on_arrays(x[:3], _nearby(study, names, 3))
    return model


def _nearby(study: ExperimentSpec, names: Arguments, count: int) -> Floats:
    """Distinct parameter values (p, count) next to their starting values, to try a model at."""
    return starting_point(study)[:, None] + names.steps[:, None] * np.arange(count)


def build_model(
    study: ExperimentSpec, inputs: list[str], x: Floats, in_logarithm: bool = False
) -> Model:
    """Build the model that the user gave, without any surrogate.

    `x` (points, inputs) holds some settings to try it on. With `in_logarithm` its output is ln f.
    """
    names = _arguments(study, inputs, in_logarithm)
    if study.model.expression:
        return _formula_model(study, names)
    if study.model.ode:
        return _ode_model(study, names, x)
    if study.model.supplied:
        return resolve_name(study.model.supplied.builder)(study, names)
    return _python_model(study, names, x)


def needs_surrogate(study: ExperimentSpec, model: Model, x: Floats) -> bool:
    """Whether to replace the model by a surrogate: as the study says, or else if it is slow."""
    if study.model.surrogate is not None:
        return study.model.surrogate
    if not isinstance(model, PythonModel):
        return isinstance(model, CallbackModel)
    # New parameters, since a function may remember its answers. Arrays share a call's overhead.
    count = 32 if model.takes_arrays else 1
    theta, settings = _nearby(study, model.arguments, 3 + count)[:, 3:], x[:3]
    return model.is_slow(settings, theta)
