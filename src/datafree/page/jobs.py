"""What the page sends to a worker, and what it gets back."""

import shlex
from typing import NamedTuple

from datafree.page.rows import Field

RESULTS = "results"  # the folder of a job's result files


class Job(NamedTuple):
    """What a command would be given: a file with its text, and any options."""

    command: str
    file: str
    text: str
    options: dict[str, str]

    def in_shell(self) -> str:
        """The command line that does this job."""
        options = (word for pair in self.options.items() for word in pair)
        return shlex.join(["datafree", self.command, self.file, *options, "--out", RESULTS])


class Trial(NamedTuple):
    """A prediction or a contrast that the user may try on an answer."""

    about: str
    function: str  # in `page.work`, which turns the fields' values into a sentence
    fields: tuple[Field, ...]


class Answer(NamedTuple):
    """A job's result, as the page shows it."""

    html: str
    trials: tuple[Trial, ...] = ()


class Progress(NamedTuple):
    """How far a job is. Its answer may be known before its figures are drawn."""

    stage: str
    fraction: float = 0.0
    answer: Answer | None = None
