"""The steps of `datafree meta`. Each imports what it alone needs, and reruns only for that."""

from pathlib import Path
from typing import TYPE_CHECKING

from datafree.dose_response.table import DoseTable, read_dose_table
from datafree.support.arrays import Floats

if TYPE_CHECKING:
    from datafree.dose_response.pooling import Pooled


def read(table: str, table_digest: str, coverage: str | None) -> DoseTable:
    """Read a dose-response table. The `table_digest` only makes the step rerun if that changes."""
    return read_dose_table(Path(table), coverage)


def recover(table: DoseTable, index: int, count: int) -> dict[int, Floats]:
    """Recover the covariance of every `count`-th study from `index` on, keyed by its position."""
    from datafree.dose_response.effective_counts import recover_covariance

    return {
        at: recover_covariance(study) for at, study in [*enumerate(table.studies)][index::count]
    }


def pool(table: DoseTable, batches: list[dict[int, Floats]], /, **settings: object) -> "Pooled":
    """Pool the studies, with the covariances that the batches recovered."""
    from datafree.dose_response.pooling import pool

    covariances = {at: matrix for batch in batches for at, matrix in batch.items()}
    return pool(table, [covariances[at] for at in sorted(covariances)], settings)


def publish(pooled: "Pooled", folder: Path) -> None:
    """Write `meta.json` and `covariances.csv` to `folder`."""
    pooled.result.write(folder)


def report(pooled: "Pooled", folder: Path) -> None:
    """Write the report on a meta-analysis to `folder`."""
    from datafree.dose_response.report import write_report
    from datafree.plotting.style_context import drawing

    with drawing():
        write_report(pooled.result, folder)
