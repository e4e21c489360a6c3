"""The paper's whole workflow, beside as many jobs that only import numpy and numba."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SNAKEMAKE = [
    sys.executable,
    "-m",
    "snakemake",
    "--workflow-profile",
    ROOT / "workflow/profiles/default",
]
FLOOR = """
rule all:
    input: expand("{{job}}.done", job=range({jobs}))
rule job:
    output: touch("{{job}}.done")
    shell: {command!r}
"""


class Run(NamedTuple):
    seconds: float
    largest_process_mb: float
    by_step: dict[str, list[float]]  # each job's seconds of CPU


def _run(folder: Path, *arguments: Any, cache: Path | None = None) -> Run:
    environment = os.environ | ({"DATAFREE_CACHE": str(cache)} if cache else {})
    started = time.perf_counter()
    with (folder / "output.txt").open("w") as output:
        command = [*SNAKEMAKE, "--directory", folder, *map(str, arguments)]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise RuntimeError((folder / "output.txt").read_text())
    by_step = defaultdict(list)
    for log in folder.glob("results/work/logs/**/*.log"):
        text = log.read_text()
        step = text.partition("@")[0].split(".")
        name = "figure" if "figures" in step else step[-1]
        if costs := re.findall(r"([\d.]+) s of CPU", text):  # The server's log has none.
            by_step[name].append(float(costs[-1]))
    return Run(seconds, usage.ru_maxrss / 1024, dict(by_step))


def paper(cores: int, chains: int | None = None, compiled: bool = True) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        overlay = folder / "overlay.json"
        overlay.write_text(json.dumps({"outer": {"chains": chains} if chains else {}}))
        options = ["--snakefile", ROOT / "Snakefile", "--cores", cores, "--configfile", overlay]
        return _run(folder, *options, cache=None if compiled else folder / "kernels")


def floor(cores: int, jobs: int) -> Run:
    with tempfile.TemporaryDirectory() as name:
        snakefile = Path(name, "Snakefile")
        command = f"{shlex.quote(sys.executable)} -c 'import numpy, numba'"
        snakefile.write_text(FLOOR.format(jobs=jobs, command=command))
        return _run(Path(name), "--snakefile", snakefile, "--cores", cores)
