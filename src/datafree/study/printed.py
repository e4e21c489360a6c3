"""Numbers, their bars and their coverages, as papers print them."""

import math
import re
from dataclasses import dataclass, field
from decimal import Decimal
from reprlib import repr as brief
from statistics import NormalDist
from typing import Any, NamedTuple

from datafree.support.errors import InputError

MINUS_SIGNS = str.maketrans(dict.fromkeys("−–‐‑‒－", "-"))
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")

# 12, 1.5 and .5
_DIGITS = r"(?:\d+(?:\.\d*)?|\.\d+)"
# -1.5e-4
_PLAIN = re.compile(rf"[-+]?{_DIGITS}(?:[eE][-+]?\d+)?")
# The power after a 10: `^-4`, `**(3)` and `⁻⁴`.
_RAISED = r"\s*(?:\^|\*\*)\s*[({]?\s*([-+]?\d+)\s*[)}]?|([⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+|-[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
# A PDF drops the raising too, so that 1.5 × 10¹⁴ arrives as `1.5 × 1014`.
_TIMES_POWER = re.compile(
    rf"([-+]?{_DIGITS})\s*(?:[xX×*·⋅∙]\s*10(?:{_RAISED})|[xX×·⋅∙]\s*10(\s?[-+]\s?\d+|[1-9]\d?))"
)
# 10^-4
_POWER_ALONE = re.compile(rf"([-+]?)10(?:{_RAISED})")
# 1.5D-04
_FORTRAN = re.compile(rf"([-+]?{_DIGITS})[dD]([-+]?\d+)")
_PLUS_MINUS = re.compile(r"^\s*(±|\+/?[-−–])")


def plain_number(text: str) -> str | None:
    """Respell a printed number as Python writes it, with the same digits. None if it is not one."""
    if _PLAIN.fullmatch(text):
        return text
    text = re.sub(r"^([-+])\s+", r"\1", text.strip().translate(MINUS_SIGNS))
    if match := _TIMES_POWER.fullmatch(text) or _FORTRAN.fullmatch(text):
        digits = match[1]
    elif match := _POWER_ALONE.fullmatch(text):
        digits = f"{match[1]}1"
    else:
        return text if _PLAIN.fullmatch(text) else None
    power = next(group for group in match.groups()[1:] if group)
    return f"{digits}e{''.join(power.translate(SUPERSCRIPTS).split())}"


def without_plus_minus(text: str) -> str:
    """A bar's size, from `±2.70` or `+/- 2.70`."""
    return _PLUS_MINUS.sub("", text).strip()


@dataclass(frozen=True)
class Printed:
    """A number that is good to its last digit: the truth lies within `value` ± `rounding`."""

    value: float
    rounding: float = 0.0
    # Written like 1.0e2, for which anything below 99.5 would have been written like 9.9e1.
    starts_a_decade: bool = field(default=False, compare=False)
    # A Python float or an unformatted cell, which cannot show the zeros that were typed at its end.
    hides_zeros: bool = field(default=False, compare=False)

    @property
    def rounding_below(self) -> float:
        """How far below `value` the truth may lie: less than `rounding` for one like 1.0e2."""
        return self.rounding / 10 if self.starts_a_decade else self.rounding

    @classmethod
    def parse(cls, text: Any) -> "Printed":
        """Read a number with the rounding that its digits imply, or `between 1.2 and 1.4`."""
        if isinstance(text, Printed):
            return text
        if limits := re.fullmatch(r"between (\S+) and (\S+)", str(text)):
            return cls.between(*sorted(cls.parse(limit).value for limit in limits.groups()))
        plain = plain_number(str(text).replace("_", ""))
        if plain is None:
            raise ValueError(f"{brief(text)} is not a number")
        value, digits = float(plain), re.split("[eE]", plain)
        if math.isinf(value) or (len(digits) == 2 and abs(float(digits[1])) > 307):
            raise ValueError(f"{brief(text)} is too large or too small to compute with")
        last_digit = int(Decimal(plain).as_tuple().exponent)
        starts_a_decade = len(digits) == 2 and float(digits[0]) == 1
        return cls(value, float(f"5e{last_digit - 1}"), starts_a_decade, isinstance(text, float))

    @classmethod
    def between(cls, low: float, high: float) -> "Printed":
        """A number that is known only to lie between `low` and `high`."""
        return cls((low + high) / 2, (high - low) / 2)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the most that the true number can be."""
        return self.value - self.rounding, self.value + self.rounding

    @property
    def log_ends(self) -> tuple[float, float]:
        """The least and the most that the number's logarithm can be. Both stay finite at zero."""
        low, high = (math.log(max(end, 1e-300)) for end in self.ends)
        return low, high

    @property
    def size_ends(self) -> tuple[float, float]:
        """The least and the most that the number's absolute value can be."""
        return max(abs(self.value) - self.rounding, 0.0), abs(self.value) + self.rounding

    @classmethod
    def parse_bar(cls, text: Any) -> "Printed":
        """Read a number that may keep its ± sign."""
        return cls.parse(without_plus_minus(text) if isinstance(text, str) else text)


