"""The paper's report: its claims, its figures and Table 1, on one page."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datafree.posterior.single import Posterior
from datafree.reproductions.captions import captions
from datafree.reproductions.claims import Claim, write_claims
from datafree.reproductions.paper import checks
from datafree.reproductions.paper.checks import RATES, rate_text, with_error
from datafree.reproductions.paper.chemistry import SurrogateErrors
from datafree.reproductions.paper.convergence import DivergenceTable
from datafree.reproductions.paper.pools import GrowingPools, ThinnedPaths, Variant
from datafree.reproductions.paper.reference import ReferencePosterior
from datafree.reproductions.paper.settings import PaperSettings
from datafree.results.page import embedded, write_page
from datafree.support.moments import gaussian_divergence
from datafree.support.provenance import provenance


class PaperResults(NamedTuple):
    """What the paper's steps stored. All but the posterior are named after their files."""

    reference: ReferencePosterior
    surrogate_test: SurrogateErrors
    paths: ThinnedPaths
    pools: GrowingPools
    convergence: DivergenceTable
    variants: dict[str, Variant]  # by the study's name
    posterior: Posterior

    def by_points(self) -> list[Variant]:
        """The studies by the paper's method, in rising order of their number of points."""
        studies = [study for name, study in self.variants.items() if name != "default_method"]
        return sorted(studies, key=lambda study: study.points)


def paper_claims(settings: PaperSettings, results: PaperResults) -> list[Claim]:
    """Every claim of the paper, each judged by this run."""
    return [
        *checks.reference_claims(results.reference),
        *checks.surrogate_claims(results.surrogate_test),
        *checks.chain_claims(results.reference, results.paths, settings.outer.log_noise_bounds),
        *checks.pool_claims(results.reference, results.pools),
        *checks.point_count_claims(results.by_points()),
        *checks.convergence_claims(results.convergence),
    ]


def table_rows(table: DivergenceTable) -> Iterator[list[str]]:
    """Format the rows of Table 1, on how fast the pool settles, for k = 4, 8, … chains.

    For each direction of the KL divergence, a row has its mean, its log-log slope in k, our
    estimate of the paper's rate γ, and the γ that the paper prints.
    """
    slopes = table.slopes
    for row, k in enumerate(table.sizes[2:], start=2):
        cells = [str(k)]
        for direction in (0, 1):
            cells += [
                f"{table.means[direction, row]:#.3g}",
                with_error(slopes.values[direction, row - 2], slopes.errors[direction, row - 2], 3),
                rate_text(table.rates[direction, row], table.rate_errors[direction, row]),
                f"{RATES[k][direction]:.2f}".replace("-", "−"),
            ]
        yield cells


def write_report(
    settings: PaperSettings,
    results: PaperResults,
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    """Judge the paper's claims, and write `claims.csv` and `report.html`."""
    claims, truth = paper_claims(settings, results), results.reference.summary
    write_claims(claims_file, claims)
    write_page(
        report_file,
        Path(__file__).with_name("paper.html"),
        claims=claims,
        reference=truth,
        result=results.posterior,
        methods={
            "the paper's: Eq. 14, logarithmic pool": results.variants["paper"],
            "the default: predictive weight, linear pool": results.variants["default_method"],
        },
        independent=gaussian_divergence(truth["covariance"], np.diag(truth["sd"] ** 2)),
        counts=results.by_points(),
        table=results.convergence,
        rows=list(table_rows(results.convergence)),
        pictures={path.stem: embedded(path) for path in picture_files},
        captions=captions("paper", settings),
        provenance=provenance(settings.model_dump(mode="json")),
    )
