"""Start the bundled workflow in an output folder."""

import contextlib
import json
import sys
from typing import Any

from datafree.runs import failures, interrupts
from datafree.runs.folder import OutputFolder
from datafree.runs.profiles import find_profile, snakemake_options
from datafree.support.errors import ExitStatus
from datafree.support.files import RECORDS, digest, sparing_home, write_text
from datafree.support.provenance import workflow_root

INTERRUPTED = "datafree: interrupted; the same command goes on from here"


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
    from snakemake.cli import args_to_api

    root = workflow_root()
    request = json.dumps({**(overlay or {}), "task": task})
    # Named by content, so that a later run cannot change what an earlier run's jobs read.
    request_file = out.work / "requests" / f"{digest(request.encode())}.json"
    kind = task["kind"]
    snakefile = root / ("Snakefile" if kind == "paper" else f"workflow/rules/{kind}.smk")

    arguments = [kind, "--snakefile", str(snakefile), "--directory", str(out.path)]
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
        sparing_home(out.path / RECORDS / "cache"),
        interrupts.cancelling_jobs(),
        contextlib.suppress(KeyboardInterrupt),
    ):
        write_text(request_file, request)
        failures.forget_all(out.work)
        if args_to_api(options, parser):
            return ExitStatus.DONE
    if interrupts.requested.is_set():
        print(INTERRUPTED, file=sys.stderr)
    causes = {found.status for found in failures.distinct(out.work)}
    return ExitStatus.BAD_INPUT if ExitStatus.BAD_INPUT in causes else ExitStatus.FAILED
