"""A ChemKED file (Weber and Niemeyer, 2018), which holds one series of one paper."""

import re
from pathlib import Path
from typing import Any

import yaml
from scipy.constants import R

from datafree.kinetics.keys import Apparatus, VolumeHistory
from datafree.kinetics.measurements.chemked_compression import (
    check_compressed_state,
    history_files_of,
    read_history,
    state_without_history,
)
from datafree.kinetics.measurements.chemked_keys import (
    COMMON,
    DELAY,
    DESCRIPTIVE,
    FIRST_STAGE,
    HISTORIES,
    OF_APPARATUS,
    OF_COMPRESSION,
    OF_FILE,
    OF_FLOW_REACTORS,
    OF_SPECIES,
    OPTIONAL,
    RCM_DATA,
    REQUIRED,
    RISE,
    SI,
    SPEED,
    ChemkedEntry,
    Quantity,
)
from datafree.kinetics.measurements.compression_checks import check_duration, checked_compression
from datafree.kinetics.measurements.file_entry import FileEntry
from datafree.kinetics.measurements.series import (
    ConditionErrors,
    LeftOut,
    Measurements,
    Point,
    Series,
)
from datafree.kinetics.measurements.translation import (
    NotSimulatedError,
    Translator,
    check_temperature,
)
from datafree.study.documents import as_list, check
from datafree.study.text import SPACES, read_text
from datafree.study.yaml_files import MOST_MEGABYTES, read_yaml

MEASURED = {"ignition delay": DELAY, "laminar burning velocity measurement": SPEED}
CRITERIA = {
    "d/dt max": "steepest",
    "d/dt max extrapolated": "onset",
    "1/2 max": "half_peak",
    "max": "peak",
}
WHOLES = {"mole fraction": 1, "mass fraction": 1, "mole percent": 100, "mass percent": 100}
# The volume in m³ that each kind of concentration refers to.
VOLUMES = {"mol/cm3": 1e-6, "mol/L": 1e-3, "mol/dm3": 1e-3, "mol/m3": 1.0}
# Traces that only record the ignition. The others drive the gas.
RECORDED = "light emission", "OH emission", "absorption"
MACHINE = "rapid compression machine"


def _measured(file: ChemkedEntry) -> str:
    """The key under which a ChemKED file's points hold their ignition delay or flame speed.

    Raises a `NotSimulatedError` for another experiment, or an apparatus that is not simulated.
    """
    if not (measured := MEASURED.get(kind := file.text("experiment-type").lower())):
        raise NotSimulatedError(f"only delays and flame speeds are simulated, and this is a {kind}")
    apparatus = file.entry("apparatus")
    apparatus.check_keys(OF_APPARATUS)
    kind = apparatus.text("kind").lower()
    modes = [str(mode).lower() for mode in as_list(apparatus.content.get("mode") or [])]
    if measured == DELAY:
        simulated = "shock tube", "reflected shock", MACHINE
        others = [each for each in (kind, *modes) if each not in simulated]
    else:
        # A laminar burning velocity is that of a plane flame, whichever burner it came from.
        others = [mode for mode in modes if re.match("turbulent|stretched", mode)]
    if others:
        raise NotSimulatedError(f"the apparatus {others[0]!r} is not simulated")
    return measured


def _check_traces(point: ChemkedEntry, is_compression: bool) -> None:
    """Raise a `NotSimulatedError` if a point without a volume history has another imposed one."""
    histories = point.entries(HISTORIES) if HISTORIES in point.content else []
    driving = {history.text("type") for history in histories}.difference(RECORDED)
    if RISE in point.content or is_compression:
        driving.discard("pressure")  # The rise sums that trace up, or the user has waived it.
    if driving:
        raise NotSimulatedError(f"a history of the {min(driving)} is not simulated")


def _check_identity(species: ChemkedEntry, translator: Translator) -> None:
    """Check that a species in a ChemKED file is the same as the mechanism's species of that name.

    One name may stand for different species in the two. Raises a `NotSimulatedError` if the atoms
    in the file's chemical identifier (InChI) differ from the mechanism's.
    """
    given = species.text("species-name")
    formula = re.match(
        r"(?:InChI=)?1S?/((?:[A-Z][a-z]?\d*)+)(/|$)", str(species.content.get("InChI"))
    )
    if formula and given not in translator.renamed:
        atoms = re.findall(r"([A-Z][a-z]?)(\d*)", formula[1])
        name = translator.species(given)
        if {element: int(count or 1) for element, count in atoms} != translator.atoms[name]:
            raise NotSimulatedError(
                f"{given} is {formula[1]} by its InChI, and the mechanism's {name} is not;"
                " give the mechanism's name for it under `species`"
            )


