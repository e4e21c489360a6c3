"""Tables of species and of candidates, other ways to write a table, and the keys beside `file`."""

import math

import pytest

from datafree.kinetics.measurements.reading import candidate_files, read_candidates
from datafree.kinetics.measurements.series import Series
from datafree.support.errors import InputError

MIXTURE = '"H2: 2, O2: 1, AR: 97"'
DILUTE = {"H2": 0.02, "O2": 0.01, "AR": 0.97}
STATE = "source,T (K),pressure (atm),mixture"
AT = f"A,1000,1,{MIXTURE}"


@pytest.fixture
def read_lines(read):
    def read_lines(*lines, **entry):
        return read([{"file": "t.csv"} | entry], {"t.csv": "\n".join(lines)})

    return read_lines


@pytest.fixture
def read_delay(read_lines):
    """Read a delay of 250 us at 2 atm, whose temperature and mixture the given columns hold."""

    def read_delay(header, cells):
        return read_lines(
            f"source,P5 (atm),ignition,tau (us),{header}", f"A,2,peak: OH,250,{cells}"
        )

    return read_delay


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("T5 (K),mixture", f"1250,{MIXTURE}"),
        ("1000/T (1/K),H2,O2,N2,Ar,shot", "0.8,0.02,0.01,,0.97,12"),
        ("10⁴/T,X_H2 (ppm),O2 (%),AR,No", "8,20000,1,97%,1"),
        ("1000 K/T,fuel,Oxidizer,φ", '0.8,h2,"O2: 1, AR: 97",1'),
        ("T,fuel,oxidiser,Equivalence ratio,diluent,dilution (%)", "1250,H2,O2,1,Ar,97"),
        ("T,1000/T,mixture,fuel,phi,X_O2,time,species", f"1250,0.8,{MIXTURE},gas,1.0,1,noon,OH"),
        ("T,mixture,phi", f"1250,{MIXTURE},stoichiometric"),
    ],
)
def test_every_layout_gives_the_same_point(read_delay, header, cells):
    (series,), left_out = read_delay(header, cells)
    (point,) = series.points
    numbers = point.temperature_k, point.pressure_pa, point.value
    assert numbers == pytest.approx((1250, 202650, 250e-6))
    assert (point.mixture, left_out) == (pytest.approx(DILUTE), [])


