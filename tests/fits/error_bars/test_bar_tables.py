"""Reading tables of bars, and refusing bad ones."""

from pathlib import Path

import openpyxl
import pytest

from datafree.preparation.gather import gather
from datafree.preparation.prepare import check_study
from datafree.study.experiments import LONE, read_study
from datafree.study.measurements import read_points
from datafree.study.schema import experiment_from
from datafree.study.yaml_files import read_yaml
from datafree.support.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples" / "error_bars"
ROWS = [(1.0, 2.5, 0.25), (2.0, 3.5, 0.5), (3.0, 4.75, 0.25)]


@pytest.fixture
def read(tmp_path, line_study):
    def read(text, name="bars.csv", describe="data", **changes):
        if text is not None:
            (tmp_path / name).write_text(text, encoding="utf-8")
        spec = {"file": name, "describe": describe, "coverage": "1 sigma"}
        return gather(experiment_from(line_study | {"error_bars": spec} | changes, folder=tmp_path))

    return read


def numbers(experiment):
    return [(*bar.x, bar.y.value, bar.low.value) for bar in experiment.bars]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,error\n1,2.5,0.25\n2,3.5,0.5\n3,4.75,0.25\n",
        "\ufeffTable 2\n\nX;Y;Error\n1;2,5;0,25\n\n2;3,5;0,5\n3;4,75;0,25\n;;\n",
        "x (K),y (µs),error (us)\n1,2.5,±0.25\n2,3.5,+/- 0.5\n3,4.75,± 0.25\n",
        "x,y (°C),error (K)\n1,2.5,0.25\n2,3.5,0.5\n3,4.75,0.25\n",
        "x,y (%),error (%)\n1,2.5,0.25\n2,3.5,0.5\n3,4.75,0.25\n",
        "x,y,error (1σ)\n1,2.5,0.25\n2,3.5,0.5\n3,4.75,0.25\n",
        "ERROR\ty\tx\tnote\n0.25\t2.5\t1\ta\n0.5\t3.5\t2\n0.25\t4.75\t3\n",
    ],
)
def test_tables_read_as_people_save_them(read, text):
    assert numbers(read(text)) == ROWS


def test_a_sheet_reads_like_text(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("Table 2",), (), ("X", "Y", "Error"), *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "bars.xlsx")
    assert numbers(read(None, "bars.xlsx")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "x,y,error\n1,2,10%\n2,-4,5%",
        "x,y (s),error (%)\n1,2,10\n2,-4,5",
        "x,y,relative_error [%]\n1,2,10\n2,-4,5%",
        "x,y,relative_error\n1,2,0.1\n2,-4,5%",
    ],
)
def test_relative_bars_scale_with_y(read, text):
    assert [bar.low.value for bar in read(text).bars] == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize("size", [1, 5])
def test_a_relative_error_that_may_be_a_percentage_is_refused(read, size):
    with pytest.raises(InputError, match=f"row 3.*ambiguous; write {size}% or {size}00%"):
        read(f"x,y,relative_error\n1,2,150%\n2,4,{size}")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,3.5,0", "row 3, column 'error': a bar must be positive"),
        ("2,3.5,-1", "row 3, column 'error': a bar must be positive"),
        ("2,3.5,", "row 3, column 'error': is empty"),
        ("2,,0.5", "row 3, column 'y': is empty"),
        ("two,3.5,0.5", "row 3, column 'x': 'two' is not a number"),
        ("2,3.5,n/a", "row 3, column 'error': 'n/a' is not a number"),
    ],
)
@pytest.mark.parametrize("describe", ["data", "fit"])
def test_a_bad_cell_is_named(read, row, message, describe):
    with pytest.raises(InputError, match=f"bars.csv: {message}"):
        read(f"x,y,error\n1,2.5,0.25\n{row}\n3,4.75,0.25\n", describe=describe)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,error,factor\n1,2,1,2", "both 'error' and 'factor'"),
        ("x,y,factor\n1,2,0.9", "row 2, column 'factor': a factor must be above 1"),
        ("x,y,error,repeats\n1,2,1,2.5", "row 2, column 'repeats'"),
        ("x,y,error\n1,2,1\n1,3,1", "cannot determine 2 parameters"),
        ("x,y,factor\n1,2,20%", "not a percentage"),
        ("x,y (ms),error (s)\n1,2,1", "is in 's', but y is in 'ms'"),
        ("x,y,error (relative)\n1,2,1", "should be in the unit of y"),
        ("x,y,error (95% CI)\n1,2,1", "is not the study's `coverage`"),
        ("x/1000,y,error\n1,2,1", "may rescale it"),
        ("x,y (×10³),error\n1,2,1", "may rescale it"),
        ("x,y,error\n" + "1,2,1\n" * 501, "the limit is 500"),
        ("x,y\n1,2", "no column 'error'"),
    ],
)
def test_a_bad_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("on_data", "BarsOnData"),
        ("on_fit", "CurveFit"),
        ("surviving", "CurveFit"),
        ("imputation", "SurvivingPoints"),
    ],
)
def test_the_examples_pass_their_checks(name, kind):
    assert (
        type(
            check_study(read_study(EXAMPLES / f"{name}.yaml").experiments[LONE]).experiment
        ).__name__
        == kind
    )


def test_two_tables_share_their_units(read, tmp_path):
    (tmp_path / "points.csv").write_text("x (°C),y\n1,2\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"is in '°C', but in 'K' in bars\.csv"):
        read("x (K),y,error\n1,2,1\n2,3,1\n", describe="fit", data={"file": "points.csv"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("T (°C),y\n1000,1\n", "is in '°C', but the model needs 'K'"),
        ("T (K),y (h)\n1000,1\n", "is in 'h', but the model needs"),
        ("T,y\n" + "1000,1\n" * 20_001, "the limit is 20,000"),
    ],
    ids=["temperature", "time", "length"],
)
def test_surviving_points_must_suit_a_cantera_model(tmp_path, rows, message):
    (tmp_path / "points.csv").write_text(rows, encoding="utf-8")
    content = read_yaml(EXAMPLES.parent / "shock_tube" / "study.yaml")
    study = experiment_from(content | {"data": {"file": "points.csv"}}, folder=tmp_path)
    with pytest.raises(InputError, match=message):
        read_points(study, ["T"])
