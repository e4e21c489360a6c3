import re
import zipfile

import openpyxl
import pytest
from helpers.spellings import NUMBERS_AS_PRINTED, STYLES, spelt
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.study.printed import Printed
from datafree.study.tables import read_table
from datafree.support.errors import InputError

COLUMNS = ("T", "y", "error")
NUMBERS = [[1300, 1.234, 0.05], [1400, -2.5e13, 0.25]]


def table_of(folder, text, columns=COLUMNS):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, columns)


def numbers(table):
    return [[row.number(name).value for name in COLUMNS] for row in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        "T,y,error\n1300,1.234,0.05\n1400,-2.5e13,0.25",
        "\ufeffT,y,error\r\n1300,1.234,0.05\r\n1400,-2.5e13,0.25\r\n",
        "T;y;error\n1300;1,234;0,05\n1 400;-2,5E+13;0,25\n",
        "T;y;error\n1.300,0;1,234;0,05\n1400;−2,5×10^13;0,25\n",
        "t\t Y \tERROR\n1300\t1.234\t0.05\n1400\t-2.5D13\t0.25\n",
        'T,y,error\n1300,"1,234","0,05"\n1400,"-2,5e13","0,25"\n',
        "T and y with error\nT y error\n1300 1.234 0.05\n 1400  -2.5e13\t0.25\n",
        "# T (K) y (ms) error (ms)\n1300 1.234 0.05\n# a remark\n1400 -2.5e13 0.25\n",
        "T/K    y [ms]   error, ms  by\n1300   1.234   0.05  A B\n1400   -2.5e13   0.25  -\n",
        "| T | y | error |\n|---|--:|---|\n| 1300 | 1.234 | 0.05 |\n| 1400 | -2.5e13 | 0.25 |",
        "T,y,error\n(K),(ms),(ms)\n1300,1.234,5×10⁻²\nT,y,error\n1400,– 2.5 × 1013,2.5 x 10−1\n",
        "T,y,error\nK,1/s,-\n1300,1.234,0.05\n1400,-2.5e13,0.25\n",
        "T\ty\terror\n1,300\t1.234\t0.05\n1,400.0\t-2.5e13\t0.25\n",
        "T,y,error\n1300,1.234,0.05\n1400,-2.5e13,0.25\n\nSource: Weber 2018\n",
        "T,y,error\n1300,1.234,0.05\n1400,-2.5e13,0.25\n* in argon, dry\nSource: Weber, 2018",
        "T y error\n1300 1.234 0.05\n1400 -2.5e13 0.25\nSource: Weber 2018\n",
        "T,y,error,run\r1300,1.234,0.05,1\r1400,-2.5e13,0.25,2\r",
        "T,y,error,note\n1300,1.234,0.05,25 °C\n1400,–2.5×10^13,0.25,µs\n".encode("cp1252"),
        "T\ty\terror\n1300\t1.234\t0.05\n1400\t−2.5e13\t0.25\n".encode("utf-16"),
        "Table 2; y, error\n\n,error,y,T,\n,0.05,1.234,1300,\n,,,,\n,0.25,-2.5e13,1400,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, text):
    assert numbers(table_of(tmp_path, text)) == NUMBERS


def test_a_sheet_keeps_its_row_numbers_and_shown_zeros(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on y"])
    sheet = book.create_sheet("data")
    for cells in (["Delays"], [], COLUMNS, *NUMBERS):
        sheet.append(cells)
    sheet["C4"].number_format = "0.000"
    book.save(tmp_path / "table.xlsx")
    table = read_table(tmp_path / "table.xlsx", COLUMNS)
    assert numbers(table) == NUMBERS
    assert [row.line for row in table.rows] == [4, 5]
    assert table.rows[0].number("error") == Printed(0.05, 0.0005)
    assert table.rows[1].number("y") == Printed(-2.5e13, 5e11)


@pytest.mark.parametrize("header", ["T min", "Tmin", "t_MIN"])
def test_a_header_may_be_written_as_words(tmp_path, header):
    assert table_of(tmp_path, f"y,{header}\n1,2\n", ("y", "T_min")).rows[0].text("T_min") == "2"


def test_headers_that_differ_only_in_case_stay_apart(tmp_path):
    row = table_of(tmp_path, "t,T\n1,2\n", ("T", "t")).rows[0]
    assert (row.text("t"), row.text("T"), row.text("absent")) == ("1", "2", "")
    assert not table_of(tmp_path, "t,y\n1,2\n", ("T", "t", "y")).has("T")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T,y,error\n\n1,2,abc\n", "row 3, column 'error': 'abc' is not a number"),
        ("T,y,error\n1,2,nan\n", "'nan' is not a number"),
        ("T,y,error\n1,2\n", "row 2, column 'error': is empty"),
        ('T,y,error\n"1,300",2.5,1\n', "'1,300' is ambiguous"),
        ("T;y;error\n1.300;2,5;1\n", "'1.300' is ambiguous"),
        ("T;y;error\n1,300;2;1\n", "'1,300' is ambiguous"),
        ("T,y,error\n1300,2,5,0,1\n", "row 2: 5 cells under 3 headers"),
        ('T,y,error\n1,2,"3\n4,5,6\n', "row 2: a quotation mark is left open"),
        ("T,y,error,y\n1,2,3,4\n", "2 columns are named 'y'"),
        ("a;b\n1;2\n", "it has 'a', 'b'"),
        ("\n\n", "is empty"),
        (b"T,y,error\n\x81\x00", "is not text"),
        ("T\ty\terror\n950\t96\t1\n1.100\t111\t1\n", "'1.100' is ambiguous"),
        ("T,y,error\n950,96,1\n1.100,111,1\n", "'1.100' is ambiguous"),
        ("T,y,error,note\n900,92,2,5\n", "a decimal comma may have spilt into 'note'"),
        ("T y error\n1 2 3\n1 400 2 3\n", "row 3: 4 cells under 3 headers"),
        ("T  n  y  error\n1  0  2  3\n1     2  3\n", "row 3: 3 cells under 4 headers"),
        ("T,y,error\n1,±2,3\n", "'±2' is not a number"),
        ("T,y,error\n1,2,3\n#N/A,2,3\n", "'#N/A' is not a number"),
        ("T,y,error\n1,2,3\n\n4\n", "row 4, column 'y': is empty"),
        ("T,y,error\n1,2,3\n#REF!,#REF!,#REF!\n", "'#REF!' is not a number"),
        ("T,y,error\n1,2,3\nIn argon\n4,5,6\n", "'In argon' is not a number"),
        ("T,y (a),y (b),error\n1,2,3,4\n", "2 columns are named 'y'"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        numbers(table_of(tmp_path, text))


def test_missing_columns_and_files_are_named(tmp_path):
    with pytest.raises(InputError, match="no column 'error'"):
        table_of(tmp_path, "T,y\n1,2\n").require(*COLUMNS)
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv", COLUMNS)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.decimals(-1e7, 1e7, places=3), min_size=3, max_size=3),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_a_number_is_read_right_or_called_ambiguous(tmp_path_factory, values, marks):
    separator, mark = marks
    lines = (COLUMNS, [str(value).replace(".", mark) for value in values])
    table = table_of(tmp_path_factory.mktemp("table"), "\n".join(map(separator.join, lines)))
    try:
        assert numbers(table) == [[float(value) for value in values]]
    except InputError as error:
        assert "ambiguous" in str(error)
        assert separator == ";" or mark == ","


def sheet_of(folder, rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for cells in (COLUMNS, *rows):
        book.active.append(cells)
    for cell, style in formats:
        book.active[cell].number_format = style
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


@pytest.mark.parametrize(
    ("value", "style"), [(0.02, "0.0%"), (2, '0.0"%"'), (2, r"0.0\%"), (2, '0.0" %";[Red]0.0')]
)
def test_a_percentage_is_what_the_sheet_shows(tmp_path, value, style):
    table = read_table(sheet_of(tmp_path, [[1, 2, value]], [("C2", style)]), COLUMNS)
    assert table.rows[0].bar("error") == (Printed(2.0, 0.05), True)


def test_text_in_a_sheet_may_be_ambiguous_and_a_number_never(tmp_path):
    path = sheet_of(tmp_path, [["950", "92,5", 2], ["1.200", "56,1", 1.125]])
    row = read_table(path, COLUMNS).rows[1]
    assert row.number("error").value == 1.125
    with pytest.raises(InputError, match="is ambiguous"):
        row.number("T")


@pytest.mark.parametrize(("stored", "read"), [("", None), ("0", None), ("7", 7)])
def test_a_formula_counts_only_if_it_was_computed(tmp_path, stored, read):
    with (
        zipfile.ZipFile(sheet_of(tmp_path, [[1, 2, 3], ["=A2+6"] * 3])) as source,
        zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved,
    ):
        for name in source.namelist():
            saved.writestr(
                name, re.sub("<v ?/>|<v></v>", f"<v>{stored}</v>", source.read(name).decode())
            )
    table = read_table(tmp_path / "saved.xlsx", COLUMNS)
    if read:
        assert numbers(table) == [[1, 2, 3], [read] * 3]
    else:
        with pytest.raises(InputError, match=r"row 3, column 'T': .* no stored value"):
            numbers(table)


def test_a_merged_cell_holds_down_its_rows_and_not_across(tmp_path):
    rows = [[1, 2, 3], [4, 5, None]]
    assert numbers(read_table(sheet_of(tmp_path, rows, merged=["C2:C3"]), COLUMNS))[1] == [4, 5, 3]
    with pytest.raises(InputError, match="merged in B3:C3"):
        numbers(read_table(sheet_of(tmp_path, rows, merged=["B3:C3"]), COLUMNS))


def test_a_table_may_have_as_many_rows_as_its_limit(tmp_path):
    (tmp_path / "table.csv").write_text("Title\nT,y\n" + "1,2\n" * 300)
    assert len(read_table(tmp_path / "table.csv", COLUMNS, most_rows=300).rows) == 300
    for limit in (299, 5):
        with pytest.raises(InputError, match=f"the limit is {limit}"):
            read_table(tmp_path / "table.csv", COLUMNS, most_rows=limit)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    rows=st.lists(st.lists(NUMBERS_AS_PRINTED, min_size=3, max_size=3), min_size=1, max_size=4),
    style=STYLES,
    separator=st.sampled_from([",", ";", "\t", " ", "   ", " | "]),
    mark=st.sampled_from(".,"),
    header=st.sampled_from(["{}", "{} (K)", "{} [°C]", "{}/µs"]),
    title=st.sampled_from(["", "Müller’s T and y\n\n", "# made by hand\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_any_spelling_of_a_table_gives_its_numbers_or_is_called_ambiguous(
    tmp_path_factory, rows, style, separator, mark, header, title, encoding, newline
):
    def cell(number):
        text = spelt(number, *style).replace(".", mark)
        return f'"{text}"' if separator[0] in text else text

    lines = [map(header.format, COLUMNS), *(map(cell, row) for row in rows)]
    text = (title + "\n".join(map(separator.join, lines))).replace("\n", newline)
    if encoding == "cp1252" and text.encode(encoding, "ignore").decode(encoding) != text:
        encoding = "utf-8"
    table = table_of(tmp_path_factory.mktemp("table"), text.encode(encoding))
    try:
        assert numbers(table) == [[float(number) for number in row] for row in rows]
    except InputError as error:
        assert "ambiguous" in str(error)
