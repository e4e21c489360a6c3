"""A study as a task: prepare, sample and pool each experiment, and then combine them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from datafree.combine import steps
from datafree.combine.original_fits import as_fitted, has_priors
from datafree.inference.chain import load_chain, save_chain
from datafree.inference.conclude import StudyResult
from datafree.inference.problem import Problem
from datafree.preparation.prepare import check_study
from datafree.runs.fingerprint import fingerprint
from datafree.runs.rules import StudySize
from datafree.runs.task import Step, Task
from datafree.study.experiments import Study
from datafree.study.schema import ExperimentSpec
from datafree.support.files import digest, user_path

# A change to these reruns no chain.
AFTER_THE_CHAINS = ("title", "chains", "pooling")


def _tables(spec: ExperimentSpec) -> list[Path]:
    """The files of the tables that an experiment names, if they exist."""
    paths = [spec.folder / user_path(file) for file in spec.table_files]
    return [path for path in paths if path.is_file()]


def files_named(path: Path, study: Study) -> list[Path]:
    """The user's files that a study is read from, which no result may overwrite.

    They are the study's own file at `path`, its experiments' files, and their tables.
    """
    tables = [table for spec in study.experiments.values() for table in _tables(spec)]
    return [path, *(study.folder / user_path(file) for file in study.files), *tables]


@dataclass(frozen=True)
class _JobPlan:
    """What an experiment needs only in order to run as jobs. In one process it stays empty."""

    request: Mapping[str, object] = field(default_factory=dict)  # the fields of a `Request`
    size: StudySize = field(default_factory=StudySize)
    files: Sequence[Path] = ()  # its tables, and those of its model


def _plan_jobs(spec: ExperimentSpec, is_given_priors: bool) -> _JobPlan:
    """Check an experiment, and gather what is needed to run it as Snakemake jobs.

    That is its size, from which the jobs' time and memory are set; its files; and its settings,
    with a digest of all that its chains read, so that they rerun when any of it changes.
    """
    checked = check_study(spec)
    files = sorted({file.resolve() for file in [*_tables(spec), *checked.model.files]})
    # A Python model may read files that we cannot know of. Its values betray a change to them.
    x = checked.experiment.input_space.even(5)
    probe = checked.model.values(x, checked.nominal.theta[:, None]) if spec.model.python else x
    model_code = fingerprint(type(checked.model).__module__).encode()
    # Without the defaults, so that the result still says which were presumed.
    written = spec.model_fields_set.difference(AFTER_THE_CHAINS)
    settings = {
        "written": json.dumps({key: item for key, item in spec.settings.items() if key in written}),
        "source": Path(spec.source).name,
        "folder": str(spec.folder),
        "has_priors": is_given_priors and checked.slow,  # which only a surrogate heeds
        "digest": digest(*map(Path.read_bytes, files), probe.astype("f4").tobytes(), model_code),
    }
    size = StudySize(
        chains=spec.chains,
        pooling=spec.pooling_rule,
        points=checked.experiment.points(int(checked.experiment.size_prior.sizes[-1])),
        parameters=len(spec.fitted),
        steps=spec.length,
        inner_steps=spec.paper.inner_steps if spec.paper.solver == "amcmc" else 0,
        python_call_s=checked.model.cost_s if spec.model.python else 0,
    )
    return _JobPlan(settings, size, files)


def _experiment_steps(spec: ExperimentSpec, part: str, plan: _JobPlan, cores: int) -> list[Step]:
    """The four steps of one experiment: its request, its preparation, its chains and their pool."""
    step, size = partial(Step, part=part), plan.size
    request = step("request_study", steps.Request, [], plan.request, is_local=True)
    prepare = step(
        "prepare", steps.prepare, [request], mem_mb=size.prepare_mb, minutes=size.prepare_minutes
    )
    chains = step(
        "chain",
        steps.chain,
        [prepare],
        {"seed": spec.seed, "steps": spec.length},
        replicates=spec.chains,
        file="chains/{index}.npz",
        save=save_chain,
        load=load_chain,
        mem_mb=size.chain_mb,
        minutes=size.chain_minutes,
        group=size.chain_group,
    )
    pool = step(
        "pool",
        steps.pool,
        [prepare, chains],
        {"settings": json.dumps(spec.settings)},
        local_settings={"cores": cores},
        mem_mb=size.pool_mb,
        minutes=size.pool_minutes,
    )
    return [request, prepare, chains, pool]


def _folder_of(name: str) -> str:
    """The name of an experiment's folder under `work/`, safe whatever characters its `name` has."""
    return f"{re.sub('[^A-Za-z0-9]', '', name)[:20]}_{digest(name.encode())[:8]}"


def _combination_step(study: Study, experiment_steps: Sequence[Step], as_jobs: bool) -> Step:
    """The last step of a study's task, which combines its experiments' results in one posterior."""
    needs = [step for step in experiment_steps if step.name in ("prepare", "pool")]
    whole = {
        "study": study.written,
        "source": Path(study.source).name,
        "folder": str(study.folder),
        "files": study.files,
    }
    return Step(
        "combine",
        steps.combine,
        needs,
        {"written": json.dumps(whole)} if as_jobs else {},
        local_settings={"study": study},
        mem_mb=1200 + 10 * sum(len(spec.fitted) for spec in study.experiments.values()),
        minutes=10 + len(study.experiments),
    )


def study_task(
    study: Study, cores: int = 1, path: Path | None = None, as_jobs: bool = False
) -> Task:
    """Build the task of `datafree run`: prepare, sample and pool each experiment, then combine.

    The value of its last step is the `StudyResult`.

    Args:
        study: What the user wrote, checked.
        cores: The threads of a pool in this process, if it has to run its chains again.
        path: The study's file, if it has one.
        as_jobs: Whether it will run as jobs. Each model is then tried at once, to size them.
    """
    inputs = files_named(path, study) if path else []
    listed, requests = [], {}
    for name in study.experiments:
        spec, is_given_priors = as_fitted(study, name), has_priors(study, name)
        plan = _plan_jobs(spec, is_given_priors) if as_jobs else _JobPlan()
        part = _folder_of(name) if "experiments" in study.written else "study"
        first, *rest = _experiment_steps(spec, part, plan, cores)
        requests[first.key] = steps.Request(is_given_priors, spec)
        listed += [first, *rest]
        inputs += plan.files
    combination = [] if study.is_plain else [_combination_step(study, listed, as_jobs)]
    # All are prepared first, so that a mistake in the last shows before any chain runs.
    listed.sort(key=lambda step: step.name in ("chain", "pool"))
    return Task("run", inputs, listed + combination, requests)


def run_experiments(
    study: Study, cores: int = 1
) -> tuple[dict[str, Problem], dict[str, StudyResult]]:
    """Run the inference for each of a study's experiments, without combining them.

    Returns their prepared problems and their results, each by the experiment's name.
    """
    task = study_task(study, cores)
    task.steps = [step for step in task.steps if step.name != "combine"]
    task.compute(cores)
    problems = dict(zip(study.experiments, task.values_of("prepare"), strict=True))
    outcomes = dict(zip(study.experiments, task.values_of("pool"), strict=True))
    return problems, outcomes
