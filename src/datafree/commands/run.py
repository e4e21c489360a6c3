"""Recover the joint posterior of the published fit in a study file."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.results.stored import POSTERIOR, REPORT, STUDY_RESULTS, is_whole
from datafree.results.words import describe
from datafree.runs.folder import OutputFolder
from datafree.runs.launch import launch
from datafree.support.errors import ExitStatus
from datafree.support.files import digest, read_json, user_path
from datafree.support.process import available_cores

if TYPE_CHECKING:
    from datafree.study.schema import ExperimentSpec

STATUS_OF_VERDICT = {
    "consistent": ExitStatus.DONE,
    "inconsistent": ExitStatus.INCONSISTENT,
    "unconverged": ExitStatus.FAILED,
}
# A change to these reruns no chain.
AFTER_THE_CHAINS = ("title", "chains", "pooling")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=user_path, metavar="STUDY.yaml")


def _files_named(study: "ExperimentSpec") -> list[Path]:
    """The study's tables."""
    paths = [
        study.folder / user_path(table.file) for table in (study.error_bars, study.data) if table
    ]
    return [path for path in paths if path.is_file()]


def _describe_experiment(
    study: "ExperimentSpec", has_priors: bool
) -> tuple[dict[str, Any], list[Path]]:
    """Check it, and describe it so that a change to anything that its chains read shows."""
    from datafree.inference.prepare import check_study

    checked = check_study(study)
    files = sorted({file.resolve() for file in [*_files_named(study), *checked.model.files]})
    settings = study.settings
    # A Python model may read files that we cannot know of. Its values betray a change to them.
    x = checked.experiment.layout.even(5)
    probe = checked.model.values(x, checked.nominal.theta[:, None]) if study.model.python else x
    # Without the defaults, so that the result still says which were presumed.
    written = study.model_fields_set.difference(AFTER_THE_CHAINS)
    request = {
        "study": {key: item for key, item in settings.items() if key in written},
        "source": Path(study.source).name,
        "folder": str(study.folder),
        "reads": digest(*(file.read_bytes() for file in files), probe.astype("f4").tobytes()),
        "has_priors": has_priors and checked.slow,  # which only a surrogate heeds
    }
    task = {
        # As text, since the parameters' order matters and a rule's settings are sorted.
        "request": json.dumps(request),
        "plan": {
            "pool": {key: settings[key] for key in AFTER_THE_CHAINS if key in settings},
            "steps": study.length,
            "points": checked.experiment.points(int(checked.experiment.counts.counts[-1])),
            "parameters": len(study.fitted),
            "inner_steps": study.paper.inner_steps if study.paper.solver == "amcmc" else 0,
            "python_call_s": checked.model.cost_s if study.model.python else 0,
        },
    }
    return task, files


def _folder_of(name: str) -> str:
    """An experiment's folder under `work/`. A name may hold any character; this holds few."""
    return f"{re.sub('[^A-Za-z0-9]', '', name)[:20]}_{digest(name.encode())[:8]}"


def describe_task(path: Path) -> tuple[dict[str, Any], list[Path]]:
    """The task for `study.smk`, and the files that the study reads."""
    from datafree.combine.separate import as_fitted, has_priors
    from datafree.study.experiments import read_study

    study = read_study(path)
    experiments, files = {}, [path, *(path.parent / user_path(file) for file in study.files)]
    for name in study.experiments:
        folder = _folder_of(name) if "experiments" in study.written else "study"
        experiments[folder], read = _describe_experiment(
            as_fitted(study, name), has_priors(study, name)
        )
        files += read
    task = {"kind": "study", "experiments": experiments, "order": list(experiments)}
    if study.is_plain:
        return task, files
    whole = {"study": study.written, "files": study.files, "source": path.name}
    return task | {"request": json.dumps(whole | {"folder": str(study.folder)})}, files


def show_result(out: Path) -> ExitStatus:
    """Print the posterior, and give the status of its verdict."""
    result = read_json(out / POSTERIOR)
    print(describe(result), f"Report: {out / REPORT}", sep="\n\n")
    return STATUS_OF_VERDICT[result["verdict"]]


def _run_here(options: argparse.Namespace) -> ExitStatus:
    from datafree.combine.pipeline import run_study
    from datafree.results.result import Result
    from datafree.study.experiments import read_study

    study = read_study(options.study)
    inputs = [options.study, *(study.folder / user_path(file) for file in study.files)]
    inputs += [file for spec in study.experiments.values() for file in _files_named(spec)]
    out = OutputFolder(options.out, "run", STUDY_RESULTS, inputs, is_whole)
    with out.local_run() as folder:
        outcome = run_study(study, options.cores or available_cores())
        Result(outcome.posterior, outcome.samples, outcome.traces).write(folder)
    return ExitStatus.DONE


def _run_as_jobs(options: argparse.Namespace) -> ExitStatus:
    task, inputs = describe_task(options.study)
    out = OutputFolder(options.out, "run", STUDY_RESULTS, inputs, is_whole)
    return launch(task, out, options.cores, options.profile)


def execute(options: argparse.Namespace) -> ExitStatus:
    status = _run_as_jobs(options) if options.profile else _run_here(options)
    return show_result(options.out) if status == ExitStatus.DONE else status
