"""Time each piece of work beside its floor or a peer, and its target. Use an idle machine."""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scorer import show
from datafree.support.provenance import PACKAGE

HEADER = ("work", "measured", "beside", "target", "met")
MET = {True: "yes", False: "no", None: ""}


def _options(rows: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--data", type=Path, help="a folder with mechanisms/ffcm2/")
    options = parser.parse_args()
    if options.data and not (options.data / "mechanisms" / "ffcm2").is_dir():
        parser.error(f"--data: {options.data} has no mechanisms/ffcm2/")
    return options


def main() -> None:
    compileall.compile_dir(PACKAGE, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        # An empty cache, so that no row gains from a formula that an earlier run compiled.
        os.environ["DATAFREE_CACHE"] = str(Path(name, "kernels"))
        from benchmarks.speed.rows import ROWS, Bench

        options = _options(list(ROWS))
        if "band" in options.rows and not options.data:
            print("Without a data folder, the row `band` leaves out FFCM-2.", file=sys.stderr)
        bench = Bench(Path(name), options.data)
        lines = (line for row in ROWS if row in options.rows for line in ROWS[row](bench))
        show("Speed", HEADER, ([*line[:-1], MET[line.met]] for line in lines))


main()
