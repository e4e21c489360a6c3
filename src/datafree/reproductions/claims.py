"""A published claim beside our own result."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from datafree.support.files import write_csv


class Claim(NamedTuple):
    source: str  # a section, figure or slide
    claim: str
    published: str
    ours: str
    criterion: str  # what counts as agreeing
    agrees: bool


def write_claims(path: Path, claims: Iterable[Claim]) -> None:
    write_csv(
        path, Claim._fields, ([*claim[:-1], "yes" if claim.agrees else "no"] for claim in claims)
    )
