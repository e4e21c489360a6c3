"""The workbook: its numbers, its text, its file, and its formulas as LibreOffice computes them."""

import copy
import json
import resource
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import special, stats

import datafree
from datafree.posterior.combined import posterior_from
from datafree.results.spreadsheet_formula import spreadsheet_formula
from datafree.results.stored import is_whole, write_posterior
from datafree.study.inputs import variable_name
from datafree.support.errors import InputError, WriteError

EXAMPLE = Path(__file__).parents[2] / "examples/survival/study.yaml"
ENTRIES = "<library:{0} xmlns:library='http://openoffice.org/2000/library' {1}</library:{0}>"
# Prints a range of the sheet Draw after each recalculation, and then the sheet Extra.
MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1"
script:language="StarBasic">
Sub Main
  book = StarDesktop.loadComponentFromURL("{book}", "_blank", 0, Array())
  Open "{out}" For Output As #1
  For run = 1 To {runs}
    book.calculateAll()
    Show(book.Sheets.getByName("Draw").getCellRangeByName("{cells}"))
  Next
  If book.Sheets.hasByName("Extra") Then Show(book.Sheets.getByName("Extra").getCellRangeByName("A1:A99"))
  Close #1
  book.close(True)
End Sub
Sub Show(cells)
  For Each row In cells.getDataArray()
    Print #1, Join(row, ";")
  Next
End Sub
</script:module>"""  # noqa: E501


def recalculated(book, cells, runs, folder):
    """The lines that `MACRO` prints when LibreOffice runs it."""
    basic, out = folder / "profile/user/basic", folder / "runs.txt"
    (basic / "Standard").mkdir(parents=True)
    module = "library:name='Standard'><library:element library:name='Module1'/>"
    (basic / "Standard/script.xlb").write_text(ENTRIES.format("library", module))
    library = "><library:library library:name='Standard' library:link='false'/>"
    (basic / "script.xlc").write_text(ENTRIES.format("libraries", library))
    macro = MACRO.format(book=book.as_uri(), out=out, runs=runs, cells=cells)
    (basic / "Standard/Module1.xba").write_text(macro)
    (basic.parent / "registrymodifications.xcu").write_text(  # Or a first start empties the module.
        '<oor:items xmlns:oor="http://openoffice.org/2001/registry">'
        '<item oor:path="/org.openoffice.Setup/Office"><prop oor:name="ooSetupInstCompleted">'
        "<value>true</value></prop></item></oor:items>"
    )
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "macro:///Standard.Module1.Main"]
    subprocess.run(command, check=True, timeout=120, capture_output=True)
    return out.read_text().replace(",", ".").splitlines()


@pytest.fixture(scope="module")
def lung():
    return datafree.infer(EXAMPLE, cores=1)


def written(result, folder, change=lambda content: None, rows=1500):
    """The path of a result's workbook, written without the report, after a change to the result."""
    content = copy.deepcopy(result.posterior)
    change(content)
    samples = result.samples.to_numpy()[:rows]
    write_posterior(folder / "posterior.json", posterior_from(content), samples, {})
    return folder / "workbook.xlsx"


def texts(book, title):
    return [value for row in book[title].values for value in row if isinstance(value, str)]


