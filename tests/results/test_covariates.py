"""What a result says of its covariates: which are far from its subjects, and which are held."""

import pytest

import datafree

pytestmark = pytest.mark.filterwarnings("error:predict")

AGE = {"mean": "5.83", "sd": "0.92"}
ROWS = [
    {"term": "intercept", "estimate": "-2.00", "standard_error": "0.38"},
    {"term": "age", "estimate": "0.300", "standard_error": "0.064"},
]
LOGISTIC = {"family": "logistic", "regression": ROWS, "points": 1250, "steps": 100}


@pytest.mark.parametrize(
    ("family", "age", "described"),
    [
        ("logistic", AGE, "mean 5.83 and sd 0.92"),
        ("least_squares", AGE, "mean 5.83 and sd 0.92"),
        ("logistic", {"range": [4, 8]}, "values from 4 to 8"),
        ("logistic", {"quartiles": ["5.2", "6.5"]}, "quartiles 5.2 and 6.5"),
    ],
)
def test_a_slip_of_units_is_warned_of_at_the_callers_line(family, age, described):
    result = datafree.infer(LOGISTIC | {"family": family, "inputs": {"age": age}}, cores=1)
    result.predict(age=[3, 9])
    with pytest.warns(UserWarning, match=f"age = 70 .* {described}.* units") as caught:
        result.predict(age=[7, 70])
    assert [each.filename for each in caught] == [__file__]


def test_a_curve_is_extrapolated_without_a_warning():
    line = {"model": "a + b * x", "inputs": {"x": {"range": [0, 10]}}, "points": 20, "steps": 100}
    result = datafree.infer(line | {"parameters": {"a": "2.00(30)", "b": "0.500(50)"}}, cores=1)
    assert result.predict(x=1000).loc[1000, 0.5] == pytest.approx(502, rel=0.02)


def test_a_survival_fit_names_its_unit_and_its_covariates_and_extrapolates_in_time():
    study = {
        "family": "survival",
        "model": "exp(-t / exp(a + b * age))",
        "inputs": {"t": {"range": [0, 36], "label": "months"}, "age": AGE},
        "parameters": {"a": "3.60(37)", "b": "-0.180(63)"},
    }
    result = datafree.infer(study | {"points": 410, "fit": {"events": 299}, "steps": 100}, cores=1)
    assert "Survival times (months), with 95% intervals. Other inputs (age) are" in repr(result)
    result.predict(t=600, age=7)
    with pytest.warns(UserWarning, match="age = 70"):
        result.predict(t=12, age=70)
