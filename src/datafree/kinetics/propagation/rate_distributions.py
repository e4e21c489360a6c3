"""What the rows say of each reaction's departure, and so of the whole mechanism's.

A laboratory's curve is the true one plus an offset and a tilt. A fit with n fixed is the best
straight line through that curve over its range, and says nothing of its curvature.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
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
from datafree.kinetics.propagation.rate_perturbations import Determination
from datafree.kinetics.rates.uncertainty import EA, LN_A, Assumption, N
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import RunError
from datafree.support.randomness import stream

# Fitted to how published fits disagree: see docs/method/laboratories.md. Fits of a reaction
# that joins or splits molecules disagree more, since they are seldom made at one pressure.
LABORATORIES = {
    "exchange": SystematicErrorPrior(low=0.1, high=0.3, spread=0.1, tilt=0.4, dof=5.0),
    "association": SystematicErrorPrior(low=0.1, high=0.8, spread=0.1, tilt=1.0, dof=5.0),
}
# Of a laboratory's tilt to its offset, where the authors have stated the offset.
STATED_TILT = LABORATORIES["exchange"].tilt
# How far a rate's true exponent of T may lie from the one that its authors fixed.
SD_EXPONENT = 1.5
DRAWS = 10_000
# An sd of ln k that is as good as none, where the engine needs a density.
NEGLIGIBLE = 1e-4
POINTS = 33


def _modes(t_min: float, t_max: float) -> Floats:
    """(3, 3): departures that are an offset, a tilt and a curvature of rms 1 over this range."""
    order = [LN_A, EA, N]
    triangle = np.linalg.qr(arrhenius_basis(np.linspace(t_min, t_max, POINTS))[:, order], mode="r")
    modes = np.zeros((3, 3))
    modes[order] = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None]) * POINTS**0.5
    return modes


def _modes_of(determinations: list[Determination]) -> Floats:
    curves = [each.band.curve for each in determinations]
    return _modes(min(curve.t_min for curve in curves), max(curve.t_max for curve in curves))


def prior_for(determinations: list[Determination]) -> SystematicErrorPrior:
    """Linked reactions share one prior, so it is the wider if any of them needs that."""
    kinds = {each.kind for each in determinations}
    return LABORATORIES["association" if "association" in kinds else "exchange"]


def _laboratory(determinations: list[Determination], places: list[int]) -> LikelihoodTerm:
    """The prior on one laboratory's error, as coefficients of its first modes."""
    stated = [
        sd for each in determinations if (sd := each.table_row.usage.sd_systematic) is not None
    ]
    size, sd = len(places), max(stated, default=0.0)
    return LikelihoodTerm.of(
        determinations[0].laboratory,
        places,
        np.zeros(size),
        NEGLIGIBLE**2 * np.eye(size),
        offset=np.eye(size)[0],
        stated=(sd, sd * STATED_TILT),
        inferred=not stated,
    )


def laboratory_errors(
    determination: Determination,
    prior: SystematicErrorPrior,
    scales: Floats,
    rng: np.random.Generator,
) -> Floats:
    """(draws, 3): the offset and tilt of a laboratory that no other row has tested."""
    source = _laboratory([determination], [0, 1])
    if source.inferred:
        coefficients = prior.errors(source, scales, rng)
    else:
        coefficients = rng.standard_normal((len(scales), 2)) * source.stated
    return coefficients @ _modes_of([determination])[:, :2].T


@dataclass
class GroupDistribution(ABC):
    """The joint distribution of some parts' departures. It is independent of every other."""

    determinations: list[Determination]
    assumption: Assumption
    laboratories: SystematicErrorPrior | None
    seed: int

    @cached_property
    def parts(self) -> list[RatePart]:
        return list(dict.fromkeys(each.part for each in self.determinations if each.is_used))

    @property
    @abstractmethod
    def mean(self) -> Floats:
        """(parts, 3)"""

    @property
    @abstractmethod
    def covariance(self) -> Floats:
        """(3 parts, 3 parts)"""

    @abstractmethod
    def draws(self, count: int) -> Floats:
        """(count, parts, 3), the same at every call."""


