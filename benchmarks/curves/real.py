"""The band of real curve fits, against that of the fit to the raw data.

`DATA/fits/fits.json` holds what a paper would print of each fit, and the raw data's correlation and
90% Student band. `public_fits` writes such a file. A fit that is too curved to have that band is
scored on its correlations alone.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks import command, scorer
from benchmarks.formulas import linearised, predictor
from benchmarks.peers import even_design
from benchmarks.scorer import BAND_LEVELS, INDEPENDENT_BARS, Case, Row, Study
from datafree.support.moments import gaussian_divergence

SETS = {"bars alone": "study", "with more": "study_with_more"}
# A ratio from 20,000 samples is itself uncertain by about 1%.
MONTE_CARLO = 1.01


def score_study(case: Case, study: Study) -> Iterator[Row]:
    """Score the band of datafree's samples, and then each peer's linear one."""
    result, row = scorer.infer(study)
    if result is not None:
        truth, found = np.array(case["correlation"]), result.fit_correlation
        inside = (np.array(found["low"]) <= truth) & (truth <= np.array(found["high"]))
        row["correlations in their 90% range"] = inside[np.triu_indices(len(truth), 1)].mean()
        row["KL from the true correlations"] = gaussian_divergence(truth, np.array(found["mean"]))
    if result is None or not case["band"]:
        yield row
        return

    # Where the model has no uncertainty, as at a dose of zero, there is no ratio.
    widths = np.array(case["band"]["half_width"])
    inputs = {name: np.array(x)[widths > 0] for name, x in case["band"]["inputs"].items()}
    widths = widths[widths > 0]
    predictions = predictor(study, inputs)(result.samples.to_numpy().T)
    ratios = np.ptp(np.nanquantile(predictions, BAND_LEVELS, axis=1), axis=0) / 2 / widths
    yield row | scorer.band_scores(ratios) | scorer.stated_range(result, ratios, MONTE_CARLO)

    lent = zip(study["parameters"].values(), np.sqrt(np.diag(result.fit_covariance)), strict=True)
    errors = np.array([float(entry.get("standard_error", ours)) for entry, ours in lent])
    _, rows = linearised(study, inputs, errors)
    student = stats.t.ppf(BAND_LEVELS[1], study["points"] - len(errors))
    peers = {INDEPENDENT_BARS: np.diag(errors**2)} | even_design(study, errors)
    for method, covariance in peers.items():
        ratios = student * scorer.sds(rows, covariance) / widths
        yield {"method": method} | scorer.band_scores(ratios)


def score(case: Case, seed: int) -> Iterator[Row]:
    kind = "one input" if len(case["study"]["inputs"]) == 1 else "several inputs"
    for name, key in SETS.items():
        yield from scorer.labelled(score_study(case, case[key] | {"seed": seed}), name, kind)


def read(data: Path) -> dict[str, Case]:
    return json.loads((data / "fits" / "fits.json").read_text())


if __name__ == "__main__":
    command.on_data(__doc__, read, score)
