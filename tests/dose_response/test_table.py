"""Reading the long table: its spellings, and what is said of each fault."""

import io

import numpy as np
import pandas as pd
import pytest

from datafree.dose_response.table import MOST_STUDIES, read_dose_table
from datafree.support.errors import InputError

CLEAN = """\
id,type,dose,cases,n,rr,lb,ub
A,cc,0,126,1414,1,,
A,cc,9,61,261,0.80,0.52,1.24
A,cc,27,69,228,1.70,0.81,3.56
B,ci,6,229,975,0.66,0.50,0.88
B,ci,0,159,480,1,1,1
B,ci,18,38,207,0.53,0.33,0.85
"""
FRAME = pd.read_csv(io.StringIO(CLEAN))
LOGS = {"logrr": np.log(FRAME.rr), "se": np.log(FRAME.ub / FRAME.lb) / 2 / 1.959964}
TYPED = """\
Table 2. Alcohol

Study;Design;Median dose;No. of cases;Controls;OR (95% CI)
A;Case-control;0;126;1.288;1,00 (ref)
;;9;61;200;0,80 (0,52–1,24)
;;27;69;159;1,70 (0,81–3,56)
B;CI;6;229;746;0,66 (0,50–0,88)
;;0;159;321;Ref.
;;18;38;169;0,53 (0,33–0,85)
"""


@pytest.fixture
def read(tmp_path):
    def read(given, coverage="95%"):
        if isinstance(given, str):
            (tmp_path / "studies.csv").write_text(given, encoding="utf-8")
            given = tmp_path / "studies.csv"
        return read_dose_table(given, coverage)

    return read


def numbers(table):
    names = ("dose", "log_ratio", "standard_error", "cases", "n")
    return np.concatenate([study.column(name) for study in table.studies for name in names])


