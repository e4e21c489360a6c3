"""Finding columns by name, in headers such as `T min`, `Ea (kJ/mol)` or `T / K`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

MOST_TITLE_ROWS = 100
LONGEST_HEADER = 200

Record = tuple[int, list[str]]  # a line's number and its cells

# `Ea (kJ/mol)`; `T [K]`; and `T / K`, `T, K` or `T in K`.
_WITH_UNIT = (
    re.compile(r"([^(\[]+)(?<!/)\((.*)\)"),
    re.compile(r"([^(\[]+)\[(.*)\]"),
    re.compile(r"(.+?)(?:/|,|\sin\s)(.+)"),
)


def filled_rows(records: Iterable[Record]) -> Iterator[Record]:
    """The rows that are not blank, without their trailing blank cells."""
    for number, cells in records:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def loosely(name: str) -> str:
    """A name without case, spaces, hyphens or underscores, for comparing headers.

    `T min`, `Tmin`, `t_min` and `T-min` are one name; so are `T0` and `T₀`.
    """
    return re.sub(r"[\s_\u200b-]", "", unicodedata.normalize("NFKC", name)).lower()


@lru_cache(maxsize=4096)
def name_and_unit(header: str) -> tuple[str, str]:
    """Split a header like `Ea (kJ/mol)` into its name and its unit, which is '' if it has none."""
    text = " ".join(header[:LONGEST_HEADER].split())
    for pattern in _WITH_UNIT:
        if (match := pattern.fullmatch(text)) and not match[1].rstrip().endswith("/"):
            return match[1].strip(), match[2].strip()
    return text, ""


def quoted(names: Sequence[str]) -> str:
    """Some names, quoted and shortened, as a list for a message."""
    return ", ".join(repr(name.strip()[:100]) for name in names[:30])


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller may look for."""

    names: Sequence[str]
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)  # these match in their case

    def positions(self, header: Sequence[str], name: str) -> list[int]:
        """The indices of the columns called `name`, by the strictest spelling that finds any."""
        name = name.strip()
        whole = [cell[:LONGEST_HEADER].strip() for cell in header]
        bare = [name_and_unit(cell)[0] for cell in whole]
        spellings, loose = (name, *self.aliases.get(name, ())), loosely(name)
        # A header that spells another of the names exactly belongs to that one.
        free = [i for i, cell in enumerate(whole) if cell == name or cell not in self.names]
        return (
            [i for i in free if whole[i] == name]
            or [i for i in free if whole[i] in spellings or bare[i] in spellings]
            or [i for i in free if loosely(whole[i]) == loose]
            or [i for i in free if loosely(bare[i]) == loose and bare[i] not in self.names]
        )

    def count(self, cells: Sequence[str]) -> int:
        """How many of the wanted column names a table's row holds, as a sign of the header."""
        # Most rows are numbers, and this spares them the search.
        worded = [
            cell for cell in cells if cell.strip("0123456789.,;+-eE \t") or cell in self.names
        ]
        return len({i for name in self.names if worded for i in self.positions(worded, name)[:1]})

    def find_header(self, records: Sequence[Record]) -> tuple[int, int]:
        """Find the likeliest header among a table's top rows.

        The result is the number of wanted column names that it holds, and its index.
        """
        top = [cells for _, cells in records[: MOST_TITLE_ROWS + 2]]
        # A title may use the same words, but the row below it is not of its width.
        merits = [
            (self.count(cells), len(cells) == len(below) and not self.count(below))
            for cells, below in zip(top[: MOST_TITLE_ROWS + 1], [*top[1:], []], strict=False)
        ]
        best = max(merits, default=(0, False))
        return best[0], merits.index(best) if merits else 0
