"""Write `claims.csv` and `report.html`."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.combine.moments import gaussian_divergence
from datafree.files import load, plain
from datafree.paper.report import claims
from datafree.provenance import provenance
from datafree.report.claims import write_claims
from datafree.report.page import embedded, write_page


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    reference, test, paths, pools, table, variants, outcome = map(load, inputs[:7])
    default = variants.pop("default_method")
    counts = sorted(variants.values(), key=lambda study: study["points"])
    found = [
        *claims.of_reference(reference),
        *claims.of_surrogate(test),
        *claims.of_chains(reference, paths, settings["outer"]["log_noise_bounds"]),
        *claims.of_pools(reference, pools),
        *claims.of_counts(counts),
        *claims.of_convergence(table),
    ]
    write_claims(outputs[0], found)
    truth = reference["summary"]
    write_page(
        outputs[1],
        Path(__file__).with_name("paper.html"),
        claims=found,
        reference=truth,
        result=outcome["posterior"],
        methods={
            "the paper's: Eq. 14, logarithmic pool": variants["paper"],
            "the default: predictive weight, linear pool": default,
        },
        independent=gaussian_divergence(truth["covariance"], np.diag(truth["sd"] ** 2)),
        counts=counts,
        table=zip(table["sizes"], *plain(table["means"]), *plain(table["rates"]), strict=True),
        pictures={path.stem: embedded(path) for path in inputs[7:]},
        provenance=provenance(settings),
    )
