"""The normal random-effects model of a meta-analysis, with a whole covariance between studies.

Study s reports estimates yₛ with the covariance Cₛ, and has p coefficients of its own:

    yₛ ~ N(Xₛ βₛ, Cₛ),    βₛ ~ N(β, Ψ)

The coefficients are several outcomes, or those of a dose-response curve (Crippa et al. 2019). A
study need not determine them all. The prior on β is flat, and Ψ is marginalised. Given Ψ all is
normal, so the posterior of β is a mixture of normal densities, one for each node of Ψ.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, expit, logit, logsumexp

from datafree.inference.tempering import effective_size, next_power, normalised
from datafree.posterior.pooled import BetweenStudies, Estimate
from datafree.support.arrays import Floats
from datafree.support.normal_mixture import NormalMixture
from datafree.support.randomness import stream


@dataclass(frozen=True)
class HeterogeneityPrior:
    """The prior on the covariance Ψ between studies, and the nodes that stand for it.

    Each coefficient's sd τ has DuMouchel's (1994) density s / (s + τ)², where s is the standard
    error of a study with the average information. So τ is as likely to be above s as below, in any
    unit. All correlation matrices are equally likely.
    """

    # τ ends at this many times the studies' scatter, so that two studies still give a finite sd.
    reach: float = 10.0
    highest: float = 1e6  # of τ / s in any case, since rounding loses s² beside a larger τ²
    nodes: int = 512  # in each round, for each of Ψ's distinct entries
    most_rounds: int = 30
    # The rounds end at this many effective nodes. A proposal is fitted to half as many.
    effective_nodes: float = 200.0


PRIOR = HeterogeneityPrior()
LOGISTIC_VARIANCE = np.pi**2 / 3


class Evidence(NamedTuple):
    """What each of S studies says of the coefficients, as the sums of generalised least squares."""

    information: Floats  # (S, p, p): Xᵀ C⁻¹ X
    score: Floats  # (S, p): Xᵀ C⁻¹ y

    @classmethod
    def of(cls, matrices: list[Floats], estimates: list[Floats], covariances: list[Floats]) -> Self:
        """Gather the sums from each study's X (k, p), y (k,) and C (k, k)."""
        weighted = list(map(np.linalg.solve, covariances, matrices))
        information = [matrix.T @ own for matrix, own in zip(matrices, weighted, strict=True)]
        return cls(np.array(information), np.array(list(map(np.matmul, estimates, weighted))))

    def in_basis(self, basis: Floats) -> "Evidence":
        """The evidence on z, where the coefficients are `basis` · z."""
        return Evidence(basis.T @ self.information @ basis, self.score @ basis)

    @property
    def scatter(self) -> float:
        """The root mean square distance of the studies' estimates from the fixed-effect one."""
        common = np.linalg.solve(self.information.sum(axis=0), self.score.sum(axis=0))
        covariances = np.linalg.pinv(self.information, 1e-9, hermitian=True)
        distances = np.matvec(covariances, self.score - self.information @ common)
        return float(np.sqrt(np.mean(distances**2)))


class _LogLikelihood(NamedTuple):
    """The terms of a log likelihood, c + βᵀg − ½ βᵀWβ, at each of N nodes of Ψ."""

    constant: Floats  # (…, N)
    score: Floats  # (…, N, p)
    information: Floats  # (…, N, p, p)

    @classmethod
    def of_one(cls, information: Floats, score: Floats, between: Floats) -> Self:
        """The log likelihood of one study, with its own coefficients integrated out."""
        widening = np.eye(len(score)) + information @ between
        shrinking = np.linalg.inv(widening)
        shrunk = shrinking @ score
        constant = (np.vecdot(between @ score, shrunk) - np.linalg.slogdet(widening)[1]) / 2
        return cls(constant, shrunk, shrinking @ information)

    @classmethod
    def of_all(cls, evidence: Evidence, between: Floats) -> Self:
        """The log likelihood of all the studies, summed one by one to keep the memory small."""
        total = [np.zeros(())] * 3
        for information, score in zip(*evidence, strict=True):
            total = list(map(np.add, total, cls.of_one(information, score, between)))
        return cls(*total)

    def solved(self) -> tuple[Floats, Floats, Floats]:
        """The log likelihood of each Ψ with β integrated out, and β's mean and covariance there."""
        covariances: Any = np.linalg.inv(self.information)
        means = np.matvec(covariances, self.score)
        volumes = np.linalg.slogdet(covariances)[1]
        return self.constant + (np.vecdot(means, self.score) + volumes) / 2, means, covariances


def _covariances(zeta: Floats, p: int, highest: float) -> Floats:
    """The matrices Ψ (N, p, p) at coordinates `zeta`, whose prior is the standard logistic.

    The first p give each τ / s, up to `highest`. The rest give partial correlations, whose beta
    densities make the correlation matrix uniform (Lewandowski et al. 2009).
    """
    levels = expit(zeta)
    fractions = levels[:, :p] * highest / (1 + highest)
    rows, columns = np.tril_indices(p, -1)
    partial = np.tile(np.eye(p), (len(zeta), 1, 1))
    shapes = (p - columns) / 2
    partial[:, rows, columns] = 2 * betaincinv(shapes, shapes, levels[:, p:]) - 1
    unexplained = np.cumprod(1 - partial[..., :-1] ** 2, axis=-1)
    partial[..., 1:] *= np.sqrt(unexplained)
    factors = (fractions / (1 - fractions))[..., None] * partial
    return factors @ factors.mT


