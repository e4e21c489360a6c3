"""Every kind of row in every kind of reaction, judged by what Cantera reads back."""

from pathlib import Path

import cantera as ct
import numpy as np
import pytest
from cantera import ck2yaml

from datafree import InputError
from datafree.kinetics.propagation.export import write_mechanisms
from datafree.kinetics.propagation.rate_perturbations import refuse_gross_conflicts
from datafree.kinetics.propagation.results import warnings

EVERY_FORM = Path(__file__).parents[1] / "chemistry" / "every_form.yaml"
BATH = "H2:2, O2:1, AR:7"
THIRD_ORDER = {"A_units": "cm6/(mol2 s)", "Ea": 0}
KELVIN = np.array([1000, 1400, 2000])


def constants(gas, pressure_pa=ct.one_atm, bath=BATH):
    """Forward and reverse, each (temperatures, reactions), in m³, kmol and s."""
    states = ct.SolutionArray(gas, len(KELVIN))
    states.TPX = KELVIN, pressure_pa, bath
    return states.forward_rate_constants, states.reverse_rate_constants


@pytest.fixture
def published(request_with, tmp_path):
    def load(*rows):
        plan = request_with(*rows, mechanism=str(EVERY_FORM)).plan
        assert {match.kind for match in plan.matches} == {"used"}
        write_mechanisms(plan, tmp_path)
        return ct.Solution(tmp_path / "sampled_mechanisms/published.yaml")

    return load


@pytest.mark.parametrize(
    ("row", "forward", "reverse", "tolerance"),
    [
        ({"n": 0.5, "T0": 1000}, [0], [], 1e-9),
        ({"reaction": "O + OH = H + O2", "A": 1e13, "Ea": 0}, [], [0], 0.01),
        ({"reaction": "H + H2O = H2 + OH"}, [2], [], 1e-9),
        ({"reaction": "H2 + O = H + OH"}, [3], [4], 1e-9),
        ({"reaction": "HO2 + HO2 = H2O2 + O2"}, [5, 6], [], 1e-9),
        ({"reaction": "H + HO2 = 2 OH", "Ea": 300, "pressure": "3 bar"}, [12], [], 0.01),
        ({"reaction": "H + O2 = HO2", "A": 1e10, "Ea": -900, "pressure": "3 bar"}, [10], [], 0.01),
    ],
)
def test_a_fit_becomes_the_rate_in_its_own_direction(published, row, forward, reverse, tolerance):
    along, against = constants(published(row), 3e5)
    expected = 1e-3 * row.get("A", 1e14) * (KELVIN / 1000) ** row.get("n", 0)
    expected *= np.exp(-row.get("Ea", 7700) / KELVIN)
    total = along[:, forward].sum(axis=1) + against[:, reverse].sum(axis=1)
    assert total == pytest.approx(expected, rel=tolerance)


def test_a_one_way_pair_keeps_its_equilibrium_constant(published):
    before = constants(ct.Solution(EVERY_FORM))[0]
    after = constants(published({"reaction": "H2 + OH <=> H2O + H"}))[0]
    assert after[:, 1] / after[:, 2] == pytest.approx(before[:, 1] / before[:, 2])
    assert not np.allclose(after[:, 1], before[:, 1], rtol=0.5)


def test_colliders_and_limits_get_their_own_fits(published):
    gas = published(
        THIRD_ORDER | {"reaction": "H + OH + AR = H2O + AR", "A": 4e15},
        THIRD_ORDER | {"reaction": "H + OH + N2 = H2O + N2", "A": 7e15},
        THIRD_ORDER | {"reaction": "H + O2 + AR = HO2 + AR", "A": 2e15},
        {"reaction": "H + O2 (+M) = HO2 (+M)", "Ea": 0, "applies_to": "kinf"},
    )
    assert constants(gas)[0][0, 8:10] == pytest.approx([4e9 / 0.4, 7e9])
    thin = constants(gas, 1e-30, "AR:1")[0][:, 10] / (1e-30 / ct.gas_constant / KELVIN)
    assert thin == pytest.approx([2e9] * 3, rel=0.02)
    assert constants(gas, 1e30)[0][:, 10] == pytest.approx([1e11] * 3, rel=0.02)


