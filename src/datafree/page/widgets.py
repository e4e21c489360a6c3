"""The elements that show a form's rows. A row that stays is not rebuilt, so it keeps the focus."""

from collections.abc import Sequence
from typing import Any

from nicegui import ui

from datafree.page.rows import Field, Row, fields_at_fault, in_words, rows_of
from datafree.page.workspace import Workspace
from datafree.results.page import prose
from datafree.support.errors import Fault

# NiceGUI drops a longer message, and the page would then show another text than it runs.
IF_TOO_LONG = "text => JSON.stringify(JSON.stringify(text)).length > 999000 && emit()"


def _options(field: Field, value: str) -> dict[str, str]:
    """A field's options, with its `value` among them: an opened study may spell one its own way."""
    options = dict(field.options)
    return options if value in options or not value else options | {value: value}


class RowView(ui.element):
    """One row: its words, its fields, and under them its faults."""

    def __init__(self, row: Row, workspace: Workspace) -> None:
        super().__init__({"heading": "h2", "folded": "details"}.get(row.style, "div"))
        self.row, self.workspace = row, workspace
        with self.classes(f"form-row {row.style}"):
            if row.style == "folded":
                summary, _, lines = row.words.partition("\n")
                ui.html(prose(summary), tag="summary")
                ui.label(lines)
            elif row.words:
                ui.html(prose(row.words), tag="span").classes("words")
            for field in row.fields if row.style == "header" else ():
                ui.label(field.label.replace("_", " ")).classes(f"cell {field.key[-1]}")
            self.widgets = {f: self._widget(f) for f in row.fields if row.style != "header"}
        self.message: ui.html | None = None

    def _widget(self, field: Field) -> Any:
        """Make the element for one field. Users' text goes into properties, and is never parsed."""
        value = field.value(self.workspace.typed)
        caption = field.label.partition(" of ")[0] if self.row.words else field.label
        if field.kind == "radio":
            widget: Any = ui.radio(dict(field.options), value=value or None).props("dense")
        elif field.kind == "list":
            options = _options(field, value)
            widget = ui.select(options, label=caption, value=value if value in options else None)
        else:
            kind = ui.textarea if field.kind == "text" else ui.input
            widget = kind(
                caption, value=value, placeholder=field.example and f"e.g. {field.example}"
            )
            widget.props("spellcheck=false autocomplete=off wrap=off")
        if field.kind == "text":
            widget.on("update:value", lambda: self._undo_paste(field), js_handler=IF_TOO_LONG)
        if field.kind != "radio":
            widget.props("dense outlined stack-label options-dense hide-bottom-space no-error-icon")
        widget.props["aria-label"] = field.label
        widget.classes(f"cell {field.key[-1]}" if self.row.style == "cells" else field.kind)
        return widget.on_value_change(lambda event: self.workspace.edit(field, event.value or ""))

    def _undo_paste(self, field: Field) -> None:
        """Put back the text that a field had, since the browser could not send its new one."""
        self.delete()  # The row is then built again.
        cause = "takes 1 MB at most; a longer table can only be uploaded"
        self.workspace.refuse(Fault(cause, field=field.place))

    def show(self, faults: Sequence[Fault]) -> None:
        """Bring the fields up to date with what is typed, and show the row's `faults`."""
        at_fault = fields_at_fault(faults, self.row)
        for field, widget in self.widgets.items():
            value = field.value(self.workspace.typed)
            if (widget.value or "") != value:
                if field.options:
                    widget.options = _options(field, value)
                    widget.update()
                widget.value = value
            if field.kind != "radio":
                widget.error = "" if field in at_fault else None
            if self.row.style == "cells":
                widget.classes(**{"add" if value != field.default else "remove": "edited"})
        if faults and not self.message:
            with self:
                self.message = ui.html().classes("fault").props("role=alert")
        if self.message:
            self.message.content = "<br>".join(prose(in_words(each, self.row)) for each in faults)


class RowsView(ui.element):
    """A list of rows, which follows the form as it changes."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.views: dict[Row, RowView] = {}

    def show(self, rows: Sequence[Row], faults: Sequence[Fault] = ()) -> list[Fault]:
        """Show these `rows`, with each of the `faults` under its row. Return those with none."""
        for row in self.views.keys() - set(rows):
            self.views.pop(row).delete()
        places = {fault: rows_of(fault, rows) for fault in faults}
        for index, row in enumerate(dict.fromkeys(rows)):
            if row not in self.views or self.views[row].is_deleted:
                with self:
                    self.views[row] = RowView(row, self.workspace)
            if self.default_slot.children[index] is not self.views[row]:
                self.views[row].move(target_index=index)
            self.views[row].show([fault for fault in faults if row in places[fault]])
        return [fault for fault in faults if not places[fault]]
