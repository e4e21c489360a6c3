"""Reading `rates.json` back."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from datafree.kinetics.rates.outcome import Outcome
from datafree.support.errors import InputError


class Results(BaseModel):
    format: Literal[1]
    counts: dict[str, int]
    unread_columns: list[str]
    rows: list[Outcome]
    provenance: dict[str, Any]


def read_results(path: Path) -> Results:
    try:
        return Results.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `datafree rates` writes this file") from None
    except ValidationError:
        raise InputError(f"{path}: not the results of `datafree rates` in format 1") from None