class PValue(NamedTuple):
    """A p value, as all that it may stand for: `0.03` is 0.025 to 0.035, and `<0.001` a bound."""

    least: float
    most: float

    @classmethod
    def parse(cls, text: Any) -> "PValue":
        """Read a p value like `0.03`, `<0.001` or `> 0.5`."""
        if isinstance(text, PValue):
            return text
        sign, digits = re.findall(r"^\s*([<≤>≥]?)=?\s*(.*)", str(text), re.DOTALL)[0]
        number = Printed.parse(digits)
        if not 0 <= number.value <= 1 or (sign and number.value in (0, 1)):
            raise ValueError(f"{brief(text)} is not a p value, like 0.03 or <0.001")
        if sign:
            return cls(0.0, number.value) if sign in "<≤" else cls(number.value, 1.0)
        return cls(max(number.value - number.rounding_below, 0.0), min(number.ends[1], 1.0))


@dataclass(frozen=True)
class Coverage:
    """What a ± covers: a probability, or a number of standard deviations."""

    probability: float  # for a number of sigmas, that of a normal distribution
    sigmas: float | None = None

    @classmethod
    def parse(cls, text: Any) -> "Coverage":
        """Read a coverage like `0.95`, `95%` or `2 sigma`."""
        if isinstance(text, Coverage):
            return text
        match = re.fullmatch(
            r"(\d*\.?\d+)\s*-?(%|sigmas?|σ|sd)?", without_plus_minus(str(text)).lower()
        )
        if match:
            number, unit = float(match[1]), match[2]
            if unit not in (None, "%") and 0 < number <= 6:
                return cls(2 * NormalDist().cdf(number) - 1, number)
            probability = number / 100 if unit == "%" else number
            if unit in (None, "%") and 0.1 <= probability < 1:
                return cls(probability)
        raise ValueError(f"{brief(text)} is not a coverage; write it like 0.95, 95% or 2 sigma")

    @classmethod
    def of_option(cls, text: str) -> "Coverage":
        """Read the option `--coverage`, or raise an `InputError` that names it."""
        try:
            return cls.parse(text)
        except ValueError as error:
            raise InputError.at("", "--coverage", error) from None

    @classmethod
    def in_header(cls, note: str) -> "Coverage | None":
        """The coverage that follows a bar's name in a header, such as `2σ`, `sd` or `95% CI`.

        None if the `note` is anything else, such as a unit.
        """
        if re.fullmatch(r"(?i)±?\s*(σ|sigma|s\.?d\.?|std|s\.?e\.?|sem)", note):
            return cls.parse("1 sigma")
        stated = re.fullmatch(
            r"(?i)±?\s*([1-5]\s*-?(?:σ|sigma|sd)|[1-9]\d(?:\.\d+)?\s*%)(\s*CI)?", note
        )
        return cls.parse(stated[1]) if stated else None

    def is_like(self, other: "Coverage") -> bool:
        """Whether two coverages are nearly equal, so that 2 sigma and 95% count as the same."""
        return abs(math.log((1 - self.probability) / (1 - other.probability))) < 0.11

    def multiplier(self, degrees_of_freedom: float = math.inf) -> float:
        """How many standard errors a bar of this coverage is. A probability uses Student's t."""
        from scipy.special import stdtrit

        return self.sigmas or float(stdtrit(degrees_of_freedom, 0.5 + self.probability / 2))


