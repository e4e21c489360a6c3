import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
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


@given(st.text("xEN 0129.e+-*/^()<>[],'_%", max_size=14))
def test_any_text_is_a_formula_or_a_value_error(text):
    try:
        formula = parse(text, NAMES)
    except ValueError as error:
        assert str(error)
    else:
        assert formula.free_symbols <= set(NAMES.values())


def compiled(text):
    return compile_formula(parse(text, NAMES), 1, PARAMETERS[:2])


@pytest.mark.parametrize("a", [0.05, 0.9, 7.0, 300.0, 1e5])
def test_the_incomplete_gamma_functions_and_their_slopes_match_mpmath(a):
    x = np.r_[special.gammaincinv(a, [1e-9, 0.3]), special.gammainccinv(a, [0.2, 1e-30])]
    lower, upper = (
        compiled(f"{name}(E, N*x)").gradient(np.r_[x, 0][:, None], np.array([a, 1]))
        for name in ("gammainc", "gammaincc")
    )
    assert (lower[-1].tolist(), upper[-1].tolist()) == ([0, 0, 0], [1, 0, 0])
    with mpmath.workdps(80):
        a, h = mpmath.mpf(a), mpmath.mpf(10) ** -20
        for at, low, up in zip(map(mpmath.mpf, x), lower, upper, strict=False):
            p, in_a, in_x = (
                mpmath.exp(b * mpmath.log(y) - y - mpmath.loggamma(b + 1))
                * mpmath.hyp1f1(1, b + 1, y, maxterms=10**6)
                for b, y in ((a, at), (a + h, at), (a, at * (1 + h)))
            )
            slopes = np.array([in_a - p, in_x - p], float) / float(h)
            assert [low[0], up[0]] == pytest.approx([float(p), float(1 - p)], rel=1e-12, abs=0)
            assert [*low[1:], *-up[1:]] == pytest.approx([*slopes, *slopes], rel=1e-9, abs=0)


def test_gamma_matches_scipy_and_a_ratio_of_two_does_not_overflow():
    x = np.array([-2.5, 0.01, 1.0, 6.3, 400])
    model = compiled("gamma(E*x + 1) / gamma(E*x) + lgamma(N*x) + gamma(3)")
    exact = np.column_stack([x + special.gammaln(x) + 2, x, x * special.digamma(x)])
    gradient = model.gradient(x[:, None], np.ones(2))
    assert gradient[:-1] == pytest.approx(exact[:-1], rel=1e-12)
    assert gradient[-1] == pytest.approx(exact[-1], rel=1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(E*x, N, 7) + max(x - N, 0)^0.5", [[0, 0, 0], [2, 1, 0], [4, 0, 0.5]]),
        ("(x > E)*sqrt(x - N) + N*(0 < x ≤ 1) + sign(x)", [[0, 0, 0], [4, 0, 1], [2, 0, -0.5]]),
    ],
)
def test_switches_have_the_value_and_slopes_of_the_side_that_holds(text, expected):
    gradient = compiled(text).gradient(np.array([[0.0], [1], [4]]), np.array([2.0, 3]))
    assert gradient == pytest.approx(np.array(expected))


@pytest.mark.parametrize("text", ["max(x)", "gammainc(x)", "exp(1,5*x)"])
def test_a_wrong_number_of_arguments_is_named(text):
    with pytest.raises(ValueError, match=r"takes .* argument"):
        parse(text, NAMES)
