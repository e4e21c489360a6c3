"""The key `measurements`: its entries, their files, and the series that they hold."""

import glob
import math
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.measurements import chemked, table
from datafree.kinetics.measurements.correlation import CorrelationEntry, PublishedCorrelation
from datafree.kinetics.measurements.file_entry import FileEntry
from datafree.kinetics.measurements.repeats import without_repeats
from datafree.kinetics.measurements.series import Measurements, Point, Series
from datafree.kinetics.measurements.table_columns import open_table
from datafree.kinetics.measurements.translation import NotSimulatedError, Translator
from datafree.study.documents import as_list
from datafree.support.errors import InputError
from datafree.support.files import user_path
from datafree.support.parallel import map_on_cores

STUDY_S = 0.2  # what a small study takes, once its kernels are loaded
MOST_CANDIDATES = 1000
CHEMKED_SUFFIXES = ".yaml", ".yml"


def _one_entry(given: Any) -> Any:
    """Validate one item of the user's list of `measurements` for a mechanism.

    It is a file's name or glob pattern, alone or with what the file does not say, or a mapping
    that describes a published fit of ignition delays or flame speeds.
    """
    if isinstance(given, dict):
        is_correlation = "study" in given or ("mixture" in given and "file" not in given)
        return (CorrelationEntry if is_correlation else FileEntry).model_validate(given)
    if isinstance(given, str | Path | FileEntry | CorrelationEntry):
        return str(given) if isinstance(given, Path) else given
    raise ValueError("give a file's name, {file: …, source: …}, or {study: …} with its conditions")


Entry = Annotated[str | FileEntry | CorrelationEntry, BeforeValidator(_one_entry)]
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


def _files(entries: MeasurementEntries, folder: Path) -> Iterator[tuple[str, FileEntry]]:
    """Yield the name of each table and ChemKED file that `entries` match, with its entry.

    A file that has an entry with keys is not read again for a bare pattern that matches it too.
    """
    keyed = [entry for entry in entries if isinstance(entry, FileEntry)]
    described = {name for entry in keyed for name in _matches(entry.file, folder)}
    for entry in entries:
        if isinstance(entry, FileEntry):
            yield from ((name, entry) for name in _matches(entry.file, folder))
        elif isinstance(entry, str):
            names = [name for name in _matches(entry, folder) if name not in described]
            yield from ((name, FileEntry(file=name)) for name in names)


def _with_histories(path: Path) -> list[Path]:
    """A table or a ChemKED file, and the files of volume histories that it names.

    What is wrong with any of them is left for the reader to say.
    """
    histories = []
    with suppress(InputError):
        reader = chemked if path.suffix.lower() in CHEMKED_SUFFIXES else table
        histories = reader.history_files(path)
    return [path, *filter(Path.is_file, dict.fromkeys(histories))]


def candidate_files(name: str, folder: Path) -> list[Path]:
    """List the files on which a table of candidates depends: itself and its volume histories."""
    if not (path := folder / user_path(name)).is_file():
        raise InputError(f"candidates: there is no file {name!r} in {folder.resolve()}")
    return _with_histories(path)


def measurement_files(entries: MeasurementEntries, folder: Path) -> list[Path]:
    """List every file on which the user's `measurements` for a mechanism depend.

    They are the tables and ChemKED files with their volume histories, and for a published fit its
    study and the files that the study names.
    """
    files = [file for name, _ in _files(entries, folder) for file in _with_histories(folder / name)]
    for index, entry in enumerate(entries):
        if not isinstance(entry, CorrelationEntry):
            continue
        from datafree.combine.pipeline import files_named

        own = folder / user_path(entry.study) if isinstance(entry.study, str) else folder
        named = files_named(own, entry.read_study(folder, f"measurements.{index}.study"))
        files += [file for file in named if file != folder]
    return files


def _by_reactor(read: Measurements) -> Measurements:
    """Split each series that has several kinds of reactor into parts, which are named for them."""
    parts: list[Series] = []
    for series in read.series:
        groups: dict[str, list[Point]] = {}
        for point in series.points:
            reactor = (point.apparatus.reactor or "volume history").replace("_", " ")
            label = f"compressed, {reactor}" if point.compressed else reactor
            groups.setdefault(label, []).append(point)
        for label, points in groups.items():
            name = f"{series.name}; {label}" if len(groups) > 1 else series.name
            parts.append(series.model_copy(update={"name": name, "points": points}))
    return Measurements(parts, read.left_out)


def _read_file(path: Path, label: str, entry: FileEntry, translator: Translator) -> Measurements:
    """Read a file of measurements as ChemKED or as a table, according to its suffix."""
    suffix = path.suffix.lower()
    if suffix == ".xml":
        source, target = (shlex.quote(str(each)) for each in (path, path.with_suffix(".yaml")))
        raise InputError(
            f"{path}: XML is not read. If it is a ReSpecTh file, convert it to ChemKED with"
            f" PyKED's `respth2ck --input {source} --output {target}`, and list the .yaml file"
        )
    if suffix in CHEMKED_SUFFIXES:
        read = chemked.read_chemked(path, label, entry, translator)
    else:
        read = table.TableReader(open_table(path), entry, translator).read(label)
    for series in read.series:
        series.systematic = entry.systematic
    return _by_reactor(read)


def _check_systematic_errors(series: list[Series]) -> None:
    """Refuse different stated systematic errors for one source and kind of experiment."""
    stated: dict[tuple[str, str], float] = {}
    for each in series:
        if each.systematic:
            first = stated.setdefault((each.source, each.kind), each.systematic)
            if not math.isclose(first, each.systematic):
                raise InputError(
                    f"measurements: systematic: {each.source} has both {100 * first:g}% and, at"
                    f" {each.points[0].where}, {100 * each.systematic:g}%; give it one, or name"
                    " two sources"
                )


def merged(*parts: Measurements) -> Measurements:
    """Merge sets of measurements into one, in which each repeated point is counted once."""
    series = [each for part in parts for each in part.series]
    _check_systematic_errors(series)
    return without_repeats(Measurements(series, [each for part in parts for each in part.left_out]))


def read_measurements(
    entries: MeasurementEntries,
    folder: Path,
    mechanism: Mechanism,
    renamed: Mapping[str, str],
    cores: int | None = None,
) -> Measurements:
    """Read the delays, flame speeds and mole fractions with which a mechanism is compared.

    `entries` lists tables, ChemKED files and studies of published fits (correlations). The studies
    run last, so that a mistake in any entry shows at once. `renamed` takes the papers' names of
    species to the mechanism's.
    """
    translator = Translator(mechanism, renamed)
    parts = [
        _read_file(folder / name, name, entry, translator)
        for name, entry in _files(entries, folder)
    ]
    correlations = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, CorrelationEntry):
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
    read = merged(*parts)
    for point in read.points:
        if point.apparatus.quantity == "flame_speed":
            mechanism.gas.X = point.mixture
            ratio = mechanism.gas.equivalence_ratio()  # It is infinite without oxygen.
            point.equivalence_ratio = round(ratio, 4) if math.isfinite(ratio) else None
    return read


def read_candidates(
    name: str, folder: Path, mechanism: Mechanism, renamed: Mapping[str, str]
) -> Measurements:
    """Read a table of measurements that could be made. Their values are NaN, and all are kept.

    A row that names no source has an empty one.
    """
    rows = open_table(folder / user_path(name), MOST_CANDIDATES)
    translator = Translator(mechanism, renamed)
    reader = table.TableReader(rows, FileEntry(file=name), translator, has_values=False)
    return _by_reactor(reader.read(name))
