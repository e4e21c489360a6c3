"""The task of `datafree run` and `datafree.infer`: a study's steps, and then its result files.

The last two steps are added here and not in `combine.pipeline`. The kinetics import that, and their
simulations would otherwise rerun for an edit to a study's figures.
"""

from dataclasses import dataclass
from pathlib import Path

from datafree import steps
from datafree.combine.pipeline import study_task
from datafree.inference.conclude import StudyResult
from datafree.preparation.warm_up import compiling_ahead
from datafree.results.result import Result
from datafree.results.stored import POSTERIOR, REPORT, STUDY_RESULTS, is_whole
from datafree.runs.folder import OutputFolder
from datafree.runs.task import Step, Task
from datafree.study.experiments import Study
from datafree.support.process import HandOver, available_cores


@dataclass
class RunTask(Task):
    """A study's task. In this process, a spare core compiles kernels and draws the report."""

    target = "study"

    hand_over: HandOver | None = None  # to the process that draws the report

    @property
    def outcome(self) -> StudyResult:
        """The study's posterior and samples, once computed."""
        outcome: StudyResult = (self.values_of("combine") or self.values_of("pool"))[0]
        return outcome

    def compute(self, cores: int | None) -> None:
        """Compute the study's posterior, while a spare core compiles the kernels it will need."""
        specs = [request.spec for request in self.values_of("request_study")]
        with compiling_ahead(specs, cores or available_cores()):
            super().compute(cores)

    def write(self, folder: Path) -> None:
        """Write the computed study's result files and its report into `folder`.

        Both are done in one call, so that a second process can draw the report meanwhile.
        """
        outcome = self.outcome
        Result(outcome.posterior, outcome.samples, outcome.traces).write(folder, self.hand_over)

    def output_folder(self, path: Path) -> OutputFolder:
        """The folder at `path` for the study's results, checked so that no user's file is lost.

        The check covers every file that a study may write, even those that only some verdicts have.
        """
        return OutputFolder(path, self.command, STUDY_RESULTS, self.inputs, is_whole)


def run_task(
    study: Study, cores: int = 1, path: Path | None = None, as_jobs: bool = False
) -> RunTask:
    """Build the task of `datafree run`: find a study's posterior, then write files and a report."""
    task = study_task(study, cores, path, as_jobs)
    last = [task.steps[-1]]
    publish = Step("publish_study", steps.publish_study, last, results=[POSTERIOR], is_local=True)
    report_mb = 600 + 3 * min(len(study.shared), 21) ** 2
    report = Step("report_study", steps.report_study, last, results=[REPORT], mem_mb=report_mb)
    return RunTask(task.command, task.inputs, [*task.steps, publish, report], task.values)
