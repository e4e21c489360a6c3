"""Pool the studies of a dose-response table: a straight line, a spline, and their heterogeneity."""

from typing import Any, NamedTuple

import numpy as np

from datafree.combine.random_effects import Evidence, RandomEffects
from datafree.dose_response.effective_counts import conflict_with_counts, crude_variances
from datafree.dose_response.results import Curve, MetaResult, PooledStudy
from datafree.dose_response.study import DoseStudy
from datafree.dose_response.table import DoseTable
from datafree.posterior.parts import MEDIAN_AND_95
from datafree.posterior.pooled import Estimate
from datafree.support.arrays import Floats
from datafree.support.normal_mixture import NormalMixture
from datafree.support.parallel import one_blas_thread
from datafree.support.provenance import provenance

KNOT_LEVELS = (0.1, 0.5, 0.9)  # Harrell's quantiles of the doses, for three knots
CURVE_DOSES = 51
# The spline needs this much of its bend's information to be apart from the straight line's.
LEAST_BEND = 1e-9
# A study is flagged if its doses span this many times more, or less, than the typical study's.
ODD_SPAN = 8.0
FEW_STUDIES = 4  # with fewer, the heterogeneity is mostly its prior's


def spline_terms(doses: Floats, knots: Floats) -> Floats:
    """The two terms (…, 2) of a restricted cubic spline with three knots, as Harrell scales them.

    The first is the dose. The second is cubic between the outer knots, and straight beyond them.
    """
    first, middle, last = knots
    cubes = np.maximum(doses[..., None] - knots, 0) ** 3
    weights = np.array([last - middle, first - last, middle - first]) / (last - middle)
    return np.stack([doses, cubes @ weights / (last - first) ** 2], axis=-1)


def _evidence(studies: list[DoseStudy], covariances: list[Floats], terms: list[Floats]) -> Evidence:
    """What each study says of a curve's coefficients, from its categories' `terms` (k + 1, p)."""
    log_ratios = [study.column("log_ratio")[1:] for study in studies]
    return Evidence.of([own[1:] - own[0] for own in terms], log_ratios, covariances)


class Line(NamedTuple):
    """The pooled straight line, and each study's own trend with its standard error."""

    posterior: RandomEffects
    trends: Floats
    errors: Floats

    @classmethod
    def of(cls, studies: list[DoseStudy], covariances: list[Floats]) -> "Line":
        """Fit each study's trend by generalised least squares, and pool them."""
        evidence = _evidence(studies, covariances, [s.column("dose")[:, None] for s in studies])
        information = evidence.information[:, 0, 0]
        return cls(RandomEffects(evidence), evidence.score[:, 0] / information, information**-0.5)


class Spline(NamedTuple):
    """The pooled restricted cubic spline, with random effects on both its coefficients."""

    knots: Floats
    posterior: RandomEffects

    @classmethod
    def of(cls, studies: list[DoseStudy], covariances: list[Floats]) -> "Spline | None":
        """Pool the studies' curves, or give None if their doses cannot show a bend.

        If so many rows share a dose that two knots meet, the knots are taken among distinct doses.
        """
        doses = [study.column("dose") for study in studies]
        knots = np.quantile(np.concatenate(doses), KNOT_LEVELS)
        if np.diff(knots).min() == 0:
            knots = np.quantile(np.unique(np.concatenate(doses)), KNOT_LEVELS)
        evidence = _evidence(studies, covariances, [spline_terms(own, knots) for own in doses])
        total = evidence.information.sum(axis=0)
        if np.linalg.det(total) <= LEAST_BEND * total[0, 0] ** 2:
            return None
        # One τ is of the straight line, and the other of the bend that leaves its slope as it is.
        directions = np.array([[1, -total[0, 1] / total[0, 0]], [0, 1]])
        return cls(knots, RandomEffects(evidence, directions))

    def log_ratios(self, doses: Floats, reference: float) -> NormalMixture:
        """The posterior of the log ratio at each dose, against the `reference` dose."""
        terms = spline_terms(doses, self.knots) - spline_terms(np.array(reference), self.knots)
        return self.posterior.along(terms)

    def summary(self, least: float, most: float) -> Curve:
        """The result's curve, from the dose `least` to `most`."""
        doses = np.linspace(least, most, CURVE_DOSES)
        downwards = self.posterior.along(np.array([0.0, 1.0])).below(0.0)
        return Curve(
            **dict(Estimate.of(self.log_ratios(doses, least))),
            doses=doses,
            knots=self.knots,
            coefficients=self.posterior.along(np.eye(2)).mean,
            covariance=self.posterior.covariance,
            p_straight=2 * min(downwards, 1 - downwards),
        )


