"""Start the bundled workflow in an output folder. The only module that imports Snakemake."""

import contextlib
import io
import json
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from datafree.errors import ExitStatus, InputError
from datafree.files import digest, write_text
from datafree.provenance import PACKAGE
from datafree.runs import failures
from datafree.runs.folder import OutputFolder

# Snakemake's SLURM plugin does not get a path with one of these through `sbatch` unchanged.
UNSAFE_ON_SLURM = "'\\%"


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or the checkout's top."""
    bundled = PACKAGE / "bundled"
    return bundled if (bundled / "Snakefile").exists() else PACKAGE.parents[1]


def _profile(name: str) -> Path:
    shipped = workflow_root() / "workflow" / "profiles" / "slurm"
    place = shipped if name == "slurm" else Path(name)
    if not any(place.glob("*.yaml")):
        raise InputError(f"--profile: {name!r} is neither 'slurm' nor a folder with a config.yaml")
    return place.resolve()


def _check_slurm(out: Path) -> None:
    if not shutil.which("sbatch"):
        raise InputError("--profile: there is no `sbatch` here; run this on a cluster's login node")
    if unsafe := [character for character in UNSAFE_ON_SLURM if character in str(out)]:
        raise InputError(f"--out: SLURM jobs cannot use a path with {unsafe[0]} in it: {out}")
    if shlex.quote(sys.executable) != sys.executable:
        raise InputError(
            f"--profile: SLURM jobs cannot start {sys.executable}; install datafree in a folder"
            " without spaces or quotes"
        )


def _snakemake(arguments: list[str], profile: Path | None) -> bool:
    from snakemake.cli import args_to_api, parse_args

    # Snakemake names its profiles here, and complains of a bad one under its whole usage.
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            parser, options = parse_args(arguments)
        except (Exception, SystemExit) as error:
            cause = said.getvalue().rpartition("error: ")[2] if error.args == (2,) else error
            raise InputError(f"--profile: {profile}: {str(cause).strip()}") from None
    if options.cores is None and options.jobs is None:
        return _snakemake([*arguments, "--cores", "all"], profile)
    if options.executor == "slurm":
        _check_slurm(Path.cwd())
    try:
        return bool(args_to_api(options, parser))
    except Exception as error:
        print(f"datafree: {error}", file=sys.stderr)
        return False


def launch(
    task: dict[str, Any],
    out: OutputFolder,
    cores: int | None = None,
    profile: str | None = None,
    overlay: dict[str, Any] | None = None,
) -> ExitStatus:
    """Run the workflow of `task["kind"]` in `out`. Rules find `task` as `TASK`.

    `overlay` holds changes to `config.yaml`.
    """
    root = workflow_root()
    chosen = _profile(profile) if profile else None
    request = json.dumps({**(overlay or {}), "task": task})
    # Named by content, so that a later run cannot change what an earlier run's jobs read.
    request_file = out.work / "requests" / f"{digest(request.encode())}.json"
    kind = task["kind"]
    snakefile = root / ("Snakefile" if kind == "paper" else f"workflow/rules/{kind}.smk")

    arguments = [kind, "--snakefile", str(snakefile), "--directory", str(out.path)]
    arguments += ["--workflow-profile", str(root / "workflow" / "profiles" / "default")]
    arguments += ["--configfile", str(request_file)]
    arguments += ["--profile", str(chosen)] if chosen else []
    arguments += ["--cores", str(cores)] if cores else []

    with out.workflow_run(), contextlib.chdir(out.path):
        write_text(request_file, request)
        failures.forget_all(out.work)
        if _snakemake(arguments, chosen):
            return ExitStatus.DONE
        causes = {found.status for found in failures.distinct(out.work)}
        return ExitStatus.BAD_INPUT if ExitStatus.BAD_INPUT in causes else ExitStatus.FAILED
