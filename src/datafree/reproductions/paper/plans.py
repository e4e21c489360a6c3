"""The jobs of the paper's workflow: its studies and its figures."""

from dataclasses import replace
from typing import Any, NamedTuple

from datafree.reproductions.paper.settings import PaperSettings
from datafree.reproductions.paper.studies import PARAMETERS, paper_method
from datafree.results.stored import STUDY_RESULTS
from datafree.runs.rules import StudySize


class Drawing(NamedTuple):
    """How one figure is drawn: by which function, and from which steps' stored results."""

    function: str  # of `reproductions.paper.figures`
    reads: tuple[str, ...]


_OF_REFERENCE, _OF_PATHS, _OF_POOLS = ("reference",), ("reference", "paths"), ("reference", "pools")
FIGURES = {
    "fig01": Drawing("synthetic_data", _OF_REFERENCE),
    "fig02": Drawing("reference_trace", _OF_REFERENCE),
    "fig03": Drawing("marginals", _OF_REFERENCE),
    "fig04": Drawing("joint", _OF_REFERENCE),
    "fig05": Drawing("nominal_fit", _OF_REFERENCE),
    "fig06": Drawing("surrogate_errors", ("surrogate_test",)),
    "fig07": Drawing("one_path", _OF_PATHS),
    "fig08": Drawing("one_chain_data", _OF_PATHS),
    "fig09": Drawing("weights", _OF_PATHS),
    "fig10": Drawing("all_chains_data", _OF_PATHS),
    "fig11": Drawing("summaries", _OF_PATHS),
    "fig12": Drawing("growing_segment", _OF_POOLS),
    "fig13": Drawing("all_chains", _OF_POOLS),
    "fig14": Drawing("segment_marginals", _OF_POOLS),
    "fig15": Drawing("chain_marginals", _OF_POOLS),
    "fig16": Drawing("growing_marginals", _OF_POOLS),
    "fig17": Drawing("convergence", ("convergence",)),
}
RESULTS = (
    *STUDY_RESULTS,
    *("reference.json", "table1.csv", "claims.csv"),
    *(f"figures/{name}.{suffix}" for name in FIGURES for suffix in ("png", "pdf")),
)


class PlannedStudy(NamedTuple):
    """One study of the paper's workflow."""

    size: StudySize
    keys: dict[str, Any]  # those of its study file that set it apart from the others


def paper_studies(config: PaperSettings, surrogate_file: str) -> dict[str, PlannedStudy]:
    """Plan the studies that the reproduction of the paper runs, by name.

    They are the paper's own, the same with other sample sizes, and the same by datafree's default
    method.
    """
    outer, inner, default = config.outer, config.inner, config.default_method

    def by_paper_method(points: int, chains: int) -> PlannedStudy:
        """Plan a study by the paper's own algorithm, with this sample size and number of chains."""
        size = StudySize(
            chains=chains,
            pooling="logarithmic",
            points=points,
            parameters=len(PARAMETERS),
            steps=outer.steps,
            surrogate=[surrogate_file],
            inner_steps=inner.steps if inner.solver == "amcmc" else 0,
        )
        keys = paper_method(outer, inner) | {"points": points, "seed": config.seed}
        return PlannedStudy(size, keys)

    studies = {"paper": by_paper_method(outer.points, outer.chains)}
    for points in config.other_counts.points:
        if points != outer.points:
            studies[f"paper_{points}_points"] = by_paper_method(points, config.other_counts.chains)
    studies["default_method"] = PlannedStudy(
        replace(
            studies["paper"].size,
            chains=default.chains,
            pooling="linear",
            steps=default.steps,
            inner_steps=0,
        ),
        {"steps": default.steps, "points": outer.points, "seed": config.seed},
    )
    return studies
