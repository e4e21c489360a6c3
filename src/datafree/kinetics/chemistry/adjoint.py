"""The sensitivities of a closed reactor's signals to every rate at once, by the discrete adjoint.

With the state z and the Jacobian J of `jacobian`, the sensitivity s = ∂z/∂ln k to one reaction
obeys ṡ = J s + b, where b is that reaction's ν q / ρ. That is discretised by backward differences
on the steps, Σⱼ aᵢⱼ sᵢ₋ⱼ = Jᵢ sᵢ + bᵢ, and an output Σᵢ wᵢ·sᵢ is then Σᵢ μᵢ·bᵢ for every reaction,
where

    (aᵢ₀ − Jᵢᵀ) μᵢ = wᵢ − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ.

Only the steps' states are stored, and one step's Jacobian is held at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.jacobian import (
    ENERGY,
    Jacobian,
    RateEffects,
    mole_fraction_gradient,
    sparse_matrices,
    state_gradients,
)
from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.chemistry.reactors import History, Reactor, Signal
from datafree.support.arrays import Floats, Ints


@dataclass(frozen=True)
class AdjointSettings:
    """The constants of the adjoint's backward pass."""

    # The order of the backward differences, which is also how many steps each one looks back.
    order: int = 3
    # This many steps before each one that an output reads are never skipped.
    margin: int = 4
    # The integrator's first steps are far shorter than this fraction of the time that is first
    # read, and are skipped.
    negligible_time: float = 1e-4


ADJOINT = AdjointSettings()


def _backward_differences(times_s: Floats) -> Floats:
    """The coefficients of the backward differentiation formula (BDF) at each of these uneven times.

    The result a is (steps, order + 1), and Σⱼ aᵢⱼ y(tᵢ₋ⱼ) is the slope at tᵢ of the polynomial
    through those points.
    """
    # A point that is missing has an infinite lag, and so no weight.
    lags = np.full((len(times_s), ADJOINT.order), np.inf)
    for back in range(1, ADJOINT.order + 1):
        lags[back:, back - 1] = times_s[back:] - times_s[:-back]
    weights = -1 / lags
    for one, other in permutations(range(ADJOINT.order), 2):
        known = np.isfinite(lags[:, one])
        weights[known, one] /= 1 - lags[known, one] / lags[known, other]
    return np.column_stack([-weights.sum(axis=1), weights])


def _signal_gradient(reactor: Reactor, signal: Signal, time_s: float) -> tuple[Floats, float]:
    """The gradient of a recorded signal in the reactor's state, which is the adjoint's source.

    Also returns its derivative in ln ρ under a compression alone. The gas is at that step.
    """
    gas = reactor.gas
    if signal.is_species:
        return mole_fraction_gradient(gas, signal.name), 0.0
    row = ("temperature", "pressure").index(signal.name)
    reading = reactor.read(signal, time_s)
    exponent = _isentropic_exponents(reactor)[row] - signal.power
    return reading * state_gradients(gas, reactor.held)[row], reading * exponent


def _isentropic_exponents(reactor: Reactor) -> Floats:
    """The derivatives of ln T, ln p and ln ρ in ln ρ, if the gas is compressed without reacting."""
    gamma = reactor.gas.cp / reactor.gas.cv
    return np.array([gamma - 1, gamma, 1.0])


def _compression_source(reactor: Reactor, jacobian: Jacobian, rate: float) -> Floats:
    """What a compression adds to the source b of a stretched history, divided by the time t.

    With f the chemistry's part of ż, s = t f stretches the chemistry's history in time, so its
    effect on a delay is known. It solves ṡ = J s + b. In a reactor that is not compressed the
    source b is just f, as if every rate were scaled alike. `rate` is the imposed d ln ρ / dt.
    """
    slopes = jacobian.by_logarithm
    source = rate * slopes @ _isentropic_exponents(reactor)
    source[ENERGY] = -slopes[ENERGY] @ jacobian.gradients[:, :ENERGY] @ jacobian.chemistry
    return source


