"""The modules that a user's model brings in, kept apart from every other model's."""

import importlib
import importlib.util
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# `sys.modules` is the whole process's, so one model at a time may have its own in there.
_in_use = threading.RLock()


class _FreshLoader(SourceFileLoader):
    """Bytecode is matched to its source by size and whole seconds, and so misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@cache
def _library_folders() -> list[str]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    return [*standard, *site.getsitepackages(), site.getusersitepackages()]


@cache
def _is_library(name: str) -> bool:
    """A user's `random.py` does not stand in for the library of that name."""
    if name in sys.stdlib_module_names or name in ("datafree", "__main__"):
        return True
    spec = PathFinder.find_spec(name, _library_folders())
    return bool(spec and spec.origin)


def _take(names: Sequence[str]) -> dict[str, ModuleType]:
    """Remove these modules and their submodules from the process."""
    taken = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    if packages := tuple(f"{name}." for name, each in taken.items() if hasattr(each, "__path__")):
        inner = [name for name in list(sys.modules) if name.startswith(packages)]
        taken |= {name: sys.modules.pop(name) for name in inner}
    return taken


class OwnModules:
    """What is imported from a model's folder, or from one that it adds to `sys.path`.

    These modules are in `sys.modules` only while the model's code runs.
    """

    def __init__(self, folder: Path) -> None:
        importlib.invalidate_caches()
        self.files: set[Path] = set()
        self._folders = [str(folder)]
        self._outer_path: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        # The process may already hold another module of such a name, or an older version.
        sources = [*folder.glob("*.py"), *(path.parent for path in folder.glob("*/__init__.py"))]
        self._names = [path.stem for path in sources if not _is_library(path.stem)]

    def _own_folders(self) -> list[str]:
        added = [entry for entry in sys.path if entry not in self._outer_path]
        return list(dict.fromkeys(added + self._folders))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As one of `sys.meta_path`."""
        top = name.partition(".")[0]
        if _is_library(top) or (path is not None and top not in self._names):
            return None
        spec = PathFinder.find_spec(name, self._own_folders() if path is None else path)
        if spec is None:
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.loader.path)
        if spec.origin:
            self.files.add(Path(spec.origin).resolve())
        if top not in self._names:
            self._names.append(top)
        return spec

    @contextmanager
    def active(self) -> Iterator[None]:
        with _in_use:
            self._outer_path = list(sys.path)
            hidden = _take(self._names)
            try:
                sys.modules.update(self._modules)
                sys.path.extend(self._folders)
                sys.meta_path.insert(0, self)
                yield
            finally:
                self._folders = self._own_folders()
                self._modules = _take(self._names)
                sys.modules.update(hidden)
                sys.path[:] = self._outer_path
                if self in sys.meta_path:
                    sys.meta_path.remove(self)

    def run(self, path: Path) -> ModuleType:
        """Run a file as a module."""
        name = f"datafree_user_{path.stem.replace('.', '_')}"
        spec: Any = importlib.util.spec_from_file_location(
            name, path, loader=_FreshLoader(name, str(path))
        )
        self.files.add(path.resolve())
        self._names.append(name)
        with self.active():
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        return module
