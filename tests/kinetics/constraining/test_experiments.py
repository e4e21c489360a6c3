"""`constrain` with no table of rates, by machines and species; and the ranking of candidates."""

import cantera as ct
import numpy as np
import pandas as pd
import pytest

import datafree
from datafree.cli import main
from datafree.kinetics.constraining.targets import read_problem
from datafree.support.errors import InputError

KEYS = {"mechanism": "h2o2.yaml"}
DILUTE = "H2: 0.01, O2: 0.01, N2: 0.98"
HEADER = "source,T,pressure (bar),mixture,"
TUBE = f'{HEADER}ignition,delay (us)\nA,1100,2,"{DILUTE}",temperature_rise: 30,{{}}\n'
STIRRED = f"{HEADER}reactor,residence_time (s),species,mole_fraction (ppm)\n"
STIRRED += f'C,1000,1,"{DILUTE}",stirred,0.1,H2,700\nC,1100,1,"{DILUTE}",stirred,0.1,H2,160\n'
MACHINE = f"{HEADER}ignition,delay (ms),volume_history\n"
MACHINE += 'B,310,1,"H2: 12.5, O2: 6.25, N2: 17.5, AR: 63.75",steepest: pressure,3,history.csv\n'
HISTORY = "time (ms),volume\n0,10\n20,3.5\n28,1.15\n30,1\n60,1.1\n"
NEARBY = KEYS | {"mixture": DILUTE, "reactor": "constant_volume", "temperatures": 1150}
NEARBY |= {"pressures": "2 bar", "ignition": {"temperature_rise": 30}}


