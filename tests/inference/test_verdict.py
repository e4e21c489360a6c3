import pytest

from datafree.inference.chain import run_chain
from datafree.inference.verdict import judge
from datafree.preparation.prepare import prepare
from datafree.study.experiments import study_from

STEPS = 200
STUDY = {
    "model": "a + b * x",
    "inputs": {"x": {"range": [1, 9]}},
    "points": 12,
    "parameters": {
        "a": {"value": "1.000", "standard_error": "0.55"},
        "b": {"value": "2.000", "standard_error": "0.10"},
    },
}


@pytest.mark.parametrize(
    ("astray", "verdict"), [(0, "consistent"), (1, "unconverged"), (4, "inconsistent")]
)
def test_numbers_that_some_chain_met_are_never_called_inconsistent(astray, verdict):
    (experiment,) = study_from(STUDY).experiments.values()
    problem = prepare(experiment)
    chains = [run_chain(problem, 0, index, STEPS) for index in range(4)]
    for chain in chains[:astray]:
        chain.reproduced.achieved[:, 1] *= 2
    assert judge(problem, chains, STEPS).verdict == verdict
