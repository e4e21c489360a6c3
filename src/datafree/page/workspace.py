"""One form in one browser tab: what was typed, what is running, and the last answer.

It outlives the page that shows it, so a reload loses nothing and stops nothing.
"""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nicegui import Event, background_tasks

from datafree.page.forms import Form, Layout
from datafree.page.grid import FIT, PASTED, following_lines, is_another_table
from datafree.page.jobs import Answer, Job, Progress, Trial
from datafree.page.rows import Field, Typed
from datafree.page.workers import in_worker
from datafree.support.errors import Fault, InputError, explained

WORK = "datafree.page.work"
# What was typed is read, and then checked, once the keys have rested for so long.
READ_AFTER_S, CHECK_AFTER_S = 0.05, 0.3
CARRIED = "was filled in for the table before; change it, or run to keep it"


class JobFolder:
    """A temporary folder that holds a job's file, and then its results, while it is referred to."""

    def __init__(self, job: Job) -> None:
        self.job, self._temporary = job, TemporaryDirectory(ignore_cleanup_errors=True)
        self.path = Path(self._temporary.name)
        (self.path / job.file).write_text(job.text, encoding="utf-8")


class Workspace:
    """The state of one form in one tab. `changed` is emitted whenever there is more to show."""

    def __init__(self, form: Form, tab: str | None, typed: Typed) -> None:
        self.form, self.tab, self.typed = form, tab, typed
        self.history: list[Typed] = []  # what examples, files, tables and Clear took the place of
        self._loaded: Typed = {}  # from the last example or study file
        self._table = typed.get(PASTED, "")  # It is remembered while its field is emptied.
        self.layout = Layout([])
        self.faults: tuple[Fault, ...] = ()
        self.of_paste: tuple[Fault, ...] = ()  # the faults of the last paste or upload
        self.advice = ""
        self.was_run = False  # Until then, no fault is found with a form that has no table.
        self.progress: Progress | None = None
        self.answer: Answer | None = None
        self.folder: JobFolder | None = None  # of the answer
        self.tried: dict[Trial, str] = {}
        self.changed, self.has_outcome = Event[[]](), Event[[]]()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._reader = ThreadPoolExecutor(1)
        self._start("read", self._read())

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """Begin some work in the background, in place of any earlier work of the same `name`."""
        self._stop(name)
        self._tasks[name] = background_tasks.create(work, name=name)

    def _stop(self, name: str) -> None:
        if task := self._tasks.pop(name, None):
            task.cancel()

    @property
    def is_outdated(self) -> bool:
        """Whether the form has changed since its answer was found."""
        return bool(self.folder and self.folder.job != self.layout.job)

    def edit(self, field: Field, value: str) -> None:
        """Take a field's new value, and work out what follows from it."""
        if value == field.value(self.typed):
            return
        self.of_paste = tuple(each for each in self.of_paste if each.field not in ("", field.place))
        if field.key == PASTED and value.strip():
            self._take_table(value)
        self.typed = self.typed | {field.key: value}
        if value == field.default:
            del self.typed[field.key]
        trials = self.answer.trials if self.answer else ()
        if trial := next((each for each in trials if field in each.fields), None):
            self._start(trial.function, self._try(trial))
        else:
            self._start("read", self._read())

    def _take_table(self, text: str) -> None:
        """Carry what was typed over to a table's new `text`.

        Another table gets nothing of an example's, and the user is asked to check the rest.
        """
        before, self._table = self.typed | {PASTED: self._table}, text
        self.typed = following_lines(before, text)
        if is_another_table(before[PASTED], text):
            self.history.append(before)
            stale = self._loaded | {FIT: before.get(FIT, ""), PASTED: before[PASTED]}
            self.typed = {key: own for key, own in self.typed.items() if stale.get(key) != own}
            shown = [f for row in self.layout.rows if row.style == "fields" for f in row.fields]
            self.of_paste = tuple(
                Fault(CARRIED, field=f.place) for f in shown if f.key in self.typed
            )

    def _fill_in(self, typed: Typed) -> None:
        self.typed, self._table = typed, typed.get(PASTED, "")
        self.was_run, self.of_paste = False, ()
        self._start("read", self._read())

    def replace(self, typed: Typed) -> None:
        """Fill in the whole form anew, and remember what it held."""
        if self.typed not in ({}, typed):
            self.history.append(self.typed)
        self._loaded = typed
        self._fill_in(typed)

    def undo(self) -> None:
        if self.history:
            self._fill_in(self.history.pop())

    def refuse(self, fault: Fault) -> None:
        """Say why an upload or a paste was not taken."""
        self.of_paste = (fault,)
        self.changed.emit()

    async def _lay_out(self) -> Job | None:
        """Find the rows for what is typed now, in a thread, and return any job that they make."""
        reading = self._reader.submit(self.form.lay_out, self.typed)
        try:
            self.layout = await asyncio.wrap_future(reading)
        except Exception as error:
            self.layout = Layout(self.layout.rows, None, (Fault(explained(error)),))
        return self.layout.job

    async def _read(self) -> None:
        """Show the rows for what was typed, and then the faults and advice of a quick check."""
        await asyncio.sleep(READ_AFTER_S)
        job, faults, advice = await self._lay_out(), self.layout.faults, ""
        self.changed.emit()
        if job:
            await asyncio.sleep(CHECK_AFTER_S)
            try:
                folder = JobFolder(job)
                advice = await in_worker(f"{WORK}:check_{job.command}", folder.path, job)
            except InputError as error:
                faults = error.faults
        has_table = self.form.table and self.form.table.value(self.typed).strip()
        self.advice, self.faults = advice, faults if self.was_run or has_table else ()
        self.changed.emit()

    def run(self) -> None:
        self._stop("read")
        self._start("run", self._run())

    def cancel(self) -> None:
        self._stop("run")
        self._tell(None)

    def _tell(self, progress: Progress | None) -> None:
        self.progress = progress
        self.changed.emit()

    async def _run(self) -> None:
        """Run the form's job in a worker, and keep its answer or its faults."""

        def keep(answer: Answer) -> None:
            is_new = self.folder is not folder
            self.answer, self.folder, self.tried = answer, folder, {}
            if is_new:
                self.has_outcome.emit()

        def tell(progress: Progress) -> None:
            if progress.answer:
                keep(progress.answer)
            self._tell(progress)

        self.was_run, self.faults, self.of_paste = True, (), ()
        self._tell(Progress("Starting"))
        try:
            if not (job := await self._lay_out()):
                raise InputError.of(self.layout.faults)
            folder = JobFolder(job)
            keep(answer := await in_worker(f"{WORK}:{job.command}", folder.path, job, tell=tell))
            for trial in answer.trials:
                self._start(trial.function, self._try(trial))
        except InputError as error:
            self.faults = error.faults
            self.has_outcome.emit()
        self._tell(None)

    async def _try(self, trial: Trial) -> None:
        """Work out a prediction or a contrast, once all its fields are filled in."""
        given = {field: field.value(self.typed).strip() for field in trial.fields}
        self.tried.pop(trial, None)
        self.changed.emit()
        if (folder := self.folder) and all(given.values()):
            await asyncio.sleep(CHECK_AFTER_S)
            try:
                self.tried[trial] = await in_worker(f"{WORK}:{trial.function}", folder.path, given)
            except InputError as error:
                self.tried[trial] = str(error)
            self.changed.emit()
