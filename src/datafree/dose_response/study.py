"""One study of a dose-response meta-analysis: its categories, as they were published."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.support.arrays import Floats

# How a study's subjects were gathered, by dosresmeta's codes.
CASE_CONTROL, CUMULATIVE_INCIDENCE, INCIDENCE_RATE = "cc", "ci", "ir"


class Category(NamedTuple):
    """One exposure category of a study, which is one row of the long table."""

    row: int
    dose: float
    log_ratio: float = 0.0
    standard_error: float = 0.0  # zero for the reference
    rounding: float = 0.0  # how far the printed digits may put the standard error off
    cases: float = np.nan
    n: float = np.nan  # subjects, or person-time


@dataclass(frozen=True)
class DoseStudy:
    """A study's log ratios of risk against its reference category, with their doses and counts."""

    type: str  # one of the three codes, or "" if it is not known
    reference: Category
    others: list[Category]  # in the order of the table's rows

    def column(self, name: str) -> Floats:
        """One field of every `Category`, with the reference's first."""
        return np.array([getattr(each, name) for each in (self.reference, *self.others)], float)
