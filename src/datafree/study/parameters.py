"""What a study file says of one parameter, or of a quantity that is derived from them."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from datafree.study.documents import Section
from datafree.study.printed import (
    Printed,
    PValue,
    is_percentage,
    percentage_of,
    split_ratio,
    split_value,
)
from datafree.study.priors import Gaussian, Prior, StatedCoverage
from datafree.study.profile_intervals import is_lopsided, wald_half_width
from datafree.support.errors import UnknownCoverageError

ABSOLUTE_BARS = ("standard_error", "plus_minus", "sd")
BARS = (*ABSOLUTE_BARS, "factor", "quantiles", "interval")
# Each of these gives a standard error, where no bar does. The first is the most precise.
TESTS = ("t", "z", "p_value")
COVERED = ("plus_minus", "factor", "interval")
# Under this key an experiment passes its own `coverage` to each entry.
USUAL_COVERAGE = object()
# An interval is symmetric if its halves differ by less than this fraction, beyond their rounding.
SYMMETRIC = 0.01
# An interval is at least this fraction of its printed width. If it were narrower, its ends would
# seldom have been rounded apart.
NARROWEST = 0.1


def _positive(bar: Printed) -> Printed:
    """Check that a bar is above zero."""
    if bar.value <= 0:
        raise ValueError(f"a bar must be positive, not {bar.value:g}")
    return bar


def _quantile_level(text: Any) -> float:
    """Read the level of a quantile, written like 0.05 or 5%."""
    word = str(text).strip()
    level = Printed.parse(word.removesuffix("%")).value / (100 if word.endswith("%") else 1)
    if not 0.001 <= level <= 0.999:
        raise ValueError(f"the level {text} is not between 0.001 and 0.999; write 0.05 or 5%")
    return level


def _bound(text: Any, absent: float) -> float:
    """Read one of a parameter's bounds, which may be `.inf`. A blank one is `absent`."""
    word = str(text).strip().lower()
    if word in ("", "~", "null", "none"):
        return absent
    return float(word.replace(".", "")) if word.endswith("inf") else Printed.parse(text).value


def _bounds(given: Any) -> tuple[float, float]:
    """Read a parameter's `[low, high]` bounds, and check their order."""
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("expected [low, high]; either may be .inf")
    low, high = _bound(given[0], -math.inf), _bound(given[1], math.inf)
    if not low < high:
        raise ValueError(f"the bounds are reversed: {low:g} is not below {high:g}")
    return low, high


Number = Annotated[Printed, PlainValidator(Printed.parse)]
Bar = Annotated[Printed, PlainValidator(Printed.parse_bar), AfterValidator(_positive)]


def _as_half_width(value: Printed, low: Printed, high: Printed) -> Printed | None:
    """The ± that the interval from `low` to `high` amounts to; None if it is not symmetric.

    It must be centred on `value`, to within rounding and a small tolerance. Ends that were printed
    as different numbers are not taken to coincide, however coarsely they were rounded.
    """
    half = Printed((high.value - low.value) / 2, (low.rounding + high.rounding) / 2)
    off_centre = abs(low.value + half.value - value.value)
    if off_centre > value.rounding + half.rounding + SYMMETRIC * half.value:
        return None
    return Printed(half.value, min(half.rounding, (1 - NARROWEST) * half.value))


def _factor_of(value: Printed, low: Printed, high: Printed) -> Printed | None:
    """The factor that an interval amounts to; None if it is not symmetric in the logarithm."""
    if min(value.value, low.value) <= 0:
        return None
    half = _as_half_width(*map(logarithm, (value, low, high)))
    return half and Printed(math.exp(half.value), math.exp(half.value) * half.rounding)


def _parse_interval(interval: Any) -> tuple[Printed, Printed]:
    if not isinstance(interval, list | tuple) or len(interval) != 2:
        raise ValueError("interval: expected [low, high]")
    return Printed.parse(interval[0]), Printed.parse(interval[1])


