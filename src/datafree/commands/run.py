"""Recover the joint posterior of the published fit in a study file."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.errors import ExitStatus
from datafree.files import digest, read_json
from datafree.process import available_cores
from datafree.report.terminal import describe
from datafree.runs.folder import OutputFolder
from datafree.runs.launch import launch
from datafree.runs.results import POSTERIOR, REPORT, STUDY_RESULTS, write_posterior

if TYPE_CHECKING:
    from datafree.models.compiled import Model
    from datafree.study.schema import Study

STATUS_OF_VERDICT = {
    "consistent": ExitStatus.DONE,
    "inconsistent": ExitStatus.INCONSISTENT,
    "unconverged": ExitStatus.FAILED,
}
# A change to these reruns no chain.
AFTER_THE_CHAINS = ("title", "chains", "pooling")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.yaml")


def _files_read(study: "Study", model: "Model") -> list[Path]:
    """The study's tables and mechanism, and the files that its own model brought in."""
    paths = [study.folder / table.file for table in (study.error_bars, study.data) if table]
    if study.model.cantera:
        paths.append(study.folder / study.model.cantera.mechanism)
    paths += model.files
    return sorted({path.resolve() for path in paths if path.is_file()})


def describe_task(path: Path) -> tuple[dict[str, Any], list[Path]]:
    """Check the study, and describe it so that a change to anything that it reads shows."""
    from datafree.pipeline.prepare import check_study
    from datafree.study.schema import read_study

    study = read_study(path)
    checked = check_study(study)
    files = _files_read(study, checked.model)
    settings = study.settings
    # A Python model may read files that we cannot know of. Its values betray a change to them.
    x = checked.experiment.layout.even(5)
    probe = checked.model.values(x, checked.nominal.theta[:, None]) if study.model.python else x
    request = {
        "study": {key: item for key, item in settings.items() if key not in AFTER_THE_CHAINS},
        "source": path.name,
        "folder": str(study.folder),
        "reads": digest(*(file.read_bytes() for file in files), probe.astype("f4").tobytes()),
    }
    task = {
        "kind": "study",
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
    return task, [path, *files]


def show_result(out: Path) -> ExitStatus:
    """Print the posterior, and give the status of its verdict."""
    result = read_json(out / POSTERIOR)
    print(describe(result), f"Report: {out / REPORT}", sep="\n\n")
    return STATUS_OF_VERDICT[result["verdict"]]


def _run_here(path: Path, out: OutputFolder, cores: int) -> None:
    from datafree.pipeline.local import run_study
    from datafree.report.study.page import write_report
    from datafree.study.schema import read_study

    with out.local_run() as folder:
        outcome = run_study(read_study(path), cores)
        write_posterior(folder / POSTERIOR, outcome.posterior, outcome.samples)
        write_report(folder / REPORT, outcome.posterior, outcome.samples)


def execute(options: argparse.Namespace) -> ExitStatus:
    task, inputs = describe_task(options.study)
    out = OutputFolder(options.out, "run", STUDY_RESULTS, inputs)
    if not options.profile:
        _run_here(options.study, out, options.cores or available_cores())
        return show_result(options.out)
    status = launch(task, out, options.cores, options.profile)
    return show_result(options.out) if status == ExitStatus.DONE else status
