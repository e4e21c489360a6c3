"""Put a study's figures and numbers on one page."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.results import digits, words
from datafree.results import study_figures as figures
from datafree.results.page import embedded, write_page
from datafree.support.arrays import Floats


def draw_figures(posterior: dict[str, Any], samples: Floats) -> dict[str, Figure]:
    drawn = {"corner": figures.corner(posterior, samples)}
    if posterior["bands"]:
        drawn["prediction"] = figures.prediction(posterior)
        drawn["data_sets"] = figures.data_sets(posterior)
    if len(posterior["parameters"]) > 1:
        drawn["correlations"] = figures.correlations(posterior)
    if len(posterior["sensitivity"]["points"]) > 1 and any(posterior["sd"]):
        drawn["against_count"] = figures.against_count(posterior)
    return drawn


def write_report(path: Path, posterior: dict[str, Any], samples: Floats | None) -> None:
    pictures, widest = {}, None
    if samples is not None:
        drawn = draw_figures(posterior, samples)
        pictures = {name: embedded(figure) for name, figure in drawn.items()}
        if posterior["bands"]:
            ratios = np.concatenate([figures.widening(band) for band in posterior["bands"]])
            widest = ratios[np.isfinite(ratios)].max(initial=0.0)
    write_page(
        path,
        Path(__file__).with_name("study.html"),
        result=posterior,
        pictures=pictures,
        words=words,
        beside=digits.beside,
        widest=widest,
        provenance=posterior["provenance"],
    )
