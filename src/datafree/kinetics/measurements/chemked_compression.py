"""What a ChemKED data point says of a compression: its volume history and its compressed state."""

import math
from pathlib import Path
from typing import Any

from datafree.kinetics.keys import VolumeHistory
from datafree.kinetics.measurements.chemked_keys import (
    HISTORIES,
    OF_COMPRESSION,
    OLD_HISTORY,
    RCM_DATA,
    SI,
    ChemkedEntry,
    Quantity,
)
from datafree.kinetics.measurements.compression_checks import HOTTEST_CHARGE_K
from datafree.kinetics.measurements.translation import NotSimulatedError
from datafree.kinetics.measurements.volume_history import volume_history
from datafree.kinetics.units import to_si
from datafree.study.tables import MOST_MEGABYTES
from datafree.study.text import read_text
from datafree.support.files import user_path

# How far, as a fraction, a history's compressed state may be from the stated one, often nominal.
TOLERANCES = {"temperature": 0.05, "pressure": 0.2}


def _volume_entries(point: ChemkedEntry) -> list[ChemkedEntry]:
    """The mappings that give a data point's volume history, in ChemKED's present or older form."""
    histories = point.entries(HISTORIES) if HISTORIES in point.content else []
    found = [history for history in histories if history.text("type") == "volume"]
    return found + (point.entries(OLD_HISTORY) if OLD_HISTORY in point.content else [])


def _values_file(history: ChemkedEntry, folder: Path) -> Path | None:
    """The CSV file that holds a history's values, if they are not in the ChemKED file itself."""
    if isinstance(history.content.get("values"), dict):
        return folder / user_path(history.entry("values").text("filename"))
    return None


def history_files_of(point: ChemkedEntry, folder: Path) -> list[Path]:
    """The files that hold a data point's volume history."""
    return [path for each in _volume_entries(point) if (path := _values_file(each, folder))]


def _column(history: ChemkedEntry, key: str, rows: list[Any]) -> list[float]:
    """The numbers in that column of a history's `rows` which its `key` describes."""
    position = history.entry(key).text("column")
    numbers = []
    for row in rows:
        try:
            number = float(row[int(position)]) if isinstance(row, list) else math.nan
        except (ValueError, TypeError, IndexError):
            number = math.nan
        if not math.isfinite(number):
            raise history.error("values", f"{row!r:.60} has no number in column {position}")
        numbers.append(number)
    return numbers


def read_history(point: ChemkedEntry, folder: Path, is_compression: bool) -> VolumeHistory | None:
    """A data point's volume history, if it has one. A file of its values is in `folder`."""
    if not (entries := _volume_entries(point)):
        return None
    history, *others = entries
    if others:
        raise point.error(HISTORIES, "there are two histories of the volume; keep one")
    volume = "volume" if OLD_HISTORY in point.content else "quantity"
    history.check_keys(("type", "time", volume, "values"), not_simulated=("uncertainty",))
    if path := _values_file(history, folder):
        lines = (line.partition("#")[0] for line in read_text(path, MOST_MEGABYTES).splitlines())
        rows = [line.split(",") for line in lines if line.strip(", \t")]
    else:
        rows = history.items("values")
    times, volumes = _column(history, "time", rows), _column(history, volume, rows)
    unit = history.entry("time").text("units")
    try:
        return volume_history([to_si(time, unit, "s") for time in times], volumes, is_compression)
    except ValueError as error:
        raise point.error(OLD_HISTORY if volume == "volume" else HISTORIES, error) from None


def _stated_state(point: ChemkedEntry) -> dict[str, Quantity]:
    """Whichever of the compressed `temperature` and `pressure` a data point states."""
    machine = point
    if RCM_DATA in point.content:
        (nested := point.entry(RCM_DATA)).check_keys(OF_COMPRESSION)
        machine = ChemkedEntry(point.content | nested.content, nested.location)
    stated = [key for key in TOLERANCES if f"compressed-{key}" in machine.content]
    return {key: machine.positive(f"compressed-{key}", SI[key]) for key in stated}


def check_compressed_state(point: ChemkedEntry, compressed: tuple[float, float]) -> None:
    """Raise a `NotSimulatedError` if a point states a compressed state far from its history's."""
    computed = dict(zip(TOLERANCES, compressed, strict=True))
    for key, (stated, _) in _stated_state(point).items():
        if abs(computed[key] / stated - 1) > TOLERANCES[key]:
            raise NotSimulatedError(
                f"the compressed-{key} is {stated:.4g} {SI[key]}, but the volume history gives"
                f" {computed[key]:.4g} {SI[key]}; check the history and the state before it"
            )


def state_without_history(point: ChemkedEntry) -> tuple[Quantity, Quantity]:
    """The compressed temperature and pressure of a machine's point that has no volume history.

    They are its own `temperature` and `pressure` unless it states the compressed ones too.
    """
    own = {key: point.positive(key, SI[key]) for key in TOLERANCES}
    stated = _stated_state(point)
    if own["temperature"].value <= HOTTEST_CHARGE_K and len(stated) < len(own):
        advice = "give its volume history, or both compressed-temperature and compressed-pressure"
        raise point.error("temperature", f"is that before the compression; {advice}")
    state = own | stated
    return state["temperature"], state["pressure"]
