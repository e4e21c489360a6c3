"""A result that cannot be written, as a limit on the size of files brings about."""

import json
import resource
import subprocess
import sys
from contextlib import contextmanager

from datafree.cli import main
from datafree.runs import job
from datafree.support.errors import ExitStatus
from datafree.support.files import write_text

LIMIT = 3000


@contextmanager
def small_files():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def results(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def test_the_file_is_named_and_the_earlier_results_stay(tmp_path, capsys):
    table, out = tmp_path / "factors.csv", tmp_path / "out"
    command = ["rates", str(table), "--coverage", "2 sigma", "--out", str(out), "--cores", "1"]
    table.write_text("reaction,k_factor\nH + O2 <=> O + OH,1.5\n")
    assert main(command) == ExitStatus.DONE
    earlier = results(out)

    table.write_text("reaction,k_factor\nH + O2 <=> O + OH,2.5\n")
    for _ in range(2):
        with small_files():
            status = main(command)
        assert status == ExitStatus.FAILED
        said = capsys.readouterr().err
        assert said in [
            f"datafree: cannot write {out / name}: File too large\n" for name in earlier
        ]
        assert results(out) == earlier
    assert main(command) == ExitStatus.DONE
    assert results(out)["rates.csv"] != earlier["rates.csv"]


def write_too_much(_, result):
    write_text(result, "x" * 2 * LIMIT)


def test_a_job_names_the_file_without_a_traceback(tmp_path, capsys):
    result, log = tmp_path / "result.txt", tmp_path / "job.log"
    with small_files():
        job.main(
            [f"{__name__}:write_too_much", "{}", json.dumps({"result": str(result)}), str(log)]
        )
    assert job.read_failure(log).message == f"cannot write {result}: File too large"
    assert not capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["job.failure"]


def test_the_standard_output_is_named(tmp_path):
    command = [sys.executable, "-B", "-m", "datafree", "schema", "study"]
    with (tmp_path / "schema.json").open("w") as output, small_files():
        run = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    assert run.stderr == "datafree: cannot write the standard output: File too large\n"
