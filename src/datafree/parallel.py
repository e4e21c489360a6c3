"""Independent pieces of work on several cores, for code that holds the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from datafree.process import available_cores, end_with
from datafree.progress import progress_bar

Piece = TypeVar("Piece")
Done = TypeVar("Done")

# Starting the processes takes about half of this.
QUICK_S = 3.0


def map_on_cores(
    work: Callable[[Piece], Done],
    pieces: Sequence[Piece],
    cores: int | None,
    expected_s: float,
    label: str,
) -> list[Done]:
    """`work` on each piece, in order. `cores` is None for all; quick work stays in this process."""
    from joblib import Parallel, delayed

    workers = min(cores or available_cores(), len(pieces)) if expected_s > QUICK_S else 1
    pool = Parallel(
        workers or 1, "loky", return_as="generator", initializer=end_with, initargs=(os.getpid(),)
    )
    results = []
    with progress_bar(len(pieces), label) as bar:
        for done in pool(map(delayed(work), pieces)):
            results.append(done)
            bar.update()
    return results
