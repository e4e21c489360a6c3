"""The result of a dose-response meta-analysis, whose fields are the keys of `meta.json`."""

from pathlib import Path

import numpy as np

from datafree.dose_response.outputs import COVARIANCES, META
from datafree.posterior.parts import EMPTY, Array, Number, ResultPart
from datafree.posterior.pooled import Estimate, Heterogeneity
from datafree.support.files import write_csv, write_json

FORMAT = 1


class Curve(Estimate):
    """The pooled spline: the log ratio at each of its `doses`, against the first."""

    doses: Array
    knots: Array
    coefficients: Array
    covariance: Array
    p_straight: Number  # twice the posterior probability that it bends the less likely way


class PooledStudy(ResultPart):
    """One study's part in the result. One that is not `used` has only its name and notes."""

    id: str
    label: str
    used: bool
    notes: list[str]
    type: str | None = None
    has_counts: bool = False  # all that its type needs
    reference_dose: Number = np.nan
    rows: tuple[int, ...] = ()  # of the table; these and the next three leave out the reference
    doses: Array = EMPTY
    log_ratios: Array = EMPTY
    covariance: Array = EMPTY
    trend: Estimate | None = None
    weight: Number = np.nan
    without: Estimate | None = None  # the pooled trend, had it been left out


class MetaResult(ResultPart):
    """The content of `meta.json`."""

    format: int = FORMAT
    trend: Estimate  # of the log ratio, for one unit of dose
    per: Number  # the step in dose for which the report gives its ratios
    heterogeneity: Heterogeneity | None  # None for one study
    curve: Curve | None  # None if the doses are too few
    studies: dict[str, PooledStudy]
    notes: list[str]
    columns: dict[str, str]  # the table's header for each column that was found
    provenance: dict[str, object]

    @property
    def used(self) -> list[PooledStudy]:
        """The studies that were pooled."""
        return [each for each in self.studies.values() if each.used]

    def covariance_rows(self) -> tuple[list[str], list[list[object]]]:
        """The header and rows of `covariances.csv`: every entry of each study's matrix."""
        header = ["id", "i", "j", "reference_dose", "dose_i", "dose_j", "logrr_i", "covariance"]
        rows = []
        for each in self.used:
            for (i, j), covariance in np.ndenumerate(each.covariance):
                doses = [each.reference_dose, each.doses[i], each.doses[j]]
                rows.append([each.id, i + 1, j + 1, *doses, each.log_ratios[i], covariance])
        return header, rows

    def write(self, folder: Path) -> None:
        """Write `meta.json` and `covariances.csv` to `folder`."""
        write_csv(folder / COVARIANCES, *self.covariance_rows())
        write_json(folder / META, self.model_dump())