SPELLINGS = {
    "a DataFrame": FRAME,
    "R's write.csv": FRAME.to_csv(na_rep="NA", quoting=2),
    "logarithms": FRAME.drop(columns=["rr", "lb", "ub"]).assign(**LOGS),
    "both forms": FRAME.assign(**LOGS),
    "logarithms with the ratio's ends": FRAME.drop(columns="rr").assign(logrr=LOGS["logrr"]),
    "logarithms with their own ends": FRAME.drop(columns="rr").assign(
        logrr=LOGS["logrr"], lb=np.log(FRAME.lb), ub=np.log(FRAME.ub)
    ),
    "metafor's": FRAME.drop(columns=["rr", "lb", "ub"]).assign(
        yi=LOGS["logrr"], vi=LOGS["se"] ** 2
    ),
    "coefficients beside the doses' ends": FRAME.drop(columns=["rr", "lb", "ub"]).assign(
        beta=LOGS["logrr"], SE=LOGS["se"], lower=FRAME.dose - 2, upper=FRAME.dose + 2
    ),
    "another column of estimates": FRAME.assign(estimate=FRAME.rr),
    "a reference with no ratio": CLEAN.replace("1414,1,,", "1414,,,"),
    "lrr and urr": CLEAN.replace("lb,ub", "LRR,URR"),
    "a regression's headers": CLEAN.replace("cases,n,rr,lb,ub", "Events,Total,HR,Lower,Upper"),
    "an interval in one cell": FRAME.drop(columns=["lb", "ub"]).assign(
        **{"95% CI": ["", "0.52-1.24", "(0.81, 3.56)", "0.50 to 0.88", "-", "0.33-0.85"]}
    ),
    "thousands": CLEAN.replace("1414", '"1,414"'),
    "an id in another case": CLEAN.replace("A,cc,9", "a,CC,9"),
    "typed by hand": TYPED,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_gives_the_same_studies(read, spelling):
    found = read(SPELLINGS[spelling])
    np.testing.assert_allclose(numbers(found), numbers(read(CLEAN)), rtol=1e-6)
    assert [(each.id, each.study.type, each.notes) for each in found.listed] == [
        ("A", "cc", []),
        ("B", "ci", []),
    ]


@pytest.mark.parametrize(
    ("old", "new", "note", "categories"),
    [
        ("A,cc,9,", "A,cc,5-14,", "row 3, column 'dose': '5-14' is not a number; the row is", 2),
        ("0.80,0.52", "8.0,0.52", "8 (0.52 to 1.24) is not an estimate within its interval", 2),
        ("0.80,0.52,1.24", "0.80,,", "row 3, column 'rr': has no bar, and is not 1", 2),
        ("0.80,0.52,1.24", "0.80,0.52,", "row 3", 2),
        ("0.80,0.52,1.24", "NA,NA,NA", "row 3 has no ratio, and is left out", 2),
        ("0.80,0.52,1.24", "0,0,1.24", "0 is not a ratio", 2),
        ("0.52,1.24", "0.52,12.4", "row 3: 0.8 (0.52 to 12.4) is lopsided", 3),
        (",61,", ",about 60,", "'about 60' is not a number; that count is taken as missing", 3),
        (",61,261", ",261,61", "row 3 has 261 cases among 61 subjects", 3),
        ("A,cc", "A,cohort", "its type is 'cohort', and not cc, ci or ir", 3),
        ("1414,1,,", "1414,1,0.9,1.1", "the study is left out: it has no reference", 0),
        (
            "1414,1,,\nA,cc,9,61,261,0.80,0.52,1.24",
            "1414,1,0.9,1.1\nA,cc,9,61,261,NR,,",
            "Floated",
            0,
        ),
        (
            "0,126,1414,1,,\nA,cc,9,61,261,0.80,0.52,1.24",
            "<1,1,9,1,,\nA,cc,9,1,9,NR,,",
            "no ref",
            0,
        ),
        ("A,cc,9", "A,cc,27,69,228,1.70,0.81,3.56\nA,cc,9", "row 5 repeats row 3", 3),
        ("A,cc,9", "A,cc,27", "rows 3 and 4 have one dose", 3),
        ("0.80,0.52,1.24", "1,,", "rows 2 and 3 are each a reference", 0),
    ],
)
def test_a_fault_is_named_and_stops_no_other_study(read, old, new, note, categories):
    faulty, sound = read(CLEAN.replace(old, new)).listed
    assert note in " ".join(faulty.notes)
    assert (len(faulty.study.column("dose")) if faulty.study else 0) == categories
    assert not sound.notes and len(sound.study.others) == 2


def test_a_row_without_its_id_is_named(read):
    found = read(CLEAN.replace("B,ci,6", ",ci,6"))
    assert found.unread == ["row 5 names no study, and is left out"]
    assert len(found.studies[0].others) == 2


def test_a_lower_end_of_zero_leaves_the_upper_half(read):
    (study, _) = read(CLEAN.replace("0.80,0.52,1.24", "0.1,0.0,0.7")).studies
    assert study.others[0].standard_error == pytest.approx(np.log(7) / 1.959964)


def test_the_coverage_comes_from_the_option_a_header_or_a_column(read):
    wide = read(CLEAN, "90%").studies[0].others[0].standard_error
    assert wide == pytest.approx(np.log(1.24 / 0.52) / 2 / 1.644854)
    for source in (CLEAN.replace("lb,", "lower 90%,"), FRAME.assign(coverage="90%")):
        assert read(source, None).studies[0].others[0].standard_error == wide


@pytest.mark.parametrize(
    ("source", "coverage", "message"),
    [
        (CLEAN, None, "never guessed; give --coverage"),
        (CLEAN, "lots", "--coverage: 'lots' is not a coverage"),
        (TYPED, "90%", "says 95%, but --coverage is 90%"),
        (CLEAN.replace("rr", "Estimate"), "95%", "'Estimate': may hold ratios or their logarithms"),
        (CLEAN.replace("dose", "amount"), "95%", "no column 'dose'"),
        (FRAME.drop(columns=["lb", "ub"]), "95%", "has no bars"),
        (FRAME.drop(columns=["lb", "ub"]).assign(se=0.1), None, "ratio or of its logarithm"),
        (CLEAN.replace("cases,n,rr", "cases,crude OR,adjusted OR"), "95%", "2 columns are named"),
        (
            FRAME.assign(logrr="(0.22)", se=0.1),
            None,
            r"row 2, column 'logrr': '\(0.22\)' is unclear",
        ),
        (FRAME.assign(dose=1), "95%", "no study can be used; study A: .*no ratio at another dose"),
        (FRAME.sample(MOST_STUDIES + 1, replace=True).assign(id=range(2001)), None, "the limit is"),
    ],
    ids=lambda given: given if isinstance(given, str) and "\n" not in given else "",
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(read, source, coverage, message):
    with pytest.raises(InputError, match=message):
        read(source, coverage)
