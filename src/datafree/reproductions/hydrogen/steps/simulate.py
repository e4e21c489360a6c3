"""Simulate one case's ignitions, or its flames."""

from pathlib import Path
from typing import Any

from datafree.reproductions.hydrogen.cases import CASES
from datafree.reproductions.hydrogen.simulation import plan_of, simulate
from datafree.support.files import load, write_json


def run(settings: dict[str, Any], outcomes_file: Path, results_file: Path) -> None:
    outcomes, case = load(outcomes_file), CASES[settings["case"]]
    plans = (plan_of(outcomes, case, each, settings["seed"]) for each in settings["experiments"])
    write_json(results_file, [simulate(plan) for plan in plans])
