"""The detailed model that makes the data, the one-step model that fits them, and its surrogate."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datafree.inference.data_posterior import Box
from datafree.kinetics.chemistry.observable import InitialState
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.keys import Combustion
from datafree.models.build import build_model
from datafree.models.callback import CallbackModel
from datafree.models.surrogate import Surrogate, build_surrogate
from datafree.preparation.surrogate import TEST_POINTS, FittedSurrogate
from datafree.reproductions.paper.settings import (
    MethaneExperiment,
    SurrogateSettings,
    SyntheticData,
)
from datafree.reproductions.paper.studies import (
    ATMOSPHERE_PA,
    ReferenceSummary,
    chosen_summaries,
    inner_box,
    one_step_model,
    reactor_settings,
)
from datafree.study.schema import experiment_from
from datafree.support.arrays import Floats
from datafree.support.errors import InputError, SimulationError
from datafree.support.randomness import stream


def detailed_delays_s(experiment: MethaneExperiment, temperatures_k: Floats) -> Floats:
    """The detailed mechanism's ignition delay at each initial temperature."""
    delay = set_up(Combustion.model_validate(reactor_settings(experiment)), Path())
    pressure_pa = experiment.pressure_atm * ATMOSPHERE_PA
    return np.concatenate(
        [delay.values(InitialState(kelvin, pressure_pa)) for kelvin in temperatures_k]
    )


def noisy(delays_s: Floats, variance: float, seed: int) -> Floats:
    """The delays with multiplicative Gaussian noise of this variance (Eq. 1)."""
    errors = np.random.default_rng(seed).standard_normal(len(delays_s))
    return delays_s * (1 + np.sqrt(variance) * errors)


def one_step_log_delay(experiment: MethaneExperiment) -> Callable[[Floats], Floats]:
    """A function that gives ln τ by the one-step model (Eqs. 2-4), at rows (T in K, ln A, ln E)."""
    content = one_step_model(experiment) | {
        "parameters": {"lnA": {"guess": 1}, "lnE": {"guess": 1}}
    }
    model = build_model(experiment_from(content), ["T"], np.zeros((0, 1)))
    assert isinstance(model, CallbackModel)
    return lambda points: np.log(model.paired(points[:, :1], points[:, 1:].T))


class Ignitions(NamedTuple):
    """The synthetic data: each temperature, with the detailed model's delay and the noisy one."""

    kelvin: Floats
    detailed_s: Floats
    measured_s: Floats


def synthetic_data(experiment: MethaneExperiment, data: SyntheticData) -> Ignitions:
    """Simulate the data of §2.1: noisy ignition delays at evenly spaced temperatures."""
    coldest, hottest = experiment.temperatures_K
    kelvin = np.linspace(coldest, hottest, data.points)
    exact = detailed_delays_s(experiment, kelvin)
    return Ignitions(kelvin, exact, noisy(exact, data.noise_variance, data.noise_seed))


def fit_surrogate(settings: SurrogateSettings, reference: ReferenceSummary) -> FittedSurrogate:
    """Fit a surrogate for the log ignition delay of the paper's one-reaction model (§4).

    It is a polynomial in T, ln A and ln E, and spans the range of temperatures and the box of the
    data posteriors' prior. Its rms error is measured at random points, as a fraction of the noise
    level σ in the `reference` posterior.
    """
    experiment = settings.experiment
    intervals = chosen_summaries(settings.summaries, reference)
    low, high = map(np.array, inner_box(intervals, settings.reach))
    coldest, hottest = experiment.temperatures_K
    corners = np.append(coldest, low), np.append(hottest, high)
    log_delay = one_step_log_delay(experiment)
    test = stream(0, "surrogate").uniform(*corners, (TEST_POINTS, 3))
    try:
        polynomial = build_surrogate(log_delay, *corners, settings.order)
        error = np.sqrt(np.mean((polynomial(test) - log_delay(test)) ** 2))
    except SimulationError as failure:
        raise InputError(f"surrogate.reach: the box is too wide: {failure}") from None
    box = Box(low, high, [("the inner prior", "the inner prior")] * 2)
    return FittedSurrogate(polynomial, 1.0, box, error / reference["noise"]["mean"][0])


class SurrogateErrors(NamedTuple):
    """Cantera's ln τ at each point of the test mesh, and the surrogate's error there."""

    exact: Floats
    errors: Floats

    @property
    def relative_rms(self) -> float:
        """The surrogate's rms error in ln τ, divided by the rms of the exact ln τ."""
        return float(np.linalg.norm(self.errors) / np.linalg.norm(self.exact))


def surrogate_errors(
    polynomial: Surrogate, experiment: MethaneExperiment, mesh_side: int
) -> SurrogateErrors:
    """Compare the surrogate with Cantera, on the paper's test mesh of `mesh_side`³ points (§4)."""
    kelvin, ln_a, ln_e = np.linspace(polynomial.low, polynomial.high, mesh_side).T
    # ln A changes slowest along the mesh, and T fastest.
    mesh = np.array(np.meshgrid(ln_a, ln_e, kelvin, indexing="ij")).reshape(3, -1)[[2, 0, 1]].T
    # With one reaction τ ∝ 1/A exactly, so one value of A is integrated.
    middle = mesh_side // 2
    integrated = one_step_log_delay(experiment)(mesh.reshape(mesh_side, -1, 3)[middle])
    exact = np.tile(integrated, mesh_side) + ln_a[middle] - mesh[:, 1]
    return SurrogateErrors(exact, polynomial(mesh) - exact)
