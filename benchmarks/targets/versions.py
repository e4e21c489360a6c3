"""This checkout and the first release, each with its own interpreter and cache of kernels."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
RELEASE_COMMIT = "8dd6fd9"


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float


class Inference(NamedTuple):
    """What `timed_inference.py` prints for a study."""

    wall_s: float
    cpu_s: float
    verdict: str  # or `refused`, `failed`, or `stopped` at the time limit
    effective_size: float | None
    mean: list[float] | None
    sd: list[float] | None


def _cpu_of_children_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


@dataclass(frozen=True)
class Version:
    python: Path
    checkout: Path
    cache: Path

    def _run(self, *arguments: Any, given: str = "") -> str:
        variables = {
            "PYTHONPATH": str(self.checkout / "src"),
            "DATAFREE_CACHE": str(self.cache),
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [self.python, *map(str, arguments)]
        done = subprocess.run(
            command, input=given, env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"failed: {command}\n{done.stderr}")
        return done.stdout

    def cost(self, *arguments: Any) -> Cost:
        """Of the interpreter with these arguments, and of every process that it waits for."""
        cpu_before_s = _cpu_of_children_s()
        started = time.perf_counter()
        self._run(*arguments)
        return Cost(time.perf_counter() - started, _cpu_of_children_s() - cpu_before_s)

    def command(self, *arguments: Any) -> Cost:
        return self.cost("-m", "datafree", *arguments, "--cores", 2)

    def infer(self, studies: list[Any], limit_s: float | None = None) -> list[Inference]:
        """Each study in turn, in one process. A limit is in CPU seconds, and spares the first."""
        script = Path(__file__).with_name("timed_inference.py")
        limit = [limit_s] if limit_s else []
        printed = self._run("-P", script, *limit, given=json.dumps(studies))
        return [Inference(**json.loads(line)) for line in printed.splitlines()]


def current(cache: Path) -> Version:
    version = Version(Path(sys.executable), ROOT, cache)
    version.cost("-m", "compileall", "-q", ROOT / "src")
    return version


def release(folder: Path, cache: Path) -> Version:
    """The release, from git's history. `folder` keeps it and its pinned libraries for next time."""
    version = Version(folder / ".venv" / "bin" / "python", folder, cache)
    if not version.python.with_name("datafree").exists():
        print(f"Installing the release in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run([sys.executable, "-m", "venv", folder / ".venv"], check=True)
        pins = folder / "envs" / "constraints.txt"
        version.cost("-m", "pip", "install", "--constraint", pins, "--editable", folder)
        version.cost("-m", "compileall", "-q", folder / "src")
    return version
