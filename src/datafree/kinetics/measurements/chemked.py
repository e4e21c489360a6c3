"""A ChemKED file (Weber and Niemeyer, 2018), which holds one series of one paper."""

import re
from pathlib import Path
from typing import Any

import yaml

from datafree.kinetics.keys import Apparatus
from datafree.kinetics.measurements.series import LeftOut, Measurements, Point, Series
from datafree.kinetics.measurements.translation import (
    COMPRESSED,
    NotSimulatedError,
    Translator,
    check_temperature,
    to_si,
)
from datafree.study.documents import as_list, read_yaml
from datafree.study.printed import Printed
from datafree.study.text import SPACES, read_text
from datafree.study.yaml_files import MOST_MEGABYTES
from datafree.support.errors import InputError

DELAY, SPEED, FIRST_STAGE = (
    "ignition-delay",
    "laminar-burning-velocity",
    "first-stage-ignition-delay",
)
SI = {"temperature": "K", "pressure": "Pa", "pressure-rise": "1/s", DELAY: "s", SPEED: "m/s"}
MEASURED = {"ignition delay": DELAY, "laminar burning velocity measurement": SPEED}
CRITERIA = {
    "d/dt max": "steepest",
    "d/dt max extrapolated": "onset",
    "1/2 max": "half_peak",
    "max": "peak",
}
WHOLES = {"mole fraction": 1, "mass fraction": 1, "mole percent": 100, "mass percent": 100}


class _Entry:
    """A mapping in the file, whose errors say where it is."""

    def __init__(self, content: Any, place: str) -> None:
        if not isinstance(content, dict):
            raise InputError(f"{place}: expected keys with values")
        self.content, self.place = content, place

    def error(self, key: str, cause: object) -> InputError:
        return InputError(f"{self.place}: {key}: {cause}")

    def items(self, key: str) -> list[Any]:
        if not self.content.get(key):
            raise self.error(key, "is missing")
        return list(as_list(self.content[key]))

    def entries(self, key: str) -> list["_Entry"]:
        return [_Entry(item, f"{self.place}: {key}") for item in self.items(key)]

    def text(self, key: str) -> str:
        return str(self.items(key)[0]).strip()

    def unit(self, key: str) -> str:
        return self.text(key).partition(" ")[2].strip()

    def number(self, key: str, si: str = "") -> float:
        """With `si`, a quantity such as `1.2 atm`, in that unit."""
        try:
            number = Printed.parse(self.text(key).partition(" ")[0]).value
            number = to_si(number, self.unit(key), si) if si else number
            if number < 0 or (number == 0 and key in ("pressure", DELAY, SPEED)):
                raise ValueError(f"must be positive, not {self.text(key)}")
            return check_temperature(number) if key == "temperature" else number
        except InputError:
            raise
        except ValueError as error:
            raise self.error(key, error) from None


def _relative_error(point: _Entry, measured: str) -> float:
    """The format does not say what an uncertainty covers. It is taken as one sd."""
    stated = _Entry([*point.items(measured), {}][1], f"{point.place}: {measured}")
    keys = {"uncertainty", "lower-uncertainty", "upper-uncertainty"}.intersection(stated.content)
    if not keys:
        return 0.0
    kind, si = stated.text("uncertainty-type"), SI[measured]
    if kind not in ("relative", "absolute"):
        raise stated.error("uncertainty-type", f"is relative or absolute, not {kind!r}")
    if kind == "relative":
        return sum(stated.number(key) for key in keys) / len(keys)
    return sum(stated.number(key, si) for key in keys) / len(keys) / point.number(measured, si)


def _mixture(point: _Entry, translator: Translator) -> dict[str, float]:
    composition = point.entries("composition")[0]
    kind, species = composition.text("kind"), composition.entries("species")
    if kind not in WHOLES:
        raise composition.error("kind", f"is one of {', '.join(WHOLES)}, not {kind!r}")
    amounts = {each.text("species-name"): each.number("amount") for each in species}
    if abs((total := sum(amounts.values())) / WHOLES[kind] - 1) > 0.02:
        raise composition.error("species", f"the amounts add up to {total:g}, not {WHOLES[kind]}")
    return translator.mixture(amounts, by_mass=kind.startswith("mass"))


