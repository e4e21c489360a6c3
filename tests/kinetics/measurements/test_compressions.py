"""Volume histories, in tables and in ChemKED files. Argon's compression has a closed form."""

import pytest

from datafree.kinetics.measurements.reading import measurement_files
from datafree.kinetics.measurements.series import Series
from datafree.support.errors import InputError

# A ratio of 8 multiplies a monatomic gas's temperature by 4, and its pressure by 32.
COMPRESSED = pytest.approx((1200, 32e5))
HISTORY = "time (ms),volume (cm3)\n5,80\n35,10\n36,10\n105,12"
TABLE = """\
source,T,pressure (bar),mixture,ignition,delay (ms),reactor,volume_history
A,300,1,AR: 1,steepest: pressure,20,RCM,v.csv
A,310,1,AR: 1,steepest: pressure,10,,v.csv
"""
POINT = """\
reference: {authors: [{name: A. Author}], year: 2020}
experiment-type: ignition delay
apparatus: {kind: rapid compression machine}
datapoints:
  - temperature: [300 K]
    pressure: [1 bar]
    ignition-delay: [20 ms]
    composition: {kind: mole fraction, species: [{species-name: Ar, amount: [1]}]}
    ignition-type: {target: pressure, type: d/dt max}
"""
VALUES = "[[0.005, 80], [0.035, 10], [0.036, 10], [0.105, 12]]"
CHEMKED = f"""{POINT}\
    rcm-data: {{compressed-pressure: [30 bar], compression-time: [38 ms]}}
    time-histories:
      - type: pressure
      - type: volume
        time: {{units: s, column: 0}}
        quantity: {{units: cm3, column: 1}}
        values: {VALUES}
"""
OLDER = f"""{POINT}\
    compressed-temperature: [1190 K]
    volume-history:
      time: {{units: ms, column: 1}}
      volume: {{units: cm3, column: 0}}
      values: {{filename: bare.csv}}
"""
BARE = "80,5\r\n10,35\r\n10,36\r\n12,105\r\n\r\n"
FILES = {"t.csv": TABLE, "v.csv": HISTORY, "new.yaml": CHEMKED, "old.yaml": OLDER, "bare.csv": BARE}


def edited(name, old, new):
    assert old in FILES[name]
    return FILES | {name: FILES[name].replace(old, new, 1)}


@pytest.mark.parametrize(
    "names", [["t.csv", "v.csv"], ["new.yaml"], ["old.yaml", "bare.csv"]], ids=str
)
def test_time_is_counted_from_the_first_least_volume(read, tmp_path, names):
    (series,), left_out = read(names[0], FILES)
    point = series.points[0]
    history = point.apparatus.volume_history
    assert history.times_s == pytest.approx((-0.03, 0, 0.001, 0.07))
    assert (point.temperature_k, point.compressed) == (300, COMPRESSED)
    assert (series.kind, left_out) == ("compression_delay", [])
    assert series.points[-1].apparatus.volume_history is history
    assert Series.model_validate_json(series.model_dump_json()) == series
    assert measurement_files(names[:1], tmp_path) == [tmp_path / name for name in names]


def test_a_history_may_start_from_the_compressed_state(read):
    files = edited("v.csv", "5,80\n", "") | {"t.csv": TABLE.replace("300,1", "1200,32")}
    (series,), (cold,) = read("t.csv", files)
    assert series.points[0].compressed == COMPRESSED
    assert "takes 310 K and 1 bar to 310 K" in cold.reason


def test_a_shock_tubes_history_counts_from_its_start(read):
    text = CHEMKED.replace("rapid compression machine", "shock tube").replace("rcm-data", "# ")
    (series,), _ = read("s.yaml", {"s.yaml": text.replace("[0.105, 12]", "[0.105, 9]")})
    assert series.points[0].apparatus.volume_history.times_s == pytest.approx((0, 0.03, 0.031, 0.1))
    assert (series.points[0].compressed, series.kind) == (None, "ignition_delay")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("units: s", "units: ms", "label seconds as ms"),
        ("units: s", "units: ks", "the compression takes 3e+04 ms"),
        ("300 K", "700 K", "takes 700 K and 1 bar to 2800 K"),
        ("30 bar", "15 bar", "the compressed-pressure is 1.5e+06 Pa, but"),
        ("80]", "12]", "by a factor of 1.2"),
        ("    rcm-data", "    pressure-rise: [2 %/ms]\n    rcm-data", "keep one"),
        ("type: volume", "type: absorption", "{file: …, reactor: constant_volume}"),
    ],
)
def test_a_history_that_cannot_be_right_leaves_its_point_out(read, old, new, reason):
    _, (left_out,) = read("new.yaml", edited("new.yaml", old, new))
    assert reason in left_out.reason


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("v.csv", "time (ms)", "time", "v.csv: column 'time': needs a unit"),
        ("v.csv", "36,", "35,", "v.csv: the times must rise"),
        ("v.csv", "36,10", "36,0", "v.csv: the volume at 0.036 s must be positive"),
        ("v.csv", "105,12", "105,9", "v.csv: .*give a pressure_rise"),
        ("t.csv", "v.csv", "w.csv", "row 2, column 'volume_history': there is no file"),
        ("t.csv", "RCM", "constant_pressure", "row 2: volume_history: suits no flame"),
        ("new.yaml", "80]", "nan]", "line 5: time-histories: values: .*no number in column 1"),
        ("new.yaml", "units: s", "units: K", "line 5: time-histories: 'K' is not a unit"),
        ("new.yaml", "compression-time", "time", "line 5: rcm-data: time: is not a key"),
    ],
)
def test_a_malformed_history_is_refused(read, name, old, new, message):
    with pytest.raises(InputError, match=message):
        read(["t.csv", "new.yaml"], edited(name, old, new))


def test_a_machine_without_a_history_is_used_only_on_request(read):
    entries = ["*.yaml", {"file": "m.yaml", "reactor": "constant_volume", "source": "MIT"}]
    stated = "    rcm-data: {compressed-temperature: [1200 K], compressed-pressure: [32 bar]}"
    for text in (POINT + stated, POINT.replace("300 K", "1200 K").replace("1 bar", "32 bar")):
        assert not read("m.yaml", {"m.yaml": text}).series
        (series,), left_out = read(entries)
        (point,) = series.points
        assert (point.temperature_k, point.pressure_pa) == point.compressed == COMPRESSED
        assert (series.source, point.apparatus.reactor, left_out) == ("MIT", "constant_volume", [])
    with pytest.raises(InputError, match="temperature: is that before the compression"):
        read(entries, {"m.yaml": POINT + "    compressed-pressure: [32 bar]"})