def _mixture(
    point: ChemkedEntry, moles_per_m3: float, translator: Translator
) -> dict[str, Quantity]:
    """Read a data point's composition as mole fractions with their sds, by the mechanism's names.

    `moles_per_m3` is the gas's total concentration, to which concentrations must add up.
    """
    composition = point.entry("composition")
    composition.check_keys(("kind", "species"))
    wholes = WHOLES | {kind: moles_per_m3 * volume for kind, volume in VOLUMES.items()}
    if (kind := composition.text("kind")) not in wholes:
        raise composition.error("kind", f"is one of {', '.join(wholes)}, not {kind!r}")
    listed = composition.entries("species")
    amounts = {}
    for species in listed:
        species.check_keys(OF_SPECIES)
        if (given := species.text("species-name")) in amounts:
            raise composition.error("species", f"{given} is listed twice")
        amounts[given] = species.quantity("amount")
    values = {given: amount.value for given, amount in amounts.items()}
    if abs((total := sum(values.values())) / wholes[kind] - 1) > 0.02:
        raise composition.error("species", f"the amounts add up to {total:g}, not {wholes[kind]:g}")

    fractions = translator.mixture(values, by_mass=kind.startswith("mass"))
    mixture = {}
    for species, (given, (value, sd)) in zip(listed, amounts.items(), strict=True):
        if value or sd:
            _check_identity(species, translator)
            fraction = fractions.get(name := translator.species(given), 0.0)
            mixture[name] = Quantity(fraction, sd * fraction / value if value else sd / total)
    return mixture


def _apparatus(
    point: ChemkedEntry,
    measured: str,
    rise: Quantity,
    reactor: VolumeHistory | str,
    translator: Translator,
) -> Apparatus:
    """The flame, or the reactor and ignition criterion, to simulate for a ChemKED data point.

    `rise` is a shock tube's rate of pressure rise.
    """
    if measured == SPEED:
        if rise.value or rise.sd:
            raise NotSimulatedError("a flame under a pressure rise is not simulated")
        return Apparatus(observable="flame_speed")
    ignition = point.entry("ignition-type")
    kind, target = ignition.text("type"), ignition.text("target")
    if kind not in CRITERIA:
        raise NotSimulatedError(
            f"ignition at {kind!r} is not simulated, only at {', '.join(CRITERIA)}"
        )
    ignition.check_keys(("type", "target"), not_simulated=("amount",))
    keys = {"ignition": translator.ignition(CRITERIA[kind], target), "pressure_rise": rise.value}
    if isinstance(reactor, str):
        return check(Apparatus, keys | {"reactor": reactor}, point.location)
    if rise.value or rise.sd:
        raise NotSimulatedError("a volume history and a pressure-rise are both given; keep one")
    return check(Apparatus, keys | {"volume_history": reactor}, point.location)


def _point(
    point: ChemkedEntry,
    where: str,
    file: ChemkedEntry,
    reactor: str | None,
    translator: Translator,
) -> Point:
    """Read one data point of a ChemKED `file`: its conditions, its value, and their errors.

    `reactor` is the user's choice for a point that has no volume history.
    """
    measured = _measured(file)
    point.check_keys((*REQUIRED[measured], *OPTIONAL[measured], *DESCRIPTIVE), OF_FLOW_REACTORS)
    temperature, pressure, value = (
        point.positive(key, SI[key]) for key in ("temperature", "pressure", measured)
    )
    try:
        check_temperature(temperature.value)
    except ValueError as error:
        raise point.error("temperature", error) from None
    rise = point.quantity(RISE, SI[RISE]) if RISE in point.content else Quantity(0.0, 0.0)
    is_machine = file.entry("apparatus").text("kind").lower() == MACHINE and measured == DELAY
    is_compression = is_machine or not point.content.keys().isdisjoint((RCM_DATA, *OF_COMPRESSION))
    history = read_history(point, Path(file.location).parent, is_compression)
    if is_compression and not (history or reactor):
        raise NotSimulatedError(
            "a rapid compression needs a volume history, as its heat loss is unknown; the entry"
            " {file: …, reactor: constant_volume} simulates it from the compressed state"
        )
    if not history:
        _check_traces(point, is_compression)
    mixture = _mixture(point, pressure.value / (R * temperature.value), translator)
    if is_compression and not history:
        temperature, pressure = state_without_history(point)
    reactor = reactor or "constant_volume"
    read = Point(
        where=where,
        temperature_k=temperature.value,
        pressure_pa=pressure.value,
        value=value.value,
        error=value.sd / value.value,
        mixture={name: each.value for name, each in mixture.items() if each.value},
        apparatus=_apparatus(point, measured, rise, history or reactor, translator),
        condition_errors=ConditionErrors(
            temperature_k=temperature.sd,
            pressure_pa=pressure.sd,
            pressure_rise=rise.sd,
            mixture={name: each.sd for name, each in mixture.items() if each.sd},
        ),
    )
    if history and is_compression:
        read.compressed = checked_compression(read, translator.gas)
        check_compressed_state(point, read.compressed)
    elif history:
        check_duration(read, history)
    elif is_compression:
        read.compressed = temperature.value, pressure.value
    return read


