"""`datafree.meta`, and the task that it shares with the command `datafree meta`."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from datafree.dose_response import steps
from datafree.dose_response.outputs import COVARIANCES, META, REPORT
from datafree.dose_response.pooling import Spline
from datafree.dose_response.results import MetaResult
from datafree.dose_response.table import read_dose_table
from datafree.dose_response.words import describe
from datafree.posterior.parts import MEDIAN_AND_95
from datafree.runs.task import Step, Task
from datafree.support.errors import InputError
from datafree.support.files import digest, user_path
from datafree.support.global_state import preserve_global_state

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

# These only set how the work is divided.
STUDY_S, STUDIES_IN_BATCH, MOST_BATCHES = 0.001, 10, 20


def meta_task(table: "Path | DataFrame", coverage: str | None, per: float | None) -> Task:
    """Build the task of `datafree meta`, after reading the table and checking the options."""
    if per is not None and not 0 < per < math.inf:
        raise InputError.at("", "--per", "must be a dose above zero")
    found = read_dose_table(table, coverage)
    count, inputs = len(found.studies), [table] if isinstance(table, Path) else []
    reading: dict[str, object] = {"coverage": coverage}
    for path in inputs:
        reading |= {"table": str(path.absolute()), "table_digest": digest(path.read_bytes())}
    read = Step("read_studies", steps.read, [], reading, is_local=True)
    batches = min(math.ceil(count / STUDIES_IN_BATCH), MOST_BATCHES)
    recover = Step("recover_studies", steps.recover, [read], batches=batches, cpu_s=STUDY_S * count)
    pool = Step("pool_studies", steps.pool, [read, recover], reading | {"per": per})
    publish = Step(
        "publish_meta", steps.publish, [pool], results=[META, COVARIANCES], is_local=True
    )
    report = Step("report_meta", steps.report, [pool], results=[REPORT])
    return Task("meta", inputs, [read, recover, pool, publish, report], {read.key: found})


@dataclass(frozen=True, repr=False)
class MetaAnalysis:
    """The result of `datafree.meta`. Its `result` has the keys of `meta.json` as attributes."""

    result: MetaResult
    spline: Spline | None
    task: Task

    @property
    @preserve_global_state()
    def studies(self) -> "DataFrame":
        """Each study's own trend for one unit of dose, its standard error, weight and notes."""
        import pandas as pd

        rows = {
            name: {"label": each.label, "used": each.used}
            | ({"trend": each.trend.mean.item(), "se": each.trend.sd.item()} if each.trend else {})
            | {"weight": each.weight, "notes": "; ".join(each.notes)}
            for name, each in self.result.studies.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("id")

    @property
    @preserve_global_state()
    def covariances(self) -> "DataFrame":
        """The content of `covariances.csv`: every entry of each study's matrix."""
        import pandas as pd

        header, rows = self.result.covariance_rows()
        return pd.DataFrame(rows, columns=header)

    @preserve_global_state()
    def predict(self, dose: ArrayLike, reference: float | None = None) -> "DataFrame":
        """The pooled curve's ratio at each `dose`, as its median and 95% interval.

        It is against the `reference` dose, which is by default the lowest in the table.
        """
        import pandas as pd

        if self.spline is None or self.result.curve is None:
            raise InputError("the doses are too few for a curve; use the trend")
        doses = np.atleast_1d(np.asarray(dose, float))
        against = self.result.curve.doses[0] if reference is None else reference
        posterior = self.spline.log_ratios(doses, against)
        columns = {level: np.exp(posterior.quantile(level)) for level in sorted(MEDIAN_AND_95)}
        return pd.DataFrame(columns, pd.Index(doses, name="dose"))

    @preserve_global_state()
    def plot(self) -> dict[str, "Figure"]:
        """The report's figures, by name, to change or to save in another format."""
        from datafree.dose_response.report import draw_figures
        from datafree.plotting.style_context import drawing

        with drawing():
            return draw_figures(self.result)

    @preserve_global_state()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files and the report of `datafree meta` to `folder`."""
        self.task.save(user_path(folder))

    def __repr__(self) -> str:
        return describe(self.result)


@preserve_global_state()
def meta(
    table: "str | os.PathLike[str] | DataFrame",
    coverage: str | float | None = None,
    *,
    per: float | None = None,
) -> MetaAnalysis:
    """Pool a dose-response table, from its file or a DataFrame, as `datafree meta` does.

    `coverage` is that of its intervals, such as "95%", unless it has standard errors or its headers
    say so. `per` is the step in dose for which ratios are shown. A bad row or study is left out
    with a note, and other bad input raises `InputError`.
    """
    source = user_path(table) if isinstance(table, str | os.PathLike) else table
    task = meta_task(source, None if coverage is None else str(coverage), per)
    task.compute(cores=1)
    result, spline = task.values["pool_studies"]
    return MetaAnalysis(result, spline, task)
