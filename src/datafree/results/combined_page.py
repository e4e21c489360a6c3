"""Put the experiments and their combination on one page."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.results import combined_figures as figures
from datafree.results import words
from datafree.results.digits import beside
from datafree.results.page import embedded, write_page
from datafree.results.study_figures import MOST_CORNER_PARAMETERS, corner
from datafree.support.arrays import Floats

MOST_PANELS = 8
BAND_KEYS = ["prediction", *(f"prediction_{number}" for number in range(2, MOST_PANELS + 1))]


def _families(posterior: dict[str, Any]) -> list[list[str]]:
    """Experiments that can share a figure, the largest groups first."""
    groups = defaultdict(list)
    for name, row in posterior.get("comparison", {}).items():
        band = row["band"]
        groups[band["family"], band["input"], *band["others"].values()].append(name)
    return sorted(groups.values(), key=len, reverse=True)


def _most_shared(posterior: dict[str, Any]) -> list[int]:
    uses = Counter(name for row in posterior["comparison"].values() for name in row["fitted"])
    names = posterior["parameters"]
    return sorted(sorted(range(len(names)), key=lambda i: -uses[names[i]])[:MOST_PANELS])


def _corner(posterior: dict[str, Any], samples: Floats) -> Figure:
    """A positive parameter with too long a tail for an sd is drawn as its logarithm."""
    wide = (samples.min(axis=0) > 0) & [sd is None for sd in posterior["sd"]]
    names = zip(posterior["parameters"], wide, strict=True)
    shown = {"parameters": [f"ln {name}" if is_wide else name for name, is_wide in names]}
    return corner(posterior | shown, np.log(samples, out=samples.copy(), where=wide))


def draw_figures(posterior: dict[str, Any], samples: Floats | None) -> dict[str, Figure]:
    """`prediction` is of the largest family, `prediction_2` of the next, and so on."""
    drawn = {}
    for key, names in zip(BAND_KEYS, _families(posterior), strict=False):
        drawn[key] = figures.bands(posterior, names)
    if samples is not None:
        drawn["corner"] = _corner(posterior, samples)
        if len(posterior["experiments"]) > 1:
            drawn["leaving_out"] = figures.leaving_out(posterior, _most_shared(posterior))
    return drawn


def write_report(path: Path, posterior: dict[str, Any], samples: Floats | None) -> None:
    families = _families(posterior)
    write_page(
        path,
        Path(__file__).with_name("combined.html"),
        result=posterior,
        pictures={key: embedded(each) for key, each in draw_figures(posterior, samples).items()},
        bands=list(zip(families, BAND_KEYS, strict=False)),
        hidden_bands=[name for names in families[MOST_PANELS:] for name in names],
        most_correlations=MOST_CORNER_PARAMETERS,
        words=words,
        beside=beside,
        provenance=posterior["provenance"],
    )
