"""The table of rates, the six sets of assumptions that are compared, and what is simulated.

docs/hydrogen.md gives the sources in full.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from datafree.reproductions.hydrogen.settings import Hydrogen

COLUMNS = (
    *("reaction", "source", "coverage", "A", "A_error", "A_units", "Ea", "Ea_error", "Ea_units"),
    *("T_min", "T_max", "points", "k_factor", "borrowed_from", "sensitivity"),
)
BRANCHING = "H + O2 <=> O + OH"
PROPAGATION = "H2 + OH <=> H2O + H"
# Least-squares fits to each paper's points: A in cm³/(mol s) and Ea/R in K, each with its
# standard error; the range in K; and the number of points.
FITS = (
    (BRANCHING, "Hong 2011", "1.119e14", "8.0e12", 7803, 90, 1091, 1527, 20),
    (BRANCHING, "Masten 1990", "8.956e13", "4.0e12", 7375, 88, 1449, 2898, 29),
    (BRANCHING, "Pirraglia 1989", "1.645e14", "2.0e13", 8093, 146, 962, 1705, 155),
    (PROPAGATION, "Lam 2013", "4.274e13", "2.7e12", 3492, 71, 902, 1518, 20),
    ("H2O + H <=> H2 + OH", "Michael 1988", "2.777e14", "4.3e13", 11567, 249, 1246, 2297, 95),
    ("O + H2 <=> H + OH", "Sutherland 1986", "1.844e14", "1.2e13", 6838, 85, 879, 2495, 113),
)
# Supposed, not published: that the mechanism's rate came from its ratio to Hong's branching rate.
SUPPOSED = "a supposed ratio"
BORROWED = {
    "reaction": "H + O2 + N2 <=> HO2 + N2",
    "source": SUPPOSED,
    "coverage": "2 sigma",
    "k_factor": 1.3,
    "borrowed_from": "Hong 2011",
    "sensitivity": 1,
}
# Konnov's (2008) uncertainty factors, for the reactions that h2o2.yaml shares with his mechanism.
FACTORS = {
    1.2: ["HO2 + O <=> O2 + OH"],
    1.3: ["H + O2 + M <=> HO2 + M", "H + O2 + O2 <=> HO2 + O2", "H + O2 + AR <=> HO2 + AR"],
    1.4: ["H + O2 + H2O <=> HO2 + H2O"],
    1.5: ["2 OH <=> H2O + O"],
    2.0: [
        *("2 H + M <=> H2 + M", "2 O + M <=> O2 + M", "H2O + M <=> H + OH + M"),
        *("H + HO2 <=> 2 OH", "H + HO2 <=> H2 + O2"),
        *("H + H2O2 <=> H2O + OH", "H2O2 + OH <=> H2O + HO2"),
    ],
    2.5: ["2 H + H2 <=> H2 + H2", "2 OH (+M) <=> H2O2 (+M)", "2 HO2 <=> H2O2 + O2"],
    3.0: [
        *("H + O + M <=> OH + M", "H + HO2 <=> H2O + O", "HO2 + OH <=> H2O + O2"),
        *("H + H2O2 <=> H2 + HO2", "H2O2 + O <=> HO2 + OH"),
    ],
}
EVALUATION = "Konnov 2008"


def table() -> list[list[object]]:
    """The rows of the hydrogen case study's input table, with a cell for each of `COLUMNS`.

    They hold Arrhenius fits to measured rates, one rate that is supposed to rest on another, and
    uncertainty factors for other reactions.
    """
    keys = ("reaction", "source", "A", "A_error", "Ea", "Ea_error", "T_min", "T_max", "points")
    units = {"A_units": "cm3/(mol s)", "Ea_units": "K", "coverage": "1 sigma"}
    rows = [dict(zip(keys, fit, strict=True)) | units for fit in FITS]
    rows.append(BORROWED)
    rows += [
        {"reaction": reaction, "source": EVALUATION, "coverage": "2 sigma", "k_factor": factor}
        for factor, reactions in FACTORS.items()
        for reaction in reactions
    ]
    return [[row.get(name) for name in COLUMNS] for row in rows]


N2_PER_O2 = 3.76
FIGURES = ("rates", "correlations", "bands", "constrained")
OBSERVED = ("ignition", "flames")

_WITH_RATIO = {"other_reactions": "fixed", "leave_out": [EVALUATION]}
_FITS_ALONE = {"other_reactions": "fixed", "leave_out": [EVALUATION, SUPPOSED]}


class Case(NamedTuple):
    """One set of assumptions about the rates' uncertainties and their correlations."""

    label: str
    keys: dict[str, Sequence[str]]  # to add to the conditions
    distribution: str = "joint"  # which of `propagate`'s distributions of the rates is drawn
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
    """The keys of a conditions file for hydrogen in air at 1 atm."""
    mixture = {"H2": 2 * equivalence_ratio, "O2": 1, "N2": N2_PER_O2}
    return {"mechanism": "h2o2.yaml", "mixture": mixture, "pressures": "1 atm"}


def experiments(observed: str, settings: Hydrogen) -> list[dict[str, Any]]:
    """Describe the hydrogen-air ignitions or flames to simulate, as conditions files' contents.

    `observed` is "ignition", which gives one file with all the temperatures, or "flames", which
    gives one for each equivalence ratio.
    """
    if observed == "flames":
        flame = {"observable": "flame_speed", "temperatures": 298}
        flame["samples"] = settings.flame_samples
        return [_in_air(ratio) | flame for ratio in settings.equivalence_ratios]
    ignition = {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
    states = {"temperatures": settings.temperatures_K, "samples": settings.ignition_samples}
    return [_in_air(1) | ignition | states]


def abscissa(observed: str, settings: Hydrogen) -> list[float]:
    """The values that a figure has along its x axis: equivalence ratios, or temperatures."""
    return settings.equivalence_ratios if observed == "flames" else settings.temperatures_K
