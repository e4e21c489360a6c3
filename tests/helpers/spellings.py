"""Numbers, and the ways in which people and PDFs write them."""

from decimal import Decimal

from hypothesis import strategies as st

NUMBERS_AS_PRINTED = st.builds(
    lambda digits, power: Decimal(digits).scaleb(power),
    st.integers(-99_999, 99_999),
    st.integers(-9, 9),
)
POWERS = [
    "",
    "e{}",
    "E{:+03d}",
    "D{:+d}",
    "×10^{}",
    " x 10^({})",
    "*10**{}",
    " · 10{:+d}",
    "raised",
]
STYLES = st.tuples(st.sampled_from("-−–"), st.sampled_from(POWERS))


def spelt(number, minus, power):
    if not power:
        return f"{number:f}".replace("-", minus)
    digits, exponent = f"{number:e}".split("e")
    if power == "raised":
        power = "×10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return (digits + power.format(int(exponent))).replace("-", minus)
