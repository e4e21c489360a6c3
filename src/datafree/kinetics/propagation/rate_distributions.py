"""The prior distribution of the rate perturbations, for each reaction and for a whole mechanism.

Rows of the table that share a reaction, or of which one assumed the other's rate, form a *group*.
Groups are independent of each other. A laboratory's ln k is the true one plus a systematic offset
and tilt. A fit with n fixed is the best straight line through that curve over its range, and says
nothing of its curvature. A rate without a row has a *presumed* log-normal factor.
docs/accuracy.md gives the evidence for this model.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import block_diag, coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from datafree.combine.hierarchical_model import HierarchicalModel
from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.combine.sampling import sample
from datafree.combine.systematic_errors import SystematicErrorPrior
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.grouping import grouped
from datafree.kinetics.propagation.rate_perturbations import Determination
from datafree.kinetics.rates.uncertainty import EA, LN_A, Assumption, N
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import RunError
from datafree.support.randomness import stream

DRAWS = 10_000  # that stand for a distribution without a closed form; they need no simulation
NEGLIGIBLE_SD = 1e-4  # of ln k: as good as none, where the hierarchical model needs a density
MODE_TEMPERATURES = 33  # evenly spaced over a range, at which the modes are orthonormal


@dataclass(frozen=True)
class LaboratoryPrior:
    """The prior on the errors that a laboratory's fit of ln k leaves out of its bars."""

    # Fitted to how published fits disagree, by `benchmarks/kinetics/rival_fits.py`.
    exchange: SystematicErrorPrior = SystematicErrorPrior(  # noqa: RUF009
        low=0.1, high=0.3, spread=0.1, tilt=0.4, dof=5.0
    )
    # Fits of a reaction that joins or splits molecules disagree more, since they are seldom made
    # at one pressure.
    association: SystematicErrorPrior = SystematicErrorPrior(  # noqa: RUF009
        low=0.1, high=0.8, spread=0.1, tilt=1.0, dof=5.0
    )
    # The ratio of a laboratory's tilt to its offset, where the authors have stated the offset.
    stated_tilt: float = exchange.tilt
    # How far a rate's true exponent of T may lie from the one that its authors fixed.
    sd_exponent: float = 1.5


LABORATORIES = LaboratoryPrior()


def _modes_of(determinations: list[Determination]) -> Floats:
    """The changes of (ln A, n, Ea/R) that offset, tilt and curve ln k, as a matrix's columns.

    These three *modes* are the basis in which a laboratory's systematic error is modelled. They are
    orthogonal over the temperatures that the published rates span, and each changes ln k by 1 in
    root mean square.
    """
    ends = [(each.band.curve.t_min, each.band.curve.t_max) for each in determinations]
    kelvin = np.linspace(np.min(ends), np.max(ends), MODE_TEMPERATURES)
    order = [LN_A, EA, N]
    triangle = np.linalg.qr(arrhenius_basis(kelvin)[:, order], mode="r")
    modes = np.zeros((3, 3))
    modes[order] = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
    return modes * MODE_TEMPERATURES**0.5


def prior_for(determinations: list[Determination]) -> SystematicErrorPrior:
    """Choose the prior on laboratories' systematic errors for published rates that are combined.

    They share one prior. It is the wider one, for reactions that join or split molecules, if any of
    them is of that kind.
    """
    kinds = {each.kind for each in determinations}
    return LABORATORIES.association if "association" in kinds else LABORATORIES.exchange


def _laboratory_prior(determinations: list[Determination], indices: list[int]) -> LikelihoodTerm:
    """The prior on one laboratory's systematic error in ln k, for combining published rates.

    It is a term of a hierarchical model, whose parameters at `indices` are the error's offset, its
    tilt and perhaps its curvature. Their size is inferred, unless it is stated with one of the
    laboratory's rates.
    """
    stated = [
        sd for each in determinations if (sd := each.table_row.usage.sd_systematic) is not None
    ]
    size = len(indices)
    sd = max(stated, default=0.0)
    return LikelihoodTerm.of(
        determinations[0].laboratory,
        indices,
        np.zeros(size),
        NEGLIGIBLE_SD**2 * np.eye(size),
        offset=np.eye(size)[0],
        stated=(sd, sd * LABORATORIES.stated_tilt),
        inferred=not stated,
    )


