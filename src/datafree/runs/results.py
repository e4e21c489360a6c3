"""The result files of a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.files import atomic, write_csv, write_json

if TYPE_CHECKING:
    from datafree.arrays import Floats

POSTERIOR = "posterior.json"
SAMPLES = "samples.csv"
TRACES = "traces.npz"
REPORT = "report.html"
# Only some verdicts have these, so no rule can promise them. They follow the posterior.
COMPANIONS = (SAMPLES, TRACES)
STUDY_RESULTS = (POSTERIOR, *COMPANIONS, REPORT)


def write_posterior(
    path: Path, posterior: dict[str, Any], samples: "Floats | None", traces: Mapping[str, "Floats"]
) -> None:
    """The companions go first, so that a posterior is never seen without them."""
    import numpy as np

    if samples is not None:
        write_csv(path.with_name(SAMPLES), posterior["parameters"], samples.tolist())
    if samples is not None and traces:
        with atomic(path.with_name(TRACES)) as scratch:
            np.savez(scratch, *traces.values(), names=list(traces))
    write_json(path, posterior)
