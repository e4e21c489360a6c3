"""The target `accuracy`, with its quickest benchmark at a tiny size."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
NAME = "combinations.meta_analyses"


def test_jobs_share_a_benchmarks_cases_and_the_rest_is_planned(tmp_path):
    def snakemake(*arguments):
        command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE]
        command += ["--directory", tmp_path, "--configfile", tmp_path / "small.json", "--cores=1"]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    small = {"accuracy": {"scored": {NAME: {"cases": 3, "jobs": 2}}}}
    (tmp_path / "small.json").write_text(json.dumps(small))
    snakemake(f"results/accuracy/summaries/{NAME}.csv")
    snakemake(f"results/accuracy/summaries/{NAME}.csv", "--force")  # It knows its own results.
    cases = pd.read_csv(tmp_path / f"results/accuracy/cases/{NAME}.csv")
    assert cases.query("method == 'datafree'").case.tolist() == [0, 1, 2]
    summary = pd.read_csv(tmp_path / f"results/accuracy/summaries/{NAME}.csv")
    assert summary.cases.tolist() == [3, 3, 3]

    plan = snakemake("--dry-run", "accuracy")
    assert "results/accuracy/headlines.csv" in plan
    assert "fit_regressions.log" in plan
    assert f"{NAME}/0.log" not in plan
