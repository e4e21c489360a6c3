"""Writing a mechanism, and proving that the file has its rates."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cantera as ct
import numpy as np
from cantera import ck2yaml

from datafree.kinetics.chemistry.loading import cantera_message, quiet_thermodynamics
from datafree.kinetics.chemistry.mechanism import Changes, Mechanism
from datafree.support.arrays import Floats
from datafree.support.files import atomic

SUFFIXES = {"yaml": ".yaml", "chemkin": ".inp"}
STATES = list(product((500.0, 1200.0, 2500.0), (1e3, 1e5, 1e7)))  # in K and Pa
# Cantera writes a Chemkin file's efficiencies to four digits.
TOLERANCE = 1e-3


class UnwritableError(Exception):
    """The format cannot hold the mechanism."""


def _rates(gas: ct.Solution, mixture: dict[str, float]) -> Floats:
    """(2 states, reactions): each direction's rate of progress."""
    rates = []
    for state in STATES:
        gas.TPX = *state, mixture
        rates += [gas.forward_rates_of_progress, gas.reverse_rates_of_progress]
    return np.array(rates)


def _as_yaml(chemkin_file: Path) -> str:
    with TemporaryDirectory() as folder:
        converted = Path(folder, "mechanism.yaml")
        ck2yaml.convert(chemkin_file, out_name=converted, quiet=True, permissive=True)
        return converted.read_text(encoding="utf-8")


def _write_and_load(gas: ct.Solution, path: Path, is_chemkin: bool) -> ct.Solution:
    try:
        if is_chemkin:
            # The one file holds the thermodynamic and transport data too.
            gas.write_chemkin(path, overwrite=True, quiet=True)
        else:
            gas.write_yaml(path, precision=17)
        text = _as_yaml(path) if is_chemkin else path.read_text(encoding="utf-8")
        with quiet_thermodynamics():
            return ct.Solution(yaml=text, transport_model=None)
    except (ct.CanteraError, ck2yaml.InputError, ValueError) as error:
        raise UnwritableError(cantera_message(error)[:300]) from None


def write_mechanism(mechanism: Mechanism, changes: Changes, path: Path, origin: str) -> None:
    """In the format of the path's suffix. No file is left unless it gives the simulated rates."""
    # Unequal amounts of every species let each order and efficiency show.
    mixture = {name: 1.0 + index % 7 for index, name in enumerate(mechanism.gas.species_names)}
    mechanism.set_rates(changes)
    expected = _rates(mechanism.gas, mixture)
    mechanism.set_rates(changes, in_expressions=True)
    gas = mechanism.gas
    gas.update_user_header({"datafree": f"{path.stem}, from {origin}"})
    with atomic(path) as scratch:
        loaded = _write_and_load(gas, scratch, path.suffix == SUFFIXES["chemkin"])
        if (loaded.n_reactions, {*loaded.species_names}) != (gas.n_reactions, {*mixture}):
            raise UnwritableError("it is read back with other species or reactions")
        is_same = np.isclose(_rates(loaded, mixture), expected, TOLERANCE, 1e-200, equal_nan=True)
        if not is_same.all():
            equation = gas.reaction(int(is_same.all(axis=0).argmin())).equation
            raise UnwritableError(f"{equation} is read back with another rate")