def _needed_steps(times_s: Floats, weights: Floats, stride: int) -> Ints:
    """Choose the time steps that the adjoint's backward pass visits. It skips some to save time.

    `weights` is (steps, outputs), each step's weight in the outputs that are differentiated. The
    chosen indices are 0, every `stride`-th up to the last with a weight, and all at or just before
    a step with a weight.
    """
    read = np.flatnonzero(weights.any(axis=1))
    elapsed_s = times_s - times_s[0]
    first = np.searchsorted(elapsed_s, ADJOINT.negligible_time * elapsed_s[read[0]])
    near = (read[:, None] - np.arange(ADJOINT.margin + 1)).ravel().clip(0)
    return np.unique(np.r_[0, np.arange(first, read[-1], stride), near])


class AdjointResult(NamedTuple):
    """The derivatives of an adjoint's outputs G."""

    slopes: Floats  # (outputs, parts, 3): in each part's (ln A, n, Ea/R)
    stakes: Floats  # (outputs, reactions): a bound on the effect of leaving each reaction out
    stretch: Floats  # (outputs,): in ln α, if the whole history ran α times as fast


def adjoint_sensitivities(
    mechanism: Mechanism,
    reactor: Reactor,
    history: History,
    signals: Sequence[Signal],
    weights: Floats,
    parts: Sequence[RatePart],
    stride: int = 1,
) -> AdjointResult:
    """Find the sensitivities of a reactor's outputs to many rates at once, by the adjoint method.

    Each output is G = Σᵢ weights[i] · yᵢ, for the readings y of one signal at the integrator's
    steps. From the last step to the first, solve

        (aᵢ₀ − Jᵢᵀ) μᵢ = weights[i] ∂yᵢ/∂z − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ,

    with the coefficients a of the backward differences and the Jacobian J in the state z. Then
    ∂G/∂ln k = Σᵢ μᵢ · ν qᵢ / ρᵢ for a reaction with the stoichiometry ν and the rate of progress q.
    This is the discrete adjoint of the module's docstring and of docs/method/mechanisms.md.

    Args:
        mechanism: The mechanism, with the rates at which the history was integrated.
        reactor: The reactor that was integrated. Its gas's state is overwritten.
        history: The steps of that integration.
        signals: What each output reads, such as the temperature.
        weights: (steps from the time 0, outputs), the weight of each reading in each output.
        parts: The rates in which to differentiate.
        stride: The pass takes every `stride`-th step, and all just before those with a weight.
    """
    gas = reactor.gas
    times_s = np.array([*history.earlier_states, *history.times_s])
    states = [*history.earlier_states.values(), *history.states]
    weights = np.pad(weights, ((len(history.earlier_states), 0), (0, 0)))
    needed = _needed_steps(times_s, weights, stride)
    differences = _backward_differences(times_s[needed])
    compression_rates = np.zeros(len(needed))
    if reactor.compression:
        # By the same differences, which average over the corners of a machine's history.
        ln_volumes = np.log([reactor.compression.volume(each) for each in times_s[needed]])
        for back, weight in enumerate(differences.T):
            compression_rates -= weight * np.roll(ln_volumes, back)

    stretch = np.zeros(len(signals))
    # The right-hand sides of the adjoint equation so far, at this step and the ones before it.
    sources = np.zeros((ADJOINT.order + 1, len(signals), gas.n_species + 1))
    with sparse_matrices(gas):
        effects = RateEffects(mechanism, parts, len(signals))
        for number in range(len(needed) - 1, 0, -1):
            step, rate = needed[number], compression_rates[number]
            time_s, gas.state = times_s[step], states[step]
            for output in weights[step].nonzero()[0]:
                gradient, by_density = _signal_gradient(reactor, signals[output], time_s)
                sources[0, output] += weights[step, output] * gradient
                stretch[output] += weights[step, output] * time_s * rate * by_density
            jacobian = effects.chemistry.jacobian(reactor.held, rate)
            adjoint = jacobian.solve_adjoint(differences[number, 0], sources[0])
            sources[:-1] = sources[1:] - differences[number, 1:, None, None] * adjoint
            effects.add(jacobian, adjoint)
            stretch += adjoint[:, :ENERGY] @ jacobian.chemistry
            if rate:
                stretch += time_s * adjoint @ _compression_source(reactor, jacobian, rate)
    # The stretched history starts from t f, which is not 0 before a rapid compression.
    gas.state = states[0]
    stretch += sources[0, :, :ENERGY] @ gas.net_production_rates * times_s[0] / gas.density
    return AdjointResult(effects.slopes, effects.stakes, stretch)
