from pathlib import Path

import cantera as ct
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from datafree import propagate
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.propagation.control_variate import LEVELS, estimate
from datafree.kinetics.propagation.results import BandErrors, Delays, advice, describe
from datafree.kinetics.rates.results import read_results
from datafree.support.files import read_json

FACTOR = {"reaction": "H2 + O = H + OH", "k_factor": 1.3}


def test_the_estimate_beats_plain_sampling_and_knows_its_error():
    rng = np.random.default_rng(0)

    def draw(count):
        linear, other = rng.standard_normal((2, count))
        return linear + 0.1 * linear**2 + 0.2 * other, linear

    many = draw(2_000_000)[0]
    truth = np.r_[np.quantile(many, LEVELS), many.std()]
    found = [estimate(*draw(100), draw(10_000)[1], rng) for _ in range(60)]
    misses = np.sqrt(np.mean([(each.values - truth) ** 2 for each in found], axis=0))
    plain = np.std([np.quantile(draw(200)[0], LEVELS) for _ in range(400)], axis=0)
    assert (misses[:3] < plain).all()
    assert np.mean([each.errors for each in found], axis=0) == pytest.approx(misses, rel=0.35)


def test_failed_samples_keep_their_place_in_the_tail():
    rng, population = np.random.default_rng(0), norm.ppf(np.linspace(0.00005, 0.99995, 10_000))
    linear = norm.ppf(np.linspace(0.005, 0.995, 100))
    few, many = (
        estimate(np.where(np.arange(100) < kept, linear, np.nan), linear, population, rng)
        for kept in (96, 95)
    )
    assert (few.failed, many.failed) == (4, 5)
    assert few.values[:3] == pytest.approx(norm.ppf(LEVELS), abs=0.01)
    assert np.isnan(many.values).all()


def test_the_budget_and_the_band_agree_with_canteras_multipliers(request_with):
    request = request_with({}, FACTOR, samples=60)
    results, observable = request.run(1), set_up(request.plan.conditions, request.plan.folder)
    request.plan.centre(observable.mechanism)
    gas, channels = observable.mechanism.gas, observable.mechanism.channels

    def ln_delay(ln_multipliers):
        for channel, ln_multiplier in zip(channels.all, ln_multipliers, strict=True):
            for index in channel.reactions:
                gas.set_multiplier(np.exp(ln_multiplier), index)
        return np.log(observable.values(InitialState(1200, ct.one_atm)))[0]

    slopes = np.array([(ln_delay(d) - ln_delay(-d)) / 0.2 for d in 0.1 * np.eye(len(channels))])
    fitted, evaluated = (each.part.channel for each in request.plan.determinations)
    others = np.delete(slopes, [fitted, evaluated])
    (state,) = results["states"]
    variances = {
        key: share * state["joint"]["first_order_sd_ln"] ** 2
        for key, share in state["budget"].items()
    }
    assert variances["evaluated"] == pytest.approx((slopes[evaluated] * np.log(1.3)) ** 2, 0.02)
    assert variances["presumed"] == pytest.approx(others @ others * (np.log(2) / 2) ** 2, 0.02)
    assert variances["fits"] == pytest.approx(state["fits_only"]["first_order_sd_ln"] ** 2)
    assert variances["laboratories"] > 10 * variances["fits"]
    neediest = max(set(range(len(slopes))) - {fitted, evaluated}, key=lambda i: abs(slopes[i]))
    assert results["need_a_row"][0]["reaction"] == channels[neediest].text
    assert state["joint"]["sd_ln"] == pytest.approx(state["joint"]["first_order_sd_ln"], rel=0.1)


def test_presumed_laboratory_errors_are_named_until_they_are_stated(request_with, tmp_path):
    keys = {"other_reactions": {"factor": 1.3}}
    presumed = request_with({}, FACTOR | {"k_factor": 1.01}, **keys).run(1)
    presumed.save(tmp_path)
    assert [row["presumed_factor"] for row in presumed["used"]] == [pytest.approx(1.5, 0.03), None]
    share = presumed["states"][0]["budget"]["laboratories"]
    for text in (repr(presumed), (tmp_path / "report.html").read_text()):
        assert f"laboratory errors make up to {share:.0%} of the variance. Row 2" in text
        assert "need a row" not in text and "need of a row" not in text
        assert "offset in ln k" not in text
    stated = request_with({"systematic": 1.5}, **keys).run(1)
    assert stated["states"][0]["budget"]["laboratories"] > 0.5
    assert "systematic" not in repr(stated)


def test_a_rough_end_loses_digits_and_asks_for_samples():
    delays = Delays.read(Path(__file__).with_name("delays_0.2.0.json"))
    delays.samples, delays.states = 40, delays.states[:1]
    band = delays.states[0].joint
    band.low, band.high = 13.654, 94.567
    band.monte_carlo_error = BandErrors(low=0.002, high=0.05)
    assert "13.65 to 94.6 " in describe(delays) and not advice(delays)
    band.monte_carlo_error.high = 0.64
    assert "13.65 to 95 " in describe(delays)
    assert "error is up to ×/÷1.9. Set `samples` to 2000" in describe(delays)


