"""The detailed model that makes the data, and the one-step model that is fitted to them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.chemistry.observable import State
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.keys import Combustion
from datafree.reproductions.paper.studies import ATMOSPHERE_PA, one_step_model, reactor_settings
from datafree.study.schema import experiment_from
from datafree.support.arrays import Floats


def detailed_delays_s(experiment: dict[str, Any], temperatures_k: Floats) -> Floats:
    delay = set_up(Combustion.model_validate(reactor_settings(experiment)), Path())
    pressure_pa = experiment["pressure_atm"] * ATMOSPHERE_PA
    return np.concatenate([delay.values(State(kelvin, pressure_pa)) for kelvin in temperatures_k])


def noisy(delays_s: Floats, variance: float, seed: int) -> Floats:
    """Eq. 1."""
    errors = np.random.default_rng(seed).standard_normal(len(delays_s))
    return delays_s * (1 + np.sqrt(variance) * errors)


def one_step_log_delay(experiment: dict[str, Any]) -> Callable[[Floats], Floats]:
    """ln τ by Eqs. 2-4, at each row (T in K, ln A, ln E)."""
    from datafree.models.build import build_model
    from datafree.models.callback import CallbackModel

    content = one_step_model(experiment) | {
        "parameters": {"lnA": {"guess": 1}, "lnE": {"guess": 1}}
    }
    model = build_model(experiment_from(content), ["T"], np.zeros((0, 1)))
    assert isinstance(model, CallbackModel)
    return lambda points: np.log(model.paired(points[:, :1], points[:, 1:].T))
