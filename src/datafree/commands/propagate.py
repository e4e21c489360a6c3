"""Carry the results of `datafree rates` through a mechanism to the ignition delay."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from datafree.errors import ExitStatus, InputError
from datafree.files import digest, read_json
from datafree.rates.outputs import DELAYS, MECHANISMS, RATES, REPORT
from datafree.runs.folder import OutputFolder
from datafree.runs.launch import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rates", type=Path, metavar="RATES_DIR", help="from `datafree rates`")
    parser.add_argument("conditions", type=Path, metavar="CONDITIONS.yaml")


def _span(band: dict[str, Any]) -> str:
    return "none" if band["low_s"] is None else f"{band['low_s']:.3e} to {band['high_s']:.3e}"


def _print_summary(out: Path) -> None:
    results = read_json(out / DELAYS[0])
    counts = Counter(match["match"] for match in results["matches"])
    print("Rows:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    line = "{:>6} {:>8}  {:<24}{:<24}{}".format
    print("Ignition delay, 5% to 95% (s):")
    print(line("T (K)", "p (bar)", "joint", "independent", "rows outside their range"))
    for state in results["states"]:
        place = f"{state['temperature_k']:g}", f"{state['pressure_pa'] / 1e5:.4g}"
        outside = ", ".join(map(str, state["rows_outside_range"]))
        print(line(*place, _span(state["joint"]), _span(state["independent"]), outside).rstrip())
    print(f"Failed integrations: {results['failed']} of {results['integrations']}")
    print(f"Report: {out / REPORT}")


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.rates.plan import make_plan

    results = options.rates if options.rates.is_file() else options.rates / RATES[0]
    if (options.out / RATES[0]).exists():
        raise InputError(f"--out: {options.out} holds the report on a table; choose another folder")
    plan, reactor = make_plan(results, options.conditions)
    mechanism = Path(plan.conditions.mechanism_file(plan.folder))
    inputs = [results, options.conditions, mechanism]
    out = OutputFolder(options.out, "propagate", (*DELAYS, MECHANISMS, REPORT), inputs)

    # From what Cantera loaded, since a mechanism may draw on several files.
    parts: list[Any] = [*reactor.gas.species(), *reactor.gas.reactions()]
    chemistry = repr([part.input_data for part in parts])
    task = {
        "kind": "propagate",
        "trials": len(plan.trials()),
        "states": len(plan.conditions.states),
        "species": reactor.gas.n_species,
        "used": len(plan.used),
        "rows": len(plan.outcomes),
        "mechanisms": plan.conditions.write_mechanisms,
        "files": {
            "results": str(results.absolute()),
            "results_digest": digest(results.read_bytes()),
            "conditions": str(options.conditions.absolute()),
            "conditions_digest": digest(options.conditions.read_bytes()),
            "mechanism_digest": digest(chemistry.encode()),
        },
    }
    status = launch(task, out, options.cores, options.profile)
    if status == ExitStatus.DONE:
        _print_summary(options.out)
    return status
