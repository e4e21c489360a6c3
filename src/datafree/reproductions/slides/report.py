"""What the slides say, beside what we find. They print no numbers, so the criteria are ours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from datafree.reproductions.captions import captions
from datafree.reproductions.claims import Claim, agrees_if, write_claims
from datafree.reproductions.slides.comparison import Comparison, MeasuredPool
from datafree.reproductions.slides.reference import RawData
from datafree.reproductions.slides.settings import SlidesSettings
from datafree.reproductions.slides.studies import TITLES
from datafree.results.page import embedded, write_page
from datafree.support.provenance import provenance

SHIFT = 0.25  # allowed in a mean or a quantile, in standard deviations
WIDTH = 0.2  # allowed in a parameter's sd, as a fraction
SPREAD = 0.05  # allowed in a bar that was imposed, as a fraction
NEAR = f"means within {SHIFT} sd, and sds within {WIDTH:.0%}"
POOLS = "Linear and Logarithmic Pooling"


def _near_claim(source: str, claim: str, published: str, pooled: MeasuredPool) -> Claim:
    """Judge a claim of the slides that a pool is near the posterior given the raw data.

    It agrees if the parameters' means and standard deviations are all within set tolerances.
    """
    worst, ratio = np.abs(pooled.shift).max(), pooled.ratio
    ours = f"means off by at most {worst:.2f} sd; sd ratios {ratio[0]:.2f} (a), {ratio[1]:.2f} (k)"
    agrees = worst <= SHIFT and np.abs(ratio - 1).max() <= WIDTH
    return Claim(
        source=source,
        claim=claim,
        published=published,
        ours=ours,
        criterion=NEAR,
        agrees=agrees_if(agrees),
    )


def _range_claim(data: RawData) -> Claim:
    """Judge the slides' claim that the range of x decides how a line's parameters correlate."""
    values = [fit.posterior.correlation for fit in data.lines]
    return Claim(
        source="Subjective Nature of Uncertainty",
        claim="The data's range determines the correlation of slope and intercept",
        published="differs for the same truth",
        ours=", ".join(f"{round(value, 2) + 0.0:.2f}" for value in values),
        criterion="the correlations span more than 0.5",
        agrees=agrees_if(np.ptp(values) > 0.5),
    )


def _pool_claims(name: str, result: Comparison) -> Iterator[Claim]:
    """Judge the slides' claims that a study's two pools are near the posterior given the data.

    There is one claim for the linear pool, and one for the logarithmic.
    """
    for rule, pooled in result.pools.items():
        claim = f"{TITLES[name]}: the {rule} pool against the reference"
        yield _near_claim(POOLS, claim, "similar", pooled)


def _spread_claim(name: str, result: Comparison) -> Claim:
    """Judge the slides' claim that a study's pools give back the published bars on the curve."""
    spreads = np.concatenate([pooled.spread for pooled in result.pools.values()])
    return Claim(
        source="Processed Data Products, Case II",
        claim=f"{TITLES[name]}: both pools' predictions have the published spread",
        published="imposed as a constraint",
        ours=f"{spreads.min():.3f} to {spreads.max():.3f} times the bars",
        criterion=f"within {SPREAD:.0%} of every bar",
        agrees=agrees_if(np.abs(spreads - 1).max() <= SPREAD),
    )


def _quantile_claim(result: Comparison) -> Claim:
    """Judge the slides' claim that each consistent data set predicts nearly as the raw data do.

    The quantiles of the fitted curve are compared, in the study with bars on the fit (Case II).
    """
    miss = float(np.sqrt(np.mean(result.quantile_misses**2)))
    return Claim(
        source="PFP Quantiles",
        claim="Each data set's pushed-forward quantiles against the reference's",
        published="clustered in their vicinity",
        ours=f"rms distance {miss:.2f} sd, over {len(result.quantiles)} data sets",
        criterion=f"at most {SHIFT} sd",
        agrees=agrees_if(miss <= SHIFT),
    )


def slides_claims(data: RawData, results: dict[str, Comparison]) -> list[Claim]:
    """Every claim of the slides, each judged by the demonstrations' `results`."""
    claims = [_range_claim(data)]
    for name in TITLES:
        if name.startswith("case"):
            claims += _pool_claims(name, results[name])
    claims += [_spread_claim(name, results[name]) for name in ("case2", "case2_unknown")]
    claims.append(_quantile_claim(results["case2"]))
    for name, claim, published in (
        ("imputation", "Multiple imputation against the observed-data posterior", "equal"),
        ("survivors", f"{TITLES['survivors']}, against the reference", "not shown"),
    ):
        pooled = results[name].pools["linear"]
        source = "Inference with Partial Data"
        claims.append(_near_claim(source, claim, published, pooled))
    return claims


def write_report(
    settings: SlidesSettings,
    data: RawData,
    results: dict[str, Comparison],
    pictures: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    """Judge the slides' claims, and write `claims.csv` and `report.html`."""
    claims = slides_claims(data, results)
    write_claims(claims_file, claims)
    write_page(
        report_file,
        Path(__file__).with_name("slides.html"),
        data=data,
        results=results,
        titles=TITLES,
        claims=claims,
        pictures={picture.stem: embedded(picture) for picture in pictures},
        captions=captions("slides", settings),
        slides=settings.slides,
        provenance=provenance(settings.model_dump(mode="json")),
    )
