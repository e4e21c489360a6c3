"""The measurements behind docs/accuracy.md and docs/performance.md.

Run one from the top of a checkout, as `python -m benchmarks.curves.simulated`. Each folder is a
section of the accuracy page, and they come in this order:

1. `curves`
2. `regressions`, with mixed models, survival curves and printed tables
3. `combinations` of several studies
4. `kinetics`
5. `paper`

They share `scorer`, which defines the scores, `peers`, which has the methods that datafree is
compared with, and `command`, their command line. `gather` and `headlines` make the tables of
`make accuracy`. The folder `speed` is for the performance page.
"""

import sys
from pathlib import Path

from datafree.support.process import dedicate_process

ROOT = Path(__file__).resolve().parents[1]

# The simulators that the tests use too are in tests/helpers/, and are imported as `helpers`.
sys.path.append(str(ROOT / "tests"))
dedicate_process()
