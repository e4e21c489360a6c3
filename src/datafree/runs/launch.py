"""Start the bundled workflow in an output folder. A profile says where jobs run, never which do."""

import contextlib
import io
import json
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datafree.runs.folder import OutputFolder
from datafree.runs.job import distinct_failures, forget_failures
from datafree.runs.terminal import cancelling_jobs, interrupted
from datafree.support.errors import ExitStatus, InputError
from datafree.support.files import RECORDS, digest, user_path, writable_cache, write_text
from datafree.support.process import available_cores
from datafree.support.provenance import workflow_root

SHIPPED = ("local", "slurm")
# These are taken from a profile, with the options of its executor's plugin. Most others could
# skip a job or lose its record, and so let an old result pass as current.
HEEDED = {
    *("executor", "cores", "jobs", "local_cores", "max_threads", "set_threads"),
    *("resources", "default_resources", "set_resources", "set_resource_scopes"),
    *("groups", "group_components", "retries", "keep_going", "latency_wait", "forceall"),
    *("jobname", "jobscript", "precommand", "envvars", "profile"),
    *("max_jobs_per_second", "max_jobs_per_timespan"),
    *("max_status_checks_per_second", "seconds_between_status_checks"),
}
# Snakemake's SLURM plugin does not get a path with one of these through `sbatch` unchanged.
UNSAFE_ON_SLURM = "'\\%"


def find_profile(name: str) -> Path:
    """The folder of the Snakemake profile that `--profile` names: a shipped one, or the user's."""
    shipped = workflow_root() / "workflow" / "profiles"
    folder = shipped / name if name in SHIPPED else user_path(name)
    if not any(folder.glob("*.yaml")):
        raise InputError(
            f"--profile: {name!r} is neither 'slurm' nor 'local' nor a folder with a config.yaml"
        )
    return folder.resolve()


def _check_slurm(out: Path) -> None:
    """Raise an `InputError` if SLURM is missing, or its jobs could not use our paths."""
    if not shutil.which("sbatch"):
        raise InputError("--profile: there is no `sbatch` here; run this on a cluster's login node")
    if unsafe := [character for character in UNSAFE_ON_SLURM if character in str(out)]:
        raise InputError(f"--out: SLURM jobs cannot use a path with {unsafe[0]} in it: {out}")
    if shlex.quote(sys.executable) != sys.executable:
        raise InputError(
            f"--profile: SLURM jobs cannot start {sys.executable}; install datafree in a folder"
            " without spaces or quotes"
        )


def _parse(arguments: list[str], profile: Path | None) -> tuple[Any, Namespace]:
    """Snakemake's parser and the options that it reads from a command line and a profile."""
    from snakemake.cli import parse_args

    # Snakemake names its profiles here, and complains of a bad one under its whole usage.
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            # "none" overrides $SNAKEMAKE_PROFILE.
            return parse_args([*arguments, "--profile", str(profile or "none")])
        except (Exception, SystemExit) as error:
            # argparse exits with status 2, after printing the cause.
            cause = said.getvalue().rpartition("error: ")[2] if error.args == (2,) else error
            raise InputError(f"--profile: {profile}: {str(cause).strip()}") from None


def _take_from_profile(options: Namespace, asked: Namespace, profile: Path) -> None:
    """Copy to `options` the settings of a Snakemake profile that say where and how jobs run.

    `asked` has the options as the profile sets them. Its other settings could let an old result
    pass as current, so they are ignored, with a warning that names them.
    """
    if asked.dryrun:
        raise InputError(f"--profile: {profile}: dry-run: a datafree command always runs its jobs")
    plugin = f"{asked.executor}_".replace("-", "_")
    ignored = []
    for name, value in vars(asked).items():
        if name in HEEDED or name.startswith(plugin):
            setattr(options, name, value)
        elif value != getattr(options, name):
            ignored.append(name.replace("_", "-"))
    if ignored:
        print(f"datafree: not taken from the profile: {', '.join(ignored)}", file=sys.stderr)


def snakemake_options(
    arguments: list[str], profile: Path | None, out: Path
) -> tuple[Any, Namespace]:
    """Snakemake's parser and its options, from our `arguments` and what a profile may add."""
    parser, options = _parse(arguments, None)
    if profile:
        _take_from_profile(options, _parse(arguments, profile)[1], profile)
    if options.cores is None and options.jobs is None:
        options.cores = available_cores()
    if options.executor == "slurm":
        _check_slurm(out)
    return parser, options


INTERRUPTED = "datafree: interrupted; the same command goes on from here"


def launch(
    snakefile: str,
    config: Mapping[str, object],
    out: OutputFolder,
    cores: int | None = None,
    profile: str | None = None,
) -> ExitStatus:
    """Run the default target of one of the bundled workflows, inside the output folder.

    Args:
        snakefile: Its path, from the top of a checkout.
        config: Its configuration, as JSON. The key `task` tells the rules that a command runs them.
        out: The output folder.
        cores: How many to use, if not the profile's number or else all.
        profile: The name of a shipped profile, or the folder of another.
    """
    from snakemake.cli import args_to_api

    root = workflow_root()
    request = json.dumps(config)
    # Named by content, so that a later run cannot change what an earlier run's jobs read.
    request_file = out.work / "requests" / f"{digest(request.encode())}.json"

    arguments = ["--snakefile", str(root / snakefile), "--directory", str(out.path)]
    arguments += ["--workflow-profile", str(root / "workflow" / "profiles" / "default")]
    arguments += ["--configfile", str(request_file)]
    arguments += ["--cores", str(cores)] if cores else []
    parser, options = snakemake_options(
        arguments, find_profile(profile) if profile else None, out.path
    )

    with (
        out.workflow_run(),
        contextlib.chdir(out.path),
        # The one folder that a cluster's nodes are sure to see too.
        writable_cache(out.path / RECORDS / "cache"),
        cancelling_jobs(),
        contextlib.suppress(KeyboardInterrupt),
    ):
        write_text(request_file, request)
        forget_failures(out.work)
        if args_to_api(options, parser):
            return ExitStatus.DONE
    if interrupted.is_set():
        print(INTERRUPTED, file=sys.stderr)
    causes = {found.status for found in distinct_failures(out.work)}
    return ExitStatus.BAD_INPUT if ExitStatus.BAD_INPUT in causes else ExitStatus.FAILED