GENERALISED_GAMMA = (
    "(x > 0) * gammaincc(1/x^2, exp(x * y) / x^2) + (x < 0) * gammainc(1/x^2, exp(x * y) / x^2)"
)
# A formula, x, y, and its value.
CASES = [
    ("-x^2 + y^x^2 - x^-y + k*1e-5", 1.5, 2, -2.25 + 2**2.25 - 1.5**-2 - 3e-5),
    ("x / (y * (x - y)) / -(x + y)^3 + k^2", 1, -4, 1 / -20 / 27 + 9),
    ("erfc(x / sqrt(2)) / 2 + erf(y)", -1, -0.5, stats.norm.sf(-1) + special.erf(-0.5)),
    ("(x > y) * sqrt(x - y) + (0 < x <= y) + sign(-x) * (x >= 1)", 1, 2, 0),
    ("max(x, y, 0)^3 + min(x, y) * abs(x) + log10(y) + sqrt(x^2)", -2, 10, 999),
    ("gamma(x) + lgamma(y) + pi", 0.5, 4, np.pi**0.5 + np.log(6) + np.pi),
    ("tanh(x) + atan(y) * cos(x)", 1, 2, np.tanh(1) + np.arctan(2) * np.cos(1)),
    (GENERALISED_GAMMA, 0, 0.7, 0),
    *(
        (GENERALISED_GAMMA, q, 0.7, stats.gengamma(q**-2, q).sf(np.exp(0.7) * q ** (-2 / q)))
        for q in (2, 0.3)
    ),
    *(
        (GENERALISED_GAMMA, -q, 0.7, special.gammainc(q**-2, np.exp(-0.7 * q) / q**2))
        for q in (1, 4e-3, 3e-3)
    ),
    (GENERALISED_GAMMA, 1e-6, 0.7, stats.norm.sf(0.7)),
]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")
def test_recalculated_in_libreoffice_it_gives_the_samples_band_and_any_formula(lung, tmp_path):
    book, runs = openpyxl.load_workbook(written(lung, tmp_path)), 2500
    extra = book.create_sheet("Extra")
    for row, (text, x, y, _) in enumerate(CASES, 1):
        formula = spreadsheet_formula(text, {"x": f"B{row}", "y": f"C{row}"}, {"k": -3.0})
        extra.append([f"={formula}", x, y])
    times = [0, 30, 365, 1000]
    book["Draw"].delete_rows(13 + len(times), 100)
    for row, time in enumerate(times, 13):
        book["Draw"].cell(row, 1).value = time
    book.save(tmp_path / "edited.xlsx")

    lines = recalculated(tmp_path / "edited.xlsx", "B13:C16", runs, tmp_path)
    live = np.loadtxt(lines[: 4 * runs], delimiter=";").reshape(runs, 4, 2)
    assert (live[:, 0] == 1).all()
    intercept, b, log_scale = lung.samples.to_numpy().T[:, :, None, None]
    weibull = stats.weibull_min(np.exp(-log_scale), scale=np.exp(intercept + b * [0, 1]))
    low, high = np.quantile(weibull.sf(np.c_[times[1:]]), [0.05, 0.95], axis=0)
    # RAND has no seed. The Monte Carlo error of the band's width is about 2%.
    ends = np.quantile(live[:, 1:], [0.05, 0.95], axis=0)
    assert ends[1] - ends[0] == pytest.approx(high - low, rel=0.1)
    assert (abs(ends.mean(axis=0) - (low + high) / 2) < 0.1 * (high - low)).all()
    values = [float(line) for line in lines[4 * runs :][: len(CASES)]]
    assert values == pytest.approx([case[-1] for case in CASES], abs=1e-6)


def test_it_holds_the_numbers_of_the_csv_files_and_undoes_logarithms(lung, tmp_path):
    def as_logarithm(content):
        content["normal_form"]["parameters"][0] = "log(intercept)"

    path = written(lung, tmp_path, as_logarithm)
    sheets = pd.read_excel(path, ["Estimates", "Covariance", "Cholesky", "Samples"], index_col=0)
    sheets["means"] = sheets.pop("Estimates")[["mean"]]
    for title, sheet in sheets.items():
        table = pd.read_csv(tmp_path / f"{title.lower()}.csv").select_dtypes(float)[:1000]
        assert list(sheet) == list(table)
        assert sheet.to_numpy() == pytest.approx(table.to_numpy(), rel=1e-12)
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book["Draw"][6]][1:] == ["=EXP(B5)", "=C5", "=D5"]
    assert "natural logarithms log(intercept)" in " ".join(texts(book, "About"))


def test_users_text_stays_text(lung, tmp_path):
    categories = ["=cmd|' /C calc'!A0", "@x\x07\ufffe{t}"]

    def rename(content):
        settings = content["provenance"]["settings"]
        settings["title"] = "=1+1" + "😀" * 40_000
        settings["inputs"]["t"]["label"] = "+1"
        settings["inputs"]["sex"]["categories"] = dict(zip(categories, (138, 90), strict=True))
        second = variable_name("sex", categories[1])
        settings["model"] = settings["model"].replace("sex_women", second)
        content["notes"] = ["#N/A", "-2", "=A1", "_x0041_"]

    book = openpyxl.load_workbook(written(lung, tmp_path, rename))
    assert {cell.data_type for row in book["About"] for cell in row if cell.value} == {"s"}
    title, *about = texts(book, "About")
    assert title.startswith("=1+1😀") and len(title.encode("utf-16")) < 2 * 32_767
    assert {"#N/A", "-2", "=A1", "_x0041_"} <= set(about)
    heading = [f"S(t), sex = {categories[0]}", "S(t), sex = @x_x0007__xFFFE_{t}"]
    assert [cell.value for cell in book["Draw"][12]][:3] == ["+1", *heading]


