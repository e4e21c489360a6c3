"""The Jacobian of a reactor's chemistry, and the effect of every rate on an adjoint's outputs.

The state z holds n, the moles of each species in unit mass, and then the energy e, which is the
enthalpy at constant pressure. The chemistry gives ṅ = ω / ρ = ν q / ρ, for the stoichiometric
coefficients ν and the net rates of progress q. Its Jacobian is

    J = A + U G.

A = ∂ω/∂C is sparse. G has the gradients of ln T, ln p and ln ρ in z, and U the slopes of ż in those
three. Every species is a third body, which would fill A in, so their common efficiency acts through
the total concentration p/RT in U. J is then a sparse matrix plus one of rank 3. It is never formed.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import cantera as ct
import numpy as np
from scipy.linalg.lapack import dgesv
from scipy.sparse import csr_array, eye_array, issparse

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, efficiency
from datafree.support.arrays import Floats, Ints

ENERGY = -1  # its index in the state
# From about the first size on, Cantera gives a sparse Jacobian faster than a dense one. From the
# second, it is faster to factorise too.
SOME_SPECIES, MANY_SPECIES = 25, 150
# A row is swapped for a pivot only if the diagonal is this small, since swaps fill the factors in.
LEAST_PIVOT = 0.01
IDENTITY = np.eye(3)

# What a reactor holds fixed, or imposes: its volume, its pressure, or its temperature and pressure.
Held = Literal["V", "P", "TP"]


def state_gradients(gas: ct.Solution, held: Held) -> Floats:
    """The gradients of ln T, ln p and ln ρ in a reactor's state, as three rows."""
    gradients = np.zeros((3, gas.n_species + 1))
    d_ln_t, d_ln_p, d_ln_rho = gradients
    if held != "TP":
        if held == "P":
            energies, capacity = gas.partial_molar_enthalpies, gas.cp_mass
        else:
            energies, capacity = gas.partial_molar_int_energies, gas.cv_mass
        d_ln_t[ENERGY] = 1 / (capacity * gas.T)
        d_ln_t[:ENERGY] = energies * -d_ln_t[ENERGY]
    expansion = d_ln_t.copy()  # of ln(p/ρ)
    expansion[:ENERGY] += gas.mean_molecular_weight
    if held == "V":
        d_ln_p += expansion
    else:
        d_ln_rho -= expansion
    return gradients


def mole_fraction_gradient(gas: ct.Solution, species: str) -> Floats:
    """The gradient of one species' mole fraction in a reactor's state."""
    index = gas.species_index(species)
    gradient = np.zeros(gas.n_species + 1)
    gradient[:ENERGY] = -gas.X[index]
    gradient[index] += 1
    return gradient * gas.mean_molecular_weight


@contextmanager
def sparse_matrices(gas: ct.Solution) -> Iterator[None]:
    """Let Cantera's matrices be sparse inside a `with` block, unless the gas is small."""
    was_sparse = issparse(gas.net_production_rates_ddCi)  # Cantera has no getter of this switch.
    ct.use_sparse(gas.n_species > SOME_SPECIES)
    try:
        yield
    finally:
        ct.use_sparse(was_sparse)


def _solve_shifted(matrix: Any, shift: float, right: Floats) -> Floats:
    """Solve (shift − matrixᵀ) x = right, for a dense or a sparse matrix."""
    if not issparse(matrix):
        shifted = -matrix.T
        shifted.flat[:: len(matrix) + 1] += shift
        return dgesv(shifted, right, overwrite_a=True)[2]
    from scipy.sparse.linalg import splu

    shifted = (shift * eye_array(matrix.shape[0]) - matrix).tocsc()
    # Radicals that react with everything go last. That keeps the factors sparse, and is far
    # quicker to find than SuperLU's own orders.
    order: Ints = np.argsort(np.diff(shifted.indptr) + np.bincount(shifted.indices), kind="stable")
    factors = splu(shifted[order][:, order], "NATURAL", LEAST_PIVOT)
    solution = np.empty_like(right)
    solution[order] = factors.solve(right[order], "T")
    return solution


