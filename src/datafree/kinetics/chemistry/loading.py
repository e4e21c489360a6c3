"""Opening a mechanism file, with a plain message where Cantera's is not."""

import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cantera as ct
from ruamel.yaml import YAML

from datafree.support.errors import InputError
from datafree.support.files import user_path

IDEAL_GAS = "ideal-gas"
_CHEMKIN_SECTION = re.compile(rb"(?im)^\s*(ELEM(ENTS)?|SPEC(IES)?|REAC(TIONS)?)(\s|$)")


def cantera_message(error: Exception) -> str:
    """Cantera's banner on one line, without its excerpt of the file."""
    lines = (line.strip() for line in str(error).partition("|  Line |")[0].splitlines())
    return " ".join(line for line in lines if line.strip("*") and "thrown by" not in line)


def _locate(name: str, folder: Path) -> Path:
    for directory in (folder, *map(Path, ct.get_data_directories())):
        if (path := directory / user_path(name)).is_file():
            return path.resolve()
    raise InputError(f"mechanism: no file {name!r} in {folder} or among Cantera's own")


@contextmanager
def quiet_thermodynamics() -> Iterator[None]:
    """Most large mechanisms have small steps in their thermodynamic fits."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "NasaPoly2::validate")
        yield


def _open(path: Path, phase: str, transport: bool) -> ct.Solution:
    try:
        with quiet_thermodynamics():
            return ct.Solution(path, phase, transport_model="default" if transport else None)
    except ct.CanteraError as error:
        cause = cantera_message(error)
    if f"'name' = '{phase}'" in cause:
        raise InputError(f"phase: {path.name} has no {phase!r}, only {', '.join(_phases(path))}")
    if path.suffix not in (".yaml", ".yml") and _CHEMKIN_SECTION.search(path.read_bytes()):
        raise InputError(
            f"mechanism: {path.name} is a Chemkin file. Convert it with `ck2yaml --input"
            f" {shlex.quote(str(path))}`, adding --thermo and --transport for files of their own,"
            " and name the .yaml file here"
        )
    raise InputError(f"mechanism: {cause}")


def _phases(path: Path) -> dict[str, str]:
    """Each phase's equation of state, by name."""
    return {phase["name"]: phase["thermo"] for phase in YAML(typ="base").load(path)["phases"]}


def load_gas(name: str, folder: Path, phase: str | None, transport: bool) -> ct.Solution:
    """The named phase, or the first ideal gas. An `InputError` starts with the key at fault."""
    path = _locate(name, folder)
    gas = _open(path, phase or "", transport)
    if gas.thermo_model == IDEAL_GAS:
        return gas
    ideal = [each for each, model in _phases(path).items() if model == IDEAL_GAS]
    if not ideal:
        raise InputError(f"mechanism: {path.name} has no ideal gas")
    if phase:
        raise InputError(f"phase: {phase!r} is {gas.thermo_model}; {ideal[0]!r} is an ideal gas")
    return _open(path, ideal[0], transport)
