"""The keys that tie experiments together, and the messages for mistakes in them."""

import pytest

from datafree import InputError, infer
from datafree.combine.original_fits import as_fitted
from datafree.study.experiments import study_from

FITTED = {"value": 1.0, "standard_error": 0.1}


def experiment(**parameters):
    model = " + ".join(f"{name} * x^{power}" for power, name in enumerate(parameters))
    return {"model": model, "inputs": {"x": {"range": [0, 1]}}, "parameters": parameters}


def borrowed(source, **keys):
    return {"value": 1.0, "borrowed": source} | keys


def several(*experiments, **keys):
    return {"experiments": dict(zip(("one", "two", "three"), experiments, strict=False))} | keys


PLAIN = experiment(a=FITTED, b=FITTED)
MISTAKES = {
    "one borrowed c from three, and three borrowed b from two, and two borrowed a": several(
        experiment(a=FITTED, c=borrowed("three")),
        experiment(b=FITTED, a=borrowed("one")),
        experiment(c=FITTED, b=borrowed("two")),
    ),
    "circle: one borrowed b from one": several(experiment(a=FITTED, b=borrowed("one"))),
    "experiments.two: parameters.b.borrowed: the study has no experiment 'onne'; did you": several(
        PLAIN, experiment(c=FITTED, b=borrowed("onne"))
    ),
    "one has no uncertain parameter 'd'": several(PLAIN, experiment(c=FITTED, d=borrowed("one"))),
    "takes its uncertainty from one": several(PLAIN, experiment(c=FITTED, b=borrowed("one", sd=1))),
    "parameters.b: is borrowed, but no experiment fitted it": experiment(
        a=FITTED, b=borrowed(True)
    ),
    "needs the `value` at which": experiment(a=FITTED, b={"borrowed": True, "guess": 1}),
    "parameters.a: has different priors": several(
        experiment(a=FITTED | {"prior": {"mean": 0, "sd": 1}}),
        parameters={"a": {"prior": {"mean": 0, "sd": 2}}},
    ),
    "parameters.z: no experiment fitted": several(PLAIN, parameters={"z": {"bounds": [0, 1]}}),
    "parameters.a.prior: give {mean, sd}, or": experiment(a=FITTED | {"prior": {"mean": 1}}),
    "systematic: should be `none`": several(PLAIN, systematic=0.05),
    "systematic.sd: must be positive": PLAIN | {"systematic": "-5%"},
    "model: belongs to one experiment": several(PLAIN, model="a"),
    "experiments.one: there is no file": several("absent.yaml"),
    "cannot be nested": several(several(PLAIN)),
    "experiments: expected 1 to 100": {"experiments": ["one.yaml"]},
    "no parameter is `borrowed`": PLAIN | {"bars_include_borrowed": True},
    "parameters.a: the borrowed parameters alone would give it a bar of": (
        experiment(a=FITTED, b=borrowed(True, sd=1)) | {"bars_include_borrowed": True}
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(InputError) as caught:
        infer(MISTAKES[message])
    assert message in str(caught.value)


def test_only_one_experiment_with_nothing_added_is_plain():
    assert study_from(PLAIN).is_plain
    assert study_from(PLAIN | {"systematic": "none"}).is_plain
    assert not study_from(PLAIN | {"systematic": "5%"}).is_plain


def test_an_experiments_own_systematic_error_overrides_the_studys():
    study = study_from(several(PLAIN, PLAIN | {"systematic": "2%"}, PLAIN | {"systematic": "none"}))
    assert [each.label for each in study.systematic.values()] == ["inferred", "stated", "none"]


def test_a_bar_that_two_borrowers_quote_counts_once():
    quoted = borrowed(True, sd=0.1)
    study = study_from(several(experiment(a=FITTED, c=quoted), experiment(b=FITTED, c=quoted)))
    assert study.shared["c"].bars == [(1.0, 0.1, False)]


def test_chains_do_not_depend_on_what_is_applied_after_them():
    def seen_by_chains(sd):
        keys = experiment(a=FITTED | {"prior": {"mean": 1, "sd": sd}}, b=borrowed(True, sd=sd))
        return as_fitted(study_from(several(keys | {"systematic": {"sd": sd}})), "one").settings

    assert seen_by_chains(1) == seen_by_chains(2)
