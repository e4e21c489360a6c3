"""Several experiments as Snakemake jobs."""

import json
import re
import subprocess
import sys
from pathlib import Path

from helpers.tiny_study import task_of

import datafree
from datafree.support.provenance import workflow_root


def line(slope):
    bars = {
        "a": {"value": 1, "standard_error": 0.21},
        "b": {"value": slope, "standard_error": 0.033},
    }
    inputs = {"x": {"values": [1, 2, 3, 5, 6, 8, 9, 10]}}
    return json.dumps({"model": "a + b * x", "inputs": inputs, "parameters": bars})


def python(*arguments):
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def planned():
    """The number of jobs of each rule that the study would now run."""
    Path("task.json").write_text(json.dumps(task_of(Path("study.yaml")).config()))
    table = python(
        *("snakemake", "study", "--dry-run", "--quiet", "rules", "--directory", "out"),
        *("--snakefile", workflow_root() / "workflow/rules/task.smk"),
        *("--configfile", Path("task.json").resolve()),
    )
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}


def test_jobs_give_the_same_numbers_and_rerun_only_the_changed_experiment():
    study = {"experiments": {"Müller {2001}": "first.yaml", "a/b": "second.yaml"}, "chains": 1}
    Path("study.yaml").write_text(json.dumps(study))
    Path("first.yaml").write_text(line("2.000"))
    Path("second.yaml").write_text(line("2.050"))
    python("datafree", "run", "study.yaml", "--out", "out", "--profile", "local")
    assert datafree.load("out").samples.equals(datafree.infer("study.yaml").samples)

    Path("second.yaml").write_text(line("2.060"))
    rules = ("request_study", "prepare", "chain", "pool", "combine")
    rules += ("publish_study", "report_study", "study")
    assert planned() == dict.fromkeys(rules, 1) | {"total": len(rules)}
