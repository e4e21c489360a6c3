import cantera as ct
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.kinetics.chemistry.channels import Channels, EquationParser, RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, Scaling, load_gas
from datafree.support.errors import InputError

BATH = "H2:1, O2:1, H2O:1, N2:2, AR:1"
STATES = [(400, 2e4), (1100, 1e5), (2400, 5e6)]
BY = Scaling(0.02, 0.7, 350.0)


def constants(gas):
    """(states, 2, reactions): forward and reverse."""
    found = []
    for state in STATES:
        gas.TPX = *state, BATH
        found.append([gas.forward_rate_constants, gas.reverse_rate_constants])
    return np.array(found)


def factors(by):
    kelvin = np.array(STATES)[:, 0, None, None]
    return by.factor * kelvin**by.exponent * np.exp(-by.kelvin / kelvin)


@pytest.fixture(scope="module")
def gri():
    return Channels(ct.Solution("gri30.yaml", transport_model=None))


@pytest.mark.parametrize(
    ("written", "own", "is_backwards"),
    [
        ("H + CH4 <=> H2 + CH3", "CH4 + H <=> CH3 + H2", False),
        ("ch4+h=ch3+h2", "CH4 + H <=> CH3 + H2", False),
        ("OH + OH → H2O + O", "2 OH <=> H2O + O", False),
        ("2OH => O + H2O", "2 OH <=> H2O + O", False),
        ("CH2O + H <=> H2 + CHO", "CH2O + H <=> H2 + HCO", False),
        ("CH2(S) + N2 <=> CH2 + N2", "CH2(S) + N2 <=> CH2 + N2", False),
        ("CH3 + H2 <=> CH4 + H", "CH4 + H <=> CH3 + H2", True),
        ("CH3 + CH3 <=> C2H6", "2 CH3 (+M) <=> C2H6 (+M)", False),
        ("C2H6(+ar) = 2CH3(+AR)", "2 CH3 (+M) <=> C2H6 (+M)", True),
        ("H + OH + M <=> H2O + M", "H + OH + M <=> H2O + M", False),
        ("H + OH + AR <=> H2O + AR", "H + OH + M <=> H2O + M", False),
        ("H + O2 + N2 <=> HO2 + N2", "H + O2 + N2 <=> HO2 + N2", False),
        ("H + 2 O2 <=> HO2 + O2", "H + O2 + O2 <=> HO2 + O2", False),
    ],
)
def test_any_spelling_finds_its_reaction(gri, written, own, is_backwards):
    located = gri.find(written, {"CHO": "HCO"}, any_collider=True)
    assert gri[located.channel].text == own
    assert bool(located.against) == is_backwards


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("C6H6 + H <=> C6H5 + H2", "no species C6H5, C6H6"),
        ("H + OH + XE <=> H2O + XE", "no species XE"),
        ("CH4 + H + M <=> CH3 + H2 + M", "no such reaction"),
        ("H + OH + AR <=> H2O + AR", "no such reaction"),
        ("=1+1", "not an equation"),
    ],
)
def test_a_missing_reaction_says_why(gri, written, cause):
    with pytest.raises(LookupError, match=cause):
        gri.find(written)


@settings(max_examples=40)
@given(st.data())
def test_the_order_case_and_spacing_of_species_do_not_matter(data):
    names = ["H", "O2", "CH2(S)", "C2H5", "1-C4H8"]
    side = st.lists(st.sampled_from(names), min_size=1, max_size=3)
    sides = [data.draw(side), data.draw(side)]
    plus, arrow = data.draw(st.sampled_from([(" + ", " => "), ("+", "="), (" + ", "⇌")]))
    respelt = arrow.join(plus.join(data.draw(st.permutations(each))) for each in sides).lower()
    parser = EquationParser(names)
    assert parser.parse(respelt) == parser.parse(" <=> ".join(map(" + ".join, sides)))


def test_scaling_a_channel_moves_all_its_reactions_both_ways_and_nothing_else(every_form):
    before = constants(every_form.gas)
    assert len(every_form.channels) == 12
    for number, channel in enumerate(every_form.channels.all):
        every_form.set_rates({RatePart(number): BY})
        expected = before.copy()
        expected[..., channel.reactions] *= factors(BY)
        np.testing.assert_allclose(constants(every_form.gas), expected, rtol=2e-4)
    every_form.set_rates({})
    np.testing.assert_allclose(constants(every_form.gas), before, rtol=1e-12)


