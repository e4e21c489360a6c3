"""A table of measured delays, flame speeds or mole fractions, or of candidates for them."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from datafree.kinetics.keys import Apparatus, VolumeHistory
from datafree.kinetics.measurements.compression_checks import checked_compression
from datafree.kinetics.measurements.file_entry import FileEntry
from datafree.kinetics.measurements.series import LeftOut, Measurements, Point, Series
from datafree.kinetics.measurements.table_columns import (
    SI,
    fraction_unit,
    inverse_temperatures,
    is_filled,
    mole_fraction,
    open_table,
    quantity,
    stated_errors,
    temperature,
)
from datafree.kinetics.measurements.table_mixtures import FRACTION_OF, read_mixture, species_columns
from datafree.kinetics.measurements.translation import NotSimulatedError, Translator
from datafree.kinetics.measurements.volume_history import read_volume_history
from datafree.study.documents import check
from datafree.study.tables import Row, Table
from datafree.study.tables.headers import quoted
from datafree.support.errors import InputError
from datafree.support.files import user_path

COMPRESSION_MACHINE = "rcm", "rapid_compression", "rapid_compression_machine"
STIRRED = "stirred", "jsr", "psr", "jet_stirred", "jet_stirred_reactor"


class Measurand(NamedTuple):
    """What a row measures: the column that holds the value, and the species of a mole fraction."""

    column: str
    species: str = ""


def _word(text: str) -> str:
    """Respell a cell such as `Constant volume` as a key, which is empty for a dash."""
    return re.sub(r"[\s-]+", "_", text.strip("-–— ").lower())


def _history_file(row: Row) -> Path:
    return row.table.path.parent / user_path(row.text("volume_history"))


def history_files(path: Path) -> list[Path]:
    """The files of volume histories that a table's rows name."""
    return [_history_file(row) for row in open_table(path).rows if is_filled(row, "volume_history")]


def _mole_fraction_of_species(row: Row) -> Measurand:
    if not is_filled(row, "species"):
        raise row.error("species", "is empty; name the species whose mole fraction is measured")
    return Measurand("mole_fraction", row.text("species"))


def _candidate(row: Row) -> Measurand:
    """What a row without a value would measure, by its `observable`, `ignition` or `species`."""
    marks = {"ignition": "ignition_delay", "species": "mole_fraction"}
    kinds = [kind for column, kind in marks.items() if is_filled(row, column)]
    if stated := _word(row.text("observable")):
        kinds = [stated]
    elif not kinds and row.table.has("flame_speed"):
        kinds = ["flame_speed"]
    match kinds:
        case ["ignition_delay"]:
            return Measurand("delay")
        case ["flame_speed"]:
            return Measurand("flame_speed")
        case ["mole_fraction"]:
            return _mole_fraction_of_species(row)
    raise row.error(
        "observable",
        "say what would be measured: ignition_delay with an `ignition`, mole_fraction with a"
        " `species`, or flame_speed",
    )


def _series_name(given: str, point: Point) -> str:
    """The name of a point's series: the `given` one, or else its mixture and what is observed.

    Each measured species is a series of its own, and is in the name.
    """
    mixture = ", ".join(f"{100 * x:.4g}% {name}" for name, x in sorted(point.mixture.items()))
    if point.species:
        return f"{given or mixture}; {point.species}"
    return given or f"{mixture}; {point.apparatus.ignition or 'flame speed'}"


def _first_spelling(name: str, seen: dict[str, str]) -> str:
    """The spelling in which a source's or a series' name first appeared in a table.

    Case, spacing and a final full stop are ignored, so that `Pang 2009` and `PANG 2009.` are one
    paper, with one systematic error. A new name is added to `seen`.
    """
    words = unicodedata.normalize("NFKC", name).casefold().rstrip(".").split()
    return seen.setdefault(" ".join(words), name)


