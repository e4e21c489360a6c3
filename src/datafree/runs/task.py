"""A command's work as steps, which run in this process or become Snakemake jobs.

One step prepares, the next maps over batches, and a later one takes their list and reduces it. Work
in rounds is that again, with each round's steps under names of their own. Either way the same
functions get the same arguments, so the results are the same.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, TypedDict

from datafree.runs.folder import WORK, OutputFolder
from datafree.runs.launch import launch
from datafree.support import files
from datafree.support.errors import ExitStatus
from datafree.support.parallel import in_threads, map_on_cores, progress_bar
from datafree.support.process import available_cores


class StoredValue(TypedDict):
    """The files from which a job reads an earlier step's value, and the function that reads one."""

    files: str | list[str]  # a list, for batches or replicates
    load: str  # as `module:function`


class Call(TypedDict):
    """The description of one job, as `task.smk` passes it to `perform`."""

    function: str  # this and `save` are `module:function`
    needs: list[StoredValue]
    settings: Mapping[str, object]
    batch: Mapping[str, int]  # the job's `index` and `count`, if it is told them
    save: str


def _import_name(function: Callable[..., object]) -> str:
    """A function's name as `module:function`, by which a job imports it."""
    return f"{function.__module__}:{function.__name__}"


@dataclass(frozen=True)
class Step:
    """One call of a function, or several like calls, and what their jobs ask of a cluster.

    `function` gets the values of the steps that it `needs`, and then its `settings` by name. It
    lies in a module of steps, and its job reruns for the code that it imports there.
    """

    name: str  # of its rule
    function: Callable[..., object]
    needs: Sequence["Step"] = ()
    settings: Mapping[str, object] = field(default_factory=dict)  # JSON
    # Further arguments in this process alone, which must not change the value.
    local_settings: Mapping[str, object] = field(default_factory=dict)
    # Steps may share a name, and so a rule, if each is for another part, such as an experiment.
    part: str = ""
    # The work is divided among so many calls, in processes. Each gets its `index` and this `count`,
    # and the step's value is their list.
    batches: int = 0
    # Likewise, but in threads, and each gets only its `index`. So more of them rerun none.
    replicates: int = 0
    # What it writes to the `folder` that it is given. Its value is then the first one's path.
    results: Sequence[str] = ()  # a name without a suffix is a folder's
    # Where a job keeps any other value, and how. The default is a pickle, named after the step.
    file: str = ""
    save: Callable[[Path, Any], None] = files.save
    load: Callable[[Path], object] = files.load
    cpu_s: float = 0.0  # expected of all batches together, to choose the number of processes
    mem_mb: float = 600  # these two are asked of a cluster, for each job
    minutes: float = 5
    group: str | None = None  # Snakemake's: a profile may pack its jobs into one of the cluster's
    is_local: bool = False  # so quick that it stays on a cluster's login node

    @property
    def key(self) -> str:
        """The name of its value in `Task.values`."""
        return f"{self.part}/{self.name}" if self.part else self.name

    @property
    def calls(self) -> int:
        """How many parallel calls (batches or replicates) the step makes; 0 for a single call."""
        return self.batches or self.replicates

    @property
    def pattern(self) -> str:
        """The pattern of the file under `work/` in which a job stores this step's return value.

        It may have Snakemake's wildcards `part` and `index`.
        """
        default = f"{self.name}/{{index}}.pickle" if self.calls else f"{self.name}.pickle"
        return ("{part}/" if self.part else "") + (self.file or default)

    @property
    def outputs(self) -> list[str]:
        """The files that its jobs write, relative to the output folder."""
        pattern, indices = f"{WORK}/{self.pattern}", range(self.calls or 1)
        return list(self.results) or [pattern.format(part=self.part, index=i) for i in indices]

    def rule(self) -> dict[str, object]:
        """The step as JSON, from which `task.smk` makes its jobs."""
        needs = [
            StoredValue(
                files=need.outputs if need.calls else need.outputs[0], load=_import_name(need.load)
            )
            for need in self.needs
        ]
        copied = ["name", "part", "settings", "batches", "results", "pattern"]
        copied += ["mem_mb", "minutes", "group", "is_local"]
        return {name: getattr(self, name) for name in copied} | {
            "function": _import_name(self.function),
            "save": _import_name(self.save),
            "needs": needs,
            "inputs": [path for need in self.needs for path in need.outputs],
        }


def _read_value(stored: StoredValue) -> object:
    """The value of an earlier step, from the files of its jobs."""
    load, paths = resolve_name(stored["load"]), stored["files"]
    if isinstance(paths, list):
        return [load(Path(path)) for path in paths]
    return load(Path(paths)) if Path(paths).is_relative_to(WORK) else Path(paths)


