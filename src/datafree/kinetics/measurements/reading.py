"""The key `measurements`: its entries, their files, and the series that they hold."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.measurements.repeats import without_repeats
from datafree.kinetics.measurements.series import Measurements
from datafree.kinetics.measurements.table import read_rows
from datafree.kinetics.measurements.translation import Translator
from datafree.study.documents import as_list
from datafree.support.errors import InputError
from datafree.support.files import user_path

MeasurementEntries = Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]


def _matches(entry: str, folder: Path) -> list[str]:
    pattern = str(user_path(entry))
    if (folder / pattern).is_file():
        return [pattern]
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if names := sorted(name for name in found if (folder / name).is_file()):
        return names
    raise InputError(f"measurements: no file in {folder.resolve()} matches {entry!r}")


def measurement_files(entries: MeasurementEntries, folder: Path) -> list[Path]:
    return [folder / name for entry in entries for name in _matches(entry, folder)]


def read_measurements(
    entries: MeasurementEntries, folder: Path, mechanism: Mechanism, renamed: Mapping[str, str]
) -> Measurements:
    translator = Translator(mechanism, renamed)
    names = [name for entry in entries for name in _matches(entry, folder)]
    parts = [read_rows(folder / name, name, translator) for name in names]
    series = [each for part in parts for each in part.series]
    return without_repeats(Measurements(series, [each for part in parts for each in part.left_out]))
