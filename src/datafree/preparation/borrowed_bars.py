"""Take the borrowed parameters' share out of published bars that include it."""

import math

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment
from datafree.models.build import build_model, starting_point
from datafree.study.parameters import Parameter, logarithm
from datafree.study.printed import Printed
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats

# Designs that crowd towards either end show how far the share depends on the lost one.
CROWDINGS = (1.0, 2.0, 0.5)
MOST_POINTS = 200


def _borrowed_variances(experiment: Experiment, nominal: NominalFit) -> Floats:
    """(designs, p): the diagonal of G V Gᵀ, with G = (JθᵀWJθ)⁻¹ JθᵀWJφ. The first design is even.

    V is diagonal, since the authors had only the published bars of what they borrowed.
    """
    study, input_space, p = experiment.study, experiment.input_space, len(nominal.theta)
    beliefs = {name: entry.gaussian for name, entry in study.parameters.items() if entry.borrowed}
    whole = study.released([*study.fitted, *beliefs])
    even = input_space.trial(min(experiment.points(experiment.size_prior.median), MOST_POINTS))
    model = build_model(whole, input_space.names, even, nominal.noise.in_logarithm)
    sds = np.array([belief.sd for belief in beliefs.values() if belief])
    low, span = even.min(axis=0), np.ptp(even, axis=0)
    movable = input_space.free & [not each.levels.size for each in input_space.inputs] & (span > 0)
    variances = []
    for power in CROWDINGS:
        x = np.where(movable, low + span * ((even - low) / np.where(span, span, 1)) ** power, even)
        terms = model.gradient(x, starting_point(whole))
        rows = terms[:, 1:] / nominal.widths(x, terms[:, 0])[:, None]
        sizes = np.linalg.norm(rows[:, :p], axis=0)
        moves = np.linalg.lstsq(rows[:, :p] / sizes, rows[:, p:] * sds)[0] / sizes[:, None]
        variances.append(np.sum(moves**2, axis=1))
    return np.array(variances)


def _net(entry: Parameter, variances: Floats, freedom: int) -> Parameter:
    """Raises a ValueError if nothing is left of the bar."""
    (key,) = entry.bars
    bar = logarithm(entry.factor) if entry.factor else getattr(entry, key)
    shares = variances * (entry.coverage.multiplier(freedom) if entry.coverage else 1) ** 2
    if shares[0] >= bar.value**2:
        raise ValueError(
            f"the borrowed parameters alone would give it a bar of {math.sqrt(shares[0]):.3g},"
            f" and {bar.value:.3g} was published, so that bar cannot include them"
        )
    value = math.sqrt(bar.value**2 - shares[0])
    doubt = (bar.value * bar.rounding + np.abs(shares - shares[0]).max() / 2) / value
    net = Printed(value, min(float(doubt), 0.9 * value))
    if entry.factor:
        net = Printed(math.exp(net.value), math.exp(net.value) * net.rounding)
    return entry.model_copy(update={key: net})


def net_of_borrowed(experiment: Experiment, nominal: NominalFit) -> ExperimentSpec:
    """The same experiment, with the bars that its fit alone gave."""
    study, freedom = experiment.study, experiment.freedom(experiment.size_prior.median)
    parameters = dict(study.parameters)
    columns = _borrowed_variances(experiment, nominal).T
    for (name, entry), variances in zip(study.fitted.items(), columns, strict=True):
        try:
            parameters[name] = _net(entry, variances, freedom) if entry.bars else entry
        except ValueError as error:
            raise study.error(f"parameters.{name}", error) from None
    return study.model_copy(update={"parameters": parameters, "bars_include_borrowed": False})
