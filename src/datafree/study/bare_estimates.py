"""Bare estimates: experiments with no inputs, whose model is a parameter or a list of outcomes."""

from contextlib import suppress

from datafree.study.documents import Keys
from datafree.study.inputs import variable_name
from datafree.study.parameters import as_factor
from datafree.support.errors import InputError

# A bare estimate is the mean of its points, which all have this input at one value.
NO_INPUT = "_"
OUTCOME = "outcome"  # the input whose categories are an experiment's several outcomes


def estimated(content: Keys) -> list[str]:
    """The names of an experiment's bare estimates; none if it is a fit to inputs or a table."""
    model, parameters = content.get("model"), content.get("parameters")
    names = [str(each).strip() for each in (model if isinstance(model, list) else [model])]
    has_points = any(content.get(key) for key in ("inputs", "error_bars", "data"))
    is_bare = isinstance(parameters, dict) and sorted(map(str, parameters)) == sorted(names)
    return names if is_bare and not has_points else []


def with_inputs(content: Keys, source: str) -> Keys:
    """Give an experiment of bare estimates the input and the formula that any other has."""
    names = estimated(content)
    if len(names) == 1:
        return content | {"model": names[0], "inputs": {NO_INPUT: {"values": [0]}}}
    if not (names and content.get("correlations")):
        raise InputError.at(
            source,
            "model",
            "a list of outcomes must name each of the `parameters` once, and"
            " needs their `correlations`, which may be 0, and no `inputs`",
        )
    terms = [f"{name}*{variable_name(OUTCOME, name)}" for name in names]
    return content | {"model": " + ".join(terms), "inputs": {OUTCOME: {"categories": names}}}


def on_one_scale(experiments: dict[str, Keys]) -> dict[str, Keys]:
    """Read a bare estimate's interval as a ratio's, if another of its kind must be read so.

    A narrow interval is symmetric both as it is and in the logarithm, and would alone be taken for
    a ±. It follows the other estimates of its parameter, and the other outcomes beside it.
    """
    factors, ratios = {}, set()
    for name, content in experiments.items():
        for key in estimated(content):
            entry = content["parameters"].get(key)
            with suppress(ValueError, TypeError, KeyError):  # A fault is reported later.
                factors[name, key], is_only_a_factor = as_factor(entry)
                ratios |= set(estimated(content) if is_only_a_factor else ())
    rewritten = dict(experiments)
    for (name, key), entry in factors.items():
        if key in ratios:
            own = rewritten[name]
            rewritten[name] = own | {"parameters": own["parameters"] | {key: entry}}
    return rewritten
