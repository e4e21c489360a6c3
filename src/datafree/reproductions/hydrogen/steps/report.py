"""Put the case study's figures and numbers on one page."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.propagation.report import column
from datafree.reproductions.hydrogen.cases import CONTRASTS
from datafree.results.page import embedded, write_page
from datafree.support.files import load
from datafree.support.provenance import provenance


def _ratio_range(cases: dict[str, Any], without: str, with_it: str) -> list[float]:
    """The least and the greatest ratio of two cases' sds, over the states that have both."""
    below, above = (
        column([s["joint"] for s in cases[each]], "sd_ln") for each in (without, with_it)
    )
    ratios = (above / below)[np.isfinite(above / below)]
    return [ratios.min(), ratios.max()] if len(ratios) else []


def run(
    settings: dict[str, Any], study_file: Path, picture_files: list[Path], report_file: Path
) -> None:
    study = load(study_file)
    states = study["states"]
    write_page(
        report_file,
        Path(__file__).parents[1] / "report.html",
        pictures={picture.stem: embedded(picture) for picture in picture_files},
        ratios={
            observed: {name: _ratio_range(cases, *pair) for name, pair in CONTRASTS.items()}
            for observed, cases in states.items()
        },
        widening={each: _ratio_range(states[each], "precision", "whole") for each in states},
        leading=study["leading"],
        runs=study["runs"],
        failures=study["failures"],
        provenance=provenance(settings),
    )
