"""One real run of each command, on the example with a few awkward rows added."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.constants import R

from datafree import infer_rates, propagate
from datafree.cli import main
from datafree.support.files import read_json

EXAMPLE = Path(__file__).parents[3] / "examples" / "rates"
AWKWARD_ROWS = (
    "=1+1,1e13,,2.00,1/s,0,200,5.00,kJ/mol,700,1000,<b>\n"
    "<b>,many,,2,1/s,0,200,5,kJ/mol,700,1000,\n"
    "huge,1e13,,2,1/s,0,200,5e-300,kJ/mol,700,1000,\n"
)


def datafree(*arguments):
    command = [sys.executable, "-m", "datafree", *map(str, arguments), "--cores", "1"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.fixture(scope="module")
def rates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two words")
    (folder / "fits.csv").write_text((EXAMPLE / "methane.csv").read_text() + AWKWARD_ROWS)
    datafree("rates", folder / "fits.csv", "--coverage", "2 sigma", "--out", folder / "rates")
    return folder / "rates"


@pytest.fixture(scope="module")
def delays(rates):
    conditions = (EXAMPLE / "ignition.yaml").read_text().replace("1000, 1200, 1400, 1600", "1400")
    (rates.parent / "ignition.yaml").write_text(conditions + "samples: 20\n")
    datafree("propagate", rates, rates.parent / "ignition.yaml", "--out", rates.parent / "delays")
    return rates.parent / "delays"


def test_each_row_has_its_own_status_in_order(rates):
    table = pd.read_csv(rates / "rates.csv")
    assert list(table.row) == list(range(2, 15))
    assert list(table.status[-4:]) == ["inconsistent", "consistent", "invalid", "invalid"]
    assert table.reason[11] == "row 13, column 'A': 'many' is not a number"
    solved = table.status.isin(["consistent", "scale_error"])
    assert table.corr_lnA_Ea.notna().equals(solved)
    # A posterior's sd is a few percent above the standard error, since the noise is uncertain too.
    assert (2 * table.sd_Ea / table.Ea_error)[solved].between(1.0, 1.2).all()
    assert (table.largest_miss[solved].abs() < 0.1).all()


def test_the_exports_agree(rates):
    covariance = pd.read_csv(rates / "covariances.csv", index_col="row").loc[3]
    factors = pd.read_csv(rates / "uncertainty_factors.csv", index_col="row").loc[3]
    x = 1e3 / (R * factors["T"].to_numpy())
    variance = covariance.var_lnA - 2 * x * covariance.cov_lnA_Ea + x**2 * covariance.var_Ea
    widening = read_json(rates / "rates.json")["rows"][1]["joint"]["widening"]
    assert list(factors.factor_joint) == pytest.approx(np.exp(2 * np.sqrt(variance) / widening))
    assert list(factors.k) == pytest.approx(5.73e13 * np.exp(-34.372 * x))


def test_names_stay_text(rates, delays):
    for table in (rates / "rates.csv", rates / "covariances.csv", delays / "matches.csv"):
        assert "'=1+1" in set(pd.read_csv(table).reaction)
    for folder in (rates, delays):
        page = (folder / "report.html").read_text()
        assert "&lt;b&gt;" in page
        assert "<b>" not in page


def test_the_band_holds_the_published_fits_delay(delays):
    results = read_json(delays / "delays.json")
    (state,) = results["states"]
    assert [used["row"] for used in results["used"]] == [2, 3, 4, 5, 6, 7, 8, 9]
    assert state["joint"]["low"] < state["fits_only"]["low"] < state["published"]
    assert state["published"] < state["fits_only"]["high"] < state["joint"]["high"]
    assert state["joint"]["first_order_sd_ln"] < state["independent"]["first_order_sd_ln"]


def test_snakemake_and_python_give_the_same_files(tmp_path):
    rows = [
        "H + O2 = O + OH,1.04e14,1.20,cm3/mol/s,7700,265,K,1100,2000,",
        "H2 + O = H + OH,,,,,,,,,2",
    ]
    table, conditions = tmp_path / "fits.csv", tmp_path / "h2.yaml"
    header = "reaction,A,A_factor,A_units,Ea,Ea_error,Ea_units,T_min,T_max,k_factor"
    table.write_text("\n".join([header, *rows]))
    keys = {"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:97", "samples": 20}
    keys |= {"reactor": "constant_volume", "ignition": {"peak": "OH"}}
    keys |= {"temperatures": 1200, "pressures": "1 atm"}
    conditions.write_text(json.dumps(keys))
    datafree("rates", table, "--coverage", "95%", "--out", tmp_path / "r", "--profile", "local")
    datafree("propagate", tmp_path / "r", conditions, "--out", tmp_path / "d", "--profile", "local")

    inferred = infer_rates(table, "95%")
    inferred.save(tmp_path / "python r")
    propagated = propagate(inferred, keys)
    propagated.save(tmp_path / "python d")
    assert list(inferred.table.status) == ["consistent", "evaluated"]
    (state,) = read_json(tmp_path / "d" / "delays.json")["states"]
    assert propagated.bands.joint_low[0] == state["joint"]["low"]
    for folder in "rd":
        for path in (tmp_path / folder).glob("*.csv"):
            assert path.read_text() == (tmp_path / f"python {folder}" / path.name).read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fits.csv", [], "never guessed"),
        ("fits.csv", ["--coverage", "2"], "--coverage: '2' is not a coverage"),
        ("rates.csv", ["--coverage", "95%"], "would replace"),
    ],
)
def test_bad_input_stops_before_anything_is_written(tmp_path, capsys, name, options, message):
    (tmp_path / name).write_text((EXAMPLE / "methane.csv").read_text())
    assert main(["rates", str(tmp_path / name), *options, "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [name]