def written(folder, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    return [str(folder / f"{name}.csv") for name in tables]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The folder of the command, for a shock tube, a machine and a stirred reactor."""
    folder = tmp_path_factory.mktemp("mixed")
    written(folder, tube=TUBE.format(700), machine=MACHINE, stirred=STIRRED, history=HISTORY)
    targets = folder / "targets.yaml"
    targets.write_text("mechanism: h2o2.yaml\nmeasurements: [tube.csv, machine.csv, stirred.csv]")
    assert main(["constrain", str(targets), "--out", str(folder / "out"), "--cores", "1"]) == 0
    return folder


def test_the_optimised_mechanism_gives_the_reported_values_in_plain_cantera(mixed):
    points = pd.read_csv(mixed / "out/comparisons.csv").set_index("source")
    assert points.optimised.tolist() == pytest.approx(points.posterior / points.discrepancy_factor)
    assert (abs(np.log(points.optimised / points.prior)) > 0.05).any()
    gas = ct.Solution(mixed / "out/optimised.yaml")
    assert gas.transport_model == "mixture-averaged"

    gas.TPX = 1100, 2e5, DILUTE
    network, steps = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), []
    while gas.T < 1130:
        time_s = network.step()
        steps.append((gas.T, time_s))
    assert np.interp(1130, *np.transpose(steps[-2:])) == pytest.approx(points.optimised["A"], 2e-3)

    gas.TPX = 1000, 1e5, DILUTE
    supply = ct.Reservoir(gas, clone=True)
    reactor = ct.IdealGasConstPressureReactor(gas, energy="off", clone=True)
    for ends in ((supply, reactor), (reactor, supply)):
        ct.MassFlowController(*ends, mdot=reactor.mass / 0.1)
    ct.ReactorNet([reactor]).advance(3.0)
    assert reactor.phase["H2"].X[0] == pytest.approx(points.optimised["C"].iloc[0], rel=2e-3)


def test_a_stored_history_is_simulated_again_without_its_file(mixed, tmp_path):
    targets = KEYS | {"measurements": written(tmp_path, more=TUBE.format(650).replace("A,", "D,"))}
    problem = read_problem(mixed / "out", targets)
    found = problem.simulator(problem.points).run(np.zeros((len(problem.prior.parts), 3)))
    stored = pd.read_csv(mixed / "out/comparisons.csv").prior
    assert found.values[:4] == pytest.approx(stored, rel=2e-3)


def test_species_are_predicted_in_a_stirred_reactor(mixed):
    conditions = KEYS | {"mixture": DILUTE, "reactor": "stirred", "residence_time": "100 ms"}
    conditions |= {"observable": "mole_fraction", "species": ["H2", "H2O"], "samples": 20}
    found = datafree.propagate(
        mixed / "out", conditions | {"temperatures": 1000, "pressures": "1 bar"}
    )
    hydrogen, water = found.delays.states
    optimised = pd.read_csv(mixed / "out/comparisons.csv").optimised[2]
    assert (hydrogen.species, hydrogen.published) == ("H2", pytest.approx(optimised, rel=2e-3))
    assert hydrogen.published + water.published == pytest.approx(0.01, rel=0.02)
    assert found["integrations"] == 2 + 2 * 20


def test_a_band_follows_a_volume_history_and_says_when_it_outlasts_it(tmp_path):
    (history,) = written(tmp_path, history=HISTORY.replace("60,1.1", "33,1.01"))
    conditions = NEARBY | {"mixture": "H2: 12.5, O2: 6.25, N2: 17.5, AR: 63.75", "samples": 20}
    conditions |= {"volume_history": history, "other_reactions": {"factor": 1.2}}
    conditions |= {"ignition": {"steepest": "pressure"}, "pressures": "1 bar"}
    found = datafree.propagate(None, conditions | {"temperatures": 305}, cores=1)
    assert 1000 < found.delays.states[0].compressed_k < 1020
    assert "Bands that pass the end of their volume history: 1." in repr(found)
    with pytest.raises(InputError, match=r"volume_history: .* before compression"):
        datafree.propagate(None, conditions | {"temperatures": 1000})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"species": "H2"}, "species: needs observable: mole_fraction"),
        ({"observable": "mole_fraction"}, "species: is missing"),
        ({"observable": "mole_fraction", "species": "H2"}, "time: give 1 to 200"),
        ({"observable": "mole_fraction", "species": "X", "time": 1}, "no species 'X'"),
        ({"reactor": "stirred"}, "a stirred one gives the mole fraction"),
        ({"residence_time": 1}, "residence_time: needs reactor: stirred"),
        ({"volume_history": "absent.csv"}, "absent.csv"),
        ({"candidates": "absent.csv"}, "absent.csv"),
    ],
)
def test_conditions_that_do_not_fit_together_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        datafree.propagate(None, NEARBY | {"other_reactions": {"factor": 2}} | keys)


def test_a_trace_does_not_outweigh_the_rest(tmp_path):
    """Whether a trace of H2O2 is printed as 0 or as 1 ppm changes nothing."""
    trace = f'C,1000,1,"{DILUTE}",stirred,0.1,H2O2,{{}}\n'
    results = [
        datafree.constrain(
            None, KEYS | {"measurements": written(tmp_path, a=STIRRED + trace.format(ppm))}, cores=1
        )
        for ppm in (0, 1)
    ]
    first, second = (each.rates.sort_index() for each in results)
    assert (abs(np.log(first.factor / second.factor)) < 0.15 * first.posterior_sd).all()
    assert (first.posterior_sd < 0.9 * first.prior_sd).any()


def test_zeros_before_the_onset_of_reaction_leave_the_errors_sizes_alone(tmp_path):
    header = STIRRED.partition("\n")[0]
    measured = {1000: 9500, 1050: 9100, 1100: 10300}
    found = []
    for points in (measured, measured | dict.fromkeys(range(500, 750, 25), 0)):
        rows = [f'C,{kelvin},1,"{DILUTE}",stirred,0.1,H2O,{x}' for kelvin, x in points.items()]
        targets = KEYS | {"measurements": written(tmp_path, water="\n".join([header, *rows]))}
        found.append(datafree.constrain(None, targets, cores=1).record)
    without, with_zeros = ([each.median for each in record.errors] for record in found)
    assert with_zeros == pytest.approx(without, rel=0.25)
    assert found[1].points_on_band == found[0].points_on_band + 10


def test_species_stay_within_their_atoms_and_an_absent_one_fails_nothing():
    conditions = KEYS | {"mixture": DILUTE, "reactor": "stirred", "residence_time": "100 ms"}
    conditions |= {"observable": "mole_fraction", "species": ["h2", "AR"], "samples": 20}
    conditions |= {"temperatures": 880, "pressures": "10 bar", "other_reactions": {"factor": 10}}
    found = datafree.propagate(None, conditions, cores=1)
    hydrogen, argon = found.delays.states
    assert hydrogen.joint.low < hydrogen.joint.high <= 0.01 / 0.99
    assert (argon.published, argon.joint.high, found["failed"]) == (None, None, 0)


def test_a_known_systematic_error_sets_how_far_a_source_is_believed(tmp_path):
    rows = TUBE.format(700) + "".join(TUBE.format(690 + 4 * n).partition("\n")[2] for n in range(5))
    (table,) = written(tmp_path, tube=rows)
    sds = [
        datafree.constrain(
            None, KEYS | {"measurements": {"file": table, "systematic": size}}, cores=1
        ).record.compared[0][1]
        for size in ("1%", "90%")
    ]
    assert sds[0].posterior_sd < 0.6 * sds[1].posterior_sd
    assert sds[1].posterior_sd > 0.9 * sds[1].prior_sd


def test_an_inconsistent_result_writes_no_mechanism(tmp_path):
    targets = KEYS | {"measurements": written(tmp_path, tube=TUBE.format(7e7))}
    result = datafree.constrain(None, targets, cores=1)
    result.task.steps = [step for step in result.task.steps if step.name != "report_constraint"]
    result.save(tmp_path / "out")
    text = (tmp_path / "out/optimised.yaml").read_text()
    assert text == "# There is no optimised mechanism, as the verdict is inconsistent.\n"


def test_the_best_candidate_narrows_the_band_as_foretold(tmp_path):
    rows = [f'{kelvin},2,"{DILUTE}",temperature_rise: 30' for kelvin in (700, 1100)]
    rows.append('1100,2,"CH4: 1, O2: 2",peak: OH')
    (table,) = written(tmp_path, could="\n".join(["T,pressure (bar),mixture,ignition", *rows]))
    presumed = {"other_reactions": {"factor": 2}}
    before = datafree.propagate(None, NEARBY | presumed | {"candidates": table}, cores=1)
    best, useless, unread = before.delays.candidates
    assert (best.temperature_k, useless.temperature_k) == (1100, 700)
    assert "CH4 is in the mixture" in unread.failure

    targets = (
        KEYS | presumed | {"measurements": written(tmp_path, made=TUBE.format(1e6 * best.expected))}
    )
    after = datafree.propagate(datafree.constrain(None, targets, cores=1), NEARBY, cores=1)
    old, new = (np.log(each.bands.joint_high / each.bands.joint_low)[0] for each in (before, after))
    assert best.narrowing == pytest.approx(1 - new / old, rel=0.15)

    for result in (before, after):
        result.task.steps = [step for step in result.task.steps if step.name != "report_delays"]
        result.save(tmp_path / "out")
        assert (tmp_path / "out/candidates.csv").exists() == (result is before)
