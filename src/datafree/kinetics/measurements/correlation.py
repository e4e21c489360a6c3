"""A published correlation of delays or flame speeds, as a series over its recovered designs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from datafree.kinetics.keys import Apparatus, Profile
from datafree.kinetics.measurements.series import LeftOut, Measurements, Point, Series
from datafree.kinetics.measurements.translation import Translator, check_temperature
from datafree.kinetics.units import to_si
from datafree.study.experiments import Study, read_study, study_from
from datafree.study.model import Formula
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import user_path

# The range of a delay and of a flame speed outside which the study's unit is taken to be wrong.
CREDIBLE = {"s": (1e-8, 100.0), "m/s": (1e-3, 100.0)}


class CorrelationEntry(Apparatus):
    """A published correlation of delays or flame speeds: its study, and its conditions.

    The temperature, the pressure and the mixture are formulas in the study's inputs.
    """

    study: str | dict[str, Any]
    mixture: dict[str, Formula]
    pressure: Formula
    temperature: Formula = "T"
    reactor: Literal["constant_pressure", "constant_volume"] | None = "constant_volume"
    time_unit: str | None = None
    speed_unit: str | None = None
    gives: Literal["value", "ln", "log10"] = "value"
    source: str | None = None
    series: str | None = None

    @property
    def units(self) -> tuple[str, str]:
        """The unit in which the published fit gives its delay or flame speed, and the SI unit."""
        return (self.speed_unit or "", "m/s") if self.observable else (self.time_unit or "", "s")

    @model_validator(mode="after")
    def _has_a_unit(self) -> Self:
        """Refuse a species, a volume history, and a missing or wrong unit of the value."""
        if isinstance(self.observable, Profile):
            raise ValueError("observable: give ignition_delay or flame_speed")
        if self.volume_history:
            raise ValueError("volume_history: is of one shot, and a correlation cannot have one")
        try:
            to_si(1.0, *self.units)
        except ValueError:
            key, like = ("speed_unit", "cm/s") if self.observable else ("time_unit", "us")
            raise ValueError(f"{key}: give the unit of the study's model, such as {like}") from None
        return self

    def read_study(self, folder: Path, label: str) -> Study:
        """Read the study of a published fit of delays or flame speeds, from a file or inline."""
        if isinstance(self.study, str):
            return read_study(folder / user_path(self.study))
        return study_from(self.study, label, folder)


class PublishedCorrelation:
    """A published correlation, which running its study turns into a series of measurements.

    Whatever can be refused without running the study is refused when this is made.
    """

    def __init__(self, entry: CorrelationEntry, folder: Path, location: str) -> None:
        """Check a published fit of delays or flame speeds, and parse its experimental conditions.

        The temperature, pressure and mixture are formulas in the inputs of the fit's study, which
        is read but not yet run. `location` names the entry in messages, as in `measurements.2`.
        """
        self.entry = entry
        self.folder = folder
        self.location = location
        self.label = entry.study if isinstance(entry.study, str) else f"{location}.study"
        spec, *others = entry.read_study(folder, self.label).experiments.values()
        if others or spec.regression or spec.family != "least_squares":
            raise self.error("study", "must be of one curve, fitted by least squares")
        self.inputs = spec.variables
        self.used: set[str] = set()  # the inputs that the conditions' formulas name
        self.name = entry.series or spec.title or self.label
        self.source = entry.source or spec.title or self.label
        self.amounts = {
            name: self._formula(f"mixture.{name}", text) for name, text in entry.mixture.items()
        }
        self.temperature = self._quantity("temperature", entry.temperature, "K", "K")
        self.pressure = self._quantity("pressure", entry.pressure, "Pa", "")
        if unused := [
            name for name in self.inputs if name in spec.inputs and name not in self.used
        ]:
            raise self.error("study", f"its input {min(unused)} is in none of the conditions")

    def error(self, key: str, cause: object) -> InputError:
        return InputError(f"{self.location}.{key}: {cause}")

    def _formula(self, key: str, text: str) -> Any:
        """Parse the formula that gives a temperature, pressure or amount from the study's inputs.

        The inputs that it names are added to `self.used`, so that an unused one can be refused.
        """
        import sympy

        from datafree.models.expression import parse

        try:
            formula = parse(text, {name: sympy.Symbol(name, real=True) for name in self.inputs})
        except ValueError as error:
            raise self.error(key, f"{error}. The inputs are {', '.join(self.inputs)}") from None
        self.used |= {symbol.name for symbol in formula.free_symbols}
        return formula

    def _quantity(self, key: str, text: str, si: str, usual: str) -> tuple[Any, str]:
        """Parse a stated temperature or pressure, such as `P atm`, into a formula and a unit.

        The unit must be convertible to `si`. If the text has none, it is `usual`; and if that is
        empty too, the text is refused.
        """
        formula, _, unit = text.strip().rpartition(" ")
        try:
            to_si(1.0, "" if unit in self.inputs else unit, si)
        except ValueError:
            if not usual:
                raise self.error(key, "needs a unit after a space, like P atm or 2 bar") from None
            formula, unit = text, usual
        return self._formula(key, formula), unit

    def _at(self, formula: Any, x: Floats) -> Floats:
        """Evaluate the formula for a temperature, pressure or amount at each row of inputs `x`."""
        import sympy

        symbols = [sympy.Symbol(name, real=True) for name in self.inputs]
        with np.errstate(all="ignore"):
            return np.zeros(len(x)) + sympy.lambdify(symbols, formula, ["scipy", "numpy"])(*x.T)

    def translate(self, translator: Translator) -> None:
        """Put a published fit's mixture and ignition criterion into the mechanism's species names.

        Sets `self.species` and `self.apparatus`. Raises a `NotSimulatedError` if the mechanism
        lacks a species.
        """
        # A `transport` that the entry does not state stays open, for the run's own to fill.
        stated = Apparatus.model_fields.keys() & {"reactor", *self.entry.model_fields_set}
        keys = {key: getattr(self.entry, key) for key in stated}
        if self.entry.observable:
            keys |= {"reactor": None, "ignition": None}
        elif self.entry.ignition:
            keys["ignition"] = translator.ignition(*self.entry.ignition.definition)
        self.apparatus = Apparatus.model_validate(keys)
        self.species = [translator.species(name) for name in self.amounts]

    def _to_log(self, y: Floats) -> Floats:
        """Convert the published fit's outputs `y` to ln(delay or flame speed), in SI units.

        An implausible value is refused, since it suggests a wrong unit or an undeclared logarithm.
        """
        unit, si = self.entry.units
        undo: dict[str, Callable[[Any], Any]] = {"ln": np.exp, "log10": lambda y: 10**y}
        with np.errstate(over="ignore"):
            values = to_si(undo.get(self.entry.gives, np.positive)(y), unit, si)
        low, high = CREDIBLE[si]
        is_credible = (low <= values) & (values <= high)
        if not is_credible.all():
            value = values[~is_credible][0]
            what = "flame speed" if self.entry.observable else "delay"
            raise self.error(
                "study",
                f"{self.name} gives a {what} of {value:.3g} {si}; check that its unit is {unit},"
                " and write `gives: ln` or `gives: log10` if its model is a logarithm",
            )
        return np.log(values)

    def _points(self, x: Floats, log_values: Floats) -> list[Point]:
        """Turn points on a published fit's curve into measurements that a mechanism can simulate.

        Each row of the inputs `x` gives a temperature, a pressure and a mixture, which are checked.
        `log_values` holds the curve's ln(delay or flame speed) there.
        """
        kelvin = to_si(self._at(self.temperature[0], x), self.temperature[1], "K")
        pascals = to_si(self._at(self.pressure[0], x), self.pressure[1], "Pa")
        amounts = np.column_stack([self._at(formula, x) for formula in self.amounts.values()])
        try:
            check_temperature(kelvin.min())
            check_temperature(kelvin.max())
        except ValueError as error:
            raise self.error("temperature", error) from None
        if not (pascals > 0).all():
            raise self.error("pressure", "is not positive at all of the study's inputs")
        if not (amounts.min() >= 0 and amounts.sum(axis=1).min() >= 0.98):
            cause = "an amount is negative, or they add up to less than 1, at the study's inputs"
            raise self.error("mixture", cause)
        fractions = amounts / amounts.sum(axis=1, keepdims=True)
        return [
            Point(
                where=self.label,
                temperature_k=kelvin[at],
                pressure_pa=pascals[at],
                mixture=dict(zip(self.species, fractions[at], strict=True)),
                apparatus=self.apparatus,
                value=math.exp(log_values[at]),
            )
            for at in range(len(x))
        ]

    def left_out(self, reason: object) -> Measurements:
        """The result for a published fit that cannot be used: no points, and the reason why."""
        return Measurements([], [LeftOut(where=self.label, source=self.source, reason=str(reason))])

    def recover(self) -> Measurements:
        """Recover a published fit's posterior, and reduce it to a few points on its curve.

        A mechanism is compared with those points in place of the lost delays or flame speeds. The
        fit is left out if the verdict of its study is not `consistent`.
        """
        from datafree.combine.pipeline import run_experiments
        from datafree.kinetics.measurements.reduction import reduce_fit

        problems, outcomes = run_experiments(self.entry.read_study(self.folder, self.label))
        (problem,), (outcome,) = problems.values(), outcomes.values()
        if not (posterior := outcome.posterior).is_consistent:
            return self.left_out(f"its study is {posterior.verdict}. {' '.join(posterior.reasons)}")
        reduced = reduce_fit(problem, outcome, self._to_log)
        series = Series(
            source=self.source,
            name=self.name,
            points=self._points(reduced.x, reduced.log_values),
            projection=reduced.projection.tolist(),
            unit=self.entry.units[0],
            pressure_unit=self.pressure[1],
        )
        return Measurements([series], [])
