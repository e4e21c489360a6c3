"""An ignition delay, a flame speed or a mole fraction, as a function of rate parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cantera as ct
import numpy as np
import sympy

from datafree.kinetics.chemistry.channels import ChannelMatch, RatePart
from datafree.kinetics.chemistry.mechanism import (
    GAS_CONSTANT,
    Mechanism,
    Scaling,
    arrhenius_parameters,
    cantera_message,
    locate_file,
)
from datafree.kinetics.chemistry.observable import InitialState, Observable
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.chemistry.species import SpeciesProfile
from datafree.kinetics.keys import CanteraModel, Profile, UncertainReaction
from datafree.kinetics.units import to_si
from datafree.models.callback import Arguments, CallbackModel
from datafree.models.expression import parse
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import InputError, SimulationError
from datafree.support.files import user_path

M3_PER_KMOL_IN_CM3_PER_MOL = 1e-3


@dataclass
class _UncertainRate:
    """The formulas that a study gives for the A, b, Ea and multiplier of one reaction channel."""

    nominal: Scaling = field(default_factory=Scaling)  # the A, b and Ea/R that the formulas replace
    reaction: int | None = None  # the index of the reaction that has them
    a_to_si: float = 1.0
    formulas: dict[str, Callable[..., float]] = field(default_factory=dict)

    def select_expression(self, mechanism: Mechanism, match: ChannelMatch) -> None:
        """Record which of the mechanism's Arrhenius expressions a study's A, b and Ea replace.

        `match` is the reaction that the study names. Raises a ValueError unless it has just one
        such expression, in the direction that the study wrote.
        """
        channel = mechanism.channels[match.channel]
        reversible = [mechanism.gas.reaction(index).reversible for index in channel.reactions]
        is_duplicate = len(match.along) > 1 or (len(reversible) > 1 and any(reversible))
        if is_duplicate or channel.forms != {"Arrhenius"}:
            raise ValueError(
                f"{channel.text!r} is a duplicate or depends on pressure, so it has no single A,"
                " b and Ea; give it a multiplier"
            )
        if not match.along:
            raise ValueError(f"the mechanism's A, b and Ea are for {channel.text!r}; write it so")
        if self.reaction not in (None, match.along[0]):
            raise ValueError("an earlier entry sets its reverse, and the two move together")
        self.reaction = match.along[0]
        self.nominal = arrhenius_parameters(mechanism.nominal_rate(self.reaction)["rate-constant"])
        self.a_to_si = M3_PER_KMOL_IN_CM3_PER_MOL ** (mechanism.order(match) - 1)

    def fill_placeholder(self, mechanism: Mechanism) -> None:
        """Set this reaction's A to 1 in the mechanism, if it is 0 and the study gives its own.

        The study's A is applied as a factor on the mechanism's, which therefore must not be 0.
        """
        if self.reaction is not None and "A" in self.formulas and not self.nominal.factor:
            mechanism.set_nominal_a(self.reaction, 1.0)
            self.nominal = self.nominal._replace(factor=1.0)

    def scaling(self, parameters: list[float], ea_to_kelvin: float) -> Scaling:
        """The Arrhenius factor that turns the mechanism's rate coefficient into the study's.

        The study's formulas for A, b, Ea and the multiplier are evaluated at `parameters`.
        """
        given = {key: formula(*parameters) for key, formula in self.formulas.items()}
        factor = given["A"] * self.a_to_si / self.nominal.factor if "A" in given else 1.0
        exponent = given["b"] - self.nominal.exponent if "b" in given else 0.0
        kelvin = given["Ea"] * ea_to_kelvin - self.nominal.kelvin if "Ea" in given else 0.0
        return Scaling(factor * given.get("multiplier", 1.0), exponent, kelvin)


@dataclass
class KineticsModel(CallbackModel):
    """A study's model that Cantera simulates, with rates that depend on the fitted parameters.

    The inputs are those of T in kelvin, the pressure P and the time t that the study varies.
    """

    spec: CanteraModel
    folder: Path
    cost_s = 1e-2

    @property
    def files(self) -> list[Path]:
        history = self.spec.volume_history
        histories = [self.folder / user_path(history)] if history else []
        return [locate_file(self.spec.mechanism, self.folder), *histories]

    def _add_entry(
        self, mechanism: Mechanism, rates: dict[RatePart, _UncertainRate], entry: UncertainReaction
    ) -> None:
        """Add one of the study's uncertain reactions to `rates`, so that it can be simulated.

        The reaction is looked up in the mechanism, and its formulas for A, b, Ea and the multiplier
        are compiled into functions of the fitted parameters.
        """
        try:
            match = mechanism.channels.find(entry.equation)
        except LookupError:
            nearest = mechanism.channels.nearest(entry.equation)
            cause = f"the mechanism has no {entry.equation!r}; the nearest is {nearest!r}"
            raise ValueError(cause) from None
        rate = rates.setdefault(RatePart(match.channel), _UncertainRate())
        if entry.A or entry.b or entry.Ea:
            rate.select_expression(mechanism, match)
        free = {name: sympy.Dummy() for name in self.arguments.fitted}
        symbols = free | self.arguments.fixed
        for key, text in entry.model_dump(exclude={"equation"}, exclude_none=True).items():
            if key in rate.formulas:
                raise ValueError(
                    f"an earlier entry gives the {key} of this reaction or its reverse"
                )
            rate.formulas[key] = sympy.lambdify(list(free.values()), parse(text, symbols), "math")
        rate.fill_placeholder(mechanism)

    def load(self) -> tuple[Observable, dict[RatePart, _UncertainRate]]:
        """Load the mechanism, and return the observable to simulate and the uncertain rates.

        The work is done once in each process. Raises an `InputError` that starts with the study's
        key that is at fault.
        """
        if "chemistry" not in self.live:
            observable = set_up(self.spec, self.folder)
            rates: dict[RatePart, _UncertainRate] = {}
            for number, entry in enumerate(self.spec.reactions):
                try:
                    self._add_entry(observable.mechanism, rates, entry)
                except ValueError as error:
                    raise InputError(f"reactions.{number}: {error}") from None
            self.live["chemistry"] = observable, rates
        return self.live["chemistry"]

    def evaluate(self, named: dict[str, Floats]) -> Floats:
        """Simulate the observable at each row of inputs and parameters, in the study's unit."""
        observable, rates = self.load()
        spec = self.spec
        kelvin = spec.temperature or named["T"]
        pascals = spec.pressure or to_si(named["P"], spec.pressure_unit or "", "Pa")
        times_s = to_si(named.get("t", 0.0), spec.time_unit, "s")
        joules = GAS_CONSTANT if spec.energy_unit == "K" else to_si(1.0, spec.energy_unit, "J/kmol")
        fitted = [named[name] for name in self.arguments.fitted]
        points = np.column_stack(np.broadcast_arrays(kelvin, pascals, *fitted))
        times_s = np.broadcast_to(times_s, len(points))

        # One integration serves all the times that share their state and rates.
        cases, case_of_point = np.unique(points, axis=0, return_inverse=True)
        values = np.empty(len(points))
        for case, (temperature, pressure, *parameters) in enumerate(cases.tolist()):
            chosen = case_of_point == case
            if isinstance(observable, SpeciesProfile) and isinstance(spec.observable, Profile):
                observable.readings = [
                    (spec.observable.species, t) for t in times_s[chosen].tolist()
                ]
            try:
                observable.mechanism.set_rates(
                    {part: rates[part].scaling(parameters, joules / GAS_CONSTANT) for part in rates}
                )
                values[chosen] = observable.values(InitialState(temperature, pressure))
            except (SimulationError, ct.CanteraError, ArithmeticError, ValueError) as error:
                pairs = zip(self.arguments.fitted, parameters, strict=True)
                where = ", ".join(f"{name} = {value:.5g}" for name, value in pairs)
                cause = f"{cantera_message(error)} (from {temperature:.0f} K, with {where})"
                raise SimulationError(cause) from None
        return values / spec.output_unit_si


def build(study: ExperimentSpec, arguments: Arguments) -> KineticsModel:
    """Build the model of a study that has the key `cantera`, which simulates a reactor or flame.

    The mechanism is loaded at once, so that mistakes in the study show before any sampling.
    """
    spec = study.model.supplied
    assert isinstance(spec, CanteraModel)
    try:
        spec.check_inputs(arguments.inputs)
    except ValueError as error:
        raise study.error(study.model.key, error) from None
    model = KineticsModel(arguments, spec, study.folder)
    try:
        model.load()
    except InputError as error:
        key, _, cause = str(error).partition(": ")
        raise study.error(f"{study.model.key}.{key}", cause) from None
    return model
