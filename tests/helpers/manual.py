"""Follows a page of the manual as a reader would.

A block is saved as a file if the text before it ends with that file's name and a colon. The
commands of `console` blocks and the statements of `pycon` blocks are run.

`python tests/helpers/manual.py PAGE…` prints what those give today, and redraws the pictures.
`pictures/FOLDER-WORD.png` is the figure in `results/FOLDER/report.html` whose `alt` has that word.
"""

import base64
import contextlib
import doctest
import io
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from datafree.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"\]\((pictures/(\w+)-(\w+)\.png)\)")


def printed_by(action, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        action(*arguments)
    return output.getvalue()


def run_command(command):
    program, *arguments = shlex.split(command)
    assert Path(program).name == "datafree"
    arguments += [] if arguments[0] in ("table", "compare") else ["--cores", "1"]
    if "--profile" in arguments:  # Snakemake needs a real stream for its jobs' output.
        run = [sys.executable, "-m", "datafree", *arguments]
        print(subprocess.run(run, stdout=subprocess.PIPE, text=True, check=True).stdout, end="")
    else:
        assert main(arguments) == 0, command


def follow(page):
    """In the current folder. Yields each example, what the page shows, and what it printed."""
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for file, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                yield command, shown, printed_by(run_command, command)
        elif language == "pycon":
            for example in doctest.DocTestParser().get_examples(text):
                code = compile(example.source, page.name, "single")
                yield example.source, example.want, printed_by(exec, code, names)


def pictures(page):
    """Once the page has been followed: each picture's path, and the product's own figure."""
    for path, folder, word in PICTURE.findall(page.read_text(encoding="utf-8")):
        report = Path("results", folder, "report.html").read_text(encoding="utf-8")
        figure = re.search(rf'base64,([^"]+)" alt="[^"]*{word}', report)
        assert figure, path
        yield page.parent / path, Image.open(io.BytesIO(base64.b64decode(figure[1])))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for example, _, printed in follow(page):
                print(f"> {example.strip()}\n{printed}")
            for path, figure in pictures(page):
                figure.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
