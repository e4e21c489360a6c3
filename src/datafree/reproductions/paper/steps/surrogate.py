"""The surrogate of ln τ over the inner prior's box (§4)."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.inference.box import Box
from datafree.inference.surrogate import TEST_POINTS, FittedSurrogate
from datafree.models.surrogate import build_surrogate
from datafree.reproductions.paper.chemistry import one_step_log_delay
from datafree.reproductions.paper.studies import chosen_summaries, inner_box
from datafree.support.errors import InputError, SimulationError
from datafree.support.files import read_json, save
from datafree.support.randomness import stream


def run(settings: dict[str, Any], summaries_file: Path, surrogate_file: Path) -> None:
    experiment, reference = settings["experiment"], read_json(summaries_file)
    intervals = chosen_summaries(settings["summaries"], reference)
    low, high = map(np.array, inner_box(intervals, settings["reach"]))
    coldest, hottest = experiment["temperatures_K"]
    corners = np.append(coldest, low), np.append(hottest, high)
    log_delay = one_step_log_delay(experiment)
    test = stream(0, "surrogate").uniform(*corners, (TEST_POINTS, 3))
    try:
        polynomial = build_surrogate(log_delay, *corners, settings["order"])
        error = np.sqrt(np.mean((polynomial(test) - log_delay(test)) ** 2))
    except SimulationError as failure:
        raise InputError(f"surrogate.reach: the box is too wide: {failure}") from None
    box = Box(low, high, [("the inner prior", "the inner prior")] * 2)
    save(
        surrogate_file, FittedSurrogate(polynomial, 1.0, box, error / reference["noise"]["mean"][0])
    )
