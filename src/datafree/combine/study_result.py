"""Make a study's one result from its experiments' results, its priors and what was borrowed."""

from collections import defaultdict

import numpy as np

from datafree.combine.combined_contrasts import set_contrasts
from datafree.combine.comparison import band_at
from datafree.combine.experiment_likelihood import reconstruct
from datafree.combine.hierarchical_model import UndeterminedError
from datafree.combine.recoding import recode_categories
from datafree.combine.reconstructed_experiment import ReconstructedExperiment
from datafree.combine.study_model import StudyModel
from datafree.combine.verdict import CombinedResult, sample_and_judge, withheld
from datafree.inference.conclude import StudyResult
from datafree.inference.problem import Problem
from datafree.posterior.combined import BorrowedValue, StatedPrior
from datafree.posterior.normal_form import normal_form
from datafree.posterior.parts import VerdictName
from datafree.posterior.single import Diagnostics, Posterior, PredictionBand, Provenance
from datafree.preparation.prior_box import PRIORS_BOX
from datafree.study.experiments import Study
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError
from datafree.support.formatting import listed
from datafree.support.parallel import one_blas_thread
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

# Fields of a lone experiment's result that still hold once it is combined with what else is known.
STILL_TRUE = (
    *("experiment", "inputs", "labels", "output", "noise", "baseline"),
    *("published_points", "data_sets"),
)
# Fields that also hold if it borrowed no parameter.
IF_SAME_PARAMETERS = ("fit_correlation", "fit_covariance", "even_design_correlation")


def _attributed(said: dict[str, list[str]], skipped: str | None = None) -> list[str]:
    """Merge the experiments' notes or reasons into one list for the study's result.

    `said` has each experiment's lines, by its name. If there are several experiments, each distinct
    line is prefixed with the names of all that have it. Lines that contain `skipped` are left out.
    """
    owners = defaultdict(list)
    for name, lines in said.items():
        for line in lines:
            if not (skipped and skipped in line):
                owners[line].append(name)
    several = len(said) > 1
    return [f"{listed(names)}: {line}" if several else line for line, names in owners.items()]


def _borrowed(study: Study) -> list[BorrowedValue]:
    """The result's row for each parameter that an experiment borrowed instead of fitting.

    A row says which experiment took the parameter as known, at what value, and which experiments,
    bar or prior give it its uncertainty in the combination.
    """
    rows = []
    for by, name, value, lenders, in_bars in study.borrowed:
        shared = study.shared[name]
        stated = [
            text for text, given in (("its bar", shared.bars), ("its prior", shared.prior)) if given
        ]
        row = BorrowedValue(
            by=by,
            parameter=name,
            value=value,
            lender=study.experiments[by].parameters[name].lender,
            uncertain_through=lenders + stated,
            in_bars=in_bars,
        )
        rows.append(row)
    return rows


def _notes(study: Study) -> list[str]:
    """Notes on the settings that a combination overrides: fixed parameters, and pooling rules."""
    notes = [
        f"{each.by} fixed {each.parameter}, which is uncertain elsewhere in the study, so it counts"
        " as borrowed. If it is another quantity, give it another name."
        for each in study.borrowed
        if study.experiments[each.by].parameters[each.parameter].fixed
    ]
    if pooled := [n for n, spec in study.experiments.items() if spec.pooling_rule != "linear"]:
        notes.append(f"The combination uses the linear pool of {listed(pooled)}, its likelihood.")
    return notes


def _bands(experiment: ReconstructedExperiment, theta: Floats, seed: int) -> list[PredictionBand]:
    """Recompute the prediction bands of a study's only experiment, from its combined posterior.

    The draws `theta` (n, q) also reflect its priors, borrowed parameters and systematic error. Each
    band is given with the parameters' correlations, and as if they were independent.
    """
    independent = stream(seed, "unpaired").permuted(theta, axis=0)
    bands = []
    for band in experiment.posterior.bands:
        x = band.places(experiment.posterior.inputs)
        joint, unpaired = (band_at(experiment, x, draws) for draws in (theta, independent))
        bands.append(band.model_copy(update={"joint": joint, "independent": unpaired}))
    return bands