# -2.88(90), 1.23(4)e-5 and 12.3(1.5)
_CONCISE = re.compile(r"(?P<value>[^()]+?)(?P<gap>\s*)\((?P<bar>\d+(\.\d+)?)\)\s*(?P<power>[^()]*)")
# -2.88 ± 0.90 and (5.50 ± 0.07)e-4
_WITH_BAR = r"(?P<value>[^()±]+?)\s*(±|\+/?[-−])\s*(?P<bar>[^()±]+?)"
_BRACKETED = re.compile(rf"\(\s*{_WITH_BAR}\s*\)\s*(?P<power>[^()]*)")
_BARE = re.compile(_WITH_BAR)
_UNSIGNED = rf"({_DIGITS}(?:[eE][-+]?\d+)?)"
# `2.57 (1.14-5.81)` and `2.57 [1.14 to 5.81]`
_RATIO = re.compile(rf"{_UNSIGNED}\s*[(\[]\s*{_UNSIGNED}\s*(?:[-−–—,;]|to)\s*{_UNSIGNED}\s*[)\]]")


def is_percentage(text: Any) -> bool:
    return isinstance(text, str) and text.strip().endswith("%")


def percentage_of(value: Printed, percentage: str) -> Printed:
    """The size of a bar that is given as a percentage of `value`, such as `26%`.

    It inherits the value's rounding as well as its own.
    """
    percent = Printed.parse(percentage.strip().removesuffix("%"))
    size = abs(value.value)
    rounding = percent.rounding * size + percent.value * value.rounding
    return Printed(percent.value * size / 100, rounding / 100)


def split_value(text: Any) -> dict[str, Any]:
    """Split a value written with its bar, like `-2.88(90)` or `5.5 ± 0.1`, into a study's keys.

    They are `value`, and `standard_error` or `plus_minus` if there is a bar.
    """
    if not isinstance(text, str):
        return {"value": text}
    if match := _CONCISE.fullmatch(text.strip()):
        value = Printed.parse(match["value"] + match["power"])
        if "." in match["bar"]:
            return {"value": value, "standard_error": match["bar"] + match["power"]}
        bar = Printed(2 * value.rounding * int(match["bar"]), value.rounding)
        if match["gap"] and not match["power"] and bar.value != int(match["bar"]):
            raise ValueError(
                f"{text.strip()!r} is ambiguous: a regression table means ±{match['bar']}, and the"
                f" concise notation ±{bar.value:g}; give `value` and `standard_error` apart"
            )
        return {"value": value, "standard_error": bar}
    if match := _BRACKETED.fullmatch(text.strip()) or _BARE.fullmatch(text.strip()):
        power = match.groupdict().get("power", "")
        bar_text = match["bar"] if is_percentage(match["bar"]) else match["bar"] + power
        return {"value": match["value"] + power, "plus_minus": bar_text}
    return {"value": text}


def split_ratio(text: Any) -> tuple[Any, list[str] | None]:
    """A ratio, and the ends of the interval that may follow it, as in `2.57 (1.14-5.81)`."""
    match = _RATIO.fullmatch(text.strip()) if isinstance(text, str) else None
    return (match[1], [match[2], match[3]]) if match else (text, None)
