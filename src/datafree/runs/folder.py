"""The folder that a run writes to: nothing of the user's replaced, and nothing stale in view."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from datafree.results.stored import COMPANIONS, POSTERIOR, SAMPLES
from datafree.runs import guard, lock
from datafree.support.errors import InputError
from datafree.support.files import RECORDS, read_json, write_text

WORK = Path("work")
# It names the command that a folder serves, and marks `work` as ours.
COMMAND = WORK / "command.txt"
COMMANDS = ("run", "paper", "rates", "propagate")
# While this exists, the results in view were made without Snakemake, or their `work` is gone.
UNRECORDED = RECORDS / "unrecorded"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def retire(outdated: Iterable[Path], root: Path, work: Path) -> dict[Path, Path]:
    """Move results that a run will replace to `work/previous`, in case it fails on the way.

    What killed jobs left of them is deleted. All paths are absolute. Returns where each went.
    """
    paths = list(outdated)
    # Samples are known by their posterior, so they go before it.
    posteriors = [path for path in paths if path.name == POSTERIOR]
    paths = [path.with_name(name) for path in posteriors for name in COMPANIONS] + paths
    results = [path for path in paths if not path.is_relative_to(work)]
    guard.check_ours(results, root, work)
    for place in {path.parent for path in paths}:
        for scrap in place.glob(guard.SCRAP):
            remove(scrap)
    moves = {path: work / "previous" / path.relative_to(root) for path in results if path.exists()}
    for path, kept in moves.items():
        remove(kept)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
    return moves


class OutputFolder:
    """Where `datafree COMMAND` writes the files and folders named in `results`.

    Making one changes nothing on disk. It raises an `InputError` if a run there would replace
    one of its own `inputs`, or anything that an earlier run did not write.
    """

    def __init__(
        self, path: Path, command: str, results: Sequence[str], inputs: Iterable[Path] = ()
    ) -> None:
        self.path = path.resolve()
        self.command = command
        self.work = self.path / WORK
        self.results = [self.path / name for name in results]
        with self._explaining_refusals():
            guard.check_inputs_survive(inputs, self.results)
            self._check_work()
            guard.check_ours(self.results, self.path, self.work)

    @contextmanager
    def local_run(self) -> Iterator[Path]:
        """Own the folder, emptied of old results, while this process writes new ones to it.

        If the input turns out to be bad, the old results come back, or the new folders go.
        """
        new = [each for each in (self.work, self.path / RECORDS) if not each.exists()]
        is_new = not self.path.exists()
        with self._owned():
            (self.path / UNRECORDED).touch()
            moves = retire(self.results, self.path, self.work)
            try:
                yield self.path
            except InputError:
                if not any(path.exists() for path in self.results):
                    for path, kept in moves.items():
                        shutil.move(kept, path)
                    for folder in new:
                        shutil.rmtree(folder)
                    if is_new and not any(self.path.iterdir()):
                        self.path.rmdir()
                raise

    @contextmanager
    def workflow_run(self) -> Iterator[Path]:
        """Own the folder, emptied of the results that Snakemake would wrongly take as current."""
        with self._owned():
            if (self.path / UNRECORDED).exists() or self._has_lost_its_samples():
                retire(self.results, self.path, self.work)
                (self.path / UNRECORDED).unlink(missing_ok=True)
            yield self.path

    @contextmanager
    def _owned(self) -> Iterator[None]:
        with ExitStack() as stack:
            with self._explaining_refusals():
                lock.claim(self.path)
                stack.callback(lock.release, self.path)
                self._check_work()
                if not (self.path / COMMAND).exists():
                    (self.path / UNRECORDED).touch()
                write_text(self.path / COMMAND, self.command)
            yield

    @contextmanager
    def _explaining_refusals(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"--out: cannot write to {self.path}: {error.strerror}") from None

    def _check_work(self) -> None:
        """A folder serves one command, since their results share names."""
        mark = self.path / COMMAND
        earlier = mark.read_text(errors="replace") if mark.is_file() else None
        if earlier not in COMMANDS:
            if self.work.is_file() or (self.work.is_dir() and guard.contents(self.work)):
                raise guard.refusal(guard.FOREIGN.format(self.work))
        elif earlier != self.command:
            raise InputError(
                f"--out: {self.path} holds the results of `datafree {earlier}`;"
                " choose another folder"
            )

    def _has_lost_its_samples(self) -> bool:
        posterior = self.path / POSTERIOR
        if posterior not in self.results or not posterior.exists():
            return False
        return (
            not (self.path / SAMPLES).exists() and read_json(posterior)["verdict"] == "consistent"
        )
