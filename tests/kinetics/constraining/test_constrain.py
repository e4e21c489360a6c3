"""`datafree constrain`, on three rates of Cantera's hydrogen mechanism."""

import json
from itertools import product
from pathlib import Path

import cantera as ct
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import RegularGridInterpolator

import datafree
from datafree.cli import main
from datafree.kinetics.constraining.calibration_problem import SimulationRequest
from datafree.kinetics.constraining.report import figures, panels_of
from datafree.kinetics.constraining.results import Constrained
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.measurements.error_model import ERRORS
from datafree.kinetics.propagation.discrepancy import PRIOR
from datafree.plotting.style_context import drawing
from datafree.reproductions.hydrogen.constrained import recover

FACTORS = {"H + O2 <=> O + OH": 2.0, "H2 + O <=> H + OH": 3.0, "H + O2 + AR <=> HO2 + AR": 3.0}
SDS = np.log([*FACTORS.values()]) / 2
KEYS = {"mechanism": "h2o2.yaml", "other_reactions": "fixed"}
MIXTURE = "H2: 0.1, O2: 0.05, AR: 0.85"
AIR = {"mechanism": "h2o2.yaml", "mixture": "H2: 2, O2: 1, N2: 3.76", "samples": 20}
AIR |= {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
AIR |= {"temperatures": 1300, "pressures": "1 atm"}
SHOTS = [
    ("a", 1100, 1),
    ("a", 1300, 1),
    ("a", 1500, 1),
    ("b", 1120, 9),
    ("b", 1200, 9),
    ("b", 1350, 9),
]
GAS = ct.Solution("h2o2.yaml")
# Two delays of OH*, which the targets file called OH, as version 0.3.0 stored their result.
STORED = Path(__file__).with_name("release")


def ln_delays(ln_factors):
    """By Cantera alone: the time to a rise of 200 K."""
    for equation, ln_factor in zip(FACTORS, ln_factors, strict=True):
        GAS.set_multiplier(np.exp(ln_factor), GAS.reaction_equations().index(equation))
    for _, kelvin, bar in SHOTS:
        GAS.TPX = kelvin, 1e5 * bar, MIXTURE
        network, steps = ct.ReactorNet([ct.IdealGasReactor(GAS, clone=False)]), [(kelvin, 0.0)]
        network.rtol = 1e-6
        while kelvin + 200 > GAS.T:
            time = network.step()
            steps.append((GAS.T, time))
        yield np.log(np.interp(kelvin + 200, *np.transpose(steps[-2:])))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constrain")
    factors = pd.Series(FACTORS, name="k_factor").rename_axis("reaction")
    factors.to_csv(folder / "factors.csv")
    datafree.infer_rates(folder / "factors.csv", "2 sigma").save(folder / "rates")
    return folder


@pytest.fixture(scope="module")
def table():
    delays = np.exp(np.add([*ln_delays([0.3, -0.3, 0.5])], [0.1, 0.05, 0.1, -0.1, 0.0, -0.05]))
    table = pd.DataFrame(SHOTS, columns=["source", "T", "pressure (bar)"])
    return table.assign(mixture=MIXTURE, ignition="temperature_rise: 200", **{"delay (s)": delays})


def constrain(folder, table, rates=None, name="delays.csv"):
    table.to_csv(folder / name, index=False)
    targets = KEYS | {"measurements": str(folder / name)}
    return datafree.constrain(rates or folder / "rates", targets, cores=1)


@pytest.fixture(scope="module")
def result(folder, table):
    return constrain(folder, table)


def ln_rates(result):
    rates = result.rates.loc[[*FACTORS]]
    return np.log(rates.factor).to_numpy(), rates.posterior_sd.to_numpy()


def test_it_agrees_with_metropolis_on_the_whole_model(result, table):
    """That samples every effect and size, and the discrepancy, on a spline through plain
    Cantera's delays.

    One shot lies at the explosion limit, so the spline is finest across the ratio that sets it.
    """
    rng, coarse = np.random.default_rng(0), np.linspace(-3, 3, 4)
    grid = SDS[0] * coarse, SDS[1] * coarse, np.linspace(-1.2, 1.2, 13)
    nodes = np.reshape([[*ln_delays([a, b, a + c])] for a, b, c in product(*grid)], (4, 4, 13, 6))
    spline = RegularGridInterpolator(grid, nodes, "cubic", bounds_error=False, fill_value=None)
    warming = result.task.values["advance_round_1"].first.temperature_slopes
    centre = np.array([*ln_delays([0, 0, 0])])
    slopes = np.transpose([np.subtract([*ln_delays(0.02 * e)], centre) for e in np.eye(3)])
    units = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    root = np.linalg.cholesky(np.exp((units @ units.T - 1) / PRIOR.length**2) + 1e-9 * np.eye(6))
    lab, coldness = np.repeat([0, 1], 3), 1 / table["T"].to_numpy().reshape(2, 3)
    tilt, measured = stats.zscore(coldness, axis=1).ravel(), np.log(table["delay (s)"].to_numpy())

    def student(x):
        return -(ERRORS.dof + 1) / 2 * np.log1p(x**2 / ERRORS.dof).sum(axis=1)

    def discrepancy(x):
        is_there = x[:, [11]] < stats.norm.ppf(PRIOR.probability)
        return is_there * PRIOR.median * np.exp(PRIOR.sd_ln * x[:, [12]]) * (x[:, 13:19] @ root.T)

    def predicted(x):
        return spline(SDS * x[:, :3] - [0, 0, SDS[0]] * x[:, :1]) + discrepancy(x)

    def log_density(x):
        _, shared, logs, _, effects = np.split(x, [3, 5, 11, 19], axis=1)
        late = np.log1p(-ERRORS.heating / 2 * warming * np.exp(centre + discrepancy(x)))
        sizes = ERRORS.medians["ignition_delay"] * np.exp(ERRORS.sd_ln * logs)
        source, series, slope = (sizes[:, [k]] * effects[:, 2 * k + lab] for k in range(3))
        source += late * sizes[:, [3]] * (effects[:, 6 + lab] + effects[:, 8 + lab])
        source += shared[:, [0]] * late + shared[:, [1]] * (late - 1 + np.exp(-late))
        sds = np.hypot(sizes[:, [4]], sizes[:, [5]] * warming)
        misses = (measured - predicted(x) - source - series - slope * tilt) / sds
        is_allowed = (ERRORS.sd_ln * logs < np.log(ERRORS.largest)).all(axis=1)
        normal = np.where(is_allowed, -(x[:, :19] ** 2).sum(axis=1) / 2, -1e9)
        return normal + student(effects) + student(misses) - np.log(sds).sum(axis=1)

    x = 0.3 * rng.standard_normal((600, 29))
    for _ in range(1600):
        trial = x + 0.4 * (rng.permutation(x) - rng.permutation(x)) * rng.random((600, 1))
        accepted = log_density(trial) - log_density(x) > -rng.exponential(size=600)
        x[accepted] = trial[accepted]
    mean, sd = ln_rates(result)
    assert result.verdict == "consistent"
    assert (mean - SDS * x[:, :3].mean(axis=0)) / sd == pytest.approx(0, abs=0.25)
    assert sd == pytest.approx(SDS * x[:, :3].std(axis=0), rel=0.15)
    assert result["discrepancy"]["probability"] == pytest.approx(
        discrepancy(x).any(axis=1).mean(), abs=0.06
    )
    bands = pd.DataFrame(row for each in result["series"] for row in each["comparisons"])
    values = predicted(x)
    assert [*(np.log(bands.posterior) - values.mean(axis=0)) / values.std(axis=0)] == pytest.approx(
        [0] * 6, abs=0.25
    )
    # These bands are to first order, which is on the wide side at the explosion limit.
    wider = bands.posterior_sd.to_numpy() / values.std(axis=0)
    assert wider[:3] == pytest.approx(1, rel=0.15)
    assert wider.min() > 0.85


def test_units_order_and_two_instalments_change_nothing(result, folder, table):
    other = table[::-1].rename(columns={"delay (s)": "delay (ms)"})
    other["delay (ms)"] *= 1000
    constrain(folder, other[:3], name="first.csv").save(folder / "first")
    again = constrain(folder, other[3:], folder / "first", "second.csv")
    (mean, sd), (own_mean, own_sd) = ln_rates(result), ln_rates(again)
    assert (own_mean - mean) / sd == pytest.approx(0, abs=0.15)
    assert own_sd == pytest.approx(sd, rel=0.1)


def test_a_slip_of_units_gets_no_posterior(folder, table):
    slipped = constrain(folder, table.rename(columns={"delay (s)": "delay (ms)"}))
    assert slipped.verdict == "inconsistent"
    assert "Check their units" in slipped["reasons"][0]
    assert slipped.rates.empty
    with pytest.raises(datafree.InputError, match="inconsistent"):
        datafree.propagate(slipped, AIR)


def test_one_source_in_other_units_is_no_discrepancy(result, folder, table):
    slipped = table[:3].assign(source="c", T=table["T"] + 20)
    slipped["delay (s)"] *= 1000
    found = constrain(folder, pd.concat([table, slipped]))
    (mean, sd), (own_mean, _) = ln_rates(result), ln_rates(found)
    assert found["discrepancy"]["probability"] < PRIOR.probability
    assert (own_mean - mean) / sd == pytest.approx(0, abs=0.5)
    assert "The values of c are" in found["notes"][0]
    assert f"Note from constrain: {found['notes'][0]}" in repr(datafree.propagate(found, AIR))


def test_a_folder_without_a_discrepancy_opens_whole_and_keeps_its_band():
    stored = json.loads((STORED / "constraint.json").read_text())
    opened = Constrained(**stored).model_dump(mode="json")
    opened["series"] = Constrained(**stored).model_dump(mode="json", exclude_unset=True)["series"]
    assert {key: opened[key] for key in stored} == stored
    found = datafree.propagate(STORED, AIR, cores=1)
    band = found.delays.states[0].joint
    assert (band.low, band.high) == pytest.approx((19.36e-6, 33.51e-6), rel=0.005)
    assert "no allowance for a wrong mechanism" in found["notes"][0]
    assert found["notes"][1:] == stored["notes"]


def test_names_of_species_are_inherited_and_may_be_added(table, tmp_path):
    def points(table, **keys):
        table.to_csv(tmp_path / "more.csv", index=False)
        keys |= {"mechanism": "h2o2.yaml", "measurements": str(tmp_path / "more.csv")}
        return len(read_problem(STORED, keys).points)

    table = table[3:].assign(ignition="steepest: OH*")
    assert points(table) == 5
    table["mixture"] = MIXTURE.replace("AR", "Argon")
    assert points(table, species={"Argon": "AR"}) == 5
    conditions = {"mechanism": "h2o2.yaml", "measurements": str(tmp_path / "more.csv")}
    found = datafree.propagate(STORED, conditions | {"species": {"Argon": "AR"}, "samples": 20})
    assert len(found["states"]) == 3
    with pytest.raises(datafree.InputError, match=r"species.OH\*: .* constrained with OH"):
        points(table, species={"OH*": "H"})


def test_long_names_leave_the_figures_their_room(result):
    record = result.record.model_copy(deep=True)
    record.rates[0].reaction = "H2 + O2 => " + "0.123456 H2O + " * 9 + "OH (efficiency of AR)"
    record.sources[0].source = "x" * 200
    with drawing():
        drawn = figures(record, panels_of(record))
        for name in ("rates", "sources"):
            drawn[name].draw_without_rendering()
            assert drawn[name].axes[0].get_position().width > 0.45
    label = drawn["rates"].axes[0].get_yticklabels()[0].get_text()
    assert label.startswith("H2 + O2 =>") and label.endswith("(efficiency of AR)")


def test_the_command_gives_the_numbers_of_the_call(result, folder, table, capsys):
    cold = table[:1].assign(T=300, source="<b>cold</b>", **{"pressure_rise (1/s)": 1e-12})
    pd.concat([table, cold]).to_csv(folder / "delays.csv", index=False)
    (folder / "targets.yaml").write_text(json.dumps(KEYS | {"measurements": "delays.csv"}))
    arguments = [folder / "rates", folder / "targets.yaml", "--out", folder / "out", "--cores", 1]
    assert main(["constrain", *map(str, arguments)]) == 0
    assert "Left out: 1 × the mixture never ignites" in capsys.readouterr().out
    assert "<b>cold" not in (folder / "out" / "report.html").read_text()
    stored, own = (datafree.propagate(each, AIR).bands for each in (folder / "out", result))
    assert stored.joint_sd_ln[0] < 0.7 * stored.prior_sd_ln[0]
    assert stored.joint_median[0] == pytest.approx(own.joint_median[0], rel=0.03)


def test_bands_hold_simulated_truths(folder):
    rates, misses = datafree.infer_rates(folder / "factors.csv", "2 sigma"), []
    for seed in range(3):
        _, delays, truths = recover(rates, AIR, folder / "simulated.csv", seed)
        band, prior = delays.states[0].joint, delays.states[0].prior
        assert band.sd_ln < 0.7 * prior.sd_ln
        misses.append(np.log(truths[0] / band.median) / band.sd_ln)
    assert np.sum(np.square(misses)) < stats.chi2.ppf(0.99, 3)


def test_long_delays_that_every_facility_shortens_do_not_move_the_rates(folder):
    """The rates are the mechanism's own, and each tube has an unstated pressure rise."""
    rows = [
        [f"lab {k}", kelvin + 3 * k, 2 + k, MIXTURE, "temperature_rise: 200", 1.0]
        for k in range(6)
        for kelvin in (900, 930, 960, 1150, 1300)
    ]
    columns = ["source", "T", "pressure (bar)", "mixture", "ignition", "delay (s)"]
    table = pd.DataFrame(rows, columns=columns).assign(**{"pressure_rise (%/ms)": 3})
    table.to_csv(folder / "rising.csv", index=False)
    problem = read_problem(folder / "rates", KEYS | {"measurements": str(folder / "rising.csv")})
    rising = problem.simulate(SimulationRequest(np.zeros((1, 3))), 0, 1)
    table["delay (s)"] = np.exp(rising.ln_values[:, 0])
    result = constrain(folder, table[columns])
    mean, sd = ln_rates(result)
    assert mean / sd == pytest.approx(0, abs=2)
    assert not result["discrepancy"]["reported"]
    assert all(bands.holds(bands.prior) for _, bands in result.record.compared)
