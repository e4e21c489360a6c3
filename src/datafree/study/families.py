"""The families of `fits.families`, for the packages that lie below it and so load it by name."""

from pkgutil import resolve_name
from typing import Any


def family_named(text: str) -> Any:
    """The `Family` that has this name or alias, or None."""
    return resolve_name("datafree.fits.families:family_named")(text)


def family_names() -> list[str]:
    return list(resolve_name("datafree.fits.families:family_names")())
