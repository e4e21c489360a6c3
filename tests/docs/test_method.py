"""The method links to the constants in the code, and those are where it says."""

import re

import pytest
from helpers.manual import ROOT

PAGES = sorted((ROOT / "docs/method").glob("*.md"))
LINK_TO_CODE = re.compile(r"\[`(\w+)`\]\(([^)]+\.py)\)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_linked_file_defines_the_class_or_constant_that_is_named(page):
    text = page.read_text(encoding="utf-8")
    links = LINK_TO_CODE.findall(text)
    assert len(links) == text.count(".py)") > 0, "a link to the code has a name as its text"
    for name, path in links:
        source = (page.parent / path).read_text(encoding="utf-8")
        assert re.search(rf"^(class {name}\b|{name}\b.* = )", source, re.MULTILINE), (name, path)