def laboratory_errors(
    determination: Determination,
    prior: SystematicErrorPrior,
    scales: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Draw from the prior the systematic error of a published rate that no other one checks.

    The error is an offset and a tilt of ln k. The result is (draws, 3): a change of (ln A, n, Ea/R)
    for each pair of the offset's and the tilt's `scales`.
    """
    term = _laboratory_prior([determination], [0, 1])
    if term.inferred:
        coefficients = prior.errors(term, scales, rng)
    else:
        coefficients = rng.standard_normal((len(scales), 2)) * term.stated
    return coefficients @ _modes_of([determination])[:, :2].T


@dataclass
class GroupDistribution(ABC):
    """The joint distribution of a group of rate perturbations, independent of all other groups."""

    determinations: list[Determination]
    assumption: Assumption  # whether each fit's parameters are correlated or independent
    laboratories: SystematicErrorPrior | None  # None takes a fit's bars as its whole error
    seed: int

    @cached_property
    def parts(self) -> list[RatePart]:
        """The mechanism's rates that this distribution is of, in the order of its arrays."""
        return list(dict.fromkeys(each.part for each in self.determinations if each.is_used))

    @property
    @abstractmethod
    def mean(self) -> Floats:
        """The mean change of (ln A, n, Ea/R) from the mechanism's own, as (rates, 3)."""

    @property
    @abstractmethod
    def covariance(self) -> Floats:
        """The covariance of the rates' ln A, n and Ea/R, as (3 × rates, 3 × rates)."""

    @abstractmethod
    def draws(self, count: int) -> Floats:
        """Draws of the rate perturbations, as (count, rates, 3), the same at every call."""


class SingleRow(GroupDistribution):
    """The distribution of a rate that has one row, which rests on no other.

    It is that of the row's own fit, with the draws that `rates` writes, plus the laboratory's
    errors.
    """

    @property
    def mean(self) -> Floats:
        """The published rate's (ln A, n, Ea/R) less the mechanism's own, as (1, 3)."""
        return self.determinations[0].perturbation[None]

    def _unstated_errors(self, count: int) -> Floats:
        """Draw the errors that a published rate's bars leave out, as changes of (ln A, n, Ea/R).

        They are the laboratory's offset and tilt, and a curvature from an error in n. A rate with
        an overall uncertainty factor has none. The result is (count, 3).
        """
        (determination,) = self.determinations
        if not (self.laboratories and determination.is_measured):
            return np.zeros((count, 3))
        rng = stream(self.seed, "laboratory", determination.row)
        size = max(count, DRAWS)
        scales = self.laboratories.scales(rng.standard_normal((size, 2)))
        errors = laboratory_errors(determination, self.laboratories, scales, rng)
        curvature = _modes_of([determination])[:, 2]
        exponents = rng.normal(0, LABORATORIES.sd_exponent, size)
        return (errors + np.outer(exponents, curvature / curvature[N]))[:count]

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of a published rate's (ln A, n, Ea/R): its fit's plus its laboratory's."""
        band = self.determinations[0].band
        unstated = self._unstated_errors(DRAWS)
        covariance_factor = band.curve.to_plain @ band.covariance_factor(self.assumption)
        return covariance_factor @ covariance_factor.T + unstated.T @ unstated / DRAWS

    def draws(self, count: int) -> Floats:
        """Draw a published rate's perturbation, with its fit's error and its laboratory's.

        The result is (count, 1, 3), and holds changes of the mechanism's (ln A, n, Ea/R).
        """
        (determination,) = self.determinations
        curve = determination.band.curve
        samples = determination.band.samples(self.seed, determination.row, count, self.assumption)
        of_fit = (samples - curve.centre) @ curve.to_plain.T
        return (determination.perturbation + of_fit + self._unstated_errors(count))[:, None]


@dataclass
class CombinedRows(GroupDistribution):
    """The posterior of rates whose rows share a reaction or borrow a rate, held as `size` draws.

    The rows are the experiments of a hierarchical model, which `datafree.combine` samples. Row r,
    from laboratory j, measures the true perturbation θ of its part as

        θ̂ᵣ = θ + M cⱼ − s (θ′ − θ̂′) + εᵣ.

    M holds the offset, tilt and curvature modes, and cⱼ is the laboratory's systematic error in
    them. εᵣ is normal, with the covariance of the row's fit. If the row assumed θ̂′ for another
    reaction, θ′ is that one's true perturbation and s is the row's sensitivity to it. A fit with n
    fixed measures only the offset and the tilt of this equation.
    """

    size: int = DRAWS

    def __post_init__(self) -> None:
        """Combine several published rates by sampling a hierarchical model, and keep the draws.

        Rates that the model cannot reconcile raise a `RunError`.
        """
        self._indices = {
            part: [3 * i, 3 * i + 1, 3 * i + 2] for i, part in enumerate(self._by_part)
        }
        rng = stream(self.seed, "combined rates", self.determinations[0].row)
        joint = sample(
            HierarchicalModel(self._likelihood_terms(), self.laboratories), rng, self.size
        )
        if not joint.converged:
            rows = ", ".join(str(each.row) for each in self.determinations)
            raise RunError(f"rows {rows} are too far apart to combine; use choose or leave_out")
        self.scales = joint.scales
        self._draws = joint.theta[:, [self._indices[part] for part in self.parts]]

    @cached_property
    def _by_part(self) -> dict[RatePart, list[Determination]]:
        """The published rates, grouped by the true rate that each is evidence on.

        One that another's authors assumed is left out if it has been superseded in the mechanism.
        """
        rows = (each for each in self.determinations if each.is_used or each.part.channel < 0)
        return grouped(rows, lambda each: each.part)

    def _has_only_a_factor(self, part: RatePart) -> bool:
        """Whether all that is published on this rate is one overall uncertainty factor.

        Such a factor holds at every temperature, and already counts the laboratories' errors.
        """
        return len(self._by_part[part]) == 1 and not self._by_part[part][0].is_measured

    def _exponent_prior(self, part: RatePart, has_errors: bool) -> list[LikelihoodTerm]:
        """The normal prior on a rate's temperature exponent n, for combining its published fits.

        The list is empty if what was published determines n well enough. Without laboratories'
        systematic errors, an n that all fits fixed alike is exact.
        """
        exponents = [each.perturbation[N] for each in self._by_part[part]]
        fitted_sd = max(each.band.sd[N] for each in self._by_part[part])
        if self._has_only_a_factor(part) or (fitted_sd and not has_errors):
            return []
        is_exact = not has_errors and np.ptp(exponents) < NEGLIGIBLE_SD
        sd = NEGLIGIBLE_SD if is_exact else LABORATORIES.sd_exponent + fitted_sd
        return [LikelihoodTerm.of("n", self._indices[part][N], [np.mean(exponents)], [[sd**2]])]

    def _row_likelihood(
        self, determination: Determination, error_modes: Floats, error_indices: list[int]
    ) -> LikelihoodTerm:
        """One published rate's likelihood, given the true rates and its laboratory's error.

        The systematic error's coefficients are the parameters at `error_indices`. `error_modes` (3,
        coefficients) turns them into a change of (ln A, n, Ea/R).
        """
        band, part = determination.band, determination.part
        sees_curvature = band.sd[N] or self._has_only_a_factor(part)
        seen = np.linalg.inv(_modes_of([determination]))[: 3 if sees_curvature else 2]
        covariance_factor = seen @ band.curve.to_plain @ band.covariance_factor(self.assumption)
        covariance = covariance_factor @ covariance_factor.T + NEGLIGIBLE_SD**2 * np.eye(len(seen))
        if determination.table_row.status == "evaluated" and len(self._by_part[part]) > 1:
            # A factor bounds the slope too, but does not fix it against the other rows.
            covariance[1, 1] += covariance[0, 0]

        indices = self._indices[determination.part] + error_indices
        blocks = [np.eye(3), error_modes]
        perturbation, usage = determination.perturbation, determination.table_row.usage
        for lender in self.determinations:
            if lender.row == usage.borrowed_row:
                # With the true rate assumed, this one would be higher by s (true − assumed).
                indices = indices + self._indices[lender.part]
                blocks.append(-usage.sensitivity * np.eye(3))
                perturbation = perturbation - usage.sensitivity * lender.perturbation
        matrix = seen @ np.hstack(blocks)
        # Normal, since the product of conflicting Student densities has a peak at each of them.
        return LikelihoodTerm.of(
            f"row {determination.row}", indices, seen @ perturbation, covariance, matrix=matrix
        )

    def _likelihood_terms(self) -> list[LikelihoodTerm]:
        """The terms of the hierarchical model that combines several published rates.

        They are each rate's likelihood, and the priors on the temperature exponents n and on each
        laboratory's systematic error.
        """
        terms = []
        taken = 3 * len(self._by_part)  # The laboratories' errors follow the parts' perturbations.
        for part, determinations in self._by_part.items():
            has_errors = bool(self.laboratories) and not self._has_only_a_factor(part)
            terms += self._exponent_prior(part, has_errors)
            for own in grouped(determinations, lambda each: each.laboratory).values():
                size = 0
                if has_errors:
                    size = 3 if any(each.band.sd[N] for each in own) else 2
                indices = list(range(taken, taken + size))
                error_modes = _modes_of(own)[:, :size]
                terms += [self._row_likelihood(each, error_modes, indices) for each in own]
                if has_errors:
                    terms.append(_laboratory_prior(own, indices))
                taken += size
        return terms

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean of the combined rates' perturbations, as (rates, 3)."""
        return self._draws.mean(axis=0)

    @cached_property
    def covariance(self) -> Floats:
        """The posterior covariance of the combined rates' ln A, n and Ea/R, from the draws."""
        return np.cov(self._draws.reshape(self.size, -1), rowvar=False)

    def draws(self, count: int) -> Floats:
        """The first `count` posterior draws of the rate perturbations, repeated if too few."""
        return self._draws[np.arange(count) % self.size]


def linked(determinations: list[Determination]) -> list[list[Determination]]:
    """Divide published rates into independent groups, each of which must be inferred jointly.

    Two are in one group if they describe the same rate of the mechanism, or if one's authors
    assumed the other in their analysis.
    """
    parts = dict.fromkeys(each.part for each in determinations)
    numbers = {part: i for i, part in enumerate(parts)}
    by_row = {each.row: numbers[each.part] for each in determinations}
    ends = [
        (by_row[each.row], by_row[each.table_row.usage.borrowed_row or each.row])
        for each in determinations
    ]
    links = coo_array((np.ones(len(ends)), np.transpose(ends)), shape=(len(numbers),) * 2)
    labels = connected_components(links, directed=False)[1]
    return list(grouped(determinations, lambda each: labels[numbers[each.part]]).values())


def group_distribution(
    determinations: list[Determination],
    assumption: Assumption,
    has_errors: bool,
    seed: int,
    samples: int,
) -> GroupDistribution:
    """The distribution of the rate perturbations that one group of related published rates gives.

    A lone rate keeps its own fit's distribution, and several are combined. `has_errors` adds the
    laboratories' systematic errors. `samples` draws will be simulated.
    """
    laboratories = prior_for(determinations) if has_errors else None
    if len(determinations) == 1:
        return SingleRow(determinations, assumption, laboratories, seed)
    return CombinedRows(determinations, assumption, laboratories, seed, max(samples, DRAWS))


@dataclass(frozen=True)
class RateDistribution:
    """The joint distribution of all of a mechanism's rate perturbations, about its central rates.

    Arrays run over the uncertain parts. *Slopes* are the derivatives of each output's logarithm in
    each part's (ln A, n, Ea/R), as (outputs, parts, 3). So Σ slopes · perturbations is the
    first-order change of ln(output).
    """

    positions: Mapping[RatePart, int]  # along the arrays' axis of parts
    centres: Floats  # (parts, 3): the central rates, as perturbations of the mechanism's own
    groups: list[GroupDistribution]
    presumed: Ints  # the parts that have no row
    presumed_sd: float  # of their ln k
    samples: int  # how many will be simulated
    seed: int

    def _positions_of(self, group: GroupDistribution) -> list[int]:
        """Where this group's rates lie in arrays over all of the mechanism's uncertain rates."""
        return [self.positions[part] for part in group.parts]

    def _draws(self, group: GroupDistribution, count: int) -> Floats:
        """Draw one group of rates as perturbations of the central rates: (count, its rates, 3)."""
        return group.draws(count) - self.centres[self._positions_of(group)]

    def perturbations(self, numbers: Iterable[int]) -> Iterator[Floats]:
        """Yield the draws of all rate perturbations that have these numbers, counted from 1.

        Each is (uncertain rates, 3), and is the same whichever others are drawn with it.
        """
        drawn = [
            (self._positions_of(each), self._draws(each, self.samples)) for each in self.groups
        ]
        for number in numbers:
            rng = stream(self.seed, "presumed", number)
            perturbations = np.zeros_like(self.centres)
            perturbations[self.presumed, LN_A] = rng.normal(0, self.presumed_sd, len(self.presumed))
            perturbations[self.presumed] -= self.centres[self.presumed]
            for positions, draws in drawn:
                perturbations[positions] = draws[number - 1]
            yield perturbations

    @cached_property
    def covariance_factor(self) -> csr_array:
        """A sparse L, such that L Lᵀ is the covariance of all the mechanism's rate perturbations.

        It has rows for ln A, n and Ea/R of each uncertain rate in turn, and one column for each
        direction that has a variance.
        """
        blocks = [np.full((1, 1), self.presumed_sd)] * len(self.presumed)
        rows = [3 * self.presumed + LN_A]
        for group in self.groups:
            sds = np.sqrt(np.diag(group.covariance))
            scales = np.where(sds > 0, sds, 1.0)
            variances, axes = np.linalg.eigh(group.covariance / np.outer(scales, scales))
            kept = variances > len(sds) * np.finfo(float).eps
            blocks.append(sds[:, None] * axes[:, kept] * np.sqrt(variances[kept]))
            rows.append(np.add.outer(3 * np.array(self._positions_of(group)), range(3)).ravel())
        factor = block_diag(blocks, format="coo")
        indices = np.concatenate(rows)[factor.row], factor.col
        return csr_array((factor.data, indices), shape=(self.centres.size, factor.shape[1]))

    def covariances(self, slopes: Floats) -> Floats:
        """The first-order covariance of each simulated ln(output) with each rate perturbation.

        `slopes` are the outputs' sensitivities to those perturbations. Both they and the result are
        (outputs, uncertain rates, 3).
        """
        factor = self.covariance_factor
        return (slopes.reshape(len(slopes), -1) @ factor @ factor.T).reshape(slopes.shape)

    def variances(self, slopes: Floats) -> Floats:
        """What each uncertain rate adds to the first-order variance of each simulated ln(output).

        `slopes` are the outputs' sensitivities, as (outputs, rates, 3), and the result is (outputs,
        rates). Correlated rates share their joint variance in proportion to those that they would
        have alone.
        """
        variances = np.zeros(slopes.shape[:2])
        variances[:, self.presumed] = (self.presumed_sd * slopes[:, self.presumed, LN_A]) ** 2
        for group in self.groups:
            own = slopes[:, self._positions_of(group)]
            flat = own.reshape(len(own), -1)
            blocks = group.covariance.reshape(own.shape[1:] * 2)  # (parts, 3, parts, 3)
            alone = np.einsum("opi,pipj,opj->op", own, blocks, own)
            together = (flat @ group.covariance * flat).sum(axis=1)
            ratio = together / np.maximum(alone.sum(axis=1), np.finfo(float).tiny)
            variances[:, self._positions_of(group)] = alone * ratio[:, None]
        return variances

    def population(self, slopes: Floats, count: int) -> Floats:
        """Draw the linear model's change of each ln(output) under this distribution of rates.

        These draws need no simulation, and give the distribution of the bands' control variate.
        `slopes` are the outputs' sensitivities, and the result is (outputs, count).
        """
        presumed = self.presumed_sd * np.linalg.norm(slopes[:, self.presumed, LN_A], axis=1)
        effects = np.outer(presumed, stream(self.seed, "linear model").standard_normal(count))
        effects -= np.tensordot(slopes[:, self.presumed], self.centres[self.presumed])[:, None]
        for group in self.groups:
            draws = self._draws(group, count).reshape(count, -1)
            effects += slopes[:, self._positions_of(group)].reshape(len(slopes), -1) @ draws.T
        return effects
