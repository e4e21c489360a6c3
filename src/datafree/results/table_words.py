"""What the terminal and the page say of a regression table that was read."""

from pathlib import Path

from datafree.study.regression.questions import TidyRow
from datafree.study.regression.tidy import FIT_KEYS, ROW_KEYS, TidyTable, filled_cells
from datafree.support.formatting import aligned


def facts_of(name: str, entry: TidyRow) -> str:
    """A fit's name with what its table says of it, such as its family. `entry` is a row of it."""
    facts = [f"{key}: {text}" for key in FIT_KEYS if (text := entry.keys.get(key))]
    return f"Fit {name!r}" + (f" ({'; '.join(facts)})" if facts else "")


def describe_table(table: TidyTable, written: Path | None) -> str:
    """The terminal's account of a regression table: its fits, its unused lines and any questions.

    `written` is the path of the tidy table, if one was saved.
    """
    blocks = []
    for name, entries in table.fits.items():
        cells = filled_cells(entries, ("term", "level", *ROW_KEYS))
        blocks.append([facts_of(name, entries[0]), *aligned(cells)])
    if table.ignored:
        blocks.append(["Lines that gave no row", *table.ignored])
    if table.questions:
        advice = "Until you answer with `--answer LINE=WORD`, the rows follow each first answer."
        if written:
            advice += " So does the tidy table: check it before you use it."
        blocks += [["Questions", *table.questions], [advice]]
    else:
        blocks.append(["No questions."])
    if written:
        blocks.append([f"Tidy table: {written}"])
    text = "\n\n".join("\n  ".join(block) for block in blocks)
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)
