"""Every example of parameter summaries runs as it is."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datafree

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(study, out):
    command = [sys.executable, "-m", "datafree", "run", study, "--out", out, "--cores", "1"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


# The lines' truths are for evenly spread x. The others are those of the fits to the data.
@pytest.mark.parametrize(
    ("study", "truth", "tolerance"),
    [
        ("line/around_zero.yaml", 0.0, 0.05),
        ("line/far_from_zero.yaml", -10 / np.sqrt(100 + 1 / 3), 0.001),
        ("paper_summaries/study.yaml", 0.9958, 0.002),
        ("cars/study.yaml", -0.8825, 0.02),
        ("two_compartments/study.yaml", 0.92787, 0.002),
        ("repeated_doses/study.yaml", 0.37224, 0.002),
        ("shock_tube/study.yaml", 0.99727, 0.002),
    ],
)
def test_an_example_recovers_its_correlation(study, truth, tolerance):
    result = datafree.infer(EXAMPLES / study)
    assert result.verdict == "consistent"
    assert result.fit_correlation["mean"][0][1] == pytest.approx(truth, abs=tolerance)


def test_the_command_gives_the_numbers_of_infer_and_withdraws_them_when_inconsistent(tmp_path):
    study, out = tmp_path / "study.yaml", tmp_path / "out"
    text = (EXAMPLES / "nist/study.yaml").read_text() + "title: <b>{$x$}\nchains: 2\n"
    study.write_text(text)
    assert run(study, out).returncode == 0
    written, result = json.loads((out / "posterior.json").read_text()), datafree.infer(study)
    assert written["covariance"] == result.covariance
    assert written["fit_correlation"]["mean"][0][1] == pytest.approx(-0.99878, abs=5e-4)
    pd.testing.assert_frame_equal(pd.read_csv(out / "samples.csv"), result.samples)
    assert "&lt;b&gt;{$x$}" in (out / "report.html").read_text()

    study.write_text(text.replace("2.707", "27.07"))
    ended = run(study, out)
    assert ended.returncode == 3
    assert "nearest attainable" in ended.stdout
    assert not (out / "samples.csv").exists()
    assert "inconsistent" in (out / "report.html").read_text()
