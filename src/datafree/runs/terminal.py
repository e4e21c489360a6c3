"""A run at the terminal: Ctrl-C, and Snakemake's events as a few lines.

Files are only ever seen whole and the lock is the system's, so a run may stop at any moment. A line
is shown for each stage that ends and each cause of failure. The rest is in `.snakemake/log`.
"""

import logging
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from datafree.runs.job import ending_of, read_failure
from datafree.support.errors import ExitStatus

interrupted = threading.Event()


def _can_be_handled() -> bool:
    """Whether we may handle Ctrl-C: this is the main thread, and the signal is not ignored."""
    is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    return threading.current_thread() is threading.main_thread() and not is_ignored


def signal_children(number: signal.Signals, parent: int | None = None) -> None:
    """Send a signal to every process that descends from this one, or from the process `parent`."""
    import psutil

    for child in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.Error):
            child.send_signal(number)


def _exit_on_interrupt(signals: int) -> None:
    """Wait for Ctrl-C on the pipe `signals`, and then kill this process and its children."""
    with os.fdopen(signals, "rb", buffering=0) as stream:
        while number := stream.read(1):
            if number[0] == signal.SIGINT:
                signal_children(signal.SIGKILL)
                if sys.stderr.isatty():
                    print(file=sys.stderr)  # The terminal has echoed ^C.
                print("datafree: interrupted", file=sys.stderr)
                sys.stderr.flush()
                os._exit(ExitStatus.FAILED)


@contextmanager
def exiting_at_once() -> Iterator[None]:
    """End the process on Ctrl-C, whatever it is doing.

    A `KeyboardInterrupt` would wait for a kernel to return and for other threads to end, and a
    model could catch it. So a thread of our own listens for the signal.
    """
    if not _can_be_handled():
        yield
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    threading.Thread(target=_exit_on_interrupt, args=[reader], daemon=True).start()
    listener = signal.set_wakeup_fd(writer)
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.set_wakeup_fd(listener)
        os.close(writer)


def _cancel_jobs(*_: object) -> None:
    """Handle a first Ctrl-C: pass it on to local jobs, and raise it for Snakemake."""
    interrupted.set()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_children(signal.SIGINT)
    raise KeyboardInterrupt


@contextmanager
def cancelling_jobs() -> Iterator[None]:
    """Within this block, have Ctrl-C stop local jobs and let Snakemake cancel a cluster's.

    A second Ctrl-C ends this process at once, without waiting for them.
    """
    interrupted.clear()
    if not _can_be_handled():
        yield
        return
    listener = signal.set_wakeup_fd(-1)
    handler = signal.signal(signal.SIGINT, _cancel_jobs)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.set_wakeup_fd(listener)


# Off a terminal, a long stage reports this often.
QUIET_S = 15
MOST_LINES_OF_AN_ERROR = 6
# In SLURM's log of a job.
SLURM_ENDING = re.compile(r"(?<=\*\*\* )JOB .*(?= \*\*\*)|Detected \d+ oom.kill event")


class StartedJob(NamedTuple):
    """A job that Snakemake has started. Its `name` is its rule's, followed by its wildcards."""

    rule: str
    name: str
    log: Path | None


def _gist(error: str) -> str:
    """The first lines of an error of Snakemake's, without its indented details and frames."""
    lines = [line for line in error.splitlines() if not line.startswith((" ", "\t", "Traceback"))]
    return " ".join(filter(None, lines[:MOST_LINES_OF_AN_ERROR]))


