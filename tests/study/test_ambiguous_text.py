"""Text that could mean two things is refused, and no hint leads to another quantity."""

import pytest

from datafree import InputError
from datafree.study.documents import Section, check
from datafree.study.printed import Printed, split_value


class Keys(Section):
    value: float = 0
    mean: float = 0
    sd: float = 0
    r_squared: float = 0
    residual_sd: float = 0
    standard_error: float = 0


def refusal(key):
    with pytest.raises(InputError, match="unknown key") as refused:
        check(Keys, {key: 1}, "study")
    return str(refused.value)


@pytest.mark.parametrize(
    "key",
    [
        *("p_value", "pvalue", "t-value", "median", "se", "residual_ss", "residual_df"),
        *("chi_squared", "X_squared", "adjusted_r_squared", "standard_deviation"),
    ],
)
def test_another_quantity_gets_no_hint(key):
    assert "did you mean" not in refusal(key)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("vlaue", "value"),
        ("means", "mean"),
        ("SD", "sd"),
        ("R-squared", "r_squared"),
        ("standard_eror", "standard_error"),
        ("standardError", "standard_error"),
    ],
)
def test_a_misspelling_gets_a_hint(key, meant):
    assert f"did you mean {meant!r}?" in refusal(key)


@pytest.mark.parametrize("text", ["50.2 (7)", "-0.31\u00a0(12)", "1.23e-5 (4)"])
def test_a_whole_number_after_a_space_is_ambiguous(text):
    with pytest.raises(ValueError, match="ambiguous"):
        split_value(text)


@pytest.mark.parametrize(
    ("text", "bar"), [("50.2(7)", 0.7), ("50.2 (0.7)", 0.7), ("502 (7)", 7), ("1.2 (4)e3", 400)]
)
def test_brackets_with_one_meaning_are_read(text, bar):
    read = split_value(text)["standard_error"]
    assert (Printed.parse(read) if isinstance(read, str) else read).value == pytest.approx(bar)
