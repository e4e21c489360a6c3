"""The sensitivities of a reactor's signal to every rate at once, by the discrete adjoint.

The state z holds n, the moles of each species in unit mass; the energy e, which is the enthalpy at
constant pressure; and the logarithm of the compression. With ż = f(z) and ṅ = ν q / ρ, for the
stoichiometric coefficients ν and the net rates of progress q, the sensitivity s = ∂z/∂ln k to one
reaction obeys ṡ = J s + b, where J = ∂f/∂z and b is that reaction's ν q / ρ. That is discretised by
backward differences on the steps, Σⱼ aᵢⱼ sᵢ₋ⱼ = Jᵢ sᵢ + bᵢ, and an output Σᵢ wᵢ·sᵢ is then Σᵢ μᵢ·bᵢ
for every reaction, where

    (aᵢ₀ − Jᵢᵀ) μᵢ = wᵢ − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import cantera as ct
import numpy as np
from scipy.linalg.lapack import dgesv

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, arrhenius_basis, efficiency
from datafree.kinetics.chemistry.reactors import History, Reactor, Signal
from datafree.support.arrays import Floats, Ints

ENERGY, COMPRESSION = -2, -1  # their indices in the state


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


def _state_gradients(reactor: Reactor) -> Floats:
    """The gradients of ln T, ln p and ln ρ in the reactor's state vector, as three rows.

    The state vector is the moles of each species in unit mass, the energy and ln(compression).
    """
    gas = reactor.gas
    gradients = np.zeros((3, gas.n_species + 2))
    d_ln_t, d_ln_p, d_ln_rho = gradients
    if reactor.constant_pressure:
        energies, capacity = gas.partial_molar_enthalpies, gas.cp_mass
    else:
        energies, capacity = gas.partial_molar_int_energies, gas.cv_mass
    d_ln_t[ENERGY] = 1 / (capacity * gas.T)
    d_ln_t[:ENERGY] = energies * -d_ln_t[ENERGY]
    expansion = d_ln_t.copy()  # of ln(p/ρ)
    expansion[:ENERGY] += gas.mean_molecular_weight
    if reactor.constant_pressure:
        d_ln_rho -= expansion
    else:
        d_ln_p += expansion
        d_ln_p[COMPRESSION] = d_ln_rho[COMPRESSION] = 1
    return gradients


def _time_derivative_and_jacobian(reactor: Reactor, time_s: float) -> tuple[Floats, Floats]:
    """The right-hand side f of the reactor's equations ż = f(z), and its Jacobian ∂f/∂z.

    Both are at the gas's present state. Cantera gives the production rates' partial derivatives in
    the concentrations, T and p, and the chain rule takes them to z.
    """
    gas = reactor.gas
    rise = reactor.pressure_rise
    gradients = _state_gradients(reactor)
    by_concentration = gas.net_production_rates_ddCi
    production = gas.net_production_rates
    by_logarithm = [
        gas.net_production_rates_ddT * gas.T,
        gas.net_production_rates_ddP * gas.P,
        by_concentration @ gas.concentrations - production,
    ]
    dz_dt = np.zeros(gas.n_species + 2)
    jacobian = np.zeros((len(dz_dt), len(dz_dt)))
    dz_dt[:ENERGY] = production / gas.density
    jacobian[:ENERGY] = np.array(by_logarithm).T @ (gradients / gas.density)
    jacobian[:ENERGY, :ENERGY] += by_concentration
    if rise:
        dz_dt[COMPRESSION] = rise / (reactor.gamma * (1 + rise * time_s))
        dz_dt[ENERGY] = dz_dt[COMPRESSION] * gas.P / gas.density
        jacobian[ENERGY] = dz_dt[ENERGY] * (gradients[1] - gradients[2])
        jacobian[ENERGY:, COMPRESSION] -= reactor.gamma * dz_dt[ENERGY:]
    return dz_dt, jacobian


def _signal_gradient(reactor: Reactor, signal: Signal, reading: float) -> Floats:
    """The gradient of a recorded temperature, pressure or mole fraction in the reactor's state.

    It is the source term of the adjoint equation. `reading` is the quantity's present value. The
    state is the moles of each species in unit mass, the energy and ln(compression).
    """
    gas = reactor.gas
    if signal.name in ("temperature", "pressure"):
        d_ln_t, d_ln_p, _ = _state_gradients(reactor)
        gradient = reading * (d_ln_p if signal.name == "pressure" else d_ln_t)
        gradient[COMPRESSION] -= signal.power * reading
        return gradient
    gradient = np.zeros(gas.n_species + 2)
    gradient[:ENERGY] = -reading
    gradient[gas.species_index(signal.name)] += 1
    return gradient * gas.mean_molecular_weight


class Elasticities:
    """The derivatives ∂ ln q/∂ ln(part) of a reaction's rate of progress q in a part of its rate.

    There is one for each pair of a part and one of its reactions. It is 1 for a whole rate. A limit
    of a falloff rate acts through the reduced pressure, and so does a collider.
    """

    def __init__(self, mechanism: Mechanism, parts: Sequence[RatePart]) -> None:
        """Prepare to compute how reactions' rates of progress q respond to parts of their rates.

        A part is a whole rate coefficient, its low- or high-pressure limit, or one species'
        collision efficiency. For each part and each reaction that it covers, this stores the
        constants from which `at` finds ∂ ln q/∂ ln(part).
        """
        pairs = [(n, r) for n, part in enumerate(parts) for r in mechanism.channels.reactions(part)]
        self.positions, self.reactions = np.array(pairs, dtype=int).reshape(-1, 2).T
        # Each is (constant + slope · ∂ ln k/∂ ln[M]), times a collider's fraction of [M].
        self._constants, self._slopes, self._efficiencies = np.zeros((3, len(pairs)))
        self._colliders = np.zeros(len(pairs), dtype=int)
        for pair, (position, reaction) in enumerate(pairs):
            part = parts[position]
            if part.collider:
                is_falloff = mechanism.channels[part.channel].has_limits
                self._constants[pair] = 0 if is_falloff else 1
                self._slopes[pair] = 1
                self._colliders[pair] = mechanism.gas.species_index(part.collider)
                self._efficiencies[pair] = efficiency(mechanism.rate(reaction), part.collider)
            elif part.limit:
                is_activated = mechanism.nominal_rate(reaction)["type"] == "chemically-activated"
                # The rate is this limit times a function of the reduced pressure.
                leading_limit = "k0" if is_activated else "kinf"
                self._constants[pair] = 1 if part.limit == leading_limit else 0
                self._slopes[pair] = 1 if part.limit == "k0" else -1
            else:
                self._constants[pair] = 1
        self._collisions = np.flatnonzero([parts[position].collider != "" for position, _ in pairs])
        self._are_constant = not self._slopes.any()

    def at(self, gas: ct.Solution) -> Floats:
        """The elasticities ∂ ln q/∂ ln(part) of reactions' rates of progress q, in the gas's state.

        A part is a whole rate coefficient, its low- or high-pressure limit, or a collision
        efficiency. There is one for each pair of a part and a reaction that it covers. They convert
        a sensitivity to a whole rate into one to the part.
        """
        if self._are_constant:
            return self._constants
        constants, slopes = gas.forward_rate_constants, gas.forward_rate_constants_ddC
        falloff = slopes * gas.density_mole / np.where(constants, constants, 1.0)
        elasticities = self._constants + self._slopes * falloff[self.reactions]
        pairs = self._collisions
        of_collider = self._efficiencies[pairs] * gas.concentrations[self._colliders[pairs]]
        of_all = gas.third_body_concentrations[self.reactions[pairs]]
        elasticities[pairs] *= of_collider / np.where(of_all, of_all, 1.0)
        return elasticities


def _needed_steps(times_s: Floats, weights: Floats, stride: int) -> Ints:
    """Choose the time steps that the adjoint's backward pass visits. It skips some to save time.

    `weights` is (steps, outputs), each step's weight in the outputs that are differentiated. The
    chosen indices are 0, every `stride`-th up to the last with a weight, and all at or just before
    a step with a weight.
    """
    read = np.flatnonzero(weights.any(axis=1))
    first = np.searchsorted(times_s, ADJOINT.negligible_time * times_s[read[0]])
    near = (read[:, None] - np.arange(ADJOINT.margin + 1)).ravel().clip(0)
    return np.unique(np.r_[0, np.arange(first, read[-1], stride), near])


def adjoint_sensitivities(
    mechanism: Mechanism,
    reactor: Reactor,
    history: History,
    weights: Floats,
    parts: Sequence[RatePart],
    stride: int = 1,
) -> tuple[Floats, Floats]:
    """Find the sensitivities of a reactor's outputs to many rates at once, by the adjoint method.

    The readings are the values of one quantity, such as the temperature, at the integrator's steps.

    Each output is G = Σᵢ weights[i] · yᵢ, for the readings y. From the last step to the first,
    solve

        (aᵢ₀ − Jᵢᵀ) μᵢ = weights[i] ∂yᵢ/∂z − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ,

    with the coefficients a of the backward differences and the Jacobian J in the state z. Then
    ∂G/∂ln k = Σᵢ μᵢ · ν qᵢ / ρᵢ for a reaction with the stoichiometry ν and the rate of progress q.
    For n and Ea/R each term is also multiplied by ln Tᵢ and by −1/Tᵢ. This is the discrete adjoint
    of the module's docstring and of docs/method/mechanisms.md.

    Args:
        mechanism: The mechanism, with the rates at which the history was integrated.
        reactor: The reactor that was integrated. Its gas's state is overwritten.
        history: The steps of that integration.
        weights: (steps, outputs), the weight of each reading in each output.
        parts: The rates in which to differentiate.
        stride: The pass takes every `stride`-th step, and all just before those with a weight.

    Returns:
        The derivatives in each part's (ln A, n, Ea/R), as (outputs, parts, 3); and those in one ln
        A that is common to all reactions and to the pressure rise, as (outputs,).
    """
    gas = reactor.gas
    outputs = weights.shape[1]
    elasticities = Elasticities(mechanism, parts)
    gas.derivative_settings = {"skip-third-bodies": False, "skip-falloff": False}
    needed = _needed_steps(np.array(history.times_s), weights, stride)
    differences = _backward_differences(np.array(history.times_s)[needed])
    basis = arrhenius_basis(np.array([history.states[step][0] for step in needed]))
    stoichiometry = gas.product_stoich_coeffs - gas.reactant_stoich_coeffs
    identity = np.eye(gas.n_species + 2)

    by_pair = np.zeros((3, outputs, len(elasticities.reactions)))
    common = np.zeros(outputs)
    # The right-hand sides of the adjoint equation so far, at this step and the ones before it.
    sources = np.zeros((ADJOINT.order + 1, outputs, len(identity)))
    for number in range(len(needed) - 1, 0, -1):
        step = needed[number]
        gas.state = history.states[step]
        if weights[step].any():
            gradient = _signal_gradient(reactor, history.signal, history.readings[step])
            sources[0] += np.outer(weights[step], gradient)
        dz_dt, jacobian = _time_derivative_and_jacobian(reactor, history.times_s[step])
        matrix = differences[number, 0] * identity - jacobian
        adjoint = dgesv(matrix.T, sources[0].T, overwrite_a=True)[2].T
        sources[:-1] = sources[1:] - differences[number, 1:, None, None] * adjoint

        effects = adjoint[:, :ENERGY] @ stoichiometry * (gas.net_rates_of_progress / gas.density)
        pair_effects = effects[:, elasticities.reactions] * elasticities.at(gas)
        by_pair += basis[number, :, None, None] * pair_effects
        common += adjoint @ dz_dt

    slopes = np.zeros((len(parts), outputs, 3))
    np.add.at(slopes, elasticities.positions, by_pair.T)
    slopes[[bool(part.collider) for part in parts], :, 1:] = 0  # An efficiency is a constant.
    return slopes.swapaxes(0, 1), common