class Jacobian(NamedTuple):
    """A reactor's equations ż = f(z) at one state, and their Jacobian J = A + U G."""

    chemistry: Floats  # (species,): ṅ, which is the chemistry's part of f
    by_concentration: Any  # A, (species, species); sparse for a large mechanism
    by_logarithm: Floats  # U, (state, 3)
    gradients: Floats  # G, (3, state)
    falloff_orders: Floats  # each reaction's ∂ ln k / ∂ ln [M], which is 0 unless it falls off

    def solve_adjoint(self, shift: float, sources: Floats) -> Floats:
        """Solve (shift − Jᵀ) μ = source for each row of `sources`, by Woodbury's identity.

        With B = shift − Aᵀ, μ = B⁻¹ s + B⁻¹ Gᵀ (1 − Uᵀ B⁻¹ Gᵀ)⁻¹ Uᵀ B⁻¹ s.
        """
        right = np.concatenate([self.gradients, sources]).T
        solved = right / shift
        solved[:ENERGY] = _solve_shifted(self.by_concentration, shift, right[:ENERGY])
        projected = self.by_logarithm.T @ solved
        correction = dgesv(IDENTITY - projected[:, :3], projected[:, 3:])[2]
        return (solved[:, 3:] + solved[:, :3] @ correction).T


class Chemistry:
    """The stoichiometry and the third bodies of a gas's reactions, from which Jacobians are made.

    It is built and used inside `sparse_matrices`.
    """

    def __init__(self, gas: ct.Solution) -> None:
        self.gas = gas
        self.stoichiometry = gas.product_stoich_coeffs - gas.reactant_stoich_coeffs
        self._colliding = np.flatnonzero(~np.isnan(gas.third_body_concentrations))
        self._of_colliding = self._dense_if_small(self.stoichiometry[:, self._colliding])
        bodies: list[Any] = [gas.reaction(index).third_body for index in self._colliding.tolist()]
        self._mass_action = np.array([each.mass_action for each in bodies], dtype=float)
        self._defaults = np.array([each.default_efficiency for each in bodies])
        indices = {name: index for index, name in enumerate(gas.species_names)}
        excess = np.zeros((len(bodies), gas.n_species))  # of each efficiency, over the default
        for row, body in zip(excess, bodies, strict=True):
            for name in body.efficiencies.keys() & indices.keys():
                row[indices[name]] = body.efficiency(name) - body.default_efficiency
        self._excess = self._dense_if_small(csr_array(excess))

    def _dense_if_small(self, matrix: Any) -> Any:
        is_small = self.gas.n_species <= MANY_SPECIES
        return matrix.toarray() if is_small and issparse(matrix) else matrix

    def jacobian(self, held: Held, compression_rate: float = 0.0) -> Jacobian:
        """Linearise a reactor at the gas's present state.

        `compression_rate` is the d ln ρ / dt that a piston imposes. Its work is ė = that × p / ρ.
        """
        gas, colliding = self.gas, self._colliding
        gas.derivative_settings = {"skip-third-bodies": False, "skip-falloff": False}
        constants, by_total = gas.forward_rate_constants, gas.forward_rate_constants_ddC
        falloff_orders = by_total * gas.density_mole / np.where(constants, constants, 1.0)
        third_bodies = gas.third_body_concentrations[colliding]
        orders = self._mass_action + falloff_orders[colliding]
        progress = gas.net_rates_of_progress[colliding]
        by_third_body = progress * orders / np.where(third_bodies, third_bodies, 1.0)
        by_excess = self._of_colliding @ (self._excess * by_third_body[:, None])
        gas.derivative_settings = {"skip-third-bodies": True}
        by_concentration = self._dense_if_small(gas.net_production_rates_ddCi) + by_excess
        by_ln_total = self._of_colliding @ (by_third_body * self._defaults) * gas.density_mole

        production, density = gas.net_production_rates, gas.density
        by_logarithm = np.empty((gas.n_species + 1, 3))
        by_logarithm[:ENERGY, 0] = gas.net_production_rates_ddT * gas.T - by_ln_total
        by_logarithm[:ENERGY, 1] = gas.net_production_rates_ddP * gas.P + by_ln_total
        by_logarithm[:ENERGY, 2] = by_concentration @ gas.concentrations - production
        work = compression_rate * gas.P
        by_logarithm[ENERGY] = 0, work, -work
        return Jacobian(
            chemistry=production / density,
            by_concentration=by_concentration,
            by_logarithm=by_logarithm / density,
            gradients=state_gradients(gas, held),
            falloff_orders=falloff_orders,
        )


