"""Reproduce the paper on methane ignition."""

import argparse

from datafree.commands.run import show_result
from datafree.results.stored import is_whole
from datafree.runs.folder import OutputFolder
from datafree.runs.launch import launch
from datafree.support.errors import ExitStatus
from datafree.support.files import user_path
from datafree.support.provenance import workflow_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=user_path, metavar="FILE", help="the keys of config.yaml to change"
    )


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.reproductions.config import read_config
    from datafree.reproductions.paper.plans import RESULTS

    overlay = read_config(workflow_root() / "config.yaml", options.config)
    out = OutputFolder(
        options.out, "paper", RESULTS, [options.config] if options.config else [], is_whole
    )
    status = launch({"kind": "paper"}, out, options.cores, options.profile, overlay)
    return show_result(options.out) if status == ExitStatus.DONE else status
