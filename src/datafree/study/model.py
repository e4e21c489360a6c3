"""The `model` key of a study file."""

from collections.abc import Callable
from typing import Any

from pydantic import model_validator

from datafree.study.combustion import CanteraModel
from datafree.study.documents import Section


class FitModel(Section):
    expression: str | None = None
    python: str | Callable[..., Any] | None = None
    cantera: CanteraModel | None = None
    surrogate: bool | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, str) or callable(given):
            given = {"python" if callable(given) else "expression": given}
        model = validate(given)
        if sum(bool(form) for form in (model.expression, model.python, model.cantera)) != 1:
            raise ValueError("give a formula, {python: 'file.py:function'} or {cantera: {...}}")
        if model.surrogate is not None and not model.python:
            raise ValueError("`surrogate` is a choice for Python functions only")
        return model
