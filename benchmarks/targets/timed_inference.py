"""Time `datafree.infer` on a JSON list of studies from the standard input, within a limit each.

It uses only what every release offers.
"""

import json
import signal
import sys
import time
from typing import Any

import datafree


class TimeLimit(KeyboardInterrupt):
    pass


def _stop(*_: Any) -> None:
    raise TimeLimit


def _posterior(study: Any, limit_s: float) -> dict[str, Any]:
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    try:
        return datafree.infer(study).posterior
    except datafree.InputError:
        return {"verdict": "refused"}
    except TimeLimit:
        return {"verdict": "stopped"}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    signal.signal(signal.SIGALRM, _stop)
    for study in json.load(sys.stdin):
        wall_s = time.perf_counter()
        cpu_s = time.process_time()
        posterior = _posterior(study, float(sys.argv[1]))
        line = {
            "wall_s": time.perf_counter() - wall_s,
            "cpu_s": time.process_time() - cpu_s,
            "effective_size": posterior.get("diagnostics", {}).get("effective_size"),
        }
        print(json.dumps(line | {key: posterior.get(key) for key in ("verdict", "mean", "sd")}))


if __name__ == "__main__":
    main()
