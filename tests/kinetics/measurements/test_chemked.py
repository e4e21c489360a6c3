"""ChemKED files, read as PyKED's schema defines them."""

import math

import cantera as ct
import pytest

from datafree.kinetics.keys import MechanismFile
from datafree.kinetics.measurements.condition_errors import with_condition_errors
from datafree.support.errors import InputError

CHEMKED = """\
reference: {authors: [{name: A. B. de Vries}], year: 2001}
experiment-type: ignition delay
apparatus: {kind: shock tube}
common-properties:
  pressure: [2 bar]
  pressure-rise: [0.02 1/ms]
  ignition-type: {target: OH, type: d/dt max extrapolated}
  composition:
    kind: mass fraction
    species:
      - {species-name: H2, amount: [0.1119]}
      - {species-name: O2, amount: [0.8881]}
datapoints:
  - temperature: [1100 kelvin]
    ignition-delay: [0.25 ms, {uncertainty-type: absolute, uncertainty: 25 us}]
  - temperature: [1200 K]
    ignition-delay: [0.05 ms, {uncertainty-type: relative, uncertainty: 0.2}]
    first-stage-ignition-delay: [0.01 ms]
    ignition-type: {target: pressure, type: 1/2 max}
"""


def test_a_chemked_file_is_one_series_of_its_paper(read):
    (series,), (left_out,) = read("*.yaml", {"st.yaml": CHEMKED})
    first, second = series.points
    assert (series.source, series.name, series.unit) == ("de Vries 2001", "st", "ms")
    assert first.mixture == pytest.approx({"H2": 2 / 3, "O2": 1 / 3}, abs=1e-3)
    numbers = first.value, first.error, second.error, first.apparatus.pressure_rise
    assert numbers == pytest.approx((250e-6, 0.1, 0.2, 20))
    assert first.apparatus.ignition.onset == "OH"
    assert second.apparatus.ignition.half_peak == "pressure"
    assert left_out.where == "st.yaml: line 16, first stage"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("shock tube", "rapid compression machine", "rapid compression"),
        ("d/dt max extrapolated", "min", "'min' is not simulated"),
        ("type: ignition delay", "type: outlet concentration measurement", "only delays"),
    ],
)
def test_chemked_points_that_cannot_be_simulated(read, old, new, reason):
    assert reason in read("st.yaml", {"st.yaml": CHEMKED.replace(old, new)}).left_out[0].reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1200 K", "1200 atm", "line 16: temperature: 'atm'"),
        ("0.8881", "0.5", "line 14: composition: species: the amounts add up"),
        ("  pressure: [2 bar]\n", "", "line 13: pressure: is missing"),
        ("datapoints", "points", "datapoints: a ChemKED file"),
    ],
)
def test_a_malformed_chemked_file_is_refused(read, old, new, message):
    with pytest.raises(InputError, match=f"st.yaml: {message}"):
        read("st.yaml", {"st.yaml": CHEMKED.replace(old, new)})


BY_ALIAS = """\
file-authors: [{name: A. Author}]
reference: {authors: [{name: A. Author}], year: 2020}
experiment-type: ignition delay
apparatus: {kind: shock tube}
common-properties:
  composition: &mix
    kind: mole fraction
    species:
      - {species-name: H2, InChI: 1S/H2/h1H, amount: [0.04]}
      - {species-name: O2, InChI: 1S/O2/c1-2, amount: [0.02]}
      - {species-name: Ar, InChI: 1S/Ar, amount: [0.94]}
  ignition-type: &criterion {target: OH, type: d/dt max}
  pressure-rise: &rise [0.02 1/ms]
datapoints:
  - temperature: [1250 K]
    pressure: [2 bar]
    ignition-delay: [200 us]
    composition: *mix
    ignition-type: *criterion
  - temperature: [1100 K]
    pressure: [3 bar]
    ignition-delay: [400 us]
    composition: *mix
    ignition-type: *criterion
    pressure-rise: *rise
"""
RELATIVE = "uncertainty-type: relative, uncertainty"
EVALUATED = "evaluated-standard-deviation-type: absolute, evaluated-standard-deviation"


