"""The check that a regression is asked to predict for subjects like those of its study."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from datafree.posterior.single import Posterior
from datafree.study.inputs import InputSpec
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats

# A value is far if it is so many sds from the mean, so many interquartile ranges beyond a quartile,
# or so many ranges beyond an end. For a normal or a uniform input, each is about five sds.
FAR_SDS, FAR_INTERQUARTILE_RANGES, FAR_RANGES = 5, 3, 1


class PlausibleValues(NamedTuple):
    """The values of one covariate that are not far from an experiment's subjects."""

    name: str
    low: float
    high: float
    described: str  # what the study says of the covariate


def _plausible(name: str, entry: InputSpec) -> PlausibleValues | None:
    """The plausible values of a covariate, or None if no numbers say where it lies."""
    stated = entry.values or entry.levels or [end.value for end in entry.range or ()]
    if entry.mean and entry.sd:
        mean, sd = entry.mean.value, entry.sd.value
        ends = [mean - FAR_SDS * sd, mean + FAR_SDS * sd, *stated]
        return PlausibleValues(name, min(ends), max(ends), f"mean {mean:g} and sd {sd:g}")
    if stated:
        low, high = min(stated), max(stated)
        margin, described = FAR_RANGES * (high - low), f"values from {low:g} to {high:g}"
    elif entry.quartiles:
        low, high = (each.value for each in entry.quartiles)
        margin = FAR_INTERQUARTILE_RANGES * (high - low)
        described = f"quartiles {low:g} and {high:g}"
    else:
        return None
    return PlausibleValues(name, low - margin, high + margin, described)


def plausible_covariates(spec: ExperimentSpec, own: Posterior) -> list[PlausibleValues]:
    """The plausible values of each numeric covariate that a regression's study describes.

    A curve's inputs and a survival fit's time are left out, as they are meant to be extrapolated.
    A small linear regression is solved as a curve is, and is known by its table or by the means and
    sds of its several inputs.
    """
    summarised = [name for name, entry in spec.inputs.items() if entry.mean and entry.sd]
    if not (own.coefficients or own.survival or spec.table_read or len(summarised) > 1):
        return []
    time = own.survival.time if own.survival else None
    found = [_plausible(name, entry) for name, entry in spec.inputs.items() if name != time]
    return [each for each in found if each]


def far_input_warnings(
    columns: Mapping[str, Floats], covariates: list[PlausibleValues]
) -> Iterator[str]:
    """Yield a warning for each input with a value that is far from every experiment's subjects."""
    for name, far in columns.items():
        known = [each for each in covariates if each.name == name]
        for each in known:
            far = far[(far < each.low) | (far > each.high)]
        if known and far.size:
            yield (
                f"predict: {name} = {far[0]:g} is far outside the study's subjects, who have"
                f" {known[0].described}. Is it in the study's units?"
            )
