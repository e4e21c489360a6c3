"""Remove from published bars the uncertainty that came from borrowed parameters.

A borrowed parameter is one that the authors held at a value from elsewhere. Some authors add its
uncertainty to their bars, but a design has to reproduce the bars of the fit alone.
"""

import math

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment
from datafree.models.build import build_model, starting_point
from datafree.study.parameters import Parameter, logarithm
from datafree.study.printed import Printed
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats

# Powers that warp an even design. The first leaves it even. The others crowd it towards either end,
# to show how far the borrowed parameters' variance depends on the lost design.
CROWDINGS = (1.0, 2.0, 0.5)
MOST_POINTS = 200  # in such a design, which bounds the model's evaluations


def _borrowed_variances(experiment: Experiment, nominal: NominalFit) -> Floats:
    """The variance that borrowed parameters φ add to each fitted parameter θ, to first order.

    A borrowed parameter is one that the authors held at an uncertain value from elsewhere.

        diag(G V Gᵀ),    G = (JθᵀWJθ)⁻¹ JθᵀWJφ

    J is the model's gradient and W the points' weights. The covariance V of φ is diagonal, since
    the authors had only the published bars of what they borrowed. The result is (designs, p), with
    a design for each of the `CROWDINGS`.
    """
    study, input_space, p = experiment.study, experiment.input_space, len(nominal.theta)
    borrowed = {name: entry.gaussian for name, entry in study.parameters.items() if entry.borrowed}
    whole = study.released([*study.fitted, *borrowed])
    even = input_space.trial(min(experiment.points(experiment.size_prior.median), MOST_POINTS))
    model = build_model(whole, input_space.names, even, nominal.noise.in_logarithm)
    sds = np.array([normal.sd for normal in borrowed.values() if normal])
    low, span = even.min(axis=0), np.ptp(even, axis=0)
    movable = input_space.free & [not each.levels.size for each in input_space.inputs] & (span > 0)
    variances = []
    for power in CROWDINGS:
        x = np.where(movable, low + span * ((even - low) / np.where(span, span, 1)) ** power, even)
        terms = model.gradient(x, starting_point(whole))
        rows = terms[:, 1:] / nominal.widths(x, terms[:, 0])[:, None]
        norms = np.linalg.norm(rows[:, :p], axis=0)
        shifts = np.linalg.lstsq(rows[:, :p] / norms, rows[:, p:] * sds)[0] / norms[:, None]
        variances.append(np.sum(shifts**2, axis=1))
    return np.array(variances)


def _with_net_bar(entry: Parameter, variances: Floats, freedom: int) -> Parameter:
    """Copy a fitted parameter's entry, with the part of its bar that the fit alone explains.

    Some authors add to their bars the variance from borrowed parameters, which they held at values
    from elsewhere. That variance is subtracted here in quadrature.

    The new bar's rounding also covers half of the most that another design changes that variance.

    Args:
        entry: A fitted parameter that has one bar.
        variances: The borrowed variance under each trial design, of which the first is even.
        freedom: The degrees of freedom that turn a standard error into an interval.

    Raises:
        ValueError: if nothing is left of the bar.
    """
    (key,) = entry.bars
    bar = logarithm(entry.factor) if entry.factor else getattr(entry, key)
    added = variances * (entry.coverage.multiplier(freedom) if entry.coverage else 1) ** 2
    if added[0] >= bar.value**2:
        raise ValueError(
            f"the borrowed parameters alone would give it a bar of {math.sqrt(added[0]):.3g},"
            f" and {bar.value:.3g} was published, so that bar cannot include them"
        )
    value = math.sqrt(bar.value**2 - added[0])
    rounding = (bar.value * bar.rounding + np.abs(added - added[0]).max() / 2) / value
    net = Printed(value, min(float(rounding), 0.9 * value))
    if entry.factor:
        net = Printed(math.exp(net.value), math.exp(net.value) * net.rounding)
    return entry.model_copy(update={key: net})


def net_of_borrowed(experiment: Experiment, nominal: NominalFit) -> ExperimentSpec:
    """Copy the experiment's study, with each published bar reduced to that of the fit alone.

    Some authors add to their bars the variance from borrowed parameters, which they held at values
    from elsewhere. No design can reproduce that part, so it is subtracted.
    """
    study, freedom = experiment.study, experiment.degrees_of_freedom(experiment.size_prior.median)
    parameters = dict(study.parameters)
    columns = _borrowed_variances(experiment, nominal).T
    for (name, entry), variances in zip(study.fitted.items(), columns, strict=True):
        try:
            parameters[name] = _with_net_bar(entry, variances, freedom) if entry.bars else entry
        except ValueError as error:
            raise study.error(f"parameters.{name}", error) from None
    return study.model_copy(update={"parameters": parameters, "bars_include_borrowed": False})
