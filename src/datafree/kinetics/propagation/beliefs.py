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
from datafree.kinetics.propagation.claims import RateClaim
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


def _modes_of(claims: list[RateClaim]) -> Floats:
    curves = [claim.band.curve for claim in claims]
    return _modes(min(curve.t_min for curve in curves), max(curve.t_max for curve in curves))


def prior_for(claims: list[RateClaim]) -> SystematicErrorPrior:
    """Linked reactions share one prior, so it is the wider if any of them needs that."""
    kinds = {claim.kind for claim in claims}
    return LABORATORIES["association" if "association" in kinds else "exchange"]


def _laboratory(claims: list[RateClaim], places: list[int]) -> LikelihoodTerm:
    """The prior on one laboratory's error, as coefficients of its first modes."""
    stated = [sd for claim in claims if (sd := claim.outcome.usage.sd_systematic) is not None]
    size, sd = len(places), max(stated, default=0.0)
    return LikelihoodTerm.of(
        claims[0].laboratory,
        places,
        np.zeros(size),
        NEGLIGIBLE**2 * np.eye(size),
        offset=np.eye(size)[0],
        stated=(sd, sd * STATED_TILT),
        inferred=not stated,
    )


def laboratory_errors(
    claim: RateClaim, prior: SystematicErrorPrior, scales: Floats, rng: np.random.Generator
) -> Floats:
    """(draws, 3): the offset and tilt of a laboratory that no other row has tested."""
    source = _laboratory([claim], [0, 1])
    if source.inferred:
        coefficients = prior.errors(source, scales, rng)
    else:
        coefficients = rng.standard_normal((len(scales), 2)) * source.stated
    return coefficients @ _modes_of([claim])[:, :2].T


@dataclass
class Belief(ABC):
    """The joint distribution of some parts' departures. It is independent of every other."""

    claims: list[RateClaim]
    assumption: Assumption
    laboratories: SystematicErrorPrior | None
    seed: int

    @cached_property
    def parts(self) -> list[RatePart]:
        return list(dict.fromkeys(claim.part for claim in self.claims if claim.is_used))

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


class Lone(Belief):
    """One row that rests on no other. Its own draws are those that `rates` writes."""

    @property
    def mean(self) -> Floats:
        return self.claims[0].departure[None]

    def _unseen(self, count: int) -> Floats:
        """(count, 3): what the row's bars leave out."""
        (claim,) = self.claims
        if not (self.laboratories and claim.is_measured):
            return np.zeros((count, 3))
        rng, size = stream(self.seed, "laboratory", claim.row), max(count, DRAWS)
        scales = self.laboratories.scales(rng.standard_normal((size, 2)))
        errors = laboratory_errors(claim, self.laboratories, scales, rng)
        curvature = _modes_of([claim])[:, 2]
        exponents = rng.normal(0, SD_EXPONENT, size)
        return (errors + np.outer(exponents, curvature / curvature[N]))[:count]

    @cached_property
    def covariance(self) -> Floats:
        band, unseen = self.claims[0].band, self._unseen(DRAWS)
        root = band.curve.to_plain @ band.covariance_factor(self.assumption)
        return root @ root.T + unseen.T @ unseen / DRAWS

    def draws(self, count: int) -> Floats:
        (claim,) = self.claims
        curve = claim.band.curve
        own = claim.band.samples(self.seed, claim.row, count, self.assumption) - curve.centre
        return (claim.departure + own @ curve.to_plain.T + self._unseen(count))[:, None]


