"""Run one step of the workflow: `python -m datafree.runs.job MODULE@HASH SETTINGS ...`.

A step is a module with `run(settings, inputs, outputs)`. Its paths come in the rule's order.
"""

import argparse
import importlib
import json
import sys
import time
import traceback
from pathlib import Path

from datafree.errors import ExitStatus, InputError


def main(arguments: list[str] | None = None) -> ExitStatus:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step")
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("--input", nargs="*", type=Path, default=[])
    parser.add_argument("--output", nargs="*", type=Path, default=[])
    parser.add_argument("--log", type=Path, required=True)
    job = parser.parse_args(arguments)

    print(job.step, json.dumps(job.settings), sep="\n", flush=True)
    started = time.perf_counter()
    try:
        step = importlib.import_module(job.step.partition("@")[0])
        step.run(job.settings, job.input, job.output)
    except InputError as error:
        print(error)
        status, message = ExitStatus.BAD_INPUT, str(error)
    except Exception as error:
        traceback.print_exc()
        status, message = ExitStatus.FAILED, f"{type(error).__name__}: {error}"
    else:
        print(f"done in {time.perf_counter() - started:.2f} s")
        return ExitStatus.DONE

    from datafree.runs.folder import record_failure

    record_failure(job.log, status, message)
    return status


if __name__ == "__main__":
    sys.exit(main())
