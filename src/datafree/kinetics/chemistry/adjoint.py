"""The slopes of what a reactor records, in every rate at once.

The state z holds n, the moles of each species in unit mass; the energy e, which is the enthalpy at
constant pressure; and the logarithm of the compression. With ż = f(z) and ṅ = ν q / ρ, the change
s = ∂z/∂ln k of one reaction obeys ṡ = J s + ν q / ρ. That is discretised by backward differences on
the steps, Σⱼ aᵢⱼ sᵢ₋ⱼ = Jᵢ sᵢ + bᵢ, and an output Σᵢ wᵢ·sᵢ is then Σᵢ μᵢ·bᵢ for every reaction,
where

    (aᵢ₀ − Jᵢᵀ) μᵢ = wᵢ − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ.
"""

from collections.abc import Sequence
from itertools import permutations

import cantera as ct
import numpy as np
from scipy.linalg.lapack import dgesv

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, arrhenius_basis, efficiency
from datafree.kinetics.chemistry.reactors import History, Reactor, Signal
from datafree.support.arrays import Floats, Ints

ORDER = 3
# This many steps before each one that an output reads are never skipped.
MARGIN = 4
# The integrator's first steps are far shorter than this fraction of the time that is first read.
NEGLIGIBLE_TIME = 1e-4
ENERGY, COMPRESSION = -2, -1  # their places in the state


def _backward_differences(times_s: Floats) -> Floats:
    """(steps, ORDER + 1): a with Σⱼ aᵢⱼ y(tᵢ₋ⱼ) the slope at tᵢ of their polynomial."""
    lags = np.full((len(times_s), ORDER), np.inf)  # A point that is missing has no weight.
    for back in range(1, ORDER + 1):
        lags[back:, back - 1] = times_s[back:] - times_s[:-back]
    weights = -1 / lags
    for one, other in permutations(range(ORDER), 2):
        known = np.isfinite(lags[:, one])
        weights[known, one] /= 1 - lags[known, one] / lags[known, other]
    return np.column_stack([-weights.sum(axis=1), weights])


def _gradients(reactor: Reactor) -> Floats:
    """(3, state): of ln T, ln p and ln ρ."""
    gas = reactor.gas
    gradients = np.zeros((3, gas.n_species + 2))
    warming, pressing, packing = gradients
    if reactor.constant_pressure:
        energies, capacity = gas.partial_molar_enthalpies, gas.cp_mass
    else:
        energies, capacity = gas.partial_molar_int_energies, gas.cv_mass
    warming[ENERGY] = 1 / (capacity * gas.T)
    warming[:ENERGY] = energies * -warming[ENERGY]
    expansion = warming.copy()  # of ln(p/ρ)
    expansion[:ENERGY] += gas.mean_molecular_weight
    if reactor.constant_pressure:
        packing -= expansion
    else:
        pressing += expansion
        pressing[COMPRESSION] = packing[COMPRESSION] = 1
    return gradients


def _motion(reactor: Reactor, time_s: float) -> tuple[Floats, Floats]:
    """f and J. Cantera gives the partial derivatives in the concentrations, T and p."""
    gas, gradients, rise = reactor.gas, _gradients(reactor), reactor.pressure_rise
    by_concentration, production = gas.net_production_rates_ddCi, gas.net_production_rates
    by_logarithm = [
        gas.net_production_rates_ddT * gas.T,
        gas.net_production_rates_ddP * gas.P,
        by_concentration @ gas.concentrations - production,
    ]
    motion, jacobian = np.zeros(gas.n_species + 2), np.zeros((gas.n_species + 2,) * 2)
    motion[:ENERGY] = production / gas.density
    jacobian[:ENERGY] = np.array(by_logarithm).T @ (gradients / gas.density)
    jacobian[:ENERGY, :ENERGY] += by_concentration
    if rise:
        motion[COMPRESSION] = rise / (reactor.gamma * (1 + rise * time_s))
        motion[ENERGY] = motion[COMPRESSION] * gas.P / gas.density
        jacobian[ENERGY] = motion[ENERGY] * (gradients[1] - gradients[2])
        jacobian[ENERGY:, COMPRESSION] -= reactor.gamma * motion[ENERGY:]
    return motion, jacobian


def _signal_gradient(reactor: Reactor, signal: Signal, reading: float) -> Floats:
    gas = reactor.gas
    if signal.name in ("temperature", "pressure"):
        gradient = reading * _gradients(reactor)[int(signal.name == "pressure")]
        gradient[COMPRESSION] -= signal.power * reading
        return gradient
    gradient = np.zeros(gas.n_species + 2)
    gradient[:ENERGY] = -reading
    gradient[gas.species_index(signal.name)] += 1
    return gradient * gas.mean_molecular_weight