@pytest.mark.parametrize("form", ["yaml", "chemkin"])
def test_a_written_mechanism_gives_the_sampled_rates(request_with, tmp_path, form):
    text = EVERY_FORM.read_text()
    if form == "chemkin":
        with pytest.raises(InputError, match=r"written as chemkin: .*linear-Burke"):
            request_with({}, mechanism=str(EVERY_FORM), mechanism_format=form)
        text = text[: text.index("- equation: 2 O (+M)")]
    (tmp_path / "own.yaml").write_text(text)
    changing = {"k_factor": 1.2, "k_factor_at_T_max": 2, "T_min": 500, "T_max": 2000}
    rows = [changing | {"reaction": each} for each in ("H2O2 = 2 OH", "H + HO2 = 2 OH")]
    keys = {"mechanism": str(tmp_path / "own.yaml"), "mechanism_format": form}
    plan = request_with({"reaction": "2 HO2 = H2O2 + O2"}, *rows, write_mechanisms=2, **keys).plan
    write_mechanisms(plan, tmp_path)
    if form == "chemkin":
        sample = tmp_path / "sampled_mechanisms/sample_0002"
        ck2yaml.convert(
            sample.with_suffix(".inp"), out_name=sample.with_suffix(".yaml"), quiet=True
        )

    mechanism = plan.simulator([]).mechanism
    central = constants(mechanism.gas)[0]
    mechanism.set_rates(plan.changes(next(plan.distributions["joint"].perturbations([2]))))
    written = ct.Solution(tmp_path / "sampled_mechanisms/sample_0002.yaml")
    np.testing.assert_allclose(constants(written), constants(mechanism.gas), rtol=1e-4)
    assert (constants(written)[0] != central)[central > 0].all()
    assert written.transport_model == "mixture-averaged"


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ({"reaction": "H + HO2 = H2 + O2"}, "reverse"),
        ({"reaction": "H + HO2 = 2 OH"}, "pressure_dependent"),
        ({"reaction": "H + HO2 = 2 OH", "pressure": "1-10"}, "pressure_dependent"),
        ({"reaction": "H + HO2 = 2 OH", "applies_to": "k0"}, "no_such_limit"),
        ({"reaction": "H2 + O = H + OH", "A_units": "1/s"}, "wrong_order"),
        ({"reaction": "H2 + O = H + OH", "Ea_error": 1e6}, "too_wide"),
        ({"reaction": "CH4 + H = CH3 + H2"}, "no_match"),
        ({"source": "the same fit", "Ea_error": 50}, "repeat"),
    ],
)
def test_a_row_that_cannot_be_used_says_why(request_with, row, kind):
    plan = request_with({}, row, mechanism=str(EVERY_FORM)).plan
    assert [match.kind for match in plan.matches] == ["used", kind]


def test_an_impossible_row_is_refused_by_name(request_with):
    lost_t0 = {"reaction": "H2 + OH = H + H2O", "A": 1e12, "n": 3, "Ea": 1000}
    with pytest.raises(InputError, match=r"row 3 \(H2 \+ OH = H \+ H2O\): .* collision limit"):
        request_with({}, lost_t0)
    assert len(request_with({}, lost_t0, leave_out=3).plan.determinations) == 1


def test_a_row_shows_its_k_over_the_mechanisms_own(request_with):
    results = request_with({"A": 1e12, "Ea": 15300 / 1.987204}, mechanism=str(EVERY_FORM)).run(1)
    assert results["used"][0]["k_over_own"] == pytest.approx([0.01, 0.01], rel=1e-4)
    assert "Row 2's k is 0.01 times the mechanism's own" in warnings(results.delays)[0]


