"""The packages import each other one way."""

import ast

import pytest

from datafree.support.provenance import PACKAGE

# Each may import only those before it.
ORDER = ["support", "study", "kernels", "models", "experiment", "runs", "results", "inference"]
ORDER += ["combine", "kinetics", "reproductions"]
TREES = {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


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
    beyond = {
        str(path.relative_to(PACKAGE)): set(imported_packages(tree)) - allowed
        for path, tree in TREES.items()
        if path.is_relative_to(PACKAGE / package)
    }
    assert not {path: names for path, names in beyond.items() if names}