@pytest.mark.parametrize(("limit", "pressure_pa"), [("k0", 1e-3), ("kinf", 1e30)])
def test_a_limit_moves_the_rate_in_that_limit_alone(every_form, limit, pressure_pa):
    located = every_form.channels.find("H + O2 (+M) = HO2 (+M)")

    def rates():
        found, gas = [], every_form.gas
        for pressure in (pressure_pa, 1e27 / pressure_pa):
            gas.TPX = 1000, pressure, BATH
            found.append(gas.forward_rate_constants[located.along[0]])
        return np.array(found)

    before = rates()
    every_form.set_rates({RatePart(located.channel, limit): Scaling(3.0)})
    assert rates() / before == pytest.approx([3, 1], rel=0.02)


def test_adopted_rates_are_those_of_a_written_file(every_form, tmp_path):
    expected = constants(every_form.gas) * factors(BY)
    every_form.adopt({RatePart(number): BY for number in range(len(every_form.channels))})
    every_form.gas.write_yaml(tmp_path / "scaled.yaml", precision=17)
    np.testing.assert_allclose(constants(ct.Solution(tmp_path / "scaled.yaml")), expected, 2e-4)


@pytest.mark.parametrize(
    ("written", "limit", "order", "k_at_1000_k"),
    [
        ("H + OH + AR = H2O + AR", "", 3, 0.4 * 2.2e10),
        ("H + OH + N2 = H2O + N2", "", 3, 2.4e10),
        ("H + O2 + AR = HO2 + AR", "k0", 3, 0.5 * 5.7e13 * 1000**-1.4),
        ("H + O2 = HO2", "kinf", 2, 4.7e9 * 1000**0.44),
        ("H + HO2 (+M) = H2O + O (+M)", "kinf", 1, 4.0e7),
        ("H + H2O = H2 + OH", "", 2, 9.4e5 * 1000**1.5 * np.exp(-18.6 / 1.987204)),
        ("H + HO2 = H2 + O2", "", 2, 0.0),
    ],
)
def test_a_rate_constant_as_its_writer_means_it(every_form, written, limit, order, k_at_1000_k):
    located = every_form.channels.find(written, any_collider=True)
    k = every_form.rate_constants(located, limit, np.array([1000.0]), 1e5, BATH)
    assert every_form.order(located, limit) == order
    assert k == pytest.approx([k_at_1000_k], rel=1e-5)


def test_the_first_ideal_gas_is_the_default_phase(observable_with):
    keys = {"mechanism": "nDodecane_Reitz.yaml", "mixture": "c12h26:1, o2:18.5"}
    assert observable_with(**keys).mechanism.gas.name == "nDodecane_IG"
    with pytest.raises(InputError, match="phase: 'nDodecane_RK' is Redlich-Kwong"):
        observable_with(**keys, phase="nDodecane_RK")
    with pytest.raises(InputError, match=r"phase: .* only nDodecane_RK, nDodecane_IG$"):
        observable_with(**keys, phase="gas")


def test_a_chemkin_file_gets_the_command_that_converts_it(observable_with, tmp_path):
    (tmp_path / "my mech.inp").write_text("! H2\nELEMENTS\nH\nEND\nSPECIES\nH H2\nEND\n")
    with pytest.raises(InputError, match=r"Chemkin file.*ck2yaml --input '.*my mech\.inp'"):
        observable_with(mechanism=str(tmp_path / "my mech.inp"))


def test_a_step_in_the_thermodynamic_data_is_told_once(tmp_path, caplog, recwarn):
    text = ct.Solution("h2o2.yaml").write_yaml()
    assert text.count("3.43505074") == 1  # the constant of the entropy of H2O2, below 1000 K
    (tmp_path / "step.yaml").write_text(text.replace("3.43505074", "3.13505074"))
    for factor in (2.0, 3.0):
        mechanism = Mechanism(load_gas("step.yaml", tmp_path, None, transport=False))
        falloff = mechanism.channels.find("2 OH (+M) = H2O2 (+M)").channel
        mechanism.set_rates(
            {RatePart(falloff, collider="AR"): Scaling(factor)}
        )  # It makes a new gas.
    (message,) = caplog.messages
    assert "step.yaml" in message
    assert "H2O2, discontinuity in s/R" in message
    assert not recwarn.list