def test_results_of_the_first_release_give_its_numbers(tmp_path):
    """The expected values are what version 0.1.0 gave for this file and these conditions."""
    stored = Path(__file__).with_name("release_rates.json")
    keys = {"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"}
    keys |= {"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"}
    keys |= {"samples": 20, "other_reactions": "fixed", "systematic": "none"}
    propagate(stored, keys | {"write_mechanisms": 1}).save(tmp_path)

    delays = pd.read_csv(tmp_path / "delays.csv").delay_s[:4]
    assert list(delays) == pytest.approx([6.4560e-5, 6.6844e-5, 6.5593e-5, 6.9488e-5], rel=1e-3)
    results = read_json(tmp_path / "delays.json")
    (state,) = results["states"]
    assert [match["match"] for match in results["matches"]] == ["used", "used", "no_covariance"]
    assert state["joint"]["first_order_sd_ln"] == pytest.approx(0.03756, rel=0.01)
    assert state["independent"]["first_order_sd_ln"] == pytest.approx(0.1124, rel=0.01)
    assert state["joint"]["shares"] == pytest.approx([0.249, 0.751], abs=0.005)

    gas = ct.Solution(tmp_path / "sampled_mechanisms" / "sample_0001.yaml")
    rate = gas.reaction(gas.reaction_equations().index("H + O2 <=> O + OH")).rate
    ((ln_a, _, ea),) = read_results(stored).rows[0].joint.samples(0, 2, 1)
    written = 1e3 * rate.pre_exponential_factor, 1e-6 * rate.activation_energy
    assert written == pytest.approx((np.exp(ln_a), ea))


def test_a_profile_has_a_band_at_each_time(request_with, tmp_path):
    profile = {"species": "OH", "times": ["20 us", "40 us", "1 s"]}
    request_with(FACTOR, observable=profile).run(1).save(tmp_path)
    early, later, settled = read_json(tmp_path / "delays.json")["states"]
    assert early["joint"]["low"] < early["published"] < early["joint"]["high"]
    assert early["joint"]["sd_ln"] < later["joint"]["sd_ln"]
    assert later["joint"]["sd_ln"] == pytest.approx(later["joint"]["first_order_sd_ln"], rel=0.15)
    # No rate moves an equilibrium.
    assert max(settled["joint"]["sd_ln"], settled["joint"]["first_order_sd_ln"]) < 1e-3
    assert list(pd.read_csv(tmp_path / "delays.csv").time_s[:3]) == pytest.approx([2e-5, 4e-5, 1])


def test_a_flame_speed_has_a_band(request_with, tmp_path):
    keys = {"observable": "flame_speed", "temperatures": 300, "reactor": None, "ignition": None}
    request_with(FACTOR, transport="mixture_averaged", **keys).run(1).save(tmp_path)
    results = read_json(tmp_path / "delays.json")
    (state,) = results["states"]
    assert (results["unit"], results["failed"], results["integrations"]) == ("m/s", 0, 22)
    assert state["joint"]["low"] < state["published"] < state["joint"]["high"]
    assert state["joint"]["sd_ln"] == pytest.approx(state["joint"]["first_order_sd_ln"], rel=0.1)


def test_failures_reach_the_files_and_the_report(request_with, tmp_path):
    # The second state starts above the temperature that defines ignition.
    keys = {"ignition": {"temperature": 1500}, "temperatures": [1200, 1600]}
    request_with({"T_max": 1400}, **keys).run(1).save(tmp_path)
    results = read_json(tmp_path / "delays.json")
    assert (results["failed"], results["integrations"]) == (62, 124)
    assert [state["joint"]["failed"] for state in results["states"]] == [0, 20]
    assert [state["rows_outside_range"] for state in results["states"]] == [[], [2]]
    assert (tmp_path / "delays.csv").read_text().count("above the 1500 K") == 62
    assert "62 of 124 integrations gave no delay" in (tmp_path / "report.html").read_text()


def test_an_absurd_sample_is_a_counted_failure(request_with):
    results = request_with(FACTOR | {"k_factor": 1e30}).run(1)
    assert results["failures"]["not integrated: H2 + O <=> H + OH is over 10 decades from its fit"]
    assert results["states"][0]["joint"]["low"] is None


def test_the_covariance_file_links_a_borrower_to_its_lender(request_with, tmp_path):
    request_with(FACTOR, {"borrowed_from": 2, "sensitivity": 1}).run(1).save(tmp_path)
    table = pd.read_csv(tmp_path / "reaction_covariances.csv")
    ln_a = table[(table.parameter_1 == "lnA") & (table.parameter_2 == "lnA")]
    assert set(ln_a.number_1) == set(range(1, 30)) - {26, 28, 29}  # Those three are duplicates.
    assert ln_a.covariance.iloc[-1] == pytest.approx((np.log(2) / 2) ** 2)
    assert (ln_a.number_1 != ln_a.number_2).sum() == 1


def leaves(content, path=()):
    """Each value of a JSON document, by its path."""
    if isinstance(content, dict | list):
        items = content.items() if isinstance(content, dict) else enumerate(content)
        return {at: leaf for key, each in items for at, leaf in leaves(each, (*path, key)).items()}
    return {path: content}


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_stored_delays_open_whole(version):
    path = Path(__file__).with_name(f"delays_{version}.json")
    delays = Delays.read(path)
    kept = leaves(delays.content)
    for (*parents, key), value in leaves(read_json(path)).items():
        assert kept[*parents, key.removesuffix("_s") if isinstance(key, str) else key] == value
    assert f"{delays.states[0].fits_only.low:.3e} to" in describe(delays)
