"""What a result says of itself: its scale, and the checks that it offers."""

import lxml.html
import pytest

import datafree
from datafree.posterior.combined import posterior_from
from datafree.results.words import describe

LINE = {"model": "a + b * x", "inputs": {"x": {"range": [0, 10]}}, "points": 20, "steps": 100}
LINE |= {"parameters": {"a": "2.00(30)", "b": "0.500(50)"}}
NAMES = [f"a_covariate_with_a_long_name_{letter}" for letter in "abc"]


def bare(**entry):
    return {"model": "rr", "coverage": "95%", "parameters": {"rr": entry}, "steps": 100}


def test_an_interval_with_a_coarse_end_is_consistent():
    result = datafree.infer(bare(value="0.99", interval=["0.98", "1.0"]), cores=1)
    assert result.verdict == "consistent"
    # The half-width is below 0.02, and the value's own rounding has an sd of 0.003.
    assert 0.003 < result.sd[0] < 0.011
    assert "residual sd" not in repr(result)


def test_a_bare_ratio_is_said_to_be_a_logarithm():
    one = bare(ratio="1.50 (1.10-2.05)") | {"family": "logistic"}
    assert "rr is the logarithm of the ratio, which is 1.50 (" in repr(datafree.infer(one, cores=1))
    both = datafree.infer({"experiments": {"a": one, "b": one}}, cores=1)
    assert "rr is the logarithm of the ratio" in both._repr_html_()
    assert both.plot()["prediction"].axes[0].get_xscale() == "log"


@pytest.mark.parametrize("fit", [{}, {"residual_sd": "0.69"}])
def test_the_implied_residual_sd_is_a_check_only_where_none_was_given(fit):
    result = datafree.infer(LINE | {"fit": fit}, cores=1)
    assert result.verdict == "consistent"
    assert ("implied residual sd" in repr(result)) == (not fit)


@pytest.fixture(scope="module")
def without_sample_size():
    terms = ["intercept", *NAMES]
    rows = [{"term": term, "estimate": "0.52", "standard_error": "0.11"} for term in terms]
    return datafree.infer({"regression": rows, "steps": 100}, cores=1)


def test_a_residual_sd_that_may_be_anything_is_not_offered(without_sample_size):
    assert without_sample_size.open["residual_sd"]
    assert "implied residual sd" not in repr(without_sample_size)


def test_long_names_are_numbered_over_their_correlations(without_sample_size):
    page = lxml.html.fromstring(without_sample_size._repr_html_())
    assert page.xpath("//th/text()")[-3:] == ["correlation with 1", "2", "3"]
    assert f"3. {NAMES[1]}" in page.xpath("//td/text()")


def test_a_built_in_study_gets_no_advice_on_its_file():
    posterior = posterior_from(datafree.infer(LINE, cores=1).posterior)
    for advice in ("set `family`", "check it against the publication", "would help most"):
        assert advice in describe(posterior)
        assert advice not in describe(posterior, is_built_in=True)
    assert "The lost fit's own band" in describe(posterior, is_built_in=True)
