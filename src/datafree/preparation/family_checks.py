"""Find a study's family, and check that its other keys go with that family."""

import re

from datafree.experiment.family import Family
from datafree.experiment.sample_size import SampleSizePrior
from datafree.fits.families import FAMILIES, family_as_fitted, family_named, family_names
from datafree.study.groups import OTHER_DEPENDENCE
from datafree.study.schema import ExperimentSpec

# Words in a family's name that imply dependent points, which a family alone does not describe.
_DEPENDENT = re.compile("mixed|multilevel|hierarchical|random|lme|lmm|gee|robust|cluster|frailty")


def checked_family(study: ExperimentSpec) -> Family:
    """Look up the family that the study names, such as logistic, and check the study against it.

    Raises an `InputError` if the family is unknown, or if the study has a key that does not go with
    it.
    """
    if not (named := family_named(study.family)):
        if _DEPENDENT.search(study.family):
            raise study.error("family", f"{study.family!r} is not supported. {OTHER_DEPENDENCE}")
        raise study.error(
            "family", f"should be one of {', '.join(family_names())}, not {study.family!r}"
        )
    family = family_as_fitted(named, study)
    if keys := study.fit.model_fields_set.difference(family.keys):
        cause = f"is no statistic of {family.title}, which has {', '.join(family.keys)}"
        raise study.error(f"fit.{min(keys)}", f"{cause}; check `family`")
    if "events" not in family.keys:
        if split := [name for name, entry in study.inputs.items() if entry.among_events]:
            raise study.error(f"inputs.{split[0]}.among_events", f"{family.title} has no events")
        ratios = [name for name, entry in study.fitted.items() if entry.ratio]
        if ratios and "family" not in study.model_fields_set:
            cause = "is a ratio, so say what kind of fit gave it, such as `family: logistic`"
            raise study.error(f"parameters.{ratios[0]}", cause)
    if not family.fits_noise and study.noise != "additive":
        raise study.error("noise", f"goes with least squares; {family.title} has its own")
    varying = [name for name, entry in study.inputs.items() if entry.varies]
    if varying and not family.is_grouped:
        raise study.error(f"inputs.{varying[0]}.varies", "goes only with `groups`")
    for other in FAMILIES:
        for key in other.study_keys:
            if getattr(study, key) and key not in family.study_keys:
                raise study.error(key, f"goes only with `family: {other.name}`")
    if not family.fits_noise and study.has_lost_weights:
        raise study.error("weights", f"can be unknown in least squares, but not in {family.title}")
    return family


def check_events(study: ExperimentSpec, family: Family, size_prior: SampleSizePrior) -> None:
    """Raise an `InputError` if the published count of events does not suit the sample size.

    That is so if there are too many events for the subjects, or if they are given as a percentage
    of an unknown number of subjects.
    """
    subjects = size_prior.sizes[-1]
    for name, entry in study.inputs.items():
        counted = entry.among_events and entry.among_events.total
        if not study.fit.events and counted and counted > subjects * family.most_events:
            cause = f"they add up to {counted} events, but `points` is {subjects}"
            raise study.error(f"inputs.{name}.among_events", cause)
    if not (events := study.fit.events):
        return
    if events.is_percentage and len(size_prior.sizes) > 1:
        raise study.error("fit.events", "a percentage needs the number of `points`")
    most = 100 if events.is_percentage else subjects
    if events.number.value > most * family.most_events:
        raise study.error("fit.events", f"there are more events than the {subjects} subjects")
