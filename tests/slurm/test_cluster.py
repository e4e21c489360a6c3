"""The shipped profile on a real SLURM. `make test-slurm` starts one and runs this beside it."""

import os
import signal
import subprocess

import pytest
from helpers.tiny_study import AS_JOBS, Run

from datafree.support.provenance import workflow_root

pytestmark = pytest.mark.skipif(
    "DATAFREE_TEST_CLUSTER" not in os.environ, reason="needs the cluster of `make test-slurm`"
)

# The shipped intervals suit a shared cluster, and would only slow this one.
QUICK_POLLING = "slurm-init-seconds-before-status-checks: 1\nseconds-between-status-checks: 1\n"


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def test_a_cancelled_job_is_retried_and_the_numbers_are_the_local_ones(tmp_path):
    local = Run(tmp_path / "study")
    local.write_study()
    assert local.complete(*AS_JOBS, "--cores", "1").returncode == 0

    shipped = workflow_root() / "workflow" / "profiles" / "slurm" / "config.yaml"
    (tmp_path / "profile").mkdir()
    (tmp_path / "profile" / "config.yaml").write_text(shipped.read_text() + QUICK_POLLING)
    remote = Run(local.folder, tmp_path / "two words $HOME")
    trap = remote.traps / "1"
    trap.write_text("wait")

    with remote.start("--profile", tmp_path / "profile") as process:
        try:
            _, cancelled = remote.caught(process)
            slurm("scancel", cancelled)
            _, retried = remote.caught(process)
            trap.unlink()
            _, progress = process.communicate()
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    assert process.returncode == 0, progress
    assert "CANCELLED" in progress
    assert remote.numbers() == local.numbers()

    rows = slurm("squeue", "--noheader", "--states=all", "--format=%i,%T,%m")
    jobs = {job: (state, memory) for job, state, memory in (row.split(",") for row in rows)}
    # The problem, the chains together and twice, the pool and the report. The rest stayed local.
    assert sorted(state for state, _ in jobs.values()) == ["CANCELLED"] + 4 * ["COMPLETED"]
    assert jobs[cancelled][0] == "CANCELLED"
    assert int(jobs[retried][1].rstrip("M")) == 2 * int(jobs[cancelled][1].rstrip("M"))
