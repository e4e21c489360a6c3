"""A bar for long work in this process. Quick work shows none, and neither does a log file."""

import sys
from functools import cache
from typing import Any

from tqdm import tqdm

QUIET_S = 2


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


@cache
def say_once(message: str) -> None:
    if _is_watched():
        tqdm.write(message, file=sys.stderr)


def progress_bar(total: int, label: str) -> "tqdm[Any]":
    """Enter it with `with`, and call its `update()`, from any thread, as each piece ends."""
    return tqdm(
        total=total,
        desc=label,
        delay=QUIET_S,
        leave=False,
        disable=not _is_watched(),
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} to go",
    )
