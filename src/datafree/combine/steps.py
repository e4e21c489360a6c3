"""The steps of a study's task. Each imports what it alone needs, and reruns only for that."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from datafree.inference.chain import Chain
    from datafree.inference.conclude import Outcome
    from datafree.inference.problem import Problem
    from datafree.study.experiments import Study
    from datafree.study.schema import ExperimentSpec


class Request(NamedTuple):
    """All that one experiment's chains depend on."""

    spec: "ExperimentSpec"
    has_priors: bool  # on every parameter, in the combination
    digest: str = ""  # of the files and the code that its model reads, so that an edit shows


def request(written: str, source: str, folder: str, has_priors: bool, digest: str) -> Request:
    """Read an experiment from JSON text, which unlike settings keeps the parameters' order."""
    from datafree.study.schema import experiment_from

    return Request(experiment_from(json.loads(written), source, Path(folder)), has_priors, digest)


def prepare(request: Request) -> "Problem":
    """Find an experiment's nominal fit, and set up all that its chains share."""
    from datafree.inference.prepare import prepare

    return prepare(request.spec, has_priors=request.has_priors)


def chain(problem: "Problem", seed: int, steps: int, index: int) -> "Chain":
    """Run one of an experiment's chains."""
    from datafree.inference.chain import run_chain

    return run_chain(problem, seed, index, steps)


def pool(
    request: Request,
    problem: "Problem",
    chains: "list[Chain]",
    /,
    cores: int = 1,
    **settings: object,
) -> "Outcome":
    """Judge and pool an experiment's chains. `settings` are its keys that no chain depends on."""
    from datafree.inference.conclude import conclude

    return conclude(problem, chains, request.spec.settings | settings, cores)


def combine(*values: Any, written: str = "", study: "Study | None" = None) -> "Outcome":
    """Combine the experiments of a `study`, which a job reads from the JSON text `written`.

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
