"""Make the raw data and their reference posteriors, then the tables that would be published."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.slides.decay import measure, posterior, pushed_forward, signal
from datafree.reproductions.slides.density import outline
from datafree.reproductions.slides.line import fits_over_ranges
from datafree.support.files import save, write_csv
from datafree.support.randomness import stream


def run(
    settings: dict[str, Any],
    data_file: Path,
    on_data_file: Path,
    on_fit_file: Path,
    surviving_file: Path,
) -> None:
    decay, sigmas, seed = settings["decay"], settings["bar_sigmas"], settings["noise_seed"]
    times, (t, y) = np.array(decay["times"], float), measure(decay, stream(seed, "decay"))
    reference, surviving = posterior(t, y), np.isin(t, settings["surviving_times"])
    repeats, at_times = y.reshape(len(times), -1), pushed_forward(times, *reference)
    on_data = np.array([times, repeats.mean(axis=1), sigmas * repeats.std(axis=1, ddof=1)])
    on_fit = np.array([times, at_times["mean"], sigmas * at_times["sd"]])
    curve = np.linspace(times[0], times[-1], 101)

    write_csv(on_data_file, ["t", "y", "error"], on_data.T)
    write_csv(on_fit_file, ["t", "y", "error"], on_fit.T)
    write_csv(surviving_file, ["t", "y"], zip(t[surviving], y[surviving], strict=True))
    save(
        data_file,
        {
            "lines": fits_over_ranges(settings["line"], stream(seed, "line")),
            "line_truth": (settings["line"]["intercept"], settings["line"]["slope"]),
            "t": t,
            "y": y,
            "repeats": decay["repeats"],
            "surviving": surviving,
            "bar_sigmas": sigmas,
            "bars_on_data": on_data,
            "bars_on_fit": on_fit,
            "signal": signal(decay, curve),
            "curve": pushed_forward(curve, *reference),
            "at_times": at_times,
            "reference": outline(*reference),
            "surviving_reference": outline(*posterior(t[surviving], y[surviving])),
        },
    )