class _CommonProperties:
    """A ChemKED file's `common-properties`: the values and errors that its data points share.

    ChemKED keeps values here for points to refer to, and one reaches no other point. A mapping of
    errors without a value is of that quantity in every point that gives it none. Those are the
    `errors`, and the rest are `values`. The `unreferred` ones are repeated by no data point.
    """

    def __init__(self, file: ChemkedEntry, points: list[ChemkedEntry]) -> None:
        common = ChemkedEntry(file.content.get(COMMON) or {}, f"{file.location}: {COMMON}").content
        self.errors = {
            key: value
            for key, value in common.items()
            if key in SI and value and all(isinstance(item, dict) for item in as_list(value))
        }
        self.values = {key: value for key, value in common.items() if key not in self.errors}
        # An alias is read as the very object that its anchor names.
        referred = {id(value) for point in points for value in point.content.values()}
        self.unreferred = {
            key: value
            for key, value in self.values.items()
            if id(value) not in referred
            and key not in DESCRIPTIVE
            and all(point.content.get(key) != value for point in points)
        }

    def completed(self, own: dict[str, Any], measured: str) -> dict[str, Any]:
        """A ChemKED data point's `own` keys, with the gaps filled from the file's common ones.

        A point that lacks a required key is taken to use the common properties as defaults. It gets
        that key, and those to which no point refers. A value without an uncertainty gets the common
        uncertainty of its quantity, if there is one.
        """
        lacking = self.values.keys() & set(REQUIRED[measured]) - own.keys()
        defaults = {key: self.values[key] for key in lacking}
        keys = self.unreferred | defaults | own if lacking else dict(own)
        for key, errors in self.errors.items():
            if key in keys and len(items := as_list(keys[key])) == 1:
                keys[key] = items + as_list(errors)
        return keys


def _paper(file: ChemkedEntry) -> str:
    """A label for the file's paper from its first author and year, such as `Di Sante 2012`.

    The name may be written `R. Di Sante`, `Raffaella Di Sante` or `Di Sante, R.`.
    """
    reference = file.entry("reference")
    name = reference.entries("authors")[0].text("name")
    surname = name.split(",")[0] if "," in name else re.sub(r"^(.*\.\s*(?=\w)|\S+\s+)", "", name)
    return f"{surname} {reference.text('year')}"


def _lines(path: Path) -> list[int]:
    """The number of the line on which each of a ChemKED file's data points starts."""
    text = read_text(path, MOST_MEGABYTES).translate(SPACES)
    documents = yaml.compose_all(text, yaml.CBaseLoader)
    mappings = (each for each in documents if isinstance(each, yaml.MappingNode))
    pairs = (pair for mapping in mappings for pair in mapping.value)
    listed = (node.value for key, node in pairs if key.value == "datapoints")
    return [node.start_mark.line + 1 for node in next(listed, [])]


def history_files(path: Path) -> list[Path]:
    """The files of volume histories that a ChemKED file names."""
    if "filename" not in read_text(path, MOST_MEGABYTES):
        return []
    file = ChemkedEntry(read_yaml(path), str(path))
    holders = [
        each
        for key in (COMMON, "datapoints")
        if file.content.get(key)
        for each in file.entries(key)
    ]
    return [found for each in holders for found in history_files_of(each, path.parent)]


def read_chemked(path: Path, label: str, entry: FileEntry, translator: Translator) -> Measurements:
    """Read a ChemKED file as one series, and list the points that cannot be simulated.

    `label` names the file in the results.
    """
    file = ChemkedEntry(read_yaml(path), str(path))
    lines = []
    if isinstance(file.content.get("datapoints"), list):
        lines = _lines(path)
    if not lines:
        advice = f"a ChemKED file has a list here; for a correlation, write {{study: {label}, …}}"
        raise file.error("datapoints", advice)
    file.check_keys(OF_FILE)
    source = entry.source or _paper(file)
    listed = file.entries("datapoints")
    common = _CommonProperties(file, listed)
    points, left_out = [], []
    units = {}
    unused = set(common.unreferred)

    def leave_out(location: str, reason: object) -> None:
        """Record that a part of the ChemKED file is not used, and why, to tell the user."""
        left_out.append(LeftOut(where=f"{label}: {location}", source=source, reason=str(reason)))

    for line, own in zip(lines, listed, strict=True):
        if FIRST_STAGE in own.content:
            reason = "a first-stage delay is not simulated; only the whole delay can be used"
            leave_out(f"line {line}, first stage", reason)
        try:
            measured = _measured(file)
            point = ChemkedEntry(common.completed(own.content, measured), f"{path}: line {line}")
            unused -= point.content.keys()
            points.append(_point(point, f"{label}: line {line}", file, entry.reactor, translator))
        except NotSimulatedError as error:
            leave_out(f"line {line}", error)
        else:
            units["unit"] = point.number_and_unit(measured)[1]
            units["pressure_unit"] = point.number_and_unit("pressure")[1]
    if not points:
        return Measurements([], left_out)
    for key in sorted(unused):
        reason = f"the common {key} is not used, since no data point refers to it by an alias"
        leave_out(COMMON, reason)
    keys = {"source": source, "name": path.stem, "points": points}
    return Measurements([Series.model_validate(keys | units)], left_out)
