"""The jobs of the paper's workflow: its studies and its figures."""

from typing import Any, NamedTuple

from datafree.reproductions.paper.studies import PARAMETERS, paper_method
from datafree.results.stored import STUDY_RESULTS
from datafree.runs.rules import StudySize


class Drawing(NamedTuple):
    module: str  # of `reproductions.paper.figures`
    reads: tuple[str, ...]


FIGURES = {
    f"fig{number:02}": drawing
    for numbers, drawing in (
        (range(1, 6), Drawing("problem", ("reference",))),
        ([6], Drawing("problem", ("surrogate_test",))),
        (range(7, 12), Drawing("chains", ("reference", "paths"))),
        (range(12, 17), Drawing("pools", ("reference", "pools"))),
        ([17], Drawing("pools", ("convergence",))),
    )
    for number in numbers
}
RESULTS = (
    *STUDY_RESULTS,
    *("reference.json", "table1.csv", "claims.csv"),
    *(f"figures/{name}.{suffix}" for name in FIGURES for suffix in ("png", "pdf")),
)


def paper_studies(
    config: dict[str, Any], surrogate_file: str
) -> dict[str, tuple[StudySize, dict[str, Any]]]:
    """By name, each study's plan and the keys that set it apart."""
    outer, inner, others, default = (
        config[key] for key in ("outer", "inner", "other_counts", "default_method")
    )

    def study(points: int, chains: int, keys: dict[str, Any]) -> tuple[StudySize, dict[str, Any]]:
        literal = "paper" in keys
        pool = {"chains": chains, "pooling": "logarithmic" if literal else "linear"}
        nested = inner["steps"] * (literal and inner["solver"] == "amcmc")
        plan = StudySize(pool, points, len(PARAMETERS), keys["steps"], [surrogate_file], nested)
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
