"""The result files of a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.files import write_csv, write_json

if TYPE_CHECKING:
    from datafree.arrays import Floats

POSTERIOR = "posterior.json"
# Only some verdicts have samples, so no rule can promise this file. It follows the posterior.
SAMPLES = "samples.csv"
REPORT = "report.html"
STUDY_RESULTS = (POSTERIOR, SAMPLES, REPORT)


def write_posterior(path: Path, posterior: dict[str, Any], samples: "Floats | None") -> None:
    """The samples go first, so that a posterior is never seen without them."""
    if samples is not None:
        write_csv(path.with_name(SAMPLES), posterior["parameters"], samples.tolist())
    write_json(path, posterior)
