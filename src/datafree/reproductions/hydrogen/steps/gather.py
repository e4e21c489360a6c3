"""Put every case's bands in one table, and store what the figures and the report show."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.hydrogen.cases import CASES, OBSERVED, abscissa, experiments
from datafree.reproductions.hydrogen.simulation import plan_of, rate_bands
from datafree.support.files import load, read_json, save, write_csv

TEMPERATURES_K = np.linspace(850, 2900, 83)
BAND_KEYS = ("low", "median", "high", "sd_ln", "first_order_sd_ln", "failed")
MOST_LEADING = 4


def _leading(results: list[dict[str, Any]]) -> list[tuple[str, float]]:
    largest: dict[str, float] = defaultdict(float)
    for each in (each for result in results for each in result["reactions"]):
        largest[each["reaction"]] = max(largest[each["reaction"]], each["largest_share"])
    return sorted(largest.items(), key=lambda pair: -pair[1])[:MOST_LEADING]


def _band_rows(study: dict[str, Any]) -> Iterator[list[Any]]:
    for observed, cases in study["states"].items():
        for case, states in cases.items():
            for x, state in zip(study["x"][observed], states, strict=True):
                band, ratio = state["joint"], x if observed == "flames" else 1
                numbers = [*(band[key] for key in BAND_KEYS), band["monte_carlo_error"]["sd_ln"]]
                yield [observed, case, state["temperature_k"], ratio, state["published"], *numbers]


def run(
    settings: dict[str, Any],
    outcomes_file: Path,
    results_files: list[Path],
    study_file: Path,
    bands_file: Path,
) -> None:
    results = {(path.parent.name, path.stem): read_json(path) for path in results_files}
    every = [result for each in results.values() for result in each]
    ignition = experiments("ignition", settings["hydrogen"])[0]
    plan = plan_of(load(outcomes_file), CASES["laboratories"], ignition, settings["seed"])
    study = {
        "x": {observed: abscissa(observed, settings["hydrogen"]) for observed in OBSERVED},
        "states": {
            observed: {
                case: [state for result in results[observed, case] for state in result["states"]]
                for case in CASES
            }
            for observed in OBSERVED
        },
        "leading": {observed: _leading(results[observed, "whole"]) for observed in OBSERVED},
        "runs": sum(result["integrations"] for result in every),
        "failures": sum((Counter(result["failures"]) for result in every), Counter[str]()),
        "temperatures_k": TEMPERATURES_K,
        "rates": rate_bands(plan, TEMPERATURES_K),
    }
    header = ("observed", "case", "T_K", "equivalence_ratio", "central", *BAND_KEYS, "sd_ln_error")
    write_csv(bands_file, header, _band_rows(study))
    save(study_file, study)
