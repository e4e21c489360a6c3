"""`datafree.infer` and `datafree.load`: a study's result in Python."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from datafree.results import stored
from datafree.results.result import Result
from datafree.results.stored import SAMPLES, TRACES
from datafree.support.errors import InputError
from datafree.support.files import user_path
from datafree.support.global_state import preserve_global_state
from datafree.support.process import available_cores

if TYPE_CHECKING:
    from datafree.study.experiments import Study

StudyGiven = str | os.PathLike[str] | Mapping[str, Any]


def _checked(study: StudyGiven) -> "Study":
    """Read and check a study, from its file or from a dict with the same keys."""
    from datafree.study.experiments import read_study, study_from

    return study_from(dict(study)) if isinstance(study, Mapping) else read_study(user_path(study))


@preserve_global_state()
def infer(study: StudyGiven, *, cores: int | None = None) -> Result:
    """Recover the joint posterior of a published fit, as `datafree run` does.

    `study` is the path of a study file, or a dict with the same keys. The numbers are the same on
    any number of `cores`, and the default is all. Bad input raises `InputError`. A study that is
    inconsistent or unconverged raises nothing, so check the `verdict` of the `Result`.
    """
    from datafree.results.prediction import Predictor
    from datafree.run_task import run_task

    if cores is not None and cores < 1:
        raise InputError("cores: must be at least 1")
    checked = _checked(study)
    task = run_task(checked, cores or available_cores())
    task.compute(cores)
    outcome = task.outcome
    # Made now, since the model's files may be edited before the first prediction.
    predictor = None if outcome.samples is None else Predictor(checked, outcome.posterior)
    return Result(outcome.posterior, outcome.samples, outcome.traces, predictor)


@preserve_global_state()
def load(folder: str | os.PathLike[str], study: StudyGiven | None = None) -> Result:
    """Open what `datafree run` or `Result.save` wrote, in this release or an earlier one.

    No code is run from the folder. To predict with a Python or a Cantera model, give its `study`.
    """
    path = stored.posterior_file(user_path(folder))
    posterior = stored.read_posterior(path)
    if not posterior.is_consistent:
        return Result(posterior, None, {})
    samples = stored.read_samples(path.with_name(SAMPLES), posterior.parameters)
    traces = stored.read_traces(path.with_name(TRACES))
    if study is None:
        return Result(posterior, samples, traces)

    from datafree.results.prediction import Predictor

    return Result(posterior, samples, traces, Predictor(_checked(study), posterior))
