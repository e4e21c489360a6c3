"""A small `datafree run` whose model can be made to wait or fail inside one chain."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from datafree.run_task import run_task
from datafree.study.experiments import read_study

CHAINS = 3
AS_JOBS = ("--profile", "local")
TITLE = "{wildcards} \"double\" 'single' $HOME `date` \\n σ"
STUDY = {
    "title": TITLE,
    "model": {"python": "line.py:line"},
    "inputs": {"x": {"values": [1, 2, 3, 5, 6, 8, 9, 10]}},
    "parameters": {
        "slope": {"value": "2.0000", "standard_error": 0.0330},
        "offset": {"value": "1.0000", "standard_error": 0.2087},
    },
    "chains": CHAINS,
    "steps": 200,
}
# A job's arguments name its log. While `trap/<chain>` exists, that chain does what it says.
MODEL = """\
import os
import signal
import sys
import time
from pathlib import Path

import numpy


def full_disk(*_, **__):
    raise OSError("no space left on device")


for trap in Path(__file__).with_name("trap").glob("[0-9]"):
    if f"work/logs/study/chains/{trap.name}.log" in sys.argv:
        if trap.read_text() == "raise":
            numpy.savez = full_disk
            break
        if trap.read_text() == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        trap.with_name("caught").write_text(f"{os.getpid()} {os.environ.get('SLURM_JOB_ID')}.")
        for _ in range(12_000):  # Not for ever, if the test itself is killed.
            if not (trap.exists() or trap.with_name(f"hold-{os.getpid()}").exists()):
                break
            time.sleep(0.05)


def line(x, slope, offset):
    return offset + slope * x
"""
# Only so that a test that is broken ends.
PATIENCE_S = 600


def task_of(path):
    """The task that `datafree run --profile` makes of a study file."""
    return run_task(read_study(path), path=path, as_jobs=True)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, process=None):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def heed_ctrl_c():
    """Tests that a shell starts in the background would pass on that it is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Run:
    def __init__(self, folder: Path, out: Path | None = None):
        self.folder, self.out = folder, out or folder / "out"
        self.study, self.traps = folder / "study.yaml", folder / "trap"

    def write_study(self):
        self.traps.mkdir(parents=True)
        (self.folder / "line.py").write_text(MODEL)
        self.study.write_text(json.dumps(STUDY))

    def start(self, *options, **variables):
        command = [sys.executable, "-m", "datafree", "run", self.study, "--out", self.out, *options]
        pipe = subprocess.PIPE
        environment = os.environ | variables
        return subprocess.Popen(
            command,
            stdout=pipe,
            stderr=pipe,
            text=True,
            process_group=0,
            preexec_fn=heed_ctrl_c,
            env=environment,
        )

    def complete(self, *options, **variables):
        with self.start(*options, **variables) as process:
            output = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def caught(self, process):
        """Wait for a chain to enter its trap. Returns its process's and its SLURM job's ids."""
        note = self.traps / "caught"
        wait_until(lambda: note.exists() and note.read_text().endswith("."), process)
        pid, job = note.read_text()[:-1].split()
        note.unlink()
        return int(pid), job

    def chain(self, index):
        return self.out / "work" / "study" / "chains" / f"{index}.npz"

    def numbers(self):
        """Every byte of the chains' arrays and of the results."""
        found = {name: (self.out / name).read_bytes() for name in ("posterior.json", "samples.csv")}
        for index in range(CHAINS):
            with np.load(self.chain(index)) as arrays:
                found |= {f"{index}/{name}": array.tobytes() for name, array in arrays.items()}
        return found