@pytest.fixture
def edited(read):
    """Read `BY_ALIAS` with each old text replaced by the new one that follows it."""

    def edited(*changes, **renamed):
        text = BY_ALIAS
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        return read("st.yaml", {"st.yaml": text}, **renamed)

    return edited


def rises(series):
    return [point.apparatus.pressure_rise for point in series.points]


def test_a_common_pressure_rise_reaches_only_the_points_that_refer_to_it(edited):
    (series,), left_out = edited()
    assert (rises(series), left_out) == ([0, pytest.approx(20)], [])
    (series,), left_out = edited("    composition: *mix\n", "")
    assert (rises(series), left_out) == ([0, pytest.approx(20)], [])
    (series,), (unused,) = edited("    pressure-rise: *rise\n", "")
    assert rises(series) == [0, 0]
    assert "the common pressure-rise is not used" in unused.reason


@pytest.mark.parametrize(
    "changes",
    [
        ("1250 K", "1250K", "2 bar", "2e5Pa", "200 us", "0.2ms", "0.02 1/ms", "0.02/ms"),
        ("1250 K", "976.85 degC", "200 us", "2 × 10^-4 s", "0.02 1/ms", "2 %/ms"),
        ("mole fraction", "mol/m3", "0.04", "0.7698", "[0.02]", "[0.3849]", "0.94", "18.09"),
        ("shock tube", "shock tube, mode: reflected shock, facility: a tube"),
        ("2 bar]", "2 bar]\n    equivalence-ratio: [1]\n    time-histories: [type: absorption]"),
        ("file-authors", "---\nfile-authors", "rise: *rise\n", "rise: *rise\n---\n"),
    ],
)
def test_how_a_point_is_written_does_not_matter(edited, changes):
    (series,), left_out = edited("3 bar", "1.76 bar", *changes)
    point = series.points[0]
    numbers = point.temperature_k, point.pressure_pa, point.value, *rises(series)
    assert numbers == pytest.approx((1250, 2e5, 2e-4, 0, 20))
    assert point.mixture == pytest.approx({"H2": 0.04, "O2": 0.02, "AR": 0.94}, rel=1e-3)
    assert not left_out


@pytest.mark.parametrize(
    "error",
    [
        f"{RELATIVE}: 0.15",
        f"{RELATIVE}: 15 %",
        f"{RELATIVE}: 15%, uncertainty-sourcetype: reported",
        "uncertainty-type: absolute, upper-uncertainty: 30us, lower-uncertainty: 0.01 ms",
        "evaluated-standard-deviation-type: relative, evaluated-standard-deviation: '0.15'",
        f"{RELATIVE}: 0.05, {EVALUATED}: 0.03 ms",
    ],
)
def test_every_form_of_an_error_is_read(edited, error):
    (series,), _ = edited("200 us", f"200 us, {{{error}}}")
    assert [point.error for point in series.points] == pytest.approx([0.15, 0])


