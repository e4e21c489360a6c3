"""Real runs of a tiny study: killed, crowded, failing, and on one core or two."""

import contextlib
import os
import signal

import numpy as np
import psutil
import pytest
from helpers.tiny_study import AS_JOBS, CHAINS, TITLE, Run, has_ended, wait_until

from datafree.cli import main
from datafree.support.files import read_json


@pytest.fixture
def trap(finished):
    def place(index, action):
        (finished.traps / str(index)).write_text(action)

    yield place
    for path in finished.traps.iterdir():
        path.unlink()


def test_progress_is_a_line_a_stage(finished):
    first, *lines = finished.outcome.stderr.splitlines()
    assert first == f"Jobs to run: {CHAINS + 6}"
    stages = {line.split()[2] for line in lines}
    assert stages == {
        *("request_study", "prepare", "chain", "pool"),
        *("publish_study", "report_study", "study"),
    }


def test_text_reaches_the_results_unchanged_with_their_provenance(finished):
    provenance = read_json(finished.out / "posterior.json")["provenance"]
    assert provenance["settings"]["title"] == TITLE
    assert provenance["settings"]["seed"] == 0
    assert provenance["libraries"]["numpy"] == np.__version__


def test_a_killed_run_on_one_core_resumes_to_the_two_core_numbers(finished, trap, tmp_path, capsys):
    run = Run(finished.folder, tmp_path / "out")
    for index in range(CHAINS):
        trap(index, "wait")
    with run.start(*AS_JOBS, "--cores", "1") as process:
        try:
            # Let one chain through, whichever comes first, and catch the next.
            first, _ = run.caught(process)
            command = psutil.Process(first).cmdline()
            [done] = (i for i in range(CHAINS) if f"work/logs/study/chains/{i}.log" in command)
            (run.traps / str(done)).unlink()
            orphan, _ = run.caught(process)

            assert main(["run", str(run.study), "--out", str(run.out)]) == 1
            assert f"another run is still working in {run.out}" in capsys.readouterr().err
            written = run.chain(done).stat().st_mtime_ns

            # Only the run is killed. Its job, which is held still, must end with it.
            trap(f"hold-{orphan}", "")
            process.kill()
            process.wait()
            wait_until(lambda: has_ended(orphan))
            assert not any(run.chain(i).exists() for i in range(CHAINS) if i != done)
            for path in run.traps.glob("[0-9]"):
                path.unlink()
            scrap = run.chain(0).with_name(".partial-0123abcd-1.npz")
            scrap.write_bytes(b"PK")

            resumed = run.complete(*AS_JOBS, "--cores", "1")
            assert resumed.returncode == 0, resumed.stderr
            assert run.chain(done).stat().st_mtime_ns == written
            assert run.numbers() == finished.numbers()
            assert not scrap.exists()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_failed_jobs_say_why_and_leave_no_stale_result(finished, copy, trap):
    for index, action in enumerate(["raise", "kill"]):
        copy.chain(index).unlink()
        trap(index, action)
    (copy.out / "work" / "study" / "pool.pickle").unlink()
    (copy.out / "report.html").unlink()

    failed = copy.complete(*AS_JOBS, "--cores", "2")

    logs = copy.out / "work" / "logs" / "study" / "chains"
    assert failed.returncode == 1
    causes = [line for line in failed.stderr.splitlines()[1:] if not line.startswith(" ")]
    assert len(causes) == 2, failed.stderr
    raised, killed = sorted(causes, key=lambda line: "1.log" in line)
    assert raised.endswith(f"chains/0.npz: no space left on device (see {logs / '0.log'})")
    assert killed == f"datafree: chain study 1 failed: killed by SIGKILL (see {logs / '1.log'})"
    for name in ("posterior.json", "samples.csv"):
        assert not (copy.out / name).exists()
        assert (copy.out / "work/previous" / name).read_bytes() == finished.numbers()[name]


def test_ctrl_c_stops_the_jobs_and_says_so_once(copy, trap):
    copy.chain(0).unlink()
    (copy.out / "work" / "study" / "pool.pickle").unlink()
    (copy.out / "report.html").unlink()
    trap(0, "wait")
    with copy.start(*AS_JOBS) as process:
        job, _ = copy.caught(process)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert process.returncode == 1
    assert said.splitlines()[1:] == ["datafree: interrupted; the same command goes on from here"]
    assert has_ended(job)
