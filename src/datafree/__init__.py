"""Data-Free Inference: the joint posterior of a published fit whose data are lost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from datafree.errors import InputError

if TYPE_CHECKING:
    from datafree.api import infer, load
    from datafree.propagation.api import Propagation, propagate
    from datafree.rates.api import Rates, infer_rates
    from datafree.result.result import Result

__all__ = [
    "InputError",
    "Propagation",
    "Rates",
    "Result",
    "infer",
    "infer_rates",
    "load",
    "propagate",
]

# Every workflow job imports this package, and few need what these pull in.
_MODULE_OF = {
    "Result": "result.result",
    "infer": "api",
    "load": "api",
    "Rates": "rates.api",
    "infer_rates": "rates.api",
    "Propagation": "propagation.api",
    "propagate": "propagation.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'datafree' has no attribute {name!r}")
    with import_module("datafree.guest").as_guest():
        return getattr(import_module(f"datafree.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
