"""Time each speed target beside the first release or its floor. Run it on an idle machine."""

import argparse
import sys
import tempfile
from pathlib import Path

from tables import show

from targets import versions
from targets.rows import NEED_DATA, NIST, ROWS, Bench

HEADER = ("work", "this checkout", "beside", "target", "met")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--data", type=Path, help="a folder with fits/ and rates/")
    parser.add_argument(
        "--release",
        type=Path,
        default=versions.ROOT / ".venv" / "release",
        help="where the release is, or will be, installed",
    )
    options = parser.parse_args()
    if not options.data:
        if left_out := [name for name in options.rows if name in NEED_DATA]:
            print(f"Without a data folder, left out: {', '.join(left_out)}", file=sys.stderr)
        options.rows = [name for name in options.rows if name not in NEED_DATA]
    elif not (options.data / "fits" / "fits.json").exists():
        parser.error(f"--data: {options.data} has no fits/fits.json")
    return options


def main() -> None:
    options = _options()
    with tempfile.TemporaryDirectory() as name:
        # Empty caches, so that no row gains from a formula that an earlier benchmark compiled.
        scratch = Path(name)
        ours = versions.current(scratch / "kernels")
        release = versions.release(options.release.resolve(), scratch / "release_kernels")
        for version in (ours, release):
            version.infer([NIST])
        bench = Bench(ours, release, scratch, (options.data or Path()).resolve())
        lines = (line for name in options.rows for line in ROWS[name](bench))
        show("Speed targets", HEADER, ([*line[:-1], "yes" if line.met else "no"] for line in lines))


main()
