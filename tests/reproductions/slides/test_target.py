"""The target `slides`, at a small size."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from datafree.reproductions.config import read_config
from datafree.reproductions.slides import studies
from datafree.reproductions.slides.reference import outline
from datafree.reproductions.slides.steps import compare, data, figure, report
from datafree.steps import chain, pool, prepare
from datafree.support.errors import InputError
from datafree.support.files import load, write_json

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
SMALL = {
    "decay": {"times": [0, 0.5, 1, 1.5, 2], "repeats": 6},
    "unknown_repeats": {"range": [5, 6]},
    "chains": 1,
    "steps": 200,
}


def overlay(folder, slides):
    (folder / "small.yaml").write_text(json.dumps({"slides": slides}))
    return folder / "small.yaml"


def test_the_workflow_makes_one_figure_and_plans_the_rest(tmp_path):
    def snakemake(*arguments):
        command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile"]
        command += ["--directory", tmp_path, "--configfile", overlay(tmp_path, SMALL), "--cores=1"]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    snakemake("results/slides/figures/case2_quantiles.pdf")
    assert (tmp_path / "results/slides/figures/case2_quantiles.pdf").read_bytes()[:4] == b"%PDF"
    misses = load(tmp_path / "results/work/slides/compared/case2.pickle").quantile_misses
    assert np.sqrt(np.mean(misses**2)) < 0.25
    plan = snakemake("--dry-run", "slides")
    assert "results/slides/claims.csv" in plan
    assert all(f"slides_{name}/pool.log" in plan for name in studies.TITLES if name != "case2")


def test_the_steps_make_every_figure_and_claim(tmp_path):
    slides = read_config(ROOT / "config.yaml", overlay(tmp_path, SMALL)).slides
    raw, tables = tmp_path / "data.pickle", [tmp_path / name for name in studies.TABLES]
    data(studies.data_settings(slides), raw, *tables)
    request, problem, path, outcome = (tmp_path / name for name in ("r", "p", "c.npz", "o"))
    compared = {name: tmp_path / f"{name}.pickle" for name in studies.TITLES}
    for name, study in studies.studies(slides, 1).items():
        write_json(request, {"study": study, "source": name, "folder": str(tmp_path)})
        prepare({}, request, problem)
        chain({"index": 0}, problem, path)
        pool({"chains": 1, "pooling": "linear"}, problem, [path], outcome)
        compare({"name": name}, raw, outcome, problem, [path], compared[name])
    pictures = [tmp_path / f"{name}.png" for name in studies.FIGURES]
    for picture, (name, shown) in zip(pictures, studies.FIGURES.items(), strict=True):
        figure({"name": name}, raw, [compared[each] for each in shown], [picture])
    outputs = [tmp_path / "claims.csv", tmp_path / "report.html"]
    report({"seed": 1, "slides": slides}, raw, list(compared.values()), pictures, *outputs)

    assert outputs[1].read_text().count("<img") == len(pictures)
    claims = list(csv.DictReader(outputs[0].read_text().splitlines()))
    default = [row for row in claims if row["claim"].startswith(("Case I, N k", "Case II, N k"))]
    assert [row["agrees"] for row in default] == ["yes"] * 5
    too_wide = "Case I by independent draws, N known: the linear"
    assert [row["agrees"] for row in claims if row["claim"].startswith(too_wide)] == ["no"]


def test_contours_enclose_a_gaussians_mass():
    root, count = np.array([[2.0, 0.0], [0.9, 0.1]]), 40_000
    theta = root @ np.random.default_rng(0).standard_normal((2, count))
    drawn = outline(theta, np.full(count, 1 / count))
    squares = (np.linalg.solve(root, drawn.mesh.reshape(2, -1)) ** 2).sum(axis=0)
    outer = squares > 4
    # Beyond two sd, a smoothed density's 5% error moves the enclosed mass by under 0.01.
    assert drawn.enclosed.ravel()[outer] == pytest.approx(-np.expm1(-squares[outer] / 2), abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"surviving_times": [0, 0.3]}, "slides: surviving_times"),
        ({"decay": {"repeats": 1}}, "slides.decay.repeats"),
        ({"unknown_repeats": {"range": [9, 4]}}, "slides.unknown_repeats: the range must rise"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_config(ROOT / "config.yaml", overlay(tmp_path, change))
