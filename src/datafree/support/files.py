"""Reading and writing the workflow's files, and where caches go. No reader sees half a file."""

import atexit
import csv
import hashlib
import json
import math
import os
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from datafree.support.errors import WriteError

PARTIAL = ".partial-"
# A job inherits "<its run's name>:<the folder that the run owns>". See `runs.folder`.
OWNER_VARIABLE = "DATAFREE_RUN"
# In an output folder: the lock, the name of the run that owns it, and a receipt for each result.
RECORDS = Path(".datafree")
OWNER = RECORDS / "owner"
# The output folders that this process owns, each with its lock.
HELD: dict[Path, Any] = {}


class SupersededError(BaseException):
    """Raised in a job whose output folder a later run has taken over.

    Like an interrupt, it is not for a step to catch.
    """


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as a user gave it, where `~` is the home folder."""
    # `Path.expanduser` would raise for a name like `~draft.csv`.
    return Path(os.path.expanduser(given))  # noqa: PTH111


def check_owner() -> None:
    """Raise `SupersededError` if a later run has taken over this job's output folder.

    A job can outlive a run that was killed, and must not overwrite the later run's results.
    """
    name, _, root = os.environ.get(OWNER_VARIABLE, "").partition(":")
    owner = Path(root, OWNER)
    if name and not (owner.exists() and owner.read_text() == name):
        raise SupersededError("a later run has taken over this job's folder")


def receipt(root: Path, path: Path) -> Path:
    """The path of the file that holds the hash of the result that a run last wrote to `path`.

    `root` is the output folder. By that hash a later run tells our results from the user's files.
    """
    return root / RECORDS / "written" / path.relative_to(root)


def leave_receipt(path: Path, content: Path) -> None:
    """Record the digest of the file `content`, which is about to become the result at `path`.

    By such receipts a later run tells our results from the user's files. See `runs.folder`.
    """
    inherited = os.environ.get(OWNER_VARIABLE, "").partition(":")[2]
    root = next((each for each in path.parents if each in HELD or str(each) == inherited), None)
    if root and {"work", ".snakemake", RECORDS.name}.isdisjoint(path.relative_to(root).parts):
        note = receipt(root, path)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest(content.read_bytes()))


@contextmanager
def writing(target: Path | str) -> Iterator[None]:
    """Turn an `OSError` in this block into a `WriteError` that names `target` for the user.

    The system's own error for a failed write, as on a full disk, names no file.
    """
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(target)) from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Write a file so that no reader ever sees a part of it.

    This yields a scratch path with the same suffix to write to, and moves it to `path` if the block
    ends without an error.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
        try:
            yield scratch
            # Otherwise a power cut can leave the name without the content.
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
            check_owner()
            leave_receipt(path.absolute(), scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def plain(value: Any) -> Any:
    """A copy of `value` for JSON: arrays become lists, and NaN and infinities become None."""
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _inert(cell: Any) -> Any:
    """A CSV cell, escaped so that no spreadsheet runs it as a formula. Numbers pass unchanged."""
    if not isinstance(cell, str) or not cell.lstrip(" ").startswith(tuple("=+-@\t\r")):
        return cell
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return "'" + cell
    return cell


def _cell(value: Any) -> Any:
    """A value as it is written to CSV: None if it is not finite, and escaped if it is text."""
    is_a_number = type(value) is float and math.isfinite(value)
    return value if is_a_number else _inert(plain(value))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table. None and NaN become empty cells."""
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow([_inert(name) for name in header])
        writer.writerows(map(_cell, row) for row in rows)


def save(path: Path, content: Any) -> None:
    """Pickle an intermediate result. Only the same code reads it back: see `runs.fingerprint`."""
    with atomic(path) as scratch:
        scratch.write_bytes(pickle.dumps(content, protocol=5))


def load(path: Path) -> Any:
    """Read back an intermediate result that `save` stored."""
    return pickle.loads(path.read_bytes())


def digest(*parts: bytes) -> str:
    """A short hash of some content: 16 hexadecimal digits of its SHA-256."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def is_writable(folder: Path) -> bool:
    """Whether the folder is there, or can be made, and takes new files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@cache
def fallback_cache_folder() -> Path:
    """A temporary folder for caches, for when the user's own cache folder is read-only.

    Later runs find the same one again where possible. Code is loaded from it, so it is private.
    """
    folder = Path(tempfile.gettempdir(), f"datafree-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="datafree-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@contextmanager
def writable_cache(instead: Path | None = None) -> Iterator[None]:
    """Give Snakemake, ArviZ and Matplotlib another cache folder, if the user's is read-only.

    That folder is `instead`, or else a temporary one. The environment is restored on leaving.
    """
    if is_writable(user_cache_path("datafree")):
        yield
        return
    folder = instead or fallback_cache_folder()
    lent = {"XDG_CACHE_HOME": str(folder), "MPLCONFIGDIR": str(folder / "matplotlib")}
    before = {name: os.environ[name] for name in lent if name in os.environ}
    os.environ.update(lent)
    try:
        yield
    finally:
        for name in lent:
            del os.environ[name]
        os.environ.update(before)
