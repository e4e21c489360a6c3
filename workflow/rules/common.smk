# What all rules share: the paths, the command that runs a step, and the run's hooks.

import json
import shlex
import sys
from pathlib import Path

from datafree.errors import ExitStatus, InputError
from datafree.runs import folder
from datafree.runs.fingerprint import fingerprint
from datafree.runs.hooks import Hooks, stop
from datafree.runs.plan import Plan

# A `datafree` command describes its job under `task`, and runs inside its output folder.
TASK = config.get("task", {})
WORK = "work" if TASK else "results/work"
ENVIRONMENT = str(Path(workflow.basedir, "envs", "environment.yaml"))
HOOKS = Hooks(workflow, Path(WORK))
# The paper's mechanism may be a file of the user's, and an edit to it changes every result.
EXPERIMENT = config.get("experiment")
MECHANISM = EXPERIMENT.get("mechanism") if isinstance(EXPERIMENT, dict) else None
ANCHOR = folder.anchor(Path(str(MECHANISM)))
# Each stage adds the `Plan` of its studies, by name, for the rules of inference.smk.
STUDIES = {}

shell.prefix(f"PYTHON={shlex.quote(sys.executable)}; ")
RUN_STEP = (
    'exec "$PYTHON" -P -m datafree.runs.job {params.step} {params.settings:q}'
    " --input {input:q} --output {output:q} --log {log:q} > {log:q} 2>&1"
)


def step(module):
    """A step's module and the hash of its code, so that an edit reruns just what it touches."""
    return f"datafree.{module}@{fingerprint(f'datafree.{module}')}"


def settings(make):
    """A rule's own settings as JSON, from a dict or from a function of the wildcards."""
    return lambda wildcards: folder.as_argument(
        json.dumps(make(wildcards) if callable(make) else make, sort_keys=True)
    )


def grows(amount):
    """A resource, given as a number or a function of the wildcards, that doubles at each retry."""
    return lambda wildcards, attempt: (
        int(amount(wildcards) if callable(amount) else amount) * 2 ** (attempt - 1)
    )


def sections(*names):
    return {name: CONFIG[name] for name in names}


def problem_and_chains(study):
    chains = range(STUDIES[study].pool["chains"])
    return [f"{WORK}/{study}/problem.pickle", *(f"{WORK}/{study}/chains/{i}.npz" for i in chains)]


def checked_config():
    from datafree.config import checked

    files = [path for path in workflow.overwrite_configfiles if not TASK] or ["config.yaml"]
    try:
        return checked({key: config[key] for key in config if key != "task"}, files[-1])
    except InputError as error:
        stop(error, ExitStatus.BAD_INPUT)


onstart:
    HOOKS.start()


onerror:
    HOOKS.explain_failure()