def test_a_row_for_a_colliders_own_reaction_is_compared_in_that_collider(request_with, tmp_path):
    path = tmp_path / "own.yaml"
    text = EVERY_FORM.read_text().replace("  efficiencies: {AR: 0.5}\n", "")
    path.write_text(text.replace("H + O2 (+M) <=> HO2 (+M)", "H + O2 (+O2) <=> HO2 (+O2)"))
    row = {"reaction": "H + O2 (+O2) = HO2 (+O2)", "A": 1e10, "Ea": 0, "pressure": "1 atm"}
    ratios = 1e7 / constants(ct.Solution(path), bath="O2:1")[0][:, 10]
    for mixture in (BATH, "H2O2:1, AR:9"):
        (match,) = request_with(row, mechanism=str(path), mixture=mixture).plan.matches
        assert match.k_over_own == pytest.approx((ratios.min(), ratios.max()))


def factors_on(reaction, *factors, **cells):
    return [{"reaction": reaction, "k_factor": factor} | cells for factor in factors]


def sd_by_reaction(plan):
    """Of ln A, by the number of each part's first reaction."""
    slopes = np.tile([1.0, 0, 0], (1, len(plan.parts), 1))
    sds = np.sqrt(plan.distributions["joint"].variances(slopes)[0])
    return {plan.number(part): sd for part, sd in zip(plan.parts, sds, strict=True)}


def test_duplicates_take_their_own_factors_in_order(request_with, tmp_path):
    rows, keys = factors_on("2 HO2 = H2O2 + O2", 3, 1), {"mechanism": str(EVERY_FORM)}
    plan = request_with(*rows, write_mechanisms=1, **keys).plan
    assert [sd_by_reaction(plan)[number] for number in (6, 7)] == pytest.approx([np.log(3), 0])
    write_mechanisms(plan, tmp_path)
    sample, own = (
        constants(ct.Solution(f))[0]
        for f in (tmp_path / "sampled_mechanisms/sample_0001.yaml", EVERY_FORM)
    )
    assert np.isclose(sample / own, 1)[0, 5:7].tolist() == [False, True]

    presumed = sd_by_reaction(request_with(*rows, leave_out=3, **keys).plan)
    assert presumed[7] == pytest.approx(np.log(2) / 2)


@pytest.mark.parametrize(
    "rows",
    [
        factors_on("H2 + OH = H + H2O", 3, 2),
        factors_on("2 HO2 = H2O2 + O2", 3, source="a") + factors_on("2 HO2 = H2O2 + O2", 2),
    ],
)
def test_a_one_way_pair_or_two_sources_share_the_wider_factor(request_with, rows):
    plan = request_with(*rows, mechanism=str(EVERY_FORM)).plan
    assert [(match.kind, match.term) for match in plan.matches] == [
        ("used", None),
        ("repeat", None),
    ]


def test_a_factor_of_one_is_exact(request_with, tmp_path):
    rows = factors_on("H + O2 = O + OH", "1.0") + factors_on("H2 + O = H + OH", "0%")
    result = request_with(*rows, other_reactions="fixed").run(1)
    result.save(tmp_path)
    (state,) = result["states"]
    assert [state["joint"]["low"], state["joint"]["high"]] == pytest.approx([state["original"]] * 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("  default-efficiency: 0.3", r"H \+ O2 \(\+M\) .* another rate"),
        ("  Tsang: {A: 0.8, B: -1.0e-4}", "Tsang"),
    ],
)
def test_what_chemkin_cannot_hold_is_refused_before_the_run(request_with, tmp_path, change, cause):
    text = EVERY_FORM.read_text().partition("- equation: 2 O (+M)")[0]
    path = tmp_path / "own.yaml"
    path.write_text(text.replace("  Troe: {A: 0.5, T3: 1.0e-30, T1: 1.0e+30}", change))
    with pytest.raises(InputError, match=f"conditions: mechanism_format: .*own.yaml .*{cause}"):
        request_with({}, mechanism=str(path), mechanism_format="chemkin")
    assert request_with({}, mechanism=str(path), write_mechanisms=1).plan.determinations