class Elasticities:
    """The derivatives ∂ ln q/∂ ln(part) of a reaction's rate of progress q in a part of its rate.

    There is one for each pair of a part and one of its reactions. It is 1 for a whole rate. A limit
    of a falloff rate acts through the reduced pressure, and so does a collider. They convert a
    sensitivity to a whole rate into one to the part.
    """

    def __init__(self, mechanism: Mechanism, parts: Sequence[RatePart]) -> None:
        self.positions, self.reactions = mechanism.channels.pairs(parts)
        # Each is (constant + slope · ∂ ln k/∂ ln[M]), times a collider's fraction of [M].
        self._constants = np.ones(len(self.reactions))
        self._slopes, self._efficiencies = np.zeros((2, len(self.reactions)))
        self._colliders = np.full(len(self.reactions), -1)
        gas, channels = mechanism.gas, mechanism.channels
        pairs = zip(self.positions.tolist(), self.reactions.tolist(), strict=True)
        for pair, (position, reaction) in enumerate(pairs):
            part = parts[position]
            if part.collider:
                self._constants[pair] = 0 if channels[part.channel].has_limits else 1
                self._slopes[pair] = 1
                self._colliders[pair] = gas.species_index(part.collider)
                self._efficiencies[pair] = efficiency(mechanism.rate(reaction), part.collider)
            elif part.limit:
                is_activated = mechanism.nominal_rate(reaction)["type"] == "chemically-activated"
                # The rate is this limit times a function of the reduced pressure.
                leading_limit = "k0" if is_activated else "kinf"
                self._constants[pair] = 1 if part.limit == leading_limit else 0
                self._slopes[pair] = 1 if part.limit == "k0" else -1
        self._collisions = np.flatnonzero(self._colliders >= 0)
        self._are_constant = not self._slopes.any()

    def at(self, gas: ct.Solution, falloff_orders: Floats) -> Floats:
        """The elasticity of each pair of a part and a reaction, in the gas's present state."""
        if self._are_constant:
            return self._constants
        elasticities = self._constants + self._slopes * falloff_orders[self.reactions]
        pairs = self._collisions
        of_collider = self._efficiencies[pairs] * gas.concentrations[self._colliders[pairs]]
        of_all = gas.third_body_concentrations[self.reactions[pairs]]
        elasticities[pairs] *= of_collider / np.where(of_all, of_all, 1.0)
        return elasticities


class RateEffects:
    """The sums over an adjoint's steps that give its outputs' slopes in every rate.

    A step with the adjoint μ adds μ · ν q / ρ to an output's slope in a reaction's ln k. For n and
    Ea/R that term is also multiplied by ln T and by −1/T.
    """

    def __init__(self, mechanism: Mechanism, parts: Sequence[RatePart], outputs: int) -> None:
        gas = self._gas = mechanism.gas
        self.chemistry = Chemistry(gas)
        self._parts = parts
        self._elasticities = Elasticities(mechanism, parts)
        self._stoichiometry = self.chemistry.stoichiometry.T
        self._turnover = abs(self._stoichiometry)
        self._by_pair = np.zeros((3, outputs, len(self._elasticities.reactions)))
        # The same sums with no cancellation between species or steps, as (outputs, reactions). They
        # bound what leaving a reaction out does, even one too fast for its rate to matter.
        self.stakes = np.zeros((outputs, gas.n_reactions))

    def add(self, jacobian: Jacobian, adjoint: Floats) -> None:
        """Add the step at which the gas now is. `adjoint` is its μ, as (outputs, state)."""
        gas, of_species = self._gas, adjoint[:, :ENERGY].T
        progress = gas.net_rates_of_progress / gas.density
        effects = (self._stoichiometry @ of_species).T * progress
        elasticities = self._elasticities.at(gas, jacobian.falloff_orders)
        of_pairs = effects[:, self._elasticities.reactions] * elasticities
        self._by_pair += np.multiply.outer((1.0, math.log(gas.T), -1 / gas.T), of_pairs)
        self.stakes += (self._turnover @ abs(of_species)).T * abs(progress)

    @property
    def slopes(self) -> Floats:
        """The outputs' derivatives in each part's (ln A, n, Ea/R), as (outputs, parts, 3)."""
        slopes = np.zeros((len(self._parts), len(self.stakes), 3))
        np.add.at(slopes, self._elasticities.positions, self._by_pair.T)
        slopes[[bool(part.collider) for part in self._parts], :, 1:] = 0  # An efficiency has no T.
        return slopes.swapaxes(0, 1)
