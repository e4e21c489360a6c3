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
    """Say whether our result bears out a published claim, given whether it meets a criterion.

    This is for a `condition` whose Monte Carlo noise is negligible. `can_fail` is False where the
    run is too small for the condition to fail, and meeting it then leaves the claim undecided.
    """
    if not condition:
        return Agreement.NO
    return Agreement.YES if can_fail else Agreement.UNDECIDED


def agrees_within(difference: float, tolerance: float, error: float) -> Agreement:
    """Judge whether our number agrees with a published one, to within a `tolerance`.

    `difference` is the one less the other, and `error` is its standard error. This is a test of
    equivalence: the difference's whole interval must lie inside the tolerance to agree, and outside
    it to differ. Otherwise, or with a NaN, the claim is undecided.
    """
    margin = STANDARD_ERRORS * error
    if abs(difference) + margin <= tolerance:
        return Agreement.YES
    if abs(difference) - margin > tolerance:
        return Agreement.NO
    return Agreement.UNDECIDED


def write_claims(path: Path, claims: Iterable[Claim]) -> None:
    write_csv(path, Claim._fields, claims)
