"""The manual's recipe for drawing parameters in a spreadsheet, followed to the letter."""

import numpy as np
import pandas as pd

from datafree.posterior.combined import posterior_from
from datafree.results.stored import write_posterior


def spreadsheet_draws(result, folder):
    """A column for each parameter. The files are written without the report, which is slow."""
    posterior = posterior_from(result.posterior)
    write_posterior(folder / "posterior.json", posterior, result.samples.to_numpy()[:1], {})
    means = pd.read_csv(folder / "means.csv", index_col=0)["mean"]
    lower = pd.read_csv(folder / "cholesky.csv", index_col=0)
    rows = lower @ np.random.default_rng(0).standard_normal((len(means), 20_000))
    draws = {}
    for name, row in rows.add(means, axis=0).iterrows():
        is_logarithm = name.startswith("log(")
        draws[name[4:-1] if is_logarithm else name] = np.exp(row) if is_logarithm else row
    return pd.DataFrame(draws)
