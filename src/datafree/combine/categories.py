"""Find the parameters that several experiments can share for an input with categories.

A level's coefficient compares it with its own experiment's reference, at its own doses, so its
name alone does not make it another experiment's. Where the experiments code an input differently,
this module finds a `CommonCoding` for them all, or says why there is none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from datafree.experiment.inputs import Categories
from datafree.fits.regression.contrasts import coefficients
from datafree.inference.problem import Problem
from datafree.study.inputs import variable_name
from datafree.support.arrays import Floats

_QUANTILE = re.compile(r"(?i)([qt]|tertile|quartile|quintile)[\W_]*\d")


class IncomparableLevelsError(ValueError):
    """The experiments' levels cannot be compared. The message says why, and what to do."""


@dataclass(frozen=True)
class Coding:
    """How one experiment's parameters describe the levels of one categorical input."""

    experiment: str
    input: Categories
    parameters: frozenset[str]  # those that act at some of its levels only
    reference: int | None  # the level at which none of them acts
    # The level of each, if each is just that level's difference from the reference; else empty.
    levels: dict[str, int]
    estimates: Floats  # (levels,): the fitted model, with the other inputs typical
    intercept: str | None  # the parameter that is added to the model everywhere

    @property
    def reference_label(self) -> str | None:
        return None if self.reference is None else self.input.labels[self.reference]


@dataclass(frozen=True)
class CommonCoding:
    """Parameters β for one categorical input that all its experiments share.

    They are the levels' differences from a common reference, or one slope along the dose. In
    experiment e, the levels lie `bases[e] @ β` above that reference.
    """

    codings: Sequence[Coding]
    parameters: list[str]
    bases: list[Floats]  # for each coding, (its levels, parameters)
    # The shared levels: the reference, then one for each parameter. A trend has none.
    labels: list[str]
    doses: list[float] | None = None

    @property
    def input(self) -> str:
        return self.codings[0].input.name

    @property
    def is_trend(self) -> bool:
        return not self.labels


def _slopes_by_level(problem: Problem, each: Categories) -> Floats:
    """The model's derivatives with respect to its parameters, at each level of a categorical input.

    The result is (levels, points, parameters), with every trial point put at each level in turn. It
    shows which parameters act at which levels.
    """
    x = problem.nominal.trial_inputs.copy()
    slopes = []
    columns = [problem.input_space.names.index(variable) for variable in each.variables]
    for indicators in np.eye(len(columns)):
        x[:, columns] = indicators
        slopes.append(problem.nominal.gradient(x)[:, 1:])
    return np.array(slopes)


def _coding(experiment: str, problem: Problem, axis: int, each: Categories) -> Coding:
    """Work out which of an experiment's parameters describe which levels of a categorical input.

    The answer lets levels be matched between experiments, and is read from the model's gradients. A
    parameter belongs to the input if it acts at only some levels. Parameters are mapped to levels
    only under dummy coding: one coefficient for each level but the reference, and no interaction.
    """
    slopes = _slopes_by_level(problem, each)
    names = np.array(problem.parameters)
    acts = np.count_nonzero(slopes, axis=1) > 0
    is_specific = acts.any(axis=0) & ~acts.all(axis=0)
    is_one = np.isclose(slopes, 1).all(axis=1)
    is_difference = (is_one == acts).all(axis=0) & (acts.sum(axis=0) == 1)
    if each.doses:
        # A formula may already have a trend, which means the same at any doses.
        steps = np.subtract(each.doses, each.doses[0])[:, None, None]
        is_specific &= is_difference | ~np.isclose(slopes - slopes[0], steps, atol=0).all((0, 1))
    counts = acts[:, is_specific].sum(axis=1)
    specific = names[is_specific].tolist()
    is_plain = (
        sorted(counts) == [0] + [1] * (len(counts) - 1)
        and is_difference[is_specific].all()
        and np.allclose(slopes[..., ~is_specific], slopes[0][:, ~is_specific], atol=0)
        and set(specific) <= set(coefficients(problem))
    )
    levels = dict(zip(specific, acts[:, is_specific].argmax(axis=0).tolist(), strict=True))
    return Coding(
        experiment=experiment,
        input=each,
        parameters=frozenset(specific),
        reference=None if counts.all() else int(counts.argmin()),
        levels=levels if is_plain else {},
        estimates=problem.nominal.gradient(problem.input_space.line(axis, len(counts)))[:, 0],
        intercept=next(iter(names[is_one.all(axis=0)].tolist()), None),
    )