def test_a_common_error_is_that_of_every_point_without_its_own(edited):
    shared = f"  ignition-delay: [{{{EVALUATED}: 20 us}}]\ndatapoints:"
    (series,), _ = edited("datapoints:", shared, "400 us", f"400 us, {{{RELATIVE}: 0.3}}")
    assert [point.error for point in series.points] == pytest.approx([0.1, 0.3])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("shock tube", "flow reactor", "apparatus 'flow reactor'"),
        ("shock tube", "shock tube, mode: incident shock", "apparatus 'incident shock'"),
        ("2 bar]", "2 bar]\n    rcm-data: {stroke: [1 m]}", "rapid compression"),
        ("2 bar]", "2 bar]\n    time-histories: [type: pressure]", "history of the pressure"),
        ("2 bar]", "2 bar]\n    time-histories: [type: temperature]", "history of the temp"),
        ("2 bar]", "2 bar]\n    exchange-area: [1 m2]", "the key 'exchange-area'"),
        ("d/dt max", "max, amount: 0.5", "the key 'amount'"),
        ("1S/Ar", "1S/N2/c1-2", "Ar is N2 by its InChI"),
    ],
)
def test_a_key_that_is_not_simulated_leaves_its_point_out(edited, old, new, reason):
    first = edited(old, new).left_out[0]
    assert first.where == "st.yaml: line 15"
    assert reason in first.reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    pressure-rise", "    pressure_rise", "line 20: pressure_rise: .*'pressure-rise'"),
        ("file-authors", "reactor", "reactor: is not a key of ChemKED"),
        ("shock tube", "shock tube, dp/dt: 2", "apparatus: dp/dt: is not a key"),
        ("d/dt max", "d/dt max, offset: 5 us", "line 15: ignition-type: offset: is not a key"),
        ("200 us", "200 us, {sd: 5 us}", "line 15: ignition-delay: sd: is not a key"),
        ("200 us", "200 us, 210 us", "line 15: ignition-delay: expected one value"),
        ("200 us", "200", "line 15: ignition-delay: needs a unit"),
        ("200 us", "200 us, {uncertainty: 0.1}", "line 15: .*uncertainty-type: is missing"),
        ("200 us", f"200 us, {{{RELATIVE}: 15}}", "line 15: .*write 15 % or 1500 %"),
        ("200 us", f"200 us, {{{RELATIVE}: 0.5 us}}", "line 15: .*bare number, without 'us'"),
        ("[0.04]", "[0.04 %]", "line 15: composition: species: amount: is a bare number"),
        ("name: O2", "name: H2", "line 15: composition: species: H2 is listed twice"),
    ],
)
def test_a_key_that_cannot_be_read_is_refused(edited, old, new, message):
    with pytest.raises(InputError, match=f"st.yaml: {message}"):
        edited(old, new)


def test_a_burning_velocity_is_read_unless_the_pressure_rises(edited):
    (series,), (left_out,) = edited(
        *("type: ignition delay", "type: laminar burning velocity measurement"),
        *("shock tube", "heat flux burner"),
        *("  ignition-type: &criterion {target: OH, type: d/dt max}\n", ""),
        *("    ignition-type: *criterion\n", "") * 2,
        *("ignition-delay: [200 us", f"laminar-burning-velocity: [20 cm/s, {{{EVALUATED}: 1cm/s}}"),
        *("ignition-delay: [400 us", "laminar-burning-velocity: [30 cm/s"),
    )
    (point,) = series.points
    assert (point.value, point.error) == pytest.approx((0.2, 0.05))
    assert "a flame under a pressure rise" in left_out.reason


def ln_delay(kelvin=1250, pascals=2e5, oxygen=0.02):
    """By plain Cantera, to the steepest rise of OH."""
    gas = ct.Solution("h2o2.yaml")
    gas.TPX = kelvin, pascals, {"H2": 0.04, "O2": oxygen, "AR": 0.94}
    network, rates = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), []
    for step in range(1, 3000):
        network.advance(step * 1e-7)
        rates.append((gas["OH"].net_production_rates[0], network.time))
    return math.log(max(rates)[1])


def test_the_errors_of_a_points_conditions_widen_that_of_its_value(edited, tmp_path):
    read = edited(
        *("1250 K", "976.85 degC, {uncertainty-type: absolute, uncertainty: 25 degC}"),
        *("2 bar", f"2 bar, {{{EVALUATED}: 0.2 bar}}"),
        *("[0.02]", f"[0.02, {{{RELATIVE}: 0.1}}]"),
        *("200 us", f"200 us, {{{RELATIVE}: 0.05}}"),
    )
    file = MechanismFile(mechanism="h2o2.yaml")
    (series,), _ = with_condition_errors(read, file, tmp_path, cores=1)
    centre, shifted = ln_delay(), [ln_delay(1275), ln_delay(pascals=2.2e5), ln_delay(oxygen=0.022)]
    expected = math.hypot(0.05, *(each - centre for each in shifted))
    assert series.points[0].error == pytest.approx(expected, rel=0.02)


def test_respecth_xml_is_named_with_its_converter(read):
    with pytest.raises(InputError, match=r"x\.xml: .*ReSpecTh.*PyKED's `respth2ck --input"):
        read("x.xml", {"x.xml": '<?xml version="1.0"?>\n<experiment></experiment>'})