def test_a_lean_mixture_with_air(read_delay):
    (series,), _ = read_delay("T,fuel,oxidiser,phi", "1250,H2,Air,0.5")
    expected = {"H2": 1 / 5.76, "O2": 1 / 5.76, "N2": 3.76 / 5.76}
    assert series.points[0].mixture == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "amounts"), [("NO", "0.97,0.0001"), ("toluene", "0.965,0.005"), ("X_foo", "0.97,1e-6")]
)
def test_a_column_of_a_species_that_the_mechanism_lacks_is_not_dropped(read_delay, name, amounts):
    _, (left_out,) = read_delay(f"T,H2,O2,AR,{name}", f"1250,0.02,0.01,{amounts}")
    assert f"{name.removeprefix('X_')} is in the mixture" in left_out.reason


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("T,mixture,phi", f"1250,{MIXTURE},0.5", "'phi': is 0.5, but the mixture gives 1"),
        ("T,1000/T,mixture", f"1250,1.0,{MIXTURE}", "but the temperature gives 0.8"),
        ("T,T5,mixture", f"300,1250,{MIXTURE}", "'T5' would not be read"),
        ("1000/T,mixture", f"1250,{MIXTURE}", "'1000/T': 0.8 K is not between"),
        ("T,H2,O2", "1250,0.02,0.01", "'H2', 'O2' add up to 3%"),
        ("T,H2,O2,AR", "1250,2,1,97", "'H2': 2 is not a mole fraction"),
        ("T,fuel,phi", "1250,H2,1", "no column 'oxidiser'"),
        ("T,fuel,oxidiser,phi", "1250,AR,air,1", "the fuel must need oxygen"),
        ("T,fuel,oxidiser,phi,AR (%)", "1250,H2,O2,1,90", "add up to 90%; give every"),
        ("T,fuel,oxidiser,phi,diluent,dilution", "1250,H2,air,1,AR,0.5", "may or may not count"),
        ("T", "1250", "'mixture': is missing"),
    ],
)
def test_an_unclear_layout_is_refused(read_delay, header, cells, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read_delay(header, cells)


@pytest.mark.parametrize(
    "lines",
    [
        [
            f"{STATE},residence_time (s),species,mole_fraction (ppm),error",
            f"{AT},0.12,h2,5000,10%",
            f"{AT},0.12,H2O,0,20",
        ],
        [
            f"{STATE},reactor,tau (ms),species,Mole fraction (mol%),error (ppm)",
            f"{AT},JSR,120,H2,0.5,10%",
            f"{AT},stirred,120,H2O,0,20",
        ],
        [
            f"{STATE},residence time (s),X_H2,mole_fraction H2O (ppm),error",
            f"{AT},0.12,0.005,,10%",
            f"{AT},0.12,,0,20",
        ],
    ],
)
def test_each_species_of_a_stirred_reactor_is_a_series(read_lines, lines):
    both, _ = read_lines(*lines)
    assert [each.name.rpartition("; ")[2] for each in both] == ["H2", "H2O"]
    (fuel,), (water,) = (each.points for each in both)
    assert (fuel.value, fuel.error, fuel.absolute_error) == pytest.approx((0.005, 0.1, 0))
    assert (water.value, water.error, water.absolute_error) == pytest.approx((0, 0, 2e-5))
    assert (fuel.apparatus.reactor, fuel.apparatus.residence_time) == ("stirred", 0.12)
    assert Series.model_validate_json(both[0].model_dump_json()) == both[0]


def test_a_named_series_is_split_by_species_and_reactor(read_lines):
    series, (start,) = read_lines(
        f"series,{STATE},time (us),residence_time (s),species,mole_fraction (%)",
        *(f"s,{AT},{time_us},,OH,0.01" for time_us in (0, 10, 20)),
        f"s,{AT},10,,H2O,0.01",
        f"s,{AT},,1e-5,OH,0.01",
    )
    assert [(each.name, len(each.points), each.unit) for each in series] == [
        ("s; H2O", 1, "%"),
        ("s; OH; constant volume", 2, "%"),
        ("s; OH; stirred", 1, "%"),
    ]
    assert series[1].points[1].apparatus.observable.times == pytest.approx([2e-5])
    assert "at time 0" in start.reason


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("time (us),species,mole_fraction", "10,OH,250", "250 is not a mole fraction"),
        ("time (us),species,mole_fraction (g/g)", "10,OH,0.1", "not a unit of a mole fraction"),
        ("time,species,mole_fraction", "10,OH,0.1", "'time': needs its unit"),
        ("tau (s),species,mole_fraction", "1,OH,0.1", "'tau': is unclear"),
        ("reactor,species,mole_fraction", "stirred,OH,0.1", "residence_time: is missing"),
        ("time (us),species,mole_fraction", "10,,0.1", "'species': is empty"),
        ("residence_time (s),H2,H2O", "1,0.01,0.01", "a column like 'X_CO'"),
    ],
)
def test_an_unclear_table_of_species_is_refused(read_lines, header, cells, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read_lines(f"{STATE},{header}", f"{AT},{cells}")


def test_only_a_reprinted_profile_is_a_repeat(read_lines):
    def profile(name, values, first_us=10):
        return [f"{name},{AT},{first_us + at},OH,{value}" for at, value in enumerate(values)]

    series, left_out = read_lines(
        f"series,{STATE},time (us),species,mole_fraction (ppm)",
        *profile("a", [0, 0, 0, 11, 25, 48]),
        *profile("later", [0, 0, 0, 11, 25, 48], first_us=50),
        *profile("other shot", [0, 0, 0, 15]),
        *profile("reprint", [0, 0, 0, 11, 25, 48]),
    )
    assert ([len(each.points) for each in series], len(left_out)) == ([6, 6, 4], 6)


def test_an_entry_fills_the_blanks_of_a_table(read_lines):
    series, _ = read_lines(
        f"{STATE},reactor,ignition,delay (us)",
        f"{AT},constant volume,peak: OH,250",
        f",1100,1,{MIXTURE},,peak: OH,100",
        source="B",
        reactor="constant_pressure",
        systematic="5 %",
    )
    assert [
        (each.source, each.points[0].apparatus.reactor, each.systematic) for each in series
    ] == [
        ("A", "constant_volume", 0.05),
        ("B", "constant_pressure", 0.05),
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [("5", "like 5%"), ("0%", "like 5%"), ("5 us", "like 5%"), ("0.1", "A has both 5% and.*10%")],
)
def test_an_unclear_systematic_error_is_refused(read, second, message):
    entries = [{"file": "t.csv", "systematic": each} for each in ("5%", second)]
    with pytest.raises(InputError, match=f"systematic: .*{message}"):
        read(entries, {"t.csv": f"{STATE},ignition,delay (us)\n{AT},peak: OH,250"})


def test_candidates_need_no_values(tmp_path, hydrogen_mechanism):
    def candidates(*cells):
        header = "T,pressure (atm),mixture,observable,ignition,species,time (us),delay (ms),error"
        rows = [f"1000,1,{MIXTURE},{each}" for each in cells]
        (tmp_path / "c.csv").write_text("\n".join([header, *rows]))
        return read_candidates("c.csv", tmp_path, hydrogen_mechanism, {}).series

    series = candidates(",peak: OH,,,7,0.1", ",,OH,10,,1e-6", *["flame_speed,,,,,2%"] * 2)
    assert [each.quantity for each in series] == ["ignition_delay", "mole_fraction", "flame_speed"]
    points = [point for each in series for point in each.points]
    assert all(math.isnan(point.value) for point in points)
    assert [point.absolute_error for point in points] == pytest.approx([1e-4, 1e-6, 0, 0])
    assert [point.error for point in points] == [0, 0, 0.02, 0.02]
    assert candidate_files("c.csv", tmp_path) == [tmp_path / "c.csv"]
    for unclear in (",,,,,", ",peak: OH,OH,10,,"):
        with pytest.raises(InputError, match=r"row 2, .*what would be measured"):
            candidates(unclear)
    with pytest.raises(InputError, match="the limit is 1,000"):
        candidates(*["flame_speed"] * 1001)
