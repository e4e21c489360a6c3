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

from datafree.runs import failures

# Off a terminal, a long stage reports this often.
QUIET_S = 15
INTERRUPTED = "datafree: interrupted; the same command goes on from here"
# Warnings that only repeat, or lead up to, another.
SAID_ALREADY = (
    *("Exiting because a job", "WorkflowError:\nAt least one job"),
    *("No SLURM account given", "No account was given"),
)
SLURM_ENDING = re.compile(r"(?<=\*\*\* )JOB .*(?= \*\*\*)|Detected \d+ oom.kill event")
EXIT = re.compile(r"' (returned non-zero exit status \d+|died with <Signals\.(\w+))")


class Job(NamedTuple):
    rule: str
    name: str
    log: Path | None


class Progress:
    def __init__(self, stream: TextIO, dry_run: bool = False) -> None:
        self.stream, self.dry_run, self.live = stream, dry_run, stream.isatty()
        self.planned: Counter[str] = Counter()
        self.done: Counter[str] = Counter()
        self.jobs: dict[int, Job] = {}
        self.running: dict[int, str] = {}
        self.said: set[str] = set()
        self.started = self.spoke = time.monotonic()
        self.ending = ""  # of the last local job that failed
        self.interrupted = False

    def note(self, record: logging.LogRecord) -> None:
        details, text = vars(record), record.getMessage()
        match str(details.get("event")):
            case "run_info" if self.dry_run:
                self._say_once(text)
            case "run_info" if "stats" in details:
                self._plan(details["stats"])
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
            case _:
                self._remark(record.levelno, text)
        if self.live and self.running and not self.interrupted:
            line = self._line(f"running {', '.join(self.running.values())}")
            self.clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", file=self.stream)
            self.stream.flush()

    def clear(self) -> None:
        """Take the line of running jobs off the terminal."""
        if self.live:
            print("\r\033[K", end="", file=self.stream, flush=True)

    def _say(self, text: str) -> None:
        self.clear()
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

    def _plan(self, counts: dict[str, int]) -> None:
        self.planned = Counter({rule: count for rule, count in counts.items() if rule != "total"})
        self._say(f"Jobs to run: {self.planned.total()}")

    def _start(self, details: dict[str, Any]) -> None:
        rule, number = details["rule_name"], details["jobid"]
        name = " ".join([rule, *map(str, details["wildcards"].values())])
        self.jobs[number] = Job(rule, name, Path(details["log"][0]) if details["log"] else None)
        self.running[number] = name

    def _finish(self, number: int) -> None:
        self.running.pop(number, None)
        rule = self.jobs[number].rule
        self.done[rule] += 1
        done, planned = self.done[rule], self.planned[rule]
        if done == planned or (not self.live and time.monotonic() - self.spoke > QUIET_S):
            self._say(self._line(rule if planned == 1 else f"{rule} ({done} of {planned})"))

    def _fail(self, numbers: list[int], said: str | None, slurm_logs: list[str]) -> None:
        for number in numbers:
            self.running.pop(number, None)
        if self.interrupted or self.ending == "killed by SIGINT":
            return
        jobs = [self.jobs[number] for number in numbers]
        causes = [found for job in jobs if job.log and (found := failures.read(job.log))]
        for cause in causes:
            if cause.message not in self.said:
                self.said.add(cause.message)
                self._say(f"datafree: {cause}")
        if not causes:
            # The job could not speak for itself: it was killed, or never started.
            first, more = jobs[0], f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
            reason = re.split(r"\n\s+sbatch call| Detailed failure", said or self.ending)[0]
            logs = [Path(log) for log in (*slurm_logs, first.log) if log and Path(log).exists()]
            if logs and (ending := SLURM_ENDING.search(logs[0].read_text(errors="replace"))):
                reason = ending[0]
            where = f" (see {logs[0].resolve()})" if logs else ""
            self._say(f"datafree: {first.name}{more} failed: {reason}{where}")

    def _remark(self, level: int, text: str) -> None:
        if text.startswith("Terminating processes on user request"):
            self.interrupted = True
            self._say_once(INTERRUPTED)
        elif text.startswith("Trying to restart"):
            self._say(self._line("trying again"))
        elif text.startswith("Nothing to be done"):
            self._say("Everything is up to date.")
        elif "CalledProcessError" in text and (ending := EXIT.search(text)):
            self.ending = f"killed by {ending[2]}" if ending[2] else ending[1]
        elif level >= logging.WARNING and not text.startswith(SAID_ALREADY):
            self._say_once(text)
