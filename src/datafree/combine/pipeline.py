"""A whole study in this process: prepare, chain and conclude each experiment, then combine."""

from datafree.combine.separate import as_fitted, has_priors
from datafree.inference.chain import Chain, run_chain
from datafree.inference.conclude import Outcome, conclude
from datafree.inference.prepare import prepare
from datafree.inference.problem import Problem
from datafree.study.experiments import Study
from datafree.support.parallel import in_threads, one_blas_thread, progress_bar


@one_blas_thread
def run_experiments(study: Study, cores: int = 1) -> tuple[dict[str, Problem], dict[str, Outcome]]:
    specs = {name: as_fitted(study, name) for name in study.experiments}
    # All are prepared first, so that a mistake in the last shows before any chain runs.
    problems = {
        name: prepare(spec, has_priors=has_priors(study, name)) for name, spec in specs.items()
    }
    with progress_bar(sum(spec.chains for spec in specs.values()), "chains") as bar:

        def outcome(name: str, problem: Problem) -> Outcome:
            spec = specs[name]

            def chain(index: int) -> Chain:
                result = run_chain(problem, spec.seed, index, spec.length)
                bar.update()
                return result

            chains = in_threads(chain, range(spec.chains), cores)
            return conclude(problem, chains, spec.settings, cores)

        return problems, {name: outcome(name, problem) for name, problem in problems.items()}


def run_study(study: Study, cores: int = 1) -> Outcome:
    problems, outcomes = run_experiments(study, cores)
    if study.is_plain:
        return next(iter(outcomes.values()))
    # A plain study is spared the imports of the combination.
    from datafree.combine.outcome import combine

    return combine(study, problems, outcomes)