def _from_interval(
    value: Any, interval: Any, may_be_factor: bool
) -> dict[str, Printed | tuple[Printed, Printed]]:
    """Rewrite a published estimate's `interval` as the simplest kind of bar, as keys of a study.

    A symmetric interval becomes a ±. One that is symmetric in the logarithm becomes an uncertainty
    factor, if `may_be_factor`. Any other stays an interval.
    """
    low, high = _parse_interval(interval)
    middle = Printed((low.value + high.value) / 2, (low.rounding + high.rounding) / 2)
    centre = middle if value is None else Printed.parse(value)
    if not (low.value <= centre.value <= high.value and low.value < high.value):
        raise ValueError(f"interval: {low.value:g} to {high.value:g} does not hold the value")
    if half := _as_half_width(centre, low, high):
        return {"value": centre, "plus_minus": half}
    if may_be_factor and (factor := _factor_of(centre, low, high)):
        return {"factor": factor}
    return {"interval": (low, high)}


def as_factor(entry: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """Rewrite a parameter's `interval` as a `factor`, and say whether it had no other reading.

    If so its keys are left as they are, since they are read so already. Raises a ValueError if the
    interval is not symmetric in the logarithm.
    """
    if "factor" in entry:
        return entry, True
    numbers = Printed.parse(entry["value"]), *_parse_interval(entry["interval"])
    if not (factor := _factor_of(*numbers)):
        raise ValueError("the interval is not a factor")
    if not _as_half_width(*numbers):
        return entry, True
    others = {key: given for key, given in entry.items() if key != "interval"}
    return others | {"factor": "between {:.8g} and {:.8g}".format(*factor.ends)}, False


def _from_ratio(given: dict[str, Any]) -> dict[str, Any]:
    """Rewrite an estimate's `ratio` and interval as the `value` and ± of the ratio's logarithm.

    Each of the three numbers limits the others' rounding. An interval that is not symmetric in the
    logarithm is taken for a profile likelihood's.
    """
    keys = dict(given)
    text, interval = split_ratio(keys.pop("ratio"))
    excluded = ["value", "plus_minus", "factor", "sd", "quantiles"]
    for key in [*excluded, "interval"] if interval else excluded:
        if keys.get(key):
            raise ValueError(f"has both ratio and {key}; give one")
    ratio = Printed.parse(text)
    interval = interval or keys.pop("interval", None)
    if ratio.value <= 0:
        raise ValueError(f"ratio: must be positive, not {ratio.value:g}")
    keys["value"] = replace(logarithm(ratio), hides_zeros=ratio.hides_zeros)
    if not interval:
        return keys
    first, last = _parse_interval(interval)
    if not 0 <= first.value <= ratio.value <= last.value:
        raise ValueError(f"interval: {first.value:g} to {last.value:g} does not hold the ratio")
    centre, low, high = ratio.log_ends, first.log_ends, last.log_ends
    least = max(centre[0] - low[1], high[0] - centre[1], (high[0] - low[1]) / 2, 0.0)
    most = min(centre[1] - low[0], high[1] - centre[0], (high[1] - low[0]) / 2)
    if least < most:
        middle = max(centre[0], (low[0] + high[0]) / 2), min(centre[1], (low[1] + high[1]) / 2)
        return keys | {
            "value": Printed.between(*middle),
            "plus_minus": Printed.between(least, most),
        }
    if is_lopsided(centre, low, high):
        raise ValueError(
            f"interval: {first.value:g} to {last.value:g} is too lopsided for the ratio"
        )
    return keys | {"plus_minus": wald_half_width(centre, low, high)}


def logarithm(number: Printed) -> Printed:
    """The logarithm of a printed number, with its rounding to first order."""
    return Printed(math.log(number.value), number.rounding / number.value)


def with_usual_coverage(entry: Any, coverage: Any) -> dict[Any, Any]:
    """One estimate's keys, with a coverage added as the default for any interval among them."""
    keys = entry if isinstance(entry, dict) else {"value": entry}
    return keys | {USUAL_COVERAGE: coverage}


class EstimateSpec(Section):
    """A published value, with its bar in any one form."""

    value: Number | None = None
    standard_error: Bar | None = None
    plus_minus: Bar | None = None
    factor: Bar | None = None
    interval: tuple[Number, Number] | None = None  # only if it is skewed; see `_from_interval`
    ratio: Annotated[str, BeforeValidator(str)] | None = None  # read into `value`, as its logarithm
    t: Number | None = None
    z: Number | None = None
    p_value: Annotated[PValue, PlainValidator(PValue.parse, float | str)] | None = None
    coverage: StatedCoverage | None = None
    sd: Bar | None = None
    quantiles: dict[Annotated[float, BeforeValidator(_quantile_level)], Number] = Field(default={})

    _was_percentage: bool = PrivateAttr(False)
    _is_positive: bool = PrivateAttr(False)

    @model_validator(mode="wrap")
    @classmethod
    def _notations(cls, given: Any, validate: Any) -> Any:
        """Expand notations like `-2.88(90)`, a ratio or a percentage bar, and then validate."""
        if isinstance(given, str | int | float):
            given = {"value": given}
        if not isinstance(given, dict):
            return validate(given)
        ratio = given.get("ratio")
        given = _from_ratio(given) | {"ratio": ratio} if ratio else dict(given)
        usual_coverage = given.pop(USUAL_COVERAGE, None)
        if (crude := given.get("crude")) and (coverage := given.get("coverage") or usual_coverage):
            given["crude"] = with_usual_coverage(crude, coverage)
        written = split_value(given.get("value"))
        stated = [key for key in BARS if given.get(key)]
        stated += [key for key in BARS if key in written]
        if len(stated) > 1 and stated != ["sd", "quantiles"]:
            raise ValueError(f"has both {stated[0]} and {stated[1]}; give one")
        keys = given | written
        if keys.get("interval"):
            keys |= _from_interval(keys["value"], keys.pop("interval"), not ratio)
        if usual_coverage and any(keys.get(key) for key in COVERED):
            keys["coverage"] = keys.get("coverage") or usual_coverage
        relative = [key for key in ABSOLUTE_BARS if is_percentage(keys.get(key))]
        for key in relative:
            if keys["value"] is None:
                raise ValueError(f"{key}: a percentage needs a value")
            keys[key] = percentage_of(Printed.parse(keys["value"]), keys[key])
        estimate = validate(keys)
        estimate._was_percentage = bool(relative)
        return estimate

    @property
    def has_percentage_bar(self) -> bool:
        return self._was_percentage

    @property
    def is_logarithmic(self) -> bool:
        """Whether the published quantity is sampled as its logarithm.

        It is if its bar is an uncertainty factor, or if its model needs it to be positive.
        """
        return bool(self.factor) or self._is_positive

    def as_positive(self) -> Self:
        """A copy that is sampled as its logarithm, since its model needs it to be above zero."""
        entry = self.model_copy()
        entry._is_positive = True
        return entry

    @property
    def bars(self) -> list[str]:
        """The names of the keys that give this estimate's bar; or else its tests, such as `t`."""
        bars = [name for name in BARS if getattr(self, name)]
        return bars or [name for name in TESTS if getattr(self, name)]

    @property
    def absolute_bars(self) -> list[Printed]:
        """The bars that were printed in the value's own unit."""
        bars = (getattr(self, name) for name in ABSOLUTE_BARS)
        return [bar for bar in bars if bar and not self.has_percentage_bar]

    @property
    def is_located(self) -> bool:
        """Whether a value was published, or quantiles that say where the quantity lies."""
        return bool(self.value or len(self.quantiles) > 1 or 0.5 in self.quantiles)

    @model_validator(mode="after")
    def _check_bars(self) -> Self:
        """Check that the bar has the value and the coverage that its form needs."""
        covered = [key for key in COVERED if getattr(self, key)]
        if covered and not self.coverage:
            raise UnknownCoverageError(
                f"{covered[0]} needs a coverage (0.95, 95% or 2 sigma), which is never guessed"
            )
        if self.coverage and not covered:
            raise ValueError("a coverage goes only with plus_minus, factor or interval")
        if self.factor and self.factor.value <= 1:
            raise ValueError(f"a factor must be above 1, not {self.factor.value:g}")
        if self.bars and not self.is_located:
            raise ValueError("needs a value")
        if self.factor and self.value and self.value.value <= 0:
            raise ValueError("a factor needs a positive value")
        return self

    @model_validator(mode="after")
    def _check_quantiles(self) -> Self:
        """Check that the quantiles rise with their levels, and a lone one suits the value."""
        ordered = sorted(self.quantiles.items())
        for (level, low), (next_level, high) in pairwise(ordered):
            if low.value >= high.value:
                raise ValueError(
                    f"the quantiles are out of order: {low.value:g} at {level:g} is not below"
                    f" {high.value:g} at {next_level:g}"
                )
        if self.value and len(ordered) == 1:
            level, number = ordered[0]
            if level != 0.5 and (level - 0.5) * (number.value - self.value.value) <= 0:
                raise ValueError(f"the quantile at {level:g} is out of order with the value")
        return self


class Derived(EstimateSpec):
    """A function of the parameters that was published beside them, such as a half-life."""

    formula: Annotated[str, BeforeValidator(str)]

    @model_validator(mode="after")
    def _is_located(self) -> Self:
        """Check that a derived quantity has a value, or quantiles that say where it lies."""
        if not self.is_located:
            raise ValueError("needs a value")
        return self


class PriorKnowledge(Section):
    """What is known of a parameter from elsewhere."""

    prior: Prior | None = None
    bounds: Annotated[
        tuple[float, float], PlainValidator(_bounds, tuple[str | None, str | None])
    ] = (-math.inf, math.inf)


def _flag_or_name(given: Any) -> bool | str:
    """Read the key `borrowed`: true, false, or the name of the experiment that lent the value."""
    if isinstance(given, dict | list):
        raise ValueError("expected `true`, or the name of an experiment")
    word = str(given).strip()
    return {"true": True, "yes": True, "false": False, "no": False}.get(word.lower(), word)


class Parameter(PriorKnowledge, EstimateSpec):
    """One parameter of an experiment's model: what was published of it, and its role in the fit."""

    shorthand = float  # a value, with or without its bar: -2.88(90)

    conditional: bool = False
    fixed: bool = False
    borrowed: Annotated[bool | str, BeforeValidator(_flag_or_name)] = False
    guess: float | None = None
    crude: EstimateSpec | None = None  # its estimate with its term alone in the model

    @property
    def is_fitted(self) -> bool:
        return not (self.fixed or self.borrowed)

    @property
    def lender(self) -> str | None:
        """The name of the experiment from which the value was borrowed, if the study gives one."""
        return self.borrowed if isinstance(self.borrowed, str) else None

    @property
    def gaussian(self) -> Gaussian | None:
        """The normal density that the value and its symmetric bar describe, if it has one."""
        sigmas = self.coverage.multiplier() if self.coverage else 1.0
        if self.factor:
            return Gaussian(math.log(self.start), math.log(self.factor.value) / sigmas, True)
        bar = self.standard_error or self.plus_minus or self.sd
        return Gaussian(self.start, bar.value / sigmas) if bar else None

    @property
    def start(self) -> float:
        """The parameter's published value, or else the mean of its quantiles, or else its guess."""
        if self.value:
            return self.value.value
        if self.quantiles:
            return sum(number.value for number in self.quantiles.values()) / len(self.quantiles)
        assert self.guess is not None
        return self.guess

    @model_validator(mode="after")
    def _check_role(self) -> Self:
        """Check that the keys suit a fitted, fixed or borrowed parameter, within its bounds."""
        if self.conditional and not self.bars:
            raise ValueError("is conditional but has no bar")
        if self.fixed and (self.borrowed or self.prior):
            raise ValueError("a fixed parameter is a constant; for an uncertain one say `borrowed`")
        if self.borrowed and not self.value:
            raise ValueError("is borrowed, so it needs the `value` at which the authors held it")
        if self.borrowed and (self.quantiles or self.interval or self.conditional):
            raise ValueError("a borrowed parameter's bar is an sd, a plus_minus or a factor")
        if self.fixed and (self.bars or not self.value):
            raise ValueError("a fixed parameter has a value and no bar")
        if self.crude and not self.crude.value:
            raise ValueError("crude: needs a `value` or a `ratio`")
        if not self.is_located and self.guess is None:
            raise ValueError("needs a value, or a guess")
        least, most = self.bounds
        # A fit may end on a bound, but a posterior's quantile cannot.
        outside = [q.value for q in self.quantiles.values() if not least < q.value < most]
        if not least <= self.start <= most:
            outside.append(self.start)
        if outside:
            raise ValueError(f"{outside[0]:g} is not inside the bounds [{least:g}, {most:g}]")
        return self