class Shares:
    """∂ ln q/∂ ln(part), for each pair of a part and one of its reactions.

    A limit of a falloff rate acts through the reduced pressure, and so does a collider.
    """

    def __init__(self, mechanism: Mechanism, parts: Sequence[RatePart]) -> None:
        pairs = [(n, r) for n, part in enumerate(parts) for r in mechanism.channels.reactions(part)]
        self.positions, self.reactions = np.array(pairs, dtype=int).reshape(-1, 2).T
        # A share is (constant + slope · ∂ ln k/∂ ln[M]), times a collider's fraction of [M].
        self._constants, self._slopes, self._efficiencies = np.zeros((3, len(pairs)))
        self._colliders = np.zeros(len(pairs), dtype=int)
        for pair, (position, reaction) in enumerate(pairs):
            part = parts[position]
            if part.collider:
                is_falloff = mechanism.channels[part.channel].has_limits
                self._constants[pair], self._slopes[pair] = not is_falloff, 1
                self._colliders[pair] = mechanism.gas.species_index(part.collider)
                self._efficiencies[pair] = efficiency(mechanism.rate(reaction), part.collider)
            elif part.limit:
                is_activated = mechanism.nominal_rate(reaction)["type"] == "chemically-activated"
                self._constants[pair] = is_activated == (part.limit == "k0")
                self._slopes[pair] = 1 if part.limit == "k0" else -1
            else:
                self._constants[pair] = 1
        self._collisions = np.flatnonzero([parts[position].collider != "" for position, _ in pairs])
        self._are_constant = not self._slopes.any()

    def at(self, gas: ct.Solution) -> Floats:
        if self._are_constant:
            return self._constants
        constants, slopes = gas.forward_rate_constants, gas.forward_rate_constants_ddC
        falloff = slopes * gas.density_mole / np.where(constants, constants, 1.0)
        shares = self._constants + self._slopes * falloff[self.reactions]
        pairs = self._collisions
        own = self._efficiencies[pairs] * gas.concentrations[self._colliders[pairs]]
        every = gas.third_body_concentrations[self.reactions[pairs]]
        shares[pairs] *= own / np.where(every, every, 1.0)
        return shares


def _needed_steps(times_s: Floats, weights: Floats, stride: int) -> Ints:
    """From 0 to the last step that has a weight."""
    read = np.flatnonzero(weights.any(axis=1))
    first = np.searchsorted(times_s, NEGLIGIBLE_TIME * times_s[read[0]])
    near = (read[:, None] - np.arange(MARGIN + 1)).ravel().clip(0)
    return np.unique(np.r_[0, np.arange(first, read[-1], stride), near])


def responses(
    mechanism: Mechanism,
    reactor: Reactor,
    history: History,
    weights: Floats,
    parts: Sequence[RatePart],
    stride: int = 1,
) -> tuple[Floats, Floats]:
    """The slopes of Σᵢ weights[i] · readings[i], where `weights` is (steps, outputs).

    Returns (outputs, parts, 3) for each part's (ln A, n, Ea/R), and (outputs,) for one ln A that
    is common to all reactions and to the pressure rise. The pass takes every `stride`-th step.
    """
    gas, outputs, shares = reactor.gas, weights.shape[1], Shares(mechanism, parts)
    gas.derivative_settings = {"skip-third-bodies": False, "skip-falloff": False}
    needed = _needed_steps(np.array(history.times_s), weights, stride)
    differences = _backward_differences(np.array(history.times_s)[needed])
    shapes = arrhenius_basis(np.array([history.states[step][0] for step in needed]))
    stoichiometry = gas.product_stoich_coeffs - gas.reactant_stoich_coeffs
    identity = np.eye(gas.n_species + 2)

    by_pair, common = np.zeros((3, outputs, len(shares.reactions))), np.zeros(outputs)
    owed = np.zeros((ORDER + 1, outputs, len(identity)))  # to this step and earlier ones
    for number in range(len(needed) - 1, 0, -1):
        step = needed[number]
        gas.state = history.states[step]
        if weights[step].any():
            gradient = _signal_gradient(reactor, history.signal, history.readings[step])
            owed[0] += np.outer(weights[step], gradient)
        motion, jacobian = _motion(reactor, history.times_s[step])
        matrix = differences[number, 0] * identity - jacobian
        adjoint = dgesv(matrix.T, owed[0].T, overwrite_a=True)[2].T
        owed[:-1] = owed[1:] - differences[number, 1:, None, None] * adjoint

        effects = adjoint[:, :ENERGY] @ stoichiometry * (gas.net_rates_of_progress / gas.density)
        by_pair += shapes[number, :, None, None] * (effects[:, shares.reactions] * shares.at(gas))
        common += adjoint @ motion

    slopes = np.zeros((len(parts), outputs, 3))
    np.add.at(slopes, shares.positions, by_pair.T)
    slopes[[bool(part.collider) for part in parts], :, 1:] = 0  # An efficiency is a constant.
    return slopes.swapaxes(0, 1), common
