"""Write `claims.csv` and `report.html`."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.claims import write_claims
from datafree.reproductions.paper.report import claims
from datafree.results.page import embedded, write_page
from datafree.support.files import load, plain
from datafree.support.moments import gaussian_divergence
from datafree.support.provenance import provenance


def run(
    settings: dict[str, Any],
    reference_file: Path,
    errors_file: Path,
    paths_file: Path,
    pools_file: Path,
    convergence_file: Path,
    variants_file: Path,
    outcome_file: Path,
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    reference = load(reference_file)
    table = load(convergence_file)
    variants = load(variants_file)
    default = variants.pop("default_method")
    counts = sorted(variants.values(), key=lambda study: study["points"])
    found = [
        *claims.of_reference(reference),
        *claims.of_surrogate(load(errors_file)),
        *claims.of_chains(reference, load(paths_file), settings["outer"]["log_noise_bounds"]),
        *claims.of_pools(reference, load(pools_file)),
        *claims.of_counts(counts),
        *claims.of_convergence(table),
    ]
    write_claims(claims_file, found)
    truth = reference["summary"]
    write_page(
        report_file,
        Path(__file__).with_name("paper.html"),
        claims=found,
        reference=truth,
        result=load(outcome_file)["posterior"],
        methods={
            "the paper's: Eq. 14, logarithmic pool": variants["paper"],
            "the default: predictive weight, linear pool": default,
        },
        independent=gaussian_divergence(truth["covariance"], np.diag(truth["sd"] ** 2)),
        counts=counts,
        table=zip(table["sizes"], *plain(table["means"]), *plain(table["rates"]), strict=True),
        pictures={path.stem: embedded(path) for path in picture_files},
        provenance=provenance(settings),
    )
