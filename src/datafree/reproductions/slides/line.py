"""One straight line, measured over different ranges."""

from typing import Any

import numpy as np

from datafree.reproductions.slides.density import outline
from datafree.support.moments import correlation

DRAWS = 40_000


def fits_over_ranges(line: dict[str, Any], rng: np.random.Generator) -> list[dict[str, Any]]:
    """The data and the posterior, a Student's t, for each range. All share one noise draw."""
    noise, freedom = line["noise"] * rng.standard_normal(line["points"]), line["points"] - 2
    student = rng.standard_normal((2, DRAWS)) / np.sqrt(rng.chisquare(freedom, DRAWS) / freedom)
    fits = []
    for low, high in line["ranges"]:
        x = np.linspace(low, high, line["points"])
        truth = line["intercept"] + line["slope"] * x
        design = np.column_stack([np.ones(len(x)), x])
        best, squares = np.linalg.lstsq(design, truth + noise)[:2]
        root = np.linalg.cholesky(squares[0] / freedom * np.linalg.inv(design.T @ design))
        posterior = outline(best[:, None] + root @ student, np.full(DRAWS, 1 / DRAWS))
        posterior["correlation"] = correlation(root @ root.T)[0, 1]
        fits.append({"x": x, "y": truth + noise, "truth": truth, "posterior": posterior})
    return fits
