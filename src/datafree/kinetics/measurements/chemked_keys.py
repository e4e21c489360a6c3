"""The keys of a ChemKED file, as PyKED's schema has them, and how one of their values is read.

Every key is read, only describes the data, or describes an experiment that is not simulated. Any
other is refused, since it may bear on the result.
"""

import difflib
from collections.abc import Collection
from typing import Any, NamedTuple

from datafree.kinetics.measurements.translation import NotSimulatedError
from datafree.kinetics.units import number_and_unit, to_si
from datafree.study.documents import as_list
from datafree.support.errors import InputError

DELAY, SPEED = "ignition-delay", "laminar-burning-velocity"
FIRST_STAGE, RISE, COMMON = "first-stage-ignition-delay", "pressure-rise", "common-properties"
HISTORIES, OLD_HISTORY, RCM_DATA = "time-histories", "volume-history", "rcm-data"
SI = {"temperature": "K", "pressure": "Pa", RISE: "1/s", DELAY: "s", SPEED: "m/s"}

OF_FILE = (
    *("experiment-type", "apparatus", "reference", COMMON, "datapoints"),
    *("file-author", "file-authors", "file-version", "chemked-version", "comments", "file-doi"),
    *("respecth-version", "first-publication-date", "last-modification-date"),
)
OF_APPARATUS = "kind", "mode", "institution", "facility"
OF_SPECIES = "species-name", "amount", "InChI", "SMILES", "atomic-composition", "thermo"
REQUIRED = {
    DELAY: ("temperature", "pressure", "composition", DELAY, "ignition-type"),
    SPEED: ("temperature", "pressure", "composition", SPEED),
}
# These are under `rcm-data`, or in older files in the data point itself.
OF_COMPRESSION = (
    *("compressed-temperature", "compressed-pressure"),
    *("compression-time", "stroke", "clearance", "compression-ratio"),
)
OPTIONAL = {
    DELAY: (RISE, FIRST_STAGE, HISTORIES, OLD_HISTORY, RCM_DATA, *OF_COMPRESSION),
    SPEED: (RISE,),
}
DESCRIPTIVE = "equivalence-ratio", "comments"
OF_FLOW_REACTORS = (
    *("residence-time", "reactor-volume", "reactor-length", "reactor-diameter", "flow-rate"),
    *("environment-temperature", "global-heat-exchange-coefficient", "exchange-area"),
    *("pressure-in-reference-state", "temperature-in-reference-state"),
    "volumetric-flow-in-reference-state",
)

EVALUATED = "evaluated-standard-deviation"
# Each size of an error, with the key that says whether it is relative or absolute.
TYPE_KEYS = dict.fromkeys(
    ("uncertainty", "upper-uncertainty", "lower-uncertainty"), "uncertainty-type"
) | {EVALUATED: f"{EVALUATED}-type"}
OF_ERROR = (
    *TYPE_KEYS,
    *TYPE_KEYS.values(),
    *("uncertainty-sourcetype", f"{EVALUATED}-sourcetype", f"{EVALUATED}-method"),
)


class Quantity(NamedTuple):
    """A value and the sd that the file gives it, both in SI units."""

    value: float
    sd: float