@pytest.mark.parametrize(
    ("model", "why"),
    [
        ({"python": "curve.py:survival"}, "not a formula"),
        ("<function survival at 0x7f>", "not a formula"),
        ({"ode": {"states": {"S": 1}, "rates": {"S": "-S"}, "output": "S"}}, "not a formula"),
        ("gammainc(" * 8 + "t" + ", t)" * 8, "too long"),
    ],
)
def test_a_model_that_no_cell_can_hold_draws_the_parameters_only(lung, tmp_path, model, why):
    path = written(lung, tmp_path, lambda own: own["provenance"]["settings"].update(model=model))
    book = openpyxl.load_workbook(path)
    for title in ("About", "Draw"):
        assert any("parameters only" in text and why in text for text in texts(book, title))
    assert book["Draw"]["B6"].value == "=B5"


def test_a_covariate_may_have_its_coefficients_name(lung, tmp_path):
    def rename(content):
        content.update(json.loads(json.dumps(content).replace("b_women", "sex_women")))
        content["provenance"]["settings"] |= {"program": "survreg", "distribution": "weibull"}
        content["provenance"]["settings"].pop("model")

    formula = openpyxl.load_workbook(written(lung, tmp_path, rename))["Draw"]["C14"].value
    assert "$C$6*C$10" in formula


def test_a_parameter_without_an_sd_is_not_drawn_as_certain(lung, tmp_path):
    def withhold(content):
        covariance = np.array(content["normal_form"]["covariance"])
        covariance[1] = covariance[:, 1] = np.nan
        content["normal_form"]["covariance"] = covariance

    row = openpyxl.load_workbook(written(lung, tmp_path, withhold))["Draw"][5]
    assert [cell.value == "=NA()" for cell in row[1:]] == [False, True, False]


def test_a_combination_of_regressions_has_one(tmp_path):
    def study(b):
        bars = {"a": (-1, 0.21), "b": (b, 0.29)}
        return {
            "family": "logistic",
            "model": "a + b*x",
            "inputs": {"x": {"levels": [0, 1], "counts": [115, 110]}},
            "parameters": {k: {"value": v, "standard_error": e} for k, (v, e) in bars.items()},
        }

    result = datafree.infer({"experiments": {"one": study(0.5), "two": study(0.6)}}, cores=1)
    book = openpyxl.load_workbook(written(result, tmp_path))
    assert book.sheetnames == ["About", "Estimates", "Covariance", "Cholesky", "Samples", "Draw"]
    assert book["Estimates"]["D3"].value == "log odds ratio"


def test_the_same_result_gives_the_same_bytes_and_an_edited_workbook_is_kept(lung, tmp_path):
    lung.save(tmp_path / "first")
    path = tmp_path / "first/workbook.xlsx"
    loaded = datafree.load(path.parent)
    assert written(loaded, tmp_path / "a").read_bytes() == written(lung, tmp_path).read_bytes()
    with ZipFile(path) as archive:
        assert {part.date_time[0] for part in archive.infolist()} == {1980}
    openpyxl.load_workbook(path).save(path)
    edited = path.read_bytes()
    with pytest.raises(InputError, match=r"workbook\.xlsx has changed"):
        loaded.save(path.parent)
    assert path.read_bytes() == edited
    assert is_whole(path.parent)
    path.unlink()
    assert not is_whole(path.parent)


def test_a_failed_write_names_the_workbook(lung, tmp_path):
    whole = written(lung, tmp_path / "whole", rows=10)
    limit = whole.stat().st_size - 1
    assert whole.with_name("samples.csv").stat().st_size < limit
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(WriteError, match=r"workbook\.xlsx"):
            written(lung, tmp_path, rows=10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.glob("*.xlsx"))


def test_a_curve_of_the_release_gets_one_when_it_is_saved_again(tmp_path):
    result = datafree.load(Path(__file__).with_name("release"))
    book = openpyxl.load_workbook(written(result, tmp_path, rows=10))
    assert [cell.value for cell in book["Samples"][1]][1:] == list(result.samples)
