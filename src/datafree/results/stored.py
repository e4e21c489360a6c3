"""The result files of a study: writing them, and reading them back whichever release wrote them."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import atomic, read_json, write_csv, write_json

if TYPE_CHECKING:
    from datafree.posterior.single import Posterior

POSTERIOR = "posterior.json"
SAMPLES = "samples.csv"
TRACES = "traces.npz"
MEANS, COVARIANCE, CHOLESKY = "means.csv", "covariance.csv", "cholesky.csv"
WORKBOOK = "workbook.xlsx"
REPORT = "report.html"
# Only some verdicts have these, so no rule can promise them. They follow the posterior.
COMPANIONS = (SAMPLES, TRACES, MEANS, COVARIANCE, CHOLESKY, WORKBOOK)
STUDY_RESULTS = (POSTERIOR, *COMPANIONS, REPORT)


def _cholesky(covariance: Floats) -> Floats:
    """The lower Cholesky factor of a covariance matrix, which may be singular.

    A parameter whose variance is zero or NaN is left out, and its entries stay zero or NaN.
    """
    known = np.diag(covariance) > 0
    block, sd = np.ix_(known, known), np.sqrt(np.diag(covariance)[known])
    eigenvalues, eigenvectors = np.linalg.eigh(covariance[block] / np.outer(sd, sd))
    upper = np.linalg.qr((eigenvectors * np.sqrt(eigenvalues.clip(0))).T).R
    lower = 0 * covariance  # A parameter with no sd keeps its NaNs.
    lower[block] = sd[:, None] * upper.T * np.copysign(1, np.diag(upper))
    return lower + 0.0  # No zero keeps a sign.


def _write_matrix(path: Path, names: list[str], matrix: Floats) -> None:
    """Write a square matrix as CSV, with the parameters' names on its rows and columns."""
    rows = [[name, *row] for name, row in zip(names, matrix.tolist(), strict=True)]
    write_csv(path, ["parameter", *names], rows)


def _write_normal_form(path: Path, posterior: "Posterior", samples: Floats) -> None:
    """Write the posterior's normal approximation beside `path`, for a spreadsheet.

    The CSV files and the workbook hold its means, its covariance and that one's Cholesky factor.
    """
    from datafree.posterior.normal_form import normal_form
    from datafree.results.workbook import write_workbook

    no_logarithms = np.zeros(len(posterior.parameters), bool)
    form = posterior.normal_form or normal_form(posterior, samples, no_logarithms)
    means = [[name, mean] for name, mean in zip(form.parameters, form.mean.tolist(), strict=True)]
    write_csv(path.with_name(MEANS), ["parameter", "mean"], means)
    _write_matrix(path.with_name(COVARIANCE), form.parameters, form.covariance)
    cholesky = _cholesky(form.covariance)
    _write_matrix(path.with_name(CHOLESKY), form.parameters, cholesky)
    write_workbook(path.with_name(WORKBOOK), posterior, form, cholesky, samples)


def write_posterior(
    path: Path, posterior: "Posterior", samples: Floats | None, traces: Mapping[str, Floats]
) -> None:
    """Write `posterior.json` at `path`, and beside it any samples, covariance files and traces.

    Those go first, so that a posterior is never seen without them.
    """
    if samples is not None:
        write_csv(path.with_name(SAMPLES), posterior.parameters, samples.tolist())
        _write_normal_form(path, posterior, samples)
    if samples is not None and traces:
        with atomic(path.with_name(TRACES)) as scratch:
            np.savez(scratch, *traces.values(), names=list(traces))
    write_json(path, posterior.as_json())


def posterior_file(given: Path) -> Path:
    """The `posterior.json` that a user names, by its own path or by its folder."""
    return given if given.is_file() else given / POSTERIOR


def read_posterior(path: Path) -> "Posterior":
    """Read `posterior.json`. Raises an `InputError` if it is missing, damaged or too new."""
    from pydantic import ValidationError

    from datafree.posterior.combined import posterior_from
    from datafree.posterior.parts import FORMAT

    try:
        content = read_json(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `datafree run` writes this file") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    if not (isinstance(content, dict) and content.keys() >= {"format", "verdict", "parameters"}):
        raise InputError(f"{path}: not the result of a study")
    if content["format"] != FORMAT:
        raise InputError(f"{path}: format {content['format']} needs a later datafree")
    try:
        return posterior_from(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: is damaged: {key}: {first['msg']}") from None


def read_samples(path: Path, parameters: list[str]) -> Floats:
    """Read `samples.csv` as an array (samples, p), and check that it has these `parameters`."""
    try:
        header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        samples = np.array(rows, float)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, csv.Error):
        raise InputError(f"{path}: is damaged: not a header over rows of numbers") from None
    if header != parameters or samples.shape[1:] != (len(parameters),):
        raise InputError(f"{path}: expected samples of {', '.join(parameters)}")
    return samples


def read_traces(path: Path) -> dict[str, Floats]:
    """Read the chains' draws of each quantity, as (chains, draws). Version 0.1.0 kept none."""
    if not path.exists():
        return {}
    try:
        with np.load(path) as stored:
            return {str(name): stored[f"arr_{i}"] for i, name in enumerate(stored["names"])}
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: is damaged: {error}") from None


def is_whole(folder: Path) -> bool:
    """Whether a folder of results is intact: False if a posterior lacks its samples or workbook.

    Only some results have those files, so the workflow would not otherwise notice their loss.
    """
    has_both = all((folder / name).exists() for name in (SAMPLES, WORKBOOK))
    if has_both or not (folder / POSTERIOR).exists():
        return True
    return bool(read_json(folder / POSTERIOR)["verdict"] != "consistent")
