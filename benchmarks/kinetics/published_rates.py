"""The statuses of published Arrhenius fits, beside those that a closed form gives.

DATA holds `rates/published_arrhenius.csv`, whose bars are read as 2 σ. The bar of Ea/R over that of
ln A is a temperature, which must lie inside the fit's range. A row is *settled* if the closed form
says the same at both ends of its bars' rounding.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
from scipy.constants import R

import datafree
from benchmarks import command


def bars(table: pd.DataFrame, side: int = 0) -> pd.DataFrame:
    """The bars on ln A and Ea as printed, or at the low (−1) or high (1) end of their digits."""

    def moved(column: str, direction: int) -> pd.Series:
        texts = table[column].dropna()
        digit = texts.map(lambda text: 10.0 ** Decimal(text).as_tuple().exponent)
        return (texts.astype(float) + direction * digit / 2).reindex(table.index)

    ln_a = np.log(moved("A_factor", side)).fillna(moved("A_error", side) / moved("A", -side))
    # A bar on Ea that is a whole percentage of it may have been rounded to that.
    percent, printed = table.Ea.astype(float).abs() / 100, moved("Ea_error", 0)
    is_whole = ((printed / percent).round() * percent / printed - 1).abs() < 0.005
    reach = np.maximum((moved("Ea_error", side) - printed).abs(), is_whole * percent / 2)
    return pd.DataFrame({"lnA": ln_a, "Ea": printed + side * reach})


def closed_form(table: pd.DataFrame, side: int = 0) -> pd.Series:
    ratio_k = bars(table, side).Ea * 1e3 / R / bars(table, -side).lnA
    outside = [ratio_k < table.T_min.astype(float), ratio_k > table.T_max.astype(float)]
    return pd.Series(np.select(outside, ["scale_error", "inconsistent"], "consistent"))


if __name__ == "__main__":
    path = command.data_folder(__doc__) / "rates" / "published_arrhenius.csv"
    table = pd.read_csv(path, dtype=str)
    statuses = pd.Series(
        [row.status for row in datafree.infer_rates(path, "2 sigma", cores=1).rows]
    )
    print(
        pd.crosstab(closed_form(table), statuses, rownames=["closed form"], colnames=["datafree"])
    )
    settled = closed_form(table, -1) == closed_form(table, 1)
    agree = (closed_form(table) == statuses)[settled]
    print(f"Of {len(agree)} settled rows, {agree.sum()} agree.")
