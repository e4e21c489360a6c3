"""The folder that a run writes to: nothing of the user's replaced, and nothing stale in view.

Every result leaves a receipt with its digest (`files.atomic`), and is ours while that matches.

One run at a time owns the folder. The lock is the operating system's, so a killed run leaves none
behind. It may leave jobs behind. They inherit their run's name, and `files.atomic` checks it.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from datafree.support.errors import InputError, RunError, WriteError
from datafree.support.files import (
    HELD,
    OWNER,
    OWNER_VARIABLE,
    PARTIAL,
    RECORDS,
    digest,
    leave_receipt,
    receipt,
    write_text,
    writing,
)

FOREIGN = "{} is in the way, and datafree did not write it"
# The pattern of a file that is still being written, by `files.atomic`.
SCRAP = f"{PARTIAL}{'[0-9a-f]' * 8}-*"
# What Snakemake, a file manager or a killed job leaves in a folder.
LITTER = (".snakemake_timestamp", ".DS_Store", SCRAP)


def contents(folder: Path) -> list[Path]:
    """A folder's entries in order, without litter such as `.DS_Store` and half-written files."""
    return [path for path in sorted(folder.iterdir()) if not any(map(path.match, LITTER))]


def _fault(path: Path, root: Path) -> str | None:
    """The reason why replacing `path` would lose something of the user's, or None.

    `root` is the output folder, which holds a receipt for each result that a run wrote.
    """
    foreign = FOREIGN.format(path)
    if path.is_symlink():
        return foreign
    if path.is_dir():
        if path.suffix:
            return foreign
        faults = (_fault(each, root) for each in contents(path))
        return next(filter(None, faults), None)
    if not path.exists():
        return None
    if not (note := receipt(root, path)).is_file():
        return foreign
    is_intact = note.read_text() == digest(path.read_bytes())
    return None if is_intact else f"{path} has changed since datafree wrote it"


def refusal(fault: str) -> InputError:
    """The error that refuses an output folder for this reason, and says what to do."""
    return InputError(f"--out: {fault}; move it away, or choose another folder")


def check_ours(paths: Iterable[Path], root: Path) -> None:
    """Raise an `InputError` unless each path is absent, or a result as an earlier run left it."""
    for path in paths:
        if fault := _fault(path, root):
            raise refusal(fault)


def check_inputs_survive(inputs: Iterable[Path], results: Iterable[Path]) -> None:
    """Raise an `InputError` if a result would replace an input, under any name, or its folder."""
    existing = [path for path in results if path.exists()]
    for path in filter(Path.exists, inputs):
        for enclosing in (path, *path.resolve().parents):
            if any(map(enclosing.samefile, existing)):
                raise InputError(f"--out: the results would replace {path}; choose another folder")


# Long enough to outlast another process's `idle_since`.
PATIENCE_S = 0.5


class BusyError(RunError):
    """The error of a run that finds its output folder owned by another."""

    def __init__(self, root: Path) -> None:
        super().__init__(f"another run is still working in {root}; wait for it to end, or stop it")


def _lock(root: Path) -> FileLock:
    """The file lock that lets only one run at a time use the output folder `root`."""
    return FileLock(root / RECORDS / "lock", thread_local=False)


def _owner(root: Path) -> str:
    """The name of the last run that claimed an output folder; empty if none has."""
    return (root / OWNER).read_text() if (root / OWNER).exists() else ""


def idle_since(root: Path) -> str | None:
    """The identifier of the last run in an output folder, or None while a run holds its lock.

    It is empty if there has been none. Comparing it later shows whether another run came between.
    """
    if not (root / RECORDS).exists():
        return ""
    try:
        with _lock(root).acquire(timeout=0):
            return _owner(root)
    except Timeout:
        return None


def claim(root: Path) -> str:
    """Lock an output folder for this run, until `release` or exit.

    `root` is its absolute path. Returns the name of the run before.
    """
    (root / RECORDS).mkdir(parents=True, exist_ok=True)
    lock = _lock(root)
    try:
        lock.acquire(timeout=PATIENCE_S)
    except Timeout:
        raise BusyError(root) from None
    with ExitStack() as undo, writing(root / OWNER):
        undo.callback(lock.release)
        before = _owner(root)
        (root / OWNER).write_text(uuid.uuid4().hex)
        undo.pop_all()
    HELD[root] = lock
    return before


def pass_to_jobs(root: Path) -> None:
    """Let the jobs that this process starts write to the output folder that it has claimed."""
    os.environ[OWNER_VARIABLE] = f"{_owner(root)}:{root}"


def is_held(root: Path) -> bool:
    """Whether this process has claimed the output folder."""
    return root in HELD


def release(root: Path) -> None:
    """Give up this process's claim on an output folder, if it has one."""
    if os.environ.get(OWNER_VARIABLE, "").endswith(f":{root}"):
        del os.environ[OWNER_VARIABLE]
    if lock := HELD.pop(root, None):
        lock.release()


