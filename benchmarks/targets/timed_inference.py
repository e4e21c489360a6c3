"""Time `datafree.infer` on each of a JSON list of studies from the standard input.

An argument limits the CPU seconds of each study but the first. It uses only what every release has.
"""

import json
import multiprocessing
import signal
import sys
import time
from typing import Any

import datafree


def _report(wall_s: float, cpu_s: float, posterior: dict[str, Any]) -> None:
    line = {key: posterior.get(key) for key in ("verdict", "mean", "sd")}
    line["effective_size"] = posterior.get("diagnostics", {}).get("effective_size")
    print(json.dumps(line | {"wall_s": wall_s, "cpu_s": cpu_s}), flush=True)


def _time(study: Any, limit_s: float = 0) -> None:
    signal.setitimer(signal.ITIMER_PROF, limit_s)
    wall_s = time.perf_counter()
    cpu_s = time.process_time()
    try:
        posterior = datafree.infer(study).posterior
    except datafree.InputError:
        posterior = {"verdict": "refused"}
    _report(time.perf_counter() - wall_s, time.process_time() - cpu_s, posterior)


def _time_within(study: Any, limit_s: float) -> None:
    """In a copy of this process, which the limit's signal ends."""
    process = multiprocessing.get_context("fork").Process(target=_time, args=(study, limit_s))
    process.start()
    process.join()
    if process.exitcode:
        is_stopped = process.exitcode == -signal.SIGPROF
        _report(limit_s, limit_s, {"verdict": "stopped" if is_stopped else "failed"})


def main() -> None:
    for index, study in enumerate(json.load(sys.stdin)):
        if index and sys.argv[1:]:
            _time_within(study, float(sys.argv[1]))
        else:
            _time(study)


if __name__ == "__main__":
    main()
