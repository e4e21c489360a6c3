"""A study's stages as Snakemake jobs. Each takes its rule's settings, and its files by name.

A step imports what it needs inside itself: it then loads no more, and reruns for no other code.
"""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from datafree.support.files import load, read_json, save, write_json

Settings = dict[str, Any]


def request(settings: Settings, request_file: Path) -> None:
    """Write down a study, so that `prepare` reruns only when the study changes."""
    write_json(request_file, json.loads(settings["request"]))


def prepare(
    settings: Settings, request_file: Path, problem_file: Path, surrogate_files: Sequence[Path] = ()
) -> None:
    """A surrogate, if one is given, stands in for the study's model."""
    from datafree.inference.prepare import prepare
    from datafree.study.schema import experiment_from

    request = read_json(request_file)
    study = experiment_from(request["study"], request["source"], Path(request["folder"]))
    surrogate = load(surrogate_files[0]) if surrogate_files else None
    problem = prepare(study, surrogate, request.get("has_priors", False))
    save(problem_file, (problem, study.settings))


def chain(settings: Settings, problem_file: Path, chain_file: Path) -> None:
    from datafree.inference.chain import run_chain, save_chain

    problem, study = load(problem_file)
    save_chain(chain_file, run_chain(problem, study["seed"], settings["index"], study["steps"]))


def pool(
    settings: Settings, problem_file: Path, chain_files: list[Path], outcome_file: Path
) -> None:
    """`settings` holds what the chains did not depend on."""
    from datafree.inference.chain import load_chain
    from datafree.inference.conclude import conclude

    problem, study = load(problem_file)
    chains = [load_chain(path) for path in chain_files]
    save(outcome_file, conclude(problem, chains, study | settings)._asdict())


def combine(
    settings: Settings, problem_files: list[Path], outcome_files: list[Path], outcome_file: Path
) -> None:
    """The files follow the experiments' order in the study."""
    from datafree.combine.study_result import combine
    from datafree.inference.conclude import Outcome
    from datafree.study.experiments import study_from

    request = json.loads(settings["request"])
    study = study_from(
        request["study"], request["source"], Path(request["folder"]), request["files"]
    )
    names = list(study.experiments)
    problems = {name: load(path)[0] for name, path in zip(names, problem_files, strict=True)}
    outcomes = {
        name: Outcome(**load(path)) for name, path in zip(names, outcome_files, strict=True)
    }
    save(outcome_file, combine(study, problems, outcomes)._asdict())


def publish(settings: Settings, outcome_file: Path, posterior_file: Path) -> None:
    from datafree.results.stored import write_posterior

    outcome = load(outcome_file)
    write_posterior(posterior_file, outcome["posterior"], outcome["samples"], outcome["traces"])


def report(settings: Settings, outcome_file: Path, report_file: Path) -> None:
    from datafree.results.report import report_page
    from datafree.support.files import write_text

    outcome = load(outcome_file)
    write_text(report_file, report_page(outcome["posterior"], outcome["samples"]))


PRELOADED = (
    *("datafree.inference.conclude", "datafree.kinetics.model", "datafree.results.style"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "fontTools.subset"),
)


def preload() -> None:
    """What the paper's jobs share, for `runs.server`. A tiny study loads its method's kernels."""
    from datafree.inference.chain import run_chain
    from datafree.inference.prepare import prepare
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
