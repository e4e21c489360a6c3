"""Print the paper's graph of rules for Graphviz, condensed from what `snakemake --dag` gives.

python docs/rule_graph.py > docs/rules.dot && dot -Tpng docs/rules.dot > docs/rules.png
"""

import html
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

SNAKEFILE = Path(__file__).resolve().parents[1] / "Snakefile"
# The suffix of a rule's box for the studies with other numbers of points, or the default method.
OTHERS = "_of_other_studies"


def snakemake(*arguments: str) -> str:
    """What Snakemake prints about the workflow, in a folder where nothing has run."""
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE), *arguments]
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.run(command, cwd=empty, check=True, capture_output=True, text=True).stdout


def boxes(dag: str) -> tuple[Counter[str], dict[str, set[str]]]:
    """Merge each rule's jobs into a box. Returns each box's count of jobs, and what it reads."""
    labels = dict(re.findall(r'(\d+)\[label = "(.*?)"', dag))
    job_needs = defaultdict(list)
    for source, job in re.findall(r"(\d+) -> (\d+)", dag):
        job_needs[job].append(source)
    studies: dict[str, set[str]] = {}
    box_of, needs = {}, {}
    for job in TopologicalSorter(job_needs).static_order():
        # A label names a wildcard only where it first appears.
        own = set(re.findall(r"study: (\w+)", labels[job]))
        studies[job] = own.union(*(studies[source] for source in job_needs[job]))
        rule = labels[job].split(r"\n")[0]
        box_of[job] = rule + OTHERS if studies[job] and "paper" not in studies[job] else rule
        needs.setdefault(box_of[job], set()).update(box_of[source] for source in job_needs[job])
    return Counter(box_of.values()), needs


def direct_needs(needs: dict[str, set[str]]) -> dict[str, set[str]]:
    """The graph without the arrows that a longer path implies."""
    ancestors: dict[str, set[str]] = {}
    direct = {}
    for box in TopologicalSorter(needs).static_order():
        implied = set().union(*(ancestors[source] for source in needs[box]))
        ancestors[box], direct[box] = needs[box] | implied, needs[box] - implied
    return direct


def label(rule: str, jobs: int, about: str) -> str:
    """A box's text, in Graphviz's HTML."""
    unbroken = re.sub(r" (?=\d)", "\N{NO-BREAK SPACE}", about)
    lines = "<br/>".join(map(html.escape, textwrap.wrap(unbroken, 26)))
    count = f" × {jobs}" if jobs > 1 else ""
    rows = f'<tr><td><b>{rule}{count}</b></td></tr><tr><td><font point-size="11">{lines}</font>'
    return f'<<table border="0" cellpadding="1">{rows}</td></tr></table>>'


def main() -> None:
    jobs, needs = boxes(snakemake("--dag", "dot"))
    docstrings = dict(re.findall(r"^(\w+) \((.*)\)$", snakemake("--list-rules"), re.MULTILINE))
    print("digraph rules {")
    print("  graph [nodesep=0.06, ranksep=0.25, dpi=100, pad=0.1]")
    print('  node [shape=box, style="rounded,filled", fontname=Helvetica, color="#33658a"]')
    print('  node [fillcolor="#eaf2f8", margin="0.06,0.03"]')
    print('  edge [color="#707070", arrowsize=0.6]')
    for box in sorted(jobs):
        rule = box.removesuffix(OTHERS)
        if box.endswith(OTHERS):
            look = f'label={label(rule, jobs[box], "of the other studies")}, fillcolor="#f3f3f3"'
        else:
            look = f"label={label(rule, jobs[box], docstrings[rule])}"
        if box == "chain":
            look += ', color="#d1495b", fillcolor="#fbecee"'
        print(f"  {box} [{look}]")
    for box, sources in sorted(direct_needs(needs).items()):
        for source in sorted(sources):
            if box != "chain":
                print(f"  {source} -> {box}")
    # The paper's own chains are drawn one by one, above the box that names them.
    print('  node [shape=point, width=0.05, color="#d1495b", fillcolor="#d1495b"]')
    print('  edge [color="#d1495b80", penwidth=0.5, arrowhead=none, minlen=2]')
    for index in range(jobs["chain"]):
        print(f"  prepare:s -> {index} -> chain:n")
    readers = sorted(box for box in needs if "chain" in needs[box])
    print(f"  {{rank=same {' '.join(readers)}}}")
    print("}")


if __name__ == "__main__":
    main()
