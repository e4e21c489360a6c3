# What all rules share: the paths, the interpreter, and the run's hooks.
#
# A rule's shell line, `call("module:function")`, runs `function(settings, **files)` in Python:
#   settings=as_json(...)   the part of the configuration that the function reads
#   files=named_files       the rule's inputs and outputs, by their names
# The line holds a hash of the code that the function imports. So a job reruns when its files, its
# settings or its code change. `grows(n)` asks for n of a resource, and for double at each retry.

import shlex
import sys
from pathlib import Path

from datafree.results.stored import COMPANIONS, POSTERIOR
from datafree.runs.rules import Hooks, anchor, as_json, call, grows, named_files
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
    return [f"{WORK}/{study}/chains/{i}.npz" for i in range(STUDIES[study].chains)]


onstart:
    HOOKS.start()


onsuccess:
    HOOKS.finish()


onerror:
    HOOKS.finish()
    HOOKS.explain_failure()
