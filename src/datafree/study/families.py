"""Look up a family by its name, from the packages that may not import `fits.families`.

Imports run one way, and `study` and `posterior` lie below `fits`. So these load it when called.
"""

from pkgutil import resolve_name
from typing import Any


def family_named(text: str) -> Any:
    """The `Family` that has this name or alias, or None."""
    return resolve_name("datafree.fits.families:family_named")(text)


def family_names() -> list[str]:
    """The name of every family that a study may give as its `family`."""
    return list(resolve_name("datafree.fits.families:family_names")())
