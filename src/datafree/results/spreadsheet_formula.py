"""A typed formula, translated into the functions that both Excel and LibreOffice have."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from datafree.models.expression import parse

LONGEST_FORMULA = 6000  # characters: Excel takes 8,192, and a cell's address may outgrow its field

# A spreadsheet's incomplete gamma function can fail at a huge shape, which a generalised gamma has
# near Q = 0. There Wilson and Hilferty's (1931) normal approximation is right to seven decimals.
GAMMA_INC = (
    "IF({0}<100000,GAMMADIST({1},{0},1,TRUE),"
    "NORMSDIST(3*SQRT({0})*(POWER(({1})/({0}),1/3)-1+1/9/({0}))))"
)
SAME_NAME = ("exp", "erf", "erfc", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos")
# By the name of sympy's class. Each is a call or is in brackets, so precedence cannot differ.
FUNCTIONS = {name: f"{name.upper()}({{0}})" for name in (*SAME_NAME, "atan", "Abs")} | {
    "log": "LN({0})",
    "Pow": "POWER({0},{1})",  # In a spreadsheet, -x^2 is (-x)^2 and a^b^c is (a^b)^c.
    "Magnitude": "ABS({0})",
    "Greater": "MAX({0},{1})",
    "Positive": "IF({0}>0,1,0)",
    "NotNegative": "IF({0}>=0,1,0)",
    "Gated": "IF({0}=1,{1},0)",  # An error in the branch that is not taken does no harm.
    "Gamma": "_xlfn.GAMMA({0})",  # The file format's name for GAMMA
    "LGamma": "GAMMALN({0})",
    "GammaInc": GAMMA_INC,
    "GammaIncC": f"(1-{GAMMA_INC})",
}


class _Printer(StrPrinter):
    """A printer of sympy formulas in a spreadsheet's syntax."""

    def _print(self, node: Any, **options: Any) -> str:
        """Print a function or a power from `FUNCTIONS`, and leave arithmetic to sympy."""
        if node.is_NumberSymbol:
            return repr(float(node))
        if node.is_Atom or node.is_Add or node.is_Mul:
            text: str = super()._print(node, **options)
        elif pattern := FUNCTIONS.get(type(node).__name__):
            text = pattern.format(*map(self._print, node.args))
        else:
            raise ValueError(f"a spreadsheet lacks the function {type(node).__name__}")
        if len(text) > LONGEST_FORMULA:
            raise ValueError("the formula is too long for a spreadsheet's cell")
        return text


def spreadsheet_formula(text: str, cells: Mapping[str, str], fixed: Mapping[str, float]) -> str:
    """Translate a typed formula for a spreadsheet, or raise a ValueError that says why not.

    Args:
        text: The formula, as a study gives it.
        cells: What to write for each name that varies, such as a cell's address.
        fixed: The value of each other name.
    """
    symbols = {name: sympy.Symbol(cell, real=True) for name, cell in cells.items()}
    try:
        formula = parse(text, symbols | dict(fixed))
    except ValueError:  # A result records a Python function by its name.
        raise ValueError("the model is ODEs or a Python function, and not a formula") from None
    return str(_Printer({"full_prec": False}).doprint(formula)).replace(" ", "")
