from pathlib import Path

import numpy as np
import pytest

import datafree


def test_a_surrogate_follows_the_combination_away_from_its_own_fit(measure):
    """The prior lies hundreds of standard errors from the fit, within the systematic error."""
    Path("model.py").write_text("import numpy as np\ndef f(x, b): return x * np.exp(np.sin(b))")
    raw = measure(lambda x, b: x * np.exp(np.sin(b)), [0.1], np.linspace(1, 2, 12), 0.005)

    def posterior(model):
        study = raw.study(model, ["b"], systematic={"sd": "50%"})
        study["parameters"]["b"]["prior"] = {"mean": 1.0, "sd": 0.2}
        return datafree.infer(study, cores=1)

    slow = posterior({"python": "model.py:f", "surrogate": True})
    exact = posterior("x * exp(sin(b))")
    assert slow.verdict == exact.verdict == "consistent"
    assert slow.samples["b"].mean() == pytest.approx(exact.samples["b"].mean(), abs=0.02)
    assert slow.samples["b"].std() == pytest.approx(exact.samples["b"].std(), rel=0.05)
