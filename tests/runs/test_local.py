"""`datafree run` in one process, and in turn with Snakemake."""

import json
import signal

from helpers.tiny_study import AS_JOBS, STUDY, Run, wait_until

from datafree.cli import main
from datafree.kernels.jit import cache_folder
from datafree.support.files import read_json

STUBBORN_MODEL = """\
import time
from pathlib import Path


def line(x, slope, offset):
    while Path(__file__).with_name("out").joinpath("work").exists():
        try:
            Path(__file__).with_name("called").touch()
            time.sleep(1)
        except BaseException:
            pass
    return offset + slope * x
"""


def written(tmp_path, **changes):
    run = Run(tmp_path)
    run.write_study()
    run.study.write_text(json.dumps(STUDY | changes))
    return run


def results(run):
    return [(run.out / name).read_bytes() for name in ("posterior.json", "samples.csv")]


def test_one_process_without_snakemake_or_a_home_gives_the_jobs_numbers(finished, tmp_path):
    run = Run(finished.folder, tmp_path / "out")
    # Not even root can make a folder inside a file.
    home = str(run.study)
    done = run.complete(
        HOME=home,
        XDG_CACHE_HOME=f"{home}/.cache",
        DATAFREE_CACHE=str(cache_folder().parent),
        TMPDIR=str(tmp_path),
        PYTHONPROFILEIMPORTTIME="1",
    )
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    assert "numba" in done.stderr and "snakemake" not in done.stderr
    assert results(run) == results(finished)


def test_jobs_do_not_take_a_local_runs_results_for_their_own(finished, copy, tmp_path):
    other = written(tmp_path / "other", seed=1)
    assert main(["run", str(other.study), "--out", str(copy.out)]) == 0
    assert results(copy) != results(finished)

    home = str(other.study)
    variables = {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": str(tmp_path)}
    again = copy.complete(*AS_JOBS, **variables, DATAFREE_CACHE=str(cache_folder().parent))
    assert again.returncode == 0, again.stderr
    assert "chain" not in again.stderr
    assert results(copy) == results(finished)


def test_a_profile_that_goes_by_times_alone_still_gives_the_new_result(copy, tmp_path):
    (tmp_path / "profile").mkdir()
    (tmp_path / "profile" / "config.yaml").write_text("rerun-triggers: [mtime]")
    original = copy.study.read_bytes()
    try:
        copy.study.write_text(json.dumps(STUDY | {"title": "new"}))
        assert copy.complete("--profile", tmp_path / "profile").returncode == 0
    finally:
        copy.study.write_bytes(original)
    assert read_json(copy.out / "posterior.json")["provenance"]["settings"]["title"] == "new"


def test_bad_input_leaves_the_earlier_results_in_place(finished, copy, tmp_path):
    bad = written(tmp_path / "bad", model="slope * y")
    assert main(["run", str(bad.study), "--out", str(copy.out)]) == 2
    assert results(copy) == results(finished)


def test_ctrl_c_stops_even_a_model_that_ignores_it(tmp_path):
    run = written(tmp_path)
    (tmp_path / "line.py").write_text(STUBBORN_MODEL)
    with run.start() as process:
        wait_until((tmp_path / "called").exists, process)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate()
    assert (process.returncode, said) == (1, "datafree: interrupted\n")
    assert not (run.out / "posterior.json").exists()


def test_bad_input_leaves_no_new_folder(tmp_path):
    bad = written(tmp_path, model="slope * y")
    assert main(["run", str(bad.study), "--out", str(bad.out)]) == 2
    assert not bad.out.exists()
