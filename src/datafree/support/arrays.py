"""Array types for annotations, and tuples of arrays that count as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.int64]]
Flags = np.ndarray[Any, np.dtype[np.bool_]]

BATCH_NUMBERS = 1_000_000  # in one array of a batch, which bounds the memory


def batches(count: int, numbers_each: int) -> Iterator[slice]:
    """Split `count` items into runs whose arrays are small, if an item has `numbers_each`."""
    size = max(BATCH_NUMBERS // numbers_each, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def stacked(arrays: Sequence[Any], fill: float = 0.0) -> Any:
    """Stack arrays whose lengths differ, with the shorter ones filled up at their ends."""
    result = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), fill)
    for row, array in zip(result, arrays, strict=True):
        row[: len(array)] = array
    return result


def joined(parts: Sequence[Any]) -> Any:
    """Concatenate arrays, or named tuples of arrays field by field."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(joined, zip(*parts, strict=True)))
    return np.concatenate(parts)


def taken(whole: Any, chosen: Ints | Flags) -> Any:
    """The `chosen` rows of an array, or of every array within tuples and dataclasses."""
    if is_dataclass(whole) and not isinstance(whole, type):
        return replace(whole, **{name: taken(part, chosen) for name, part in vars(whole).items()})
    if isinstance(whole, tuple):
        parts = [taken(part, chosen) for part in whole]
        return tuple(parts) if type(whole) is tuple else type(whole)(*parts)
    return whole[chosen] if isinstance(whole, np.ndarray) else whole


def put(whole: Any, chosen: Flags, source: Any) -> None:
    """Copy the `chosen` rows of `source` into `whole`. Both are arrays, or named tuples of them."""
    if isinstance(whole, tuple):
        for part, new in zip(whole, source, strict=True):
            put(part, chosen, new)
    else:
        whole[chosen] = source[chosen]