def test_a_slip_of_units_is_refused_unless_the_other_rows_outvote_it(request_with):
    with pytest.raises(InputError, match=r"rows 2 and 3 .* 3\.0 decades apart.* units"):
        request_with({}, {"A": 1e11})
    rows = [{"source": name, "A": a} for name, a in zip("abc", (1e14, 1.1e14, 1e11), strict=True)]
    refuse_gross_conflicts(request_with(*rows, systematic="none").plan.determinations)


def test_conditions_may_hold_numpy_values(request_with):
    keys = {"temperatures": np.linspace(1000, 1200, 3), "pressures": np.array(["1 atm"])}
    keys |= {"samples": np.int64(21), "mixture": {"H2": np.float32(2), "O2": np.array(1.0)}}
    conditions = request_with({}, **keys).plan.conditions
    assert conditions.states == [(kelvin, ct.one_atm) for kelvin in (1000, 1100, 1200)]
    assert (conditions.samples, conditions.mixture) == (21, {"H2": 2, "O2": 1})


def test_the_user_may_choose_between_rows(request_with):
    rivals = [{"source": "one"}, {"source": "two", "A": 1.2e14}]
    assert [each.row for each in request_with(*rivals).plan.determinations] == [2, 3]
    for choice in ({"choose": 3}, {"choose": ["two"]}, {"leave_out": 2}):
        assert [each.row for each in request_with(*rivals, **choice).plan.determinations] == [3]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"temperature": 900}, "did you mean 'temperatures'"),
        ({"pressures": 1}, "pressures.*a unit"),
        ({"choose": 9}, "choose: no row"),
        ({"species": {"X": "Y"}}, r"species\.X"),
        ({"leave_out": 2}, "no row of the table can replace"),
        ({"mechanism": "absent.yaml"}, "mechanism: no file"),
        ({"other_reactions": 2}, r"other_reactions: give \{factor: 2\}"),
        ({"observable": {"species": "OH"}}, r"observable\.times: give"),
        ({"observable": {"species": "CH", "times": [1]}}, r"observable\.species: .* no species"),
    ],
)
def test_bad_conditions_are_named(request_with, keys, message):
    with pytest.raises(InputError, match=rf"conditions: .*{message}"):
        request_with({}, **keys)


def test_efficiencies_are_uncertain_beside_the_collider_that_was_measured(request_with):
    def colliders(*rows):
        plan = request_with(*rows).plan
        names = [plan.name(part) for part in plan.parts if part.collider]
        return {name.split()[-1][:-1] for name in names if name.startswith("H + OH + M")}

    in_argon = {"reaction": "H + OH + AR = H2O + AR", "A": 1e16, **THIRD_ORDER}
    assert colliders({}) == {"AR", "H2", "H2O"}
    assert colliders(in_argon) == {"N2", "H2", "H2O"}


def test_a_row_for_an_efficiency_moves_that_alone_in_a_written_sample(request_with, tmp_path):
    row = {"reaction": "H2O2 (+AR) = 2 OH (+AR)", "applies_to": "efficiency", "k_factor": 1.5}
    plan = request_with(row, other_reactions="fixed", write_mechanisms=1).plan
    (part,), (perturbations,) = plan.parts, plan.distributions["joint"].perturbations([1])
    write_mechanisms(plan, tmp_path)
    own, drawn = (
        ct.Solution(file).reaction(plan.number(part) - 1).third_body.efficiencies
        for file in ("h2o2.yaml", tmp_path / "sampled_mechanisms/sample_0001.yaml")
    )
    assert perturbations[0, 0] != 0
    assert drawn == pytest.approx(own | {"AR": own["AR"] * np.exp(perturbations[0, 0])})
