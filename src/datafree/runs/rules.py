"""What the rules are built from: their shell command, their resources, and a run's hooks."""

import atexit
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from datafree.runs import folder, server
from datafree.runs.fingerprint import fingerprint
from datafree.runs.job import PARENT_VARIABLE, distinct_failures, forget_failures
from datafree.support.errors import ExitStatus, InputError
from datafree.support.files import SupersededError, check_owner, digest, write_text

STATE = Path(".snakemake")
# Linux allows one argument of a command 128 kB, and Snakemake passes a whole command as one.
LONGEST_ARGUMENT = 10_000


def anchor(*reads: Path) -> str:
    """Create if need be, and name, a marker file that Snakemake's first rules take as an input.

    It lies among Snakemake's records, so if those are deleted it is made anew and every job reruns.
    Snakemake would otherwise take any existing result as current, whatever the settings. Its name
    changes with the content of the files `reads`, where they exist.
    """
    path = STATE / "-".join(["anchor", *(digest(f.read_bytes()) for f in reads if f.is_file())])
    if not path.exists():
        STATE.mkdir(exist_ok=True)
        path.touch()
    return str(path)


def _as_argument(content: Any) -> str:
    """Encode a value for a job's command line: as JSON or, if long, as `@` and a file of that."""
    text = json.dumps(content, sort_keys=True)
    if len(text) <= LONGEST_ARGUMENT:
        return text
    path = STATE / "settings" / f"{digest(text.encode())}.json"
    if not path.exists():
        write_text(path, text)
    return f"@{path}"


def _for_job(value: Any, wildcards: Any) -> Any:
    """Resolve a rule's setting for one job: call it on the job's wildcards if it is a function."""
    return value(wildcards) if callable(value) else value


def as_json(**settings: Any) -> Callable[[Any], str]:
    """Make the function that encodes a Snakemake rule's settings for each job's command line.

    It is the rule's `params.settings`. Each setting is a value, or a function of the wildcards.
    """
    return lambda wildcards: _as_argument(
        {name: _for_job(setting, wildcards) for name, setting in settings.items()}
    )


def named_files(wildcards: Any, input: Any, output: Any) -> str:
    """Encode a Snakemake job's named input and output files for its command line.

    This is a rule's `params.files`. Unnamed files only order the jobs, and are left out.
    """
    return _as_argument(dict([*input.items(), *output.items()]))


def call(function: str) -> str:
    """The shell command that calls `module:function` with a rule's settings and files.

    The command holds the fingerprint of the code that the function imports. Snakemake reruns a
    job whose command has changed, and so sees an edit to that code.
    """
    return (
        "exec > {log:q} 2>&1;"
        f' "$PYTHON" -P -m datafree.runs.job {function}@{fingerprint(function)}'
        " {params.settings:q} {params.files:q} {log:q}"
        ' || {{ echo "exit status $?"; exit 1; }}'
    )


def grows(amount: Any) -> Callable[..., int]:
    """Make a Snakemake resource, such as memory or time, that doubles each time a job is retried.

    `amount` is for the first attempt, and is a number or a function of the wildcards.
    """
    return lambda wildcards, attempt: int(_for_job(amount, wildcards)) * 2 ** (attempt - 1)


@dataclass(frozen=True)
class StudySize:
    """How large one experiment's inference is, and so what its jobs ask of a cluster.

    Each memory starts from the peak while compiling, 260 MB for Snakemake on a node, and a margin.
    """

    chains: int = 0
    pooling: str = "linear"
    points: int = 0
    parameters: int = 0
    steps: int = 0  # of each chain
    surrogate: Sequence[str] = ()  # the file of one that is built apart
    inner_steps: int = 0  # of the nested chain, if it is the solver
    python_call_s: float = 0.0  # of one evaluation, if the model is a Python function

    @property
    def prepare_mb(self) -> float:
        """The memory to ask of a cluster for the job that prepares an experiment for its chains."""
        return 1000 + self.points / 10

    @property
    def path_mb(self) -> float:
        """The memory that one chain's states take, over all its steps."""
        return 1e-4 * self.steps * self.points

    @property
    def chain_mb(self) -> float:
        """The memory to ask of a cluster for the job that runs one chain."""
        return 900 + self.path_mb

    @property
    def chain_seconds(self) -> float:
        """A generous estimate of one chain's CPU time, from which its job's time limit is set.

        The formula was fitted to runs of 2 to 6 parameters and 8 to 1000 points.
        """
        solve = self.parameters**2 * (1.3e-6 + 2000 * self.python_call_s)
        nested = self.inner_steps * (2e-6 + self.points * (2e-8 + 2 * self.python_call_s))
        return 1 + self.steps * (4e-4 + self.points * (solve + nested))

    @property
    def chain_minutes(self) -> float:
        """The time to ask of a cluster for a chain's job, allowing for compiling on a slow node."""
        return 3 + 4 * self.chain_seconds / 60

    @property
    def prepare_minutes(self) -> float:
        """The time to ask of a cluster for the job that prepares an experiment for its chains.

        Its pilot run costs up to two chains of 500 steps.
        """
        return 10 + 2 * replace(self, steps=500, inner_steps=0).chain_minutes

    @property
    def pool_minutes(self) -> float:
        """The time to ask of a cluster for the job that pools an experiment's chains.

        A linear pool runs chains that have not mixed again, at 4 and 16 times the effort.
        """
        again_s = 0 if self.pooling == "logarithmic" else 20 * self.chain_seconds
        return 5 + self.chains * (1 + again_s) / 60

    @property
    def pool_mb(self) -> float:
        """The memory to ask of a cluster for the job that pools an experiment's chains.

        It copies each chain's output, which is 1.3 MB with two parameters, and 4 MB with six.
        """
        return 900 + 1.5 * self.parameters * self.chains

    @property
    def chain_group(self) -> str | None:
        """The Snakemake group that packs short chains into one cluster job; None for long chains.

        Starting a cluster job for each short chain would cost as much as running it.
        """
        return "short_chains" if self.chain_seconds < 15 else None


