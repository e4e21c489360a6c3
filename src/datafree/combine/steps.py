"""The steps of a study's task. Each imports what it alone needs, and reruns only for that."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from datafree.inference.chain import Chain
    from datafree.inference.conclude import StudyResult
    from datafree.inference.problem import Problem
    from datafree.study.experiments import Study
    from datafree.study.schema import ExperimentSpec


class Request(NamedTuple):
    """All that one experiment's chains depend on.

    A first job only writes this down, so that the others rerun when it changes. It holds the
    experiment as JSON text, which unlike a step's settings keeps the parameters' order.
    """

    has_priors: bool  # on every parameter, in the combination
    spec: "ExperimentSpec | None" = None  # in the process that read the study; else the rest
    written: str = ""
    source: str = ""
    folder: str = ""
    digest: str = ""  # of the files and the code that its model reads


def prepare(request: Request) -> "Problem":
    """Find an experiment's nominal fit, and set up all that its chains share."""
    from datafree.preparation.prepare import prepare
    from datafree.study.schema import experiment_from

    spec = request.spec
    if spec is None:
        spec = experiment_from(json.loads(request.written), request.source, Path(request.folder))
    return prepare(spec, has_priors=request.has_priors)


def chain(problem: "Problem", seed: int, steps: int, index: int) -> "Chain":
    """Run one of an experiment's chains."""
    from datafree.inference.chain import run_chain

    return run_chain(problem, seed, index, steps)


def pool(problem: "Problem", chains: "list[Chain]", settings: str, cores: int = 1) -> "StudyResult":
    """Judge and pool an experiment's chains. `settings` are `ExperimentSpec.settings` as JSON."""
    from datafree.inference.conclude import conclude

    return conclude(problem, chains, json.loads(settings), cores)


def combine(*values: Any, written: str = "", study: "Study | None" = None) -> "StudyResult":
    """The step that combines the results of a study's experiments in one posterior.

    A job gets no `study`, and rebuilds it from the JSON text `written`.

    `values` are each experiment's problem and then its outcome, in the study's order.
    """
    from datafree.combine.study_result import combine
    from datafree.study.experiments import study_from

    if study is None:
        whole = json.loads(written)
        study = study_from(whole["study"], whole["source"], Path(whole["folder"]), whole["files"])
    problems = dict(zip(study.experiments, values[::2], strict=True))
    outcomes = dict(zip(study.experiments, values[1::2], strict=True))
    return combine(study, problems, outcomes)
