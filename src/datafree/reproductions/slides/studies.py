"""The demonstrations, as the study files that a user would write."""

import json
from typing import Any

from datafree.reproductions.slides.settings import DataSettings, Slides
from datafree.runs.rules import StudySize

TABLES = ("bars_on_data.csv", "bars_on_fit.csv", "surviving.csv")
TITLES = {
    "case1": "Case I, N known",
    "case1_unknown": "Case I, N marginalised",
    "case1_paper": "Case I by independent draws, N known",
    "case1_paper_unknown": "Case I by independent draws, N marginalised",
    "case2": "Case II, N known",
    "case2_unknown": "Case II, N marginalised",
    "imputation": "Surviving points alone",
    "survivors": "Surviving points with Case II's bars",
}
# Each figure, with the studies that it shows.
FIGURES = {
    "range_and_correlation": [],
    "data_and_fit": [],
    "case1_data_sets": ["case1", "case1_paper"],
    "density_on_n": ["case1_unknown"],
    "case1_pools": ["case1", "case1_unknown", "case1_paper", "case1_paper_unknown"],
    "case2_quantiles": ["case2"],
    "case2_pools": ["case2", "case2_unknown"],
    "partial_data": ["imputation", "survivors"],
}


def studies(slides: Slides, seed: int) -> dict[str, dict[str, Any]]:
    """The content of the study file for each demonstration in the DFI authors' slides, by name.

    All fit an exponential decay. Case I has error bars on the data, Case II has them on the fit,
    and the last two have surviving points. They read their numbers from the files in `TABLES`.
    """
    times, repeats = slides.decay.times, slides.decay.repeats
    unknown = slides.unknown_repeats.model_dump(mode="json")
    coverage = f"{slides.bar_sigmas:g} sigma"
    common = {
        "model": "a * exp(-k * t)",
        "noise": "mixed",
        "parameters": {"a": {"guess": 1}, "k": {"guess": 1}},
        "seed": seed,
        "steps": slides.steps,
    }
    on_data = {"file": TABLES[0], "describe": "data", "coverage": coverage, "bars": "scatter"}
    on_fit = {"file": TABLES[1], "describe": "fit", "coverage": coverage}
    total = {"points": repeats * len(times)}
    unknown_total = unknown | {"range": [count * len(times) for count in unknown["range"]]}
    partial = total | {"inputs": {"t": {"values": times}}, "data": {"file": TABLES[2]}}
    own: dict[str, dict[str, Any]] = {
        "case1": {"error_bars": on_data, "points": repeats},
        "case1_unknown": {"error_bars": on_data, "points": unknown},
        "case1_paper": {"error_bars": on_data, "points": repeats, "method": "paper"},
        "case1_paper_unknown": {"error_bars": on_data, "points": unknown, "method": "paper"},
        "case2": {"error_bars": on_fit} | total,
        "case2_unknown": {"error_bars": on_fit, "points": unknown_total},
        "imputation": partial,
        "survivors": partial | {"error_bars": on_fit},
    }
    return {name: common | own[name] for name in TITLES}


def requests(named: dict[str, dict[str, Any]], folder: str) -> dict[str, str]:
    """Each study as the JSON text that `steps.request` takes, which keeps the parameters' order."""
    return {
        name: json.dumps({"study": study, "source": "slides", "folder": folder})
        for name, study in named.items()
    }


def plan(slides: Slides) -> StudySize:
    """The size of the slides' largest study, by which the workflow plans the jobs of them all.

    Its pooling rule is left at the default, since a later step pools by both rules.
    """
    repeats = max(slides.decay.repeats, *slides.unknown_repeats.range)
    points = repeats * len(slides.decay.times)
    return StudySize(chains=slides.chains, points=points, parameters=2, steps=slides.steps)


def data_settings(slides: Slides) -> dict[str, Any]:
    """Pick out, as JSON, the settings that the slides' simulated data and error bars depend on.

    The job that makes those is given no others, so it reruns only when these change.
    """
    return slides.model_dump(mode="json", include=set(DataSettings.model_fields))
