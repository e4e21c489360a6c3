"""Which studies name a file or bring code, and the place that an error carries."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datafree import InputError
from datafree.study.experiments import CombinationSpec, study_from
from datafree.study.model import FitModel
from datafree.study.regression.coefficient_rows import RegressionTable
from datafree.study.schema import ExperimentSpec
from datafree.study.self_contained import check_self_contained
from datafree.study.yaml_files import Lines, parse_yaml, yaml_text

LINE = {
    "model": "a + b * x",
    "inputs": {"x": {"range": [9, 11]}},
    "parameters": {"a": "2.0(10)", "b": "0.50(10)"},
}


@pytest.mark.parametrize(
    "keys",
    [
        {"model": {"python": "mine.py:f"}},
        {"model": {"cantera": {"mechanism": "gri30.yaml"}}},
        {"regression": "t.txt"},
        {"regression": {"file": "t.txt"}},
        {"data": {"file": "t.csv"}},
        {"error_bars": {"file": "t.csv"}},
        {"experiments": {"one": "one.yaml"}},
        {"input_correlations": "t.csv"},
        {"similar_subjects": "t.csv"},
    ],
    ids=str,
)
def test_a_study_with_a_file_or_code_is_refused_by_that_key(keys):
    with pytest.raises(InputError, match="the page") as raised:
        check_self_contained(LINE | keys, "s.yaml")
    assert raised.value.faults[0].field.startswith(next(iter(keys)))


def test_no_key_has_been_added_that_the_check_has_not_heard_of():
    """Before you add a key here, refuse it in `self_contained` if it may name a file or code."""
    known = """title family model regression distribution program table_read output horizon entry
    coverage adjusted_for intercept inputs layout noise weights points parameters fit derived
    correlations input_correlations similar_subjects similar_correlations groups error_bars data
    method pooling paper seed chains steps systematic bars_include_borrowed experiments expression
    python ode cantera surrogate file text answers corrections columns rows"""
    kinds = ExperimentSpec, CombinationSpec, FitModel, RegressionTable
    assert {key for kind in kinds for key in kind.model_fields} == set(known.split())


@pytest.mark.parametrize(
    ("keys", "fields"),
    [
        ({"inputs": {"x": {"range": [11, 9]}}, "points": "many"}, ["inputs.x.range", "points"]),
        ({"inputs": {"a": {"range": [9, 11]}}}, ["inputs.a"]),
        ({"correlations": [["a", "c", 0.5]]}, ["correlations.0"]),
        ({"model": None, "program": "flexsurv"}, ["distribution"]),
    ],
)
def test_an_error_carries_each_faults_place_even_between_processes(keys, fields):
    with pytest.raises(InputError) as raised:
        study_from(LINE | keys, "s.yaml")
    error = pickle.loads(pickle.dumps(raised.value))
    assert [(fault.source, fault.field) for fault in error.faults] == [
        ("s.yaml", f) for f in fields
    ]
    assert str(error).splitlines() == [f"s.yaml: {f.field}: {f.cause}" for f in error.faults]


TEXT = st.text(st.characters(exclude_categories=["Cs"]))
TRICKY = st.sampled_from(
    ["1,000", "0,5", "2.50", "1e-8", "~", "a: b", "#", "*a", "\t", " x ", "yes", "\xa0a\u2009"]
)


@given(st.lists(TEXT | TRICKY, min_size=1, max_size=4))
def test_any_text_is_written_to_yaml_and_read_back_unchanged(texts):
    content = {"lines": Lines(texts), "list": list(texts), "keys": {f"k{t}": t for t in texts}}
    assert parse_yaml(yaml_text(content), "s.yaml") == content
