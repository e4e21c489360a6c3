"""The picture of the paper's rules is that of the workflow."""

import re
import subprocess
import sys

from helpers.manual import ROOT


def outline(source):
    """A graph's boxes, with their rules and counts of jobs, and its arrows."""
    return re.findall(r"^ *(\w+) \[label=.*<b>(.*)</b>", source, re.M), re.findall(".*->.*", source)


def test_the_pictures_source_has_the_workflows_rules_and_fifty_chains():
    script = [sys.executable, ROOT / "docs" / "rule_graph.py"]
    current = subprocess.run(script, check=True, capture_output=True, encoding="utf-8").stdout
    boxes, arrows = outline((ROOT / "docs" / "rules.dot").read_text("utf-8"))
    assert (boxes, arrows) == outline(current), "draw it again, as docs/reproduction.md says"
    assert ("chain", "chain × 50") in boxes
    assert sum("-> chain:n" in arrow for arrow in arrows) == 50


def test_every_rule_has_a_docstring():
    for path in [ROOT / "Snakefile", *(ROOT / "workflow").rglob("*.smk")]:
        assert not re.findall(r'^ *rule\b.*:\n(?! *""")', path.read_text("utf-8"), re.M), path
