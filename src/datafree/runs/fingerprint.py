"""A hash of the code that a step runs. Snakemake cannot see library code; it sees this."""

import ast
import json
import re
from functools import cache
from pathlib import Path

from datafree.support.files import digest
from datafree.support.provenance import PACKAGE, library_versions

DATA_SUFFIXES = {".css", ".html", ".mplstyle", ".yaml"}
_LOADED_BY_NAME = re.compile(r"[\w.]+:\w+")  # as `pkgutil.resolve_name` takes it


def _source_file(module: str, package: Path) -> Path | None:
    """The source file of a dotted module name, or None if it is no module within the package.

    The package's top `__init__` gives None too: it names every public module, and would make each
    step depend on them all.
    """
    first, *rest = module.split(".")
    if first != package.name or not rest:
        return None
    stem = package.joinpath(*rest)
    return next(filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"]), None)


@cache
def _imports(path: Path, package: Path, step: str = "") -> set[Path]:
    """The package's source files that the file at `path` imports, or loads by name.

    They decide which edits rerun a job. If `step` names a function of the file, imports within its
    other public functions, and those only for type checking, do not count.
    """
    names: list[str] = []
    for statement in ast.parse(path.read_bytes()).body:
        name = statement.name if isinstance(statement, ast.FunctionDef) else step
        if step and name != step and not name.startswith("_"):
            continue
        if (
            step
            and isinstance(statement, ast.If)
            and ast.unparse(statement.test) == "TYPE_CHECKING"
        ):
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            elif isinstance(node, ast.Constant) and _LOADED_BY_NAME.fullmatch(str(node.value)):
                names.append(str(node.value).partition(":")[0])
    # Importing a module first runs the `__init__` of each package above it.
    modules = {name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)}
    return {file for name in modules if (file := _source_file(name, package))}


@cache
def _named_files(path: Path, package: Path) -> set[Path]:
    """The package's templates and other data files that the source file at `path` mentions.

    A job that runs that source must rerun when they change.
    """
    text = path.read_text(encoding="utf-8")
    return {file for file in _data_files(package) if f'{file.name}"' in text}


@cache
def _data_files(package: Path) -> list[Path]:
    return [file for file in package.rglob("*") if file.suffix in DATA_SUFFIXES]


def dependencies(step: str, package: Path = PACKAGE) -> list[Path]:
    """The package's files whose change should rerun a step, given as `module:function`.

    They are the source and data files that it imports or names, directly or not.
    """
    module, _, function = step.partition(":")
    root = _source_file(module, package)
    if root is None:
        raise ModuleNotFoundError(module)
    found = {root} | _imports(root, package, function) | _named_files(root, package)
    pending = list(found - {root})
    while pending:
        path = pending.pop()
        imported = _imports(path, package) if path.suffix == ".py" else set()
        new = (imported | _named_files(path, package)) - found
        found |= new
        pending += new
    return sorted(found)


@cache
def fingerprint(step: str) -> str:
    """A hash of the code and library versions that a step, given as `module:function`, uses.

    Snakemake cannot see imported code, so this is how it learns that a job must rerun.
    """
    sources = (path.read_bytes() for path in dependencies(step))
    return digest(*sources, json.dumps(library_versions()).encode())
