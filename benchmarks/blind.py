"""Blind tests: how well is a fit's correlation recovered from its values and standard errors?"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from real_fits import real_fits
from tables import show

import datafree
from datafree.combine.moments import correlation, gaussian_divergence


def scores(folder: Path) -> Iterator[list[Any]]:
    table = []
    for fit in real_fits(folder):
        started = time.process_time()
        result, truth = datafree.infer(fit.study()), correlation(fit.covariance)
        rivals = (
            np.eye(len(truth)),
            result.even_design_correlation,
            result.fit_correlation["mean"],
        )
        table.append([gaussian_divergence(truth, np.array(rival)) for rival in rivals])
        yield [
            fit.name,
            len(truth),
            len(fit.y),
            *(f"{kl:.3f}" for kl in table[-1]),
            time.process_time() - started,
        ]
    for name, summary in (("median", np.median), ("worst", np.max)):
        yield [name, "", "", *(f"{kl:.3f}" for kl in summary(table, axis=0)), ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with nist/ and ignition/")
    header = ["data", "parameters", "points", "independent", "evenly spaced", "datafree", "CPU s"]
    show("KL from the true correlation", header, scores(parser.parse_args().data))
