"""The names of the result files, in the order that their steps write them."""

from collections.abc import Iterable
from pathlib import Path

from datafree.errors import InputError

RATES = ("rates.json", "rates.csv", "covariances.csv", "uncertainty_factors.csv", "samples.csv")
DELAYS = ("delays.json", "delays.csv", "matches.csv")
MECHANISMS = "sampled_mechanisms"
REPORT = "report.html"


def protect(inputs: Iterable[Path], out: Path, names: Iterable[str]) -> None:
    """Refuse to write `names` in `out` if that would replace one of `inputs`."""
    results = [out / name for name in names if (out / name).exists()]
    for path in filter(Path.exists, inputs):
        for place in (path, *path.resolve().parents):
            if any(map(place.samefile, results)):
                raise InputError(f"--out: the results would replace {path}; choose another folder")
