"""An entry of `measurements` that names files, with what those files do not say themselves."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from datafree.kinetics.keys import Reactor
from datafree.kinetics.units import number_and_unit
from datafree.study.documents import Section


def _relative_error(given: Any) -> float:
    """Read a relative error, written as `5%` or as `0.05`, as a fraction."""
    number, unit = number_and_unit(given)
    fraction = number / 100 if unit == "%" else number
    if unit not in ("", "%") or not 0 < fraction < 1:
        raise ValueError(f"give a percentage like 5%, or a fraction between 0 and 1, not {given}")
    return fraction


class FileEntry(Section):
    """A table or a ChemKED file, or a glob pattern of them, with what is known besides."""

    file: str
    source: str | None = None
    reactor: Reactor | None = None
    systematic: Annotated[float, BeforeValidator(_relative_error)] | None = None
