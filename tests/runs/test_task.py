"""A task's steps, in this process and as jobs."""

from pathlib import Path

from datafree.kinetics.rates.api import rates_task
from datafree.runs.fingerprint import dependencies
from datafree.runs.task import Step, Task, perform
from datafree.support.files import write_json

TABLE = Path(__file__).parents[2] / "examples" / "rates" / "methane.csv"


def start(number):
    return number


def spread(number, index, count):
    return number * index / count


def add(batches):
    return sum(batches)


def publish(number, folder):
    write_json(folder / "total.json", number)


def test_rounds_of_batches_give_the_same_here_and_job_by_job(tmp_path, monkeypatch):
    steps = [Step("start", start, settings={"number": 8})]
    for turn in (1, 2):
        steps.append(Step(f"spread_{turn}", spread, steps[-1:], batches=4))
        steps.append(Step(f"add_{turn}", add, steps[-1:]))
    steps.append(Step("publish", publish, steps[-1:], results=["total.json"]))
    Task("rates", [], steps, {}).run(tmp_path / "here", 1, None)

    monkeypatch.chdir(tmp_path)
    for step in steps:
        for index, output in enumerate(step.outputs):
            batch = {"index": index, "count": step.batches} if step.batches else {}
            perform(step.rule() | {"batch": batch}, None if step.results else Path(output))
    # Each round multiplies by (0 + 1 + 2 + 3) / 4.
    assert Path("total.json").read_text() == Path("here/total.json").read_text() == "18.0\n"


def test_an_option_changes_only_the_steps_that_heed_it():
    def calls(samples=200, seed=0):
        steps = rates_task(TABLE, "95%", False, samples, seed).steps
        return {step.name: step.rule() for step in steps}

    before = calls()

    def changed(**options):
        return [name for name, call in calls(**options).items() if call != before[name]]

    assert changed(samples=10) == ["export_rates"]
    assert changed(seed=1) == ["infer_rates", "export_rates"]


def test_no_simulation_reruns_for_what_follows_it():
    for step in ("prepare", "original", "simulate"):
        files = dependencies(f"datafree.kinetics.propagation.steps:{step}")
        assert not {path.name for path in files} & {"summary.py", "export.py", "delays.html"}
