"""The key `measurements`: its entries, their files, and the series that they hold."""

import glob
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.measurements.chemked import read_chemked
from datafree.kinetics.measurements.correlation import CorrelationEntry, PublishedCorrelation
from datafree.kinetics.measurements.repeats import without_repeats
from datafree.kinetics.measurements.series import Measurements
from datafree.kinetics.measurements.table import read_rows
from datafree.kinetics.measurements.translation import NotSimulatedError, Translator
from datafree.study.documents import as_list
from datafree.support.errors import InputError
from datafree.support.files import user_path
from datafree.support.parallel import map_on_cores

STUDY_S = 0.2  # what a small study takes, once its kernels are loaded


def _one_entry(given: Any) -> Any:
    """Validate one item of the user's list of `measurements` for a mechanism.

    It is a file's name or glob pattern, or a mapping that describes a published fit of ignition
    delays or flame speeds.
    """
    if isinstance(given, dict):
        return CorrelationEntry.model_validate(given)
    if isinstance(given, str | Path | CorrelationEntry):
        return str(given) if isinstance(given, Path) else given
    raise ValueError("give a file's name, or {study: …} with its conditions")


Entry = Annotated[str | CorrelationEntry, BeforeValidator(_one_entry)]
MeasurementEntries = Annotated[list[Entry], BeforeValidator(as_list), Field(min_length=1)]


def _matches(entry: str, folder: Path) -> list[str]:
    """The files of measurements that a name or glob pattern matches, relative to `folder`.

    Raises an `InputError` if there are none.
    """
    pattern = str(user_path(entry))
    if (folder / pattern).is_file():
        return [pattern]
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if names := sorted(name for name in found if (folder / name).is_file()):
        return names
    raise InputError(f"measurements: no file in {folder.resolve()} matches {entry!r}")


def measurement_files(entries: MeasurementEntries, folder: Path) -> list[Path]:
    """List every file on which the user's `measurements` for a mechanism depend.

    They are the tables and ChemKED files, and for a published fit its study and the files that the
    study names.
    """
    files = []
    for index, entry in enumerate(entries):
        if isinstance(entry, str):
            files += [folder / name for name in _matches(entry, folder)]
            continue
        from datafree.combine.pipeline import files_named

        own = folder / user_path(entry.study) if isinstance(entry.study, str) else folder
        named = files_named(own, entry.read_study(folder, f"measurements.{index}.study"))
        files += [file for file in named if file != folder]
    return files


def _read_file(path: Path, label: str, translator: Translator) -> Measurements:
    """Read a file of measurements as ChemKED or as a table, according to its suffix."""
    suffix = path.suffix.lower()
    if suffix == ".xml":
        source, target = (shlex.quote(str(each)) for each in (path, path.with_suffix(".yaml")))
        raise InputError(
            f"{path}: XML is not read. If it is a ReSpecTh file, convert it to ChemKED with"
            f" PyKED's `respth2ck --input {source} --output {target}`, and list the .yaml file"
        )
    if suffix in (".yaml", ".yml"):
        return read_chemked(path, label, translator)
    return read_rows(path, label, translator)


def joined(*parts: Measurements) -> Measurements:
    """Merge sets of measurements into one, in which each repeated point is counted once."""
    series = [each for part in parts for each in part.series]
    return without_repeats(Measurements(series, [each for part in parts for each in part.left_out]))


def read_measurements(
    entries: MeasurementEntries,
    folder: Path,
    mechanism: Mechanism,
    renamed: Mapping[str, str],
    cores: int | None = None,
) -> Measurements:
    """Read the measured ignition delays and flame speeds with which a mechanism is compared.

    `entries` lists tables, ChemKED files and studies of published fits (correlations). The studies
    run last, so that a mistake in any entry shows at once. `renamed` takes the papers' names of
    species to the mechanism's.
    """
    translator = Translator(mechanism, renamed)
    parts, correlations = [], []
    for index, entry in enumerate(entries):
        if isinstance(entry, str):
            for name in _matches(entry, folder):
                parts.append(_read_file(folder / name, name, translator))
            continue
        correlation = PublishedCorrelation(entry, folder, f"measurements.{index}")
        try:
            correlation.translate(translator)
            correlations.append(correlation)
        except NotSimulatedError as error:
            parts.append(correlation.left_out(error))
    if correlations:
        expected_s = STUDY_S * len(correlations)
        parts += map_on_cores(
            PublishedCorrelation.recover, correlations, cores, expected_s, "correlations"
        )
    return joined(*parts)
