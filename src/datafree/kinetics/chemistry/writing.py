"""Writing a mechanism with changed rates, as YAML or Chemkin, and checking that it reads back."""

import re
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.chemkin import within_columns
from datafree.kinetics.chemistry.gases import new_gas
from datafree.kinetics.chemistry.mechanism import Changes, Mechanism, cantera_message
from datafree.support.arrays import Floats
from datafree.support.files import write_text, writing

SUFFIXES = {"yaml": ".yaml", "chemkin": ".inp"}
STATES = list(product((500.0, 1200.0, 2500.0), (1e3, 1e5, 1e7)))  # in K and Pa
# Cantera writes a Chemkin file's efficiencies to four digits.
WRITTEN_TOLERANCE = 1e-3


class UnwritableError(Exception):
    """The format cannot hold the mechanism."""


def _rates(gas: ct.Solution, mixture: dict[str, float]) -> Floats:
    """Every reaction's forward and reverse rates of progress, at a few temperatures and pressures.

    They serve to check that a written mechanism is read back with the same rates. The result has
    two rows for each of `STATES`, and a column for each reaction.
    """
    rates = []
    for state in STATES:
        gas.TPX = *state, mixture
        rates += [gas.forward_rates_of_progress, gas.reverse_rates_of_progress]
    return np.array(rates)


def _as_text(gas: ct.Solution, is_chemkin: bool, folder: Path) -> str:
    """The mechanism as the text of a Chemkin or a YAML file. `folder` is for scratch files."""
    if is_chemkin:
        gas.write_chemkin(folder / "mechanism.inp", quiet=True)
        text = within_columns((folder / "mechanism.inp").read_text(encoding="utf-8"))
    else:
        text = gas.write_yaml(precision=17)
    # Cantera stamps the time, and no two runs would give the same file.
    return re.sub(r"(?m)^(! )?date: .*\n", "", text, count=1)


def _read_back(text: str, is_chemkin: bool, folder: Path) -> ct.Solution:
    """The gas that Cantera reads from a mechanism's text.

    It reads a file in `folder`, since it needs gigabytes to read a large mechanism from a string.
    """
    from cantera import ck2yaml

    as_chemkin, as_yaml = folder / "copy.inp", folder / "copy.yaml"
    (as_chemkin if is_chemkin else as_yaml).write_text(text, encoding="utf-8")
    if is_chemkin:
        try:
            ck2yaml.convert(as_chemkin, out_name=as_yaml, quiet=True, permissive=True)
        except ck2yaml.InputError as error:
            raise ValueError(error) from None
    with warnings.catch_warnings(action="ignore"):  # They were given for the original.
        return new_gas(as_yaml, transport_model=None)


def _check_copy(copy: ct.Solution, mechanism: Mechanism, changes: Changes) -> None:
    """Raise an `UnwritableError` unless `copy` has the rates that are simulated with `changes`."""
    mechanism.set_rates(changes)
    gas = mechanism.gas
    # Unequal amounts of every species let each order and efficiency show.
    mixture = {name: 1.0 + index % 7 for index, name in enumerate(gas.species_names)}
    if (copy.n_reactions, {*copy.species_names}) != (gas.n_reactions, {*mixture}):
        raise UnwritableError("it is read back with other species or reactions")
    is_same = np.isclose(
        _rates(copy, mixture), _rates(gas, mixture), WRITTEN_TOLERANCE, 1e-200, equal_nan=True
    )
    if not is_same.all():
        equation = gas.reaction(int(is_same.all(axis=0).argmin())).equation
        raise UnwritableError(f"{equation} is read back with another rate")


def write_mechanism(
    mechanism: Mechanism, changes: Changes, path: Path, origin: str, is_checked: bool = True
) -> None:
    """Write the mechanism with these changes of its rates, in the format of the path's suffix.

    If it `is_checked`, the text is read back first, and must give the simulated rates. A failure
    raises an `UnwritableError`, and leaves no file. `origin` names the original in the header.
    """
    is_chemkin = path.suffix == SUFFIXES["chemkin"]
    mechanism.set_rates(changes, in_expressions=True)
    mechanism.gas.update_user_header({"datafree": f"{path.stem}, from {origin}"})
    with TemporaryDirectory() as name, writing(f"a trial mechanism in {name}"):
        try:
            text = _as_text(mechanism.gas, is_chemkin, Path(name))
            if is_checked:
                _check_copy(_read_back(text, is_chemkin, Path(name)), mechanism, changes)
        except (ct.CanteraError, ValueError) as error:
            raise UnwritableError(cantera_message(error)[:300]) from None
    write_text(path, text)
