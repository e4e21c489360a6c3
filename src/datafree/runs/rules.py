"""What the Snakefile's rules are built from. Paths are relative to the output folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datafree.runs.fingerprint import fingerprint
from datafree.support.files import digest, write_text

STATE = Path(".snakemake")
# Linux allows one argument of a command 128 kB, and Snakemake passes a whole command as one.
LONGEST_ARGUMENT = 10_000
RUN_STEP = (
    "exec > {log:q} 2>&1;"
    ' "$PYTHON" -P -m datafree.runs.job {params.step} {params.settings:q} {params.files:q} {log:q}'
    ' || {{ echo "exit status $?"; exit 1; }}'
)


def anchor(*reads: Path) -> str:
    """A file as old as Snakemake's records, for every first rule to depend on.

    Without those records Snakemake takes any existing result as current, whatever the settings.
    The name changes with the content of `reads`, where they exist.
    """
    path = STATE / "-".join(["anchor", *(digest(f.read_bytes()) for f in reads if f.is_file())])
    if not path.exists():
        STATE.mkdir(exist_ok=True)
        path.touch()
    return str(path)


def _as_argument(content: Any) -> str:
    """JSON; or, if that is long, `@` and the path of a file that is named after it."""
    text = json.dumps(content, sort_keys=True)
    if len(text) <= LONGEST_ARGUMENT:
        return text
    path = STATE / "settings" / f"{digest(text.encode())}.json"
    if not path.exists():
        write_text(path, text)
    return f"@{path}"


def _for_job(value: Any, wildcards: Any) -> Any:
    return value(wildcards) if callable(value) else value


def step(module: Any, settings: Any = None) -> dict[str, Callable[..., str]]:
    """The `params` of a rule that runs `datafree.MODULE`, for `RUN_STEP`.

    Each argument is a value or a function of the wildcards. The job reruns when its settings
    change, or the code that the module imports. Unnamed inputs only order the jobs.
    """

    def code(wildcards: Any) -> str:
        name = f"datafree.{_for_job(module, wildcards)}"
        return f"{name}@{fingerprint(name)}"

    return {
        "step": code,
        "settings": lambda wildcards: _as_argument(_for_job(settings, wildcards) or {}),
        "files": lambda wildcards, input, output: _as_argument(
            dict([*input.items(), *output.items()])
        ),
    }


def grows(amount: Any) -> Callable[..., int]:
    """A resource, given as a number or a function of the wildcards, that doubles at each retry."""
    return lambda wildcards, attempt: int(_for_job(amount, wildcards)) * 2 ** (attempt - 1)
