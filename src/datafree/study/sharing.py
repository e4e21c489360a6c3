"""Parameters of one name are one parameter: who fitted each, who borrowed it, and its prior."""

import difflib
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from datafree.errors import InputError
from datafree.study.parameters import Knowledge, Parameter
from datafree.study.priors import Shared
from datafree.study.schema import ExperimentSpec

Experiments = dict[str, ExperimentSpec]


class Borrowing(NamedTuple):
    by: str
    parameter: str
    value: float  # at which the fit held it
    lenders: list[str]  # the experiments that fitted it
    in_bars: bool


def _uncertain(experiments: Experiments) -> list[str]:
    """A parameter that every experiment fixed is a constant, which each may set as it likes."""
    names = (
        name
        for spec in experiments.values()
        for name, entry in spec.parameters.items()
        if not entry.fixed
    )
    return list(dict.fromkeys(names))


def _check_lender(spec: ExperimentSpec, name: str, experiments: Experiments) -> None:
    lender, field = spec.parameters[name].lender, f"parameters.{name}.borrowed"
    if lender not in experiments:
        close = difflib.get_close_matches(str(lender), experiments, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "write `true`, and give its `sd`"
        raise spec.error(field, f"the study has no experiment {lender!r}; {hint}")
    lent = experiments[lender].parameters.get(name)
    if lent is None or lent.fixed:
        raise spec.error(field, f"{lender} has no uncertain parameter {name!r}")


def _refuse_circles(experiments: Experiments, source: str) -> None:
    lenders = {
        name: {entry.lender: key for key, entry in spec.parameters.items() if entry.lender}
        for name, spec in experiments.items()
    }
    try:
        TopologicalSorter(lenders).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        steps = [
            f"{borrower} borrowed {lenders[borrower][lender]} from {lender}"
            for borrower, lender in pairwise(circle)
        ]
        raise InputError(
            f"{source}: experiments: the borrowing runs in a circle: {', and '.join(steps)}"
        ) from None


def borrowings(experiments: Experiments) -> list[Borrowing]:
    """A parameter that one experiment fixed and another did not is borrowed too."""
    uncertain = _uncertain(experiments)
    return [
        Borrowing(
            by=by,
            parameter=name,
            value=entry.start,
            lenders=[other for other, each in experiments.items() if name in each.fitted],
            in_bars=spec.bars_include_borrowed and not entry.fixed,
        )
        for by, spec in experiments.items()
        for name, entry in spec.parameters.items()
        if name in uncertain and name not in spec.fitted
    ]


def _shared(name: str, entries: list[Parameter], stated: Knowledge | None, source: str) -> Shared:
    def refuse(cause: str) -> InputError:
        return InputError(f"{source}: parameters.{name}: {cause}")

    known = [*entries, *filter(None, [stated])]
    priors = {entry.prior.belief for entry in known if entry.prior}
    if len(priors) > 1:
        raise refuse("has different priors in different places; give it one")
    prior = priors.pop() if priors else None
    bars = [entry.belief for entry in entries if entry.borrowed is True and entry.belief]
    if not (prior or bars or any(entry.is_fitted for entry in entries)):
        raise refuse("is borrowed, but no experiment fitted it; give its uncertainty as `sd`")
    low, high = max(each.bounds[0] for each in known), min(each.bounds[1] for each in known)
    if not low < high:
        raise refuse("its bounds in different places leave it no room")
    by_factor = any(entry.factor for entry in entries)
    if by_factor and min(entry.start for entry in entries) <= 0:
        raise refuse("has a factor, so each of its values must be positive")
    return Shared(prior, list(dict.fromkeys(bars)), (low, high), by_factor)


def shared_parameters(
    experiments: Experiments, stated: dict[str, Knowledge], source: str
) -> dict[str, Shared]:
    """`stated` is the study's own key `parameters`."""
    for spec in experiments.values():
        for name, entry in spec.parameters.items():
            if entry.lender:
                _check_lender(spec, name, experiments)
    _refuse_circles(experiments, source)
    uncertain = _uncertain(experiments)
    for name in stated.keys() - uncertain:
        raise InputError(f"{source}: parameters.{name}: no experiment fitted or borrowed it")
    return {
        name: _shared(
            name,
            [spec.parameters[name] for spec in experiments.values() if name in spec.parameters],
            stated.get(name),
            source,
        )
        for name in uncertain
    }
