"""Every family that a study may name."""

import re
from typing import TYPE_CHECKING

from datafree.experiment.family import Family, LeastSquares
from datafree.fits.grouped.families import (
    ConditionalLogistic,
    MixedLinear,
    MixedLogistic,
    MixedPoisson,
    grouped_family,
)
from datafree.fits.regression.families import (
    Cox,
    LogBinomial,
    Logistic,
    ModifiedPoisson,
    NegativeBinomial,
    Poisson,
    Probit,
    QuasiPoisson,
    RiskRatio,
)
from datafree.fits.survival.family import Survival

if TYPE_CHECKING:  # A stored result is opened without it.
    from datafree.study.schema import ExperimentSpec

FAMILIES: list[type[Family]] = [
    LeastSquares,
    Logistic,
    Probit,
    RiskRatio,
    LogBinomial,
    ModifiedPoisson,
    Poisson,
    QuasiPoisson,
    NegativeBinomial,
    Cox,
    Survival,
    MixedLinear,
    MixedLogistic,
    MixedPoisson,
    ConditionalLogistic,
]


def family_named(text: str) -> Family | None:
    """Look up a family by its name or an alias, or return None if there is no such family.

    Case is ignored, and spaces or dashes may stand for underscores.
    """
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    return next((each() for each in FAMILIES if name in (each.name, *each.aliases)), None)


def family_names() -> list[str]:
    return [each.name for each in FAMILIES]


def family_as_fitted(named: Family, study: "ExperimentSpec") -> Family:
    """The family that a study's fit used: the named one, in the form that its keys imply."""
    return grouped_family(named, study) if study.groups else named.as_fitted(study)
