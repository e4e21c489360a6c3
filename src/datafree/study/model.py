"""The `model` key of a study file."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from datafree.kinetics.keys import CanteraModel
from datafree.study.documents import Section

MOST_STATES = 30

# In a dict, a formula that is just a number may be given as one.
Formula = Annotated[
    str, BeforeValidator(lambda given: repr(given) if isinstance(given, int | float) else given)
]


class Ode(Section):
    """Differential equations in one of the inputs."""

    states: Annotated[dict[str, Formula], Field(min_length=1, max_length=MOST_STATES)]
    rates: dict[str, Formula]
    output: Formula
    time: str = "t"
    start: float = 0.0  # the time at which `states` holds

    @model_validator(mode="after")
    def _a_rate_for_each_state(self) -> Self:
        for name in self.states:
            if name not in self.rates:
                raise ValueError(f"the state {name!r} has no rate")
        for name in self.rates:
            if name not in self.states:
                raise ValueError(f"{name!r} has a rate, but no initial value in `states`")
        return self


class FitModel(Section):
    shorthand = str

    expression: str | None = None
    python: str | Callable[..., Any] | None = None
    ode: Ode | None = None
    cantera: CanteraModel | None = None
    surrogate: bool | None = None

    @property
    def formulas(self) -> list[str]:
        """Those in which the inputs appear by name."""
        if self.ode:
            ode = self.ode
            return [ode.time, *ode.states.values(), *ode.rates.values(), ode.output]
        return [self.expression] if self.expression else []

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, str) or callable(given):
            given = {"python" if callable(given) else "expression": given}
        model = validate(given)
        if sum(map(bool, (model.expression, model.ode, model.python, model.cantera))) != 1:
            raise ValueError(
                "give a formula, {ode: {...}}, {python: 'file.py:function'} or {cantera: {...}}"
            )
        if model.surrogate is not None and not model.python:
            raise ValueError("`surrogate` is a choice for Python functions only")
        return model

    def describe(self) -> str:
        if self.python:
            name = (
                self.python
                if isinstance(self.python, str)
                else getattr(self.python, "__name__", "")
            )
            return f"the Python function {name}".strip()
        if self.cantera:
            return f"a Cantera model on {self.cantera.mechanism}"
        return self.expression or "a system of differential equations"
