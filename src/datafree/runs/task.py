"""A command's work as steps, which run in this process or become Snakemake jobs.

One step prepares, the next maps over batches, and a later one takes their list and reduces it. Work
in rounds is that again, with each round's steps under names of their own. Either way the same
functions get the same arguments, so the results are the same.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from datafree.runs.fingerprint import fingerprint
from datafree.runs.folder import WORK, OutputFolder
from datafree.runs.launch import launch
from datafree.support.errors import ExitStatus
from datafree.support.files import load, save
from datafree.support.parallel import map_on_cores


@dataclass(frozen=True)
class Step:
    """`function` is called with the values of the steps that it `needs`, and then its `settings`.

    With `batches` it is called for each `index` of that `count`, and its value is their list. With
    `results` it writes those to the `folder` that it is given, and its value is the first one's
    path. The function is in a module of steps, and its job reruns for what it imports there.
    """

    name: str
    function: Callable[..., object]
    needs: Sequence["Step"] = ()
    settings: Mapping[str, object] = field(default_factory=dict)  # JSON
    batches: int = 0
    results: Sequence[str] = ()  # a name without a suffix is a folder's
    cpu_s: float = 0.0  # expected of all batches together, to choose the number of processes
    mem_mb: float = 600  # these two are asked of a cluster, for each job
    minutes: float = 5

    @property
    def outputs(self) -> list[str]:
        """Of its jobs, in the output folder."""
        if self.batches:
            return [f"{WORK}/{self.name}/{index}.pickle" for index in range(self.batches)]
        return list(self.results) or [f"{WORK}/{self.name}.pickle"]

    def rule(self) -> dict[str, object]:
        """For `task.smk`. `call` is what `perform` is given, and a change to it reruns the job."""
        function = f"{self.function.__module__}:{self.function.__name__}"
        call = {
            "function": function,
            "code": fingerprint(function),
            "needs": [need.outputs if need.batches else need.outputs[0] for need in self.needs],
            "settings": self.settings,
        }
        return {
            "name": self.name,
            "inputs": [path for need in self.needs for path in need.outputs],
            "results": self.results,
            "batches": self.batches,
            "mem_mb": self.mem_mb,
            "minutes": self.minutes,
            "call": call,
        }


def _value(stored: str | list[str]) -> object:
    if isinstance(stored, list):
        return [load(Path(path)) for path in stored]
    return load(Path(stored)) if Path(stored).is_relative_to(WORK) else Path(stored)


def perform(call: Mapping[str, Any], value_file: Path | None = None) -> None:
    """A step, or one of its batches, as a job."""
    values = map(_value, call["needs"])
    function = partial(resolve_name(call["function"]), *values, **call["settings"])
    if value_file:
        save(value_file, function(**call.get("batch", {})))
    else:
        function(folder=Path())


def _batch(function: Callable[..., object], count: int, index: int) -> object:
    return function(index=index, count=count)


@dataclass
class Task:
    """All that `datafree COMMAND` does, once its input is checked. A step follows its needs."""

    command: str
    inputs: Sequence[Path]
    steps: Sequence[Step]
    values: dict[str, Any]  # by step, starting with what the check has found already

    def _bound(self, step: Step) -> Callable[..., object]:
        settings = json.loads(json.dumps(step.settings, sort_keys=True))  # as a job reads them
        return partial(step.function, *(self.values[need.name] for need in step.needs), **settings)

    def compute(self, cores: int | None) -> None:
        """Find the value of each step that writes no result."""
        for step in self.steps:
            if step.results or step.name in self.values:
                continue
            if step.batches:
                work, batches = (
                    partial(_batch, self._bound(step), step.batches),
                    range(step.batches),
                )
                label = step.name.replace("_", " ")
                self.values[step.name] = map_on_cores(work, batches, cores, step.cpu_s, label)
            else:
                self.values[step.name] = self._bound(step)()

    def write(self, folder: Path) -> None:
        for step in self.steps:
            if step.results:
                self._bound(step)(folder=folder)
                self.values[step.name] = folder / step.results[0]

    def save(self, path: Path) -> None:
        """Write the results of a task that has been computed."""
        with self.output_folder(path).local_run() as folder:
            self.write(folder)

    def output_folder(self, path: Path) -> OutputFolder:
        results = [name for step in self.steps for name in step.results]
        return OutputFolder(path, self.command, results, self.inputs)

    def run(self, path: Path, cores: int | None, profile: str | None) -> ExitStatus:
        """In this process or, with a profile, as jobs."""
        out = self.output_folder(path)
        if profile:
            rules = [step.rule() for step in self.steps]
            return launch({"kind": "task", "rules": rules}, out, cores, profile)
        with out.local_run() as folder:
            self.compute(cores)
            self.write(folder)
        return ExitStatus.DONE
