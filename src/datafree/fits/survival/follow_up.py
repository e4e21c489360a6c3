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


@dataclass(frozen=True)
class LifetimeSettings:
    """The constants with which a survival curve is reported and integrated."""

    extrapolation: float = 3.0  # curves run to this many follow-ups, to show the tail
    most_arms: int = 6  # an input with more levels is not split into arms, which would crowd a plot
    nodes: int = 48  # of Gauss–Legendre quadrature, for the restricted mean
    draws: int = 4000  # of the parameters, which bounds the cost of evaluating each one's curve


LIFETIMES = LifetimeSettings()
# Lifetimes are resolved at these values of ln(t / follow-up), which reach far into a heavy tail.
LOG_TIMES = np.arange(-16, 20, 0.1)

Curve = Callable[[Floats], Floats]  # gives the survival S (times, draws) at some times


def entry_times(study: "ExperimentSpec") -> Input | None:
    """The distribution of the times at which subjects came under observation; None if all at 0."""
    if not study.entry:
        return None
    if not study.entry.is_located:
        return UnknownEntry("entry", 0.0, study.follow_up)
    return read_input(InputEntry("entry", study.entry, np.zeros(0)))


@dataclass(frozen=True)
class UnknownEntry(Input):
    """Times of late entry whose distribution was not printed. `high` is the longest follow-up."""

    def covariate_values(self, latent: Floats, rng: np.random.Generator) -> SubjectValues:
        """Draw times of entry that rise with the `latent` normals (designs, support points).

        Each design draws the fraction of its subjects who enter late, the latest entry, and how the
        entries crowd. So designs run from a few subjects a little late, to all of them very late.
        """
        shape = len(latent), 1
        late = np.minimum(rng.uniform(0.1, 1.5, shape), 1.0)
        latest, crowding = rng.uniform(0.05, 0.95, shape), np.exp(rng.normal(0, 0.5, shape))
        ranks = np.maximum(1 - normal_below(-latent) / late, 0.0)
        return SubjectValues(self.high * latest * ranks**crowding)

    def describe(self) -> str:
        """Say, for the result, that the subjects' times of entry are unknown."""
        return "entry at any times"


class Arm(NamedTuple):
    """A group of subjects for which a survival curve is reported, such as one arm of a trial."""

    name: str
    x: Floats  # (columns,): its level of one input, and the others typical
    time: int  # the column of time

    def along(self, times: Floats) -> Floats:
        """The model's inputs for a subject in this trial arm at each time, (times, columns)."""
        return np.where(np.arange(len(self.x)) == self.time, times[:, None], self.x)


class FollowUp(NamedTuple):
    """A survival study's span of time, and the arms for which its curves are reported."""

    time: str  # the name of the input that is time
    length: float  # the longest follow-up
    horizon: float  # the time up to which the restricted mean is taken
    arms: list[Arm]  # the first is the reference
    entry: Input | None = None  # the times of entry, unless all are zero

    @classmethod
    def of(cls, study: "ExperimentSpec", input_space: InputSpace) -> "FollowUp":
        """Read the follow-up and the arms from a survival study.

        The arms are the levels of the first input that has only a few. Without such an input there
        is one arm, the typical subject.
        """
        time, typical = input_space.names.index(study.time), input_space.typical[0]
        arms = [Arm("all", typical, time)]
        for each in reversed(input_space.inputs):
            levels = each.line(LIFETIMES.most_arms + 1)
            if each.name != study.time and 1 < len(np.unique(levels)) <= LIFETIMES.most_arms:
                labels = each.labels if isinstance(each, Categories) else [f"{x:g}" for x in levels]
                x = np.tile(typical, (len(levels), 1))
                columns = [input_space.names.index(name) for name in each.variables]
                x[:, columns] = each.columns(levels)
                arms = [
                    Arm(f"{each.name} = {label}", own, time)
                    for label, own in zip(labels, x, strict=True)
                ]
        horizon = study.horizon or study.follow_up
        return cls(study.time, study.follow_up, horizon, arms, entry_times(study))

    def times(self, points: int) -> Floats:
        """The times at which to report survival curves: past the follow-up, and denser early on."""
        last = max(LIFETIMES.extrapolation * self.length, self.horizon)
        return last * np.linspace(0, 1, points + 1)[1:] ** 2

    def lifetimes(self, curve: Curve) -> Floats:
        """The median, restricted mean and mean lifetime of each draw of a survival curve.

            S(median) = ½,    restricted mean = ∫ S dt up to the horizon,    mean = ∫ S dt

        The restricted mean is by Gauss–Legendre quadrature in u = √(t / horizon), and the mean is a
        sum over an even grid in ln t. The median and the mean may be infinite.

        Args:
            curve: Gives the survival S (times, draws) at any times.

        Returns:
            The three lifetimes in that order, (3, draws).
        """
        nodes, weights = np.polynomial.legendre.leggauss(LIFETIMES.nodes)
        u = (nodes + 1) / 2
        restricted = self.horizon * (weights * u) @ curve(self.horizon * u**2)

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
    """The time at which each draw of a survival curve falls to `level`; infinite if it never does.

    `survival` is (times, draws). It is interpolated linearly in ln(−ln S) against ln t.
    """
    after = np.maximum((survival <= level).argmax(axis=0), 1)
    draws, log_times = np.arange(survival.shape[1]), np.log(times)
    with np.errstate(all="ignore"):  # On these scales a Weibull curve is straight.
        first = np.log(-np.log(survival[after - 1, draws].clip(1e-300)))
        last = np.log(-np.log(survival[after, draws].clip(1e-300)))
        fraction = (np.log(-np.log(level)) - first) / (last - first)
        found = np.exp(log_times[after - 1] + fraction * (log_times[after] - log_times[after - 1]))
    return np.where(survival[-1] > level, np.inf, found)


def failure_quantiles(prediction: NewPrediction, x: Floats, levels: Sequence[float]) -> list[float]:
    """The predictive quantiles of a new subject's time of failure, at the probabilities `levels`.

    The subject has the inputs `x`, and is known to be alive at the time that is among them. Its
    survival curve is the mean over the posterior's draws.
    """
    study, model = prediction.study, prediction.model
    theta = prediction.theta[:, : LIFETIMES.draws].copy()
    subject = Arm("new", x, prediction.inputs.index(study.time))
    start = x[subject.time]
    if start < 0:
        raise ValueError(f"{study.time} must not be negative")
    waits = study.follow_up * np.exp(LOG_TIMES)
    alive = model.values(x[None], theta).mean() if start else 1.0
    curve = model.values(subject.along(start + waits), theta).mean(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return [start + time_at(1 - level, waits, curve / alive)[0] for level in levels]
