"""Snakemake's events as a few lines: one for each stage that ends, one for each cause of failure.

Everything else stays in Snakemake's own log, under `.snakemake/log`.
"""

import logging
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from datafree.runs import failures, interrupts

# Off a terminal, a long stage reports this often.
QUIET_S = 15
MOST_LINES_OF_AN_ERROR = 6
# In SLURM's log of a job.
SLURM_ENDING = re.compile(r"(?<=\*\*\* )JOB .*(?= \*\*\*)|Detected \d+ oom.kill event")


class Job(NamedTuple):
    rule: str
    name: str
    log: Path | None


def _gist(error: str) -> str:
    """An error of Snakemake's, without its indented details and frames."""
    lines = [line for line in error.splitlines() if not line.startswith((" ", "\t", "Traceback"))]
    return " ".join(filter(None, lines[:MOST_LINES_OF_AN_ERROR]))


class Progress:
    def __init__(self, stream: TextIO, dry_run: bool = False) -> None:
        self.stream = stream
        self.dry_run = dry_run
        self.live = stream.isatty()
        self.planned: Counter[str] = Counter()
        self.done: Counter[str] = Counter()
        self.jobs: dict[int, Job] = {}
        self.running: dict[int, str] = {}
        self.said: set[str] = set()
        self.started = self.spoke = time.monotonic()
        self.has_begun = False
        self.has_failed_jobs = False
        # Snakemake's own errors mostly lead up to a job's failure, or repeat it.
        self.errors: list[str] = []

    def note(self, record: logging.LogRecord) -> None:
        details = vars(record)
        match str(details.get("event")):
            case "workflow_started":
                self.has_begun = True
            case "run_info" if "stats" in details:
                self._plan(details["stats"], record.getMessage())
            case "job_info" if not self.dry_run:
                self._start(details)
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
        if self.live and self.running and not interrupts.requested.is_set():
            line = self._line(f"running {', '.join(self.running.values())}")
            self._clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", file=self.stream)
            self.stream.flush()

    def close(self) -> None:
        """Say how the run ended, if no job has."""
        self._clear()
        if self.has_failed_jobs or interrupts.requested.is_set():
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
        self._clear()
        print(text, file=self.stream, flush=True)
        self.spoke = time.monotonic()

    def _say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self._say(text)

    def _line(self, text: str) -> str:
        minutes, seconds = divmod(round(time.monotonic() - self.started), 60)
        total = str(self.planned.total())
        return f"{minutes:3}:{seconds:02}  {self.done.total():{len(total)}}/{total}  {text}"

    def _plan(self, counts: dict[str, int], table: str) -> None:
        self.planned = Counter({rule: count for rule, count in counts.items() if rule != "total"})
        self._say_once(table if self.dry_run else f"Jobs to run: {self.planned.total()}")

    def _start(self, details: dict[str, Any]) -> None:
        rule = details["rule_name"]
        number = details["jobid"]
        name = " ".join([rule, *map(str, details["wildcards"].values())])
        if number in self.jobs:
            self._say(self._line(f"trying {name} again"))
        self.jobs[number] = Job(rule, name, Path(details["log"][0]) if details["log"] else None)
        self.running[number] = name

    def _finish(self, number: int) -> None:
        self.running.pop(number, None)
        rule = self.jobs[number].rule
        self.done[rule] += 1
        done, planned = self.done[rule], self.planned[rule]
        if done == planned or (not self.live and time.monotonic() - self.spoke > QUIET_S):
            self._say(self._line(rule if planned == 1 else f"{rule} ({done} of {planned})"))

    def _fail(self, numbers: list[int], reason: str | None, slurm_logs: list[str]) -> None:
        self.has_failed_jobs = True
        for number in numbers:
            self.running.pop(number, None)
        jobs = [self.jobs[number] for number in numbers]
        causes = [found for job in jobs if job.log and (found := failures.read(job.log))]
        for cause in causes:
            if cause.message not in self.said:
                self.said.add(cause.message)
                self._say(f"datafree: {cause}")
        if not causes:
            self._speak_for(jobs, reason, slurm_logs)

    def _speak_for(self, jobs: list[Job], reason: str | None, slurm_logs: list[str]) -> None:
        """Jobs that left no cause were killed, or never started."""
        first = jobs[0]
        ending = failures.ending(first.log) if first.log else None
        if interrupts.requested.is_set() or ending == "killed by SIGINT":
            return
        logs = [Path(log) for log in (*slurm_logs, first.log) if log and Path(log).exists()]
        if logs and (by_slurm := SLURM_ENDING.search(logs[0].read_text(errors="replace"))):
            ending = by_slurm[0]
        cause = ending or _gist(reason or "".join(self.errors[-1:]))
        more = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
        where = f" (see {logs[0].resolve()})" if logs else ""
        self._say(f"datafree: {first.name}{more} failed: {cause}{where}")
