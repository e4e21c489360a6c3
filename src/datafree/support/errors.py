"""The exceptions that users are meant to see, and the exit statuses."""

from enum import IntEnum


class InputError(ValueError):
    """Bad input. The message names the file, the field and the cause, and needs no traceback."""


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