class SingleRow(GroupDistribution):
    """One row that rests on no other. Its own draws are those that `rates` writes."""

    @property
    def mean(self) -> Floats:
        return self.determinations[0].perturbation[None]

    def _unseen(self, count: int) -> Floats:
        """(count, 3): what the row's bars leave out."""
        (determination,) = self.determinations
        if not (self.laboratories and determination.is_measured):
            return np.zeros((count, 3))
        rng, size = stream(self.seed, "laboratory", determination.row), max(count, DRAWS)
        scales = self.laboratories.scales(rng.standard_normal((size, 2)))
        errors = laboratory_errors(determination, self.laboratories, scales, rng)
        curvature = _modes_of([determination])[:, 2]
        exponents = rng.normal(0, SD_EXPONENT, size)
        return (errors + np.outer(exponents, curvature / curvature[N]))[:count]

    @cached_property
    def covariance(self) -> Floats:
        band, unseen = self.determinations[0].band, self._unseen(DRAWS)
        covariance_factor = band.curve.to_plain @ band.covariance_factor(self.assumption)
        return covariance_factor @ covariance_factor.T + unseen.T @ unseen / DRAWS

    def draws(self, count: int) -> Floats:
        (determination,) = self.determinations
        curve = determination.band.curve
        own = (
            determination.band.samples(self.seed, determination.row, count, self.assumption)
            - curve.centre
        )
        return (determination.perturbation + own @ curve.to_plain.T + self._unseen(count))[:, None]


