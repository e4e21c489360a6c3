"""A survival study's arms and its span of time, and what S(t) says of each arm's lifetimes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from datafree.experiment.family import NewPrediction
from datafree.experiment.input_space import InputSpace, read_input
from datafree.experiment.inputs import Categories, Input, InputEntry, SubjectValues, normal_below
from datafree.support.arrays import Floats

if TYPE_CHECKING:
    from datafree.study.schema import ExperimentSpec

# Curves run to this many times the follow-up.
EXTRAPOLATION = 3.0
MOST_ARMS = 6
# Lifetimes are resolved at these logarithms of the time, over the follow-up.
LOG_TIMES = np.arange(-16, 20, 0.1)
NODES = 48
# So many curves are averaged for a new subject's lifetime.
LIFETIME_SAMPLES = 4000

Curve = Callable[[Floats], Floats]  # S (times, draws) at some times


def entry_times(study: "ExperimentSpec") -> Input | None:
    """When the subjects came under observation, unless all did so at time zero."""
    if not study.entry:
        return None
    if not study.entry.is_located:
        return UnknownEntry("entry", 0.0, study.follow_up)
    return read_input(InputEntry("entry", study.entry, np.zeros(0)))


@dataclass(frozen=True)
class UnknownEntry(Input):
    """Times of entry whose spread was not printed. `high` is the longest follow-up."""

    def subjects(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw times of entry: from a few subjects a little late, to all of them very late."""
        shape = len(latent), 1
        late = np.minimum(rng.uniform(0.1, 1.5, shape), 1.0)
        latest, crowding = rng.uniform(0.05, 0.95, shape), np.exp(rng.normal(0, 0.5, shape))
        ranks = np.maximum(1 - normal_below(-latent) / late, 0.0)
        return SubjectValues(self.high * latest * ranks**crowding)

    def describe(self) -> str:
        return "entry at any times"


class Arm(NamedTuple):
    name: str
    x: Floats  # (columns,): its level of one input, and the others typical
    time: int  # the column of time

    def along(self, times: Floats) -> Floats:
        return np.where(np.arange(len(self.x)) == self.time, times[:, None], self.x)


class FollowUp(NamedTuple):
    time: str
    length: float
    horizon: float  # of the restricted mean
    arms: list[Arm]  # the first is the reference
    entry: Input | None = None  # see `entry_times`

    @classmethod
    def of(cls, study: "ExperimentSpec", input_space: InputSpace) -> "FollowUp":
        """The arms are the levels of the first input that has a few."""
        time, typical = input_space.names.index(study.time), input_space.typical[0]
        arms = [Arm("all", typical, time)]
        for each in reversed(input_space.inputs):
            levels = each.line(MOST_ARMS + 1)
            if each.name != study.time and 1 < len(np.unique(levels)) <= MOST_ARMS:
                labels = each.labels if isinstance(each, Categories) else [f"{x:g}" for x in levels]
                x = np.tile(typical, (len(levels), 1))
                x[:, [input_space.names.index(name) for name in each.variables]] = each.columns(
                    levels
                )
                arms = [
                    Arm(f"{each.name} = {label}", own, time)
                    for label, own in zip(labels, x, strict=True)
                ]
        horizon = study.horizon or study.follow_up
        return cls(study.time, study.follow_up, horizon, arms, entry_times(study))

    def times(self, count: int) -> Floats:
        """Closer together near the start."""
        return (
            max(EXTRAPOLATION * self.length, self.horizon) * np.linspace(0, 1, count + 1)[1:] ** 2
        )

    def lifetimes(self, curve: Curve) -> Floats:
        """(3, draws): the median, the restricted mean and the whole mean, which may be infinite."""
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        roots = (nodes + 1) / 2
        restricted = self.horizon * (weights * roots) @ curve(self.horizon * roots**2)

        times = self.length * np.exp(LOG_TIMES)
        survival, step = curve(times), LOG_TIMES[1] - LOG_TIMES[0]
        areas = survival * times[:, None]
        with np.errstate(all="ignore"):
            # Beyond the last time, S is taken to fall as a power.
            decay = areas[-1] / areas[-2]
            tail = np.where(decay < 1 - 1e-6, areas[-1] * decay / (1 - decay), np.inf)
            mean = step * (areas.sum(axis=0) + np.where(areas[-1] > 0, tail, 0.0))
        return np.array([time_at(0.5, times, survival), restricted, mean])


def time_at(level: float, times: Floats, survival: Floats) -> Floats:
    """(draws,): when S (times, draws) falls to `level`; infinite if it never does."""
    after = np.maximum((survival <= level).argmax(axis=0), 1)
    draws, log_times = np.arange(survival.shape[1]), np.log(times)
    with np.errstate(all="ignore"):  # On these scales a Weibull curve is straight.
        first, last = (
            np.log(-np.log(survival[at, draws].clip(1e-300))) for at in (after - 1, after)
        )
        part = (np.log(-np.log(level)) - first) / (last - first)
        found = np.exp(log_times[after - 1] + part * (log_times[after] - log_times[after - 1]))
    return np.where(survival[-1] > level, np.inf, found)


def failure_quantiles(prediction: NewPrediction, x: Floats, levels: Sequence[float]) -> list[float]:
    """The quantiles of when a new subject fails, who has the inputs `x` and is alive at its time."""
    study, model = prediction.study, prediction.model
    theta = prediction.theta[:, :LIFETIME_SAMPLES].copy()
    subject = Arm("new", x, prediction.inputs.index(study.time))
    start = x[subject.time]
    if start < 0:
        raise ValueError(f"{study.time} must not be negative")
    waits = study.follow_up * np.exp(LOG_TIMES)
    alive = model.values(x[None], theta).mean() if start else 1.0
    curve = model.values(subject.along(start + waits), theta).mean(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return [start + time_at(1 - level, waits, curve / alive)[0] for level in levels]
