"""How the benchmarks print."""

from collections.abc import Iterable, Sequence
from typing import Any


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, row by row as they come."""

    def line(cells: Iterable[Any]) -> None:
        texts = (
            f"{cell:,.0f}"
            if isinstance(cell, float) and cell >= 1000
            else f"{cell:.3g}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        )
        print(f"| {' | '.join(texts)} |", flush=True)

    print(f"\n## {title}\n")
    line(header)
    line(["---"] * len(header))
    for row in rows:
        line(row)