class TableReader:
    """A reader of a table's rows as points, whose blanks the table's `entry` fills.

    A table of candidates is read without `has_values`.
    """

    def __init__(
        self, table: Table, entry: FileEntry, translator: Translator, has_values: bool = True
    ) -> None:
        table.require("pressure")
        self.table = table
        self.entry = entry
        self.translator = translator
        self.has_values = has_values
        self.read_history = cache(read_volume_history)
        self.inverses = inverse_temperatures(table)
        columns = species_columns(table, translator)
        self.measured_columns = self._measured_columns(columns) if has_values else {}
        self.mixture_columns = {
            title: name for title, name in columns.items() if title not in self.measured_columns
        }

    def _measured_columns(self, of_species: dict[str, str]) -> dict[str, str]:
        """The headers like `X_CO` that hold measured mole fractions, each with its species.

        They are such only where other columns give the mixture, and none gives another value.
        """
        has = self.table.has
        has_delays = has("delay") or (has("tau") and has("ignition"))
        if has_delays or has("flame_speed") or (has("species") and has("mole_fraction")):
            return {}
        columns = {title: name for title, name in of_species.items() if FRACTION_OF.match(title)}
        if columns and (has("mixture") or has("oxidiser")):
            return columns
        raise InputError(
            f"{self.table.path}: no column of measured values; give 'delay' and 'ignition',"
            " 'flame_speed', 'species' and 'mole_fraction', or a column like 'X_CO' for each"
            f" measured species beside a 'mixture'. It has {quoted(self.table.header)}"
        )

    def _observed(self, row: Row) -> list[Measurand]:
        """What a row measures: one thing, unless each measured species has a column."""
        if not self.has_values:
            return [_candidate(row)]
        if columns := self.measured_columns:
            return [Measurand(*each) for each in columns.items() if is_filled(row, each[0])]
        found = [Measurand(name) for name in ("delay", "flame_speed") if is_filled(row, name)]
        if self.table.has("species") and is_filled(row, "mole_fraction"):
            found.append(_mole_fraction_of_species(row))
        if not found and is_filled(row, "tau") and is_filled(row, "ignition"):
            found.append(Measurand("tau"))
        if len(found) != 1:
            name = next(filter(self.table.has, ("delay", "flame_speed", "mole_fraction", "tau")))
            raise row.error(name, "a row needs one value: a delay, flame speed or mole fraction")
        return found

    def _history(self, row: Row) -> VolumeHistory:
        """The volume history that a row names. Rows that name one file share it."""
        if not (path := _history_file(row)).is_file():
            raise row.error("volume_history", f"there is no file {path}")
        return self.read_history(path.resolve())

    def _reactor(self, row: Row, is_species: bool) -> dict[str, Any]:
        """The keys of an `Apparatus` that say what a row's reactor is."""
        reactor = _word(row.text("reactor"))
        keys: dict[str, Any] = {}
        if is_filled(row, "pressure_rise"):
            keys["pressure_rise"] = quantity(row, "pressure_rise")
        if is_species and is_filled(row, "residence_time"):
            keys["residence_time"] = quantity(row, "residence_time")
            reactor = reactor or "stirred"
        if is_filled(row, "volume_history"):
            keys["volume_history"] = self._history(row)
            if reactor in ("", "constant_volume", *COMPRESSION_MACHINE):
                return keys
        if reactor in COMPRESSION_MACHINE:
            raise NotSimulatedError(
                "a rapid compression needs a volume_history, as its heat loss is unknown; the"
                " reactor constant_volume simulates it from the compressed state, without that loss"
            )
        reactor = "stirred" if reactor in STIRRED else reactor
        keys["reactor"] = reactor or self.entry.reactor or "constant_volume"
        if keys["reactor"] == "stirred" and is_filled(row, "tau"):
            keys.setdefault("residence_time", quantity(row, "tau"))
        return keys

    def _times(self, row: Row, is_stirred: bool) -> list[float]:
        """The time at which a row's species is measured, as a list. A steady state has none."""
        if is_filled(row, "time"):
            if not (time_s := quantity(row, "time")):
                raise NotSimulatedError("at time 0 a mole fraction is only that of the mixture")
            return [time_s]
        if not is_stirred:
            advice = "give a time in a shock tube, or the residence_time of a stirred reactor"
            blamed = next((x for x in ("tau", "residence_time") if is_filled(row, x)), "time")
            raise row.error(blamed, f"is unclear; {advice}")
        return []

    def _ignition(self, row: Row) -> str | dict[str, str | float]:
        """A row's criterion of ignition, as the key `ignition` takes it."""
        self.table.require("ignition")
        criterion, _, of = row.text("ignition").strip("{} ").partition(":")
        if _word(criterion) != "steepest_temperature" and not of.strip():
            raise row.error("ignition", f"{row.text('ignition')!r} is not like 'peak: OH'")
        return self.translator.ignition(_word(criterion), of.strip()) if of else _word(criterion)

    def _apparatus(self, row: Row, observed: Measurand) -> Apparatus:
        """The flame, or the reactor and what is observed in it, that a row's cells describe."""
        keys: dict[str, Any]
        if observed.column == "flame_speed":
            keys = {"observable": "flame_speed", "transport": _word(row.text("transport"))}
        elif observed.species:
            keys = self._reactor(row, is_species=True)
            times = self._times(row, is_stirred=keys.get("reactor") == "stirred")
            species = self.translator.species(observed.species, "is measured")
            keys["observable"] = {"species": species, "times": times}
        else:
            keys = {"ignition": self._ignition(row)} | self._reactor(row, is_species=False)
        return check(Apparatus, keys, f"{self.table.path}: row {row.line}")

    def _point(self, row: Row, observed: Measurand, where: str) -> Point:
        """Read one measurement of a row as a point.

        The numbers come first, so that a slip shows even in a row that is left out.
        """
        temperature_k, pressure_pa = temperature(row, self.inverses), quantity(row, "pressure")
        read_value = mole_fraction if observed.species else quantity
        value = read_value(row, observed.column) if self.has_values else math.nan
        error, absolute_error = stated_errors(row, observed.column)
        if self.has_values and not observed.species:
            error, absolute_error = error + absolute_error / value, 0.0
        point = Point(
            where=where,
            temperature_k=temperature_k,
            pressure_pa=pressure_pa,
            mixture=read_mixture(row, self.mixture_columns, self.translator),
            apparatus=self._apparatus(row, observed),
            value=value,
            error=error,
            absolute_error=absolute_error,
        )
        if point.apparatus.volume_history:
            point.compressed = checked_compression(point, self.translator.gas)
        return point

    def _unit(self, observed: Measurand) -> str:
        """The unit of the values in a column. Candidates need none, and then have the SI unit."""
        unit = self.table.unit(observed.column)
        if observed.species:
            return fraction_unit(self.table, observed.column, unit)
        return unit or SI[observed.column]

    def read(self, label: str) -> Measurements:
        """Read the table into series, and list the rows that cannot be simulated.

        `label` names the file in the results.
        """
        series: dict[tuple[str, str], Series] = {}
        spellings: dict[str, str] = {}
        left_out = []
        rows = ((row, observed) for row in self.table.rows for observed in self._observed(row))
        for row, observed in rows:
            source = _first_spelling(row.text("source") or self.entry.source or "", spellings)
            if self.has_values and not source:
                advice = f"name the paper in every row, or list {{file: {label}, source: …}}"
                raise row.error("source", f"is missing; {advice}")
            where = f"{label}: row {row.line}"
            if self.measured_columns:
                where += f", {observed.species}"
            try:
                point = self._point(row, observed, where)
            except NotSimulatedError as error:
                left_out.append(LeftOut(where=where, source=source, reason=str(error)))
                continue
            name = _series_name(_first_spelling(row.text("series"), spellings), point)
            units = {"unit": self._unit(observed), "pressure_unit": self.table.unit("pressure")}
            if (source, name) not in series:
                keys = {"source": source, "name": name, "points": []}
                series[source, name] = Series.model_validate(keys | units)
            if series[source, name].unit != units["unit"]:
                raise row.error("series", f"{name!r} has two kinds of value; give each its own")
            series[source, name].points.append(point)
        return Measurements(list(series.values()), left_out)