@dataclass
class CombinedRows(GroupDistribution):
    """Rows that share a reaction or borrow a rate, as experiments for the engine to combine."""

    size: int = DRAWS

    def __post_init__(self) -> None:
        self._places = {part: [3 * i, 3 * i + 1, 3 * i + 2] for i, part in enumerate(self._rows)}
        rng = stream(self.seed, "combined rates", self.determinations[0].row)
        joint = sample(HierarchicalModel(self._sources(), self.laboratories), rng, self.size)
        if not joint.converged:
            rows = ", ".join(str(each.row) for each in self.determinations)
            raise RunError(f"rows {rows} are too far apart to combine; use choose or leave_out")
        self.scales = joint.scales
        self._draws = joint.theta[:, [self._places[part] for part in self.parts]]

    @cached_property
    def _rows(self) -> dict[RatePart, list[Determination]]:
        """The claims that inform each part. A superseded lender informs none."""
        rows = defaultdict(list)
        for determination in self.determinations:
            if determination.is_used or determination.part.channel < 0:
                rows[determination.part].append(determination)
        return rows

    def _is_settled(self, part: RatePart) -> bool:
        """Whether its only row is an overall factor, which holds at every temperature."""
        return len(self._rows[part]) == 1 and not self._rows[part][0].is_measured

    def _exponent(self, part: RatePart, has_errors: bool) -> list[LikelihoodTerm]:
        """The prior on n. Without laboratories' errors, an n that all rows fixed alike is exact."""
        exponents = [each.perturbation[N] for each in self._rows[part]]
        fitted_sd = max(each.band.sd[N] for each in self._rows[part])
        if self._is_settled(part) or (fitted_sd and not has_errors):
            return []
        is_exact = not has_errors and np.ptp(exponents) < NEGLIGIBLE
        sd = NEGLIGIBLE if is_exact else SD_EXPONENT + fitted_sd
        return [LikelihoodTerm.of("n", self._places[part][N], [np.mean(exponents)], [[sd**2]])]

    def _measurement(
        self, determination: Determination, error: Floats, error_places: list[int]
    ) -> LikelihoodTerm:
        """`error` (3, modes) takes the laboratory's coefficients to a departure."""
        sees_curvature = determination.band.sd[N] or self._is_settled(determination.part)
        seen = np.linalg.inv(_modes_of([determination]))[: 3 if sees_curvature else 2]
        covariance_factor = (
            seen
            @ determination.band.curve.to_plain
            @ determination.band.covariance_factor(self.assumption)
        )
        covariance = covariance_factor @ covariance_factor.T + NEGLIGIBLE**2 * np.eye(len(seen))
        if (
            determination.table_row.status == "evaluated"
            and len(self._rows[determination.part]) > 1
        ):
            # A factor bounds the slope too, but does not fix it against the other rows.
            covariance[1, 1] += covariance[0, 0]

        places, blocks = self._places[determination.part] + error_places, [np.eye(3), error]
        perturbation, usage = determination.perturbation, determination.table_row.usage
        for lender in self.determinations:
            if lender.row == usage.borrowed_row:
                # With the true rate assumed, this one would be higher by s (true − assumed).
                places = places + self._places[lender.part]
                blocks.append(-usage.sensitivity * np.eye(3))
                perturbation = perturbation - usage.sensitivity * lender.perturbation
        matrix = seen @ np.hstack(blocks)
        # Normal, since the product of conflicting Student densities has a peak at each of them.
        return LikelihoodTerm.of(
            f"row {determination.row}", places, seen @ perturbation, covariance, matrix=matrix
        )

    def _sources(self) -> list[LikelihoodTerm]:
        sources, taken = [], 3 * len(self._rows)
        for part, determinations in self._rows.items():
            has_errors = bool(self.laboratories) and not self._is_settled(part)
            sources += self._exponent(part, has_errors)
            for name in dict.fromkeys(each.laboratory for each in determinations):
                own = [each for each in determinations if each.laboratory == name]
                size = 2 + any(each.band.sd[N] for each in own) if has_errors else 0
                places, error = list(range(taken, taken + size)), _modes_of(own)[:, :size]
                sources += [self._measurement(each, error, places) for each in own]
                sources += [_laboratory(own, places)] if has_errors else []
                taken += size
        return sources

    @cached_property
    def mean(self) -> Floats:
        return self._draws.mean(axis=0)

    @cached_property
    def covariance(self) -> Floats:
        return np.cov(self._draws.reshape(self.size, -1), rowvar=False)

    def draws(self, count: int) -> Floats:
        return self._draws[np.arange(count) % self.size]


def linked(determinations: list[Determination]) -> list[list[Determination]]:
    """The claims in groups that share a part or a borrowed rate."""
    numbers = {
        part: i for i, part in enumerate(dict.fromkeys(each.part for each in determinations))
    }
    by_row = {each.row: numbers[each.part] for each in determinations}
    ends = [
        (by_row[c.row], by_row[c.table_row.usage.borrowed_row or c.row]) for c in determinations
    ]
    links = coo_array((np.ones(len(ends)), np.transpose(ends)), shape=(len(numbers),) * 2)
    labels = connected_components(links, directed=False)[1]
    groups = defaultdict(list)
    for determination in determinations:
        groups[labels[numbers[determination.part]]].append(determination)
    return list(groups.values())


def group_distribution(
    determinations: list[Determination],
    assumption: Assumption,
    has_errors: bool,
    seed: int,
    samples: int,
) -> GroupDistribution:
    """For one linked group, of which `samples` draws will be simulated."""
    laboratories = prior_for(determinations) if has_errors else None
    if len(determinations) == 1:
        return SingleRow(determinations, assumption, laboratories, seed)
    return CombinedRows(determinations, assumption, laboratories, seed, max(samples, DRAWS))


