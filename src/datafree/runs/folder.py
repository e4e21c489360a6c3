"""The folder that a run writes to: one owner at a time, and nothing stale left in view."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from datafree.errors import ExitStatus, InputError
from datafree.files import read_json, write_json

STATE = Path(".snakemake")
FAILURE_SUFFIX = ".failure"
# Results that only some verdicts have, so that no rule can promise them. Each follows its key.
COMPANIONS = {"posterior.json": "samples.csv"}


class BusyError(RuntimeError):
    """Another live run owns the folder."""


def claim() -> FileLock:
    """Own the working directory while the returned lock lives. A killed run leaves it free."""
    lock = FileLock(STATE / "datafree.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise BusyError(
            f"another run is still working in {Path.cwd()}; wait for it to end, or stop it"
        ) from None
    return lock


def protect(inputs: Iterable[Path], out: Path, results: Iterable[str]) -> None:
    """Refuse a run whose results would replace one of its own inputs."""
    targets = [(out / name).resolve() for name in results]
    for path in inputs:
        if any(path.resolve().is_relative_to(target) for target in targets):
            raise InputError(f"--out: the results would replace {path}; choose another folder")


def anchor() -> str:
    """A file as old as Snakemake's records, for every first rule to depend on.

    Without those records Snakemake takes any existing result as current, whatever the settings.
    """
    path = STATE / "anchor"
    if not path.exists():
        STATE.mkdir(exist_ok=True)
        path.touch()
    return str(path)


def retire(outdated: Iterable[Path], work: Path) -> None:
    """Move results that this run will replace to `work/previous`, in case it fails on the way."""
    paths = list(outdated)
    paths += [path.with_name(COMPANIONS[path.name]) for path in paths if path.name in COMPANIONS]
    for path in paths:
        if path.exists() and not path.is_relative_to(work):
            kept = work / "previous" / path
            if kept.is_dir():
                shutil.rmtree(kept)
            kept.parent.mkdir(parents=True, exist_ok=True)
            path.replace(kept)


def record_failure(log: Path, status: ExitStatus, message: str) -> None:
    write_json(log.with_suffix(FAILURE_SUFFIX), {"status": status, "message": message})


def failures(work: Path) -> list[tuple[ExitStatus, str]]:
    """The distinct causes that failed jobs left behind."""
    found: dict[str, tuple[ExitStatus, str]] = {}
    for path in sorted(work.rglob(f"*{FAILURE_SUFFIX}")):
        failure = read_json(path)
        status, message = ExitStatus(failure["status"]), failure["message"]
        where = (
            "" if status == ExitStatus.BAD_INPUT else f" (see {path.with_suffix('.log').resolve()})"
        )
        found.setdefault(message, (status, message + where))
    return list(found.values())


def forget_failures(work: Path) -> None:
    for path in work.rglob(f"*{FAILURE_SUFFIX}"):
        path.unlink()
