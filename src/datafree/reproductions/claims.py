"""A published claim beside our own result, and the rule that says whether the two agree."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from datafree.support.files import write_csv

# A noisy number is judged by the interval of this many standard errors on each side: about 95%.
STANDARD_ERRORS = 2


class Agreement(StrEnum):
    """Whether our result bears a claim out. A comparison too noisy to tell is undecided."""

    YES = "yes"
    NO = "no"
    UNDECIDED = "undecided"


class Claim(NamedTuple):
    """One row of `claims.csv`: what was published, what we find, and whether they agree."""

    source: str  # a section, figure or slide
    claim: str
    published: str
    ours: str
    criterion: str  # what counts as agreeing
    agrees: Agreement


def agrees_if(condition: bool, can_fail: bool = True) -> Agreement:
    """Judge a claim by a condition whose noise is small beside its threshold.

    Where the run is too small for the condition to fail, meeting it leaves the claim undecided.
    """
    if not condition:
        return Agreement.NO
    return Agreement.YES if can_fail else Agreement.UNDECIDED


def agrees_within(difference: float, tolerance: float, error: float) -> Agreement:
    """Judge whether a noisy difference, with this standard error, is within a tolerance of zero.

    This is a test of equivalence. The difference's whole interval must lie inside the tolerance to
    agree, and outside it to differ, so more noise can only make a claim undecided. So does a NaN.
    """
    margin = STANDARD_ERRORS * error
    if abs(difference) + margin <= tolerance:
        return Agreement.YES
    if abs(difference) - margin > tolerance:
        return Agreement.NO
    return Agreement.UNDECIDED


def write_claims(path: Path, claims: Iterable[Claim]) -> None:
    write_csv(path, Claim._fields, claims)