class Progress:
    """The display of a run of jobs: a line for each stage that ends, and each cause of failure.

    A terminal also gets a last line, which is redrawn, with the jobs that are running.
    """

    def __init__(self, stream: TextIO, dry_run: bool = False) -> None:
        """Start a display of Snakemake's progress on `stream`, with no jobs yet planned or run."""
        self.stream = stream
        self.dry_run = dry_run
        self.live = stream.isatty()
        self.planned: Counter[str] = Counter()
        self.done: Counter[str] = Counter()
        self.jobs: dict[int, StartedJob] = {}
        self.running: dict[int, str] = {}
        self.said: set[str] = set()
        self.started = self.spoke = time.monotonic()
        self.has_begun = False
        self.has_failed_jobs = False
        # Snakemake's own errors mostly lead up to a job's failure, or repeat it.
        self.errors: list[str] = []

    def note(self, record: logging.LogRecord) -> None:
        """Update the display of the jobs' progress from one of Snakemake's log records."""
        details = vars(record)
        match str(details.get("event")):
            case "workflow_started":
                self.has_begun = True
            case "run_info" if "stats" in details:
                self._plan(details["stats"], record.getMessage())
            case "job_info" if not self.dry_run:
                self._start(
                    details["jobid"], details["rule_name"], details["wildcards"], details["log"]
                )
            case "job_finished":
                self._finish(details["job_id"])
            case "job_error" if details["jobid"] in self.running:
                self._fail([details["jobid"]], details["rule_msg"], details["log"][1:])
            case "job_error":
                pass  # It was one of a group, whose failure has been told.
            case "group_error":
                numbers = [job["jobid"] for job in details["job_error_info"]]
                self._fail(numbers, "SLURM refused or ended their job", details["aux_logs"])
            case _ if record.levelno >= logging.ERROR:
                self.errors.append(record.getMessage())
            case _ if record.levelno >= logging.WARNING:
                self._say_once(record.getMessage())
        if self.live and self.running and not interrupted.is_set():
            line = self._line(f"running {', '.join(self.running.values())}")
            self._clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", file=self.stream)
            self.stream.flush()

    def close(self) -> None:
        """End the progress display with Snakemake's error, or with word that nothing had to run.

        Nothing is said after an interrupt or a job's failure, which are reported elsewhere.
        """
        self._clear()
        if self.has_failed_jobs or interrupted.is_set():
            return
        if self.errors:
            self._say_once(f"datafree: {_gist(self.errors[0])}")
        elif self.has_begun and not self.planned:
            self._say_once("Everything is up to date.")

    def _clear(self) -> None:
        """Take the line of running jobs off the terminal."""
        if self.live:
            print("\r\033[K", end="", file=self.stream, flush=True)

    def _say(self, text: str) -> None:
        """Print a permanent line of progress, in place of the temporary line of running jobs."""
        self._clear()
        print(text, file=self.stream, flush=True)
        self.spoke = time.monotonic()

    def _say_once(self, text: str) -> None:
        """Print a line, unless it has been printed before."""
        if text not in self.said:
            self.said.add(text)
            self._say(text)

    def _line(self, text: str) -> str:
        """A line of progress: the elapsed time, the count of finished jobs, and then `text`."""
        minutes, seconds = divmod(round(time.monotonic() - self.started), 60)
        total = str(self.planned.total())
        return f"{minutes:3}:{seconds:02}  {self.done.total():{len(total)}}/{total}  {text}"

    def _plan(self, counts: dict[str, int], table: str) -> None:
        """Note how many jobs each rule has to run, and show the total or a dry run's table."""
        self.planned = Counter({rule: count for rule, count in counts.items() if rule != "total"})
        self._say_once(table if self.dry_run else f"Jobs to run: {self.planned.total()}")

    def _start(self, number: int, rule: str, wildcards: Mapping[str, str], logs: list[str]) -> None:
        """Note that a job has started, and say so if it is a retry."""
        name = " ".join([rule, *map(str, wildcards.values())])
        if number in self.jobs:
            self._say(self._line(f"trying {name} again"))
        self.jobs[number] = StartedJob(rule, name, Path(logs[0]) if logs else None)
        self.running[number] = name

    def _finish(self, number: int) -> None:
        """Count a finished job, and show a line if its rule is done or has long been silent."""
        self.running.pop(number, None)
        rule = self.jobs[number].rule
        self.done[rule] += 1
        done, planned = self.done[rule], self.planned[rule]
        if done == planned or (not self.live and time.monotonic() - self.spoke > QUIET_S):
            self._say(self._line(rule if planned == 1 else f"{rule} ({done} of {planned})"))

    def _fail(self, numbers: list[int], reason: str | None, slurm_logs: list[str]) -> None:
        """Show why these jobs failed, with each cause once."""
        self.has_failed_jobs = True
        for number in numbers:
            self.running.pop(number, None)
        jobs = [self.jobs[number] for number in numbers]
        causes = [found for job in jobs if job.log and (found := read_failure(job.log))]
        for cause in causes:
            if cause.message not in self.said:
                self.said.add(cause.message)
                self._say(f"datafree: {cause}")
        if not causes:
            self._explain_silent_failure(jobs, reason, slurm_logs)

    def _explain_silent_failure(
        self, jobs: list[StartedJob], reason: str | None, slurm_logs: list[str]
    ) -> None:
        """Explain from the logs why jobs failed that left no cause: killed, or never started."""
        first = jobs[0]
        ending = ending_of(first.log) if first.log else None
        if interrupted.is_set() or ending == "killed by SIGINT":
            return
        logs = [Path(log) for log in (*slurm_logs, first.log) if log and Path(log).exists()]
        if logs and (by_slurm := SLURM_ENDING.search(logs[0].read_text(errors="replace"))):
            ending = by_slurm[0]
        cause = ending or _gist(reason or "".join(self.errors[-1:]))
        more = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
        where = f" (see {logs[0].resolve()})" if logs else ""
        self._say(f"datafree: {first.name}{more} failed: {cause}{where}")
