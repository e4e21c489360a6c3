"""A whole study: its experiments, and what ties them together. See `docs/several.md`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from datafree.errors import InputError
from datafree.files import digest, plain, user_path
from datafree.study.documents import Section, check, read_yaml
from datafree.study.parameters import Knowledge
from datafree.study.priors import Shared, Systematic, WrittenSystematic
from datafree.study.schema import ChainCount, ExperimentSpec, Seed, Steps, experiment_from
from datafree.study.sharing import Borrowing, borrowings, shared_parameters

MOST_EXPERIMENTS = 100
MOST_SHARED = 100
# An experiment takes these from the study, unless it has its own.
INHERITED = ("seed", "chains", "steps")
# The name of a study's only experiment, where it gives none.
LONE = "experiment"
# A bare estimate is the mean of its points, which all have this input at one value.
NO_INPUT = "_"

# The content of each experiment's file, by its path as written.
Files = dict[str, dict[str, Any]]


def _named(given: Any) -> Any:
    if not isinstance(given, dict) or not 1 <= len(given) <= MOST_EXPERIMENTS:
        raise ValueError(f"expected 1 to {MOST_EXPERIMENTS} lines of the form `name: file.yaml`")
    for name, entry in given.items():
        if not (entry and isinstance(entry, str | dict | Path)):
            raise ValueError(f"{name}: expected a study's file, or its keys")
    return {str(name): entry for name, entry in given.items()}


class Several(Section):
    """The top level of a study file with `experiments`."""

    title: str | None = None
    experiments: Annotated[
        dict[str, Path | dict[str, Any]], BeforeValidator(_named, dict[str, str | ExperimentSpec])
    ]
    systematic: WrittenSystematic | None = None
    parameters: dict[str, Knowledge] = Field(default={})
    seed: Seed = 0
    chains: ChainCount = 4
    steps: Steps | None = None


@dataclass(frozen=True)
class Study:
    experiments: dict[str, ExperimentSpec]
    systematic: dict[str, Systematic]  # of each experiment
    shared: dict[str, Shared]  # every uncertain parameter, in the result's order
    borrowed: list[Borrowing]
    is_plain: bool  # one experiment, with nothing to combine it with
    settings: dict[str, Any]  # what was written, with the experiments' files read in
    source: str
    folder: Path
    written: dict[str, Any]
    files: Files

    def curve_of(self, name: str) -> str:
        """Equal for experiments that measured one curve: one model, with the same constants."""
        spec = self.experiments[name]
        constants = {k: entry.start for k, entry in spec.parameters.items() if k not in self.shared}
        folder = None if spec.model.formulas else str(spec.folder)
        text = json.dumps([spec.settings["model"], constants, folder], sort_keys=True)
        return digest(text.replace(" ", "").encode())

    def error(self, field: str, cause: object) -> InputError:
        return InputError(f"{self.source}: {field}: {cause}")


def _read_files(top: Several, source: str, folder: Path) -> Files:
    paths = {name: entry for name, entry in top.experiments.items() if isinstance(entry, Path)}
    for name, path in paths.items():
        if not (file := folder / user_path(path)).is_file():
            raise InputError(f"{source}: experiments.{name}: there is no file {file}")
    return {str(path): read_yaml(folder / user_path(path)) for path in paths.values()}


def _spec(content: dict[str, Any], source: str, folder: Path) -> ExperimentSpec:
    """A bare estimate has no inputs, and its model is its one parameter."""
    model, parameters = str(content.get("model")).strip(), content.get("parameters")
    is_bare = isinstance(parameters, dict) and list(parameters) == [model]
    if not is_bare or any(content.get(key) for key in ("inputs", "error_bars", "data")):
        return experiment_from(content, source, folder)
    content = content | {"inputs": {NO_INPUT: {"values": [0]}}}
    is_ratio = experiment_from(content, source, folder).parameters[model].factor
    noise = {"noise": "lognormal" if is_ratio else "additive"}
    return experiment_from(noise | content, source, folder)


def _experiment(name: str, top: Several, source: str, folder: Path, files: Files) -> ExperimentSpec:
    entry = top.experiments[name]
    if isinstance(entry, Path):
        path = folder / user_path(entry)
        entry, source, folder = files[str(entry)], str(path), path.parent
    else:
        source = f"{source}: experiments.{name}"
    if "experiments" in entry:
        raise InputError(f"{source}: experiments: cannot be nested; list them all in one study")
    inherited = {key: getattr(top, key) for key in INHERITED if key in top.model_fields_set}
    return _spec(inherited | entry, source, folder)


def _lone(content: dict[str, Any], source: str, folder: Path) -> Study:
    spec = _spec(content, source, folder)
    experiments, systematic = {LONE: spec}, spec.systematic or Systematic()
    shared, borrowed = shared_parameters(experiments, {}, source), borrowings(experiments)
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
        written=content,
        files={},
    )


def _several(content: dict[str, Any], source: str, folder: Path, files: Files | None) -> Study:
    for key in content:
        if key in ExperimentSpec.model_fields and key not in Several.model_fields:
            raise InputError(f"{source}: {key}: belongs to one experiment; move it inside each")
    top = check(Several, content, source)
    files = files or _read_files(top, source, folder)
    experiments = {name: _experiment(name, top, source, folder, files) for name in top.experiments}
    shared = shared_parameters(experiments, top.parameters, source)
    if len(shared) > MOST_SHARED:
        cause = f"they have {len(shared)} parameters; at most {MOST_SHARED} are supported"
        raise InputError(f"{source}: experiments: {cause}")
    usual = top.systematic or Systematic(inferred=len(experiments) > 1)
    read_in = {name: spec.settings for name, spec in experiments.items()}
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
    content: dict[str, Any],
    source: str = "study",
    folder: Path = Path(),
    files: Files | None = None,
) -> Study:
    """`source` names the study in messages. `files` are its experiments', if already read."""
    if "experiments" in content:
        return _several(plain(content), source, folder, files)
    return _lone(plain(content), source, folder)


def read_study(path: Path) -> Study:
    return study_from(read_yaml(path), str(path), path.parent)
