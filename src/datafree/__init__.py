"""Data-Free Inference: the joint posterior of a published fit whose data are lost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from datafree.errors import InputError

if TYPE_CHECKING:
    from datafree.api import Result, infer

__all__ = ["InputError", "Result", "infer"]

# Every workflow job imports this package, and few need what these pull in.
_MODULE_OF = {
    "Result": "api",
    "infer": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'datafree' has no attribute {name!r}")
    return getattr(import_module(f"datafree.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
