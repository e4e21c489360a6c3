"""The three stages in this process."""

from datafree.pipeline.chain import Chain, run_chain
from datafree.pipeline.conclude import Outcome, conclude
from datafree.pipeline.prepare import prepare
from datafree.progress import progress_bar
from datafree.study.schema import Study
from datafree.threads import in_threads, one_blas_thread


@one_blas_thread
def run_study(study: Study, cores: int = 1) -> Outcome:
    problem = prepare(study)
    with progress_bar(study.chains, "chains") as bar:

        def chain(index: int) -> Chain:
            result = run_chain(problem, study.seed, index, study.length)
            bar.update()
            return result

        chains = in_threads(chain, range(study.chains), cores)
    return conclude(problem, chains, study.settings, cores)
