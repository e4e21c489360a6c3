"""Match rows to reactions, make sure that the mixture ignites, and deal the trials into batches."""

from pathlib import Path
from typing import Any

from datafree.errors import InputError
from datafree.files import save
from datafree.rates.delays import ignite
from datafree.rates.plan import make_plan


def run(settings: dict[str, Any], plan_file: Path, batch_files: list[Path]) -> None:
    plan, reactor = make_plan(Path(settings["results"]), Path(settings["conditions"]))
    original, *trials = plan.trials()
    ignited = ignite(plan, reactor, original)
    if all(ignited.failures):
        raise InputError(f"{settings['conditions']}: no state has a delay: {ignited.failures[0]}")
    save(plan_file, (plan, ignited))
    for index, path in enumerate(batch_files):
        save(path, list(enumerate(trials))[index :: len(batch_files)])