def codings_of(problems: dict[str, Problem]) -> list[Coding]:
    """How each experiment codes each categorical input: its reference level and coefficients."""
    return [
        _coding(name, problem, axis, each)
        for name, problem in problems.items()
        for axis, each in enumerate(problem.input_space.inputs)
        if isinstance(each, Categories)
    ]


def _of_levels(
    codings: Sequence[Coding], labels: list[list[str]], reference: str, order: Sequence[str]
) -> CommonCoding:
    """Build the dummy coding of a categorical input that several experiments will share.

    It has one parameter for each level but the `reference`. `labels` gives each experiment's levels
    their shared names, and `order` orders the parameters.
    """
    others = [label for label in dict.fromkeys(order) if label != reference]
    bases = [(np.array(own)[:, None] == others).astype(float) for own in labels]
    names = [variable_name(codings[0].input.name, label) for label in others]
    return CommonCoding(codings, parameters=names, bases=bases, labels=[reference, *others])


def _of_trend(codings: Sequence[Coding]) -> CommonCoding:
    """Code a categorical input as one linear trend in its dose, which all experiments share.

    This lets experiments whose levels have different doses be combined. An intercept is then at the
    lowest of their reference levels' doses.
    """
    doses = [np.array(each.input.doses) for each in codings]
    for each, own in zip(codings, doses, strict=True):
        if not np.ptp(own):
            raise IncomparableLevelsError(
                f"all its levels have one dose in {each.experiment}; correct them"
            )
    origin = min(own[each.reference or 0] for each, own in zip(codings, doses, strict=True))
    name = variable_name(codings[0].input.name, "trend")
    bases = [(own - origin)[:, None] for own in doses]
    return CommonCoding(codings, parameters=[name], bases=bases, labels=[])


def _by_dose(codings: Sequence[Coding]) -> CommonCoding | None:
    """Find coefficients that experiments can share for a categorical input whose levels have doses.

    Levels at the same doses are the same levels, whatever their names. If the doses differ, the
    experiments share a linear trend instead. Returns None if they already code the input alike.
    """
    doses = [each.input.doses or [] for each in codings]
    if any(set(own) != set(doses[0]) for own in doses):
        return _of_trend(codings)
    first = codings[0].input
    have_same_names = all(
        (each.input.labels, each.input.doses) == (first.labels, first.doses) for each in codings
    )
    references = {own[each.reference or 0] for each, own in zip(codings, doses, strict=True)}
    if have_same_names and len(references) == 1:
        return None
    names = {dose: f"dose {dose:.15g}" for dose in doses[0]}
    if have_same_names:
        names = dict(zip(doses[0], first.labels, strict=True))
    labels = [[names[dose] for dose in own] for own in doses]
    common = _of_levels(codings, labels, names[min(references)], list(names.values()))
    dose_of = {name: dose for dose, name in names.items()}
    return replace(common, doses=[dose_of[label] for label in common.labels])


