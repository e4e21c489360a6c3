# What all rules share: the paths, the command that runs a step, and the run's hooks.

import shlex
import sys
from pathlib import Path

from datafree.results.stored import COMPANIONS, POSTERIOR
from datafree.runs.rules import RUN_STEP, Hooks, StudySize, anchor, grows, step
from datafree.support.provenance import workflow_root

# A `datafree` command describes its job under `task`, and runs inside its output folder.
TASK = config.get("task", {})
WORK = "work" if TASK else "results/work"
ENVIRONMENT = str(workflow_root() / "envs" / "environment.yaml")
HOOKS = Hooks(workflow, Path(WORK), {POSTERIOR: COMPANIONS})
# Each stage adds the `StudySize` of its studies, by name, for the rules of inference.smk.
STUDIES = {}

shell.prefix(f"PYTHON={shlex.quote(sys.executable)}; ")


def chain_files(study):
    return [f"{WORK}/{study}/chains/{i}.npz" for i in range(STUDIES[study].pool["chains"])]


onstart:
    HOOKS.start()


onsuccess:
    HOOKS.finish()


onerror:
    HOOKS.finish()
    HOOKS.explain_failure()
