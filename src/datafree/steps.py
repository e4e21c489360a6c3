"""The steps that reproductions share, as Snakemake rules call them; and a study's result files.

The reproductions' rules name their own files, so their steps take a rule's settings and then those
files. `combine.steps` has the same stages for a task, which keeps the files itself.

A step imports what it needs inside itself: it then loads no more, and reruns for no other code.
"""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from datafree.support.files import load, read_json, save, write_json, write_text

if TYPE_CHECKING:
    from datafree.inference.conclude import StudyResult


class RequestSettings(TypedDict):
    """A study as JSON text, which unlike a rule's settings keeps the parameters' order."""

    request: str


class ChainSettings(TypedDict):
    """Which of a study's chains a job runs."""

    index: int


class PoolSettings(TypedDict):
    """The keys of a study that no chain depends on."""

    chains: int
    pooling: str


def request(settings: RequestSettings, request_file: Path) -> None:
    """Write a study to a JSON file, so that the workflow's later jobs rerun only if it changes."""
    write_json(request_file, json.loads(settings["request"]))


def prepare(
    settings: object, request_file: Path, problem_file: Path, surrogate_files: Sequence[Path] = ()
) -> None:
    """Read a study from `request_file`, and save the inference problem that all its chains share.

    A surrogate, if one is given, stands in for the study's model.
    """
    from datafree.preparation.prepare import prepare
    from datafree.study.schema import experiment_from

    request = read_json(request_file)
    study = experiment_from(request["study"], request["source"], Path(request["folder"]))
    surrogate = load(surrogate_files[0]) if surrogate_files else None
    problem = prepare(study, surrogate)
    save(problem_file, (problem, study.settings))


def chain(settings: ChainSettings, problem_file: Path, chain_file: Path) -> None:
    """Run one of a study's chains."""
    from datafree.inference.chain import run_chain, save_chain

    problem, study = load(problem_file)
    save_chain(chain_file, run_chain(problem, study["seed"], settings["index"], study["steps"]))


def pool(
    settings: PoolSettings, problem_file: Path, chain_files: list[Path], outcome_file: Path
) -> None:
    """Check a study's chains, pool their data posteriors, and save the verdict and posterior."""
    from datafree.inference.chain import load_chain
    from datafree.inference.conclude import conclude

    problem, study = load(problem_file)
    chains = [load_chain(path) for path in chain_files]
    save(outcome_file, conclude(problem, chains, study | settings)._asdict())


def publish(settings: object, outcome_file: Path, posterior_file: Path) -> None:
    """Write the saved result of a reproduction's study as `posterior.json`, with its samples."""
    from datafree.results.stored import write_posterior

    outcome = load(outcome_file)
    write_posterior(posterior_file, outcome["posterior"], outcome["samples"], outcome["traces"])


def publish_study(outcome: "StudyResult", folder: Path) -> None:
    """Write a study's result into `folder`: `posterior.json`, and any samples and covariance."""
    from datafree.results.stored import POSTERIOR, write_posterior

    write_posterior(folder / POSTERIOR, outcome.posterior, outcome.samples, outcome.traces)


def report_study(outcome: "StudyResult", folder: Path) -> None:
    """Draw the report on a study's result, and write it into `folder` as `report.html`."""
    from datafree.results.report import report_page
    from datafree.results.stored import REPORT

    write_text(folder / REPORT, report_page(outcome.posterior, outcome.samples))


# `runs.server` calls `preload`, and then forks to run each job.
PRELOADED = (
    *("datafree.inference.conclude", "datafree.kinetics.model", "datafree.plotting.style"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "fontTools.subset"),
)


def preload() -> None:
    """Load libraries and kernels once, so that jobs forked from this process start quickly.

    The kernels are those of the DFI paper's method, and running a tiny study loads them.
    """
    from datafree.inference.chain import run_chain
    from datafree.preparation.prepare import prepare
    from datafree.study.schema import experiment_from

    for module in PRELOADED:
        import_module(module)
    study = {
        "model": lambda x, a: a * x,
        "inputs": {"x": {"range": [1, 2]}},
        "points": 8,
        "parameters": {"a": {"quantiles": {0.05: 0.9, 0.95: 1.1}}},
        "method": "paper",
    }
    run_chain(prepare(experiment_from(study)), 0, 0, 10)
