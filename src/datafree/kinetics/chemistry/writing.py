"""Writing a mechanism with changed rates, as YAML or Chemkin, and checking that it reads back."""

import re
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.chemkin import within_columns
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


def _text_and_copy(gas: ct.Solution, is_chemkin: bool) -> tuple[str, ct.Solution]:
    """Write a mechanism as Chemkin or YAML text; return that, and what Cantera reads back from it.

    The copy lets the caller check that the text keeps the rates. A failure raises an
    `UnwritableError`.
    """
    from cantera import ck2yaml

    with TemporaryDirectory() as folder, writing(f"a trial mechanism in {folder}"):
        as_chemkin, as_yaml = Path(folder, "mechanism.inp"), Path(folder, "mechanism.yaml")
        try:
            if is_chemkin:
                gas.write_chemkin(as_chemkin, quiet=True)
                text = within_columns(as_chemkin.read_text(encoding="utf-8"))
                as_chemkin.write_text(text, encoding="utf-8")
                ck2yaml.convert(as_chemkin, out_name=as_yaml, quiet=True, permissive=True)
            else:
                text = gas.write_yaml(precision=17)
                as_yaml.write_text(text, encoding="utf-8")
            # From a file, since Cantera needs gigabytes to read a large mechanism from a string.
            with warnings.catch_warnings(action="ignore"):  # They were given for the original.
                copy = ct.Solution(as_yaml, transport_model=None)
        except (ct.CanteraError, ck2yaml.InputError, ValueError) as error:
            raise UnwritableError(cantera_message(error)[:300]) from None
    # Cantera stamps the time, and no two runs would give the same file.
    return re.sub(r"(?m)^(! )?date: .*\n", "", text, count=1), copy


def write_mechanism(mechanism: Mechanism, changes: Changes, path: Path, origin: str) -> None:
    """Write the mechanism with these changes of its rates, in the format of the path's suffix.

    The text is read back first. Unless it gives the simulated rates, an `UnwritableError` is raised
    and no file is left. `origin` names the original mechanism in the header.
    """
    # Unequal amounts of every species let each order and efficiency show.
    mixture = {name: 1.0 + index % 7 for index, name in enumerate(mechanism.gas.species_names)}
    mechanism.set_rates(changes)
    expected = _rates(mechanism.gas, mixture)
    mechanism.set_rates(changes, in_expressions=True)
    gas = mechanism.gas
    gas.update_user_header({"datafree": f"{path.stem}, from {origin}"})
    text, loaded = _text_and_copy(gas, path.suffix == SUFFIXES["chemkin"])
    if (loaded.n_reactions, {*loaded.species_names}) != (gas.n_reactions, {*mixture}):
        raise UnwritableError("it is read back with other species or reactions")
    is_same = np.isclose(
        _rates(loaded, mixture), expected, WRITTEN_TOLERANCE, 1e-200, equal_nan=True
    )
    if not is_same.all():
        equation = gas.reaction(int(is_same.all(axis=0).argmin())).equation
        raise UnwritableError(f"{equation} is read back with another rate")
    write_text(path, text)
