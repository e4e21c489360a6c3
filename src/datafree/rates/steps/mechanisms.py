"""Write the mechanism with the published fits in it, and with the first joint samples."""

from pathlib import Path
from typing import Any

import cantera as ct

from datafree.files import atomic, load


def run(settings: dict[str, Any], plan_file: Path, mechanisms_folder: Path) -> None:
    plan, _ = load(plan_file)
    conditions = plan.conditions
    # Loaded anew, with the transport model that ignition does without and flames need.
    gas = ct.Solution(conditions.mechanism_file(plan.folder))
    samples = plan.samples("joint", conditions.write_mechanisms)
    named = {f"sample_{number:04}": sample for number, sample in enumerate(samples, start=1)}
    replaced = ", ".join(plan.equations[used.reaction] for used in plan.used)
    for name, parameters in ({"published": plan.centres} | named).items():
        plan.set_rates(gas, parameters)
        gas.update_user_header({"datafree": f"{name}: new rates for {replaced}"})
        with atomic(mechanisms_folder / f"{name}.yaml") as scratch:
            gas.write_yaml(scratch, precision=17)
