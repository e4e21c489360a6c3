from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from datafree import propagate
from datafree.kinetics.propagation.api import propagation_task
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.constraint import Constraint, ConstraintRecord
from datafree.kinetics.propagation.posterior import rate_files
from datafree.kinetics.propagation.steps import prepare
from datafree.kinetics.rates.results import RateResults
from datafree.support.errors import InputError
from datafree.support.files import write_json

KEYS = {"mechanism": "h2o2.yaml", "other_reactions": {"factor": 1.5}}
CONDITIONS = {
    **{"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"},
    **{"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"},
    "samples": 20,
}
MISS, ERROR = 0.1, 0.03


@pytest.fixture(scope="module")
def measured(request_with):
    """One delay was measured, so the posterior is Kalman's."""
    request = request_with({}, **KEYS)
    plan, run = request.plan, request.run(1)
    slopes = run.simulated.slopes[0].ravel()
    root = plan.distributions["joint"].covariance_factor.toarray()
    prior = root @ root.T
    variance, along = slopes @ prior @ slopes, prior @ slopes
    gain, sd = along / (variance + ERROR**2), variance**0.5
    draws = np.random.default_rng(0).standard_normal((4000, 1))
    draws = (draws - draws.mean()) / draws.std() * ERROR / np.hypot(sd, ERROR)
    arrays = (each.reshape(1, -1, 3) for each in (slopes / sd, along / sd))
    record = ConstraintRecord(
        format=1,
        verdict="consistent",
        rate_keys=RateKeys(**KEYS),
        bath={"H2": 0.2, "O2": 0.1, "AR": 0.7},
        mechanism_digest=plan.mechanism_digest,
    )
    return SimpleNamespace(
        rows=[match.table_row for match in plan.matches],
        record=record,
        constraint=Constraint(MISS * gain.reshape(-1, 3), *arrays, draws),
        covariance=prior - np.outer(gain, along),
        before=run["states"][0],
        weight=gain @ slopes,
    )


def test_a_constrained_band_and_covariance_are_kalmans(measured, tmp_path):
    run = propagate(measured, CONDITIONS | {"seed": 3}, cores=1)
    (state,), before = run["states"], measured.before
    moved = np.log(state["joint"]["median"] / before["published"])
    assert moved == pytest.approx(MISS * measured.weight, abs=0.02)
    assert state["joint"]["sd_ln"] == pytest.approx(ERROR * measured.weight**0.5, rel=0.25)
    assert state["prior"]["median"] == pytest.approx(before["joint"]["median"], rel=0.02)
    assert state["fits_only"]["low"] is state["budget"]["fits"] is None
    run.save(tmp_path)
    written = pd.read_csv(tmp_path / "reaction_covariances.csv").query("parameter_1 == 'lnA'")
    written = written.query("parameter_2 == 'lnA' and reaction_1 == reaction_2").covariance
    assert written.to_numpy() == pytest.approx(np.diag(measured.covariance)[::3], rel=0.1)


def test_a_folder_gives_the_rates_of_its_object_in_a_step_too(measured, tmp_path):
    rates = RateResults(format=1, counts={}, unread_columns=[], rows=measured.rows, provenance={})
    write_json(tmp_path / "rates.json", rates.model_dump())
    write_json(tmp_path / "constraint.json", measured.record.model_dump() | {"notes": []})
    measured.constraint.write(tmp_path / "constraint.npz")
    write_json(conditions := tmp_path / "conditions.yaml", CONDITIONS)
    files = {name: str(path) for name, path in rate_files(tmp_path).items()}
    plans = [propagation_task(measured, CONDITIONS).values["prepare_trials"]]
    plans.append(prepare(conditions=str(conditions), **files))
    first, second = (next(plan.distributions["joint"].perturbations([1])) for plan in plans)
    assert second == pytest.approx(first)


def test_draws_variances_and_the_population_agree(measured):
    plan = propagation_task(measured, CONDITIONS | {"samples": 2000}).values["prepare_trials"]
    spread, slopes = plan.distributions["joint"], measured.constraint.readings.copy()
    slopes[0, 5, 0] += 1
    expected = slopes.ravel() @ measured.covariance @ slopes.ravel()
    assert spread.variances(slopes).sum() == pytest.approx(expected)
    drawn = np.tensordot(list(spread.perturbations(range(1, 2001))), slopes[0])
    for each in (drawn, spread.population(slopes, 4000)):
        assert (each.mean(), each.var()) == pytest.approx((0, expected), rel=0.1, abs=0.01)


def test_the_transport_of_the_measured_flames_is_the_default(measured):
    record = measured.record.model_copy(update={"transport": "mixture_averaged"})
    rates = SimpleNamespace(**vars(measured) | {"record": record})
    own = {"transport": "multicomponent"}
    for keys, expected in (({}, "mixture_averaged"), (own, "multicomponent")):
        plan = propagation_task(rates, CONDITIONS | keys).values["prepare_trials"]
        assert plan.conditions.transport == expected


@pytest.mark.parametrize(
    ("keys", "recorded", "message"),
    [
        ({"other_reactions": "fixed"}, {}, "other_reactions: the rates were constrained with"),
        ({}, {"mechanism_digest": "0"}, "mechanism: is not the one that was constrained"),
        ({}, {"verdict": "unconverged"}, "verdict: is unconverged"),
    ],
)
def test_another_prior_is_refused(measured, keys, recorded, message):
    other = vars(measured) | {"record": measured.record.model_copy(update=recorded)}
    with pytest.raises(InputError, match=message):
        propagate(SimpleNamespace(**other), CONDITIONS | keys)
