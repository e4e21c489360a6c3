"""Follows a page of the docs as a reader would, and compares its output with what is printed.

A block is saved as a file if the text before it ends with that file's name and a colon. The
commands of `console` blocks and the statements of `pycon` blocks are run.

The shown words must be the printed ones, and only spacing and blank lines may differ. A line of `…`
stands for any number of lines, and `…` within a line for any part of it. A command's output may
also stop early, but a statement's may not.

`python tests/helpers/manual.py PAGE…` prints what those give today, and redraws the pictures.
With `--rewrite` it writes today's numbers into the pages instead of printing them, and keeps each
`…`. It names any example whose words have changed, and leaves that one to you. With no page, it
takes all that have examples.

`pictures/FOLDER-WORD.png` is the figure in `results/FOLDER/report.html` whose `alt` has that word.
"""

import argparse
import base64
import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from PIL import Image

from datafree.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"\]\((pictures/(\w+)-(\w+)\.png)\)")
# In each kind of block: what the reader types, and then the output that is shown.
EXAMPLE = {
    "console": re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE),
    "pycon": re.compile(r"^>>> (.*\n(?:\.\.\. .*\n)*)((?:(?!>>> ).*\n)*)", re.MULTILINE),
}
GAP = "…"
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?%?"


@dataclass(frozen=True)
class Tolerance:
    """How far a printed number may be from the shown one.

    A number with decimals may always be off by one in its last digit, as it may round either way.
    """

    fraction: Decimal = Decimal(0)  # of the number, unless that is a percentage
    percentage_points: int = 0

    def allows(self, shown, printed):
        if shown.endswith("%") != printed.endswith("%"):
            return False
        expected, found = Decimal(shown.rstrip("%")), Decimal(printed.rstrip("%"))
        exponent = min(expected.as_tuple().exponent, found.as_tuple().exponent)
        last_digit = Decimal(10) ** exponent if "." in shown else 0
        slack = self.percentage_points if shown.endswith("%") else self.fraction * abs(expected)
        return abs(found - expected) <= max(last_digit, slack)


# The seed is fixed, so other processors differ only by rounding, which no shown digit reaches.
TO_THE_DIGIT = Tolerance()
# Cantera's adaptive steps magnify that rounding until the Gibbs sampler takes another path. Under
# other OpenBLAS kernels (OPENBLAS_CORETYPE), the manual's bands move by up to 0.8%, and its
# percentages by a point.
OF_MECHANISMS = Tolerance(fraction=Decimal("0.02"), percentage_points=1)


def _lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _numbers_of(shown, printed):
    """The printed line's numbers in the places of the shown one's, or None if words differ."""
    parts = [
        f"({NUMBER})".join(map(re.escape, re.split(NUMBER, part)))
        for part in " ".join(shown.split()).split(GAP)
    ]
    match = re.fullmatch(".*?".join(parts), " ".join(printed.split()))
    return match.groups() if match else None


def _pairings(shown, printed):
    """Yield each way to pair the shown lines, but for gaps, with printed ones of the same words."""
    if not shown:
        if not printed:
            yield []
    elif shown[0].strip() == GAP:
        for skipped in range(len(printed) + 1):
            yield from _pairings(shown[1:], printed[skipped:])
    elif printed and _numbers_of(shown[0], printed[0]) is not None:
        for rest in _pairings(shown[1:], printed[1:]):
            yield [(shown[0], printed[0]), *rest]


def _misses(pairing, tolerance):
    """How many of the shown numbers are too far from the printed ones."""
    return sum(
        not tolerance.allows(*numbers)
        for shown, printed in pairing
        for numbers in zip(re.findall(NUMBER, shown), _numbers_of(shown, printed), strict=True)
    )


def agrees(shown, printed, tolerance=TO_THE_DIGIT):
    """Whether the shown text is the printed one, apart from its gaps and the tolerance."""
    pairings = _pairings(_lines(shown), _lines(printed))
    return any(_misses(pairing, tolerance) == 0 for pairing in pairings)


def _refreshed_line(shown, printed):
    if GAP not in shown:
        return printed
    numbers = iter(_numbers_of(shown, printed))
    return re.sub(NUMBER, lambda _: next(numbers), shown)


def refreshed(shown, printed):
    """The shown text with the printed numbers and its own gaps, or None if its words differ.

    Among rows that have the same words, each shown one takes that with most numbers in common.
    """
    pairings = _pairings(_lines(shown), _lines(printed))
    pairing = min(pairings, key=lambda each: _misses(each, TO_THE_DIGIT), default=None)
    if pairing is None:
        return None
    new = (_refreshed_line(*pair) for pair in pairing)
    lines = [line if line.strip() in ("", GAP) else next(new) for line in shown.splitlines()]
    return "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Example:
    """A command or a statement, with the output that its page shows and the one that it gave."""

    typed: str
    shown: str
    printed: str
    span: tuple[int, int]  # of `shown`, in the page's text
    ending: str  # the gap that is understood after `shown`, if there is one

    def agrees(self):
        simulates = re.search(r"datafree[ .](constrain|propagate)", self.typed)
        tolerance = OF_MECHANISMS if simulates else TO_THE_DIGIT
        return agrees(self.shown + self.ending, self.printed, tolerance)


def pages_with_examples():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]
    return [
        page
        for page in sorted(pages)
        if any(language in EXAMPLE for _, language, _ in BLOCK.findall(page.read_text("utf-8")))
    ]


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
    """Run a page's examples in the current folder, and yield each as an `Example`."""
    Path("examples").symlink_to(ROOT / "examples")
    names, text = {}, page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        file, language, content = block.groups()
        if language in EXAMPLE:
            for example in EXAMPLE[language].finditer(text, *block.span(3)):
                typed, shown = example.groups()
                if language == "console":
                    printed, ending = printed_by(run_command, typed), f"{GAP}\n"
                else:
                    code = compile(typed.replace("\n... ", "\n"), page.name, "single")
                    printed, ending = printed_by(exec, code, names), ""
                yield Example(typed.strip(), shown, printed, example.span(2), ending)
        elif file:
            Path(file).write_text(content, encoding="utf-8")


def pictures(page):
    """Once the page has been followed: each picture's path, and the product's own figure."""
    for path, folder, word in PICTURE.findall(page.read_text(encoding="utf-8")):
        report = Path("results", folder, "report.html").read_text(encoding="utf-8")
        figure = re.search(rf'base64,([^"]+)" alt="[^"]*{word}', report)
        assert figure, path
        yield page.parent / path, Image.open(io.BytesIO(base64.b64decode(figure[1])))


def rewrite(page, examples):
    """Write the printed numbers into the page. Returns the examples whose words have changed."""
    text, changed = page.read_text(encoding="utf-8"), []
    for example in reversed(examples):
        start, end = example.span
        if (new := refreshed(example.shown + example.ending, example.printed)) is None:
            changed.insert(0, example)
        else:
            text = text[:start] + new.removesuffix(example.ending) + text[end:]
    page.write_text(text, encoding="utf-8")
    return changed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=pages_with_examples())
    parser.add_argument("--rewrite", action="store_true")
    options, are_words_changed = parser.parse_args(), False
    for page in [path.resolve() for path in options.pages]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            examples = list(follow(page))
            for path, figure in pictures(page):
                figure.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
        if options.rewrite:
            examples = rewrite(page, examples)
            are_words_changed |= bool(examples)
        for example in examples:
            print(f"{page.name}> {example.typed}\n{example.printed}")
    if are_words_changed:
        sys.exit("These examples print other words than their pages show, so edit them by hand.")
