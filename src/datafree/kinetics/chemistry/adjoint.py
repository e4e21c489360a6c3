"""Every reaction's effect on a reactor, from one backward pass over the integrator's steps.

The state is n, the moles of each species in unit mass; energy is conserved, so T follows from n.
With ṅ = ν q / ρ, the change s = ∂n/∂ln k of one reaction obeys ṡ = J s + ν q / ρ. That is
discretised by backward differences on the steps, Σⱼ aᵢⱼ sᵢ₋ⱼ = Jᵢ sᵢ + bᵢ, and an output
Σᵢ wᵢ·sᵢ is then Σᵢ μᵢ·bᵢ for every reaction at once, where

    (aᵢ₀ − Jᵢᵀ) μᵢ = wᵢ − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ.
"""

from collections.abc import Sequence

import cantera as ct
import numpy as np
from scipy.linalg import lu_factor, lu_solve

from datafree.kinetics.chemistry.channels import Part
from datafree.kinetics.chemistry.reactor import History, ReactorObservable
from datafree.kinetics.chemistry.scaling import basis
from datafree.support.arrays import Floats, Ints

ORDER = 3
# This many steps before each one that an output reads are never skipped.
MARGIN = 4


def _backward_differences(times_s: Floats) -> Floats:
    """a with Σⱼ aⱼ y(tⱼ) the slope at t₀ of the polynomial through all the points."""
    lags = (times_s[0] - times_s[1:]).tolist()
    weights = [-1 / lag for lag in lags]
    for j, lag in enumerate(lags):
        for other in lags[:j] + lags[j + 1 :]:
            weights[j] *= other / (other - lag)
    return np.array([-sum(weights), *weights])


def _temperature_gradient(gas: ct.Solution, constant_pressure: bool) -> Floats:
    """∂T/∂n at constant enthalpy, or constant internal energy."""
    if constant_pressure:
        return -gas.partial_molar_enthalpies / gas.cp_mass
    return -gas.partial_molar_int_energies / gas.cv_mass


def _jacobian(gas: ct.Solution, constant_pressure: bool) -> Floats:
    """∂ṅ/∂n, from Cantera's partial derivatives in the concentrations, T and p."""
    by_concentration, heating = gas.net_production_rates_ddCi, gas.net_production_rates_ddT
    warming = _temperature_gradient(gas, constant_pressure)
    expansion = warming / gas.T + gas.mean_molecular_weight  # ∂ ln(p/ρ)/∂n
    if constant_pressure:
        expanding = gas.net_production_rates - by_concentration @ gas.concentrations
    else:
        expanding = gas.net_production_rates_ddP * gas.P
    indirect = np.column_stack([heating, expanding]) / gas.density @ [warming, expansion]
    return by_concentration + indirect


def _signal_gradient(gas: ct.Solution, constant_pressure: bool, species: int | None) -> Floats:
    if species is None:
        return _temperature_gradient(gas, constant_pressure)
    return (np.eye(1, gas.n_species, species)[0] - gas.X[species]) * gas.mean_molecular_weight


def _low_pressure_shares(gas: ct.Solution, activated: Floats) -> Floats:
    """∂ ln k/∂ ln k₀. It acts through the reduced pressure, as the concentration does."""
    constants = gas.forward_rate_constants
    slopes = gas.forward_rate_constants_ddC * gas.density_mole
    return activated + np.divide(slopes, constants, out=np.zeros_like(slopes), where=constants != 0)


def _needed_steps(weights: Floats, stride: int) -> Ints:
    """From 0 to the last step that has a weight."""
    read = np.flatnonzero(weights.any(axis=1))
    near = (read[:, None] - np.arange(MARGIN + 1)).ravel().clip(0)
    return np.union1d(np.arange(0, read[-1], stride), near)


def responses(
    reactor: ReactorObservable,
    history: History,
    weights: Floats,
    species: int | None,
    parts: Sequence[Part],
    stride: int = 1,
) -> tuple[Floats, Floats]:
    """The slopes of Σᵢ weights[i] · signal(tᵢ), where the signal is a mole fraction, or else T.

    `weights` is (steps, outputs). Returns (outputs, parts, 3) for each part's (ln A, n, Ea/R),
    and (outputs,) for one ln A that is common to all reactions. The pass takes every `stride`-th
    step.
    """
    gas, constant_pressure = reactor.mechanism.gas, reactor.constant_pressure
    gas.derivative_settings = {"skip-third-bodies": False, "skip-falloff": False}
    needed = _needed_steps(weights, stride)
    times_s, weights, outputs = np.array(history.times_s)[needed], weights[needed], weights.shape[1]
    stoichiometry = gas.product_stoich_coeffs - gas.reactant_stoich_coeffs
    has_limits = any(part.limit for part in parts)
    activated = np.array([each.rate.type == "chemically-activated" for each in gas.reactions()])

    whole, low = np.zeros((2, outputs, gas.n_reactions, 3))
    owed = np.zeros((ORDER + 1, gas.n_species, outputs))  # by later steps, to this and earlier ones
    for step in range(len(needed) - 1, 0, -1):
        gas.state = history.states[needed[step]]
        differences = _backward_differences(times_s[max(step - ORDER, 0) : step + 1][::-1])
        if weights[step].any():
            owed[0] += np.outer(_signal_gradient(gas, constant_pressure, species), weights[step])
        matrix = -_jacobian(gas, constant_pressure)
        matrix[np.diag_indices_from(matrix)] += differences[0]
        factors = lu_factor(matrix.T, overwrite_a=True, check_finite=False)
        adjoint = lu_solve(factors, owed[0], check_finite=False)
        owed[:-1], owed[-1] = owed[1:], 0.0
        owed[: len(differences) - 1] -= differences[1:, None, None] * adjoint

        effects = adjoint.T @ stoichiometry * (gas.net_rates_of_progress / gas.density)
        shaped = effects[..., None] * basis(np.array(gas.T))
        whole += shaped
        if has_limits:
            low += shaped * _low_pressure_shares(gas, activated)[:, None]

    by_limit, channels = {"": whole, "k0": low, "kinf": whole - low}, reactor.mechanism.channels
    slopes = np.zeros((outputs, len(parts), 3))
    for position, part in enumerate(parts):
        slopes[:, position] = by_limit[part.limit][:, channels.reactions(part)].sum(axis=1)
    return slopes, whole[..., 0].sum(axis=1)
