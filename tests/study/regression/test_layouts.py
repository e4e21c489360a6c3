"""A fit is read back as it was printed, whatever its layout and its file's format."""

import math
import re

import pytest
from helpers.printed_tables import Printer
from hypothesis import example, given, settings
from hypothesis import strategies as st

import datafree
from datafree.study.regression.cells import Form, read_cell

NUMBERS = ["ratio", "estimate", "standard_error", "low", "high"]


def rows_of(table):
    return [
        [
            (row["term"], row["level"], {k: row[k] for k in NUMBERS if row[k] not in (None, "ref")})
            for row in rows.to_dict("records")
        ]
        for _, rows in table.rows.groupby("fit", sort=False)
    ]


def check_layout(seed, folder):
    printer = Printer(seed)
    table = datafree.read_table(printer.save(folder))
    assert table.questions == []
    assert rows_of(table) == [list(map(tuple, fit)) for fit in printer.fits.values()]
    assert list(table.fits) == printer.names
    table.write(folder / "tidy.csv")
    again = datafree.read_table(folder / "tidy.csv")
    assert again.rows.equals(table.rows)
    assert again.questions == []


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_known_fits_in_random_layouts(first, tmp_path):
    for seed in range(first, first + 50):
        check_layout(seed, tmp_path)


@given(st.text("01.,-e ()<p=/%", max_size=12))
@example("-.7 -.")
@example("1e999")
def test_any_cell_is_text_or_finite_numbers(text):
    cell = read_cell(text)
    assert cell.form is Form.TEXT or all(map(math.isfinite, cell.values))


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    edits=st.lists(st.tuples(st.floats(0, 1), st.text('\t\n ,;|()"1.-a', max_size=3)), max_size=4),
)
def test_a_damaged_table_gives_rows_or_a_message_and_loses_no_line(tmp_path_factory, seed, edits):
    printer = Printer(seed)
    printer.format = "tabs"
    path = printer.save(tmp_path_factory.mktemp("table"))
    text = path.read_text("utf-8")
    for place, typed in edits:
        at = int(place * len(text))
        text = text[:at] + typed.replace('"', "") + text[at + 2 :]
    path.write_text(text, encoding="utf-8")
    try:
        table = datafree.read_table(path)
    except datafree.InputError as error:
        assert str(error).startswith(str(path))
        return
    named = {int(re.match(r"line (\d+)", line)[1]) for line in table.ignored}
    named |= {entry.line for entries in table.fits.values() for entry in entries}
    assert named == {number for number, line in enumerate(text.split("\n"), 1) if line.strip()}
