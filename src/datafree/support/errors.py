"""The exceptions that users are meant to see, and the exit statuses."""

import tempfile
import traceback
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Self


class Fault(NamedTuple):
    """One thing that is wrong with the user's input, and where it lies."""

    cause: str
    source: str = ""  # the file, or the call
    field: str = ""  # a key with its parents, like `inputs.x.range`; a column; or an option
    line: int | None = None  # of the source

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ": ".join(filter(None, (self.source, line, self.field, self.cause)))


class InputError(ValueError):
    """Bad input. The message names the file, the field and the cause, and needs no traceback.

    `faults` has each of its causes with the `source`, `field` and `line`, where those are known,
    so that a form can show it in its place.
    """

    def __init__(self, message: str, *faults: Fault) -> None:
        super().__init__(message)
        self.faults = faults or (Fault(message),)

    @classmethod
    def at(cls, source: object, field: str, cause: object, line: int | None = None) -> Self:
        """The error for one fault, whose message is its place and then its cause."""
        return cls.of([Fault(str(cause), str(source), field, line)])

    @classmethod
    def of(cls, faults: Iterable[Fault]) -> Self:
        """The error for several faults, whose message has a line for each."""
        found = list(faults)
        return cls("\n".join(map(str, found)), *found)


class UnknownCoverageError(InputError):
    """An interval was given, and nothing says what it covers. That belongs under `field`."""

    def __init__(self, message: str, field: str = "coverage") -> None:
        super().__init__(message, Fault("is never guessed; give it, like 95%", field=field))


class RunError(RuntimeError):
    """The input is sound, but the run cannot go on. The message says why."""


class WriteError(OSError):
    """A file could not be written, as on a full disk."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


class NoValueError(RuntimeError):
    """A model has no value at these parameters. Within a kernel, the posterior is zero there."""


class SimulationError(NoValueError):
    """A mixture never ignites or does not burn, or its integration failed."""


class ExitStatus(IntEnum):
    """What the command returns to the shell."""

    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONSISTENT = 3


def explained(error: Exception) -> str:
    """The message that tells the user why their work stopped with this error.

    An unforeseen error is told in one line, which names a log file that gets its traceback.
    """
    if isinstance(error, InputError | RunError | WriteError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    first_line = str(error).strip().partition("\n")[0]
    failure = f"failed: {type(error).__name__}: {first_line}"
    try:
        with tempfile.NamedTemporaryFile(
            "w", prefix="datafree-", suffix=".log", delete=False
        ) as log:
            traceback.print_exception(error, file=log)
    except OSError:
        return failure  # The disk has no room for the log.
    return f"{failure} (see {log.name})"
