"""What the slides say, beside what we find. They print no numbers, so the criteria are ours."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions import Results, Settings
from datafree.reproductions.claims import Claim, agrees_if, write_claims
from datafree.reproductions.slides.reference import RawData
from datafree.reproductions.slides.studies import TITLES
from datafree.results.page import embedded, write_page
from datafree.support.provenance import provenance

SHIFT, WIDTH, SPREAD = 0.25, 0.2, 0.05
NEAR = f"means within {SHIFT} sd, and sds within {WIDTH:.0%}"
POOLS = "Linear and Logarithmic Pooling"


def _near(source: str, claim: str, published: str, shift: Any, ratio: Any) -> Claim:
    worst = np.abs(shift).max()
    ours = f"means off by at most {worst:.2f} sd; sd ratios {ratio[0]:.2f} (a), {ratio[1]:.2f} (k)"
    agrees = worst <= SHIFT and np.abs(ratio - 1).max() <= WIDTH
    return Claim(source, claim, published, ours, NEAR, agrees_if(agrees))


def _range(data: RawData) -> Claim:
    values = [fit["posterior"]["correlation"] for fit in data.lines]
    return Claim(
        "Subjective Nature of Uncertainty",
        "The data's range determines the correlation of slope and intercept",
        "differs for the same truth",
        ", ".join(f"{round(value, 2) + 0.0:.2f}" for value in values),
        "the correlations span more than 0.5",
        agrees_if(np.ptp(values) > 0.5),
    )


def _pools(name: str, result: Results) -> Iterator[Claim]:
    for rule, pooled in result["pools"].items():
        claim = f"{TITLES[name]}: the {rule} pool against the reference"
        yield _near(POOLS, claim, "similar", pooled["shift"], pooled["ratio"])


def _spread(name: str, result: Results) -> Claim:
    spreads = np.concatenate([pooled["spread"] for pooled in result["pools"].values()])
    return Claim(
        "Processed Data Products, Case II",
        f"{TITLES[name]}: both pools' predictions have the published spread",
        "imposed as a constraint",
        f"{spreads.min():.3f} to {spreads.max():.3f} times the bars",
        f"within {SPREAD:.0%} of every bar",
        agrees_if(np.abs(spreads - 1).max() <= SPREAD),
    )


def _quantiles(result: Results) -> Claim:
    miss = float(np.sqrt(np.mean(result["quantile_misses"] ** 2)))
    return Claim(
        "PFP Quantiles",
        "Each data set's pushed-forward quantiles against the reference's",
        "clustered in their vicinity",
        f"rms distance {miss:.2f} sd, over {len(result['quantiles'])} data sets",
        f"at most {SHIFT} sd",
        agrees_if(miss <= SHIFT),
    )


def slides_claims(data: RawData, results: dict[str, Results]) -> list[Claim]:
    claims = [_range(data)]
    for name in TITLES:
        if name.startswith("case"):
            claims += _pools(name, results[name])
    claims += [_spread(name, results[name]) for name in ("case2", "case2_unknown")]
    claims.append(_quantiles(results["case2"]))
    for name, claim, published in (
        ("imputation", "Multiple imputation against the observed-data posterior", "equal"),
        ("survivors", f"{TITLES['survivors']}, against the reference", "not shown"),
    ):
        pooled = results[name]["pools"]["linear"]
        source = "Inference with Partial Data"
        claims.append(_near(source, claim, published, pooled["shift"], pooled["ratio"]))
    return claims


def write_report(
    settings: Settings,
    data: RawData,
    results: dict[str, Results],
    pictures: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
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
        slides=settings["slides"],
        provenance=provenance(settings),
    )
