"""Ignite one batch of trials."""

from pathlib import Path
from typing import Any

from datafree.files import load, save
from datafree.models.reactor import Reactor
from datafree.rates.delays import ignite


def run(settings: dict[str, Any], plan_file: Path, trials_file: Path, delays_file: Path) -> None:
    plan, _ = load(plan_file)
    batch = load(trials_file)
    reactor = Reactor(plan.conditions, plan.folder)
    save(delays_file, {position: ignite(plan, reactor, trial) for position, trial in batch})
