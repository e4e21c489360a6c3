import cantera as ct
import numpy as np
import pandas as pd
import pytest

from datafree import propagate
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.propagation.api import propagation_task
from datafree.kinetics.propagation.published import COVARIANCE_COLUMNS
from datafree.support.errors import InputError

CONDITIONS = {
    **{"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"},
    **{"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"},
    "samples": 20,
}
FIRST, SECOND = "H + O2 <=> O + OH", "H2 + O <=> H + OH"


def test_each_mixture_has_the_band_of_a_run_of_its_own(request_with):
    ratios = {"fuel": "H2", "oxidiser": {"O2": 1, "AR": 7}, "equivalence_ratios": [0.5, 1]}
    run = request_with({}, mixture=None, mixtures=ratios).run(1)
    listed = request_with({}, mixture=None, mixtures=["H2:1, O2:1, AR:7", "H2:2, O2:1, AR:7"])
    alone = request_with({}).run(1).bands
    assert run.bands.equivalence_ratio.tolist() == [0.5, 1]
    assert run.bands.joint_high[1] == pytest.approx(alone.joint_high[0], rel=1e-3)
    assert run.bands.joint_low.tolist() == pytest.approx(listed.run(1).bands.joint_low, rel=1e-3)
    assert run.plot().axes[0].get_xlabel() == "equivalence ratio"
    with pytest.raises(InputError, match="no figure 'parity', only band"):
        run.plot("parity")


def test_measurements_have_bands_at_their_own_conditions(request_with, tmp_path):
    own = {"mixture": "H2: 1, O2: 1, AR: 20", "temperatures": 1300, "pressures": "2 bar"}
    (state,) = request_with({}, ignition={"peak": "OH"}, **own).run(1)["states"]
    point = {"source": "A", "series": "a", "T": 1300, "pressure (bar)": 2, "ignition": "peak: OH"}
    rows = [
        point | {"mixture": mixture, "delay (us)": 1e6 * state["published"] * factor}
        for mixture, factor in [(own["mixture"], 1), (own["mixture"], 9), ("CH4: 1, O2: 2", 1)]
    ]
    pd.DataFrame(rows).to_csv(path := tmp_path / "delays.csv", index=False)
    unset = dict.fromkeys([*own, "reactor", "ignition"])
    run = request_with({}, measurements=str(path), **unset).run(1)
    assert run.bands.joint_low[0] == pytest.approx(state["joint"]["low"], rel=1e-3)
    assert "1 of 2 measurements (50%)" in repr(run)
    assert ["CH4" in each["reason"] for each in run["left_out"]] == [True]
    assert run.plot().axes[0].get_ylabel() == "ignition delay (µs)"
    assert run.plot("parity").axes[0].get_ylabel() == "measured"


def test_a_written_covariance_is_read_back(request_with, tmp_path):
    limit = {"reaction": "2 OH (+M) <=> H2O2 (+M)", "k_factor": 3, "applies_to": "k0"}
    rows = {}, limit, {"reaction": SECOND, "k_factor": 1}
    first = request_with(*rows).run(1)
    first.save(tmp_path)
    keys = {"covariance": str(tmp_path / "reaction_covariances.csv")}
    (before,), (after,) = first["states"], request_with(*rows[:2], **keys).run(1)["states"]
    assert after["published"] == pytest.approx(before["published"])
    assert after["joint"]["first_order_sd_ln"] == pytest.approx(
        before["joint"]["first_order_sd_ln"]
    )
    assert after["budget"]["evaluated"] == pytest.approx(1)


def published(folder, between, second=SECOND):
    pairs = (FIRST, FIRST, "0.0400"), (second, second, "0.0100"), (second, FIRST, between)
    rows = [["", one, "lnA", "", other, "lnA", value] for one, other, value in pairs]
    pd.DataFrame(rows, columns=COVARIANCE_COLUMNS).to_csv(folder / "matrix.csv", index=False)
    return CONDITIONS | {"covariance": str(folder / "matrix.csv"), "other_reactions": "fixed"}


def test_a_covariance_needs_no_rates_and_gives_what_canteras_multipliers_do(tmp_path):
    conditions = published(tmp_path, "-0.0150")
    plan = propagation_task(None, conditions).values["prepare_trials"]
    observable = set_up(plan.conditions, tmp_path)
    gas, slopes = observable.mechanism.gas, []
    for equation in (FIRST, SECOND):
        delays = []
        for multiplier in np.exp([0.05, -0.05, 0]):
            gas.set_multiplier(multiplier, gas.reaction_equations().index(equation))
            delays.append(observable.values(InitialState(1200, ct.one_atm))[0])
        slopes.append(np.log(delays[0] / delays[1]) / 0.1)
    expected = np.sqrt(np.array(slopes) @ [[0.04, -0.015], [-0.015, 0.01]] @ slopes)
    band = propagate(None, conditions, cores=1)["states"][0]["joint"]
    assert (band["sd_ln"], band["first_order_sd_ln"]) == pytest.approx((expected,) * 2, rel=0.03)


def test_a_covariance_may_be_indefinite_only_by_its_rounding(tmp_path):
    assert propagation_task(None, published(tmp_path, "0.0201"))
    with pytest.raises(InputError, match=r"matrix\.csv: is not positive semi-definite"):
        propagation_task(None, published(tmp_path, "0.0210"))
    with pytest.raises(InputError, match=r"row 3, column 'reaction_1': .* no species CH3, CH4"):
        propagation_task(None, published(tmp_path, "0.01", "CH4 + O <=> CH3 + OH"))
