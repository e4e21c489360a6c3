"""A mechanism: opening its file, and scaling its rates, which happens here and nowhere else."""

import logging
import math
import multiprocessing
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cantera as ct
import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate
from ruamel.yaml import YAML
from scipy.constants import R

from datafree.kinetics.chemistry.channels import ChannelMatch, Channels, Limit, RatePart
from datafree.kinetics.chemistry.gases import new_gas
from datafree.support.arrays import Flags, Floats
from datafree.support.errors import InputError
from datafree.support.files import user_path

IDEAL_GAS = "ideal-gas"
_CHEMKIN_SECTION = re.compile(rb"(?im)^\s*(ELEM(ENTS)?|SPEC(IES)?|REAC(TIONS)?)(\s|$)")


def cantera_message(error: Exception) -> str:
    """The text of a Cantera error on one line, without its banner or its excerpt of the file."""
    lines = (line.strip() for line in str(error).partition("|  Line |")[0].splitlines())
    return " ".join(line for line in lines if line.strip("*") and "thrown by" not in line)


def locate_file(name: str, folder: Path) -> Path:
    """Find a mechanism's file in `folder`, or else among Cantera's data files."""
    for directory in (folder, *map(Path, ct.get_data_directories())):
        if (path := directory / user_path(name)).is_file():
            return path.resolve()
    raise InputError(f"mechanism: no file {name!r} in {folder} or among Cantera's own")


@contextmanager
def quiet_thermodynamics() -> Iterator[None]:
    """Silence Cantera's warnings about species' thermodynamic data inside a `with` block.

    They say that a polynomial is used beyond its range of temperatures, or is discontinuous. A
    discontinuity was reported already, when the mechanism's file was opened.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "NasaPoly2::validate")
        warnings.filterwarnings("ignore", "ChemEquil::equilibrate: Temperature")
        yield


@cache
def _warn_once(path: Path, remarks: tuple[str, ...]) -> None:
    """Log the first of Cantera's warnings about a mechanism's file, and count the others.

    A run opens the file many times, so this logs only once, and only in the main process.
    """
    if remarks and not multiprocessing.parent_process():
        more = f" (and {len(remarks) - 1} more)" if remarks[1:] else ""
        first = " ".join(remarks[0].split())
        logging.getLogger(__name__).warning("Cantera warns of %s: %s%s", path.name, first, more)


def _open(path: Path, phase: str, transport: bool) -> ct.Solution:
    """Open a phase of a mechanism's file, and turn a failure into an `InputError` with advice."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as remarks:
            gas = new_gas(path, phase, transport_model="default" if transport else None)
        _warn_once(path, tuple(dict.fromkeys(str(each.message) for each in remarks)))
        return gas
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
    """The phases in a mechanism's YAML file: each one's name, with its equation of state."""
    return {phase["name"]: phase["thermo"] for phase in YAML(typ="base").load(path)["phases"]}


def load_gas(name: str, folder: Path, phase: str | None, transport: bool) -> ct.Solution:
    """Load a mechanism's named phase, which must be an ideal gas, or else its first ideal gas.

    An `InputError` starts with the key at fault.
    """
    path = locate_file(name, folder)
    gas = _open(path, phase or "", transport)
    if gas.thermo_model == IDEAL_GAS:
        return gas
    ideal = [each for each, model in _phases(path).items() if model == IDEAL_GAS]
    if not ideal:
        raise InputError(f"mechanism: {path.name} has no ideal gas")
    if phase:
        raise InputError(f"phase: {phase!r} is {gas.thermo_model}; {ideal[0]!r} is an ideal gas")
    return _open(path, ideal[0], transport)


RateData = dict[str, Any]  # a reaction's `input_data`, in m³, kmol and J/kmol

GAS_CONSTANT = 1e3 * R  # J/(kmol K)
LIMIT_KEYS = {"k0": "low-P-rate-constant", "kinf": "high-P-rate-constant"}
# ln T is no polynomial in 1/T. From 290 to 3000 K, this degree has it to 1e-4.
CHEBYSHEV_DEGREE = 11


def arrhenius_basis(temperatures_k: Floats) -> Floats:
    """The rows (1, ln T, −1/T), one for each temperature, so ln k = basis @ (ln A, n, Ea/R)."""
    ones = np.ones_like(temperatures_k, dtype=float)
    return np.stack([ones, np.log(temperatures_k), -1 / temperatures_k], axis=-1)


class Scaling(NamedTuple):
    """An Arrhenius factor on a rate coefficient: k → k · factor · T^exponent · e^(−kelvin/T).

    The default changes nothing.
    """

    factor: float = 1.0
    exponent: float = 0.0
    kelvin: float = 0.0

    @classmethod
    def of(cls, departure: Floats) -> "Scaling":
        """The factor on a rate coefficient that adds `departure` to its (ln A, n, Ea/R)."""
        return cls(math.exp(departure[0]), float(departure[1]), float(departure[2]))


