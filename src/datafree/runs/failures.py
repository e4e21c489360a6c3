"""Why a job failed. The job leaves its cause beside its log, for the run to show."""

import re
import signal
from pathlib import Path
from typing import NamedTuple

from datafree.support.errors import ExitStatus
from datafree.support.files import read_json, write_json

SUFFIX = ".failure"


class Failure(NamedTuple):
    status: ExitStatus
    message: str
    log: Path

    def __str__(self) -> str:
        if self.status == ExitStatus.BAD_INPUT:
            return self.message
        return f"{self.message} (see {self.log.resolve()})"


def record(log: Path, status: ExitStatus, message: str) -> None:
    write_json(log.with_suffix(SUFFIX), {"status": status, "message": message})


def read(log: Path) -> Failure | None:
    try:
        found = read_json(log.with_suffix(SUFFIX))
    except FileNotFoundError:
        return None
    return Failure(ExitStatus(found["status"]), found["message"], log)


def ending(log: Path) -> str | None:
    """How a job that recorded no cause ended, from the line that `rules.RUN_STEP` adds."""
    text = log.read_text(errors="replace") if log.exists() else ""
    if not (found := re.search(r"exit status (\d+)\n\Z", text)):
        return None
    # The shell adds 128 to a signal's number.
    signals = {128 + number: f"killed by {number.name}" for number in signal.Signals}
    return signals.get(int(found[1]), found[0].strip())


def forget(log: Path) -> None:
    log.with_suffix(SUFFIX).unlink(missing_ok=True)


def _failed_logs(work: Path) -> list[Path]:
    return sorted(path.with_suffix(".log") for path in (work / "logs").rglob(f"*{SUFFIX}"))


def distinct(work: Path) -> list[Failure]:
    """One failure for each cause: fifty chains mostly fail alike."""
    found = filter(None, map(read, reversed(_failed_logs(work))))
    return list({failure.message: failure for failure in found}.values())


def forget_all(work: Path) -> None:
    for log in _failed_logs(work):
        forget(log)
