"""Make the table of `make accuracy`: each set's figures, beside those of its best peer.

The best peer has the least band error on the set. Where no band error is scored, there is one peer.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.scorer import INDEPENDENT_BARS, OURS, Row
from datafree.support.files import write_text

FIGURES = ("coverage", "band error")


def headlines(path: Path) -> Iterator[Row]:
    """The rows for one benchmark, from the summary that `gather` wrote."""
    summary = pd.read_csv(path, index_col="method")
    for name, methods in summary.groupby("set", sort=False):
        ours, peers = methods.loc[OURS], methods.drop([OURS, INDEPENDENT_BARS], errors="ignore")
        if "band error" in peers:
            peers = peers.sort_values("band error", kind="stable")
        for figure in methods.columns.intersection(FIGURES):
            yield {
                "benchmark": path.stem,
                "set": name,
                "cases": ours["cases"],
                "refused": ours.get("refused", 0),
                "figure": figure,
                "value": ours[figure],
                "standard error": ours[f"{figure}, standard error"],
                "best peer": peers.index[0] if len(peers) else None,
                "its value": peers[figure].iloc[0] if len(peers) else None,
                INDEPENDENT_BARS: methods[figure].get(INDEPENDENT_BARS),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("summaries", type=Path, nargs="+")
    options = parser.parse_args()
    table = pd.DataFrame(row for path in options.summaries for row in headlines(path))
    write_text(options.out, table.to_csv(index=False, float_format="%.4g"))
