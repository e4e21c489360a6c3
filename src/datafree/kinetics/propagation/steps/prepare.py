"""Match rows to reactions, combine them, and make sure that the mechanism gives a result."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.conditions import read_conditions
from datafree.kinetics.propagation.plan import make_plan, run_original
from datafree.kinetics.rates.results import read_results
from datafree.support.files import save


def run(settings: dict[str, Any], plan_file: Path) -> None:
    outcomes, source = read_results(Path(settings["results"])).rows, Path(settings["conditions"])
    plan = make_plan(outcomes, read_conditions(source), source)
    save(plan_file, (plan, run_original(plan, str(source))))
