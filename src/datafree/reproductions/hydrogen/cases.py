"""The six sets of assumptions that are compared, and the experiments that each is run on."""

from typing import Any, NamedTuple

from datafree.reproductions.hydrogen.rows import BORROWED, EVALUATION

N2_PER_O2 = 3.76
FIGURES = ("rates", "correlations", "bands")
OBSERVED = ("ignition", "flames")

_WITH_RATIO = {"other_reactions": "fixed", "leave_out": [EVALUATION]}
_FITS_ALONE = {"other_reactions": "fixed", "leave_out": [EVALUATION, BORROWED["source"]]}


class Case(NamedTuple):
    label: str
    keys: dict[str, Any]  # of the conditions
    spread: str = "joint"
    is_linked: bool = True  # False keeps each reaction's own uncertainty, but none between them


CASES = {
    "independent": Case("independent bars", _FITS_ALONE | {"systematic": "none"}, "independent"),
    "precision": Case("the fits' covariances", _FITS_ALONE | {"systematic": "none"}),
    "laboratories": Case("with laboratories' errors", _FITS_ALONE),
    "unlinked": Case("reactions taken as independent", _WITH_RATIO, is_linked=False),
    "linked": Case("linked by the ratio", _WITH_RATIO),
    "whole": Case("every reaction uncertain", {}),
}
# Each kind of correlation: the case that ignores it, and the one that has it.
CONTRASTS = {
    "within a fit": ("independent", "precision"),
    "between laboratories": ("precision", "laboratories"),
    "across reactions": ("unlinked", "linked"),
}


def _in_air(equivalence_ratio: float) -> dict[str, Any]:
    mixture = {"H2": 2 * equivalence_ratio, "O2": 1, "N2": N2_PER_O2}
    return {"mechanism": "h2o2.yaml", "mixture": mixture, "pressures": "1 atm"}


def experiments(observed: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Conditions whose states, in order, are the temperatures or the equivalence ratios."""
    if observed == "flames":
        flame = {"observable": "flame_speed", "temperatures": 298}
        flame["samples"] = settings["flame_samples"]
        return [_in_air(ratio) | flame for ratio in settings["equivalence_ratios"]]
    ignition = {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
    states = {"temperatures": settings["temperatures_K"], "samples": settings["ignition_samples"]}
    return [_in_air(1) | ignition | states]


def abscissa(observed: str, settings: dict[str, Any]) -> list[float]:
    return settings["equivalence_ratios" if observed == "flames" else "temperatures_K"]
