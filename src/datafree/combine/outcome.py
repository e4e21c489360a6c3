"""After the last stage: one result from a study's experiments, priors and borrowed parameters."""

from collections import defaultdict
from typing import Any

from datafree.combine.assembly import Assembly
from datafree.combine.comparison import band_at, inputs_of
from datafree.combine.conclusion import Combination, conclude, listed
from datafree.combine.handover import reconstruct
from datafree.combine.product import UndeterminedError
from datafree.combine.reconstruction import Reconstruction
from datafree.inference.box import PRIORS_BOX
from datafree.inference.conclude import FORMAT, Outcome
from datafree.inference.problem import Problem
from datafree.study.experiments import Study
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError
from datafree.support.files import plain
from datafree.support.parallel import one_blas_thread
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

# Keys of a lone experiment's result that still hold once it is combined with what else is known.
STILL_TRUE = ("experiment", "inputs", "noise", "published_points", "data_sets")
IF_SAME_PARAMETERS = ("fit_correlation", "even_design_correlation")


def _attributed(posteriors: dict[str, Any], key: str, skipped: str | None = None) -> list[str]:
    """Each experiment's `notes` or `reasons`, said once for all that share one."""
    owners = defaultdict(list)
    for name, posterior in posteriors.items():
        for line in posterior[key]:
            if not (skipped and skipped in line):
                owners[line].append(name)
    several = len(posteriors) > 1
    return [f"{listed(names)}: {line}" if several else line for line, names in owners.items()]


def _borrowed(study: Study) -> list[dict[str, Any]]:
    rows = []
    for by, name, value, lenders, in_bars in study.borrowed:
        shared = study.shared[name]
        stated = [
            text for text, given in (("its bar", shared.bars), ("its prior", shared.prior)) if given
        ]
        rows.append(
            {
                "by": by,
                "parameter": name,
                "value": value,
                "lender": study.experiments[by].parameters[name].lender,
                "from": lenders + stated,
                "in_bars": in_bars,
            }
        )
    return rows


def _notes(study: Study) -> list[str]:
    notes = [
        f"{each.by} fixed {each.parameter}, which is uncertain elsewhere in the study, so it counts"
        " as borrowed. If it is another quantity, give it another name."
        for each in study.borrowed
        if study.experiments[each.by].parameters[each.parameter].fixed
    ]
    if pooled := [n for n, spec in study.experiments.items() if spec.pooling_rule != "linear"]:
        notes.append(f"The combination uses the linear pool of {listed(pooled)}, its likelihood.")
    return notes


def _bands(experiment: Reconstruction, theta: Floats, seed: int) -> list[dict[str, Any]]:
    """A lone experiment's `bands`, from the combined draws of its parameters."""
    independent, bands = stream(seed, "unpaired").permuted(theta, axis=0), []
    for band in experiment.posterior["bands"]:
        x = inputs_of(band, experiment.posterior["inputs"])
        joint, unpaired = (band_at(experiment, x, draws) for draws in (theta, independent))
        bands.append(band | {"joint": joint, "independent": unpaired})
    return bands


def _combination(
    study: Study, problems: dict[str, Problem], outcomes: dict[str, Outcome]
) -> Combination:
    experiments = []
    for name, problem in problems.items():
        try:
            experiments.append(reconstruct(study, name, problem, outcomes[name]))
        except (ArithmeticError, SimulationError) as error:
            cause = f"fails at most values of its borrowed parameters ({error}); give them `bounds`"
            raise study.experiments[name].error("model", cause) from None
    seed = study.settings["seed"]
    try:
        assembly = Assembly(experiments, study.shared)
        combination = conclude(assembly, seed)
    except UndeterminedError as error:
        free = listed([list(study.shared)[index] for index in error.parameters])
        cause = f"together they do not determine {free}; add an experiment or a `prior`"
        raise study.error("experiments", cause) from None
    if len(experiments) == 1 and combination.samples is not None:
        (lone,), content = experiments, combination.content
        kept = STILL_TRUE if lone.held else STILL_TRUE + IF_SAME_PARAMETERS
        content |= {key: lone.posterior[key] for key in kept}
        content["bands"] = _bands(lone, combination.samples[:, assembly.places(lone.names)], seed)
    return combination


def _diagnostics(posteriors: dict[str, Any], combination: Combination) -> dict[str, Any]:
    own = [each["diagnostics"] for each in posteriors.values() if "diagnostics" in each]
    sizes = [*(each["effective_size"] for each in own), combination.effective_size]
    return {
        "r_hat": max((each["r_hat"] for each in own if each["r_hat"]), default=None),
        "effective_size": min(filter(None, sizes), default=None),
        "combination_effective_size": combination.effective_size,
    }


@one_blas_thread
def combine(study: Study, problems: dict[str, Problem], outcomes: dict[str, Outcome]) -> Outcome:
    """One experiment that has no posterior leaves the study with none."""
    posteriors = {name: outcome.posterior for name, outcome in outcomes.items()}
    if failed := {posterior["verdict"] for posterior in posteriors.values()} - {"consistent"}:
        verdict = "inconsistent" if "inconsistent" in failed else "unconverged"
        combination = Combination(verdict, _attributed(posteriors, "reasons"), [], {})
    else:
        combination = _combination(study, problems, outcomes)
    own_notes = _attributed(posteriors, "notes", None if combination.uses_boxes else PRIORS_BOX)
    result = {
        "format": FORMAT,
        "verdict": combination.verdict,
        "reasons": combination.reasons,
        "notes": combination.notes + _notes(study) + own_notes,
        "parameters": list(study.shared),
        **combination.content,
        "borrowed": _borrowed(study),
        "priors": {name: s.prior._asdict() for name, s in study.shared.items() if s.prior},
        "summaries": [
            {"experiment": name} | row
            for name, posterior in posteriors.items()
            for row in posterior["summaries"]
        ],
        "diagnostics": _diagnostics(posteriors, combination),
        "experiments": posteriors,
        "provenance": provenance(study.settings),
    }
    return Outcome(plain(result), combination.samples)
