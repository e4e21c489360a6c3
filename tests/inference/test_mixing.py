import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from datafree.inference.convergence import measure_mixing


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(40, 400), st.floats(0, 0.95), st.floats(0, 1))
def test_r_hat_and_the_effective_size_are_arviz_s(chains, draws, memory, apart):
    import arviz  # Both workers collect at once, and its first import of a day is not safe then.

    rng = np.random.default_rng(draws)
    series = lfilter([1], [1, -memory], rng.standard_normal((chains, draws)))
    series += apart * np.arange(chains)[:, None]
    found = measure_mixing("a", series)
    assert found.r_hat == pytest.approx(arviz.rhat(series), rel=1e-3)
    assert found.effective_size == pytest.approx(arviz.ess(series), rel=1e-3)
