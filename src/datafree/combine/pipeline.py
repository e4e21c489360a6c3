"""A whole study: prepare, chain and conclude each experiment, then combine. Here, or as jobs."""

import json
import re
from pathlib import Path
from typing import Any

from datafree.combine.original_fits import as_fitted, has_priors
from datafree.inference.chain import Chain, run_chain
from datafree.inference.conclude import Outcome, conclude
from datafree.inference.prepare import check_study, prepare
from datafree.inference.problem import Problem
from datafree.inference.warm_up import compiling_ahead
from datafree.runs.fingerprint import fingerprint
from datafree.study.experiments import Study, read_study
from datafree.study.schema import ExperimentSpec
from datafree.support.files import digest, user_path
from datafree.support.parallel import in_threads, one_blas_thread, progress_bar

# A change to these reruns no chain.
AFTER_THE_CHAINS = ("title", "chains", "pooling")


@one_blas_thread
def run_experiments(study: Study, cores: int = 1) -> tuple[dict[str, Problem], dict[str, Outcome]]:
    specs = {name: as_fitted(study, name) for name in study.experiments}
    # All are prepared first, so that a mistake in the last shows before any chain runs.
    problems = {
        name: prepare(spec, has_priors=has_priors(study, name)) for name, spec in specs.items()
    }
    with progress_bar(sum(spec.chains for spec in specs.values()), "chains") as bar:

        def outcome(name: str, problem: Problem) -> Outcome:
            spec = specs[name]

            def chain(index: int) -> Chain:
                result = run_chain(problem, spec.seed, index, spec.length)
                bar.update()
                return result

            chains = in_threads(chain, range(spec.chains), cores)
            return conclude(problem, chains, spec.settings, cores)

        return problems, {name: outcome(name, problem) for name, problem in problems.items()}


def run_study(study: Study, cores: int = 1) -> Outcome:
    with compiling_ahead((as_fitted(study, name) for name in study.experiments), cores):
        problems, outcomes = run_experiments(study, cores)
    if study.is_plain:
        return next(iter(outcomes.values()))
    # A plain study is spared the imports of the combination.
    from datafree.combine.study_result import combine

    return combine(study, problems, outcomes)


def _tables(study: ExperimentSpec) -> list[Path]:
    tables = (study.error_bars, study.data, study.regression)
    paths = [study.folder / user_path(table.file) for table in tables if table and table.file]
    return [path for path in paths if path.is_file()]


def files_named(path: Path, study: Study) -> list[Path]:
    """The study's file, its experiments' files, and their tables."""
    tables = [table for spec in study.experiments.values() for table in _tables(spec)]
    return [path, *(study.folder / user_path(file) for file in study.files), *tables]


def _describe_experiment(
    study: ExperimentSpec, is_given_priors: bool
) -> tuple[dict[str, Any], list[Path]]:
    """Check it, and describe it so that a change to anything that its chains read shows."""
    checked = check_study(study)
    files = sorted({file.resolve() for file in [*_tables(study), *checked.model.files]})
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
        "model_code": fingerprint(type(checked.model).__module__),
        "has_priors": is_given_priors and checked.slow,  # which only a surrogate heeds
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
    study = read_study(path)
    experiments, files = {}, files_named(path, study)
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