def arrhenius_parameters(constants: RateData) -> Scaling:
    """Read the A, n and Ea/R of an Arrhenius expression from Cantera's data on a reaction.

    They are returned as a `Scaling`, which has the same three numbers.
    """
    return Scaling(constants["A"], constants["b"], constants["Ea"] / GAS_CONSTANT)


def _scaled_arrhenius(constants: RateData, by: Scaling) -> RateData:
    """A copy of an Arrhenius expression's A, b and Ea, with its rate multiplied by the factor `by`.

    That factor has the Arrhenius form too, so it can change all three.
    """
    changed = {"A": constants["A"] * by.factor, "b": constants["b"] + by.exponent}
    if by.kelvin:
        changed["Ea"] = constants["Ea"] + by.kelvin * GAS_CONSTANT
    return {**constants, **changed}


def _scaled_chebyshev(rate: RateData, by: Scaling) -> list[list[float]]:
    """The coefficients of a rate in Chebyshev form, once it is multiplied by the factor `by`.

    They give log₁₀ k in polynomials of 1/T and ln p. The factor depends on T alone, so it adds to
    the first column.
    """
    cold, hot = (1 / kelvin for kelvin in rate["temperature-range"])

    def decades(reduced: Any) -> Any:
        """The log₁₀ of the factor on the rate, at values of 1/T rescaled to run from −1 to 1."""
        temperatures_k = 2 / (cold + hot + reduced * (hot - cold))
        return arrhenius_basis(temperatures_k) @ [math.log(by.factor), *by[1:]] / math.log(10)

    added = chebinterpolate(decades, CHEBYSHEV_DEGREE if by.exponent else 1)
    table = np.array(rate["data"])
    table = np.pad(table, ((0, max(len(added) - len(table), 0)), (0, 0)))
    table[: len(added), 0] += added
    return table.tolist()


def efficiency(rate: RateData, collider: str) -> float:
    """A species' third-body collision efficiency in a reaction, or the reaction's default."""
    return rate.get("efficiencies", {}).get(collider, rate.get("default-efficiency", 1.0))


def scaled(rate: RateData, by: Scaling, limit: Limit = "", collider: str = "") -> RateData:
    """A copy of Cantera's data on a reaction, with its rate coefficient multiplied by `by`.

    With `limit`, only that low- or high-pressure limit is multiplied, and with `collider` only that
    species' collision efficiency. Otherwise both limits of a falloff rate move, which leaves its
    reduced pressure alone.
    """
    if collider:
        moved = {collider: efficiency(rate, collider) * by.factor}
        return {**rate, "efficiencies": {**rate.get("efficiencies", {}), **moved}}
    keys = [LIMIT_KEYS[limit]] if limit else ["rate-constant", *LIMIT_KEYS.values()]
    changed: RateData = {key: _scaled_arrhenius(rate[key], by) for key in keys if key in rate}
    if "rate-constants" in rate:
        changed["rate-constants"] = [
            _scaled_arrhenius(level, by) for level in rate["rate-constants"]
        ]
    if "data" in rate:
        changed["data"] = _scaled_chebyshev(rate, by)
    if "colliders" in rate:
        changed["colliders"] = [scaled(collider, by) for collider in rate["colliders"]]
    return {**rate, **changed}


Changes = Mapping[RatePart, Scaling]


def changes_of(parts: Sequence[RatePart], perturbations: Floats) -> Changes:
    """Convert perturbations of each part's (ln A, n, Ea/R) to what `Mechanism.set_rates` takes."""
    moved = np.flatnonzero(perturbations.any(axis=1)).tolist()
    return {parts[position]: Scaling.of(perturbations[position]) for position in moved}


def _species_of(reaction: ct.Reaction) -> set[str]:
    """The names without which a reaction cannot be built: its species and any named collider."""
    names = {*reaction.reactants, *reaction.products, *reaction.orders}
    if reaction.rate.type == "linear-Burke":
        rate: RateData = dict(reaction.input_data)
        names |= {each["name"] for each in rate["colliders"]}
    return names | {reaction.third_body_name or ""}


def _locked_reactions(gas: ct.Solution) -> set[int]:
    """The indices of the reactions that Cantera cannot modify in place.

    It keeps falloff and chemically activated rates of one shape, such as Troe's, in one list, and
    replaces only those that are of the same type as the first.
    """
    first: dict[str, str] = {}
    return {
        index
        for index, rate in enumerate(reaction.rate for reaction in gas.reactions())
        if isinstance(rate, ct.FalloffRate)
        and first.setdefault(rate.sub_type, rate.type) != rate.type
    }


