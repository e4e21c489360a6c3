from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from datafree.kinetics.propagation.api import Propagation, propagation_task
from datafree.kinetics.rates.api import Rates
from datafree.kinetics.rates.columns import Cells, read_rates
from datafree.kinetics.rates.outcome import RecoveredFit
from datafree.kinetics.rates.table import read_entries
from datafree.kinetics.rates.uncertainty import ArrheniusFit

CONDITIONS = {
    **{"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"},
    **{"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"},
    "samples": 20,
}
FIT = {
    **{"reaction": "H + O2 <=> O + OH", "A": 1e14, "A_factor": 1.1, "A_units": "cm3/(mol s)"},
    **{"Ea": 7700, "Ea_error": 100, "Ea_units": "K", "T_min": 1000, "T_max": 2000},
}


def outcome_of(entry):
    """A fit gets the covariance of evenly spread points that gives its bar on Ea."""
    fit = entry.content
    assert not isinstance(fit, str), fit
    if not isinstance(fit, ArrheniusFit):
        return entry.outcome("evaluated", "")
    design = fit.gradients(fit.temperatures_k(33))[:, fit.fitted]
    covariance = np.zeros((3, 3))
    covariance[np.ix_(fit.fitted, fit.fitted)] = np.linalg.inv(design.T @ design)
    covariance *= fit.ea_bar.value**2 / covariance[2, 2]
    bars = np.sqrt(np.diag(covariance)).tolist()
    return entry.outcome(
        "consistent", "", RecoveredFit(fit, covariance.tolist(), bars, (0, 0), 0, 0)
    )


@pytest.fixture(scope="session")
def request_with(tmp_path_factory):
    """Each row changes `FIT`, unless it has a `k_factor`. Bars are one sigma."""

    def make(*rows, **keys):
        path = tmp_path_factory.mktemp("rates") / "fits.csv"
        cells = [row if "k_factor" in row else FIT | row for row in rows]
        pd.DataFrame(cells, dtype=str).to_csv(path, index=False)
        table = read_rates(path)
        outcomes = [outcome_of(entry) for entry in read_entries(table, "1 sigma", False)]
        task = propagation_task(Rates(Cells.of(table), outcomes, None), CONDITIONS | keys)
        return SimpleNamespace(
            plan=task.values["prepare_trials"], run=partial(Propagation.of, task)
        )

    return make
