"""Start the bundled workflow in an output folder. The only module that imports Snakemake."""

import contextlib
import json
from pathlib import Path
from typing import Any

from datafree.errors import ExitStatus, InputError
from datafree.files import digest, write_text
from datafree.provenance import PACKAGE
from datafree.runs.folder import failures

WORK = Path("work")


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or the checkout's top."""
    bundled = PACKAGE / "bundled"
    return bundled if (bundled / "Snakefile").exists() else PACKAGE.parents[1]


def _profile(name: str) -> Path:
    for folder in (workflow_root() / "workflow" / "profiles" / name, Path(name)):
        if folder.is_dir():
            return folder.resolve()
    raise InputError(f"--profile: {name!r} is neither 'slurm' nor the folder of a profile")


def launch(
    task: dict[str, Any],
    out: Path,
    cores: int | None = None,
    profile: str | None = None,
    overlay: dict[str, Any] | None = None,
) -> ExitStatus:
    """Run the target `task["kind"]` in `out`. Rules find `task` as `TASK`.

    `overlay` holds changes to `config.yaml`.
    """
    from snakemake.cli import main as snakemake

    root, out = workflow_root(), out.resolve()
    options = ["--cores", str(cores or "all")]
    options += ["--profile", str(_profile(profile))] if profile else []

    # Named by content, so that a second run cannot change what a live run's jobs read.
    request = json.dumps({**(overlay or {}), "task": task})
    request_file = out / WORK / "requests" / f"{digest(request.encode())}.json"
    try:
        write_text(request_file, request)
    except OSError as error:
        raise InputError(f"--out: cannot write to {out}: {error.strerror}") from None

    arguments = [task["kind"], "--snakefile", str(root / "Snakefile"), "--directory", str(out)]
    arguments += ["--workflow-profile", str(root / "workflow" / "profiles" / "default")]
    with contextlib.chdir(out):
        try:
            snakemake([*arguments, "--configfile", str(request_file), *options])
        except SystemExit as stop:
            if stop.code:
                bad_input = any(status == ExitStatus.BAD_INPUT for status, _ in failures(WORK))
                return ExitStatus.BAD_INPUT if bad_input else ExitStatus.FAILED
    return ExitStatus.DONE