@dataclass(frozen=True)
class RateDistribution:
    """Arrays run over the plan's parts. Departures are from the plan's central rates."""

    positions: Mapping[RatePart, int]
    centres: Floats  # (parts, 3): the central rates' own departures
    groups: list[GroupDistribution]
    presumed: Ints  # the parts that have no row
    presumed_sd: float  # of their ln k
    samples: int
    seed: int

    def _where(self, group: GroupDistribution) -> list[int]:
        return [self.positions[part] for part in group.parts]

    def _draws(self, group: GroupDistribution, count: int) -> Floats:
        return group.draws(count) - self.centres[self._where(group)]

    def perturbations(self, numbers: Iterable[int]) -> Iterator[Floats]:
        """(parts, 3) for each of these samples, which are numbered from 1."""
        drawn = [(self._where(each), self._draws(each, self.samples)) for each in self.groups]
        for number in numbers:
            perturbations, rng = np.zeros_like(self.centres), stream(self.seed, "presumed", number)
            perturbations[self.presumed, LN_A] = rng.normal(0, self.presumed_sd, len(self.presumed))
            perturbations[self.presumed] -= self.centres[self.presumed]
            for where, draws in drawn:
                perturbations[where] = draws[number - 1]
            yield perturbations

    @cached_property
    def covariance_factor(self) -> csr_array:
        """(3 parts, any): times its transpose, the covariance of the flattened departures."""
        blocks = [np.full((1, 1), self.presumed_sd)] * len(self.presumed)
        rows = [3 * self.presumed + LN_A]
        for group in self.groups:
            sds = np.sqrt(np.diag(group.covariance))
            scales = np.where(sds > 0, sds, 1.0)
            variances, axes = np.linalg.eigh(group.covariance / np.outer(scales, scales))
            kept = variances > len(sds) * np.finfo(float).eps
            blocks.append(sds[:, None] * axes[:, kept] * np.sqrt(variances[kept]))
            rows.append(np.add.outer(3 * np.array(self._where(group)), range(3)).ravel())
        covariance_factor = block_diag(blocks, format="coo")
        places = np.concatenate(rows)[covariance_factor.row], covariance_factor.col
        return csr_array(
            (covariance_factor.data, places), shape=(self.centres.size, covariance_factor.shape[1])
        )

    def covariances(self, slopes: Floats) -> Floats:
        """(outputs, parts, 3): of Σ slopes · departures with each departure."""
        return (
            slopes.reshape(len(slopes), -1) @ self.covariance_factor @ self.covariance_factor.T
        ).reshape(slopes.shape)

    def variances(self, slopes: Floats) -> Floats:
        """(outputs, parts): what each part adds to the variance of Σ slopes · departures.

        `slopes` is (outputs, parts, 3). Linked parts divide their sum in the ratio of their own.
        """
        variances = np.zeros(slopes.shape[:2])
        variances[:, self.presumed] = (self.presumed_sd * slopes[:, self.presumed, LN_A]) ** 2
        for group in self.groups:
            own = slopes[:, self._where(group)]
            flat, blocks = own.reshape(len(own), -1), group.covariance.reshape(own.shape[1:] * 2)
            alone = np.einsum("opi,pipj,opj->op", own, blocks, own)
            together = (flat @ group.covariance * flat).sum(axis=1)
            ratio = together / np.maximum(alone.sum(axis=1), np.finfo(float).tiny)
            variances[:, self._where(group)] = alone * ratio[:, None]
        return variances

    def population(self, slopes: Floats, count: int) -> Floats:
        """(outputs, count): draws of Σ slopes · departures, which need no simulation."""
        presumed = self.presumed_sd * np.linalg.norm(slopes[:, self.presumed, LN_A], axis=1)
        effects = np.outer(presumed, stream(self.seed, "linear model").standard_normal(count))
        effects -= np.tensordot(slopes[:, self.presumed], self.centres[self.presumed])[:, None]
        for group in self.groups:
            draws = self._draws(group, count).reshape(count, -1)
            effects += slopes[:, self._where(group)].reshape(len(slopes), -1) @ draws.T
        return effects