def perform(call: Call, value_file: Path | None = None) -> None:
    """Carry out one Snakemake job: call a step's function on the stored values of earlier steps.

    What it returns is saved to `value_file`. With no such file, the function writes its results to
    the current folder, which is the output folder.
    """
    values = map(_read_value, call["needs"])
    function = partial(resolve_name(call["function"]), *values, **call["settings"])
    if value_file:
        resolve_name(call["save"])(value_file, function(**call["batch"]))
    else:
        function(folder=Path())


def _ignore(step: Step) -> None:
    """Take no notice of a task's progress."""


def _run_batch(function: Callable[..., object], count: int, index: int) -> object:
    """Run batch `index` of a step's `count`. Unlike a lambda, this can go to another process."""
    return function(index=index, count=count)


@dataclass
class Task:
    """All that `datafree COMMAND` does, once its input is checked. A step follows its needs."""

    target: ClassVar[str] = "task"  # the rule that asks for all results

    command: str
    inputs: Sequence[Path]  # the user's files, which no result may replace
    steps: Sequence[Step]
    # What each step returned, by `Step.key`. It starts with what the check has found already.
    values: dict[str, Any]
    # In this process, it is called as each step begins, and as each of its replicates ends.
    on_progress: Callable[[Step], object] = field(default=_ignore, kw_only=True)

    def values_of(self, name: str) -> list[Any]:
        """What the steps with this name returned: a value for each part, such as an experiment."""
        return [self.values[step.key] for step in self.steps if step.name == name]

    def _with_arguments(self, step: Step) -> Callable[..., object]:
        """The step's function, with the values that it needs and its settings filled in."""
        settings = json.loads(json.dumps(step.settings, sort_keys=True))  # as a job reads them
        values = [self.values[need.key] for need in step.needs]
        return partial(step.function, *values, **settings, **step.local_settings)

    def _run_replicate(
        self, step: Step, function: Callable[..., object], bar: Any, index: int
    ) -> object:
        """Run one of a step's repeated calls, such as one chain, and count it as progress."""
        value = function(index=index)
        bar.update()
        self.on_progress(step)
        return value

    def compute(self, cores: int | None) -> None:
        """Run the task's steps in this process, and keep what they return in `values`.

        Steps that write result files are left for `write`, and those with a value already are
        skipped.
        """
        with ExitStack() as stack:
            # All replicates share one bar, whose clock starts with the first of them.
            @cache
            def bar(name: str) -> Any:
                total = sum(step.replicates for step in self.steps if step.name == name)
                return stack.enter_context(progress_bar(total, f"{name}s"))

            for step in self.steps:
                if step.results or step.key in self.values:
                    continue
                self.on_progress(step)
                function, indices = self._with_arguments(step), range(step.calls)
                if step.replicates:
                    work = partial(self._run_replicate, step, function, bar(step.name))
                    self.values[step.key] = in_threads(work, indices, cores or available_cores())
                elif step.batches:
                    work = partial(_run_batch, function, step.batches)
                    label = step.name.replace("_", " ")
                    self.values[step.key] = map_on_cores(work, indices, cores, step.cpu_s, label)
                else:
                    self.values[step.key] = function()
                # Replicates are large, and serve only the step that reduces them.
                for need in step.needs:
                    if need.replicates:
                        del self.values[need.key]

    def write(self, folder: Path) -> None:
        """Run the steps that write result files, into a `folder` that this process has locked."""
        for step in self.steps:
            if step.results:
                self._with_arguments(step)(folder=folder)
                self.values[step.key] = folder / step.results[0]

    def save(self, path: Path) -> None:
        """Write the results of a task that has been computed."""
        with self.output_folder(path).local_run() as folder:
            self.write(folder)

    def output_folder(self, path: Path) -> OutputFolder:
        """The folder at `path`, checked to hold nothing of the user's that a result replaces."""
        results = [name for step in self.steps for name in step.results]
        return OutputFolder(path, self.command, results, self.inputs)

    def config(self) -> dict[str, object]:
        """The task as JSON, which is the configuration of `task.smk`."""
        return {"task": {"target": self.target, "steps": [step.rule() for step in self.steps]}}

    def run(self, path: Path, cores: int | None, profile: str | None) -> ExitStatus:
        """Compute and write the results: in this process or, with a profile, as Snakemake jobs."""
        out = self.output_folder(path)
        if profile:
            return launch("workflow/rules/task.smk", self.config(), out, cores, profile)
        with out.local_run() as folder:
            self.compute(cores)
            self.write(folder)
        return ExitStatus.DONE