def _apparatus(point: _Entry, measured: str, translator: Translator) -> Apparatus:
    if measured == SPEED:
        return Apparatus(observable="flame_speed")
    ignition = point.entries("ignition-type")[0]
    kind, target = ignition.text("type"), ignition.text("target")
    if kind not in CRITERIA:
        raise NotSimulatedError(
            f"ignition at {kind!r} is not simulated, only at {', '.join(CRITERIA)}"
        )
    keys = {"reactor": "constant_volume", "ignition": translator.ignition(CRITERIA[kind], target)}
    rise = point.number("pressure-rise", "1/s") if "pressure-rise" in point.content else 0.0
    return Apparatus.model_validate(keys | {"pressure_rise": rise})


def _point(point: _Entry, where: str, file: _Entry, translator: Translator) -> Point:
    if not (measured := MEASURED.get(kind := file.text("experiment-type").lower())):
        raise NotSimulatedError(f"only delays and flame speeds are simulated, and this is a {kind}")
    histories = point.entries("time-histories") if "time-histories" in point.content else []
    if (
        file.entries("apparatus")[0].text("kind") == "rapid compression machine"
        or "volume-history" in point.content
        or any(history.text("type") == "volume" for history in histories)
    ):
        raise NotSimulatedError(COMPRESSED)
    return Point(
        where=where,
        temperature_k=point.number("temperature", "K"),
        pressure_pa=point.number("pressure", "Pa"),
        value=point.number(measured, SI[measured]),
        error=_relative_error(point, measured),
        mixture=_mixture(point, translator),
        apparatus=_apparatus(point, measured, translator),
    )


def _paper(file: _Entry) -> str:
    """Such as `Di Sante 2012`, from `R. Di Sante`, `Raffaella Di Sante` or `Di Sante, R.`."""
    reference = file.entries("reference")[0]
    name = reference.entries("authors")[0].text("name")
    surname = name.split(",")[0] if "," in name else re.sub(r"^(.*\.\s*(?=\w)|\S+\s+)", "", name)
    return f"{surname} {reference.text('year')}"


def _lines(path: Path) -> list[int]:
    """On which each of the data points starts."""
    root = yaml.compose(read_text(path, MOST_MEGABYTES).translate(SPACES), yaml.CBaseLoader)
    listed = (node.value for key, node in root.value if key.value == "datapoints")
    return [node.start_mark.line + 1 for node in next(listed, [])]


def read_chemked(path: Path, label: str, translator: Translator) -> Measurements:
    """`label` names the file in the results."""
    file = _Entry(read_yaml(path), str(path))
    if not isinstance(file.content.get("datapoints"), list):
        advice = f"a ChemKED file has a list here; for a correlation, write {{study: {label}, …}}"
        raise file.error("datapoints", advice)
    common = _Entry(file.content.get("common-properties") or {}, f"{path}: common-properties")
    source, points, left_out = _paper(file), [], []
    for line, own in zip(_lines(path), file.entries("datapoints"), strict=False):
        entry = _Entry(common.content | own.content, f"{path}: line {line}")
        where = f"{label}: line {line}"
        if FIRST_STAGE in entry.content:
            reason = "a first-stage delay is not simulated; only the whole delay can be used"
            left_out.append(LeftOut(where=f"{where}, first stage", source=source, reason=reason))
        try:
            points.append(_point(entry, where, file, translator))
        except NotSimulatedError as error:
            left_out.append(LeftOut(where=where, source=source, reason=str(error)))
        else:
            unit = entry.unit(SPEED if points[-1].apparatus.observable else DELAY)
            units = {"unit": unit, "pressure_unit": entry.unit("pressure")}
    if not points:
        return Measurements([], left_out)
    keys = {"source": source, "name": path.stem, "points": points}
    return Measurements([Series.model_validate(keys | units)], left_out)
