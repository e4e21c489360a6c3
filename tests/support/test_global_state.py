"""The library in a user's process: what it leaves alone, and how it ends."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import warnings
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numba
import numpy as np
import psutil
import pytest
from helpers.tiny_study import has_ended, wait_until

import datafree
from datafree.runs.folder import OutputFolder
from datafree.support.files import write_text
from datafree.support.global_state import preserve_global_state

Pair = namedtuple("Pair", "first second")
RATES = "reaction,k_factor\nH + O2 <=> O + OH,1.2\n"
CONDITIONS = {
    **{"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"},
    **{"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"},
    "samples": 20,
}
# In a process of its own, since libraries do most of their meddling as they load.
VISIT = """
import logging, multiprocessing, os, random, signal, sys, warnings
import numpy as np

def state():
    return {
        "errors": np.geterr(),
        "random": (np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()),
        "filters": list(warnings.filters),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "start": multiprocessing.get_start_method(allow_none=True),
        "hook": sys.unraisablehook,
        "logging": (logging.root.level, list(logging.root.handlers)),
    }

np.seterr(all="raise")
before = state()
import datafree
result = datafree.infer(
    {
        "model": lambda x, a, b: a * np.exp(-b * x),
        "inputs": {"x": {"values": [1, 2, 3, 5, 6, 8, 9, 10]}},
        "parameters": {"a": "2.000(55)", "b": "0.2000(85)"},
    },
    cores=1,
)
assert result.predict(x=1e4).iloc[0, 1] == 0
with datafree.support.global_state.preserve_global_state():
    from datafree.models.surrogate import build_surrogate
    build_surrogate(lambda x: x[:, 0], np.zeros(1), np.ones(1), 1)
print([name for name, now in state().items() if now != before[name]])
"""
WORKERS = """
import os, sys, time
from pathlib import Path
from datafree.support.parallel import map_on_cores

def work(folder):
    Path(folder, str(os.getpid())).touch()
    time.sleep(900)

map_on_cores(work, [sys.argv[1]] * 2, 2, 900, "")
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    # The kernels' cache stays where it is.
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield tmp_path
    assert not any(Path().iterdir())


def test_a_strict_callers_process_is_left_as_it_was():
    visit = subprocess.run([sys.executable, "-c", VISIT], capture_output=True, text=True)
    assert visit.stdout == "[]\n", visit.stderr


def test_rates_and_bands_go_to_the_home_folder_and_leave_matplotlib_alone(home):
    (home / "rates.csv").write_text(RATES)
    with matplotlib.rc_context({"font.size": 20}), np.errstate(all="raise"):
        before = dict(matplotlib.rcParams.copy())
        datafree.infer_rates("~/rates.csv", "2 sigma").save("~/rates")
        bands = datafree.propagate("~/rates", CONDITIONS, cores=1)
        bands.plot()
        bands.save("~/bands")
        assert dict(matplotlib.rcParams.copy()) == before
    assert (home / "bands" / "report.html").exists()


def test_a_study_may_name_files_in_the_home_folder(home):
    (home / "line.py").write_text("def f(x, a): return a * x")
    (home / "bars.csv").write_text("x,y,error\n1,2,0.1\n2,4,0\n")
    (home / "here.yaml").write_text("experiments: {one: ~/one.yaml}")
    (home / "one.yaml").write_text(
        "model: {python: '~/line.py:f'}\nparameters: {a: {guess: 2}}\n"
        "error_bars: {file: ~/bars.csv, describe: data, coverage: 1 sigma}"
    )
    with pytest.raises(datafree.InputError, match=r"bars\.csv: row 3.*must be positive"):
        datafree.infer("~/here.yaml")


def test_two_threads_each_keep_the_receipts_of_their_own_folder(tmp_path):
    both = threading.Barrier(2, timeout=60)

    def save(name):
        with OutputFolder(tmp_path / name, "run", ["result.txt"]).local_run() as folder:
            both.wait()
            write_text(folder / "result.txt", name)
            both.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(save, "ab"))
        list(pool.map(save, "ab"))
    assert [(tmp_path / name / "result.txt").read_text() for name in "ab"] == ["a", "b"]


def test_calls_that_overlap_restore_the_filters_once_both_have_ended():
    before = list(warnings.filters)
    first, second = preserve_global_state(), preserve_global_state()
    with ThreadPoolExecutor(1) as other:
        with first:
            warnings.filterwarnings("ignore", "a library's own")
            other.submit(second.__enter__).result()
        other.submit(second.__exit__, None, None, None).result()
    assert warnings.filters == before


def test_ctrl_c_within_a_kernel_is_a_keyboard_interrupt():
    interrupt = getattr(ctypes.CDLL(None), "raise")
    interrupt.argtypes, number = [ctypes.c_int], int(signal.SIGINT)

    @numba.njit
    def kernel(x):
        interrupt(number)
        return Pair(x.copy(), x.copy())

    with pytest.raises(KeyboardInterrupt), preserve_global_state():
        kernel(np.zeros(1))


def test_workers_end_when_their_parent_is_killed(tmp_path):
    command = [sys.executable, "-c", WORKERS, tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2, parent)
            children = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    wait_until(lambda: all(has_ended(child.pid) for child in children))
