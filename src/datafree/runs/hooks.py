"""What the Snakefile does around its jobs. `workflow` is Snakemake's object of that name."""

import atexit
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from datafree.runs import failures, folder, lock, server
from datafree.runs.job import PARENT_VARIABLE
from datafree.support.errors import ExitStatus, InputError
from datafree.support.files import SupersededError, check_owner

# Fewer jobs would end before a server had loaded.
LEAST_JOBS_SERVED = 15


def stop(message: object, status: ExitStatus) -> NoReturn:
    print(f"datafree: {message}", file=sys.stderr)
    sys.exit(status)


class Hooks:
    """Made while the Snakefile is read, which is before Snakemake decides what is out of date."""

    def __init__(self, workflow: Any, work: Path) -> None:
        self.workflow = workflow
        self.root = Path.cwd()
        self.work = self.root / work
        self.uses_server = False
        self.running = ExitStack()
        if workflow.is_main_process:
            self.idle_since = None if lock.is_held(self.root) else lock.idle_since(self.root)
            return
        try:
            # A cluster job starts by deleting its outputs, which a later run may have made.
            check_owner()
        except SupersededError as error:
            stop(error, ExitStatus.FAILED)

    def check_triggers(self) -> None:
        """Plain `snakemake` takes these from any profile, even one that a variable names."""
        triggers = {trigger.name for trigger in self.workflow.rerun_triggers}
        if self.workflow.is_main_process and not triggers >= {"PARAMS", "INPUT", "MTIME"}:
            stop(
                "rerun-triggers: without params, input and mtime, old results would pass as"
                " current; take the option out of the command or its profile",
                ExitStatus.BAD_INPUT,
            )

    def start(self) -> None:
        try:
            # If another run came between, what Snakemake decided no longer holds.
            if not lock.is_held(self.root) and lock.claim(self.root) != self.idle_since:
                raise lock.BusyError(self.root)
        except lock.BusyError as error:
            stop(error, ExitStatus.FAILED)
        lock.pass_to_jobs(self.root)
        failures.forget_all(self.work)
        jobs = list(self.workflow.dag.needrun_jobs())
        outputs = [self.root / path for job in jobs for path in job.output]
        try:
            folder.retire(outputs, self.root, self.work)
        except InputError as error:
            stop(str(error).removeprefix("--out: "), ExitStatus.BAD_INPUT)
        if not self.workflow.local_exec:
            self._record_ahead(jobs)
            return
        os.environ[PARENT_VARIABLE] = str(os.getpid())
        self.running.callback(os.environ.pop, PARENT_VARIABLE, None)
        # On macOS, the system's libraries do not survive a fork.
        if self.uses_server and len(jobs) >= LEAST_JOBS_SERVED and sys.platform == "linux":
            self.running.enter_context(server.serving(self.work / "logs" / "server.log"))
            atexit.register(self.finish)

    def finish(self) -> None:
        self.running.close()

    def _record_ahead(self, jobs: list[Any]) -> None:
        """Cluster jobs outlive a killed run, and their outputs would pass for any settings.

        So each output is deleted and its settings are recorded before its job is submitted.
        """
        for job in jobs:
            for path in job.output:
                folder.remove(Path(path))
        for job in jobs:
            self.workflow.async_run(self.workflow.persistence.finished(job))

    def explain_failure(self) -> None:
        if "datafree" not in self.workflow.output_settings.log_handler_settings:
            for failure in failures.distinct(self.work):
                print(f"datafree: {failure}", file=sys.stderr)
