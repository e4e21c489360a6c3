"""The page in Chromium, worked by its labels from an empty form to a download."""

import http.server
import json
import re
import shlex
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
from helpers.browser import CHROMIUM, Tab, chromium, serving
from playwright.sync_api import expect

import datafree
from datafree.cli import main
from datafree.support.formatting import with_interval

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

EXAMPLES = Path(__file__).parents[2] / "examples"
ALCOHOL = (EXAMPLES / "exposure_categories/table.tsv").read_text(encoding="utf-8")
TWO_FITS = """\tModel 1\tModel 2
Variable\tOR (95% CI)\tOR (95% CI)
Male sex\t1.41 (1.19–1.67)\t1.38 (1.16–1.05)
Comorbidities\t\t
  Diabetes\t\t1.65 (1.32–2.06)
  Asthma\t\t1.30 (0.98–1.71)
Observations\t3000\t3000"""
LINE = {
    "Formula": "a + b * x",
    "least value of x": "9",
    "greatest value of x": "11",
    "value of a": "2.0",
    "standard error of a": "1.0",
    "value of b": "0.50",
    "standard error of b": "0.10",
    "Points": "20",
}
ENDLESS = {"More keys": "steps: 1000000\nchains: 1000"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page")) as server:
        yield server
        assert not re.search("Traceback|Warning", printed := server.interrupt()), printed


@pytest.fixture(scope="module")
def window():
    with chromium() as window:
        yield window


@pytest.fixture
def open_tab(server, window):
    """Opens tabs. None may have a script's error, or ask anything of another address."""
    tabs, hosts, errors = [], set(), []

    def note(request):
        hosts.add(urlsplit(request.url).netloc)

    def open_tab(form=""):
        tabs.append(Tab(window, server.address + form))
        tabs[-1].page.on("pageerror", lambda error: errors.append(error))
        return tabs[-1]

    window.on("request", note)
    yield open_tab
    window.remove_listener("request", note)
    for tab in tabs:
        tab.page.close()
    assert not errors
    assert hosts - {""} == {urlsplit(server.address).netloc}


def assert_the_command_gives(tab, result, source, tmp_path, monkeypatch):
    """Download a `result` and its `source`, and run the command that the page shows."""
    monkeypatch.chdir(tmp_path)
    ours = tab.download(result, tmp_path)
    tab.download(source, tmp_path)
    assert main(shlex.split(tab.page.locator(".command").inner_text())[1:]) == 0
    assert ours.read_bytes() == (tmp_path / "results" / result).read_bytes()
    return pd.read_csv(ours)


def test_a_regression_table_from_a_paste_to_the_commands_numbers(open_tab, tmp_path, monkeypatch):
    tab = open_tab()
    tab.paste(ALCOHOL)
    expect(tab.field("ratio of Alcohol 40–79")).to_have_value("4.50")
    tab.run()
    found = assert_the_command_gives(tab, "covariance.csv", "study.yaml", tmp_path, monkeypatch)
    expected = datafree.infer(EXAMPLES / "exposure_categories/study.yaml")
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(
        pd.DataFrame(expected.covariance), rel=0.05
    )
    expect(tab.result).to_contain_text(f"{found.iloc[0, 2]:.4g}")
    expect(tab.result.get_by_alt_text("dose response")).to_be_visible()
    assert "Cholesky" in openpyxl.load_workbook(tab.download("workbook.xlsx", tmp_path))
    assert "Verdict: consistent" in tab.download("report.html", tmp_path).read_text()

    contrast = "exp(Alcohol_80_119 - Alcohol_40_79)"
    tab.fill({"Contrast": contrast})
    derived = datafree.load("results").derive(contrast, quantiles=(0.5, 0.025, 0.975))
    expect(tab.result).to_contain_text(f"It is {with_interval(*derived.iloc[0], False)}")


def test_a_question_and_a_misprint_are_settled_in_the_grid_and_saved(open_tab, tmp_path):
    tab = open_tab()
    tab.paste(TWO_FITS)
    expect(tab.row("Which fit")).to_contain_text("several fits")
    tab.choose("Which fit", "Model 2")
    misprint = tab.row("high of Male sex").locator("+ .question")
    expect(misprint).to_contain_text("1.16 to 1.05 does not hold the estimate")
    tab.button("Run").click()
    expect(tab.row("Answer on line 4")).to_contain_text("is still needed")
    expect(tab.result).to_be_hidden()

    tab.fill({"high of Male sex": "1.65"})
    expect(tab.row("Answer on line 3")).to_have_count(0)
    tab.answer(4, "separate")
    expect(tab.page.get_by_text("It would help most")).to_contain_text("Male_sex, Diabetes")
    tab.fill({"n of Male sex": "1400"})
    expect(tab.page.get_by_text("It would help most")).to_contain_text("of Diabetes and Asthma")
    tab.run()
    first = json.loads(tab.download("posterior.json", tmp_path).read_text())
    assert first["parameters"] == ["Male_sex", "Diabetes", "Asthma"]

    other = open_tab("curve")
    other.upload("Open a study file", tab.download("study.yaml", tmp_path))
    expect(other.field("high of Male sex")).to_have_value("1.65")
    expect(other.page.get_by_role("radio", name="separate")).to_be_checked()
    other.run()
    assert json.loads(other.download("posterior.json", tmp_path).read_text()) == first


def test_a_survival_curve_by_its_program_and_distribution(open_tab, tmp_path, monkeypatch):
    tab = open_tab("survival")
    tab.choose("Program", "survreg")
    tab.choose("Distribution", "weibull")
    tab.fill({"Covariates, if any": "women", "Longest follow-up": "1022", "Events in all": "165"})
    printed = {
        "intercept": ("5.884", "0.072"),
        "log_scale": ("-0.281", "0.062"),
        "women": ("0.396", "0.128"),
    }
    for name, (value, error) in printed.items():
        tab.fill({f"value of {name}": value, f"standard error of {name}": error})
    tab.fill({"subjects at 0 of women": "138", "subjects at 1 of women": "90"})
    tab.run()
    assert_the_command_gives(tab, "covariance.csv", "study.yaml", tmp_path, monkeypatch)
    expect(tab.result.get_by_alt_text("survival")).to_be_visible()
    tab.choose("women", "1")
    tab.fill({"t": "365"})
    expect(tab.result).to_contain_text("Predicted survival: 0.5")  # flexsurv has 0.55


def test_a_curve_by_keyboard_alone(open_tab, tmp_path, monkeypatch):
    tab = open_tab("curve")
    for label, text in LINE.items():
        tab.field(label).wait_for()
        for _ in range(20):
            if tab.page.evaluate("document.activeElement.ariaLabel") != label:
                tab.page.keyboard.press("Tab")
        expect(tab.field(label)).to_be_focused()
        tab.page.keyboard.type(text, delay=70)  # The form follows each key, and keeps the focus.
    tab.page.keyboard.press("Control+Enter")
    expect(tab.button("report.html")).to_be_visible()
    found = assert_the_command_gives(tab, "covariance.csv", "study.yaml", tmp_path, monkeypatch)
    assert found.b[0] / (found.a[0] * found.b[1]) ** 0.5 == pytest.approx(-0.998, abs=0.002)


def test_a_meta_analysis_from_an_uploaded_workbook(open_tab, tmp_path, monkeypatch):
    table = EXAMPLES / "dose_response/alcohol.csv"
    pd.read_csv(table, dtype=str).to_excel(tmp_path / "long.xlsx", index=False)
    tab = open_tab("meta")
    tab.upload("Upload a table", tmp_path / "long.xlsx")
    expect(tab.row("Intervals cover")).to_contain_text("is never guessed")
    tab.fill({"Intervals cover": "95%"})
    tab.run()
    found = assert_the_command_gives(tab, "covariances.csv", "studies.csv", tmp_path, monkeypatch)
    expected = datafree.meta(table, "95%")
    assert found.covariance.tolist() == pytest.approx(expected.covariances.covariance.tolist())
    tab.fill({"Dose": "20"})
    ratio = np.log(expected.predict(20).iloc[0][[0.5, 0.025, 0.975]])
    expect(tab.result).to_contain_text(f"The ratio is {with_interval(*ratio, True)}")
    tab.fill({"Dose": "200"})
    expect(tab.result).to_contain_text("That dose lies beyond the 0 to 77.2")


@pytest.mark.parametrize("form", ["regression", "survival", "curve", "meta"])
def test_an_example_runs_with_labelled_fields_and_fits_a_narrow_window(open_tab, form):
    tab = open_tab(form)
    tab.page.set_viewport_size({"width": 380, "height": 700})
    tab.button("Fill in an example").click()
    tab.run()
    expect(tab.result.locator("img").first).to_be_visible()
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 380
    fields = tab.page.locator("input:visible, textarea:visible")
    assert fields.evaluate_all("all => all.length && all.every(field => field.ariaLabel)")


def test_bad_input_is_shown_beside_its_field_and_conflicts_are_named(open_tab):
    tab = open_tab("curve")
    tab.fill(LINE | {"standard error of b": "0.1o"})
    tab.button("Run").click()
    expect(tab.row("value of b")).to_contain_text("standard error of b: '0.1o' is not a number")
    expect(tab.field("standard error of a")).to_have_value("1.0")
    tab.fill({"standard error of b": "0.50"})
    expect(tab.row("value of b")).not_to_contain_text("is not a number")
    tab.run()
    expect(tab.result).to_contain_text("There is no answer")
    expect(tab.result.get_by_role("row").filter(has_text="conflicts").first).to_be_visible()
    expect(tab.button("covariance.csv")).to_have_count(0)
    tab.fill({"standard error of b": "0.10"})
    expect(tab.page.get_by_text("The form has changed since")).to_be_visible()


def busy_workers(server):
    workers = psutil.Process(server.process.pid).children(recursive=True)
    folders = {}
    for worker in workers:
        try:
            folders[worker] = Path(worker.cwd(), "study.yaml").read_text()
        except (psutil.Error, OSError):
            continue
    return [worker for worker, study in folders.items() if "1000000" in study]


def test_a_run_outlives_a_reload_leaves_another_tab_alone_and_is_cancelled(open_tab, server):
    tab, other = open_tab("curve"), open_tab("curve")
    tab.fill(LINE | ENDLESS)
    tab.button("Run").click()
    expect(tab.page.get_by_role("status")).to_have_text("Sampling…")
    tab.page.reload()
    expect(tab.page.get_by_role("progressbar", name="Progress")).to_be_visible()
    for label, text in (LINE | ENDLESS).items():
        expect(tab.field(label)).to_have_value(text)

    expect(other.field("Formula")).to_have_value("")
    other.button("Fill in an example").click()
    other.run()
    expect(tab.result).to_be_hidden()

    assert busy_workers(server)
    tab.button("Cancel").click()
    expect(tab.button("Cancel")).to_be_hidden()
    for _ in range(600):
        time.sleep(0.1 * bool(busy_workers(server)))
    assert not busy_workers(server)
    expect(tab.field("Formula")).to_have_value("a + b * x")
    other.page.reload()
    expect(other.result).to_contain_text("between b1 and b2")


def test_what_an_example_replaced_comes_back(open_tab):
    tab = open_tab()
    tab.paste(ALCOHOL)
    tab.fill({"dose of Alcohol 0–39": "25"})
    tab.button("Fill in an example").click()
    expect(tab.field("ratio of Smoker")).to_be_visible()
    tab.button("Fill in an example").click()
    tab.button("Undo").click()
    expect(tab.field("dose of Alcohol 0–39")).to_have_value("25")


def test_another_table_takes_nothing_over_unnoticed(open_tab):
    tab = open_tab()
    tab.button("Fill in an example").click()
    expect(tab.field("mean of Age (years)")).to_have_value("23.2")
    tab.fill({"Subjects in all": "189"})
    table = tab.page.get_by_label("Paste the").input_value()
    tab.paste("")
    expect(tab.field("mean of Age (years)")).to_have_count(0)
    tab.paste(table)
    expect(tab.field("mean of Age (years)")).to_have_value("23.2")

    tab.paste(TWO_FITS)
    expect(tab.row("Subjects in all")).to_contain_text(
        "Subjects in all: was filled in for the table"
    )
    expect(tab.field("Events in all")).to_have_value("")
    tab.choose("Which fit", "Model 2")
    tab.answer(4, "separate")
    tab.paste(f"Table 2\n{TWO_FITS}")
    expect(tab.row("Answer on line 5").get_by_role("radio", name="separate")).to_be_checked()
    tab.button("Undo").click()
    expect(tab.field("Events in all")).to_have_value("59")


@pytest.mark.parametrize("way", ["file", "More keys"])
def test_no_python_is_run_and_no_named_file_is_read(open_tab, tmp_path, way):
    code, table = tmp_path / "mine.py", tmp_path / "table.tsv"
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef f(x, a): return a * x")
    table.write_text(ALCOHOL)
    rest = "inputs: {x: {range: [1, 2]}}\nparameters: {a: 1.00(10)}"
    tab = open_tab("curve")
    for study, refusal in [
        (f"model: {{python: '{code}:f'}}\n{rest}", "runs no code"),
        (f"regression: {table}", "opens no file"),
    ]:
        if way == "file":
            (tmp_path / "study.yaml").write_text(study)
            tab.upload("Open a study file", tmp_path / "study.yaml")
        else:
            tab.fill({"More keys": study})
            tab.button("Run").click()
        expect(tab.page.get_by_text(refusal)).to_be_visible()
    assert not (tmp_path / "ran").exists()
    expect(tab.result).to_be_hidden()


def test_uploads_and_pastes_have_limits_and_lose_nothing(open_tab, tmp_path):
    tab = open_tab()
    tab.paste(ALCOHOL)
    for size, limit in [(2, "big.txt: has 2 MB; the limit is 1 MB"), (60, "the limit is 50 MB")]:
        (tmp_path / "big.txt").write_bytes(b"x" * size * 10**6)
        tab.upload("Upload a table", tmp_path / "big.txt")
        expect(tab.page.get_by_text(limit)).to_be_visible()
    tab.paste("x" * 1_100_000)
    expect(tab.page.get_by_text("takes 1 MB at most")).to_be_visible()
    expect(tab.page.get_by_label("Paste the")).to_have_value(ALCOHOL)


def test_users_text_stays_text(open_tab, tmp_path):
    term = "=A1 <img src=x onerror=window.ran=1> {{7+7}} `${window.ran=1}`"
    tab = open_tab()
    tab.paste(f"Variable\tOR (95% CI)\n{term}\t1.38 (1.16–1.65)\nAge\t1.028 (1.016–1.040)")
    tab.fill({"Subjects in all": "</p><script>window.ran=1</script>"})
    expect(tab.row("Subjects in all")).to_contain_text("<script>window.ran=1</script>")
    tab.fill({"Subjects in all": "900"})
    tab.run()
    tab.page.reload()
    expect(tab.page.get_by_label("Paste the")).to_have_value(re.compile(re.escape(term)))
    expect(
        tab.page.get_by_text("=A1 <img src=x onerror=window.ran=1> {{7+7}}").first
    ).to_be_visible()
    assert tab.page.evaluate("window.ran") is None
    assert tab.page.locator("img[src=x]").count() == 0
    book = openpyxl.load_workbook(tab.download("workbook.xlsx", tmp_path))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" and "onerror" in str(cell.value)]


def test_another_site_can_neither_call_the_page_nor_frame_it(server, window):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as site:
        site.RequestHandlerClass = type(
            "Quiet", (site.RequestHandlerClass,), {"log_message": lambda *_: None}
        )
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page = window.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        with page.expect_response(server.address) as framed:
            page.set_content(f'<iframe src="{server.address}"></iframe>')
        connect = """address => new Promise(done => {
            const socket = new WebSocket(address);
            socket.onopen = () => done("open");
            socket.onerror = () => done("refused");
        })"""
        socket = f"ws://127.0.0.1:{server.port}/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
        assert (framed.value.status, page.evaluate(connect, socket)) == (403, "refused")
        page.goto(server.address)
        assert page.evaluate(connect, socket) == "open"
        page.close()
        site.shutdown()


def test_ctrl_c_during_a_run_leaves_no_process_and_no_file(window, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("page")  # A socket's path must be short.
    (scratch := tmp_path / "tmp").mkdir()
    with serving(tmp_path, TMPDIR=str(scratch)) as server:
        tab = Tab(window, server.address + "curve")
        tab.fill(LINE | ENDLESS)
        tab.button("Run").click()
        expect(tab.page.get_by_role("status")).to_have_text("Sampling…")
        family = psutil.Process(server.process.pid).children(recursive=True)
        assert busy_workers(server)
        assert server.interrupt().strip() == ""
    tab.page.close()
    assert server.process.returncode == 0
    _, alive = psutil.wait_procs(family, timeout=0.5)
    assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    assert list(tmp_path.rglob("*")) == [scratch]
