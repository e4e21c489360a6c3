"""docs/code-map.md names what exists, and its changes work in a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from datafree.support.provenance import PACKAGE

X = np.arange(1.0, 13.0)
ROWS = np.column_stack([np.ones(len(X)), X])
LINE_COVARIANCE = 0.01 * np.linalg.inv(ROWS.T @ ROWS)
PAGE = (Path(__file__).parents[2] / "docs" / "code-map.md").read_text(encoding="utf-8")
INFER = """
import json, sys, datafree
try:
    print(json.dumps(datafree.infer(json.load(sys.stdin), cores=1).posterior))
except datafree.InputError as error:
    print(json.dumps(str(error)))
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A function that runs a study with the page's changes, and gives its result or refusal."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(PACKAGE, folder / "datafree")
    # The copy takes the package's own kernels, whose compiled code is kept by their path.
    (package / "kernels" / "__init__.py").write_text(f"__path__ = [{str(PACKAGE / 'kernels')!r}]")
    for name, change in re.findall(r"^--- (\S+)\n((?:[ +].*\n)+)", PAGE, re.MULTILINE):
        assert not name.startswith("kernels/")
        path, lines = package / name, change.splitlines(keepends=True)
        path.parent.mkdir(exist_ok=True)
        path.touch()
        source = path.read_text(encoding="utf-8")
        before = "".join(line[1:] for line in lines if line[0] == " ") or source
        assert source.count(before) == 1, f"{name} no longer has {before!r}"
        added = "".join(line[1:] for line in lines if line[0] == "+")
        path.write_text(source.replace(before, before + added), encoding="utf-8")

    def infer(study):
        command, variables = [sys.executable, "-c", INFER], os.environ | {"PYTHONPATH": str(folder)}
        return json.loads(
            subprocess.check_output(command, input=json.dumps(study), env=variables, text=True)
        )

    return infer


def study_of(covariance, values=(1.0, 1.0), **keys):
    columns = zip("ab", values, np.sqrt(np.diag(covariance)), strict=True)
    parameters = {
        name: {"value": f"{v:.4f}", "standard_error": f"{e:.4g}"} for name, v, e in columns
    }
    return {"model": "a + b * x", "points": len(X), "parameters": parameters} | keys


def log_log_study(name):
    """A complementary log-log fit at known values of the input `name`, and its covariance."""
    hazards = np.exp(ROWS @ [-2.0, 0.2])
    covariance = np.linalg.inv(ROWS.T * hazards**2 / np.expm1(hazards) @ ROWS)
    keys = {"model": f"a + b * {name}", "inputs": {name: {"values": list(X)}}}
    return study_of(covariance, (-2.0, 0.2), family="complementary log-log", **keys), covariance


def test_a_new_family(extended):
    study, covariance = log_log_study("x")
    result = extended(study)
    assert result["fit_covariance"] == pytest.approx(covariance, rel=1e-3)
    assert result["experiment"]["points"] == "12 subjects"


def test_a_new_kind_of_fit(extended):
    study, covariance = log_log_study("period")
    result = extended(study)
    assert result["fit_covariance"] == pytest.approx(covariance, rel=1e-3)
    assert result["experiment"]["points"] == "12 periods at risk"
    del study["points"]
    assert "points: is missing; count each subject's periods" in extended(study)


def test_a_new_kind_of_input(extended):
    inputs = {"x": {"range": [1, 12], "whole_numbers": True}}
    result = extended(study_of(LINE_COVARIANCE, inputs=inputs))
    assert set(np.ravel(result["data_sets"]["x"])) <= set(X)


def test_a_new_statistic(extended):
    mean_log = np.log(X).mean()
    inputs = {"x": {"range": [1, 12], "mean_log": f"{mean_log:.3f}"}}
    result = extended(study_of(LINE_COVARIANCE, inputs=inputs))
    assert np.log(result["data_sets"]["x"]).mean(axis=1) == pytest.approx(mean_log, abs=0.02)


def test_every_class_and_module_that_the_page_names_exists():
    prose = re.sub(r"```.*?```", "", PAGE, flags=re.DOTALL)
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    classes = set(re.findall(r"`([A-Z][a-z]\w+)`", prose))
    assert classes and classes <= set(re.findall(r"^class (\w+)", source, re.MULTILINE))
    packages = "|".join(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
    modules = re.findall(rf"`({packages})[./](?!json)(\w+)(?:\.py)?`", prose)
    assert modules and all((PACKAGE / package / f"{name}.py").exists() for package, name in modules)
