"""A whole study: its experiments, and the parameters that tie them together."""

import difflib
import json
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from datafree.study.bare_estimates import estimated, on_one_scale, with_inputs
from datafree.study.documents import Keys, Section, check
from datafree.study.input_correlations import as_pairs, is_table
from datafree.study.parameters import Parameter, PriorKnowledge
from datafree.study.priors import SharedParameter, Systematic, WrittenSystematic
from datafree.study.regression.translate import translate
from datafree.study.schema import ChainCount, ExperimentSpec, Seed, Steps, experiment_from
from datafree.study.survival_keys import check_distributions, with_model
from datafree.study.yaml_files import read_yaml
from datafree.support.errors import InputError
from datafree.support.files import digest, plain, user_path

Experiments = dict[str, ExperimentSpec]


class Borrowing(NamedTuple):
    """One experiment's use of a parameter that it held at a value, and did not fit."""

    by: str  # the experiment that borrowed it
    parameter: str
    value: float  # at which the fit held it
    lenders: list[str]  # the experiments that fitted it
    in_bars: bool  # whether the fit's bars include this parameter's uncertainty


def _uncertain_parameters(experiments: Experiments) -> list[str]:
    """The names of the parameters that some experiment fitted or borrowed, in order.

    A parameter that every experiment fixed is a constant, which each may set as it likes.
    """
    names = (
        name
        for spec in experiments.values()
        for name, entry in spec.parameters.items()
        if not entry.fixed
    )
    return list(dict.fromkeys(names))