@dataclass
class Combined(Belief):
    """Rows that share a reaction or borrow a rate, as experiments for the engine to combine."""

    size: int = DRAWS

    def __post_init__(self) -> None:
        self._places = {part: [3 * i, 3 * i + 1, 3 * i + 2] for i, part in enumerate(self._rows)}
        rng = stream(self.seed, "combined rates", self.claims[0].row)
        joint = sample(HierarchicalModel(self._sources(), self.laboratories), rng, self.size)
        if not joint.converged:
            rows = ", ".join(str(claim.row) for claim in self.claims)
            raise RunError(f"rows {rows} are too far apart to combine; use choose or leave_out")
        self.scales = joint.scales
        self._draws = joint.theta[:, [self._places[part] for part in self.parts]]

    @cached_property
    def _rows(self) -> dict[RatePart, list[RateClaim]]:
        """The claims that inform each part. A superseded lender informs none."""
        rows = defaultdict(list)
        for claim in self.claims:
            if claim.is_used or claim.part.channel < 0:
                rows[claim.part].append(claim)
        return rows

    def _is_settled(self, part: RatePart) -> bool:
        """Whether its only row is an overall factor, which holds at every temperature."""
        return len(self._rows[part]) == 1 and not self._rows[part][0].is_measured

    def _exponent(self, part: RatePart, has_errors: bool) -> list[LikelihoodTerm]:
        """The prior on n. Without laboratories' errors, an n that all rows fixed alike is exact."""
        exponents = [claim.departure[N] for claim in self._rows[part]]
        fitted_sd = max(claim.band.sd[N] for claim in self._rows[part])
        if self._is_settled(part) or (fitted_sd and not has_errors):
            return []
        is_exact = not has_errors and np.ptp(exponents) < NEGLIGIBLE
        sd = NEGLIGIBLE if is_exact else SD_EXPONENT + fitted_sd
        return [LikelihoodTerm.of("n", self._places[part][N], [np.mean(exponents)], [[sd**2]])]

    def _measurement(
        self, claim: RateClaim, error: Floats, error_places: list[int]
    ) -> LikelihoodTerm:
        """`error` (3, modes) takes the laboratory's coefficients to a departure."""
        sees_curvature = claim.band.sd[N] or self._is_settled(claim.part)
        seen = np.linalg.inv(_modes_of([claim]))[: 3 if sees_curvature else 2]
        root = seen @ claim.band.curve.to_plain @ claim.band.covariance_factor(self.assumption)
        covariance = root @ root.T + NEGLIGIBLE**2 * np.eye(len(seen))
        if claim.outcome.status == "evaluated" and len(self._rows[claim.part]) > 1:
            # A factor bounds the slope too, but does not fix it against the other rows.
            covariance[1, 1] += covariance[0, 0]

        places, blocks = self._places[claim.part] + error_places, [np.eye(3), error]
        departure, usage = claim.departure, claim.outcome.usage
        for lender in self.claims:
            if lender.row == usage.borrowed_row:
                # With the true rate assumed, this one would be higher by s (true − assumed).
                places = places + self._places[lender.part]
                blocks.append(-usage.sensitivity * np.eye(3))
                departure = departure - usage.sensitivity * lender.departure
        matrix = seen @ np.hstack(blocks)
        # Normal, since the product of conflicting Student densities has a peak at each of them.
        return LikelihoodTerm.of(
            f"row {claim.row}", places, seen @ departure, covariance, matrix=matrix
        )

    def _sources(self) -> list[LikelihoodTerm]:
        sources, taken = [], 3 * len(self._rows)
        for part, claims in self._rows.items():
            has_errors = bool(self.laboratories) and not self._is_settled(part)
            sources += self._exponent(part, has_errors)
            for name in dict.fromkeys(claim.laboratory for claim in claims):
                own = [claim for claim in claims if claim.laboratory == name]
                size = 2 + any(claim.band.sd[N] for claim in own) if has_errors else 0
                places, error = list(range(taken, taken + size)), _modes_of(own)[:, :size]
                sources += [self._measurement(claim, error, places) for claim in own]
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


def linked(claims: list[RateClaim]) -> list[list[RateClaim]]:
    """The claims in groups that share a part or a borrowed rate."""
    numbers = {part: i for i, part in enumerate(dict.fromkeys(claim.part for claim in claims))}
    by_row = {claim.row: numbers[claim.part] for claim in claims}
    ends = [(by_row[c.row], by_row[c.outcome.usage.borrowed_row or c.row]) for c in claims]
    links = coo_array((np.ones(len(ends)), np.transpose(ends)), shape=(len(numbers),) * 2)
    labels = connected_components(links, directed=False)[1]
    groups = defaultdict(list)
    for claim in claims:
        groups[labels[numbers[claim.part]]].append(claim)
    return list(groups.values())


