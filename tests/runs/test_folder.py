"""The output folder's lock, and the command line's refusals."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from datafree.cli import main
from datafree.runs import folder as folders
from datafree.runs.launch import find_profile, snakemake_options
from datafree.runs.rules import anchor
from datafree.runs.task import Step, Task
from datafree.support.files import OWNER_VARIABLE, SupersededError, atomic, load, plain, write_text
from datafree.support.provenance import workflow_root


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    folders.release(tmp_path)


def snakemake(*arguments, snakefile="Snakefile"):
    command = [sys.executable, "-m", "snakemake", "--snakefile", workflow_root() / snakefile]
    return subprocess.run([*command, "--cores", "1", *arguments], capture_output=True, text=True)


def test_an_interrupted_write_leaves_the_old_file():
    path = Path("result.txt")
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"result.txt": "old"}


def test_a_run_that_came_between_is_noticed():
    before = folders.idle_since(Path.cwd())
    assert folders.claim(Path.cwd()) == before
    assert folders.idle_since(Path.cwd()) is None
    folders.release(Path.cwd())
    assert folders.claim(Path.cwd()) != before


def test_a_job_cannot_write_once_a_later_run_has_started(monkeypatch):
    folders.claim(Path.cwd())
    folders.pass_to_jobs(Path.cwd())
    inherited = os.environ[OWNER_VARIABLE]
    folders.release(Path.cwd())
    monkeypatch.setenv(OWNER_VARIABLE, inherited)
    write_text(Path("result.txt"), "in time")
    folders.claim(Path.cwd())
    with pytest.raises(SupersededError):
        write_text(Path("result.txt"), "late")
    assert Path("result.txt").read_text() == "in time"


def test_snakemake_by_hand_stops_at_a_live_run():
    folders.claim(Path.cwd())
    second = snakemake()
    assert second.returncode == 1
    assert "datafree: another run is still working" in second.stderr
    assert not Path("results").exists()


def test_snakemake_by_hand_names_a_bad_setting():
    Path("few.yaml").write_text("outer: {chains: 0}")
    refused = snakemake("--configfile", "few.yaml")
    assert refused.returncode == 2
    assert "few.yaml: outer.chains: should be greater" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_settings_too_long_for_a_command_line_reach_their_job():
    request = {"values": [index / 7 for index in range(20_000)], "title": "{a} 'b' \"c\" $d"}
    task = Task("run", [], [Step("echo", plain, settings={"value": request})], {})
    Path("task.json").write_text(json.dumps(task.config()))
    done = snakemake(
        "work/echo.pickle", "--configfile", "task.json", snakefile="workflow/rules/task.smk"
    )
    assert done.returncode == 0, done.stderr
    assert load(Path("work/echo.pickle")) == request


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config", "bad.yaml"], "bad.yaml: outer: unknown key 'chain'; did you mean 'chains'?"),
        (["--config", "absent.yaml"], "absent.yaml: No such file"),
        (["--profile", "absent"], "--profile: 'absent' is neither 'slurm' nor"),
        (["--profile", "profile"], "profile: argument --retries"),
        (["--out", "bad.yaml"], "--out: cannot write to"),
    ],
)
def test_bad_input_has_status_2_and_one_line(options, message, capsys):
    Path("bad.yaml").write_text("outer: {chain: 3}")
    Path("profile").mkdir()
    Path("profile/config.yaml").write_text("retries: many")
    assert main(["paper", "--out", "out", *options]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_anchor_follows_the_content_of_a_mechanism():
    mechanism, anchors = Path("mechanism.yaml"), []
    for text in ("A: 1", "A: 2", "A: 1"):
        mechanism.write_text(text)
        anchors.append(anchor(mechanism))
    assert anchors[0] == anchors[2] != anchors[1]


def test_snakemake_by_hand_refuses_to_go_by_times_alone(monkeypatch):
    Path("profile").mkdir()
    Path("profile/config.yaml").write_text("rerun-triggers: [mtime]")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "profile")
    refused = snakemake()
    assert refused.returncode == 2
    assert "old results would pass as current" in refused.stderr


def test_the_profile_variable_has_no_effect_on_a_command(monkeypatch):
    Path("profile").mkdir()
    Path("profile/config.yaml").write_text("executor: slurm\njobs: 5\nretries: 3")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", str(Path("profile").absolute()))
    for profile in (None, find_profile("local")):
        _, options = snakemake_options([], profile, Path())
        assert options.executor in (None, "local")
        assert not options.retries


@pytest.mark.parametrize(
    "line",
    [
        *("touch: true", "until: [prepare]", "drop-metadata: true", "no-hooks: true"),
        *("consider-ancient: [pool=chain_files]", "summary: true", "config: {seed: 2}"),
    ],
)
def test_a_profile_says_where_jobs_run_but_not_which(line, capsys):
    Path("config.yaml").write_text(f"retries: 3\n{line}")
    _, usual = snakemake_options([], None, Path())
    _, options = snakemake_options([], Path.cwd(), Path())
    name = line.partition(":")[0]
    assert options.retries == 3
    assert getattr(options, name.replace("-", "_")) == getattr(usual, name.replace("-", "_"))
    assert f"not taken from the profile: {name}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (OSError(28, "No space left on device", "out/a"), "out/a: No space left on device"),
        (ZeroDivisionError("by zero\nand more"), "failed: ZeroDivisionError: by zero (see "),
    ],
)
def test_any_other_failure_has_status_1_and_one_line(error, line, monkeypatch, tmp_path, capsys):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("datafree.runs.launch.launch", fail)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["paper", "--out", "out"]) == 1
    [said] = capsys.readouterr().err.splitlines()
    assert said.startswith(f"datafree: {line}")
    assert all("in fail" in log.read_text() for log in tmp_path.glob("*.log"))
