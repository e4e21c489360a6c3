"""What a regression's model says of its terms: which are coefficients, and of which inputs."""

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.support.arrays import Flags
from datafree.support.randomness import stream


def are_coefficients(nominal: NominalFit) -> Flags:
    """Flag the parameters that are regression coefficients: those that multiply a term.

    That leaves out an intercept, and any parameter in which the model is not linear.
    """
    x, moved = nominal.trial_inputs, nominal.theta + nominal.unit_factor.sum(axis=1) / 1000
    slopes = nominal.gradient(x)[:, 1:]
    alike = {"rtol": 1e-6, "atol": 1e-6 * np.abs(slopes).max(axis=0)}
    is_linear = np.isclose(slopes, nominal.model.gradient(x, moved)[:, 1:], **alike).all(axis=0)
    is_constant = np.isclose(slopes, slopes[0], **alike).all(axis=0)
    return np.asarray(is_linear & ~is_constant)


def inputs_of_terms(nominal: NominalFit, input_space: InputSpace) -> Flags:
    """Flag the inputs on which each parameter's term depends, (p, inputs).

    A term depends on an input if it changes when that input is shuffled among the trial points.
    """
    x = nominal.trial_inputs
    slopes, shuffled = nominal.gradient(x)[:, 1:], stream(0, "terms").permutation(x)
    changed = []
    for axis in range(len(input_space.inputs)):
        moved = nominal.gradient(np.where(input_space.axes == axis, shuffled, x))[:, 1:]
        changed.append((np.abs(moved - slopes) > 1e-6 * np.abs(slopes).max(axis=0)).any(axis=0))
    return np.column_stack(changed)