def believe(
    claims: list[RateClaim], assumption: Assumption, has_errors: bool, seed: int, samples: int
) -> Belief:
    """For one linked group, of which `samples` draws will be simulated."""
    laboratories = prior_for(claims) if has_errors else None
    if len(claims) == 1:
        return Lone(claims, assumption, laboratories, seed)
    return Combined(claims, assumption, laboratories, seed, max(samples, DRAWS))


@dataclass(frozen=True)
class Spread:
    """Arrays run over the plan's parts. Departures are from the plan's central rates."""

    positions: Mapping[RatePart, int]
    centres: Floats  # (parts, 3): the central rates' own departures
    beliefs: list[Belief]
    presumed: Ints  # the parts that have no row
    presumed_sd: float  # of their ln k
    samples: int
    seed: int

    def _where(self, belief: Belief) -> list[int]:
        return [self.positions[part] for part in belief.parts]

    def _draws(self, belief: Belief, count: int) -> Floats:
        return belief.draws(count) - self.centres[self._where(belief)]

    def departures(self, numbers: Iterable[int]) -> Iterator[Floats]:
        """(parts, 3) for each of these samples, which are numbered from 1."""
        drawn = [(self._where(each), self._draws(each, self.samples)) for each in self.beliefs]
        for number in numbers:
            departures, rng = np.zeros_like(self.centres), stream(self.seed, "presumed", number)
            departures[self.presumed, LN_A] = rng.normal(0, self.presumed_sd, len(self.presumed))
            departures[self.presumed] -= self.centres[self.presumed]
            for where, draws in drawn:
                departures[where] = draws[number - 1]
            yield departures

    @cached_property
    def root(self) -> csr_array:
        """(3 parts, any): times its transpose, the covariance of the flattened departures."""
        blocks = [np.full((1, 1), self.presumed_sd)] * len(self.presumed)
        rows = [3 * self.presumed + LN_A]
        for belief in self.beliefs:
            sds = np.sqrt(np.diag(belief.covariance))
            scales = np.where(sds > 0, sds, 1.0)
            variances, axes = np.linalg.eigh(belief.covariance / np.outer(scales, scales))
            kept = variances > len(sds) * np.finfo(float).eps
            blocks.append(sds[:, None] * axes[:, kept] * np.sqrt(variances[kept]))
            rows.append(np.add.outer(3 * np.array(self._where(belief)), range(3)).ravel())
        root = block_diag(blocks, format="coo")
        places = np.concatenate(rows)[root.row], root.col
        return csr_array((root.data, places), shape=(self.centres.size, root.shape[1]))

    def covariances(self, slopes: Floats) -> Floats:
        """(outputs, parts, 3): of Σ slopes · departures with each departure."""
        return (slopes.reshape(len(slopes), -1) @ self.root @ self.root.T).reshape(slopes.shape)

    def variances(self, slopes: Floats) -> Floats:
        """(outputs, parts): what each part adds to the variance of Σ slopes · departures.

        `slopes` is (outputs, parts, 3). Linked parts divide their sum in the ratio of their own.
        """
        variances = np.zeros(slopes.shape[:2])
        variances[:, self.presumed] = (self.presumed_sd * slopes[:, self.presumed, LN_A]) ** 2
        for belief in self.beliefs:
            own = slopes[:, self._where(belief)]
            flat, blocks = own.reshape(len(own), -1), belief.covariance.reshape(own.shape[1:] * 2)
            alone = np.einsum("opi,pipj,opj->op", own, blocks, own)
            together = (flat @ belief.covariance * flat).sum(axis=1)
            ratio = together / np.maximum(alone.sum(axis=1), np.finfo(float).tiny)
            variances[:, self._where(belief)] = alone * ratio[:, None]
        return variances

    def population(self, slopes: Floats, count: int) -> Floats:
        """(outputs, count): draws of Σ slopes · departures, which need no simulation."""
        presumed = self.presumed_sd * np.linalg.norm(slopes[:, self.presumed, LN_A], axis=1)
        effects = np.outer(presumed, stream(self.seed, "linear model").standard_normal(count))
        effects -= np.tensordot(slopes[:, self.presumed], self.centres[self.presumed])[:, None]
        for belief in self.beliefs:
            draws = self._draws(belief, count).reshape(count, -1)
            effects += slopes[:, self._where(belief)].reshape(len(slopes), -1) @ draws.T
        return effects
