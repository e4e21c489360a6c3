"""The examples of the README and the manual run, and print what their pages show."""

import re
import shlex
from decimal import Decimal

import pytest
from helpers.manual import BLOCK, ROOT, follow, pictures

from datafree.cli import _parser

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs/manual").glob("*.md"))]
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?%?"
PERCENTAGE_POINTS = 3


def is_near(shown, printed):
    """Another processor takes another path of the chains, and so gives other last digits.

    A percentage gets no slack in proportion, or 94% would pass for 100%.
    """
    expected = Decimal(shown.rstrip("%"))
    slack = 0 if shown.isdecimal() else 2 * 10.0 ** expected.as_tuple().exponent
    if shown.endswith("%"):
        return float(printed.rstrip("%")) == pytest.approx(float(expected), abs=PERCENTAGE_POINTS)
    return float(printed.rstrip("%")) == pytest.approx(float(expected), rel=0.1, abs=slack)


def agrees(shown, printed):
    """A shown line has the printed one's words and nearly its numbers. It may end early, in …"""
    start, cut, _ = " ".join(shown.split()).partition("…")
    words = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, start)))
    match = (re.match if cut else re.fullmatch)(words, " ".join(printed.split()))
    return match and all(map(is_near, re.findall(NUMBER, start), match.groups()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_examples_print(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = list(follow(page))
    assert examples
    for example, shown, printed in examples:
        remaining = iter(printed.splitlines())
        for line in shown.splitlines():
            if line.strip(" …"):
                assert any(agrees(line, each) for each in remaining), (example, line, printed)
    for path, _ in pictures(page):
        assert path.is_file()


def test_a_line_with_other_words_or_numbers_does_not_agree():
    assert agrees("b1  239.0  3.0 …", "b1 239.1 2.9 1")
    assert not agrees("b1  239.0  3.0", "b1 239.0 3.0 1")
    assert not agrees("b1  239.0  3.0", "b2 239.0 3.0")
    assert not agrees("b1  239.0  3.0", "b1 239.0 4.0")
    assert not agrees("94% lie inside", "100% lie inside")


def test_the_commands_that_need_a_cluster_are_understood():
    page = (ROOT / "docs/manual/cluster.md").read_text(encoding="utf-8")
    commands = [text for _, language, text in BLOCK.findall(page) if language == "sh"]
    assert commands
    for command in commands:
        assert _parser().parse_args(shlex.split(command)[1:]).profile


def test_the_links_of_pages_outside_the_site_lead_somewhere():
    for page in [*ROOT.glob("*.md"), ROOT / "results/README.md", *ROOT.glob("examples/*/*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]+)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / path
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
