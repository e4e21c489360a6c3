"""The key `groups`: how the points of a mixed model or of a matched study were grouped."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from datafree.study.documents import Section
from datafree.study.inputs import MOST_POINTS, Count
from datafree.study.parameters import Number
from datafree.study.printed import Printed
from datafree.support.errors import InputError

MOST_RANDOM_EFFECTS = 10
# Under `random`, this names the intercept of a fit whose model does not show one.
INTERCEPT = "intercept"
OTHER_DEPENDENCE = (
    "Crossed or nested groups, GEE, and robust or clustered errors have a covariance that no"
    " printed number recovers. A mixed model with one grouping factor, or a fit to matched sets,"
    " takes the key `groups`. For any other, use the same paper's model-based errors if it has"
    " them, or ask its authors for the covariance"
)

CorrelatedPair = tuple[str, str, Number]


def check_pairs(key: str, pairs: Sequence[CorrelatedPair], names: Collection[str], of: str) -> None:
    """Check that each correlation under `key` is within ±1, and of a new pair of the `names`.

    `of` says what each name should be, as in "a fitted parameter".
    """
    seen = set()
    for index, (first, second, number) in enumerate(pairs):
        if unknown := {first, second}.difference(names):
            raise InputError.at("", f"{key}.{index}", f"{min(unknown)!r} is not {of}")
        if first == second or frozenset((first, second)) in seen:
            raise InputError.at("", f"{key}.{index}", f"repeats {first} and {second}")
        if abs(number.value) > 1:
            raise InputError.at("", f"{key}.{index}", f"{number.value:g} is not within ±1")
        seen.add(frozenset((first, second)))


def _not_negative(sd: Printed) -> Printed:
    """Check a random effect's sd, which a fit may estimate at zero."""
    if sd.value < 0:
        raise ValueError(f"an sd cannot be negative, as {sd.value:g} is")
    return sd


Label = Annotated[str, BeforeValidator(str)]
RandomSd = Annotated[Number, AfterValidator(_not_negative)]


class GroupsSpec(Section):
    """One grouping factor, such as the patient or the school, and what varies between groups."""

    count: Count | None = None
    # The sd of each parameter that varies from group to group.
    random: Annotated[dict[str, RandomSd], Field(max_length=MOST_RANDOM_EFFECTS)] = Field(
        default={}
    )
    correlations: list[CorrelatedPair] = Field(default=[])  # between those parameters
    matched: bool = False  # whether the groups are the matched sets of a conditional logistic fit
    # The group of each point, in the order of the inputs' `values`.
    values: Annotated[list[Label], Field(min_length=2, max_length=MOST_POINTS)] | None = None

    @property
    def number(self) -> int | None:
        """The number of groups, from their `count` or their `values`; None if neither is given."""
        return len(set(self.values)) if self.values else self.count

    @model_validator(mode="wrap")
    @classmethod
    def _one_factor(cls, given: Any, validate: Any) -> Any:
        """Refuse a list of grouping factors, or a mapping from their names to their keys."""
        is_by_name = isinstance(given, dict) and len(given) > 1
        is_by_name = is_by_name and not given.keys() & cls.model_fields.keys()
        has_counts = isinstance(given, dict) and isinstance(given.get("count"), list | dict)
        if is_by_name or has_counts or (isinstance(given, list) and len(given) > 1):
            raise ValueError(f"several grouping factors are not supported. {OTHER_DEPENDENCE}")
        return validate(given)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        """Check that the keys describe either random effects or matched sets, and one count."""
        if self.matched and self.random:
            raise ValueError("matched sets have no `random` effects; give one of the two")
        if self.values and self.count not in (None, self.number):
            raise ValueError(f"count: is {self.count}, but `values` has {self.number}")
        check_pairs("correlations", self.correlations, self.random, "listed under `random`")
        return self