def _flags(study: DoseStudy, typical_span: float) -> list[str]:
    """What to check in a study that was used: bars that its counts cannot give, and odd doses."""
    flags = list(filter(None, [conflict_with_counts(study)]))
    span = np.ptp(study.column("dose"))
    if not 1 / ODD_SPAN < span / typical_span < ODD_SPAN:
        flags.append(
            f"its doses span {span:.3g}, and a typical study's {typical_span:.3g}; check their unit"
        )
    return flags


def _study_rows(
    table: DoseTable, covariances: list[Floats], line: Line, weights: Floats, typical_span: float
) -> dict[str, PooledStudy]:
    """The result's entry for each `id` in the table, whether or not its study could be used."""
    alone = NormalMixture(np.ones(1), line.trends[:, None], line.errors[:, None] ** 2)
    own = Estimate.of(alone, MEDIAN_AND_95)
    rows = {
        each.id: PooledStudy(id=each.id, label=each.label, used=False, notes=each.notes)
        for each in table.listed
    }
    used = [each for each in table.listed if each.study]
    for index, (listed, study) in enumerate(zip(used, table.studies, strict=True)):
        rows[listed.id] = PooledStudy(
            id=listed.id,
            label=listed.label,
            used=True,
            notes=listed.notes + _flags(study, typical_span),
            type=study.type or None,
            has_counts=crude_variances(study).are_complete,
            reference_dose=study.reference.dose,
            rows=tuple(each.row for each in study.others),
            doses=study.column("dose")[1:],
            log_ratios=study.column("log_ratio")[1:],
            covariance=covariances[index],
            trend=own.at(index),
            weight=weights[index],
        )
        if len(used) > 1:
            without = Estimate.of(line.posterior.without(index), MEDIAN_AND_95)
            rows[listed.id].without = without.at(0)
    return rows


def _notes(count: int, spline: Spline | None) -> list[str]:
    """What a reader must know of a meta-analysis of `count` studies as a whole."""
    notes = []
    if count == 1:
        notes.append("There is one study, so the result is its own, with no heterogeneity.")
    elif count < FEW_STUDIES:
        notes.append(f"{count} studies say little of the heterogeneity, so its prior matters.")
    if spline is None:
        notes.append("There is no curve: the doses are too few, or one study outweighs all others.")
    return notes


class Pooled(NamedTuple):
    """The result of a meta-analysis, with the spline that predicts at any other dose."""

    result: MetaResult
    spline: Spline | None


@one_blas_thread
def pool(table: DoseTable, covariances: list[Floats], settings: dict[str, Any]) -> Pooled:
    """Pool a table's studies, given their `covariances`.

    `settings` are the user's, for the record. Their `per` is the step in dose for the report's
    ratios, or None for the largest power of ten that is at most half of a typical study's span.
    """
    studies, doses = table.studies, [study.column("dose") for study in table.studies]
    line, spline = Line.of(studies, covariances), Spline.of(studies, covariances)
    between = line.posterior.between_studies(0)
    weights = between.study_weights(line.errors)
    typical_span = float(np.median([np.ptp(own) for own in doses]))
    result = MetaResult(
        trend=Estimate.of(line.posterior.along(np.ones(1))),
        per=settings["per"] or 10 ** np.floor(np.log10(typical_span / 2)),
        heterogeneity=between.heterogeneity(line.trends, line.errors),
        curve=spline.summary(min(map(min, doses)), max(map(max, doses))) if spline else None,
        studies=_study_rows(table, covariances, line, weights, typical_span),
        notes=[f"{note.capitalize()}." for note in table.unread] + _notes(len(studies), spline),
        columns=table.headers,
        provenance=provenance(settings),
    )
    return Pooled(result, spline)
