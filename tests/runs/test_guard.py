"""A command replaces only what an earlier run wrote."""

import os
import shutil
from pathlib import Path

import pytest

from datafree.cli import main
from datafree.results.stored import STUDY_RESULTS, is_whole
from datafree.runs.folder import OutputFolder
from datafree.support.errors import InputError
from datafree.support.files import write_json, write_text

EXAMPLES = Path(__file__).parents[2] / "examples"
RELEASE = Path(__file__).parents[1] / "results" / "release"
RUN = ["run", EXAMPLES / "nist" / "study.yaml"]
RATES = ["rates", EXAMPLES / "rates" / "methane.csv", "--coverage", "95%"]


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def written(folder, files, command="run"):
    names = {Path(name).parts[0] for name in files}
    with OutputFolder(folder, command, sorted(names)).local_run() as root:
        for name, text in files.items():
            write_text(root / name, text)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (RUN, "samples.csv"),
        (RUN, "posterior.json"),
        (RUN, "report.html"),
        (RUN, "report.html/notes.txt"),
        (RUN, "work"),
        (RUN, "work/notes.txt"),
        (RUN, "work/command.txt"),
        (RATES, "rates.csv"),
        (["paper"], "figures/fig03.png"),
    ],
)
def test_a_users_file_stops_a_command_before_anything_moves(tmp_path, capsys, command, name):
    write_text(tmp_path / name, "mine, drawn by Matplotlib")
    before = everything(tmp_path)
    assert main([*map(str, command), "--out", str(tmp_path)]) == 2
    assert "is in the way, and datafree did not write it" in capsys.readouterr().err
    assert everything(tmp_path) == before


@pytest.mark.parametrize("run", ["local_run", "workflow_run"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_result_that_this_run_lacks_is_moved_aside_unless_edited(tmp_path, run, is_edited):
    written(tmp_path, {"report.html": "first", "candidates.csv": "first"}, "propagate")
    (tmp_path / ".datafree/unrecorded").unlink()
    if is_edited:
        (tmp_path / "candidates.csv").write_text("mine")
    with getattr(OutputFolder(tmp_path, "propagate", ["report.html"]), run)():
        assert (tmp_path / "candidates.csv").exists() == is_edited
    assert (tmp_path / "work/previous/candidates.csv").exists() != is_edited


def test_results_are_replaced_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for text in ("first", "second", "third"):
        written(tmp_path, {"report.html": text, "mechanisms/a.yaml": text})
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "mechanisms/a.yaml").read_text() == "third"
    assert (tmp_path / "work/previous/report.html").read_text() == "second"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("report.html", "has changed since datafree wrote it"),
        ("mechanisms/a.yaml", "has changed since datafree wrote it"),
        ("mechanisms/b.yaml", "is in the way"),
        ("samples.csv", "is in the way"),
    ],
)
def test_what_a_user_puts_among_our_results_is_theirs(tmp_path, name, cause):
    written(tmp_path, {"report.html": "ours", "mechanisms/a.yaml": "ours"})
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} {cause}"):
        OutputFolder(tmp_path, "run", [*STUDY_RESULTS, "mechanisms"])


def test_a_link_is_the_users_even_if_it_leads_nowhere(tmp_path):
    (tmp_path / "samples.csv").symlink_to("elsewhere.csv")
    with pytest.raises(InputError, match="is in the way"):
        OutputFolder(tmp_path, "run", STUDY_RESULTS)


def test_a_moved_folder_without_its_work_is_still_ours(tmp_path):
    written(tmp_path / "a", {"report.html": "first"})
    shutil.rmtree(tmp_path / "a" / "work")
    written((tmp_path / "a").rename(tmp_path / "b"), {"report.html": "second"})
    assert (tmp_path / "b/report.html").read_text() == "second"


def test_results_without_receipts_are_left_alone(tmp_path):
    shutil.copy(RELEASE / "posterior.json", tmp_path)
    with pytest.raises(InputError, match=r"posterior\.json is in the way"):
        OutputFolder(tmp_path, "run", STUDY_RESULTS)


def test_a_folder_serves_one_command(tmp_path):
    written(tmp_path, {"report.html": "ours"}, "rates")
    with pytest.raises(InputError, match="holds the results of `datafree rates`"):
        OutputFolder(tmp_path, "run", STUDY_RESULTS)


def test_a_result_that_is_now_an_input_is_protected_under_any_name(tmp_path):
    written(tmp_path / "out", {"samples.csv": "x,y"})
    os.link(tmp_path / "out/samples.csv", tmp_path / "table.csv")
    OutputFolder(tmp_path / "out", "run", ["report.html"], [tmp_path / "table.csv"])
    with pytest.raises(InputError, match=r"would replace .*table\.csv"):
        OutputFolder(tmp_path / "out", "run", STUDY_RESULTS, [tmp_path / "table.csv"])


@pytest.mark.parametrize("verdict", ["consistent", "unconverged"])
def test_deleted_samples_are_missed_where_the_verdict_has_them(tmp_path, verdict):
    out = OutputFolder(tmp_path, "run", STUDY_RESULTS, is_whole=is_whole)
    with out.workflow_run():
        write_json(tmp_path / "posterior.json", {"verdict": verdict})
    with out.workflow_run():
        assert (tmp_path / "posterior.json").exists() == (verdict != "consistent")
