"""Jobs that fork from a loaded process end as they would by themselves."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers.tiny_study import wait_until

from datafree.runs.job import SERVER_VARIABLE, read_failure
from datafree.runs.server import serving

STEP = """\
import os, signal, sys
from datafree import InputError

def preload():
    import numba

def run(settings, mark_file):
    mark_file.write_text(str("numba" in sys.modules))
    if settings == "refuse":
        raise InputError("study.yaml: no")
    if settings == "die":
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "a_step.py").write_text(STEP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        with serving("a_step:preload", folder / "server.log"):
            wait_until(Path(os.environ[SERVER_VARIABLE]).exists)
            yield
    assert not [child for child in psutil.Process().children() if "server" in str(child.cmdline())]


def job(folder, settings, **variables):
    files = json.dumps({"mark_file": str(folder / "mark")})
    command = [
        sys.executable,
        "-m",
        "datafree.runs.job",
        "a_step:run@0",
        json.dumps(settings),
        files,
    ]
    with (folder / "job.log").open("w") as log:
        return subprocess.call([*command, log.name], stdout=log, env=os.environ | variables)


@pytest.mark.parametrize(("settings", "status"), [("work", 0), ("refuse", 2), ("die", 1)])
def test_a_served_job_has_its_own_log_status_and_cause(served, tmp_path, settings, status):
    assert job(tmp_path, settings) == status
    assert (tmp_path / "mark").read_text() == "True"
    assert (tmp_path / "job.log").read_text().startswith(f'a_step:run@0\n"{settings}"')
    cause = read_failure(tmp_path / "job.log")
    assert (cause.status if cause else 0) == status


def test_a_job_that_finds_no_server_runs_by_itself(served, tmp_path):
    assert job(tmp_path, "work", **{SERVER_VARIABLE: str(tmp_path / "gone")}) == 0
    assert (tmp_path / "mark").read_text() == "False"