def _by_name(codings: Sequence[Coding]) -> CommonCoding | None:
    """Find coefficients that experiments can share for a categorical input, by its levels' names.

    This is for levels with no doses. Returns None if the experiments already have the same
    reference level. Raises `IncomparableLevelsError` for different numbers of quantiles, or if no
    reference is a level of every experiment.
    """
    labels = [each.input.labels for each in codings]
    are_quantiles = all(_QUANTILE.fullmatch(label) for own in labels for label in own)
    if are_quantiles and len(counts := sorted(set(map(len, labels)))) > 1:
        raise IncomparableLevelsError(
            f"it is cut into {counts[0]} quantiles in one experiment and {counts[-1]} in another,"
            " so levels of one name are not one level; give each level its `dose`"
        )
    votes = Counter(each.reference_label for each in codings)
    if len(votes) == 1:
        return None
    candidates = [label for label in votes if label and all(label in own for own in labels)]
    if not candidates:
        users = {each.reference_label: each.experiment for each in codings}
        which = ", ".join(f"{label!r} in {name}" for label, name in users.items())
        raise IncomparableLevelsError(
            f"its references differ ({which}), and none is a level of every experiment. Give"
            " levels that are the same one name, or give each level its `dose`, or give the input"
            " another name where it is another quantity"
        )

    def height(label: str) -> float:
        """The fitted model at this level, summed over the experiments, to rank reference levels."""
        return sum(each.estimates[each.input.labels.index(label)] for each in codings)

    # The commonest reference; of equally common ones, that with the lowest outcome.
    reference = min(candidates, key=lambda label: (-votes[label], height(label)))
    return _of_levels(codings, labels, reference, [label for own in labels for label in own])


def common_coding_of(codings: Sequence[Coding]) -> CommonCoding | None:
    """Find coefficients for one categorical input that mean the same in all its experiments.

    Returns None if the experiments already code it alike. Raises `IncomparableLevelsError` if their
    levels cannot be matched.
    """
    lacking = [each.experiment for each in codings if not each.input.doses]
    if 0 < len(lacking) < len(codings):
        raise IncomparableLevelsError(
            f"its levels have doses in some experiments, but none in {', '.join(lacking)}, so they"
            " cannot be matched; give each level its `dose`"
        )
    common = _by_name(codings) if lacking else _by_dose(codings)
    if common and (tangled := [each.experiment for each in codings if not each.levels]):
        raise IncomparableLevelsError(
            "its levels or their reference differ between the experiments. That can be allowed for"
            " where each level has just one coefficient, with no interaction, which is not so in"
            f" {', '.join(tangled)}; give the input and its parameters other names there"
        )
    return common


def shared_inputs(codings: Sequence[Coding], tables: set[str]) -> Iterator[list[Coding]]:
    """Yield the experiments' codings of each categorical input that several of them share.

    The levels of such an input must be matched before the experiments are combined. Those named in
    `tables` come from regression tables, whose parameters are named automatically, so they share
    any input of one name. A formula shares an input only through the names that the user gave its
    parameters.
    """
    by_input = defaultdict(list)
    uses = Counter(name for each in codings for name in each.parameters)
    for each in codings:
        if each.experiment in tables or any(uses[name] > 1 for name in each.parameters):
            by_input[each.input.name].append(each)
    for group in by_input.values():
        labels = Counter(label for each in group for label in each.input.labels)
        is_matched = any(each.input.doses or each.experiment in tables for each in group)
        if len(group) > 1 and (is_matched or max(labels.values()) > 1):
            yield group


def check_across_inputs(codings: Sequence[Coding]) -> None:
    """Refuse a parameter name that stands for levels of two different categorical inputs.

    If their doses or reference levels differ, combining them would equate different effects, so
    this raises `IncomparableLevelsError`. Only inputs that have doses are checked.
    """
    for first, second in combinations([each for each in codings if each.input.doses], 2):
        common = first.parameters & second.parameters
        differ = (first.input.doses, first.reference) != (second.input.doses, second.reference)
        if common and differ and first.input.name != second.input.name:
            raise IncomparableLevelsError(
                f"{min(common)} is a level of {first.input.name} in {first.experiment}, and one of"
                f" {second.input.name} in {second.experiment}, at other doses; give the two inputs"
                " one name, or their parameters different ones"
            )
