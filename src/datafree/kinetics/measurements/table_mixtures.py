"""The mixture of a table's row: in one cell, as a fuel, an oxidiser and φ, or in many columns."""

import re
from contextlib import suppress

from datafree.kinetics.measurements.table_columns import (
    check_agrees,
    is_filled,
    mole_fraction,
    other_titles,
)
from datafree.kinetics.measurements.translation import AIR, Translator, at_equivalence_ratio
from datafree.study.tables import Row, Table
from datafree.study.tables.delimited import ambiguous_mark
from datafree.study.tables.headers import name_and_unit, quoted
from datafree.support.errors import InputError

# Papers differ on whether an additive such as NO counts towards φ.
PHI_TOLERANCE = 0.15
OXYGEN_DEMAND = {"C": 2.0, "H": 0.5, "S": 2.0, "O": -1.0}  # in atoms of O, to burn each atom
_AMOUNT = re.compile(
    r"([^\s:=,;][^\s:=;]*)\s*[:=]\s*((?:\d+[.,])?\.?\d+(?:[eE][-+]?\d+)?)\s*(%?)(?:[\s,;]+|$)"
)
FRACTION_OF = re.compile(r"(?i)(?:x|mole[ _]fraction)[ _]+(?:of )?(?=\S)")  # the X_ of X_CO
_FORMULA = re.compile(r"[niNI]?-?([CHONSF]\d*|A[Rr]|H[Ee]|K[Rr])+")


def species_columns(table: Table, translator: Translator) -> dict[str, str]:
    """The headers that name a species, like `H2 (%)` or `X_CO`, each with that species."""
    columns = {}
    for title in other_titles(table):
        name = name_and_unit(title)[0]
        if prefix := FRACTION_OF.match(name):
            columns[title] = name[prefix.end() :]
        elif _FORMULA.fullmatch(name) or (translator.knows(name) and name != "No"):
            columns[title] = name
    return columns


def _amounts(row: Row, column: str) -> dict[str, float]:
    """Parse a cell such as `H2: 2, O2: 1, AR: 97` into each species' amount."""
    if not re.match("(?i)$|mol|vol|%", row.table.unit(column)):
        raise row.table.error(column, "must be in moles")
    text = row.text(column).strip("{} ")
    found = _AMOUNT.findall(text)
    if not found or _AMOUNT.sub("", text):
        raise row.error(column, f"{text!r} is not a mixture like 'H2: 2, O2: 1, AR: 97'")
    if any(ambiguous_mark(number) == "," for _, number, _ in found):
        raise row.error(column, f"{text!r} is ambiguous; write its numbers without commas")
    amounts = {name: float(number.replace(",", ".")) for name, number, _ in found}
    signs = {sign for *_, sign in found}
    total = sum(amounts.values())
    if len(amounts) < len(found) or len(signs) > 1:
        raise row.error(column, "name each species once, with % on every amount or on none")
    in_percent = "%" in signs or "%" in row.table.unit(column)
    # Scaled up to a whole, a mixture without its bath gas would be another mixture.
    is_incomplete = abs(total - 100) > 2 if in_percent else total < 0.98
    if is_incomplete:
        unit = "%" if in_percent else ""
        raise row.error(column, f"adds up to {total:g}{unit}; list every species, the bath gas too")
    return amounts


def _amounts_in_columns(row: Row, columns: dict[str, str]) -> dict[str, float]:
    """The mole fractions in a row's `columns` of species, which must make up the whole gas.

    Any other column that would fill a gap in their sum is a species that was not recognised.
    """
    fractions = {title: mole_fraction(row, title) for title in columns if is_filled(row, title)}
    gap = 1 - sum(fractions.values())
    for title in other_titles(row.table):
        with suppress(InputError):
            if gap > 1e-12 and title not in columns and 0 < mole_fraction(row, title) < 2 * gap:
                fractions[title] = mole_fraction(row, title)
    amounts = {columns.get(title) or name_and_unit(title)[0]: x for title, x in fractions.items()}
    if abs((total := sum(amounts.values())) - 1) > 0.02 or len(amounts) < len(fractions):
        raise InputError(
            f"{row.table.path}: row {row.line}: the columns {quoted(list(fractions))} add up to"
            f" {100 * total:g}%; give every species of the mixture one column, the bath gas too"
        )
    return amounts


def _stream(row: Row, column: str, translator: Translator) -> dict[str, float]:
    """The mole fractions of a fuel, an oxidiser or a diluent: a species, a mixture or `air`."""
    row.table.require(column)
    if not is_filled(row, column):
        raise row.error(column, "is empty")
    text = row.text(column)
    if re.search("[:=]", text):
        return translator.mixture(_amounts(row, column))
    return translator.mixture(AIR if text.lower() == "air" else {text: 1.0})


def _from_fuel_and_oxidiser(row: Row, translator: Translator) -> dict[str, float]:
    """Mix a row's fuel and oxidiser at its φ, and add the diluent that it may state."""
    row.table.require("phi")
    if (ratio := row.number("phi").value) <= 0:
        raise row.error("phi", f"must be positive, not {row.text('phi')}")
    fuel, oxidiser = _stream(row, "fuel", translator), _stream(row, "oxidiser", translator)
    try:
        mixture = at_equivalence_ratio(translator.gas, fuel, oxidiser, ratio)
    except ValueError as error:
        raise row.error("fuel", str(error)) from None
    if not (is_filled(row, "diluent") or is_filled(row, "dilution")):
        return mixture
    row.table.require("dilution")
    dilution = mole_fraction(row, "dilution")
    if dilution and len(oxidiser) > 1:
        advice = "give the oxidiser as O2, or put the diluent in it, like 'O2: 1, N2: 3.76, AR: 5'"
        raise row.error("dilution", f"may or may not count the oxidiser's own bath gas; {advice}")
    diluted = {name: x * (1 - dilution) for name, x in mixture.items()}
    for name, x in (_stream(row, "diluent", translator) if dilution else {}).items():
        diluted[name] = diluted.get(name, 0.0) + x * dilution
    return {name: x for name, x in diluted.items() if x}


def read_mixture(row: Row, columns: dict[str, str], translator: Translator) -> dict[str, float]:
    """A row's mixture as mole fractions, by the mechanism's names.

    It is the cell `mixture`, or else the `columns` of species, or else the fuel and oxidiser at
    their φ. A φ beside one of the first two must agree with it.
    """
    if is_filled(row, "mixture"):
        mixture = translator.mixture(_amounts(row, "mixture"))
    elif any(is_filled(row, title) for title in columns):
        mixture = translator.mixture(_amounts_in_columns(row, columns))
    elif is_filled(row, "fuel"):
        return _from_fuel_and_oxidiser(row, translator)
    else:
        advice = "give a mixture; or a fuel, an oxidiser and phi; or a column for each species"
        raise row.error("mixture", f"is missing; {advice}")
    if is_filled(row, "phi"):
        demands = [
            x * sum(each * translator.atoms[name].get(at, 0) for at, each in OXYGEN_DEMAND.items())
            for name, x in mixture.items()
        ]
        needed = sum(each for each in demands if each > 0)
        if supplied := -sum(each for each in demands if each < 0):
            check_agrees(row, "phi", needed / supplied, PHI_TOLERANCE, "the mixture")
    return mixture
