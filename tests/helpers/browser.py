"""The page's server as a user starts it, and a tab on it in Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
# Long enough for a machine's first curve, which waits for its kernels. No test is of speed.
PATIENCE_MS = 120_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Server(NamedTuple):
    process: subprocess.Popen
    address: str

    @property
    def port(self):
        return int(self.address.rstrip("/").rpartition(":")[2])

    def interrupt(self):
        """Press Ctrl-C, which reaches the whole process group, and return what was printed."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.communicate(timeout=60)[0]


@contextmanager
def serving(folder, *options, python=sys.executable, **environment):
    """Run `datafree serve` in a folder."""
    command = [python, "-P", "-m", "datafree", "serve", *(options or ["--no-browser"])]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        server = Server(process, process.stdout.readline().split()[-1])
        process.stdout.readline()  # how to stop it
        try:
            yield server
        finally:
            if process.poll() is None:
                print(server.interrupt())


@contextmanager
def chromium():
    """A browser's window, of a laptop's size."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        window = browser.new_context(viewport={"width": 1280, "height": 800})
        window.set_default_timeout(PATIENCE_MS)
        yield window
        browser.close()


class Tab:
    """One tab on the page, which is worked by its labels as a user would."""

    def __init__(self, window, address):
        self.page = window.new_page()
        self.page.goto(address)
        self.button("Run").wait_for()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.locator("input, textarea").and_(self.page.get_by_label(label, exact=True))

    def fill(self, values):
        for label, text in values.items():
            self.field(label).fill(text)

    def paste(self, text):
        self.page.get_by_label("Paste the").fill(text)

    def choose(self, label, option):
        self.page.locator(".q-select", has=self.page.get_by_label(label, exact=True)).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        expect(self.page.get_by_role("option")).to_have_count(0)

    def answer(self, line, word):
        question = self.page.get_by_label(f"Answer on line {line}", exact=True)
        question.get_by_role("radio", name=re.compile(f"^{word},")).click()

    def upload(self, button, path):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(path)

    def row(self, label):
        """The row of the form that has this field, with any message under it."""
        return self.page.locator(".form-row", has=self.page.get_by_label(label, exact=True))

    @property
    def result(self):
        return self.page.get_by_role("region", name="Answer")

    def run(self):
        """Press Run, and wait for the whole of this tab's first answer."""
        self.button("Run").click()
        expect(self.button("report.html")).to_be_visible()
        expect(self.button("Cancel")).to_be_hidden()

    def download(self, name, folder):
        with self.page.expect_download() as download:
            self.button(name).click()
        download.value.save_as(folder / name)
        return folder / name


if __name__ == "__main__":  # Redraws the manual's picture.
    manual = Path(__file__).parents[2] / "docs/manual"
    table = re.search(
        r"```text\n(Table 2.*?)\n```", (manual / "regression.md").read_text(), re.DOTALL
    )
    with chromium() as window, serving(manual) as server:
        tab = Tab(window, server.address)
        tab.page.set_viewport_size({"width": 900, "height": 820})
        tab.paste(table[1])
        tab.choose("Which fit", "Model 2")
        tab.answer(5, "separate")
        tab.page.get_by_text("It would help most").wait_for()
        tab.page.screenshot(path=manual / "pictures/page.png", animations="disabled")
