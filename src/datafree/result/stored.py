"""Reading a study's result files back, whichever release wrote them."""

import csv
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.files import read_json

READABLE_FORMATS = (1,)


def read_posterior(path: Path) -> dict[str, Any]:
    try:
        posterior = read_json(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `datafree run` writes this file") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    if not (
        isinstance(posterior, dict) and posterior.keys() >= {"format", "verdict", "parameters"}
    ):
        raise InputError(f"{path}: not the result of a study")
    if posterior["format"] not in READABLE_FORMATS:
        raise InputError(f"{path}: format {posterior['format']} needs a later datafree")
    return posterior


def read_samples(path: Path, parameters: list[str]) -> Floats:
    """(samples, p)."""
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
    """By quantity, (chains, draws). Version 0.1.0 kept none."""
    if not path.exists():
        return {}
    try:
        with np.load(path) as stored:
            return {str(name): stored[f"arr_{i}"] for i, name in enumerate(stored["names"])}
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: is damaged: {error}") from None
