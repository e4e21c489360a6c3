import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.errors import InputError
from datafree.study.printed import Printed
from datafree.study.tables import read_table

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
        ("T,y,error\n".encode("utf-16"), "not UTF-8"),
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
