import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

from datafree.models.expression import parse, real_symbols
from datafree.models.formula import compile_formula

X, PARAMETERS = real_symbols("x", 1)[0], real_symbols("p", 6)
NAMES = dict(zip(("x", "E", "N", "S", "beta", "gamma", "lambda"), (X, *PARAMETERS), strict=True))


def test_values_and_slopes_match_numpy():
    text = "E * x^N + S * erf(beta * x) / sqrt(x) + log10(gamma + x) * exp(-abs(lambda) / x) + 1e-2"

    def plain(x, e, n, s, beta, gamma, rate):
        return (
            e * x**n
            + s * erf(beta * x) / np.sqrt(x)
            + np.log10(gamma + x) * np.exp(-abs(rate) / x)
            + 1e-2
        )

    model = compile_formula(parse(text, NAMES), 1, PARAMETERS)
    x, theta = np.linspace(0.5, 3, 7)[:, None], np.random.default_rng(0).uniform(0.5, 2, (6, 37))
    assert model.values(x, theta) == pytest.approx(plain(x, *theta), rel=1e-13)
    steps = 1e-6 * np.eye(6)
    slopes = (plain(x, *(theta[:, :1] + steps)) - plain(x, *(theta[:, :1] - steps))) / 2e-6
    assert model.gradient(x, theta[:, 0])[:, 1:] == pytest.approx(slopes, abs=1e-7)


def test_a_formula_pasted_from_a_paper_reads_alike():
    assert parse("E\u00a0×\u00a0exp[–N·x]\n − S", NAMES) == parse("E * exp(-N * x) - S", NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "x.real",
        "open('f')",
        "x if E else N",
        "[x for x in E]",
        "9**9**9**9",
        "2 x",
    ],
)
def test_code_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        parse(text, NAMES)


@given(st.text("xEN 0129.e+-*/^()[],'_%", max_size=14))
def test_any_text_is_a_formula_or_a_value_error(text):
    try:
        formula = parse(text, NAMES)
    except ValueError as error:
        assert str(error)
    else:
        assert formula.free_symbols <= set(NAMES.values())
