"""A value and its bar in one piece of text, and bars that are given relative to the value."""

import re
from typing import Any

from datafree.study.printed import Printed

# -2.88(90), 1.23(4)e-5 and 12.3(1.5)
_CONCISE = re.compile(r"(?P<value>[^()]+?)(?P<gap>\s*)\((?P<bar>\d+(\.\d+)?)\)\s*(?P<power>[^()]*)")
# -2.88 ± 0.90 and (5.50 ± 0.07)e-4
_PLUS_MINUS = r"(?P<value>[^()±]+?)\s*(±|\+/?[-−])\s*(?P<bar>[^()±]+?)"
_BRACKETED = re.compile(rf"\(\s*{_PLUS_MINUS}\s*\)\s*(?P<power>[^()]*)")
_BARE = re.compile(_PLUS_MINUS)


def is_percentage(text: Any) -> bool:
    return isinstance(text, str) and text.strip().endswith("%")


def share_of(value: Printed, percentage: str) -> Printed:
    """`26%` of the value. It inherits the value's rounding as well as its own."""
    share = Printed.parse(percentage.strip().removesuffix("%"))
    size = abs(value.value)
    rounding = share.rounding * size + share.value * value.rounding
    return Printed(share.value * size / 100, rounding / 100)


def split_value(text: Any) -> dict[str, Any]:
    """The keys that a `value` stands for: itself, and the bar that may be written in it."""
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
