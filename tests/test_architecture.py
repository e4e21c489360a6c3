"""The packages import each other one way, and the tests need nothing from the benchmarks."""

import ast
import re
from pathlib import Path

import pytest

from datafree.support.provenance import PACKAGE

# Each may import only those before it.
ORDER = ["support", "study", "kernels", "models", "runs", "experiment", "posterior", "inference"]
ORDER += ["plotting", "fits", "preparation", "results", "combine", "dose_response", "kinetics"]
ORDER += ["reproductions", "page"]
TREES = {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
TESTS = Path(__file__).parent
BENCHMARKS = TESTS.with_name("benchmarks")


def imported_packages(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if top == "datafree":
                    yield rest[0] if rest else top


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_imports_run_one_way(package):
    allowed = set(ORDER[: ORDER.index(package) + 1])
    allowed |= {"api", "run_task"} if package == "page" else set()  # It is a way in, as they are.
    beyond = {
        str(path.relative_to(PACKAGE)): set(imported_packages(tree)) - allowed
        for path, tree in TREES.items()
        if path.is_relative_to(PACKAGE / package)
    }
    assert not {path: names for path, names in beyond.items() if names}


def test_no_test_imports_or_runs_a_benchmark():
    """What both need is in tests/helpers/, where benchmarks/__init__.py leads."""
    modules = {path.stem for path in BENCHMARKS.iterdir()} - {"__init__", "__pycache__"}
    # To run a benchmark, or to put it on the path, a test would have to name the folder.
    use = re.compile(rf"\bbenchmarks\b|^ *(from|import) ({'|'.join(modules)})\b", re.MULTILINE)
    others = set(TESTS.rglob("*.py")) - {Path(__file__)}
    assert not [path for path in others if use.search(path.read_text(encoding="utf-8"))]


def test_the_benchmarks_are_not_on_the_tests_path(pytestconfig):
    assert pytestconfig.getini("pythonpath") == [TESTS]


def test_the_folders_of_tests_are_packages_of_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    strays = {folder for folder in folders if not (PACKAGE / folder / "__init__.py").is_file()}
    assert strays == {Path("docs"), Path("slurm")}
