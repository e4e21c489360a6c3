"""Routines are compiled once, and again when the code that they inline changes."""

import subprocess
import sys

ROUTINE = """\
import numba
from helper import constant
from datafree.models.routines.linking import ARRAY, routine
import numpy as np

@routine(ARRAY)
def fill(out):
    out[0] = constant()

out = np.zeros(1)
numba.njit(lambda out: fill(out.ctypes))(out)
print(out[0])
"""
HELPER = "import numba\n@numba.njit\ndef constant(): return {}\n"


def test_an_edit_to_a_neighbouring_file_reaches_a_cached_routine(tmp_path):
    (tmp_path / "main.py").write_text(ROUTINE)
    for constant in (1.0, 2.0):
        (tmp_path / "helper.py").write_text(HELPER.format(constant))
        command = [sys.executable, "-B", tmp_path / "main.py"]
        assert float(subprocess.check_output(command)) == constant
