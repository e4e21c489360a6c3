"""A small run of the real DAG, and the config's checks."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from datafree.reproductions.config import read_config
from datafree.support.errors import InputError
from datafree.support.moments import gaussian_divergence

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
SMALL = {
    "surrogate": {"test_mesh": 6},
    "outer": {"chains": 4, "steps": 600, "burn_in": 200},
    "convergence": {"permutations": 16, "groups": 4},
    "other_counts": {"points": [16], "chains": 1},
    "default_method": {"chains": 1, "steps": 100},
}


def snakemake(folder, overlay, *arguments):
    (folder / "overlay.json").write_text(json.dumps(overlay))
    command = [sys.executable, "-m", "snakemake", *arguments, "--snakefile", ROOT / "Snakefile"]
    command += ["--cores", "2", "--configfile", "overlay.json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    run = snakemake(folder, SMALL)
    assert run.returncode == 0, run.stderr
    return folder / "results" / "paper"


def test_every_result_is_written(results):
    figures = [
        f"figures/fig{number:02}.{kind}" for number in range(1, 18) for kind in ("png", "pdf")
    ]
    assert all((results / name).stat().st_size > 5000 for name in [*figures, "report.html"])
    table = pd.read_csv(results / "table1.csv")
    assert " ".join(table) == (
        "k D D_star gamma gamma_star gamma_error gamma_star_error"
        " slope slope_error slope_star slope_star_error"
    )
    assert list(table.k) == [1, 2, 4] and (table.D > 0).all()


def test_the_reports_table_has_no_empty_cell(results):
    assert pd.read_csv(results / "table1.csv").filter(like="slope").iloc[-1].notna().all()
    table = (results / "report.html").read_text("utf-8").rpartition("<table>")[2]
    cells = re.findall(r"<td[^>]*>(.*?)</td>", table)
    assert len(cells) == 9 and cells[0] == "4"
    assert all(re.search(r"\d|no solution", cell) and "nan" not in cell for cell in cells)


def test_what_is_too_noisy_to_fail_does_not_agree(results):
    claims = pd.read_csv(results / "claims.csv").set_index("claim").agrees
    assert claims["reference mean of lnA"] == "undecided"
    assert claims["γ at k = 4"] != "yes"


def test_the_reference_and_the_surrogate_pass_their_checks(results):
    claims = pd.read_csv(results / "claims.csv").set_index("claim").agrees
    assert claims["the adaptive chain estimates the posterior reliably"] == "yes"
    assert claims["the surrogate's relative rms error"] == "yes"


def test_the_pool_recovers_the_reference(results):
    truth, pool = (
        json.loads((results / f"{name}.json").read_text()) for name in ("reference", "posterior")
    )
    covariances = np.array(truth["covariance"]), np.array(pool["covariance"])
    assert pool["correlation"][0][1] > 0.99
    assert gaussian_divergence(*covariances, np.subtract(truth["mean"], pool["mean"])) < 0.3


def test_a_second_run_does_nothing(results):
    before = {path: path.stat().st_mtime_ns for path in results.parent.rglob("*.*")}
    assert snakemake(results.parents[1], SMALL).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in results.parent.rglob("*.*")} == before


def test_snakemakes_report_has_the_figures_and_table_1_with_their_pages_captions(results):
    folder = results.parents[1]
    run = snakemake(folder, SMALL, "--report", "report.zip")
    assert run.returncode == 0, run.stderr
    with zipfile.ZipFile(folder / "report.zip") as archive:
        names = {Path(name).name for name in archive.namelist()}
        report = archive.read("report/report.html").decode()
    assert names >= {"table1.csv", "claims.csv", *(f"fig{n:02}.png" for n in range(1, 18))}
    assert "4 chains of 600 steps" in report
    for page in (report, (results / "report.html").read_text("utf-8")):
        assert "Ignition delays by gri30.yaml" in page and "The mean divergence D between" in page


def test_a_misspelt_key_stops_the_run_before_any_job(tmp_path):
    run = snakemake(tmp_path, {"outer": {"dleta": 10}})
    assert run.returncode == 2
    assert "outer: unknown key 'dleta'; did you mean 'delta'?" in run.stderr
    assert "Traceback" not in run.stderr and not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("overlay", "words"),
    [
        ("outer: {delta: -1}", "outer.delta: should be greater than 0"),
        ("outer: {steps: 100}", "outer: burn_in, 1500, must leave"),
        ("inner: {solver: amcmcc}", "inner.solver: should be 'quadrature' or 'amcmc'"),
        ("experiment: {mechanism: gri31.yaml}", "experiment: mechanism:"),
        ("experiment: {mixture: 'O2:1'}", "experiment: ignition_K: the mixture burns at only"),
        ("summaries: {printed: {lnA: [33, 32, 31]}}", "summaries.printed.lnA: the lower quantile"),
        ("experiment: 3", "experiment: expected keys with values"),
    ],
)
def test_a_wrong_value_is_named(tmp_path, overlay, words):
    (tmp_path / "mine.yaml").write_text(overlay)
    with pytest.raises(InputError, match=f"mine.yaml: {words}"):
        read_config(ROOT / "config.yaml", tmp_path / "mine.yaml")
