"""The command line that the benchmarks share."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.scorer import OURS, Row, show_summary
from datafree.support.files import write_text

CASES_FOR_EACH_SEED = 1_000_000


def _parser(description: str, count: int | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--cases", type=int, default=count, help=f"how many; default: {count or 'all'}")
    add("--seed", type=int, default=0, help="of the simulation, and of datafree's sampler")
    add("--by-kind", action="store_true", help="split each summary by the kind of case")
    add("--out", type=Path, help="a CSV file for each case's scores")
    add("--part", type=int, nargs=2, default=(0, 1), metavar=("K", "N"), help="part K of N, from 0")
    return parser


def _run(options: argparse.Namespace, cases: Mapping[Any, Callable[[], Iterable[Row]]]) -> None:
    """Score one part of the cases. A case's scores do not depend on those before it."""
    (part, parts), names = options.part, list(cases)[: options.cases]
    own = names[part * len(names) // parts : (part + 1) * len(names) // parts]
    labels = {"set": "", "kind": "", "method": OURS}
    table = pd.DataFrame({"case": name} | labels | row for name in own for row in cases[name]())
    if options.out:
        write_text(options.out, table.to_csv(index=False))
    show_summary(table, ("set", "kind") if options.by_kind else ("set",))


def simulated(description: str, score: Callable[[int], Iterable[Row]], count: int) -> None:
    """Run a benchmark that makes each case from its number, which seeds it."""
    options = _parser(description, count).parse_args()
    first = options.seed * CASES_FOR_EACH_SEED
    _run(
        options, {number: partial(score, number) for number in range(first, first + options.cases)}
    )


def on_data(
    description: str,
    read: Callable[[Path], Mapping[str, Any]],
    score: Callable[[Any, int], Iterable[Row]],
) -> None:
    """Run a benchmark that reads its named cases from a folder, and scores each with a seed."""
    parser = _parser(description, None)
    parser.add_argument("data", type=Path, metavar="DATA")
    options = parser.parse_args()
    if not (cases := read(options.data)):
        parser.error(f"{options.data} holds none of this benchmark's files")
    _run(options, {name: partial(score, case, options.seed) for name, case in cases.items()})


def data_folder(description: str) -> Path:
    """Read the command line of a benchmark that takes nothing but a folder."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    return parser.parse_args().data.resolve()
