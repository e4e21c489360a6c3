"""What the terminal says of a regression table that was read."""

from pathlib import Path

from datafree.study.regression.tidy import FIT_KEYS, ROW_KEYS, TidyTable, filled_cells
from datafree.support.formatting import aligned


def describe_table(table: TidyTable, written: Path | None) -> str:
    """Each fit with its rows, the lines that gave none, and last the questions."""
    blocks = []
    for name, entries in table.fits.items():
        facts = [f"{key}: {text}" for key in FIT_KEYS if (text := entries[0].keys.get(key))]
        cells = filled_cells(entries, ("term", "level", *ROW_KEYS))
        title = f"Fit {name!r}" + (f" ({'; '.join(facts)})" if facts else "")
        blocks.append([title, *aligned(cells)])
    blocks += [["Lines that gave no row", *table.ignored]] if table.ignored else []
    blocks += [["Questions", *table.questions]] if table.questions else [["No questions."]]
    if table.questions:
        blocks.append(
            [
                "Until you answer with `--answer LINE=WORD`, the rows follow each first answer."
                + (" So does the tidy table: check it before you use it." if written else "")
            ]
        )
    blocks += [[f"Tidy table: {written}"]] if written else []
    text = "\n\n".join("\n  ".join(block) for block in blocks)
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)
