import shutil

import pytest
from helpers.tiny_study import AS_JOBS, Run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """An uninterrupted run of jobs on two cores. Tests that change it take a `copy`."""
    run = Run(tmp_path_factory.mktemp("runs") / "a \"b\" {c} $HOME 'd'")
    run.write_study()
    run.outcome = run.complete(*AS_JOBS, "--cores", "2")
    assert run.outcome.returncode == 0, run.outcome.stderr
    return run


@pytest.fixture
def copy(finished, tmp_path):
    shutil.copytree(finished.out, tmp_path / "out")
    return Run(finished.folder, tmp_path / "out")