def _log_logistic(zeta: Floats, centre: Floats, factor: Floats) -> Floats:
    """The log density (N,) at `zeta` of `centre` + `factor` · z, with z standard logistic."""
    z = (zeta - centre) @ np.linalg.inv(factor).T
    return -np.sum(np.logaddexp(0, z) + np.logaddexp(0, -z) + np.log(np.diag(factor)), axis=1)


def _adapted_nodes(evidence: Evidence) -> tuple[Floats, Floats, _LogLikelihood]:
    """Place nodes of Ψ where its posterior lies, by adaptive multiple importance sampling.

    The first round's are from the prior, and each later round's from a logistic density like the
    weighted nodes so far (Cornuet et al. 2012). Every round takes the same Latin hypercube, so the
    result has no seed. Returns the nodes, their log prior weights, and the likelihood at them.
    """
    count, p = evidence.score.shape
    highest = min(PRIOR.reach * np.hypot(1, evidence.scatter), PRIOR.highest) if count > 1 else 0.0
    size = p * (p + 1) // 2
    levels = np.tile(np.arange(PRIOR.nodes * size) + 0.5, (size, 1)).T / (PRIOR.nodes * size)
    standard = logit(stream(0, "heterogeneity").permuted(levels, axis=0))
    proposals, rounds = [(np.zeros(size), np.eye(size))], []
    while True:
        centre, factor = proposals[-1]
        zeta = centre + standard @ factor.T
        between = _covariances(zeta, p, highest)
        rounds.append((zeta, between, *_LogLikelihood.of_all(evidence, between)))
        zeta, between, *terms = map(np.concatenate, zip(*rounds, strict=True))
        densities = [_log_logistic(zeta, *proposal) for proposal in proposals]
        log_prior, likelihood = densities[0] - logsumexp(densities, axis=0), _LogLikelihood(*terms)
        logs = log_prior + likelihood.solved()[0]
        is_resolved = effective_size(normalised(logs)) >= PRIOR.effective_nodes
        if is_resolved or len(rounds) == PRIOR.most_rounds:
            return between, log_prior, likelihood
        weights = normalised(next_power(logs, 0.0, PRIOR.effective_nodes / 2) * logs)
        covariance = np.atleast_2d(np.cov(zeta.T, aweights=weights)) / LOGISTIC_VARIANCE
        proposals.append((weights @ zeta, np.linalg.cholesky(covariance)))


class RandomEffects:
    """The posterior of the mean coefficients β, as a mixture over N nodes of Ψ.

    One study says nothing of Ψ. The result is then that study's own, with Ψ = 0.

    Attributes:
        weights: The posterior probability (N,) of each node.
        between: The nodes Ψ (N, p, p).
        means, covariances: The moments (N, p) and (N, p, p) of β at each.
    """

    def __init__(self, evidence: Evidence, directions: Floats | None = None) -> None:
        """Find the posterior. Each column of `directions` has a τ; by default each coefficient."""
        directions = np.eye(evidence.score.shape[1]) if directions is None else directions
        average = evidence.in_basis(directions).information.mean(axis=0)
        self._basis = basis = directions * np.sqrt(np.diag(np.linalg.inv(average)))
        self._evidence = evidence.in_basis(basis)
        self._between, self._log_prior, self._likelihood = _adapted_nodes(self._evidence)
        self.weights, self.means, self.covariances = self._posterior(self._likelihood)
        self.between = basis @ self._between @ basis.T

    def _posterior(self, likelihood: _LogLikelihood) -> tuple[Floats, Floats, Floats]:
        """The nodes' posterior weights under a likelihood, and β's mean and covariance at each."""
        logs, means, covariances = likelihood.solved()
        weights, basis = normalised(logs + self._log_prior), self._basis
        return weights, means @ basis.T, basis @ covariances @ basis.T

    def along(self, rows: Floats, of_new_study: bool = False) -> NormalMixture:
        """The posterior of each of `rows` (…, p) times β, or times a new study's coefficients."""
        covariances = self.covariances + self.between if of_new_study else self.covariances
        variances = np.einsum("...i,nij,...j->...n", rows, covariances, rows)
        return NormalMixture(self.weights, rows @ self.means.T, variances.clip(0))

    def between_studies(self, index: int) -> BetweenStudies:
        """The posterior of how far the studies differ in one coefficient."""
        variances, row = self.between[:, index, index], np.eye(len(self._basis))[index]
        prediction = Estimate.of(self.along(row, of_new_study=True))
        return BetweenStudies(self.weights, variances[:, None], variances**0.5, prediction)

    @property
    def covariance(self) -> Floats:
        """The posterior covariance (p, p) of β."""
        deviations = self.means - self.weights @ self.means
        within = np.tensordot(self.weights, self.covariances, 1)
        return within + deviations.T * self.weights @ deviations

    def without(self, index: int) -> NormalMixture:
        """The posterior of each coefficient, with one study left out.

        A coefficient that only this study measures is NaN.
        """
        information, score = (part[index] for part in self._evidence)
        own = _LogLikelihood.of_one(information, score, self._between)
        rest = _LogLikelihood(*map(np.subtract, self._likelihood, own))
        is_lost = ~np.delete(self._evidence.information, index, axis=0).any(axis=(0, 1))
        weights, means, covariances = self._posterior(
            rest._replace(information=rest.information + np.diag(is_lost))
        )
        means[:, is_lost] = np.nan
        return NormalMixture(weights, means.T, np.einsum("nii->in", covariances))