def _check_lender(spec: ExperimentSpec, name: str, experiments: Experiments) -> None:
    """Check that the experiment from which `spec` borrowed the parameter `name` can supply it."""
    lender, field = spec.parameters[name].lender, f"parameters.{name}.borrowed"
    if lender not in experiments:
        close = difflib.get_close_matches(str(lender), experiments, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "write `true`, and give its `sd`"
        raise spec.error(field, f"the study has no experiment {lender!r}; {hint}")
    lent = experiments[lender].parameters.get(name)
    if lent is None or lent.fixed:
        raise spec.error(field, f"{lender} has no uncertain parameter {name!r}")


def _refuse_circles(experiments: Experiments, source: str) -> None:
    """Refuse experiments that borrow parameters from each other in a circle."""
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
        raise InputError.at(
            source, "experiments", f"the borrowing runs in a circle: {', and '.join(steps)}"
        ) from None


def borrowings(experiments: Experiments) -> list[Borrowing]:
    """Every case in which an experiment held an uncertain parameter at a value.

    A parameter that one experiment fixed and another did not is borrowed too.
    """
    uncertain = _uncertain_parameters(experiments)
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


def _shared_parameter(
    name: str, entries: list[Parameter], stated: PriorKnowledge | None, source: str
) -> SharedParameter:
    """Merge the priors, bounds and borrowed bars that a study gives one parameter.

    `entries` are the parameter's in each experiment, and `stated` is that at the study's top level.
    """

    def refuse(cause: str) -> InputError:
        return InputError.at(source, f"parameters.{name}", cause)

    known = [*entries, *filter(None, [stated])]
    priors = {entry.prior.gaussian for entry in known if entry.prior}
    if len(priors) > 1:
        raise refuse("has different priors in different places; give it one")
    prior = priors.pop() if priors else None
    bars = [entry.gaussian for entry in entries if entry.borrowed is True and entry.gaussian]
    if not (prior or bars or any(entry.is_fitted for entry in entries)):
        raise refuse("is borrowed, but no experiment fitted it; give its uncertainty as `sd`")
    low, high = max(each.bounds[0] for each in known), min(each.bounds[1] for each in known)
    if not low < high:
        raise refuse("its bounds in different places leave it no room")
    by_factor = any(entry.factor for entry in entries)
    if by_factor and min(entry.start for entry in entries) <= 0:
        raise refuse("has a factor, so each of its values must be positive")
    return SharedParameter(prior, list(dict.fromkeys(bars)), (low, high), by_factor)


def shared_parameters(
    experiments: Experiments, stated: dict[str, PriorKnowledge], source: str
) -> dict[str, SharedParameter]:
    """The prior knowledge of each uncertain parameter of a study, once its borrowing is checked.

    `stated` is the study's own key `parameters`.
    """
    for spec in experiments.values():
        for name, entry in spec.parameters.items():
            if entry.lender:
                _check_lender(spec, name, experiments)
    _refuse_circles(experiments, source)
    uncertain = _uncertain_parameters(experiments)
    if unused := stated.keys() - uncertain:
        raise InputError.at(
            source, f"parameters.{min(unused)}", "no experiment fitted or borrowed it"
        )
    return {
        name: _shared_parameter(
            name,
            [spec.parameters[name] for spec in experiments.values() if name in spec.parameters],
            stated.get(name),
            source,
        )
        for name in uncertain
    }


MOST_EXPERIMENTS = 100
MOST_SHARED = 100
# An experiment takes these from the study, unless it has its own.
INHERITED = ("seed", "chains", "steps")
# The name of a study's only experiment, where it gives none.
LONE = "experiment"

# The content of each experiment's file, by its path as written.
Files = dict[str, Keys]


def _named_experiments(given: Any) -> Any:
    """Check that the key `experiments` maps each name to a file, or to an experiment's keys."""
    if not isinstance(given, dict) or not 1 <= len(given) <= MOST_EXPERIMENTS:
        raise ValueError(f"expected 1 to {MOST_EXPERIMENTS} lines of the form `name: file.yaml`")
    for name, entry in given.items():
        if not (entry and isinstance(entry, str | dict | Path)):
            raise ValueError(f"{name}: expected a study's file, or its keys")
    return {str(name): entry for name, entry in given.items()}


class CombinationSpec(Section):
    """The top level of a study file with `experiments`."""

    title: str | None = None
    experiments: Annotated[
        dict[str, Path | Keys],
        BeforeValidator(_named_experiments, dict[str, str | ExperimentSpec]),
    ]
    systematic: WrittenSystematic | None = None
    parameters: dict[str, PriorKnowledge] = Field(default={})
    seed: Seed = 0
    chains: ChainCount = 4
    steps: Steps | None = None


@dataclass(frozen=True)
class Study:
    """A study that has been read and checked: its experiments, and what ties them together."""

    experiments: dict[str, ExperimentSpec]
    systematic: dict[str, Systematic]  # of each experiment
    shared: dict[str, SharedParameter]  # every uncertain parameter, in the result's order
    borrowed: list[Borrowing]
    is_plain: bool  # one experiment, with nothing to combine it with
    settings: Keys  # what was written, with the experiments' files read in
    source: str
    folder: Path
    written: Keys
    files: Files

    def curve_of(self, name: str) -> str:
        """A hash that identifies the curve which the experiment `name` measured.

        Experiments with the same model and the same fixed constants get the same hash.
        """
        spec = self.experiments[name]
        constants = {k: entry.start for k, entry in spec.parameters.items() if k not in self.shared}
        folder = None if spec.model.formulas else str(spec.folder)
        text = json.dumps([spec.settings["model"], constants, folder], sort_keys=True)
        return digest(text.replace(" ", "").encode())

    def error(self, field: str, cause: object) -> InputError:
        return InputError.at(self.source, field, cause)


def _read_files(top: CombinationSpec, source: str, folder: Path) -> Files:
    """Read the YAML file of each experiment that the study gives as a path."""
    paths = {name: entry for name, entry in top.experiments.items() if isinstance(entry, Path)}
    for name, path in paths.items():
        if not (file := folder / user_path(path)).is_file():
            raise InputError.at(source, f"experiments.{name}", f"there is no file {file}")
    return {str(path): read_yaml(folder / user_path(path)) for path in paths.values()}


def _read_experiment(content: Keys, source: str, folder: Path) -> ExperimentSpec:
    """Validate one experiment's keys, with any tables of its inputs' correlations read in."""
    tables = {key: given for key, given in content.items() if is_table(key, given)}
    spec = _expanded({key: content[key] for key in content if key not in tables}, source, folder)
    if not tables:
        return spec
    files = [str(given) for given in tables.values() if isinstance(given, str | Path)]
    whole = spec.rewritten(spec.written | as_pairs(tables, spec))
    return whole.model_copy(update={"regression": spec.regression}).with_files_read(files)


def _without_rows(content: Any, spec: ExperimentSpec) -> Any:
    """An experiment's keys as written, with pairs in place of its tables of inputs.

    This is what may be stored, or passed to a job. A path to the experiment's file stays as it is.
    """
    if not isinstance(content, dict):
        return content
    kept = {key: given for key, given in content.items() if not is_table(key, given)}
    pairs = ("input_correlations", "similar_correlations")
    return kept | {key: spec.written[key] for key in pairs if key in spec.written}


def _expanded(content: Keys, source: str, folder: Path) -> ExperimentSpec:
    """Validate one experiment's keys, after expanding a table, a distribution or a bare estimate.

    A bare estimate has no inputs, and its model is its one parameter, or a list of several.
    """
    if "regression" in content:
        table, keys = translate(content, source, folder)
        return experiment_from(keys, source, folder).model_copy(update={"regression": table})
    if content.get("distribution") or content.get("program"):
        return experiment_from(with_model(content, source), source, folder)
    names = estimated(content)
    if not (names or isinstance(content.get("model"), list)):
        return experiment_from(content, source, folder)
    content = with_inputs(on_one_scale({LONE: content})[LONE], source)
    is_ratio = experiment_from(content, source, folder).parameters[names[0]].factor
    noise = {"noise": "lognormal" if is_ratio else "additive"}
    return experiment_from(noise | content, source, folder)


def _listed_experiment(
    name: str, entry: Keys, top: CombinationSpec, source: str, folder: Path
) -> ExperimentSpec:
    """Read the `entry` of one experiment in a study of several, with the keys that it inherits."""
    if isinstance(file := top.experiments[name], Path):
        path = folder / user_path(file)
        source, folder = str(path), path.parent
    else:
        source = f"{source}: experiments.{name}"
    if "experiments" in entry:
        raise InputError.at(source, "experiments", "cannot be nested; list them all in one study")
    inherited = {key: getattr(top, key) for key in INHERITED if key in top.model_fields_set}
    return _read_experiment(inherited | entry, source, folder)


def _study_of_one(content: Keys, source: str, folder: Path) -> Study:
    """Read a study whose top level holds the keys of its only experiment."""
    spec = _read_experiment(content, source, folder)
    experiments = {LONE: spec}
    systematic = spec.systematic or Systematic()
    shared = shared_parameters(experiments, {}, source)
    borrowed = borrowings(experiments)
    is_plain = not (systematic.is_present or borrowed or any(s.prior for s in shared.values()))
    return Study(
        experiments=experiments,
        systematic={LONE: systematic},
        shared=shared,
        borrowed=borrowed,
        is_plain=is_plain,
        settings=spec.settings,
        source=source,
        folder=spec.folder,
        written=_without_rows(content, spec),
        files={},
    )


def _study_of_several(content: Keys, source: str, folder: Path, files: Files | None) -> Study:
    """Read a study that lists its `experiments`."""
    for key in content:
        if key in ExperimentSpec.model_fields and key not in CombinationSpec.model_fields:
            raise InputError.at(source, key, "belongs to one experiment; move it inside each")
    top = check(CombinationSpec, content, source)
    files = files or _read_files(top, source, folder)
    given = {n: files[str(e)] if isinstance(e, Path) else e for n, e in top.experiments.items()}
    experiments = {
        name: _listed_experiment(name, entry, top, source, folder)
        for name, entry in on_one_scale(given).items()
    }
    check_distributions(experiments, source)
    shared = shared_parameters(experiments, top.parameters, source)
    # Levels with doses are matched by dose, so their many names are not so many parameters.
    dosed = {
        variable
        for spec in experiments.values()
        for name, entry in spec.inputs.items()
        if entry.doses
        for variable in entry.variables(name)
    }
    if len(shared) - len(dosed) > MOST_SHARED:
        cause = f"they have {len(shared)} parameters; at most {MOST_SHARED} are supported"
        raise InputError.at(source, "experiments", cause)
    usual = top.systematic or Systematic(inferred=len(experiments) > 1)
    read_in = {name: spec.settings for name, spec in experiments.items()}
    entries = zip(content["experiments"].items(), experiments.values(), strict=True)
    listed = {name: _without_rows(entry, spec) for (name, entry), spec in entries}
    content = content | {"experiments": listed}
    files = {
        str(path): _without_rows(files[str(path)], experiments[name])
        for name, path in top.experiments.items()
        if isinstance(path, Path)
    }
    written = json.loads(json.dumps(content, default=repr))
    return Study(
        experiments=experiments,
        systematic={name: spec.systematic or usual for name, spec in experiments.items()},
        shared=shared,
        borrowed=borrowings(experiments),
        is_plain=False,
        settings=written | {"experiments": read_in, "seed": top.seed},
        source=source,
        folder=folder.resolve(),
        written=content,
        files=files,
    )


def study_from(
    content: Keys,
    source: str = "study",
    folder: Path = Path(),
    files: Files | None = None,
) -> Study:
    """Check the content of a study file, and make a `Study` of it.

    `source` names the study in messages, and its paths are relative to `folder`. `files` are its
    experiments', if they are already read.
    """
    if "experiments" in content:
        return _study_of_several(plain(content), source, folder, files)
    return _study_of_one(plain(content), source, folder)


def read_study(path: Path) -> Study:
    return study_from(read_yaml(path), str(path), path.parent)
