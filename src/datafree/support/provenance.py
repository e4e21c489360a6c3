"""What a result records about the software that made it."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from datafree.support.files import digest

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    *("numpy", "scipy", "numba", "llvmlite", "sympy", "cantera", "chaospy", "numpoly"),
    *("pandas", "pint", "matplotlib", "snakemake"),
)


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or the checkout's top."""
    bundled = PACKAGE / "bundled"
    return bundled if (bundled / "Snakefile").exists() else PACKAGE.parents[1]


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def _source_digest() -> str:
    """A hash of all of datafree's Python source."""
    return digest(*(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))))


def provenance(settings: dict[str, Any]) -> dict[str, Any]:
    """A result's record of its settings, seed included, and of the software's versions."""
    return {
        "settings": dict(sorted(settings.items())),
        "datafree": version("datafree"),
        "source_digest": _source_digest(),
        "python": platform.python_version(),
        "libraries": library_versions(),
    }
