"""Only what changed reruns. Dry runs ask Snakemake; fingerprints are what it goes by."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers.tiny_study import CHAINS, STUDY, task_of

from datafree.runs.fingerprint import dependencies
from datafree.support.provenance import PACKAGE, workflow_root

FAN_IN = {"pool": 1, "publish_study": 1, "report_study": 1, "study": 1}
FROM_PREPARE = {"prepare": 1, "chain": CHAINS} | FAN_IN


@pytest.fixture
def package(tmp_path):
    """A copy of the package, to edit."""
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PACKAGE, tmp_path / "src" / "datafree", ignore=ignore)


def python(*arguments, package=PACKAGE, **variables):
    environment = os.environ | {"PYTHONPATH": str(package.parent)} | variables
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def planned(run, package=PACKAGE, **changes):
    """The number of jobs of each rule that the study with these changes would run."""
    original = run.study.read_bytes()
    try:
        run.study.write_text(json.dumps(STUDY | changes))
        task = task_of(run.study)
    finally:
        run.study.write_bytes(original)
    request = run.out.with_name("request.json")
    request.write_text(json.dumps(task.config()))
    table = python(
        *("-m", "snakemake", "study", "--dry-run", "--quiet", "rules"),
        *("--snakefile", workflow_root() / "workflow/rules/task.smk"),
        *("--directory", run.out, "--configfile", request),
        package=package,
    )
    rows = re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)
    return {rule: int(count) for rule, count in rows if rule != "total"}


def append(path, text):
    path.write_text(path.read_text() + text)


def test_more_chains_run_only_the_new_ones(copy):
    assert planned(copy, chains=CHAINS + 10) == {"chain": 10} | FAN_IN


@pytest.mark.parametrize("change", [{"title": "new"}, {"pooling": "logarithmic"}])
def test_a_new_title_or_pooling_reruns_no_chain(copy, change):
    assert planned(copy, **change) == FAN_IN


def test_a_new_seed_reruns_everything(copy):
    assert planned(copy, seed=1) == {"request_study": 1} | FROM_PREPARE


def test_results_without_snakemakes_records_are_not_trusted(copy):
    shutil.rmtree(copy.out / ".snakemake")
    assert planned(copy) == {"request_study": 1} | FROM_PREPARE


def test_editing_a_figure_reruns_only_the_report(copy, package):
    append(package / "results" / "study_figures.py", "EDITED = True\n")
    assert planned(copy, package) == {"report_study": 1, "study": 1}


def test_editing_a_kernel_reruns_the_chains(copy, package):
    append(package / "kernels" / "elementary.py", "EDITED = True\n")
    assert planned(copy, package) == FROM_PREPARE


def test_editing_a_models_helper_changes_the_task(tmp_path):
    (tmp_path / "line.py").write_text("from runs_helper import line\n")
    (tmp_path / "runs_helper.py").write_text("def line(x, m, c): return c + m * x\n")
    (tmp_path / "study.yaml").write_text(json.dumps(STUDY))

    def task():
        return task_of(tmp_path / "study.yaml").config()

    before = task()
    assert task() == before
    append(tmp_path / "runs_helper.py", "EDITED = True\n")
    assert task() != before


@pytest.mark.parametrize(
    "step",
    [
        "steps:prepare",
        "steps:chain",
        "combine.steps:prepare",
        "combine.steps:chain",
        *(
            f"reproductions.paper.steps:{name}"
            for name in ("data", "reference", "request", "surrogate")
        ),
        "reproductions.slides.steps:data",
        "reproductions.hydrogen.steps:rates",
        "reproductions.hydrogen.steps:simulate",
    ],
)
def test_no_step_before_the_pool_depends_on_a_figure(step):
    names = {path.name for path in dependencies(f"datafree.{step}")}
    assert not names & {"figures.py", "report.py", "paper.html", "slides.html", "hydrogen.html"}


@pytest.mark.parametrize("step", ["datafree.preparation.prepare", "datafree.inference.chain"])
def test_a_fingerprint_covers_every_module_that_a_step_imports(step):
    names = [
        name.split(".") for name in python("-c", f"import sys, {step}; print(*sys.modules)").split()
    ]
    files = {
        PACKAGE.joinpath(*rest).with_suffix(".py") for top, *rest in names if top == "datafree"
    }
    imported = {file for file in files if file.is_file()}
    assert PACKAGE / "kernels" / "jit.py" in imported
    # The package's `__init__` names its exception, whether or not a step uses it.
    assert imported - {PACKAGE / "support" / "errors.py"} <= set(dependencies(step))


def test_a_curves_chain_does_not_import_the_reader_of_studies():
    modules = "datafree.inference.chain, datafree.fits.curve.sampler, datafree.fits.paper.sampler"
    assert "pydantic" not in python("-c", f"import sys, {modules}; print(*sys.modules)").split()
