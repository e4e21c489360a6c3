"""The scale of the exported covariance, on samples whose normal scale is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.posterior.normal_form import normal_form
from datafree.posterior.single import Posterior

RIDGE = np.array([[0.04, 0.0199], [0.0199, 0.01]])


def form_of(samples):
    posterior = Posterior(format=1, verdict="consistent", parameters=["A", "E"])
    posterior.set_moments(samples.T, np.ones(len(samples)))
    return normal_form(posterior, samples, np.zeros(2, bool)), posterior


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-30, 30))
def test_a_prefactor_on_a_ridge_is_exported_as_its_logarithm_in_any_unit(log_unit):
    samples = np.random.default_rng(0).multivariate_normal([log_unit, 2], RIDGE, 5000)
    samples[:, 0] = np.exp(samples[:, 0])
    form, _ = form_of(samples)
    assert form.parameters == ["log(A)", "E"]
    assert form.covariance == pytest.approx(RIDGE, rel=0.05)


@pytest.mark.parametrize("mean", [1.0, 10.0, 1e4])
def test_normal_samples_stay_on_their_own_scale(mean):
    form, posterior = form_of(np.random.default_rng(0).multivariate_normal([mean, 2], RIDGE, 5000))
    assert form.parameters == ["A", "E"]
    assert np.array_equal(form.covariance, posterior.covariance)
