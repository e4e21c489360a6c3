"""The `model` key of a study file."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, GetJsonSchemaHandler, TypeAdapter, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from datafree.study.documents import Section, as_list

MOST_STATES = 30
MOST_DOSES = 1000

# In a dict, a formula that is just a number may be given as one.
Formula = Annotated[
    str, BeforeValidator(lambda given: repr(given) if isinstance(given, int | float) else given)
]


class Dose(Section):
    """An amount that is added to a state at each of some times."""

    state: str
    amount: Formula
    times: Annotated[list[Formula], BeforeValidator(as_list), Field(min_length=1)]
    duration: Formula = "0"  # of an infusion at a constant rate
    lag: Formula = "0"


class Ode(Section):
    """Differential equations in one of the inputs."""

    states: Annotated[dict[str, Formula], Field(min_length=1, max_length=MOST_STATES)]
    rates: dict[str, Formula]
    output: Formula
    time: str = "t"
    start: float = 0.0  # the time at which `states` holds
    doses: Annotated[list[Dose], BeforeValidator(as_list)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _a_rate_for_each_state(self) -> Self:
        """Check that `states` and `rates` name the same states."""
        for name in self.states:
            if name not in self.rates:
                raise ValueError(f"the state {name!r} has no rate")
        for name in self.rates:
            if name not in self.states:
                raise ValueError(f"{name!r} has a rate, but no initial value in `states`")
        return self

    @model_validator(mode="after")
    def _doses_go_to_states(self) -> Self:
        """Check that each dose goes to a known state, and that there are not too many."""
        for dose in self.doses:
            if dose.state not in self.states:
                known = ", ".join(self.states)
                raise ValueError(f"`doses` names {dose.state!r}, but the states are {known}")
        if sum(len(dose.times) for dose in self.doses) > MOST_DOSES:
            raise ValueError(f"`doses` may have {MOST_DOSES} times in all")
        return self


class SuppliedModel(Section):
    """The keys and checks of a kind of model that another package supplies."""

    # `module:function`, which makes the `Model` from the study and its `Arguments`.
    builder: ClassVar[str]

    @abstractmethod
    def describe(self) -> str:
        """A phrase that names the model in a report, like "a Cantera model on gri30.yaml"."""

    @property
    def units(self) -> dict[str, str]:
        """The units of the inputs and y, where the model fixes them. Tables must agree."""
        return {}


@dataclass(frozen=True)
class SuppliedBy:
    """An annotation for a key of `model` whose class another package supplies.

    That class is imported only for a study that has the key.
    """

    name: str  # `module:class` of a `SuppliedModel`

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validate)

    def __get_pydantic_json_schema__(
        self, _: Any, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return handler(TypeAdapter(resolve_name(self.name)).core_schema)

    def _validate(self, given: Any) -> SuppliedModel:
        """Import the class that this annotation names, and validate a study's model with it."""
        return resolve_name(self.name).model_validate(given)


class FitModel(Section):
    """The model that was fitted: a formula, ODEs, a Python function or a Cantera simulation."""

    shorthand = str | list[str]  # `study.experiments` expands a list of outcomes

    expression: str | None = None
    python: str | Callable[..., Any] | None = None
    ode: Ode | None = None
    cantera: Annotated[SuppliedModel, SuppliedBy("datafree.kinetics.keys:CanteraModel")] | None = (
        None
    )
    surrogate: bool | None = None

    @property
    def supplied(self) -> SuppliedModel | None:
        """The keys of the model, if it is of a kind that another package supplies."""
        return next((given for _, given in self if isinstance(given, SuppliedModel)), None)

    @property
    def key(self) -> str:
        """The key that a message about the model names: `model`, or one like `model.cantera`."""
        supplied = (f"model.{key}" for key, given in self if isinstance(given, SuppliedModel))
        return next(supplied, "model")

    @property
    def units(self) -> dict[str, str]:
        """The units of the inputs and y, where the model fixes them."""
        return self.supplied.units if self.supplied else {}

    @property
    def formulas(self) -> list[str]:
        """The text of all the model's formulas, in which the inputs appear by name."""
        if self.ode:
            ode = self.ode
            doses = (text for d in ode.doses for text in (d.amount, d.duration, d.lag, *d.times))
            return [ode.time, *ode.states.values(), *ode.rates.values(), ode.output, *doses]
        return [self.expression] if self.expression else []

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        """Accept a bare formula or function, and check that just one kind of model is given."""
        if isinstance(given, str) or callable(given):
            given = {"python" if callable(given) else "expression": given}
        model = validate(given)
        if sum(map(bool, (model.expression, model.ode, model.python, model.supplied))) != 1:
            raise ValueError(
                "give a formula, {ode: {...}}, {python: 'file.py:function'} or {cantera: {...}}"
            )
        if model.surrogate is not None and not model.python:
            raise ValueError("`surrogate` is a choice for Python functions only")
        return model

    def describe(self) -> str:
        """A phrase that names the model in a report, or else its formula."""
        if function := self.python:
            name = function if isinstance(function, str) else getattr(function, "__name__", "")
            return f"the Python function {name}".strip()
        if self.supplied:
            return self.supplied.describe()
        return self.expression or "a system of differential equations"
