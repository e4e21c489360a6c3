"""The page: a form with its buttons, and under it the answer and the files to take away."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nicegui import app, run, ui
from nicegui.events import UploadEventArguments

from datafree.page.forms import ADVICE, FORMS, Form, opened
from datafree.page.jobs import RESULTS
from datafree.page.rows import Row, fields, in_words
from datafree.page.widgets import RowsView
from datafree.page.workspace import JobFolder, Workspace
from datafree.results import stored
from datafree.results.page import prose
from datafree.study.tables import MOST_MEGABYTES
from datafree.support.errors import Fault, explained

STYLES = [Path(stored.__file__).with_name("report.css"), Path(__file__).with_name("page.css")]
DOWNLOADED = (".xlsx", ".csv", ".html", ".json")
OUTDATED = "The form has changed since this answer was found. Run it again."


def _workspace(form: Form) -> Workspace:
    """This tab's workspace for a form. A tab that is a copy of another gets one of its own."""
    tab, kept = ui.context.client.tab_id, app.storage.tab.get(form.name)
    if not (kept and kept.tab == tab):
        app.storage.tab[form.name] = Workspace(form, tab, kept.typed if kept else {})
    workspace: Workspace = app.storage.tab[form.name]
    return workspace


def _button(label: str, on_click: Callable[..., Any] | None = None, look: str = "outline") -> Any:
    return ui.button(label, on_click=on_click).props(f"no-caps {look}")


class PageView:
    """All that is shown of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.offered: object = None  # the answer whose files have buttons
        with ui.element().on("keydown.ctrl.enter", workspace.run):
            self._toolbar()
            self.form = RowsView(workspace)
            with ui.element().classes("buttons run"):
                start = _button("Run", workspace.run, "unelevated")
                focus = f"() => getHtmlElement({start.id}).focus()"
                self.cancel = _button("Cancel", workspace.cancel).on("click", js_handler=focus)
                self.bar = ui.linear_progress(show_value=False).props("aria-label=Progress")
                self.status = ui.html().props("role=status")
        with ui.element("section").props("aria-label=Answer") as self.section:
            ui.html("The answer", tag="h2")
            self.outdated = ui.label(OUTDATED).classes("warn outdated")
            self.answer = ui.html().classes("answer")
            self.trials = RowsView(workspace)
            self.downloads = ui.element()
        workspace.changed.subscribe(self.show)
        workspace.has_outcome.subscribe(self._scroll_to_outcome)
        self.show()

    def _toolbar(self) -> None:
        workspace, form = self.workspace, self.workspace.form
        with ui.element().classes("buttons"):
            _button("Fill in an example", lambda: workspace.replace(form.example()))
            if form.table:
                self._upload("Upload a table", form.table_text, self._paste)
            self._upload("Open a study file", opened, self._open)
            _button("Clear", lambda: workspace.replace({}))
            self.undo = _button("Undo", workspace.undo)

    def _upload(self, label: str, read: Callable[[Path], Any], use: Callable[[Any], None]) -> None:
        """Add a button that has the user pick a file, which is `read` from a copy, for `use`."""

        async def receive(event: UploadEventArguments) -> None:
            upload.reset()
            with TemporaryDirectory() as folder:
                suffix = "".join(re.findall(r"\.\w{1,9}$", event.file.name))
                await event.file.save(copy := Path(folder, f"upload{suffix}"))
                try:
                    content = await run.io_bound(read, copy)
                except Exception as error:
                    cause = explained(error).replace(str(copy), event.file.name)
                    self.workspace.refuse(Fault(cause))
                else:
                    use(content)

        too_large = Fault(f"That file is too large; the limit is {MOST_MEGABYTES} MB.")
        upload = ui.upload(
            on_upload=receive, auto_upload=True, max_file_size=MOST_MEGABYTES * 10**6
        )
        upload.on_rejected(lambda: self.workspace.refuse(too_large)).classes("hidden")
        _button(label).on("click", js_handler=f"() => runMethod({upload.id}, 'pickFiles', [])")

    def _paste(self, text: str) -> None:
        if table := self.workspace.form.table:
            self.workspace.edit(table, "\n".join(text.splitlines()))

    def _open(self, study: tuple[Form, Any]) -> None:
        form, typed = study
        _workspace(form).replace(typed)
        if form is not self.workspace.form:
            ui.navigate.to(f"/{form.name}")

    def _offer_files(self, folder: JobFolder) -> None:
        """Add a button for each of a finished job's files, and the command that gives them."""
        found = [
            path
            for kind in DOWNLOADED
            for path in sorted(folder.path.glob(f"{RESULTS}/[!.]*{kind}"))
        ]
        ui.html("Take it away", tag="h2")
        with ui.element().classes("buttons"):
            for path in [*found, folder.path / folder.job.file]:
                _button(
                    path.name, lambda path=path: ui.download.content(path.read_bytes(), path.name)
                )
        ui.label(f"With {folder.job.file}, this command gives the same numbers:").classes("aside")
        ui.label(folder.job.in_shell()).classes("command")

    def show(self) -> None:
        """Bring the page up to date with its workspace."""
        state = self.workspace
        rows = [Row("finding", state.advice) if row == ADVICE else row for row in state.layout.rows]
        faults = state.of_paste + state.faults
        unplaced = " ".join(in_words(fault, None) for fault in self.form.show(rows, faults))
        summary = unplaced or ("See what is marked in red above." if faults else "")
        self.undo.visible = bool(state.history)
        self.cancel.visible = self.bar.visible = bool(state.progress)
        self.bar.value = state.progress.fraction if state.progress else 0
        status = f"{state.progress.stage}…" if state.progress else summary
        self.status.content = prose(status)
        self.status.classes(**{"remove" if state.progress else "add": "fault"})
        self.section.visible, self.outdated.visible = bool(state.answer), state.is_outdated
        self.answer.content = state.answer.html if state.answer else ""
        trials = [
            row
            for trial in (state.answer.trials if state.answer else ())
            for row in (
                Row("aside", trial.about),
                fields(*trial.fields),
                Row("finding", state.tried.get(trial, ""), owner=trial.function),
            )
        ]
        self.trials.show([Row("heading", "Try it"), *trials] if trials else [])
        if state.answer is not self.offered:
            self.offered = state.answer
            with self.downloads.clear():
                if state.folder:
                    self._offer_files(state.folder)

    def _scroll_to_outcome(self) -> None:
        """Bring a run's answer into view, or else its first fault."""
        target = ".form-row .fault:not(:empty)" if self.workspace.faults else "section"
        block = "center" if self.workspace.faults else "start"
        find = f"document.querySelector('{target}')?.scrollIntoView({{block: '{block}'}})"
        ui.run_javascript(f"setTimeout(() => {find}, 50)")


def add_page(form: Form, *paths: str) -> None:
    """Serve the page of one form at each of some paths."""

    async def page() -> None:
        for style in STYLES:
            ui.add_css(style)
        with ui.element("header"):
            ui.html("datafree", tag="h1")
            ui.label("Recover the covariance of a published fit. Nothing leaves this computer.")
        with ui.element("nav"):
            for other in FORMS.values():
                link = ui.link(other.title, f"/{other.name}")
                link.props("aria-current=page" if other is form else "")
        await ui.context.client.connected()
        PageView(_workspace(form))

    for path in paths:
        ui.page(path, title=f"datafree: {form.title}")(page)
