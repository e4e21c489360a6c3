"""The paper, the authors' slides, and a case study on hydrogen.

Each has a `steps.py` of Snakemake jobs. A step imports what it needs inside itself, so that an
edit to a figure or a report reruns no chain or simulation.
"""

from typing import Any

Settings = dict[str, Any]  # sections of `config.yaml`, once they are checked
Results = dict[str, Any]  # what one step stores for the next