class Mechanism:
    """A Cantera gas whose rates can be scaled, and set back to their nominal values.

    The nominal rates are the file's, until `adopt` or `set_nominal_a` changes them. Changing an
    efficiency, or a part that `is_locked`, makes `gas` a new `Solution` when it is next used.
    """

    def __init__(self, gas: ct.Solution) -> None:
        self._gas = gas
        self._is_stale = False  # whether `_gas` lacks changes that it cannot take in place
        self.species = gas.species()
        self._reactions = gas.reactions()  # with the current expressions
        self._multipliers = np.ones(gas.n_reactions)
        self.channels = Channels(gas)
        self.changes: Changes = {}  # in force now, relative to the nominal rates
        self._nominal: dict[int, RateData] = {}
        self._rewritten: set[int] = set()  # reactions whose expressions are not the nominal ones
        self._written: dict[int, RateData] = {}  # the expressions in `gas`, once they were changed
        self._locked = _locked_reactions(gas)

    @property
    def gas(self) -> ct.Solution:
        """The whole mechanism with its current rates."""
        if self._is_stale:
            old = self._gas
            self._gas = self._built(self.species, range(old.n_reactions), old.transport_model)
            self._is_stale = False
        return self._gas

    def _built(
        self, species: list[ct.Species], reactions: Iterable[int], transport: str
    ) -> ct.Solution:
        """A new gas of these species, with the current rates of the reactions at these indices."""
        reactions = list(reactions)
        # Cantera would repeat what it said of the file.
        with warnings.catch_warnings(action="ignore"):
            gas = new_gas(
                name=self._gas.name,
                thermo=IDEAL_GAS,
                kinetics="gas",
                transport_model=transport,
                species=species,
                reactions=[self._reactions[index] for index in reactions],
            )
        for index, multiplier in enumerate(self._multipliers[reactions].tolist()):
            gas.set_multiplier(multiplier, index)
        return gas

    @cached_property
    def _species_of_reactions(self) -> list[set[str]]:
        return [_species_of(each) for each in self._reactions]

    def skeletal_gas(self, skeleton: Flags, also: set[str]) -> ct.Solution:
        """A new gas of the reactions that `skeleton` flags, with their species and `also` these."""
        reactions = np.flatnonzero(skeleton).tolist()
        names = also.union(*(self._species_of_reactions[index] for index in reactions))
        return self._built([each for each in self.species if each.name in names], reactions, "none")

    def nominal_rate(self, reaction: int) -> RateData:
        """A reaction's data in Cantera's input format, without any of the current scalings."""
        if reaction not in self._nominal:
            self._nominal[reaction] = dict(self._reactions[reaction].input_data)
        return self._nominal[reaction]

    def is_locked(self, part: RatePart) -> bool:
        """Whether changing this rate means rebuilding the gas, as Cantera cannot do it in place."""
        return not self._locked.isdisjoint(self.channels[part.channel].reactions)

    def rate(self, reaction: int) -> RateData:
        """A reaction's current rate expression and other data, in Cantera's input format.

        A factor that was applied through Cantera's separate multiplier is not included.
        """
        return self._written.get(reaction) or self.nominal_rate(reaction)

    def _write(self, rates: Mapping[int, Any]) -> None:
        """Replace the rate expressions of some reactions, given by index, in the Cantera gas.

        Where Cantera cannot do that in place, `self.gas` becomes a newly built object.
        """
        # Cantera modifies a reaction in place without its efficiencies.
        self._is_stale |= not self._locked.isdisjoint(rates) or any(
            rate.get("efficiencies") != self.rate(index).get("efficiencies")
            for index, rate in rates.items()
        )
        self._written |= rates
        for index, rate in rates.items():
            self._reactions[index] = ct.Reaction.from_dict(rate, self._gas)
            if not self._is_stale:
                self._gas.modify_reaction(index, self._reactions[index])

    def _rates_with(self, changes: Iterable[tuple[RatePart, Scaling]]) -> dict[int, RateData]:
        """Cantera's data on each reaction that `changes` scale, with those scalings applied.

        They start from the unperturbed rates. The mechanism itself is not changed.
        """
        rates: dict[int, RateData] = {}
        for part, scaling in changes:
            for index in self.channels.reactions(part):
                rate = rates.get(index) or self.nominal_rate(index)
                rates[index] = scaled(rate, scaling, part.limit, part.collider)
        return rates

    def _apply(
        self, channels: set[int], changes: Iterable[tuple[RatePart, Scaling]], in_expressions: bool
    ) -> None:
        """Reset some reactions to their unperturbed rates, and then scale them by `changes`.

        `channels` numbers the reactions, each with its duplicates and its reverse. A constant
        factor goes into Cantera's multiplier, which is faster, where it can. With `in_expressions`
        it always goes into the rate expression.
        """
        multipliers = {index: 1.0 for each in channels for index in self.channels[each].reactions}
        reshaped = []
        for part, scaling in changes:
            # Cantera's derivatives of a rate that depends on pressure are wrong under a multiplier.
            is_plain = not (part.collider or self.channels[part.channel].depends_on_pressure)
            if is_plain and not in_expressions:
                for index in self.channels.reactions(part):
                    multipliers[index] *= scaling.factor
                scaling = scaling._replace(factor=1.0)
            if scaling != Scaling():
                reshaped.append((part, scaling))
        rates = self._rates_with(reshaped)
        stale = (self._rewritten & multipliers.keys()) - rates.keys()
        self._rewritten |= rates.keys()
        self._write(rates | {index: self.nominal_rate(index) for index in stale})
        self._rewritten -= stale
        for index, multiplier in multipliers.items():
            self._multipliers[index] = multiplier
            self._gas.set_multiplier(multiplier, index)

    def set_rates(self, changes: Changes, in_expressions: bool = False) -> None:
        """Multiply the mechanism's unperturbed rates by `changes`, and undo all earlier changes.

        Constant factors go into Cantera's multipliers, which are fast, but which a written
        mechanism file leaves out. `in_expressions` puts them into the rate expressions instead.
        """
        # Until all are in force, either set of changes may need undoing.
        self.changes = {**self.changes, **changes}
        self._apply({part.channel for part in self.changes}, changes.items(), in_expressions)
        self.changes = changes

    def perturb(self, part: RatePart, scaling: Scaling) -> None:
        """Scale one rate on top of the changes in force, to find a sensitivity to that rate.

        The caller undoes it by another call, with the neutral `Scaling()`.
        """
        in_force = [(each, by) for each, by in self.changes.items() if each.channel == part.channel]
        self._apply({part.channel}, [*in_force, (part, scaling)], in_expressions=False)

    def adopt(self, changes: Changes) -> None:
        """Apply `changes` to the mechanism's rates for good, so later changes start from them."""
        self.set_rates({})
        rates = self._rates_with(changes.items())
        self._write(rates)
        self._nominal |= rates

    def set_nominal_a(self, reaction: int, a: float) -> None:
        """Permanently replace the pre-exponential factor A of one reaction in the mechanism.

        `a` is in m³, kmol and s. An A of 0 switches the reaction off.
        """
        rate = self.nominal_rate(reaction)
        constants = {**rate["rate-constant"], "A": a}
        self._nominal[reaction] = {**rate, "rate-constant": constants}
        self._write({reaction: self._nominal[reaction]})

    def order(self, match: ChannelMatch, limit: Limit = "") -> float:
        """The order of a reaction in the direction that the user wrote, which sets the units of k.

        With `limit`, it is the order of that low- or high-pressure limit.
        """
        reaction = self.gas.reaction((match.along or match.against)[0])
        powers = reaction.reactants | reaction.orders if match.along else reaction.products
        # A chemically activated rate has the reaction's own order at low pressure.
        activated = reaction.rate.type == "chemically-activated"
        order = sum(powers.values())
        if reaction.third_body and reaction.third_body.mass_action:
            order += 1
        if limit == "k0" and not activated:
            order += 1
        elif limit == "kinf" and activated:
            order -= 1
        return order

    def rate_constants(
        self,
        match: ChannelMatch,
        limit: Limit,
        temperatures_k: Floats,
        pressure_pa: float,
        bath: Floats,
    ) -> Floats:
        """The mechanism's rate coefficient k of the reaction `match`, at each temperature.

        It is summed over duplicates, in the direction that the user wrote, and in m³, kmol and s.
        With `limit` it is that low- or high-pressure limit. `bath` holds the gas's mole fractions;
        a third body that the user named takes its place. k is 0 if the mechanism runs only the
        other way.
        """
        gas = self.gas
        indices = [*match.along, *match.against]
        is_along = np.arange(len(indices)) < len(match.along)
        forward, reverse = np.empty((2, len(temperatures_k), len(indices)))
        for row, kelvin in enumerate(temperatures_k):
            gas.TPX = kelvin, pressure_pa, {match.collider: 1} if match.collider else bath
            forward[row] = gas.forward_rate_constants[indices]
            reverse[row] = gas.reverse_rate_constants[indices]
        constants = np.where(is_along, forward, reverse)
        for column, index in enumerate(indices):
            if limit:
                a, *shape = arrhenius_parameters(self.nominal_rate(index)[LIMIT_KEYS[limit]])
                at_limit = a * np.exp(arrhenius_basis(temperatures_k)[:, 1:] @ shape)
                constants[:, column] *= at_limit / forward[:, column]
            third_body = gas.reaction(index).third_body
            if match.collider and third_body and (third_body.mass_action or limit == "k0"):
                constants[:, column] *= third_body.efficiency(match.collider)
        return constants.sum(axis=1)
