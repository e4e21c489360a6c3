"""Ignite one batch of trials."""

from pathlib import Path
from typing import Any

from datafree.files import load, save
from datafree.models.reactor import Reactor
from datafree.rates.delays import ignite


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    (plan, _), batch = map(load, inputs)
    reactor = Reactor(plan.conditions, plan.folder)
    save(outputs[0], {position: ignite(plan, reactor, trial) for position, trial in batch})
