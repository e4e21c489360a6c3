"""A bar for long work in this process. Quick work shows none, and neither does a log file."""

import sys
from typing import Any

from tqdm import tqdm

QUIET_S = 2


def progress_bar(total: int, label: str) -> "tqdm[Any]":
    """Enter it with `with`, and call its `update()`, from any thread, as each piece ends."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=label,
        delay=QUIET_S,
        leave=False,
        disable=not is_watched,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} to go",
    )
