"""A user's file as text."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from datafree.support.errors import InputError

# What editors and spreadsheets save. Guesses among all code pages go wrong on short tables.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Web pages and word processors put these where the author typed a space.
SPACES = str.maketrans(dict.fromkeys("\u00a0\u202f\u2009", " "))


def check_size(size: int, most_megabytes: int, source: object) -> None:
    """Refuse a file or a text, by the name `source`, whose `size` in bytes is over the limit."""
    if size > most_megabytes * 1e6:
        cause = f"has {size / 1e6:.0f} MB; the limit is {most_megabytes} MB"
        raise InputError.at(source, "", cause)


def read_bytes(path: Path, most_megabytes: int) -> bytes:
    """The content of a user's file. It is refused if it cannot be read, or is over the limit."""
    try:
        check_size(path.stat().st_size, most_megabytes, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path, most_megabytes: int) -> str:
    """The text of a user's file, decoded from UTF-8, UTF-16 or Windows-1252."""
    content = read_bytes(path, most_megabytes)
    # The library ranks readings by how much they look like prose, which numbers never do: it
    # would take the UTF-8 of `−1` for three Western letters and a 1.
    readings = from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = str(max(readings, key=lambda reading: reading.multi_byte_usage, default="\0"))
    if "\0" in text:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return text