class ChemkedEntry:
    """A mapping in a ChemKED file, with readers of its values whose errors name its `location`."""

    def __init__(self, content: Any, location: str) -> None:
        if not isinstance(content, dict):
            raise InputError(f"{location}: expected keys with values")
        self.content = content
        self.location = location

    def error(self, key: str, cause: object) -> InputError:
        return InputError.at(self.location, key, cause)

    def check_keys(self, known: Collection[str], not_simulated: Collection[str] = ()) -> None:
        """Check that this part of a ChemKED file has only `known` keys, so that none is ignored.

        A key in `not_simulated` is valid but describes what cannot be simulated, and raises a
        `NotSimulatedError`. Any other raises an `InputError`.
        """
        others = [key for key in self.content if key not in known]
        if unknown := [key for key in others if key not in not_simulated]:
            close = difflib.get_close_matches(unknown[0].lower(), known, 1, 0.8)
            advice = f"did you mean {close[0]!r}?" if close else "if it is a note, put # before it"
            raise self.error(unknown[0], f"is not a key of ChemKED here; {advice}")
        if others:
            raise NotSimulatedError(f"the key {others[0]!r} is not simulated")

    def items(self, key: str) -> list[Any]:
        """The value of a required key, as a list even if it is a single item."""
        if not self.content.get(key):
            raise self.error(key, "is missing")
        return list(as_list(self.content[key]))

    def entries(self, key: str) -> list["ChemkedEntry"]:
        """The mappings listed under a required key of a ChemKED file, such as its data points."""
        return [ChemkedEntry(item, f"{self.location}: {key}") for item in self.items(key)]

    def entry(self, key: str) -> "ChemkedEntry":
        """The one mapping under a required key of a ChemKED file. A list of several is refused."""
        if len(found := self.entries(key)) > 1:
            raise self.error(key, f"expected one, not a list of {len(found)}")
        return found[0]

    def text(self, key: str) -> str:
        """The single word or number under a required key, as text."""
        first, *others = self.items(key)
        if others or not isinstance(first, str):
            raise self.error(key, "expected one word or number")
        return first.strip()

    def number_and_unit(self, key: str) -> tuple[float, str]:
        """Split a key's first item, such as `1.2 atm`, into a non-negative number and its unit."""
        try:
            number, unit = number_and_unit(self.items(key)[0])
        except InputError:
            raise
        except ValueError as error:
            raise self.error(key, error) from None
        if number < 0:
            raise self.error(key, f"must not be negative, as {number:g} is")
        return number, unit

    def _in_si(self, key: str, si: str, is_difference: bool = False) -> float:
        """The key's value in the unit `si`, or as a bare number if `si` is empty.

        A difference, such as an error of 5 °C, is converted without the offset of its unit.
        """
        number, unit = self.number_and_unit(key)
        if bool(unit) != bool(si):
            cause = f"needs a unit like {si}" if si else f"is a bare number, without {unit!r}"
            raise self.error(key, cause)
        try:
            zero = to_si(0.0, unit, si) if si and is_difference else 0.0
            return to_si(number, unit, si) - zero if si else number
        except ValueError as error:
            raise self.error(key, error) from None

    def _sd(self, key: str, value: float, si: str) -> float:
        """Read an uncertainty in a ChemKED file as a standard deviation of `value`, in unit `si`.

        The file says whether the number under `key` is absolute or relative.
        """
        self.text(key)  # Refuses a list.
        kind = self.text(TYPE_KEYS[key])
        if kind == "absolute":
            return self._in_si(key, si, is_difference=True)
        if kind != "relative":
            raise self.error(TYPE_KEYS[key], f"is relative or absolute, not {kind!r}")
        number, unit = self.number_and_unit(key)
        if unit in ("%", "percent"):
            return value * number / 100
        if self._in_si(key, "") >= 1:
            raise self.error(key, f"is a fraction; write {number:g} % or {100 * number:g} %")
        return value * number

    def quantity(self, key: str, si: str = "") -> Quantity:
        """Read a quantity in a ChemKED file as its value and standard deviation, in the unit `si`.

        It is written `[value]` or `[value, {its errors}]`, and is a bare number if `si` is empty.
        The format does not say what an uncertainty covers, so it is taken as one sd. If several are
        given the largest counts, as PyKED has it for an upper and a lower one.
        """
        value = self._in_si(key, si)
        errors = self.items(key)[1:]
        if not errors:
            return Quantity(value, 0.0)
        if len(errors) > 1 or not isinstance(errors[0], dict):
            raise self.error(key, "expected one value, and at most one mapping of its errors")
        stated = ChemkedEntry(errors[0], f"{self.location}: {key}")
        stated.check_keys(OF_ERROR)
        if not (sizes := [size for size in TYPE_KEYS if size in stated.content]):
            raise stated.error("uncertainty", "is missing")
        return Quantity(value, max(stated._sd(size, value, si) for size in sizes))

    def positive(self, key: str, si: str) -> Quantity:
        """Read a quantity in the unit `si`, and refuse a value of 0."""
        if not (quantity := self.quantity(key, si)).value:
            raise self.error(key, "must be positive")
        return quantity
