"""The time of the paper's whole workflow, and of as many jobs that only import NumPy and numba."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import ROOT

FLOOR = """
rule all:
    input: expand("{{job}}.done", job=range({jobs}))
rule job:
    output: touch("{{job}}.done")
    shell: {command!r}
"""


def _seconds(folder: str, *arguments: object) -> float:
    """The wall time of Snakemake in an empty folder."""
    command = [sys.executable, "-m", "snakemake", "--directory", folder, *map(str, arguments)]
    command += ["--workflow-profile", str(ROOT / "workflow/profiles/default")]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started


def paper(cores: int, chains: int | None = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        overlay = Path(folder, "overlay.json")
        overlay.write_text(json.dumps({"outer": {"chains": chains} if chains else {}}))
        options = ["--snakefile", ROOT / "Snakefile", "--cores", cores, "--configfile", overlay]
        return _seconds(folder, *options)


def floor(cores: int, jobs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        snakefile = Path(folder, "Snakefile")
        command = f"{shlex.quote(sys.executable)} -c 'import numpy, numba'"
        snakefile.write_text(FLOOR.format(jobs=jobs, command=command))
        return _seconds(folder, "--snakefile", snakefile, "--cores", cores)
