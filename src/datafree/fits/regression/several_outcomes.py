"""The kind of fit for bare estimates of several outcomes, whose correlations were printed."""

from typing import Any

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.fits.regression.kind import Regression, keys_that_need_data_sets
from datafree.fits.regression.printed_covariance import PrintedCorrelations
from datafree.inference.reporting import Reporting
from datafree.study.schema import ExperimentSpec


def _outcome_indicators(study: ExperimentSpec) -> dict[str, str]:
    """For each parameter, a formula that is 1 just where the study's model is that parameter.

    It is empty unless the only input has such a level or category for each, as in `a*(1-k) + b*k`.
    """
    name, entry = next(iter(study.inputs.items()))
    if entry.categories:
        variables = entry.variables(name)
        levels: dict[str, dict[str, Any]] = {
            own: {each: int(each == own) for each in variables} for own in variables
        }
    else:
        near = np.diff(sorted(entry.levels or [])).min(initial=1.0) / 2
        levels = {f"(abs({name} - {at}) < {near})": {name: at} for at in entry.levels or []}
    if not (study.model.expression and len(study.inputs) == 1 and len(levels) == len(study.fitted)):
        return {}
    from datafree.models.expression import parse, real_symbols

    symbols = dict(zip(study.parameters, real_symbols("p", len(study.parameters)), strict=True))
    found: dict[str, str] = {}
    for indicator, inputs in levels.items():
        try:
            value = parse(study.model.expression, symbols | inputs)
        except ValueError:  # It is reported when the model is built.
            return {}
        found |= {key: indicator for key, symbol in symbols.items() if (value - symbol).is_zero}
    return found if len(found) == len(study.parameters) else {}


class OutcomesReporting(Reporting):
    """Marks a fit's parameters as outcomes. They have no coefficients or contrasts to report."""

    has_outcomes = True


class SeveralOutcomes(Regression):
    """Estimates of several outcomes in the same subjects, with their printed correlations.

    Each level of the one input stands for an outcome. Separate points at each level could give no
    correlation, so one that is printed shows that the outcomes share their subjects.
    """

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study has correlations, and each of its parameters is one outcome's mean."""
        is_plain = not (family.has_link or study.groups or keys_that_need_data_sets(study))
        return bool(study.correlations and study.inputs and is_plain and _outcome_indicators(study))

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` unless the bars and the correlations are a whole covariance."""
        bars = [entry.gaussian for entry in study.parameters.values()]
        if not all(bars) or len({bar.logarithmic for bar in bars if bar}) > 1:
            cause = "several outcomes need symmetric bars, or all need factors; give a ratio's log"
            raise study.error("parameters", cause)
        if not PrintedCorrelations.of(study):
            raise study.error("correlations", "several outcomes need a possible one for every pair")

    @classmethod
    def completed(cls, study: ExperimentSpec) -> ExperimentSpec:
        """The study with weights that give each outcome a noise of its own, in its own unit."""
        indicators = _outcome_indicators(study)
        bars = {key: bar for key, each in study.parameters.items() if (bar := each.gaussian)}
        weights = " + ".join(f"{indicators[key]} / {bar.sd**2}" for key, bar in bars.items())
        noise = "lognormal" if any(bar.logarithmic for bar in bars.values()) else "additive"
        keys = {"family": study.family, "weights": weights, "noise": noise, "intercept": "none"}
        return study.model_copy(update=keys)

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """Say how the study was read, as a line of text for the result."""
        return ["that the parameters are outcomes of the same subjects, correlated as printed"]

    def reporting(self) -> Reporting:
        return OutcomesReporting()
