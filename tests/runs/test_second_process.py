"""The second process, which compiles kernels ahead of a first study or writes its results."""

import os
import subprocess
import sys
from functools import partial

import psutil
import pytest

import datafree
from datafree.preparation import warm_up
from datafree.study.experiments import study_from
from datafree.support.process import second_process

STUDY = {
    "model": "a * exp(-b * x)",
    "inputs": {"x": {"range": [1, 3]}},
    "points": 12,
    "parameters": {"a": "1.000(40)", "b": "2.000(30)"},
}


def test_the_kernels_compiled_ahead_are_those_that_a_study_calls():
    datafree.infer(STUDY, cores=1)
    for kernel, signature in warm_up.signatures().items():
        assert signature in kernel.signatures


@pytest.mark.parametrize(
    ("changes", "cores", "is_cached", "helpers"),
    [({}, 2, False, 1), ({}, 1, False, 0), ({}, 2, True, 0), ({"family": "poisson"}, 2, False, 0)],
)
def test_only_a_first_study_with_designs_and_a_spare_core_gets_help_which_ends_with_it(
    monkeypatch, changes, cores, is_cached, helpers
):
    monkeypatch.setattr(warm_up, "_is_cached", lambda kernel: is_cached)
    specs = study_from(STUDY | {"model": "a + b * x"} | changes).experiments.values()
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), warm_up.compiling_ahead(specs, cores):
        started = set(psutil.Process().children()) - before
        raise KeyboardInterrupt
    assert len(started) == helpers
    assert not any(process.is_running() for process in started)


def test_work_that_fails_in_the_second_process_raises_its_error_here(tmp_path):
    with second_process("os:getpid") as hand_over, pytest.raises(FileExistsError):
        hand_over(partial(os.mkdir, tmp_path))()


def test_with_a_spare_core_the_command_has_its_report_drawn_elsewhere(tmp_path):
    (tmp_path / "study.yaml").write_text(str(STUDY))
    script = "import sys, datafree.cli; datafree.cli.main(); sys.exit('matplotlib' in sys.modules)"
    command = [sys.executable, "-c", script, "run", "study.yaml", "--out", "out", "--cores", "2"]
    for _ in range(2):  # The second run must know the first one's files as its own.
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        assert done.stdout.startswith(b"Verdict: consistent")
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text()
    assert datafree.load(tmp_path / "out").samples.equals(datafree.infer(STUDY, cores=1).samples)
