"""A formula has its value and its slopes wherever they have a finite limit."""

import mpmath
import numpy as np
import pytest

from datafree.models.callback import Arguments
from datafree.models.expression import parse, real_symbols
from datafree.models.formula import compile_formula, formula_model

SYMBOLS = dict(zip("xab", real_symbols("x", 1) + real_symbols("p", 2), strict=True))


def compiled(text):
    return compile_formula(parse(text, SYMBOLS), 1, [SYMBOLS["a"], SYMBOLS["b"]])


def in_many_digits(text, x, a, b):
    """The value and the slopes just beside the point, in arithmetic that cannot overflow."""

    def f(a, b):
        beside = mpmath.mpf(x) + (0 if x < 0 and "^17" in text else mpmath.mpf(10) ** -60)
        names = vars(mpmath) | {"x": beside, "a": a, "b": b, "abs": abs}
        return eval(text.replace("^", "**"), names)

    with mpmath.workdps(400):
        a, b, step = mpmath.mpf(a) + mpmath.mpf(10) ** -90, mpmath.mpf(b), mpmath.mpf(10) ** -120
        slopes = (f(a + step, b) - f(a, b)) / step, (f(a, b + step) - f(a, b)) / step
        return [float(number) for number in (f(a, b), *slopes)]


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("b + a/(1 + (x/a)^b)", [(0, 3, 1.3), (0, 3, -1.3)]),
        ("abs(a*x^b) + sqrt(a*a*x) + a*exp(-b/x)", [(0, 2, 0.7), (2, -2, 0.7)]),
        ("x^b/(a^b + x^b)", [(0, 3, 1.3), (0, 3, -1.3), (1e4, 3, 200)]),
        ("a/(1 + exp(-b*(x - 900))) + exp(900 - x - 895)", [(0, 10, 1), (899, 10, 1)]),
        ("a*exp(b*x)/(1 + exp(b*x)) + log(1 + exp(b*x))", [(1000, 2, 1), (400, 2, 1)]),
        ("a*(1 + exp(b*x))^(-0.002)", [(1000, 2, 1)]),
        ("a + b*x^17", [(-3, 1, 1e-8), (0, 1, 1)]),
        ("a*sin(b*x)/x + (1 - cos(b*x))/x^2", [(0, 2, 3)]),
        ("a*(1/tanh(b*x) - 1/(b*x))", [(0, 2, 3)]),
        ("0.01*a*(x + 55)/(1 - exp(-(x + 55)/b))", [(-55, 2, 10)]),
        ("(exp(-a*x) - exp(-b*x))/(b - a)", [(2, 0.5, 0.5)]),
        ("b*(1 + a*x)^(-1/a)", [(2, 0, 3)]),
        ("a*x*log(x) + x^b*log(x) + b", [(0, 2, 0.5)]),
    ],
)
def test_values_and_slopes_are_their_limits(text, points):
    model = compiled(text)
    for x, *theta in points:
        at, expected = np.array([[x], [x]], float), in_many_digits(text, x, *theta)
        nodes = np.tile(np.array(theta, float)[:, None], 9)
        assert model.values(at, nodes) == pytest.approx(expected[0], rel=1e-9, abs=1e-12)
        gradient = model.gradient(at, nodes[:, 0])[1]
        assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-12)


def test_an_input_may_raise_a_negative_base():
    x = np.array([[0.0], [1.0], [2.0], [3.0], [0.5]])
    with np.errstate(invalid="ignore"):
        expected = 2 * np.array([-0.5, 0.0]) ** x
    values = compiled("a*b^x").values(x, np.array([[2, 2], [-0.5, 0]]))
    assert values == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("text", ["a*log(x) - b*log(x)", "a*sin(x^b)/x^2 + x*log(x)"])
def test_no_number_is_made_up_where_there_is_no_limit(text):
    assert not np.isfinite(compiled(text).values(np.zeros((1, 1)), np.array([[2.0], [1.0]])))


def test_under_lognormal_noise_an_exponential_factor_cannot_underflow():
    names = Arguments(["x"], ["a", "b"], {}, np.zeros(2, bool), True, np.ones(2))
    model = formula_model("a*sqrt(x)*exp(-b/x)", names, ValueError)
    x, theta = np.array([[4.0], [1.0]]), np.array([[3.0, -3.0], [2000.0, 2000.0]])
    expected = np.array([[np.log(6) - 500, np.nan], [np.log(3) - 2000, np.nan]])
    assert model.values(x, theta) == pytest.approx(expected, nan_ok=True)


def test_sine_and_cosine_match_numpy():
    x = np.random.default_rng(0).standard_normal((2000, 1)) * np.logspace(-3, 5, 2000)[:, None]
    gradient = compiled("a*sin(x) + b*cos(x)").gradient(x, np.ones(2))
    assert gradient[:, 1:] == pytest.approx(np.hstack([np.sin(x), np.cos(x)]), rel=0, abs=4e-16)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 9 + "2*a*x" + ")^16" * 9, "nested powers"),
        ("exp(exp(exp(99.5)))*a", "not a finite real number"),
        ("exp(exp(exp(99.5 + x - x)))", "not a finite real number"),
        ("sin(" * 100 + "x" + ")" * 100, "nested 12 deep"),
        ("1/(a + " * 60 + "x" + ")" * 60, "nested 25 deep"),
        ("1e999*x", "not a finite real number"),
    ],
    ids=range(6),
)
def test_a_formula_past_a_limit_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text, SYMBOLS)
