"""From a study's `model` to a `Model`."""

import math
import time

import numpy as np

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.models.callback import Arguments, CallbackModel
from datafree.models.compiled import Model
from datafree.models.python_function import PythonModel, call_order, load_function
from datafree.study.parameters import Parameter
from datafree.study.schema import Study

# A function that takes longer than this for one value gets a surrogate.
SLOW_S = 5e-5


def coordinate(parameter: Parameter, value: float) -> float:
    """A parameter published with a factor is fitted, and has its flat prior, in its logarithm."""
    if not parameter.factor:
        return value
    return math.log(value) if value > 0 else -math.inf


def starting_point(study: Study) -> Floats:
    return np.array([coordinate(entry, entry.start) for entry in study.fitted.values()])


def _difference_step(parameter: Parameter) -> float:
    """Small beside the value and the bar, yet far above rounding. It scales with the parameter."""
    if parameter.factor:
        return 1e-4
    bar = parameter.standard_error or parameter.plus_minus or parameter.sd
    spread = np.ptp([number.value for number in parameter.quantiles.values()] or [0.0])
    width, size = bar.value if bar else float(spread), abs(parameter.start)
    if not width:
        return 1e-4 * size or 1e-5
    return float(np.clip(1e-4 * size, 1e-4 * width, 1e-2 * width))


def _arguments(study: Study, inputs: list[str]) -> Arguments:
    return Arguments(
        inputs,
        list(study.fitted),
        {name: entry.start for name, entry in study.parameters.items() if entry.fixed},
        np.array([bool(entry.factor) for entry in study.fitted.values()]),
        study.noise == "lognormal",
        np.array([_difference_step(entry) for entry in study.fitted.values()]),
    )


def _expression(study: Study, names: Arguments) -> Model:
    import sympy

    from datafree.models.expression import compile_formula, parse, real_symbols

    free = real_symbols("p", len(names.fitted))
    natural = [sympy.exp(p) if log else p for p, log in zip(free, names.logarithmic, strict=True)]
    variables = real_symbols("x", len(names.inputs)) + natural
    symbols = dict(zip(names.inputs + names.fitted, variables, strict=True))
    fixed = {name: parse(repr(value), {}) for name, value in names.fixed.items()}
    try:
        formula = parse(study.model.expression or "", symbols | fixed)
    except ValueError as error:
        raise study.error("model", error) from None
    for name, symbol in zip(names.fitted, free, strict=True):
        if not formula.has(symbol):
            raise study.error(f"parameters.{name}", "the model does not depend on it")
    if names.lognormal:
        formula = sympy.expand_log(sympy.log(formula))
    return compile_formula(formula, len(names.inputs), free)


def _python(study: Study, names: Arguments, x: Floats) -> PythonModel:
    given = study.model.python
    assert given is not None
    try:
        if callable(given):
            model = PythonModel(names, given, call_order(given, [*names.inputs, *study.parameters]))
        else:
            file, _, name = given.rpartition(":")
            if not file:
                raise ValueError(f"expected 'file.py:function', not {given!r}")
            function = load_function(study.folder / file, name)
            order = call_order(function, [*names.inputs, *study.parameters])
            model = PythonModel(names, (study.folder / file, name), order)
            model.live["function"] = function
    except ValueError as error:
        raise study.error("model.python", error) from None

    at = dict(zip(names.inputs, x[len(x) // 2].tolist(), strict=True))
    at |= {name: entry.start for name, entry in study.fitted.items()}
    try:
        with np.errstate(all="ignore"):
            np.asarray(model.call(at), float).item()
    except Exception as error:
        where = ", ".join(f"{name} = {value:.5g}" for name, value in at.items())
        raise study.error("model.python", f"at {where}: {type(error).__name__}: {error}") from None

    # Arrays are used only if they give what one call at a time gives.
    theta = starting_point(study)[:, None] + names.steps[:, None] * np.arange(3)
    one_by_one, model.takes_arrays = model.values(x[:3], theta), True
    try:
        together = model.values(x[:3], theta)
        model.takes_arrays = np.allclose(together, one_by_one, rtol=1e-10, atol=0, equal_nan=True)
    except Exception:
        model.takes_arrays = False
    return model


def _cantera(study: Study, names: Arguments) -> Model:
    from datafree.models.kinetics import IgnitionModel

    spec = study.model.cantera
    assert spec is not None
    if sorted(names.inputs) != (["T"] if spec.pressure else ["P", "T"]) or not (
        spec.pressure or spec.pressure_unit
    ):
        raise study.error(
            "model.cantera",
            "needs the input T in kelvin and a `pressure`, or inputs T and P and a `pressure_unit`",
        )
    model = IgnitionModel(names, spec, study.folder)
    try:
        model.load()
    except InputError as error:
        key, _, cause = str(error).partition(": ")
        raise study.error(f"model.cantera.{key}", cause) from None
    return model


def build_model(study: Study, inputs: list[str], x: Floats) -> Model:
    """The model as the user gave it. `x` (points, inputs) holds some settings to try it on."""
    names = _arguments(study, inputs)
    if study.model.expression:
        return _expression(study, names)
    return _python(study, names, x) if study.model.python else _cantera(study, names)


def needs_surrogate(study: Study, model: Model, x: Floats) -> bool:
    if study.model.surrogate is not None:
        return study.model.surrogate
    if not isinstance(model, PythonModel):
        return isinstance(model, CallbackModel)
    # The best of several timings, since a busy machine only ever adds to one.
    theta = np.tile(starting_point(study)[:, None], 32 if model.takes_arrays else 1)
    timings = []
    for _ in range(5):
        started = time.perf_counter()
        count = model.values(x[:8], theta).size
        timings.append((time.perf_counter() - started) / count)
        if timings[-1] > 100 * SLOW_S:
            break
    return min(timings) > SLOW_S
