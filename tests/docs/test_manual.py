"""The examples of the README and the docs run, and print what their pages show."""

import re
import shlex

import pytest
from helpers.manual import (
    BLOCK,
    OF_MECHANISMS,
    ROOT,
    agrees,
    follow,
    pages_with_examples,
    pictures,
    refreshed,
    rewrite,
)

from datafree.cli import _parser

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", pages_with_examples(), ids=lambda page: page.stem)
def test_a_page_shows_what_its_examples_print(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = list(follow(page))
    assert any(example.shown for example in examples)
    for example in examples:
        assert example.agrees(), f"{example.typed}\n{example.shown}\nbut got\n{example.printed}"
    for path, _ in pictures(page):
        assert path.is_file()


def test_the_readme_and_each_task_of_the_manual_have_an_example():
    assert {ROOT / "README.md", *ROOT.glob("docs/manual/*.md")} <= set(pages_with_examples())


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("94% lie inside", "100% lie inside"),
        ("100% lie inside", "98% lie inside"),
        ("94%", "94"),
        ("11 of 16", "10 of 16"),
        ("0.35", "-0.35"),
        ("-0.01", "0.01"),
        ("5.501e-04", "5.501e-05"),
        ("5.501e-04", "5.501e+04"),
        ("b1 239.0", "b2 239.0"),
        ("Verdict: consistent …", "Verdict: inconsistent (why)"),
        ("b1 239.0 3.0", "b1 239.0 3.0 1"),
        ("Rows: … 94% inside", "Rows: 16, and 100% inside"),
        ("first\nthird", "first\nsecond\nthird"),
        ("second", "first\nsecond"),
        ("", "unexpected"),
        ("…\nsecond\n…\nfirst\n…", "first\nsecond"),
    ],
)
def test_other_words_or_numbers_agree_under_no_tolerance(shown, printed):
    assert agrees(printed, printed)
    assert not agrees(shown, printed)
    assert not agrees(shown, printed, OF_MECHANISMS)


def test_only_a_mechanisms_numbers_may_move_beyond_their_last_digit():
    assert agrees("b1  239.0  5.501e-04 …", "b1 239.1 5.502e-04 1")
    assert not agrees("-0.9983", "-0.9981")
    assert not agrees("47.2", "47.29")  # Python drops a trailing zero.
    assert not agrees("133.1 (55%)", "132.5 (56%)")
    assert agrees("133.1 (55%)", "132.5 (56%)", OF_MECHANISMS)


def test_a_refreshed_row_keeps_its_place_among_like_rows():
    printed = "head (R-hat 1.00)\n1000 K: 250.0\n1100 K: 87.2\n1250 K: 35.0\n"
    assert refreshed("head …\n…\n1100 K: 80.0\n…\n", printed) == "head …\n…\n1100 K: 87.2\n…\n"


def test_rewriting_a_page_changes_its_numbers_and_leaves_other_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.md"
    text = """Some 94%.

```pycon
>>> print("100% of 16 points")
{}% of …
>>> print("new words")
old words
>>> 1 / 4
{}
```
"""
    page.write_text(text.format(94, 0.5), encoding="utf-8")
    (changed,) = rewrite(page, list(follow(page)))
    assert changed.printed == "new words\n"
    assert page.read_text(encoding="utf-8") == text.format(100, 0.25)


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
