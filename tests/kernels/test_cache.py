"""The cache of compiled kernels: never stale, never trusted when damaged, and safe to share."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from datafree.support.provenance import PACKAGE

pytestmark = pytest.mark.slow

HEADER = "import numpy as np\nfrom datafree.kernels.jit import entry, kernel, allocation_free\n"
OUTER = f"""{HEADER}from datafree.kernels.inner import inner
@entry
def outer(x): return inner(x)
"""
CALL = "from datafree.kernels.outer import outer; print(outer(1), len(outer.stats.cache_hits))"


class Scratch:
    """A copy of the package with two more kernels, and a cache of its own."""

    def __init__(self, folder):
        ignore = shutil.ignore_patterns("__pycache__")
        self.kernels = shutil.copytree(PACKAGE, folder / "datafree", ignore=ignore) / "kernels"
        self.cache = folder / "cache"
        self.variables = {"PYTHONPATH": str(folder), "DATAFREE_CACHE": str(self.cache)}
        (self.kernels / "outer.py").write_text(OUTER)
        self.set_inner("x + 1")

    def set_inner(self, formula):
        (self.kernels / "inner.py").write_text(f"{HEADER}@kernel\ndef inner(x): return {formula}\n")

    def start(self, script):
        command = [sys.executable, "-c", script]
        environment = os.environ | self.variables
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, script=CALL):
        return self.start(script).communicate()[0].split()


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


def test_an_edit_to_a_kernel_reaches_its_cached_caller_in_another_file(scratch):
    assert scratch.run() == ["2", "0"]
    scratch.set_inner("x + 22")
    assert scratch.run() == ["23", "0"]


def test_of_two_processes_one_compiles_and_the_other_loads(scratch):
    both = [scratch.start(CALL), scratch.start(CALL)]
    assert sorted(process.communicate()[0] for process in both) == ["2 0\n", "2 1\n"]


def test_a_damaged_cache_heals(scratch):
    script = f"""{CALL}
import numpy as np
from datafree.models.compiled import CompiledModel
model = CompiledModel.from_statements(1, 1, ["f = p0 * x0"], ["f = p0 * x0", "d0 = x0"])
print(model.values(np.array([[3.0]]), np.array([[2.0]])).item())
"""
    assert scratch.run(script) == ["2", "0", "6.0"]
    for path in scratch.cache.rglob("*"):
        if path.is_file():
            os.truncate(path, path.stat().st_size // 2)
    assert scratch.run(script) == ["2", "0", "6.0"]
    assert scratch.run(script) == ["2", "1", "6.0"]


def test_kernels_are_kept_even_if_their_usual_folder_cannot_be_made(scratch, tmp_path):
    scratch.cache.write_text("a file")
    scratch.variables["TMPDIR"] = str(tmp_path)
    assert [scratch.run(), scratch.run()] == [["2", "0"], ["2", "1"]]


def test_other_threads_go_on_while_a_kernel_runs(scratch):
    (scratch.kernels / "outer.py").write_text(f"""{HEADER}
@entry
def outer(marks):
    marks[0] = 1
    for step in range(10**9):
        marks[2 + step % 2] = np.random.random()
        if marks[1]:
            break
    return step < 10**9 - 1
""")
    script = """
import time, numpy as np
from concurrent.futures import ThreadPoolExecutor
from datafree.kernels.outer import outer
marks = np.zeros(4)
answered = ThreadPoolExecutor().submit(outer, marks)
while not (marks[0] or answered.done()):
    time.sleep(0.01)
marks[1] = 1
print(answered.result())
"""
    assert scratch.run(script) == ["True"]


def test_a_study_gives_the_same_numbers_whether_its_kernels_are_compiled_or_loaded(scratch):
    script = """
import hashlib, datafree
parameters = {"a": {"value": 1, "sd": "0.25"}, "b": {"value": 2, "sd": "0.11"}}
study = {"model": "a * exp(-b * x)", "inputs": {"x": {"range": [1, 3]}}}
study |= {"noise": "multiplicative", "points": 12, "parameters": parameters}
print(hashlib.sha256(datafree.infer(study).samples.to_numpy().tobytes()).hexdigest())
"""
    [compiled] = scratch.run(script)
    assert scratch.run(script) == [compiled]


def test_no_kernel_takes_a_power_whose_rounding_depends_on_what_was_compiled_before():
    """See `elementary.square`. Python works out a literal's power before numba sees it."""
    powers = [
        f"{path.name}: {ast.unparse(node)}"
        for path in (PACKAGE / "kernels").glob("*.py")
        for function in ast.parse(path.read_text()).body
        if isinstance(function, ast.FunctionDef) and function.decorator_list
        for node in ast.walk(function)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
        if not isinstance(node.left, ast.Constant)
    ]
    assert powers == []
