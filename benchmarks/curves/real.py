"""Score the band on real fits: `python benchmarks/calibration.py DATA [NAME ...]`.

`DATA/fits/fits.json` holds what a paper would print of each fit, and the raw data's own band.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy

import datafree
from datafree.support.moments import gaussian_divergence

VARIANTS = ("study", "study_with_more")
# A ratio from 20,000 samples is itself uncertain by about 1%.
MONTE_CARLO = 1.01


def predictions(study: dict[str, Any], inputs: dict[str, Any], samples: pd.DataFrame) -> np.ndarray:
    """(points, samples), on the fit's own scale, by none of datafree's model code."""
    names = [*inputs, *samples]
    symbols = {name: sympy.Symbol(name) for name in names}
    known = symbols | {"log10": lambda x: sympy.log(x, 10)}
    function = sympy.lambdify(list(symbols.values()), sympy.sympify(study["model"], known))
    columns = [np.array(values)[:, None] for values in inputs.values()]
    with np.errstate(all="ignore"):
        f = function(*columns, *samples.to_numpy().T)
        return np.log(f) if study.get("noise") == "lognormal" else f


def score(fit: dict[str, Any], variant: str, seed: int) -> dict[str, Any]:
    started = time.process_time()
    result = datafree.infer(fit[variant] | {"seed": seed}, cores=1)
    row = {"verdict": result.verdict, "CPU s": time.process_time() - started}
    if result.verdict != "consistent":
        return row | {"reason": " ".join(result.reasons)}
    truth, found = np.array(fit["correlation"]), result.fit_correlation
    pairs = np.triu_indices(len(truth), 1)
    inside = (np.array(found["low"]) <= truth) & (truth <= np.array(found["high"]))
    row |= {
        "inside": inside[pairs].mean(),
        "KL": gaussian_divergence(truth, np.array(found["mean"])),
    }
    row |= {key: result.diagnostics["adaptations"][key] for key in ("effort", "unbent")}
    if band := fit["band"]:
        low, high = np.nanquantile(
            predictions(fit[variant], band["inputs"], result.samples), (0.05, 0.95), 1
        )
        # Where the model has no uncertainty, as at a dose of zero, there is no ratio.
        widths = np.array(band["half_width"])
        ratios = ((high - low) / 2)[widths > 0] / widths[widths > 0]
        row |= {"error": np.exp(np.abs(np.log(ratios)).max()) - 1, "least": ratios.min()}
        row |= {"bias": np.exp(np.log(ratios).mean()) - 1}
        stated = result.open["band_width"]
        held = (stated["low"] <= MONTE_CARLO / ratios) & (
            1 / ratios <= MONTE_CARLO * stated["high"]
        )
        row |= {"claim": held.mean(), "inputs": len(band["inputs"]), "points": len(held)}
    return row


def _held(table: pd.DataFrame) -> str:
    return f"{table.claim @ table.points / max(table.points.sum(), 1):.1%}"


def summary(table: pd.DataFrame) -> dict[str, str]:
    banded = table.dropna(subset="error")
    return {
        "consistent": f"{(table.verdict == 'consistent').sum()} of {len(table)}",
        "band error, median": f"{banded.error.median():.1%}",
        "band error, 90th percentile": f"{banded.error.quantile(0.9):.1%}",
        "bias": f"{banded.bias.median():+.1%}",
        "bands under 0.75 of the truth": f"{(banded.least < 0.75).sum()} of {len(banded)}",
        "true ratios inside the stated range": _held(banded),
        "the same, with several inputs": _held(banded[banded.inputs > 1]),
        "correlations inside their 90% range": f"{table.inside.mean():.0%}",
        "KL, median": f"{table.KL.median():.4f}",
        "CPU s, median and most": f"{table['CPU s'].median():.2f}, {table['CPU s'].max():.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--variant", choices=VARIANTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    fits = json.loads((options.data / "fits" / "fits.json").read_text())
    summaries = {}
    for variant in [options.variant] if options.variant else VARIANTS:
        rows = {}
        for name in options.names or fits:
            rows[name] = row = score(fits[name], variant, options.seed)
            cells = (
                f"{key} {cell:.3g}" if isinstance(cell, float) else str(cell)
                for key, cell in row.items()
            )
            print(f"{name[:24]:24}", *cells, sep="  ", flush=True)
        summaries[variant] = summary(pd.DataFrame(rows.values()).reindex(columns=COLUMNS))
    print(pd.DataFrame(summaries).to_string())


COLUMNS = (
    "verdict",
    "CPU s",
    "inside",
    "KL",
    "error",
    "least",
    "bias",
    "claim",
    "inputs",
    "points",
)

if __name__ == "__main__":
    main()
