"""What the terminal says of a regression table that was read."""

from pathlib import Path

from datafree.study.regression.tidy import FIT_KEYS, ROW_KEYS, TidyTable, filled_cells
from datafree.support.formatting import aligned


def describe_table(table: TidyTable, written: Path | None) -> str:
    """The terminal's account of a regression table: its fits, its unused lines and any questions.

    `written` is the path of the tidy table, if one was saved.
    """
    blocks = []
    for name, entries in table.fits.items():
        facts = [f"{key}: {text}" for key in FIT_KEYS if (text := entries[0].keys.get(key))]
        cells = filled_cells(entries, ("term", "level", *ROW_KEYS))
        title = f"Fit {name!r}" + (f" ({'; '.join(facts)})" if facts else "")
        blocks.append([title, *aligned(cells)])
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
