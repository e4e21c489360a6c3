"""The three stages in this process."""

from datafree.pipeline.chain import run_chain
from datafree.pipeline.conclude import Outcome, conclude
from datafree.pipeline.prepare import prepare
from datafree.study.schema import Study


def run_study(study: Study, cores: int = 1) -> Outcome:
    problem = prepare(study)
    chains = [run_chain(problem, study.seed, index, study.length) for index in range(study.chains)]
    return conclude(problem, chains, study.settings)