WORK = Path("work")
# It names the command that a folder serves, and marks `work` as ours.
COMMAND = WORK / "command.txt"
COMMANDS = ("run", "paper", "rates", "propagate", "constrain", "meta", "compare")
# The results that only some runs of a command write.
OCCASIONAL = {"propagate": ("candidates.csv",)}
# While this exists, the results in view were made without Snakemake, or their `work` is gone.
UNRECORDED = RECORDS / "unrecorded"


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def retire(outdated: Iterable[Path], root: Path, work: Path) -> dict[Path, Path]:
    """Move results that a run will replace to `work/previous`, so that they survive if it fails.

    Half-written files that killed jobs left beside them are deleted. All paths are absolute.
    Returns where each result went.
    """
    paths = list(outdated)
    results = [path for path in paths if not path.is_relative_to(work)]
    check_ours(results, root)
    for parent in {path.parent for path in paths}:
        for scrap in parent.glob(SCRAP):
            remove(scrap)
    moves = {path: work / "previous" / path.relative_to(root) for path in results if path.exists()}
    for path, kept in moves.items():
        remove(kept)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
    return moves


class OutputFolder:
    """The folder to which `datafree COMMAND` writes the files and folders named in `results`.

    Making one changes nothing on disk. It raises an `InputError` if a run there would replace
    one of its own `inputs`, or anything that an earlier run did not write. `is_whole` tells
    whether a folder still has those results that no rule can promise. An earlier run's `OCCASIONAL`
    result is moved aside even if this run writes none, unless the user has changed it.
    """

    def __init__(
        self,
        path: Path,
        command: str,
        results: Sequence[str],
        inputs: Iterable[Path] = (),
        is_whole: Callable[[Path], bool] = lambda _: True,
    ) -> None:
        """Describe the folder to which a command will write `results`, and check that this is safe.

        Nothing changes on disk. Raises an `InputError` if a run there would replace one of its own
        `inputs`, or anything that an earlier run did not write. `is_whole` tells whether a folder
        still has the results that Snakemake does not track.
        """
        self.path = path.resolve()
        self.command = command
        self.is_whole = is_whole
        self.work = self.path / WORK
        self.results = [self.path / name for name in results]
        with self._explaining_refusals():
            others = (
                self.path / name for name in OCCASIONAL.get(command, ()) if name not in results
            )
            self.stale = [each for each in others if each.is_file() and not _fault(each, self.path)]
            self.results += self.stale
            check_inputs_survive(inputs, self.results)
            self._check_work()
            check_ours(self.results, self.path)

    @contextmanager
    def local_run(self) -> Iterator[Path]:
        """Lock the output folder and move old results aside, while this process writes new ones.

        If the input turns out to be bad before any is written, the old results are put back and the
        folders made for this run are removed. If a result cannot be written, any old ones are put
        back too, in place of the incomplete new ones.
        """
        new = [each for each in (self.work, self.path / RECORDS) if not each.exists()]
        is_new = not self.path.exists()
        with self._owned():
            (self.path / UNRECORDED).touch()
            moves = retire(self.results, self.path, self.work)
            try:
                yield self.path
            except WriteError:
                if moves:
                    self._restore(moves)
                raise
            except InputError:
                if not any(path.exists() for path in self.results):
                    self._restore(moves)
                    for folder in new:
                        shutil.rmtree(folder)
                    if is_new and not any(self.path.iterdir()):
                        self.path.rmdir()
                raise

    def _restore(self, moves: dict[Path, Path]) -> None:
        """Put back the results that `retire` moved, and take away those written since."""
        check_ours(self.results, self.path)
        for path in self.results:
            remove(path)
        for path, kept in moves.items():
            shutil.move(kept, path)
        for path in moves:
            for file in contents(path) if path.is_dir() else [path]:
                leave_receipt(file, file)

    @contextmanager
    def workflow_run(self) -> Iterator[Path]:
        """Lock the output folder while Snakemake runs in it.

        Old results that Snakemake has no record of, or that are incomplete, are first moved aside,
        since it would wrongly take them as current.
        """
        with self._owned():
            retire(self.stale, self.path, self.work)
            if (self.path / UNRECORDED).exists() or not self.is_whole(self.path):
                retire(self.results, self.path, self.work)
                (self.path / UNRECORDED).unlink(missing_ok=True)
            yield self.path

    @contextmanager
    def _owned(self) -> Iterator[None]:
        """Hold the folder's lock, and mark the folder as serving this command."""
        with ExitStack() as stack:
            with self._explaining_refusals():
                claim(self.path)
                stack.callback(release, self.path)
                self._check_work()
                if not (self.path / COMMAND).exists():
                    (self.path / UNRECORDED).touch()
                write_text(self.path / COMMAND, self.command)
            yield

    @contextmanager
    def _explaining_refusals(self) -> Iterator[None]:
        """Turn a failure to write in the folder into an `InputError` about `--out`."""
        try:
            yield
        except WriteError as error:
            raise InputError(f"--out: {error}") from None
        except OSError as error:
            raise InputError(f"--out: cannot write to {self.path}: {error.strerror}") from None

    def _check_work(self) -> None:
        """Refuse a `work` folder that is the user's, or another command's.

        An output folder serves one command, since their results have names in common.
        """
        mark = self.path / COMMAND
        earlier = mark.read_text(errors="replace") if mark.is_file() else None
        if earlier not in COMMANDS:
            if self.work.is_file() or (self.work.is_dir() and contents(self.work)):
                raise refusal(FOREIGN.format(self.work))
        elif earlier != self.command:
            raise InputError(
                f"--out: {self.path} holds the results of `datafree {earlier}`;"
                " choose another folder"
            )
