"""What kind of fit a study describes, and whether its keys go with that kind."""

import re

from datafree.experiment.families import FAMILIES, Family, Survival
from datafree.experiment.layout import CountPrior, Layout
from datafree.study.inputs import MOST_POINTS, InputSpec
from datafree.study.schema import DEPENDENT_POINTS, ExperimentSpec

# Up to these sizes a least-squares fit to numbers has its points laid out one by one.
MOST_LAID_OUT = 20
OTHER_NAMES = {
    **dict.fromkeys(("ols", "linear", "gaussian", "normal"), "least_squares"),
    **dict.fromkeys(("logit", "binomial"), "logistic"),
    "quasipoisson": "quasi_poisson",
    "negbin": "negative_binomial",
}
_DEPENDENT = re.compile("mixed|multilevel|hierarchical|random|lme|lmm|gee|robust|cluster|frailty")


def family_of(study: ExperimentSpec) -> Family:
    name = re.sub(r"[\s-]+", "_", study.family)
    name = OTHER_NAMES.get(name, name)
    if name == "poisson" and study.fit.dispersion:
        name = "quasi_poisson"
    if _DEPENDENT.search(name):
        raise study.error("family", f"{study.family!r} is not supported. {DEPENDENT_POINTS}")
    if name not in FAMILIES:
        raise study.error("family", f"should be one of {', '.join(FAMILIES)}, not {study.family!r}")
    family = FAMILIES[name]()
    for key in sorted(study.fit.model_fields_set.difference(family.keys)):
        cause = f"is no statistic of {family.title}, which has {', '.join(family.keys)}"
        raise study.error(f"fit.{key}", f"{cause}; check `family`")
    if "events" not in family.keys:
        for key in (key for key, entry in study.inputs.items() if entry.among_events):
            raise study.error(f"inputs.{key}.among_events", f"{family.title} has no events")
        for key in (key for key, entry in study.fitted.items() if entry.ratio):
            if "family" not in study.model_fields_set:
                cause = "is a ratio, so say what kind of fit gave it, such as `family: logistic`"
                raise study.error(f"parameters.{key}", cause)
    if not family.is_gaussian and study.noise != "additive":
        raise study.error("noise", f"goes with least squares; {family.title} has its own")
    if isinstance(family, Survival):
        _check_survival(study)
    elif study.horizon or study.entry:
        key = "horizon" if study.horizon else "entry"
        raise study.error(key, "goes only with `family: survival`")
    if not family.is_gaussian and study.has_lost_weights:
        raise study.error("weights", f"can be unknown in least squares, but not in {family.title}")
    return family


def _check_survival(study: ExperimentSpec) -> None:
    if study.follow_up <= 0:
        cause = "a survival curve needs the time, as `t: {range: [0, the longest follow-up]}`"
        raise study.error("inputs", cause)
    if study.inputs[study.time].model_fields_set - {"range", "label"}:
        raise study.error(f"inputs.{study.time}", "the time takes only a `range` and a `label`")
    for key in {"adjusted_for", "intercept", "weights"} & study.model_fields_set:
        raise study.error(key, "a survival curve needs all of its fit's parameters, and no weights")
    if study.entry:
        _check_entry(study, study.entry)


def _check_entry(study: ExperimentSpec, entry: InputSpec) -> None:
    if entry.categories or entry.among_events:
        raise study.error("entry", "is a time, so it has no `categories` or `among_events`")
    typical = [entry.mean, entry.median, *(entry.quartiles or ())]
    times = [number.value for number in (*typical, *(entry.range or ())) if number]
    times += [*(entry.values or ()), *(entry.levels or ())]
    outside = [time for time in times if not 0 <= time <= study.follow_up]
    if outside or (times and min(times) == study.follow_up):
        raise study.error(
            "entry",
            f"{(outside or times)[0]:g} is not within the follow-up, which runs from 0 to"
            f" {study.follow_up:g}; give it on the same clock as {study.time}",
        )


def is_regression(study: ExperimentSpec, family: Family) -> bool:
    """Whether its designs are cohorts of subjects, rather than layouts of single points."""
    inputs = study.inputs.values()
    points = [study.points.most if study.points else 0, *(entry.total or 0 for entry in inputs)]
    causes = {
        family.title: not family.is_gaussian,
        "categories": any(entry.categories for entry in inputs),
        "quartiles": any(entry.quartiles for entry in inputs),
        "`adjusted_for`": study.adjusted_for,
        "`intercept`": study.intercept,
        f"over {MOST_POINTS:,} points": max(points) > MOST_POINTS,
        f"over {MOST_LAID_OUT} inputs": len(inputs) > MOST_LAID_OUT,
        f"over {MOST_LAID_OUT + 1} parameters": len(study.fitted) > MOST_LAID_OUT + 1,
    }
    if not (cause := next((words for words, holds in causes.items() if holds), None)):
        return False
    if keys := keys_that_need_data_sets(study):
        reason = f"this needs whole data sets, which a fit with {cause} does not have"
        raise study.error(keys[0], reason)
    return True


def keys_that_need_data_sets(study: ExperimentSpec) -> list[str]:
    """The study's keys that a regression cannot have, since its designs have no outputs."""
    conditional = [name for name, entry in study.fitted.items() if entry.conditional]
    unsuited = {
        "error_bars": study.error_bars,
        "data": study.data,
        "method": study.method == "paper",
        "pooling": study.pooling_rule != "linear",
        "noise": study.noise == "mixed",
        "layout": study.layout == "uniform",
        **{f"parameters.{name}.conditional": True for name in conditional},
    }
    return [key for key, is_set in unsuited.items() if is_set]


def check_events(study: ExperimentSpec, family: Family, counts: CountPrior) -> None:
    if not (events := study.fit.events):
        return
    if events.is_percentage and len(counts.counts) > 1:
        raise study.error("fit.events", "a percentage needs the number of `points`")
    most = 100 if events.is_percentage else counts.counts[-1]
    if events.number.value > most * family.most_events:
        raise study.error(
            "fit.events", f"there are more events than the {counts.counts[-1]} subjects"
        )


def _possible_dummies(layout: Layout) -> list[str]:
    """Inputs of 0 and 1, if some could be the levels of one factor."""
    rarest = sorted(layout.parts_at_one.values())[:2]
    names = [layout.inputs[axis].name for axis in layout.parts_at_one]
    return names if len(names) > 1 and sum(rarest) <= 1 else []


def presumed(study: ExperimentSpec, family: Family, layout: Layout, of_cohort: bool) -> list[str]:
    """What the result says first of all that the study left unsaid."""
    lines = [f"{family.title}, with independent points and the model's own errors"]
    if "family" not in study.model_fields_set:
        lines[0] += "; for odds, rate or hazard ratios, set `family`"
    if dummies := _possible_dummies(layout):
        lines.append(
            f"that {', '.join(dummies)} overlap, unless their counts and bars show otherwise; give"
            " the levels of one factor as `categories`"
        )
    if not of_cohort:
        return lines + layout.presumed()
    if isinstance(family, Survival):
        lines.append("any censoring on the right that gives the published numbers")
        lines += [] if study.entry else ["that all were observed from time 0; else give `entry`"]
    if layout.free.sum() > 1 + isinstance(family, Survival):
        lines.append("any subjects that give the published numbers, with correlated inputs")
    if count := study.unprinted_covariates:
        lines.append(f"any effects and correlations of the {count} covariates that are not printed")
    return lines + [line for each in layout.inputs for line in each.presumed()]
