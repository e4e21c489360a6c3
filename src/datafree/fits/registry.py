"""Every kind of fit, and which of them a study is."""

from datafree.experiment.family import Family
from datafree.fits.curve.kind import CurveFit
from datafree.fits.error_bars.kind import BarsOnData, SurvivingPoints
from datafree.fits.grouped.kind import MatchedSets, MixedModel
from datafree.fits.kind import Experiment
from datafree.fits.paper.kind import PaperFit
from datafree.fits.regression.kind import Regression
from datafree.fits.regression.several_outcomes import SeveralOutcomes
from datafree.fits.survival.kind import SurvivalFit
from datafree.study.schema import ExperimentSpec

# A study is of the first kind that suits it.
KINDS: list[type[Experiment]] = [
    SurvivalFit,
    MixedModel,
    MatchedSets,
    SeveralOutcomes,
    Regression,
    BarsOnData,
    SurvivingPoints,
    PaperFit,
    CurveFit,
]


def kind_of_fit(study: ExperimentSpec, family: Family) -> type[Experiment]:
    """Decide which kind of fit a study is, and return the class for that kind.

    Raises an `InputError` if one of the study's keys does not go with that kind.
    """
    kind = next(each for each in KINDS if each.suits(study, family))
    kind.check_keys(study, family)
    return kind