def _set_normal_form(posterior: Posterior, samples: Floats, problems: dict[str, Problem]) -> None:
    """Set the result's multivariate normal summary of the combined `samples`.

    A parameter that any experiment sampled as its logarithm stays on that scale.
    """
    logarithms = {name for each in problems.values() for name in each.logarithmic_parameters}
    is_logarithm = np.array([name in logarithms for name in posterior.parameters])
    posterior.normal_form = normal_form(posterior, samples, is_logarithm)


def _combination(
    study: Study, problems: dict[str, Problem], outcomes: dict[str, StudyResult]
) -> CombinedResult:
    """Combine experiments that are each consistent into one verdict and posterior.

    Their likelihoods are reconstructed, rewritten in common parameters if their categories differ,
    tested for conflicts, and sampled together.

    Raises an `InputError` if together they leave a parameter free, or if a model fails at most
    values of its borrowed parameters.
    """
    experiments = []
    for name, problem in problems.items():
        try:
            experiments.append(reconstruct(study, name, problem, outcomes[name]))
        except (ArithmeticError, SimulationError) as error:
            cause = f"fails at most values of its borrowed parameters ({error}); give them `bounds`"
            raise study.experiments[name].error("model", cause) from None
    seed = study.settings["seed"]
    recoded = recode_categories(study, problems, experiments)
    try:
        study_model = StudyModel(recoded.experiments, recoded.shared)
        combination = sample_and_judge(study_model, seed)
    except UndeterminedError as error:
        free = listed([list(recoded.shared)[index] for index in error.parameters])
        cause = f"together they do not determine {free}; add an experiment or a `prior`"
        raise study.error("experiments", cause) from None
    if len(experiments) == 1 and combination.samples is not None:
        (lone,) = experiments
        posterior = combination.posterior
        kept = STILL_TRUE if lone.held else STILL_TRUE + IF_SAME_PARAMETERS
        for field in lone.posterior.model_fields_set.intersection(kept):
            setattr(posterior, field, getattr(lone.posterior, field))
        posterior.bands = _bands(
            lone, combination.samples[:, study_model.indices_of(lone.names)], seed
        )
    if combination.samples is not None:
        set_contrasts(combination.posterior, combination.samples, recoded, problems)
        _set_normal_form(combination.posterior, combination.samples, problems)
    combination.posterior.notes = recoded.notes + combination.posterior.notes
    return combination


def _diagnostics(own: list[Diagnostics], combination_size: float) -> Diagnostics:
    """The worst R̂ and effective size among the experiments' own and the combination's."""
    sizes = [*(each.effective_size for each in own), combination_size]
    return Diagnostics(
        r_hat=np.fmax.reduce([each.r_hat for each in own]),
        effective_size=np.fmin.reduce(sizes),
        combination_effective_size=combination_size,
    )


@one_blas_thread
def combine(
    study: Study, problems: dict[str, Problem], outcomes: dict[str, StudyResult]
) -> StudyResult:
    """Combine the experiments' own results into the study's, with its notes and provenance.

    One experiment that has no posterior leaves the study with none.
    """
    own = {name: outcome.posterior for name, outcome in outcomes.items()}
    if failed := {each.verdict for each in own.values()} - {"consistent"}:
        verdict: VerdictName = "inconsistent" if "inconsistent" in failed else "unconverged"
        reasons = _attributed({name: each.reasons for name, each in own.items()})
        posterior, samples, uses_boxes = withheld(list(study.shared), verdict, reasons)
    else:
        posterior, samples, uses_boxes = _combination(study, problems, outcomes)
    own_notes = {name: each.notes for name, each in own.items()}
    posterior.notes += _notes(study) + _attributed(own_notes, None if uses_boxes else PRIORS_BOX)
    unusual = [each for each in own.values() if each.unusual]
    posterior.unusual = bool(unusual)
    posterior.likely_causes = list(dict.fromkeys(c for each in unusual for c in each.likely_causes))
    posterior.borrowed = _borrowed(study)
    posterior.priors = {
        name: StatedPrior(**each.prior._asdict())
        for name, each in study.shared.items()
        if each.prior
    }
    posterior.summaries = [
        row.model_copy(update={"experiment": name})
        for name, each in own.items()
        for row in each.summaries
    ]
    posterior.diagnostics = _diagnostics(
        [each.diagnostics for each in own.values()],
        posterior.diagnostics.combination_effective_size,
    )
    posterior.experiments = own
    posterior.provenance = Provenance(**provenance(study.settings))
    return StudyResult(posterior, samples)
