"""Data-Free Inference: the joint posterior of a published fit whose data are lost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from datafree.support.errors import InputError

if TYPE_CHECKING:
    from datafree.api import infer, load
    from datafree.dose_response.api import MetaAnalysis, meta
    from datafree.kinetics.constraining.api import ConstrainedMechanism, constrain
    from datafree.kinetics.propagation.api import Propagation, propagate
    from datafree.kinetics.rates.api import Rates, infer_rates
    from datafree.results.compare import compare
    from datafree.results.result import Result
    from datafree.study.regression.reader import read_table

__all__ = [
    "ConstrainedMechanism",
    "InputError",
    "MetaAnalysis",
    "Propagation",
    "Rates",
    "Result",
    "compare",
    "constrain",
    "infer",
    "infer_rates",
    "load",
    "meta",
    "propagate",
    "read_table",
]

# Every workflow job imports this package, and few need what these pull in.
_MODULE_OF = {
    "Result": "results.result",
    "compare": "results.compare",
    "infer": "api",
    "load": "api",
    "read_table": "study.regression.reader",
    "MetaAnalysis": "dose_response.api",
    "meta": "dose_response.api",
    "Rates": "kinetics.rates.api",
    "infer_rates": "kinetics.rates.api",
    "Propagation": "kinetics.propagation.api",
    "propagate": "kinetics.propagation.api",
    "ConstrainedMechanism": "kinetics.constraining.api",
    "constrain": "kinetics.constraining.api",
}


def __getattr__(name: str) -> Any:
    """Import a public name from its module, when it is first used."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'datafree' has no attribute {name!r}")
    with import_module("datafree.support.global_state").preserve_global_state():
        return getattr(import_module(f"datafree.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