# Fewer jobs would end before a server had loaded.
LEAST_JOBS_SERVED = 15


def stop(message: object, status: ExitStatus) -> NoReturn:
    """End Snakemake's process with one line on the standard error, and no traceback."""
    print(f"datafree: {message}", file=sys.stderr)
    sys.exit(status)


class Hooks:
    """The work around a run's jobs: locking the folder, retiring old results, explaining failures.

    It is made while the Snakefile is read, which is before Snakemake decides what is out of date.

    Snakemake documents no way for a handler to learn which jobs will run, where they will run, or
    by which triggers, nor to record a job's settings ahead. So this class reads its `workflow`
    object, and pyproject.toml bounds its version.

    Args:
        workflow: Snakemake's object of that name.
        work: The folder of intermediate files.
        companions: By an output's name, the files that its job may write beside it.
    """

    def __init__(self, workflow: Any, work: Path, companions: Mapping[str, Sequence[str]]) -> None:
        """Set up the handlers that run before and after a Snakemake workflow's jobs.

        The main process notes which run last used the output folder, so that `start` can tell if
        another came between. A cluster job stops here if a later run has taken the folder over.
        """
        self.companions = companions
        self.workflow = workflow
        self.root = Path.cwd()
        self.work = self.root / work
        # With a `module:function` here, local jobs fork from a process that has called it.
        self.preload = ""
        self.running = ExitStack()
        if workflow.is_main_process:
            self.idle_since = None if folder.is_held(self.root) else folder.idle_since(self.root)
            return
        try:
            # A cluster job starts by deleting its outputs, which a later run may have made.
            check_owner()
        except SupersededError as error:
            stop(error, ExitStatus.FAILED)

    def check_triggers(self) -> None:
        """Stop if Snakemake is told to overlook a change of code, settings or inputs.

        Plain `snakemake` takes `rerun-triggers` from any profile, even one that a variable names.
        """
        triggers = {trigger.name for trigger in self.workflow.rerun_triggers}
        if self.workflow.is_main_process and not triggers >= {"CODE", "PARAMS", "INPUT", "MTIME"}:
            stop(
                "rerun-triggers: without code, params, input and mtime, old results would pass as"
                " current; take the option out of the command or its profile",
                ExitStatus.BAD_INPUT,
            )

    def start(self) -> None:
        """Get the output folder ready, just before Snakemake runs its first job.

        It is locked, and the results that will be replaced are moved aside. Cluster jobs then have
        their settings recorded, and local jobs may get a server that has their libraries loaded.
        """
        try:
            # If another run came between, what Snakemake decided no longer holds.
            if not folder.is_held(self.root) and folder.claim(self.root) != self.idle_since:
                raise folder.BusyError(self.root)
        except folder.BusyError as error:
            stop(error, ExitStatus.FAILED)
        folder.pass_to_jobs(self.root)
        forget_failures(self.work)
        jobs = list(self.workflow.dag.needrun_jobs())
        outputs = [self.root / path for job in jobs for path in job.output]
        beside = [
            path.with_name(name) for path in outputs for name in self.companions.get(path.name, ())
        ]
        try:
            folder.retire(beside + outputs, self.root, self.work)
        except InputError as error:
            stop(str(error).removeprefix("--out: "), ExitStatus.BAD_INPUT)
        if not self.workflow.local_exec:
            self._record_ahead(jobs)
            return
        os.environ[PARENT_VARIABLE] = str(os.getpid())
        self.running.callback(os.environ.pop, PARENT_VARIABLE, None)
        # On macOS, the system's libraries do not survive a fork.
        if self.preload and len(jobs) >= LEAST_JOBS_SERVED and sys.platform == "linux":
            self.running.enter_context(
                server.serving(self.preload, self.work / "logs" / "server.log")
            )
            atexit.register(self.finish)

    def finish(self) -> None:
        """Stop the server that forks the run's local jobs, if any, and undo their environment."""
        self.running.close()

    def _record_ahead(self, jobs: list[Any]) -> None:
        """Delete each job's outputs and record its settings, before any is submitted to a cluster.

        Cluster jobs outlive a killed run, and their outputs would otherwise pass for any settings.
        """
        for job in jobs:
            for path in job.output:
                folder.remove(Path(path))
        for job in jobs:
            self.workflow.async_run(self.workflow.persistence.finished(job))

    def explain_failure(self) -> None:
        """Print the cause of each failure, unless our logger has done so."""
        if "datafree" not in self.workflow.output_settings.log_handler_settings:
            for failure in distinct_failures(self.work):
                print(f"datafree: {failure}", file=sys.stderr)
