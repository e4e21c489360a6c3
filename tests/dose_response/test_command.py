"""`datafree meta`: its files, its jobs, and the manual's lines of R."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers.manual import BLOCK, ROOT
from helpers.simulated_meta_analyses import simulate_meta_analysis

import datafree
from datafree.cli import main

NAME = "=<b>$x^$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run on twelve studies: one with an odd name, one in another unit, and one unusable."""
    folder = tmp_path_factory.mktemp("meta")
    table = simulate_meta_analysis(np.random.default_rng(1), 12, True)[0]
    table.loc[table.id == 2, "dose"] *= 100
    table = table[(table.id != 3) | (table.lb != table.ub)]
    table.assign(id=table.id.replace({1: NAME})).to_csv(folder / "studies.csv", index=False)
    assert main(arguments(folder, "results/alcohol")) == 0
    return folder


def arguments(folder, out):
    return ["meta", str(folder / "studies.csv"), "--coverage", "95%", "--out", str(folder / out)]


def test_the_files_hold_every_study_and_the_numbers_of_the_python_call(folder):
    written = json.loads((folder / "results/alcohol/meta.json").read_text())
    pooled = datafree.meta(folder / "studies.csv", 0.95)
    assert written["trend"]["mean"] == pooled.result.trend.mean
    assert list(written["studies"]) == [NAME, *map(str, range(2, 13))]
    assert "check their unit" in written["studies"]["2"]["notes"][0]
    assert not written["studies"]["3"]["used"]
    assert "11 of 12 pooled" in repr(pooled) and "Study 3: the study is left out" in repr(pooled)

    long = pd.read_csv(folder / "results/alcohol/covariances.csv")
    np.testing.assert_allclose(long.covariance, pooled.covariances.covariance)
    table = pd.read_csv(folder / "studies.csv").query("id != '3' and lb != ub")
    errors = np.log(table.ub / table.lb) / 2 / 1.959964
    np.testing.assert_allclose(long.query("i == j").covariance, errors**2, rtol=1e-6)


def test_a_studys_name_stays_text(folder):
    page = (folder / "results/alcohol/report.html").read_text()
    assert "&lt;b&gt;$x^$" in page and NAME not in page
    assert all(f'alt="{name}"' in page for name in ("forest", "curve", "leaving out"))
    assert f"\n'{NAME}," in (folder / "results/alcohol/covariances.csv").read_text()


@pytest.mark.slow
def test_as_jobs_it_gives_the_same_files_and_resumes(folder):
    def run():
        command = [
            sys.executable,
            "-m",
            "datafree",
            *arguments(folder, "jobs"),
            "--profile",
            "local",
        ]
        subprocess.run(command, check=True, capture_output=True)

    run()
    for name in ("meta.json", "covariances.csv"):
        assert (folder / "jobs" / name).read_text() == (
            folder / "results/alcohol" / name
        ).read_text()
    kept, lost = sorted((folder / "jobs/work/recover_studies").iterdir())
    before = kept.stat().st_mtime_ns
    for path in (lost, folder / "jobs/work/pool_studies.pickle", folder / "jobs/meta.json"):
        path.unlink()
    run()
    assert lost.exists() and (folder / "jobs/meta.json").exists()
    assert kept.stat().st_mtime_ns == before


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with metafor")
def test_the_manuals_lines_of_r_give_nearly_our_trend(folder):
    page = (ROOT / "docs/manual/meta.md").read_text(encoding="utf-8")
    (lines,) = [text for _, language, text in BLOCK.findall(page) if language == "r"]
    script = f"fit <- {{{lines}}}\ncat(coef(fit), fit$se)"
    (folder / "pool.R").write_text(f'if (!requireNamespace("metafor")) quit(status = 9)\n{script}')
    ended = subprocess.run(["Rscript", "pool.R"], cwd=folder, capture_output=True, text=True)
    if ended.returncode == 9:
        pytest.skip("needs R's package metafor")
    trend, error = map(float, ended.stdout.split())
    ours = json.loads((folder / "results/alcohol/meta.json").read_text())["trend"]
    assert ours["mean"] == pytest.approx(trend, abs=error / 2)
    assert 0.85 < ours["sd"] / error < 1.3
