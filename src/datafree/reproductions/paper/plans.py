"""The jobs of the paper's workflow: its studies and its figures."""

from typing import Any, NamedTuple

from datafree.reproductions import Settings
from datafree.reproductions.paper.studies import PARAMETERS, paper_method
from datafree.results.stored import STUDY_RESULTS
from datafree.runs.rules import StudySize


class Drawing(NamedTuple):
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


def paper_studies(
    config: Settings, surrogate_file: str
) -> dict[str, tuple[StudySize, dict[str, Any]]]:
    """By name, each study's plan and the keys that set it apart."""
    outer, inner, others, default = (
        config[key] for key in ("outer", "inner", "other_counts", "default_method")
    )

    def study(points: int, chains: int, keys: dict[str, Any]) -> tuple[StudySize, dict[str, Any]]:
        literal = "paper" in keys
        pooling = "logarithmic" if literal else "linear"
        nested = inner["steps"] * (literal and inner["solver"] == "amcmc")
        plan = StudySize(
            chains=chains,
            pooling=pooling,
            points=points,
            parameters=len(PARAMETERS),
            steps=keys["steps"],
            surrogate=[surrogate_file],
            inner_steps=nested,
        )
        return plan, keys | {"points": points, "seed": config["seed"]}

    method = paper_method(outer, inner)
    return {
        "paper": study(outer["points"], outer["chains"], method),
        **{
            f"paper_{points}_points": study(points, others["chains"], method)
            for points in others["points"]
            if points != outer["points"]
        },
        "default_method": study(outer["points"], default["chains"], {"steps": default["steps"]}),
    }
