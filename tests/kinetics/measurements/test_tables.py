"""Tables of measurements, and data that were printed twice."""

from itertools import permutations

import pytest

from datafree.support.errors import InputError

HEADER = "source,series,T,pressure (atm),mixture,ignition,delay (us)"
ROW = 'Ames,a,1100,2,"H2: 2, O2: 1, ar: 97",peak: oh,250'


def table(*rows, header=HEADER):
    return {"t.csv": "\n".join([header, *rows])}


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER},error (%),pressure_rise (%/ms)\n{ROW},10,2",
        f"{HEADER},error (2σ),pressure rise (1/ms)\n{ROW},50,0.02",
        "Source;T (°C);P [kPa];mixture;ignition;delay / ms;error (us);pressure_rise (1/s)\n"
        "Ames;826,85;202,65;hydrogen: 2%, O2: 1%, Ar: 97%, CO: 0%;Peak: OH;0,25;25;20",
    ],
)
def test_units_and_spelling_do_not_matter(read, text):
    ((series,), left_out) = read("t.csv", {"t.csv": text}, hydrogen="H2")
    (point,) = series.points
    numbers = point.temperature_k, point.pressure_pa, point.value, point.error
    assert numbers == pytest.approx((1100, 202650, 250e-6, 0.1))
    assert point.mixture == pytest.approx({"H2": 0.02, "O2": 0.01, "AR": 0.97})
    assert point.apparatus.pressure_rise == pytest.approx(20)
    assert (point.apparatus.ignition.peak, point.apparatus.reactor) == ("OH", "constant_volume")
    assert not left_out


def test_an_unnamed_series_is_one_source_mixture_and_criterion(read):
    row = ROW.replace(",a,", ",,") + ","
    others = [row.replace(*pair) for pair in [("97", "90"), ("peak", "onset"), ("Ames", "Bonn")]]
    rows = [each.replace("1100", f"110{n}") for n, each in enumerate([row, row, *others])]
    rows[1] = rows[1].replace("Ames", "AMES.")
    flame = 'Ames,,298,1,"H2: 2, O2: 1, N2: 3.76",,,210'
    series, _ = read("t.csv", table(*rows, flame, header=f"{HEADER},flame_speed (cm/s)"))
    assert sorted(len(each.points) for each in series) == [1, 1, 1, 1, 2]
    assert max(each.points[0].value for each in series) == pytest.approx(2.1)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("oh", "CH*", "CH* marks the ignition"), ("ar", "CO", "CO is in"), ("peak", "min", "'min'")],
)
def test_what_cannot_be_simulated_is_named(read, old, new, reason):
    series, (left_out,) = read("t.csv", table(ROW, ROW.replace(old, new)))
    assert len(series[0].points) == 1
    assert left_out.where == "t.csv: row 3"
    assert reason in left_out.reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("250", "-1", "row 2, column 'delay': must be positive"),
        ("1100", "0.91", "row 2, column 'T': 0.91 K"),
        ("2, O2: 1, ar: 97", "2%, O2: 1%", "row 2, column 'mixture': adds up to 3%"),
        ("O2: 1", "O2: -1", "row 2, column 'mixture'"),
        ("peak: oh", "OH", "row 2, column 'ignition'"),
        ("delay (us)", "delay", "needs its unit"),
        ("(atm)", "(K)", "'K' is not a unit like Pa"),
        ("series", "dP/dt (%/ms)", "name it 'pressure_rise'"),
    ],
)
def test_a_malformed_table_is_refused(read, old, new, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read("t.csv", {"t.csv": f"{HEADER}\n{ROW}".replace(old, new)})


def test_a_reprint_counts_once_in_any_order_and_replicates_stay(read):
    def printed(source, pressure, shots):
        rows = [f'{source},a,{T},{pressure},"H2: 2, O2: 1",peak: OH,{delay}' for T, delay in shots]
        return "\n".join([HEADER, *rows])

    files = {
        "a.csv": printed("Ames", 2, [(1000.4, 512.3), (1100, 96.6), (1200, 31.2), (1200, 31.2)]),
        "b.csv": printed("Bonn", 2.03, [(1000, 512), (1100, 97), (1200, 31), (1300, 12)]),
        "c.csv": printed("Caen", 2, [(1000, 470), (1100, 97), (1200, 36)]),
    }
    files["c.csv"] = files["c.csv"].replace(",97", ",96.9")
    for order in permutations([*files, "a.csv"]):
        series, left_out = read(list(order), files)
        assert [(each.source, len(each.points)) for each in series] == [
            ("Ames", 4),
            ("Bonn", 1),
            ("Caen", 3),
        ]
        assert len(left_out) == 7
        assert (left_out[4].where, left_out[4].reason[:20]) == (
            "b.csv: row 2",
            "repeats a.csv: row 2",
        )


def test_two_laboratories_may_find_one_flame_speed(read):
    rows = [f'{source},298,1,"H2: 2, O2: 1, N2: 3.76",210' for source in ("Ames", "Bonn")]
    header = "source,T,pressure (atm),mixture,flame_speed (cm/s)"
    assert len(read("t.csv", table(*rows, header=header)).series) == 2
