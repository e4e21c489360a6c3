"""The paper, the authors' slides, and a case study on hydrogen.

Each has a `settings.py` with its sections of `config.yaml`, and a `steps.py` of Snakemake jobs.
A rule passes its settings as JSON, and `validate_call` turns them into the type that the step
declares. A step imports what it needs inside itself, so that an edit to a figure or a report
reruns no chain or simulation.
"""

from typing import TypedDict


class Named(TypedDict):
    """The settings of a step that needs only the name of its figure or study."""

    name: str
