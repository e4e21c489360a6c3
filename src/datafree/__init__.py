"""Data-Free Inference: the joint posterior of a published fit whose data are lost."""

from typing import TYPE_CHECKING, Any

from datafree.errors import InputError

if TYPE_CHECKING:
    from datafree.api import Result, infer

__all__ = ["InputError", "Result", "infer"]


def __getattr__(name: str) -> Any:
    # Every workflow job imports this package, and few need what `infer` pulls in.
    if name in __all__:
        from datafree import api

        return getattr(api, name)
    raise AttributeError(f"module 'datafree' has no attribute {name!r}")
