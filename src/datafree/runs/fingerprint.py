"""A hash of the code that a step runs. Snakemake cannot see library code; it sees this."""

import ast
import json
from functools import cache
from pathlib import Path

from datafree.support.files import digest
from datafree.support.provenance import PACKAGE, library_versions

DATA_SUFFIXES = {".html", ".mplstyle", ".yaml"}


def _source_file(module: str, package: Path) -> Path | None:
    """The file of a module of the package. Its own `__init__`, which names all, does not count."""
    first, *rest = module.split(".")
    if first != package.name or not rest:
        return None
    stem = package.joinpath(*rest)
    return next(filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"]), None)


@cache
def _imports(path: Path, package: Path) -> set[Path]:
    names: list[str] = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return {file for name in names if (file := _source_file(name, package))}


def dependencies(module: str, package: Path = PACKAGE) -> list[Path]:
    """The package's files that `module` imports, directly or not, and the data files by them."""
    root = _source_file(module, package)
    if root is None:
        raise ModuleNotFoundError(module)
    found, pending = {root}, [root]
    while pending:
        new = _imports(pending.pop(), package) - found
        found |= new
        pending += new
    beside = {file for folder in {path.parent for path in found} for file in folder.iterdir()}
    return sorted(found | {file for file in beside if file.suffix in DATA_SUFFIXES})


@cache
def fingerprint(module: str) -> str:
    sources = (path.read_bytes() for path in dependencies(module))
    return digest(*sources, json.dumps(library_versions()).encode())
