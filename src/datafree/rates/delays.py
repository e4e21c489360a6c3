"""Igniting trials, and the statistics of their delays."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import cantera as ct
import numpy as np

from datafree.arrays import Floats
from datafree.models.ignition import IgnitionError, cantera_message
from datafree.models.reactor import Reactor
from datafree.rates.plan import Plan, Trial

TAIL = 0.05  # The band runs from this quantile to its mirror.
# Independent bars on a fit with n can put k this far off, where the integrator crawls for minutes.
MOST_DECADES = 10


class Ignited(NamedTuple):
    """A trial's result in each state: a delay, or NaN and the cause."""

    kind: str
    number: int
    delays_s: list[float]
    failures: list[str]


def _check_rates(plan: Plan, trial: Trial, temperature_k: float) -> None:
    if trial.parameters is not None:
        decades = np.abs(plan.departures(trial.parameters, temperature_k)) / np.log(10)
        if decades.max() > MOST_DECADES:
            row = plan.used[decades.argmax()].row
            raise IgnitionError(
                f"not integrated: row {row}'s k is over {MOST_DECADES} decades from its fit"
            )


def ignite(plan: Plan, reactor: Reactor, trial: Trial) -> Ignited:
    """A trial with the mechanism's own rates needs a reactor that no other trial has used."""
    if trial.parameters is not None:
        plan.set_rates(reactor.gas, trial.parameters)
    delays, failures = [], []
    for state in plan.conditions.states:
        try:
            _check_rates(plan, trial, state[0])
            delay, failure = reactor.delay_s(*state), ""
        except (IgnitionError, ct.CanteraError) as error:
            delay, failure = np.nan, cantera_message(error)
        delays.append(delay)
        failures.append(failure)
    return Ignited(trial.kind, trial.number, delays, failures)


def band(delays_s: Floats) -> dict[str, Any]:
    """The spread of one state's delays. Failed samples, which are NaN, are counted.

    Failures are seldom random: the slowest samples never ignite. So once they could fill a tail,
    the rest do not locate the band, and none is given.
    """
    ln_delays = np.log(delays_s[np.isfinite(delays_s)])
    failed = len(delays_s) - len(ln_delays)
    low = median = high = sd = np.nan
    if failed < TAIL * len(delays_s):
        low, median, high = np.exp(np.quantile(ln_delays, [TAIL, 0.5, 1 - TAIL]))
        sd = ln_delays.std(ddof=1)
    return {"low_s": low, "median_s": median, "high_s": high, "sd_ln": sd, "failed": failed}


def variances_by_row(probes: Sequence[Ignited]) -> Floats:
    """(rows, states): what each row adds to the variance of ln τ, to first order.

    Each row's probes come in pairs, one sigma either way along a step; a failed one gives NaN.
    """
    ln_delays = defaultdict(list)
    for probe in probes:
        ln_delays[probe.number].append(np.log(probe.delays_s))
    rows = map(np.array, ln_delays.values())
    return np.array([(((row[::2] - row[1::2]) / 2) ** 2).sum(axis=0) for row in rows])
