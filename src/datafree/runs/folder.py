"""The folder that a run writes to: no input replaced, and nothing stale left in view."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from datafree.errors import InputError
from datafree.files import PARTIAL, digest, read_json, write_text

STATE = Path(".snakemake")
# Results that only some verdicts have, so that no rule can promise them. Each follows its key.
COMPANIONS = {"posterior.json": "samples.csv"}
# Linux allows one argument of a command 128 kB, and Snakemake passes a whole command as one.
LONGEST_ARGUMENT = 10_000


def protect(inputs: Iterable[Path], out: Path, names: Iterable[str]) -> None:
    """Refuse to write `names` in `out` if that would replace one of `inputs`."""
    results = [out / name for name in names if (out / name).exists()]
    for path in filter(Path.exists, inputs):
        for place in (path, *path.resolve().parents):
            if any(map(place.samefile, results)):
                raise InputError(f"--out: the results would replace {path}; choose another folder")


def dedicate(command: str, work: Path) -> None:
    """Keep the working directory for one command, since their results share names."""
    path = work / "command.txt"
    earlier = path.read_text() if path.exists() else command
    if earlier != command:
        raise InputError(
            f"--out: {Path.cwd()} holds the results of `datafree {earlier}`; choose another folder"
        )
    write_text(path, command)


def anchor(*reads: Path) -> str:
    """A file as old as Snakemake's records, for every first rule to depend on.

    Without those records Snakemake takes any existing result as current, whatever the settings.
    The name changes with the content of `reads`, where they exist.
    """
    path = STATE / "-".join(["anchor", *(digest(f.read_bytes()) for f in reads if f.is_file())])
    if not path.exists():
        STATE.mkdir(exist_ok=True)
        path.touch()
    return str(path)


def as_argument(text: str) -> str:
    """The text; or, if it is long, `@` and the path of a file that is named after it."""
    if len(text) <= LONGEST_ARGUMENT:
        return text
    path = STATE / "settings" / f"{digest(text.encode())}.json"
    if not path.exists():
        write_text(path, text)
    return f"@{path}"


def bereft() -> Iterator[Path]:
    """Results whose companion has been deleted, which Snakemake would not notice."""
    for name, companion in COMPANIONS.items():
        with suppress(OSError, ValueError, LookupError, TypeError):
            if not Path(companion).exists() and read_json(Path(name))["verdict"] == "consistent":
                yield Path(name)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def retire(outdated: Iterable[Path], work: Path) -> None:
    """Move results that this run will replace to `work/previous`, in case it fails on the way.

    What killed jobs left of them is deleted.
    """
    paths = list(outdated)
    paths += [path.with_name(COMPANIONS[path.name]) for path in paths if path.name in COMPANIONS]
    for place in {path.parent for path in paths}:
        for scrap in place.glob(f"{PARTIAL}{'[0-9a-f]' * 8}-*"):
            remove(scrap)
    for path in paths:
        if path.exists() and not path.is_relative_to(work):
            kept = work / "previous" / path
            remove(kept)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, kept)
