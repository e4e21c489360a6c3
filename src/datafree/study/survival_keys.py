"""The `model` that a study's `distribution` and `program` stand for, and its parameters' names."""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from reprlib import repr as brief

from datafree.study.documents import Keys, without_blanks
from datafree.study.inputs import variable_name
from datafree.study.regression.terms import inputs_of, levels_given, name_of, name_of_family
from datafree.study.regression.vocabulary import first_named
from datafree.study.schema import ExperimentSpec
from datafree.study.survival_curves import (
    CURVES,
    FORMULAS,
    PROGRAMS,
    Curve,
    curves_named,
    letters_of,
)
from datafree.support.errors import InputError
from datafree.support.formatting import listed


def _either(names: Iterable[str]) -> str:
    return listed([f"`{name}`" for name in names], "or")


def program_of(study: Keys) -> str:
    """The true name of the `program` that a study gives by any synonym; '' if none is known."""
    return first_named(PROGRAMS, str(study.get("program")).strip(), whole=True) or ""


def time_of(study: Keys) -> str:
    """The name of the input that is time, in a survival study's keys."""
    return "time" if "time" in study.get("inputs", {}) else "t"


def curve_of(study: Keys, labels: list[str], source: object) -> Curve:
    """The survival curve that a study names, once its printed `labels` show all the curve needs.

    The labels are those of its parameters and its table's rows. They tell lifelines' two
    parameterisations apart only if there is a covariate or an `Intercept`.
    """
    if not (program := program_of(study)):
        raise InputError.at(source, "program", f"say which made the fit: {_either(FORMULAS)}")
    curves = curves_named(program, str(given := study.get("distribution", "")))
    if not curves:
        cause = f"{brief(given)} is not supported" if given else "is missing"
        raise InputError.at(
            source, "distribution", f"{cause}; that of {program} is {_either(FORMULAS[program])}"
        )
    if "family" in study and name_of_family(study) != "survival":
        raise InputError.at(
            source, "family", "must be `survival`, or left out, with `distribution`"
        )
    has_covariates = len(study.get("inputs", {})) > 1 or len(labels) > len(curves[0].parameters)
    if has_covariates or any("Intercept" in label for label in labels):
        curves = [curve for curve in curves if "xb" in curve.template]
    if not curves:
        cause = f"{given} has only {', '.join(curves_named(program, given)[0].parameters)}"
        raise InputError.at(source, "distribution", f"{cause}, and no covariate or `Intercept`")
    if curves[1:]:
        raise InputError.at(
            source,
            "distribution",
            f"{program} has two forms of {given}, whose parameters have the"
            f" same names; write {_either(curve.distribution for curve in curves)}",
        )
    found = [curves[0].parameter_named(label) for label in labels]
    if lacking := [name for name in curves[0].parameters if name not in found]:
        raise InputError.at(
            source,
            f"parameters.{lacking[0]}",
            f"is missing; {program}'s {curves[0].distribution}"
            f" has {', '.join(curves[0].parameters)}",
        )
    if time_of(study) not in study.get("inputs", {}):
        cause = "no program prints it, so give `t: {range: [0, the longest follow-up]}`"
        raise InputError.at(source, "inputs.t", f"is missing; {cause}")
    return curves[0]


def renamed(study: Keys, curve: Curve, source: object) -> Keys:
    """A study's keys with a survival `curve`'s own names for it, its program and its parameters."""
    names: dict[str, str] = {}
    for label in map(str, study.get("parameters", {})):
        if (name := curve.parameter_named(label) or name_of(label)) in names.values():
            raise InputError.at(source, f"parameters.{label}", f"is a second {name!r}; keep one")
        names[label] = name
    parameters = {names[str(key)]: entry for key, entry in study.get("parameters", {}).items()}
    keys = study | curve._asdict() | {"family": "survival", "parameters": parameters}
    if isinstance(pairs := study.get("correlations"), list):
        keys["correlations"] = [
            [names.get(str(x), x) for x in pair] if isinstance(pair, list) else pair
            for pair in pairs
        ]
    return keys


