"""The target `hydrogen`, at a small size."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from datafree.reproductions.hydrogen.cases import CASES, FIGURES, experiments
from datafree.reproductions.hydrogen.report import is_resolved
from datafree.reproductions.hydrogen.settings import Hydrogen
from datafree.reproductions.hydrogen.simulation import plan_of
from datafree.reproductions.hydrogen.steps import constrain, figure, gather, rates, report, simulate
from datafree.support.files import load

SMALL = {"temperatures_K": [900], "equivalence_ratios": [1]}
SMALL |= {"ignition_samples": 20, "flame_samples": 20}
IGNITION = experiments("ignition", Hydrogen(**SMALL))


@pytest.fixture(scope="module")
def outcomes_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hydrogen")
    rates({"seed": 0}, folder / "table.csv", folder / "outcomes.pickle")
    return folder / "outcomes.pickle"


def test_the_workflow_plans_every_case(tmp_path):
    command = [sys.executable, "-m", "snakemake", "hydrogen", "--dry-run", "--directory", tmp_path]
    command += ["--snakefile", Path(__file__).parents[3] / "Snakefile"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for case in CASES:
        assert f"hydrogen/flames/{case}.json" in done.stdout + done.stderr


def test_unlinking_keeps_each_reactions_own_uncertainty(outcomes_file):
    plans = [plan_of(load(outcomes_file), CASES[c], IGNITION[0], 0) for c in ("linked", "unlinked")]
    pairs = [next(b for b in p.distributions["joint"].groups if len(b.parts) == 2) for p in plans]
    linked, unlinked = (
        np.cov(b.draws(10_000) @ [1, np.log(900), -1 / 900], rowvar=False) for b in pairs
    )
    assert np.diag(unlinked) == pytest.approx(np.diag(linked))
    assert linked[0, 1] == pytest.approx(linked[0, 0], rel=0.05)
    assert abs(unlinked[0, 1]) < 0.05 * linked[0, 1]


def test_each_correlation_moves_the_band_its_own_way(outcomes_file, tmp_path):
    files = [
        tmp_path / observed / f"{case}.json"
        for observed in ("ignition", "flames")
        for case in CASES
    ]
    for path in files:
        # Flames are slow, and have their own test. Ignitions stand in for them here.
        simulate({"case": path.stem, "experiments": IGNITION, "seed": 0}, outcomes_file, path)
    settings, study_file = {"hydrogen": SMALL, "seed": 0}, tmp_path / "study.pickle"
    recovered = [tmp_path / name for name in ("delays.csv", "constrained.html", "recovery.pickle")]
    constrain(settings, outcomes_file, *recovered)
    ((state,), _) = load(recovered[-1])
    assert state.joint.first_order_sd_ln < state.prior.first_order_sd_ln
    gather(settings, outcomes_file, recovered[-1], files, study_file, tmp_path / "bands.csv")
    pictures = [tmp_path / f"{name}.png" for name in FIGURES]
    for picture in pictures:
        figure({"name": picture.stem}, study_file, [picture])
    report(settings, study_file, pictures, tmp_path / "report.html")

    sd = pd.read_csv(tmp_path / "bands.csv", index_col=["observed", "case"]).sd_ln["ignition"]
    assert sd["precision"] < sd["independent"] < sd["laboratories"]
    assert sd["linked"] < min(sd["unlinked"], sd["whole"])
    assert "All 264 integrations and flames succeeded" in (tmp_path / "report.html").read_text()
    cases = load(study_file).states["ignition"]
    assert is_resolved(cases, "precision", "laboratories")
    assert not is_resolved(cases, "linked", "linked")
