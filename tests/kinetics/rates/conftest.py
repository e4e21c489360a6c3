import csv

import pytest

from datafree.kinetics.rates.columns import read_rates
from datafree.kinetics.rates.table import read_fit

ROW = {
    **{"reaction": "CH4 + H <=> CH3 + H2", "A": "1.000e14", "A_factor": "1.500"},
    **{"A_units": "cm3/(mol s)", "Ea": "6000", "Ea_error": "400.0", "Ea_units": "K"},
    **{"T_min": "700", "T_max": "1400"},
}


@pytest.fixture(scope="session")
def table_with(tmp_path_factory):
    """A table with a row for each dict of changes to a consistent fit."""

    def write(*changes):
        rows = [ROW | change for change in changes]
        path = tmp_path_factory.mktemp("rates") / "fits.csv"
        with path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, {name: None for row in rows for name in row})
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture(scope="session")
def fit_with(table_with):
    return lambda **cells: read_fit(read_rates(table_with(cells)).rows[0], "1 sigma", False)