def _predictor(coefficients: list[str], inputs: Keys, source: str) -> str:
    """Tie each typed coefficient to its covariate by its name, and return the sum of the terms.

    The coefficient of the category `women` of `sex` is `sex_women`, `sexwomen` or `women`, with
    `b_` in front or without. That of a lone number may be `b`. An interaction is `arm:age`.
    """
    spellings = {name: [name] for name, entry in inputs.items() if not levels_given(entry)}
    groups = {name: [name] for name in spellings}
    for name, entry in inputs.items():
        for level in levels_given(entry):
            spellings[variable_name(name, level)] = [name + level, level, level + name]
            groups.setdefault(name, []).append(variable_name(name, level))
    names = list(map(name_of, coefficients))
    terms: dict[str, list[str]] = {}  # the variables that each coefficient multiplies
    for label, name in zip(coefficients, names, strict=True):
        variables = []
        for part in re.split("[:#*]|_x_", label):
            words = {letters_of(part), letters_of(re.sub(r"^(b|beta)(_|$)", "", part))}
            found = [x for x, own in spellings.items() if words & {"", *map(letters_of, own)}]
            if len(found) != 1:
                hint = f"call it {_either(spellings)}, or " if spellings else ""
                raise InputError.at(
                    source,
                    f"parameters.{label}",
                    f"is not the curve's own, nor clearly one"
                    f" covariate's coefficient; {hint}describe its covariate under `inputs`",
                )
            variables += found
        if variables in terms.values():
            raise InputError.at(source, f"parameters.{label}", "its covariate has two coefficients")
        terms[name] = variables
    for name, own in groups.items():
        unused = [x for x in own if not any(x in each for each in terms.values())]
        if len(unused) != (1 if own[1:] else 0):
            which = f" for all but one of {', '.join(own)}" if own[1:] else f", such as `b_{name}`"
            raise InputError.at(source, f"inputs.{name}", f"needs a coefficient{which}")
    return " + ".join(
        "*".join([name, *(f"x_{x}" if x in names else x for x in own)])
        for name, own in terms.items()
    )


def with_model(content: Keys, source: str) -> Keys:
    """Add the `model` to a study that has a `distribution`, a `program` and typed `parameters`.

    A study that has that `model` already, as a result's stored settings do, keeps it.
    """
    study = without_blanks(content)
    for key in ("inputs", "parameters"):
        if not isinstance(study.get(key, {}), dict):
            raise InputError.at(source, key, "expected keys with values, like {key: value}")
    labels = list(map(str, study.get("parameters", {})))
    curve, time = curve_of(study, labels, source), time_of(study)
    keys = renamed(study, curve, source) | {"inputs": inputs_of(study)}
    if "model" in study and not curve.has_formula(study["model"]):
        raise InputError.at(source, "model", "`distribution` gives the model; keep one of the two")
    if "model" in study:
        return keys
    covariates = {name: entry for name, entry in keys["inputs"].items() if name != time}
    coefficients = [label for label in labels if not curve.parameter_named(label)]
    return keys | {"model": curve.formula(_predictor(coefficients, covariates, source), time)}


def check_distributions(experiments: Mapping[str, ExperimentSpec], source: str) -> None:
    """Refuse survival fits of different distributions that share the name of a parameter.

    It would be pooled, though it means another thing in each. Fits whose `model` is a program's
    formula, written out, may share their covariates' coefficients.
    """
    curves = {
        name: [curve for curve in CURVES if curve.has_formula(spec.model.expression)]
        for name, spec in experiments.items()
        if name_of_family(spec.written) == "survival"
    }
    for (a, ours), (b, theirs) in combinations(curves.items(), 2):
        shared = experiments[a].fitted.keys() & experiments[b].fitted.keys()
        if ours and theirs and ours != theirs:
            if not (experiments[a].distribution and experiments[b].distribution):
                shared &= {*ours[0].parameters}
            if shared:
                raise InputError.at(
                    source,
                    "experiments",
                    f"{a} and {b} are fits of different distributions"
                    f" ({' '.join(ours[0])} and {' '.join(theirs[0])}), so {min(shared)!r} means"
                    " another thing in each. Run each alone, and set them side by side with"
                    " `datafree compare RESULT_DIR... --out DIR`",
                )
